//! Facts about IR, in side tables: aliasing, escape and activity, and the refusals that follow from them.
//! It changes no function, and does no I/O.
//!
//! A pass over one function asks `Aliasing` and `Escape`. A transform asks the `Facts` that `analyse` finds for a whole
//! request. Each group of modules below builds only on those before it.

// The vocabulary.
mod access;
mod definitions;
mod facts;
mod linear;
mod outcomes;
mod primitives;
mod program;
pub mod refusal;

// The three questions.
mod activity;
mod aliasing;
mod escape;

// What follows from their answers.
mod borders;
mod effects;
mod overlaps;
mod refusals;
mod rules;
mod storage;
mod threads;

mod analyse;

pub use access::Access;
pub use activity::integers::ActiveIntegers;
pub use activity::transfers::Transfer;
pub use aliasing::by_type::{CallEffects, TypeAliasing};
pub use aliasing::callbacks::impossible_tests;
pub use aliasing::origins::Origins;
pub use aliasing::query::Aliasing;
pub use analyse::analyse;
pub use borders::{BorderKind, Borders, NARROW, Nearness, Window, find_borders, may_have_borders};
pub use definitions::{Definitions, Displacement, Finished};
pub use effects::footprints::Footprints;
pub use effects::frame::Frame;
pub use effects::places::{Root, Touch, TouchKind};
pub use escape::blocks::{Escape, Reach, Use, UseKind};
pub use facts::{Accesses, Facts, Operand, ShadowAccess};
pub use linear::{Linear, LinearInIndices};
pub use outcomes::Outcome;
pub use program::instances::Instances;
pub use program::obstacles::{Obstacle, Obstacles, statics_of};
pub use storage::checkpoints::{Checkpoints, find_checkpoints};
