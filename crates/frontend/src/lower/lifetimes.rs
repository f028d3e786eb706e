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
    /// What that takes after the address.
    argument: Option<Value>,
    /// For one made in an arm of a conditional: whether it was.
    flag: Option<Value>,
}

impl Object {
    fn end(self, b: &mut Builder) {
        let call = |b: &mut Builder| match self.argument {
            Some(argument) => b.effect(Op::CallOriginal(self.destructor), &[self.address, argument]),
            None => destroy(b, self.address, self.destructor),
        };
        let Some(flag) = self.flag else { return call(b) };
        let made = b.load(flag);
        b.when(made, call);
    }

    fn guard(self, b: &mut Builder) -> Cleanup {
        let watched: Vec<Value> = [self.address].into_iter().chain(self.argument).chain(self.flag).collect();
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

    pub(super) fn call_at_exit(&mut self, function: DeclId, address: Value, argument: Value) {
        let object = Object { address, destructor: function, argument: Some(argument), flag: None };
        self.scoped.push(object.guard(&mut self.b));
    }

    pub(super) fn destroy_at_exit(
        &mut self,
        address: Value,
        destructor: FunctionIndex,
        argument: Option<Value>,
        when: Destruction,
    ) {
        let object = Object { address, destructor: self.callee(destructor), argument, flag: None };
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
        let object = Object { address, destructor: self.callee(*destructor), argument: None, flag: None };
        Ok(Some(Cleanup { object: None, ..object.guard(&mut self.b) }))
    }

    /// Makes the elements from `start` up to `end`. If that throws, all before the one in hand are destroyed.
    pub(super) fn make_elements(
        &mut self,
        first: Value,
        [start, end]: [Value; 2],
        destructor: Option<FunctionIndex>,
        make: impl FnOnce(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let Some(destructor) = destructor.map(|index| self.callee(index)) else {
            return self.for_each_index(start, end, make);
        };
        let made = self.b.local(Ty::LONG, Some("made".into()));
        self.b.store(made, start);
        let undo = self.b.block(|b| {
            let count = b.load(made);
            destroy_elements(b, first, count, destructor);
            Vec::new()
        });
        let guard = self.b.guard(&[first, made], undo);
        self.for_each_index(start, end, |this, index| {
            this.b.store(made, index);
            make(this, index)
        })?;
        self.b.effect(Op::Dismiss, &[guard]);
        Ok(())
    }

    pub(super) fn on_exception(&mut self, handler: &'a [Stmt]) -> Lowered<()> {
        let mut in_scope: Vec<Value> =
            self.addresses.values().copied().chain(self.this).chain([self.exits.returned]).collect();
        in_scope.sort();
        let (handler, exits) = self.nested(handler)?;
        if !exits.is_empty() {
            return self.unsupported("a jump out of a handler");
        }
        let guard = self.b.guard(&in_scope, handler);
        self.scoped.push(Cleanup { object: None, unless: None, guard, pos: self.b.pos.clone() });
        Ok(())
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
            Object { address, destructor, argument: None, flag }.guard(b)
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
    let (first, count) = (b.decay(address), b.int(Ty::LONG, length as i64));
    destroy_elements(b, first, count, destructor);
}

pub(super) fn destroy_elements(b: &mut Builder, first: Value, count: Value, destructor: DeclId) {
    let start = b.int(Ty::LONG, 0);
    b.count(start, count, true, |b, index| {
        let element = b.index(first, index);
        destroy(b, element, destructor);
    });
}
