//! Makes a linearised function take both sides of each branch on a floating-point value, for the pattern of a matrix.
//!
//! The side that the original does not take runs first, and `patterns.h` then undoes what it has written. Each tangent
//! becomes the sum of what the two sides make it. Whether a condition is *open*, and could go either way, is found as
//! the code runs: `i > 0 && x[i - 1] > 0` is not while `i` is 0.

use cranelift_entity::{EntitySet, SecondaryMap};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::tangents;

/// Rewrites all that the root reaches.
pub(crate) fn speculate(module: &Module, functions: &mut Functions, root: FuncId) {
    let order = callees_first(functions, [root]);
    let compares = |id: FuncId| functions[id].body.any(|inst| compares_floats(inst, &functions[id].values));
    let (deciding, recursive) =
        (with_callers(functions, &order, compares), recursive_functions(functions, &order));
    let mut sites = 0;
    for id in order {
        let old = &functions[id];
        let mut speculator = Speculator {
            b: Builder::new(module),
            map: ValueMap::new(old),
            is_tangent: tangents::find(old),
            open: SecondaryMap::new(),
            deciding: &deciding,
            recursive: &recursive,
            sites,
        };
        let mut new = speculator.run();
        sites = speculator.sites;
        gradsmith_optimize::remove_dead_code(&mut new);
        functions[id] = new;
    }
}

fn compares_floats(inst: &Inst, values: &Values) -> bool {
    matches!(inst.op, Op::Compare(_)) && values.ty(inst.args[0]).is_float()
}

struct Speculator<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    is_tangent: EntitySet<Value>,
    /// For an old condition that may be open: whether it is.
    open: SecondaryMap<Value, Option<Value>>,
    /// The functions whose result may rest on a floating-point value.
    deciding: &'a FxHashSet<FuncId>,
    recursive: &'a FxHashSet<FuncId>,
    sites: i64,
}

impl<'a> Rewrite<'a> for Speculator<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let old = &self.map.old.values;
        match (inst.op, &inst.args[..]) {
            (Op::If, _) => return self.branch(inst),
            (Op::For { .. } | Op::Loop { .. }, _) => return self.repeat(inst),
            (Op::Border(BorderOp::Insist | BorderOp::Keep), _) => return,
            (Op::SIDE, &[written, ..]) => {
                let same = self.get(written);
                self.set(inst.result(), same);
            }
            (Op::Select, &[condition, then, otherwise]) if self.is_tangent.contains(inst.result()) => {
                let zero = self.b.number(old.ty(inst.result()), 0);
                let [then, otherwise] = [(then, true), (otherwise, false)].map(|(own, truth)| {
                    let (passes, own) = (self.may_be(condition, truth), self.get(own));
                    self.b.select(passes, own, zero)
                });
                let sum = self.b.add(then, otherwise);
                return self.set(inst.result(), sum);
            }
            _ => {
                self.note_write(inst);
                self.copy(inst)
            }
        }
        for &result in inst.results.iter().filter(|&&result| old.ty(result) == Ty::BOOL) {
            self.open[result] = self.openness(inst);
        }
    }
}

impl<'a> Speculator<'a> {
    fn is_open(&mut self, condition: Value) -> Value {
        self.open[condition].unwrap_or_else(|| self.b.bool(false))
    }

    fn may_be(&mut self, condition: Value, truth: bool) -> Value {
        let (is_open, value) = (self.is_open(condition), self.get(condition));
        let is_so = if truth { value } else { self.b.not(value) };
        self.b.binary(BinaryOp::Or, is_so, is_open)
    }

    fn any_open(&mut self, conditions: &[Value]) -> Option<Value> {
        let open: Vec<Value> = conditions.iter().filter_map(|&own| self.open[own]).collect();
        open.into_iter().reduce(|any, own| self.b.binary(BinaryOp::Or, any, own))
    }

