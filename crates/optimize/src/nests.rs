//! Flattens a deep nest of branches into a row of them. Each early exit and each `else if` adds a level, and many
//! passes, like many compilers, take time for an instruction at every level around it.
//!
//! A branch is *dissolved* by putting its arms in its place, each under a condition that says whether it is reached.

use gradsmith_analysis::{Definitions, Finished};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

/// How many levels of a nest stay as they are.
#[derive(Clone, Copy)]
pub(crate) struct Kept {
    pub outer: usize,
    pub inner: usize,
}

/// The outer ones may hold the test of a counted loop, and the inner ones hold all of an ordinary function.
pub(crate) const USUAL: Kept = Kept { outer: 2, inner: 22 };

/// None if no nest is deeper than what is kept.
pub(crate) fn flatten_nests(module: &Module, function: &Function, kept: Kept) -> Option<Function> {
    let mut dissolved = FxHashSet::default();
    find(&function.body, 0, kept, &mut dissolved);
    (!dissolved.is_empty()).then(|| {
        let (b, map) = (Builder::new(module), ValueMap::new(function));
        Flattener { b, map, old: Finished::new(module, function), dissolved }.run()
    })
}

/// Returns the levels of branches in the block. A loop starts a nest of its own.
fn find(block: &Block, depth: usize, kept: Kept, dissolved: &mut FxHashSet<InstId>) -> usize {
    let mut levels = 0;
    for inst in &block.insts {
        let depth_inside = if inst.op == Op::If { depth + 1 } else { 0 };
        let inside = inst.blocks.iter().map(|inner| find(inner, depth_inside, kept, dissolved)).max();
        if let (Op::If, Some(inside)) = (inst.op, inside) {
            levels = levels.max(inside + 1);
            if depth >= kept.outer && inside >= kept.inner && inst.blocks.iter().all(can_be_divided) {
                dissolved.insert(inst.id);
            }
        }
    }
    levels
}

/// A lock must end in the block where it starts.
fn can_be_divided(block: &Block) -> bool {
    !block.insts.iter().any(|inst| matches!(inst.op, Op::Sync(SyncOp::Lock { .. })))
}

struct Flattener<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    old: Finished<'a>,
    dissolved: FxHashSet<InstId>,
}

impl<'a> Rewrite<'a> for Flattener<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if self.dissolved.contains(&inst.id) {
            let always = self.b.bool(true);
            self.dissolve(inst, always);
        } else {
            self.copy(inst);
        }
    }
}

impl<'a> Flattener<'a> {
    fn dissolve(&mut self, branch: &'a Inst, is_reached: Value) {
        self.b.pos = branch.pos.clone();
        let condition = self.get(branch.args[0]);
        let tests = [condition, self.b.not(condition)];
        let [takes_then, takes_otherwise] = tests.map(|test| self.b.binary(BinaryOp::And, is_reached, test));
        let then = self.arm(&branch.blocks[0], takes_then);
        let otherwise = self.arm(&branch.blocks[1], takes_otherwise);
        self.b.pos = branch.pos.clone();
        for ((&result, then), otherwise) in branch.results.iter().zip(then).zip(otherwise) {
            let chosen = self.b.select(takes_then, then, otherwise);
            self.set(result, chosen);
        }
    }

    fn arm(&mut self, block: &'a Block, is_reached: Value) -> Vec<Value> {
        let mut start = 0;
        for (at, inst) in block.insts.iter().enumerate() {
            if self.dissolved.contains(&inst.id) || matches!(inst.op, Op::Guard | Op::Dismiss) {
                self.only_if(is_reached, &block.insts[start..at]);
                start = at + 1;
                match inst.op {
                    Op::If => self.dissolve(inst, is_reached),
                    Op::Guard => self.guard(inst, is_reached),
                    _ => self.copy(inst),
                }
            }
        }
        self.only_if(is_reached, &block.insts[start..]);
        self.get_all(&block.yields)
    }

    /// A guard must be dismissed in its own block. So it always stands, and a flag says whether its object was made.
    fn guard(&mut self, guard: &'a Inst, is_reached: Value) {
        self.b.pos = guard.pos.clone();
        let (mut watched, flag) = (self.get_all(&guard.args), self.b.local(Ty::BOOL, Some("made".into())));
        watched.push(flag);
        self.b.store(flag, is_reached);
        self.b.open();
        let (is_made, destroy) = (self.b.load(flag), self.nested(Op::If, &guard.blocks[0]));
        self.b.pos = guard.pos.clone();
        self.b.branch(is_made, destroy, Block::default());
        let destructor = self.b.close(Vec::new(), Vec::new());
        let result = self.b.guard(&watched, destructor);
        self.set(guard.result(), result);
    }

    /// A branch that runs the instructions, and hands on their results.
    fn only_if(&mut self, is_reached: Value, insts: &'a [Inst]) {
        // A local whose address passed through a branch could not be promoted.
        let (addresses, insts): (Vec<&Inst>, Vec<&Inst>) =
            insts.iter().partition(|inst| self.is_in_local(inst));
        addresses.into_iter().for_each(|address| self.copy(address));
        let Some(first) = insts.first() else { return };
        self.b.open();
        insts.iter().for_each(|inst| self.copy(inst));
        let old: Vec<Value> = insts.iter().flat_map(|inst| &inst.results).copied().collect();
        let yields = self.get_all(&old);
        let types: Vec<Ty> = yields.iter().map(|&value| self.b.ty(value)).collect();
        let then = self.b.close(Vec::new(), yields);
        // The conditions of later branches are made from these, reached or not.
        let unreached = |b: &mut Builder, ty| if ty == Ty::BOOL { b.bool(false) } else { b.undefined(ty) };
        let otherwise = self.b.block(|b| types.into_iter().map(|ty| unreached(b, ty)).collect());
        self.b.pos = first.pos.clone();
        let results = self.b.branch(is_reached, then, otherwise);
        self.set_all(&old, &results);
    }

    /// Whether it gives the address of a fixed part of a local.
    fn is_in_local(&self, inst: &Inst) -> bool {
        inst.op.is_pure()
            && self.old.values().ty(inst.result()).is_pointer()
            && matches!(self.old.root(inst.result()), (root, Some(_)) if self.old.is_local(root))
    }
}
