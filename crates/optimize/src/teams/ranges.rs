//! Code that bounds the addresses which a loop will reach, by interval arithmetic on its indices.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use gradsmith_analysis::{Definitions, Displacement, Finished};

/// Bounds the time that sharing could make exponential.
const DEEPEST: usize = 14;

/// An address as a pointer from before the loop and multiples of integers.
pub(super) struct Footprint<'a> {
    pub address: Value,
    pub root: Value,
    /// It depends on the loop's own index.
    pub moves: bool,
    steps: Vec<&'a Inst>,
}

pub(super) struct Bounds<'a, 'd> {
    definitions: &'d Finished<'a>,
    index: Value,
    inside: FxHashSet<Value>,
    /// The bounds of each inner loop's index.
    indices: FxHashMap<Value, &'a [Value]>,
}

impl<'a, 'd> Bounds<'a, 'd> {
    pub fn new(definitions: &'d Finished<'a>, inst: &'a Inst) -> Self {
        let (body, mut inside, mut indices) = (&inst.blocks[0], FxHashSet::default(), FxHashMap::default());
        body.for_each_definition(&mut |value| _ = inside.insert(value));
        body.walk(&mut |inner| {
            if let Op::For { .. } = inner.op {
                indices.insert(inner.blocks[0].params[0], &inner.args[..2]);
            }
        });
        Bounds { definitions, index: body.params[0], inside, indices }
    }

    /// None if it cannot be bounded before the loop.
    pub fn footprint(&self, address: Value) -> Option<Footprint<'a>> {
        let (values, types) = (self.definitions.values(), self.definitions.types);
        let size = types.size(values.ty(address).pointee());
        let mut found = Footprint { address, root: address, moves: false, steps: Vec::new() };
        while self.inside.contains(&found.root) {
            let step = *self.definitions.insts.get(&found.root)?;
            // A copy is added back one aligned number at a time.
            let is_aligned = self.bytes(step)? % size as i64 == 0;
            found.moves |= step.op == Op::Index && self.moves(step.args[1], DEEPEST)?;
            found.steps.push(is_aligned.then_some(step)?);
            found.root = step.args[0];
        }
        Some(found)
    }

    /// How far a step goes: for an index, each element.
    fn bytes(&self, step: &Inst) -> Option<i64> {
        match Displacement::of(step.op, &step.args, self.definitions.values(), self.definitions.types)? {
            Displacement::Bytes(bytes) | Displacement::Elements { size: bytes, .. } => Some(bytes),
            Displacement::Unknown => None,
        }
    }

    /// The integers that one is computed from, if interval arithmetic can follow that.
    fn parts(&self, value: Value) -> Option<&[Value]> {
        use BinaryOp::*;
        let values = self.definitions.values();
        if let Some(&bounds) = self.indices.get(&value) {
            return Some(bounds);
        }
        match self.definitions.definition(value)? {
            (Op::Binary(Add | Sub | Mul | Div | Rem | Shl | Shr | And) | Op::Negate, args) => Some(args),
            (Op::Select, args) => Some(&args[1..]),
            (Op::Convert, args) if self.definitions.types.integer(values.ty(args[0])).is_some() => Some(args),
            _ => None,
        }
    }

    /// None if it cannot be bounded.
    fn moves(&self, value: Value, depth: usize) -> Option<bool> {
        if value == self.index
            || !self.inside.contains(&value)
            || self.definitions.values().ty(value) == Ty::BOOL
        {
            return Some(value == self.index);
        }
        let depth = depth.checked_sub(1)?;
        self.parts(value)?.iter().try_fold(false, |moves, &part| Some(self.moves(part, depth)? || moves))
    }

    /// `iterations` is the new value that bounds the loop's index.
    pub fn given(&self, iterations: Value) -> Ranges<'a, '_> {
        Ranges { bounds: self, known: FxHashMap::from_iter([(self.index, iterations)]) }
    }
}

pub(super) struct Ranges<'a, 'b> {
    bounds: &'b Bounds<'a, 'b>,
    known: FxHashMap<Value, Value>,
}

fn call(b: &mut Builder, function: &'static str, args: &[Value]) -> Value {
    b.runtime(function, false, args, Ty::RANGE).expect("it has a type")
}

