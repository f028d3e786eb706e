//! Finds the functions that generated code cannot hold a copy of, because they name what only they can name, or
//! depend on choices of the compiler's.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub pos: Pos,
    /// Completes "it uses ...".
    pub what: String,
    pub help: &'static str,
    /// The symbol of a function whose definition may remove it.
    pub undefined: Option<String>,
}

#[derive(Default)]
pub struct Obstacles(FxHashMap<FuncId, Obstacle>);

impl Obstacles {
    pub fn find(module: &Module, functions: &Functions, callees_first: &[FuncId]) -> Obstacles {
        let mut obstacles = Obstacles::default();
        // With recursion, what is found for one function can change the answer for an earlier one.
        loop {
            let before = obstacles.0.len();
            callees_first.iter().for_each(|&id| obstacles.examine(module, functions, id));
            if obstacles.0.len() == before {
                return obstacles;
            }
        }
    }

    pub fn of(&self, id: FuncId) -> Option<&Obstacle> {
        self.0.get(&id)
    }

    pub fn examine(&mut self, module: &Module, functions: &Functions, id: FuncId) {
        let function = &functions[id];
        let returned =
            || function.body.yields.iter().find_map(|&value| in_value(module, &function.values, value));
        let mut found = module.declarations[function.origin].order_conflict.as_ref().map(|conflict| Obstacle {
            pos: Pos::at(conflict.at),
            what: "operands of which one may change what another uses, in an order that the compiler chooses".into(),
            help: "compute each operand in a statement of its own",
            undefined: conflict.undefined.clone(),
        });
        function.body.walk(&mut |inst| {
            if found.is_none() {
                found = self
                    .in_inst(module, functions, &function.values, inst)
                    .map(|(what, help)| Obstacle { pos: inst.pos.clone(), what, help, undefined: None });
            }
        });
        let pos = Pos::at(module.declarations[function.origin].at);
        if let Some(obstacle) =
            found.or_else(|| returned().map(|(what, help)| Obstacle { pos, what, help, undefined: None }))
        {
            self.0.insert(id, obstacle);
        }
    }

    fn in_inst(
        &self,
        module: &Module,
        functions: &Functions,
        values: &Values,
        inst: &Inst,
    ) -> Option<(String, &'static str)> {
        let is_hidden = |callee: DeclId| module.declarations[callee].syntax == CallSyntax::Unreachable;
        let is_unnamed = |value: &Value| {
            let ty = values.ty(*value);
            ty.is_pointer()
                && module.types.record(ty.pointee()).is_some_and(|record| record.spelling.is_none())
        };
        let hidden_call = |callee: DeclId| {
            let declaration = &module.declarations[callee];
            let reason = match &declaration.body {
                Err(Missing::Construct { what, .. }) => format!("uses {what}"),
                _ => "cannot be copied".into(),
            };
            let what =
                format!("`{}`, which {reason} and cannot be named from outside", declaration.qualified_name);
            let help = match declaration.system {
                true => {
                    "move this use of the library out of the differentiated code; for threads, use OpenMP"
                }
                false => {
                    "make that a public function with types that have names, or move the call out of the differentiated code"
                }
            };
            Some((what, help))
        };
        match inst.op {
            Op::CallOriginal(callee) | Op::CallVirtual(callee) if is_hidden(callee) => hidden_call(callee),
            Op::Call(callee) if is_hidden(functions[callee].origin) && self.of(callee).is_some() => {
                hidden_call(functions[callee].origin)
            }
            Op::CallIndirect(signature) if passes_unnamed_object(module, &module.declarations[signature]) => {
                Some((
                    "a function pointer that takes or returns an unnamed class by value".into(),
                    "pass the class by pointer",
                ))
            }
            Op::Throw { object: true } | Op::VirtualBase
                if inst.args.iter().chain(&inst.results).any(is_unnamed) =>
            {
                Some(("a local or private class".into(), "declare the class in a namespace"))
            }
            _ => inst
                .args
                .iter()
                .chain(inst.blocks.iter().flat_map(|block| &block.yields))
                .find_map(|&value| in_value(module, values, value)),
        }
    }
}

fn passes_unnamed_object(module: &Module, signature: &Declaration) -> bool {
    module.types.sources_naming(signature.pointer).all(|source| source != signature.source)
        && signature.all_parameters().iter().any(|parameter| parameter.passing == Passing::Object)
}

fn in_value(module: &Module, values: &Values, value: Value) -> Option<(String, &'static str)> {
    match values.constant(value)? {
        Const::Global(id) if module.globals[*id].access == GlobalAccess::Unreachable => {
            let global = &module.globals[*id];
            Some(if global.static_local {
                (
                    format!("the static local variable `{}`", global.name),
                    "move the variable to namespace scope, or pass it as a parameter",
                )
            } else {
                (
                    format!("the variable `{}`, which is private to its class or source", global.name),
                    "make the variable public, or remove its `static`, or pass it as a parameter",
                )
            })
        }
        _ => None,
    }
}
