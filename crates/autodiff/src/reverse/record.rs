//! Makes the forward sweep save what the plan says.

use gradsmith_ir::*;

use super::layout::{Layout, Range};
use super::plan::{Plan, Source, part_for_iteration, total_iterations};

/// They share one test for room.
const PUSHED_AT_ONCE: usize = 8;

pub(super) fn insert_recording(b: &mut Builder, forward: &mut Block, layout: &Layout, plan: &Plan) {
    *forward = Recorder { b, layout, plan, blocks: 1 }.block(std::mem::take(forward), 0);
}

struct Recorder<'r, 'a> {
    b: &'r mut Builder<'a>,
    layout: &'r Layout,
    plan: &'r Plan,
    blocks: usize,
}

impl Recorder<'_, '_> {
    fn block(&mut self, block: Block, number: usize) -> Block {
        self.b.open();
        // Or a variable that only one branch assigns would seem to be carried from the iteration before.
        for source in self.plan.sources.values().filter(|_| number == 0) {
            if let &Source::Variable(address) = source {
                let nothing = self.b.undefined(self.b.ty(address).pointee());
                self.b.store(address, nothing);
            }
        }
        self.save(&block.params);
        for mut inst in block.insts {
            self.b.pos = inst.pos.clone();
            let first = self.blocks;
            self.blocks += inst.blocks.len();
            if matches!(inst.op, Op::For { .. } | Op::Team) {
                self.provide_buffers(first);
            }
            inst.blocks =
                (first..).zip(inst.blocks).map(|(number, nested)| self.block(nested, number)).collect();
            let results = inst.results.clone();
            self.b.append(inst);
            self.save(&results);
        }
        for values in self.plan.pushed.get(&number).into_iter().flat_map(|all| all.chunks(PUSHED_AT_ONCE)) {
            self.b.effect(Op::Push, values);
        }
        self.b.close(block.params, block.yields)
    }

    fn range(&self, body: usize) -> Range {
        self.layout.blocks[body].range.expect("only a `For` has buffers")
    }

    fn provide_buffers(&mut self, body: usize) {
        let Some(buffers) = self.plan.buffers.get(&body) else { return };
        for &own in buffers {
            let extent = &self.plan.extents[&own];
            let (op, arg) = match self.plan.sources.get(&own) {
                Some(&Source::Slice { buffer, body }) => {
                    (Op::Convert, part_for_iteration(self.b, buffer, self.range(body), extent))
                }
                _ => (Op::Reserve, total_iterations(self.b, extent)),
            };
            self.b.append(Inst {
                id: self.b.module.new_inst_id(),
                op,
                args: vec![arg],
                results: vec![own],
                blocks: Vec::new(),
                pos: self.b.pos.clone(),
            });
        }
        self.save(buffers);
    }

    fn save(&mut self, values: &[Value]) {
        for &value in values {
            let address = match self.plan.sources.get(&value) {
                Some(&Source::Variable(address)) => address,
                Some(&Source::Buffer { buffer, body }) => {
                    part_for_iteration(self.b, buffer, self.range(body), &[])
                }
                _ => continue,
            };
            let value = self.b.convert(value, self.b.ty(address).pointee());
            self.b.store(address, value);
        }
    }
}
