//! Whether a loop's iterations are independent, but for plain sums and for additions to memory.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::witnesses::{can_wait, witnesses};
use gradsmith_analysis::Linear;
use gradsmith_analysis::{Aliasing, Definitions};

const FEWEST_ITERATIONS: i64 = 8;
const MOST_CHECKS: usize = 40;
pub(super) const LONGEST_BODY: usize = 900;

/// Accesses whose addresses differ by constants.
pub(super) struct Stream<'a> {
    /// In elements, from one iteration to the next.
    pub step: i64,
    /// Each with its offset in elements, in the order of the body.
    pub accesses: Vec<(i64, &'a Inst)>,
}

impl Stream<'_> {
    fn all(&self, op: Op) -> bool {
        self.accesses.iter().all(|(_, access)| access.op == op)
    }

    pub fn only_adds(&self) -> bool {
        self.all(Op::Accumulate)
    }

    /// The addresses with the lowest and the highest offset.
    pub fn ends(&self) -> [(i64, Value); 2] {
        let addresses = self.accesses.iter().map(|&(offset, access)| (offset, access.args[0]));
        [addresses.clone().min(), addresses.max()].map(|end| end.expect("it has an access"))
    }
}

pub(super) struct Shape<'a> {
    /// The numbers that differ between the lanes.
    pub wide: FxHashSet<Value>,
    pub streams: Vec<Stream<'a>>,
    /// Pairs of streams that must be found apart at run time.
    pub checks: Vec<(usize, usize)>,
    /// Whether lanes of ours do better than a compiler would.
    pub pays: bool,
    /// Whether the last set of lanes may be partly filled.
    pub may_leave_lanes_out: bool,
    /// If not empty, products do without their test for a zero adjoint. Where that matters, one of these is not finite.
    pub witnesses: Vec<Value>,
    /// For each test of a differentiated value: whether it is on its border.
    pub borders: Vec<Value>,
    /// For each test whether two indices are equal: how their difference changes from one iteration to the next.
    pub index_tests: FxHashMap<Value, i64>,
}

impl Shape<'_> {
    /// Whether a set of lanes may end the loop, and leave its iterations and the rest to the plain one.
    pub fn may_stop(&self) -> bool {
        !self.witnesses.is_empty() || !self.borders.is_empty()
    }
}

pub(super) fn is_short(inst: &Inst, values: &Values) -> bool {
    let bounds = values.as_int(inst.args[0]).zip(values.as_int(inst.args[1]));
    bounds.is_some_and(|(low, high)| high.wrapping_sub(low) < FEWEST_ITERATIONS)
}

fn is_of_gang(inst: &Inst, values: &Values) -> bool {
    inst.args.iter().chain(&inst.results).any(|&value| values.ty(value).lane().is_some())
}

