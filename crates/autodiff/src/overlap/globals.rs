//! A function with a rule and no definition must leave alone the globals whose derivatives are needed afterwards.
//! Digests of them are compared around its call.

use gradsmith_ir::*;

use crate::duals::{Duals, Observer};

#[derive(Default)]
pub(crate) struct ComparedGlobals {
    before: Vec<Value>,
}

impl<'a> Observer<'a> for ComparedGlobals {
    fn before(&mut self, duals: &mut Duals<'a>, inst: &'a Inst) {
        self.before = digests(duals, inst);
    }

    fn after(&mut self, duals: &mut Duals<'a>, inst: &'a Inst) {
        let Op::CallOriginal(callee) = inst.op else { return };
        let (module, globals) = (duals.context.module, duals.context.facts.compared_globals(inst));
        for ((&id, &before), after) in globals.iter().zip(&self.before).zip(digests(duals, inst)) {
            let (function, global) = (&module.declarations[callee].qualified_name, &module.globals[id].name);
            let has_changed = duals.b.compare(Comparison::Ne, before, after);
            duals.b.when(has_changed, |b| {
                b.fail(&format!("`{function}`, which has a rule or an annotation, has written `{global}`, whose derivative is needed afterwards; pass that as an argument"))
            });
        }
    }
}

fn digests(duals: &mut Duals, call: &Inst) -> Vec<Value> {
    let (globals, b) = (duals.context.facts.compared_globals(call), &mut duals.b);
    let digest = |&id: &GlobalId| {
        let ty = b.module.globals[id].address;
        let args =
            [b.values.intern(ty, Const::Global(id)), b.int(Ty::SIZE, b.types().size(ty.pointee()) as i64)];
        b.runtime("overlap::digest", false, &args, Ty::SIZE).expect("it gives a number")
    };
    globals.iter().map(digest).collect()
}
