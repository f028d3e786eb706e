//! The answers of the analyses, on functions written as IR text.

mod aliasing;
mod escape;
mod footprints;
mod linear;
mod requests;

use gradsmith_ir::*;

/// Some IR, whose function `@f` is the one in question.
struct Sample {
    module: Module,
    functions: Functions,
    id: FuncId,
}

impl Sample {
    fn new(text: &str) -> Sample {
        let parsed = parse("sample.ir", text).unwrap_or_else(|error| panic!("{error:?}"));
        let id = parsed.function("f").expect("there is a function `@f`");
        Sample { module: parsed.module, functions: parsed.functions, id }
    }

    fn function(&self) -> &Function {
        &self.functions[self.id]
    }

    fn value(&self, name: &str) -> Value {
        let values = &self.function().values;
        let is_it = |&value: &Value| values.name(value).is_some_and(|own| &**own == name);
        values.all().find(is_it).unwrap_or_else(|| panic!("there is no `%{name}`"))
    }

    /// The first instruction with this operation and this first argument.
    fn inst(&self, op: Op, argument: &str) -> &Inst {
        let (argument, mut found) = (self.value(argument), None);
        self.function().body.walk(&mut |inst| {
            found = found.or((inst.op == op && inst.args[0] == argument).then_some(inst));
        });
        found.expect("there is such an instruction")
    }
}
