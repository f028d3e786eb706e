//! Random numerical kernels: nests of loops over a few arrays, shaped to tempt each speed pass, and often overlapping
//! in a way that forbids it.

mod expressions;
mod nests;
mod recursions;
mod shapes;
mod time_loops;

use crate::program::Plan;
use crate::random::Random;
use crate::requests::Passing;
use crate::vendor;

/// Some globals and callees, and `f`.
pub fn write(random: &Random, plan: Plan) -> String {
    let mut writer = Writer {
        random,
        plan,
        is_long: random.one_in(6),
        arrays: Vec::new(),
        callees: String::new(),
        lines: Vec::new(),
        releases: Vec::new(),
    };
    writer.declare_arrays();
    if plan.has_bulk_copies {
        writer.relaxation();
    }
    if plan.has_checkpoints {
        writer.pulse();
    }
    // Those two count as phases, but only the others go in a callee.
    let written = usize::from(plan.has_bulk_copies) + usize::from(plan.has_checkpoints);
    // A second derivative's code is several times as long as a gradient's.
    let wanted: usize = if plan.second.is_some() { 1 } else { *random.pick(&[1, 1, 1, 2, 2, 3]) };
    let phases = wanted.saturating_sub(written).max(plan.needs_callee.into());
    for phase in 0..phases {
        let is_in_callee = plan.needs_callee && phase == 0 || random.one_in(5);
        if is_in_callee { writer.phase_in_callee() } else { writer.phase() }
    }
    if plan.calls_vendor {
        writer.block(writer.header(), Writer::vendor_call);
    }
    writer.conclude();

    let (callees, body) = (&writer.callees, indented(&writer.lines));
    if plan.passing == Passing::Pointer {
        return format!("{callees}{} {{\n{body}}}\n", plan.head("f"));
    }
    let (kernel, entry) = (Plan { passing: Passing::Pointer, ..plan }.head("kernel"), plan.head("f"));
    format!("{callees}{kernel} {{\n{body}}}\n\n{entry} {{\n  return kernel(a, b, x.data(), data, n);\n}}\n")
}

/// Each array has `2 * m + 8` elements, and the variables `s`, `t` and `total` are always there.
struct Writer<'a> {
    random: &'a Random,
    plan: Plan,
    /// `m` is from 54 to 90, which takes lanes past one batch, rather than from 14 to 23.
    is_long: bool,
    /// Those that may be written. `near` overlaps another.
    arrays: Vec<&'static str>,
    callees: String,
    lines: Vec<String>,
    releases: Vec<String>,
}

