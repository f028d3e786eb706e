//! Recursion over a tree, with results in references or in a struct. These tempt the pass that turns such memory into
//! values, which must notice where two references are one.

use super::{Writer, indented};

const PARAMETERS: &str = "real* w, int node, int depth, real y";

impl Writer<'_> {
    pub(super) fn recursion(&mut self) {
        let name = format!("walk{}", self.callees.matches(PARAMETERS).count());
        let (caller, returns_pair) = (std::mem::take(&mut self.lines), self.random.one_in(3));
        let head = if returns_pair { self.with_pair(&name) } else { self.with_references(&name) };
        let body = std::mem::replace(&mut self.lines, caller);
        self.callees += &format!("{head} {{\n{}}}\n\n", indented(&body));

        let array = self.array();
        let call = format!("{name}({array}, 1, n / 2, {}", self.random.pick(&["a", "s", "data[0]"]));
        if returns_pair {
            self.line(format!("total += {call}).{};", self.random.pick(&["first", "second", "mean()"])));
        } else {
            let element = format!("{array}[2]");
            let (first, second) =
                (self.random.pick(&["s", "t"]), *self.random.pick(&["t", "total", "total", &element]));
            self.line(format!("{call}, {first}, {second});"));
        }
    }

    fn mix(&self, operands: &[&str]) -> String {
        self.formula(1, &|| self.random.pick(operands).to_string())
    }

    /// Such as `walk(w, 2 * node + 1, depth - 1, y`.
    fn descent(&self, name: &str, child: &str) -> String {
        let argument = if self.random.one_in(2) { "y".into() } else { self.mix(&["y", "w[node]"]) };
        format!("{name}(w, {child}, depth - 1, {argument}")
    }

    fn sometimes_write(&mut self, operands: &[&str]) {
        if self.random.one_in(4) {
            self.line(format!("w[node / 2] = {};", self.mix(operands)));
        }
    }

    fn with_pair(&mut self, name: &str) -> String {
        let leaf = ["y", "w[node]", "w[node + 1]"];
        self.line(format!("if (depth == 0) return Pair{{{}, w[node]}};", self.mix(&leaf)));
        self.line(format!("Pair left = {});", self.descent(name, "2 * node")));
        self.sometimes_write(&["y", "left.first"]);
        self.line(format!("const Pair right = {});", self.descent(name, "2 * node + 1")));
        let operands = ["left.first", "left.second", "right.first", "right.second", "w[node]"];
        if self.random.one_in(2) {
            self.line(format!("left.first = {};", self.mix(&operands)));
            self.line("return 0.5 * (left - right);");
        } else {
            self.line(format!("return Pair{{{}, {}}};", self.mix(&operands), self.mix(&operands)));
        }
        format!("Pair {name}({PARAMETERS})")
    }

    fn with_references(&mut self, name: &str) -> String {
        let operands = ["first", "second", "left", "right", "y", "w[node]"];
        self.line("real left = y, right = w[node];");
        let children = self.random.between(1, 2);
        self.block("if (depth > 0)", |writer| {
            for child in &["2 * node", "2 * node + 1"][..children] {
                let first = writer.random.pick(&["left", "left", "first", "second"]);
                let second =
                    writer.random.pick(&["right", "right", "right", "second", "second", "left", "w[node]"]);
                writer.line(format!("{}, {first}, {second});", writer.descent(name, child)));
            }
        });
        self.line(format!("first = {};", self.mix(&operands)));
        self.sometimes_write(&operands);
        self.line(format!("second += 0.2 * sin({} + left * right);", self.mix(&operands)));
        format!("void {name}({PARAMETERS}, real& first, real& second)")
    }
}
