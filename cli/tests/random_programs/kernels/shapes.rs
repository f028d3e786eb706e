//! The loops that each speed pass looks for, and near misses that it must leave alone.

use super::Writer;

impl Writer<'_> {
    /// For snapshots. The array that it writes may be the one that it reads, or overlap it.
    pub(super) fn stencil(&mut self) {
        let (from, to) = (self.array(), self.array());
        let is_grid = self.random.one_in(3);
        let (centre, steps) = if is_grid { ("j * n + i", ["1", "n"]) } else { ("i", ["1", "2"]) };
        let neighbour =
            || format!("{from}[{centre} {} {}]", self.random.pick(&["+", "-"]), self.random.pick(&steps));
        let update = format!(
            "{to}[{centre}] = 0.5 * {from}[{centre}] + 0.4 * sin({} * {from}[{centre} + 1] - {});",
            neighbour(),
            neighbour()
        );
        if is_grid {
            let columns = self.random.pick(&["n - 1", "n - 1", "n", "j + 1"]);
            self.block("for (int j = 1; j < n; j++)", |writer| {
                writer.line(format!("for (int i = 1; i < {columns}; i++) {update}"));
            });
        } else {
            self.line(format!("{} {update}", self.header()));
        }
        if from != to && !self.random.one_in(3) {
            self.line(format!("for (int i = 2; i < m; i++) {from}[i] = {to}[i];"));
        }
    }

    /// For extremes.
    pub(super) fn search(&mut self) {
        let (array, element) = (self.array(), self.element());
        let start = self.random.pick(&[format!("{array}[2]").as_str(), "-9", "0.8 * a", "s"]).to_string();
        let update = match self.random.below(6) {
            0 => format!("best = std::max(best, {element});"),
            1 => format!("best = {element} < best ? {element} : best;"),
            2 => format!("if ({} > best + 0.0113) best = {element};", self.element()),
            3 => format!("if (best <= {element}) best = {element};"),
            _ => format!("if ({element} > best) best = {element};"),
        };
        self.block("", |writer| {
            writer.line(format!("real best = {start};"));
            writer.block(writer.header(), |writer| {
                writer.line(update);
                match writer.random.below(8) {
                    0 => writer.line("total += 0.1 * best;"),
                    1 => writer.statement(),
                    _ => {}
                }
            });
            match writer.random.below(3) {
                0 => writer
                    .line(format!("for (int i = 2; i < m; i++) {array}[i] = 0.5 * ({array}[i] - best);")),
                1 => writer.line("t = 0.5 * t + sin(best);"),
                _ => writer.line("total += best * b;"),
            }
        });
    }

    /// For rewinding: a square of `n + 1` rows, whose elements are read more often than written.
    pub(super) fn factorisation(&mut self) {
        let matrix = self.array();
        let other = if self.random.one_in(3) { self.array() } else { matrix };
        let at = |array: &str, row: &str, column: &str| format!("{array}[{row} * (n + 1) + {column}]");
        let (own, diagonal) = (at(matrix, "i", "j"), at(matrix, "j", "j"));
        let product = format!("{} * {}", at(matrix, "i", "k"), at(other, "j", "k"));
        let (columns, terms) = (self.random.pick(&["i + 1", "n + 1"]), self.random.pick(&["j", "j", "n"]));
        let store = match self.random.below(3) {
            0 => format!("{own} = tanh(sum);"),
            1 => format!("{own} = sum / (2 + square({diagonal}));"),
            _ => format!("{own} = i == j ? sqrt(1 + square(sum)) : sin(sum * {diagonal});"),
        };
        let in_place = self.random.one_in(5);
        self.block("for (int i = 0; i <= n; i++)", |writer| {
            writer.block(format!("for (int j = 0; j < {columns}; j++)"), |writer| {
                if in_place {
                    return writer
                        .line(format!("for (int k = 0; k < {terms}; k++) {own} -= 0.2 * sin({product});"));
                }
                writer.line(format!("real sum = {own};"));
                writer.line(format!("for (int k = 0; k < {terms}; k++) sum -= 0.3 * {product};"));
                // What is loaded before the store may be needed after it.
                let keeps_old = writer.random.one_in(3);
                writer.line(if keeps_old { format!("const real old = {own};") } else { String::new() });
                writer.line(store);
                writer.line(if keeps_old { "total += 0.1 * old * sum;" } else { "" });
            });
        });
    }

    /// For replay. The scratch may last from iteration to iteration, and be filled only in part or read afterwards.
    pub(super) fn independent_terms(&mut self) {
        let declaration =
            *self.random.pick(&["real work[6] = {};", "real work[6] = {};", "std::vector<real> work(n);"]);
        let whole = if declaration.contains("vector") { "n" } else { "6" };
        let (is_shared, filled) =
            (!self.random.one_in(3), *self.random.pick(&[whole, whole, whole, "n - 1"]));
        let operator = if self.random.one_in(6) { "+= 0.1 *" } else { "=" };
        let fill = format!(
            "for (int j = 0; j < {filled}; j++) work[j] {operator} {}[i + j] * {};",
            self.input(),
            self.value(1)
        );
        let term = match self.random.below(3) {
            0 => format!("for (int j = 1; j < {whole}; j++) total += 0.1 * work[j] * work[j - 1];"),
            1 => format!(
                "for (int j = 0; j < {whole}; j++) for (int k = 0; k < j; k++) t += 0.02 * work[j] * work[k];"
            ),
            _ => "total += 0.1 * sin(work[i % 3]) * work[1];".into(),
        };
        let steps = if self.random.one_in(6) { [term, fill] } else { [fill, term] };
        self.block("", |writer| {
            writer.line(if is_shared { declaration } else { "" });
            writer.block(writer.header(), |writer| {
                writer.line(if is_shared { "" } else { declaration });
                writer.line(steps.join("\n"));
            });
            if is_shared && writer.random.one_in(6) {
                writer.line("s += 0.1 * work[1] * a;");
            }
        });
    }

    /// For lanes in batches: much arithmetic on scattered elements.
    pub(super) fn gather_and_scatter(&mut self) {
        let (from, to) = (self.input(), self.array());
        let (one, other) = (self.scattered("i"), self.scattered("i"));
        let force = self.formula(2, &|| self.random.pick(&["y", "z", "y", "z", "a"]).to_string());
        self.block(self.header(), |writer| {
            writer.line(format!("const real y = {from}[{one}], z = {}[{other}];", writer.input()));
            writer.line(format!("const real force = 0.1 * tanh(y - z) * {force};"));
            writer.line(match writer.random.below(4) {
                0 => format!("{to}[{one}] += force;"),
                1 => format!("{to}[m + i] = force;"),
                2 => "if (y > z + 0.0137) total += force;".into(),
                _ => "total += force;".into(),
            });
        });
    }
}
