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
    let declaration = &speller.module.declarations[request.function];
    let declared = declaration.all_parameters();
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
    // The object's class may have no name.
    if let Some(this) = declaration.this {
        parameters[0] = format!("void* {}", names[0]);
        passed[0] = format!("*static_cast<{}>({})", speller.ty(this), names[0]);
    }
    if crate::forms::takes_list(request.recipe.form) {
        let call = crate::forms::Call { name, parameters, passed, code };
        return crate::forms::registration(speller, request, function, call);
    }
    if request.mode == Mode::Differentiate {
        return format!(
            "\nDerivative {name}() {{\n  const auto untyped = []({}) {{\n    return gradsmith::{name}({});\n  }};\n  return forward_derivative(+untyped, {code});\n}}\n",
            parameters.join(", "),
            passed.join(", "),
        );
    }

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
        string_literal(declaration.name.as_bytes()),
    )
}

/// What tells the requested function from others at run time.
pub(crate) fn identity(speller: &Speller, request: &Request) -> String {
    match &request.member {
        None => {
            speller
                .function_address(request.function, speller.module.declarations[request.function].pointer)
                .text
        }
        Some(MemberIdentity::Address(address)) => address.clone(),
        Some(MemberIdentity::Lines { first, last, size, signature }) => {
            format!("Unnamed<{signature}>{{{first}, {last}, {size}}}")
        }
    }
}

/// Defines the user's own declarations of the derivative.
pub(crate) fn named_definitions(
    speller: &Speller,
    entry: &str,
    function: &Function,
    request: &Request,
) -> String {
    let declaration = &speller.module.declarations[request.function];
    if !matches!(request.recipe.form, Form::Gradient | Form::Derivative { .. }) {
        return crate::forms::named_definitions(speller, entry, function, request);
    }
    let object = declaration.this.map(|this| format!("*const_cast<{}>(this)", speller.ty(this)));
    let count = function.body.params.len() - usize::from(object.is_some());
    let passed = (0..count).map(|index| format!("static_cast<decltype(a{index})&&>(a{index})"));
    let passed = object.into_iter().chain(passed).collect::<Vec<_>>().join(", ");
    let fitting = request.declared.iter().filter(|&&(_, parameters)| parameters == count);
    fitting.map(|(head, _)| format!("\n{head} {{\n  return gradsmith::{entry}({passed});\n}}\n")).collect()
}
