//! Calls of the global functions of `fixtures/random/system/vendor.hpp`.

use crate::random::Random;

/// An assignment to `target` that keeps it in its range, if the operands are at most 1 in size.
pub fn statement(random: &Random, target: &str, [one, other]: [String; 2]) -> String {
    let call = match random.below(6) {
        0 => format!("lerp(0.5 + 0.4 * {one}, {target}, {other})"),
        1 => format!("midpoint({target}, {one})"),
        2 => format!("forward({target} + {one})"),
        3 => format!("move({target} * {one})"),
        4 => format!("compute_output({target} - {one})"),
        _ => format!("footprint({target}, {one})"),
    };
    format!("{target} = ::{call};")
}

pub fn is_called_in(text: &str) -> bool {
    text.contains(" ::")
}
