//! Takes the checks out of each loop that it can, into a *probe*: a copy ahead of the loop that only computes addresses.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::{CHECK, FOLLOW};
use crate::dead_code::remove_dead_code_in;
use gradsmith_analysis::Origins;
use gradsmith_analysis::{Aliasing, CallEffects, Definitions};

/// The checks run only if `list` is not null.
pub(super) fn place_checks(module: &Module, function: &Function, list: Value) -> Function {
    let effects = CallEffects::default();
    let (origins, aliasing) = (Origins::new(module, function), Aliasing::new(module, function, &effects));
    let is_of_union = |inst: &Inst| {
        inst.op.is_address()
            && module
                .types
                .record(function.values.ty(inst.args[0]).pointee())
                .is_some_and(|record| record.is_union)
    };
    let may_pun = module.types.any_types_may_alias || function.body.any(is_of_union);
    Placer {
        b: Builder::new(module),
        map: ValueMap::new(function),
        origins,
        aliasing,
        may_pun,
        list,
        checks: Checks::Ahead,
    }
    .run()
}

fn is_check(inst: &Inst) -> bool {
    inst.op == CHECK || inst.op == FOLLOW
}

struct Placer<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    origins: Origins<'a>,
    aliasing: Aliasing<'a>,
    /// A floating-point number may be read back as an integer or a pointer.
    may_pun: bool,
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
            let may_leave = inner.op.is_call() || matches!(inner.op, Op::Throw { .. });
            (may_leave && !self.stops(inner.op))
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
        let is_stale =
            |load: &Inst| load.op == Op::Load && body.any(|other| self.may_change(other, load.args[0]));
        (is_whole && !probe.any(is_stale)).then(|| probe.insts.remove(0))
    }

    fn may_change(&self, inst: &Inst, address: Value) -> bool {
        let (definitions, params) = (&self.origins.definitions, &self.map.old.body.params);
        let is_float = |address: Value| definitions.values().ty(address).pointee().is_float();
        let is_apart = super::accessed(inst.op) == Some(0)
            && ((is_float(inst.args[0]) && !is_float(address) && !self.may_pun)
                || self.origins.are_apart(inst.args[0], address));
        definitions.values().ty(address).points_to_volatile()
            || matches!(inst.op, Op::Restart | Op::Reallocate)
            || (!is_check(inst) && !is_apart && self.aliasing.clobbers(inst, address, definitions, params))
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
        let (values, types) = (&self.map.old.values, self.b.types());
        let mut moving = FxHashSet::from_iter([inst.blocks[0].params[0]]);
        inst.blocks[0].insts.iter().all(|inner| {
            let count = inner.args.iter().filter(|arg| moving.contains(arg)).count();
            moving.extend(inner.results.iter().filter(|_| count > 0));
            let is_wide = |&value: &Value| !values.ty(value).is_float() && types.size(values.ty(value)) >= 4;
            let is_linear = match inner.op {
                Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Negate | Op::Convert => true,
                Op::Binary(BinaryOp::Mul) => count == 1,
                op => op.is_address() || is_check(inner),
            };
            inner.blocks.is_empty() && (count == 0 || (is_linear && inner.results.iter().all(is_wide)))
        })
    }
}
