//! Checks a request, and reads its argument list.

use gradsmith_ir::*;

use super::tables::Translation;
use crate::link::Linked;
use crate::tree::{self, Arguments};

/// A message and a way out.
type Fault = (String, String);

pub(super) fn resolve(
    linked: &Linked,
    module: &Module,
    translation: &Translation,
) -> Result<Request, Box<Diagnostic>> {
    let source = &linked.trees[REQUESTER].requests[linked.request.index];
    let at = translation.spot(source.at);
    read(source, linked, module, at).map_err(|(message, help)| {
        Box::new(Diagnostic {
            location: module.location(at),
            message,
            notes: Vec::new(),
            help,
            undefined: None,
        })
    })
}

fn read(source: &tree::Request, linked: &Linked, module: &Module, at: SpotId) -> Result<Request, Fault> {
    let mode = mode(&source.mode, source.options)?;
    let Some(target) = linked.target() else {
        return Err((
            "this is not one function that is known at compile time".into(),
            "name a function, a member function, or an object with one `operator()` that is no template"
                .into(),
        ));
    };
    let written = match &source.arguments {
        Arguments::All => ArgumentList::All,
        Arguments::Index(index) => ArgumentList::Index(*index),
        Arguments::Text(text) => ArgumentList::Text(text.clone()),
        Arguments::NotConstant => {
            return Err((
                "the list of parameters is not a constant".into(),
                "write it as a string literal or an integer".into(),
            ));
        }
    };
    let function = DeclId::from_u32(0);
    let declaration = &module.declarations[function];
    if target.member.is_none() && declaration.syntax == CallSyntax::Unreachable && !source.is_by_build {
        let message =
            format!("`{}`, or the type of one of its parameters, is private or local", declaration.name);
        return Err((message, "make it public, and declare it outside any function".into()));
    }
    let rivals = linked.trees[REQUESTER].requests.iter().flat_map(|other| &other.targets);
    if rivals.filter(|other| other.function != target.function).any(|other| look_alike(other, target)) {
        return Err((
            "two lambdas or unnamed functions of one signature are requested on this line".into(),
            "request each on a line of its own, and outside any template".into(),
        ));
    }
    // The definition's names come first, but the user may know only those of a header.
    let declared = linked.function(linked.entity(function).declared);
    let mut as_declared = declaration.clone();
    for (parameter, own) in as_declared.parameters.iter_mut().zip(&declared.parameters) {
        parameter.name.clone_from(&declared.locals[own.local].name);
    }
    let parameters = chosen_parameters(&written, declaration, mode)
        .or_else(|fault| chosen_parameters(&written, &as_declared, mode).map_err(|_| fault))?;
    if mode == Mode::Differentiate {
        check_forward(&parameters, declaration, &module.types)?;
    }
    let indices: String = parameters.iter().map(|index| format!("_{index}")).collect();
    let name = match mode {
        Mode::Differentiate => format!("{}_darg{}", declared.rule_stem, parameters[0]),
        Mode::Gradient if parameters.len() == declaration.parameters.len() => {
            format!("{}_grad", declared.rule_stem)
        }
        Mode::Gradient => format!("{}_grad{indices}", declared.rule_stem),
    };
    // A member function's gradient always has an adjoint for its object; a lambda's never has.
    let first = usize::from(declaration.this.is_some());
    let object = (first == 1 && mode == Mode::Gradient && !target.is_lambda).then_some(0);
    let parameters: Vec<usize> =
        object.into_iter().chain(parameters.into_iter().map(|index| first + index)).collect();
    let (all, types) = (declaration.all_parameters(), &module.types);
    let has_nodes =
        |ty: Ty| types.reaches(ty, |part| types.record(part).is_some_and(|record| record.has_float_nodes));
    if let Some(&index) = parameters.iter().find(|&&index| has_nodes(all[index].ty)) {
        return Err((
            format!(
                "cannot differentiate in `{}`, as the adjoint of a list, deque, set or map may be laid out in another order",
                all[index].name
            ),
            "pass the values in a vector or an array, or list only the other parameters".into(),
        ));
    }
    let declared = target
        .named
        .iter()
        .filter(|named| named.name == name)
        .map(|named| (named.head.clone(), named.parameters))
        .collect();
    Ok(Request {
        mode,
        function,
        written,
        parameters,
        name,
        member: target.member.clone(),
        declared,
        at,
        is_by_build: source.is_by_build,
    })
}

fn look_alike(one: &tree::Target, other: &tree::Target) -> bool {
    use MemberIdentity::Lines;
    matches!(
        (&one.member, &other.member),
        (Some(Lines { first, last, size, signature }), Some(Lines { first: start, last: end, size: other_size, signature: other_signature }))
            if first <= end && start <= last && (size, signature) == (other_size, other_signature)
    )
}

