//! What a request's name and options ask for, whether the function allows it, and the derivative's name.

use gradsmith_ir::*;

use super::inputs::Lists;
use super::requests::Fault;

/// An array with this in its name is no input of a Jacobian.
const OUTPUT_MARK: &str = "_clad_out_";
/// Each order doubles the code.
const HIGHEST_ORDER: u8 = 6;

pub(super) fn spec(name: &str, options: u64) -> Result<DerivativeSpec, Fault> {
    // Bits as in clad::opts. Switching an analysis on or off changes no result, so only conflicts matter.
    let has = |bit: u32| options >> bit & 1 != 0;
    let (order, is_vector, is_diagonal) = ((options as u8).max(1), has(9), has(12));
    let conflict = |message: &str| Err((message.into(), "remove that option".into()));
    let name = match name {
        _ if [(10, 11), (13, 14), (17, 18)].iter().any(|&(on, off)| has(on) && has(off)) => {
            return Err((
                "the options both enable and disable one analysis".into(),
                "remove one of the two".into(),
            ));
        }
        _ if is_diagonal && name != "hessian" => {
            return conflict("`diagonal_only` is an option of `clad::hessian`");
        }
        _ if is_vector && !["differentiate", "jacobian"].contains(&name) => {
            return conflict("`vector_mode` is an option of `clad::differentiate`");
        }
        _ if order > 1 && name != "differentiate" => {
            return conflict("an order is an option of `clad::differentiate`");
        }
        "differentiate" if has(10) => return conflict("`enable_tbr` is an option of reverse mode"),
        "differentiate" if is_vector && order > 1 => {
            return conflict("`vector_mode` gives only first derivatives");
        }
        "differentiate" if order > HIGHEST_ORDER => {
            return Err((
                format!("a derivative of order {order} is not supported"),
                format!("ask for order {HIGHEST_ORDER} at most"),
            ));
        }
        "differentiate" if is_vector => "vector",
        "hessian" if is_diagonal => "hessian_diagonal",
        name => name,
    };
    let spec = DerivativeSpec::named(name).expect("the exporter finds requests by these names");
    Ok(DerivativeSpec { order: spec.order * order, ..spec })
}

pub(super) fn check_result(
    spec: DerivativeSpec,
    inputs: &[Input],
    function: &Declaration,
    types: &Types,
) -> Result<(), Fault> {
    let Parameter { ty, passing, .. } = function.result;
    let is_number = match passing {
        Passing::Value => ty.is_float(),
        Passing::Object => false,
        _ => ty.pointee().is_float(),
    };
    let is_picked = spec.directions == Directions::Picked;
    let fits = match spec.accepts {
        Accepts::Anything => true,
        Accepts::Number if is_picked && spec.order == 1 && passing == Passing::Object => {
            function.this.is_none()
                && !types.contains(ty.pointee(), &mut Ty::is_pointer)
                && types.reaches_float(ty)
                && inputs.iter().all(|input| !types.is_signed(function.all_parameters()[input.parameter].ty))
        }
        Accepts::Number if is_picked && passing == Passing::Value && types.is_signed(ty) => {
            inputs.iter().all(|input| types.is_signed(function.all_parameters()[input.parameter].ty))
        }
        Accepts::NoObject => passing != Passing::Object,
        Accepts::NumberOrNothing => is_number || ty == Ty::VOID,
        Accepts::Number => is_number,
    };
    fits.then_some(()).ok_or((
        format!("`{}` does not return a floating-point number", function.name),
        "write the outputs through pointer or reference parameters, and use `clad::gradient` or `clad::jacobian`"
            .into(),
    ))
}