pub(super) fn analyse<'a>(inst: &'a Inst, aliasing: &Aliasing) -> Option<Shape<'a>> {
    let (definitions, Op::For { .. }) = (&aliasing.origins.definitions, inst.op) else { return None };
    let (body, values) = (&inst.blocks[0], definitions.values());
    if is_short(inst, values)
        || body.insts.len() > LONGEST_BODY
        || body.insts.iter().any(|inner| !inner.blocks.is_empty() || is_of_gang(inner, values))
        || sums_of(inst, values, &[])?.iter().any(|&ty| ty != Ty::DOUBLE)
    {
        return None;
    }
    let index = body.params[0];
    let (mut wide, mut moving) =
        (FxHashSet::from_iter(inst.carried().iter().copied()), FxHashSet::from_iter([index]));
    let mut streams: BTreeMap<(Value, BTreeMap<Value, i64>), Stream> = BTreeMap::new();
    let mut index_tests = FxHashMap::default();
    for inner in &body.insts {
        let (is_wide, moves) = (
            operands(inner).iter().any(|arg| wide.contains(arg)),
            operands(inner).iter().any(|arg| moving.contains(arg)),
        );
        let accessed =
            matches!(inner.op, Op::Load | Op::Store | Op::Accumulate).then(|| values.ty(inner.args[0]));
        match accessed {
            Some(pointer) if pointer.points_to_volatile() => return None,
            Some(pointer) if pointer.pointee() == Ty::DOUBLE => {
                let (root, linear) = Linear::of_address(definitions, inner.args[0]);
                let bytes = linear.terms.get(&index).copied().unwrap_or(0);
                let is_regular = !moving.contains(&root)
                    && linear.terms.keys().all(|term| *term == index || !moving.contains(term));
                if !is_regular
                    || bytes % 8 != 0
                    || linear.constant % 8 != 0
                    || bytes.abs() > 1 << 20
                    || (bytes == 0 && inner.op == Op::Store)
                {
                    return None;
                }
                let stream = streams
                    .entry((root, linear.terms))
                    .or_insert(Stream { step: bytes / 8, accesses: Vec::new() });
                stream.accesses.push((linear.constant / 8, inner));
                wide.extend(inner.results.iter().filter(|_| bytes != 0));
            }
            // The loop writes only doubles, so any other value at a fixed address stays as it is.
            Some(_)
                if inner.op == Op::Load
                    && !moves
                    && definitions.types().size(values.ty(inner.result())) >= 4 => {}
            None if moves && closing_step(inner, definitions, index, &moving).is_some() => {
                wide.insert(inner.result());
                index_tests.extend(
                    closing_step(inner, definitions, index, &moving).map(|step| (inner.result(), step)),
                );
            }
            None if inner.op == Op::SIDE && !is_wide => return None,
            None if is_wide && !moves && has_lane_form(inner, values) => _ = wide.insert(inner.result()),
            None if !is_wide && inner.op.is_pure() && !(moves && values.ty(inner.result()).is_float()) => {
                moving.extend(moves.then(|| inner.result()));
            }
            _ => return None,
        }
    }

    let streams: Vec<Stream> = streams.into_values().collect();
    let mut checks = Vec::new();
    for (number, stream) in streams.iter().enumerate() {
        let [(first, address), (last, _)] = stream.ends();
        if !(stream.all(Op::Load) || stream.only_adds() || last - first < stream.step.abs()) {
            return None;
        }
        for (other_number, other) in streams[..number].iter().enumerate() {
            let is_apart = aliasing.are_apart(address, other.ends()[0].1);
            let commute =
                (stream.all(Op::Load) && other.all(Op::Load)) || (stream.only_adds() && other.only_adds());
            checks.extend((!is_apart && !commute).then_some((other_number, number)));
        }
    }
    let is_costly = |inner: &Inst| {
        matches!(inner.op, Op::Math(_) | Op::Chain | Op::SIDE) && wide.contains(&inner.result())
    };
    let is_beyond_compilers = !inst.results.is_empty()
        || body.insts.iter().any(is_costly)
        || streams.iter().any(|stream| {
            stream.only_adds() && (stream.step == 0 || (stream.step == 1 && stream.accesses.len() > 1))
        });
    let has_contiguous = streams.iter().any(|stream| stream.step == 1);
    let pays = is_beyond_compilers && (has_contiguous || body.insts.iter().any(is_costly));
    let is_plain = |stream: &Stream| {
        stream.step == 0
            || (stream.step == 1 && (stream.all(Op::Load) || stream.ends()[0].0 == stream.ends()[1].0))
    };
    let (may_leave_lanes_out, witnesses) = (streams.iter().all(is_plain), witnesses(body, &streams, &wide));
    let borders: Vec<Value> =
        body.insts.iter().filter(|inner| inner.op == Op::SIDE).map(|side| side.args[1]).collect();
    (checks.len() <= MOST_CHECKS && (borders.is_empty() || can_wait(&streams))).then_some(Shape {
        wide,
        streams,
        checks,
        pays,
        may_leave_lanes_out,
        witnesses,
        borders,
        index_tests,
    })
}

/// None unless it asks whether two integers are equal that move in even steps.
fn closing_step(
    test: &Inst,
    definitions: &impl Definitions,
    index: Value,
    moving: &FxHashSet<Value>,
) -> Option<i64> {
    let is_index = |arg: &Value| definitions.types().is_whole_number(definitions.values().ty(*arg));
    if test.op != Op::Compare(Comparison::Eq) || !test.args.iter().all(is_index) {
        return None;
    }
    let [one, other] = [0, 1].map(|side| {
        let terms = Linear::of(definitions, test.args[side]).terms;
        terms
            .keys()
            .all(|term| *term == index || !moving.contains(term))
            .then(|| terms.get(&index).copied().unwrap_or(0))
    });
    one?.checked_sub(other?).filter(|step| step.abs() <= 1 << 20)
}

