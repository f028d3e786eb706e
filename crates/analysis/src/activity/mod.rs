//! Which values have derivatives (`flow`), and what follows from that for instructions and functions.

pub mod flow;
pub mod functions;
mod infinities;
pub mod inputs;
pub mod integers;
pub mod shadows;
pub mod transfers;
