//! Runs the iterations of any counted loop in *gangs*: one to a lane, in step, as ISPC does. Branches and inner loops of
//! unequal length get masks, and what has no vector form is done for each lane in turn.
//!
//! The gangs take as many iterations as they can, and the loop itself the rest. That is all of them where a test at run
//! time finds that memory overlaps, or that gangs would be slower.

mod accesses;
mod control;
mod cost;
mod memory;
mod plan;
mod search;
mod uniformity;
mod values;

use gradsmith_analysis::Aliasing;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::early::early;
use cost::{Choice, Choices};
use plan::Plan;
use values::Gang;

/// Of the blocks that one iteration has to itself. A gang's copies of more would crowd the caches.
const MOST_BYTES: i64 = 1 << 14;

/// `regular` has the indices of the innermost loops that have plain lanes. None if no loop gains.
pub(super) fn form_gangs<'a>(
    module: &'a Module,
    aliasing: &'a Aliasing<'a>,
    regular: &FxHashSet<Value>,
    has_room: bool,
) -> Option<Function> {
    let choices = cost::choose(aliasing, regular, has_room);
    let map = ValueMap::new(aliasing.origins.definitions.function);
    (!choices.is_empty()).then(|| Former { b: Builder::new(module), map, choices: &choices }.run())
}

struct Former<'a, 'c> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    choices: &'c Choices<'a>,
}

impl<'a> Rewrite<'a> for Former<'a, '_> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let choices = self.choices;
        let Some(choice) = choices.get(&inst.id) else { return self.copy(inst) };
        let mut args = self.get_all(&inst.args);
        let iterations = self.b.iteration_count(args[0], args[1]);
        let iterations = self.b.convert(iterations, Ty::LONG);
        let are_wanted = self.are_wanted(choice, iterations);
        self.b.open();
        let yields = self.if_apart(choice, &args, iterations);
        let (then, otherwise) = (self.b.close(Vec::new(), yields), self.b.block(|_| without_high(&args)));
        let mut after = self.b.branch(are_wanted, then, otherwise);
        self.b.values.suggest_name(after[0], Some("rest".into()));
        after.insert(1, args[1]);
        args = after;

        let (rest, results) = (self.nested(inst.op, &inst.blocks[0]), self.declare(&inst.results));
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, inst.op, args, results, vec![rest]);
    }
}

/// A loop's first index and its sums.
fn without_high(args: &[Value]) -> Vec<Value> {
    [&args[..1], &args[2..]].concat()
}

