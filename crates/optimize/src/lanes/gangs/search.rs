//! A loop that looks for its largest or least value. Each lane looks among its own iterations, and the best lane wins.
//! Where the winner has a tie, the order matters, so the plain loop searches again from the start.

use gradsmith_analysis::{Definitions, Finished};
use gradsmith_ir::*;

use super::plan::Kind;

pub(super) struct Search {
    /// Among the carried values: the best so far, and all that change with it, itself included.
    pub best: usize,
    pub members: Vec<usize>,
    pub candidate: Value,
    /// Whether the candidate is taken.
    pub condition: Value,
    is_for_largest: bool,
}

impl Search {
    /// None unless the loop has one, and no effect.
    pub fn of(repeat: &Inst, old: &Finished) -> Option<Search> {
        let (body, carried) = (&repeat.blocks[0], repeat.carried());
        if carried.is_empty()
            || !matches!(repeat.op, Op::For { descending: false, .. })
            || body.any(|inst| inst.op.has_effect())
        {
            return None;
        }
        let choice = |position: usize| match old.definition(body.yields[position])? {
            (Op::Select, &[condition, taken, kept]) if kept == carried[position] => Some((condition, taken)),
            _ => None,
        };
        let uses = body.count_uses();
        (0..carried.len()).find_map(|best| {
            let (condition, candidate) = choice(best).filter(|own| old.values().ty(own.1).is_float())?;
            let (written, near) = match old.definition(condition)? {
                (Op::SIDE, args) => (args[0], Some(args[1])),
                _ => (condition, None),
            };
            let comparison = match old.definition(written)? {
                (Op::Compare(comparison), compared) if compared == [candidate, carried[best]] => comparison,
                (Op::Compare(comparison), compared) if compared == [carried[best], candidate] => {
                    comparison.mirrored()
                }
                _ => return None,
            };
            let members: Vec<usize> =
                (0..carried.len()).filter(|&own| choice(own).is_some_and(|own| own.0 == condition)).collect();
            // The test may be near its border only at a tie, which is then the one other use of the best.
            let ties = near.map_or(Some(0), |near| {
                is_tie(old, near, [candidate, carried[best]], &|own| uses[own] == 1).then_some(1)
            })?;
            let is_alone = |&own: &usize| {
                uses[body.yields[own]] == 1 && uses[carried[own]] == if own == best { 2 + ties } else { 1 }
            };
            let is_plain = uses[condition] == members.len() && (written == condition || uses[written] == 1);
            let is_ordered = !matches!(comparison, Comparison::Eq | Comparison::Ne);
            let is_for_largest = matches!(comparison, Comparison::Gt | Comparison::Ge);
            (is_ordered && is_plain && members.iter().all(is_alone)).then_some(Search {
                best,
                members,
                candidate,
                condition,
                is_for_largest,
            })
        })
    }

    /// Returns the lane that wins, and whether that is beyond doubt. `tied` has the lanes whose best has a tie.
    pub fn winner(
        &self,
        b: &mut Builder,
        kind: Kind,
        [bests, tied]: [Value; 2],
        first: Value,
    ) -> (Value, Value) {
        let best =
            |b: &mut Builder, lane: Value| b.value(Op::Lanes(LaneOp::Lane), &[bests, lane], kind.number());
        let params = [(Ty::LONG, "lane"), (Ty::LONG, "winner"), (Ty::BOOL, "is_shared")];
        let [lane, winner, is_shared] = params.map(|(ty, name)| b.values.add(ty, Some(name.into())));
        b.open();
        let (own, known) = (best(b, lane), best(b, winner));
        let is_better =
            b.compare(if self.is_for_largest { Comparison::Gt } else { Comparison::Lt }, own, known);
        let (is_equal, stays) = (b.compare(Comparison::Eq, own, known), b.not(is_better));
        let still_shared = b.binary(BinaryOp::And, is_shared, stays);
        let yields = vec![b.select(is_better, lane, winner), b.binary(BinaryOp::Or, is_equal, still_shared)];
        let body = b.close(vec![lane, winner, is_shared], yields);
        let args = [b.int(Ty::LONG, 1), kind.count(b), b.int(Ty::LONG, 0), b.bool(false)];
        let found = b.inst(Op::counted(false), &args, &[Ty::LONG, Ty::BOOL], vec![body]);

        // If no lane has found anything, all agree, and any of them may have had a tie with the first value.
        let (own, first) = (best(b, found[0]), kind.as_lane(b, first));
        let is_new = b.compare(Comparison::Ne, own, first);
        let has_tie = b.value(Op::Lanes(LaneOp::Lane), &[tied, found[0]], kind.integer());
        let (has_tie, has_none) =
            (b.convert(has_tie, Ty::BOOL), b.value(Op::Lanes(LaneOp::IsClear), &[tied], Ty::BOOL));
        let is_in_doubt = b.binary(BinaryOp::Or, has_tie, found[1]);
        let is_alone = b.not(is_in_doubt);
        (found[0], b.select(is_new, is_alone, has_none))
    }
}

/// Whether it holds only if the two are equal.
fn is_tie(
    old: &Finished,
    near: Value,
    [one, other]: [Value; 2],
    is_used_once: &impl Fn(Value) -> bool,
) -> bool {
    is_used_once(near)
        && match old.definition(near) {
            Some((Op::Compare(Comparison::Eq), compared)) => {
                compared == [one, other] || compared == [other, one]
            }
            Some((Op::Binary(BinaryOp::And), &[tie, _])) => is_tie(old, tie, [one, other], is_used_once),
            _ => false,
        }
}
