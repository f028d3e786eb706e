//! Finds the functions whose result may depend on an order of operands that cannot be told.

use std::collections::BTreeSet;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::operands::{OPERAND_ENDS, OPERANDS_BEGIN, OPERANDS_END};
use gradsmith_analysis::{Footprints, Frame, Touch, TouchKind};

/// Two accesses in operands of one operator, which clash if a caller makes them meet.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Hazard {
    accesses: [Touch; 2],
    owner: DeclId,
    at: SpotId,
}

pub(super) fn find(footprints: &mut Footprints, root: FuncId) -> Vec<(DeclId, OrderConflict)> {
    let (module, functions) = (footprints.summaries.module, footprints.summaries.functions);
    let (mut hazards, mut conflicts) = (FxHashMap::<FuncId, BTreeSet<Hazard>>::default(), Vec::new());
    for id in callees_first(functions, [root]) {
        let function = &functions[id];
        let inherits = |inst: &Inst| matches!(inst.op, Op::Call(callee) if hazards.contains_key(&callee));
        if !function.body.any(|inst| inst.op == OPERANDS_BEGIN || inherits(inst)) {
            continue;
        }
        let (frame, mut open) = (footprints.frame(id), BTreeSet::new());
        let mut judge = |one: &Touch, other: &Touch, owner: DeclId, at: SpotId| {
            if one.clashes(other, module) {
                let assumed = one.assumed_of.or(other.assumed_of);
                let undefined = assumed.and_then(|callee| module.declarations[callee].symbol.clone());
                conflicts.push((owner, OrderConflict { at, undefined }));
            } else if one.may_clash(other) && one.place.may_alias(&other.place) {
                open.insert(Hazard { accesses: [one.clone(), other.clone()], owner, at });
            }
        };
        for_each_pair(&frame, function, &mut |one, other, at| judge(one, other, function.origin, at));
        function.body.walk(&mut |call| {
            let Op::Call(callee) = call.op else { return };
            for Hazard { accesses: [one, other], owner, at } in hazards.get(&callee).into_iter().flatten() {
                let others = frame.seen_here(other, call);
                for one in frame.seen_here(one, call) {
                    others.iter().for_each(|other| judge(&one, other, *owner, *at));
                }
            }
        });
        hazards.extend((!open.is_empty()).then_some((id, open)));
    }
    conflicts
}

#[derive(Default)]
struct Accesses {
    reads: BTreeSet<Touch>,
    changes: BTreeSet<Touch>,
}

impl Accesses {
    /// The smaller set is moved, so that a long sum takes no quadratic time.
    fn absorb(&mut self, mut other: Accesses) {
        for (own, other) in [(&mut self.reads, &mut other.reads), (&mut self.changes, &mut other.changes)] {
            (own.len() < other.len()).then(|| std::mem::swap(own, other));
            own.extend(std::mem::take(other));
        }
    }
}

/// Visits each access that changes something, with each access in another operand of the same operator.
fn for_each_pair(frame: &Frame, function: &Function, visit: &mut impl FnMut(&Touch, &Touch, SpotId)) {
    // For each open operator: its finished operands, and the current one.
    let mut open: Vec<(Accesses, Accesses)> = Vec::new();
    function.body.walk(&mut |inst| match (inst.op, open.last_mut()) {
        (OPERANDS_BEGIN, _) => open.push(Default::default()),
        (OPERAND_ENDS, Some((finished, current))) => {
            for (own, others) in [(&*finished, &*current), (current, finished)] {
                for change in &own.changes {
                    others
                        .reads
                        .iter()
                        .chain(&others.changes)
                        .for_each(|other| visit(change, other, inst.pos.spot));
                }
            }
            finished.absorb(std::mem::take(current));
        }
        (OPERANDS_END, _) => {
            let (all, _) = open.pop().expect("they have begun");
            if let Some((_, current)) = open.last_mut() {
                current.absorb(all);
            }
        }
        (_, Some((_, current))) => {
            for access in frame.accesses(inst) {
                if access.kind == TouchKind::Read { &mut current.reads } else { &mut current.changes }
                    .insert(access);
            }
        }
        (_, None) => {}
    });
}

pub(super) fn remove_marks(block: &mut Block) {
    block.insts.retain_mut(|inst| {
        inst.blocks.iter_mut().for_each(remove_marks);
        ![OPERANDS_BEGIN, OPERAND_ENDS, OPERANDS_END].contains(&inst.op)
    });
}
