//! The C++ for each operation. No arm is a wildcard, so that the compiler asks about each new one.
#![deny(clippy::wildcard_enum_match_arm)]

use gradsmith_ir::*;

use crate::expression::{Expr, list};
use crate::function::Writer;

impl Writer<'_> {
    /// None if it is not an expression, and has been written as statements.
    pub fn instruction(&mut self, inst: &Inst, args: &[Expr]) -> Option<Expr> {
        let (op, speller, tape) = (inst.op, self.speller, &self.tape);
        let ty = inst.results.first().map_or(Ty::VOID, |&result| self.values.ty(result));
        let block = |index: usize| speller.coerce(&args[index], Ty::VOID.pointer()).text;
        let raw = |index: usize| format!("static_cast<void*>({})", block(index));
        let number = |index: usize| args[index].bare();
        let typed = |index: usize| speller.typed(args[index].clone());
        let text = match op {
            Op::Binary(_)
            | Op::Compare(_)
            | Op::Negate
            | Op::Not
            | Op::Convert
            | Op::Select
            | Op::Math(_)
            | Op::Chain
            | Op::Detach
            | Op::Index
            | Op::Field(_)
            | Op::Decay
            | Op::View(_)
            | Op::Displace
            | Op::Distance
            | Op::Gpu(GpuOp::Coordinate(..) | GpuOp::Shared { .. }) => {
                return Some(speller.pure(op, args, ty));
            }

            Op::Local { zeroed } => {
                self.local(inst.result(), zeroed);
                return None;
            }
            Op::Array(length) => {
                self.array(inst.result(), length);
                return None;
            }
            Op::Allocate(allocator) => allocation(allocator, tape, args),
            Op::Free(Allocator::Cuda(space)) => format!("cuda::free(cuda::k{space:?}, {})", block(0)),
            Op::Free(Allocator::New) if args.len() == 2 => {
                format!("::operator delete({}, std::align_val_t({}))", block(0), number(1))
            }
            Op::Free(allocator) => format!("{}({})", deallocator(allocator), block(0)),
            Op::Own(allocator) => format!("{tape}.own({}, {})", block(0), deallocator(allocator)),
            Op::Disown => format!("{tape}.disown({})", block(0)),
            Op::Reallocate => format!("std::realloc({}, {})", block(0), number(1)),
            Op::Load => return Some(self.load(inst, &args[0])),
            Op::Store if self.values.is_undefined(inst.args[1]) => return None,
            Op::Store | Op::Accumulate => {
                self.store(inst, &args[0], &args[1]);
                return None;
            }
            Op::CopyBytes { may_overlap } => {
                let source = speller.coerce(&args[1], Ty::VOID.qualified_pointer(true, false)).text;
                let name = if may_overlap { "memmove" } else { "memcpy" };
                format!("std::{name}({}, {source}, {})", raw(0), number(2))
            }
            Op::FillBytes => format!("std::memset({}, {}, {})", raw(0), number(1), number(2)),

            Op::Call(callee) if self.linkage.functions[callee].is_kernel() => {
                return Some(self.launch(callee, args));
            }
            Op::Call(callee) if runner_of(self.linkage.functions[callee].kind).is_some() => {
                let given: Vec<Expr> = (1..args.len()).map(typed).collect();
                let runner = runner_of(self.linkage.functions[callee].kind).unwrap_or_default();
                format!("{runner}({tape}, {}, {})", self.linkage.names[&callee], list(&given))
            }
            Op::Call(callee) => return Some(self.call(inst, callee, args)),
            Op::CallOriginal(_) | Op::CallVirtual(_) | Op::CallIndirect(_) => {
                return Some(speller.call_of_original(op, args));
            }
            Op::Runtime { name, takes_tape } => {
                let own = (0..args.len()).map(|index| typed(index).bare());
                let passed: Vec<String> = takes_tape.then(|| tape.clone()).into_iter().chain(own).collect();
                format!("{name}({})", passed.join(", "))
            }
            Op::Throw { .. } if args.is_empty() => "throw".into(),
            Op::Throw { .. } if args.len() > 1 => format!("gradsmith::throwing::raise({})", list(args)),
            Op::Throw { object: true } => format!("throw gradsmith::take({})", args[0].text),
            Op::Throw { object: false } => format!("throw {}", typed(0).text),
            Op::Dismiss => {
                self.dismiss(inst.args[0]);
                return None;
            }
            Op::Fail => format!("gradsmith::fail({})", list(args)),

            Op::If | Op::For { .. } | Op::Loop { .. } | Op::Team | Op::Guard => {
                unreachable!("`statements` writes the regions")
            }
            Op::GivenTranspose => unreachable!("it has been transposed"),
            Op::Batch(_) => unreachable!("it has been batched"),

            Op::Push => format!("{tape}.push({})", list(&(0..args.len()).map(typed).collect::<Vec<_>>())),
            Op::Pop => format!("{tape}.pop<{}>()", speller.ty(ty)),
            Op::Reserve => format!("{tape}.reserve<{}>({})", speller.ty(ty.pointee()), number(0)),
            Op::Mark => format!("{tape}.mark()"),
            Op::Release => format!("{tape}.release({})", block(0)),
            Op::Regrow => format!("{tape}.regrow({}, {})", block(0), number(1)),
            Op::BlockSize => format!("Tape::shadow_size({})", block(0)),
            Op::TableSlot { insert, level } => {
                let name = if insert { "slot" } else { "slot_if_any" };
                let level = if level > 0 { format!(", {level}") } else { String::new() };
                format!("{tape}.{name}<{}>({}{level})", speller.ty(ty.pointee()), list(&[typed(0), typed(1)]))
            }
            Op::Notes(op) => on_checkpoints(op, tape, &(0..args.len()).map(typed).collect::<Vec<_>>()),

            Op::Border(BorderOp::Side) => format!("borders::side({tape}, {})", list(args)),
            Op::Border(BorderOp::Insist) => format!("gradsmith::ignore({})", args[0].bare()),
            Op::Border(BorderOp::Place) => format!("borders::place({})", list(args)),
            Op::Graft | Op::SPOIL | Op::StandIn(StandInOp::Seed { .. } | StandInOp::Withheld) => {
                return Some(args[0].clone());
            }
            // Only code that carries no derivative still has these.
            Op::StandIn(StandInOp::IsActive) => "false".into(),
            Op::StandIn(StandInOp::Probe { .. }) => format!("static_cast<{}>(0)", speller.ty(ty)),
            Op::StandIn(StandInOp::Annex(number)) => {
                format!("static_cast<{}>({tape}.annex({}, {number}))", speller.ty(ty), block(0))
            }
            Op::Border(BorderOp::Keep) => {
                format!("borders::keep({tape}.workspace(), {}, {})", typed(0).text, number(1))
            }

            Op::Lanes(op) => in_lanes(op, args, ty),
            Op::Sync(op) => return Some(self.sync(op, args, ty)),
            Op::Redirect(group) => format!("team::redirect({tape}, {group}, {})", typed(0).text),
            Op::Gpu(GpuOp::Copy) => format!("cuda::copy({}, {})", block(0), list(&args[1..])),
            Op::Gpu(GpuOp::Fill) => format!("cuda::fill({}, {})", block(0), list(&args[1..])),
            Op::Gpu(GpuOp::AddOverThreads) => unreachable!("a finished kernel calls the runtime instead"),
        };
        Some(Expr::atom(text, ty))
    }
}

