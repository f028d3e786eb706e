//! Calls. Each starts as a call to the original; those whose callee could be lowered are linked afterwards.

use gradsmith_ir::*;

use super::{Lowered, Lowerer, tables};
use crate::tree::{Call, Expr, Kind};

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
        if call.is_virtual {
            return Ok(self.emit_call(Op::CallVirtual, self.callee(call.function), args));
        }
        self.call_with(self.callee(call.function), args)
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
            && !self.has_rule(function)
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
        Ok(self.emit_call(Op::CallOriginal, function, args))
    }

    pub(super) fn emit_call(
        &mut self,
        op: fn(DeclId) -> Op,
        id: DeclId,
        mut args: Vec<Value>,
    ) -> Option<Value> {
        let declaration = &self.b.module.declarations[id];
        for (arg, parameter) in args.iter_mut().zip(declaration.all_parameters()) {
            *arg = self.b.convert(*arg, parameter.ty);
        }
        self.b.inst(op(id), &args, declaration.returned().as_slice(), Vec::new()).pop()
    }

    /// Tests the pointer against each function that it may be, so that those are called directly.
    pub(super) fn call_indirect(&mut self, expr: &'a Expr, result: Option<Value>) -> Lowered<Option<Value>> {
        let Kind::CallIndirect { target, signature, parameters, result_passing, arguments } = &*expr.kind
        else {
            unreachable!("the caller has matched it")
        };
        let pointer = self.value(target)?;
        let args: Vec<Value> = result.into_iter().chain(self.arguments(arguments, false)?).collect();
        let returned = if result.is_some() { self.types[expr.ty] } else { self.result_type(expr) };
        let targets = self.linked.targets(self.source_id, *signature);
        let signature = Declaration {
            name: "a function pointer".into(),
            qualified_name: "a function pointer".into(),
            at: self.translation.spot(expr.at),
            system: false,
            symbol: None,
            source: self.source_id,
            home: self.source_id,
            is_pinned: false,
            syntax: CallSyntax::Unreachable,
            overloaded: false,
            never_returns: false,
            pointer: self.b.ty(pointer),
            this: None,
            parameters: parameters
                .iter()
                .map(|&(ty, passing)| tables::parameter("", self.types[ty], passing))
                .collect(),
            result: tables::parameter("result", returned, *result_passing),
            body: Err(Missing::Target { any_known: !targets.is_empty() }),
        };
        let fallback = (
            DeclId::from_u32((self.linked.entities.len() + self.signatures.len()) as u32),
            signature.returned(),
        );
        self.signatures.push(signature);
        Ok(self.dispatch(pointer, &targets, &args, fallback)?.pop())
    }

    fn dispatch(
        &mut self,
        pointer: Value,
        targets: &[DeclId],
        args: &[Value],
        fallback: (DeclId, Option<Ty>),
    ) -> Lowered<Vec<Value>> {
        let Some((&first, rest)) = targets.split_first() else {
            let args = [&[pointer], args].concat();
            return Ok(self.b.inst(Op::CallIndirect(fallback.0), &args, fallback.1.as_slice(), Vec::new()));
        };
        let address = self.b.values.intern(self.b.ty(pointer), Const::Function(first));
        let is_it = self.b.compare(Comparison::Eq, pointer, address);
        self.choose_list(
            is_it,
            |this| Ok(this.call_with(first, args.to_vec())?.into_iter().collect()),
            |this| this.dispatch(pointer, rest, args, fallback),
        )
    }
}
