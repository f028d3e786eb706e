//! How operations and properties are written. Each table serves both printing and parsing, and is exhaustive.

use super::lexer::{Kind, Result};
use super::parse::Parser;
use super::print::Printer;
use crate::*;

pub(super) trait Syntax: Sized {
    fn print(&self, printer: &mut Printer) -> String;
    fn parse(parser: &mut Parser) -> Result<Self>;
}

/// An enumeration, each of whose variants is a word and some attributes.
pub(super) trait Spelled: Sized {
    fn spelling(&self, printer: &mut Printer) -> (&'static str, Vec<String>);
    /// Parses the attributes that follow the word. None if it is unknown.
    fn from_word(word: &str, parser: &mut Parser) -> Result<Option<Self>>;
}

pub(super) fn with_attributes(word: &str, attributes: &[String]) -> String {
    if attributes.iter().all(String::is_empty) {
        word.into()
    } else {
        format!("{word}({})", attributes.join(", "))
    }
}

/// What stands in square brackets is read as a pattern for printing, and as an expression for parsing.
macro_rules! spellings {
    ($ty:ty, $what:literal: $($word:literal $(($($attribute:ident),*))? [$($variant:tt)*],)*) => {
        impl Spelled for $ty {
            fn spelling(&self, _printer: &mut Printer) -> (&'static str, Vec<String>) {
                match self {
                    $($($variant)* => ($word, vec![$($($attribute.print(_printer)),*)?]),)*
                }
            }

            fn from_word(word: &str, _parser: &mut Parser) -> Result<Option<Self>> {
                Ok(Some(match word {
                    $($word => {
                        $(
                            // A callee stands bare, and so do hints that say nothing.
                            let is_bare = !_parser.tokens.eat("(");
                            $(
                                let $attribute = Syntax::parse(_parser)?;
                                _parser.tokens.eat(",");
                            )*
                            if !is_bare {
                                _parser.tokens.expect(")")?;
                            }
                        )?
                        $($variant)*
                    })*
                    _ => return Ok(None),
                }))
            }
        }

        impl Syntax for $ty {
            fn print(&self, printer: &mut Printer) -> String {
                let (word, attributes) = self.spelling(printer);
                with_attributes(word, &attributes)
            }

            fn parse(parser: &mut Parser) -> Result<Self> {
                let word = parser.tokens.take(Kind::Word, $what)?;
                Self::from_word(word.text, parser)?.map_or_else(|| word.is_not($what), Ok)
            }
        }
    };
}

spellings! { Op, "an operation":
    "add" [Op::Binary(BinaryOp::Add)],
    "sub" [Op::Binary(BinaryOp::Sub)],
    "mul" [Op::Binary(BinaryOp::Mul)],
    "div" [Op::Binary(BinaryOp::Div)],
    "rem" [Op::Binary(BinaryOp::Rem)],
    "shl" [Op::Binary(BinaryOp::Shl)],
    "shr" [Op::Binary(BinaryOp::Shr)],
    "and" [Op::Binary(BinaryOp::And)],
    "or" [Op::Binary(BinaryOp::Or)],
    "xor" [Op::Binary(BinaryOp::Xor)],
    "eq" [Op::Compare(Comparison::Eq)],
    "ne" [Op::Compare(Comparison::Ne)],
    "lt" [Op::Compare(Comparison::Lt)],
    "le" [Op::Compare(Comparison::Le)],
    "gt" [Op::Compare(Comparison::Gt)],
    "ge" [Op::Compare(Comparison::Ge)],
    "negate" [Op::Negate],
    "not" [Op::Not],
    "convert" [Op::Convert],
    "select" [Op::Select],
    // `math(sin)` is printed as `sin`.
    "math"(function) [Op::Math(function)],
    "chain" [Op::Chain],
    "detach" [Op::Detach],
    "graft" [Op::Graft],

    "index" [Op::Index],
    "field"(index) [Op::Field(index)],
    "decay" [Op::Decay],
    "view"(bytes) [Op::View(bytes)],
    "displace" [Op::Displace],
    "distance" [Op::Distance],

    "local" [Op::Local { zeroed: false }],
    "zeroed_local" [Op::Local { zeroed: true }],
    "array"(length) [Op::Array(length)],
    "allocate"(allocator) [Op::Allocate(allocator)],
    "free"(allocator) [Op::Free(allocator)],
    "own"(allocator) [Op::Own(allocator)],
    "disown" [Op::Disown],
    "reallocate" [Op::Reallocate],
    "load" [Op::Load],
    "store" [Op::Store],
    "accumulate" [Op::Accumulate],
    "copy_bytes" [Op::CopyBytes { may_overlap: false }],
    "move_bytes" [Op::CopyBytes { may_overlap: true }],
    "fill_bytes" [Op::FillBytes],

    "call"(callee) [Op::Call(callee)],
    "call_original"(callee) [Op::CallOriginal(callee)],
    "call_virtual"(callee) [Op::CallVirtual(callee)],
    "call_indirect"(signature) [Op::CallIndirect(signature)],
    "throw" [Op::Throw { object: false }],
    "throw_object" [Op::Throw { object: true }],
    "guard" [Op::Guard],
    "dismiss" [Op::Dismiss],
    "fail" [Op::Fail],

    "if" [Op::If],
    "for"(hints) [Op::For { descending: false, hints }],
    "for_descending"(hints) [Op::For { descending: true, hints }],
    "loop"(hints) [Op::Loop { hints }],
    "team" [Op::Team],
    "given_transpose" [Op::GivenTranspose],

    "push" [Op::Push],
    "pop" [Op::Pop],
    "reserve" [Op::Reserve],
    "mark" [Op::Mark],
    "release" [Op::Release],
    "regrow" [Op::Regrow],
    "block_size" [Op::BlockSize],
    "slot"(level) [Op::TableSlot { insert: true, level }],
    "slot_if_any"(level) [Op::TableSlot { insert: false, level }],

    "batch.tangent" [Op::Batch(BatchOp::Tangent)],
    "batch.bend" [Op::Batch(BatchOp::Bend)],
    "batch.unit" [Op::Batch(BatchOp::Unit)],
    "batch.slope" [Op::Batch(BatchOp::Slope)],
    "batch.row" [Op::Batch(BatchOp::Row)],
    "batch.add_to_row" [Op::Batch(BatchOp::AddToRow)],

    "border.side" [Op::Border(BorderOp::Side)],
    "border.insist" [Op::Border(BorderOp::Insist)],
    "border.place" [Op::Border(BorderOp::Place)],
    "border.keep" [Op::Border(BorderOp::Keep)],
    "border.spoil" [Op::Border(BorderOp::Spoil)],

    "is_active" [Op::StandIn(StandInOp::IsActive)],
    "annex"(number) [Op::StandIn(StandInOp::Annex(number))],
    "withheld" [Op::StandIn(StandInOp::Withheld)],
    "seed"(depth) [Op::StandIn(StandInOp::Seed { depth })],
    "probe"(depth) [Op::StandIn(StandInOp::Probe { depth })],

    "notes.start" [Op::Notes(NoteOp::Start)],
    "notes.begins" [Op::Notes(NoteOp::Begins)],
    "notes.touch_rows" [Op::Notes(NoteOp::TouchRows)],
    "notes.stop" [Op::Notes(NoteOp::Stop)],
    "notes.first" [Op::Notes(NoteOp::First)],
    "notes.taped" [Op::Notes(NoteOp::Taped)],
    "notes.end" [Op::Notes(NoteOp::End)],
    "notes.touch" [Op::Notes(NoteOp::Touch)],
    "notes.rewind" [Op::Notes(NoteOp::Rewind)],
    "notes.finish" [Op::Notes(NoteOp::Finish)],

    "lanes.whole" [Op::Lanes(LaneOp::Whole)],
    "lanes.most" [Op::Lanes(LaneOp::Most)],
    "lanes.blend" [Op::Lanes(LaneOp::Blend)],
    "lanes.numbers" [Op::Lanes(LaneOp::Numbers)],
    "lanes.is_clear" [Op::Lanes(LaneOp::IsClear)],
    "lanes.are_finite" [Op::Lanes(LaneOp::AreFinite)],
    "lanes.fetch_earlier" [Op::Lanes(LaneOp::FetchEarlier)],
    "lanes.count" [Op::Lanes(LaneOp::Count)],
    "lanes.count_of_floats" [Op::Lanes(LaneOp::CountOfFloats)],
    "lanes.lane" [Op::Lanes(LaneOp::Lane)],
    "lanes.with" [Op::Lanes(LaneOp::With)],
    "lanes.live" [Op::Lanes(LaneOp::Live)],
    "lanes.largest" [Op::Lanes(LaneOp::Largest)],
    "lanes.as_float" [Op::Lanes(LaneOp::AsFloat)],
    "lanes.spread" [Op::Lanes(LaneOp::Spread)],
    "lanes.sum" [Op::Lanes(LaneOp::Sum)],
    "lanes.load"(step) [Op::Lanes(LaneOp::Load { step })],
    "lanes.store"(step) [Op::Lanes(LaneOp::Store { step })],
    "lanes.accumulate"(step) [Op::Lanes(LaneOp::Accumulate { step })],
    "lanes.shift"(by) [Op::Lanes(LaneOp::Shift { by })],
    "lanes.accumulate_last"(count) [Op::Lanes(LaneOp::AccumulateLast { count })],
    "lanes.apart" [Op::Lanes(LaneOp::Apart)],

    "team_size" [Op::Sync(SyncOp::TeamSize)],
    "thread" [Op::Sync(SyncOp::Thread)],
    "threads" [Op::Sync(SyncOp::Threads)],
    "barrier" [Op::Sync(SyncOp::Barrier)],
    "lock" [Op::Sync(SyncOp::Lock { is_atomic: false })],
    "lock_for_atomic" [Op::Sync(SyncOp::Lock { is_atomic: true })],
    "unlock" [Op::Sync(SyncOp::Unlock)],
    "ticket" [Op::Sync(SyncOp::Ticket)],
    "await" [Op::Sync(SyncOp::Await)],
    "atomic_add" [Op::Sync(SyncOp::AtomicAdd)],
    "add_shared" [Op::Sync(SyncOp::AddShared)],
    "load_adjoint" [Op::Sync(SyncOp::LoadAdjoint)],
    "take_adjoint" [Op::Sync(SyncOp::TakeAdjoint)],

    "gpu.coordinate"(coordinate, axis) [Op::Gpu(GpuOp::Coordinate(coordinate, axis))],
    "gpu.shared"(variable) [Op::Gpu(GpuOp::Shared { variable, is_shadow: false })],
    "gpu.shared_shadow"(variable) [Op::Gpu(GpuOp::Shared { variable, is_shadow: true })],
    "gpu.copy" [Op::Gpu(GpuOp::Copy)],
    "gpu.fill" [Op::Gpu(GpuOp::Fill)],
    "gpu.add_over_threads" [Op::Gpu(GpuOp::AddOverThreads)],

    "redirect"(group) [Op::Redirect(group)],
    "runtime"(name) [Op::Runtime { name, takes_tape: false }],
    "runtime_with_tape"(name) [Op::Runtime { name, takes_tape: true }],
}

spellings! { FunctionKind, "a kind of function":
    "plain" [FunctionKind::Plain],
    "kernel" [FunctionKind::Kernel],
    "piece" [FunctionKind::Piece],
    "scout" [FunctionKind::Scout],
    "pattern_scout" [FunctionKind::PatternScout],
}

spellings! { Allocator, "an allocator":
    "malloc" [Allocator::Malloc],
    "new" [Allocator::New],
    "new_array" [Allocator::NewArray],
    "eigen" [Allocator::Eigen],
    "exception" [Allocator::Exception],
    "tape" [Allocator::Tape],
    "shadow" [Allocator::Shadow],
    "endless" [Allocator::Endless],
    "cuda"(space) [Allocator::Cuda(space)],
    "cuda_tape"(space) [Allocator::CudaTape(space)],
    "cuda_shadow"(space) [Allocator::CudaShadow(space)],
}

spellings! { Space, "a kind of CUDA memory":
    "device" [Space::Device],
    "managed" [Space::Managed],
    "pinned" [Space::Pinned],
}

spellings! { Coordinate, "a variable of CUDA":
    "thread_index" [Coordinate::ThreadIdx],
    "block_index" [Coordinate::BlockIdx],
    "block_size" [Coordinate::BlockDim],
    "grid_size" [Coordinate::GridDim],
}

spellings! { Effect, "an effect":
    "unknown" [Effect::Unknown],
    "observes" [Effect::Observes],
    "computes" [Effect::Computes],
    "indexes" [Effect::Indexes],
    "formats" [Effect::Formats],
    "prints" [Effect::Prints],
    "writes" [Effect::Writes],
    "reads" [Effect::Reads],
    "draws" [Effect::Draws],
    "hides" [Effect::Hides],
    "locks" [Effect::Locks],
    "waits" [Effect::Waits],
    "atomic" [Effect::Atomic { orders: false }],
    "ordering_atomic" [Effect::Atomic { orders: true }],
    "locates_errno" [Effect::LocatesErrno],
    "tests_float_flags" [Effect::TestsFloatFlags],
    "clears_float_flags" [Effect::ClearsFloatFlags],
    "sets_rounding" [Effect::SetsRounding],
    "jumps" [Effect::Jumps],
    "registers" [Effect::Registers],
    "runs_out_of_memory" [Effect::RunsOutOfMemory],
}

spellings! { Passing, "a way of passing":
    "value" [Passing::Value],
    "reference" [Passing::Reference],
    "rvalue_reference" [Passing::RvalueReference],
    "object" [Passing::Object],
}

spellings! { CallSyntax, "a way of calling":
    "free"(name) [CallSyntax::Free(name)],
    "method"(name) [CallSyntax::Method(name)],
    "rvalue_method"(name) [CallSyntax::RvalueMethod(name)],
    "constructor" [CallSyntax::Constructor],
    "destructor" [CallSyntax::Destructor],
    "linked"(symbol) [CallSyntax::Linked { symbol, is_variadic: false }],
    "linked_variadic"(symbol) [CallSyntax::Linked { symbol, is_variadic: true }],
    "unreachable" [CallSyntax::Unreachable],
}

spellings! { GlobalAccess, "a way to a global":
    "named"(name) [GlobalAccess::Named(name)],
    "copied"(member, initialiser) [GlobalAccess::Copied { member, initialiser }],
    "linked"(symbol) [GlobalAccess::Linked(symbol)],
    "table_entry"(symbol, offsets) [GlobalAccess::TableEntry { symbol, offsets }],
    "vtable"(symbol, slot, is_internal, offsets) [GlobalAccess::Vtable { symbol, slot, is_internal, offsets }],
    "static"(symbol, is_internal, is_thread_local, may_be_absent)
        [GlobalAccess::Static { symbol, is_internal, is_thread_local, may_be_absent }],
    "unreachable" [GlobalAccess::Unreachable],
}

spellings! { std::result::Result<FuncId, Missing>, "a body, or why there is none":
    "function"(function) [Ok(function)],
    "undefined" [Err(Missing::Definition)],
    "choice"(sources) [Err(Missing::Choice(sources))],
    "construct"(what, at) [Err(Missing::Construct { what, at })],
    "rule"(rule) [Err(Missing::Replaced(rule))],
    "unusable_rule"(problem, help, at) [Err(Missing::UnusableRule { problem, help, at })],
    "target"(any_known) [Err(Missing::Target { any_known })],
}

spellings! { Rule, "a rule":
    "constant" [Rule::Constant],
    "numerical" [Rule::Numerical],
    "pushforward"(rule) [Rule::Pushforward(rule)],
    "pullback"(forward, pullback, state) [Rule::Pullback { forward, pullback, state }],
}

spellings! { RuleForward, "the forward part of a rule":
    "original" [RuleForward::Original],
    "original_twice" [RuleForward::OriginalTwice],
    "given"(rule) [RuleForward::Given(rule)],
}

spellings! { OrderConflict, "a conflict":
    "conflict"(at, undefined) [OrderConflict { at, undefined }],
}

spellings! { ArrayLength, "a length":
    "length"(parameter, elements) [ArrayLength { parameter, elements }],
}

spellings! { Formula, "a formula":
    "number"(number) [Formula::Number(number)],
    "parameter"(index) [Formula::Parameter(index)],
    "apply"(op, operands) [Formula::Apply(op, operands)],
}

impl Syntax for BinaryOp {
    fn print(&self, printer: &mut Printer) -> String {
        Op::Binary(*self).print(printer)
    }

