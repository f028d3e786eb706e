//! A small structured IR: SSA scalars, typed places with loads and stores, calls, `if` and loops.
//!
//! It does no I/O and knows nothing of Clang or build systems.

mod builder;
mod diagnostic;
mod fingerprint;
mod fold;
mod function;
mod math;
mod module;
mod op;
mod parallel;
mod print;
mod recipe;
mod rewrite;
mod types;
mod verify;

pub use builder::Builder;
pub use diagnostic::{Diagnostic, Location, Note};
pub use function::{Block, Const, FuncId, Function, Functions, Inst, Name, Value, Values, callees_first};
pub use math::Math;
pub use module::*;
pub use op::{Allocator, BinaryOp, Comparison, LaneOp, NoteOp, Op};
pub use parallel::{Coordinate, GpuOp, LAUNCH_ARGUMENTS, Space, SyncOp, Venue, on_gpu};
pub use print::print;
pub use recipe::{Form, Hooks, Input, Recipe, Stage, Step};
pub use rewrite::{Rewrite, ValueMap};
pub use types::{Field, Record, Ty, TypeDef, Types};
pub use verify::verify;