/// The parameters that have a derivative beside them, and the recipe.
pub(super) fn recipe(
    spec: DerivativeSpec,
    Lists { mut inputs, mut outputs }: Lists,
    function: &Declaration,
    is_lambda: bool,
    types: &Types,
) -> Result<(Vec<usize>, Recipe), Fault> {
    let all = function.all_parameters();
    let mut parameters: Vec<usize> = inputs.iter().map(|input| input.parameter).collect();
    let is_array = |index: usize| all[index].passing == Passing::Value && all[index].ty.is_pointer();
    match spec.directions {
        Directions::Picked if inputs.len() != 1 || inputs[0].length != Length::ONE => {
            return Err((
                "`clad::differentiate` takes exactly one parameter".into(),
                "name one number, or use `clad::gradient` for several".into(),
            ));
        }
        // The tangents of a returned object are an output.
        Directions::Picked => parameters.extend(function.makes_object().then_some(0)),
        Directions::Columns(_) if inputs.is_empty() => {
            return Err((
                format!("`{}` has no parameter to differentiate in", function.name),
                "give it an input".into(),
            ));
        }
        Directions::Columns(Matrix::JacobianByOutput) => {
            let first = usize::from(function.this.is_some());
            let writes_numbers = |&index: &usize| {
                let ty = all[index].ty;
                ty.is_pointer()
                    && !ty.points_to_const()
                    && all[index].passing != Passing::Object
                    && types.reaches_float(ty)
            };
            parameters.extend((first..all.len()).filter(writes_numbers));
            let stated = |index: usize| inputs.iter().find(|own| own.parameter == index).cloned();
            let has_matrix =
                (first..all.len()).filter(|index| parameters.contains(index) && all[*index].ty.is_pointer());
            outputs = has_matrix.map(|index| stated(index).unwrap_or(Input::whole(index))).collect();
            inputs.retain(|input| !all[input.parameter].name.contains(OUTPUT_MARK));
            let is_plain = |ty: Ty| !ty.is_pointer() && types.is_scalar(ty);
            let is_odd = |ty: Ty| !is_plain(ty) && !is_plain(ty.pointee());
            if let Some(&odd) = parameters.iter().find(|&&index| is_odd(all[index].ty)) {
                return Err((
                    format!("a Jacobian has no matrix for `{}`, which is no number or array", all[odd].name),
                    "use `gradsmith::jacobian`, or make it constant and leave it out of the list".into(),
                ));
            }
        }
        // A member function's gradient always has an adjoint for its object; a lambda's never has.
        Directions::None | Directions::Given => parameters.extend(
            (function.this.is_some() && !is_lambda && spec.interface != Interface::Vector).then_some(0),
        ),
        // A returned container keeps its tangents in the table.
        Directions::Columns(_) => parameters.extend(
            outputs
                .iter()
                .filter(|own| !(function.makes_object() && own.parameter == 0 && own.lies_behind()))
                .map(|own| own.parameter),
        ),
    }
    parameters.sort_unstable();
    parameters.dedup();
    let keyed: Vec<usize> =
        parameters.iter().copied().filter(|&index| !spec.takes_shadows() && is_array(index)).collect();
    if let Some(&deep) =
        keyed.iter().find(|&&index| types.contains(all[index].ty.pointee(), &mut Ty::is_pointer))
    {
        return Err((
            format!("cannot pick an element of `{}`, whose elements hold pointers", all[deep].name),
            "use `gradsmith::jacobian_vector_product` or `gradsmith::hessian_vector_product`".into(),
        ));
    }
    Ok((parameters, Recipe { spec, inputs, outputs, keyed, ..Recipe::default() }))
}

/// What Clad adds to the function's name.
pub(super) fn suffix(
    spec: DerivativeSpec,
    inputs: &[Input],
    function: &Declaration,
    types: &Types,
) -> String {
    let first = function.first_declared();
    let mut listed: Vec<usize> =
        inputs.iter().filter_map(|input| input.parameter.checked_sub(first)).collect();
    listed.dedup();
    let indices: String = if listed.len() == function.parameters.len() {
        String::new()
    } else {
        listed.iter().map(|index| format!("_{index}")).collect()
    };
    if spec.directions != Directions::Picked {
        return format!("_{}{indices}", spec.suffix);
    }

    let order = if spec.order > 1 { spec.order.to_string() } else { String::new() };
    let mut name = format!("_d{order}arg{}", listed.first().unwrap_or(&0));
    let mut ty = function.all_parameters()[inputs[0].parameter].ty;
    for step in &inputs[0].path {
        match *step {
            Step::Field(index) => {
                let field = types.field(ty.pointee(), index);
                (name, ty) = (format!("{name}_{}", field.name), field.ty.pointer());
            }
            Step::Decay => ty = types.array(ty.pointee()).expect("it is an array").0.pointer(),
            Step::Element(index) => name += &format!("_{index}"),
            Step::Numbers(_) => {}
        }
    }
    name
}
