//! Evaluates operands in the order of the user's compiler. Where that cannot be told, marks are left between them,
//! by which `conflicts` finds out whether it matters.

use gradsmith_ir::*;

use super::{Lowered, Lowerer};
use crate::tree::{Expr, Kind, Order};

/// No mark outlives lowering.
const fn mark(name: &'static str) -> Op {
    Op::Runtime { name, takes_tape: false }
}

pub(super) const OPERANDS_BEGIN: Op = mark("operands begin");
pub(super) const OPERAND_ENDS: Op = mark("operand ends");
pub(super) const OPERANDS_END: Op = mark("operands end");

impl<'a> Lowerer<'a> {
    /// The values are in the order of the text.
    pub(super) fn operands(
        &mut self,
        operands: impl IntoIterator<Item = &'a Expr>,
        order: Order,
    ) -> Lowered<Vec<Value>> {
        let mut operands: Vec<&Expr> = operands.into_iter().collect();
        let (is_open, is_backward) = (order == Order::Open, order == Order::Backward);
        is_backward.then(|| operands.reverse());
        is_open.then(|| self.b.effect(OPERANDS_BEGIN, &[]));
        let mut values = Vec::new();
        for operand in operands {
            values.push(self.value(operand)?);
            is_open.then(|| self.b.effect(OPERAND_ENDS, &[]));
        }
        is_open.then(|| self.b.effect(OPERANDS_END, &[]));
        is_backward.then(|| values.reverse());
        Ok(values)
    }

    pub(super) fn both(&mut self, left: &'a Expr, right: &'a Expr, order: Order) -> Lowered<(Value, Value)> {
        let values = self.operands([left, right], order)?;
        Ok((values[0], values[1]))
    }

    /// The address and the value of an assignment.
    pub(super) fn sides(&mut self, left: &'a Expr, right: &'a Expr, order: Order) -> Lowered<(Value, Value)> {
        self.minding_marks(left, |this, is_marked| {
            let (address, value) = this.sides_in_order(left, right, order)?;
            Ok((address, this.detached_if(is_marked, value)))
        })
    }

    fn sides_in_order(&mut self, left: &'a Expr, right: &'a Expr, order: Order) -> Lowered<(Value, Value)> {
        let (right, is_detached) = match &*right.kind {
            Kind::Detach(call) if order == Order::PlaceBeforeCall => (call, true),
            _ => (right, false),
        };
        let (address, value) = match (order, &*right.kind) {
            (Order::PlaceBeforeCall, Kind::Call(call)) => {
                let args = self.call_operands(call)?;
                let address = self.value(left)?;
                let here = self.pos(right.at);
                let outer = std::mem::replace(&mut self.b.pos, here);
                self.require_known(self.types[right.ty])?;
                let value = self.finish_call(call, args)?.expect("it gives a scalar");
                self.b.pos = outer;
                (address, value)
            }
            (Order::PlaceBeforeCall | Order::Open, _) => {
                let (value, address) = self.both(right, left, Order::Open)?;
                (address, value)
            }
            _ => self.both(left, right, order)?,
        };
        Ok((address, self.detached_if(is_detached, value)))
    }
}
