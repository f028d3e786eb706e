//! Writes the destructors that run if an exception passes.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::function::Writer;
use crate::regions::Scope;

/// The guards of one block that have a destructor to run.
#[derive(Default)]
pub(crate) struct Guards<'a>(FxHashMap<Value, Guard<'a>>);

struct Guard<'a> {
    destructor: &'a Block,
    dismissed_at: usize,
}

impl<'a> Guards<'a> {
    pub fn find(block: &'a Block) -> Guards<'a> {
        let (mut guards, mut branches) = (Guards::default(), FxHashMap::default());
        for (at, inst) in block.insts.iter().enumerate() {
            if inst.op == Op::If && inst.results.is_empty() {
                branches.insert(inst.args[0], &inst.blocks[0]);
            } else if inst.op == Op::Dismiss
                && let Some(destructor) = branches.get(&inst.args[0])
            {
                guards.0.insert(inst.args[0], Guard { destructor, dismissed_at: at });
            }
        }
        guards
    }

    fn uses(&self, guard: Value, watched: Value) -> bool {
        let is_user = |inst: &Inst| inst.op.is_call() && inst.args.contains(&watched);
        self.0.get(&guard).is_some_and(|guard| guard.destructor.any(is_user))
    }

    /// Each destructor, and the last position at which it may run.
    pub fn spans(&self) -> impl Iterator<Item = (&'a Block, usize)> {
        self.0.values().map(|guard| (guard.destructor, guard.dismissed_at))
    }
}

impl<'a> Writer<'a> {
    /// Returns whether the instruction is part of a guard, and so has been written.
    pub fn guard(&mut self, inst: &'a Inst, guards: &Guards<'a>) -> bool {
        match (inst.op, inst.args.first().and_then(|arg| guards.0.get(arg))) {
            (Op::Guard, _) => {
                // The compiler would warn of a variable that only the guard names.
                for &watched in inst.args.iter().filter(|&&watched| !guards.uses(inst.result(), watched)) {
                    self.lines.push(format!("gradsmith::ignore({});", self.expr(watched).text));
                }
                self.exprs.insert(inst.result(), self.speller.constant(&Const::Int(0), Ty::BOOL));
            }
            (Op::If, Some(guard)) => {
                let (name, scope) = (self.names.declare(Some("guard")), self.names.open_scope());
                self.lines.push(format!("auto {name} = gradsmith::on_exception([&] {{"));
                self.statements(guard.destructor, &mut Scope::default());
                self.lines.push("});".into());
                self.names.close_scope(scope);
                self.guard_names.insert(inst.args[0], name);
            }
            (Op::Dismiss, Some(_)) => {
                self.lines.push(format!("{}.dismiss();", self.guard_names[&inst.args[0]]))
            }
            (Op::Dismiss, None) => {}
            _ => return false,
        }
        true
    }
}
