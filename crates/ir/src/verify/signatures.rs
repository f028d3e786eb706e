//! The arguments, results and blocks of each operation.

use Wanted::*;

use super::{Checked, Verifier};
use crate::*;

#[derive(Clone, Copy)]
enum Wanted {
    Is(Ty),
    Integer,
    Float,
    Pointer,
    Scalar,
    /// A scalar, or a class of the runtime.
    Operand,
    /// It may be missing, with all that follow it.
    Optional(&'static Wanted),
    /// Any number, to the end.
    Many(&'static Wanted),
}

const BOOL: Wanted = Is(Ty::BOOL);
const LONG: Wanted = Is(Ty::LONG);
const LANES: Wanted = Is(Ty::LANES);

impl Verifier<'_> {
    pub(super) fn signature(&self, inst: &Inst) -> Checked {
        let types = &self.module.types;
        let nth =
            |values: &[Value], index: usize| values.get(index).map_or(Ty::VOID, |&value| self.ty(value));
        let (first, second, result) = (nth(&inst.args, 0), nth(&inst.args, 1), nth(&inst.results, 0));
        let pointee = if first.is_pointer() { first.pointee() } else { Ty::VOID };
        let (block, doubles) = (Is(Ty::VOID.pointer()), Is(Ty::DOUBLE.pointer()));
        // The first argument tells whether it works on scalars, or on a class of the runtime.
        let or_lanes = |wanted| if first.lane().is_some() { Is(first) } else { wanted };
        let truth = Is(first.truth());
        let is_integers = matches!(first, Ty::RANGE | Ty::LANE_MASK | Ty::FLOAT_MASK);
        let integer = if is_integers { Is(first) } else { Integer };
        let lane = Is(first.lane().unwrap_or(Ty::VOID));
        let mask = Is(if first == Ty::FLOAT_MASK { first } else { Ty::LANE_MASK });
        let (numbers, in_memory) = match pointee {
            Ty::FLOAT => (Is(Ty::FLOAT_LANES), Is(first)),
            _ => (LANES, doubles),
        };
        let number = or_lanes(if first.is_float() { Float } else { integer });
        let plain = |args: &[Wanted], results: &[Wanted]| {
            self.count("block", inst.blocks.len(), 0)?;
            self.agree("argument", &inst.args, args)?;
            self.agree("result", &inst.results, results)
        };
        match inst.op {
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div) => {
                plain(&[number, Is(first)], &[Is(first)])
            }
            Op::Binary(BinaryOp::Rem | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => {
                plain(&[integer, Is(first)], &[Is(first)])
            }
            Op::Binary(BinaryOp::Shl | BinaryOp::Shr) => plain(&[integer, integer], &[Is(first)]),
            Op::Compare(_) => plain(&[or_lanes(Scalar), Is(first)], &[truth]),
            Op::Negate => plain(&[number], &[Is(first)]),
            Op::Not => plain(&[truth], &[truth]),
            Op::Convert => plain(&[Scalar], &[if result == Ty::RANGE { Is(result) } else { Scalar }]),
            Op::Select => plain(&[truth, Is(result), Is(result)], &[Operand]),
            Op::Math(math) => {
                let args: Vec<Wanted> = math
                    .parameters()
                    .chars()
                    .map(|own| if own == 'x' { Is(result) } else { Integer })
                    .collect();
                plain(&args, &[or_lanes(Float)])
            }
            Op::Chain => plain(&[or_lanes(Float), Is(first)], &[Is(first)]),
            Op::Detach => plain(&[Operand], &[Is(first)]),
            Op::Graft | Op::StandIn(StandInOp::Seed { .. }) => plain(&[Float, Is(first)], &[Is(first)]),
            Op::StandIn(StandInOp::Probe { .. } | StandInOp::Withheld) => plain(&[Float], &[Is(first)]),
            Op::StandIn(StandInOp::IsActive) => plain(&[Operand], &[BOOL]),
            Op::StandIn(StandInOp::Annex(_)) => plain(&[Pointer], &[Pointer]),

            Op::Index => plain(&[Pointer, Integer], &[Is(first)]),
            Op::Field(index) => {
                match types.record(pointee).and_then(|record| record.fields.get(index as usize)) {
                    Some(field) => plain(&[Pointer], &[Is(field.ty.pointer())]),
                    None => Err(format!("its argument points to no record with a field {index}")),
                }
            }
            Op::Decay => match types.array(pointee) {
                Some((element, _)) => plain(&[Pointer], &[Is(element.pointer())]),
                None => Err("its argument points to no array".into()),
            },
            Op::View(_) => plain(&[Pointer], &[Pointer]),
            Op::Displace => plain(&[Pointer, Integer], &[Pointer]),
            Op::Distance => plain(&[Pointer, Is(first)], &[Integer]),

            Op::Local { .. } | Op::Array(_) | Op::Gpu(GpuOp::Shared { .. }) => plain(&[], &[Pointer]),
            Op::Allocate(_) => plain(&[Integer, Optional(&Integer)], &[block]),
            Op::Free(_) => plain(&[Pointer, Optional(&Integer)], &[]),
            Op::Own(_) | Op::Disown | Op::Release | Op::Fail | Op::Notes(NoteOp::Touch) => {
                plain(&[Pointer], &[])
            }
            Op::Reallocate | Op::Regrow => plain(&[Pointer, Integer], &[block]),
            Op::Load | Op::Sync(SyncOp::LoadAdjoint | SyncOp::TakeAdjoint) => {
                plain(&[Is(result.pointer())], &[Operand])
            }
            Op::Store => plain(&[Is(second.pointer()), Operand], &[]),
            Op::Accumulate | Op::Sync(SyncOp::AddShared) | Op::Gpu(GpuOp::AddOverThreads) => {
                plain(&[Is(second.pointer()), Float], &[])
            }
            Op::Sync(SyncOp::AtomicAdd) => {
                plain(&[Pointer, Is(pointee)], &[Is(pointee)][..inst.results.len().min(1)])
            }
            Op::CopyBytes { .. } => plain(&[Pointer, Pointer, Integer], &[]),
            Op::FillBytes => plain(&[Pointer, Integer, Integer], &[]),

            Op::Call(callee) => match self.functions.map(|functions| &functions[callee]) {
                Some(callee) => {
                    let own = |&value: &Value| Is(callee.values.ty(value));
                    let launch =
                        std::iter::repeat_n(Scalar, if callee.is_kernel() { LAUNCH_ARGUMENTS } else { 0 });
                    let args: Vec<Wanted> = callee.body.params.iter().map(own).chain(launch).collect();
                    plain(&args, &callee.body.yields.iter().map(own).collect::<Vec<_>>())
                }
                None => plain(&[Many(&Operand)], &[Many(&Operand)]),
            },
            Op::CallOriginal(callee) | Op::CallVirtual(callee) | Op::CallIndirect(callee) => {
                let callee = &self.module.declarations[callee];
                let pointer = matches!(inst.op, Op::CallIndirect(_)).then_some(Pointer);
                let declared = callee.all_parameters().into_iter().map(|parameter| Is(parameter.ty));
                // A declaration does not say whether it is variadic.
                let args: Vec<Wanted> = pointer.into_iter().chain(declared).chain([Many(&Scalar)]).collect();
                plain(&args, callee.returned().map(Is).as_slice())
            }
            Op::Throw { object: false } => plain(&[Optional(&Scalar)], &[]),
            Op::Throw { object: true } => plain(&[Pointer, Optional(&Pointer), BOOL], &[]),
            Op::Guard => {
                self.agree("argument", &inst.args, &[Many(&Scalar)])?;
                self.agree("result", &inst.results, &[BOOL])?;
                self.only_block(inst, &[], &[])
            }
            Op::Dismiss | Op::Border(BorderOp::Insist) => plain(&[BOOL], &[]),

            Op::If => {
                self.agree("argument", &inst.args, &[BOOL])?;
                self.count("block", inst.blocks.len(), 2)?;
                inst.blocks.iter().try_for_each(|arm| self.region(arm, &[], &self.like(&[], &inst.results)))
            }
            Op::For { .. } => {
                self.agree("argument", &inst.args, &self.like(&[Integer, Is(first)], &inst.results))?;
                self.only_block(inst, &self.like(&[Is(first)], &inst.results), &self.like(&[], &inst.results))
            }
            Op::Team => {
                self.agree("argument", &inst.args, &self.like(&[Is(Ty::INT)], &inst.results))?;
                self.only_block(
                    inst,
                    &self.like(&[Is(Ty::INT)], &inst.results),
                    &self.like(&[], &inst.results),
                )
            }
            Op::GivenTranspose => {
                self.only_block(inst, &self.like(&[], &inst.results), &self.like(&[], &inst.args))
            }
            Op::Loop { .. } => {
                self.agree("argument", &inst.args, &self.like(&[], &inst.results))?;
                self.only_block(inst, &self.like(&[], &inst.results), &self.like(&[BOOL], &inst.results))
            }

            Op::Push => plain(&[Scalar, Many(&Scalar)], &[]),
            Op::Pop => plain(&[], &[Scalar]),
            Op::Reserve => plain(&[Integer], &[Pointer]),
            Op::Mark => plain(&[], &[block]),
            Op::BlockSize => plain(&[Pointer], &[Is(Ty::SIZE)]),
            Op::TableSlot { .. } => plain(&[Pointer, Is(first)], &[Is(first)]),
            Op::Border(BorderOp::Side) => plain(&[BOOL, BOOL, Integer, Pointer, Many(&Integer)], &[BOOL]),
            Op::Border(BorderOp::Place) => plain(&[Many(&Integer)], &[Is(Ty::SIZE)]),
            Op::Border(BorderOp::Spoil) => plain(&[Float, Is(first), BOOL], &[Is(first)]),
            Op::Border(BorderOp::Keep) => plain(&[Pointer, Integer], &[]),
            Op::Batch(BatchOp::Tangent) => plain(&[Float], &[Is(first)]),
            Op::Batch(BatchOp::Bend) => plain(&[Float, Float], &[Float]),
            Op::Batch(BatchOp::Unit) => plain(&[LONG], &[Float]),
            Op::Batch(BatchOp::Slope) => plain(&[Float, LONG, Optional(&LONG)], &[Float]),
            Op::Batch(BatchOp::Row | BatchOp::AddToRow) => plain(&[LONG, Float], &[]),
            Op::Notes(NoteOp::Start | NoteOp::Stop) => plain(&[LONG], &[]),
            Op::Notes(NoteOp::Begins) => plain(&[LONG], &[BOOL]),
            Op::Notes(NoteOp::TouchRows) => plain(&[Pointer, Pointer, LONG, LONG, BOOL], &[]),
            Op::Notes(NoteOp::Rewind | NoteOp::First | NoteOp::End) => plain(&[], &[LONG]),
            Op::Notes(NoteOp::Finish) => plain(&[], &[BOOL]),
            Op::Notes(NoteOp::Taped) | Op::Sync(SyncOp::Barrier | SyncOp::Lock { .. } | SyncOp::Unlock) => {
                plain(&[], &[])
            }

            Op::Lanes(LaneOp::Whole | LaneOp::Most) => plain(&[LONG], &[LONG]),
            Op::Lanes(LaneOp::Blend) => plain(&[LANES, LANES, LONG], &[LANES]),
            Op::Lanes(LaneOp::Numbers) => {
                plain(&[], &[if result == result.truth() && result != Ty::BOOL { Is(result) } else { LANES }])
            }
            Op::Lanes(LaneOp::IsClear) => plain(&[mask], &[BOOL]),
            Op::Lanes(LaneOp::AreFinite) => plain(&[LANES], &[BOOL]),
            Op::Lanes(LaneOp::FetchEarlier) => plain(&[doubles], &[]),
            Op::Lanes(LaneOp::Count | LaneOp::CountOfFloats) | Op::Sync(SyncOp::Ticket) => {
                plain(&[], &[LONG])
            }
            Op::Lanes(LaneOp::Spread) if first == Ty::BOOL => plain(&[BOOL], &[Is(Ty::LANE_MASK)]),
            Op::Lanes(LaneOp::Spread) => match result.lane() {
                Some(each) => plain(&[Is(each)], &[Is(result)]),
                None => plain(&[Is(Ty::DOUBLE)], &[LANES]),
            },
            Op::Lanes(LaneOp::Sum) => plain(&[or_lanes(LANES)], &[lane]),
            Op::Lanes(LaneOp::Lane) => plain(&[or_lanes(LANES), Integer], &[lane]),
            Op::Lanes(LaneOp::With) => plain(&[or_lanes(LANES), Integer, lane], &[Is(first)]),
            Op::Lanes(LaneOp::Live) => plain(&[mask, LONG], &[LONG]),
            Op::Lanes(LaneOp::Largest) => plain(&[mask], &[lane]),
            Op::Lanes(LaneOp::AsFloat) => plain(&[LANES], &[LANES]),
            Op::Lanes(LaneOp::Load { .. }) => plain(&[in_memory, Optional(&LONG)], &[numbers]),
            Op::Lanes(LaneOp::Store { .. } | LaneOp::Accumulate { .. }) => {
                plain(&[in_memory, numbers, Optional(&LONG)], &[])
            }
            Op::Lanes(LaneOp::Shift { .. }) => plain(&[LANES, LANES], &[LANES]),
            Op::Lanes(LaneOp::AccumulateLast { .. }) => plain(&[doubles, LANES], &[]),
            Op::Lanes(LaneOp::Apart) => plain(&[Pointer; 4], &[BOOL]),

            Op::Sync(SyncOp::TeamSize) => plain(&[Integer], &[Is(Ty::INT)]),
            Op::Sync(SyncOp::Thread | SyncOp::Threads) => plain(&[], &[Is(Ty::INT)]),
            Op::Sync(SyncOp::Await) => plain(&[LONG], &[]),
            Op::Gpu(GpuOp::Coordinate(..)) => plain(&[], &[Integer]),
            Op::Gpu(op @ (GpuOp::Copy | GpuOp::Fill)) => {
                let source = if op == GpuOp::Copy { Pointer } else { Integer };
                self.agree("argument", &inst.args, &[Pointer, source, Integer, Optional(&Pointer)])?;
                self.agree("result", &inst.results, &[])?;
                // The analyses give it a model of itself.
                if inst.blocks.is_empty() { Ok(()) } else { self.only_block(inst, &[], &[]) }
            }
            Op::Redirect(_) => plain(&[Pointer], &[Is(first)]),
            Op::Runtime { .. } => plain(&[Many(&Operand)], &[Optional(&Operand)]),
        }
    }

    fn ty(&self, value: Value) -> Ty {
        self.values.ty(value).unqualified()
    }

    /// `leading`, and then the types of the values.
    fn like(&self, leading: &[Wanted], values: &[Value]) -> Vec<Wanted> {
        leading.iter().copied().chain(values.iter().map(|&value| Is(self.ty(value)))).collect()
    }

    fn only_block(&self, inst: &Inst, params: &[Wanted], yields: &[Wanted]) -> Checked {
        self.count("block", inst.blocks.len(), 1)?;
        self.region(&inst.blocks[0], params, yields)
    }

    fn region(&self, block: &Block, params: &[Wanted], yields: &[Wanted]) -> Checked {
        self.agree("parameter", &block.params, params)?;
        self.agree("yield", &block.yields, yields)
    }

    fn count(&self, what: &str, found: usize, wanted: usize) -> Checked {
        let plural = if wanted == 1 { "" } else { "s" };
        if found == wanted { Ok(()) } else { Err(format!("expected {wanted} {what}{plural}, found {found}")) }
    }

    fn agree(&self, what: &str, values: &[Value], wanted: &[Wanted]) -> Checked {
        let rest = wanted.last().filter(|last| matches!(last, Many(_)));
        let may_end = matches!(wanted.get(values.len()), Some(Optional(_) | Many(_)));
        if !may_end && (rest.is_none() || values.len() < wanted.len()) {
            self.count(what, values.len(), wanted.len() - usize::from(rest.is_some()))?;
        }
        for (index, (&value, &wanted)) in
            values.iter().zip(wanted.iter().chain(rest.into_iter().cycle())).enumerate()
        {
            if !self.fits(self.ty(value), wanted) {
                let (found, wanted) = (print_type(self.module, self.ty(value)), self.name(wanted));
                return Err(format!("{what} {} is `{found}`, and must be {wanted}", index + 1));
            }
        }
        Ok(())
    }

    fn fits(&self, ty: Ty, wanted: Wanted) -> bool {
        match wanted {
            Is(wanted) => ty == wanted.unqualified(),
            Integer => self.module.types.integer(ty).is_some(),
            Float => ty.is_float(),
            Pointer => ty.is_pointer(),
            Scalar => self.module.types.is_scalar(ty),
            Operand => self.module.types.is_scalar(ty) || ty.is_runtimes(),
            Optional(&wanted) | Many(&wanted) => self.fits(ty, wanted),
        }
    }

    fn name(&self, wanted: Wanted) -> String {
        match wanted {
            Is(ty) => format!("`{}`", print_type(self.module, ty.unqualified())),
            Integer => "an integer".into(),
            Float => "a floating-point number".into(),
            Pointer => "a pointer".into(),
            Scalar | Operand => "a scalar".into(),
            Optional(&wanted) | Many(&wanted) => self.name(wanted),
        }
    }
}
