//! What the functions of one request share: types, globals, declarations and positions.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Const, FuncId, Functions, Location, Op, Recipe, Ty, Types};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeclId(u32);
entity_impl!(DeclId, "decl");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "global");

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpotId(u32);
entity_impl!(SpotId, "spot");

/// Positions are no part of a fingerprint.
impl Hash for SpotId {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// One of the sources that a request reaches, each of which can name other things.
pub type SourceId = usize;
/// The source that makes the request.
pub const REQUESTER: SourceId = 0;

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub path: String,
    pub system: bool,
}

/// A place in a source file.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    pub file: usize,
    pub line: u32,
    pub column: u32,
}

/// Where an instruction comes from, with the calls that were inlined to bring it here.
#[derive(Clone, Debug, Default, Hash)]
pub struct Pos {
    pub spot: SpotId,
    pub inlined: Option<Arc<InlinedCall>>,
}

#[derive(Debug, Hash)]
pub struct InlinedCall {
    pub callee: DeclId,
    pub call: SpotId,
    /// The calls inlined into the callee before, on the way to the instruction.
    pub inner: Option<Arc<InlinedCall>>,
}

impl Pos {
    pub fn at(spot: SpotId) -> Pos {
        Pos { spot, inlined: None }
    }

    /// The inlined calls that lead here, outermost first.
    pub fn calls(&self) -> impl Iterator<Item = (DeclId, SpotId)> {
        std::iter::successors(self.inlined.as_deref(), |call| call.inner.as_deref())
            .map(|call| (call.callee, call.call))
    }

    /// This position in `callee`, once that is inlined at `call`.
    pub fn inlined_at(&self, callee: DeclId, call: &Pos) -> Pos {
        let chain: Vec<_> = call.calls().chain([(callee, call.spot)]).collect();
        let inlined = chain.into_iter().rfold(self.inlined.clone(), |inner, (callee, call)| {
            Some(Arc::new(InlinedCall { callee, call, inner }))
        });
        Pos { spot: self.spot, inlined }
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Global {
    pub name: String,
    pub source: SourceId,
    pub access: GlobalAccess,
    pub address: Ty,
    pub constant: bool,
    pub static_local: bool,
}

/// How generated code gets at a global.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum GlobalAccess {
    Named(String),
    /// A constant with no name to use. `member` declares a `value` of the same layout, and what that points to.
    /// In `initialiser`, `@` stands for the copy.
    Copied {
        member: String,
        initialiser: String,
    },
    /// By the linker's name.
    Linked(String),
    /// Holds the address of a function with no name, as a table had it when the program started. The offsets lead
    /// there from the table's symbol, pointer by pointer.
    TableEntry {
        symbol: String,
        offsets: Vec<i64>,
    },
    /// What an object's pointer to this virtual table holds.
    Vtable {
        symbol: String,
        slot: u32,
        is_internal: bool,
    },
    Unreachable,
}

impl Global {
    /// What tells a virtual table apart from all others.
    pub fn vtable(&self) -> Option<(&str, u32, Option<SourceId>)> {
        match &self.access {
            GlobalAccess::Vtable { symbol, slot, is_internal } => {
                Some((symbol, *slot, is_internal.then_some(self.source)))
            }
            _ => None,
        }
    }
}

/// How C++ passes what the IR has as a scalar or a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passing {
    Value,
    Reference,
    RvalueReference,
    /// A class by value.
    Object,
}

/// How generated code calls the original.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum CallSyntax {
    Free(String),
    Method(String),
    RvalueMethod(String),
    Constructor,
    Destructor,
    /// By the linker's name.
    Linked {
        symbol: String,
        is_variadic: bool,
    },
    /// It is private or local, or its types have no names.
    Unreachable,
}

#[derive(Clone, Debug, Hash)]
pub struct Parameter {
    pub name: String,
    /// A pointer, unless passed as `Value`.
    pub ty: Ty,
    pub passing: Passing,
}

/// Why a function has no IR.
#[derive(Clone, Debug, Hash)]
pub enum Missing {
    Definition,
    /// Each of these sources defines it.
    Choice(Vec<String>),
    /// It uses a construct that lowering does not know.
    Construct {
        what: String,
        at: SpotId,
    },
    /// A rule stands in for it.
    Replaced(Rule),
    /// The user has written a rule for it that cannot be used, and must not be ignored.
    UnusableRule {
        problem: String,
        help: String,
        at: Option<SpotId>,
    },
    /// It stands for whatever a pointer leads to, beyond the known functions of its type, if there are any.
    Target {
        any_known: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// What it computes has no derivative.
    Constant,
    /// Central differences, for a function of numbers.
    Numerical,
    /// In reverse mode it is called once for each argument, all of which are numbers.
    Pushforward(DeclId),
    Pullback {
        forward: RuleForward,
        pullback: Option<DeclId>,
        /// The function's own body, which tells what a call writes.
        original: Option<FuncId>,
        /// The constructor and the destructor of its `pullback_state`.
        state: Option<[DeclId; 2]>,
    },
}

/// What runs in the forward sweep, for a function with a pullback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RuleForward {
    Original,
    /// The original, and again on the shadows, for the shadow of its result.
    OriginalTwice,
    Given(DeclId),
}

