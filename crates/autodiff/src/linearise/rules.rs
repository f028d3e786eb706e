//! Calls whose derivative is the user's rule, or central differences.

use gradsmith_ir::*;

use super::reports;
use super::rule_arrays::{Arrays, bytes_of};
use super::slopes::{call_as_parabola, call_with_slopes, pullback_of};
use crate::duals::Duals;
use crate::overlap::in_place::check_in_place;
use crate::shadows::{clear_floats, lasting_shadow};

/// Calls a rule with numbers and addresses, passed as it wants them. Returns its result, or the storage of that.
pub(super) fn call_rule(b: &mut Builder, rule: DeclId, given: &[Value]) -> Option<Value> {
    let declaration = &b.module.declarations[rule];
    let storage = (declaration.result.passing == Passing::Object)
        .then(|| b.local(declaration.result.ty.pointee(), None));
    let mut args = Vec::from_iter(storage);
    for (parameter, &value) in declaration.parameters.iter().zip(given) {
        let depth =
            |ty: Ty| std::iter::successors(Some(ty), |ty| ty.is_pointer().then(|| ty.pointee())).count();
        let value = match depth(b.ty(value)).cmp(&depth(parameter.ty)) {
            std::cmp::Ordering::Greater => b.load(value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => {
                let address = b.local(b.ty(value), None);
                b.store(address, value);
                address
            }
        };
        args.push(b.convert(value, parameter.ty));
    }
    b.inst(Op::CallOriginal(rule), &args, declaration.returned().as_slice(), Vec::new()).pop().or(storage)
}

pub(super) fn call<'a>(duals: &mut Duals<'a>, inst: &'a Inst, callee: DeclId) {
    let arrays = Arrays::prepare(duals, inst, callee);
    reports::arguments(duals, inst, callee, &arrays.counts);
    let recipe = &duals.context.request.recipe;
    let has_pullback = |duals: &Duals, rule| {
        duals.b.module.declarations[callee].is_of_numbers() && pullback_of(duals.b.module, rule).is_some()
    };
    match duals.b.module.rule(inst.op).expect("it has a rule") {
        Rule::Pushforward(rule)
            if recipe.spec.matrix().is_some() && !recipe.is_batched() && has_pullback(duals, rule) =>
        {
            call_as_parabola(duals, inst, rule)
        }
        Rule::Pushforward(rule) if !duals.context.is_reverse() && !recipe.is_batched() => {
            call_paired(duals, inst, callee, &arrays, rule, None)
        }
        Rule::Pullback { forward, pullback, state, .. } => {
            call_with_pullback(duals, inst, callee, &arrays, forward, pullback, state)
        }
        rule => call_with_slopes(duals, inst, callee, rule),
    }
    arrays.finish(duals);
}

/// How many of the first arguments are the object that the call makes.
fn made(duals: &Duals, callee: DeclId) -> usize {
    usize::from(duals.b.module.declarations[callee].makes_object())
}

/// An object or array with no shadow gets a spare one. In reverse mode a number has no tangent to give.
pub(super) fn dual_for_rule(duals: &mut Duals, old: Value, passing: Passing) -> Value {
    let (value, dual) = (duals.get(old), duals.dual(old));
    let ty = duals.b.ty(value);
    if !ty.is_pointer() {
        return if duals.context.is_reverse() { duals.b.number(ty, 0) } else { dual };
    }
    let (is_given, for_tangents) =
        (duals.b.convert(value, Ty::BOOL), duals.b.bool(!duals.context.is_reverse()));
    let has_none = duals.b.compare(Comparison::Eq, value, dual);
    let spare = duals.b.block(|b| {
        if passing != Passing::Value {
            return vec![lasting_shadow(b, ty)];
        }
        let endless = b.value(Op::Allocate(Allocator::Endless), &[for_tangents], Ty::VOID.pointer());
        let (endless, null) = (b.convert(endless, ty.unqualified()), b.int(ty.unqualified(), 0));
        vec![if b.types().is_scalar(ty.pointee()) && ty.pointee().is_pointer() {
            null
        } else {
            b.select(is_given, endless, null)
        }]
    });
    let own = duals.b.block(|_| vec![dual]);
    duals.b.branch(has_none, spare, own)[0]
}

