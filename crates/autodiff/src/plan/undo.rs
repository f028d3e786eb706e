//! An array that is read far more often than it is written, as in a factorisation, is cheaper to wind back than to
//! record. Each store saves what it overwrites, the reverse sweep puts that back, and the loads are simply repeated.
//!
//! This is done only to blocks that the function made and nobody else can see.

use gradsmith_analysis::{Escape, Origins};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::editing::add_like;
use crate::sweeps::{Mirrors, Sweeps};

/// The iterations that a loop is taken to have.
const ITERATIONS: f64 = 8.0;
/// Saving and restoring for a store costs this many times what saving a load does.
const COST_OF_A_STORE: f64 = 2.5;

/// The name of a value that a store saves.
pub(super) const OVERWRITTEN: &str = "was_there";

#[derive(Default)]
pub(super) struct Undone {
    /// The results of the loads that can then be repeated.
    pub loads: FxHashSet<Value>,
    pub stores: FxHashSet<InstId>,
    blocks: FxHashSet<Value>,
}

struct Access<'a> {
    inst: &'a Inst,
    blocks: Vec<Value>,
    /// The instructions after it in its own block.
    rest: &'a [Inst],
    frequency: f64,
    /// Counts up with each instruction that stands in no loop.
    time: usize,
}

/// `saved` has the results of the loads that would otherwise be stored.
pub(super) fn find(origins: &Origins, saved: &FxHashSet<Value>, is_joined: bool) -> Undone {
    let (function, mut found, mut accesses) = (origins.definitions.function, Undone::default(), Vec::new());
    collect(&function.body, origins, 1.0, &mut 0, &mut accesses);
    let is_saved = |Access { inst, .. }: &&Access| inst.op == Op::Load && saved.contains(&inst.result());
    let lasts = |block: &Value| {
        origins.block(*block).is_some_and(|made| match made.op {
            Op::Local { .. } => is_joined,
            op => matches!(op, Op::Allocate(Allocator::Tape | Allocator::Shadow)),
        })
    };
    let (mut seen, mut escape) = (FxHashSet::default(), None);
    for first in accesses.iter().filter(is_saved).filter(|load| load.frequency > ITERATIONS) {
        if first.blocks.iter().any(|block| seen.contains(block)) {
            continue;
        }
        let group = connected(&accesses, &first.blocks);
        seen.extend(group.iter().copied());
        let escape = escape.get_or_insert_with(|| Escape::new(origins));
        if !group.iter().all(|block| lasts(block) && !escape.escapes(*block)) {
            continue;
        }
        let own = || {
            accesses.iter().filter(|access| {
                access.time >= first.time && access.blocks.iter().any(|block| group.contains(block))
            })
        };
        let stores: Vec<&Access> = own().filter(|access| access.inst.op == Op::Store).collect();
        let keys: FxHashSet<InstId> = stores.iter().map(|store| store.inst.id).collect();
        // The reverse sweep loads a value at its last use, and must find there what the load found.
        let is_undisturbed = |load: &&Access| {
            let mut disturbed = false;
            load.rest.iter().for_each(|later| later.walk(&mut |inner| disturbed |= keys.contains(&inner.id)));
            !disturbed
        };
        let loads: Vec<&Access> = own().filter(is_saved).filter(is_undisturbed).collect();
        let total = |accesses: &[&Access]| accesses.iter().map(|access| access.frequency).sum::<f64>();
        let are_numbers = stores.iter().all(|store| function.values.ty(store.inst.args[1]).is_float());
        let are_plain = own().all(|access| matches!(access.inst.op, Op::Load | Op::Store));
        if are_numbers && are_plain && total(&loads) > COST_OF_A_STORE * total(&stores) {
            found.loads.extend(loads.iter().map(|load| load.inst.result()));
            found.stores.extend(keys);
            found.blocks.extend(&group);
        }
    }
    found
}

fn collect<'a>(
    block: &'a Block,
    origins: &Origins,
    frequency: f64,
    time: &mut usize,
    out: &mut Vec<Access<'a>>,
) {
    for (position, inst) in block.insts.iter().enumerate() {
        *time += usize::from(frequency == 1.0);
        if inst.op.effects().scalar_address() == Some(0) {
            let (blocks, rest) = (origins.all(inst.args[0]), &block.insts[position + 1..]);
            out.push(Access { inst, blocks, rest, frequency, time: *time });
        }
        let within = if inst.op.is_loop() { frequency * ITERATIONS } else { frequency };
        inst.blocks.iter().for_each(|nested| collect(nested, origins, within, time, out));
    }
}

