//! Finds loops whose iteration count is known on entry, and computes counters from the index instead of carrying
//! them. Such a loop can run backwards with no record of its iterations.

use gradsmith_ir::BinaryOp::{Add, Div, Mul, Sub};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use gradsmith_analysis::{Aliasing, CallEffects, Definitions, Finished};

/// With no longer a step, a counter takes a hundred million iterations to cross half the range of an `int`.
const SHORT_STEP: u64 = 16;
/// A number below this is far from the ends of every type that counts.
const SMALL: u64 = 1 << 16;

pub(crate) fn find_counted_loops(module: &Module, function: &Function, effects: &CallEffects) -> Function {
    if !function.body.any(|inst| inst.op.is_loop()) {
        return function.clone();
    }
    let aliasing = Aliasing::new(module, function, effects);
    Finder {
        b: Builder::new(module),
        map: ValueMap::new(function),
        old: &aliasing.origins.definitions,
        aliasing: &aliasing,
        test: None,
        hoisted: FxHashSet::default(),
        indexes: FxHashSet::default(),
    }
    .run()
}

struct Finder<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    old: &'a Finished<'a>,
    aliasing: &'a Aliasing<'a>,
    /// The test of the loop being turned into a `For`, which is true on each of its iterations.
    test: Option<Value>,
    hoisted: FxHashSet<Value>,
    /// Those of the loops written so far.
    indexes: FxHashSet<Value>,
}

/// A carried value that changes by the same amount on every iteration.
#[derive(Clone, Copy)]
struct Counter {
    index: usize,
    ty: Ty,
    step: Value,
    subtracts: bool,
}

/// `while (probe(counter) comparison bound)`
struct Counted<'a> {
    counter: Counter,
    comparison: Comparison,
    bound: Value,
    /// The conversions and added constants between the counter and the comparison.
    probe: Vec<&'a Inst>,
    /// As in `while (n-- > 0)`.
    steps_on_exit: bool,
    invariant: Vec<&'a Inst>,
}

impl<'a> Rewrite<'a> for Finder<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        match inst.op {
            _ if inst.results.first().is_some_and(|result| self.hoisted.contains(result)) => {}
            Op::Compare(_) if self.test == Some(inst.result()) => {
                let yes = self.b.bool(true);
                self.set(inst.result(), yes);
            }
            Op::Loop { .. } => match self.recognise(inst) {
                Some(counted) => self.count(inst, &counted),
                None => self.copy(inst),
            },
            Op::For { descending, .. } => {
                let (inside, body) = (defined_inside(inst), &inst.blocks[0]);
                let counter = |index| self.counter(inst, index, inst.yielded(body)[index], &inside);
                let counters: Vec<Counter> = (0..inst.results.len()).filter_map(counter).collect();
                let (low, high) = (self.get(inst.args[0]), self.get(inst.args[1]));
                self.emit(inst, [low, high], descending, &counters, None);
            }
            _ => self.copy(inst),
        }
    }
}

fn defined_inside(inst: &Inst) -> FxHashSet<Value> {
    let mut inside = FxHashSet::default();
    inst.blocks[0].for_each_definition(&mut |value| _ = inside.insert(value));
    inside
}

impl<'a> Finder<'a> {
    fn counter(&self, inst: &Inst, index: usize, next: Value, varying: &FxHashSet<Value>) -> Option<Counter> {
        let current = inst.carried()[index];
        let (step, subtracts) = match self.old.definition(next)? {
            (Op::Binary(Add) | Op::Index, &[base, step]) if base == current => (step, false),
            (Op::Binary(Sub), &[base, step]) if base == current => (step, true),
            _ => return None,
        };
        let ty = self.old.values().ty(current);
        (!ty.is_float() && !varying.contains(&step)).then_some(Counter { index, ty, step, subtracts })
    }

    /// Adding a huge unsigned number is a step down.
    fn constant_step(&self, counter: Counter) -> Option<i64> {
        let step = self.old.values().as_int(counter.step)?;
        let step = if self.old.types.size(counter.ty) == 4 { i64::from(step as i32) } else { step };
        Some(if counter.subtracts { step.wrapping_neg() } else { step })
    }

    fn rises(&self, counter: Counter) -> bool {
        self.constant_step(counter).map_or(!counter.subtracts, |step| step > 0)
    }

