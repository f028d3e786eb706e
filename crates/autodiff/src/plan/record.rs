//! Makes the forward sweep save the residuals that are stored.

use gradsmith_ir::*;

use super::layout::{Layout, Range};
use super::storage::{Source, Storage, part_for_iteration, total_iterations};
use crate::editing::build_block;

/// They share one test for room.
const PUSHED_AT_ONCE: usize = 8;

pub(super) fn record(
    module: &Module,
    values: &mut Values,
    layout: &Layout,
    storage: &Storage,
    forward: &mut Block,
) {
    let old = std::mem::take(forward);
    *forward = build_block(module, values, old.params.clone(), |b| {
        let mut recorder = Recorder { b, layout, storage };
        recorder.declare_variables();
        recorder.block(old, 0)
    });
}

struct Recorder<'r, 'a> {
    b: &'r mut Builder<'a>,
    layout: &'r Layout,
    storage: &'r Storage,
}

impl Recorder<'_, '_> {
    fn declare_variables(&mut self) {
        for source in self.storage.sources.values() {
            if let &Source::Variable(address) = source {
                self.define(Op::Local { zeroed: false }, Vec::new(), address);
                // Or a variable that only one branch assigns would seem to be carried from the iteration before.
                let nothing = self.b.undefined(self.b.ty(address).pointee());
                self.b.store(address, nothing);
            }
        }
    }

    fn block(&mut self, block: Block, number: usize) -> Vec<Value> {
        self.save(&block.params);
        for mut inst in block.insts {
            self.b.pos = inst.pos.clone();
            for (arm, nested) in inst.blocks.iter_mut().enumerate() {
                let (inner, params) = (self.layout.first_blocks[&inst.id] + arm, nested.params.clone());
                self.provide_buffers(inner);
                self.b.open_for(inst.op);
                let yields = self.block(std::mem::take(nested), inner);
                *nested = self.b.close(params, yields);
            }
            let results = inst.results.clone();
            self.b.place(inst);
            self.save(&results);
        }
        for values in self.storage.pushed.get(&number).into_iter().flat_map(|all| all.chunks(PUSHED_AT_ONCE))
        {
            self.b.effect(Op::Push, values);
        }
        block.yields
    }

    fn define(&mut self, op: Op, args: Vec<Value>, result: Value) {
        self.b.place(self.b.module.inst(op, args, vec![result], self.b.pos.clone()));
    }

    fn range(&self, body: usize) -> Range {
        self.layout.blocks[body].range.expect("only a `For` has buffers")
    }

    fn provide_buffers(&mut self, body: usize) {
        let Some(buffers) = self.storage.buffers.get(&body) else { return };
        for &own in buffers {
            let extent = &self.storage.extents[&own];
            let (op, arg) = match self.storage.sources.get(&own) {
                Some(&Source::Slice { buffer, body }) => {
                    (Op::Convert, part_for_iteration(self.b, buffer, self.range(body), extent))
                }
                _ => (Op::Reserve, total_iterations(self.b, extent)),
            };
            self.define(op, vec![arg], own);
        }
        self.save(buffers);
    }

    fn save(&mut self, values: &[Value]) {
        for &value in values {
            let address = match self.storage.sources.get(&value) {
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