    fn parse(parser: &mut Parser) -> Result<BinaryOp> {
        let start = parser.tokens.peek();
        match Op::parse(parser)? {
            Op::Binary(op) => Ok(op),
            _ => start.is_not("an operation on two numbers"),
        }
    }
}

impl Syntax for Math {
    fn print(&self, _: &mut Printer) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn parse(parser: &mut Parser) -> Result<Math> {
        let word = parser.tokens.advance();
        let known = Math::ALL.iter().find(|math| format!("{math:?}").eq_ignore_ascii_case(word.text));
        known.map_or_else(|| word.is_not("an operation"), |&math| Ok(math))
    }
}

macro_rules! as_in_rust {
    ($($ty:ty: $what:literal,)*) => {$(
        impl Syntax for $ty {
            fn print(&self, _: &mut Printer) -> String {
                self.to_string()
            }

            fn parse(parser: &mut Parser) -> Result<$ty> {
                let token = parser.tokens.advance();
                token.text.parse().or_else(|_| token.is_not($what))
            }
        }
    )*};
}

as_in_rust! {
    bool: "`true` or `false`",
    u8: "a count below 256",
    u16: "a count below 65,536",
    u32: "a count",
    u64: "a count",
    usize: "a count",
    i32: "an integer",
    i64: "an integer",
}

pub(super) fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii())
}

