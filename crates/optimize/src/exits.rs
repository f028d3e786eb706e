//! Counts the iterations of a loop ahead of it, where its exits depend only on counters and on memory that it leaves
//! alone. A loop that ends on `break`, on a sentinel or on several tests then becomes a counted one.

use gradsmith_analysis::{Aliasing, CallEffects, Definitions, Finished, Outcome};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

/// Each is looked up through the others.
const MOST_CONDITIONS: usize = 8;

/// None if there is no such loop.
pub(crate) fn count_ahead(module: &Module, function: &Function, effects: &CallEffects) -> Option<Function> {
    if !function.body.any(|inst| matches!(inst.op, Op::Loop { .. })) {
        return None;
    }
    let aliasing = Aliasing::new(module, function, effects);
    let (b, map) = (Builder::new(module), ValueMap::new(function));
    let is_any = function.body.any(|inst| Exits::of(inst, &aliasing).is_some());
    is_any.then(|| Splitter { b, map, aliasing: &aliasing, guards: Vec::new() }.run())
}

struct Exits<'a> {
    repeat: &'a Inst,
    old: &'a Finished<'a>,
    inside: FxHashSet<Value>,
    /// What holds in each iteration but the last.
    facts: Vec<Outcome>,
    /// An iteration that fails one of the first so many does nothing.
    guards: usize,
    /// The values that the count needs.
    slice: FxHashSet<Value>,
    /// For each carried value that is a counter: its position, and the instruction that steps it.
    counters: Vec<(usize, &'a Inst)>,
}

impl<'a> Exits<'a> {
    fn of(repeat: &'a Inst, aliasing: &'a Aliasing<'a>) -> Option<Exits<'a>> {
        let (Op::Loop { .. }, [body]) = (repeat.op, &repeat.blocks[..]) else { return None };
        let old = &aliasing.origins.definitions;
        // The count would run on past an iteration that throws.
        let may_leave = |inst: &Inst| match inst.op {
            Op::Load | Op::Store => old.values().ty(inst.args[0]).points_to_volatile(),
            Op::If | Op::For { .. } | Op::Loop { .. } => false,
            Op::Math(math) => math.may_throw(),
            op => !op.is_pure(),
        };
        let computes = |inst: &Inst| inst.results.iter().any(|&result| old.values().ty(result).is_float());
        if body.any(may_leave) || !body.any(computes) {
            return None;
        }
        let (mut inside, slice) = (FxHashSet::default(), FxHashSet::default());
        body.for_each_definition(&mut |value| _ = inside.insert(value));
        let mut exits =
            Exits { repeat, old, inside, facts: Vec::new(), guards: 0, slice, counters: Vec::new() };
        exits.find_facts(body);
        exits.counters = (0..repeat.results.len()).filter_map(|at| Some((at, exits.step(at)?))).collect();
        exits.find_slice(aliasing)?;
        exits.guards = (0..exits.facts.len()).take_while(|&number| exits.is_guard(number)).count();
        // A comparison of numbers may round another way the second time, so the loop itself must need none.
        let is_test = |inst: &Inst| {
            exits.is_in_count(inst) && inst.args.iter().any(|&arg| old.values().ty(arg).is_float())
        };
        let is_guarded = exits.guards > 0
            && exits.guards == exits.facts.len()
            && old.truth_given(body.yields[0], &exits.facts) == Some(true);
        let has_work = body.any(|inst| inst.blocks.is_empty() && computes(inst) && !exits.is_in_count(inst));
        (has_work && (is_guarded || !body.any(is_test))).then_some(exits)
    }

    fn body(&self) -> &'a Block {
        &self.repeat.blocks[0]
    }

    fn find_facts(&mut self, block: &Block) {
        for choice in block.insts.iter().filter(|inst| matches!(inst.op, Op::If | Op::Select)) {
            let condition = choice.args[0];
            let is_open = self.old.truth_given(condition, &self.facts).is_none();
            if is_open && self.inside.contains(&condition) && self.facts.len() < MOST_CONDITIONS {
                let ends = |&truth: &bool| {
                    let facts = [&self.facts[..], &[(condition, !truth)]].concat();
                    self.old.truth_given(self.body().yields[0], &facts) == Some(false)
                };
                let needed = [true, false].into_iter().find(ends);
                self.facts.extend(needed.map(|truth| (condition, truth)));
            }
            let taken = self.old.truth_given(condition, &self.facts);
            if let Some(arm) = taken.and_then(|truth| choice.blocks.get(usize::from(!truth))) {
                self.find_facts(arm);
            }
        }
    }

