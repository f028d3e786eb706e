//! Moves a load ahead of a loop that reads the same address on each iteration and writes only to other blocks. Left
//! inside, its value would be stored on every iteration.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use gradsmith_analysis::{Aliasing, CallEffects};

/// None if there is no such load.
pub(crate) fn hoist_fixed_loads(
    module: &Module,
    function: &Function,
    effects: &CallEffects,
) -> Option<Function> {
    let aliasing = Aliasing::new(module, function, effects);
    (module.tuning.rewind && function.body.any(|inst| !fixed_loads(inst, &aliasing).is_empty())).then(|| {
        let (b, map) = (Builder::new(module), ValueMap::new(function));
        Hoister { b, map, aliasing, hoisted: FxHashSet::default() }.run()
    })
}

/// Each load, after the instructions that make its address.
fn fixed_loads<'a>(inst: &'a Inst, aliasing: &Aliasing) -> Vec<Vec<&'a Inst>> {
    let is_plain =
        |inner: &Inst| inner.blocks.is_empty() && (inner.op == Op::Store || !inner.op.has_effect());
    if !matches!(inst.op, Op::For { .. }) || !inst.blocks[0].insts.iter().all(is_plain) {
        return Vec::new();
    }
    let (body, values) = (&inst.blocks[0], &aliasing.origins.definitions.function.values);
    let (mut varying, mut fixed) = (FxHashSet::from_iter(body.params.iter().copied()), Vec::new());
    let mut loads = Vec::new();
    for inner in &body.insts {
        let varies = inner.args.iter().any(|arg| varying.contains(arg));
        if !varies && inner.op.is_pure() {
            fixed.push(inner);
            continue;
        }
        varying.extend(&inner.results);
        if !varies && inner.op == Op::Load {
            let (address, mut stores) =
                (inner.args[0], body.insts.iter().filter(|other| other.op == Op::Store));
            let is_worth_it = values.ty(inner.result()).is_float() && aliasing.origins.is_own(address);
            if is_worth_it
                && !values.ty(address).points_to_volatile()
                && stores.all(|store| aliasing.are_apart(store.args[0], address))
            {
                loads.push(fixed.iter().copied().chain([inner]).collect());
            }
        }
    }
    loads
}

struct Hoister<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    aliasing: Aliasing<'a>,
    hoisted: FxHashSet<Value>,
}

impl<'a> Rewrite<'a> for Hoister<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        for steps in fixed_loads(inst, &self.aliasing) {
            let (bounds, loaded) = (self.get_all(&inst.args[..2]), steps[steps.len() - 1].result());
            let runs = self.b.compare(Comparison::Lt, bounds[0], bounds[1]);
            self.b.open();
            steps.into_iter().for_each(|step| self.copy(step));
            let value = self.get(loaded);
            let then = self.b.close(Vec::new(), vec![value]);
            let otherwise = self.b.block(|b| vec![b.number(b.ty(value), 0)]);
            let value = self.b.branch(runs, then, otherwise)[0];
            self.set(loaded, value);
            self.hoisted.insert(loaded);
        }
        if !inst.results.first().is_some_and(|result| self.hoisted.contains(result)) {
            self.copy(inst);
        }
    }
}
