//! Calls of functions that have no rule.

use gradsmith_ir::*;

use crate::context::Context;
use crate::duals::Duals;
use crate::linearised::LinearCall;

/// Room for a `gradsmith::cuda::Records`.
const RECORDS_BYTES: i64 = 64;

pub(super) fn call<'a>(duals: &mut Duals<'a>, inst: &'a Inst, callee: FuncId) {
    let Context { instances, facts, generated, .. } = duals.context;
    let target = &instances.functions[callee];
    let (own, launch) = inst.args.split_at(target.body.params.len());
    let (mut args, mut tangents) = (duals.get_all(own), Vec::new());
    for (&param, &arg) in target.body.params.iter().zip(own) {
        if facts.is_active(callee, param) {
            tangents.extend(duals.ty(arg).is_float().then_some(args.len()));
            args.push(duals.dual(arg));
        }
    }
    if target.is_kernel() {
        args.extend(duals.get_all(launch));
        if generated[callee].pullback.is_some() {
            *args.last_mut().expect("a launch has arguments") = records(&mut duals.b);
        }
    }
    let mut results = duals.declare(&inst.results);
    for (&yielded, &result) in target.body.yields.iter().zip(&inst.results) {
        if facts.is_active(callee, yielded) {
            results.push(duals.declare_dual(result));
        }
    }
    let passed_again = passed_again(duals, callee, &args, |position| tangents.contains(&position));
    let op = generated[callee].runs.map_or(Op::CallOriginal(target.origin), Op::Call);
    duals.b.replace(inst, op, args, results, Vec::new());
    if let Some(pullback) = generated[callee].pullback {
        let id = duals.last_id();
        duals.linear.calls.insert(id, LinearCall { pullback, tangents, passed_again });
    }
    inst.results.iter().for_each(|&result| duals.mark_dual(result));
}

/// Where the threads of a launch leave their tapes.
fn records(b: &mut Builder) -> Value {
    let bytes = b.int(Ty::SIZE, RECORDS_BYTES);
    let records = b.value(Op::Allocate(Allocator::Shadow), &[bytes], Ty::VOID.pointer());
    b.values.suggest_name(records, Some("records".into()));
    records
}

/// Those arguments of a function that its pullback takes too. A recursive function would otherwise store, on each
/// call, indices and pointers that its caller knows, and a kernel all its arguments in each thread.
pub(super) fn passed_again(
    duals: &Duals,
    function: FuncId,
    args: &[Value],
    is_tangent: impl Fn(usize) -> bool,
) -> Vec<Value> {
    let Context { instances, generated, .. } = duals.context;
    let (is_kernel, own) = (instances.functions[function].is_kernel(), generated[function]);
    let is_passed = |&position: &usize| {
        !is_tangent(position) && (is_kernel || (own.is_recursive && !duals.b.ty(args[position]).is_float()))
    };
    (0..args.len())
        .filter(|_| own.pullback.is_some())
        .filter(is_passed)
        .map(|position| args[position])
        .collect()
}

/// A call whose target is none of the known ones stops the program if it could touch a derivative.
pub(super) fn call_unknown<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    if !duals.context.facts.is_forbidden(inst) {
        return duals.copy(inst);
    }
    duals.b.fail(match inst.op {
        Op::CallVirtual(_) => "this virtual call reached a class that has no derivative; give gradsmith the source that defines it",
        _ => "this call through a pointer reached a function that has no derivative; take its address in the source that makes the request",
    });
    for &result in &inst.results {
        let undefined = duals.b.undefined(duals.ty(result));
        duals.set(result, undefined);
        duals.set_dual(result, undefined);
    }
}
