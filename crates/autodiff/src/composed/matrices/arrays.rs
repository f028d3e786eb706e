//! How a sweep uses the tangents of its caller's arrays. Where that can be seen whole, they need not be in the table.

use std::collections::BTreeSet;

use gradsmith_analysis::{Definitions, Finished};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::composed::driver::Driver;

#[derive(Default)]
pub(super) struct ArrayUse {
    /// In bytes from the argument, each with the type there. None unless all are constant.
    pub offsets: Option<BTreeSet<(i64, u32)>>,
    /// Those of them that are written.
    pub stored: BTreeSet<i64>,
    /// By more than an addition to the same number.
    pub is_loaded: bool,
    pub is_stored: bool,
}

/// One load or store of a tangent.
#[derive(Clone, Copy)]
pub(super) struct ArrayAccess {
    pub parameter: usize,
    /// That of the number itself.
    pub address: Value,
    pub offset: Option<i64>,
    /// None for a load.
    pub stored: Option<Value>,
    pub ty: Ty,
    /// It is one half of a `+=`.
    pub is_addition: bool,
}

#[derive(Default)]
pub(super) struct Arrays {
    /// By parameter. One whose shadow goes anywhere but to a load or a store is missing.
    pub uses: FxHashMap<usize, ArrayUse>,
    /// For the address of each tangent: its parameter, the number's address, and its offset.
    slots: FxHashMap<Value, (usize, Value, Option<i64>)>,
    additions: FxHashSet<InstId>,
}

impl<'a> Driver<'a> {
    fn core(&self) -> &'a Function {
        &self.derivative.functions[self.derivative.entry]
    }

    /// A plain sweep has come before the batched one.
    pub(super) fn has_directions(&self) -> bool {
        self.core().body.params.len() > self.declared.len() + self.request.parameters.len()
    }

    pub(super) fn arrays(&self) -> Arrays {
        let (core, mut arrays) = (self.core(), Arrays::default());
        if self.has_directions() {
            return arrays;
        }
        let duals = self.request.parameters.iter().zip(&core.body.params[self.declared.len()..]);
        let shadows: FxHashMap<Value, usize> = duals
            .filter(|(index, _)| self.request.recipe.keyed.contains(index))
            .map(|(&index, &dual)| (dual, index))
            .collect();
        let unused = || ArrayUse { offsets: Some(BTreeSet::new()), ..ArrayUse::default() };
        arrays.uses = shadows.values().map(|&index| (index, unused())).collect();

        let definitions = Finished::new(self.b.module, core);
        let of_shadow = |value: Value| {
            let (root, offset) = core.values.ty(value).is_pointer().then(|| definitions.root(value))?;
            Some((*shadows.get(&root)?, offset))
        };
        let Arrays { uses, slots, additions } = &mut arrays;
        core.body.walk(&mut |inst| {
            let yields = inst.blocks.iter().flat_map(|block| &block.yields);
            for (position, &value) in inst.args.iter().chain(yields).enumerate() {
                if let Some((parameter, offset)) = of_shadow(value) {
                    match inst.op {
                        Op::TableSlot { .. } if position == 1 => {
                            _ = slots.insert(inst.result(), (parameter, inst.args[0], offset))
                        }
                        op if op.is_address() || matches!(op, Op::Convert | Op::Compare(_)) => {}
                        _ => _ = uses.remove(&parameter),
                    }
                } else if let Some(&(parameter, _, offset)) = slots.get(&value) {
                    match (inst.op, position, uses.get_mut(&parameter)) {
                        (Op::Load | Op::Store, 0, Some(own)) => {
                            own.note(inst.op == Op::Store, offset, core.values.ty(value).pointee())
                        }
                        _ => _ = uses.remove(&parameter),
                    }
                }
            }
        });
        *additions = super::additions::find(core, &|slot| slots.get(&slot).map(|own| (own.0, own.1)));
        core.body.walk(&mut |inst| {
            let is_read = inst.op == Op::Load && !additions.contains(&inst.id);
            if let Some(own) = is_read.then(|| uses.get_mut(&slots.get(&inst.args[0])?.0)).flatten() {
                own.is_loaded = true;
            }
        });
        // Threads share no variable of the driver's safely.
        if core.is_parallel() {
            arrays.uses.retain(|_, own| !own.is_stored);
        }
        arrays
    }

    /// Copies the sweep in, with `duals` after the original's arguments, and returns its results. For the arrays that
    /// are `chosen`, `serve` does each access, and returns what a load gives.
    pub(super) fn run_core(
        &mut self,
        duals: &[Value],
        arrays: &Arrays,
        chosen: &dyn Fn(usize) -> bool,
        serve: &mut dyn FnMut(&mut Driver<'a>, ArrayAccess) -> Option<Value>,
    ) -> Vec<Value> {
        let (core, pos) = (self.core(), self.b.pos.clone());
        let args = [&self.arguments[..], duals].concat();
        let mut copier = Copier { driver: self, map: ValueMap::new(core), arrays, chosen, serve };
        copier.set_all(&core.body.params, &args);
        let results = copier.splice(&core.body);
        self.b.pos = pos;
        results
    }
}

impl ArrayUse {
    fn note(&mut self, is_store: bool, offset: Option<i64>, ty: Ty) {
        self.is_stored |= is_store;
        self.stored.extend(offset.filter(|_| is_store));
        match (&mut self.offsets, offset) {
            (Some(offsets), Some(offset)) => _ = offsets.insert((offset, ty.id())),
            (offsets, _) => *offsets = None,
        }
    }
}

struct Copier<'c, 'a> {
    driver: &'c mut Driver<'a>,
    map: ValueMap<'a>,
    arrays: &'c Arrays,
    chosen: &'c dyn Fn(usize) -> bool,
    serve: &'c mut dyn FnMut(&mut Driver<'a>, ArrayAccess) -> Option<Value>,
}

impl<'a> Rewrite<'a> for Copier<'_, 'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.driver.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let slot = match inst.op {
            Op::TableSlot { .. } => inst.result(),
            Op::Load | Op::Store => inst.args[0],
            _ => return self.copy(inst),
        };
        let Some(&(parameter, address, offset)) =
            self.arrays.slots.get(&slot).filter(|own| (self.chosen)(own.0))
        else {
            return self.copy(inst);
        };
        if matches!(inst.op, Op::Load | Op::Store) {
            let (address, stored) = (self.get(address), inst.args.get(1).map(|&own| self.get(own)));
            let access = ArrayAccess {
                parameter,
                address,
                offset,
                stored,
                ty: self.map.old.values.ty(slot).pointee(),
                is_addition: self.arrays.additions.contains(&inst.id),
            };
            let loaded = (self.serve)(self.driver, access);
            self.set_all(&inst.results, loaded.as_slice());
        }
    }
}
