//! The tangents that branches and loops pass on. Where it can, each goes as its slopes, and so needs no node.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use gradsmith_ir::*;

use super::combinations::{Leaf, Scale, Tangent};
use super::expansion::Expansion;
use super::{Batcher, Batching};

/// A loop hands a tangent with more leaves to its next iteration as a node.
const MOST_CARRIED_LEAVES: usize = 12;

/// A slot is a column, or a node that a loop carries.
type Slot = usize;

/// The slopes and bends that one tangent has, in some iteration.
#[derive(Clone, Default, PartialEq)]
struct Shape {
    slopes: BTreeSet<Slot>,
    bends: BTreeSet<(Slot, Slot)>,
}

/// How a loop carries its tangents.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Joint {
    nodes: usize,
    /// Some slot may hold a node that is no input.
    has_later_nodes: bool,
    /// None for one that goes as a node of its own.
    shapes: Vec<Option<Shape>>,
}

impl<'a> Batcher<'a> {
    /// The positions of the other values, and those of the tangents.
    fn split(&self, joined: &[Value]) -> (Vec<usize>, Vec<usize>) {
        (0..joined.len()).partition(|&position| !self.is_tangent.contains(joined[position]))
    }

    fn tangents_at(&mut self, old: &[Value], positions: &[usize]) -> Vec<Tangent> {
        positions.iter().map(|&position| self.tangent(old[position])).collect()
    }

    pub(super) fn branch(&mut self, inst: &'a Inst) {
        let (condition, (plain, linear)) = (self.get(inst.args[0]), self.split(&inst.results));
        let (mut arms, mut expansions) = (Vec::new(), Vec::new());
        for arm in &inst.blocks {
            self.b.open();
            let yields = self.in_block(arm, |this| {
                let tangents = this.tangents_at(&arm.yields, &linear);
                expansions.push(tangents.into_iter().map(|own| this.expansion(own)).collect::<Vec<_>>());
                this.get_all(&pick(&arm.yields, &plain))
            });
            arms.push(self.b.close(Vec::new(), yields));
        }
        let mut results = self.declare(&pick(&inst.results, &plain));
        let mut join = |b: &mut Builder, ty: Ty, values: [Option<Value>; 2]| {
            let values = values.map(|own| own.unwrap_or_else(|| b.number(ty, 0)));
            if values[0] == values[1] {
                return values[0];
            }
            arms.iter_mut().zip(values).for_each(|(arm, value)| arm.yields.push(value));
            results.push(b.values.add(ty, None));
            results[results.len() - 1]
        };

        // A node that is known only in one arm is 0 in the other.
        let mut outside = BTreeMap::new();
        for (side, own) in expansions.iter().enumerate() {
            for leaf in own.iter().flat_map(|expansion| expansion.leaves()) {
                if self.all[leaf].depth > self.b.depth() && !outside.contains_key(&leaf) {
                    let nodes = [0, 1].map(|at| self.node_of(leaf).filter(|_| at == side));
                    let node = join(&mut self.b, Ty::INT, nodes);
                    outside.insert(leaf, self.leaf(node));
                    if self.inputs.contains(&leaf) {
                        self.inputs.insert(outside[&leaf]);
                    }
                }
            }
        }
        let seen = |leaf: Tangent| outside.get(&leaf).copied().unwrap_or(leaf);
        let mut joined = Vec::new();
        for (then, otherwise) in expansions[0].iter().zip(&expansions[1]) {
            let (mut terms, mut bends) = (Vec::new(), Vec::new());
            for &leaf in then.slopes.keys().chain(otherwise.slopes.keys()).collect::<BTreeSet<_>>() {
                let slopes = [then, otherwise].map(|arm| arm.slopes.get(&leaf).copied());
                terms.push(match slopes {
                    [Some(only), None] | [None, Some(only)]
                        if outside.contains_key(&leaf) && self.b.values.is_constant(only) =>
                    {
                        (seen(leaf), only, None)
                    }
                    [Some(_), None] | [None, Some(_)] if self.batching != Batching::Columns => {
                        (seen(leaf), join(&mut self.b, self.real, slopes), Some(slopes[0].is_some()))
                    }
                    _ => (seen(leaf), join(&mut self.b, self.real, slopes), None),
                });
            }
            for &pair in then.bends.keys().chain(otherwise.bends.keys()).collect::<BTreeSet<_>>() {
                let factor =
                    join(&mut self.b, self.real, [then, otherwise].map(|arm| arm.bends.get(&pair).copied()));
                bends.push((seen(pair.0), seen(pair.1), factor));
            }
            joined.push((terms, bends));
        }
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, Op::If, vec![condition], results, arms);

