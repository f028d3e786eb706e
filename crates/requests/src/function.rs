//! The plain function that answers a request: its parameters, and its definition in a unit.

use std::collections::HashSet;

use gradsmith_emit::{Wrapper, is_keyword};
use gradsmith_frontend::{Declared, Fault, Pattern, Returned, Shape, Signature, SignatureParameter, Tree};
use gradsmith_ir::{Accepts, DerivativeSpec, Directions, Matrix};

use crate::lists::Lists;
use crate::matrices;
use crate::request::BuildRequest;

/// It has C linkage.
#[derive(Clone, Debug)]
pub struct PlainFunction {
    pub name: String,
    /// The original's, then any directions, adjoints and weight, or what takes a matrix.
    pub parameters: Vec<PlainParameter>,
    /// A floating type, or the status of a sparse matrix.
    pub result: Option<Declared>,
    /// Of the original.
    pub signature: Signature,
    pub(crate) kind: DerivativeSpec,
    pub(crate) lists: Lists,
    is_detached: bool,
}

#[derive(Clone, Debug)]
pub struct PlainParameter {
    pub name: String,
    pub declared: Declared,
    pub role: Role,
}

/// With the index of the original's parameter.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Argument(usize),
    Direction(usize),
    Adjoint(usize),
    /// Takes a Hessian's product, beside the gradient.
    Product(usize),
    Weight,
    /// Of the whole matrix, or of that parameter's block.
    Entries(Option<usize>),
    Pattern,
}

impl PlainFunction {
    pub(crate) fn new(
        request: &BuildRequest,
        mut signature: Signature,
        is_detached: bool,
    ) -> Result<Self, Fault> {
        signature.parameters.iter().try_for_each(|one| check_passable(one, &signature, is_detached))?;
        let (kind, lists) = (request.kind, Lists::of(request, &signature)?);
        let result = result_of(request, &signature)?;
        let own_name = |index: usize| match signature.parameters[index].name.as_str() {
            "" => format!("argument{index}"),
            name => name.to_owned(),
        };
        let inputs = Vec::from_iter(lists.inputs.iter().map(|&(index, _)| (own_name(index), index)));
        let arguments = signature.parameters.iter().enumerate();
        let mut all = Vec::from_iter(
            arguments.map(|(index, one)| (own_name(index), one.own.clone(), Role::Argument(index))),
        );
        let (mut adjoints, mut products) = (Vec::new(), Vec::new());
        for &(ref name, index) in &inputs {
            let SignatureParameter { own, adjoint, .. } = &signature.parameters[index];
            let adjoint = adjoint.as_ref().ok_or_else(|| {
                let message = format!("the parameter `{name}` cannot have a derivative");
                (message, format!("take it out of `{}`", request.written))
            })?;
            all.extend(
                (kind.directions == Directions::Given)
                    .then(|| (format!("v_{name}"), own.clone(), Role::Direction(index))),
            );
            adjoints.extend(
                kind.is_reversed.then(|| (format!("d_{name}"), adjoint.clone(), Role::Adjoint(index))),
            );
            products.extend(
                kind.gives_all_orders().then(|| (format!("h_{name}"), adjoint.clone(), Role::Product(index))),
            );
        }
        all.extend(adjoints.into_iter().chain(products));
        all.extend(
            result
                .clone()
                .filter(|_| kind.takes_weight)
                .map(|declared| ("weight".to_owned(), declared, Role::Weight)),
        );
        all.extend(
            kind.matrix()
                .into_iter()
                .flat_map(|matrix| matrices::parameters(matrix, &inputs, &mut signature)),
        );
        let mut taken = HashSet::new();
        let parameter = |(mut name, declared, role): (String, Declared, Role)| {
            while is_keyword(&name) || !taken.insert(name.clone()) {
                name.push('_');
            }
            PlainParameter { name, declared, role }
        };
        let parameters = all.into_iter().map(parameter).collect();
        Ok(Self { name: request.name.clone(), parameters, result, signature, kind, lists, is_detached })
    }

    pub fn is_sparse(&self) -> bool {
        self.kind.matrix().is_some_and(Matrix::is_sparse)
    }

    /// It, and for a sparse matrix the function that finds its pattern.
    pub fn with_companion(&self) -> Vec<PlainFunction> {
        let mut all = vec![self.clone()];
        if self.is_sparse() {
            let mut finder =
                PlainFunction { name: format!("{}_pattern", self.name), result: None, ..self.clone() };
            finder.parameters.pop();
            finder.parameters.last_mut().expect("it takes a pattern").declared =
                matrices::pattern(&self.signature, false);
            all.push(finder);
        }
        all
    }

