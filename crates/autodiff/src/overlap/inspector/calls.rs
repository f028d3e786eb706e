//! The accesses of a function that has a rule, or no definition.

use gradsmith_analysis::Access;
use gradsmith_ir::*;

use super::{Inspector, Known};
use crate::context::Context;

/// An argument whose length is stated.
#[derive(Clone, Copy)]
struct Array {
    start: Known,
    /// None if they cannot be told ahead.
    bytes: Option<Value>,
    is_constant: bool,
}

impl Inspector<'_, '_> {
    /// Inspects a rule or a function that has one.
    pub fn declared(&mut self, function: DeclId, args: &[Known]) {
        let Context { instances, facts, .. } = self.context;
        let body = instances.of_rules.get(&function).zip(facts.overlaps.of_rules.get(&function));
        match body {
            Some((instances, accesses)) => self.body(instances, accesses, args),
            None => self.opaque_call(function, args),
        }
    }

    /// A call of the user's own function. If that has no body, its rule states or shows how long the arrays are.
    pub fn call(&mut self, callee: DeclId, args: &[Known]) {
        let arrays = self.arrays(callee, args);
        self.touch_arrays(&arrays, false);
        if self.context.facts.overlaps.of_rules.contains_key(&callee) {
            self.declared(callee, args);
        } else {
            [false, true].into_iter().for_each(|is_write| self.shown_by_rule(callee, args, is_write));
        }
        self.touch_arrays(&arrays, true);
    }

    /// The arrays with stated lengths that a function reads, or else writes.
    pub fn by_lengths(&mut self, callee: DeclId, args: &[Known], is_write: bool) {
        let arrays = self.arrays(callee, args);
        self.touch_arrays(&arrays, is_write);
    }

    /// All that a function with no body reads, or else writes.
    pub fn by_rule(&mut self, callee: DeclId, args: &[Known], is_write: bool) {
        self.by_lengths(callee, args, is_write);
        self.shown_by_rule(callee, args, is_write);
    }

    /// That, for the arguments with no stated length.
    fn shown_by_rule(&mut self, callee: DeclId, args: &[Known], is_write: bool) {
        let module = self.context.module;
        let declared = module.declarations[callee].all_parameters();
        let is_stated = |index| {
            module.declarations[callee].length_of(index).is_some()
                && module.types.reaches_float(declared[index].ty)
        };
        let is_constant = |index: usize| {
            declared.get(index).is_some_and(|own| own.ty.is_pointer() && own.ty.points_to_const())
        };
        let args: Vec<Known> = (0..)
            .zip(args)
            .map(|(index, arg)| arg.ignored_if(is_stated(index) || (is_write && is_constant(index))))
            .collect();
        let before = self.reported_as.replace(is_write);
        match module.rule(Op::CallOriginal(callee)).and_then(Rule::derivative) {
            Some(rule) => self.declared(rule, &rule_arguments(module, callee, rule, &args, &args)),
            None => self.opaque_call(callee, &args),
        }
        self.reported_as = before;
    }

    pub(super) fn opaque_call(&mut self, callee: DeclId, args: &[Known]) {
        let module = self.context.module;
        let declared = module.declarations[callee].all_parameters();
        for is_write in [false, true] {
            self.by_lengths(callee, args, is_write);
            for (index, (parameter, &arg)) in declared.iter().zip(args).enumerate() {
                if !parameter.ty.is_pointer() || module.declarations[callee].length_of(index).is_some() {
                    continue;
                }
                let pointee = parameter.ty.pointee();
                if module.types.contains(pointee, &mut Ty::is_float)
                    && !(is_write && parameter.ty.points_to_const())
                {
                    self.gaps.is_opaque |= !arg.is_ignored;
                    let bytes = self.b.int(Ty::SIZE, module.types.size(pointee) as i64);
                    self.touch(arg, Some(bytes), is_write);
                }
            }
        }
    }

    fn arrays(&mut self, callee: DeclId, args: &[Known]) -> Vec<Array> {
        let (module, mut arrays) = (self.context.module, Vec::new());
        let declared = module.declarations[callee].all_parameters();
        for ArrayLength { parameter, elements } in &module.declarations[callee].lengths {
            let (start, ty) = (args[*parameter], declared[*parameter].ty);
            if start.is_ignored || !module.types.reaches_float(ty) {
                continue;
            }
            let bytes = self.count(elements, args).zip(start.root).map(|(count, root)| {
                let b = &mut *self.b;
                // The call itself stops at a negative length.
                let (zero, is_given) = (b.int(Ty::LONG, 0), b.convert(root.base, Ty::BOOL));
                let is_positive = b.compare(Comparison::Gt, count, zero);
                let is_any = b.binary(BinaryOp::And, is_given, is_positive);
                let count = b.select(is_any, count, zero);
                let count = b.convert(count, Ty::SIZE);
                b.with_number(BinaryOp::Mul, count, module.types.size(ty.pointee()) as i64)
            });
            arrays.push(Array { start, bytes, is_constant: ty.points_to_const() });
        }
        arrays
    }

    fn count(&mut self, elements: &Formula, args: &[Known]) -> Option<Value> {
        let mut values = vec![self.b.int(Ty::LONG, 0); args.len()];
        for index in elements.parameters() {
            let (arg, value) = (args[index], args[index].value?);
            let ty = self.b.ty(value);
            if ty.is_pointer() && !self.can_read_ahead(arg, value) {
                return None;
            }
            self.irregular |= arg.varies;
            values[index] = value;
        }
        Some(elements.build(self.b, &values))
    }

    fn can_read_ahead(&self, holder: Known, address: Value) -> bool {
        holder.root.is_some()
            && !holder.may_be_own
            && !self.written.overlaps(Access::of(self.b.ty(address).pointee(), self.b.types()))
            && (!self.may_trap() || self.is_always_there(address))
    }

    fn touch_arrays(&mut self, arrays: &[Array], is_write: bool) {
        for array in arrays.iter().filter(|own| !(is_write && own.is_constant)) {
            self.touch(array.start, array.bytes, is_write);
        }
    }
}

/// The arguments of a pushforward or a pullback, from those of its function and their shadows.
pub(in crate::overlap) fn rule_arguments(
    module: &Module,
    callee: DeclId,
    rule: DeclId,
    args: &[Known],
    shadows: &[Known],
) -> Vec<Known> {
    let (function, rule) = (&module.declarations[callee], &module.declarations[rule]);
    let (made, declared, own) =
        (usize::from(function.makes_object()), function.all_parameters(), rule.all_parameters());
    let count = declared.len() - made;
    let is_tagged = function.syntax == CallSyntax::Constructor && rule.makes_object();
    let first = rule.first_declared() + usize::from(is_tagged);
    let first_shadow = own.len() - count - usize::from(rule.state(&module.types).is_some());
    let mut given = vec![Known::IGNORED; own.len()];
    for (start, source) in [(first, args), (first_shadow, shadows)] {
        for (index, (theirs, &known)) in (start..).zip(declared.iter().zip(source).skip(made)) {
            if own[index].ty.unqualified() == theirs.ty.unqualified() {
                given[index] = known;
            }
        }
    }
    given
}
