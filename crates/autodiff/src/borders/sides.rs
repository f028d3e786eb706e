//! Gives each test its question to the runtime, and each function with a kink its two pieces.

use gradsmith_analysis::{BorderKind, Borders, Finished, Instances, NARROW, Nearness, Window};
use gradsmith_ir::*;
use gradsmith_partials::singularities;
use rustc_hash::{FxHashMap, FxHashSet};

use super::keys::{Sharing, sharing};
use super::overwrites;
use super::pieces::{self, Question};
use super::stillness::Stillness;

/// A loop has taken its derivative along if its test has fallen by the first factor, and by the second a step before.
const SETTLED: f64 = 1e-5;
const SETTLING: f64 = 1e-2;
/// The second matters only if the last step has fallen by this factor, and so may have hit 0 by luck.
const SUDDEN: f64 = 2e-2;
/// Neither need be less than this many times the tolerance, for the value is no better.
const LAG: f64 = 30.0;
/// A bound of any size counts as a tolerance, for what is this far within it when its loop ends.
const DEEP: f64 = 1e-4;
/// A search has closed in once its gaps have fallen with the square of its steps. A path that crosses
/// a border in even steps never does.
const CLOSED_IN: f64 = 1.0;
/// A recursion has no history, so there the gap is held against this part of the operands.
const CLOSE: f64 = 1e-4;

/// As `gradsmith::borders::kHasConstant`.
const HAS_CONSTANT: i64 = 8;

/// What a scout must know of the new instructions.
#[derive(Default)]
pub(super) struct Added {
    /// For each question: whether the operands are on the border itself.
    pub exactness: FxHashMap<InstId, Value>,
    /// The accesses to the variables that hold a test's earlier gaps, and those variables.
    pub history: FxHashSet<InstId>,
}

/// `keyed` are the functions that take the key of their call.
pub(super) fn with_sides(
    module: &Module,
    instances: &Instances,
    id: FuncId,
    borders: &Borders,
    keyed: &FxHashSet<FuncId>,
    added: &mut Added,
) -> Function {
    let (function, calls) = (&instances.functions[id], instances.chain(id));
    let (old, stillness) = (&Finished::new(module, function), &Stillness::new(id, function, borders));
    let takes_key = id != instances.root && keyed.contains(&id);
    let spots =
        |(_, pos): &(DeclId, Pos)| Vec::from_iter(pos.calls().map(|(_, spot)| spot).chain([pos.spot]));
    let mut sider = Sider {
        b: Builder::new(module),
        map: ValueMap::new(function),
        old,
        stillness,
        borders,
        keyed,
        added,
        users_call: calls.iter().flat_map(spots).rfind(|&spot| !module.is_system(spot)),
        places: Vec::new(),
        count: 0,
        thread: None,
        team_size: None,
        histories: FxHashMap::default(),
        kept: FxHashSet::default(),
        landings: FxHashMap::default(),
        landed: FxHashMap::default(),
    };
    let mut params = sider.declare(&function.body.params);
    let key = takes_key.then(|| sider.b.values.add(Ty::SIZE, Some("call".into())));
    params.extend(key);
    sider.places.extend(key);
    let results = sider.splice(&function.body);
    sider.b.finish_like(function, params, results)
}

struct Sider<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    old: &'a Finished<'a>,
    stillness: &'a Stillness<'a>,
    borders: &'a Borders,
    keyed: &'a FxHashSet<FuncId>,
    added: &'a mut Added,
    /// The last call on the way here that is in the user's own code.
    users_call: Option<SpotId>,
    /// The key of this call, and the iterations of the open loops.
    places: Vec<Value>,
    /// Of the tests and the keyed calls so far.
    count: i64,
    thread: Option<Value>,
    /// Set where threads do work that a scout's one thread does not do under the same key.
    team_size: Option<Value>,
    /// For each test: where its widest gap, its last, and the number of its runs are.
    histories: FxHashMap<InstId, [Value; 3]>,
    kept: FxHashSet<InstId>,
    /// For the next value of a variable that a loop tests: the bound, and the flag that says whether it has been set to that.
    landings: FxHashMap<Value, Vec<(Value, Value)>>,
    /// For each such test: that flag.
    landed: FxHashMap<InstId, Value>,
}

