//! The functions that the build asks for by name: what the exporter says of each, and the request for one.

use gradsmith_ir::{Formula, Location};
use serde::{Deserialize, Serialize};

use crate::lengths::{self, Names, Owner};
use crate::parameter_names::Fault;
use crate::tree::{Arguments, FunctionIndex, Mention, PositionIndex, Request, Target, Tree};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    /// Qualified, without unnamed and inline namespaces.
    pub name: String,
    pub kind: FunctionKind,
    /// As in `double (double, int)`.
    pub ty: String,
    at: PositionIndex,
    pub is_defined: bool,
    pub is_weak: bool,
    pub is_system: bool,
    function: Option<FunctionIndex>,
    /// As a [`Target`] has them.
    copies: Vec<(usize, FunctionIndex, FunctionIndex)>,
    mentions: Vec<Mention>,
    constants: Vec<(String, i64)>,
    pub result: Returned,
    /// These three are filled in only for the definition of a plain function that has just the name sought.
    pub parameters: Vec<SignatureParameter>,
    pub prerequisites: Prerequisites,
    pub records: Vec<RecordShape>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FunctionKind {
    Plain,
    Template,
    Member,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Returned {
    Nothing,
    /// The floating type that it returns, or returns a reference to.
    Number(Declared),
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignatureParameter {
    pub name: String,
    /// In the function's declarations.
    pub other_names: Vec<String>,
    /// It holds floating-point numbers, or leads to some.
    pub is_numeric: bool,
    /// Its type is neither private nor local.
    pub has_name_for_type: bool,
    /// The expression that hands it on.
    pub passed: Pattern,
    /// The expression that gives its address, or that which it holds, the type of its adjoint.
    pub as_adjoint: Pattern,
    pub own: Declared,
    /// None for what has no use for one, even as a placeholder.
    pub adjoint: Option<Declared>,
}

/// Text with a gap for a name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pattern(String);

impl Pattern {
    pub fn with(&self, name: &str) -> String {
        self.0.replace('@', name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declared {
    pub cxx: Pattern,
    /// A reference is a pointer here, and in the shape.
    pub c: Pattern,
    pub shape: Shape,
}

impl Declared {
    /// The text is the same in both languages, and has `@` for the name.
    pub fn named(text: &str, shape: Shape) -> Declared {
        Declared { cxx: Pattern(text.into()), c: Pattern(text.into()), shape }
    }

    /// As written, and so no reference.
    pub fn is_pointer(&self) -> bool {
        matches!(self.shape, Shape::Pointer { .. }) && !self.cxx.0.contains("&@")
    }

    pub fn pointer(name: &str, to: Shape, constant: bool) -> Declared {
        let text = format!("{}{name} *@", if constant { "const " } else { "" });
        Declared::named(&text, Shape::Pointer { to: Box::new(to), constant })
    }
}

/// What a header must hold before it can declare the function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prerequisites {
    pub declarations: Vec<String>,
    pub includes: Vec<Included>,
    pub suits_c: bool,
    /// Why no header can.
    pub obstacle: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Included {
    /// As it goes between angle brackets.
    Library(String),
    /// By the path that Clang used.
    File(String),
}

/// How a value lies in memory. An enumeration is its integer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Shape {
    Void,
    Bool,
    /// `is_size` stands for `size_t` and its kin.
    Int {
        name: String,
        bits: u32,
        signed: bool,
        is_size: bool,
    },
    Float(String),
    Pointer {
        to: Box<Shape>,
        constant: bool,
    },
    Array {
        of: Box<Shape>,
        length: u64,
    },
    Function {
        parameters: Vec<Shape>,
        result: Box<Shape>,
    },
    /// An index of [`Signature::records`].
    Record(usize),
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordShape {
    /// Qualified, and with any template arguments.
    pub name: String,
    /// None unless a C struct of these fields is laid out and passed as it is.
    pub layout: Option<Layout>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub fields: Vec<FieldShape>,
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldShape {
    pub name: String,
    pub shape: Shape,
}

impl Signature {
    /// Reads a length such as `[:2 * n]`. The formula counts the parameters that are declared.
    pub fn length(&self, stated: &str) -> Result<Formula, Fault> {
        let read = |is_named: fn(&SignatureParameter, &str) -> bool| {
            let parameter = |word: &str, _| {
                let index = self.parameters.iter().position(|one| is_named(one, word))?;
                let own = &self.parameters[index].own;
                let value = match &own.shape {
                    Shape::Pointer { to, .. } if !own.is_pointer() => to,
                    shape => shape,
                };
                Some(lengths::integer(index, word, matches!(value, Shape::Int { .. })))
            };
            let names = Names { function: &self.name, parameter: &parameter, constants: &self.constants };
            names.read(lengths::stated_length(stated).unwrap_or(stated), Owner::Request)
        };
        read(|one, word| one.name == word).or_else(|fault| {
            read(|one, word| one.other_names.iter().any(|name| name == word)).map_err(|_| fault)
        })
    }
}

impl Tree {
    /// `signature` must be one of this tree's.
    pub fn location_of(&self, signature: &Signature) -> Location {
        self.location(signature.at)
    }

    /// Adds a request after the source's own, as if by a call of the function `mode`. Returns false if the tree has
    /// no body for that signature.
    pub fn request_for_build(&mut self, mode: &str, wanted: &Signature, list: String) -> bool {
        let is_it = |own: &&Signature| own.name == wanted.name && own.ty == wanted.ty;
        let Some(&Signature {
            function: Some(function), at, ref copies, ref mentions, ref constants, ..
        }) = self.signatures.iter().find(is_it)
        else {
            return false;
        };
        self.requests.push(Request {
            mode: mode.to_owned(),
            options: 0,
            targets: vec![Target {
                containers: Vec::new(),
                function,
                member: None,
                is_lambda: false,
                copies: copies.clone(),
                named: Vec::new(),
                constants: constants.clone(),
                mentions: mentions.clone(),
            }],
            arguments: Arguments::Text(list),
            at,
            is_by_build: true,
            is_on_device: false,
        });
        true
    }
}
