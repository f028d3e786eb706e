//! Branches, jumps and loops. No loop runs more than `SIZE` times.

use super::writer::{SIZE, Writer};
use crate::requests::Second;

impl Writer<'_> {
    pub fn branch(&mut self) {
        if self.random.one_in(4) {
            return self.switch();
        }
        // A pattern is not found past an exception.
        if self.random.one_in(4) && self.style.plan.second != Some(Second::SparseHessian) {
            return self.try_block();
        }
        self.block(format!("if ({})", self.condition()), Self::few_statements);
        if self.random.one_in(4) {
            self.block(format!("else if ({})", self.condition()), Self::few_statements);
        }
        if self.random.one_in(2) {
            self.block("else", Self::few_statements);
        }
    }

    /// A conditional `break`, `continue`, `throw` or `return`, which first releases the heap blocks it leaves.
    pub fn jump(&mut self) {
        let (kept, jump) = match (self.random.below(5), self.scope.kept_by_break, self.scope.kept_by_continue)
        {
            _ if self.scope.kept_by_throw.is_some() && !self.random.one_in(3) => {
                (self.scope.kept_by_throw.unwrap(), "throw early;")
            }
            (0 | 1, Some(kept), _) => (kept, "break;"),
            (2 | 3, _, Some(kept)) => (kept, "continue;"),
            _ if self.returns_value => (0, "return early;"),
            _ => (0, "return;"),
        };
        self.line(format!("if ({}) {{", self.rare_condition()));
        self.scope.block_depth += 1;
        if jump.ends_with("early;") {
            self.line(format!("const real early = {} + {} * {};", self.value(), self.read(), self.read()));
        }
        self.release_all_but(kept);
        self.line(jump);
        self.scope.block_depth -= 1;
        self.line("}");
    }

    pub fn any_loop(&mut self) {
        match self.random.below(10) {
            0 => self.while_loop(),
            1 => self.do_loop(),
            2 => self.pointer_loop(),
            3 if !self.scope.vectors.is_empty() => self.range_loop(),
            _ => self.counted_loop(self.random.one_in(if self.style.plan.has_checkpoints { 3 } else { 24 })),
        }
    }

    /// The tight loops that the optimiser treats specially: maps, stencils, recurrences and sums.
    pub fn array_sweep(&mut self) {
        let i = self.fresh("i");
        let (to, from, other) = (self.array(true).name, self.array(false).name, self.array(false).name);
        let (bound, weight) = (self.bound(), self.constant());
        let line = match self.random.below(5) {
            0 => format!(
                "for (int {i} = 1; {i} < {bound} - 1; ++{i}) \
                 {to}[{i}] = 0.5 * ({from}[{i} - 1] + {from}[{i} + 1]) * cos({other}[{i}]);"
            ),
            1 => format!(
                "for (int {i} = 1; {i} < {bound}; ++{i}) {to}[{i}] += sin({to}[{i} - 1] * {from}[{i}]);"
            ),
            2 => {
                format!("for (int {i} = {bound} - 1; {i} > 0; --{i}) {to}[{i}] = {weight} * {from}[{i} - 1];")
            }
            3 => format!(
                "for (int {i} = 0; {i} < {bound}; ++{i}) {to}[{i}] = tanh({from}[{i}] * {});",
                self.read()
            ),
            _ => {
                let sum = self.fresh("sum");
                self.line(format!("real {sum} = 0;"));
                self.line(format!(
                    "for (int {i} = 0; {i} < {bound}; ++{i}) {sum} += {from}[{i}] * {other}[{i}];"
                ));
                format!("{} += tanh(0.3 * {sum});", self.place())
            }
        };
        self.line(line);
    }

    fn few_statements(&mut self) {
        self.statements(self.random.between(1, 3));
    }

    fn try_block(&mut self) {
        self.block("try", |writer| {
            writer.scope.kept_by_throw = Some(writer.scope.releases.len());
            writer.few_statements();
            writer.jump();
            writer.statement();
        });
        let caught = self.fresh("caught");
        self.block(format!("catch (real{} {caught})", self.random.pick(&["", "&"])), |writer| {
            writer.scope.scalars.push(caught.clone());
            writer.statement();
        });
    }

    fn switch(&mut self) {
        self.line(format!("switch ({} ? {} : {}) {{", self.condition(), self.index(), self.index()));
        let outer_break = self.scope.kept_by_break.replace(self.scope.releases.len());
        self.scope.block_depth += 1;
        let last = *self.random.pick(&["default:", "case 5:"]);
        let mut labels = ["case 0: case 3:", "case 1:", "case 4:", last];
        labels.rotate_left(self.random.below(4));
        for label in labels {
            self.block(label, Self::statement);
            if !self.random.one_in(3) {
                self.line("break;");
            }
        }
        self.scope.block_depth -= 1;
        self.scope.kept_by_break = outer_break;
        self.line("}");
    }

    /// From 2 to `SIZE`.
    pub fn bound(&self) -> String {
        if self.random.one_in(2) { "n".into() } else { self.random.between(2, SIZE).to_string() }
    }

    pub fn counted_loop(&mut self, has_checkpoints: bool) {
        let (i, bound) = (self.fresh("i"), self.bound());
        // A free index as the bound may change while the loop runs.
        let outer = if self.scope.indices.is_empty() { "2" } else { self.random.pick(&self.scope.indices) };
        let head = match self.random.below(12) {
            0 => format!("int {i} = {bound} - 1; {i} >= 0; --{i}"),
            1 => format!("int {i} = 0; {i} <= {outer}; ++{i}"),
            2 => format!("int {i} = {outer} + 1; {i} < {bound}; ++{i}"),
            3..=5 => format!("int {i} = 0; {i} < {bound}; ++{i}"),
            _ => self.unusual_head(&i, &bound, outer),
        };
        if has_checkpoints {
            self.line("#pragma clad checkpoint loop");
        }
        self.loop_body(format!("for ({head})"), |writer| writer.scope.indices.push(i));
    }

    /// With a counter of any integer type, which may wrap around on purpose.
    fn unusual_head(&self, i: &str, bound: &str, outer: &str) -> String {
        const TYPES: [&str; 8] =
            ["unsigned", "unsigned", "std::size_t", "std::size_t", "std::uint8_t", "int", "long", "short"];
        let (ty, last) = (*self.random.pick(&TYPES), SIZE - 1);
        let is_unsigned = TYPES[..5].contains(&ty);
        let (start, stride) = (self.random.pick(&["0", "1", outer]).to_string(), self.random.between(1, 3));
        let rest = match self.random.below(12) {
            0 => format!("{start}; {i} < {bound}; {i} += {stride}"),
            1 => format!("{last}; {i} > {ty}({start} - 1) && {i} <= {last}; {i} -= {stride}"),
            2 => format!("{last}; {i} > {ty}({start} - 1); --{i}"),
            3 => format!("{bound}; {i}-- > 0;"),
            4 => format!("-1; ++{i} < {bound};"),
            5 => format!("{start}; {i} + 1 {} {bound}; {i} += {stride}", self.random.pick(&["<", "<="])),
            6 => format!("{bound} - 1; {i} != {ty}(-1); {i}--"),
            7 => format!("0, other = {bound} - 1; {i} < other; ++{i}, --other"),
            8 if is_unsigned => {
                format!("{bound} - 1; {i} < {bound}; {i} {}{stride}", self.random.pick(&["-= ", "+= -"]))
            }
            9 if is_unsigned => {
                format!("{start}, by = n % 2 ? {stride} : -{stride}; {i} < {bound}; {i} += by")
            }
            8 => format!("{last}, by = 1 + n % 3; {i} >= int({start}); {i} -= by"),
            9 => format!("{start}, by = 1 + n % 3; {i} < {bound}; {i} += by"),
            _ => format!("0; {i} != {bound}; {i}++"),
        };
        format!("{ty} {i} = {rest}")
    }

    fn while_loop(&mut self) {
        let i = self.fresh("i");
        self.line(format!("int {i} = -1;"));
        let head = format!("while (++{i} < {} && ({i} < 1 || {}))", self.bound(), self.condition());
        self.loop_body(head, |writer| writer.scope.indices.push(i.clone()));
        // Where it stopped matters too.
        self.scope.indices.push(format!("({i} % {SIZE})"));
    }

    fn do_loop(&mut self) {
        let i = self.fresh("i");
        self.line(format!("int {i} = 0;"));
        self.loop_body("do".into(), |writer| writer.scope.indices.push(i.clone()));
        self.line(format!("while (++{i} < {});", self.bound()));
    }

    fn pointer_loop(&mut self) {
        let (at, end) = (self.fresh("at"), self.fresh("end"));
        let (start, bound) = (self.array(true).pointer, self.bound());
        let head = if self.random.one_in(3) {
            format!("for (real *{end} = {start}, *{at} = {end} + {bound} - 1; {at} > {end}; --{at})")
        } else {
            format!("for (real *{at} = {start}, *{end} = {at} + {bound}; {at} != {end}; ++{at})")
        };
        self.loop_body(head, |writer| writer.scope.scalars.push(format!("(*{at})")));
    }

    fn range_loop(&mut self) {
        let element = self.fresh("element");
        let head = format!("for (real& {element} : {})", self.random.pick(&self.scope.vectors));
        self.loop_body(head, |writer| writer.scope.scalars.push(element));
    }

    fn loop_body(&mut self, head: String, declare_variable: impl FnOnce(&mut Self)) {
        self.block(head, |writer| {
            writer.scope.loop_depth += 1;
            writer.scope.kept_by_break = Some(writer.scope.releases.len());
            writer.scope.kept_by_continue = writer.scope.kept_by_break;
            declare_variable(writer);
            writer.few_statements();
            if writer.random.one_in(4) {
                writer.jump();
                writer.statement();
            }
            if !writer.scope.copies.is_empty() && writer.random.one_in(2) {
                writer.bulk_copy();
            }
            if !writer.scope.cursors.is_empty() && writer.random.one_in(2) {
                writer.cursor_move();
            }
        });
    }
}