        for (&position, (terms, bends)) in linear.iter().zip(joined) {
            let mut term = |(leaf, slope, side): (Tangent, Value, Option<bool>)| {
                let masked =
                    side.map(|truth| self.combine(vec![(leaf, Scale::OnlyIf(condition, truth))], Vec::new()));
                (masked.unwrap_or(leaf), Scale::Times(slope))
            };
            let terms = terms.into_iter().map(&mut term).collect();
            self.tangents[inst.results[position]] = Some(self.combine(terms, bends));
        }
    }

    /// Each thread adds its share of a sum to one cell.
    pub(super) fn team(&mut self, inst: &'a Inst) {
        let (body, (plain, linear)) = (&inst.blocks[0], self.split(inst.carried()));
        let cells: Vec<Value> =
            linear.iter().map(|_| self.b.local(Ty::DOUBLE, Some("d_sum".into()))).collect();
        cells.iter().for_each(|&cell| self.b.zero_part(cell));
        let args = self.get_all(&[&inst.args[..1], &pick(inst.initial(), &plain)].concat());
        let params = self.declare(&[&body.params[..1], &pick(inst.carried(), &plain)].concat());
        linear.iter().for_each(|&position| self.tangents[inst.carried()[position]] = Some(self.zero));
        self.b.open_for(inst.op);
        let yields = self.in_block(body, |this| {
            let shares = this.tangents_at(&body.yields, &linear);
            cells.iter().zip(shares).for_each(|(&cell, share)| this.add_to_cell(cell, share));
            this.get_all(&pick(&body.yields, &plain))
        });
        let (block, results) = (self.b.close(params, yields), self.declare(&pick(&inst.results, &plain)));
        self.b.replace(inst, inst.op, args, results, vec![block]);
        for (&position, cell) in linear.iter().zip(cells) {
            let sum = self.b.load(cell);
            let sum = self.b.runtime("graph::unpacked", false, &[sum], Ty::INT).expect("it gives a node");
            let one = Scale::Times(self.factor(1.0));
            let terms = vec![(self.tangent(inst.initial()[position]), one), (self.leaf(sum), one)];
            self.tangents[inst.results[position]] = Some(self.combine(terms, Vec::new()));
        }
    }

    /// The body is written again until what it yields fits what it is given.
    pub(super) fn repeat(&mut self, inst: &'a Inst) {
        let (body, (plain, linear)) = (&inst.blocks[0], self.split(inst.carried()));
        let (summed, linear): (Vec<usize>, Vec<usize>) =
            linear.iter().partition(|&&at| self.sums.weights.contains_key(&inst.carried()[at]));
        for &position in &summed {
            self.tangents[inst.carried()[position]] = Some(self.zero);
            self.tangents[inst.results[position]] = Some(self.tangent(inst.initial()[position]));
        }
        let (own_args, own_params, own_yields) = inst.carried_start();
        let initial = self.tangents_at(inst.initial(), &linear);
        let has_columns = self.batching == Batching::Columns;
        let known = self.joints.get(&inst.id).cloned();
        let mut is_undecided = known.is_none() && !has_columns;
        let mut joint = known.unwrap_or_else(|| Joint {
            nodes: 0,
            has_later_nodes: false,
            shapes: vec![has_columns.then(Shape::default); linear.len()],
        });
        let (params, yields) = loop {
            self.widen(&mut joint, &initial);
            let given = joint.clone();
            let mut params =
                self.declare(&[&body.params[..own_params], &pick(inst.carried(), &plain)].concat());
            self.b.open();
            let carried = self.unpack(&joint, &pick(inst.carried(), &linear), &mut params);
            let yields = self.in_block(body, |this| {
                for &position in &summed {
                    let (term, weight) = (
                        this.tangent(inst.yielded(body)[position]),
                        this.sums.weights[&inst.carried()[position]].clone(),
                    );
                    this.add_term(term, &weight);
                }
                let next = this.tangents_at(inst.yielded(body), &linear);
                if std::mem::take(&mut is_undecided) {
                    this.choose_delays(&mut joint, &carried, &next);
                }
                this.widen(&mut joint, &next);
                let mut yields =
                    this.get_all(&[&body.yields[..own_yields], &pick(inst.yielded(body), &plain)].concat());
                yields.extend(this.pack(&joint, &next, &pick(inst.carried(), &linear)));
                yields
            });
            if joint == given || self.lacks_graph {
                joint = given;
                break (params, yields);
            }
            self.b.close(params, yields);
        };
        let block = self.b.close(params, yields);
        let mut args = self.get_all(&[&inst.args[..own_args], &pick(inst.initial(), &plain)].concat());
        args.extend(self.pack(&joint, &initial, &pick(inst.carried(), &linear)));
        let mut results = self.declare(&pick(&inst.results, &plain));
        let first = results.len();
        results.extend(self.declare_packed(&joint));
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, inst.op, args, results.clone(), vec![block]);
        self.read_packed(&joint, &pick(&inst.results, &linear), &results[first..]);
        self.joints.insert(inst.id, joint);
    }

    /// A tangent that each iteration makes afresh, for the next one, keeps its size.
    fn choose_delays(&mut self, joint: &mut Joint, carried: &[Tangent], next: &[Tangent]) {
        for (shape, &own) in joint.shapes.iter_mut().zip(next) {
            let leaves = self.expansion(own).leaves();
            let is_fresh = carried.iter().all(|old| !leaves.contains(old));
            *shape = (is_fresh && self.all[own].leaf.is_none() && leaves.len() <= MOST_CARRIED_LEAVES)
                .then(Shape::default);
        }
    }

    /// The expansions of those that go as slopes, and the slot of each of their leaves.
    fn assign_slots(
        &mut self,
        joint: &Joint,
        tangents: &[Tangent],
    ) -> (Vec<Rc<Expansion>>, BTreeMap<Tangent, Slot>) {
        let expand = |(shape, &own): (&Option<Shape>, &Tangent)| {
            shape.as_ref().map_or_else(Rc::default, |_| self.expansion(own))
        };
        let expansions: Vec<Rc<Expansion>> = joint.shapes.iter().zip(tangents).map(expand).collect();
        let mut leaves =
            Vec::from_iter(expansions.iter().flat_map(|own| own.leaves()).collect::<BTreeSet<_>>());
        // Leaves that play the same part before the loop and in it come to share a slot.
        leaves.sort_by_cached_key(|leaf| {
            let part = |own: &Rc<Expansion>| {
                let bends = own.bends.keys().filter(|pair| [pair.0, pair.1].contains(leaf)).count();
                (own.slopes.contains_key(leaf), bends, own.bends.contains_key(&(*leaf, *leaf)))
            };
            expansions.iter().map(part).collect::<Vec<_>>()
        });
        let slot = |(position, leaf): (usize, Tangent)| match self.all[leaf].leaf {
            Some(Leaf::Column(column)) => (leaf, column as Slot),
            _ => (leaf, position),
        };
        (expansions, leaves.into_iter().enumerate().map(slot).collect())
    }

    fn widen(&mut self, joint: &mut Joint, tangents: &[Tangent]) {
        let (expansions, slots) = self.assign_slots(joint, tangents);
        if self.batching != Batching::Columns {
            joint.nodes = joint.nodes.max(slots.len());
            joint.has_later_nodes |= slots.keys().any(|leaf| !self.inputs.contains(leaf));
        }
        for (shape, expansion) in joint.shapes.iter_mut().zip(expansions) {
            let Some(shape) = shape else { continue };
            shape.slopes.extend(expansion.slopes.keys().map(|leaf| slots[leaf]));
            shape.bends.extend(expansion.bends.keys().map(|pair| slots_of(pair, &slots)));
        }
    }

    /// The slots' nodes, and then each tangent's node, or its slopes and bends.
    fn pack(&mut self, joint: &Joint, tangents: &[Tangent], old: &[Value]) -> Vec<Value> {
        let (expansions, slots) = self.assign_slots(joint, tangents);
        let (mut packed, zero) = (vec![self.b.int(Ty::INT, 0); joint.nodes], self.b.number(self.real, 0));
        for (&leaf, &slot) in slots.iter().filter(|&(_, &slot)| slot < joint.nodes) {
            packed[slot] = self.node_of(leaf).expect("a graph has no columns");
        }
        for ((shape, expansion), (&tangent, &old)) in
            joint.shapes.iter().zip(expansions).zip(tangents.iter().zip(old))
        {
            let Some(shape) = shape else {
                let is_partial =
                    self.is_first_order_unused.contains(&old) && self.known_node(tangent).is_none();
                packed.push(if is_partial { self.record(tangent, false) } else { self.node(tangent) });
                continue;
            };
            let slopes: BTreeMap<_, _> =
                expansion.slopes.iter().map(|(leaf, &slope)| (slots[leaf], slope)).collect();
            let bends: BTreeMap<_, _> =
                expansion.bends.iter().map(|(pair, &factor)| (slots_of(pair, &slots), factor)).collect();
            packed.extend(shape.slopes.iter().map(|slot| slopes.get(slot).unwrap_or(&zero)));
            packed.extend(shape.bends.iter().map(|pair| bends.get(pair).unwrap_or(&zero)));
        }
        packed
    }

    fn declare_packed(&mut self, joint: &Joint) -> Vec<Value> {
        let types = |shape: &Option<Shape>| match shape {
            Some(shape) => vec![self.real; shape.slopes.len() + shape.bends.len()],
            None => vec![Ty::INT],
        };
        let types: Vec<Ty> =
            vec![Ty::INT; joint.nodes].into_iter().chain(joint.shapes.iter().flat_map(types)).collect();
        types.into_iter().map(|ty| self.b.values.add(ty, None)).collect()
    }

    fn unpack(&mut self, joint: &Joint, old: &[Value], params: &mut Vec<Value>) -> Vec<Tangent> {
        let packed = self.declare_packed(joint);
        params.extend(&packed);
        self.read_packed(joint, old, &packed)
    }

    /// Gives the old values their tangents, and returns those.
    fn read_packed(&mut self, joint: &Joint, old: &[Value], packed: &[Value]) -> Vec<Tangent> {
        let nodes: Vec<Tangent> = packed[..joint.nodes].iter().map(|&node| self.leaf(node)).collect();
        self.inputs.extend(nodes.iter().filter(|_| !joint.has_later_nodes));
        let (mut rest, mut tangents) = (packed[joint.nodes..].iter().copied(), Vec::new());
        for (shape, &old) in joint.shapes.iter().zip(old) {
            let name = self.map.old.values.name(old);
            let mut next = |this: &mut Self| {
                let value = rest.next().expect("it has been declared");
                this.b.values.suggest_name(value, name.cloned());
                value
            };
            let leaf = |this: &mut Self, slot: Slot| {
                nodes.get(slot).copied().unwrap_or_else(|| this.column(slot as u32))
            };
            let tangent = match shape {
                None => {
                    let node = next(self);
                    self.leaf(node)
                }
                Some(Shape { slopes, bends }) => {
                    let terms =
                        slopes.iter().map(|&slot| (leaf(self, slot), Scale::Times(next(self)))).collect();
                    let bends = bends
                        .iter()
                        .map(|&(one, other)| (leaf(self, one), leaf(self, other), next(self)))
                        .collect();
                    self.combine(terms, bends)
                }
            };
            self.tangents[old] = Some(tangent);
            tangents.push(tangent);
        }
        tangents
    }
}

fn pick(values: &[Value], positions: &[usize]) -> Vec<Value> {
    positions.iter().map(|&position| values[position]).collect()
}

fn slots_of(pair: &(Tangent, Tangent), slots: &BTreeMap<Tangent, Slot>) -> (Slot, Slot) {
    let [one, other] = [pair.0, pair.1].map(|leaf| slots[&leaf]);
    (one.max(other), one.min(other))
}
