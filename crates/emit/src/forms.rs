//! What each kind of derivative takes after the original's arguments.

use gradsmith_ir::*;

use crate::containers::container_table;
use crate::literals::string_literal;
use crate::reach::constant_reaches;
use crate::spelling::Speller;

/// Whether that is one list of addresses.
pub(crate) fn takes_list(spec: DerivativeSpec) -> bool {
    matches!(spec.interface, Interface::List | Interface::Vector)
}

/// The definition of `slots`, its list of `gradsmith::AdjointSlot`s, and of what that refers to.
pub(crate) fn slots(speller: &Speller, request: &Request, function: &Function) -> String {
    let (spec, declaration) = (request.recipe.spec, &speller.module.declarations[request.function]);
    let (declared, uses) = (declaration.all_parameters(), function.body.count_uses());
    let extra = &function.body.params[declared.len()..];
    let slot = |index: usize, name: &str, ty: Ty, is_used: bool, rest: &str| {
        format!(
            "{{{index}, {}, kind_of<{}>(), {is_used}{rest}}}, ",
            string_literal(name.as_bytes()),
            speller.ty(ty)
        )
    };
    let (types, mut slots, mut tables) = (&speller.module.types, String::new(), String::new());
    let reaches = constant_reaches(types, function, extra);
    for (position, &param) in extra.iter().enumerate() {
        let (ty, listed) = (function.values.ty(param), &request.parameters);
        slots += &match spec.directions {
            Directions::Columns(Matrix::JacobianByOutput) => continue,
            Directions::Columns(matrix) if matrix.is_sparse() && position != 1 => continue,
            Directions::Columns(matrix) => {
                let name = match matrix {
                    Matrix::JacobianByInput => &declared[request.recipe.inputs[position].parameter].name,
                    Matrix::Hessian { .. } => "hessian",
                    _ => "values",
                };
                slot(0, name, ty, true, ", 0, 0, -1, nullptr, true")
            }
            _ if spec.takes_weight && position == listed.len() => {
                slot(0, "weight", ty, true, &format!(", 0, {}, 0, nullptr, true", types.size(ty.pointee())))
            }
            Directions::None | Directions::Picked | Directions::Given => {
                let index = listed[position % listed.len()];
                let Parameter { ref name, ty: own, passing } = declared[index];
                let is_needed =
                    types.reaches_float(own) || (spec.interface == Interface::Adjoints && own.is_pointer());
                let is_integer = spec.interface == Interface::Adjoints && types.integer(own).is_some();
                let length = if is_integer { types.size(own) } else { 0 };
                // An array behind a pointer may be empty.
                let is_array = own.is_pointer() && passing == Passing::Value;
                let bytes = if is_array { 0 } else { types.size(ty.pointee()) };
                let is_stated = request
                    .recipe
                    .inputs
                    .iter()
                    .any(|own| own.parameter == index && own.length != Length::ONE);
                let reach = reaches.get(&param).copied().filter(|_| !is_stated).unwrap_or(-1);
                let containers = container_table(types, ty.pointee()).map_or("nullptr".into(), |table| {
                    tables +=
                        &format!("  static constexpr Container containers_{position}[] = {{{table}}};\n");
                    format!("containers_{position}")
                });
                slot(
                    index,
                    name,
                    ty,
                    is_needed && uses[param] > 0,
                    &format!(", {length}, {bytes}, {reach}, {containers}, false, {is_stated}"),
                )
            }
        };
    }
    for (index, own) in declared.iter().enumerate().skip(usize::from(declaration.this.is_some())) {
        let is_column = request.recipe.inputs.iter().any(|input| input.parameter == index);
        let is_numeric = own.ty.is_pointer() && types.is_scalar(own.ty.pointee());
        if spec.matrix() == Some(Matrix::JacobianByOutput) && (is_column || is_numeric) {
            let is_used = is_numeric && request.parameters.contains(&index);
            slots += &slot(index, &own.name, own.ty, is_used, &format!(", {}", u8::from(is_column)));
        }
    }
    format!("{tables}  static constexpr AdjointSlot slots[] = {{{slots}{{}}}};\n")
}
