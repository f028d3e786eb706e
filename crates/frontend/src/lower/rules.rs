//! Decides which functions a custom rule, an annotation or central differences stand in for.

use std::collections::BTreeSet;

use gradsmith_ir::*;

use super::tables::Translation;
use crate::link::{FunctionRef, Linked};
use crate::tree::Match;

pub(super) fn apply(
    linked: &Linked,
    module: &mut Module,
    translations: &[Translation],
    spec: DerivativeSpec,
    numerical: &BTreeSet<String>,
) {
    for id in module.declarations.keys().collect::<Vec<_>>() {
        let chooser = Chooser { linked, module, translations, id };
        let Some(mut missing) = chooser.choose(spec, numerical).transpose() else { continue };
        if let Ok(Rule::Pushforward(first) | Rule::Pullback { forward: RuleForward::Given(first), .. }) =
            missing
        {
            pass_objects_as_copies(&mut module.declarations[first]);
        }
        if let Ok(Rule::Pullback { pullback: Some(pullback), .. }) = missing {
            pass_objects_as_copies(&mut module.declarations[pullback]);
        }
        if let Ok(Rule::Pullback { forward, pullback, state, .. }) = &mut missing {
            let given = if let RuleForward::Given(rule) = *forward { Some(rule) } else { None };
            *state = given.into_iter().chain(*pullback).find_map(|rule| declare_state(module, rule));
        }
        module.declarations[id].body = Err(missing.map_or_else(|unusable| unusable, Missing::Replaced));
    }
}

/// The constructor and the destructor of the rule's `pullback_state`, if it takes one.
fn declare_state(module: &mut Module, rule: DeclId) -> Option<[DeclId; 2]> {
    let rule = &module.declarations[rule];
    let member = Declaration {
        this: Some(rule.state(&module.types)?),
        parameters: Vec::new(),
        result: Parameter { name: String::new(), ty: Ty::VOID, passing: Passing::Value },
        symbol: None,
        body: Err(Missing::Definition),
        ..rule.clone()
    };
    let syntaxes = [CallSyntax::Constructor, CallSyntax::Destructor];
    Some(syntaxes.map(|syntax| module.declarations.push(Declaration { syntax, ..member.clone() })))
}

/// What a rule takes by value is still needed afterwards, so it must not be moved from.
fn pass_objects_as_copies(rule: &mut Declaration) {
    for parameter in rule.parameters.iter_mut().filter(|parameter| parameter.passing == Passing::Object) {
        parameter.passing = Passing::Reference;
    }
}

struct Chooser<'a> {
    linked: &'a Linked,
    module: &'a Module,
    translations: &'a [Translation],
    id: DeclId,
}

