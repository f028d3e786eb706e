//! What a request asks for: its kind, its inputs, and the user's rules for it.

use crate::{DeclId, DerivativeSpec, Venue};

/// Some numbers, side by side, to differentiate in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    /// Among all the function's parameters.
    pub parameter: usize,
    /// From the parameter, if it is an address, to the first number.
    pub path: Vec<Step>,
    pub count: u32,
    /// The last step is to an element of the array that a member points to.
    pub is_behind_pointer: bool,
}

impl Input {
    pub fn whole(parameter: usize) -> Input {
        Input { parameter, path: Vec::new(), count: 1, is_behind_pointer: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Field(u32),
    Decay,
    Element(u32),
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
    /// Set for one of the sweeps that a driver calls.
    pub stage: Option<Stage>,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Stage {
    /// How many sweeps the code has been through.
    pub level: u8,
    pub is_last: bool,
}

impl Recipe {
    pub fn level(&self) -> u8 {
        self.stage.map_or(0, |stage| stage.level)
    }

    /// Whether this sweep must note what it overwrites, for the driver to put back.
    pub fn keeps_journal(&self) -> bool {
        self.spec.repeats() && self.level() == 0
    }
}
