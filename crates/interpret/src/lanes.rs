//! The operations of `lanes.h`, on a processor that can leave lanes out.

use std::array::from_fn;

use gradsmith_ir::*;

use crate::{Datum, Interpreter, LANES, Trap};

const STRIDE: i64 = size_of::<f64>() as i64;

fn lane(lanes: Datum, index: usize) -> Datum {
    if let Datum::Lanes(numbers) = lanes { Datum::Float(numbers[index]) } else { Datum::Undefined }
}

fn gather(each: impl Fn(usize) -> Datum) -> Datum {
    let numbers = from_fn(|index| each(index).as_float());
    if numbers.contains(&None) {
        Datum::Undefined
    } else {
        Datum::Lanes(numbers.map(Option::unwrap_or_default))
    }
}

/// The lanes that have an iteration.
fn filled(left: Option<&Datum>) -> Result<usize, Trap> {
    left.map_or(Ok(LANES), |left| Ok(left.integer()?.clamp(0, LANES as i64) as usize))
}

impl Interpreter<'_> {
    pub(crate) fn lane_operation(&mut self, op: LaneOp, args: &[Datum]) -> Result<Datum, Trap> {
        let place = |step: i32, index: usize| {
            Ok(args[0].address()?.wrapping_add_signed(i64::from(step) * index as i64 * STRIDE))
        };
        Ok(match (op, args) {
            (LaneOp::Whole, _) => Datum::Int(args[0].integer()? & -(LANES as i64)),
            (LaneOp::Most, _) => args[0],
            (LaneOp::Count, _) => Datum::Int(LANES as i64),
            (LaneOp::Numbers, _) => gather(|index| Datum::Float(index as f64)),
            (LaneOp::FetchEarlier, _) => Datum::Undefined,
            (LaneOp::Blend, _) => {
                let filled = filled(args.get(2))?;
                gather(|index| lane(args[usize::from(index >= filled)], index))
            }
            (LaneOp::Spread, &[Datum::Int(truth)]) => Datum::Mask([truth != 0; LANES]),
            (LaneOp::Spread, _) => gather(|_| args[0]),
            (LaneOp::AreFinite, [Datum::Lanes(numbers)]) => {
                Datum::truth(numbers.iter().all(|number| number.is_finite()))
            }
            (LaneOp::Sum, &[Datum::Lanes([a, b, c, d])]) => Datum::Float((a + c) + (d + b)),
            (LaneOp::IsClear, [Datum::Mask(truths)]) => Datum::truth(!truths.contains(&true)),
            (LaneOp::IsClear | LaneOp::AreFinite | LaneOp::Sum, _) => Datum::Undefined,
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
                    *own = self.load(place(step, index)?, Ty::DOUBLE)?;
                }
                gather(|index| loaded[index])
            }
            (LaneOp::Store { step }, _) => {
                for index in 0..filled(args.get(2))? {
                    self.store(place(step, index)?, Ty::DOUBLE, lane(args[1], index))?;
                }
                Datum::Undefined
            }
            (LaneOp::Accumulate { step }, _) => {
                for index in 0..filled(args.get(2))? {
                    self.accumulate(place(step, index)?, Ty::DOUBLE, lane(args[1], index))?;
                }
                Datum::Undefined
            }
            (LaneOp::AccumulateLast { count }, _) => {
                for (index, from) in (LANES - usize::from(count)..LANES).enumerate() {
                    self.accumulate(place(1, index)?, Ty::DOUBLE, lane(args[1], from))?;
                }
                Datum::Undefined
            }
        })
    }
}
