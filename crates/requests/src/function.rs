//! The plain function that answers a request: its parameters, and its definition in a unit.

use std::collections::HashSet;

use gradsmith_emit::{Wrapper, is_keyword};
use gradsmith_frontend::{
    Declared, Fault, ParameterNames, Pattern, Returned, Shape, Signature, SignatureParameter, Tree,
};
use gradsmith_ir::{Accepts, DerivativeSpec, Directions};

use crate::request::BuildRequest;

/// It has C linkage.
#[derive(Clone, Debug)]
pub struct PlainFunction {
    pub name: String,
    /// The original's, then any directions, adjoints and weight.
    pub parameters: Vec<PlainParameter>,
    /// A floating type.
    pub result: Option<Declared>,
    /// Of the original.
    pub signature: Signature,
    kind: DerivativeSpec,
    /// The indices of the parameters that have derivatives, in order.
    listed: Vec<usize>,
    is_detached: bool,
}

#[derive(Clone, Debug)]
pub struct PlainParameter {
    pub name: String,
    pub declared: Declared,
    role: Role,
}

/// With the index of the original's parameter.
#[derive(Clone, Copy, Debug)]
enum Role {
    Argument(usize),
    Direction(usize),
    Adjoint,
    Weight,
}

impl PlainFunction {
    pub(crate) fn new(
        request: &BuildRequest,
        signature: Signature,
        is_detached: bool,
    ) -> Result<Self, Fault> {
        signature.parameters.iter().try_for_each(|one| check_passable(one, &signature, is_detached))?;
        let (kind, listed) = (request.kind, listed_parameters(request, &signature)?);
        let result = result_of(request, &signature)?;
        let own_name = |index: usize| match signature.parameters[index].name.as_str() {
            "" => format!("argument{index}"),
            name => name.to_owned(),
        };
        let (mut directions, mut adjoints) = (Vec::new(), Vec::new());
        for &index in &listed {
            let SignatureParameter { own, adjoint, .. } = &signature.parameters[index];
            let name = own_name(index);
            let adjoint = adjoint.as_ref().ok_or_else(|| {
                let message = format!("the parameter `{name}` cannot have a derivative");
                (message, format!("take it out of `{}`", request.written))
            })?;
            directions.extend(
                (kind.directions == Directions::Given)
                    .then(|| (format!("v_{name}"), own, Role::Direction(index))),
            );
            adjoints.extend(kind.is_reversed.then(|| (format!("d_{name}"), adjoint, Role::Adjoint)));
        }
        let arguments = signature.parameters.iter().enumerate();
        let arguments = arguments.map(|(index, one)| (own_name(index), &one.own, Role::Argument(index)));
        let weight = result.as_ref().filter(|_| kind.takes_weight);
        let weight = weight.map(|declared| ("weight".to_owned(), declared, Role::Weight));
        let mut taken = HashSet::new();
        let parameter = |(mut name, declared, role): (String, &Declared, Role)| {
            while is_keyword(&name) || !taken.insert(name.clone()) {
                name.push('_');
            }
            PlainParameter { name, declared: declared.clone(), role }
        };
        let parameters = arguments.chain(directions).chain(adjoints).chain(weight).map(parameter).collect();
        Ok(Self { name: request.name.clone(), parameters, result, signature, kind, listed, is_detached })
    }

    /// Adds its request to the tree of its source. False if that no longer has the signature.
    pub fn request_in(&self, tree: &mut Tree) -> bool {
        tree.request_for_build(self.kind.name, &self.signature, &self.listed)
    }

    /// One sentence for those who call it.
    pub fn summary(&self) -> String {
        let names = |is_meant: fn(Role) -> bool| {
            let meant = self.parameters.iter().filter(|one| is_meant(one.role));
            meant.map(|one| format!("`{}`", one.name)).collect::<Vec<_>>().join(", ")
        };
        let (original, directions) = (&self.signature.name, names(|role| matches!(role, Role::Direction(_))));
        let (adjoints, weight) =
            (names(|role| matches!(role, Role::Adjoint)), names(|role| matches!(role, Role::Weight)));
        match (self.kind, &self.result) {
            (DerivativeSpec { is_reversed: false, .. }, Some(_)) => {
                format!("Returns the derivative of `{original}` along {directions}.")
            }
            (DerivativeSpec { is_reversed: false, .. }, None) => {
                format!(
                    "Of {directions}, those of the outputs of `{original}` get their derivatives along the others."
                )
            }
            (DerivativeSpec { order: 1.., .. }, _) => {
                format!("Adds the Hessian of `{original}` times {directions} to {adjoints}.")
            }
            (DerivativeSpec { takes_weight: true, .. }, Some(_)) => {
                format!(
                    "Adds {weight} times the gradient of `{original}` to {adjoints}, and returns its value."
                )
            }
            (_, Some(_)) => {
                format!("Adds the gradient of `{original}` to {adjoints}, and returns its value.")
            }
            (_, None) => format!("Adds the gradient of `{original}` to {adjoints}."),
        }
    }

    pub(crate) fn head(&self, in_language: fn(&Declared) -> &Pattern) -> String {
        self.head_with(|parameter| in_language(&parameter.declared).with(&parameter.name))
    }

    fn head_with(&self, declare: impl FnMut(&PlainParameter) -> String) -> String {
        let declarator =
            format!("{}({})", self.name, self.parameters.iter().map(declare).collect::<Vec<_>>().join(", "));
        self.result.as_ref().map_or(format!("void {declarator}"), |result| result.cxx.with(&declarator))
    }

