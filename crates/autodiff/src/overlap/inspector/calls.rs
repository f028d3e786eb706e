//! The accesses of a function that has a rule, or no definition.

use gradsmith_ir::*;

use super::{Inspector, Known};
use crate::context::Context;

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

    /// A call of the user's own function. If that has no body, its rule shows how long the arrays are.
    pub fn call(&mut self, callee: DeclId, args: &[Known]) {
        if self.context.facts.overlaps.of_rules.contains_key(&callee) {
            self.declared(callee, args);
        } else {
            [false, true].into_iter().for_each(|is_write| self.by_rule(callee, args, is_write));
        }
    }

    /// All that a function with no body reads, or else writes.
    pub fn by_rule(&mut self, callee: DeclId, args: &[Known], is_write: bool) {
        let module = self.context.module;
        let declared = module.declarations[callee].all_parameters();
        let is_constant = |index: usize| {
            declared.get(index).is_some_and(|own| own.ty.is_pointer() && own.ty.points_to_const())
        };
        let args: Vec<Known> =
            (0..).zip(args).map(|(index, arg)| arg.ignored_if(is_write && is_constant(index))).collect();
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
            for (parameter, &arg) in declared.iter().zip(args).filter(|(own, _)| own.ty.is_pointer()) {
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
