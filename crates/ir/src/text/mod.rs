//! The IR as text, which is printed and parsed back.
//!
//! ```text
//! type Point = record { x: double, y: double }
//! global @scale: double const* constant
//! declare @report(value: double) effect(prints)
//!
//! function @norm(%points: Point*, %n: int) -> double {
//!   %total = for %i in 0..%n carrying %sum = 0.0 {
//!     %point = index %points, %i
//!     %at = field(0) %point
//!     %x = load %at
//!     %is_negative = lt %x, 0.0
//!     %size = if %is_negative {
//!       %minus = negate %x
//!       yield %minus
//!     } else {
//!       yield %x
//!     }
//!     %next = add %sum, %size
//!     yield %next
//!   }
//!   call_original @report(%total)
//!   return %total
//! }
//! ```
//!
//! - An item or an instruction takes one line, apart from its blocks. `//` starts a comment.
//! - An instruction is `results = operation(attributes) arguments`, and `spellings.rs` lists the operations. A
//!   `loop carrying %x = 1.0 { ... }` yields whether to run again, and then what it carries. A team is
//!   `team %thread in %threads { ... }`, and a kernel is `function @k(...) kernel { ... }`.
//! - Types are written as in C, but an array is `[4 x double]`. `size` is `unsigned long`.
//! - What is usual is left out (`usual.rs`). Otherwise a type follows a colon, as in `%k: long = convert 1:size`, and
//!   a property follows its item, under the name of its field.
//! - A suffix such as `.1` tells equal names apart, and is no part of the name. `%7` has no name.
//! - A function is the body of the declaration of its name, which need not be written. One that was made from another
//!   says so: `function @f_grad(...) from @f`.
//! - Positions are not printed. Parsing gives each instruction its place in the text.

mod items;
mod lexer;
mod parse;
mod print;
mod spellings;
mod usual;

pub use lexer::ParseError;
pub use parse::{Parsed, parse};
pub use print::{mnemonic, print, print_function, print_generated, print_type};