fn duals_for_rule(duals: &mut Duals, inst: &Inst, callee: DeclId, arrays: &Arrays) -> Vec<Value> {
    let parameters = duals.b.module.declarations[callee].all_parameters();
    inst.args
        .iter()
        .zip(parameters)
        .zip(&arrays.shadows)
        .map(|((&arg, parameter), given)| {
            given.unwrap_or_else(|| dual_for_rule(duals, arg, parameter.passing))
        })
        .collect()
}

/// Calls a rule that takes the arguments and their duals, and returns the result and its dual.
fn call_paired<'a>(
    duals: &mut Duals<'a>,
    inst: &'a Inst,
    callee: DeclId,
    arrays: &Arrays,
    rule: DeclId,
    state: Option<Value>,
) {
    let (args, given_duals, made) =
        (duals.get_all(&inst.args), duals_for_rule(duals, inst, callee, arrays), made(duals, callee));
    let declarations = &duals.b.module.declarations;
    let is_tagged = declarations[callee].syntax == CallSyntax::Constructor;
    let tag = is_tagged.then(|| duals.b.local(declarations[rule].parameters[0].ty.pointee(), None));
    let given: Vec<Value> =
        tag.iter().chain(&args[made..]).chain(&given_duals[made..]).chain(&state).copied().collect();
    let Some(pair) = call_rule(&mut duals.b, rule, &given).filter(|_| made + inst.results.len() > 0) else {
        return;
    };
    let parts = [duals.b.field(pair, 0), duals.b.field(pair, 1)];
    if let Some(&result) = inst.results.first() {
        let [value, dual] = parts.map(|part| {
            let loaded = duals.b.load(part);
            duals.b.convert(loaded, duals.map.old.values.ty(result))
        });
        duals.set(result, value);
        if duals.is_active(result) && (duals.ty(result).is_pointer() || !duals.context.is_reverse()) {
            duals.set_dual(result, dual);
        }
        return;
    }
    for (to, from) in [args[0], given_duals[0]].into_iter().zip(parts) {
        duals.b.for_each_part(&[to, from], &mut |b, parts| b.copy_part(parts[0], parts[1]));
    }
}

fn call_with_pullback<'a>(
    duals: &mut Duals<'a>,
    inst: &'a Inst,
    callee: DeclId,
    arrays: &Arrays,
    forward: RuleForward,
    pullback: Option<DeclId>,
    state: Option<[DeclId; 2]>,
) {
    let (module, made) = (duals.b.module, made(duals, callee));
    let (mut args, shadows) = (duals.get_all(&inst.args), duals_for_rule(duals, inst, callee, arrays));
    let shadowed: Vec<Value> = args
        .iter()
        .zip(&shadows)
        .map(|(&arg, &dual)| if duals.b.ty(arg).is_pointer() { dual } else { arg })
        .collect();
    take_copies(duals, inst, arrays, &mut args);
    let saved = pullback.and_then(|pullback| check_in_place(duals, inst, callee, pullback, &arrays.shadows));
    let takes_state = |rule: DeclId| module.declarations[rule].state(&module.types).is_some();
    let given = if let RuleForward::Given(rule) = forward { Some(rule) } else { None };
    let state = state.map(|[constructor, destructor]| {
        let block =
            lasting_shadow(&mut duals.b, module.declarations[constructor].this.expect("it is a member"));
        duals.b.effect(Op::CallOriginal(constructor), &[block]);
        (block, destructor)
    });
    match given {
        Some(rule) => call_paired(
            duals,
            inst,
            callee,
            arrays,
            rule,
            state.map(|own| own.0).filter(|_| takes_state(rule)),
        ),
        None => duals.copy(inst),
    }
    if let Some((block, destructor)) = state.filter(|_| !pullback.is_some_and(takes_state)) {
        duals.b.effect(Op::CallOriginal(destructor), &[block]);
    }
    let returned = module.declarations[callee].returned();
    if forward == RuleForward::OriginalTwice && (made == 1 || returned.is_some_and(Ty::is_pointer)) {
        let results = duals.b.inst(inst.op, &shadowed, returned.as_slice(), Vec::new());
        inst.results.iter().zip(results).for_each(|(&result, dual)| duals.set_dual(result, dual));
        if made == 1 {
            clear_floats(&mut duals.b, shadows[0]);
        }
    }
    let Some(rule) = pullback else { return };
    let inputs: Vec<usize> = (made..args.len())
        .filter(|&index| duals.ty(inst.args[index]).is_float() && duals.is_active(inst.args[index]))
        .collect();
    let output = inst
        .results
        .first()
        .copied()
        .filter(|&result| duals.ty(result).is_float() && duals.is_active(result));
    let call = Pullback { rule, callee, args, shadows, state: state.filter(|_| takes_state(rule)), saved };
    let old: Vec<Value> = inputs.iter().map(|&index| inst.args[index]).collect();
    duals.give_transpose(&old, output, |b, seed| {
        let adjoints = call.build(b, seed);
        inputs.iter().map(|&index| b.load(adjoints[index - made])).collect()
    });
}