/// The function of the runtime that is given a scout, and calls it.
fn runner_of(kind: FunctionKind) -> Option<&'static str> {
    match kind {
        FunctionKind::Scout => Some("borders::watch"),
        FunctionKind::PatternScout => Some("patterns::find"),
        FunctionKind::Plain | FunctionKind::Kernel | FunctionKind::Piece => None,
    }
}

fn allocation(allocator: Allocator, tape: &str, args: &[Expr]) -> String {
    let (bytes, alignment) = (args[0].bare(), args.get(1).map(Expr::bare));
    match (allocator, alignment) {
        (Allocator::Malloc, Some(alignment)) => format!("gradsmith::allocate_aligned({bytes}, {alignment})"),
        (Allocator::Malloc, None) => format!("std::malloc({bytes})"),
        (Allocator::New, Some(alignment)) => {
            format!("::operator new({bytes}, std::align_val_t({alignment}))")
        }
        (Allocator::New, None) => format!("::operator new({bytes})"),
        (Allocator::NewArray, _) => format!("::operator new[]({bytes})"),
        (Allocator::Eigen, _) => format!("::Eigen::internal::aligned_malloc({bytes})"),
        (Allocator::Exception, _) => format!("gradsmith::throwing::allocate({bytes})"),
        (Allocator::Tape, _) => format!("{tape}.allocate({bytes})"),
        (Allocator::Shadow, _) => format!("{tape}.shadow({bytes})"),
        (Allocator::Endless, _) => format!("gradsmith::endless_array<{}>()", args[0].bare()),
        (Allocator::Cuda(space), _) => format!("cuda::allocate(cuda::k{space:?}, {bytes})"),
        (Allocator::CudaTape(space), _) => format!("cuda::allocate({tape}, cuda::k{space:?}, {bytes})"),
        (Allocator::CudaShadow(space), _) => format!("cuda::shadow({tape}, cuda::k{space:?}, {bytes})"),
    }
}

