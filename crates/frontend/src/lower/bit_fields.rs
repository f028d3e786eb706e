//! A bit-field evaluates to the address of the bytes that it lies in. Those are read and written one at a time, so no
//! access reaches another member.

use gradsmith_ir::*;

use super::{Lowered, Lowerer};
use crate::tree::{Bits, Expr, Kind};

/// None if the place is no bit-field.
pub(super) fn bits_of(place: &Expr) -> Option<Bits> {
    match &*place.kind {
        _ if !place.is_place => None,
        Kind::BitField { bits, .. } => Some(*bits),
        Kind::Same(inner)
        | Kind::Comma { right: inner, .. }
        | Kind::Assign { left: inner, .. }
        | Kind::Update { left: inner, .. }
        | Kind::Step { place: inner, .. } => bits_of(inner),
        _ => None,
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn load(&mut self, place: &'a Expr) -> Lowered<Value> {
        // Each arm has bits of its own.
        if let Kind::Conditional { condition, then, otherwise } = &*place.kind
            && bits_of(then).or(bits_of(otherwise)).is_some()
        {
            let condition = self.value(condition)?;
            return self.choose(condition, |this| this.load(then), |this| this.load(otherwise));
        }
        let address = self.value(place)?;
        Ok(self.read(place, address))
    }

    pub(super) fn read(&mut self, place: &Expr, address: Value) -> Value {
        let Some(bits @ (first, width)) = bits_of(place) else { return self.b.load(address) };
        let (b, ty) = (&mut self.b, self.types[place.ty]);
        let mut word = b.int(Ty::SIZE, 0);
        for (byte, address) in bytes(b, address, bits) {
            let own = b.load(address);
            let own = b.convert(own, Ty::SIZE);
            let own = shifted(b, own, 8 * byte - first);
            word = b.binary(BinaryOp::Or, word, own);
        }
        let top = shifted(b, word, 64 - width);
        let top = if b.types().is_signed(ty) { b.convert(top, Ty::LONG) } else { top };
        let number = shifted(b, top, width - 64);
        b.convert(number, ty)
    }

    pub(super) fn write(&mut self, place: &Expr, address: Value, value: Value) {
        match bits_of(place) {
            Some(bits) => {
                let value = self.b.convert(value, self.types[place.ty]);
                self.write_bits(address, bits, value)
            }
            None => self.assign(address, value),
        }
    }

    pub(super) fn write_bits(&mut self, storage: Value, bits @ (first, width): Bits, value: Value) {
        let b = &mut self.b;
        let word = b.convert(value, Ty::SIZE);
        for (byte, address) in bytes(b, storage, bits) {
            let mask = (((1u128 << width) - 1) << first >> (8 * byte) & 0xff) as i64;
            let own = shifted(b, word, first - 8 * byte);
            let mut own = b.with_number(BinaryOp::And, own, mask);
            if mask != 0xff {
                let before = b.load(address);
                let before = b.convert(before, Ty::SIZE);
                let others = b.with_number(BinaryOp::And, before, !mask & 0xff);
                own = b.binary(BinaryOp::Or, own, others);
            }
            let own = b.convert(own, b.ty(address).pointee());
            b.store(address, own);
        }
    }
}

/// The number and the address of each.
fn bytes(b: &mut Builder, storage: Value, (first, width): Bits) -> Vec<(i64, Value)> {
    let byte = b.types().element(b.ty(storage).pointee());
    (0..(first + width + 7) / 8).map(|index| (index, b.view(storage, index, byte))).collect()
}

/// To the left, or by a negative count to the right.
fn shifted(b: &mut Builder, word: Value, count: i64) -> Value {
    let by = b.int(Ty::INT, count.abs());
    b.binary(if count < 0 { BinaryOp::Shr } else { BinaryOp::Shl }, word, by)
}
