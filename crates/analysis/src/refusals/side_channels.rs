//! Refuses the ways around the data flow by which a number can affect the result: `errno`, the rounding mode, the count of
//! exceptions, and raw bytes that the library keeps.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::access::Access;
use crate::activity::flow::Activity;
use crate::aliasing::pointers::Pointers;
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};
use crate::refusal::Refusal;

fn library_call<'a>(scope: &'a Scope, site: Site) -> Option<&'a Declaration> {
    let Op::CallOriginal(callee) = site.inst.op else { return None };
    Some(&scope.module.declarations[callee]).filter(|callee| callee.standard)
}

/// A derivative drops the math calls that it does not need, and makes others, so they set other flags.
pub fn tests_of_error_flags(scope: &Scope, facts: &Facts) -> Vec<(FuncId, Refusal)> {
    let calls = |site, effect| library_call(scope, site).is_some_and(|own| own.effect == effect);
    let errno: FxHashSet<_> = scope
        .sites()
        .filter(|&site| calls(site, Effect::LocatesErrno))
        .map(|site| scope.result(site))
        .collect();
    let accesses = |site: Site, op| site.inst.op == op && errno.contains(&scope.arg(site, 0));
    let reads: Vec<Site> = scope
        .sites()
        .filter(|&site| accesses(site, Op::Load) || calls(site, Effect::TestsFloatFlags))
        .collect();
    if reads.is_empty() || !scope.sites().any(|site| matches!(site.inst.op, Op::Math(_))) {
        return Vec::new();
    }
    let resets = |site| accesses(site, Op::Store) || calls(site, Effect::ClearsFloatFlags);
    let resetting: FxHashSet<FuncId> =
        scope.sites().filter(|&site| resets(site)).map(|site| site.function).collect();
    let is_tested = |read: &&Site| {
        let is_self_contained = !facts.is_derived(read.function) && resetting.contains(&read.function);
        let uses = |user: &Inst| !user.op.is_call() && user.args.contains(&read.inst.result());
        let body = &scope.instances.functions[read.function].body;
        !is_self_contained
            && !scope.module.is_standard(read.inst.pos.spot)
            && (body.any(uses) || body.yields.contains(&read.inst.result()))
    };
    let refusal = |read: &Site| {
        let message = "cannot differentiate code that tests `errno` or the floating-point flags, as a derivative makes other math calls than the original";
        let help = "test the argument or the result, as with `std::isfinite`, or move the test and what it checks to a function that touches no differentiated value";
        (read.function, Refusal::new(read.inst.pos.clone(), message, help))
    };
    reads.iter().filter(is_tested).map(refusal).collect()
}

/// A derivative has caught an exception by the time that its destructors run for a handler.
pub fn counts_of_exceptions(scope: &Scope) -> Vec<(FuncId, Refusal)> {
    let counts = |&site: &Site| {
        library_call(scope, site).is_some_and(|own| own.name.starts_with("uncaught_exception"))
    };
    let refusal = |site: Site| {
        let message =
            "cannot differentiate code that both catches exceptions and asks whether one is under way";
        (
            site.function,
            Refusal::new(site.inst.pos.clone(), message, "have the guard's owner dismiss it by a flag"),
        )
    };
    let catches = scope.module.declarations.values().any(|own| own.catches);
    scope.sites().filter(|site| catches && counts(site)).map(refusal).collect()
}

/// A derivative moves arithmetic past calls, and does some of it again later.
pub fn changes_of_rounding(scope: &Scope) -> Vec<(FuncId, Refusal)> {
    let changes =
        |&site: &Site| library_call(scope, site).is_some_and(|callee| callee.effect == Effect::SetsRounding);
    let refusal = |site: Site| {
        let message = "cannot differentiate code that changes the rounding mode";
        (
            site.function,
            Refusal::new(
                site.inst.pos.clone(),
                message,
                "set the mode before the call, or round with `floor` or `ceil`",
            ),
        )
    };
    scope.sites().filter(changes).map(refusal).collect()
}

/// Writing a number's bytes to a stream or a string is harmless until such bytes become a number again.
pub fn bytes_read_back(scope: &Scope, pointers: &Pointers, activity: &Activity) -> Vec<(FuncId, Refusal)> {
    let takes_bytes = |site: Site| {
        let is_raw = |ty: Ty| {
            ty.is_pointer() && (ty.pointee() == Ty::VOID || scope.module.types.size(ty.pointee()) == 1)
        };
        library_call(scope, site)
            .is_some_and(|callee| callee.parameters.iter().any(|parameter| is_raw(parameter.ty)))
            && scope.module.rule(site.inst.op).is_none()
    };
    let reads_varied =
        |site: Site| pointers.footprint(site.inst).reads.iter().any(|&cell| activity.holds_varied(cell));
    if !scope.sites().any(|site| takes_bytes(site) && reads_varied(site)) {
        return Vec::new();
    }
    let is_useful = |&cell: &usize| {
        pointers.memory.cells[cell].kinds.overlaps(Access::FLOATS) && activity.is_write_useful(cell)
    };
    let makes_number = |&site: &Site| {
        (takes_bytes(site) || matches!(site.inst.op, Op::CopyBytes { .. }))
            && pointers.footprint(site.inst).writes.iter().any(is_useful)
    };
    let refusal = |site: Site| {
        let message = "cannot differentiate a number that is read from raw bytes, which may be those of a differentiated value";
        (
            site.function,
            Refusal::new(site.inst.pos.clone(), message, "keep the values in a container of their own type"),
        )
    };
    scope.sites().filter(makes_number).map(refusal).collect()
}
