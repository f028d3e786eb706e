//! The operations of `lanes.h`, on a processor that can leave lanes out.

use std::array::from_fn;

use gradsmith_ir::*;

use crate::datum::UNSET;
use crate::{Datum, Interpreter, LANES, Trap};

fn lane(lanes: Datum, index: usize) -> Datum {
    match lanes {
        Datum::Lanes(numbers) => Datum::Float(numbers[index]),
        Datum::Mask(integers) if integers[index] != UNSET => Datum::Int(integers[index]),
        _ => Datum::Undefined,
    }
}

fn gather(each: impl Fn(usize) -> Datum) -> Datum {
    Datum::Lanes(from_fn(|index| each(index).as_float().unwrap_or(f64::NAN)))
}

/// Of numbers or of integers, as the type says.
fn pack(ty: Ty, each: impl Fn(usize) -> Datum) -> Datum {
    if ty == ty.truth() {
        Datum::Mask(from_fn(|index| each(index).integer().unwrap_or(UNSET)))
    } else {
        gather(each)
    }
}

/// The lanes that have an iteration.
fn filled(left: Option<&Datum>) -> Result<usize, Trap> {
    left.map_or(Ok(LANES), |left| Ok(left.integer()?.clamp(0, LANES as i64) as usize))
}

impl Interpreter<'_> {
    /// `first` is the type of its first argument, and `ty` that of its result.
    pub(crate) fn lane_operation(
        &mut self,
        op: LaneOp,
        args: &[Datum],
        first: Option<Ty>,
        ty: Ty,
    ) -> Result<Datum, Trap> {
        let element = first.filter(|first| first.is_pointer()).map_or(Ty::DOUBLE, Ty::pointee);
        let stride = self.module.types.size(element) as i64;
        let number = |index: usize| {
            usize::try_from(args[index].integer()?).ok().filter(|&own| own < LANES).ok_or(Trap::OutOfBounds)
        };
        let place = |step: i32, index: usize| {
            Ok(args[0].address()?.wrapping_add_signed(i64::from(step) * index as i64 * stride))
        };
        Ok(match (op, args) {
            (LaneOp::Whole, _) => Datum::Int(args[0].integer()? & -(LANES as i64)),
            (LaneOp::Most, _) => args[0],
            (LaneOp::Count | LaneOp::CountOfFloats, _) => Datum::Int(LANES as i64),
            (LaneOp::Numbers, _) if ty != Ty::LANES => Datum::Mask(from_fn(|index| index as i64)),
            (LaneOp::Numbers, _) => gather(|index| Datum::Float(index as f64)),
            (LaneOp::FetchEarlier, _) => Datum::Undefined,
            (LaneOp::Blend, _) => {
                let filled = filled(args.get(2))?;
                gather(|index| lane(args[usize::from(index >= filled)], index))
            }
            (LaneOp::Spread, &[Datum::Int(truth)]) if first == Some(Ty::BOOL) => Datum::mask(|_| truth != 0),
            (LaneOp::Spread, _) => pack(ty, |_| args[0]),
            (LaneOp::Lane, _) => lane(args[0], number(1)?),
            (LaneOp::With, _) => {
                let changed = number(1)?;
                pack(ty, |index| if index == changed { args[2] } else { lane(args[0], index) })
            }
            (LaneOp::Live, [Datum::Mask(truths), _]) => {
                let first = truths.iter().position(|&truth| truth != 0).ok_or(Trap::BadOperand)?;
                Datum::Int(if truths[number(1)?] != 0 { number(1)? } else { first } as i64)
            }
            (LaneOp::Largest, [Datum::Mask(integers)]) => {
                Datum::Int(integers.iter().copied().fold(i64::MIN, i64::max))
            }
            (LaneOp::AsFloat, &[Datum::Lanes(numbers)]) => {
                Datum::lanes(Ty::FLOAT_LANES, |index| numbers[index])
            }
            (LaneOp::AreFinite, [Datum::Lanes(numbers)]) => {
                Datum::truth(numbers.iter().all(|number| number.is_finite()))
            }
            (LaneOp::Sum, &[Datum::Lanes([a, b, c, d])]) => Datum::rounded(ty, (a + c) + (d + b)),
            (LaneOp::IsClear, [Datum::Mask(truths)]) => Datum::truth(*truths == [0; LANES]),
            (
                LaneOp::IsClear
                | LaneOp::AreFinite
                | LaneOp::Sum
                | LaneOp::Live
                | LaneOp::Largest
                | LaneOp::AsFloat,
                _,
            ) => Datum::Undefined,
            (LaneOp::Shift { by }, _) => gather(|index| {
                let from = LANES + index - usize::from(by);
                lane(args[from / LANES], from % LANES)
            }),
            (LaneOp::Apart, _) => {
                let ends = [args[0].address()?, args[1].address()?, args[2].address()?, args[3].address()?];
                Datum::truth(ends[1] < ends[2] || ends[3] < ends[0])
            }
            (LaneOp::Load { step }, _) => {
                let mut loaded = [Datum::Float(0.0); LANES];
                for (index, own) in loaded.iter_mut().enumerate().take(filled(args.get(1))?) {
                    *own = self.load(place(step, index)?, element)?;
                }
                gather(|index| loaded[index])
            }
            (LaneOp::Store { step }, _) => {
                for index in 0..filled(args.get(2))? {
                    self.store(place(step, index)?, element, lane(args[1], index))?;
                }
                Datum::Undefined
            }
            (LaneOp::Accumulate { step }, _) => {
                for index in 0..filled(args.get(2))? {
                    self.accumulate(place(step, index)?, element, lane(args[1], index))?;
                }
                Datum::Undefined
            }
            (LaneOp::AccumulateLast { count }, _) => {
                for (index, from) in (LANES - usize::from(count)..LANES).enumerate() {
                    self.accumulate(place(1, index)?, element, lane(args[1], from))?;
                }
                Datum::Undefined
            }
        })
    }
}