impl<'a> Former<'a, '_> {
    fn are_wanted(&mut self, choice: &Choice<'a>, iterations: Value) -> Value {
        let (b, plan) = (&mut self.b, &choice.plan);
        let (width, count) = (plan.kind.count(b), b.value(Op::Lanes(LaneOp::Count), &[], Ty::LONG));
        let (fewest, least) =
            (b.int(Ty::LONG, choice.fewest_lanes), if choice.has_tail { b.int(Ty::LONG, 2) } else { width });
        let mut tests =
            vec![b.compare(Comparison::Ge, count, fewest), b.compare(Comparison::Ge, iterations, least)];
        tests.extend(choice.excess.as_ref().map(|excess| {
            let (excess, zero) = (excess.build(self), self.b.float(Ty::DOUBLE, 0.0));
            self.b.compare(Comparison::Lt, excess, zero)
        }));
        for &(_, bytes) in &plan.memory.taken {
            let bytes = early(self, plan.old, &plan.inside, bytes, None);
            let most = self.b.int(self.b.ty(bytes), MOST_BYTES);
            tests.push(self.b.compare(Comparison::Le, bytes, most));
        }
        for &condition in &plan.rare {
            let holds = early(self, plan.old, &plan.inside, condition, None);
            tests.push(self.b.not(holds));
        }
        tests.into_iter().reduce(|all, test| self.b.binary(BinaryOp::And, all, test)).expect("there are some")
    }

    /// Returns the first index that is left, and the sums so far.
    fn if_apart(&mut self, choice: &Choice<'a>, args: &[Value], iterations: Value) -> Vec<Value> {
        let (plan, mut are_apart) = (&choice.plan, self.b.bool(true));
        if plan.memory.checks.is_empty() {
            return self.all_gangs(choice, args, iterations);
        }
        let last = self.b.with_number(BinaryOp::Sub, args[1], 1);
        for pair in &plan.memory.checks {
            let ends = pair.map(|stream| {
                let indices = if stream.step < 0 { [last, args[0]] } else { [args[0], last] };
                [0, 1].map(|end| {
                    early(self, plan.old, &plan.inside, stream.ends[end], Some([plan.index(), indices[end]]))
                })
            });
            let apart = self.b.value(Op::Lanes(LaneOp::Apart), &ends.concat(), Ty::BOOL);
            are_apart = self.b.binary(BinaryOp::And, are_apart, apart);
        }
        self.b.open();
        let yields = self.all_gangs(choice, args, iterations);
        let (then, otherwise) = (self.b.close(Vec::new(), yields), self.b.block(|_| without_high(args)));
        self.b.branch(are_apart, then, otherwise)
    }

    fn all_gangs(&mut self, choice: &Choice<'a>, args: &[Value], iterations: Value) -> Vec<Value> {
        let (plan, kind) = (&choice.plan, choice.plan.kind);
        let mut scratch: FxHashMap<Value, Value> = plan
            .memory
            .scratch
            .iter()
            .map(|&(local, length)| (local, self.scratch(plan, local, length)))
            .collect();
        let lasting = Vec::from_iter(plan.memory.taken.iter().filter(|own| !plan.inside.contains(&own.0)));
        let mark = (!lasting.is_empty()).then(|| self.b.value(Op::Mark, &[], Ty::VOID.pointer()));
        scratch.extend(
            lasting.into_iter().map(|&(block, bytes)| (block, self.block_for_gang(plan, block, bytes, true))),
        );
        let b = &mut self.b;
        let (width, zero) = (kind.count(b), b.int(Ty::LONG, 0));
        let is_searched =
            |position| plan.search.as_ref().is_some_and(|search| search.members.contains(&position));
        let start = |(position, &first)| {
            if is_searched(position) { kind.spread(b, first) } else { kind.zeros(b, kind.numbers) }
        };
        let mut initial: Vec<Value> = args[2..].iter().enumerate().map(start).collect();
        initial.extend(plan.search.as_ref().map(|_| kind.zeros(b, kind.masks)));
        let types: Vec<Ty> = initial.iter().map(|&own| b.ty(own)).collect();
        let gangs = b.binary(BinaryOp::Div, iterations, width);
        let start = |b: &mut Builder, gang: Value| {
            let done = b.mul(gang, width);
            let (low, ty) = (b.convert(args[0], Ty::LONG), b.ty(args[0]));
            let index = b.wrapping(BinaryOp::Add, low, done);
            b.convert(index, ty)
        };

        let old = self.map.old;
        let mut params = vec![b.values.add(Ty::LONG, Some("gang".into()))];
        let names =
            plan.inst.carried().iter().map(|&own| old.values.name(own).cloned()).chain([Some("tied".into())]);
        params.extend(types.iter().zip(names).map(|(&ty, name)| b.values.add(ty, name)));
        b.open();
        let first = start(b, params[0]);
        b.values.suggest_name(first, Some("first".into()));
        let mut gang = Gang::new(self, plan, &scratch, (first, None), &params[1..]);
        let tests = plan.tests_first().filter(|_| !choice.has_tail);
        let mut yields = match tests {
            Some(tests) => gang.run_unless_near(tests),
            None => gang.run(0),
        };
        let b = &mut self.b;
        b.pos = plan.inst.pos.clone();
        let (done, mut sums) = if tests.is_some() {
            let step = b.convert(yields[0], Ty::LONG);
            let next = b.add(params[0], step);
            let is_left = b.compare(Comparison::Lt, next, gangs);
            yields.splice(..1, [b.binary(BinaryOp::And, yields[0], is_left), next]);
            let body = b.close(params, yields);
            let mut results = b.inst(
                Op::LOOP,
                &[vec![zero], initial].concat(),
                &[vec![Ty::LONG], types].concat(),
                vec![body],
            );
            (results.remove(0), results)
        } else {
            let body = b.close(params, yields);
            (gangs, b.inst(Op::counted(false), &[vec![zero, gangs], initial].concat(), &types, vec![body]))
        };
        let mut rest = start(b, done);

        if choice.has_tail {
            let left = b.binary(BinaryOp::Rem, iterations, width);
            let any = b.convert(left, Ty::BOOL);
            b.open();
            let mask = kind.first_lanes(b, left);
            let after = Gang::new(self, plan, &scratch, (rest, Some(mask)), &sums).run(0);
            let b = &mut self.b;
            let kept =
                after.iter().zip(&sums).map(|(&after, &before)| b.select(mask, after, before)).collect();
            let (then, otherwise) = (b.close(Vec::new(), kept), b.block(|_| sums.clone()));
            (sums, rest) = (b.branch(any, then, otherwise), args[1]);
        }
        mark.into_iter().for_each(|mark| self.b.effect(Op::Release, &[mark]));
        self.combine(plan, args, rest, &sums)
    }

    /// Makes scalars of what the lanes have carried, and gives them after the first index that is left.
    fn combine(&mut self, plan: &Plan, args: &[Value], rest: Value, carried: &[Value]) -> Vec<Value> {
        let (b, kind, mut results) = (&mut self.b, plan.kind, vec![rest]);
        let found = plan.search.as_ref().map(|search| {
            (
                search,
                search.winner(
                    b,
                    kind,
                    [carried[search.best], carried[carried.len() - 1]],
                    args[2 + search.best],
                ),
            )
        });
        for (position, (&lanes, &initial)) in carried.iter().zip(&args[2..]).enumerate() {
            let (ty, each) = (b.ty(initial), b.ty(lanes).lane().expect("it has lanes"));
            results.push(match found.filter(|(search, _)| search.members.contains(&position)) {
                Some((_, (winner, _))) => {
                    let own = b.value(Op::Lanes(LaneOp::Lane), &[lanes, winner], each);
                    b.convert(own, ty)
                }
                None => {
                    let sum = b.value(Op::Lanes(LaneOp::Sum), &[lanes], each);
                    let sum = b.convert(sum, ty);
                    b.add(initial, sum)
                }
            });
        }
        let Some((_, (_, is_sure))) = found else { return results };
        results
            .into_iter()
            .zip(without_high(args))
            .map(|(after, before)| b.select(is_sure, after, before))
            .collect()
    }

    /// A copy of a local for each lane. A shadow must start at zero.
    fn scratch(&mut self, plan: &Plan, local: Value, length: u32) -> Value {
        let (b, ty) = (&mut self.b, plan.kind.holding(plan.memory.elements[&local]));
        let array = b.value(Op::Array(length), &[], ty.pointer());
        b.values.suggest_name(array, self.map.old.values.name(local).cloned());
        let length = b.int(Ty::INT, length.into());
        clear(b, plan, array, length);
        array
    }

    /// The same for a block from the tape.
    fn block_for_gang(&mut self, plan: &Plan, block: Value, bytes: Value, is_cleared: bool) -> Value {
        let (bytes, element) = (self.get(bytes), plan.memory.elements[&block]);
        let b = &mut self.b;
        let length = b.with_number(BinaryOp::Div, bytes, b.types().size(element) as i64);
        let length = b.convert(length, Ty::LONG);
        let array = b.value(Op::Reserve, &[length], plan.kind.holding(element).pointer());
        if is_cleared {
            clear(b, plan, array, length);
        }
        array
    }
}

fn clear(b: &mut Builder, plan: &Plan, array: Value, length: Value) {
    let first = b.int(b.ty(length), 0);
    b.count(first, length, false, |b, index| {
        let (address, zeros) = (b.index(array, index), plan.kind.zeros(b, b.ty(array).pointee()));
        b.store(address, zeros);
    });
}