    /// What a value of the loop's body is, given the outcome of its test.
    fn assuming(&self, value: Value, test: Value, truth: bool) -> Value {
        let arm = usize::from(!truth);
        match self.old.insts.get(&value) {
            Some(inst) if inst.op == Op::Select && inst.args[0] == test => {
                self.assuming(inst.args[1 + arm], test, truth)
            }
            Some(inst) if inst.op == Op::If && inst.args[0] == test => {
                let index =
                    inst.results.iter().position(|&result| result == value).expect("it defines the value");
                self.assuming(inst.blocks[arm].yields[index], test, truth)
            }
            _ => value,
        }
    }

    fn recognise(&self, inst: &'a Inst) -> Option<Counted<'a>> {
        let body = &inst.blocks[0];
        let test = body.yields[0];
        let (Op::Compare(comparison), &[left, right]) = self.old.definition(test)? else { return None };
        let mut varying = defined_inside(inst);
        let mut invariant = Vec::new();
        for inner in &body.insts {
            let is_iteration =
                inner.op == Op::If && inner.args[0] == test && inner.blocks[1].insts.is_empty();
            if !is_iteration && !inner.op.is_pure() && inner.op != Op::Load {
                return None;
            }
            let is_fixed = !is_iteration && inner.args.iter().all(|arg| !varying.contains(arg));

            if is_fixed
                && (inner.op != Op::Load || !body.any(|other| self.aliasing.clobbers(other, inner.args[0])))
            {
                varying.remove(&inner.result());
                invariant.push(inner);
            }
        }

        let (mut probed, bound, comparison) = if varying.contains(&right) {
            (right, left, comparison.mirrored())
        } else {
            (left, right, comparison)
        };
        let mut probe = Vec::new();
        while let Some(&step) = self.old.insts.get(&probed).filter(|step| self.only_shifts_or_widens(step)) {
            probe.insert(0, step);
            probed = step.args[0];
        }
        let index = inst
            .carried()
            .iter()
            .position(|&carried| carried == probed)
            .filter(|_| !varying.contains(&bound))?;
        let next = self.assuming(inst.yielded(body)[index], test, true);
        let counter = self.counter(inst, index, next, &varying)?;
        let on_exit = |index: usize| self.assuming(inst.yielded(body)[index], test, false);
        let steps_on_exit = on_exit(index) == next;
        let exit_changes_nothing = (0..inst.results.len())
            .all(|other| on_exit(other) == inst.carried()[other] || (other == index && steps_on_exit));
        let counted = Counted { counter, comparison, bound, probe, steps_on_exit, invariant };
        (exit_changes_nothing && self.surely_ends(inst, &counted)).then_some(counted)
    }

    fn only_shifts_or_widens(&self, inst: &Inst) -> bool {
        let bits = |value| self.old.types.integer(self.old.values().ty(value)).map(|(bits, _)| bits);
        match inst.op {
            Op::Binary(Add) | Op::Index => {
                self.old.values().as_int(inst.args[1]).is_some_and(|shift| (0..1024).contains(&shift))
            }
            Op::Convert => bits(inst.args[0]).zip(bits(inst.result())).is_some_and(|(from, to)| from <= to),
            _ => false,
        }
    }

    /// Whether the number of iterations follows from the counter's start and bound, in any run that is defined and
    /// ends.
    fn surely_ends(&self, inst: &Inst, counted: &Counted) -> bool {
        use Comparison::*;
        let values = self.old.values();
        let (ty, step) = (counted.counter.ty, self.constant_step(counted.counter));
        if ty.is_pointer() {
            return matches!((step, counted.comparison), (Some(1), Lt | Ne) | (Some(-1), Gt | Ne));
        }
        let signed = self.old.types.is_signed(ty);
        let rises = self.rises(counted.counter);
        let (start, bound) =
            (values.as_int(inst.initial()[counted.counter.index]), values.as_int(counted.bound));
        let is_direct = counted.probe.is_empty();
        match counted.comparison {
            _ if step == Some(0) || self.old.types.size(ty) < 4 => false,
            Lt | Le | Gt | Ge if self.may_jump_over_end(start, counted) => false,
            Lt | Le => {
                rises
                    && (signed || step.is_some() || self.old.types.size(ty) == 8)
                    && (is_direct || step.is_some())
            }
            Gt => !rises && is_direct && (signed || step == Some(-1)),
            Ge => {
                !rises && is_direct && (signed || (step == Some(-1) && bound.is_some_and(|bound| bound > 0)))
            }
            Ne => is_direct && matches!(step, Some(1 | -1)),
            Eq => false,
        }
    }

    /// Whether the counter may wrap around from this side of its bound to this side again.
    fn may_jump_over_end(&self, start: Option<i64>, counted: &Counted) -> bool {
        let (types, ty) = (self.old.types, counted.counter.ty);
        let is_small = |number: i64| number.unsigned_abs() < SMALL;
        let (step, bound) = (self.constant_step(counted.counter), self.old.values().as_int(counted.bound));
        if types.is_signed(ty) {
            let meets_bound =
                matches!(step, Some(1 | -1)) && (counted.probe.is_empty() || start.is_some_and(is_small));
            return types.signed_overflow_wraps && !meets_bound;
        }
        let passes_largest = |step: i64| {
            bound.is_some_and(|bound| {
                !types.range(ty).contains(&(i128::from(bound as u64) + i128::from(step) - 1))
            })
        };
        step.is_some_and(|step| step > 1 && (!is_small(step) || passes_largest(step)))
    }

    /// Whether the counter may wrap around on its way to a bound that it is tested against with `!=`. Flags that
    /// allow that cannot all be seen, so a signed one is taken at its word only on the way from or to a small number.
    fn may_wrap_to_bound(&self, inst: &Inst, counted: &Counted) -> bool {
        let (types, counter) = (self.old.types, counted.counter);
        let lower = if self.rises(counter) { inst.initial()[counter.index] } else { counted.bound };
        let lower = self.old.values().as_int(lower);
        let stays_in_order = match types.is_signed(counter.ty) {
            true => !types.signed_overflow_wraps && lower.is_some_and(|lower| lower.unsigned_abs() < SMALL),
            false => lower == Some(0),
        };
        counted.comparison == Comparison::Ne && !stays_in_order
    }

    fn count(&mut self, inst: &'a Inst, counted: &Counted<'a>) {
        for inner in &counted.invariant {
            self.copy(inner);
            self.hoisted.insert(inner.result());
        }
        let counter = counted.counter;
        let start = self.get(inst.initial()[counter.index]);
        let (end, enters) = self.exclusive_end(start, counted);
        let (ty, zero) = (self.b.ty(start), self.b.int(Ty::LONG, 0));
        let step = self.constant_step(counter);
        let (range, descending, index_is_counter) = match step {
            _ if ty.is_pointer() => {
                let ends = if step == Some(1) { [end, start] } else { [start, end] };
                ([zero, self.b.value(Op::Distance, &ends, Ty::LONG)], false, false)
            }
            _ if self.may_wrap_to_bound(inst, counted) => {
                let [from, to] = if step == Some(1) { [start, end] } else { [end, start] };
                let distance = self.b.wrapping(Sub, to, from);
                let mut iterations = self.b.convert(distance, Ty::LONG);
                if self.b.types().size(ty) == 4 {
                    iterations = self.b.with_number(BinaryOp::And, iterations, u32::MAX.into());
                }
                ([zero, iterations], false, false)
            }
            Some(1) if !self.may_start_below_zero(start, counted) => ([start, end], false, true),
            Some(-1) if !self.is_largest(start) && self.starts_below_largest(inst, counted) => {
                ([end, start].map(|bound| self.b.with_number(Add, bound, 1)), true, true)
            }
            _ => ([zero, self.iterations([start, end], enters, counted)], false, false),
        };
        let outer = self.test.replace(inst.blocks[0].yields[0]);
        self.emit(inst, range, descending, &[counter], index_is_counter.then_some(counter.index));
        self.test = outer;
        if counted.steps_on_exit {
            let (last, one) = (self.get(inst.results[counter.index]), self.b.int(Ty::LONG, 1));
            let past = self.advanced(last, counter, one);
            self.set(inst.results[counter.index], past);
        }
    }

    /// As in `size_t i = -1; while (++i < n)`, where the counter starts above its end and wraps around.
    fn may_start_below_zero(&self, start: Value, counted: &Counted) -> bool {
        let is_small = self.b.values.as_int(start).is_some_and(|start| (0..1 << 31).contains(&start));
        let is_shifted = counted.probe.iter().any(|step| step.op == Op::Binary(Add));
        !self.b.types().is_signed(counted.counter.ty) && is_shifted && !is_small
    }

    /// A countdown's range ends one above its start, which must not wrap around. No run lives to count from the
    /// largest 64-bit number down to a small constant.
    fn starts_below_largest(&self, inst: &Inst, counted: &Counted) -> bool {
        let (values, start) = (self.old.values(), inst.initial()[counted.counter.index]);
        let is_signed = self.old.types.is_signed(counted.counter.ty);
        let is_lowered = self.old.definition(start).is_some_and(|made| match made {
            (Op::Binary(Sub), &[_, by]) => values.as_int(by).is_some_and(|by| by > 0),
            (Op::Binary(Add), &[_, by]) => values.as_int(by).is_some_and(|by| by < 0),
            _ => false,
        });
        let ends_low = values
            .as_int(counted.bound)
            .is_some_and(|bound| (0..1 << 16).contains(&bound) || (is_signed && bound < 0));
        values.as_int(start).is_some()
            || (is_signed && is_lowered && !self.old.types.signed_overflow_wraps)
            || self.map.get(start).is_some_and(|start| self.indexes.contains(&start))
            || (ends_low && self.old.types.size(counted.counter.ty) == 8)
    }

    /// Whether it is a constant with no successor in its type.
    fn is_largest(&mut self, value: Value) -> bool {
        let (ty, number) = (self.b.ty(value), self.b.values.as_int(value));
        let successor = number.map(|number| self.b.int(ty, number.wrapping_add(1)));
        successor.is_some_and(|successor| {
            let wraps = self.b.compare(Comparison::Lt, successor, value);
            self.b.values.as_int(wraps) == Some(1)
        })
    }

    fn iterations(&mut self, [start, end]: [Value; 2], enters: Value, counted: &Counted) -> Value {
        let (counter, step) = (counted.counter, self.constant_step(counted.counter));
        let [from, to] = if self.rises(counter) { [start, end] } else { [end, start] };
        let (variable_step, b) = (self.get(counter.step), &mut self.b);
        let is_signed = b.types().is_signed(counter.ty);
        // A signed difference could overflow, and an unsigned one may have to wrap.
        let [from, to] = [from, to].map(|bound| if is_signed { b.convert(bound, Ty::SIZE) } else { bound });
        let distance = b.sub(to, from);
        let (mut distance, [zero, one]) =
            (b.convert(distance, Ty::SIZE), [0, 1].map(|number| b.int(Ty::LONG, number)));
        let mut stride = match step {
            Some(step) => b.int(Ty::LONG, step.wrapping_abs()),
            None => {
                let stride = b.convert(variable_step, Ty::LONG);
                b.select(enters, stride, one)
            }
        };
        if step.is_none() && !is_signed {
            // It may count down instead, until it wraps around to beyond its bound.
            let (falls, opposite) = (b.compare(Comparison::Lt, stride, zero), b.wrapping(Sub, zero, stride));
            let start = b.convert(start, Ty::SIZE);
            let past_zero = b.with_number(Add, start, 1);
            (distance, stride) = (b.select(falls, past_zero, distance), b.select(falls, opposite, stride));
        }
        let (to_last, stride) = (b.with_number(Sub, distance, 1), b.convert(stride, Ty::SIZE));
        let steps = b.binary(Div, to_last, stride);
        let iterations = b.with_number(Add, steps, 1);
        let iterations = b.convert(iterations, Ty::LONG);
        b.select(enters, iterations, zero)
    }

    /// The first value of the counter's type that fails the test, and whether the first test passes.
    fn exclusive_end(&mut self, start: Value, counted: &Counted<'a>) -> (Value, Value) {
        let bound = self.get(counted.bound);
        let (mut probed, mut shift) = (start, 0);
        for step in &counted.probe {
            let added = step.args.get(1).and_then(|&added| self.old.values().as_int(added));
            shift += added.unwrap_or(0);
            probed = match added {
                Some(_) if step.op == Op::Index => {
                    let added = self.get(step.args[1]);
                    self.b.index(probed, added)
                }
                Some(added) => self.b.with_number(Add, probed, added),
                None => self.b.convert(probed, self.old.values().ty(step.result())),
            };
        }
        let enters = self.b.compare(counted.comparison, probed, bound);
        shift += match counted.comparison {
            Comparison::Le => -1,
            Comparison::Ge => 1,
            _ => 0,
        };
        let mut end = self.b.convert(bound, self.b.ty(start));
        if shift != 0 && self.b.ty(end).is_pointer() {
            let back = self.b.int(Ty::LONG, -shift);
            return (self.b.index(end, back), enters);
        } else if shift != 0 {
            let (op, by) = (if shift > 0 { Sub } else { Add }, self.b.int(self.b.ty(end), shift.abs()));
            // Without a probe, it is a value that the counter takes.
            end = if counted.probe.is_empty() {
                self.b.binary(op, end, by)
            } else {
                self.b.wrapping(op, end, by)
            };
        }
        // A loop downwards stops one above its end.
        let may_end_at_largest = counted.comparison == Comparison::Gt
            && !self.indexes.contains(&end)
            && (!self.b.values.is_constant(end) || self.is_largest(end));
        let cannot_wrap = counted.probe.is_empty()
            || (shift == 0
                && self.b.values.as_int(probed) == Some(0)
                && !self.b.types().is_signed(self.b.ty(bound)));
        (if cannot_wrap && !may_end_at_largest { end } else { self.b.select(enters, end, start) }, enters)
    }

    fn advanced(&mut self, start: Value, counter: Counter, iterations: Value) -> Value {
        let ty = self.b.ty(start);
        let amount_type = if ty.is_pointer() { Ty::LONG } else { ty };
        let step = self.get(counter.step);
        let [iterations, step] = [iterations, step].map(|value| self.b.convert(value, amount_type));
        let op = if counter.subtracts { Sub } else { Add };
        // The distance from the start need not fit the type, though each value of the counter does.
        let types = self.b.types();
        let is_short = self.constant_step(counter).is_some_and(|step| step.unsigned_abs() <= SHORT_STEP);
        let fits = !types.is_signed(ty) || is_short || (self.b.values.as_int(start) == Some(0) && op == Add);
        if !fits || types.size(ty) < 4 {
            let amount = self.b.wrapping(Mul, iterations, step);
            return self.b.wrapping(op, start, amount);
        }
        let amount = self.b.mul(iterations, step);
        if ty.is_pointer() { self.b.index(start, amount) } else { self.b.binary(op, start, amount) }
    }

    /// The counter's first and next values bear its name too, and would take it from the index.
    fn keep_name_for(&mut self, index: Value, first: Value) {
        let Some(name) = self.b.values.name(index).cloned() else { return };
        if self.b.values.name(first) == Some(&name) && self.b.definition(first).is_some() {
            self.b.values.rename(first, Some(format!("first_{name}").into()));
        }
        for op in [Add, Sub] {
            let next = self.b.with_number(op, index, 1);
            if self.b.values.name(next) == Some(&name) {
                self.b.values.rename(next, None);
            }
        }
    }

    /// Writes the loop as a `For` that carries everything but the counters.
    fn emit(
        &mut self,
        inst: &'a Inst,
        [low, high]: [Value; 2],
        descending: bool,
        counters: &[Counter],
        is_index: Option<usize>,
    ) {
        let body = &inst.blocks[0];
        let initial = self.get_all(inst.initial());
        let kept: Vec<usize> = (0..initial.len())
            .filter(|&index| counters.iter().all(|counter| counter.index != index))
            .collect();
        let index = if matches!(inst.op, Op::Loop { .. }) {
            self.b.values.add(self.b.ty(low), None)
        } else {
            self.declare(&body.params[..1])[0]
        };
        self.indexes.insert(index);
        let params = [index]
            .into_iter()
            .chain(kept.iter().flat_map(|&at| self.declare(&[inst.carried()[at]])))
            .collect();

        self.b.open();
        for &counter in counters {
            let value = if is_index == Some(counter.index) {
                index
            } else {
                let last = self.b.with_number(Sub, high, 1);
                let iteration = if descending { self.b.sub(last, index) } else { self.b.sub(index, low) };
                self.advanced(initial[counter.index], counter, iteration)
            };
            self.set(inst.carried()[counter.index], value);
        }
        let yielded = self.splice(body).split_off(inst.carried_start().2);
        if let Some(counter) = is_index {
            self.keep_name_for(index, initial[counter]);
        }
        let blocks = vec![self.b.close(params, kept.iter().map(|&at| yielded[at]).collect())];

        let args = [low, high].into_iter().chain(kept.iter().map(|&at| initial[at])).collect();
        let results = kept.iter().flat_map(|&at| self.declare(&[inst.results[at]])).collect();
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, Op::For { descending, hints: inst.op.hints() }, args, results, blocks);
        for &counter in counters {
            let iterations = self.b.iteration_count(low, high);
            let last = self.advanced(initial[counter.index], counter, iterations);
            self.set(inst.results[counter.index], last);
        }
    }
}
