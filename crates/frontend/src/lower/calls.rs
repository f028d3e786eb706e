//! Calls. Each starts as a call to the original; those whose callee could be lowered are linked afterwards.

use gradsmith_ir::*;

use super::{Lowered, Lowerer, tables};
use crate::tree::{self, Call, Expr};

impl<'a> Lowerer<'a> {
    /// `result` is the storage for a result of class type.
    pub(super) fn call(&mut self, call: &'a Call, result: Option<Value>) -> Lowered<Option<Value>> {
        let object = |this: &mut Self| call.object.as_ref().map(|object| this.value(object)).transpose();
        let (object, arguments) = if call.assigns {
            let arguments = self.arguments_in_order(&call.arguments, true)?;
            (object(self)?, arguments)
        } else {
            (object(self)?, self.arguments(&call.arguments, call.ordered)?)
        };
        let args: Vec<Value> = result.into_iter().chain(object).chain(arguments).collect();
        let callee = self.callee(call.function);
        let result = if call.is_virtual {
            self.call_virtual(callee, &args, false)?
        } else {
            self.call_with(callee, args.clone())?
        };
        for (argument, &address) in call.arguments.iter().rev().zip(args.iter().rev()) {
            if matches!(*argument.kind, tree::Kind::DetachedPlace { is_constant: false, .. }) {
                detach_at(&mut self.b, address);
            }
        }
        Ok(result)
    }

    pub(super) fn arguments(&mut self, arguments: &'a [Expr], ordered: bool) -> Lowered<Vec<Value>> {
        self.arguments_in_order(arguments, !ordered && self.options.arguments_right_to_left)
    }

    fn arguments_in_order(&mut self, arguments: &'a [Expr], backwards: bool) -> Lowered<Vec<Value>> {
        if !backwards {
            return arguments.iter().map(|argument| self.value(argument)).collect();
        }
        let mut values =
            arguments.iter().rev().map(|argument| self.value(argument)).collect::<Lowered<Vec<_>>>()?;
        values.reverse();
        Ok(values)
    }

    pub(super) fn call_with(&mut self, function: DeclId, args: Vec<Value>) -> Lowered<Option<Value>> {
        let callee = self.linked.function(self.linked.entity(function).defined);
        if callee.library_name.is_some()
            && matches!(self.b.module.declarations[function].body, Err(Missing::Definition))
            && let Some(result) = self.library_call(function, &args)
        {
            return Ok(result);
        }
        if callee
            .library_name
            .as_ref()
            .is_some_and(|name| name.contains("setjmp") || name.contains("longjmp"))
        {
            return self.unsupported("`setjmp` and `longjmp`");
        }
        self.require_known(self.b.module.declarations[function].result.ty)?;
        let result = self.emit_call(Op::CallOriginal, function, args.clone());
        let is_annotated =
            callee.is_annotated || self.linked.function(self.linked.entity(function).declared).is_annotated;
        Ok(if is_annotated { self.detach_outputs(function, &args, result) } else { result })
    }

    pub(super) fn emit_call(
        &mut self,
        op: fn(DeclId) -> Op,
        id: DeclId,
        mut args: Vec<Value>,
    ) -> Option<Value> {
        let declaration = &self.b.module.declarations[id];
        // The library's functions that have a body take `...` only to lose in overload resolution.
        let defined = self.linked.function(self.linked.entity(id).defined);
        if defined.ignores_varargs || (declaration.system && defined.body.is_some()) {
            args.truncate(declaration.all_parameters().len());
        }
        for (arg, parameter) in args.iter_mut().zip(declaration.all_parameters()) {
            *arg = self.b.convert(*arg, parameter.ty);
        }
        self.b.inst(op(id), &args, declaration.returned().as_slice(), Vec::new()).pop()
    }

    pub(super) fn intrinsic(
        &mut self,
        expr: &'a Expr,
        name: &str,
        arguments: &'a [Expr],
    ) -> Lowered<Option<Value>> {
        if let Some(coordinate) = self.coordinate(name, self.types[expr.ty]) {
            return Ok(Some(coordinate));
        }
        let args = self.arguments(arguments, true)?;
        let parameters = arguments
            .iter()
            .map(|own| tables::parameter("", self.types[own.ty], tree::Passing::Value))
            .collect();
        let result = tables::parameter("result", self.types[expr.ty], tree::Passing::Value);
        let made_up = self.made_up(name, parameters, result);
        let (id, returned) = self.declare_made_up(Declaration {
            system: true,
            syntax: CallSyntax::Free(name.into()),
            ..made_up
        });
        Ok(self.b.inst(Op::CallOriginal(id), &args, returned.as_slice(), Vec::new()).pop())
    }

    pub(super) fn made_up(&self, name: &str, parameters: Vec<Parameter>, result: Parameter) -> Declaration {
        Declaration::made_up(name, self.b.pos.spot, self.source_id, parameters, result)
    }

    /// Returns its id, and the type of a call's result.
    pub(super) fn declare_made_up(&mut self, declaration: Declaration) -> (DeclId, Option<Ty>) {
        let declared = (
            DeclId::from_u32((self.b.module.declarations.len() + self.signatures.len()) as u32),
            declaration.returned(),
        );
        self.signatures.push(declaration);
        declared
    }

    /// What an annotated function has returned or written has no derivative.
    fn detach_outputs(&mut self, function: DeclId, args: &[Value], result: Option<Value>) -> Option<Value> {
        for (parameter, &arg) in self.b.module.declarations[function].all_parameters().iter().zip(args) {
            if parameter.passing != Passing::Value && !parameter.ty.points_to_const() {
                self.b.for_each_part(&[arg], &mut |b, parts| {
                    if b.ty(parts[0]).pointee().is_float() {
                        detach_at(b, parts[0]);
                    }
                });
            }
        }
        result.map(|value| {
            if self.b.ty(value).is_float() {
                self.b.value(Op::Detach, &[value], self.b.ty(value))
            } else {
                value
            }
        })
    }
}

pub(super) fn detach_at(b: &mut Builder, address: Value) {
    let value = b.load(address);
    let value = b.value(Op::Detach, &[value], b.ty(value));
    b.store(address, value);
}
