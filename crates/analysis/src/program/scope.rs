//! All the instances of a request as one list of steps, which the analyses of a whole request run over.

use cranelift_entity::{EntityRef, SecondaryMap};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::instances::Instances;
use crate::definitions::{Displacement, for_each_copy};
use crate::refusal::Refusal;

/// A value of some instance.
pub type Node = usize;

#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub function: FuncId,
    pub inst: &'a Inst,
}

pub enum Step<'a> {
    /// A value passes unchanged: into or out of a call, a branch or a loop.
    Pass {
        from: Node,
        to: Node,
    },
    Run(Site<'a>),
}

/// All instances as one list of steps, each callee's in the place of its first call.
pub struct Scope<'a> {
    pub module: &'a Module,
    pub request: &'a Request,
    pub instances: &'a Instances,
    pub first_node: SecondaryMap<FuncId, usize>,
    pub types: Vec<Ty>,
    /// The pointer that each `void*` was cast from.
    pub cast_from: FxHashMap<Node, Node>,
    pub steps: Vec<Step<'a>>,
}

impl<'a> Scope<'a> {
    pub fn new(module: &'a Module, request: &'a Request, instances: &'a Instances) -> Scope<'a> {
        let mut scope = Scope {
            module,
            request,
            instances,
            first_node: SecondaryMap::new(),
            types: Vec::new(),
            cast_from: FxHashMap::default(),
            steps: Vec::new(),
        };
        for (id, function) in &instances.functions {
            scope.first_node[id] = scope.types.len();
            scope.types.extend(function.values.all().map(|value| function.values.ty(value)));
        }
        scope.add_block(instances.root, &instances.functions[instances.root].body, &mut FxHashSet::default());
        scope
    }

    pub fn node(&self, function: FuncId, value: Value) -> Node {
        self.first_node[function] + value.index()
    }

    pub fn arg(&self, site: Site, index: usize) -> Node {
        self.node(site.function, site.inst.args[index])
    }

    pub fn result(&self, site: Site) -> Node {
        self.node(site.function, site.inst.result())
    }

    /// What the root's parameter is.
    pub fn parameter(&self, index: usize) -> Node {
        let root = self.instances.root;
        self.node(root, self.instances.functions[root].body.params[index])
    }

    /// None if the instruction derives no pointer from its first argument.
    pub fn displacement(&self, site: Site) -> Option<Displacement> {
        Displacement::of(site.inst.op, &site.inst.args, self.values(site), &self.module.types)
    }

    pub fn values(&self, site: Site) -> &'a Values {
        &self.instances.functions[site.function].values
    }

    pub fn diagnostic(&self, function: FuncId, refusal: Refusal) -> Diagnostic {
        refusal.diagnostic(self.module, self.request, &self.instances.chain(function))
    }

    pub fn sites(&self) -> impl Iterator<Item = Site<'a>> {
        self.steps.iter().filter_map(|step| match step {
            Step::Run(site) => Some(*site),
            Step::Pass { .. } => None,
        })
    }

    fn pass(&mut self, (source, from): (FuncId, &[Value]), (target, to): (FuncId, &[Value])) {
        for (&from, &to) in from.iter().zip(to) {
            self.steps.push(Step::Pass { from: self.node(source, from), to: self.node(target, to) });
        }
    }

    fn add_block(&mut self, id: FuncId, block: &'a Block, added: &mut FxHashSet<FuncId>) {
        for inst in &block.insts {
            self.steps.push(Step::Run(Site { function: id, inst }));
            match inst.op {
                Op::Call(callee) => {
                    let body = &self.instances.functions[callee].body;
                    self.pass((id, &inst.args), (callee, &body.params));
                    if added.insert(callee) {
                        self.add_block(callee, body, added);
                    }
                    self.pass((callee, &body.yields), (id, &inst.results));
                }
                Op::Convert
                    if self.types[self.node(id, inst.result())].unqualified() == Ty::VOID.pointer() =>
                {
                    let from = self.node(id, inst.args[0]);
                    self.cast_from.extend(
                        self.types[from].is_pointer().then_some((self.node(id, inst.result()), from)),
                    );
                }
                _ => {
                    // What goes into a loop comes before its body, so that one pass over the steps gets far.
                    let (mut copies, initial) = (Vec::new(), inst.initial().len());
                    for_each_copy(inst, |from, to| {
                        copies.push(Step::Pass { from: self.node(id, from), to: self.node(id, to) })
                    });
                    self.steps.extend(copies.drain(..initial));
                    inst.blocks.iter().for_each(|nested| self.add_block(id, nested, added));
                    self.steps.extend(copies);
                }
            }
        }
    }
}
