//! Which instructions of a request may run after which.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::instances::Instances;

/// Instructions are numbered in the order of the text, with each callee in the place of its call.
#[derive(Clone, Copy)]
pub struct Time {
    pub first: usize,
    pub last: usize,
    /// It stands in a branch.
    pub is_conditional: bool,
}

impl Time {
    /// An instruction precedes itself only if it is repeated.
    pub fn may_precede(self, other: Time) -> bool {
        self.first < other.last
    }
}

pub struct Timeline<'a> {
    instances: &'a Instances,
    /// In a loop, an instruction has the times of the whole loop.
    times: Vec<(InstId, Time)>,
    index: FxHashMap<InstId, usize>,
    entered: FxHashSet<FuncId>,
    reentered: Vec<FuncId>,
}

impl<'a> Timeline<'a> {
    pub fn new(instances: &'a Instances) -> Timeline<'a> {
        let (times, index, entered, reentered) = Default::default();
        let mut timeline = Timeline { instances, times, index, entered, reentered };
        timeline.add(&instances.functions[instances.root].body, false, false);
        timeline.index = timeline.times.iter().enumerate().map(|(index, &(key, _))| (key, index)).collect();
        for id in callees_first(&instances.functions, std::mem::take(&mut timeline.reentered)) {
            instances.functions[id].body.walk(&mut |inst| {
                timeline.times[timeline.index[&inst.id]].1.last = usize::MAX;
            });
        }
        timeline
    }

    pub fn of(&self, inst: &Inst) -> Time {
        self.times[self.index[&inst.id]].1
    }

    fn add(&mut self, block: &Block, is_conditional: bool, is_in_loop: bool) {
        for inst in &block.insts {
            let first = self.times.len();
            self.times.push((inst.id, Time { first, last: first, is_conditional }));
            match inst.op {
                Op::Call(callee) if self.entered.insert(callee) => {
                    self.add(&self.instances.functions[callee].body, is_conditional, is_in_loop)
                }
                Op::Call(callee) => self.reentered.push(callee),
                op => inst.blocks.iter().for_each(|nested| {
                    self.add(
                        nested,
                        is_conditional || matches!(op, Op::If | Op::Guard),
                        is_in_loop || op.is_loop(),
                    )
                }),
            }
            if inst.op.is_loop() && !is_in_loop {
                let last = self.times.len() - 1;
                self.times[first..].iter_mut().for_each(|(_, time)| *time = Time { first, last, ..*time });
            }
        }
    }
}
