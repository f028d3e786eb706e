//! Turns each scalar of a local into SSA values, if the local is only loaded and stored at constant offsets.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use gradsmith_analysis::{Definitions, Escape, Finished, Origins, Use, UseKind};

pub(crate) fn promote(module: &Module, function: &Function) -> Function {
    let (slot_at, slots) = find_slots(module, function);
    let mut b = Builder::new(module);
    let current = slots
        .iter()
        .map(|slot| if slot.zeroed { b.number(slot.ty, 0) } else { b.undefined(slot.ty) })
        .collect();
    Promoter { b, map: ValueMap::new(function), slot_at, slots, current }.run()
}

struct Slot {
    ty: Ty,
    name: Option<Name>,
    zeroed: bool,
    local: Value,
}

/// The slot at each address that can be promoted.
fn find_slots(module: &Module, function: &Function) -> (FxHashMap<Value, usize>, Vec<Slot>) {
    let (mut slot_at, mut slots, mut locals) = (FxHashMap::default(), Vec::new(), Vec::new());
    function.body.walk(&mut |inst| locals.extend(matches!(inst.op, Op::Local { .. }).then_some(inst)));
    if locals.is_empty() {
        return (slot_at, slots);
    }
    locals.sort_unstable_by_key(|local| local.result());
    let origins = Origins::new(module, function);
    let (escape, definitions) = (Escape::new(&origins), &origins.definitions);
    for local in locals {
        let scalars = escape.uses(local.result()).and_then(|uses| separate_scalars(uses, definitions));
        for addresses in scalars.into_iter().flat_map(BTreeMap::into_values) {
            slot_at.extend(addresses.iter().map(|&address| (address, slots.len())));
            slots.push(Slot {
                ty: function.values.ty(addresses[0]).pointee(),
                name: part_name(definitions, addresses[0]).map(Name::from),
                zeroed: local.op == Op::Local { zeroed: true },
                local: local.result(),
            });
        }
    }
    (slot_at, slots)
}

/// The addresses of each scalar by its offset, if the uses are loads and writes of scalars that do not overlap.
fn separate_scalars(uses: &[Use], definitions: &Finished) -> Option<BTreeMap<i64, Vec<Value>>> {
    let mut scalars: BTreeMap<i64, Vec<Value>> = BTreeMap::new();
    for own in uses {
        // The other threads must see what one writes.
        let is_plain = match own.kind {
            UseKind::Load => own.inst.op == Op::Load,
            UseKind::Write => matches!(own.inst.op, Op::Store | Op::Accumulate) && !own.is_by_many_threads,
            _ => false,
        };
        scalars.entry(own.offset.filter(|_| is_plain)?).or_default().push(own.pointer);
    }
    let (scalar, mut end) = (|address: &Value| definitions.values().ty(*address).pointee(), i64::MIN);
    for (&offset, addresses) in &scalars {
        let ty = scalar(&addresses[0]);
        let one_type =
            addresses.iter().map(scalar).all(|other| other == ty || (other.is_pointer() && ty.is_pointer()));
        if !one_type || offset < end {
            return None;
        }
        end = offset + definitions.types.size(ty) as i64;
    }
    Some(scalars)
}

/// `r_x` for `r.x`, and `q_2` for `q[2]`.
fn part_name(definitions: &Finished, address: Value) -> Option<String> {
    let (op, args) = definitions.definition(address)?;
    let values = definitions.values();
    let suffix = match op {
        Op::Local { .. } => return values.name(address).map(|name| name.to_string()),
        Op::Field(index) => {
            let name = &definitions.types.field(values.ty(args[0]).pointee(), index).name;
            // Reserved names are the library's own business.
            if name.starts_with('_') { String::new() } else { name.trim_end_matches('_').to_owned() }
        }
        Op::Index => values.as_int(args[1])?.unsigned_abs().to_string(),
        _ => String::new(),
    };
    let whole = part_name(definitions, args[0])?;
    Some(if suffix.is_empty() { whole } else { format!("{whole}_{suffix}") })
}

struct Promoter<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    slot_at: FxHashMap<Value, usize>,
    slots: Vec<Slot>,
    current: Vec<Value>,
}

impl<'a> Rewrite<'a> for Promoter<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let slot = inst.args.first().and_then(|address| self.slot_at.get(address)).copied();
        match (inst.op, slot) {
            (Op::Load, Some(slot)) => {
                let value = self.b.convert(self.current[slot], self.map.old.values.ty(inst.result()));
                self.set(inst.result(), value);
            }
            (Op::Store | Op::Accumulate, Some(slot)) => {
                let value = self.get(inst.args[1]);
                let value = if inst.op == Op::Store {
                    self.b.convert(value, self.slots[slot].ty)
                } else {
                    self.b.add(self.current[slot], value)
                };
                self.b.values.suggest_name(value, self.slots[slot].name.clone());
                self.current[slot] = value;
            }
            // What the destructor assigns is not seen by the code that follows.
            (Op::Guard, _) => {
                let before = self.current.clone();
                self.copy(inst);
                self.current = before;
            }
            _ if inst.blocks.is_empty() => self.copy(inst),
            _ => self.region(inst),
        }
    }
}

impl<'a> Promoter<'a> {
    /// Each slot that is assigned inside becomes a further result, and for a loop a carried value.
    fn region(&mut self, inst: &'a Inst) {
        let mut assigned = Vec::new();
        inst.walk(&mut |inner| {
            if matches!(inner.op, Op::Store | Op::Accumulate) {
                assigned.extend(self.slot_at.get(&inner.args[0]).copied());
            }
        });
        assigned.sort_unstable();
        assigned.dedup();
        let mut made_inside = FxHashSet::default();
        inst.walk(&mut |inner| {
            made_inside.extend(matches!(inner.op, Op::Local { .. }).then(|| inner.result()))
        });
        assigned.retain(|&slot| !made_inside.contains(&self.slots[slot].local));
        let before: Vec<Value> = assigned.iter().map(|&slot| self.current[slot]).collect();
        let mut args = self.get_all(&inst.args);
        let mut blocks = Vec::new();
        for block in &inst.blocks {
            let mut params = self.declare(&block.params);
            if inst.op.is_loop() {
                args.extend(&before);
                params.extend(self.renew(&assigned));
            } else {
                assigned.iter().zip(&before).for_each(|(&slot, &value)| self.current[slot] = value);
            }
            self.b.open_for(inst.op);
            let mut yields = self.splice(block);
            yields.extend(assigned.iter().map(|&slot| self.current[slot]));
            blocks.push(self.b.close(params, yields));
        }
        let mut results = self.declare(&inst.results);
        results.extend(self.renew(&assigned));
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, inst.op, args, results, blocks);
    }

    fn renew(&mut self, slots: &[usize]) -> Vec<Value> {
        for &slot in slots {
            self.current[slot] = self.b.values.add(self.slots[slot].ty, self.slots[slot].name.clone());
        }
        slots.iter().map(|&slot| self.current[slot]).collect()
    }
}