/// The arguments that it needs in lanes. A test on its border is left to the plain loop, which has its key.
fn operands(inst: &Inst) -> &[Value] {
    if inst.op == Op::SIDE { &inst.args[..2] } else { &inst.args }
}

pub(super) fn has_lane_form(inst: &Inst, values: &Values) -> bool {
    let all_are = |ty: Ty| inst.args.iter().all(|&arg| values.ty(arg) == ty);
    match inst.op {
        Op::SIDE => true,
        Op::Select => values.ty(inst.result()) == Ty::DOUBLE,
        op => [Ty::DOUBLE, Ty::BOOL].into_iter().any(|ty| all_are(ty) && has_vector_form(op, ty)),
    }
}

/// `ty` is that of the operands.
pub(super) fn has_vector_form(op: Op, ty: Ty) -> bool {
    use Math::*;
    match op {
        Op::Binary(BinaryOp::And | BinaryOp::Or) | Op::Not => ty == Ty::BOOL,
        Op::Binary(_) | Op::Negate | Op::Chain | Op::Detach | Op::Compare(_) => ty.is_float(),
        Op::Math(math) => matches!(
            math,
            Sqrt | Fabs
                | Fmin
                | Fmax
                | Copysign
                | Floor
                | Exp
                | Expm1
                | Log
                | Log1p
                | Pow
                | Tanh
                | TanhSlope
                | Sin
                | Cos
                | Asin
                | Acos
                | Atan
                | Atan2
        ),
        _ => false,
    }
}

/// The types of the carried values, if each is only added to. A compensated sum reads its own total, and so is not.
/// Those at the `other` positions are left aside, and must not be given a total.
pub(super) fn sums_of(inst: &Inst, values: &Values, other: &[usize]) -> Option<Vec<Ty>> {
    let (body, carried) = (&inst.blocks[0], inst.carried());
    let sum = |position: usize| (!other.contains(&position)).then(|| carried[position]);
    let sums: Vec<Value> = (0..carried.len()).filter_map(sum).collect();
    let mut totals: Totals = sums.iter().map(|&sum| (sum, sum)).collect();
    if !sums.is_empty() {
        follow_totals(body, &mut totals)?;
    }
    let is_kept = |(position, next): (usize, &Value)| totals.get(next).copied() == sum(position);
    body.yields.iter().enumerate().all(is_kept).then(|| sums.iter().map(|&sum| values.ty(sum)).collect())
}

/// For each running total, the carried value that it comes from.
type Totals = FxHashMap<Value, Value>;

/// None if a total has another use than to be added to and passed on.
fn follow_totals(block: &Block, totals: &mut Totals) -> Option<()> {
    for inst in &block.insts {
        let taken: Vec<Option<Value>> = inst.args.iter().map(|arg| totals.get(arg).copied()).collect();
        if inst.op == Op::If || inst.op.is_loop() {
            let (own, initial) = taken.split_at(inst.carried_start().0);
            own.iter().all(Option::is_none).then_some(())?;
            let carried = if inst.op.is_loop() { inst.carried() } else { &[] };
            totals.extend(carried.iter().zip(initial).filter_map(|(&own, &sum)| Some((own, sum?))));
            inst.blocks.iter().try_for_each(|nested| follow_totals(nested, totals))?;
            for (position, &result) in inst.results.iter().enumerate() {
                let yielded =
                    inst.blocks.iter().map(|nested| totals.get(&inst.yielded(nested)[position]).copied());
                let sources: Vec<Option<Value>> = yielded.chain(initial.get(position).copied()).collect();
                (sources[0] == sources[1]).then_some(())?;
                totals.extend(sources[0].map(|sum| (result, sum)));
            }
            continue;
        }
        match (inst.op, &taken[..]) {
            _ if taken.iter().all(Option::is_none) => continue,
            (Op::Binary(BinaryOp::Add | BinaryOp::Sub), &[Some(sum), None])
            | (Op::Binary(BinaryOp::Add), &[None, Some(sum)]) => totals.insert(inst.result(), sum),
            (Op::Select, &[None, Some(sum), Some(other)]) if sum == other => {
                totals.insert(inst.result(), sum)
            }
            _ => return None,
        };
    }
    Some(())
}
