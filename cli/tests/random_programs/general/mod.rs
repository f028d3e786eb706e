//! General programs: any statement in any other, on variables that alias in every way.

mod control;
mod declarations;
mod expressions;
mod heap;
mod library;
mod objects;
mod statements;
mod writer;

use writer::{Array, Callees, Procedure, SIZE, Scope, Style, Writer};

use crate::random::Random;

/// Some callees, and the function with this head.
pub fn write(random: &Random, head: &str, writes_x: bool) -> String {
    let mut builder =
        Builder { random, style: Style::new(random), callees: Callees::default(), text: String::new() };
    if builder.style.uses_global_array {
        builder.text += &format!("real shared[{SIZE}];\n\n");
    }
    for _ in 0..*random.pick(&[0, 0, 1, 2]) {
        builder.pure_function();
    }
    for _ in 0..*random.pick(&[0, 0, 0, 1, 1, 1, 2]) {
        builder.procedure();
    }
    builder.entry(head, writes_x);
    builder.text
}

struct Builder<'a> {
    random: &'a Random,
    style: Style,
    callees: Callees,
    text: String,
}

impl Builder<'_> {
    fn pure_function(&mut self) {
        let name = format!("formula{}", self.callees.pure.len());
        let value = self.writer(&["u", "v"], Vec::new()).value();
        self.text += &format!("real {name}(real u, real v) {{ return {value}; }}\n\n");
        self.callees.pure.push(name);
    }

    fn procedure(&mut self) {
        let name = format!("step{}", self.callees.procedures.len());
        let (returns_value, recursive) = (!self.random.one_in(3), self.random.one_in(3));
        let mut writer =
            self.writer(&["u", "r", "s"], vec![Array::new("out", true), Array::new("in", false)]);
        writer.returns_value = returns_value;
        // Small bodies are inlined, and large ones get a forward pass and a pullback.
        let size = *self.random.pick(&[1, 2, 2, 4]);
        writer.budget = size;
        writer.statements(size / 2);
        if recursive {
            let call = format!("{name}({}, depth - 1)", writer.procedure_arguments());
            let statement = if returns_value { format!("u = sin({call});") } else { format!("{call};") };
            writer.line(format!("if (depth > 0) {statement}"));
        }
        writer.statements(size - size / 2);
        writer.conclude();

        let result = if returns_value { "real" } else { "void" };
        let depth = if recursive { ", int depth" } else { "" };
        let parameters = format!("real u, real& r, real& s, real* out, const real* in, int n{depth}");
        self.text += &format!("{result} {name}({parameters}) {{\n{}}}\n\n", writer.finish());
        self.callees.procedures.push(Procedure { name, returns_value, recursive });
    }

    fn entry(&mut self, head: &str, writes_x: bool) {
        let mut writer = self.writer(&["a", "b"], vec![Array::new("x", writes_x), Array::new("data", false)]);
        if self.style.uses_global_array {
            writer.line(format!("for (int e = 0; e < {SIZE}; ++e) shared[e] = x[e] * data[e];"));
        }
        writer.scope.constants.push("data[1]".into());
        writer.deepest_loop = 3;
        writer.budget =
            if self.random.one_in(12) { self.random.between(12, 24) } else { self.random.between(3, 9) };
        if !writes_x {
            writer.stack_array();
        }
        writer.declaration();
        for procedure in &self.callees.procedures {
            writer.statement();
            writer.call(procedure);
        }
        while writer.budget > 0 {
            writer.statement();
        }
        writer.conclude();
        self.text += &format!("{head} {{\n{}}}\n", writer.finish());
    }

    fn writer(&self, parameters: &[&str], mut arrays: Vec<Array>) -> Writer<'_> {
        if self.style.uses_global_array && !arrays.is_empty() {
            arrays.push(Array::new("shared", true));
        }
        let global = self.style.uses_global.then_some("carry");
        let scalars = parameters.iter().copied().chain(global).map(String::from).collect();
        Writer::new(self.random, self.style, &self.callees, Scope { scalars, arrays, ..Scope::default() })
    }
}