impl<'a> Rewrite<'a> for Sider<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if self.borders.overwrites.contains(&inst.id) && !self.kept.contains(&inst.id) {
            overwrites::keep(self, inst);
        }
        match (inst.op, self.borders.tests.get(&inst.id)) {
            (Op::Compare(comparison), Some(nearness)) => self.comparison(inst, comparison, nearness),
            (Op::Math(Math::Copysign), Some(nearness)) => self.copysign(inst, nearness),
            (Op::Math(math), Some(_)) => self.kink(inst, math),
            _ if self.borders.poles.contains(&inst.id) => self.pole(inst),
            (Op::Call(callee), _) if self.keyed.contains(&callee) => {
                let (mut args, places) = (self.get_all(&inst.args), self.next_places());
                args.push(self.b.value(Op::Border(BorderOp::Place), &places, Ty::SIZE));
                let results = self.declare(&inst.results);
                self.b.replace(inst, inst.op, args, results, Vec::new());
            }
            (op, _) if op.is_loop() => self.repeat(inst),
            _ => {
                self.copy(inst);
                self.keep_facts(inst);
            }
        }
        for &next in &inst.results {
            for (bound, flag) in self.landings.remove(&next).unwrap_or_default() {
                let lands = self.stillness.lands_on(self, self.old, next, bound);
                let lands = lands.unwrap_or_else(|| self.b.bool(false));
                self.note(flag, lands);
            }
        }
    }
}

impl<'a> Sider<'a> {
    /// The builder gives a pure instruction a new id.
    fn keep_facts(&mut self, old: &Inst) {
        if self.borders.steep.contains(&old.id) {
            let result = self.get(old.result());
            let made = self.b.insts_at(self.b.depth()).last_mut().filter(|new| new.results == [result]);
            made.into_iter().for_each(|new| new.id = old.id);
        }
    }

    fn next_places(&mut self) -> Vec<Value> {
        self.count += 1;
        let number = self.b.int(Ty::INT, self.count);
        [number].into_iter().chain(self.places.iter().copied()).chain(self.team_size).collect()
    }