fn exactly(b: &mut Builder, integer: Value) -> Value {
    let integer = b.convert(integer, Ty::LONG);
    b.convert(integer, Ty::RANGE)
}

fn number(b: &mut Builder, number: i64) -> Value {
    let integer = b.int(Ty::LONG, number);
    exactly(b, integer)
}

impl<'a> Ranges<'a, '_> {
    /// The root as a pointer to the number's type, and the range of bytes from there.
    pub fn of_footprint(&mut self, pass: &mut impl Rewrite<'a>, footprint: &Footprint) -> [Value; 2] {
        let (mut terms, mut fixed) = (Vec::new(), 0);
        for step in &footprint.steps {
            let bytes = self.bounds.bytes(step).expect("it is a step of an address");
            if step.op == Op::Index {
                let (count, b) = (self.of(pass, step.args[1]), pass.parts().0);
                let size = number(b, bytes);
                terms.push(b.mul(count, size));
            } else {
                fixed += bytes;
            }
        }
        let (root, ty) = (pass.get(footprint.root), self.bounds.definitions.values().ty(footprint.address));
        let b = pass.parts().0;
        terms.extend((fixed != 0 || terms.is_empty()).then(|| number(b, fixed)));
        [b.convert(root, ty), terms.into_iter().reduce(|sum, term| b.add(sum, term)).expect("there is one")]
    }

    fn of(&mut self, pass: &mut impl Rewrite<'a>, value: Value) -> Value {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let range = self.compute(pass, value);
        *self.known.entry(value).or_insert(range)
    }

    fn compute(&mut self, pass: &mut impl Rewrite<'a>, value: Value) -> Value {
        let (bounds, definitions) = (self.bounds, self.bounds.definitions);
        let ty = definitions.values().ty(value);
        if !bounds.inside.contains(&value) {
            let new = pass.get(value);
            return exactly(pass.parts().0, new);
        }
        if ty == Ty::BOOL {
            let ends = [0, 2].map(|end| number(pass.parts().0, end));
            return call(pass.parts().0, "team::between", &ends);
        }
        let (op, parts) = match self.as_remainder(value) {
            Some(parts) => (Some(Op::Binary(BinaryOp::Rem)), parts.to_vec()),
            None => (
                definitions.definition(value).map(|own| own.0),
                bounds.parts(value).expect("it is bounded").to_vec(),
            ),
        };
        let parts: Vec<Value> = parts.into_iter().map(|part| self.of(pass, part)).collect();
        let (b, (bits, is_signed)) =
            (pass.parts().0, definitions.types.integer(ty).expect("it is an integer"));
        let range = match op {
            None => return call(b, "team::between", &parts),
            Some(Op::Select) => return call(b, "team::either", &parts),
            Some(Op::Convert) => parts[0],
            Some(op @ Op::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shr)) if !is_signed => {
                let parts: Vec<Value> =
                    parts.into_iter().map(|part| call(b, "team::if_natural", &[part])).collect();
                b.value(op, &parts, Ty::RANGE)
            }
            Some(op) => b.value(op, &parts, Ty::RANGE),
        };
        // Addresses wrap around as 64-bit integers do, and signed arithmetic overflows only where a flag allows it.
        let widens = op == Some(Op::Convert)
            && definitions.types.size(definitions.values().ty(definitions.insts[&value].args[0])) * 8
                < bits.into();
        let is_exact = bits == 32 && op != Some(Op::Convert) && !definitions.types.signed_overflow_wraps;
        if bits == 64 || (is_signed && (widens || is_exact)) {
            return range;
        }
        let kind = [b.int(Ty::INT, bits.into()), b.bool(is_signed)];
        call(b, "team::wrapped", &[range, kind[0], kind[1]])
    }

    /// `a - a / n * n` is how the inner index of collapsed loops is written.
    fn as_remainder(&self, value: Value) -> Option<[Value; 2]> {
        let definitions = self.bounds.definitions;
        let (Op::Binary(BinaryOp::Sub), &[whole, product]) = definitions.definition(value)? else {
            return None;
        };
        let (Op::Binary(BinaryOp::Mul), &[quotient, divisor]) = definitions.definition(product)? else {
            return None;
        };
        (definitions.definition(quotient)? == (Op::Binary(BinaryOp::Div), &[whole, divisor][..]))
            .then_some([whole, divisor])
    }
}
