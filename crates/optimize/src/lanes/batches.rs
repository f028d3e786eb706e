//! Divides a loop that does much arithmetic on scattered data in three, for a batch of iterations at a time: one that
//! gathers, one that computes on contiguous numbers and so can run in lanes, and one that scatters.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::analyse::{LONGEST_BODY, analyse, are_sums, has_lane_form, is_short, operands};
use gradsmith_analysis::{Aliasing, Definitions};

/// In iterations.
const BATCH: i64 = 64;
/// The least work for each number that is gathered or scattered, in additions.
const WORK_PER_NUMBER: usize = 4;
const MOST_NUMBERS: usize = 64;

pub(super) struct Division<'a> {
    early: Vec<&'a Inst>,
    arithmetic: Vec<&'a Inst>,
    late: Vec<&'a Inst>,
    gathered: Vec<Value>,
    scattered: Vec<Value>,
}

/// None if there is no such loop.
pub(super) fn work_in_batches<'a>(module: &'a Module, aliasing: &'a Aliasing<'a>) -> Option<Function> {
    let function = aliasing.origins.definitions.function;
    function
        .body
        .any(|inst| divide(inst, aliasing).is_some())
        .then(|| Batcher { b: Builder::new(module), map: ValueMap::new(function), aliasing }.run())
}

fn work(inst: &Inst) -> usize {
    match inst.op {
        Op::Binary(BinaryOp::Div) | Op::Math(Math::Sqrt) => 6,
        Op::Math(Math::Exp | Math::Log | Math::Tanh | Math::Sin | Math::Cos) => 20,
        // It may stand for a branch, which a processor cannot always foresee.
        Op::Compare(_) => 8,
        Op::Negate | Op::Detach | Op::SIDE => 0,
        _ => 1,
    }
}

