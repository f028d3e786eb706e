//! Checks a request.

use gradsmith_ir::*;

use super::tables::Translation;
use super::{forms, given, inputs};
use crate::link::Linked;
use crate::tree::{self, Arguments};

pub(super) use crate::parameter_names::Fault;

pub(super) fn resolve(
    linked: &Linked,
    module: &Module,
    translation: &Translation,
) -> Result<Request, Box<Diagnostic>> {
    let source = &linked.trees[REQUESTER].requests[linked.request.index];
    let at = translation.spot(source.at);
    let mut request = read(source, linked.target(), DeclId::from_u32(0), linked, module, at)
        .map_err(|fault| diagnostic(module, at, fault))?;
    given::find(linked, module, &mut request).map_err(|fault| diagnostic(module, at, fault))?;
    Ok(request)
}

pub(super) fn diagnostic(module: &Module, at: SpotId, (message, help): Fault) -> Box<Diagnostic> {
    Box::new(Diagnostic { location: module.location(at), message, notes: Vec::new(), help, remedy: None })
}

pub(super) fn read(
    source: &tree::Request,
    target: Option<&tree::Target>,
    function: DeclId,
    linked: &Linked,
    module: &Module,
    at: SpotId,
) -> Result<Request, Fault> {
    if source.options & tree::Request::SWITCHED_OFF != 0 {
        return Err((
            "this request is not served, as `#pragma clad OFF` is in force".into(),
            "put `#pragma clad ON` before it".into(),
        ));
    }
    let spec = forms::spec(&source.mode, source.options)?;
    let Some(target) = target else {
        return Err((
            "this is not one function that is known at compile time".into(),
            "name a function, a member function, or an object with one `operator()` that is no template, and cast it to no other signature"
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
    let declaration = &module.declarations[function];
    if target.member.is_none() && declaration.syntax == CallSyntax::Unreachable && !source.is_by_build {
        let message =
            format!("`{}`, or the type of one of its parameters, is private or local", declaration.name);
        return Err((message, "make it public, and declare it outside any function".into()));
    }
    if source.is_by_build && spec.matrix().is_some() && declaration.makes_object() {
        let message = format!("`{}` returns an object, which a plain function cannot", declaration.name);
        return Err((message, "write the outputs through a parameter, and list that after `->`".into()));
    }
    let rivals = linked.trees[REQUESTER].requests.iter().flat_map(|other| &other.targets);
    if rivals.filter(|other| other.function != target.function).any(|other| look_alike(other, target)) {
        return Err((
            "two lambdas, unnamed functions or immediate derivatives of one signature are requested on this line".into(),
            "request each on a line of its own, and outside any template".into(),
        ));
    }
    let alike = linked.trees[REQUESTER]
        .requests
        .iter()
        .filter(|other| (&other.mode, &other.arguments) == (&source.mode, &source.arguments));
    if alike
        .flat_map(|other| &other.targets)
        .any(|other| other.function == target.function && other.constants != target.constants)
    {
        return Err((
            "another request has the same list, in which a name stands for another constant".into(),
            "write the number itself".into(),
        ));
    }
    // The definition's names come first, but the user may know only those of a header.
    let declared = linked.function(linked.entity(function).declared);
    let mut as_declared = declaration.clone();
    for (parameter, own) in as_declared.parameters.iter_mut().zip(&declared.parameters) {
        parameter.name.clone_from(&declared.locals[own.local].name);
    }
    let types = &module.types;
    let read = |function| inputs::read(&written, function, spec, types, &target.constants);
    let lists = read(declaration).or_else(|fault| read(&as_declared).map_err(|_| fault))?;
    let inputs = lists.inputs.clone();
    forms::check_result(spec, &inputs, declaration, types)?;
    let (parameters, mut recipe) = forms::recipe(spec, lists, declaration, target.is_lambda, types)?;
    recipe.venue = venue(source, declared, target, spec)?;
    recipe.is_immediate = source.options & tree::Request::IMMEDIATE != 0;
    recipe.is_checked = source.options & tree::Request::CHECKED != 0 && !recipe.is_immediate;
    let takes_numbers = declaration.all_parameters().iter().all(|own| !own.ty.is_pointer());
    let is_plain =
        matches!(spec.interface, Interface::Arguments | Interface::Adjoints) && recipe.venue == Venue::Host;
    if recipe.is_immediate && !(takes_numbers && is_plain) {
        return Err((
            "`immediate_mode` is for `differentiate` and `gradient`, on a free function that takes numbers by value".into(),
            "remove it, and execute the derivative at run time".into(),
        ));
    }
    recipe.names_integer = written != ArgumentList::All
        && spec.interface == Interface::Adjoints
        && inputs.iter().any(|input| types.is_signed(declaration.all_parameters()[input.parameter].ty));
    let name = declared.rule_stem.clone() + &forms::suffix(spec, &inputs, declaration, types);
    let declared = target
        .named
        .iter()
        .filter(|named| named.name == name && !(spec.returns_value && spec.matrix().is_some()))
        .map(|named| (named.head.clone(), named.parameters))
        .collect();
    Ok(Request {
        mode: spec.sweeps()[0],
        recipe,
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

fn venue(
    request: &tree::Request,
    function: &tree::Function,
    target: &tree::Target,
    spec: DerivativeSpec,
) -> Result<Venue, Fault> {
    let (venue, is_served, what) = match (function.threading.is_kernel, request.is_on_device) {
        (false, false) => return Ok(Venue::Host),
        (true, is_on_device) => (
            Venue::Kernel,
            spec.interface == Interface::Adjoints && !is_on_device && !request.is_by_build,
            "a kernel has only `clad::gradient`, requested from the host",
        ),
        (false, true) => (
            Venue::Device,
            matches!(spec.interface, Interface::Adjoints | Interface::Arguments)
                && !spec.is_higher_order()
                && target.member.is_none(),
            "device code can request only gradients and first derivatives of free functions",
        ),
    };
    match (is_served, request.options & tree::Request::CHECKED != 0) {
        (true, false) => Ok(venue),
        (true, true) => Err((
            "`gradsmith check` cannot examine what runs on the GPU".into(),
            "check the sources that have no such request".into(),
        )),
        (false, _) => {
            Err((what.into(), "request the derivative of a host function that launches the kernel".into()))
        }
    }
}

fn look_alike(one: &tree::Target, other: &tree::Target) -> bool {
    use MemberIdentity::Lines;
    matches!(
        (&one.member, &other.member),
        (Some(Lines { first, last, size, signature }), Some(Lines { first: start, last: end, size: other_size, signature: other_signature }))
            if first <= end && start <= last && (size, signature) == (other_size, other_signature)
    )
}