    fn openness(&mut self, inst: &Inst) -> Option<Value> {
        match (inst.op, &inst.args[..]) {
            _ if compares_floats(inst, &self.map.old.values) => Some(self.b.bool(true)),
            (Op::Call(callee), _) => self.deciding.contains(&callee).then(|| self.b.bool(true)),
            (Op::SIDE, _) => self.open[inst.args[0]],
            (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), args) => {
                let any = self.any_open(args)?;
                Some(args.iter().fold(any, |all, &own| {
                    let is_undecided = self.may_be(own, op == BinaryOp::And);
                    self.b.binary(BinaryOp::And, all, is_undecided)
                }))
            }
            (Op::Not | Op::Binary(_) | Op::Compare(_) | Op::Select, args) => self.any_open(args),
            _ => None,
        }
    }

    fn note_write(&mut self, inst: &Inst) {
        let effects = inst.op.effects();
        let Some(position) = effects.writes.argument().filter(|_| !effects.frees) else { return };
        let address = self.get(inst.args[position]);
        let size = self.b.types().size(self.b.ty(address).pointee()) as i64;
        let bytes = effects
            .byte_count
            .map(|count| self.get(inst.args[count]))
            .unwrap_or_else(|| self.b.int(Ty::SIZE, size));
        let is_tangent = self.b.bool(effects.stores_argument && self.is_tangent.contains(inst.args[1]));
        self.b.runtime("patterns::note", true, &[address, bytes, is_tangent], Ty::VOID);
    }

    /// An arm that ends the run has nothing to add, and one that recurses might never come back.
    fn can_try(&self, arm: &Block) -> bool {
        !arm.insts.iter().any(|inst| self.b.module.never_continues(inst.op))
            && !arm.any(|inst| matches!(inst.op, Op::Call(callee) if self.recursive.contains(&callee)))
    }

    /// A truth that it carries, as that it has returned, stays open once it has been.
    fn repeat(&mut self, inst: &'a Inst) {
        let (old, body) = (&self.map.old.values, &inst.blocks[0]);
        let truths: Vec<usize> =
            (0..inst.results.len()).filter(|&at| old.ty(inst.results[at]) == Ty::BOOL).collect();
        let (mut args, mut params, mut results) =
            (self.get_all(&inst.args), self.declare(&body.params), self.declare(&inst.results));
        for &at in &truths {
            args.push(self.is_open(inst.initial()[at]));
            for (new, old) in [(&mut params, inst.carried()[at]), (&mut results, inst.results[at])] {
                new.push(self.b.values.add(Ty::BOOL, None));
                self.open[old] = new.last().copied();
            }
        }
        self.b.open();
        let mut yields = self.splice(body);
        for &at in &truths {
            yields.extend(self.any_open(&[inst.carried()[at], inst.yielded(body)[at]]));
        }
        let block = self.b.close(params, yields);
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, inst.op, args, results, vec![block]);
    }

    fn branch(&mut self, inst: &'a Inst) {
        let old = &self.map.old.values;
        let truths: Vec<usize> =
            (0..inst.results.len()).filter(|&at| old.ty(inst.results[at]) == Ty::BOOL).collect();
        let condition = self.get(inst.args[0]);
        let results = match self.open[inst.args[0]] {
            Some(is_open) if inst.blocks.iter().any(|arm| self.can_try(arm)) => {
                let [then, otherwise] =
                    [0, 1].map(|side| self.can_try(&inst.blocks[side])).map(|can| self.b.bool(can));
                let can = self.b.select(condition, otherwise, then);
                let is_open = self.b.binary(BinaryOp::And, is_open, can);
                self.both_sides(inst, condition, is_open, &truths)
            }
            _ => self.one_side(inst, condition, &truths),
        };
        self.set_all(&inst.results, &results);
        for (&at, &is_open) in truths.iter().zip(&results[inst.results.len()..]) {
            self.open[inst.results[at]] = Some(is_open).filter(|&own| self.b.values.as_int(own) != Some(0));
        }
    }

    /// Returns the results, and then for each truth among them whether it is open.
    fn one_side(&mut self, inst: &'a Inst, condition: Value, truths: &[usize]) -> Vec<Value> {
        let [then, otherwise] = [&inst.blocks[0], &inst.blocks[1]].map(|arm| {
            self.b.open();
            let mut yields = self.splice(arm);
            yields.extend(truths.iter().map(|&at| self.is_open(arm.yields[at])));
            self.b.close(Vec::new(), yields)
        });
        let is_closed =
            |at: usize| [&then, &otherwise].iter().all(|arm| self.b.values.as_int(arm.yields[at]) == Some(0));
        let closed: Vec<usize> =
            (inst.results.len()..then.yields.len()).filter(|&at| is_closed(at)).collect();
        self.b.pos = inst.pos.clone();
        let mut results = self.b.branch(condition, then, otherwise);
        closed.into_iter().for_each(|at| results[at] = self.b.bool(false));
        results
    }

    /// A loop of two turns, or of the last alone, so that nested branches are not copied.
    fn both_sides(
        &mut self,
        inst: &'a Inst,
        condition: Value,
        is_open: Value,
        truths: &[usize],
    ) -> Vec<Value> {
        self.sites += 1;
        let [site, zero, one, two] = [self.sites, 0, 1, 2].map(|number| self.b.int(Ty::INT, number));
        let tries = self
            .b
            .runtime("patterns::try_other", true, &[is_open, site], Ty::BOOL)
            .expect("it gives a truth");
        let old = &self.map.old.values;
        let types: Vec<Ty> =
            inst.results.iter().map(|&own| old.ty(own)).chain(truths.iter().map(|_| Ty::BOOL)).collect();
        let params: Vec<Value> =
            [Ty::INT].iter().chain(&types).map(|&ty| self.b.values.add(ty, None)).collect();
        let (turn, before) = (params[0], &params[1..]);

        self.b.open();
        let is_real = self.b.compare(Comparison::Eq, turn, one);
        let opposite = self.b.not(condition);
        let side = self.b.select(is_real, condition, opposite);
        let mut yields = self.one_side(inst, side, truths);
        self.b.when(tries, |b| _ = b.runtime("patterns::end_side", true, &[is_real], Ty::VOID));
        for at in (0..inst.results.len()).filter(|&at| self.is_tangent.contains(inst.results[at])) {
            yields[at] = self.b.add(before[at], yields[at]);
        }
        for (companion, &at) in (inst.results.len()..).zip(truths) {
            let differs = self.b.binary(BinaryOp::Xor, before[at], yields[at]);
            let is_second = self.b.binary(BinaryOp::And, is_real, tries);
            let flips = self.b.binary(BinaryOp::And, is_second, differs);
            let either = self.b.binary(BinaryOp::Or, before[companion], yields[companion]);
            yields[companion] = self.b.binary(BinaryOp::Or, either, flips);
        }
        let body = self.b.close(params, yields);
        let mut args = vec![self.b.select(tries, zero, one), two];
        args.extend(types.iter().map(|&ty| self.b.number(ty, 0)));
        self.b.inst(Op::counted(false), &args, &types, vec![body])
    }
}
