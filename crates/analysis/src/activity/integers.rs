//! An integer is active if it lies between an input and a floating-point number or the result.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::refusal::Refusal;

type Node = (FuncId, Value);

pub struct ActiveIntegers<'a> {
    functions: &'a Functions,
    active: FxHashSet<Node>,
}

#[derive(Default)]
struct Graph {
    edges: Vec<(Node, Node)>,
    /// What is converted to a floating type, or returned.
    ends: Vec<Node>,
    /// A use that has no meaning for a real number, and the integer that it gives if that can be followed.
    obstacles: Vec<(Node, Option<Node>, Pos)>,
}

impl<'a> ActiveIntegers<'a> {
    pub fn find(
        module: &Module,
        functions: &'a Functions,
        root: FuncId,
        inputs: &[Value],
    ) -> Result<Self, Box<Refusal>> {
        let mut graph = Graph::default();
        for id in callees_first(functions, [root]) {
            functions[id].body.walk(&mut |inst| graph.add(module, functions, id, inst));
        }
        let is_integer = |&(id, value): &Node| module.types.is_whole_number(functions[id].values.ty(value));
        graph.edges.retain(|(from, to)| is_integer(from) && is_integer(to));
        graph.ends.extend(functions[root].body.yields.iter().map(|&result| (root, result)));
        let varied =
            reached(graph.edges.iter().copied(), inputs.iter().map(|&input| (root, input)).collect());
        let useful = reached(graph.edges.iter().map(|&(from, to)| (to, from)), graph.ends);
        let mut obstacles = graph.obstacles.into_iter();
        match obstacles
            .find(|(used, result, _)| varied.contains(used) && result.is_none_or(|own| useful.contains(&own)))
        {
            Some((.., pos)) => Err(Box::new(Refusal::new(
                pos,
                "cannot differentiate in an integer that is stored in memory, or used for more than arithmetic",
                "give the parameter a floating-point type",
            ))),
            None => Ok(ActiveIntegers { functions, active: varied.intersection(&useful).copied().collect() }),
        }
    }

    pub fn is_active(&self, function: FuncId, value: Value) -> bool {
        self.active.contains(&(function, value))
    }

    pub fn touches(&self, function: FuncId) -> bool {
        self.active.iter().any(|node| node.0 == function)
    }

    /// The positions of the parameters and of the results that are active.
    pub fn signature(&self, function: FuncId) -> (Vec<usize>, Vec<usize>) {
        let positions = |values: &[Value]| {
            (0..values.len()).filter(|&index| self.is_active(function, values[index])).collect()
        };
        (positions(&self.functions[function].body.params), positions(&self.functions[function].body.yields))
    }
}

fn reached(edges: impl Iterator<Item = (Node, Node)>, mut pending: Vec<Node>) -> FxHashSet<Node> {
    let (mut next, mut reached) = (FxHashMap::<Node, Vec<Node>>::default(), FxHashSet::default());
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    while let Some(node) = pending.pop() {
        reached.insert(node);
        pending.extend(next.remove(&node).into_iter().flatten());
    }
    reached
}

impl Graph {
    fn pass(&mut self, (source, from): (FuncId, &[Value]), (target, to): (FuncId, &[Value])) {
        self.edges.extend(from.iter().zip(to).map(|(&from, &to)| ((source, from), (target, to))));
    }

    fn add(&mut self, module: &Module, functions: &Functions, id: FuncId, inst: &Inst) {
        let (args, result) =
            (inst.args.iter().map(|&arg| (id, arg)), inst.results.first().map(|&own| (id, own)));
        let result_ty = inst.results.first().map_or(Ty::VOID, |&own| functions[id].values.ty(own));
        let gives_number = result_ty.is_float() || module.types.is_whole_number(result_ty);
        match inst.op {
            Op::If => inst.blocks.iter().for_each(|arm| self.pass((id, &arm.yields), (id, &inst.results))),
            Op::For { .. } | Op::Loop { .. } | Op::Team => {
                self.pass((id, inst.initial()), (id, inst.carried()));
                self.pass((id, inst.yielded(&inst.blocks[0])), (id, inst.carried()));
                self.pass((id, inst.carried()), (id, &inst.results));
                // The index moves with the bound that it starts from.
                if let Op::For { descending, .. } = inst.op {
                    self.pass((id, &[inst.args[usize::from(descending)]]), (id, &inst.blocks[0].params));
                }
            }
            Op::Call(callee) if !functions[callee].is_kernel() => {
                self.pass((id, &inst.args), (callee, &functions[callee].body.params));
                self.pass((callee, &functions[callee].body.yields), (id, &inst.results));
            }
            Op::Convert if result_ty.is_float() => self.ends.extend(args),
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div)
            | Op::Negate
            | Op::Select
            | Op::Convert => self.edges.extend(args.zip(std::iter::repeat(result.expect("it is pure")))),
            Op::Binary(_) | Op::Not => {
                self.edges.extend(args.clone().zip(std::iter::repeat(result.expect("it is pure"))));
                self.obstacles.extend(args.map(|arg| (arg, result, inst.pos.clone())));
            }
            op if module.rule(op) == Some(Rule::Constant) || module.never_continues(op) => {}
            Op::CallOriginal(callee)
                if module.declarations[callee].effect.is_confined()
                    && (!gives_number || module.declarations[callee].effect.is_output()) => {}
            op if op.is_call() || op.is_store() || matches!(op, Op::Math(_)) => {
                self.obstacles.extend(args.map(|arg| (arg, None, inst.pos.clone())))
            }
            _ => {}
        }
    }
}