pub(super) fn divide<'a>(inst: &'a Inst, aliasing: &Aliasing) -> Option<Division<'a>> {
    let (definitions, Op::For { .. }) = (&aliasing.origins.definitions, inst.op) else { return None };
    let (body, values) = (&inst.blocks[0], definitions.values());
    if is_short(inst, values)
        || body.insts.len() > LONGEST_BODY / 2 * 3
        || body.any(|inner| inner.op.is_loop())
        || !are_sums(inst, values)
        || analyse(inst, aliasing)
            .is_some_and(|shape| shape.streams.iter().all(|stream| matches!(stream.step, 0 | 1)))
    {
        return None;
    }
    let mut computed = FxHashSet::from_iter(inst.carried().iter().copied());
    let (mut early, mut arithmetic, mut late) = (Vec::new(), Vec::new(), Vec::new());
    // What feeds an address or a call stays with the gathering.
    let mut feeds_early = FxHashSet::default();
    for inner in body.insts.iter().rev() {
        match inner.op {
            Op::Store | Op::Accumulate => _ = feeds_early.insert(inner.args[0]),
            _ if !has_lane_form(inner, values) || feeds_early.contains(&inner.result()) => {
                inner.for_each_use(&mut |value| _ = feeds_early.insert(value))
            }
            _ => {}
        }
    }
    let does_more_than_check = |inner: &Inst| {
        (inner.op.has_effect() && !aliasing.module().never_continues(inner.op))
            || (inner.op == Op::Load && values.ty(inner.args[0]).points_to_volatile())
    };
    for inner in &body.insts {
        let is_access = matches!(inner.op, Op::Load | Op::Store | Op::Accumulate);
        let mut takes_computed = false;
        inner.for_each_use(&mut |value| takes_computed |= computed.contains(&value));
        match inner.op {
            _ if is_access && values.ty(inner.args[0]).points_to_volatile() => return None,
            Op::Store | Op::Accumulate if values.ty(inner.args[1]) != Ty::DOUBLE => return None,
            Op::Store | Op::Accumulate if takes_computed => late.push(inner),
            _ if has_lane_form(inner, values) && !feeds_early.contains(&inner.result()) => {
                computed.insert(inner.result());
                arithmetic.push(inner);
            }
            op if (is_access || op.is_pure()) && !takes_computed => early.push(inner),
            Op::If if !takes_computed && !inner.blocks.iter().any(|arm| arm.any(does_more_than_check)) => {
                early.push(inner)
            }
            _ => return None,
        }
    }
    let mut accesses = Vec::new();
    for inner in &early {
        inner.walk(&mut |part| {
            accesses.extend(matches!(part.op, Op::Load | Op::Store | Op::Accumulate).then_some(part))
        });
    }
    // A failed check comes ahead of the batch's writes, which only adjoints may miss.
    if body.any(|inner| aliasing.module().never_continues(inner.op))
        && late.iter().any(|write| write.op == Op::Store)
    {
        return None;
    }
    let mut inside = FxHashSet::default();
    body.for_each_definition(&mut |value| _ = inside.insert(value));
    let is_independent = |write: &&Inst| {
        accesses.iter().all(|access| {
            (access.op == Op::Accumulate && write.op == Op::Accumulate)
                || !aliasing.clobbers_in_loop(write, access.args[0], &inside)
        })
    };
    if !late.iter().all(is_independent) {
        return None;
    }

    let from_early: FxHashSet<Value> = early.iter().flat_map(|inner| &inner.results).copied().collect();
    let distinct = |values: &mut dyn Iterator<Item = Value>| {
        let mut seen = FxHashSet::default();
        values.filter(|&value| seen.insert(value)).collect::<Vec<Value>>()
    };
    let gathered = distinct(
        &mut arithmetic
            .iter()
            .flat_map(|inner| operands(inner))
            .copied()
            .filter(|arg| from_early.contains(arg)),
    );
    // A number and its opposite take one place.
    let negation = |write: &&Inst| {
        let is_it = |inner: &&Inst| {
            inner.op == Op::Negate && inner.result() == write.args[1] && computed.contains(&inner.args[0])
        };
        arithmetic.iter().copied().find(is_it)
    };
    let scattered =
        distinct(&mut late.iter().map(|write| negation(write).map_or(write.args[1], |inner| inner.args[0])));
    let negations: Vec<&Inst> = late.iter().filter_map(negation).collect();
    // The scattering finds its addresses again, from memory that no write of a number can have changed.
    let mut wanted: FxHashSet<Value> = late.iter().map(|write| write.args[0]).collect();
    let mut addressing = Vec::new();
    for &inner in early.iter().rev() {
        if inner.results.iter().any(|result| wanted.contains(result)) {
            let ty = values.ty(inner.result());
            if inner.op == Op::If
                || (inner.op == Op::Load && (ty == Ty::DOUBLE || definitions.types().size(ty) < 4))
            {
                return None;
            }
            wanted.extend(&inner.args);
            addressing.push(inner);
        }
    }
    let numbers = gathered.len() + late.len();
    late.splice(0..0, addressing.into_iter().rev().chain(negations));
    let pays = arithmetic.iter().map(|inner| work(inner)).sum::<usize>() >= WORK_PER_NUMBER * numbers.max(3);
    (pays && !gathered.is_empty() && numbers <= MOST_NUMBERS).then_some(Division {
        early,
        arithmetic,
        late,
        gathered,
        scattered,
    })
}

struct Batcher<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    aliasing: &'a Aliasing<'a>,
}

impl<'a> Rewrite<'a> for Batcher<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let Some(division) = divide(inst, self.aliasing) else { return self.copy(inst) };
        let descending = matches!(inst.op, Op::For { descending: true, .. }) && self.needs_order(&division);
        let mut args = self.get_all(&inst.args);
        let iterations = self.b.iteration_count(args[0], args[1]);
        let (low, iterations) = (args[0], self.b.convert(iterations, Ty::LONG));
        let rounded_up = self.b.with_number(BinaryOp::Add, iterations, BATCH - 1);
        (args[0], args[1]) = (self.b.int(Ty::LONG, 0), self.b.with_number(BinaryOp::Div, rounded_up, BATCH));

        let batch = self.b.values.add(Ty::LONG, Some("batch".into()));
        let sums = self.declare(inst.carried());
        self.b.open();
        let (first, full) = (self.b.with_number(BinaryOp::Mul, batch, BATCH), self.b.int(Ty::LONG, BATCH));
        let left = self.b.sub(iterations, first);
        let is_last = self.b.compare(Comparison::Lt, left, full);
        let count = self.b.select(is_last, left, full);
        self.b.values.suggest_name(count, Some("count".into()));
        let first = self.b.convert(first, self.b.ty(low));
        let first = self.b.add(low, first);
        let yields = self.one_batch(inst, &division, [first, count], &sums, descending);
        let block = self.b.close([vec![batch], sums].concat(), yields);
        let results = self.declare(&inst.results);
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, Op::counted(descending), args, results, vec![block]);
    }
}

