//! Rough times of instructions, in units of a simple one, for the choices that only gain speed.

use gradsmith_ir::*;

/// The iterations that a loop of unknown length is taken to have.
pub const USUAL_LENGTH: f64 = 12.0;
/// What a branch on data costs, in wrong guesses.
const BRANCH: f64 = 3.0;

/// The time of an instruction on scalars, and on all lanes.
pub fn time_of(inst: &Inst, values: &Values) -> [f64; 2] {
    use Math::*;
    let is_float = inst.results.first().is_some_and(|&result| values.ty(result).is_float());
    match inst.op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) => [8.0; 2],
        Op::Math(Sqrt) => [12.0; 2],
        Op::Math(Fabs | Fmin | Fmax | Copysign | Floor | Ceil | Trunc | Fma) => [2.0, 3.0],
        Op::Math(TanhSlope) => [4.0, 6.0],
        Op::Math(Exp | Log) => [40.0, 36.0],
        Op::Math(Pow) => [100.0, 95.0],
        Op::Math(_) => [70.0, 50.0],
        Op::Chain => [2.0; 2],
        Op::SIDE => [2.0, 3.0],
        Op::Select if is_float => [2.5, 1.5],
        Op::If => [BRANCH; 2],
        Op::Accumulate | Op::Push => [2.5; 2],
        Op::Mark | Op::Release | Op::Reserve => [12.0; 2],
        Op::Negate | Op::Detach | Op::Graft => [0.0; 2],
        Op::Convert if !is_float && !values.ty(inst.args[0]).is_float() => [0.0; 2],
        op if op.is_address() => [0.0; 2],
        Op::Binary(_) if !is_float => [0.3; 2],
        Op::Binary(_) => [0.8; 2],
        op if op.is_call() => [30.0; 2],
        _ => [1.0; 2],
    }
}
