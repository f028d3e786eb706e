//! General programs: any statement in any other, on variables that alias in every way.

mod bulk;
mod control;
mod declarations;
mod expressions;
mod heap;
mod library;
mod objects;
mod statements;
mod writer;

use bulk::Twins;
use writer::{Array, Callees, Procedure, SIZE, Scope, Style, Writer};

use crate::program::Plan;
use crate::random::Random;
use crate::requests::Passing;

/// The types of a procedure's parameter `items`.
const CONTAINER_PARAMETERS: [&str; 5] = [
    "std::vector<real>&",
    "const std::vector<real>&",
    "std::vector<real>",
    "std::array<real, 6>&",
    "std::array<real, 6>",
];

/// Some globals and callees, and `f`.
pub fn write(random: &Random, plan: Plan) -> String {
    let style = Style::new(random, plan);
    let global_twins = style.uses_global_twins.then(|| Twins::draw(random, "global_mesh"));
    let globals = global_twins.iter().flat_map(|twins| &twins.declarations);
    let text = globals.map(|declaration| format!("{declaration};\n\n")).collect();
    let mut builder = Builder { random, style, callees: Callees::default(), global_twins, text };
    if builder.style.uses_global_array {
        builder.text += &format!("real shared[{SIZE}];\n\n");
    }
    for _ in 0..*random.pick(&[0, 0, 1, 2]) {
        builder.pure_function();
    }
    for _ in 0..*random.pick(&[0, 0, 0, 1, 1, 1, 2][if plan.needs_callee { 3.. } else { 0.. }]) {
        builder.procedure();
    }
    builder.entry();
    builder.text
}

struct Builder<'a> {
    random: &'a Random,
    style: Style,
    callees: Callees,
    global_twins: Option<Twins>,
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
        let container = self.random.one_in(8).then(|| *self.random.pick(&CONTAINER_PARAMETERS));
        let items = |ty: &str| Array { writable: !ty.starts_with("const"), ..Array::container("items") };
        writer.scope.arrays.extend(container.map(items));
        if let Some(twins) = &self.global_twins {
            twins.enter(&mut writer.scope);
        }
        // Small bodies are inlined, and large ones get a forward pass and a pullback.
        let size = *self.random.pick(&[1, 2, 2, 4]);
        writer.budget = size;
        writer.statements(size / 2);
        if recursive {
            let items = if container.is_some() { ", items" } else { "" };
            let call = format!("{name}({}{items}, depth - 1)", writer.procedure_arguments());
            let statement = if returns_value { format!("u = sin({call});") } else { format!("{call};") };
            writer.line(format!("if (depth > 0) {statement}"));
        }
        writer.statements(size - size / 2);
        writer.conclude();

        let result = if returns_value { "real" } else { "void" };
        let depth = if recursive { ", int depth" } else { "" };
        let items = container.map_or(String::new(), |ty| format!(", {ty} items"));
        let parameters = format!("real u, real& r, real& s, real* out, const real* in, int n{items}{depth}");
        self.text += &format!("{result} {name}({parameters}) {{\n{}}}\n\n", writer.finish());
        self.callees.procedures.push(Procedure { name, returns_value, container, recursive });
    }

    fn entry(&mut self) {
        let plan = self.style.plan;
        let x = if plan.passing == Passing::Pointer { Array::new("x", true) } else { Array::container("x") };
        let arrays = vec![Array { writable: plan.writes_x, ..x }, Array::new("data", false)];
        let mut writer = self.writer(&["a", "b"], arrays);
        if self.style.uses_global_array {
            writer.line(format!("for (int e = 0; e < {SIZE}; ++e) shared[e] = x[e] * data[e];"));
        }
        writer.scope.constants.push("data[1]".into());
        writer.deepest_loop = 3;
        writer.budget = match plan.second {
            // Its code is several times as long as a gradient's.
            Some(_) => self.random.between(2, 5),
            None if self.random.one_in(16) => self.random.between(12, 24),
            None => self.random.between(3, 8),
        };
        if !plan.writes_x {
            writer.stack_array();
        }
        match &self.global_twins {
            Some(twins) => writer.global_twins(twins),
            None if plan.has_bulk_copies => writer.local_twins(),
            None => writer.declaration(),
        }
        if plan.calls_vendor {
            writer.vendor_call();
        }
        if plan.has_checkpoints {
            writer.counted_loop(true);
        }
        for procedure in &self.callees.procedures {
            writer.statement();
            writer.call(procedure);
        }
        while writer.budget > 0 {
            writer.statement();
        }
        writer.conclude();
        self.text += &format!("{} {{\n{}}}\n", plan.head("f"), writer.finish());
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
