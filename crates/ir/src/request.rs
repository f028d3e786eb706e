//! A request for a derivative, and the roles of the functions that answer it.

use crate::{DeclId, Mode, Recipe, SpotId};

/// A request's argument list as it was written, by which it finds its derivative at run time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArgumentList {
    All,
    Index(i64),
    /// A list of outputs follows an `ARROW`.
    Text(String),
}

impl ArgumentList {
    pub const ARROW: &str = "->";
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Of the sweep that is being made.
    pub mode: Mode,
    pub recipe: Recipe,
    pub function: DeclId,
    pub written: ArgumentList,
    /// The indices of the chosen ones among all the function's parameters, in order.
    pub parameters: Vec<usize>,
    /// Clad's for the derivative: `f_grad`, `f_grad_0_2` for a partial list, or `f_darg1`.
    pub name: String,
    /// None for a plain function, which is known by its address.
    pub member: Option<MemberIdentity>,
    /// The user's declarations of the derivative: the head of a definition, and the number of parameters.
    pub declared: Vec<(String, usize)>,
    pub at: SpotId,
    /// No call in the source looks its derivative up; a plain function calls it.
    pub is_by_build: bool,
}

/// How a request on a member function finds its derivative at run time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum MemberIdentity {
    Address(String),
    /// For what has no name, such as a lambda: the lines of the request, and the size of the object.
    Lines {
        first: u32,
        last: u32,
        size: u64,
        signature: String,
    },
}

/// What a generated function is to its original.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    Gradient,
    Derivative,
    ForwardPass,
    Pullback,
    Pushforward,
    /// It runs the original unseen, to decide a test on its border.
    Scout,
    /// It does the same, because the original cannot be called by name.
    #[default]
    Copy,
}
