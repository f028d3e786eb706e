//! How values are made from other values: the steps of address arithmetic, and the copies that control flow makes.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

/// How far an operation moves the pointer that is its first argument. The result leads into the same object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Displacement {
    Bytes(i64),
    Elements { count: Value, size: i64 },
    Unknown,
}

impl Displacement {
    /// None if the operation does not derive its result from a pointer.
    pub fn of(op: Op, args: &[Value], values: &Values, types: &Types) -> Option<Displacement> {
        let base = args.first().map(|&base| values.ty(base)).filter(|ty| ty.is_pointer())?;
        Some(match op {
            Op::Index => Displacement::Elements { count: args[1], size: types.size(base.pointee()) as i64 },
            Op::Field(index) => Displacement::Bytes(types.field(base.pointee(), index).offset as i64),
            Op::View(bytes) => Displacement::Bytes(bytes.into()),
            Op::Decay | Op::Convert => Displacement::Bytes(0),
            Op::Displace | Op::Redirect(_) => Displacement::Unknown,
            _ => return None,
        })
    }

    /// In bytes.
    pub fn constant(self, values: &Values) -> Option<i64> {
        match self {
            Displacement::Bytes(bytes) => Some(bytes),
            Displacement::Elements { count, size } => Some(values.as_int(count)?.wrapping_mul(size)),
            Displacement::Unknown => None,
        }
    }
}

/// Visits each value that a choice, a branch or a loop passes on unchanged, with the value that it becomes.
/// A carried value comes first from its initial value, and then from the next iteration's.
pub(crate) fn for_each_copy(inst: &Inst, mut visit: impl FnMut(Value, Value)) {
    let mut pass =
        |from: &[Value], to: &[Value]| from.iter().zip(to).for_each(|(&from, &to)| visit(from, to));
    match inst.op {
        Op::Select => inst.args[1..].chunks(1).for_each(|choice| pass(choice, &inst.results)),
        Op::If => inst.blocks.iter().for_each(|arm| pass(&arm.yields, &inst.results)),
        op if op.is_loop() => {
            pass(inst.initial(), inst.carried());
            pass(inst.yielded(&inst.blocks[0]), inst.carried());
            pass(inst.carried(), &inst.results);
        }
        _ => {}
    }
}

/// How the values of a function, finished or not, were made.
pub trait Definitions {
    fn definition(&self, value: Value) -> Option<(Op, &[Value])>;
    fn values(&self) -> &Values;
    fn types(&self) -> &Types;

    /// The pointer that an address is one step from.
    fn base(&self, address: Value) -> Option<(Value, Displacement)> {
        let (op, args) = self.definition(address)?;
        Displacement::of(op, args, self.values(), self.types()).map(|step| (args[0], step))
    }

    /// The pointer that an address is derived from, and the distance in bytes if that is constant.
    fn root(&self, mut address: Value) -> (Value, Option<i64>) {
        let mut offset = Some(0);
        while let Some((base, step)) = self.base(address) {
            offset = offset.zip(step.constant(self.values())).map(|(offset, step)| step.wrapping_add(offset));
            address = base;
        }
        (address, offset)
    }

    fn is_local(&self, root: Value) -> bool {
        matches!(self.definition(root), Some((Op::Local { .. }, _)))
    }

    /// Whether it is storage that this function has just obtained.
    fn is_fresh(&self, root: Value) -> bool {
        self.definition(root).is_some_and(|(op, _)| obtains_block(op))
    }
}

/// One that grows a block may leave it where it was.
pub(crate) fn obtains_block(op: Op) -> bool {
    op.effects().allocates && op.effects().reads == Touched::Nothing
}

impl Definitions for Builder<'_> {
    fn definition(&self, value: Value) -> Option<(Op, &[Value])> {
        Builder::definition(self, value)
    }

    fn values(&self) -> &Values {
        &self.values
    }

    fn types(&self) -> &Types {
        Builder::types(self)
    }
}

impl<D: Definitions> Definitions for &D {
    fn definition(&self, value: Value) -> Option<(Op, &[Value])> {
        D::definition(self, value)
    }

    fn values(&self) -> &Values {
        D::values(self)
    }

    fn types(&self) -> &Types {
        D::types(self)
    }
}

/// The definitions of a finished function.
pub struct Finished<'a> {
    pub function: &'a Function,
    pub insts: FxHashMap<Value, &'a Inst>,
    pub types: &'a Types,
}

impl<'a> Finished<'a> {
    pub fn new(module: &'a Module, function: &'a Function) -> Finished<'a> {
        Finished { function, insts: function.definitions(), types: &module.types }
    }
}

impl Definitions for Finished<'_> {
    fn definition(&self, value: Value) -> Option<(Op, &[Value])> {
        self.insts.get(&value).map(|inst| (inst.op, inst.args.as_slice()))
    }

    fn values(&self) -> &Values {
        &self.function.values
    }

    fn types(&self) -> &Types {
        self.types
    }
}
