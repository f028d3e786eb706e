//! The root of a forward stage.

use gradsmith_ir::*;

use crate::entry::shadow_copy;
use crate::sweep::Sweep;

/// The original's parameters and then a dual for each listed one. It returns the tangent of a floating-point result.
pub(crate) fn build(mut sweep: Sweep) -> Function {
    let (context, old) = (sweep.context, sweep.map.old);
    sweep.b.pos = Pos::at(context.module.declarations[context.request.function].at);
    let mut params = sweep.declare(&old.body.params);
    for &index in &context.request.parameters {
        let param = old.body.params[index];
        params.push(if sweep.has_dual(param) {
            sweep.declare_dual(param)
        } else {
            sweep.b.values.add(old.values.ty(param).unqualified(), None)
        });
    }
    for (index, &param) in old.body.params.iter().enumerate() {
        if sweep.has_dual(param)
            && old.values.ty(param).is_pointer()
            && !context.request.parameters.contains(&index)
        {
            shadow_copy(&mut sweep, param, None);
        }
    }
    sweep.check_pointers(&params);
    sweep.splice(&old.body);
    sweep.check_tracked();
    let results = old.body.yields.iter().filter(|&&result| old.values.ty(result).is_float());
    let tangents = results.map(|&result| sweep.dual(result)).collect();
    sweep.b.finish(context.request.name.clone(), old.origin, old.kind, params, tangents)
}
