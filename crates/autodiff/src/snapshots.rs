//! A stencil reads each element several times. If the array is overwritten later, the nest of loops works on a copy
//! of it, which the reverse sweep can read again.

use std::collections::BTreeMap;

use gradsmith_analysis::{Definitions, Linear, Origins};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sweep::Sweep;
use crate::{Context, demand};
use gradsmith_analysis::Facts;

const DEEPEST_NEST: usize = 3;

#[derive(Clone)]
pub(crate) struct Stencil<'a> {
    array: Value,
    /// Outermost first.
    loops: Vec<&'a Inst>,
    pub loads: Vec<&'a Inst>,
}

/// By the outermost loop.
pub(crate) type Stencils<'a> = FxHashMap<InstId, Vec<Stencil<'a>>>;

pub(crate) fn find_stencils<'a>(context: Context<'a>, id: FuncId) -> Stencils<'a> {
    let (function, mut found) = (&context.instances.functions[id], Stencils::default());
    if context.module.tuning.snapshots
        && context.request.mode != Mode::Differentiate
        && !context.facts.is_on_gpu(id)
        && function.body.any(|inst| inst.op.is_loop())
    {
        let origins = Origins::new(context.module, function);
        let needed = demand::for_slopes(&origins.definitions, id, context.facts);
        Finder { facts: context.facts, origins, needed }.search(&function.body, &mut Vec::new(), &mut found);
    }
    found
}

struct Finder<'a> {
    facts: &'a Facts,
    origins: Origins<'a>,
    needed: FxHashSet<Value>,
}

/// The pointer that an address is an element of, and the indices that add up to that element's.
fn elements(definitions: &impl Definitions, mut address: Value) -> (Value, Vec<Value>) {
    let mut indices = Vec::new();
    while let Some((Op::Index, &[base, index])) = definitions.definition(address) {
        indices.push(index);
        address = base;
    }
    (address, indices)
}

impl<'a> Finder<'a> {
    /// `loops` are the counted ones directly around the block.
    fn search(&self, block: &'a Block, loops: &mut Vec<&'a Inst>, found: &mut Stencils<'a>) {
        let (definitions, mut by_array) = (&self.origins.definitions, BTreeMap::<Value, Vec<&Inst>>::new());
        for inst in &block.insts {
            if matches!(inst.op, Op::For { .. }) {
                loops.push(inst);
                self.search(&inst.blocks[0], loops, found);
                loops.pop();
            } else {
                inst.blocks.iter().for_each(|nested| self.search(nested, &mut Vec::new(), found));
            }
            if inst.op == Op::Load && self.needed.contains(&inst.result()) && !self.facts.is_stable(inst) {
                by_array.entry(elements(definitions, inst.args[0]).0).or_default().push(inst);
            }
        }
        for (array, loads) in by_array.into_iter().filter(|(_, loads)| loads.len() > 1) {
            let deepest = (1..=loops.len().min(DEEPEST_NEST)).rev().map(|depth| Stencil {
                array,
                loops: loops[loops.len() - depth..].to_vec(),
                loads: loads.clone(),
            });
            if let Some(stencil) = deepest
                .into_iter()
                .find(|stencil| self.overlaps(stencil) && self.is_bounded(stencil) && self.stays(stencil))
            {
                found.entry(stencil.loops[0].id).or_default().push(stencil);
            }
        }
    }

    /// Whether it walks along the array, and two of its reads are neighbours. In one loop, all must be.
    fn overlaps(&self, Stencil { loops, loads, array }: &Stencil) -> bool {
        let definitions = &self.origins.definitions;
        let (index, pointer) = (loops[loops.len() - 1].blocks[0].params[0], definitions.values().ty(*array));
        let size = definitions.types().size(pointer.pointee()) as i64;
        let offsets: Vec<Linear> =
            loads.iter().map(|load| Linear::of_address(definitions, load.args[0]).1).collect();
        let are_neighbours = |one: &Linear, other: &Linear| {
            one.terms == other.terms && (one.constant - other.constant).abs() <= 4 * size
        };
        let neighbours = |one| offsets.iter().filter(|other| are_neighbours(one, other)).count();
        !pointer.points_to_volatile()
            && offsets.iter().all(|offset| offset.terms.get(&index) == Some(&size))
            && offsets
                .iter()
                .any(|offset| neighbours(offset) > if loops.len() == 1 { offsets.len() - 1 } else { 1 })
    }

    /// Whether the extreme addresses are those at the corners of the nest.
    fn is_bounded(&self, Stencil { array, loops, loads }: &Stencil) -> bool {
        let mut inside = FxHashSet::default();
        loops[0].blocks[0].for_each_definition(&mut |value| _ = inside.insert(value));
        let indices: Vec<Value> = loops.iter().map(|inst| inst.blocks[0].params[0]).collect();
        let is_regular = |load: &&Inst| {
            let mut parts = elements(&self.origins.definitions, load.args[0]).1.into_iter();
            parts.try_fold(0, |all, part| Some(all | self.indices_in(part, &indices, &inside, 12)?))
                == Some((1 << indices.len()) - 1)
        };
        !inside.contains(array)
            && loops.iter().flat_map(|inst| &inst.args[..2]).all(|bound| !inside.contains(bound))
            && loads.iter().all(is_regular)
    }