/// A C++ function.
#[derive(Clone, Debug, Hash)]
pub struct Declaration {
    pub name: String,
    pub qualified_name: String,
    pub at: SpotId,
    pub system: bool,
    /// The linker's name, if other sources can refer to it.
    pub symbol: Option<String>,
    /// The source in which `syntax` means it.
    pub source: SourceId,
    /// The source in whose unit its derivatives go.
    pub home: SourceId,
    /// Another source has a definition too. Left in its home, its derivative links only with this one.
    pub is_pinned: bool,
    pub syntax: CallSyntax,
    pub overloaded: bool,
    pub never_returns: bool,
    /// A virtual call of it has been tested against all known classes, so what is left of it is for the others.
    pub has_known_overrides: bool,
    /// Only the library's own code holds its address, so where it has no name any unique address will do.
    pub has_no_address_of_its_own: bool,
    /// The type of its address.
    pub pointer: Ty,
    pub this: Option<Ty>,
    pub parameters: Vec<Parameter>,
    pub result: Parameter,
    pub body: Result<FuncId, Missing>,
}

impl Declaration {
    /// Its parameters as the IR passes them: the result's storage, `this`, and the declared ones.
    pub fn all_parameters(&self) -> Vec<Parameter> {
        let result = (self.result.passing == Passing::Object).then(|| self.result.clone());
        let this = self.this.map(|ty| Parameter { name: "self".into(), ty, passing: Passing::Reference });
        result.into_iter().chain(this).chain(self.parameters.iter().cloned()).collect()
    }

    /// The index among all its parameters of the first that the user has declared.
    pub fn first_declared(&self) -> usize {
        usize::from(self.result.passing == Passing::Object) + usize::from(self.this.is_some())
    }

    /// Whether its first argument is an object that the call builds.
    pub fn makes_object(&self) -> bool {
        self.result.passing == Passing::Object || self.syntax == CallSyntax::Constructor
    }

    /// For a rule that ends with a `clad::pullback_state`: the type of its address.
    pub fn state(&self, types: &Types) -> Option<Ty> {
        let ty = self.parameters.last().map(|last| last.ty).filter(|ty| ty.is_pointer())?;
        types
            .record(ty.pointee())
            .is_some_and(|record| record.name == "pullback_state")
            .then(|| ty.unqualified())
    }

    /// The type of a call's result in the IR.
    pub fn returned(&self) -> Option<Ty> {
        (self.result.passing != Passing::Object && self.result.ty != Ty::VOID).then_some(self.result.ty)
    }
}

/// The passes that only gain speed. Each can be switched off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// Reverse each trip of a loop at once, with nothing stored across the loop.
    pub replay: bool,
    /// Copy an array that a stencil reads, in place of storing each read.
    pub snapshots: bool,
    /// Save what a store overwrites, in place of each of the many loads of it.
    pub rewind: bool,
    /// Pass a recursion's small objects as scalars, and its indices to its pullback.
    pub recursion: bool,
    /// Find the position of a maximum, in place of storing each comparison.
    pub extremes: bool,
    /// Run several trips at once. It reorders sums, and rounds `exp`, `log` and the like in its own way.
    pub lanes: bool,
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning { replay: true, snapshots: true, rewind: true, recursion: true, extremes: true, lanes: true }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub tuning: Tuning,
    pub types: Types,
    pub files: Vec<SourceFile>,
    pub spots: PrimaryMap<SpotId, Spot>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub declarations: PrimaryMap<DeclId, Declaration>,
}

impl Module {
    /// For spelling, without the positions: a type that the source cannot name has no name.
    pub fn seen_from(&self, source: SourceId) -> Module {
        Module {
            types: self.types.seen_from(source),
            globals: self.globals.clone(),
            declarations: self.declarations.clone(),
            ..Module::default()
        }
    }

    pub fn location(&self, spot: SpotId) -> Location {
        let Spot { file, line, column } = self.spots[spot];
        Location { file: self.files[file].path.clone(), line, column }
    }

    /// Without the file's folder, so that it is the same in every checkout.
    pub fn file_and_line(&self, spot: SpotId) -> (&str, u32) {
        let Spot { file, line, .. } = self.spots[spot];
        (self.files[file].path.rsplit('/').next().unwrap_or_default(), line)
    }

    pub fn rule(&self, op: Op) -> Option<Rule> {
        match op {
            Op::CallOriginal(callee) => match self.declarations[callee].body {
                Err(Missing::Replaced(rule)) => Some(rule),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether it is the call that is left when a pointer or a class is none of the known ones.
    pub fn is_fallback(&self, op: Op) -> bool {
        matches!(op, Op::CallIndirect(_))
            || matches!(op, Op::CallVirtual(callee) if self.declarations[callee].has_known_overrides)
    }

    /// Whether it stands for the address of a function, and cannot be called.
    pub fn is_stand_in(&self, constant: &Const) -> bool {
        matches!(*constant, Const::Function(id) if self.declarations[id].syntax == CallSyntax::Unreachable)
    }

    pub fn never_continues(&self, op: Op) -> bool {
        matches!(op, Op::Throw { .. } | Op::Fail)
            || matches!(op, Op::CallOriginal(callee) if self.declarations[callee].never_returns)
    }

    pub fn is_system(&self, spot: SpotId) -> bool {
        self.files[self.spots[spot].file].system
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Mode {
    Gradient,
    Differentiate,
}

/// A request's argument list as it was written, by which it finds its derivative at run time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArgumentList {
    All,
    Index(i64),
    Text(String),
}

#[derive(Clone, Debug)]
pub struct Request {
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

/// One request and all that it reaches, lowered.
pub struct Program {
    pub module: Module,
    pub functions: Functions,
    pub request: Request,
}

/// What a generated function is to its original.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    Gradient,
    Derivative,
    ForwardPass,
    Pullback,
    Pushforward,
    /// It does the same, because the original cannot be called by name.
    #[default]
    Copy,
}
