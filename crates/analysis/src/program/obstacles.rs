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

/// Those of functions that it can reach only by their symbols.
pub fn statics_of(module: &Module, function: &Function) -> Vec<GlobalId> {
    let mut found = Vec::new();
    function.body.for_each_use(&mut |value| {
        if let Some(&Const::Global(id)) = function.values.constant(value) {
            found.extend(matches!(module.globals[id].access, GlobalAccess::Static { .. }).then_some(id));
        }
    });
    found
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
                found = self.in_hidden_callee(module, functions, inst).or_else(|| {
                    let (what, help) = in_inst(module, &function.values, inst)?;
                    Some(Obstacle { pos: inst.pos.clone(), what, help, undefined: None })
                });
            }
        });
        let pos = Pos::at(module.declarations[function.origin].at);
        if let Some(obstacle) =
            found.or_else(|| returned().map(|(what, help)| Obstacle { pos, what, help, undefined: None }))
        {
            self.0.insert(id, obstacle);
        }
    }

    /// A callee that has no name must be copied too.
    fn in_hidden_callee(&self, module: &Module, functions: &Functions, call: &Inst) -> Option<Obstacle> {
        let id = match call.op {
            Op::CallOriginal(callee) | Op::CallVirtual(callee) => callee,
            Op::Call(callee) => functions[callee].origin,
            _ => return None,
        };
        let callee = Some(&module.declarations[id]).filter(|own| own.syntax == CallSyntax::Unreachable)?;
        let inner = match (call.op, &callee.body) {
            (Op::Call(callee), _) => self.of(callee)?.clone(),
            (_, Err(Missing::Construct { what, at })) => {
                let help = match callee.system {
                    true => {
                        "move this use of the library out of the differentiated code, or write a custom derivative for the function that calls it"
                    }
                    false => {
                        "write the function without that, or make it a public one whose types have names"
                    }
                };
                Obstacle { pos: Pos::at(*at), what: what.clone(), help, undefined: None }
            }
            _ => {
                return Some(Obstacle {
                    pos: call.pos.clone(),
                    what: format!(
                        "`{}`, which no source defines, and which is private or takes a type that has no name",
                        callee.qualified_name
                    ),
                    help: "give gradsmith the source that defines it, or move the call out of the differentiated code",
                    undefined: crate::refusal::undefined_symbol(callee),
                });
            }
        };
        Some(Obstacle { pos: inner.pos.inlined_at(id, &call.pos), ..inner })
    }
}

fn in_inst(module: &Module, values: &Values, inst: &Inst) -> Option<(String, &'static str)> {
    let is_unnamed = |value: &Value| {
        let ty = values.ty(*value);
        ty.is_pointer() && module.types.record(ty.pointee()).is_some_and(|record| record.spelling.is_none())
    };
    match inst.op {
        Op::CallIndirect(signature) if passes_unnamed_object(module, &module.declarations[signature]) => {
            Some((
                "a function pointer that takes or returns an unnamed class by value".into(),
                "pass the class by pointer",
            ))
        }
        Op::Throw { object: true } if inst.args.iter().any(is_unnamed) => {
            Some(("a local or private class".into(), "declare the class in a namespace"))
        }
        _ => inst
            .args
            .iter()
            .chain(inst.blocks.iter().flat_map(|block| &block.yields))
            .find_map(|&value| in_value(module, values, value)),
    }
}

fn passes_unnamed_object(module: &Module, signature: &Declaration) -> bool {
    // A call of an unknown member is never made.
    signature.pointer != Ty::VOID.pointer()
        && module.types.sources_naming(signature.pointer).all(|source| source != signature.source)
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
                    "make the variable public, or remove its `static` and declare it `extern`, or pass it as a parameter",
                )
            })
        }
        _ => None,
    }
}