/// The function that takes such a block, and nothing else, and frees it.
fn deallocator(allocator: Allocator) -> &'static str {
    match allocator {
        Allocator::Malloc => "std::free",
        Allocator::New => "::operator delete",
        Allocator::NewArray => "::operator delete[]",
        Allocator::Eigen => "::Eigen::internal::aligned_free",
        Allocator::Exception
        | Allocator::Tape
        | Allocator::Shadow
        | Allocator::Endless
        | Allocator::Cuda(_)
        | Allocator::CudaTape(_)
        | Allocator::CudaShadow(_) => unreachable!("there is none for {allocator:?}"),
    }
}

fn on_checkpoints(op: NoteOp, tape: &str, args: &[Expr]) -> String {
    let (name, given) = match op {
        NoteOp::Start => return format!("checkpoints::start({tape}, {})", list(args)),
        NoteOp::Begins => ("begins", list(args)),
        NoteOp::Touch | NoteOp::TouchRows => ("touch", list(args)),
        NoteOp::Stop => ("stop", list(args)),
        NoteOp::Rewind => ("rewind", format!("{tape}.bytes_in_use()")),
        NoteOp::Taped => ("taped", format!("{tape}.bytes_in_use()")),
        NoteOp::First => ("first", String::new()),
        NoteOp::End => ("end", String::new()),
        NoteOp::Finish => ("finish", String::new()),
    };
    format!("checkpoints::of({tape}).{name}({given})")
}

fn in_lanes(op: LaneOp, args: &[Expr], ty: Ty) -> String {
    let stepping = |name: &str, step| if step == 1 { name.to_owned() } else { format!("{name}<{step}>") };
    let function = match op {
        LaneOp::Count => return "lanes::kCount".into(),
        LaneOp::CountOfFloats => return "lanes::kFloats".into(),
        LaneOp::Lane => "lane".into(),
        LaneOp::With => "with".into(),
        LaneOp::Live => "live".into(),
        LaneOp::Largest => "largest".into(),
        LaneOp::AsFloat => "as_float".into(),
        LaneOp::Whole => "whole".into(),
        LaneOp::Most => "most".into(),
        LaneOp::Blend => "blend".into(),
        LaneOp::Numbers if ty == Ty::LANE_MASK => "long_numbers".into(),
        LaneOp::Numbers if ty == Ty::FLOAT_MASK => "int_numbers".into(),
        LaneOp::Numbers => "numbers".into(),
        LaneOp::IsClear => "is_clear".into(),
        LaneOp::AreFinite => "are_finite".into(),
        LaneOp::FetchEarlier => "fetch_earlier".into(),
        LaneOp::Spread if args[0].ty == Ty::BOOL => "spread_truth".into(),
        LaneOp::Spread if ty == Ty::LANE_MASK => "spread_long".into(),
        LaneOp::Spread if ty == Ty::FLOAT_MASK => "spread_int".into(),
        LaneOp::Spread if ty == Ty::FLOAT_LANES => "spread_float".into(),
        LaneOp::Spread => "spread".into(),
        LaneOp::Sum => "sum".into(),
        LaneOp::Load { step } => stepping("load", step),
        LaneOp::Store { step } => stepping("store", step),
        LaneOp::Accumulate { step } => stepping("add_to", step),
        LaneOp::Shift { by } => format!("shift<{by}>"),
        LaneOp::AccumulateLast { count } => format!("add_last_to<{count}>"),
        LaneOp::Apart => "apart".into(),
    };
    format!("lanes::{function}({})", list(args))
}
