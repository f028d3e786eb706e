//! Divides a loop that asks for checkpoints into segments, about as many as each has iterations.

use gradsmith_ir::*;

fn asks(inst: &Inst) -> bool {
    inst.op.hints().checkpoints == Some(Checkpointing::Asked)
}

/// None if no loop asks.
pub(crate) fn divide_loops(module: &Module, function: &Function) -> Option<Function> {
    function
        .body
        .any(asks)
        .then(|| Divider { b: Builder::new(module), map: ValueMap::new(function), is_within: false }.run())
}

struct Divider<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    /// A segment is stored whole, so a loop within it has no use for checkpoints.
    is_within: bool,
}

impl<'a> Rewrite<'a> for Divider<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if !asks(inst) {
            return self.copy(inst);
        }
        let op = inst.op.without_checkpoints();
        let results = if self.is_within {
            let (args, body) = (self.get_all(&inst.args), self.nested(op, &inst.blocks[0]));
            self.repeat(inst, op, &args, body)
        } else {
            self.is_within = true;
            let outer = op.with_hints(|hints| hints.checkpoints = Some(Checkpointing::Segments));
            let results = match op {
                Op::Loop { .. } => self.uncounted(inst, [outer, op]),
                _ => self.counted(inst, [outer, op]),
            };
            self.is_within = false;
            results
        };
        self.set_all(&inst.results, &results);
    }
}

impl<'a> Divider<'a> {
    fn repeat(&mut self, inst: &Inst, op: Op, args: &[Value], block: Block) -> Vec<Value> {
        let carried = &block.params[usize::from(matches!(op, Op::For { .. }))..];
        let types: Vec<Ty> = carried.iter().map(|&value| self.b.ty(value)).collect();
        self.b.pos = inst.pos.clone();
        self.b.inst(op, args, &types, vec![block])
    }

    fn counted(&mut self, inst: &'a Inst, [outer, inner]: [Op; 2]) -> Vec<Value> {
        let args = self.get_all(&inst.args);
        let b = &mut self.b;
        let iterations = b.iteration_count(args[0], args[1]);
        let [real, iterations] = [Ty::DOUBLE, Ty::LONG].map(|ty| b.convert(iterations, ty));
        let root = b.value(Op::Math(Math::Sqrt), &[real], Ty::DOUBLE);
        let shorter = b.convert(root, Ty::LONG);
        let (length, rounded_up) = (b.with_number(BinaryOp::Add, shorter, 1), b.add(iterations, shorter));
        let bounds = [b.int(Ty::LONG, 0), b.binary(BinaryOp::Div, rounded_up, length)];

        let (segment, state) = (b.values.add(Ty::LONG, Some("segment".into())), self.declare(inst.carried()));
        let b = &mut self.b;
        b.open();
        let first = b.mul(segment, length);
        let end = b.add(first, length);
        let is_whole = b.compare(Comparison::Lt, end, iterations);
        let own_bounds = [first, b.select(is_whole, end, iterations)].map(|iteration| {
            let iteration = b.convert(iteration, b.ty(args[0]));
            b.add(args[0], iteration)
        });
        let body = self.nested(inner, &inst.blocks[0]);
        let yields = self.repeat(inst, inner, &[&own_bounds, &state[..]].concat(), body);
        let block = self.b.close([vec![segment], state].concat(), yields);
        self.repeat(inst, outer, &[&bounds, &args[2..]].concat(), block)
    }

    /// The number of iterations is not known, so each segment is one longer than the last.
    fn uncounted(&mut self, inst: &'a Inst, [outer, inner]: [Op; 2]) -> Vec<Value> {
        let (initial, state) = (self.get_all(&inst.args), self.declare(inst.carried()));
        let [length, left] = ["length", "left"].map(|name| self.b.values.add(Ty::LONG, Some(name.into())));
        self.b.open();
        let goes_on = self.b.values.add(Ty::BOOL, Some("goes_on".into()));
        let params = [vec![left, goes_on], self.declare(inst.carried())].concat();
        self.b.open();
        let yields = self.splice(&inst.blocks[0]);
        let fewer = self.b.with_number(BinaryOp::Sub, left, 1);
        let has_room = self.b.convert(fewer, Ty::BOOL);
        let again = self.b.binary(BinaryOp::And, yields[0], has_room);
        let (body, yes) = (self.b.close(params, [vec![again, fewer], yields].concat()), self.b.bool(true));
        let mut yields = self.repeat(inst, inner, &[&[length, yes], &state[..]].concat(), body).split_off(1);

        yields.push(self.b.with_number(BinaryOp::Add, length, 1));
        let (block, one) = (self.b.close([state, vec![length]].concat(), yields), self.b.int(Ty::LONG, 1));
        self.repeat(inst, outer, &[initial, vec![one]].concat(), block)
    }
}