    /// One bit for each index that the value depends on, if it is linear in each.
    fn indices_in(
        &self,
        value: Value,
        indices: &[Value],
        inside: &FxHashSet<Value>,
        depth: usize,
    ) -> Option<u32> {
        let definitions = &self.origins.definitions;
        if let Some(position) = indices.iter().position(|&index| index == value) {
            return Some(1 << position);
        }
        if !inside.contains(&value) {
            return Some(0);
        }
        let (op, args) = definitions.definition(value)?;
        let parts: Vec<u32> = args
            .iter()
            .map(|&arg| self.indices_in(arg, indices, inside, depth.checked_sub(1)?))
            .collect::<Option<_>>()?;
        let is_wide = |value: &Value| {
            definitions.types().integer(definitions.values().ty(*value)).is_some_and(|(bits, _)| bits >= 32)
        };
        let is_linear = match op {
            Op::Binary(BinaryOp::Mul) => parts[0] & parts[1] == 0,
            op => matches!(op, Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Convert),
        };
        (is_linear && is_wide(&value) && args.iter().all(is_wide))
            .then(|| parts.into_iter().fold(0, |all, part| all | part))
    }

    /// Whether the nest runs to its end and leaves the array alone.
    fn stays(&self, Stencil { array, loops, loads }: &Stencil) -> bool {
        let is_steady = loads.iter().all(|load| self.facts.steady_loops(load) >= loops.len());
        !loops[0].op.has_checkpoints()
            && !loops[0].blocks[0].any(|inst| match inst.op {
                Op::Store => !is_steady && !self.origins.are_apart(inst.args[0], *array),
                op => op.has_effect() || op.has_checkpoints() || op == Op::Team,
            })
    }
}

impl<'a> Sweep<'a> {
    /// To be called before a loop is swept.
    pub(crate) fn take_snapshots(&mut self, inst: &Inst) {
        for stencil in self.stencils.get(&inst.id).filter(|_| !self.is_noting).cloned().unwrap_or_default() {
            let bounds: Vec<Vec<Value>> =
                stencil.loops.iter().map(|inst| self.get_all(&inst.args[..2])).collect();
            let mut runs = self.b.bool(true);
            for bounds in &bounds {
                let own = self.b.compare(Comparison::Lt, bounds[0], bounds[1]);
                runs = self.b.binary(BinaryOp::And, runs, own);
            }
            self.b.open();
            let extent = self.extent(&stencil, &bounds);
            let (then, otherwise) =
                (self.b.close(Vec::new(), extent), self.b.block(|b| vec![b.int(Ty::LONG, 0); 2]));
            let &[first, count] = &self.b.branch(runs, then, otherwise)[..] else {
                unreachable!("it yields two")
            };

            let array = self.get(stencil.array);
            let copy = self.b.value(Op::Reserve, &[count], self.b.ty(array).unqualified());
            let name = self.b.values.name(array).map_or("copy".into(), |name| format!("{name}_copy").into());
            self.b.values.suggest_name(copy, Some(name));
            self.b.values.suggest_name(first, Some("first".into()));
            let source = self.b.index(array, first);
            self.b.for_each_element(&[copy, source], count, false, &mut |b, parts| {
                b.copy_part(parts[0], parts[1])
            });
            self.copied.extend(stencil.loads.iter().map(|&load| (load.id, (copy, first))));
        }
    }

    /// The first element that is read, and the number from there to the last.
    fn extent(&mut self, stencil: &Stencil, bounds: &[Vec<Value>]) -> Vec<Value> {
        let mut inside = FxHashSet::default();
        stencil.loops[0].blocks[0].for_each_definition(&mut |value| _ = inside.insert(value));
        let mut ends: Option<[Value; 2]> = None;
        for corner in 0..1 << bounds.len() {
            let mut known = FxHashMap::default();
            for (position, (inst, bounds)) in stencil.loops.iter().zip(bounds).enumerate() {
                let index = if corner >> position & 1 == 0 {
                    bounds[0]
                } else {
                    self.b.with_number(BinaryOp::Sub, bounds[1], 1)
                };
                known.insert(inst.blocks[0].params[0], index);
            }
            for load in &stencil.loads {
                let element =
                    self.element(load.args[0], &mut |this, index| this.evaluated(index, &inside, &mut known));
                let [lowest, highest] = ends.unwrap_or([element; 2]);
                ends =
                    Some([(Comparison::Lt, lowest), (Comparison::Gt, highest)].map(|(comparison, end)| {
                        let is_beyond = self.b.compare(comparison, element, end);
                        self.b.select(is_beyond, element, end)
                    }));
            }
        }
        let [first, last] = ends.expect("it has loads");
        let span = self.b.sub(last, first);
        vec![first, self.b.with_number(BinaryOp::Add, span, 1)]
    }

    fn evaluated(
        &mut self,
        old: Value,
        inside: &FxHashSet<Value>,
        known: &mut FxHashMap<Value, Value>,
    ) -> Value {
        if !inside.contains(&old) {
            return self.get(old);
        }
        known.get(&old).copied().unwrap_or_else(|| {
            let inst = self.old.insts[&old];
            let args: Vec<Value> = inst.args.iter().map(|&arg| self.evaluated(arg, inside, known)).collect();
            *known.entry(old).or_insert(self.b.value(inst.op, &args, self.map.old.values.ty(old)))
        })
    }

    fn element(&mut self, address: Value, new: &mut impl FnMut(&mut Self, Value) -> Value) -> Value {
        let mut sum = self.b.int(Ty::LONG, 0);
        for index in elements(&self.old, address).1 {
            let index = new(self, index);
            let index = self.b.convert(index, Ty::LONG);
            sum = self.b.add(sum, index);
        }
        sum
    }

    /// None unless the load is one of a stencil's.
    pub(crate) fn load_from_snapshot(&mut self, load: &Inst) -> Option<Value> {
        let (copy, first) = *self.copied.get(&load.id).filter(|_| !self.is_noting)?;
        let element = self.element(load.args[0], &mut |this, index| this.get(index));
        let element = self.b.sub(element, first);
        let address = self.b.index(copy, element);
        Some(self.b.load(address))
    }
}
