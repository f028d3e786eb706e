//! What the values of one function depend on, through branches as well as operands.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::definitions::{Definitions, Finished};

/// A local counts as one value, on which its loads depend.
#[derive(Default)]
pub(super) struct Dependence {
    sources: SecondaryMap<Value, Vec<Value>>,
    /// What the caller, a callee or memory gets to see.
    seen: Vec<Value>,
}

impl Dependence {
    pub fn of(module: &Module, definitions: &Finished) -> Dependence {
        let body = &definitions.function.body;
        let mut dependence = Dependence { seen: body.yields.clone(), ..Dependence::default() };
        dependence.block(module, definitions, body, &mut Vec::new());
        dependence
    }

    /// The values that the function's results and writes depend on, if not on those that cancel.
    pub fn seen(&self, cancelling: &FxHashSet<Value>) -> FxHashSet<Value> {
        &self.behind(self.seen.clone(), &|value| !cancelling.contains(&value)) - cancelling
    }

    /// These values, and all that they depend on by way of values that pass the test.
    pub fn behind(&self, mut pending: Vec<Value>, is_followed: &dyn Fn(Value) -> bool) -> FxHashSet<Value> {
        let mut found = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if found.insert(value) && is_followed(value) {
                pending.extend(&self.sources[value]);
            }
        }
        found
    }

    /// `control` has the values that decide whether the block runs.
    fn block(&mut self, module: &Module, definitions: &Finished, block: &Block, control: &mut Vec<Value>) {
        if ends_program(module, block) {
            return;
        }
        for inst in &block.insts {
            let own = match inst.op {
                Op::If if inst.blocks.iter().any(|arm| ends_program(module, arm)) => &[],
                Op::Loop { .. } => &inst.blocks[0].yields[..1],
                Op::Detach | Op::StandIn(StandInOp::Withheld) => &[],
                _ => &inst.args[..inst.carried_start().0],
            };
            inst.results.iter().for_each(|&result| self.sources[result].extend(own));
            let (_, indices, _) = inst.carried_start();
            for nested in &inst.blocks {
                nested.params[..indices].iter().for_each(|&index| self.sources[index].extend(own));
                inst.results
                    .iter()
                    .zip(inst.yielded(nested))
                    .for_each(|(&to, &from)| self.sources[to].push(from));
                control.extend(own);
                self.block(module, definitions, nested, control);
                control.truncate(control.len() - own.len());
            }
            if inst.op.is_loop() {
                let incoming = inst.initial().iter().zip(inst.yielded(&inst.blocks[0]));
                for ((&carried, &result), (&initial, &next)) in
                    inst.carried().iter().zip(&inst.results).zip(incoming)
                {
                    self.sources[carried].extend([initial, next]);
                    self.sources[result].push(initial);
                }
            }
            let only_reports =
                matches!(inst.op, Op::CallOriginal(id) if module.declarations[id].effect.is_output());
            if inst.op.effects().writes != Touched::Nothing && inst.op != Op::Guard && !only_reports {
                self.seen.extend(own.iter().chain(&*control));
            }
            if inst.op == Op::Store {
                for local in locals_at(definitions, inst.args[0]) {
                    self.sources[local].extend(own.iter().chain(&*control));
                }
            }
        }
    }
}

pub(super) fn ends_program(module: &Module, block: &Block) -> bool {
    block.insts.iter().any(|inst| module.never_continues(inst.op))
}

/// The locals that an address may be in.
pub(super) fn locals_at(definitions: &Finished, address: Value) -> Vec<Value> {
    let root = definitions.root(address).0;
    match definitions.definition(root) {
        Some((Op::Local { .. }, _)) => vec![root],
        Some((Op::Select, &[_, one, other])) => [one, other].map(|own| locals_at(definitions, own)).concat(),
        _ => Vec::new(),
    }
}