    fn next(&self, position: usize, facts: &[Outcome]) -> Value {
        self.old.value_given(self.repeat.yielded(self.body())[position], facts)
    }

    fn step(&self, position: usize) -> Option<&'a Inst> {
        let (carried, step) =
            (self.repeat.carried()[position], self.old.insts.get(&self.next(position, &self.facts))?);
        let is_even = matches!(step.op, Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Index)
            && step.args[0] == carried
            && !self.inside.contains(&step.args[1]);
        (is_even && !self.old.values().ty(carried).is_float()).then_some(step)
    }

    fn is_counter(&self, position: usize) -> bool {
        self.counters.iter().any(|counter| counter.0 == position)
    }

    /// None if the count would take more than simple arithmetic and tests of order, or would read what the loop writes.
    fn find_slice(&mut self, aliasing: &Aliasing) -> Option<()> {
        let (repeat, body) = (self.repeat, self.body());
        let mut wanted = vec![body.yields[0]];
        wanted.extend(self.facts.iter().map(|fact| fact.0));
        for &(position, _) in &self.counters {
            self.slice.insert(repeat.carried()[position]);
            wanted.push(repeat.yielded(body)[position]);
        }
        while let Some(value) = wanted.pop() {
            if !self.inside.contains(&value) || !self.slice.insert(value) {
                continue;
            }
            let inst = self.old.insts.get(&value).filter(|inst| !inst.op.is_loop())?;
            let is_written = |other: &Inst| aliasing.clobbers_in_loop(other, inst.args[0], &self.inside);
            let is_simple = match inst.op {
                Op::Compare(Comparison::Eq | Comparison::Ne) | Op::Binary(BinaryOp::Div) | Op::Math(_) => {
                    false
                }
                Op::Convert => !self.old.values().ty(inst.args[0]).is_float(),
                _ => true,
            };
            if (!is_simple && inst.args.iter().any(|&own| self.old.values().ty(own).is_float()))
                || (inst.op == Op::Load && body.any(is_written))
            {
                return None;
            }
            let position = inst.results.iter().position(|&result| result == value)?;
            wanted.extend(inst.args.iter().chain(inst.blocks.iter().map(|arm| &arm.yields[position])));
        }
        Some(())
    }

    fn is_guard(&self, number: usize) -> bool {
        let (condition, truth) = self.facts[number];
        let failed = [&self.facts[..number], &[(condition, !truth)]].concat();
        let stays = |at| self.is_counter(at) || self.next(at, &failed) == self.repeat.carried()[at];
        (0..self.repeat.results.len()).all(stays) && self.is_idle(self.body(), &failed)
    }

    fn is_idle(&self, block: &Block, facts: &[Outcome]) -> bool {
        block.insts.iter().all(|inst| {
            let taken = (inst.op == Op::If).then(|| self.old.truth_given(inst.args[0], facts)).flatten();
            let mut arms = inst.blocks.iter().zip([true, false]).filter(|arm| taken != Some(!arm.1));
            inst.op != Op::Store && arms.all(|arm| self.is_idle(arm.0, facts))
        })
    }

    fn is_in_count(&self, inst: &Inst) -> bool {
        let is_needed = |inst: &Inst| inst.results.iter().any(|result| self.slice.contains(result));
        is_needed(inst) || inst.blocks.iter().any(|arm| arm.any(is_needed))
    }
}

struct Splitter<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    aliasing: &'a Aliasing<'a>,
    /// Of the loops being written.
    guards: Vec<Outcome>,
}

impl<'a> Rewrite<'a> for Splitter<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if let Some(exits) = Exits::of(inst, self.aliasing) {
            let count = self.count(&exits);
            return self.repeat(&exits, count);
        }
        self.copy(inst);
        for (condition, truth) in self.guards.clone().into_iter().filter(|own| inst.results.contains(&own.0))
        {
            let known = self.b.bool(truth);
            self.set(condition, known);
        }
    }
}

