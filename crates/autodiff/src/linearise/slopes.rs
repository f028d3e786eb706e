//! Rules for functions of numbers, where a sweep needs their slopes and not one tangent.

use gradsmith_ir::*;

use super::rules::{call_rule, dual_for_rule, zeroed};
use crate::duals::Duals;

fn numbers_of(duals: &mut Duals, inst: &Inst) -> Vec<Value> {
    let (args, b) = (duals.get_all(&inst.args), &mut duals.b);
    args.into_iter().map(|value| if b.ty(value).is_pointer() { b.load(value) } else { value }).collect()
}

/// The numbers, and then their tangents along one of them.
fn along(b: &mut Builder, numbers: &[Value], argument: usize) -> Vec<Value> {
    let unit = |(index, &number): (usize, &Value)| b.number(b.ty(number), (index == argument).into());
    numbers.iter().copied().chain(numbers.iter().enumerate().map(unit)).collect()
}

/// The value and its tangent.
fn push_forward(b: &mut Builder, rule: DeclId, given: &[Value], ty: Ty) -> [Value; 2] {
    let pair = call_rule(b, rule, given).expect("it returns a pair");
    [0, 1].map(|index| {
        let field = b.field(pair, index);
        let part = b.load(field);
        b.convert(part, ty)
    })
}

pub(super) fn pullback_of(module: &Module, rule: DeclId) -> Option<DeclId> {
    match module.rule(Op::CallOriginal(rule))? {
        Rule::Pullback { pullback, .. } => pullback,
        _ => None,
    }
}

/// A pushforward with a pullback of its own gives second derivatives only as numbers. So the sweep that follows gets the
/// parabola that has those.
pub(super) fn call_as_parabola<'a>(duals: &mut Duals<'a>, inst: &'a Inst, rule: DeclId) {
    let (numbers, ty) = (numbers_of(duals, inst), duals.ty(inst.result()));
    let (module, b) = (duals.b.module, &mut duals.b);
    let fixed: Vec<Value> = numbers
        .iter()
        .map(|&own| if b.ty(own).is_float() { b.value(Op::Detach, &[own], b.ty(own)) } else { own })
        .collect();
    let mut moves = Vec::new();
    for (index, &number) in numbers.iter().enumerate() {
        if b.ty(number).is_float() {
            let moved = b.sub(number, fixed[index]);
            moves.push((index, b.convert(moved, ty)));
        }
    }
    let (mut value, mut change, mut tangent) = (b.undefined(ty), b.number(ty, 0), b.number(ty, 0));
    for &(argument, moved) in &moves {
        let b = &mut duals.b;
        let mut given = along(b, &fixed, argument);
        let ([own, mut slope], seed) =
            (push_forward(b, rule, &given, ty), zeroed(b, module.declarations[rule].result.ty.pointee()));
        let (of_tangent, step) = (b.field(seed, 1), b.mul(slope, moved));
        let one = b.number(b.ty(of_tangent).pointee(), 1);
        b.store(of_tangent, one);
        (value, change) = (own, b.add(change, step));
        let adjoints: Vec<Value> = given.iter().map(|&own| zeroed(b, b.ty(own))).collect();
        given.extend([seed].iter().chain(&adjoints));
        call_rule(b, pullback_of(module, rule).expect("it has one"), &given);
        for &(other, moved) in &moves {
            let second = b.load(adjoints[other]);
            let second = b.convert(second, ty);
            let step = b.mul(second, moved);
            slope = b.add(slope, step);
        }
        let of_argument = tangent_of_number(duals, inst, inst.args[argument]);
        let of_argument = duals.b.convert(of_argument, ty);
        let term = duals.b.value(Op::Chain, &[of_argument, slope], ty);
        tangent = duals.b.add(tangent, term);
    }
    let value = duals.b.value(Op::Graft, &[value, change], ty);
    duals.set(inst.result(), value);
    duals.set_dual(inst.result(), tangent);
}

/// Of an argument that is a number, or a reference to one.
fn tangent_of_number(duals: &mut Duals, inst: &Inst, arg: Value) -> Value {
    if !duals.ty(arg).is_pointer() {
        return duals.dual(arg);
    }
    let shadow = dual_for_rule(duals, arg, Passing::Reference);
    duals.load_tangent(inst, shadow)
}

pub(super) fn call_with_slopes<'a>(duals: &mut Duals<'a>, inst: &'a Inst, callee: DeclId, rule: Rule) {
    let numbers = numbers_of(duals, inst);
    let (mut slopes, mut value) = (Vec::new(), None);
    let (facts, id, ty) = (duals.context.facts, duals.id, duals.map.old.values.ty(inst.result()));
    for (argument, &arg) in inst.args.iter().enumerate().filter(|&(_, &arg)| facts.is_active(id, arg)) {
        let slope = match rule {
            Rule::Pushforward(rule) => {
                let given = along(&mut duals.b, &numbers, argument);
                let [own, slope] = push_forward(&mut duals.b, rule, &given, ty);
                value = Some(own);
                slope
            }
            _ => central_difference(&mut duals.b, callee, &numbers, argument),
        };
        slopes.push((arg, slope));
    }
    match value {
        Some(value) => duals.set(inst.result(), value),
        None => duals.copy(inst),
    }
    if duals.is_active(inst.result()) {
        let mut sum = duals.b.number(ty, 0);
        for (arg, slope) in slopes {
            let tangent = tangent_of_number(duals, inst, arg);
            let tangent = duals.b.convert(tangent, ty);
            let term = duals.b.value(Op::Chain, &[tangent, slope], ty);
            sum = duals.b.add(sum, term);
        }
        duals.set_dual(inst.result(), sum);
    }
}

/// Of fourth order, with a step that balances that error against rounding.
fn central_difference(b: &mut Builder, function: DeclId, numbers: &[Value], argument: usize) -> Value {
    let (x, result) = (numbers[argument], b.module.declarations[function].result.ty);
    let ty = b.ty(x);
    let size = b.value(Op::Math(Math::Fabs), &[x], ty);
    let (is_zero, one) = (b.number(ty, 0), b.number(ty, 1));
    let is_zero = b.compare(Comparison::Eq, size, is_zero);
    let scale = b.select(is_zero, one, size);
    let relative =
        b.float(ty, if ty == Ty::FLOAT || result == Ty::FLOAT { 1.0 / 64.0 } else { 1.0 / 2048.0 });
    let step = b.mul(scale, relative);
    let [near, far] = [1, 2].map(|steps| {
        let [above, below] = [steps, -steps].map(|steps| {
            let (offset, mut moved) = (b.with_number(BinaryOp::Mul, step, steps), numbers.to_vec());
            moved[argument] = b.add(x, offset);
            call_rule(b, function, &moved).expect("it returns a number")
        });
        b.sub(above, below)
    });
    let near = b.with_number(BinaryOp::Mul, near, 8);
    let sum = b.sub(near, far);
    let width = b.with_number(BinaryOp::Mul, step, 12);
    let width = b.convert(width, result);
    b.binary(BinaryOp::Div, sum, width)
}
