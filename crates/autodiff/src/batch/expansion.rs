//! Writes the code that gives a tangent's slopes in its leaves, and its part of the second order.
//!
//! The products are plain, and taken in the cheaper order. Only where a slope is not finite are they taken again as forward
//! mode does, so that a 0 stops an infinite slope that follows it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::combinations::{Combinations, Scale, Tangent};
use super::folding;

type Slopes = BTreeMap<Tangent, Value>;
/// The factor of each product of two leaves, the later first.
type Bends = BTreeMap<(Tangent, Tangent), Value>;

#[derive(Clone, Default)]
pub(super) struct Expansion {
    pub slopes: Slopes,
    pub bends: Bends,
}

impl Expansion {
    pub fn leaves(&self) -> BTreeSet<Tangent> {
        self.slopes.keys().copied().chain(self.bends.keys().flat_map(|&(one, other)| [one, other])).collect()
    }
}

/// What has been written already. All of it stands in the block of its own tangent.
#[derive(Default)]
pub(super) struct Expansions {
    gradients: FxHashMap<Tangent, Rc<Slopes>>,
    plain: FxHashMap<Tangent, Rc<Expansion>>,
    checked: FxHashMap<Tangent, Rc<Expansion>>,
    /// What calls have returned, which may be a rule's infinite slope.
    pub returned: FxHashSet<Value>,
}

pub(super) struct Expander<'e, 'a> {
    pub b: &'e mut Builder<'a>,
    pub all: &'e Combinations,
    pub known: &'e mut Expansions,
    /// The type of all slopes.
    pub real: Ty,
    /// How many tangents the block will ask for, which may share what a forward order finds.
    pub demand: usize,
    /// It takes products as forward mode does, and writes all in the open block.
    pub is_careful: bool,
}

impl Expander<'_, '_> {
    pub fn expansion(&mut self, tangent: Tangent) -> Rc<Expansion> {
        if let Some(known) = self.known.checked.get(&tangent) {
            return Rc::clone(known);
        }
        let checked = Rc::new(self.beside(tangent, |this| this.checked(tangent)));
        self.known.checked.insert(tangent, Rc::clone(&checked));
        checked
    }

    /// For each leaf: whether any of its ways to the tangent is open.
    pub fn presence(&mut self, tangent: Tangent) -> BTreeMap<Tangent, Value> {
        let mut open = BTreeMap::from([(tangent, self.b.bool(true))]);
        for own in self.all.cone(tangent, |_| true).into_iter().rev() {
            for &(term, scale) in &self.all[own].terms {
                let mut way = open[&own];
                if let Scale::OnlyIf(condition, truth) = scale {
                    let passes = if truth { condition } else { self.b.not(condition) };
                    way = self.b.binary(BinaryOp::And, way, passes);
                }
                let any = open.get(&term).map_or(way, |&other| self.b.binary(BinaryOp::Or, other, way));
                open.insert(term, any);
            }
        }
        open
    }

    fn beside<T>(&mut self, tangent: Tangent, build: impl FnOnce(&mut Expander) -> T) -> T {
        if self.is_careful {
            return build(self);
        }
        let Expander { all, real, demand, is_careful, .. } = *self;
        let known = &mut *self.known;
        self.b.at_depth(all[tangent].depth, |b| {
            build(&mut Expander { b, all, known, real, demand, is_careful })
        })
    }

    fn checked(&mut self, tangent: Tangent) -> Expansion {
        let mut expansion = Expansion::clone(&self.plain(tangent));
        let (poles, mut values): (_, Vec<&mut Value>) = (
            self.poles(tangent),
            expansion.slopes.values_mut().chain(expansion.bends.values_mut()).collect(),
        );
        let positions: Vec<usize> =
            (0..values.len()).filter(|&at| !self.b.values.is_constant(*values[at])).collect();
        if positions.is_empty() || poles.is_empty() {
            return expansion;
        }
        let poles: Vec<Value> = poles.into_iter().map(|pole| self.b.convert(pole, self.real)).collect();
        let total = poles.into_iter().reduce(|sum, pole| self.b.add(sum, pole)).expect("there is one");
        let is_huge =
            self.b.runtime("gradsmith::is_huge", false, &[total], Ty::BOOL).expect("it gives a truth");
        let Expander { all, real, demand, .. } = *self;
        let careful = self.b.block(|b| {
            let known = &mut Expansions::default();
            let again = Expander { b, all, known, real, demand, is_careful: true }.plain(tangent);
            let values: Vec<Value> = again.slopes.values().chain(again.bends.values()).copied().collect();
            positions.iter().map(|&at| values[at]).collect()
        });
        let plain = Block { yields: positions.iter().map(|&at| *values[at]).collect(), ..Block::default() };
        let results = self.b.branch(is_huge, careful, plain);
        positions.into_iter().zip(results).for_each(|(at, result)| *values[at] = result);
        expansion
    }