impl<'a> Splitter<'a> {
    /// The number of iterations that pass the guards. The counters get their last values here.
    fn count(&mut self, exits: &Exits<'a>) -> Value {
        let repeat = exits.repeat;
        let of_counters = |all: &[Value]| Vec::from_iter(exits.counters.iter().map(|counter| all[counter.0]));
        let (zero, passes) = (self.b.int(Ty::LONG, 0), self.b.local(Ty::BOOL, None));
        let (count, yes) = (self.b.values.add(Ty::LONG, Some("count".into())), self.b.bool(true));
        let params = [vec![count], self.declare(&of_counters(repeat.carried()))].concat();
        self.b.open();
        self.b.store(passes, yes);
        self.slice(exits, exits.body(), passes);
        let has_passed = self.b.load(passes);
        let more = self.b.convert(has_passed, Ty::LONG);
        let own = vec![self.get(exits.body().yields[0]), self.b.add(count, more)];
        let yields = [own, self.get_all(&of_counters(repeat.yielded(exits.body())))].concat();
        let body = self.b.close(params, yields);
        let args = [vec![zero], self.get_all(&of_counters(repeat.initial()))].concat();
        let types = Vec::from_iter(args.iter().map(|&arg| self.b.ty(arg)));
        self.b.pos = repeat.pos.clone();
        let results = self.b.inst(Op::LOOP, &args, &types, vec![body]);
        self.set_all(&of_counters(&repeat.results), &results[1..]);
        results[0]
    }

    fn slice(&mut self, exits: &Exits<'a>, block: &'a Block, passes: Value) {
        for inst in block.insts.iter().filter(|inst| exits.is_in_count(inst)) {
            let needed = |all: &[Value]| {
                let pairs = all.iter().zip(&inst.results).filter(|pair| exits.slice.contains(pair.1));
                Vec::from_iter(pairs.map(|pair| *pair.0))
            };
            let args = self.get_all(&inst.args);
            self.b.pos = inst.pos.clone();
            let results = if inst.op == Op::If {
                let [then, otherwise] = [&inst.blocks[0], &inst.blocks[1]].map(|arm| {
                    self.b.open();
                    self.slice(exits, arm, passes);
                    let yields = self.get_all(&needed(&arm.yields));
                    self.b.close(Vec::new(), yields)
                });
                self.b.branch(args[0], then, otherwise)
            } else {
                vec![self.b.value(inst.op, &args, self.map.old.values.ty(inst.result()))]
            };
            self.set_all(&needed(&inst.results), &results);
            for &(condition, truth) in
                exits.facts[..exits.guards].iter().filter(|own| inst.results.contains(&own.0))
            {
                let (so_far, outcome) = (self.b.load(passes), self.get(condition));
                let holds = if truth { outcome } else { self.b.not(outcome) };
                let all = self.b.binary(BinaryOp::And, so_far, holds);
                self.b.store(passes, all);
            }
        }
    }

    fn repeat(&mut self, exits: &Exits<'a>, count: Value) {
        let (repeat, outer) = (exits.repeat, self.guards.len());
        let params = [vec![self.b.values.add(Ty::LONG, None)], self.declare(repeat.carried())].concat();
        self.guards.extend(&exits.facts[..exits.guards]);
        self.b.open();
        let mut yields = self.splice(exits.body()).split_off(1);
        for &(position, step) in &exits.counters {
            let args = self.get_all(&step.args);
            yields[position] = self.b.value(step.op, &args, self.b.ty(args[0]));
        }
        let body = self.b.close(params, yields);
        self.guards.truncate(outer);
        let args = [vec![self.b.int(Ty::LONG, 0), count], self.get_all(repeat.initial())].concat();
        let results = Vec::from_iter(
            repeat.results.iter().map(|&own| self.b.values.add(self.map.old.values.ty(own), None)),
        );
        for position in (0..results.len()).filter(|&position| !exits.is_counter(position)) {
            self.set(repeat.results[position], results[position]);
        }
        self.b.pos = repeat.pos.clone();
        self.b.replace(
            repeat,
            Op::For { descending: false, hints: repeat.op.hints() },
            args,
            results,
            vec![body],
        );
    }
}
