//! A stencil reads each element several times. If the array is overwritten later, the nest of loops works on a copy
//! of it, which the reverse sweep can read again.

use std::collections::BTreeMap;

use gradsmith_analysis::{Definitions, Linear, LinearInIndices, Origins};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::Range;
use crate::editing::{build_block, move_block};

const DEEPEST_NEST: usize = 3;

/// By the outermost loop.
pub(super) type Copies = FxHashMap<InstId, Vec<Stencil>>;

pub(super) struct Stencil {
    array: Value,
    /// Outermost first.
    loops: Vec<Range>,
    /// The result of each load, and the indices that add up to its element's.
    loads: Vec<(Value, Vec<Value>)>,
    /// How the nest computes its values.
    definitions: FxHashMap<Value, (Op, Vec<Value>)>,
}

/// `saved` has the results of the loads that would otherwise be stored. The `checks` leave all arrays alone.
pub(super) fn find(
    origins: &Origins,
    saved: &FxHashSet<Value>,
    steady_loops: &FxHashMap<Value, usize>,
    checks: &FxHashSet<InstId>,
    is_rerun: &dyn Fn(&Inst) -> bool,
) -> Copies {
    let mut found = Copies::default();
    Finder { origins, saved, steady_loops, checks, is_rerun }.search(
        &origins.definitions.function.body,
        &mut Vec::new(),
        &mut found,
    );
    found
}

struct Finder<'a> {
    origins: &'a Origins<'a>,
    saved: &'a FxHashSet<Value>,
    steady_loops: &'a FxHashMap<Value, usize>,
    checks: &'a FxHashSet<InstId>,
    is_rerun: &'a dyn Fn(&Inst) -> bool,
}

/// Loads of one array in a nest of loops, which may be a stencil.
struct Nest<'a> {
    array: Value,
    loops: Vec<&'a Inst>,
    loads: Vec<&'a Inst>,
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
    /// `loops` are the counted ones directly around the block. A nest ends at a loop whose body will be moved.
    fn search(&self, block: &'a Block, loops: &mut Vec<&'a Inst>, found: &mut Copies) {
        let (definitions, mut by_array) = (&self.origins.definitions, BTreeMap::<Value, Vec<&Inst>>::new());
        for inst in &block.insts {
            if matches!(inst.op, Op::For { .. }) && !(self.is_rerun)(inst) {
                loops.push(inst);
                self.search(&inst.blocks[0], loops, found);
                loops.pop();
            } else {
                inst.blocks.iter().for_each(|nested| self.search(nested, &mut Vec::new(), found));
            }
            if inst.op == Op::Load && self.saved.contains(&inst.result()) {
                by_array.entry(elements(definitions, inst.args[0]).0).or_default().push(inst);
            }
        }
        for (array, loads) in by_array.into_iter().filter(|(_, loads)| loads.len() > 1) {
            let deepest = (1..=loops.len().min(DEEPEST_NEST)).rev().map(|depth| Nest {
                array,
                loops: loops[loops.len() - depth..].to_vec(),
                loads: loads.clone(),
            });
            if let Some(nest) = deepest
                .into_iter()
                .find(|nest| self.overlaps(nest) && self.is_bounded(nest) && self.stays(nest))
            {
                found.entry(nest.loops[0].id).or_default().push(self.stencil(&nest));
            }
        }
    }

    fn stencil(&self, Nest { array, loops, loads }: &Nest) -> Stencil {
        let range =
            |inst: &&Inst| Range { index: inst.blocks[0].params[0], low: inst.args[0], high: inst.args[1] };
        let indices = |load: &&Inst| (load.result(), elements(&self.origins.definitions, load.args[0]).1);
        let definitions = loops[0].blocks[0].definitions().into_iter();
        Stencil {
            array: *array,
            loops: loops.iter().map(range).collect(),
            loads: loads.iter().map(indices).collect(),
            definitions: definitions.map(|(value, inst)| (value, (inst.op, inst.args.clone()))).collect(),
        }
    }

    /// Whether it walks along the array, and two of its reads are neighbours. In one loop, all must be.
    fn overlaps(&self, Nest { loops, loads, array }: &Nest) -> bool {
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
    fn is_bounded(&self, Nest { array, loops, loads }: &Nest) -> bool {
        let mut inside = FxHashSet::default();
        loops[0].blocks[0].for_each_definition(&mut |value| _ = inside.insert(value));
        let indices: Vec<Value> = loops.iter().map(|inst| inst.blocks[0].params[0]).collect();
        let mut linear =
            LinearInIndices::new(&self.origins.definitions, &indices, |value| !inside.contains(&value));
        let is_regular = |load: &&Inst| {
            let mut parts = elements(&self.origins.definitions, load.args[0]).1.into_iter();
            parts.try_fold(0, |all, part| Some(all | linear.indices_in(part)?))
                == Some((1 << indices.len()) - 1)
        };
        !inside.contains(array)
            && loops.iter().flat_map(|inst| &inst.args[..2]).all(|bound| !inside.contains(bound))
            && loads.iter().all(is_regular)
    }

    /// Whether the nest runs to its end and leaves the array alone.
    fn stays(&self, Nest { array, loops, loads }: &Nest) -> bool {
        let is_steady = loads.iter().all(|load| self.steady_loops[&load.result()] >= loops.len());
        !loops[0].blocks[0].any(|inst| match inst.op {
            _ if self.checks.contains(&inst.id) => false,
            Op::TableSlot { .. } => false,
            Op::Store => !is_steady && !self.origins.are_apart(inst.args[0], *array),
            op => op.has_effect() || op == Op::Team,
        })
    }
}

