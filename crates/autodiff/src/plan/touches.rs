//! Makes the steps of a loop with checkpoints say what memory they touch. An access that walks evenly through an array
//! says so once, ahead of one or two loops.

use std::collections::BTreeMap;

use gradsmith_analysis::{Definitions, Linear, LinearInIndices};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// In bytes. Accesses that are no further apart than this count as one row, with what lies between them.
const LONGEST_GAP: i64 = 64;

#[derive(Default)]
pub(super) struct Touches {
    /// By the loop that they stand before.
    ahead: FxHashMap<InstId, Vec<Rows>>,
    /// The accesses that say it themselves.
    lone: FxHashSet<InstId>,
    /// The pure instructions.
    definitions: FxHashMap<Value, (Op, Vec<Value>)>,
}

/// What some accesses touch in a nest of loops.
struct Rows {
    /// Each with its index and bounds. One goes from row to row, and one along each.
    across: Option<[Value; 3]>,
    along: Option<([Value; 3], i64)>,
    /// With their offsets in bytes: the lowest address, and the end of the highest.
    lowest: (i64, Value),
    end: i64,
    /// The values that the nest defines.
    inside: FxHashSet<Value>,
    /// It writes every byte, and nothing in the nest reads one before.
    overwrites: bool,
}

struct Known<'k> {
    definitions: &'k FxHashMap<Value, (Op, Vec<Value>)>,
    values: &'k Values,
    types: &'k Types,
}

impl Definitions for Known<'_> {
    fn definition(&self, value: Value) -> Option<(Op, &[Value])> {
        self.definitions.get(&value).map(|(op, args)| (*op, args.as_slice()))
    }

    fn values(&self) -> &Values {
        self.values
    }

    fn types(&self) -> &Types {
        self.types
    }
}

impl Touches {
    pub fn find(module: &Module, values: &Values, step: &Block, noted: &FxHashSet<InstId>) -> Touches {
        let mut definitions = FxHashMap::default();
        step.walk(&mut |inst| {
            definitions.extend(inst.op.is_pure().then(|| (inst.result(), (inst.op, inst.args.clone()))))
        });
        let (known, mut touches) =
            (Known { definitions: &definitions, values, types: &module.types }, Touches::default());
        step.walk(&mut |inst| touches.lone.extend(noted.contains(&inst.id).then_some(inst.id)));
        step.walk(&mut |inst| touches.lift(&known, inst));
        Touches { definitions, ..touches }
    }

    /// Takes what it can of the accesses in a loop's body, and in those of its inner loops.
    fn lift(&mut self, known: &Known, repeat: &Inst) {
        let Op::For { .. } = repeat.op else { return };
        let mut inside = FxHashSet::default();
        repeat.blocks[0].for_each_definition(&mut |value| _ = inside.insert(value));
        let range = |own: &Inst| [own.blocks[0].params[0], own.args[0], own.args[1]];
        let is_linear = |value: Value, indices: &[Value]| {
            LinearInIndices::new(known, indices, |own| !inside.contains(&own)).indices_in(value).is_some()
        };
        let is_even = |inner: &&Inst| {
            matches!(inner.op, Op::For { .. }) && inner.args[..2].iter().all(|&bound| is_linear(bound, &[]))
        };
        let mut found = BTreeMap::<_, Rows>::new();
        for innermost in repeat.blocks[0].insts.iter().filter(is_even).chain([repeat]) {
            let (own, outer) = (range(innermost), (innermost.id != repeat.id).then(|| range(repeat)));
            let indices: Vec<Value> = outer.iter().chain([&own]).map(|range| range[0]).collect();
            for access in
                innermost.blocks[0].insts.iter().filter(|inst| matches!(inst.op, Op::Load | Op::Store))
            {
                let (address, (root, linear)) = (access.args[0], Linear::of_address(known, access.args[0]));
                let others = &indices[..indices.len() - 1];
                let step = Some(linear.terms.get(&own[0]).copied().unwrap_or(0)).filter(|step| {
                    step.abs() <= LONGEST_GAP
                        && linear.terms.keys().all(|&term| term == own[0] || is_linear(term, others))
                });
                if !is_linear(address, &indices)
                    || (step.is_none() && outer.is_some())
                    || !self.lone.remove(&access.id)
                {
                    continue;
                }
                let (size, is_store) =
                    (known.types.size(known.values.ty(address).pointee()) as i64, access.op == Op::Store);
                let (offset, along) = (linear.constant, step.map(|step| (own, step)));
                // A store's bytes are its own, and far neighbours may be in other rows.
                let group =
                    if is_store { offset } else { (offset + 2 * LONGEST_GAP).div_euclid(4 * LONGEST_GAP) };
                let rows =
                    found.entry((is_store, own[0], root, linear.terms, group)).or_insert_with(|| Rows {
                        across: if step.is_some() { outer } else { Some(own) },
                        along,
                        lowest: (offset, address),
                        end: offset + size,
                        inside: inside.clone(),
                        overwrites: is_store && step.is_none_or(|step| step.abs() <= size),
                    });
                (rows.lowest, rows.end) = (rows.lowest.min((offset, address)), rows.end.max(offset + size));
            }
        }
        let reads_later = repeat.blocks[0].any(|inst| inst.op != Op::Store && self.lone.contains(&inst.id));
        let rows =
            found.into_values().map(|rows| Rows { overwrites: rows.overwrites && !reads_later, ..rows });
        self.ahead.insert(repeat.id, rows.collect());
    }

