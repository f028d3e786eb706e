//! The values on which the threads of one block of a kernel may differ, and the branches and loops where they may part.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::aliasing::memory::ObjectId;
use crate::aliasing::pointers::Pointers;
use crate::escape::objects::ObjectEscape;
use crate::program::scope::{Node, Scope};

#[derive(Default)]
pub struct Divergence {
    values: FxHashSet<Node>,
    /// Of those that each thread has its own of.
    objects: FxHashSet<ObjectId>,
    /// The functions that only some threads may call.
    functions: FxHashSet<FuncId>,
    forks: FxHashSet<InstId>,
}

impl Divergence {
    pub fn varies(&self, node: Node) -> bool {
        self.values.contains(&node)
    }

    pub fn forks(&self, inst: &Inst) -> bool {
        self.forks.contains(&inst.id)
    }

    fn size(&self) -> usize {
        self.values.len() + self.objects.len() + self.functions.len() + self.forks.len()
    }
}

pub fn find(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    on_gpu: &FxHashSet<FuncId>,
) -> Divergence {
    let mut finder = Finder { scope, pointers, escape, found: Divergence::default() };
    loop {
        let before = finder.found.size();
        for &id in on_gpu {
            finder.block(id, &scope.instances.functions[id].body, finder.found.functions.contains(&id));
        }
        if finder.found.size() == before {
            return finder.found;
        }
    }
}

struct Finder<'a> {
    scope: &'a Scope<'a>,
    pointers: &'a Pointers,
    escape: &'a ObjectEscape,
    found: Divergence,
}

impl Finder<'_> {
    fn any(&self, id: FuncId, values: &[Value]) -> bool {
        values.iter().any(|&value| self.found.varies(self.scope.node(id, value)))
    }

    fn mark(&mut self, id: FuncId, values: &[Value], varies: bool) {
        self.found.values.extend(values.iter().filter(|_| varies).map(|&value| self.scope.node(id, value)));
    }

    fn pass(&mut self, (source, from): (FuncId, &[Value]), (target, to): (FuncId, &[Value])) {
        for (&from, &to) in from.iter().zip(to) {
            self.mark(target, &[to], self.any(source, &[from]));
        }
    }

    fn block(&mut self, id: FuncId, block: &Block, has_parted: bool) {
        for inst in &block.insts {
            let (own_args, own_params, own_yields) = inst.carried_start();
            let mut varies = self.any(id, &inst.args[..own_args]);
            for nested in &inst.blocks {
                varies |= self.any(id, &nested.yields[..own_yields]);
                self.found.forks.extend(varies.then_some(inst.id));
                self.mark(id, &nested.params[..own_params], varies);
                if inst.op.is_loop() {
                    self.pass((id, inst.initial()), (id, inst.carried()));
                    self.pass((id, inst.yielded(nested)), (id, inst.carried()));
                    self.pass((id, inst.carried()), (id, &inst.results));
                }
                self.block(id, nested, has_parted || varies);
                self.pass((id, inst.yielded(nested)), (id, &inst.results));
            }
            if let Op::Call(callee) = inst.op {
                let body = &self.scope.instances.functions[callee].body;
                self.pass((id, &inst.args), (callee, &body.params));
                self.pass((callee, &body.yields), (id, &inst.results));
                self.found.functions.extend(has_parted.then_some(callee));
                continue;
            }
            let (pointers, footprint) = (self.pointers, self.pointers.footprint(inst));
            varies |= inst.op.is_call()
                || matches!(inst.op, Op::ATOMIC_ADD | Op::Gpu(GpuOp::Coordinate(Coordinate::ThreadIdx, _)))
                || footprint.reads.iter().any(|&cell| self.found.objects.contains(&pointers.object_of(cell)));
            self.mark(id, &inst.results, varies);
            let written = footprint.writes.iter().map(|&cell| pointers.object_of(cell));
            let own =
                written.filter(|&object| (varies || has_parted) && !self.escape.is_shared(object, inst));
            self.found.objects.extend(own.collect::<Vec<_>>());
        }
    }
}
