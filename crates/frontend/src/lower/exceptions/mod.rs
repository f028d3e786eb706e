//! Exceptions that the differentiated code catches become ordinary control flow, so that the work done before a throw
//! has its derivative.
//!
//! A `try` is lowered to an `If` on true, whose other block holds the handlers. Once all functions are there, `divert`
//! makes whatever may throw under it store the exception in a variable, and skip to its end.

mod catchers;
mod divert;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::guards::Trait;
use super::statements::Exits;
use super::{Lowered, Lowerer};
use crate::tree::{Expr, LocalIndex, Stmt};

pub(super) struct Try {
    /// The address of the number that stands for the exception. That is 0 while there is none.
    exception: Value,
    /// Why the handlers could not be lowered. That matters only if something may throw.
    fault: Option<Missing>,
}

/// By the id of its `If`.
pub(super) type Tries = FxHashMap<InstId, Try>;

/// A function of `gradsmith/throwing.h`.
fn of_runtime(name: &str, at: SpotId, source: SourceId, parameters: &[Ty], result: Ty) -> Declaration {
    let parameter = |&ty: &Ty| Parameter { name: String::new(), ty, passing: Passing::Value };
    let (name, parameters) = (format!("gradsmith::throwing::{name}"), parameters.iter().map(parameter));
    Declaration {
        system: true,
        standard: true,
        effect: Effect::Computes,
        syntax: CallSyntax::Free(name.clone()),
        ..Declaration::made_up(&name, at, source, parameters.collect(), parameter(&result))
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn try_statement(
        &mut self,
        body: &'a Stmt,
        exception: LocalIndex,
        handlers: &'a Stmt,
    ) -> Lowered<Exits> {
        let (exception, pos) = (self.local(exception)?, self.b.pos.clone());
        let (none, yes) = (self.b.int(Ty::LONG, 0), self.b.bool(true));
        self.b.store(exception, none);
        let (body, mut exits) = self.nested(std::slice::from_ref(body))?;
        let (handlers, fault) = match self.tentatively(|this| this.nested(std::slice::from_ref(handlers))) {
            Ok((handlers, own)) => {
                exits.include(&own);
                exits.always &= own.always;
                (handlers, None)
            }
            Err(fault) => (Block::default(), Some(fault)),
        };
        let inst = self.b.module.inst(Op::If, vec![yes], Vec::new(), pos);
        self.added.tries.insert(inst.id, Try { exception, fault });
        self.b.place(Inst { blocks: vec![body, handlers], ..inst });
        Ok(exits)
    }

    /// If it fails, lowering can go on from where it was.
    fn tentatively<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let (depth, scoped) = (self.b.depth(), std::mem::take(&mut self.scoped));
        let before = (self.exits, self.expression_depth, self.this, self.team, self.is_exact);
        let result = lower(self);
        while self.b.depth() > depth {
            self.b.close(Vec::new(), Vec::new());
        }
        self.temporaries.retain(|_| result.is_ok());
        (self.exits, self.expression_depth, self.this, self.team, self.is_exact) = before;
        self.scoped = scoped;
        result
    }

    /// The exception ends with the scope. If it `is_read`, the analyses must know that its memory goes too.
    pub(super) fn caught(&mut self, exception: LocalIndex, is_read: bool) -> Lowered<()> {
        let (address, any) = (self.local(exception)?, Ty::VOID.pointer());
        let (at, source) = (self.b.pos.spot, self.linked.with_unit(self.source_id));
        let mut object = self.b.int(any, 0);
        if is_read {
            let (id, _) = self.declare_made_up(of_runtime("object", at, source, &[Ty::LONG], any));
            let exception = self.b.load(address);
            object = self.b.value(Op::CallOriginal(id), &[exception], any);
        }
        let (release, _) = self.declare_made_up(Declaration {
            body: Err(Missing::Replaced(Rule::Constant)),
            never_throws: true,
            ..of_runtime("release", at, source, &[Ty::LONG.pointer(), any], Ty::VOID)
        });
        self.call_at_exit(release, address, object);
        Ok(())
    }

    pub(super) fn rethrow(&mut self, exception: &'a Expr) -> Lowered<()> {
        let (exception, source) = (self.value(exception)?, self.linked.with_unit(self.source_id));
        let rethrow = of_runtime("rethrow", self.b.pos.spot, source, &[Ty::LONG], Ty::VOID);
        let (id, _) = self.declare_made_up(Declaration { never_returns: true, ..rethrow });
        self.b.effect(Op::CallOriginal(id), &[exception]);
        Ok(())
    }
}

fn may_throw(module: &Module, function: &Function, inst: &Inst) -> bool {
    module.may_throw(inst, &function.values) || matches!(inst.op, Op::Math(math) if math.may_throw())
}

pub(super) fn follow(module: &mut Module, functions: &mut Functions, mut tries: Tries) {
    while !tries.is_empty() {
        let lets_out = |id: &FuncId| !module.declarations[functions[*id].origin].never_throws;
        let order = callees_first(functions, functions.keys());
        let throwing = Trait::find(functions, order.iter().copied().filter(lets_out), |function, inst| {
            may_throw(module, function, inst)
        });
        let (mut idle, mut faulty) = (Vec::new(), Vec::new());
        for (id, function) in &*functions {
            function.body.walk(&mut |inst| match tries.get(&inst.id) {
                Some(_) if !inst.blocks[0].insts.iter().any(|inner| throwing.is_in(function, inner)) => {
                    idle.push(inst.id)
                }
                Some(Try { fault: Some(fault), .. }) => faulty.push((id, inst.id, fault.clone())),
                _ => {}
            });
        }
        // The handlers of one may be all that throws under another.
        let throwing = throwing.into_functions();
        if !idle.is_empty() {
            for function in functions.values_mut() {
                function.body.walk_mut(&mut |inst| {
                    if idle.contains(&inst.id) {
                        inst.blocks[1].walk(&mut |inner| _ = tries.remove(&inner.id));
                        inst.blocks[1] = Block::default();
                        tries.remove(&inst.id);
                    }
                });
            }
        } else if faulty.is_empty() {
            return divert::all(module, functions, &tries, &throwing);
        } else {
            for (function, id, fault) in faulty {
                tries.remove(&id);
                keep_compiled(module, functions, function, fault);
            }
        }
    }
}

fn keep_compiled(module: &mut Module, functions: &mut Functions, id: FuncId, fault: Missing) {
    let origin = functions[id].origin;
    match &mut module.declarations[origin].body {
        Err(_) => module.declarations[origin].replaced_body = None,
        body => *body = Err(fault),
    }
    for function in functions.values_mut() {
        function.body.walk_mut(&mut |inst| {
            if inst.op == Op::Call(id) {
                inst.op = Op::CallOriginal(origin);
            }
        });
    }
}
