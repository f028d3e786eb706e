//! What the types alone say: the kinds of scalar that an instruction or a whole function may write.

use gradsmith_ir::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::access::Access;
use crate::definitions::{Definitions, Finished, obtains_block};

/// What each function may write. One that has not been summarised may write anything.
#[derive(Default)]
pub struct CallEffects(FxHashMap<FuncId, Access>);

impl CallEffects {
    pub(super) fn unknown() -> &'static CallEffects {
        static UNKNOWN: CallEffects = CallEffects(FxHashMap::with_hasher(FxBuildHasher));
        &UNKNOWN
    }

    pub fn of(&self, id: FuncId) -> Access {
        self.0.get(&id).copied().unwrap_or(Access::ALL)
    }

    pub fn summarise(&mut self, module: &Module, id: FuncId, function: &Function) {
        let definitions = Finished::new(module, function);
        let by_type = TypeAliasing::new(module, function, self);
        let moves = module.declarations[function.origin].moved_objects(&module.types).next().is_some();
        let mut written = if moves { Access::ALL } else { Access::NONE };
        function.body.walk(&mut |inst| {
            let is_private = inst.op == Op::Store && definitions.is_local(definitions.root(inst.args[0]).0);
            if !is_private {
                written = written.with(by_type.writes(inst, &function.values));
            }
        });
        self.0.insert(id, written);
    }
}

#[derive(Clone, Copy)]
pub struct TypeAliasing<'a> {
    pub(super) module: &'a Module,
    effects: &'a CallEffects,
    /// The function views memory as more than one type, so types prove nothing.
    reinterprets: bool,
}

impl<'a> TypeAliasing<'a> {
    pub fn new(module: &'a Module, function: &Function, effects: &'a CallEffects) -> TypeAliasing<'a> {
        let values = &function.values;
        // For each block of raw bytes: the type that it is first viewed as.
        let mut viewed_as = FxHashMap::default();
        let reinterprets = function.body.any(|inst| match inst.op {
            op if obtains_block(op) && values.ty(inst.result()).pointee() == Ty::VOID => {
                viewed_as.insert(inst.result(), None);
                false
            }
            Op::Convert if values.ty(inst.result()).is_pointer() => {
                let view = values.ty(inst.result()).unqualified();
                let is_first_view =
                    viewed_as.get_mut(&inst.args[0]).is_some_and(|first| *first.get_or_insert(view) == view);
                view.pointee() != Ty::VOID && !is_first_view
            }
            Op::Field(_) => {
                module.types.record(values.ty(inst.args[0]).pointee()).is_some_and(|record| record.is_union)
            }
            _ => false,
        });
        TypeAliasing { module, effects, reinterprets: reinterprets || module.types.any_types_may_alias }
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
        match (inst.op.effects().writes, inst.op) {
            (Touched::Nothing, _) => Access::NONE,
            (Touched::Scalar(position), _) => self.access(inst.args[position], values),
            (_, Op::Call(callee)) => self.effects.of(callee),
            (_, Op::CallOriginal(callee)) => {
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
            (Touched::Within(_) | Touched::Anything, _) => Access::ALL,
        }
    }
}
