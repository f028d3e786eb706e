//! The requests that the differentiated code executes.

use gradsmith_ir::*;

use super::tables::Translation;
use super::{containers, requests};
use crate::link::Linked;

/// One that cannot be read is an error of its own, and is left as a call with no body.
pub(super) fn find(linked: &Linked, module: &Module, translations: &[Translation]) -> Vec<Nested> {
    let nested = |execute: DeclId| {
        let defined = linked.entity(execute).defined;
        let source = linked.function(defined).executes.as_ref()?;
        let (target, at) = (source.targets.first()?, translations[defined.0].spot(source.at));
        let function = linked.id((defined.0, target.function));
        let Request { parameters, name, recipe, .. } =
            requests::read(source, Some(target), function, linked, module, at).ok()?;
        let all = module.declarations[function].all_parameters();
        let is_plain = |&index: &usize| {
            !containers::has_nodes(&module.types, all[index].ty)
                && target.copies.iter().all(|own| own.0 != index)
        };
        let recipe = Recipe { is_nested: true, is_checked: false, ..recipe };
        parameters.iter().all(is_plain).then_some(Nested { execute, function, parameters, name, recipe })
    };
    module.declarations.keys().take(linked.entities.len()).filter_map(nested).collect()
}

/// What rules and stand-ins must be ready for.
pub(super) fn deepest(recipe: &Recipe) -> DerivativeSpec {
    let order = recipe
        .nested
        .iter()
        .map(|own| own.recipe.spec.degree() as u8)
        .fold(recipe.spec.order, u8::saturating_add);
    DerivativeSpec { order, ..recipe.spec }
}