impl Syntax for String {
    fn print(&self, _: &mut Printer) -> String {
        quoted(self.as_bytes())
    }

    fn parse(parser: &mut Parser) -> Result<String> {
        let token = parser.tokens.peek();
        String::from_utf8(parser.tokens.bytes()?).or_else(|_| token.is_not("UTF-8"))
    }
}

/// The IR keeps such names for good, and only tests parse them.
impl Syntax for &'static str {
    fn print(&self, _: &mut Printer) -> String {
        quoted(self.as_bytes())
    }

    fn parse(parser: &mut Parser) -> Result<&'static str> {
        Ok(String::parse(parser)?.leak())
    }
}

impl Syntax for SpotId {
    fn print(&self, _: &mut Printer) -> String {
        "here".into()
    }

    fn parse(parser: &mut Parser) -> Result<SpotId> {
        let spot = parser.spot();
        parser.tokens.expect("here").map(|()| spot)
    }
}

impl<T: Syntax> Syntax for Option<T> {
    fn print(&self, printer: &mut Printer) -> String {
        self.as_ref().map_or("none".into(), |some| some.print(printer))
    }

    fn parse(parser: &mut Parser) -> Result<Option<T>> {
        (!parser.tokens.eat("none")).then(|| T::parse(parser)).transpose()
    }
}

