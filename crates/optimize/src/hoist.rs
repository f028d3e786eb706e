//! Moves out of a loop the invariant values that would otherwise be stored on every iteration, or would keep the
//! size of a buffer from being known before the loop. The rest is left to the C++ compiler.

use cranelift_entity::EntitySet;
use gradsmith_ir::*;

pub(crate) fn hoist_invariants(module: &Module, mut function: Function) -> Function {
    let mut moved = EntitySet::new();
    hoist_in(&mut function.body, &function.values, &mut moved);
    if moved.is_empty() {
        return function;
    }
    let ranges = IntegerRanges::new(&module.types, &function);
    Wrapper { b: Builder::new(module), map: ValueMap::new(&function), ranges, moved }.run()
}

fn hoist_in(block: &mut Block, values: &Values, moved: &mut EntitySet<Value>) {
    for mut inst in std::mem::take(&mut block.insts) {
        inst.blocks.iter_mut().for_each(|nested| hoist_in(nested, values, moved));
        if inst.op.is_loop() {
            let invariants = take_invariants(&mut inst.blocks[0], values);
            moved.extend(invariants.iter().map(Inst::result));
            block.insts.extend(invariants);
        }
        block.insts.push(inst);
    }
}

/// What has been moved runs even where the original does not, and so must not overflow.
struct Wrapper<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    ranges: IntegerRanges<'a>,
    moved: EntitySet<Value>,
}

impl<'a> Rewrite<'a> for Wrapper<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if !self.ranges.may_overflow(inst) || !self.moved.contains(inst.result()) {
            return self.copy(inst);
        }
        let args = self.get_all(&inst.args);
        let result = if let Op::Binary(op) = inst.op {
            self.b.wrapping(op, args[0], args[1])
        } else {
            let zero = self.b.int(self.b.ty(args[0]), 0);
            self.b.wrapping(BinaryOp::Sub, zero, args[0])
        };
        self.set(inst.result(), result);
    }
}

fn take_invariants(body: &mut Block, values: &Values) -> Vec<Inst> {
    let mut varying = EntitySet::new();
    varying.extend(body.params.iter().copied());
    for inst in &body.insts {
        if !can_run_early(inst, values) || inst.args.iter().any(|&arg| varying.contains(arg)) {
            varying.extend(inst.results.iter().copied());
        }
    }
    let mut wanted = EntitySet::new();
    for inst in body.insts.iter().rev() {
        let is_invariant = inst.results.first().is_some_and(|&result| !varying.contains(result));
        match inst.op {
            Op::For { .. } => wanted.extend(inst.args[..2].iter().copied()),
            Op::Reserve => wanted.extend(inst.args.iter().copied()),
            _ if is_invariant && (wanted.contains(inst.result()) || is_costly(inst, values)) => {
                wanted.extend(inst.args.iter().chain(&inst.results).copied());
            }
            // The size of a slice of a buffer.
            _ if inst.results.first().is_some_and(|&result| values.ty(result) == Ty::LONG) => {
                wanted.extend(inst.args.iter().copied())
            }
            _ => {}
        }
    }
    let moves = |inst: &Inst| {
        inst.results.first().is_some_and(|&result| wanted.contains(result) && !varying.contains(result))
    };
    let (moved, kept) = std::mem::take(&mut body.insts).into_iter().partition(moves);
    body.insts = kept;
    moved
}

fn is_costly(inst: &Inst, values: &Values) -> bool {
    values.ty(inst.result()).is_float() && matches!(inst.op, Op::Binary(BinaryOp::Div) | Op::Math(_))
}

/// Whether it cannot trap or throw, and so may run even if its loop does not.
fn can_run_early(inst: &Inst, values: &Values) -> bool {
    let Some(ty) = inst.results.first().map(|&result| values.ty(result)) else { return false };
    match inst.op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) => {
            ty.is_float() || values.as_int(inst.args[1]).is_some_and(|divisor| divisor > 0)
        }
        Op::Binary(BinaryOp::Shl | BinaryOp::Shr) => values.as_int(inst.args[1]).is_some_and(|count| {
            (0..if matches!(ty, Ty::LONG | Ty::SIZE) { 64 } else { 32 }).contains(&count)
        }),
        Op::Convert => ty.is_float() || !values.ty(inst.args[0]).is_float(),
        Op::Math(math) => !math.may_throw(),
        op => op.is_pure() && !op.is_address(),
    }
}
