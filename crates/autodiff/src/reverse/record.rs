//! Makes the forward sweep save what the plan says.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::plan::{Plan, Source};

pub(super) fn insert_recording(b: &mut Builder, forward: &mut Block, plan: &Plan) {
    *forward =
        Recorder { b, plan, ranges: FxHashMap::default(), blocks: 1 }.block(std::mem::take(forward), 0);
}

struct Recorder<'r, 'a> {
    b: &'r mut Builder<'a>,
    plan: &'r Plan,
    /// The index and lower bound for each loop body.
    ranges: FxHashMap<usize, (Value, Value)>,
    blocks: usize,
}

impl Recorder<'_, '_> {
    fn block(&mut self, block: Block, number: usize) -> Block {
        self.b.open();
        self.save(&block.params);
        for mut inst in block.insts {
            self.b.pos = inst.pos.clone();
            let first = self.blocks;
            self.blocks += inst.blocks.len();
            if matches!(inst.op, Op::For { .. }) {
                self.reserve_buffers(&inst, first);
            }
            inst.blocks =
                (first..).zip(inst.blocks).map(|(number, nested)| self.block(nested, number)).collect();
            let results = inst.results.clone();
            self.b.append(inst);
            self.save(&results);
        }
        for &value in self.plan.pushed.get(&number).into_iter().flatten() {
            self.b.effect(Op::Push, &[value]);
        }
        self.b.close(block.params, block.yields)
    }

    fn reserve_buffers(&mut self, inst: &Inst, body: usize) {
        self.ranges.insert(body, (inst.blocks[0].params[0], inst.args[0]));
        let Some(buffers) = self.plan.buffers.get(&body) else { return };
        let trips = self.b.trip_count(inst.args[0], inst.args[1]);
        for &buffer in buffers {
            self.b.append(Inst {
                op: Op::Reserve,
                args: vec![trips],
                results: vec![buffer],
                blocks: Vec::new(),
                pos: inst.pos.clone(),
            });
        }
        self.save(buffers);
    }

    fn save(&mut self, values: &[Value]) {
        for &value in values {
            match self.plan.sources.get(&value) {
                Some(&Source::Variable(address)) => self.b.store(address, value),
                Some(&Source::Buffer { buffer, body }) => {
                    let (index, low) = self.ranges[&body];
                    let trip = self.b.sub(index, low);
                    let (address, value) =
                        (self.b.index(buffer, trip), self.b.convert(value, self.b.ty(buffer).pointee()));
                    self.b.store(address, value);
                }
                _ => {}
            }
        }
    }
}
