//! Forward and reverse mode, as transforms from IR to IR. They do no I/O and never see C++.
//!
//! One `sweep` over a program analyses it, and then takes each function through `linearise`, and for reverse mode on
//! through `transpose` and `plan`. `batch` makes a forward sweep serve all the directions of a matrix. `composed` makes
//! the sweeps that a request's `DerivativeSpec` lists, and `overlap` guards the result against arrays that overlap. Before all that, `borders` makes the tests choose as the input's
//! neighbours do.

mod batch;
mod borders;
mod composed;
mod context;
mod derivative;
mod duals;
mod editing;
mod entry;
mod finish;
mod guarded;
mod immediate;
mod instances;
mod linearise;
mod linearised;
mod merge;
mod nested;
mod overlap;
mod parallel;
mod plan;
mod probes;
mod shadows;
mod sharing;
mod sweep;
mod sweeps;
mod transpose;

pub use composed::after_transform;
pub use derivative::Derivative;
pub use guarded::differentiate;
pub use sweep::Transform;