/// The call of a user's pullback.
struct Pullback {
    rule: DeclId,
    callee: DeclId,
    /// As they were at the call.
    args: Vec<Value>,
    shadows: Vec<Value>,
    /// With its destructor.
    state: Option<(Value, DeclId)>,
    /// What the call has overwritten through another argument.
    saved: Option<Value>,
}

impl Pullback {
    /// Returns the address of each argument's adjoint, but for the object that the call makes.
    fn build(&self, b: &mut Builder, seed: Option<Value>) -> Vec<Value> {
        let (rule, callee) = (&b.module.declarations[self.rule], &b.module.declarations[self.callee]);
        let made = callee.makes_object().then(|| self.shadows[0]);
        let (args, shadows) =
            (&self.args[usize::from(made.is_some())..], &self.shadows[usize::from(made.is_some())..]);
        let mut given = args.to_vec();
        if rule.parameters.len() > 2 * args.len() + usize::from(self.state.is_some()) {
            let Parameter { ty, passing, .. } = callee.result;
            given.push(
                made.or(seed)
                    .unwrap_or_else(|| zeroed(b, if passing == Passing::Value { ty } else { ty.pointee() })),
            );
        }
        let adjoint = |(&arg, &shadow): (&Value, &Value)| {
            if b.ty(arg).is_pointer() { shadow } else { zeroed(b, b.ty(arg)) }
        };
        let adjoints: Vec<Value> = args.iter().zip(shadows).map(adjoint).collect();
        given.extend(adjoints.iter().copied().chain(self.state.map(|(block, _)| block)));

        let exchange =
            |b: &mut Builder| self.saved.map(|list| b.runtime("overlap::exchange", false, &[list], Ty::VOID));
        exchange(b);
        call_rule(b, self.rule, &given);
        exchange(b);
        if let Some((block, destructor)) = self.state {
            b.effect(Op::CallOriginal(destructor), &[block]);
        }
        made.into_iter().for_each(|shadow| clear_floats(b, shadow));
        adjoints
    }
}

/// A local that is zero here.
pub(super) fn zeroed(b: &mut Builder, ty: Ty) -> Value {
    let address = b.local(ty, None);
    b.for_each_part(&[address], &mut |b, parts| b.zero_part(parts[0]));
    address
}

/// Points the arguments that will not stay as they are into copies.
fn take_copies(duals: &mut Duals, inst: &Inst, arrays: &Arrays, args: &mut [Value]) {
    for (index, arg) in args.iter_mut().enumerate() {
        let Some(snapshot) = duals.context.facts.snapshot(inst, index) else { continue };
        let (start, shadow) = (duals.get(snapshot.start), duals.dual(snapshot.start));
        let b = &mut duals.b;
        let bytes = match (arrays.counts[index], snapshot.bytes) {
            (Some(count), _) => bytes_of(b, start, count),
            (None, Some(bytes)) => b.int(Ty::SIZE, bytes as i64),
            (None, None) => b.value(Op::BlockSize, &[shadow], Ty::SIZE),
        };
        let copy = b.value(Op::Allocate(Allocator::Tape), &[bytes], Ty::VOID.pointer());
        // As bytes, for the object's life must not seem to be ours to end.
        let [source, within] = [start, *arg].map(|pointer| b.view(pointer, 0, Ty::CHAR));
        let is_any = b.convert(bytes, Ty::BOOL);
        b.when(is_any, |b| b.effect(Op::CopyBytes { may_overlap: false }, &[copy, source, bytes]));
        let (first, offset) =
            (b.convert(copy, Ty::CHAR.pointer()), b.value(Op::Distance, &[within, source], Ty::LONG));
        let moved = b.index(first, offset);
        let (moved, is_given) = (b.convert(moved, b.ty(*arg)), b.convert(*arg, Ty::BOOL));
        *arg = if arrays.counts[index].is_some() { b.select(is_given, moved, *arg) } else { moved };
    }
}
