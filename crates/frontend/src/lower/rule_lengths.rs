//! Reads the lengths that a function's rules state with `GRADSMITH_LENGTHS`.

use gradsmith_ir::*;

use super::tables::Translation;
use crate::lengths::{self, Owner, stated_length};
use crate::link::Linked;
use crate::parameter_names::{Fault, ParameterNames};
use crate::tree::RuleLengths;

/// Comes after the rules have been chosen. What one of a function's rules states holds for all.
pub(super) fn apply(
    linked: &Linked,
    module: &mut Module,
    translations: &[Translation],
) -> Result<(), Box<Diagnostic>> {
    for (id, entity) in module.declarations.keys().zip(&linked.entities) {
        let mut lengths = Vec::new();
        for view in [entity.declared, entity.defined] {
            for stated in linked.function(view).rule.iter().flat_map(|rules| &rules.lengths) {
                add(stated, &module.declarations[id], &module.types, &mut lengths).map_err(
                    |(message, help)| {
                        let location = module.location(translations[view.0].spot(stated.at));
                        Box::new(Diagnostic { location, message, notes: Vec::new(), help, remedy: None })
                    },
                )?;
            }
        }
        if module.rule(Op::CallOriginal(id)).is_some_and(|rule| rule != Rule::Constant) {
            module.declarations[id].lengths = lengths;
        }
    }
    Ok(())
}

fn add(
    stated: &RuleLengths,
    function: &Declaration,
    types: &Types,
    lengths: &mut Vec<ArrayLength>,
) -> Result<(), Fault> {
    let mut function = function.clone();
    function.parameters.iter_mut().zip(&stated.names).for_each(|(own, name)| own.name.clone_from(name));
    let names =
        ParameterNames { function: &function.name, names: stated.names.iter().map(String::as_str).collect() };
    let mut positions = Vec::new();
    for item in stated.list.split(',').map(str::trim) {
        let (name, selector) = item.split_at(item.find('[').unwrap_or(item.len()));
        let position = names.by_position(name).unwrap_or_else(|| names.by_name(name.trim_end()))?;
        positions.push(position);
        positions.sort_unstable();
        names.check_each_is_listed_once(&positions)?;
        let name = name.trim_end();
        check_array(name, &function.parameters[position], types)?;
        let formula = stated_length(selector)
            .ok_or_else(|| (format!("`{item}` states no length"), format!("write it as in `{name}[:n]`")))?;
        let length = ArrayLength {
            parameter: function.first_declared() + position,
            elements: lengths::read(formula, Owner::Rule, &function, types, &stated.constants)?,
        };
        match lengths.iter().find(|own| own.parameter == length.parameter) {
            None => lengths.push(length),
            Some(earlier) if *earlier == length => {}
            Some(_) => {
                let message = format!("the rules of `{}` state two lengths for `{name}`", function.name);
                return Err((message, "state it once; it holds for all of them".into()));
            }
        }
    }
    Ok(())
}

/// Its elements are copied as bytes, and their numbers are found one by one.
fn check_array(name: &str, parameter: &Parameter, types: &Types) -> Result<(), Fault> {
    let help = "leave it out of the list";
    if !parameter.ty.is_pointer() || parameter.passing != Passing::Value {
        return Err((format!("`{name}` is no pointer, and so takes no length"), help.into()));
    }
    let is_plain = |part: Ty| match types.record(part) {
        Some(record) => record.copies_bitwise && !record.is_union && !record.is_irregular,
        None => part.is_float() || types.integer(part).is_some() || types.array(part).is_some(),
    };
    let element = parameter.ty.pointee();
    if !are_all(element, types, &is_plain) || types.size(element) == 0 {
        let message =
            format!("`{name}` takes no length, as it does not point to numbers or plain structs of them");
        return Err((message, help.into()));
    }
    Ok(())
}

fn are_all(ty: Ty, types: &Types, test: &impl Fn(Ty) -> bool) -> bool {
    let fields = types.record(ty).into_iter().flat_map(|record| &record.fields).map(|field| field.ty);
    let mut parts = fields.chain(types.array(ty).map(|(element, _)| element));
    test(ty) && parts.all(|part| are_all(part, types, test))
}