fn mode(name: &str, options: u64) -> Result<Mode, Fault> {
    let has = |bit: u32| options >> bit & 1 != 0;
    let first_order = "use `clad::gradient`, or a first-order `clad::differentiate`";
    let refuse = |what: &str| Err((format!("{what} is not supported"), first_order.into()));
    // Bits as in clad::opts. Switching an analysis on or off changes no result, so only conflicts matter.
    if [(10, 11), (13, 14), (17, 18)].iter().any(|&(on, off)| has(on) && has(off)) {
        return Err((
            "the options both enable and disable one analysis".into(),
            "remove one of the two".into(),
        ));
    }
    match name {
        _ if !["gradient", "differentiate"].contains(&name) => refuse(&format!("`clad::{name}`")),
        _ if options & 0xff > 1 => refuse("a derivative of higher order"),
        _ if has(9) => refuse("`vector_mode`"),
        _ if has(15) => refuse("`immediate_mode`"),
        _ if has(12) => Err(("`diagonal_only` is an option of `clad::hessian`".into(), "remove it".into())),
        "gradient" => Ok(Mode::Gradient),
        _ => Ok(Mode::Differentiate),
    }
}

fn chosen_parameters(
    written: &ArgumentList,
    function: &Declaration,
    mode: Mode,
) -> Result<Vec<usize>, Fault> {
    let mut chosen = match written {
        ArgumentList::All => (0..function.parameters.len()).collect(),
        ArgumentList::Index(index) => vec![parameter(&index.to_string(), function, mode)?],
        ArgumentList::Text(text) => {
            text.split(',').map(|item| parameter(item.trim(), function, mode)).collect::<Result<_, _>>()?
        }
    };
    chosen.sort_unstable();
    match chosen.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err((
            format!("the parameter `{}` is listed twice", function.parameters[pair[0]].name),
            "list each parameter once".into(),
        )),
        None => Ok(chosen),
    }
}

fn parameter(item: &str, function: &Declaration, mode: Mode) -> Result<usize, Fault> {
    let names: Vec<String> = function
        .parameters
        .iter()
        .enumerate()
        .map(|(index, parameter)| format!("`{}` ({index})", parameter.name))
        .collect();
    let choices = if names.is_empty() {
        "it has no parameters".into()
    } else {
        format!("its parameters are {}", names.join(", "))
    };
    let function_name = &function.name;
    if let Ok(index) = item.parse::<i64>() {
        let found = usize::try_from(index).ok().filter(|&index| index < names.len());
        return found.ok_or((format!("`{function_name}` has no parameter with index {index}"), choices));
    }
    let (name, selector) = item.split_at(item.find(['[', '.']).unwrap_or(item.len()));
    let name = name.trim_end();
    if name.is_empty() {
        return Err(("the list of parameters has an empty item".into(), choices));
    }
    let index = function.parameters.iter().position(|parameter| parameter.name == name);
    let index = index.ok_or((format!("`{function_name}` has no parameter named `{name}`"), choices))?;
    match mode {
        _ if selector.is_empty() => Ok(index),
        Mode::Gradient if is_subscript(selector) && function.parameters[index].ty.is_pointer() => Ok(index),
        Mode::Gradient => Err((
            format!("`{item}` does not name a parameter or an array's element"),
            format!("write `{name}`"),
        )),
        Mode::Differentiate => Err((
            "`clad::differentiate` in an element or a field is not supported".into(),
            format!("use `clad::gradient` in `{name}`"),
        )),
    }
}

fn is_subscript(text: &str) -> bool {
    let inside = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    inside.is_some_and(|inside| inside.splitn(2, ':').all(|bound| bound.trim().parse::<u64>().is_ok()))
}

fn check_forward(chosen: &[usize], function: &Declaration, types: &Types) -> Result<(), Fault> {
    let &[index] = chosen else {
        return Err((
            "`clad::differentiate` takes exactly one parameter".into(),
            "name one, or use `clad::gradient` for several".into(),
        ));
    };
    let parameter = &function.parameters[index];
    let ty = if parameter.passing == Passing::Value { parameter.ty } else { parameter.ty.pointee() };
    if !ty.is_float() {
        let help = if types.integer(ty).is_some() {
            "give it a floating-point type"
        } else {
            "use `clad::gradient` for arrays and classes"
        };
        return Err((
            format!("the parameter `{}` is not a floating-point number", parameter.name),
            help.into(),
        ));
    }
    if function.result.passing != Passing::Value || !function.result.ty.is_float() {
        return Err((
            format!("`{}` does not return a floating-point number", function.name),
            "use `clad::gradient`, with the outputs as pointer or reference parameters".into(),
        ));
    }
    Ok(())
}
