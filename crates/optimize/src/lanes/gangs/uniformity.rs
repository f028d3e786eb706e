//! Which values differ between the lanes of a gang, and so are *varying*. The others are *uniform*.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(super) struct Uniformity {
    varying: FxHashSet<Value>,
    /// For the index of each inner loop: its lower bound. The lanes are as far from their bounds as each other.
    pub bounds: FxHashMap<Value, Value>,
}

impl Uniformity {
    /// `is_own` tells the addresses of memory that each iteration has to itself.
    pub fn of(repeat: &Inst, is_own: &impl Fn(Value) -> bool) -> Uniformity {
        let mut found = Uniformity::default();
        found.varying.extend(&repeat.blocks[0].params);
        let mut before = None;
        while before.replace(found.varying.len()) != Some(found.varying.len()) {
            repeat.blocks[0].walk(&mut |inst| found.visit(inst, is_own));
        }
        found
    }

    pub fn is_varying(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    /// Whether the lanes may take different ways through a branch or a loop.
    pub fn diverges(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Loop { .. } => self.is_varying(inst.blocks[0].yields[0]),
            _ => inst.args[..inst.carried_start().0].iter().any(|&arg| self.is_varying(arg)),
        }
    }

    /// Whether it counts the iterations of an inner loop.
    pub fn is_iteration(&self, inst: &Inst) -> bool {
        inst.op == Op::Binary(BinaryOp::Sub) && self.bounds.get(&inst.args[0]) == Some(&inst.args[1])
    }

    fn visit(&mut self, inst: &Inst, is_own: &impl Fn(Value) -> bool) {
        if let Op::For { .. } = inst.op {
            let index = inst.blocks[0].params[0];
            self.bounds.insert(index, inst.args[0]);
            self.varying.extend(self.is_varying(inst.args[0]).then_some(index));
        }
        for (position, &result) in inst.results.iter().enumerate() {
            let varies = match inst.op {
                Op::Load if is_own(inst.args[0]) => true,
                Op::Reserve | Op::Guard => false,
                _ if self.is_iteration(inst) => false,
                _ if inst.blocks.is_empty() => inst.args.iter().any(|&arg| self.is_varying(arg)),
                _ => {
                    let yielded = inst.blocks.iter().map(|block| inst.yielded(block)[position]);
                    let mut sources = yielded.chain(inst.initial().get(position).copied());
                    self.diverges(inst) || sources.any(|source| self.is_varying(source))
                }
            };
            if varies {
                self.varying.insert(result);
                self.varying.extend(inst.op.is_loop().then(|| inst.carried()[position]));
            }
        }
    }
}
