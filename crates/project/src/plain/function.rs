//! The plain function that answers a request: its parameters, and its definition in a unit.

use std::collections::HashSet;

use gradsmith_emit::{Wrapper, is_keyword};
use gradsmith_frontend::{Declared, Shape, Signature, SignatureParameter};
use gradsmith_ir::Mode;

use super::BuildRequest;

/// It has C linkage, and returns nothing.
#[derive(Clone, Debug)]
pub struct PlainFunction {
    pub name: String,
    /// The original's, then the adjoints.
    pub parameters: Vec<PlainParameter>,
    /// Of the original.
    pub signature: Signature,
    pub(super) mode: Mode,
    /// The indices of the parameters that have adjoints, in order.
    pub(super) listed: Vec<usize>,
    is_detached: bool,
}

#[derive(Clone, Debug)]
pub struct PlainParameter {
    pub name: String,
    pub declared: Declared,
}

/// A message and a way out.
type Fault = (String, String);

impl PlainFunction {
    pub(super) fn new(
        request: &BuildRequest,
        signature: Signature,
        is_detached: bool,
    ) -> Result<Self, Fault> {
        signature.parameters.iter().try_for_each(|one| check_passable(one, &signature, is_detached))?;
        let listed = listed_parameters(request, &signature)?;
        let mut taken = HashSet::new();
        let mut parameter = |mut name: String, declared: &Declared| {
            while is_keyword(&name) || !taken.insert(name.clone()) {
                name.push('_');
            }
            PlainParameter { name, declared: declared.clone() }
        };
        let own_name = |index: usize| match signature.parameters[index].name.as_str() {
            "" => format!("argument{index}"),
            name => name.to_owned(),
        };
        let mut parameters: Vec<_> = signature
            .parameters
            .iter()
            .enumerate()
            .map(|(index, one)| parameter(own_name(index), &one.own))
            .collect();
        for &index in &listed {
            let adjoint = signature.parameters[index].adjoint.as_ref().ok_or_else(|| {
                let message = format!("the parameter `{}` cannot have a derivative", own_name(index));
                (message, format!("take it out of `{}`", request.written))
            })?;
            parameters.push(parameter(format!("d_{}", own_name(index)), adjoint));
        }
        Ok(Self {
            name: request.name.clone(),
            parameters,
            signature,
            mode: request.mode,
            listed,
            is_detached,
        })
    }

    /// One sentence for those who call it.
    pub fn summary(&self) -> String {
        let adjoints = self.parameters[self.signature.parameters.len()..].iter();
        let adjoints: Vec<String> = adjoints.map(|adjoint| format!("`{}`", adjoint.name)).collect();
        format!("Adds the gradient of `{}` to {}.", self.signature.name, adjoints.join(", "))
    }

    pub(super) fn head(&self, declare: impl FnMut(&PlainParameter) -> String) -> String {
        format!("void {}({})", self.name, self.parameters.iter().map(declare).collect::<Vec<_>>().join(", "))
    }

    pub(super) fn wrapper(&self) -> Wrapper {
        // The declaration is for those who compile with -Wmissing-declarations.
        let opening = |head: String| format!("extern \"C\" {head};\nextern \"C\" {head} {{\n  ");
        let names = self.parameters.iter().map(|parameter| parameter.name.clone());
        if !self.is_detached {
            let own =
                self.signature.parameters.iter().zip(names.clone()).map(|(own, name)| own.passed.with(&name));
            let passed: Vec<String> = own.chain(names.skip(self.signature.parameters.len())).collect();
            return Wrapper {
                before: opening(self.head(|parameter| parameter.declared.cxx.with(&parameter.name))),
                after: format!("({});\n}}\n", passed.join(", ")),
            };
        }
        let mut before = String::from("#include \"gradsmith/plain.h\"\n");
        let head = self.head(|PlainParameter { name, declared }| match declared.shape {
            Shape::Record(_) => {
                let mirror = format!("gradsmith_{}_{name}", self.name);
                before += &format!("typedef {};\n", self.mirror(&declared.shape, &mirror));
                format!("{mirror} {name}")
            }
            _ => self.mirror(&declared.shape, name),
        });
        Wrapper {
            before: before + &opening(head) + "gradsmith::call_with_same_bytes(",
            after: format!(", {});\n}}\n", names.collect::<Vec<_>>().join(", ")),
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
    let mut indices = Vec::new();
    for item in listed {
        let index = (item.parse().ok().filter(|&index| index < parameters.len()))
            .or_else(|| parameters.iter().position(|one| one.name == *item))
            .or_else(|| parameters.iter().position(|one| one.other_names.contains(item)));
        let Some(index) = index else {
            let names = parameters.iter().enumerate().map(|(index, one)| format!("`{}` ({index})", one.name));
            let help = match names.collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => "it has no parameters".into(),
                names => format!("its parameters are {names}"),
            };
            return Err((
                format!("`{function}` has no parameter `{item}`, which `{}` lists", request.written),
                help,
            ));
        };
        if indices.contains(&index) {
            let message =
                format!("`{}` lists the parameter `{}` twice", request.written, parameters[index].name);
            return Err((message, "list each parameter once".into()));
        }
        indices.push(index);
    }
    indices.sort_unstable();
    Ok(indices)
}
