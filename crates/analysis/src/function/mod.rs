//! What can be told from one function alone, at any stage.

mod affine;
mod alias;
mod origins;

pub use affine::Linear;
pub use alias::{Access, Aliasing, CallEffects, Definitions, Finished};
pub use origins::Origins;