impl Chooser<'_> {
    fn choose(&self, spec: DerivativeSpec, numerical: &BTreeSet<String>) -> Result<Option<Rule>, Missing> {
        let (entity, declaration) = (self.linked.entity(self.id), &self.module.declarations[self.id]);
        let views = [entity.declared, entity.defined];
        if let Some(part) = declaration.part {
            return Ok(matches!(part, Part::Routine { .. } | Part::Message(_)).then_some(Rule::Constant));
        }
        if self.linked.is_annotated(self.id) {
            return Ok((declaration.syntax != CallSyntax::Unreachable).then_some(Rule::Constant));
        }
        self.require_first_rule(views, spec)?;
        let has_body = self.linked.function(entity.defined).body.is_some();
        let is_of_numbers = declaration.result.passing == Passing::Value
            && declaration.result.ty.is_float()
            && declaration.this.is_none()
            && declaration
                .parameters
                .iter()
                .all(|parameter| !parameter.ty.is_pointer() || is_constant_number(parameter));
        let Some((source, rules)) =
            views.iter().find_map(|&view| Some((view.0, self.linked.function(view).rule.as_ref()?)))
        else {
            self.require_no_hidden_rule(views)?;
            let is_allowed =
                !has_body && declaration.symbol.as_ref().is_some_and(|symbol| numerical.contains(symbol));
            return Ok((is_allowed && is_of_numbers).then_some(Rule::Numerical));
        };
        // The rules of a pushforward are for higher orders.
        let is_unused = declaration.name.ends_with("_pushforward") && !spec.is_higher_order();
        let found = |rule: &Option<Match>| match rule {
            None => Ok(None),
            Some(Match::Mismatch { .. }) if is_unused => Ok(None),
            Some(Match::Found(index)) => self.callable(self.linked.id((source, *index))).map(Some),
            Some(Match::Mismatch { expected, at }) => Err(Missing::UnusableRule {
                problem: format!(
                    "no custom derivative of `{}` has the signature that it needs",
                    declaration.qualified_name
                ),
                help: format!("declare it as `{expected}`"),
                at: Some(self.translations[source].spot(*at)),
            }),
        };
        // `vector_mode` is forward mode to the user, who may have written only that rule.
        let prefers_pushforward =
            spec.interface == Interface::Vector && is_of_numbers && rules.pushforward.is_some();
        // The second sweep of a Hessian transposes the pushforwards that the first has called.
        let is_transposed = spec.is_of_hessian() && declaration.name.ends_with("_pushforward");
        let rule = if (spec.order > 0 && !is_transposed) || prefers_pushforward {
            found(&rules.pushforward)?.map(Rule::Pushforward)
        } else {
            let forward = match found(&rules.reverse_forw)? {
                None => RuleForward::Original,
                Some(_) if rules.is_elidable => RuleForward::OriginalTwice,
                Some(given) => RuleForward::Given(given),
            };
            match found(&rules.pullback)? {
                None if is_of_numbers && (declaration.parameters.len() == 1 || !has_body) => {
                    found(&rules.pushforward)?.map(Rule::Pushforward)
                }
                None if forward == RuleForward::Original
                    || (has_body && !declaration.result.ty.is_pointer()) =>
                {
                    None
                }
                pullback => Some(Rule::Pullback { forward, pullback, state: None }),
            }
        };
        rule.map(|rule| self.check_result(rule)).transpose()
    }

    fn callable(&self, rule: DeclId) -> Result<DeclId, Missing> {
        let has_name = |id: DeclId| self.module.declarations[id].syntax != CallSyntax::Unreachable;
        if has_name(rule) && has_name(self.id) {
            return Ok(rule);
        }
        Err(self.unusable(
            "as it is private or local, or has such a type",
            "make the function and its types public",
        ))
    }

    fn check_result(&self, rule: Rule) -> Result<Rule, Missing> {
        let (declaration, types) = (&self.module.declarations[self.id], &self.module.types);
        let made = match (declaration.result.passing, &declaration.syntax) {
            (Passing::Object, _) => Some(declaration.result.ty.pointee()),
            (_, CallSyntax::Constructor) => declaration.this.map(Ty::pointee),
            _ => None,
        };
        let holds_pointers = made.is_some_and(|ty| types.contains(ty, &mut Ty::is_pointer));
        let is_plain_call = matches!(rule, Rule::Pullback { forward: RuleForward::Original, .. });
        if holds_pointers && made.and_then(|ty| types.record(ty)).is_some_and(|record| !record.copies_bitwise)
        {
            Err(self.unusable(
                "as the object that it makes owns memory",
                "pass that object by reference, or remove the rule",
            ))
        } else if is_plain_call && (holds_pointers || (made.is_none() && declaration.result.ty.is_pointer()))
        {
            Err(self.unusable(
                "as nothing says which adjoint belongs to the address that it returns",
                "add a `_reverse_forw` rule",
            ))
        } else {
            Ok(rule)
        }
    }

    /// A rule for a pushforward would be ignored if the pushforward were generated.
    fn require_first_rule(&self, views: [FunctionRef; 2], spec: DerivativeSpec) -> Result<(), Missing> {
        if !spec.is_higher_order() {
            return Ok(());
        }
        let second = if spec.is_of_hessian() { "pullback" } else { "pushforward" };
        let first = format!("{}_pushforward", self.linked.function(views[0]).rule_stem);
        let exists = |name: &String| views.iter().any(|view| self.linked.trees[view.0].rules.contains(name));
        if exists(&format!("{first}_{second}")) && !exists(&first) {
            return Err(self.unusable(
                &format!("as `{first}_{second}` is a rule for no function"),
                &format!("write `{first}` too"),
            ));
        }
        Ok(())
    }

    fn require_no_hidden_rule(&self, views: [FunctionRef; 2]) -> Result<(), Missing> {
        let stem = &self.linked.function(views[0]).rule_stem;
        let is_rule = |rule: &String| {
            rule.strip_prefix(stem)
                .is_some_and(|kind| ["_pullback", "_pushforward", "_reverse_forw"].contains(&kind))
        };
        let has_one = |source: SourceId| self.linked.trees[source].rules.iter().any(is_rule);
        let is_shared = self.module.declarations[self.id].symbol.is_some()
            && !(self.module.declarations[self.id].standard
                && self.module.declarations[self.id].this.is_some());
        if is_shared && !views.iter().any(|view| has_one(view.0)) && (0..self.linked.trees.len()).any(has_one)
        {
            return Err(self.unusable(
                "as the source that calls it here does not see the rule",
                "declare the rule in a header, and include that here",
            ));
        }
        Ok(())
    }

    fn unusable(&self, reason: &str, help: &str) -> Missing {
        let name = &self.module.declarations[self.id].qualified_name;
        Missing::UnusableRule {
            problem: format!("cannot apply the custom derivative of `{name}`, {reason}"),
            help: help.into(),
            at: None,
        }
    }
}

fn is_constant_number(parameter: &Parameter) -> bool {
    parameter.passing == Passing::Reference
        && parameter.ty.points_to_const()
        && parameter.ty.pointee().is_float()
}
