//! A function in reverse mode: its forward sweep, and the reverse sweep that mirrors it.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

pub(crate) struct Sweeps {
    /// It has the values of both.
    pub forward: Function,
    /// It takes the adjoints of the results, and yields those of the parameters.
    pub reverse: Block,
    /// The two are one function, so the reverse sweep sees the forward sweep's outermost values.
    pub is_joined: bool,
    pub mirrors: Mirrors,
    /// For each value that the reverse sweep pops: the one that was pushed.
    pub popped: FxHashMap<Value, Value>,
}

/// How places in the reverse sweep answer to those in the forward sweep.
#[derive(Default)]
pub(crate) struct Mirrors {
    /// For a branch or a loop of the reverse sweep: the one that it mirrors.
    pub regions: FxHashMap<InstId, InstId>,
    /// For a store, a branch or a loop: the last instruction of the mirrored block that runs before it is reached.
    pub reached_after: FxHashMap<InstId, InstId>,
}

impl Sweeps {
    /// The joined function, or else the forward pass and the pullback.
    pub fn into_functions(self) -> (Function, Option<Function>) {
        let Sweeps { mut forward, mut reverse, is_joined, .. } = self;
        if !is_joined {
            let pullback = Function {
                name: forward.name.clone(),
                origin: forward.origin,
                kind: forward.kind,
                body: reverse,
                values: forward.values.clone(),
            };
            return (forward, Some(pullback));
        }
        let body = &mut forward.body;
        body.insts.splice(0..0, reverse.insts.extract_if(.., |inst| matches!(inst.op, Op::Local { .. })));
        body.params.append(&mut reverse.params);
        body.insts.append(&mut reverse.insts);
        body.yields.append(&mut reverse.yields);
        (forward, None)
    }
}

impl Mirrors {
    /// The branch or loop, with no blocks yet, that takes the same path backwards. A loop is given its index, and one
    /// that is uncounted is made to count its iterations.
    pub fn of(&mut self, module: &Module, values: &mut Values, region: &mut Inst) -> (Inst, Vec<Value>) {
        let (op, args, name) = match region.op {
            Op::If => (Op::If, region.args.clone(), None),
            Op::Team => {
                (Op::Team, region.args[..1].to_vec(), values.name(region.blocks[0].params[0]).cloned())
            }
            Op::For { descending, .. } => {
                let name = values.name(region.blocks[0].params[0]).cloned();
                (Op::counted(!descending), region.args[..2].to_vec(), name)
            }
            Op::Loop { .. } => {
                let bounds =
                    vec![values.intern(Ty::LONG, Const::Int(0)), count_iterations(module, values, region)];
                (Op::counted(true), bounds, Some("iteration".into()))
            }
            op => unreachable!("{op:?} has no mirror"),
        };
        let index = Vec::from_iter(op.is_loop().then(|| values.add(values.ty(args[0]), name)));
        let mirror = module.inst(op, args, Vec::new(), region.pos.clone());
        self.regions.insert(mirror.id, region.id);
        (mirror, index)
    }
}

fn count_iterations(module: &Module, values: &mut Values, repeat: &mut Inst) -> Value {
    let [zero, one] = [0, 1].map(|number| values.intern(Ty::LONG, Const::Int(number)));
    let [before, total] = [(); 2].map(|()| values.add(Ty::LONG, Some("iterations".into())));
    let (after, body) = (values.add(Ty::LONG, None), &mut repeat.blocks[0]);
    body.params.push(before);
    body.insts.push(module.inst(
        Op::Binary(BinaryOp::Add),
        vec![before, one],
        vec![after],
        repeat.pos.clone(),
    ));
    body.yields.push(after);
    repeat.args.push(zero);
    repeat.results.push(total);
    total
}
