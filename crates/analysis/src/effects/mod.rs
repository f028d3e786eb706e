//! What whole functions read and write: `footprints` for code as it is lowered, and `globals` for a request.

pub mod footprints;
pub mod frame;
pub mod globals;
pub mod places;
pub mod summaries;
pub mod tallies;
