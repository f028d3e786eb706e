//! Whether two accesses of one function may touch the same memory. Every pass asks here.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::by_type::{CallEffects, TypeAliasing};
use super::origins::Origins;
use crate::access::Access;
use crate::definitions::{Definitions, Finished};

/// Two accesses are apart if their offsets from one root differ, or their types do, or their origins do.
pub struct Aliasing<'a, D = Finished<'a>> {
    pub origins: Origins<'a, D>,
    by_type: TypeAliasing<'a>,
    derivative: Option<Derivative<'a>>,
}

/// The parameters of a finished derivative. No adjoint overlaps an argument of the original's.
struct Derivative<'a> {
    arguments: &'a [Value],
    adjoints: &'a [Value],
}

impl<'a> Aliasing<'a> {
    pub fn new(module: &'a Module, function: &'a Function, effects: &'a CallEffects) -> Aliasing<'a> {
        let by_type = TypeAliasing::new(module, function, effects);
        Aliasing { origins: Origins::new(module, function), by_type, derivative: None }
    }

    /// For code that is not differentiated again. `is_entry` says that it is the function that the user calls.
    pub fn in_derivative(module: &'a Module, function: &'a Function, is_entry: bool) -> Aliasing<'a> {
        let params = &function.body.params;
        let given =
            if is_entry { module.declarations[function.origin].all_parameters().len() } else { params.len() };
        let (arguments, adjoints) = params.split_at(given);
        let derivative = Some(Derivative { arguments, adjoints });
        Aliasing { derivative, ..Aliasing::new(module, function, CallEffects::unknown()) }
    }
}

impl<'a, D: Definitions> Aliasing<'a, D> {
    /// For a function under construction. `by_type` is that of the function that it is a rewrite of.
    pub fn so_far(definitions: D, params: &'a [Value], by_type: TypeAliasing<'a>) -> Self {
        Aliasing { origins: Origins::so_far(definitions, params), by_type, derivative: None }
    }

    pub fn module(&self) -> &'a Module {
        self.by_type.module
    }

    /// Whether two pointers that are in scope together lead into different objects, however far they are moved.
    pub fn are_apart(&self, one: Value, other: Value) -> bool {
        self.never_meet(one, other) || self.origins.take_turns(one, other)
    }

    /// Whether the scalars at two addresses that are in scope together may share bytes.
    pub fn may_overlap(&self, one: Value, other: Value) -> bool {
        self.overlap(one, other, &FxHashSet::default())
    }

    /// Whether two addresses are equal, if that can be told.
    /// A block on the heap may be null, or lie where a freed one did.
    pub fn are_equal(&self, one: Value, other: Value) -> Option<bool> {
        let definitions = &self.origins.definitions;
        let ((root, offset), (other_root, other_offset)) = (definitions.root(one), definitions.root(other));
        if root == other_root {
            return Some(offset? == other_offset?);
        }
        let differs = |local, other| {
            definitions.is_local(local)
                && (definitions.is_local(other) || definitions.values().is_constant(other))
        };
        (differs(root, other_root) || differs(other_root, root)).then_some(false)
    }

    /// Whether the instruction itself may change what a load from `address` gives.
    pub fn clobbers(&self, inst: &Inst, address: Value) -> bool {
        self.clobbers_in_loop(inst, address, &FxHashSet::default())
    }

    /// The same, where the two may belong to different iterations of a loop that defines the values `inside`.
    pub fn clobbers_in_loop(&self, inst: &Inst, address: Value, inside: &FxHashSet<Value>) -> bool {
        let values = self.origins.definitions.values();
        match inst.op.effects().writes {
            Touched::Scalar(position) => {
                let written = inst.args[position];
                self.overlap(written, address, inside) && !self.spares_other_types(inst.op, written, address)
            }
            _ => self.by_type.writes(inst, values).overlaps(self.by_type.access(address, values)),
        }
    }

    fn overlap(&self, one: Value, other: Value, varying: &FxHashSet<Value>) -> bool {
        let (origins, definitions) = (&self.origins, &self.origins.definitions);
        let values = definitions.values();
        let ((root, offset), (other_root, other_offset)) = (definitions.root(one), definitions.root(other));
        if let (Some(offset), Some(other_offset)) = (offset, other_offset)
            && root == other_root
            && !varying.contains(&root)
        {
            let size = |address| definitions.types().size(values.ty(address).pointee()) as i64;
            return offset < other_offset + size(other) && other_offset < offset + size(one);
        }
        self.by_type.access(one, values).overlaps(self.by_type.access(other, values))
            && !self.never_meet(root, other_root)
            && (!origins.take_turns(root, other_root) || varying.contains(&origins.of(root)))
    }

    fn never_meet(&self, one: Value, other: Value) -> bool {
        self.origins.never_meet(one, other, |one, other| {
            self.derivative
                .as_ref()
                .is_some_and(|own| own.adjoints.contains(&one) && own.arguments.contains(&other))
        })
    }

    /// A derivative casts pointers of its own accord, which hides nothing. Only a copy of bytes views its numbers as
    /// another type, and that through the same origin.
    fn spares_other_types(&self, write: Op, target: Value, address: Value) -> bool {
        let (values, types) = (self.origins.definitions.values(), self.origins.definitions.types());
        let [written, read] = [target, address].map(|address| values.ty(address).pointee());
        let is_on_tape =
            |origin| matches!(self.origins.definitions.definition(origin), Some((Op::Reserve, _)));
        let may_be_users = || {
            matches!(write, Op::Store | Op::ATOMIC_ADD)
                && !self.origins.all(target).into_iter().all(is_on_tape)
        };
        let may_be_viewed = types.any_types_may_alias || Access::of(read, types) == Access::ALL;
        self.derivative.is_some()
            && written.is_float()
            && written != read
            && !(may_be_viewed && may_be_users())
            && self.origins.all_pairs(target, address, |one, other| one != other)
    }
}
