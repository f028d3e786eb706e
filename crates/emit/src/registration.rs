//! The function that describes a derivative to `CladFunction`, and the definitions of those that the user has declared.

use gradsmith_ir::*;

use crate::code::Linkage;
use crate::forms::{slots, takes_list};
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
    let (name, function, spec) = (&linkage.names[&id], &linkage.functions[id], request.recipe.spec);
    let delimiter = (0..)
        .map(|count| format!("code{count}"))
        .find(|delimiter| !text.definition.contains(delimiter))
        .expect("the text is finite");
    let code = format!("R\"{delimiter}({}){delimiter}\"", text.definition);
    let declaration = &speller.module.declarations[request.function];
    let (declared, made) = (declaration.all_parameters(), usize::from(declaration.makes_object()));
    let (mut parameters, mut passed) = (Vec::new(), Vec::new());
    for (parameter, name) in declared.iter().zip(&text.parameter_names).skip(made) {
        let is_moved = matches!(parameter.passing, Passing::Object | Passing::RvalueReference);
        parameters.push(format!("{} {name}", speller.parameter(parameter)));
        passed.push(if is_moved { format!("std::move({name})") } else { name.clone() });
    }
    // The object's class may have no name.
    if let Some(this) = declaration.this {
        parameters[0] = format!("void* {}", passed[0]);
        passed[0] = format!("*static_cast<{}>({})", speller.ty(this), passed[0]);
    }

    let further = &function.body.params[declared.len()..];
    for (position, (&param, name)) in further.iter().zip(&text.parameter_names[declared.len()..]).enumerate()
    {
        let given = if takes_list(spec) { format!("list_[{position}]") } else { name.clone() };
        passed.push(format!("static_cast<{}>({given})", speller.ty(function.values.ty(param))));
        parameters.extend((spec.interface == Interface::Adjoints).then(|| format!("void* {name}")));
    }
    let mut before = String::new();
    match spec.interface {
        Interface::Arguments => {}
        Interface::Adjoints => parameters.resize(2 * declared.len(), "void*".into()),
        Interface::List if spec.estimates_error => {
            parameters.push("void* const* list_".into());
            // Here the source has been read to its end, and so has any model of the user's.
            before = format!(
                "    gradsmith::watch::Estimate estimate_(list_[{}], [](double adjoint_, double value_, const char* name_) {{\n      return ::clad::getErrorVal(adjoint_, value_, name_);\n    }});\n",
                further.len()
            );
        }
        Interface::List | Interface::Vector => {
            parameters.push(if further.is_empty() { "void* const*" } else { "void* const* list_" }.into())
        }
    }
    let (venue, mut call) =
        (request.recipe.venue, returned_call(speller, declaration, name, &passed.join(", ")));
    if venue == Venue::Kernel {
        parameters.insert(0, "const cuda::Launch& launch_".into());
        passed.splice(0..0, [format!("gradsmith::{name}"), linkage.launch_of(speller.module, id, "launch_")]);
        call = format!("return cuda::try_launch({});", passed.join(", "));
    }
    let (table, mut derivative) = match spec.interface {
        Interface::Arguments => (String::new(), format!("forward_derivative(+untyped, {code})")),
        _ => (
            slots(speller, request, function),
            format!(
                "{}_derivative(+untyped, {}, slots, {code})",
                if venue == Venue::Kernel { "kernel" } else { "reverse" },
                string_literal(declaration.name.as_bytes())
            ),
        ),
    };
    if spec.matrix().is_some_and(Matrix::is_sparse) {
        let (storage, result) = match declaration.makes_object() {
            true => (
                format!("gradsmith::Storage<{}> result_; ", speller.ty(declaration.result.ty.pointee())),
                "*result_.get(), ",
            ),
            false => Default::default(),
        };
        let finder = format!(
            "+[]({}) {{ {storage}gradsmith::{name}({result}{}); }}",
            parameters.join(", "),
            passed.join(", ")
        );
        derivative = format!("with_pattern({derivative}, {finder})");
    }
    format!(
        "\n{}Derivative {name}() {{\n{table}  const auto untyped = []({}) {{\n{before}    {call}\n  }};\n  return {derivative};\n}}\n",
        if venue == Venue::Device { "__device__ " } else { "" },
        parameters.join(", "),
    )
}

/// Statements that return what the entry gives.
fn returned_call(speller: &Speller, declaration: &Declaration, entry: &str, passed: &str) -> String {
    if !declaration.makes_object() {
        return format!("return gradsmith::{entry}({passed});");
    }
    format!(
        "gradsmith::Storage<{}> result_; gradsmith::{entry}(*result_.get(), {passed}); return gradsmith::take(result_.get());",
        speller.ty(declaration.result.ty.pointee())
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

/// The user's own declarations of the derivative do what its `execute` does.
pub(crate) fn named_definitions(
    speller: &Speller,
    entry: &str,
    function: &Function,
    request: &Request,
) -> String {
    let (spec, declaration) = (request.recipe.spec, &speller.module.declarations[request.function]);
    let count = function.body.params.len() + usize::from(spec.estimates_error) - declaration.first_declared();
    let object = declaration.this.map(|this| match takes_list(spec) {
        true => format!("const_cast<{}>(this)", speller.ty(this.unqualified())),
        false => format!("*const_cast<{}>(this)", speller.ty(this)),
    });
    let own = (0..count).map(|index| format!("static_cast<decltype(a{index})&&>(a{index})"));
    let passed = object.into_iter().chain(own).collect::<Vec<_>>().join(", ");
    let body = || {
        if !takes_list(spec) {
            return returned_call(speller, declaration, entry, &passed);
        }
        let own = declaration.parameters.iter().map(|parameter| speller.parameter(parameter));
        let types: Vec<String> = declaration.this.map(|_| "void*".into()).into_iter().chain(own).collect();
        let result =
            if function.body.yields.is_empty() { Ty::VOID } else { declaration.result.ty.innermost() };
        format!(
            "return ::clad::detail::Requested<gradsmith::Mode::{}, {}({})>(gradsmith::requested::{entry}()).execute({passed});",
            spec.name,
            speller.ty(result),
            types.join(", "),
        )
    };
    // A head opens the namespaces that no qualified name leads into.
    let define = |(head, _): &(String, usize)| {
        format!("\n{head} {{\n  {}\n}}{}\n", body(), " }".repeat(head.matches('{').count()))
    };
    let is_on_host = request.recipe.venue == Venue::Host;
    request
        .declared
        .iter()
        .filter(|&&(_, parameters)| parameters == count && is_on_host)
        .map(define)
        .collect()
}
