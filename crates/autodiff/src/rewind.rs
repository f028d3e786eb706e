//! An array that is read far more often than it is written, as in a factorisation, is cheaper to wind back than to
//! record. Each store saves what it overwrites, the reverse sweep puts that back, and the loads are simply repeated.
//!
//! This is done only to blocks that the function made and nobody else can see.

use gradsmith_analysis::{Definitions, Origins};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::snapshots::Stencils;
use crate::{Context, demand};

/// The iterations that a loop is taken to have.
const ITERATIONS: f64 = 8.0;
/// Saving and restoring for a store costs this many times what saving a load does.
const COST_OF_A_STORE: f64 = 2.5;

/// The name of a value that a store saves.
pub(crate) const OVERWRITTEN: &str = "was_there";

#[derive(Default)]
pub(crate) struct Restored {
    pub loads: FxHashSet<InstId>,
    pub stores: FxHashSet<InstId>,
    pub blocks: FxHashSet<Value>,
}

struct Access<'a> {
    inst: &'a Inst,
    blocks: Vec<Value>,
    /// The instructions after it in its own block.
    rest: &'a [Inst],
    frequency: f64,
    /// Counts up with each instruction that stands in no loop.
    time: usize,
}

pub(crate) fn find_restored(context: Context, id: FuncId, stencils: &Stencils) -> Restored {
    let (function, mut found) = (&context.instances.functions[id], Restored::default());
    // A segment between checkpoints leaves memory as it found it, and not wound back. One thread might wind back what
    // another has still to read.
    if !context.module.tuning.rewind
        || context.request.mode != Mode::Gradient
        || !function.body.any(|inst| inst.op.is_loop())
        || function.body.any(|inst| inst.op.has_checkpoints())
        || function.is_parallel()
    {
        return found;
    }
    let (origins, facts, mut accesses) = (Origins::new(context.module, function), context.facts, Vec::new());
    collect(&function.body, &origins, 1.0, &mut 0, &mut accesses);
    let needed = demand::for_slopes(&origins.definitions, id, facts);
    let copied: FxHashSet<InstId> =
        stencils.values().flatten().flat_map(|stencil| &stencil.loads).map(|load| load.id).collect();
    let is_saved = |Access { inst, .. }: &&Access| {
        inst.op == Op::Load
            && needed.contains(&inst.result())
            && !facts.is_stable(inst)
            && !copied.contains(&inst.id)
    };
    let lasts = |block: &Value| {
        origins.block(*block).is_some_and(|made| match made.op {
            Op::Local { .. } => id == context.instances.root,
            _ => facts.is_on_tape(made),
        })
    };

    let (mut seen, mut exposed) = (FxHashSet::default(), None);
    for first in accesses.iter().filter(is_saved).filter(|load| load.frequency > ITERATIONS) {
        if first.blocks.iter().any(|block| seen.contains(block)) {
            continue;
        }
        let group = connected(&accesses, &first.blocks);
        seen.extend(group.iter().copied());
        let exposed = exposed.get_or_insert_with(|| exposed_blocks(&origins));
        if !group.iter().all(|block| lasts(block) && !exposed.contains(block)) {
            continue;
        }
        let own = || {
            accesses.iter().filter(|access| {
                access.time >= first.time && access.blocks.iter().any(|block| group.contains(block))
            })
        };
        let stores: Vec<&Access> = own().filter(|access| access.inst.op == Op::Store).collect();
        let keys: FxHashSet<InstId> = stores.iter().map(|store| store.inst.id).collect();
        // The reverse sweep loads a value at its last use, and must find there what the load found.
        let is_undisturbed = |load: &&Access| {
            let mut disturbed = false;
            load.rest.iter().for_each(|later| later.walk(&mut |inner| disturbed |= keys.contains(&inner.id)));
            !disturbed
        };
        let loads: Vec<&Access> = own().filter(is_saved).filter(is_undisturbed).collect();
        let total = |accesses: &[&Access]| accesses.iter().map(|access| access.frequency).sum::<f64>();
        let are_numbers = stores.iter().all(|store| function.values.ty(store.inst.args[1]).is_float());
        if are_numbers && total(&loads) > COST_OF_A_STORE * total(&stores) {
            found.loads.extend(loads.iter().map(|load| load.inst.id));
            found.stores.extend(keys);
            found.blocks.extend(&group);
        }
    }
    found
}

fn collect<'a>(
    block: &'a Block,
    origins: &Origins,
    frequency: f64,
    time: &mut usize,
    out: &mut Vec<Access<'a>>,
) {
    for (position, inst) in block.insts.iter().enumerate() {
        *time += usize::from(frequency == 1.0);
        if matches!(inst.op, Op::Load | Op::Store) {
            let (blocks, rest) = (origins.all(inst.args[0]), &block.insts[position + 1..]);
            out.push(Access { inst, blocks, rest, frequency, time: *time });
        }
        let within = if inst.op.is_loop() { frequency * ITERATIONS } else { frequency };
        inst.blocks.iter().for_each(|nested| collect(nested, origins, within, time, out));
    }
}

/// These blocks, and all that an access may take in place of one of them.
fn connected(accesses: &[Access], blocks: &[Value]) -> FxHashSet<Value> {
    let mut group: FxHashSet<Value> = blocks.iter().copied().collect();
    loop {
        let before = group.len();
        for access in accesses {
            if access.blocks.iter().any(|block| group.contains(block)) {
                group.extend(&access.blocks);
            }
        }
        if group.len() == before {
            return group;
        }
    }
}

/// Those that may be reached in another way than by a load or store that `Origins` can follow.
fn exposed_blocks(origins: &Origins) -> FxHashSet<Value> {
    let (function, values) = (origins.definitions.function, origins.definitions.values());
    let mut pointers = function.body.yields.clone();
    function.body.walk(&mut |inst| match inst.op {
        Op::Load | Op::Store if !values.ty(inst.args[0]).points_to_volatile() => {
            pointers.extend(&inst.args[1..])
        }
        Op::Free(_)
        | Op::Compare(_)
        | Op::Distance
        | Op::Select
        | Op::If
        | Op::For { .. }
        | Op::Loop { .. }
        | Op::Team => {}
        op if op.is_pure() && values.ty(inst.result()).is_pointer() => {}
        _ => pointers.extend(&inst.args),
    });
    pointers
        .into_iter()
        .filter(|&value| values.ty(value).is_pointer())
        .flat_map(|pointer| origins.all(pointer))
        .collect()
}
