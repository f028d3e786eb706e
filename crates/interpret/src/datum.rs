//! What a value holds at run time, and its bytes.

use gradsmith_ir::*;

use crate::Trap;
use crate::memory::Byte;

pub const LANES: usize = 4;
pub(crate) const UNSET: i64 = 0x5a5a_5a5a;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Datum {
    #[default]
    Undefined,
    /// Also a truth or an address. It is within the range of its type, as `Types::wrap` leaves it.
    Int(i64),
    /// A `float` is held exactly.
    Float(f64),
    /// There are as many lanes of `float`s as of `double`s. One that is undefined holds NaN, or as an integer `UNSET`.
    Lanes([f64; LANES]),
    Mask([i64; LANES]),
}

impl Datum {
    pub(crate) fn pointer(address: u64) -> Datum {
        Datum::Int(address as i64)
    }

    pub(crate) fn truth(truth: bool) -> Datum {
        Datum::Int(truth.into())
    }

    pub(crate) fn rounded(ty: Ty, number: f64) -> Datum {
        Datum::Float(if ty == Ty::FLOAT { f64::from(number as f32) } else { number })
    }

    /// What a value of this type holds before it is given anything.
    pub(crate) fn unset(ty: Ty) -> Datum {
        match ty.lane() {
            Some(each) if each.is_float() => Datum::Lanes([f64::NAN; LANES]),
            Some(_) => Datum::Mask([UNSET; LANES]),
            None => Datum::Undefined,
        }
    }

    pub(crate) fn lanes(ty: Ty, each: impl Fn(usize) -> f64) -> Datum {
        let rounded = |number: f64| if ty == Ty::FLOAT_LANES { f64::from(number as f32) } else { number };
        Datum::Lanes(std::array::from_fn(|lane| rounded(each(lane))))
    }

    pub(crate) fn mask(each: impl Fn(usize) -> bool) -> Datum {
        Datum::Mask(std::array::from_fn(|lane| -i64::from(each(lane))))
    }

    pub fn as_float(self) -> Option<f64> {
        if let Datum::Float(number) = self { Some(number) } else { None }
    }

    /// For a use that needs it to be defined.
    pub(crate) fn integer(self) -> Result<i64, Trap> {
        if let Datum::Int(number) = self { Ok(number) } else { Err(Trap::Undefined) }
    }

    pub(crate) fn address(self) -> Result<u64, Trap> {
        self.integer().map(|address| address as u64)
    }

    pub(crate) fn encode(self, ty: Ty, bytes: &mut [Byte]) -> Result<(), Trap> {
        let words = match self {
            Datum::Undefined => {
                bytes.fill(None);
                return Ok(());
            }
            Datum::Int(number) => [number as u64; LANES],
            Datum::Float(number) if ty == Ty::FLOAT => [(number as f32).to_bits().into(); LANES],
            Datum::Float(number) => [number.to_bits(); LANES],
            Datum::Lanes(numbers) => numbers.map(f64::to_bits),
            Datum::Mask(integers) => integers.map(|integer| integer as u64),
        };
        for (byte, own) in bytes.iter_mut().zip(words.into_iter().flat_map(u64::to_le_bytes)) {
            *byte = Some(own);
        }
        Ok(())
    }

    pub(crate) fn decode(types: &Types, ty: Ty, bytes: &[Byte]) -> Result<Datum, Trap> {
        if bytes.contains(&None) {
            return Ok(Datum::unset(ty));
        }
        let word = |index: usize| {
            bytes[8 * index..].iter().take(8).flatten().rfold(0, |word, &byte| word << 8 | u64::from(byte))
        };
        Ok(match ty {
            Ty::FLOAT => Datum::Float(f32::from_bits(word(0) as u32).into()),
            Ty::DOUBLE => Datum::Float(f64::from_bits(word(0))),
            Ty::LANES | Ty::FLOAT_LANES => {
                Datum::Lanes(std::array::from_fn(|lane| f64::from_bits(word(lane))))
            }
            Ty::LANE_MASK | Ty::FLOAT_MASK => Datum::Mask(std::array::from_fn(|lane| word(lane) as i64)),
            _ => Datum::Int(types.wrap(ty, word(0) as i64)),
        })
    }
}
