//! The three linear steps of a message. Tangents travel in slots beside the values, and adjoints the other way.

use gradsmith_ir::*;

use crate::duals::Duals;

pub(super) fn step<'a>(duals: &mut Duals<'a>, inst: &'a Inst, step: MessageStep) {
    duals.copy(inst);
    let (recipe, mut args) = (&duals.context.request.recipe, duals.get_all(&inst.args));
    let number = match step {
        MessageStep::Put => inst.args[3],
        MessageStep::Take => inst.result(),
        MessageStep::Pass => {
            return duals
                .give_transposed_effect(|b| _ = b.runtime("messages::pass_back", false, &args, Ty::VOID));
        }
        MessageStep::Send | MessageStep::Receive | MessageStep::Other => return,
    };
    if !duals.is_active(number) || recipe.probing().is_some() {
        return;
    }
    args.truncate(3);
    if !duals.context.is_reverse() {
        args[1] = duals.b.with_number(BinaryOp::Or, args[1], 1 << recipe.level());
    }
    match (step, duals.context.is_reverse()) {
        (MessageStep::Put, true) => duals.give_transpose(&[number], None, |b, _| {
            Vec::from_iter(b.runtime("messages::adjoint_of_put", false, &args, Ty::DOUBLE))
        }),
        (_, true) => duals.give_transpose(&[], Some(number), |b, adjoint| {
            args.extend(adjoint);
            b.runtime("messages::add_to_taken", false, &args, Ty::VOID);
            Vec::new()
        }),
        (MessageStep::Put, false) => {
            args.push(duals.dual(number));
            duals.b.effect(inst.op, &args);
        }
        (_, false) => {
            let tangent = duals.b.value(inst.op, &args, Ty::DOUBLE);
            duals.set_dual(number, tangent);
        }
    }
}
