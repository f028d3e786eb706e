//! The calls of stand-ins for BLAS and LAPACK, and the intrinsics that `stand_ins/intrinsics.h` declares.

use gradsmith_ir::*;

use super::Lowerer;

impl Lowerer<'_> {
    /// What the user's declaration has beyond the stand-in's means nothing.
    pub(super) fn call_stand_in(
        &mut self,
        routine: DeclId,
        stand_in: DeclId,
        mut args: Vec<Value>,
    ) -> Option<Value> {
        let declarations = &self.b.module.declarations;
        args.truncate(declarations[stand_in].parameters.len());
        let result = self.emit_call(Op::CallOriginal, stand_in, args);
        let ty = declarations[routine].returned()?;
        Some(match result {
            Some(result) => self.b.convert(result, ty),
            None => self.b.number(ty, 0),
        })
    }

    pub(super) fn of_stand_in(&mut self, name: &str, args: &[Value], ty: Ty) -> Option<Option<Value>> {
        let op = match name {
            "order" => return Some(Some(self.b.int(ty, self.spec.degree() as i64))),
            "is_reversed" => return Some(Some(self.b.bool(self.is_reversed))),
            "stop" => {
                self.b.effect(Op::Fail, args);
                return Some(None);
            }
            "in_team" => {
                self.in_team(args[0], args[1], args[2]);
                return Some(None);
            }
            "detach" => Op::Detach,
            "graft" => Op::Graft,
            "is_active" => Op::StandIn(StandInOp::IsActive),
            "annex" => Op::StandIn(StandInOp::Annex(0)),
            "seed" => Op::StandIn(StandInOp::Seed { depth: 0 }),
            "probe" => Op::StandIn(StandInOp::Probe { depth: 0 }),
            _ => return Some(Some(self.math(Math::named(name, args.len())?, args, ty))),
        };
        Some(Some(self.b.value(op, args, ty)))
    }
}
