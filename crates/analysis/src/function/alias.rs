//! Whether two accesses in one function may touch the same memory.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

/// How the values of a function, finished or not, were made.
pub trait Definitions {
    fn definition(&self, value: Value) -> Option<(Op, &[Value])>;
    fn values(&self) -> &Values;
    fn types(&self) -> &Types;

    /// The pointer that an address is derived from, and the distance in bytes if that is constant.
    fn root(&self, mut address: Value) -> (Value, Option<i64>) {
        let mut offset = Some(0);
        while let Some((op, args)) = self.definition(address) {
            let Some(&base) = args.first().filter(|&&base| self.values().ty(base).is_pointer()) else {
                break;
            };
            let pointee = self.values().ty(base).pointee();
            let step = match op {
                Op::Index => self
                    .values()
                    .as_int(args[1])
                    .map(|count| count.wrapping_mul(self.types().size(pointee) as i64)),
                Op::Field(index) => Some(self.types().field(pointee, index).offset as i64),
                Op::Decay | Op::Convert => Some(0),
                Op::View(bytes) => Some(bytes.into()),
                Op::VirtualBase | Op::Redirect(_) => None,
                _ => break,
            };
            offset = offset.zip(step).map(|(offset, step)| step.wrapping_add(offset));
            address = base;
        }
        (address, offset)
    }

    fn is_local(&self, root: Value) -> bool {
        matches!(self.definition(root), Some((Op::Local { .. }, _)))
    }

    /// Whether it is storage that this function has just obtained.
    fn is_fresh(&self, root: Value) -> bool {
        matches!(
            self.definition(root),
            Some((Op::Local { .. } | Op::Allocate(_) | Op::Reserve | Op::Array(_), _))
        )
    }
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

/// A set of kinds of scalar. As in C++, one kind is not read as another, and bytes may be anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access(u8);

impl Access {
    pub const NONE: Access = Access(0);
    pub const FLOATS: Access = Access(0b111);
    pub const POINTER: Access = Access(0b1000);
    pub const ALL: Access = Access(!0);

    pub fn of(ty: Ty, types: &Types) -> Access {
        match (ty, types.size(ty)) {
            (Ty::FLOAT, _) => Access(1),
            (Ty::DOUBLE, _) => Access(2),
            (Ty::LONG_DOUBLE, _) => Access(4),
            _ if ty.is_pointer() => Access::POINTER,
            (Ty::BOOL, _) | (_, 2) => Access(16),
            (_, 4) => Access(32),
            (_, 8) => Access(64),
            _ => Access::ALL,
        }
    }

    pub fn overlaps(self, other: Access) -> bool {
        self.0 & other.0 != 0
    }

    pub fn with(self, other: Access) -> Access {
        Access(self.0 | other.0)
    }

    pub fn without(self, other: Access) -> Access {
        Access(self.0 & !other.0)
    }
}

/// What each function may write. One that has not been summarised may write anything.
#[derive(Default)]
pub struct CallEffects(FxHashMap<FuncId, Access>);

impl CallEffects {
    pub fn summarise(&mut self, module: &Module, id: FuncId, function: &Function) {
        let definitions = Finished::new(module, function);
        let aliasing = Aliasing::new(module, function, self);
        let moves = module.declarations[function.origin].moved_objects(&module.types).next().is_some();
        let mut written = if moves { Access::ALL } else { Access::NONE };
        function.body.walk(&mut |inst| {
            let is_private = inst.op == Op::Store && definitions.is_local(definitions.root(inst.args[0]).0);
            if !is_private {
                written = written.with(aliasing.writes(inst, &function.values));
            }
        });
        self.0.insert(id, written);
    }
}

pub struct Aliasing<'a> {
    module: &'a Module,
    effects: &'a CallEffects,
    /// The function views memory as more than one type, so types prove nothing.
    reinterprets: bool,
}

