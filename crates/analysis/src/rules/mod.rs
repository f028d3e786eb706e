//! What a call needs, and may not do, when a rule stands in for its derivative.

pub mod arguments;
pub mod globals;