/// These blocks, and all that an access may take in place of one of them.
fn connected(accesses: &[Access], blocks: &[Value]) -> FxHashSet<Value> {
    let mut group: FxHashSet<Value> = blocks.iter().copied().collect();
    loop {
        let before = group.len();
        for access in accesses {
            if access.blocks.iter().any(|block| group.contains(block)) {
                group.extend(&access.blocks);
            }
        }
        if group.len() == before {
            return group;
        }
    }
}

pub(super) fn apply(module: &Module, undone: &Undone, Sweeps { forward, reverse, mirrors, .. }: &mut Sweeps) {
    if !undone.stores.is_empty() {
        Undoer { module, values: &mut forward.values, mirrors, undone }.block(&mut forward.body, reverse);
    }
}

struct Undoer<'u> {
    module: &'u Module,
    values: &'u mut Values,
    mirrors: &'u mut Mirrors,
    undone: &'u Undone,
}

/// An instruction of a mirror.
enum Step {
    Other(Inst),
    /// Until it is undone, the value of the store is in memory. If its own block computes that, it is given here.
    Undo(Inst, Option<Value>),
}

impl Undoer<'_> {
    fn block(&mut self, block: &mut Block, mirror: &mut Block) {
        let mirrored = |(at, inst): (usize, &Inst)| Some((*self.mirrors.regions.get(&inst.id)?, at));
        let regions: FxHashMap<InstId, usize> =
            mirror.insts.iter().enumerate().filter_map(mirrored).collect();
        let (mut additions, mut computed) =
            (FxHashMap::<Option<InstId>, Vec<Step>>::default(), FxHashSet::default());
        for mut inst in std::mem::take(&mut block.insts) {
            let (place, undone) = (self.mirrors.reached_after.get(&inst.id).copied(), self.undone);
            if let Some(&at) = regions.get(&inst.id) {
                inst.blocks
                    .iter_mut()
                    .zip(&mut mirror.insts[at].blocks)
                    .for_each(|(own, other)| self.block(own, other));
            } else if inst.blocks.iter().any(|nested| nested.any(|inner| undone.stores.contains(&inner.id))) {
                additions.entry(place).or_default().push(Step::Other(self.new_mirror(&mut inst)));
            } else if undone.stores.contains(&inst.id) {
                let (address, stored) = (inst.args[0], inst.args[1]);
                let before = self.values.add(self.values.ty(stored), Some(OVERWRITTEN.into()));
                block.insts.push(self.module.inst(Op::Load, vec![address], vec![before], inst.pos.clone()));
                let undo = self.module.inst(Op::Store, vec![address, before], Vec::new(), inst.pos.clone());
                additions.entry(place).or_default().push(Step::Undo(undo, computed.get(&stored).copied()));
            } else if matches!(inst.op, Op::Local { .. }) && undone.blocks.contains(&inst.result()) {
                // What its first store overwrites is read.
                inst.op = Op::Local { zeroed: true };
            }
            computed.extend(inst.results.iter().filter(|_| inst.blocks.is_empty()));
            block.insts.push(inst);
        }
        self.add(mirror, additions);
    }

    /// For a branch or a loop that has no linear part.
    fn new_mirror(&mut self, region: &mut Inst) -> Inst {
        let (mut mirror, index) = self.mirrors.of(self.module, self.values, region);
        for block in &mut region.blocks {
            let mut mirrored = Block { params: index.clone(), ..Block::default() };
            self.block(block, &mut mirrored);
            mirror.blocks.push(mirrored);
        }
        mirror
    }

    fn add(&mut self, mirror: &mut Block, mut additions: FxHashMap<Option<InstId>, Vec<Step>>) {
        if additions.is_empty() {
            return;
        }
        let (mut used, mut read_back) = (FxHashSet::default(), FxHashMap::default());
        let mut following = |place| additions.remove(&place).unwrap_or_default().into_iter().rev();
        let mut all: Vec<Step> = following(None).collect();
        for inst in std::mem::take(&mut mirror.insts) {
            let place = Some(inst.id);
            all.extend([Step::Other(inst)].into_iter().chain(following(place)));
        }
        for step in all {
            let mut inst = match step {
                Step::Undo(undo, Some(stored)) if used.insert(stored) => {
                    let again = add_like(self.values, stored);
                    mirror.insts.push(self.module.inst(
                        Op::Load,
                        vec![undo.args[0]],
                        vec![again],
                        undo.pos.clone(),
                    ));
                    read_back.insert(stored, again);
                    undo
                }
                Step::Undo(inst, _) | Step::Other(inst) => inst,
            };
            inst.replace_uses(&|value| read_back.get(&value).copied().unwrap_or(value));
            inst.for_each_use(&mut |value| _ = used.insert(value));
            mirror.insts.push(inst);
        }
    }
}