impl<'a> Aliasing<'a> {
    pub fn new(module: &'a Module, function: &Function, effects: &'a CallEffects) -> Aliasing<'a> {
        let (values, definitions) = (&function.values, Finished::new(module, function));
        let mut viewed_as = FxHashMap::default();
        let reinterprets = function.body.any(|inst| match inst.op {
            Op::Convert if values.ty(inst.result()).is_pointer() => {
                let view = values.ty(inst.result()).unqualified();
                let is_first_view = definitions.is_fresh(inst.args[0])
                    && values.ty(inst.args[0]).pointee() == Ty::VOID
                    && *viewed_as.entry(inst.args[0]).or_insert(view) == view;
                view.pointee() != Ty::VOID && !is_first_view
            }
            Op::Field(_) => {
                module.types.record(values.ty(inst.args[0]).pointee()).is_some_and(|record| record.is_union)
            }
            _ => false,
        });
        Aliasing { module, effects, reinterprets: reinterprets || module.types.any_types_may_alias }
    }

    pub fn access(&self, address: Value, values: &Values) -> Access {
        if self.reinterprets {
            Access::ALL
        } else {
            Access::of(values.ty(address).pointee(), &self.module.types)
        }
    }

    /// The kinds of scalar that the instruction itself may write.
    pub fn writes(&self, inst: &Inst, values: &Values) -> Access {
        match inst.op {
            Op::Store | Op::Accumulate | Op::ATOMIC_ADD | Op::ADD_SHARED => self.access(inst.args[0], values),
            Op::Sync(SyncOp::TakeAdjoint) => Access::FLOATS,
            op if op.synchronises() => Access::ALL,
            Op::Gpu(GpuOp::Copy | GpuOp::Fill | GpuOp::AddOverThreads) | Op::Runtime { .. } => Access::ALL,
            Op::Call(callee) => self.effects.0.get(&callee).copied().unwrap_or(Access::ALL),
            Op::CallOriginal(callee) => {
                let callee = &self.module.declarations[callee];
                let only_reads = |&arg: &Value| {
                    !values.ty(arg).is_pointer() || matches!(values.constant(arg), Some(Const::String(_)))
                };
                if callee.never_returns || (callee.effect.is_confined() && inst.args.iter().all(only_reads)) {
                    Access::NONE
                } else {
                    Access::ALL
                }
            }
            Op::CallVirtual(_) | Op::CallIndirect(_) | Op::CopyBytes { .. } | Op::FillBytes => Access::ALL,
            Op::Notes(NoteOp::Rewind | NoteOp::Finish) => Access::ALL,
            // The destructor must look at memory as the exception finds it.
            Op::Guard => Access::ALL,
            _ => Access::NONE,
        }
    }

    /// Whether the instruction itself may change what a load from `address` gives.
    pub fn clobbers(
        &self,
        inst: &Inst,
        address: Value,
        definitions: &impl Definitions,
        params: &[Value],
    ) -> bool {
        let values = definitions.values();
        match inst.op {
            Op::Store | Op::Accumulate | Op::ATOMIC_ADD | Op::ADD_SHARED => {
                self.may_overlap(address, inst.args[0], definitions, params)
            }
            _ => self.writes(inst, values).overlaps(self.access(address, values)),
        }
    }

    pub fn may_overlap(
        &self,
        one: Value,
        other: Value,
        definitions: &impl Definitions,
        params: &[Value],
    ) -> bool {
        let values = definitions.values();
        let ((root, offset), (other_root, other_offset)) = (definitions.root(one), definitions.root(other));
        if root == other_root {
            let size = |address| self.module.types.size(values.ty(address).pointee()) as i64;
            if let Some((offset, other_offset)) = offset.zip(other_offset) {
                return offset < other_offset + size(other) && other_offset < offset + size(one);
            }
        } else {
            let is_known =
                |root| definitions.is_fresh(root) || values.is_constant(root) || params.contains(&root);
            if is_known(root)
                && is_known(other_root)
                && (definitions.is_fresh(root) || definitions.is_fresh(other_root))
            {
                return false;
            }
        }
        self.access(one, values).overlaps(self.access(other, values))
    }
}
