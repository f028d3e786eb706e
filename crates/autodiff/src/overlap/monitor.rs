//! The forward sweep of a monitored derivative tells the runtime of each access to the caller's numbers.

use gradsmith_ir::*;

use super::inspector::{Inspector, Known, Touch};
use crate::sweep::Sweep;
use gradsmith_analysis::ShadowAccess;

/// As `gradsmith::overlap::Flag` has them.
const VARIED: i64 = 1;
const OUTPUT: i64 = 2;
const REVERSE: i64 = 4;
const LEVEL: i64 = 8;
/// As `gradsmith::overlap::kNoView`.
const NO_VIEW: i64 = 1;

impl<'a> Sweep<'a> {
    pub(super) fn monitor_flags(&self) -> i64 {
        LEVEL * i64::from(self.context.request.recipe.level())
            + if self.is_forward_mode() { 0 } else { REVERSE }
    }

    /// 0 if it has none.
    pub(super) fn distance_to_shadow(&mut self, old: Value) -> Value {
        if !self.ty(old).is_pointer() || !self.has_dual(old) {
            return self.b.int(Ty::SIZE, 0);
        }
        let [from, to] = [self.get(old), self.dual(old)].map(|pointer| self.b.convert(pointer, Ty::SIZE));
        self.b.sub(to, from)
    }

    fn known_argument(&mut self, arg: Value) -> Known {
        let (value, distance, zero) = (self.get(arg), self.distance_to_shadow(arg), self.b.int(Ty::SIZE, 0));
        Known::of(&self.b, value, zero, [distance, zero])
    }

    /// Comes before the instruction.
    pub(crate) fn monitor(&mut self, inst: &Inst) {
        let context = self.context;
        let Some(watch) = context.facts.overlaps.accesses.watched.get(&inst.id) else { return };
        let name = self.b.string(context.module.declarations[context.request.function].name.as_bytes());
        let flags = self.monitor_flags() + if watch.is_varied { VARIED } else { 0 };
        let (mut flags, none) = (self.b.int(Ty::INT, flags), self.b.int(Ty::SIZE, NO_VIEW));
        let report = |b: &mut Builder, is_write, [address, bytes, view, flags]: [Value; 4]| {
            let function = if is_write { "overlap::write" } else { "overlap::read" };
            b.runtime(function, true, &[address, bytes, view, flags, name], Ty::VOID);
        };
        match inst.op {
            Op::CallOriginal(callee) | Op::CallVirtual(callee) | Op::CallIndirect(callee) => {
                let first = usize::from(matches!(inst.op, Op::CallIndirect(_)));
                let args: Vec<Known> =
                    inst.args[first..].iter().map(|&arg| self.known_argument(arg)).collect();
                let is_ruled = context.facts.is_ruled(inst);
                let mut sink = |b: &mut Builder, Touch { address, bytes, root, is_write }| {
                    if !is_write && !watch.is_useful {
                        return;
                    }
                    let has_shadow = b.convert(root.distances[0], Ty::BOOL);
                    let (view, mut exists) =
                        (b.select(has_shadow, root.distances[0], none), b.convert(root.base, Ty::BOOL));
                    // The analysis has answered for what such a call does to memory that has a shadow.
                    if !is_ruled {
                        let has_none = b.not(has_shadow);
                        exists = b.binary(BinaryOp::And, exists, has_none);
                    }
                    b.when(exists, |b| report(b, is_write, [address, bytes, view, flags]));
                };
                Inspector::new(context, &mut self.b, &mut sink).call(callee, &args);
            }
            Op::CopyBytes { .. } | Op::FillBytes => {
                let args = self.get_all(&inst.args);
                watch.is_useful.then(|| report(&mut self.b, false, [args[1], args[2], none, flags]));
                report(&mut self.b, true, [args[0], args[2], none, flags]);
            }
            _ => {
                let (address, distance) = (self.get(inst.args[0]), self.distance_to_shadow(inst.args[0]));
                let b = &mut self.b;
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
                        Mode::Gradient => b
                            .runtime("overlap::if_seeded", false, &[address, view], Ty::INT)
                            .expect("it gives a flag"),
                        Mode::Differentiate => b.int(Ty::INT, OUTPUT),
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
    pub(crate) fn forget_old_object(&mut self, inst: &Inst) {
        if !self.context.facts.overlaps.reused.contains(&inst.id) {
            return;
        }
        let bytes = match inst.op {
            Op::Local { .. } => {
                self.b.int(Ty::SIZE, self.b.types().size(self.ty(inst.result()).pointee()) as i64)
            }
            Op::Allocate(Allocator::Endless) => return,
            _ => self.get(inst.args[usize::from(inst.op == Op::Reallocate)]),
        };
        let flags = self.b.int(Ty::INT, self.monitor_flags());
        let shadow = self.has_dual(inst.result()).then(|| self.dual(inst.result()));
        for start in [self.get(inst.result())].into_iter().chain(shadow) {
            let function = if self.context.is_tracked { "overlap::untrack" } else { "overlap::forget" };
            self.b.runtime(function, true, &[start, bytes, flags], Ty::VOID);
        }
    }
}
