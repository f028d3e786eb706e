//! Whether a loop's trips are independent, but for plain sums and for additions to memory.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::affine::Linear;
use crate::alias::Definitions;
use crate::origins::Origins;

const FEWEST_TRIPS: i64 = 8;
const MOST_CHECKS: usize = 40;
const LONGEST_BODY: usize = 600;

/// Accesses whose addresses differ by constants.
pub(super) struct Stream<'a> {
    /// In elements, from one trip to the next.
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
}

pub(super) fn analyse<'a>(inst: &'a Inst, origins: &Origins, adjoints: &[Value]) -> Option<Shape<'a>> {
    let (definitions, Op::For { .. }) = (&origins.definitions, inst.op) else { return None };
    let (body, values) = (&inst.blocks[0], definitions.values());
    let is_short = values
        .as_int(inst.args[0])
        .zip(values.as_int(inst.args[1]))
        .is_some_and(|(low, high)| high.wrapping_sub(low) < FEWEST_TRIPS);
    if is_short
        || body.insts.len() > LONGEST_BODY
        || body.insts.iter().any(|inner| !inner.blocks.is_empty())
        || !are_sums(inst, definitions)
    {
        return None;
    }
    let index = body.params[0];
    let (mut wide, mut moving) =
        (FxHashSet::from_iter(inst.carried().iter().copied()), FxHashSet::from_iter([index]));
    let mut streams: BTreeMap<(Value, BTreeMap<Value, i64>), Stream> = BTreeMap::new();
    for inner in &body.insts {
        let (is_wide, moves) = (
            inner.args.iter().any(|arg| wide.contains(arg)),
            inner.args.iter().any(|arg| moving.contains(arg)),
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
            let pair = [address, other.ends()[0].1];
            let [one_origin, other_origin] = pair.map(|address| origins.of(address));
            let is_argument =
                |origin| definitions.function.body.params.contains(&origin) && !adjoints.contains(&origin);
            let is_apart = origins.are_apart(pair[0], pair[1])
                || (adjoints.contains(&one_origin) && is_argument(other_origin))
                || (adjoints.contains(&other_origin) && is_argument(one_origin));
            let commute =
                (stream.all(Op::Load) && other.all(Op::Load)) || (stream.only_adds() && other.only_adds());
            checks.extend((!is_apart && !commute).then_some((other_number, number)));
        }
    }
    let is_costly =
        |inner: &Inst| matches!(inner.op, Op::Math(_) | Op::Chain) && wide.contains(&inner.result());
    let is_beyond_compilers = !inst.results.is_empty()
        || body.insts.iter().any(is_costly)
        || streams.iter().any(|stream| stream.only_adds() && (stream.step == 0 || stream.accesses.len() > 1));
    let has_contiguous = streams.iter().any(|stream| stream.step == 1);
    (checks.len() <= MOST_CHECKS
        && is_beyond_compilers
        && (has_contiguous || body.insts.iter().any(is_costly)))
    .then_some(Shape { wide, streams, checks })
}

fn has_lane_form(inst: &Inst, values: &Values) -> bool {
    let is_double = |value: &Value| values.ty(*value) == Ty::DOUBLE;
    match inst.op {
        Op::Binary(_) | Op::Negate | Op::Chain | Op::Detach | Op::Compare(_) => {
            inst.args.iter().all(is_double)
        }
        Op::Math(Math::Sqrt | Math::Fabs | Math::Exp | Math::Tanh) => is_double(&inst.result()),
        Op::Select => is_double(&inst.result()),
        _ => false,
    }
}

/// Whether each carried value is only added to. A compensated sum reads its own total, and so is not.
fn are_sums(inst: &Inst, definitions: &impl Definitions) -> bool {
    let body = &inst.blocks[0];
    let mut users: FxHashMap<Value, Vec<Option<&Inst>>> = FxHashMap::default();
    body.insts
        .iter()
        .for_each(|inner| inner.args.iter().for_each(|&arg| users.entry(arg).or_default().push(Some(inner))));
    body.yields.iter().for_each(|&value| users.entry(value).or_default().push(None));
    inst.carried().iter().zip(&body.yields).all(|(&carried, &next)| {
        let mut total = carried;
        while let Some([Some(user)]) = users.get(&total).map(Vec::as_slice) {
            if !(user.op == Op::Binary(BinaryOp::Add)
                || (user.op == Op::Binary(BinaryOp::Sub) && user.args[0] == total))
            {
                return false;
            }
            total = user.result();
        }
        definitions.values().ty(carried) == Ty::DOUBLE && total == next && users[&total].len() == 1
    })
}