impl Writer<'_> {
    /// Takes several lines at once too.
    fn line(&mut self, text: impl AsRef<str>) {
        self.lines.extend(text.as_ref().lines().map(|line| line.trim().to_owned()));
    }

    fn block(&mut self, head: impl AsRef<str>, contents: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()));
        contents(self);
        self.line("}");
    }

    /// The most that `2 * m + 12` can be.
    fn capacity(&self) -> usize {
        if self.is_long { 192 } else { 58 }
    }

    fn declare_arrays(&mut self) {
        if self.random.one_in(6) {
            self.line("if (n < 0) return a;");
        }
        self.line(if self.is_long { "const int m = 12 * n + 18;" } else { "const int m = 3 * n + 5;" });
        self.line("real s = 0.1 * a, t = 0.2 * b, total = 0;");
        let starts =
            ["x[i] * (0.9 - 0.003 * i)", "x[i] * data[i] + 0.3 * b", "a * data[i]", "data[i]", "x[i]"];
        let names = *self.random.pick(&[&["u"][..], &["u", "v"], &["u", "v"], &["u", "v"], &["u", "v", "p"]]);
        for &name in names {
            self.storage(name, "2 * m + 12");
        }
        self.block("for (int i = 0; i < 2 * m + 12; i++)", |writer| {
            for name in names {
                writer.line(format!("{name}[i] = {};", writer.random.pick(&starts)));
            }
        });
        self.arrays.extend(names);
        if self.random.one_in(2) {
            let within =
                || format!("{} + {}", self.array(), self.random.pick(&["n % 4", "n % 4", "0", "1", "2"]));
            let near =
                if self.random.one_in(2) { within() } else { format!("n > 3 ? {} : {}", within(), within()) };
            self.line(format!("real* near = {near};"));
            self.arrays.push("near");
        }
        self.arrays.extend(self.plan.writes_x.then_some("x"));
    }

    /// Declares a pointer to as many elements, which may be uninitialised.
    fn storage(&mut self, name: &str, count: &str) {
        let declaration = match self.random.below(6) {
            0 => format!("std::vector<real> {name}_list({count});\nreal* {name} = {name}_list.data();"),
            1 | 2 => {
                self.releases.push(format!("delete[] {name}_block;"));
                format!("real *{name}_block = new real[{count}], *{name} = {name}_block;")
            }
            _ => format!("real {name}_cells[{}], *{name} = {name}_cells;", self.capacity()),
        };
        self.line(declaration);
    }

    /// Its arrays may be one and the same. Recursion keeps it from being inlined.
    fn phase_in_callee(&mut self) {
        let caller = std::mem::take(&mut self.lines);
        self.phase();
        let name = format!("stage{}", self.callees.matches("void stage").count());
        let own: Vec<&str> = self.arrays.iter().copied().filter(|&array| array != "x").collect();
        let call = |writer: &Self, depth: &str| {
            let pick = |&array| if writer.random.one_in(3) { *writer.random.pick(&own) } else { array };
            let arrays: Vec<&str> = own.iter().map(pick).collect();
            format!("{name}({}, x, data, a, b, s, t, total, n, m, {depth});", arrays.join(", "))
        };
        if !self.random.one_in(3) {
            self.line(format!("if (depth > 0) {}", call(self, "depth - 1")));
        }
        let body = indented(&std::mem::replace(&mut self.lines, caller));
        self.callees += &format!(
            "void {name}(real* {}, {}real* x, const real* data, real a, real b, real& s, real& t, real& total, int n, \
             int m, int depth) {{\n{body}}}\n\n",
            own.join(", real* "),
            if self.plan.writes_x { "" } else { "const " },
        );
        self.line(call(self, "n % 2"));
    }

    fn phase(&mut self) {
        let head = match self.random.below(7) {
            0 | 1 => "for (int step = 0; step < n - 1; step++)",
            2 => "for (int step = 1; step % 5 != n % 5; step += 2)",
            _ => return self.shape(),
        };
        self.maybe_checkpoints();
        self.block(head, |writer| {
            writer.shape();
            if writer.random.one_in(3) {
                writer.nest();
            }
            let (one, other) = (writer.array(), writer.array());
            if one != other && one != "x" && other != "x" {
                let aims = writer.random.one_in(4);
                writer.line(if aims {
                    format!("{one} = {other};")
                } else {
                    format!("std::swap({one}, {other});")
                });
            }
        });
    }

    fn shape(&mut self) {
        match self.random.below(14) {
            0 | 1 => self.stencil(),
            2..=4 => self.search(),
            5 | 6 if !self.is_long => self.factorisation(),
            7 | 8 if !self.is_long => self.independent_terms(),
            5..=8 => self.gather_and_scatter(),
            9 | 10 => self.recursion(),
            _ => self.nest(),
        }
    }

    fn vendor_call(&mut self) {
        let operands = [(); 2].map(|()| format!("sin({})", self.element()));
        self.line(vendor::statement(
            self.random,
            self.random.pick::<&str>(&["s", "t", &self.target()]),
            operands,
        ));
    }

    fn conclude(&mut self) {
        if !self.random.one_in(5) {
            let (one, other) = (format!("{}[i]", self.array()), self.element());
            self.line(format!("for (int i = 2; i < m + 2; i++) total += 0.1 * {one} * {other};"));
        }
        // A loop can be replayed only if the slopes do not depend on its sum.
        let result = if self.random.one_in(6) { "sin(total) + s * t" } else { "total + s - t" };
        self.lines.append(&mut self.releases);
        self.line(format!("return {result};"));
    }
}

fn indented(lines: &[String]) -> String {
    let (mut text, mut depth) = (String::new(), 1);
    for line in lines {
        depth -= usize::from(line == "}");
        text += &format!("{}{line}\n", "  ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
    }
    text
}
