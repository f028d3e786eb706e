//! Keeps a derivative inside an adjoint whose length its caller knows, though that of the argument is not known.
//!
//! `gradsmith/lengths.h` has the list of such adjoints, which is null for a caller who passes bare pointers. Each check
//! stands behind a test of that, and as far ahead of its loops as its address can be told.

mod derived;
mod probes;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntitySet;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::checked;
use derived::Derived;
use gradsmith_analysis::Linear;
use gradsmith_analysis::{Definitions, Finished};

/// list, root, address, first byte, end
const CHECK: Op = Op::Runtime { name: "lengths::check", takes_tape: false };
/// list, root, pointer
const FOLLOW: Op = Op::Runtime { name: "lengths::follow", takes_tape: false };

pub(crate) fn check_lengths(module: &Module, functions: &mut Functions, entry: FuncId, on_gpu: &[FuncId]) {
    let mut order = callees_first(functions, [entry]);
    order.retain(|id| !on_gpu.contains(id));
    let derived = Derived::find(module, functions, &order, entry);
    let watched = with_callers(functions, &order, |id| derived.has_any(id));
    let unused: FxHashMap<FuncId, Vec<bool>> =
        watched.iter().map(|&id| (id, unused_params(&functions[id]))).collect();
    for id in order.into_iter().filter(|id| watched.contains(id)) {
        let (function, pointers) = (&functions[id], derived.of(id));
        let mut key = Key::new(module, "lengths", &[function]);
        key.add((id == entry, pointers));
        key.callees().into_iter().for_each(|callee| key.add(unused.get(&callee)));
        functions[id] = key.recall_or(|| with_checks(module, function, id == entry, pointers, &unused));
    }
}

fn with_checks(
    module: &Module,
    function: &Function,
    is_entry: bool,
    derived: &BTreeSet<Value>,
    unused: &FxHashMap<FuncId, Vec<bool>>,
) -> Function {
    let mut marked = function.clone();
    let list = marked.values.add(Ty::VOID.pointer(), Some("known_lengths".into()));
    let definitions = Finished::new(module, function);
    Marker { module, definitions, derived, unused, values: &mut marked.values, list }.block(&mut marked.body);
    if is_entry {
        let op = Op::Runtime { name: "lengths::current", takes_tape: false };
        let at = marked.body.insts.iter().take_while(|inst| matches!(inst.op, Op::Local { .. })).count();
        let ask = module.inst(op, Vec::new(), vec![list], Pos::default());
        marked.body.insts.insert(at, ask);
    } else {
        marked.body.params.push(list);
    }
    checked(module, "lengths", probes::place_checks(module, &marked, list))
}

fn unused_params(function: &Function) -> Vec<bool> {
    let mut used = EntitySet::new();
    function.body.for_each_use(&mut |value| _ = used.insert(value));
    function.body.params.iter().map(|&param| !used.contains(param)).collect()
}

/// Puts a check ahead of each access, and hands the list on to callees.
struct Marker<'a> {
    module: &'a Module,
    definitions: Finished<'a>,
    derived: &'a BTreeSet<Value>,
    /// For each function that takes the list: which of its parameters it does not use.
    unused: &'a FxHashMap<FuncId, Vec<bool>>,
    values: &'a mut Values,
    list: Value,
}

/// The check that accesses share if their addresses differ by constants, and one runs only if the others do.
struct Shared {
    at: usize,
    constant: i64,
}

impl Marker<'_> {
    fn block(&mut self, block: &mut Block) {
        let (mut insts, mut shared) = (Vec::new(), BTreeMap::new());
        for mut inst in std::mem::take(&mut block.insts) {
            inst.blocks.iter_mut().for_each(|nested| self.block(nested));
            for (position, &arg) in inst.args.iter().enumerate().filter(|(_, arg)| self.derived.contains(arg))
            {
                let is_kept_in_sight = match inst.op {
                    Op::Convert | Op::Compare(_) | Op::Distance => true,
                    Op::Call(callee) => self.unused.get(&callee).is_some_and(|unused| unused[position]),
                    op => op.is_address() && op != Op::Displace,
                };
                if inst.op.effects().scalar_address() == Some(position) {
                    self.check(arg, &inst.pos, &mut insts, &mut shared);
                } else if !is_kept_in_sight {
                    insts.extend(self.follow(arg, &inst.pos));
                }
            }
            if !inst.blocks.is_empty() || inst.op.effects().may_not_return {
                shared.clear();
            }
            if matches!(inst.op, Op::Call(callee) if self.unused.contains_key(&callee)) {
                inst.args.push(self.list);
            }
            insts.push(inst);
        }
        let handed_on = block.yields.iter().filter(|value| self.derived.contains(value));
        insts.extend(handed_on.filter_map(|&value| self.follow(value, &Pos::default())));
        block.insts = insts;
    }

    fn check(
        &mut self,
        address: Value,
        pos: &Pos,
        insts: &mut Vec<Inst>,
        shared: &mut BTreeMap<(Value, BTreeMap<Value, i64>), Shared>,
    ) {
        let (root, Linear { terms, constant }) = Linear::of_address(&self.definitions, address);
        let size = self.definitions.types().size(self.values.ty(address).pointee()) as i64;
        let first = shared.entry((root, terms)).or_insert_with(|| {
            let zero = self.values.intern(Ty::LONG, Const::Int(0));
            insts.push(self.call(CHECK, &[root, address, zero, zero], pos));
            Shared { at: insts.len() - 1, constant }
        });
        let (from, args) = (constant.wrapping_sub(first.constant), &mut insts[first.at].args);
        let [low, high] = [args[3], args[4]].map(|end| self.values.as_int(end).expect("it is a constant"));
        args[3] = self.values.intern(Ty::LONG, Const::Int(low.min(from)));
        args[4] = self.values.intern(Ty::LONG, Const::Int(high.max(from.wrapping_add(size))));
    }

    /// None if the pointer is a root itself.
    fn follow(&self, pointer: Value, pos: &Pos) -> Option<Inst> {
        let (root, offset) = Linear::of_address(&self.definitions, pointer);
        (offset != Linear::default()).then(|| self.call(FOLLOW, &[root, pointer], pos))
    }

    fn call(&self, op: Op, args: &[Value], pos: &Pos) -> Inst {
        self.module.inst(op, [&[self.list], args].concat(), Vec::new(), pos.clone())
    }
}
