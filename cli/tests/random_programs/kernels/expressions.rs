//! Expressions in a loop whose `i` is from 2 to `m + 1`.

use super::Writer;

impl Writer<'_> {
    pub(super) fn array(&self) -> &'static str {
        self.random.pick::<&str>(&self.arrays)
    }

    /// An array to read.
    pub(super) fn input(&self) -> &'static str {
        if self.random.one_in(4) { self.random.pick::<&str>(&["x", "x", "data"]) } else { self.array() }
    }

    /// From 0 to `m - 1`, with repeats, and not linear in the index.
    pub(super) fn scattered(&self, index: &str) -> String {
        format!("({index} * {index} + {} * {index} + n) % m", self.random.between(1, 4))
    }

    fn subscript(&self) -> String {
        match self.random.below(16) {
            0 => self.scattered("i"),
            1..=3 => self.random.pick(&["2 * i", "2 * i + 1", "m + i", "m + 3 - i", "n"]).to_string(),
            _ => self.random.pick(&["i", "i", "i", "i - 1", "i + 1", "i - 2"]).to_string(),
        }
    }

    pub(super) fn target(&self) -> String {
        format!("{}[{}]", self.array(), self.subscript())
    }

    pub(super) fn element(&self) -> String {
        format!("{}[{}]", self.input(), self.subscript())
    }

    pub(super) fn value(&self, depth: usize) -> String {
        self.formula(depth, &|| match self.random.below(8) {
            0 => self.random.pick(&["a", "b", "t", "x[i % 6]", "real(0.01 * i)"]).to_string(),
            _ => self.element(),
        })
    }

    /// It stays near the range of its operands, so that repeating it is not chaotic.
    pub(super) fn formula(&self, depth: usize, operand: &dyn Fn() -> String) -> String {
        if depth == 0 {
            return operand();
        }
        let (one, other) =
            (self.formula(depth - 1, operand), self.formula(self.random.below(depth), operand));
        match self.random.below(12) {
            0 => format!("sin({one})"),
            1 => format!("(0.5 * cos({one}) * {other})"),
            2 => format!("log(1 + 0.5 * square({one}))"),
            3 => format!("({one} / sqrt(2 + square({other})))"),
            4 => format!("({one} * exp(-square({other})))"),
            5 => format!("fmax({one}, 0.9 * {other} + 0.0317)"),
            6 => format!("(0.5 * {one} * tanh({other}))"),
            7 | 8 => format!("({one} / (1 + square({other})))"),
            _ => format!("(0.5 * ({one} - {other}))"),
        }
    }
}
