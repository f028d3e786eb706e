//! Takes the checks out of each loop that it can, into a *probe*: a copy ahead of the loop that only computes
//! addresses.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::{CHECK, FOLLOW};
use crate::dead_code::remove_dead_code_in;
use gradsmith_analysis::{Aliasing, LinearInIndices};

/// The checks run only if `list` is not null.
pub(super) fn place_checks(module: &Module, function: &Function, list: Value) -> Function {
    let aliasing = Aliasing::in_derivative(module, function, false);
    Placer { b: Builder::new(module), map: ValueMap::new(function), aliasing, list, checks: Checks::Ahead }
        .run()
}

fn is_check(inst: &Inst) -> bool {
    inst.op == CHECK || inst.op == FOLLOW
}

struct Placer<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,

    aliasing: Aliasing<'a>,
    list: Value,
    checks: Checks,
}

/// What becomes of the checks in the code that is being copied.
#[derive(Clone, Copy)]
enum Checks {
    /// Each goes behind a test of the list, ahead of as many loops as it can.
    Ahead,
    InPlace,
    Made,
}

impl<'a> Rewrite<'a> for Placer<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let has_checks = || inst.op.is_loop() && !inst.is_team() && inst.blocks[0].any(is_check);
        match self.checks {
            Checks::Made if is_check(inst) => {}
            Checks::Ahead if is_check(inst) => self.if_listed(inst),
            Checks::Ahead if has_checks() => match self.probe(inst) {
                Some(probe) => {
                    self.if_listed(&probe);
                    self.copy_with(Checks::Made, inst);
                }
                None if is_innermost(inst) => self.in_two_versions(inst),
                None => self.copy(inst),
            },
            _ => self.copy(inst),
        }
    }
}

fn is_innermost(inst: &Inst) -> bool {
    !inst.blocks[0]
        .any(|inner| inner.op.is_loop() || inner.op.synchronises() || matches!(inner.op, Op::Call(_)))
}

impl<'a> Placer<'a> {
    /// It is known to all threads of a team.
    fn is_listed(&mut self) -> Value {
        let list = self.get(self.list);
        self.b.at_depth(0, |b| b.convert(list, Ty::BOOL))
    }

    fn if_listed(&mut self, inst: &Inst) {
        let is_listed = self.is_listed();
        self.b.open();
        self.write(inst);
        let then = self.b.close(Vec::new(), Vec::new());
        self.b.branch(is_listed, then, Block::default());
    }

    fn copy_with(&mut self, checks: Checks, inst: &'a Inst) {
        self.checks = checks;
        self.copy(inst);
        self.checks = Checks::Ahead;
    }

    /// A test on each iteration would keep the loop from being vectorised.
    fn in_two_versions(&mut self, inst: &'a Inst) {
        let is_listed = self.is_listed();
        let [then, otherwise] = [Checks::InPlace, Checks::Made].map(|checks| {
            self.b.open();
            self.copy_with(checks, inst);
            let results = self.get_all(&inst.results);
            self.b.close(Vec::new(), results)
        });
        let results = self.b.branch(is_listed, then, otherwise);
        self.set_all(&inst.results, &results);
    }

    /// Whether it ends the program, as a failed assertion does. A probe may do that in the loop's place.
    fn stops(&self, op: Op) -> bool {
        let declarations = &self.b.module.declarations;
        op == Op::Fail
            || matches!(op, Op::CallOriginal(callee) if declarations[callee].never_returns && declarations[callee].never_throws)
    }

    /// None if an exception may leave the loop, or it may write what its checks depend on.
    fn probe(&self, inst: &Inst) -> Option<Inst> {
        let body = &inst.blocks[0];
        let is_obstacle = |inner: &Inst| {
            (inner.op.effects().may_not_return && !self.stops(inner.op))
                || inner.op.synchronises()
                || matches!(inner.op, Op::Team | Op::Guard)
        };
        if body.any(is_obstacle) {
            return None;
        }
        let (mut probe, mut left_out) =
            (Block { insts: vec![inst.clone()], ..Block::default() }, FxHashSet::default());
        probe.walk_mut(&mut |outer| {
            for block in &mut outer.blocks {
                block.insts.retain(|inner| {
                    let stays = inner.op.is_pure()
                        || inner.op == Op::Load
                        || is_check(inner)
                        || self.stops(inner.op)
                        || !inner.blocks.is_empty();
                    left_out.extend(inner.results.iter().copied().filter(|_| !stays));
                    stays
                });
            }
        });
        remove_dead_code_in(&mut probe);
        let mut is_whole = true;
        probe.for_each_use(&mut |value| is_whole &= !left_out.contains(&value));
        let mut inside = FxHashSet::default();
        body.for_each_definition(&mut |value| _ = inside.insert(value));
        let is_stale = |load: &Inst| {
            let changes = |other: &Inst| {
                !is_check(other) && self.aliasing.clobbers_in_loop(other, load.args[0], &inside)
            };
            load.op == Op::Load
                && (self.map.old.values.ty(load.args[0]).points_to_volatile() || body.any(changes))
        };
        (is_whole && !probe.any(is_stale)).then(|| probe.insts.remove(0))
    }

    /// As `copy`, for what is no part of the old function but is made of its values.
    fn write(&mut self, inst: &Inst) {
        let args = self.get_all(&inst.args);
        if inst.op.is_pure() {
            let result = self.b.value(inst.op, &args, self.map.old.values.ty(inst.result()));
            return self.map.insert(inst.result(), result);
        }
        if self.is_furthest_at_ends(inst) {
            let (body, runs) = (&inst.blocks[0], self.b.compare(Comparison::Lt, args[0], args[1]));
            self.b.open();
            for index in [args[0], self.b.with_number(BinaryOp::Sub, args[1], 1)] {
                self.map.insert(body.params[0], index);
                body.insts.iter().for_each(|inner| self.write(inner));
            }
            let then = self.b.close(Vec::new(), Vec::new());
            self.b.branch(runs, then, Block::default());
            return;
        }
        let blocks = inst.blocks.iter().map(|block| self.write_block(block)).collect();
        let types: Vec<Ty> = inst.results.iter().map(|&result| self.map.old.values.ty(result)).collect();
        let results = self.b.inst(inst.op, &args, &types, blocks);
        self.set_all(&inst.results, &results);
    }

    fn write_block(&mut self, block: &Block) -> Block {
        let params = self.declare(&block.params);
        self.b.open();
        block.insts.iter().for_each(|inst| self.write(inst));
        let yields = self.get_all(&block.yields);
        self.b.close(params, yields)
    }

    /// Whether it is an innermost loop whose addresses are linear in its index, so that two iterations tell all.
    fn is_furthest_at_ends(&self, inst: &Inst) -> bool {
        if !matches!(inst.op, Op::For { .. }) || !inst.results.is_empty() {
            return false;
        }
        let (body, mut moving) = (&inst.blocks[0], FxHashSet::from_iter([inst.blocks[0].params[0]]));
        for inner in &body.insts {
            let moves = inner.args.iter().any(|arg| moving.contains(arg));
            moving.extend(inner.results.iter().filter(|_| moves));
        }
        let is_invariant = |value| !moving.contains(&value);
        let mut linear = LinearInIndices::new(&self.aliasing.origins.definitions, &body.params, is_invariant);
        body.insts.iter().all(|inner| {
            let is_linear = match inner.results[..] {
                [] => is_check(inner) || inner.args.iter().all(|&arg| is_invariant(arg)),
                _ => inner.results.iter().all(|&result| linear.indices_in(result).is_some()),
            };
            inner.blocks.is_empty() && is_linear
        })
    }
}
