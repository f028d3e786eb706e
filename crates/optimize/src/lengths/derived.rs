//! The pointers that may be made from an adjoint or a direction whose argument has no known length.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(super) struct Derived {
    pointers: SecondaryMap<FuncId, BTreeSet<Value>>,
    count: usize,
    /// The types of those that are stored, in memory or on the tape.
    stored: FxHashSet<Ty>,
}

impl Derived {
    pub fn find(module: &Module, functions: &Functions, order: &[FuncId], entry: FuncId) -> Derived {
        let (mut derived, function) = (Derived::default(), &functions[entry]);
        let declared = module.declarations[function.origin].all_parameters();
        // An object with virtual functions may be larger than its type says.
        let is_open_ended = |own: &&Parameter| {
            own.ty.is_pointer()
                && (own.passing == Passing::Value
                    || module.types.record(own.ty.pointee()).is_some_and(|record| record.is_dynamic))
        };
        let types: Vec<Ty> = declared.iter().filter(is_open_ended).map(|own| own.ty.unqualified()).collect();
        for &param in function.body.params.iter().skip(declared.len()).filter(|_| order.contains(&entry)) {
            if types.contains(&function.values.ty(param).unqualified()) {
                derived.add(entry, param);
            }
        }
        let (mut before, followed) = ((0, 0), order.iter().copied().collect());
        while std::mem::replace(&mut before, derived.size()) != derived.size() {
            for &id in order.iter().rev() {
                functions[id].body.walk(&mut |inst| derived.follow(functions, &followed, id, inst));
            }
        }
        derived
    }

    pub fn of(&self, id: FuncId) -> &BTreeSet<Value> {
        &self.pointers[id]
    }

    fn has(&self, id: FuncId, value: Value) -> bool {
        self.pointers[id].contains(&value)
    }

    pub fn has_any(&self, id: FuncId) -> bool {
        !self.pointers[id].is_empty()
    }

    fn size(&self) -> (usize, usize) {
        (self.count, self.stored.len())
    }

    fn add(&mut self, id: FuncId, value: Value) {
        self.count += usize::from(self.pointers[id].insert(value));
    }

    fn flow(&mut self, (id, from): (FuncId, &[Value]), (other_id, to): (FuncId, &[Value])) {
        for (&from, &to) in from.iter().zip(to) {
            if self.has(id, from) {
                self.add(other_id, to);
            }
        }
    }

    fn follow(&mut self, functions: &Functions, followed: &FxHashSet<FuncId>, id: FuncId, inst: &Inst) {
        let ty = |value: Value| functions[id].values.ty(value).unqualified();
        match inst.op {
            Op::Call(callee) if followed.contains(&callee) => {
                self.flow((id, &inst.args), (callee, &functions[callee].body.params));
                self.flow((callee, &functions[callee].body.yields), (id, &inst.results));
            }
            Op::Store | Op::Push => {
                for &value in &inst.args[usize::from(inst.op == Op::Store)..] {
                    self.stored.extend(self.has(id, value).then(|| ty(value)));
                }
            }
            Op::Load | Op::Pop if self.stored.contains(&ty(inst.result())) => self.add(id, inst.result()),
            Op::If | Op::For { .. } | Op::Loop { .. } | Op::Team => {
                for source in inst.blocks.iter().map(|block| inst.yielded(block)).chain([inst.initial()]) {
                    self.flow((id, source), (id, &inst.results));
                }
                if inst.op.is_loop() {
                    self.flow((id, &inst.results), (id, inst.carried()));
                }
            }
            op if op.is_pure() && ty(inst.result()).is_pointer() => {
                inst.args.chunks(1).for_each(|arg| self.flow((id, arg), (id, &inst.results)))
            }
            _ => {}
        }
    }
}
