//! Requests that the build makes by name, such as `hvp of ns::model(x)`. Each gives a plain function, which a
//! generated header declares.
//!
//! It is given trees, and returns text. It must not know how sources are found or parsed, nor which build system asks.

mod candidates;
mod extents;
mod function;
mod functions;
mod header;
mod lists;
mod matrices;
mod request;
mod summary;

pub use candidates::Candidates;
pub use extents::Extent;
pub use function::{PlainFunction, PlainParameter, Role};
pub use functions::PlainFunctions;
pub use gradsmith_frontend::{FieldShape, RecordShape, Shape};
pub use header::{DEFAULT_HEADER, PLAIN_HEADER_MARKER, check_header_name, header_text};
pub use matrices::PATTERN;
pub use request::{BuildRequest, last_name, read_requests};