    /// As its request has them.
    pub fn sought(&self) -> impl Iterator<Item = String> {
        [&self.signature.name].into_iter().chain(self.lists.lengths()).cloned()
    }

    /// Adds its request to the tree of its source. False if that no longer has the signature.
    pub fn request_in(&self, tree: &mut Tree) -> bool {
        tree.request_for_build(self.kind.name, &self.signature, self.lists.text())
    }

    pub(crate) fn head(&self, in_language: fn(&Declared) -> &Pattern) -> String {
        let declared = self.parameters.iter().map(|one| in_language(&one.declared).with(&one.name));
        self.head_of(&self.name, &Vec::from_iter(declared))
    }

    fn head_of(&self, name: &str, parameters: &[String]) -> String {
        let declarator = format!("{name}({})", parameters.join(", "));
        self.result.as_ref().map_or(format!("void {declarator}"), |result| result.cxx.with(&declarator))
    }

    pub(crate) fn wrapper(&self, is_for_rust: bool) -> Wrapper {
        let define = |function: &PlainFunction| {
            let [before, after] = function.definition();
            [before, if is_for_rust { after + &function.catching_twin() } else { after }]
        };
        Wrapper(self.with_companion().iter().map(define).collect())
    }

    /// The twin takes one more argument: where to put the message of an exception.
    pub fn name_of_catching_twin(&self) -> String {
        format!("gradsmith_catching_{}", self.name)
    }

    fn catching_twin(&self) -> String {
        let mut declared = Vec::from_iter(self.parameters.iter().map(|one| self.declared_in_unit(one)));
        declared.push("const char** gradsmith_thrown".into());
        let head = self.head_of(&self.name_of_catching_twin(), &declared);
        let passed = self.parameters.iter().map(|one| format!("static_cast<decltype({0})&&>({0})", one.name));
        format!(
            "#include \"gradsmith/catching.h\"\nextern \"C\" {head};\nextern \"C\" {head} {{\n  \
             return gradsmith::catching(gradsmith_thrown, &::{}, {});\n}}\n",
            self.name,
            Vec::from_iter(passed).join(", ")
        )
    }

    /// A detached unit cannot name the user's types.
    fn declared_in_unit(&self, PlainParameter { name, declared, .. }: &PlainParameter) -> String {
        match declared.shape {
            _ if !self.is_detached => declared.cxx.with(name),
            Shape::Record(_) => format!("{} {name}", self.name_of_mirror(name)),
            _ => self.mirror(&declared.shape, name),
        }
    }

    fn name_of_mirror(&self, parameter: &str) -> String {
        format!("gradsmith_{}_{parameter}", self.name)
    }

    /// The text before the derivative's name, and that after it.
    fn definition(&self) -> [String; 2] {
        let mut passed = Vec::from_iter(self.parameters.iter().map(|one| self.passed(one)));
        let (start, end) = match &self.result {
            Some(_) if self.is_sparse() => {
                passed.push("&gradsmith_status".into());
                ("int gradsmith_status = 0;\n  ", ";\n  return gradsmith_status")
            }
            Some(_) => ("return ", ""),
            None => {
                passed.extend(self.is_sparse().then(|| "nullptr, nullptr".into()));
                ("", "")
            }
        };
        let (passed, mut before) = (passed.join(", "), String::new());
        let head = self.head_of(
            &self.name,
            &Vec::from_iter(self.parameters.iter().map(|one| self.declared_in_unit(one))),
        );
        // The declaration is for those who compile with -Wmissing-declarations.
        let opening = format!("extern \"C\" {head};\nextern \"C\" {head} {{\n  {start}");
        if !self.is_detached {
            return [opening, format!("({passed}){end};\n}}\n")];
        }
        before += "#include \"gradsmith/plain.h\"\n";
        for one in self.parameters.iter().filter(|one| matches!(one.declared.shape, Shape::Record(_))) {
            before +=
                &format!("typedef {};\n", self.mirror(&one.declared.shape, &self.name_of_mirror(&one.name)));
        }
        [before + &opening + "gradsmith::call_with_same_bytes(", format!(", {passed}){end};\n}}\n")]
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
            Role::Pattern if !self.is_detached => format!("const_cast<{}*>({name})", matrices::PATTERN),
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
    let returns_number = kind.returns_value || (!kind.is_reversed && kind.matrix().is_none());
    let result = match &signature.result {
        Returned::Number(declared) => Ok(returns_number.then(|| declared.clone())),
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
    }?;
    let is_sparse = kind.matrix().is_some_and(Matrix::is_sparse);
    Ok(if is_sparse { Some(Declared::named("int @", matrices::int())) } else { result })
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
