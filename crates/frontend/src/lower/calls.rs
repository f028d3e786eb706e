//! Calls. Each starts as a call to the original; those whose callee could be lowered are linked afterwards.

use gradsmith_ir::*;

use super::{Lowered, Lowerer, tables};
use crate::effects;
use crate::tree::{self, Call, Expr, Order};

impl<'a> Lowerer<'a> {
    /// `result` is the storage for a result of class type.
    pub(super) fn call(&mut self, call: &'a Call, result: Option<Value>) -> Lowered<Option<Value>> {
        let args = result.into_iter().chain(self.call_operands(call)?).collect();
        self.finish_call(call, args)
    }

    pub(super) fn call_operands(&mut self, call: &'a Call) -> Lowered<Vec<Value>> {
        if call.is_object_an_operand {
            return self.operands(call.object.iter().chain(&call.arguments), call.order);
        }
        Ok([self.operands(&call.object, Order::Forward)?, self.operands(&call.arguments, call.order)?]
            .concat())
    }

    pub(super) fn finish_call(&mut self, call: &'a Call, args: Vec<Value>) -> Lowered<Option<Value>> {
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

    pub(super) fn call_with(&mut self, function: DeclId, args: Vec<Value>) -> Lowered<Option<Value>> {
        let callee = self.linked.function(self.linked.entity(function).defined);
        if callee.library_name.is_some()
            && matches!(self.b.module.declarations[function].body, Err(Missing::Definition))
            && let Some(result) = self.library_call(function, &args)
        {
            return Ok(result);
        }
        if let Some(status) = self.use_of_mutex(function, &args) {
            return Ok(status);
        }
        if let Some(&stand_in) = self.linked.stand_ins.get(&function)
            && matches!(self.b.module.declarations[function].body, Err(Missing::Definition))
        {
            return Ok(self.call_stand_in(function, stand_in, args));
        }
        if self.b.module.declarations[function].effect == Effect::Jumps {
            return self.unsupported("`setjmp` and `longjmp`");
        }
        self.require_known(self.b.module.declarations[function].result.ty)?;
        let result = self.emit_call(Op::CallOriginal, function, args.clone());
        Ok(if self.linked.is_annotated(function) {
            self.detach_outputs(function, &args, result)
        } else {
            result
        })
    }

    pub(super) fn emit_call(
        &mut self,
        op: fn(DeclId) -> Op,
        id: DeclId,
        mut args: Vec<Value>,
    ) -> Option<Value> {
        let declaration = &self.b.module.declarations[id];
        if self.linked.function(self.linked.entity(id).defined).ignores_varargs {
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
        let args = self.operands(arguments, Order::Forward)?;
        let parameters = arguments
            .iter()
            .map(|own| tables::parameter("", self.types[own.ty], tree::Passing::Value))
            .collect();
        let result = tables::parameter("result", self.types[expr.ty], tree::Passing::Value);
        let made_up = self.made_up(name, parameters, result);
        let (id, returned) = self.declare_made_up(Declaration {
            system: true,
            standard: true,
            // A template deduces its types, which a bare `nullptr` lacks.
            overloaded: name.contains('<'),
            effect: effects::of_standard(name.split_once('<').map_or(name, |(template, _)| template))
                .unwrap_or(Effect::Unknown),
            syntax: CallSyntax::Free(name.into()),
            ..made_up
        });
        Ok(self.b.inst(Op::CallOriginal(id), &args, returned.as_slice(), Vec::new()).pop())
    }

    pub(super) fn made_up(&self, name: &str, parameters: Vec<Parameter>, result: Parameter) -> Declaration {
        Declaration::made_up(name, self.b.pos.spot, self.linked.with_unit(self.source_id), parameters, result)
    }

    /// Returns its id, and the type of a call's result.
    pub(super) fn declare_made_up(&mut self, declaration: Declaration) -> (DeclId, Option<Ty>) {
        let declared = (
            DeclId::from_u32((self.b.module.declarations.len() + self.added.signatures.len()) as u32),
            declaration.returned(),
        );
        self.added.signatures.push(declaration);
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
