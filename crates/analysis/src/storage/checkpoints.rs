//! Finds the loops whose segments can run a second time, in the reverse sweep, from notes of what they touched.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::aliasing::origins::Origins;
use crate::facts::Facts;
use crate::program::instances::Instances;
use crate::refusal::Refusal;

const PASSES_MEMORY_ON: &str = "one iteration may allocate memory that the next one uses";

#[derive(Clone, Copy)]
struct Context<'a> {
    module: &'a Module,
    request: &'a Request,
    instances: &'a Instances,
    facts: &'a Facts,
}

#[derive(Default)]
pub struct Checkpoints {
    pub loops: FxHashSet<InstId>,
    /// The loads and stores in those whose memory has to be noted.
    pub noted: FxHashSet<InstId>,
    /// For each loop that asks in vain.
    pub warnings: Vec<Diagnostic>,
}

pub fn find_checkpoints(
    module: &Module,
    request: &Request,
    instances: &Instances,
    facts: &Facts,
    id: FuncId,
) -> Checkpoints {
    let context = Context { module, request, instances, facts };
    let (function, mut found) = (&context.instances.functions[id], Checkpoints::default());
    if request.mode != Mode::Reverse
        || request.recipe.is_nested
        || !function.body.any(|inst| inst.op.has_checkpoints())
    {
        return found;
    }
    let origins = Origins::new(context.module, function);
    let mut nested = FxHashSet::default();
    function.body.walk(&mut |inst| {
        let outcome = match inst.op {
            // The segment around it is stored whole.
            _ if nested.contains(&inst.id) => return,
            op if op.has_checkpoints() && id == context.instances.root => noted_accesses(context, &origins, inst),
            // A callee's locals are gone when its loop would run again.
            op if op.has_checkpoints() => Err((inst, "its function is recursive, too large, or calls code with no definition")),
            _ => return,
        };
        match outcome {
            Ok(noted) => {
                inst.walk(&mut |inner| _ = nested.insert(inner.id));
                found.loops.insert(inst.id);
                found.noted.extend(noted);
            }
            Err((cause, reason)) => {
                let message = format!("a loop that asks for checkpoints is stored whole, as {reason}");
                let help = "the derivative is right all the same; to save the memory, make the state's arrays before the loop, swap them or copy their elements rather than assign them, and move output out of the loop";
                let chain = context.instances.chain(id);
                found.warnings.push(Refusal::new(cause.pos.clone(), message, help).diagnostic(context.module, context.request, &chain));
            }
        }
    });
    found
}

/// Or else the instruction that stands in the way, and why.
fn noted_accesses<'a>(
    context: Context,
    origins: &Origins<'a>,
    segments: &'a Inst,
) -> Result<Vec<InstId>, (&'a Inst, &'static str)> {
    let Context { module, request, facts, .. } = context;
    let (function, body) = (origins.definitions.function, &segments.blocks[0]);
    let (mut inside, mut within) = (FxHashSet::default(), FxHashSet::default());
    body.for_each_definition(&mut |value| _ = inside.insert(value));
    body.walk(&mut |inst| _ = within.insert(inst.id));
    let is_made_inside = |origin: &Value| inside.contains(origin) && origins.block(*origin).is_some();
    let is_own = |address| origins.all(address).iter().all(is_made_inside);
    let is_pointer = |value: Value| function.values.ty(value).is_pointer();
    let allocates = body.any(|inst| matches!(inst.op, Op::Allocate(_)));
    let may_be_own = |pointer| allocates && origins.all(pointer).iter().any(|origin| inside.contains(origin));
    if body.yields.iter().any(|&value| is_pointer(value) && may_be_own(value)) {
        let mut passed =
            body.yields.iter().filter(|&&value| is_pointer(value)).flat_map(|&value| origins.all(value));
        let made = passed.find(is_made_inside).and_then(|origin| origins.block(origin));
        return Err((made.unwrap_or(segments), PASSES_MEMORY_ON));
    }
    if function.is_parallel() || request.recipe.venue != Venue::Host {
        return Err((segments, "its function has OpenMP regions or uses the GPU"));
    }
    if request.recipe.hooks.finish.is_some() {
        return Err((segments, "an estimate of the rounding error needs the values of every iteration"));
    }

    let (mut noted, mut obstacle, mut is_after) = (Vec::new(), None, false);
    function.body.walk(&mut |inst| {
        is_after |= inst.op.is_loop() && inst.blocks[0].any(|inner| within.contains(&inner.id));
        let effects = inst.op.effects();
        let touches_only_own = || effects.addresses().all(|position| is_own(inst.args[position]));
        let reason = match inst.op {
            op if module.message_step(op).is_some() => return,
            _ if effects.frees && !facts.is_on_tape(inst) && !is_own(inst.args[0]) => {
                "memory that it may read is freed here"
            }
            op if op.is_call() && is_after && !within.contains(&inst.id) && may_free(context, op) => {
                "memory that it may read may be freed in this call"
            }
            _ if !within.contains(&inst.id) => return,
            Op::Load if facts.is_stable(inst) && !function.values.ty(inst.args[0]).points_to_volatile() => {
                return;
            }
            op if !op.is_call() && !effects.frees && touches_only_own() => return,
            Op::Load | Op::Store if function.values.ty(inst.args[0]).points_to_volatile() => {
                "it accesses a volatile value here"
            }
            Op::Load | Op::Store if may_be_own(inst.args[0]) => {
                "it cannot be told here whether an iteration has allocated this memory"
            }
            Op::Store if (is_pointer(inst.args[1]) && allocates) || facts.is_mixed(inst) => PASSES_MEMORY_ON,
            Op::Load | Op::Store => return noted.push(inst.id),
            _ if effects.writes.argument().is_some() => "it writes raw bytes here",
            op if op.is_call() && !module.never_continues(op) => "this call cannot be made a second time",
            _ => return,
        };
        obstacle.get_or_insert((inst, reason));
    });
    obstacle.map_or(Ok(noted), Err)
}

/// The library frees nothing that it is not given, and is given nothing to free through a constant pointer.
fn may_free(context: Context, call: Op) -> bool {
    let Context { module, instances, facts, .. } = context;
    let frees = |inst: &Inst| match inst.op {
        op if op.effects().frees => !facts.is_on_tape(inst),
        Op::Call(_) => false,
        op => op.is_call() && may_free(context, op),
    };
    match call {
        Op::Call(callee) => callees_first(&instances.functions, [callee])
            .into_iter()
            .any(|id| instances.functions[id].body.any(frees)),
        Op::CallOriginal(callee) => {
            let callee = &module.declarations[callee];
            let owns_floats = |parameter: &Parameter| {
                parameter.ty.is_pointer()
                    && !parameter.ty.points_to_const()
                    && module.types.reaches_float(parameter.ty)
            };
            !callee.never_returns
                && (callee.effect == Effect::Unknown || callee.all_parameters().iter().any(owns_floats))
        }
        _ => true,
    }
}