impl<T: Syntax> Syntax for Box<T> {
    fn print(&self, printer: &mut Printer) -> String {
        T::print(self, printer)
    }

    fn parse(parser: &mut Parser) -> Result<Box<T>> {
        T::parse(parser).map(Box::new)
    }
}

impl<T: Syntax> Syntax for Vec<T> {
    fn print(&self, printer: &mut Printer) -> String {
        format!("[{}]", self.iter().map(|item| item.print(printer)).collect::<Vec<_>>().join(", "))
    }

    fn parse(parser: &mut Parser) -> Result<Vec<T>> {
        parser.enclosed(["[", "]"], T::parse)
    }
}

impl<T: Syntax + Clone> Syntax for [T; 2] {
    fn print(&self, printer: &mut Printer) -> String {
        self.to_vec().print(printer)
    }

    fn parse(parser: &mut Parser) -> Result<[T; 2]> {
        let start = parser.tokens.peek();
        Vec::parse(parser)?.try_into().or_else(|_| start.error("expected a pair"))
    }
}

/// The fields of a structure that follow its item, each as `name(value)`, unless they are as usual.
pub(super) trait Properties {
    fn print_properties(&self, usual: &Self, printer: &mut Printer) -> String;
    fn parse_properties(&mut self, parser: &mut Parser) -> Result<()>;
}

