//! Loops over time whose state is in arrays, for checkpoints and for copies of whole grids.

use super::Writer;

impl Writer<'_> {
    /// Each step makes one more cell depend on the inputs, most often in the caller's array.
    pub(super) fn pulse(&mut self) {
        let cells = if self.plan.writes_x && !self.random.one_in(4) { "x" } else { self.array() };
        let (before, speed) = (format!("{cells}[tick - 1]"), self.random.pick(&["a", "b", "(a + b)", "s"]));
        let source = self.formula(1, &|| self.random.pick(&[&before, "a", "b", "data[tick]"]).to_string());
        self.line("#pragma clad checkpoint loop");
        self.block("for (int tick = 1; tick < 2 * n + 1; tick++)", |writer| {
            writer.line(format!("{cells}[tick] = sin({speed} * {before} + {source});"));
            let term = format!("{speed} * {cells}[i] * {}[i]", writer.input());
            writer.line(format!("for (int i = 0; i < 14; i++) total += 0.05 * {term};"));
            if writer.random.one_in(4) {
                writer.nest();
            }
        });
    }

    /// A stencil on two grids, which are locals, members or globals.
    pub(super) fn relaxation(&mut self) {
        let (rows, columns) = (self.random.between(3, 6), self.random.between(3, 6));
        self.block("", |writer| {
            let [now, next] = writer.declare_grids(&format!("[{rows}][{columns}]"));
            let cells = |margin: usize| {
                let over = |i, extent| format!("for (int {i} = {margin}; {i} < {}; {i}++)", extent - margin);
                format!("{} {}", over("i", rows), over("j", columns))
            };
            let start = format!("{}[i * {columns} + j]", writer.input());
            writer.line(format!("{} {now}[i][j] = {next}[i][j] = {start};", cells(0)));
            let neighbours = ["[i - 1][j]", "[i + 1][j]", "[i][j - 1]", "[i][j + 1]"];
            let update = writer.formula(1, &|| format!("{now}{}", writer.random.pick(&neighbours)));
            let copy = match writer.random.below(5) {
                0 => format!(
                    "for (int i = 0; i < {rows}; i++) std::copy({next}[i], {next}[i] + {columns}, {now}[i]);"
                ),
                1 => format!("std::memmove({now} + 1, {next} + 1, {} * sizeof {now}[0]);", rows - 2),
                _ => format!("std::memcpy({now}, {next}, sizeof {now});"),
            };
            writer.maybe_checkpoints();
            writer.block("for (int tick = 1; tick < n; tick++)", |writer| {
                writer.line(format!("{} {next}[i][j] = 0.5 * ({now}[i][j] + b * {update});", cells(1)));
                writer.line(copy);
            });
            writer.line(format!("{} total += 0.1 * {now}[i][j] * {now}[1][1];", cells(0)));
        });
    }

    pub(super) fn maybe_checkpoints(&mut self) {
        if self.random.one_in(if self.plan.has_checkpoints { 2 } else { 4 }) {
            self.line("#pragma clad checkpoint loop");
        }
    }

    fn declare_grids(&mut self, extents: &str) -> [String; 2] {
        match self.random.below(4) {
            0 => {
                let names = ["global_mesh", "global_mesh_next"].map(String::from);
                self.callees.extend(names.iter().map(|name| format!("real {name}{extents};\n\n")));
                names
            }
            1 => {
                self.line(format!("Layers<real{extents}> mesh;"));
                ["mesh.now", "mesh.next"].map(String::from)
            }
            _ => {
                self.line(format!("real mesh{extents}, mesh_next{extents};"));
                ["mesh", "mesh_next"].map(String::from)
            }
        }
    }
}
