//! Whether the iterations of a loop may touch memory in step, and which memory each has to itself.

use std::collections::BTreeMap;

use gradsmith_analysis::{Aliasing, Definitions, Displacement, Finished, Linear};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lanes::blocks::takes_block;
use crate::lanes::early::is_known_early;

/// In scalars. A gang's copy stands on the stack.
const LONGEST_SCRATCH: u64 = 256;
const MOST_CHECKS: usize = 16;
const MOST_ACCESSES: usize = 160;

/// Accesses whose addresses move with the index alone, and differ by constants.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    /// In bytes.
    pub step: i64,
    /// The lowest address and the highest.
    pub ends: [Value; 2],
}

/// A place in an iteration's own memory, as a sum of multiples, in scalars from the start of its block.
pub(super) struct Place {
    pub block: Value,
    pub terms: Vec<(Value, i64)>,
    pub constant: i64,
}

#[derive(Default)]
pub(super) struct Memory {
    /// For each block that an iteration has to itself: the type of its scalars.
    pub elements: FxHashMap<Value, Ty>,
    /// Those of them that are locals, each with its length.
    pub scratch: Vec<(Value, u32)>,
    /// Those that are taken from the tape, in the loop or ahead of it, each with its bytes.
    pub taken: Vec<(Value, Value)>,
    /// The pairs that must be found apart at run time.
    pub checks: Vec<[Stream; 2]>,
}

impl Memory {
    /// None if a gang cannot run these instructions, which are those of the loop at any depth.
    pub fn of(
        repeat: &Inst,
        insts: &[&Inst],
        inside: &FxHashSet<Value>,
        aliasing: &Aliasing,
    ) -> Option<Memory> {
        let (old, mut memory) = (&aliasing.origins.definitions, Memory::default());
        memory.find_own(repeat, insts, inside, old)?;
        if repeat.op.hints().is_separate {
            // A pointer that was chosen ahead of the loop would lead to the scratch, and not to the gang's copy.
            let may_be_own =
                |address| aliasing.origins.all(address).iter().any(|own| memory.elements.contains_key(own));
            let is_in_the_way = |inst: &&Inst| {
                matches!(inst.op, Op::Load | Op::Store | Op::Accumulate)
                    && !memory.is_own(old, inst.args[0])
                    && (inst.op == Op::Store || may_be_own(inst.args[0]))
            };
            return (!insts.iter().any(is_in_the_way)).then_some(memory);
        }
        let is_shared = |inst: &&Inst| {
            matches!(inst.op, Op::Load | Op::Store | Op::Accumulate) && !memory.is_own(old, inst.args[0])
        };
        let shared: Vec<&Inst> = insts.iter().copied().filter(is_shared).collect();
        memory.checks = Memory::find_checks(repeat, &shared, inside, aliasing)?;
        Some(memory)
    }

    pub fn is_own(&self, old: &Finished, address: Value) -> bool {
        self.elements.contains_key(&old.root(address).0)
    }

    /// None if it is not in a block of an iteration's own, or not at one of its scalars.
    pub fn place(&self, old: &Finished, mut address: Value) -> Option<Place> {
        let block = old.root(address).0;
        let size = old.types.size(*self.elements.get(&block)?) as i64;
        let (mut place, in_scalars) = (Place { block, terms: Vec::new(), constant: 0 }, |bytes: i64| {
            (bytes % size == 0).then(|| bytes / size)
        });
        while let Some((base, step)) = old.base(address) {
            match step {
                Displacement::Bytes(bytes) => place.constant += in_scalars(bytes)?,
                Displacement::Elements { count, size } => place.terms.push((count, in_scalars(size)?)),
                Displacement::Unknown => return None,
            }
            address = base;
        }
        Some(place)
    }

