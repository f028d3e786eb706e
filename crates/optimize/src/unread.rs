//! Removes stores to a function's own memory that no later load can read.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) fn remove_unread_stores(mut function: Function) -> Function {
    let mut groups = Groups { values: &function.values, parents: FxHashMap::default(), exposed: Vec::new() };
    groups.exposed.extend(function.body.params.iter().chain(&function.body.yields));
    function.body.walk(&mut |inst| groups.examine(inst));
    let mut read: FxHashSet<Value> =
        std::mem::take(&mut groups.exposed).into_iter().map(|value| groups.leader(value)).collect();
    groups.sweep(&mut function.body, &mut read);
    function
}

/// Pointers that may lead to the same memory are in one group.
struct Groups<'a> {
    values: &'a Values,
    parents: FxHashMap<Value, Value>,
    /// Pointers to memory that others can read.
    exposed: Vec<Value>,
}

impl Groups<'_> {
    fn leader(&mut self, value: Value) -> Value {
        let Some(&parent) = self.parents.get(&value) else { return value };
        let leader = self.leader(parent);
        self.parents.insert(value, leader);
        leader
    }

    fn join(&mut self, results: &[Value], sources: &[Value]) {
        for (&result, &source) in results.iter().zip(sources) {
            let points_nowhere =
                matches!(self.values.constant(source), Some(Const::Int(_) | Const::Undefined));
            if !self.values.ty(result).is_pointer() || points_nowhere {
                continue;
            }
            self.exposed.extend(self.values.is_constant(source).then_some(source));
            let (result, source) = (self.leader(result), self.leader(source));
            self.parents.extend((result != source).then_some((result, source)));
        }
    }

    fn examine(&mut self, inst: &Inst) {
        let is_pointer = |value: &Value| self.values.ty(*value).is_pointer();
        match inst.op {
            Op::Local { .. }
            | Op::Allocate(Allocator::Tape | Allocator::Shadow)
            | Op::Reserve
            | Op::Compare(_)
            | Op::Distance => {}
            op if op.is_address() && op != Op::VirtualBase => self.join(&inst.results, &inst.args),
            Op::Convert if inst.args.iter().chain(&inst.results).all(is_pointer) => {
                self.join(&inst.results, &inst.args)
            }
            Op::Select => inst.args[1..].chunks(1).for_each(|choice| self.join(&inst.results, choice)),
            Op::If => inst.blocks.iter().for_each(|arm| self.join(&inst.results, &arm.yields)),
            Op::For { .. } | Op::Loop { .. } | Op::Team => {
                [inst.initial(), inst.carried(), inst.yielded(&inst.blocks[0])]
                    .into_iter()
                    .for_each(|sources| self.join(&inst.results, sources));
            }
            op => {
                let accesses_first = matches!(op, Op::Load | Op::Store | Op::Accumulate)
                    && !self.values.is_constant(inst.args[0]);
                self.exposed.extend(
                    inst.args[usize::from(accesses_first)..]
                        .iter()
                        .chain(&inst.results)
                        .filter(|value| is_pointer(value)),
                );
            }
        }
    }

    /// Goes backwards; `read` has the leaders of what is read later.
    fn sweep(&mut self, block: &mut Block, read: &mut FxHashSet<Value>) {
        for mut inst in std::mem::take(&mut block.insts).into_iter().rev() {
            if inst.op.is_loop() || inst.op == Op::Load {
                inst.walk(&mut |inner| {
                    read.extend((inner.op == Op::Load).then(|| self.leader(inner.args[0])))
                });
            }
            inst.blocks.iter_mut().for_each(|nested| self.sweep(nested, read));
            let writes = matches!(inst.op, Op::Store | Op::Accumulate)
                && !self.values.ty(inst.args[0]).points_to_volatile();
            if !writes || read.contains(&self.leader(inst.args[0])) {
                block.insts.push(inst);
            }
        }
        block.insts.reverse();
    }
}
