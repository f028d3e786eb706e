//! Finds the loops of a team around which barriers may be put, and whose iterations may run at another time.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

/// Their indices.
pub(super) fn find(functions: &Functions, function: &Function) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    function.body.walk_with_teams(0, &mut |inst, teams| {
        if inst.is_team() && teams == 0 {
            let mut finder = Finder { functions, own: FxHashSet::default(), has_locks: false };
            inst.blocks[0].for_each_definition(&mut |value| _ = finder.own.insert(value));
            finder.has_locks = finder.may_do(inst, is_unlock);
            finder.search(inst, &inst.blocks[0], &mut found);
        }
    });
    found
}

fn is_unlock(op: Op) -> bool {
    op == Op::Sync(SyncOp::Unlock)
}

struct Finder<'a> {
    functions: &'a Functions,
    /// The values on which threads may differ.
    own: FxHashSet<Value>,
    has_locks: bool,
}

impl Finder<'_> {
    fn may_do(&self, inst: &Inst, test: fn(Op) -> bool) -> bool {
        let (mut found, mut callees) = (false, Vec::new());
        inst.walk(&mut |inner| match inner.op {
            Op::Call(callee) => callees.push(callee),
            op => found |= test(op),
        });
        let mut callees = callees_first(self.functions, callees).into_iter();
        found || callees.any(|id| self.functions[id].body.any(|inner| test(inner.op)))
    }

    /// Whether a thread that goes this way through a block of `owner` meets the others before it may take the lock.
    fn is_clear<'i>(&self, owner: &Inst, mut insts: impl Iterator<Item = &'i Inst>) -> bool {
        let first = insts.find(|inst| inst.op == Op::BARRIER || self.may_do(inst, is_unlock));
        first.map_or(owner.is_team(), |first| first.op == Op::BARRIER)
    }

    /// All threads run the block.
    fn search(&self, owner: &Inst, block: &Block, found: &mut FxHashSet<Value>) {
        let mut locks = 0;
        for (at, inst) in block.insts.iter().enumerate() {
            match inst.op {
                Op::Sync(SyncOp::Lock { .. } | SyncOp::Await) => locks += 1,
                Op::Sync(SyncOp::Unlock) => locks -= 1,
                _ if locks > 0 || inst.is_team() => {}
                Op::For { .. } if !self.may_do(inst, |op| op.synchronises() || op == Op::Team) => {
                    // With turns on both sides, one thread may have to wait for another that is already past it.
                    let (before, after) = (block.insts[..at].iter().rev(), block.insts[at..].iter());
                    if !self.has_locks || self.is_clear(owner, before) || self.is_clear(owner, after) {
                        found.insert(inst.blocks[0].params[0]);
                    }
                }
                _ => {
                    let control = &inst.args[..inst.carried_start().0];
                    let is_uniform = !matches!(inst.op, Op::Loop { .. })
                        && control.iter().all(|value| !self.own.contains(value));
                    let has_barrier =
                        |nested: &&Block| nested.insts.iter().any(|inner| inner.op == Op::BARRIER);
                    let entered_by_all =
                        inst.blocks.iter().filter(|nested| is_uniform || has_barrier(nested));
                    entered_by_all.for_each(|nested| self.search(inst, nested, found));
                }
            }
        }
    }
}
