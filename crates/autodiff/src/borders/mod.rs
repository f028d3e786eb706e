//! Makes the tests of differentiated values choose as the input's neighbours do. It runs before any sweep, so every
//! mode and order gets the same path.
//!
//! `sides` gives each test a question to the runtime, which is asked only on or next to its border. The runtime answers
//! by running a `scout`: a copy of the original that nobody can see, at inputs that have moved a little.

mod alignment;
mod keys;
mod overwrites;
mod pieces;
mod scout;
mod sides;
mod stillness;

use cranelift_entity::EntityRef;
use gradsmith_analysis::{CallEffects, find_borders, may_have_borders};
use gradsmith_ir::*;
use gradsmith_optimize::optimize;
use rustc_hash::FxHashMap;

use crate::composed::declare;
use crate::derivative::Derivative;
use crate::instances::instantiate;
pub(crate) use scout::copy_unseen;

/// The functions of a scout. The last is the one that the runtime calls.
pub(crate) struct Scouts {
    functions: Functions,
    is_coarse: bool,
}

/// Replaces the requested function's body. None if it has no such test.
pub(crate) fn take_sides(program: &mut Program) -> Option<Scouts> {
    let original = program.module.declarations[program.request.function].body.clone().ok()?;
    if program.request.recipe.given.is_some()
        || !may_have_borders(&program.functions, original, program.request.recipe.spec)
    {
        return None;
    }
    for id in on_gpu(&program.functions, original, program.request.recipe.venue) {
        if let Some(aligned) = alignment::align_ties(&program.module, &program.functions[id]) {
            program.functions[id] = aligned;
        }
    }
    // The sweep will say why there are none.
    let mut instances = instantiate(program, &program.request).ok()?;
    let borders = find_borders(&program.module, &program.request, &instances);
    if borders.tests.is_empty() && borders.poles.is_empty() {
        return None;
    }

    let (root, module) = (instances.root, &program.module);
    let copied = copied_instances(&instances.functions, root, |id| !borders.opaque.contains(&id));
    let holding = |test: &dyn Fn(&Inst) -> bool| {
        with_callers(&instances.functions, &copied, |id| instances.functions[id].body.any(test))
    };
    let keyed = holding(&|inst| borders.asks(inst));
    let changed = holding(&|inst| borders.asks(inst) || borders.overwrites.contains(&inst.id));
    let is_coarse = copied
        .iter()
        .map(|&id| &instances.functions[id].values)
        .any(|values| values.all().any(|value| values.ty(value) == Ty::FLOAT && !values.is_constant(value)));
    let mut added = sides::Added::default();
    for &id in copied.iter().filter(|id| changed.contains(id)) {
        instances.functions[id] = sides::with_sides(module, &instances, id, &borders, &keyed, &mut added);
    }
    let functions = scout::build(program, &instances.functions, &copied, &borders, &added);

    // A sweep loads a result that is returned by reference, and will do so again.
    if program.module.declarations[program.request.function].returned().is_some_and(Ty::is_pointer) {
        let body = &mut instances.functions[root].body;
        body.yields = body.insts.pop().expect("it ends with that load").args;
    }
    let installed: Vec<FuncId> = copied.into_iter().filter(|id| changed.contains(id)).collect();
    let new_ids: FxHashMap<FuncId, FuncId> =
        installed.iter().copied().zip((program.functions.len()..).map(FuncId::new)).collect();
    for id in installed {
        let mut function = instances.functions[id].clone();
        function.body.walk_mut(&mut |inst| {
            if let Op::Call(callee) = &mut inst.op {
                let body = || program.module.declarations[instances.functions[*callee].origin].body.clone();
                *callee = new_ids.get(callee).copied().unwrap_or_else(|| body().expect("it has an instance"));
            }
        });
        let function = optimize(&program.module, function, &CallEffects::default());
        if id == root {
            program.module.declarations[program.request.function].body = Ok(program.functions.push(function));
        } else {
            declare(program, function);
        }
    }
    Some(Scouts { functions, is_coarse })
}

/// Those that the root reaches by way of functions that pass the test. The root comes last.
fn copied_instances(functions: &Functions, root: FuncId, test: impl Fn(FuncId) -> bool) -> Vec<FuncId> {
    let (mut found, mut seen, mut next) = (vec![root], rustc_hash::FxHashSet::default(), 0);
    while let Some(&id) = found.get(next) {
        found.extend(
            functions[id].callees().into_iter().filter(|&callee| test(callee) && seen.insert(callee)),
        );
        next += 1;
    }
    found.reverse();
    found
}

impl Derivative {
    /// Makes its entry tell the runtime how to send a scout.
    pub(crate) fn add_scouts(&mut self, module: &Module, request: &Request) {
        let Some(Scouts { functions, is_coarse }) = self.scouts.take() else { return };
        let asks = |id: FuncId| {
            self.functions[id].body.any(|inst| matches!(inst.op, Op::SIDE | Op::Border(BorderOp::Keep)))
        };
        if !callees_first(&self.functions, [self.entry]).into_iter().any(asks) {
            return;
        }
        let start = self.take_in_scouts(functions);
        let count = self.functions[start].body.params.len() - 3;
        let settings = [
            (Ty::VOID.pointer(), 0),
            (Ty::INT, request.recipe.spec.degree() as i64),
            (Ty::BOOL, is_coarse.into()),
        ];
        self.prepend(module, request, |b, params| {
            let settings = settings.map(|(ty, number)| b.int(ty, number));
            b.inst(Op::Call(start), &[&settings, &params[..count]].concat(), &[], Vec::new());
        });
    }
}