    fn repeat(&mut self, inst: &'a Inst) {
        let (body, borders) = (&inst.blocks[0], self.borders);
        if matches!(inst.op, Op::For { .. }) {
            let kept = overwrites::keep_ahead(self, self.old, borders, inst);
            self.kept.extend(kept);
        }
        let mut needs_key = false;
        body.walk(&mut |inner| {
            let test = borders.tests.get(&inner.id);
            needs_key |=
                borders.asks(inner) || matches!(inner.op, Op::Call(callee) if self.keyed.contains(&callee));
            if test.is_some_and(|test| test.history == Some(inst.id)) {
                self.start_history(inner);
            }
        });
        self.watch_landings(inst);
        let (mut args, mut params) = (self.get_all(&inst.args), self.declare(&body.params));
        let outer = (self.places.len(), self.thread, self.team_size);
        let counter = (needs_key && matches!(inst.op, Op::Loop { .. })).then(|| {
            args.push(self.b.int(Ty::LONG, 0));
            self.b.values.add(Ty::LONG, Some("iteration".into()))
        });
        params.extend(counter);
        if inst.is_team() {
            (self.thread, self.team_size) = (Some(body.params[0]), Some(args[0]));
        } else if needs_key {
            let sharing = sharing(self.old, inst, self.thread);
            self.places.extend((sharing != Sharing::Rounds).then(|| counter.unwrap_or(params[0])));
            match sharing {
                Sharing::Part => self.team_size = None,
                Sharing::ByHand if self.team_size.is_none() => {
                    self.team_size = Some(self.b.value(Op::Sync(SyncOp::Threads), &[], Ty::INT))
                }
                _ => {}
            }
        }
        self.b.open_for(inst.op);
        let mut yields = self.splice(body);
        yields.extend(counter.map(|counter| self.b.with_number(BinaryOp::Add, counter, 1)));
        let block = self.b.close(params, yields);
        self.places.truncate(outer.0);
        (_, self.thread, self.team_size) = outer;
        let mut results = self.declare(&inst.results);
        results.extend(counter.map(|_| self.b.values.add(Ty::LONG, None)));
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, inst.op, args, results, vec![block]);
    }

    /// In `while (t < end) t += min(step, end - t)` the last test is a tie at every input.
    fn watch_landings(&mut self, repeat: &'a Inst) {
        let (body, borders) = (&repeat.blocks[0], self.borders);
        let is_tie = |test: &&Inst| {
            matches!(test.op, Op::Compare(_))
                && borders.tests.get(&test.id).is_some_and(|own| own.kind == BorderKind::Order)
        };
        for test in body.insts.iter().filter(is_tie) {
            let Some((next, bound)) = self.stillness.next_and_bound(self.old, repeat, test) else { continue };
            let (flag, no) = (self.b.local(Ty::BOOL, Some("has_landed".into())), self.b.bool(false));
            self.note(flag, no);
            self.landings.entry(next).or_default().push((bound, flag));
            self.landed.insert(test.id, flag);
        }
    }

    fn start_history(&mut self, test: &Inst) {
        let ty = self.map.old.values.ty(test.args[0]);
        let cells = ["widest_gap", "last_gap", "steps"].map(|name| self.b.local(ty, Some(name.into())));
        let zero = self.b.number(ty, 0);
        cells.into_iter().for_each(|cell| self.note(cell, zero));
        self.histories.insert(test.id, cells);
    }

    fn note(&mut self, cell: Value, gap: Value) {
        self.b.store(cell, gap);
        self.mark_as_history();
    }

    fn recall(&mut self, cell: Value) -> Value {
        let gap = self.b.load(cell);
        self.mark_as_history();
        gap
    }

    fn mark_as_history(&mut self) {
        self.added.history.extend(self.b.insts_at(self.b.depth()).last().map(|inst| inst.id));
    }

    fn size(&mut self, value: Value) -> Value {
        match (self.b.values.as_float(value), self.b.definition(value)) {
            (Some(number), _) => self.b.float(self.b.ty(value), number.abs()),
            (_, Some((Op::Math(Math::Fabs | Math::Sqrt), _))) => value,
            _ => self.b.value(Op::Math(Math::Fabs), &[value], self.b.ty(value)),
        }
    }

    fn is_within(&mut self, value: Value, factor: f64, bound: Value) -> Value {
        let factor = self.b.float(self.b.ty(bound), factor);
        let bound = self.b.mul(factor, bound);
        self.b.compare(Comparison::Le, value, bound)
    }

    /// Returns the widest gap and the last before this one, and the number of runs with it.
    fn add_to_history(&mut self, test: &Inst, gap: Value) -> [Value; 3] {
        let cells = self.histories[&test.id];
        let [widest, last, steps] = cells.map(|cell| self.recall(cell));
        let steps = self.b.with_number(BinaryOp::Add, steps, 1);
        self.note(cells[2], steps);
        let is_wider = self.b.compare(Comparison::Gt, gap, widest);
        let now = self.b.select(is_wider, gap, widest);
        self.note(cells[0], now);
        self.note(cells[1], gap);
        [widest, last, steps]
    }

    fn comparison(&mut self, inst: &Inst, comparison: Comparison, nearness: &Nearness) {
        let args = self.get_all(&inst.args);
        let (written, ty) = (self.b.compare(comparison, args[0], args[1]), self.b.ty(args[0]));
        let (tie, zero) = (self.b.compare(Comparison::Eq, args[0], args[1]), self.b.number(ty, 0));
        let (near, exact) = match nearness.window {
            Some(Window::AroundZero { small, tolerance, widest }) => {
                let tolerance = self.get(tolerance);
                let [gap, bound, tolerance] =
                    [args[small], args[1 - small], tolerance].map(|own| self.size(own));
                let one = self.b.number(self.b.ty(tolerance), 1);
                let (is_inside, is_narrow) =
                    (self.is_within(gap, 1.0, bound), self.is_within(tolerance, widest, one));
                let mut near = self.b.binary(BinaryOp::And, is_inside, is_narrow);
                if nearness.history.is_some() {
                    let is_deep = self.is_within(gap, DEEP, bound);
                    near = self.b.binary(BinaryOp::Or, near, is_deep);
                    let [widest, last, _] = self.add_to_history(inst, gap);
                    let limits = [(gap, SETTLED), (last, SETTLING)].map(|(own, factor)| {
                        let factor = self.b.float(ty, factor);
                        let factor = self.loosened(factor, tolerance, is_narrow);
                        let limit = self.b.mul(factor, widest);
                        self.b.compare(Comparison::Ge, own, limit)
                    });
                    let is_sudden = self.is_within(gap, SUDDEN, last);
                    let has_jumped = self.b.binary(BinaryOp::And, limits[1], is_sudden);
                    let is_early = self.b.binary(BinaryOp::Or, limits[0], has_jumped);
                    near = self.b.binary(BinaryOp::And, near, is_early);
                }
                let stays = self.stillness.stays(self, self.old, inst.args[small]);
                let (near, is_zero) = (self.unless(near, stays), self.b.compare(Comparison::Eq, gap, zero));
                (self.b.binary(BinaryOp::Or, near, tie), self.b.binary(BinaryOp::Or, is_zero, tie))
            }
            Some(Window::AroundOne { operand }) => {
                let (size, one) = (self.size(args[operand]), self.b.number(ty, 1));
                let gap = self.b.sub(size, one);
                let gap = self.size(gap);
                (self.is_within(gap, NARROW, one), self.b.compare(Comparison::Eq, gap, zero))
            }
            Some(Window::Margin { width }) => {
                let (gap, width) = (self.b.sub(args[0], args[1]), self.get(width));
                let [gap, width, one] = [gap, width, self.b.number(ty, 1)].map(|own| self.size(own));
                let (is_inside, is_narrow) =
                    (self.is_within(gap, 2.0, width), self.is_within(width, NARROW, one));
                (self.b.binary(BinaryOp::And, is_inside, is_narrow), tie)
            }
            Some(Window::NotFinite { operand }) => {
                let (size, infinity) = (self.size(args[operand]), self.b.float(ty, f64::INFINITY));
                let is_finite = self.b.compare(Comparison::Lt, size, infinity);
                (self.b.not(is_finite), self.b.bool(false))
            }
            None if nearness.kind == BorderKind::Search => {
                let has_closed_in = self.has_closed_in(inst, &args, nearness);
                (self.b.binary(BinaryOp::Or, has_closed_in, tie), tie)
            }
            None => (self.moving_tie(inst, tie), tie),
        };
        let side = self.side(inst, written, [near, exact], nearness.kind);
        self.set(inst.result(), side);
    }

    fn loosened(&mut self, factor: Value, tolerance: Value, is_narrow: Value) -> Value {
        let b = &mut self.b;
        let (tolerance, lag) = (b.convert(tolerance, b.ty(factor)), b.float(b.ty(factor), LAG));
        let allowed = b.mul(lag, tolerance);
        let is_looser = b.compare(Comparison::Gt, allowed, factor);
        let applies = b.binary(BinaryOp::And, is_narrow, is_looser);
        b.select(applies, allowed, factor)
    }

    fn has_closed_in(&mut self, inst: &Inst, args: &[Value], nearness: &Nearness) -> Value {
        let gap = self.b.sub(args[0], args[1]);
        let gap = self.size(gap);
        if nearness.history.is_some() {
            let [widest, last, steps] = self.add_to_history(inst, gap);
            let (both, square) = (self.b.add(gap, last), self.b.mul(steps, steps));
            let weighted = self.b.mul(both, square);
            return self.is_within(weighted, CLOSED_IN, widest);
        }
        let scale = match (self.b.values.as_float(args[1]), self.b.definition(args[0])) {
            (Some(0.0), Some((Op::Binary(BinaryOp::Sub), &[_, taken]))) => taken,
            (Some(0.0), _) => self.b.number(self.b.ty(gap), 1),
            _ => args[1],
        };
        let scale = self.size(scale);
        self.is_within(gap, CLOSE, scale)
    }

    fn side(&mut self, test: &Inst, written: Value, [near, exact]: [Value; 2], kind: BorderKind) -> Value {
        let is_search = kind == BorderKind::Search;
        let has_constant =
            matches!(test.op, Op::Compare(_)) && test.args.iter().any(|&arg| !self.stillness.is_varied(arg));
        let (line, kind) =
            (self.line(), self.b.int(Ty::INT, kind as i64 + i64::from(has_constant) * HAS_CONSTANT));
        let args = [vec![written, near, kind, line], self.next_places()].concat();
        let side = self.b.inst(Op::SIDE, &args, &[Ty::BOOL], Vec::new())[0];
        self.added.exactness.extend(self.b.insts_at(self.b.depth()).last().map(|inst| (inst.id, exact)));
        if is_search {
            self.b.effect(Op::Border(BorderOp::Insist), &[side]);
        }
        side
    }

    /// For a test in a library, the user's line that leads there comes first.
    fn line(&mut self) -> Value {
        let (module, pos) = (self.b.module, &self.b.pos);
        let spelled = |spot: SpotId| {
            let (file, line) = module.file_and_line(spot);
            format!("{file}:{line}")
        };
        let inlined = pos.calls().map(|(_, spot)| spot).filter(|&spot| !module.is_system(spot)).last();
        let line = match inlined.or(self.users_call).filter(|_| module.is_system(pos.spot)) {
            Some(call) => format!("{}: in {}", spelled(call), spelled(pos.spot)),
            None => spelled(pos.spot),
        };
        self.b.string(line.as_bytes())
    }

    fn unless(&mut self, truth: Value, exception: Option<Value>) -> Value {
        let Some(exception) = exception else { return truth };
        let is_rule = self.b.not(exception);
        self.b.binary(BinaryOp::And, truth, is_rule)
    }

    /// The tie between the operands of a test, or between its one operand and 0, unless it is seen to last.
    fn moving_tie(&mut self, test: &Inst, tie: Value) -> Value {
        let lasts = match test.args[..] {
            [one, other] => self.stillness.stay_equal(self, self.old, [one, other]),
            _ => self.stillness.stays(self, self.old, test.args[0]),
        };
        let landed = self.landed.get(&test.id).copied().map(|flag| self.recall(flag));
        let moves = self.unless(tie, lasts);
        self.unless(moves, landed)
    }

    fn pole(&mut self, inst: &'a Inst) {
        let (args, point) = (self.get_all(&inst.args), singularities::point(inst.op).expect("it has a pole"));
        let argument = args[point.argument];
        let place = pieces::place_of_pole(&mut self.b, point, argument);
        let is_there = self.b.compare(Comparison::Eq, argument, place);
        let stays = self.stillness.stays(self, self.old, inst.args[point.argument]);
        let mut near = self.unless(is_there, stays);
        if inst.op == Op::Math(Math::Pow) {
            let order = self.b.float(self.b.ty(args[1]), self.borders.order as f64);
            let is_steep = self.b.compare(Comparison::Lt, args[1], order);
            near = self.b.binary(BinaryOp::And, near, is_steep);
        }
        let usual = self.b.bool(false);
        let is_hiding = self.side(inst, usual, [near, near], BorderKind::Pole);
        self.copy(inst);
        self.keep_facts(inst);
        let result = self.get(inst.result());
        let (ty, mut reached) = (self.b.ty(result), argument);
        if self.borders.order > 1 {
            // The runtime stops instead.
            self.b.effect(Op::Border(BorderOp::Insist), &[is_hiding]);
            reached = self.b.number(ty, 0);
        }
        let spoiled = self.b.value(Op::SPOIL, &[result, reached, is_hiding], ty);
        self.set(inst.result(), spoiled);
    }

    fn kink(&mut self, inst: &Inst, math: Math) {
        let args = self.get_all(&inst.args);
        let Question { comparison, left, right } = pieces::question(&mut self.b, math, &args);
        let (written, tie) =
            (self.b.compare(comparison, left, right), self.b.compare(Comparison::Eq, left, right));
        let near = self.moving_tie(inst, tie);
        let side = self.side(inst, written, [near, tie], BorderKind::Order);
        let result = pieces::with_piece(&mut self.b, math, &args, side);
        self.set(inst.result(), result);
    }

    /// It has a kink where its first operand is 0, and where the second is, the value may change with the side.
    fn copysign(&mut self, inst: &Inst, nearness: &Nearness) {
        let (args, ty) = (self.get_all(&inst.args), self.map.old.values.ty(inst.result()));
        let [zero, one] = [0, 1].map(|number| self.b.number(ty, number));
        let [was_negative, is_negative] = [0, 1].map(|position| {
            let number = args[position];
            if let Some(constant) = self.b.values.as_float(number) {
                return self.b.bool(constant.is_sign_negative());
            }
            let sign = self.b.value(inst.op, &[one, number], ty);
            let (written, tie) =
                (self.b.compare(Comparison::Lt, sign, zero), self.b.compare(Comparison::Eq, number, zero));
            match nearness.kind {
                BorderKind::Search if position == 1 => {
                    let near = self.has_closed_in(inst, &[number, zero], nearness);
                    self.side(inst, written, [near, tie], BorderKind::Search)
                }
                _ => {
                    let lasts = self.stillness.stays(self, self.old, inst.args[position]);
                    let near = self.unless(tie, lasts);
                    self.side(inst, written, [near, tie], BorderKind::Order)
                }
            }
        });
        let [size, sign] = [(was_negative, args[0]), (is_negative, one)]
            .map(|(truth, own)| pieces::negated_if(&mut self.b, truth, own));
        let (value, piece) = (self.b.value(inst.op, &[args[0], sign], ty), self.b.mul(size, sign));
        let result = self.b.value(Op::Graft, &[value, piece], ty);
        self.set(inst.result(), result);
    }
}
