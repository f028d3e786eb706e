//! A small structured IR: SSA scalars, typed places with loads and stores, calls, `if` and loops.
//!
//! It does no I/O and knows nothing of Clang or build systems.

mod batch;
mod border;
mod builder;
mod declaration;
mod diagnostic;
mod effect;
mod fingerprint;
mod fold;
mod formula;
mod function;
mod integer_ranges;
mod math;
mod memo;
mod module;
mod op;
mod op_effects;
mod parallel;
mod position;
mod recipe;
mod request;
mod rewrite;
mod spec;
mod stand_in;
mod structure;
mod text;
mod types;
mod verify;

pub use batch::BatchOp;
pub use border::BorderOp;
pub use builder::Builder;
pub use declaration::{
    CallSyntax, DeclId, Declaration, Global, GlobalAccess, GlobalId, Missing, OrderConflict, Parameter,
    Passing, Rule, RuleForward,
};
pub use diagnostic::{Diagnostic, Location, Note, Remedy};
pub use effect::Effect;
pub use formula::{ArrayLength, Formula};
pub use function::{
    Block, Const, FuncId, Function, FunctionKind, Functions, Inst, InstId, Name, Value, Values,
    callees_first, recursive_functions, with_callers,
};
pub use integer_ranges::IntegerRanges;
pub use math::Math;
pub use memo::{Key, Memo, Relocate, Table};
pub use module::{Module, Program, REQUESTER, SourceId, Tuning};
pub use op::{Allocator, BinaryOp, Comparison, LaneOp, LoopHints, NoteOp, Op};
pub use op_effects::{Effects, Purity, Touched};
pub use parallel::{Coordinate, GpuOp, LAUNCH_ARGUMENTS, Space, SyncOp, Venue, on_gpu};
pub use position::{InlinedCall, Pos, SourceFile, Spot, SpotId};
pub use recipe::*;
pub use request::{ArgumentList, MemberIdentity, Request, Role};
pub use rewrite::{Rewrite, ValueMap};
pub use spec::{Accepts, DerivativeSpec, Directions, Interface, Matrix, Mode};
pub use stand_in::*;
pub use structure::Structure;
pub use text::{ParseError, Parsed, mnemonic, parse, print, print_function, print_generated, print_type};
pub use types::{Field, Record, Ty, TypeDef, Types};
pub use verify::{Malformed, debug_verify, verify, verify_all};