    /// The parts of its slopes that may be infinite where the function's own data are not, and that a 0 may have to stop.
    fn poles(&self, tangent: Tangent) -> BTreeSet<Value> {
        use BinaryOp::{Add, Mul, Sub};
        let (all, mut pending, mut may_vanish) = (self.all, Vec::new(), FxHashSet::default());
        for own in all.cone(tangent, |_| true) {
            pending.extend(all[own].bends.iter().map(|bend| bend.2));
            for &(term, scale) in &all[own].terms {
                let slope = if let Scale::Times(slope) = scale { Some(slope) } else { None };
                pending.extend(slope.filter(|_| all[tangent].is_bent || may_vanish.contains(&term)));
                let is_multiple =
                    all[own].terms.len() == 1 && slope.is_some_and(|slope| self.b.values.is_constant(slope));
                may_vanish.extend((!is_multiple || may_vanish.contains(&term)).then_some(own));
            }
        }
        let (mut seen, mut poles) = (FxHashSet::default(), BTreeSet::new());
        while let Some(value) = pending.pop() {
            match self.b.definition(value) {
                _ if !self.b.ty(value).is_float() || !seen.insert(value) => {}
                Some((
                    Op::Binary(Add | Sub | Mul)
                    | Op::Negate
                    | Op::Convert
                    | Op::Select
                    | Op::Math(Math::Fabs),
                    args,
                )) => pending.extend(args),
                Some((Op::Math(Math::Sin | Math::Cos | Math::Tanh | Math::Atan), _)) => {}
                Some((Op::Math(_) | Op::Binary(_) | Op::Chain, _)) => _ = poles.insert(value),
                // A mask may be there to stop a value that has overflowed.
                _ if all[tangent].is_masked && !self.b.values.is_constant(value) => _ = poles.insert(value),
                _ => poles.extend(self.known.returned.get(&value)),
            }
        }
        poles
    }

    fn plain(&mut self, tangent: Tangent) -> Rc<Expansion> {
        if let Some(known) = self.known.plain.get(&tangent) {
            return Rc::clone(known);
        }
        let expansion = Rc::new(self.beside(tangent, |this| {
            let is_forward = this.is_careful || this.is_forward_cheaper(tangent);
            let mut expansion = if is_forward && !this.all[tangent].is_bent {
                Expansion::default()
            } else {
                this.backwards(tangent)
            };
            if is_forward {
                expansion.slopes = Slopes::clone(&this.gradient(tangent));
            }
            expansion
        }));
        self.known.plain.insert(tangent, Rc::clone(&expansion));
        expansion
    }

    fn is_forward_cheaper(&self, tangent: Tangent) -> bool {
        let (all, depth) = (self.all, self.all[tangent].depth);
        let (mut forward, mut backward) = (0, 0);
        for own in all.cone(tangent, |own| all[own].depth == depth) {
            let is_known = self.known.gradients.contains_key(&own);
            // A sum of parts that share no leaf costs nothing forwards, and a copy of an adjoint nothing backwards.
            for &(term, scale) in &all[own].terms {
                let is_product = !matches!(scale, Scale::Times(slope) if self.b.values.as_float(slope).is_some_and(|own| own.abs() == 1.0));
                forward += usize::from(is_product && !is_known) * all[term].support.len();
                backward += usize::from(is_product);
            }
        }
        forward <= backward * self.demand
    }

    /// In forward order.
    fn gradient(&mut self, tangent: Tangent) -> Rc<Slopes> {
        let (all, known) = (self.all, &self.known.gradients);
        for own in all.cone(tangent, |own| !known.contains_key(&own)) {
            let slopes = self.beside(own, |this| {
                let mut slopes = Slopes::from_iter(all[own].leaf.map(|_| (own, this.b.number(this.real, 1))));
                for &(term, scale) in &all[own].terms {
                    for (&leaf, &slope) in Rc::clone(&this.known.gradients[&term]).iter() {
                        let scaled = this.scaled(slope, scale);
                        add_to(this.b, &mut slopes, leaf, scaled);
                    }
                }
                slopes
            });
            self.known.gradients.insert(own, Rc::new(slopes));
        }
        Rc::clone(&self.known.gradients[&tangent])
    }