    /// Builds what stands before an instruction.
    pub fn announce(&self, b: &mut Builder, inst: &mut Inst) {
        self.ahead.get(&inst.id).into_iter().flatten().for_each(|rows| self.touch(b, rows));
        match &mut inst.op {
            _ if !self.lone.contains(&inst.id) => {}
            // An earlier sweep's tangent that is not in the table yet is 0. It gets its entry now, so that the 0
            // is noted: the second run would otherwise find the entry that later code makes, with a later value.
            Op::TableSlot { insert, .. } => *insert = true,
            _ => b.effect(Op::Notes(NoteOp::Touch), &inst.args[..1]),
        }
    }

    fn touch(&self, b: &mut Builder, rows: &Rows) {
        // Its first index, its last, and their number.
        let measure = |b: &mut Builder, [_, low, high]: [Value; 3]| {
            let [low, high] = [low, high].map(|bound| self.early(b, rows, bound, &[]));
            let count = b.iteration_count(low, high);
            ([low, high], b.convert(count, Ty::LONG))
        };
        type Fill<'a> = &'a dyn Fn(&mut Builder, Option<[Value; 2]>, Value);
        let nest = |b: &mut Builder, range: Option<[Value; 3]>, fill: Fill| {
            let Some((bounds, count)) = range.map(|range| measure(b, range)) else {
                let one = b.int(Ty::LONG, 1);
                return fill(b, None, one);
            };
            let runs = b.compare(Comparison::Lt, bounds[0], bounds[1]);
            b.when(runs, |b| {
                let last = b.with_number(BinaryOp::Sub, bounds[1], 1);
                fill(b, Some([bounds[0], last]), count)
            });
        };
        nest(b, rows.across, &|b, across, row_count| {
            nest(b, rows.along.map(|along| along.0), &|b, along, length| {
                let step = rows.along.map_or(0, |along| along.1);
                let start =
                    rows.along.zip(along).map(|((range, _), ends)| (range[0], ends[usize::from(step < 0)]));
                let [first, last] = [0, 1].map(|end| {
                    let row = rows.across.zip(across).map(|(range, ends)| (range[0], ends[end]));
                    self.early(b, rows, rows.lowest.1, &Vec::from_iter(start.into_iter().chain(row)))
                });
                let steps = b.with_number(BinaryOp::Sub, length, 1);
                let distance = b.with_number(BinaryOp::Mul, steps, step.abs());
                let bytes = b.with_number(BinaryOp::Add, distance, rows.end - rows.lowest.0);
                let saves = b.bool(!rows.overwrites);
                b.effect(Op::Notes(NoteOp::TouchRows), &[first, last, bytes, row_count, saves]);
            })
        });
    }

    /// Computes it ahead of the nest, for these values of the indices.
    fn early(&self, b: &mut Builder, rows: &Rows, value: Value, indices: &[(Value, Value)]) -> Value {
        if !rows.inside.contains(&value) {
            return value;
        }
        indices.iter().find(|index| index.0 == value).map(|index| index.1).unwrap_or_else(|| {
            let (op, args) = &self.definitions[&value];
            let args: Vec<Value> = args.iter().map(|&arg| self.early(b, rows, arg, indices)).collect();
            b.value(*op, &args, b.ty(value))
        })
    }
}