impl<'a> Batcher<'a> {
    fn needs_order(&self, Division { early, late, .. }: &Division) -> bool {
        let reads = || early.iter().filter(|inner| inner.op == Op::Load);
        early.iter().chain(late).any(|inner| matches!(inner.op, Op::Store | Op::If))
            || early
                .iter()
                .filter(|inner| inner.op == Op::Accumulate)
                .any(|write| reads().any(|read| !self.aliasing.are_apart(read.args[0], write.args[0])))
    }

    /// Returns the sums after it.
    fn one_batch(
        &mut self,
        inst: &'a Inst,
        division: &Division<'a>,
        [first, count]: [Value; 2],
        sums: &[Value],
        descending: bool,
    ) -> Vec<Value> {
        let body = &inst.blocks[0];
        let mut batches = FxHashMap::default();
        for &old in division.gathered.iter().chain(&division.scattered) {
            let batch = self.b.value(Op::Array(BATCH as u32), &[], Ty::DOUBLE.pointer());
            let name = self.map.old.values.name(old).map_or("batched".into(), |name| format!("{name}_batch"));
            self.b.values.suggest_name(batch, Some(name.into()));
            batches.insert(old, batch);
        }
        let save = |this: &mut Self, slot: Value, old: &[Value]| {
            for &old in old {
                let (value, address) = (this.get(old), this.b.index(batches[&old], slot));
                let value = this.b.convert(value, Ty::DOUBLE);
                this.b.store(address, value);
            }
        };
        let fetch = |this: &mut Self, slot: Value, old: &[Value]| {
            for &old in old {
                let address = this.b.index(batches[&old], slot);
                let value = this.b.load(address);
                let value = this.b.convert(value, this.map.old.values.ty(old));
                this.set(old, value);
            }
        };
        let enter_iteration = |this: &mut Self, slot: Value| {
            let offset = this.b.convert(slot, this.b.ty(first));
            let index = this.b.add(first, offset);
            this.set(body.params[0], index);
        };

        let is_indirect =
            |inner: &&Inst| inner.op == Op::Load && !self.map.old.values.ty(inner.result()).is_float();
        let hints = LoopHints { one_by_one: division.early.iter().any(is_indirect), ..LoopHints::NONE };
        self.for_each_slot(count, Op::For { descending, hints }, (&[], &[]), |this, slot| {
            enter_iteration(this, slot);
            division.early.iter().for_each(|inner| this.copy(inner));
            save(this, slot, &division.gathered);
            Vec::new()
        });
        let sums = self.for_each_slot(count, Op::counted(false), (inst.carried(), sums), |this, slot| {
            enter_iteration(this, slot);
            fetch(this, slot, &division.gathered);
            division.arithmetic.iter().for_each(|inner| this.copy(inner));
            save(this, slot, &division.scattered);
            this.get_all(&body.yields)
        });
        self.for_each_slot(count, Op::counted(descending), (&[], &[]), |this, slot| {
            enter_iteration(this, slot);
            fetch(this, slot, &division.scattered);
            division.late.iter().for_each(|inner| this.copy(inner));
            Vec::new()
        });
        sums
    }

    /// `carried` has old values, and the new ones that they start from.
    fn for_each_slot(
        &mut self,
        count: Value,
        op: Op,
        carried: (&[Value], &[Value]),
        fill: impl FnOnce(&mut Self, Value) -> Vec<Value>,
    ) -> Vec<Value> {
        let (zero, slot) = (self.b.int(Ty::LONG, 0), self.b.values.add(Ty::LONG, Some("slot".into())));
        let params = [vec![slot], self.declare(carried.0)].concat();
        self.b.open();
        let yields = fill(self, slot);
        let block = self.b.close(params, yields);
        let args = [&[zero, count], carried.1].concat();
        self.b.inst(op, &args, &vec![Ty::DOUBLE; carried.0.len()], vec![block])
    }
}
