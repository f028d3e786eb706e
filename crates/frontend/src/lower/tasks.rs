//! The user's own threads, which run as tasks in a team, and their mutexes.

use gradsmith_ir::*;

use super::Lowerer;

/// What it does to the one lock that stands for all.
fn mutex_step(function: &Declaration) -> Option<SyncOp> {
    match function.name.trim_start_matches("__gthrw_") {
        "pthread_mutex_lock" if function.standard => Some(SyncOp::Lock { is_atomic: false }),
        "pthread_mutex_unlock" if function.standard => Some(SyncOp::Unlock),
        _ => None,
    }
}

pub(super) fn note_own_threads(module: &mut Module) {
    module.starts_threads =
        module.declarations.values().any(|own| own.qualified_name == "gradsmith::team::this_thread");
    for function in module.declarations.values_mut().filter(|_| module.starts_threads) {
        if mutex_step(function).is_some() {
            (function.effect, function.part) = (Effect::Draws, Some(Part::Routine { owns: false }));
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn in_team(&mut self, threads: Value, function: Value, argument: Value) {
        let Some(&Const::Function(callee)) = self.b.values.constant(function) else {
            unreachable!("the stand-in names it")
        };
        // What a derivative reports to is made for one thread.
        let (op, args) = match self.hooks.finish {
            Some(_) => (Op::counted(false), vec![self.b.int(Ty::INT, 0), threads]),
            None => (Op::Team, vec![threads]),
        };
        let thread = self.b.values.add(Ty::INT, Some("thread".into()));
        self.b.open_for(op);
        self.emit_call(Op::CallOriginal, callee, vec![argument, thread]);
        let body = self.b.close(vec![thread], Vec::new());
        self.b.inst(op, &args, &[], vec![body]);
    }

    /// The user's mutex is locked too, as other code may use it.
    pub(super) fn use_of_mutex(&mut self, function: DeclId, args: &[Value]) -> Option<Option<Value>> {
        let step =
            mutex_step(&self.b.module.declarations[function]).filter(|_| self.b.module.starts_threads)?;
        (step != SyncOp::Unlock).then(|| self.b.effect(Op::Sync(step), &[]));
        let status = self.emit_call(Op::CallOriginal, function, args.to_vec());
        (step == SyncOp::Unlock).then(|| self.b.effect(Op::Sync(step), &[]));
        Some(status)
    }
}

/// A task starts only when it is joined, so nothing else may wait for it.
pub(super) fn conflict_with_tasks(module: &Module, id: DeclId, function: &Function) -> Option<Missing> {
    let mut conflict = None;
    function.body.walk(&mut |inst| {
        let what = match inst.op {
            Op::Team if module.declarations[id].part.is_none() => {
                "OpenMP together with `std::thread` or `std::async`"
            }
            Op::CallOriginal(callee)
                if module
                    .declarations
                    .get(callee)
                    .is_some_and(|own| own.effect == Effect::Waits && !own.name.starts_with("__")) =>
            {
                "threads that wait for each other, other than by `join` or `get`"
            }
            _ => return,
        };
        conflict.get_or_insert(Missing::Construct { what: what.into(), at: inst.pos.spot });
    });
    conflict
}
