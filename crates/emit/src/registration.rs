//! The function that describes a derivative to `CladFunction`.

use gradsmith_ir::*;

use crate::code::Linkage;
use crate::function::FunctionText;
use crate::literals::string_literal;
use crate::spelling::Speller;

pub(crate) fn registration(
    speller: &Speller,
    linkage: &Linkage,
    id: FuncId,
    request: &Request,
    text: &FunctionText,
) -> String {
    let (name, function) = (&linkage.names[&id], &linkage.functions[id]);
    let delimiter = (0..)
        .map(|count| format!("code{count}"))
        .find(|delimiter| !text.definition.contains(delimiter))
        .expect("the text is finite");
    let code = format!("R\"{delimiter}({}){delimiter}\"", text.definition);
    if request.mode == Mode::Differentiate {
        return format!(
            "\nDerivative {name}() {{\n  return forward_derivative(&gradsmith::{name}, {code});\n}}\n"
        );
    }

    let declared = &speller.module.declarations[request.function].parameters;
    let (names, adjoint_names) = text.parameter_names.split_at(declared.len());
    let mut parameters: Vec<String> = declared
        .iter()
        .zip(names)
        .map(|(parameter, name)| format!("{} {name}", speller.parameter(parameter)))
        .collect();
    let is_moved =
        |parameter: &Parameter| matches!(parameter.passing, Passing::Object | Passing::RvalueReference);
    let mut passed: Vec<String> = declared
        .iter()
        .zip(names)
        .map(
            |(parameter, name)| if is_moved(parameter) { format!("std::move({name})") } else { name.clone() },
        )
        .collect();
    let (uses, mut slots) = (crate::placement::count_uses(&function.body), Vec::new());
    for ((&adjoint, name), &index) in
        function.body.params[declared.len()..].iter().zip(adjoint_names).zip(&request.parameters)
    {
        let ty = speller.ty(function.values.ty(adjoint));
        parameters.push(format!("void* {name}"));
        passed.push(format!("static_cast<{ty}>({name})"));
        slots.push(format!(
            "{{{index}, {}, kind_of<{ty}>(), {}}}",
            string_literal(declared[index].name.as_bytes()),
            uses[adjoint] > 0
        ));
    }
    parameters.resize(2 * declared.len(), "void*".into());
    slots.push("{}".into());
    format!(
        "\nDerivative {name}() {{\n  static constexpr AdjointSlot slots[] = {{{}}};\n  const auto untyped = []({}) {{\n    gradsmith::{name}({});\n  }};\n  return reverse_derivative(+untyped, {}, slots, {code});\n}}\n",
        slots.join(", "),
        parameters.join(", "),
        passed.join(", "),
        string_literal(speller.module.declarations[request.function].name.as_bytes()),
    )
}