pub(super) fn apply(module: &Module, values: &mut Values, copies: &Copies, forward: &mut Block) {
    if !forward.any(|inst| copies.contains_key(&inst.id)) {
        return;
    }
    let (old, mut redirected) = (std::mem::take(forward), FxHashMap::default());
    *forward = build_block(module, values, old.params.clone(), |b| {
        move_block(b, old, &mut |b, inst| {
            for stencil in copies.get(&inst.id).into_iter().flatten() {
                let copy = stencil.copy(b);
                redirected.extend(stencil.loads.iter().map(|(load, indices)| (*load, (copy, indices))));
            }
            if let Some(&([copy, first], indices)) =
                inst.results.first().and_then(|load| redirected.get(load))
            {
                let element = sum(b, indices);
                let element = b.sub(element, first);
                inst.args[0] = b.index(copy, element);
            }
        })
    });
}

impl Stencil {
    pub fn loads(&self) -> impl Iterator<Item = Value> {
        self.loads.iter().map(|(load, _)| *load)
    }

    /// Returns the copy, and the element with which it starts.
    fn copy(&self, b: &mut Builder) -> [Value; 2] {
        let mut runs = b.bool(true);
        for range in &self.loops {
            let own = b.compare(Comparison::Lt, range.low, range.high);
            runs = b.binary(BinaryOp::And, runs, own);
        }
        let (then, otherwise) = (b.block(|b| self.extent(b)), b.block(|b| vec![b.int(Ty::LONG, 0); 2]));
        let &[first, count] = &b.branch(runs, then, otherwise)[..] else { unreachable!("it yields two") };
        let copy = b.value(Op::Reserve, &[count], b.ty(self.array).unqualified());
        let name = b.values.name(self.array).map_or("copy".into(), |name| format!("{name}_copy").into());
        b.values.suggest_name(copy, Some(name));
        b.values.suggest_name(first, Some("first".into()));
        let source = b.index(self.array, first);
        b.for_each_element(&[copy, source], count, false, &mut |b, parts| b.copy_part(parts[0], parts[1]));
        [copy, first]
    }

    /// The first element that is read, and the number from there to the last.
    fn extent(&self, b: &mut Builder) -> Vec<Value> {
        let mut ends: Option<[Value; 2]> = None;
        for corner in 0..1 << self.loops.len() {
            let mut known = FxHashMap::default();
            for (position, range) in self.loops.iter().enumerate() {
                let index = if corner >> position & 1 == 0 {
                    range.low
                } else {
                    b.with_number(BinaryOp::Sub, range.high, 1)
                };
                known.insert(range.index, index);
            }
            for (_, indices) in &self.loads {
                let indices: Vec<Value> =
                    indices.iter().map(|&index| self.evaluated(b, index, &mut known)).collect();
                let element = sum(b, &indices);
                let [lowest, highest] = ends.unwrap_or([element; 2]);
                ends =
                    Some([(Comparison::Lt, lowest), (Comparison::Gt, highest)].map(|(comparison, end)| {
                        let is_beyond = b.compare(comparison, element, end);
                        b.select(is_beyond, element, end)
                    }));
            }
        }
        let [first, last] = ends.expect("it has loads");
        let span = b.sub(last, first);
        vec![first, b.with_number(BinaryOp::Add, span, 1)]
    }

    fn evaluated(&self, b: &mut Builder, value: Value, known: &mut FxHashMap<Value, Value>) -> Value {
        match (known.get(&value), self.definitions.get(&value)) {
            (Some(&at_corner), _) => at_corner,
            (None, None) => value,
            (None, Some((op, args))) => {
                let args: Vec<Value> = args.iter().map(|&arg| self.evaluated(b, arg, known)).collect();
                *known.entry(value).or_insert(b.value(*op, &args, b.ty(value)))
            }
        }
    }
}

fn sum(b: &mut Builder, indices: &[Value]) -> Value {
    let zero = b.int(Ty::LONG, 0);
    indices.iter().fold(zero, |sum, &index| {
        let index = b.convert(index, Ty::LONG);
        b.add(sum, index)
    })
}
