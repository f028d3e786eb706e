//! What `cudaMemcpy` and `cudaMemset` do to derivatives, as told by the loads and stores of their models.

use gradsmith_ir::*;

use crate::facts::{Facts, ShadowAccess};

/// What a transfer does to derivatives.
pub struct Transfer {
    /// The type of the numbers that it writes.
    pub number: Ty,
    /// What it reads has derivatives too.
    pub has_source: bool,
}

impl Transfer {
    /// None if it has nothing to do with them. The error says why it cannot be followed.
    pub fn of(
        inst: &Inst,
        values: &Values,
        facts: &Facts,
        mode: Mode,
    ) -> Result<Option<Transfer>, &'static str> {
        let (mut numbers, mut has_source, mut fault) = (Vec::new(), false, None);
        inst.blocks[0].walk(&mut |access| {
            let Some(access_kind) = facts.shadow_access(access) else { return };
            let ty = values.ty(access.args[0]).pointee();
            has_source |= access.op == Op::Load;
            numbers.extend((access.op == Op::Store && !numbers.contains(&ty)).then_some(ty));
            if access_kind == ShadowAccess::HashMap && (access.op == Op::Store || mode == Mode::Reverse) {
                fault = Some("to or from memory that has no adjoint");
            }
        });
        match numbers[..] {
            _ if fault.is_some() => Err(fault.unwrap_or_default()),
            [] => Ok(None),
            [number @ (Ty::FLOAT | Ty::DOUBLE)] => Ok(Some(Transfer { number, has_source })),
            _ => Err("of pointers, or of several types of number at once"),
        }
    }
}
