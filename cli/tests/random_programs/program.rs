//! One random program: a namespace with a global `carry`, some callees, and the entry
//! `real f(real a, real b, [const] real* x, const real* data, int n)`.

use crate::random::Random;
use crate::writer::{Array, Callees, Procedure, SIZE, Scope, Writer};

pub struct Program {
    pub seed: u64,
    pub namespace: String,
    /// The function for forward mode, which has the slopes of `f` and leaves `x` alone.
    pub forward_entry: &'static str,
    pub text: String,
}

impl Program {
    pub fn generate(seed: u64) -> Self {
        let random = Random::new(seed);
        let mut builder = Builder {
            uses_global: random.one_in(3),
            random,
            callees: Callees::default(),
            text: String::new(),
        };
        for _ in 0..builder.random.between(0, 2) {
            builder.pure_function();
        }
        for _ in 0..builder.random.between(0, 2) {
            builder.procedure();
        }
        let writes_x = builder.random.one_in(4);
        builder.entry(writes_x);
        let forward_entry = if writes_x { builder.entry_on_copy() } else { "f" };

        let namespace = format!("seed{seed}");
        let text = format!("namespace {namespace} {{\n\nreal carry;\n\n{}}}\n\n", builder.text);
        Self { seed, namespace, forward_entry, text }
    }
}

struct Builder {
    random: Random,
    callees: Callees,
    uses_global: bool,
    text: String,
}

impl Builder {
    fn pure_function(&mut self) {
        let name = format!("formula{}", self.callees.pure.len());
        let writer = Writer::new(&self.random, &self.callees, self.scope(&["u", "v"], Vec::new()));
        self.text += &format!("real {name}(real u, real v) {{ return {}; }}\n\n", writer.value());
        self.callees.pure.push(name);
    }

    fn procedure(&mut self) {
        let name = format!("step{}", self.callees.procedures.len());
        let (returns_value, recursive) = (!self.random.one_in(3), self.random.one_in(3));
        let arrays = vec![Array::new("out", true), Array::new("in", false)];
        let mut writer = Writer::new(&self.random, &self.callees, self.scope(&["u", "r", "s"], arrays));
        writer.returns_value = returns_value;
        // Small bodies are inlined, and large ones get a forward pass and a pullback.
        let size = *self.random.pick(&[1, 2, 6]);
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

    fn entry(&mut self, writes_x: bool) {
        let mut scope = self.scope(&["a", "b"], vec![Array::new("x", writes_x), Array::new("data", false)]);
        scope.constants.push("data[1]".into());
        let mut writer = Writer::new(&self.random, &self.callees, scope);
        writer.deepest_loop = 3;
        writer.budget = self.random.between(6, 18);
        writer.stack_array();
        writer.declaration();
        while writer.budget > 0 {
            writer.statement();
        }
        if !self.callees.procedures.is_empty() {
            writer.call();
        }
        writer.conclude();

        let qualifier = if writes_x { "" } else { "const " };
        let parameters = format!("real a, real b, {qualifier}real* x, const real* data, int n");
        self.text += &format!("real f({parameters}) {{\n{}}}\n\n", writer.finish());
    }

    /// Forward mode takes no tangent for `x`, so what `f` writes there needs local storage.
    fn entry_on_copy(&mut self) -> &'static str {
        self.text += &format!(
            "real f_on_copy(real a, real b, const real* x, const real* data, int n) {{
  real copy[{SIZE}];
  std::memcpy(copy, x, sizeof copy);
  return f(a, b, copy, data, n);
}}\n\n"
        );
        "f_on_copy"
    }

    fn scope(&self, parameters: &[&str], arrays: Vec<Array>) -> Scope {
        let global = self.uses_global.then_some("carry");
        let scalars = parameters.iter().copied().chain(global).map(String::from).collect();
        Scope { scalars, arrays, ..Scope::default() }
    }
}
