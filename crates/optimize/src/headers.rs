//! Moves ahead of a team's loops the loads of a container's pointers and sizes. Only then can the addresses that a
//! thread will reach be told before its loop runs.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use gradsmith_analysis::{Aliasing, CallEffects, Definitions};

/// None if the function has no team.
pub(crate) fn hoist_headers(module: &Module, function: &Function, effects: &CallEffects) -> Option<Function> {
    function.body.any(Inst::is_team).then(|| {
        let declared = module.declarations[function.origin].all_parameters();
        let objects =
            function.body.params.iter().zip(declared).filter(|(_, own)| own.passing != Passing::Value);
        let hoister = Hoister {
            aliasing: Aliasing::new(module, function, effects),
            objects: objects.map(|(&param, _)| param).collect(),
        };
        let mut changed = function.clone();
        hoister.block(&mut changed.body, false);
        changed
    })
}

struct Hoister<'a> {
    aliasing: Aliasing<'a>,
    /// The parameters that surely lead to an object.
    objects: Vec<Value>,
}

impl Hoister<'_> {
    fn block(&self, block: &mut Block, is_in_team: bool) {
        for mut inst in std::mem::take(&mut block.insts) {
            let is_in_team = is_in_team || inst.is_team();
            inst.blocks.iter_mut().for_each(|nested| self.block(nested, is_in_team));
            if is_in_team && inst.op.is_loop() {
                let moved = self.fixed_in(&inst);
                take(&mut inst.blocks[0], &moved, &mut block.insts);
            }
            block.insts.push(inst);
        }
    }

    /// The loads that can be made early, and the addresses that they need.
    fn fixed_in(&self, repeat: &Inst) -> FxHashSet<Value> {
        let definitions = &self.aliasing.origins.definitions;
        let (body, values) = (&repeat.blocks[0], definitions.values());
        let (mut inside, mut moved) = (FxHashSet::default(), FxHashSet::default());
        body.for_each_definition(&mut |value| _ = inside.insert(value));
        body.walk(&mut |load| {
            if load.op != Op::Load || values.ty(load.result()).is_float() {
                return;
            }
            let address = load.args[0];
            let (object, Some(offset)) = definitions.root(address) else { return };
            let is_there = (definitions.is_local(object) || self.objects.contains(&object))
                && (0..definitions.types.size(values.ty(object).pointee()) as i64).contains(&offset);
            // The team's own code is all that its threads can have run at a barrier.
            let changes = |other: &Inst| {
                !(repeat.is_team() && other.op.synchronises()) && self.aliasing.clobbers(other, address)
            };
            if is_there
                && !inside.contains(&object)
                && !values.ty(address).points_to_volatile()
                && !body.any(changes)
            {
                let steps = std::iter::successors(Some(load.result()), |&value| {
                    definitions.definition(value).and_then(|(_, args)| args.first().copied())
                });
                moved.extend(steps.take_while(|value| inside.contains(value)));
            }
        });
        moved
    }
}

fn take(block: &mut Block, moved: &FxHashSet<Value>, out: &mut Vec<Inst>) {
    for mut inst in std::mem::take(&mut block.insts) {
        inst.blocks.iter_mut().for_each(|nested| take(nested, moved, out));
        if inst.results.first().is_some_and(|result| moved.contains(result)) {
            out.push(inst)
        } else {
            block.insts.push(inst)
        }
    }
}
