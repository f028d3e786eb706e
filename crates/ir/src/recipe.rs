//! What a request asks for: its kind, its inputs, and the user's rules for it.

use crate::{DeclId, Declaration, DerivativeSpec, Formula, Parameter, Ty, Types, Venue};

/// Some numbers, side by side: to differentiate in, or the rows of a Jacobian.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    /// Among all the function's parameters.
    pub parameter: usize,
    /// From the parameter, if it is an address, to the first number.
    pub path: Vec<Step>,
    pub length: Length,
    /// The last step is to an element of the array that a member points to.
    pub is_behind_pointer: bool,
}

impl Input {
    pub fn whole(parameter: usize) -> Input {
        Input { parameter, path: Vec::new(), length: Length::ONE, is_behind_pointer: false }
    }

    /// Its name, but for an index at the end; and the offset and the type of its first number.
    pub fn locate(&self, parameter: &Parameter, types: &Types) -> (String, u64, Ty) {
        let (mut name, mut offset) = (parameter.name.clone(), 0);
        let mut ty = if parameter.ty.is_pointer() { parameter.ty.pointee() } else { parameter.ty };
        for (position, &step) in self.path.iter().enumerate() {
            match step {
                Step::Field(index) => {
                    let field = types.field(ty, index);
                    name.extend([".", &field.name].into_iter().filter(|_| !field.name.is_empty()));
                    (offset, ty) = (offset + field.offset, field.ty);
                }
                Step::Decay => ty = types.array(ty).expect("it is an array").0,
                Step::Element(index) => {
                    offset += u64::from(index) * types.size(ty);
                    name.extend((position + 1 < self.path.len()).then(|| format!("[{index}]")));
                }
                Step::Numbers(number) => ty = number,
            }
        }
        (name, offset, ty)
    }

    /// None for one number that is no element.
    pub fn first_index(&self) -> Option<u32> {
        match self.path.last() {
            Some(&Step::Element(index)) => Some(index),
            Some(Step::Numbers(_)) => Some(0),
            _ => (self.length != Length::ONE).then_some(0),
        }
    }

    /// Its numbers are reached by a pointer within the parameter's object.
    pub fn lies_behind(&self) -> bool {
        self.is_behind_pointer || matches!(self.length, Length::Held { .. })
    }
}

/// How many numbers there are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    Fixed(u32),
    /// The list gives the elements, each of which has `each` numbers.
    Stated {
        elements: Formula,
        each: u32,
    },
    /// The parameter is a container that knows its elements. Its pointers to them lie at these offsets.
    Held {
        pointers: Vec<u32>,
        each: u32,
    },
}

impl Length {
    pub const ONE: Length = Length::Fixed(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Field(u32),
    Decay,
    Element(u32),
    /// To the first number of an object that holds nothing but numbers of this type.
    Numbers(Ty),
}

/// The functions of `gradsmith/watch.h` that generated code reports to.
#[derive(Clone, Debug, Default, Hash)]
pub struct Hooks {
    /// For each floating type: the identity, whose pullback adds to the rounding error.
    pub rounded: Vec<DeclId>,
    /// For each floating type: is told the address of an input that is used, and that of its derivative.
    pub touch: Vec<DeclId>,
    /// Is called at the end, while all those addresses are valid.
    pub finish: Option<DeclId>,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Recipe {
    pub spec: DerivativeSpec,
    pub venue: Venue,
    /// In the order of the result's columns.
    pub inputs: Vec<Input>,
    /// In the order of a Jacobian's rows. With none, the one row is the returned number.
    pub outputs: Vec<Input>,
    /// The arrays of unknown length. Their shadow is an address that is never read, but is a key to the table.
    pub keyed: Vec<usize>,
    pub hooks: Hooks,
    /// The user's rule for this whole derivative.
    pub given: Option<DeclId>,
    /// For a higher derivative: the parameters in which the user has a rule for the first.
    pub given_slopes: Vec<(usize, DeclId)>,
    /// `gradsmith check` builds it.
    pub is_checked: bool,
    /// A gradient has a list, and an integer is in it.
    pub names_integer: bool,
    /// The listed parameters that hold containers, if the request can keep their adjoints in the table.
    pub containers: Vec<Container>,
    /// The requests that the differentiated code executes.
    pub nested: Vec<Nested>,
    /// It is one of those, so its derivative is differentiated again.
    pub is_nested: bool,
    /// Its derivative may be used in constant expressions.
    pub is_immediate: bool,
    /// Set for one of the sweeps that a driver calls.
    pub stage: Option<Stage>,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Container {
    pub parameter: usize,
    /// It gives the runtime's way to pair the parameter's numbers with their adjoints.
    pub finder: DeclId,
    /// It has no shadow, as it is made of nodes or is resized.
    pub is_tabled: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Nested {
    /// A version of `execute` with no body.
    pub execute: DeclId,
    pub function: DeclId,
    pub parameters: Vec<usize>,
    pub name: String,
    pub recipe: Recipe,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Stage {
    /// How many sweeps the code has been through.
    pub level: u8,
    pub is_last: bool,
    /// It only answers the probes of this depth, for implicit functions.
    pub probing: Option<u8>,
}

impl Recipe {
    pub fn tabled(&self, parameter: usize) -> Option<&Container> {
        self.containers.iter().find(|own| own.is_tabled && own.parameter == parameter)
    }

    pub fn level(&self) -> u8 {
        self.stage.map_or(0, |stage| stage.level)
    }

    pub fn probing(&self) -> Option<u8> {
        self.stage?.probing
    }

    /// Whether this sweep's tangents stand for all directions at once.
    pub fn is_batched(&self) -> bool {
        self.spec.matrix().is_some() && self.stage.is_some_and(|stage| stage.is_last)
    }

    /// Whether they are of the second order too.
    pub fn is_curved(&self) -> bool {
        self.is_batched() && self.spec.is_higher_order()
    }

    /// Whether the rows are the elements of a returned container, whose tangents stay in the table.
    pub fn returns_container(&self, function: &Declaration) -> bool {
        function.makes_object()
            && self.outputs.first().is_some_and(|own| own.parameter == 0 && own.lies_behind())
    }
}
