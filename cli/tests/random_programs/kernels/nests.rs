//! Loops of any statements on elements, which tempt lanes.

use super::Writer;

impl Writer<'_> {
    /// The last three may have few iterations, or none.
    pub(super) fn header(&self) -> &'static str {
        self.random.pick::<&str>(&[
            "for (int i = 2; i < m; i++)",
            "for (int i = 2; i < m; i++)",
            "for (int i = 2; i < m; i++)",
            "for (std::size_t i = 2; i <= std::size_t(m); ++i)",
            "for (long i = m + 1; i >= 2; i--)",
            "for (int i = 2; i < m; i += 2)",
            "for (int i = n; i < 2 * n; i++)",
            "for (int i = 14; i < m; i++)",
        ])
    }

    pub(super) fn nest(&mut self) {
        self.block(self.header(), |writer| {
            if !writer.is_long && writer.random.one_in(4) {
                return writer.row();
            }
            for _ in 0..writer.random.between(1, 3) {
                writer.statement();
            }
        });
    }

    /// A product of a matrix and a vector, or a step of a triangular solve.
    fn row(&mut self) {
        let (scattered, own) = (self.scattered("i"), self.element());
        let limit = *self.random.pick(&["i", "m", "i + 1", &scattered]);
        let inner = || {
            let scattered = self.scattered("j");
            format!("{}[{}]", self.input(), self.random.pick(&["j", "j", "i + j", &scattered, "i"]))
        };
        let head = format!("for (int j = 0; j < int({limit}); j++)");
        let text = if self.random.one_in(3) {
            format!("{head} {}[j] += 0.01 * sin({own}) * {};", self.array(), inner())
        } else {
            let (one, other, target) = (inner(), inner(), self.target());
            format!("real sum = {own};\n{head} sum -= 0.05 * {one} * {other};\n{target} = tanh(sum);")
        };
        self.line(text);
    }

    pub(super) fn statement(&mut self) {
        let value = self.value(*self.random.pick(&[1, 1, 2]));
        let scalar = self.random.pick(&["s", "t", "total", "total"]);
        let test = format!("{} > 0.0{}", self.element(), self.random.between(101, 999));
        let text = match self.random.below(8) {
            0 | 1 => format!("{} = {value};", self.target()),
            2 => format!("{} += 0.2 * {value};", self.target()),
            3 => format!("if ({test}) {} = {value};", self.target()),
            4 => format!("{{ const real y = {value}; if (y > 0.01357) {scalar} += 0.1 * sqrt(y) * y * b; }}"),
            5 => format!("{{ const real y = {} - 0.001 * i; if (y > s + 0.00713) s = y; }}", self.element()),
            _ => format!("{scalar} += 0.05 * {value};"),
        };
        self.line(text);
    }
}