macro_rules! properties {
    ($ty:ident { $($field:ident),* } but not { $($other:ident),* }) => {
        impl Properties for $ty {
            fn print_properties(&self, usual: &$ty, printer: &mut Printer) -> String {
                let $ty { $($field,)* $($other: _,)* } = self;
                let mut text = String::new();
                $(if *$field != usual.$field {
                    text += &match $field.print(printer).as_str() {
                        "true" => format!(" {}", stringify!($field)),
                        value => format!(" {}({value})", stringify!($field)),
                    };
                })*
                text
            }

            fn parse_properties(&mut self, parser: &mut Parser) -> Result<()> {
                while parser.tokens.peek().kind == Kind::Word {
                    let word = parser.tokens.advance();
                    match word.text {
                        $(stringify!($field) => parser.property(word, &mut self.$field)?,)*
                        _ => return word.is_not(concat!("one of" $(, " `", stringify!($field), "`")*)),
                    }
                }
                Ok(())
            }
        }
    };
}

properties!(LoopHints { checkpoints, keeps_order, keeps_end, is_separate, over_lanes } but not {});

impl Syntax for LoopHints {
    fn print(&self, printer: &mut Printer) -> String {
        self.print_properties(&LoopHints::NONE, printer).trim_start().into()
    }

    fn parse(parser: &mut Parser) -> Result<LoopHints> {
        let mut hints = LoopHints::NONE;
        if !parser.tokens.is_at("carrying") {
            hints.parse_properties(parser)?;
        }
        Ok(hints)
    }
}

