//! The forward sweep of a monitored derivative tells the runtime of each access to the caller's numbers.

use gradsmith_ir::*;

use super::inspector::{Inspector, Known, Touch};
use crate::context::OverlapCheck;
use crate::duals::{Duals, Observer};
use gradsmith_analysis::ShadowAccess;

/// As `gradsmith::overlap::Flag` has them.
const VARIED: i64 = 1;
const OUTPUT: i64 = 2;
const REVERSE: i64 = 4;
const LEVEL: i64 = 8;
/// As `gradsmith::overlap::kNoView`.
const NO_VIEW: i64 = 1;

/// The name of an argument whose rule finds its derivatives in the table.
const IN_TABLE: i64 = 1;

pub(crate) struct Monitor;

impl<'a> Observer<'a> for Monitor {
    fn before(&mut self, duals: &mut Duals<'a>, inst: &'a Inst) {
        monitor(duals, inst);
    }

    fn after(&mut self, duals: &mut Duals<'a>, inst: &'a Inst) {
        forget_old_object(duals, inst);
    }
}

pub(super) fn monitor_flags(duals: &Duals) -> i64 {
    LEVEL * i64::from(duals.context.request.recipe.level())
        + if duals.context.is_reverse() { REVERSE } else { 0 }
}

/// 0 if it has none.
pub(super) fn distance_to_shadow(duals: &mut Duals, old: Value) -> Value {
    if !duals.ty(old).is_pointer() || !duals.is_active(old) {
        return duals.b.int(Ty::SIZE, 0);
    }
    let [from, to] = [duals.get(old), duals.dual(old)].map(|pointer| duals.b.convert(pointer, Ty::SIZE));
    duals.b.sub(to, from)
}

fn known_argument(duals: &mut Duals, call: &Inst, index: usize) -> Known {
    let (arg, is_tabled) = (call.args[index], duals.context.facts.tabled_arrays(call).contains(&index));
    let name = duals.b.int(Ty::SIZE, if is_tabled { IN_TABLE } else { 0 });
    let (value, distance, zero) = (duals.get(arg), distance_to_shadow(duals, arg), duals.b.int(Ty::SIZE, 0));
    Known::of(&duals.b, value, name, [distance, zero])
}

fn monitor(duals: &mut Duals, inst: &Inst) {
    let context = duals.context;
    let Some(watch) = context.facts.overlaps.accesses.watched.get(&inst.id) else { return };
    let name = duals.b.string(context.module.declarations[context.request.function].name.as_bytes());
    let flags = monitor_flags(duals) + if watch.is_varied { VARIED } else { 0 };
    let (mut flags, none) = (duals.b.int(Ty::INT, flags), duals.b.int(Ty::SIZE, NO_VIEW));
    let report = |b: &mut Builder, is_write, [address, bytes, view, flags]: [Value; 4]| {
        let function = if is_write { "overlap::write" } else { "overlap::read" };
        b.runtime(function, true, &[address, bytes, view, flags, name], Ty::VOID);
    };
    match inst.op {
        Op::CallOriginal(callee) | Op::CallVirtual(callee) | Op::CallIndirect(callee) => {
            let first = usize::from(matches!(inst.op, Op::CallIndirect(_)));
            let args: Vec<Known> =
                (first..inst.args.len()).map(|index| known_argument(duals, inst, index)).collect();
            let is_ruled = context.facts.is_ruled(inst);
            let mut sink = |b: &mut Builder, Touch { address, bytes, root, is_write }| {
                if !is_write && !watch.is_useful {
                    return;
                }
                let has_shadow = b.convert(root.distances[0], Ty::BOOL);
                let in_table = b.int(Ty::SIZE, IN_TABLE);
                let is_tabled = b.compare(Comparison::Eq, root.name, in_table);
                let has_view = b.binary(BinaryOp::Or, has_shadow, is_tabled);
                let (view, mut exists) =
                    (b.select(has_view, root.distances[0], none), b.convert(root.base, Ty::BOOL));
                // The analysis has answered for what such a call does to memory that has a shadow.
                if !is_ruled {
                    let has_none = b.not(has_shadow);
                    exists = b.binary(BinaryOp::And, exists, has_none);
                }
                b.when(exists, |b| report(b, is_write, [address, bytes, view, flags]));
            };
            Inspector::new(context, &mut duals.b, &mut sink).call(callee, &args);
        }
        Op::CopyBytes { .. } | Op::FillBytes => {
            let args = duals.get_all(&inst.args);
            watch.is_useful.then(|| report(&mut duals.b, false, [args[1], args[2], none, flags]));
            report(&mut duals.b, true, [args[0], args[2], none, flags]);
        }
        _ => {
            let (address, distance) = (duals.get(inst.args[0]), distance_to_shadow(duals, inst.args[0]));
            let b = &mut duals.b;
            let view = match context.facts.shadow_access(inst) {
                None => none,
                Some(ShadowAccess::IfPresent) => {
                    let has_shadow = b.convert(distance, Ty::BOOL);
                    b.select(has_shadow, distance, none)
                }
                Some(_) => distance,
            };
            if watch.is_output && view != none {
                let output = match context.request.mode {
                    Mode::Reverse => b
                        .runtime("overlap::if_seeded", false, &[address, view], Ty::INT)
                        .expect("it gives a flag"),
                    Mode::Forward => b.int(Ty::INT, OUTPUT),
                };
                flags = b.binary(BinaryOp::Or, flags, output);
            }
            let one = b.int(Ty::SIZE, 1);
            watch.is_useful.then(|| report(b, false, [address, one, view, flags]));
            (inst.op != Op::Load).then(|| report(b, true, [address, one, view, flags]));
        }
    }
}

/// Comes after a local or an allocation.
pub(super) fn forget_old_object(duals: &mut Duals, inst: &Inst) {
    if !duals.context.facts.overlaps.reused.contains(&inst.id) {
        return;
    }
    let bytes = match inst.op {
        Op::Local { .. } => {
            duals.b.int(Ty::SIZE, duals.b.types().size(duals.ty(inst.result()).pointee()) as i64)
        }
        Op::Allocate(Allocator::Endless) => return,
        _ => duals.get(inst.args[usize::from(inst.op == Op::Reallocate)]),
    };
    let flags = duals.b.int(Ty::INT, monitor_flags(duals));
    let shadow = duals.is_active(inst.result()).then(|| duals.dual(inst.result()));
    for start in [duals.get(inst.result())].into_iter().chain(shadow) {
        let function = if duals.context.overlap_check == OverlapCheck::Tracked {
            "overlap::untrack"
        } else {
            "overlap::forget"
        };
        duals.b.runtime(function, true, &[start, bytes, flags], Ty::VOID);
    }
}
