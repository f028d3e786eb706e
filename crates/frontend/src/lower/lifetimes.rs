//! When objects end: with their scope or their full expression, or as an exception passes.

use gradsmith_ir::*;

use super::{Lowered, Lowerer};
use crate::tree::{Destruction, Expr, FunctionIndex, Kind, Stmt};

/// A destructor call that is owed.
pub(super) struct Cleanup {
    /// None if something is owed only to an exception.
    object: Option<Object>,
    /// The address of a flag that says that the object has been returned.
    unless: Option<Value>,
    guard: Value,
    pos: Pos,
}

#[derive(Clone, Copy)]
struct Object {
    address: Value,
    destructor: DeclId,
    /// For one made in an arm of a conditional: whether it was.
    flag: Option<Value>,
}

impl Object {
    fn end(self, b: &mut Builder) {
        let Some(flag) = self.flag else { return destroy(b, self.address, self.destructor) };
        let made = b.load(flag);
        b.when(made, |b| destroy(b, self.address, self.destructor));
    }

    fn guard(self, b: &mut Builder) -> Cleanup {
        let watched: Vec<Value> = [self.address].into_iter().chain(self.flag).collect();
        let destructor = b.block(|b| {
            self.end(b);
            Vec::new()
        });
        let guard = b.guard(&watched, destructor);
        Cleanup { object: Some(self), unless: None, guard, pos: b.pos.clone() }
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn full_expression<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let outer = std::mem::take(&mut self.temporaries);
        let outer_depth = std::mem::replace(&mut self.expression_depth, self.b.depth());
        let result = lower(self)?;
        let temporaries = std::mem::replace(&mut self.temporaries, outer);
        self.expression_depth = outer_depth;
        self.clean_up(temporaries);
        Ok(result)
    }

    pub(super) fn clean_up(&mut self, cleanups: Vec<Cleanup>) {
        for Cleanup { object, unless, guard, pos } in cleanups.into_iter().rev() {
            self.b.pos = pos;
            self.b.effect(Op::Dismiss, &[guard]);
            match (object, unless) {
                (Some(object), Some(returned)) => {
                    let is_returned = self.b.load(returned);
                    let is_ours = self.b.not(is_returned);
                    self.b.when(is_ours, |b| object.end(b));
                }
                (Some(object), None) => object.end(&mut self.b),
                (None, _) => {}
            }
        }
    }

    pub(super) fn destroy_at_exit(&mut self, address: Value, destructor: FunctionIndex, when: Destruction) {
        let object = Object { address, destructor: self.callee(destructor), flag: None };
        let object_at_exit = (when != Destruction::OnException).then_some(object);
        let unless = (when == Destruction::UnlessReturned).then_some(self.exits.returned);
        self.scoped.push(Cleanup { object: object_at_exit, unless, ..object.guard(&mut self.b) });
    }

    /// What it returns must be cleaned up when the whole is finished.
    pub(super) fn initialise_part(&mut self, address: Value, part: &'a Expr) -> Lowered<Option<Cleanup>> {
        let Kind::Part { value, destructor } = &*part.kind else {
            return self.initialise(address, part).map(|()| None);
        };
        self.initialise(address, value)?;
        let object = Object { address, destructor: self.callee(*destructor), flag: None };
        Ok(Some(Cleanup { object: None, ..object.guard(&mut self.b) }))
    }

    pub(super) fn on_exception(&mut self, handler: &'a [Stmt]) -> Lowered<()> {
        let mut in_scope: Vec<Value> =
            self.addresses.values().copied().chain(self.this).chain([self.exits.returned]).collect();
        in_scope.sort();
        let (handler, exits) = self.nested(handler)?;
        if !exits.is_empty() {
            return self.unsupported("a jump out of a handler");
        }
        self.guard_scope(&in_scope, handler);
        Ok(())
    }

    /// A guard that watches nothing marks a `try` block, for `catches`.
    pub(super) fn catch(&mut self) {
        self.guard_scope(&[], Block::default());
    }

    fn guard_scope(&mut self, watched: &[Value], handler: Block) {
        let guard = self.b.guard(watched, handler);
        self.scoped.push(Cleanup { object: None, unless: None, guard, pos: self.b.pos.clone() });
    }

    pub(super) fn temporary(
        &mut self,
        value: &'a Expr,
        destructor: Option<FunctionIndex>,
        extended: bool,
    ) -> Lowered<Value> {
        let address = self.variable(self.types[value.ty], None)?;
        self.initialise(address, value)?;
        let Some(destructor) = destructor.map(|index| self.callee(index)) else { return Ok(address) };
        let flag =
            (self.b.depth() > self.expression_depth).then(|| self.b.local(Ty::BOOL, Some("made".into())));
        let [no, yes] = [false, true].map(|truth| self.b.bool(truth));
        let cleanup = self.b.at_depth(self.expression_depth, |b| {
            flag.inspect(|&flag| b.store(flag, no));
            Object { address, destructor, flag }.guard(b)
        });
        flag.inspect(|&flag| self.b.store(flag, yes));
        if extended {
            self.scoped.push(cleanup)
        } else {
            self.temporaries.push(cleanup)
        }
        Ok(address)
    }
}

pub(super) fn destroy(b: &mut Builder, address: Value, destructor: DeclId) {
    let Some((_, length)) = b.types().array(b.ty(address).pointee()) else {
        return b.effect(Op::CallOriginal(destructor), &[address]);
    };
    let (first, start, end) = (b.decay(address), b.int(Ty::LONG, 0), b.int(Ty::LONG, length as i64));
    b.count(start, end, true, |b, index| {
        let element = b.index(first, index);
        destroy(b, element, destructor);
    });
}
