//! The user's globals and functions, and how generated code refers to each.

use cranelift_entity::entity_impl;

use crate::{
    ArrayLength, Effect, Formula, FuncId, MessageStep, Part, Primitive, Record, SourceId, SpotId, Ty, Types,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeclId(u32);
entity_impl!(DeclId, "decl");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "global");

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
    /// What an object's pointer to this virtual table holds. The table starts with the offsets of virtual bases.
    Vtable {
        symbol: String,
        slot: u32,
        is_internal: bool,
        offsets: Vec<i64>,
    },
    /// A function's static variable or its guard, by the assembler's name.
    Static {
        symbol: String,
        is_internal: bool,
        is_thread_local: bool,
        may_be_absent: bool,
    },
    Unreachable,
}

impl Global {
    /// What tells a virtual table apart from all others.
    pub fn vtable(&self) -> Option<(&str, u32, Option<SourceId>)> {
        match &self.access {
            GlobalAccess::Vtable { symbol, slot, is_internal, .. } => {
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

impl Missing {
    /// As a `Construct`.
    pub const UNSEEN_MARK: &str = "a use of what only another source marks `CLAD_NONDIFFERENTIABLE`";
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
        /// The constructor and the destructor of its `pullback_state`.
        state: Option<[DeclId; 2]>,
    },
}

impl Rule {
    /// The pushforward or the pullback.
    pub fn derivative(self) -> Option<DeclId> {
        match self {
            Rule::Pushforward(rule) => Some(rule),
            Rule::Pullback { pullback, .. } => pullback,
            Rule::Constant | Rule::Numerical => None,
        }
    }
}

/// What runs in the forward sweep, for a function with a pullback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RuleForward {
    Original,
    /// The original, and again on the shadows, for the shadow of its result.
    OriginalTwice,
    Given(DeclId),
}

/// One operand may change what another uses, and the compiler may take them in either order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OrderConflict {
    pub at: SpotId,
    /// The symbol of a function with no definition, which is all that the conflict may come from.
    pub undefined: Option<String>,
}

/// A C++ function.
#[derive(Clone, Debug, Hash)]
pub struct Declaration {
    pub name: String,
    pub qualified_name: String,
    pub at: SpotId,
    /// It is in a system header. That bears on messages, names and inlining, and never on a result.
    pub system: bool,
    /// It is the C or C++ library's, the compiler's or the CUDA toolkit's.
    pub standard: bool,
    /// Of a call, where it has no body.
    pub effect: Effect,
    /// A rule or an annotation stands in for it, and a second call may not do what the first did.
    pub keeps_state: bool,
    /// Only the compiled original is sure to run it in the right order.
    pub order_conflict: Option<OrderConflict>,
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
    pub never_throws: bool,
    /// For a kernel: the largest block that it promises to be launched with.
    pub most_threads: Option<u32>,
    /// A call of it leaves what it throws with the runtime, and goes on.
    pub catches: bool,
    /// For a member function: the type of a pointer to it and that pointer, as two template arguments.
    pub member_pointer: Option<String>,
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
    /// Where a rule stands in for it: its own body, which tells what a call reads and writes.
    pub replaced_body: Option<FuncId>,
    /// Where a rule stands in for it: those that its rules state.
    pub lengths: Vec<ArrayLength>,
    /// None for the user's functions and their libraries'.
    pub part: Option<Part>,
}

impl Declaration {
    /// One that no source declares. It has no body, and no way to be called yet.
    pub fn made_up(
        name: &str,
        at: SpotId,
        source: SourceId,
        parameters: Vec<Parameter>,
        result: Parameter,
    ) -> Declaration {
        Declaration {
            name: name.into(),
            qualified_name: name.into(),
            at,
            system: false,
            standard: false,
            effect: Effect::Unknown,
            keeps_state: false,
            order_conflict: None,
            symbol: None,
            source,
            home: source,
            is_pinned: false,
            syntax: CallSyntax::Unreachable,
            overloaded: false,
            never_returns: false,
            never_throws: false,
            most_threads: None,
            catches: false,
            member_pointer: None,
            has_known_overrides: false,
            has_no_address_of_its_own: false,
            pointer: Ty::VOID.pointer(),
            this: None,
            parameters,
            result,
            body: Err(Missing::Definition),
            replaced_body: None,
            lengths: Vec::new(),
            part: None,
        }
    }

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

    /// That of the array at this index among all its parameters, if its rules state one.
    pub fn length_of(&self, parameter: usize) -> Option<&Formula> {
        self.lengths.iter().find(|own| own.parameter == parameter).map(|own| &own.elements)
    }

    pub fn primitive(&self) -> Option<Primitive> {
        match self.part? {
            Part::Primitive(primitive) => Some(primitive),
            _ => None,
        }
    }

    pub fn message_step(&self) -> Option<MessageStep> {
        match self.part? {
            Part::Message(step) => Some(step),
            _ => None,
        }
    }

    /// It is a routine that only borrows the memory behind its arguments.
    pub fn borrows(&self) -> bool {
        self.part == Some(Part::Routine { owns: false })
    }

    /// Whether its first argument is an object that the call builds.
    pub fn makes_object(&self) -> bool {
        self.result.passing == Passing::Object || self.syntax == CallSyntax::Constructor
    }

    /// Whether it returns a number, and takes only scalars and constant references to numbers.
    pub fn is_of_numbers(&self) -> bool {
        let is_number = |own: &Parameter| {
            !own.ty.is_pointer()
                || (own.passing == Passing::Reference
                    && own.ty.points_to_const()
                    && own.ty.pointee().is_float())
        };
        self.all_parameters().iter().all(is_number) && self.result.ty.is_float()
    }

    /// The objects that it takes by value and that are not just bytes, with their places among all its parameters.
    /// A call of the original moves from them.
    pub fn moved_objects<'a>(&self, types: &'a Types) -> impl Iterator<Item = (usize, &'a Record)> {
        let by_value =
            (self.first_declared()..).zip(&self.parameters).filter(|(_, own)| own.passing == Passing::Object);
        let classes = by_value.filter_map(|(index, own)| Some((index, types.record(own.ty.pointee())?)));
        classes.filter(|(_, class)| !class.copies_bitwise)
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
