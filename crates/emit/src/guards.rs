//! Writes the destructors that run if an exception passes.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::function::Writer;
use crate::regions::Scope;

/// The destructor of each of the block's guards, and the last position at which it may run.
pub(crate) fn spans(block: &Block) -> impl Iterator<Item = (&Block, usize)> {
    let mut destructors = FxHashMap::default();
    block.insts.iter().enumerate().filter_map(move |(at, inst)| {
        destructors.extend((inst.op == Op::Guard).then(|| (inst.result(), &inst.blocks[0])));
        let dismissed = inst.args.first().filter(|_| inst.op == Op::Dismiss)?;
        Some((destructors[dismissed], at))
    })
}

impl<'a> Writer<'a> {
    pub fn guard(&mut self, inst: &'a Inst) {
        let destructor = &inst.blocks[0];
        let is_used = |watched| destructor.any(|inner| inner.op.is_call() && inner.args.contains(watched));
        // The compiler would warn of a variable that only the guard names.
        for &watched in inst.args.iter().filter(|watched| !is_used(watched)) {
            self.lines.push(format!("gradsmith::ignore({});", self.expr(watched).text));
        }
        self.exprs.insert(inst.result(), self.speller.constant(&Const::Int(0), Ty::BOOL));
        if destructor.insts.is_empty() {
            return;
        }
        let (name, scope) = (self.names.declare(Some("guard")), self.names.open_scope());
        self.lines.push(format!("auto {name} = gradsmith::on_exception([&] {{"));
        self.statements(destructor, &mut Scope::default());
        self.lines.push("});".into());
        self.names.close_scope(scope);
        self.guard_names.insert(inst.result(), name);
    }

    pub fn dismiss(&mut self, guard: Value) {
        self.lines.extend(self.guard_names.get(&guard).map(|name| format!("{name}.dismiss();")));
    }
}
