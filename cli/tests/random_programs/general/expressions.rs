//! Expressions without side effects.
//!
//! A *unit* is at most 1 in size, and a *value* exceeds the largest variable by at most a constant. Statements
//! store only values, and add or multiply only by units, so no loop can overflow.

use super::writer::{Array, SIZE, Writer};

impl Writer<'_> {
    pub fn value(&self) -> String {
        self.value_within(self.style.expression_depth)
    }

    pub fn unit(&self) -> String {
        self.unit_within(self.style.expression_depth)
    }

    /// At least 1.
    pub fn divisor(&self) -> String {
        format!("(1 + {} * square({}))", self.constant(), self.read())
    }

    /// Between 0 and 1, with enough digits that two rarely cancel.
    pub fn constant(&self) -> String {
        format!("0.{}", self.random.between(20_000, 99_999))
    }

    pub fn condition(&self) -> String {
        match self.random.below(7) {
            0 => format!("({} && {})", self.comparison(), self.comparison()),
            1 => format!("({} || !({}))", self.comparison(), self.comparison()),
            _ => self.comparison(),
        }
    }

    /// Mostly false, for jumps that would otherwise leave most of a function dead.
    pub fn rare_condition(&self) -> String {
        format!("{} && {}", self.real_comparison(), self.comparison())
    }

    /// A writable `real`.
    pub fn place(&self) -> String {
        if self.random.below(5) < 2 { self.element(&self.array(true)) } else { self.scalar() }
    }

    pub fn read(&self) -> String {
        match self.random.below(6) {
            0 | 1 if !self.scope.arrays.is_empty() => self.element(&self.array(false)),
            2 if !self.scope.constants.is_empty() => self.random.pick(&self.scope.constants).clone(),
            _ => self.scalar(),
        }
    }

    pub fn array(&self, only_writable: bool) -> Array {
        self.random.pick(&self.arrays(only_writable)).clone()
    }

    pub fn element(&self, array: &Array) -> String {
        if self.random.one_in(8) {
            format!("(*({} + ({})))", array.pointer, self.index())
        } else {
            format!("{}[{}]", array.name, self.index())
        }
    }

    /// An integer from 0 to `SIZE - 1`.
    pub fn index(&self) -> String {
        let Some(innermost) = self.scope.indices.last() else {
            return match self.random.below(4) {
                0 => format!("n - {}", self.random.between(1, 3)),
                _ => self.random.below(SIZE).to_string(),
            };
        };
        let any = self.random.pick(&self.scope.indices);
        match self.random.below(10) {
            0 => self.random.below(SIZE).to_string(),
            1 => format!("{} - {any}", SIZE - 1),
            2 => format!("({innermost} + {any} + 1) % {SIZE}"),
            3 => format!("({} * {any} + 1) % n", self.random.between(1, 5)),
            4 => format!("{any} / 2"),
            5 | 6 => any.clone(),
            _ => innermost.clone(),
        }
    }

    /// With a subscript for each `@`.
    pub fn with_index(&self, pattern: &str) -> String {
        pattern.chars().map(|part| if part == '@' { self.index() } else { part.into() }).collect()
    }

    fn scalar(&self) -> String {
        if !self.scope.indexed.is_empty() && self.random.one_in(2) {
            return self.with_index(self.random.pick(&self.scope.indexed).as_str());
        }
        self.random.pick(&self.scope.scalars).clone()
    }

    fn comparison(&self) -> String {
        if self.scope.arrays.is_empty() || !self.random.one_in(3) {
            return self.real_comparison();
        }
        match self.random.below(2) {
            0 => format!("({}) % 2 == {}", self.index(), self.random.below(2)),
            _ => {
                let (left, right) = two_of(|| self.index());
                format!("{left} {} {right}", self.random.pick(&["<", ">=", "!="]))
            }
        }
    }

    /// The offset keeps copies of one value from tying.
    fn real_comparison(&self) -> String {
        let (relation, sign) = (self.random.pick(&["<", ">", "<=", ">="]), self.random.pick(&["+", "-"]));
        let (left, right) = two_of(|| self.read());
        format!("{left} {relation} {right} {sign} 0.3 * {}", self.constant())
    }

    fn value_within(&self, depth: usize) -> String {
        if depth == 0 {
            return self.read();
        }
        let value = || self.value_within(depth - 1);
        let unit = || self.unit_within(depth - 1);
        match self.random.below(16) {
            0 | 1 => format!("(0.5 * ({} {} {}))", value(), self.random.pick(&["+", "-"]), value()),
            2..=4 => format!("({} * {})", value(), unit()),
            5 | 6 => format!("({} - {})", unit(), value()),
            7 => format!("({} / {})", value(), self.divisor()),
            8 => format!("({} ? {} : {})", self.condition(), value(), value()),
            9 => format!(
                "{}({}, {} - {})",
                self.random.pick(&["fmax", "fmin"]),
                value(),
                value(),
                self.constant()
            ),
            10 => format!("(-fabs({} + {}))", value(), self.constant()),
            11 => format!("{}{}", self.random.pick(&["sqrt", "log"]), self.divisor()),
            12 | 13 if !self.callees.pure.is_empty() => {
                format!("{}({}, {})", self.random.pick(&self.callees.pure), value(), value())
            }
            14 => unit(),
            _ => self.read(),
        }
    }

    fn unit_within(&self, depth: usize) -> String {
        let value = || self.value_within(depth.saturating_sub(1));
        match self.random.below(10) {
            0 => self.constant(),
            1 => format!("(0.6 * atan({}))", value()),
            2 => format!("exp(-square({}))", value()),
            3 => format!("(0.4 * pow(1.5 + sin({}), cos({})))", self.read(), self.read()),
            4 | 5 => format!("tanh({} * {})", value(), self.read()),
            6 | 7 => format!("cos({})", value()),
            _ => format!("sin({} + {})", value(), self.read()),
        }
    }
}

/// They differ, or a comparison of them would leave dead code.
fn two_of(draw: impl Fn() -> String) -> (String, String) {
    let first = draw();
    let second = std::iter::repeat_with(draw).find(|second| *second != first).expect("it never ends");
    (first, second)
}
