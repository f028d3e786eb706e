//! Primitives that the library answers. Each is linear in each of its arrays, so its tangent is the same primitive on
//! shadows. Its transpose is in `gradsmith/primitives.h`, which keeps a record of the call for that.

use gradsmith_analysis::{Operand, ShadowAccess};
use gradsmith_ir::*;

use crate::duals::Duals;

struct Call<'a> {
    inst: &'a Inst,
    primitive: Primitive,
    op: Op,
    args: Vec<Value>,
    operands: &'a [Operand],
    /// The position of the number that scales the product, if that is active.
    scale: Option<usize>,
}

pub(super) fn call<'a>(duals: &mut Duals<'a>, inst: &'a Inst, callee: FuncId, operands: &'a [Operand]) {
    let (model, facts) = (&duals.context.instances.functions[callee], duals.context.facts);
    let primitive = duals.b.module.declarations[model.origin].primitive().expect("it has operands");
    let scale = (model.body.params.iter())
        .position(|&param| model.values.ty(param).is_float() && facts.is_active(callee, param));
    let args = duals.get_all(&inst.args);
    let flow = duals.b.values.as_int(args[0]).expect("analysis has seen to that");
    let call = Call { inst, primitive, op: Op::CallOriginal(model.origin), args, operands, scale };

    // A factor may be a part of the target's array, so the tangent comes first, while that has its old values.
    let has_source =
        !primitive.accumulates() || scale.is_some() || operands[1..].iter().any(|own| own.access.is_some());
    if flow & Flow::TANGENTS != 0 && operands[0].access.is_some() && has_source {
        if duals.context.is_reverse() { call.record(duals) } else { call.push_forward(duals) }
    }
    if flow & Flow::VALUES != 0 || !duals.context.is_last_sweep() {
        duals.b.replace(inst, call.op, call.args, Vec::new(), Vec::new());
    }
}

impl<'a> Call<'a> {
    fn push_forward(&self, duals: &mut Duals<'a>) {
        let (target, factors) = (self.operands[0], &self.operands[1..]);
        if !self.primitive.accumulates() {
            return self.on_shadows(duals, self.args.clone(), &[target], Flow::ZEROS_STOP[0]);
        }
        let constant = (0..2).filter(|&index| factors[index].access.is_none());
        let stops: i64 = constant.map(|index| Flow::ZEROS_STOP[index]).sum();
        for index in (0..2).filter(|&index| factors[index].access.is_some()) {
            self.on_shadows(
                duals,
                self.args.clone(),
                &[target, factors[index]],
                stops | Flow::ZEROS_STOP[index],
            );
        }
        if let Some(position) = self.scale {
            let mut args = self.args.clone();
            args[position] = duals.dual(self.inst.args[position]);
            self.on_shadows(duals, args, &[target], stops | Flow::ZEROS_STOP[2]);
        }
    }

    /// Calls it with shadows in place of these arrays, if they have any.
    fn on_shadows(&self, duals: &mut Duals<'a>, mut args: Vec<Value>, arrays: &[Operand], stops: i64) {
        let mut are_there = duals.b.bool(true);
        args[0] = duals.b.int(duals.b.ty(args[0]), Flow::VALUES | Flow::TANGENTS | stops);
        for &Operand { position, access, .. } in arrays {
            let (shadow, b) = (duals.dual(self.inst.args[position]), &mut duals.b);
            let shadow = b.convert(shadow, b.ty(args[position]));
            if access == Some(ShadowAccess::IfPresent) {
                let is_there = b.compare(Comparison::Ne, shadow, args[position]);
                are_there = b.binary(BinaryOp::And, are_there, is_there);
            }
            args[position] = shadow;
        }
        duals.b.when(are_there, |b| b.effect(self.op, &args));
    }

    fn record(&self, duals: &mut Duals<'a>) {
        let mut args = self.args[1..].to_vec();
        for &Operand { position, access, lasts } in self.operands {
            let shadow =
                if access.is_some() { duals.dual(self.inst.args[position]) } else { self.args[position] };
            // As `gradsmith::matrix::Traits` has them.
            let traits = i64::from(lasts) | i64::from(access == Some(ShadowAccess::HashMap)) << 1;
            args.extend([shadow, duals.b.int(Ty::INT, traits)]);
        }
        args.extend(self.primitive.accumulates().then(|| duals.b.bool(self.scale.is_some())));
        let name = match self.primitive {
            Primitive::Product => "primitive::record_product",
            Primitive::Elementwise => "primitive::record_elementwise",
            Primitive::Scale => "primitive::record_scale",
            Primitive::Solve => "primitive::record_solve",
            Primitive::Permute => "primitive::record_permute",
            Primitive::Reflect => "primitive::record_reflect",
            Primitive::OverGaps => "primitive::record_over_gaps",
            Primitive::Invert => "primitive::record_invert",
        };
        let record = duals.b.runtime(name, true, &args, Ty::VOID.pointer()).expect("it gives a record");
        duals.b.values.suggest_name(record, Some("record".into()));
        let scale = self.scale.map(|position| (self.inst.args[position], duals.b.ty(self.args[position])));
        duals.give_transpose(&Vec::from_iter(scale.map(|(old, _)| old)), None, |b, _| {
            let ty = scale.map_or(Ty::VOID, |_| Ty::LONG_DOUBLE);
            let adjoint = b.runtime("primitive::pull_back", false, &[record], ty);
            Vec::from_iter(adjoint.zip(scale).map(|(adjoint, (_, ty))| b.convert(adjoint, ty)))
        });
    }
}
