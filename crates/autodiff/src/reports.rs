//! Tells the runtime which of its inputs a derivative uses, if it estimates errors or is being checked.

use gradsmith_ir::*;

use crate::sweep::Sweep;

/// As `gradsmith::watch::Sight` numbers them.
const INPUT: i64 = 0;
const PERHAPS_LOCAL: i64 = 1;
const FIRST_OF_ARRAY: i64 = 2;

impl Sweep<'_> {
    /// Whether the argument is sure to point to an input, if it may. A report must not be differentiated again.
    fn reported_input(&self, inst: &Inst, index: usize) -> Option<bool> {
        let is_last = self.context.request.recipe.stage.is_none_or(|stage| stage.is_last);
        self.context.facts.reaches_input(inst, index).filter(|_| is_last)
    }

    /// For a load or a store, whose derivative is at `slot`.
    pub(crate) fn report_access(&mut self, inst: &Inst, slot: Value) {
        let Some(is_certain) = self.reported_input(inst, 0) else { return };
        let address = self.get(inst.args[0]);
        touch(
            &mut self.b,
            &self.context.request.recipe.hooks,
            [address, slot],
            if is_certain { INPUT } else { PERHAPS_LOCAL },
        );
    }

    /// For a call whose rule reads and writes what no load or store shows.
    pub(crate) fn report_arguments(&mut self, inst: &Inst, callee: DeclId) {
        let (module, hooks) = (self.context.module, &self.context.request.recipe.hooks);
        for (index, parameter) in module.declarations[callee].all_parameters().iter().enumerate() {
            let Some(is_certain) = self.reported_input(inst, index) else { continue };
            let sight = match parameter.passing {
                _ if !is_certain => PERHAPS_LOCAL,
                Passing::Value => FIRST_OF_ARRAY,
                _ => INPUT,
            };
            let objects = [self.get(inst.args[index]), self.dual(inst.args[index])];
            if !hooks.touch.is_empty() && parameter.ty.pointee() != Ty::VOID {
                let exists = self.b.convert(objects[0], Ty::BOOL);
                self.b.when(exists, |b| {
                    crate::entry::for_each_scalar(b, objects, Ty::is_float, |b, number, shadow| {
                        touch(b, hooks, [number, shadow], sight)
                    })
                });
            }
        }
    }
}

fn touch(b: &mut Builder, hooks: &Hooks, [address, slot]: [Value; 2], sight: i64) {
    let fits =
        |&&hook: &&DeclId| b.module.declarations[hook].parameters[0].ty.pointee() == b.ty(address).pointee();
    if let Some(&hook) = hooks.touch.iter().find(fits) {
        let sight = b.int(Ty::INT, sight);
        b.effect(Op::CallOriginal(hook), &[address, slot, sight]);
    }
}