properties!(Global { name, source, access, constant, static_local } but not { address });
properties!(Field { name, offset, reachable } but not { ty });
properties!(Record {
    name, spelling, size, align, has_float_nodes, may_hide_floats, is_standard, is_union, is_irregular, is_dynamic,
    has_mutable, copies_bitwise, is_plain
} but not { fields });
properties!(Declaration {
    name, qualified_name, this, system, standard, effect, keeps_state, order_conflict, symbol, source, home, is_pinned,
    syntax, overloaded, never_returns, never_throws, has_known_overrides, has_no_address_of_its_own, pointer, body,
    replaced_body, lengths, part, catches, member_pointer, most_threads
} but not { at, parameters, result });

spellings! { Part, "a part of a stand-in":
    "stand_in" [Part::StandIn],
    "primitive"(kind) [Part::Primitive(kind)],
    "routine" [Part::Routine { owns: false }],
    "owning_routine" [Part::Routine { owns: true }],
    "solver" [Part::Solver],
    "send" [Part::Message(MessageStep::Send)],
    "receive" [Part::Message(MessageStep::Receive)],
    "put" [Part::Message(MessageStep::Put)],
    "pass" [Part::Message(MessageStep::Pass)],
    "take" [Part::Message(MessageStep::Take)],
    "message" [Part::Message(MessageStep::Other)],
}

spellings! { Primitive, "a primitive":
    "product" [Primitive::Product],
    "elementwise" [Primitive::Elementwise],
    "scale" [Primitive::Scale],
    "solve" [Primitive::Solve],
    "permute" [Primitive::Permute],
    "reflect" [Primitive::Reflect],
    "over_gaps" [Primitive::OverGaps],
    "invert" [Primitive::Invert],
}

/// What the sources' flags and attributes say of the whole module.
#[derive(Default)]
pub(super) struct Settings {
    pub local_alignment: u64,
    pub starts_threads: bool,
    pub signed_overflow_wraps: bool,
    pub any_types_may_alias: bool,
}

properties!(Settings { local_alignment, starts_threads, signed_overflow_wraps, any_types_may_alias } but not {});
