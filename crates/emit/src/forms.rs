//! The registration of the derivatives that take, after the original's arguments, one list of addresses.

use gradsmith_ir::*;

use crate::literals::string_literal;
use crate::spelling::Speller;

/// Its name in `gradsmith::Mode`.
pub(crate) fn mode_name(form: Form) -> &'static str {
    match form {
        Form::Gradient => "gradient",
        Form::Derivative { .. } => "differentiate",
        Form::Vector => "vector",
        Form::Hessian { is_diagonal: false } => "hessian",
        Form::Hessian { is_diagonal: true } => "hessian_diagonal",
        Form::Jacobian => "jacobian",
        Form::RoundingError => "estimate_error",
        Form::ValueAndGradient => "value_and_gradient",
        Form::JacobianVector => "jacobian_vector_product",
        Form::VectorJacobian => "vector_jacobian_product",
        Form::HessianVector => "hessian_vector_product",
    }
}

pub(crate) fn takes_list(form: Form) -> bool {
    !matches!(form, Form::Gradient | Form::Derivative { .. })
}

/// A call of the entry, as far as the original's arguments go.
pub(crate) struct Call<'a> {
    pub name: &'a str,
    pub parameters: Vec<String>,
    pub passed: Vec<String>,
    pub code: String,
}

pub(crate) fn registration(speller: &Speller, request: &Request, function: &Function, call: Call) -> String {
    let Call { name, mut parameters, mut passed, code } = call;
    let (form, declaration) = (request.recipe.form, &speller.module.declarations[request.function]);
    let (declared, uses) = (declaration.all_parameters(), crate::placement::count_uses(&function.body));
    let extra = &function.body.params[declared.len()..];
    let slot = |index: usize, name: &str, ty: Ty, is_used: bool, rest: &str| {
        format!(
            "{{{index}, {}, kind_of<{}>(), {is_used}{rest}}}, ",
            string_literal(name.as_bytes()),
            speller.ty(ty)
        )
    };
    let mut slots = String::new();
    for (position, &param) in extra.iter().enumerate() {
        let (ty, listed) = (function.values.ty(param), &request.parameters);
        passed.push(format!("static_cast<{}>(list_[{position}])", speller.ty(ty)));
        slots += &match form {
            Form::Jacobian => continue,
            Form::Hessian { is_diagonal } => {
                let side: u64 = request.recipe.inputs.iter().map(|input| u64::from(input.count)).sum();
                slot(0, "hessian", ty, true, &format!(", {}", if is_diagonal { side } else { side * side }))
            }
            Form::VectorJacobian if position == listed.len() => slot(0, "weight", ty, true, ""),
            _ => {
                let index = listed[position % listed.len()];
                let is_real = speller.module.types.reaches_float(declared[index].ty);
                slot(index, &declared[index].name, ty, is_real && uses[param] > 0, "")
            }
        };
    }
    for (index, own) in declared.iter().enumerate().skip(usize::from(declaration.this.is_some())) {
        let is_column = request.recipe.inputs.iter().any(|input| input.parameter == index);
        let is_numeric = own.ty.is_pointer() && speller.module.types.is_scalar(own.ty.pointee());
        if form == Form::Jacobian && (is_column || is_numeric) {
            let is_used = is_numeric && request.parameters.contains(&index);
            slots += &slot(index, &own.name, own.ty, is_used, &format!(", {}", u8::from(is_column)));
        }
    }
    parameters.push(
        if extra.is_empty() && form != Form::RoundingError { "void* const*" } else { "void* const* list_" }
            .into(),
    );
    let before = match form {
        // Here the source has been read to its end, and so has any model of the user's.
        Form::RoundingError => format!(
            "    gradsmith::watch::Estimate estimate_(list_[{}], [](double adjoint_, double value_, const char* name_) {{\n      return ::clad::getErrorVal(adjoint_, value_, name_);\n    }});\n",
            extra.len()
        ),
        _ => String::new(),
    };
    format!(
        "\nDerivative {name}() {{\n  static constexpr AdjointSlot slots[] = {{{slots}{{}}}};\n  const auto untyped = []({}) {{\n{before}    return gradsmith::{name}({});\n  }};\n  return reverse_derivative(+untyped, {}, slots, {code});\n}}\n",
        parameters.join(", "),
        passed.join(", "),
        string_literal(declaration.name.as_bytes()),
    )
}

/// The user's own declarations of the derivative do what its `execute` does.
pub(crate) fn named_definitions(
    speller: &Speller,
    entry: &str,
    function: &Function,
    request: &Request,
) -> String {
    let (form, declaration) = (request.recipe.form, &speller.module.declarations[request.function]);
    let object = declaration.this.map(|this| format!("const_cast<{}>(this)", speller.ty(this.unqualified())));
    let count =
        function.body.params.len() - usize::from(object.is_some()) + usize::from(form == Form::RoundingError);
    let fitting = request.declared.iter().filter(|&&(_, parameters)| parameters == count);
    let define = |(head, _): &(String, usize)| {
        let own = declaration.parameters.iter().map(|parameter| speller.parameter(parameter));
        let types: Vec<String> = object.iter().map(|_| "void*".into()).chain(own).collect();
        let passed = (0..count).map(|index| format!("static_cast<decltype(a{index})&&>(a{index})"));
        let result =
            if function.body.yields.is_empty() { Ty::VOID } else { declaration.result.ty.innermost() };
        format!(
            "\n{head} {{\n  return ::clad::CladFunction<gradsmith::Mode::{}, {}({})>(gradsmith::requested::{entry}()).execute({});\n}}\n",
            mode_name(form),
            speller.ty(result),
            types.join(", "),
            object.iter().cloned().chain(passed).collect::<Vec<_>>().join(", "),
        )
    };
    fitting.map(define).collect()
}