    /// In reverse order, as far as the tangents of outer blocks, which are expanded there.
    fn backwards(&mut self, tangent: Tangent) -> Expansion {
        let (all, mut expansion, mut bends) = (self.all, Expansion::default(), Bends::new());
        let mut adjoints = Slopes::from([(tangent, self.b.number(self.real, 1))]);
        while let Some((own, adjoint)) = adjoints.pop_last() {
            if all[own].leaf.is_some() {
                add_to(self.b, &mut expansion.slopes, own, adjoint);
                continue;
            }
            if all[own].depth < all[tangent].depth && !self.is_careful {
                let outer = self.plain(own);
                self.add_multiple(&mut expansion.slopes, &outer.slopes, adjoint);
                self.add_multiple(&mut expansion.bends, &outer.bends, adjoint);
                continue;
            }
            for &(term, scale) in &all[own].terms {
                let scaled = self.weighted(adjoint, scale);
                add_to(self.b, &mut adjoints, term, scaled);
            }
            for &(one, other, factor) in &all[own].bends {
                let mut weight = self.product(adjoint, factor);
                let [one, other] = [one, other].map(|own| self.unscaled(own, &mut weight));
                add_to(self.b, &mut bends, (one.max(other), one.min(other)), weight);
            }
        }
        self.multiply_out(&bends, &mut expansion.bends);
        expansion
    }

    /// The tangent of which this one is a multiple, to the first order. The factor goes to `weight`.
    fn unscaled(&mut self, mut tangent: Tangent, weight: &mut Value) -> Tangent {
        loop {
            let mut terms =
                self.all[tangent].terms.iter().filter(|&&(term, _)| !self.all[term].support.is_empty());
            let (Some(&(only, scale)), None) = (terms.next(), terms.next()) else { return tangent };
            *weight = self.weighted(*weight, scale);
            tangent = only;
        }
    }

    /// Turns products of tangents into products of their leaves.
    fn multiply_out(&mut self, products: &Bends, bends: &mut Bends) {
        let mut partners = BTreeMap::<Tangent, Slopes>::new();
        for (&(one, other), &weight) in products {
            if one == other {
                self.add_square(one, weight, bends);
            } else {
                let gradient = self.gradient(other);
                self.add_multiple(partners.entry(one).or_default(), &gradient, weight);
            }
        }
        for (own, partner) in partners {
            for (&one, &slope) in self.gradient(own).iter() {
                for (&other, &factor) in &partner {
                    let product = self.product(slope, factor);
                    add_to(self.b, bends, (one.max(other), one.min(other)), product);
                }
            }
        }
    }

    fn add_square(&mut self, tangent: Tangent, weight: Value, bends: &mut Bends) {
        let gradient = self.gradient(tangent);
        for (&one, &slope) in gradient.iter() {
            let weighted = self.product(weight, slope);
            let two = self.b.number(self.real, 2);
            let twice = folding::product(self.b, weighted, two);
            for (&other, &other_slope) in gradient.range(..=one) {
                let product = self.product(if other == one { weighted } else { twice }, other_slope);
                add_to(self.b, bends, (one, other), product);
            }
        }
    }

    fn add_multiple<K: Ord + Copy>(
        &mut self,
        to: &mut BTreeMap<K, Value>,
        from: &BTreeMap<K, Value>,
        factor: Value,
    ) {
        for (&key, &value) in from {
            let product = self.product(value, factor);
            add_to(self.b, to, key, product);
        }
    }

    fn scaled(&mut self, derivative: Value, scale: Scale) -> Value {
        let zero = self.b.number(self.real, 0);
        match scale {
            Scale::Times(slope) if self.is_careful => {
                self.b.value(Op::Chain, &[derivative, slope], self.real)
            }
            Scale::Times(slope) => folding::product(self.b, derivative, slope),
            Scale::OnlyIf(condition, true) => self.b.select(condition, derivative, zero),
            Scale::OnlyIf(condition, false) => self.b.select(condition, zero, derivative),
        }
    }

    fn weighted(&mut self, weight: Value, scale: Scale) -> Value {
        match scale {
            Scale::Times(slope) => self.product(weight, slope),
            Scale::OnlyIf(..) => self.scaled(weight, scale),
        }
    }

    /// In the second order, either factor may be the 0 that stops an infinity.
    fn product(&mut self, one: Value, other: Value) -> Value {
        if !self.is_careful
            || [one, other].iter().any(|&own| self.b.values.as_float(own).is_some_and(f64::is_normal))
        {
            return folding::product(self.b, one, other);
        }
        let (product, zero) =
            (self.b.value(Op::Chain, &[one, other], self.real), self.b.number(self.real, 0));
        let vanishes = self.b.compare(Comparison::Eq, other, zero);
        self.b.select(vanishes, zero, product)
    }
}

fn add_to<K: Ord>(b: &mut Builder, sums: &mut BTreeMap<K, Value>, key: K, value: Value) {
    sums.entry(key).and_modify(|sum| *sum = folding::sum(b, *sum, value)).or_insert(value);
}