    fn find_own(
        &mut self,
        repeat: &Inst,
        insts: &[&Inst],
        inside: &FxHashSet<Value>,
        old: &Finished,
    ) -> Option<()> {
        let values = old.values();
        for inst in insts {
            if inst.op == Op::Reserve {
                self.elements.insert(inst.result(), values.ty(inst.result()).pointee());
            } else if matches!(inst.op, Op::Load | Op::Store | Op::Accumulate)
                && repeat.op.hints().is_separate
            {
                let (root, element) = (old.root(inst.args[0]).0, values.ty(inst.args[0]).pointee());
                if (inst.op != Op::Store && !inside.contains(&root)) || self.elements.contains_key(&root) {
                    continue;
                }
                if let Some((op, &[bytes])) = old.definition(root)
                    && takes_block(op)
                {
                    is_known_early(old, bytes, inside, None).then_some(())?;
                    self.elements.insert(root, element.unqualified());
                    self.taken.push((root, bytes));
                } else if old.is_local(root) {
                    self.elements.insert(root, element);
                    let length = old.types.size(values.ty(root).pointee()) / old.types.size(element);
                    self.scratch
                        .push((root, (1..=LONGEST_SCRATCH).contains(&length).then_some(length as u32)?));
                }
            }
        }
        // Its addresses mean nothing in a gang, so they must lead to accesses alone.
        let is_own = |&value: &Value| values.ty(value).is_pointer() && self.is_own(old, value);
        let stays_within = |inst: &&Inst| {
            let is_plain = match inst.op {
                _ if !inst.args.first().is_some_and(is_own) => true,
                Op::Load | Op::Store | Op::Accumulate => self.place(old, inst.args[0]).is_some_and(|place| {
                    self.elements[&place.block].unqualified()
                        == values.ty(inst.args[0]).pointee().unqualified()
                }),
                _ => inst.blocks.is_empty() && inst.results.len() == 1 && is_own(&inst.result()),
            };
            let yields = inst.blocks.iter().flat_map(|block| &block.yields);
            is_plain && !inst.args.iter().skip(1).chain(yields).any(is_own)
        };
        insts.iter().all(stays_within).then_some(())
    }

    fn find_checks(
        repeat: &Inst,
        shared: &[&Inst],
        inside: &FxHashSet<Value>,
        aliasing: &Aliasing,
    ) -> Option<Vec<[Stream; 2]>> {
        let (origins, index) = (&aliasing.origins, repeat.blocks[0].params[0]);
        let old = &origins.definitions;
        if shared.len() > MOST_ACCESSES {
            return None;
        }
        let (mut streams, mut keys) = (BTreeMap::<_, [(i64, Value); 2]>::new(), Vec::new());
        for access in shared {
            let (address, (root, linear)) = (access.args[0], Linear::of_address(old, access.args[0]));
            let is_fixed = |&value: &Value| is_known_early(old, value, inside, None);
            let is_regular = linear.terms.keys().filter(|&&term| term != index).chain([&root]).all(is_fixed)
                && is_known_early(old, address, inside, Some(index));
            let key = is_regular.then_some((root, linear.terms));
            if let Some(key) = &key {
                let own = (linear.constant, address);
                let ends = streams.entry(key.clone()).or_insert([own; 2]);
                *ends = [ends[0].min(own), ends[1].max(own)];
            }
            keys.push(key);
        }

        // Each iteration has its own places in the tape's buffers.
        let is_record = |access: &Inst| {
            let is_reserved = |origin| matches!(old.definition(origin), Some((Op::Reserve, _)));
            access.op == Op::Store && origins.all(access.args[0]).into_iter().all(is_reserved)
        };
        let mut pairs = Vec::new();
        for (write, own) in shared.iter().zip(&keys).filter(|(write, _)| write.op != Op::Load) {
            for (other, others) in shared.iter().zip(&keys) {
                let commute = (write.op == Op::Accumulate && other.op == Op::Accumulate)
                    || (is_record(write) && is_record(other));
                let is_itself = std::ptr::eq(*write, *other);
                if commute || (!is_itself && !aliasing.clobbers_in_loop(write, other.args[0], inside)) {
                    continue;
                }
                let (own, others) = (own.as_ref()?, others.as_ref()?);
                if own == others {
                    let [(first, _), (last, address)] = streams[own];
                    let size = old.types.size(old.values().ty(address).pointee()) as i64;
                    (last - first + size <= own.1.get(&index)?.abs()).then_some(())?;
                } else if !aliasing.are_apart(write.args[0], other.args[0]) {
                    let pair = [own.min(others), own.max(others)];
                    pairs.extend((!pairs.contains(&pair)).then_some(pair));
                }
            }
        }
        let stream = |key: &(Value, BTreeMap<Value, i64>)| Stream {
            step: key.1.get(&index).copied().unwrap_or(0),
            ends: streams[key].map(|(_, address)| address),
        };
        (pairs.len() <= MOST_CHECKS).then(|| pairs.into_iter().map(|pair| pair.map(stream)).collect())
    }
}