    pub(crate) fn wrapper(&self) -> Wrapper {
        // The declaration is for those who compile with -Wmissing-declarations.
        let opening = |head: String| format!("extern \"C\" {head};\nextern \"C\" {head} {{\n  return ");
        let passed = self.parameters.iter().map(|one| self.passed(one)).collect::<Vec<_>>().join(", ");
        if !self.is_detached {
            return Wrapper {
                before: opening(self.head(|declared| &declared.cxx)),
                after: format!("({passed});\n}}\n"),
            };
        }
        let mut before = String::from("#include \"gradsmith/plain.h\"\n");
        let head = self.head_with(|PlainParameter { name, declared, .. }| match declared.shape {
            Shape::Record(_) => {
                let mirror = format!("gradsmith_{}_{name}", self.name);
                before += &format!("typedef {};\n", self.mirror(&declared.shape, &mirror));
                format!("{mirror} {name}")
            }
            _ => self.mirror(&declared.shape, name),
        });
        Wrapper {
            before: before + &opening(head) + "gradsmith::call_with_same_bytes(",
            after: format!(", {passed});\n}}\n"),
        }
    }

    /// The derivative takes all but the original's arguments by address.
    fn passed(&self, PlainParameter { name, declared, role }: &PlainParameter) -> String {
        let originals = &self.signature.parameters;
        match *role {
            Role::Argument(index) if !self.is_detached => originals[index].passed.with(name),
            Role::Direction(index) if !self.is_detached => originals[index].as_adjoint.with(name),
            Role::Direction(_) | Role::Weight if !matches!(declared.shape, Shape::Pointer { .. }) => {
                format!("&{name}")
            }
            _ => name.clone(),
        }
    }

    /// Declares `name` with a type that is passed as the shape is, and needs no declaration of the user's.
    fn mirror(&self, shape: &Shape, name: &str) -> String {
        match shape {
            Shape::Bool => format!("bool {name}"),
            Shape::Int { name: ty, .. } | Shape::Float(ty) => format!("{ty} {name}"),
            Shape::Array { of, length } => self.mirror(of, &format!("{name}[{length}]")),
            Shape::Record(index) => {
                let layout = self.signature.records[*index].layout.as_ref().expect("it has been checked");
                let fields = layout.fields.iter().enumerate();
                let fields =
                    fields.map(|(number, field)| self.mirror(&field.shape, &format!("field{number}")) + "; ");
                format!("struct alignas({}) {{ {}}} {name}", layout.align, fields.collect::<String>())
            }
            Shape::Pointer { .. } | Shape::Function { .. } | Shape::Void | Shape::Unknown => {
                format!("void* {name}")
            }
        }
    }
}

fn result_of(request: &BuildRequest, signature: &Signature) -> Result<Option<Declared>, Fault> {
    let kind = request.kind;
    match &signature.result {
        Returned::Number(declared) => Ok((kind.returns_value || !kind.is_reversed).then(|| declared.clone())),
        Returned::Nothing if kind.accepts != Accepts::Number => Ok(None),
        Returned::Other if kind.accepts == Accepts::Anything => Ok(None),
        _ => Err((
            format!("`{}` does not return a floating-point number, which `{}` needs", signature.name, request.written),
            if kind.accepts != Accepts::Number {
                "let it return a number or `void`, and write its other outputs through listed pointers or references"
            } else {
                "for a function with outputs among its parameters, request `jvp of` or `vjp of` it"
            }
            .into(),
        )),
    }
}

fn check_passable(
    parameter: &SignatureParameter,
    signature: &Signature,
    is_detached: bool,
) -> Result<(), Fault> {
    let SignatureParameter { name, own, has_name_for_type, .. } = parameter;
    match own.shape {
        Shape::Record(index) if is_detached && signature.records[index].layout.is_none() => Err((
            format!(
                "`{name}` is passed by value and is no plain struct, and this source cannot be replaced by a unit"
            ),
            "pass it by pointer or reference".into(),
        )),
        _ if !is_detached && !has_name_for_type => Err((
            format!("the type of `{name}` has no name that generated code can use"),
            "give it a public, named type that is declared outside any function".into(),
        )),
        _ => Ok(()),
    }
}

fn listed_parameters(request: &BuildRequest, signature: &Signature) -> Result<Vec<usize>, Fault> {
    let (function, parameters) = (&signature.name, &signature.parameters);
    let Some(listed) = &request.listed else {
        let numeric: Vec<usize> =
            (0..parameters.len()).filter(|&index| parameters[index].is_numeric).collect();
        let none = || {
            let message = format!("no parameter of `{function}` can have a derivative");
            (message, "only floating-point numbers, and what holds or points to them, have one".into())
        };
        return Some(numeric).filter(|numeric| !numeric.is_empty()).ok_or_else(none);
    };
    let names = ParameterNames { function, names: parameters.iter().map(|one| one.name.as_str()).collect() };
    let position = |item: &String| {
        // Another declaration may give it another name.
        let elsewhere = |fault| parameters.iter().position(|one| one.other_names.contains(item)).ok_or(fault);
        names.by_position(item).unwrap_or_else(|| names.by_name(item).or_else(elsewhere))
    };
    let positions = listed.iter().map(position).collect::<Result<Vec<_>, _>>().and_then(|mut positions| {
        positions.sort_unstable();
        names.check_each_is_listed_once(&positions).map(|()| positions)
    });
    positions.map_err(|(message, help)| (format!("{message}, in `{}`", request.written), help))
}
