//! Calls through pointers and virtual calls become tests against each known target, which is then called directly.

use gradsmith_ir::*;

use super::{Lowered, Lowerer, tables};
use crate::link::Dispatch;
use crate::tree::{Expr, Kind};

impl<'a> Lowerer<'a> {
    /// `frees` says that it is a destructor's call for `delete`.
    pub(super) fn call_virtual(
        &mut self,
        method: DeclId,
        args: &[Value],
        frees: bool,
    ) -> Lowered<Option<Value>> {
        let this = usize::from(self.b.module.declarations[method].result.passing == Passing::Object);
        let slot = self.b.view(args[this], 0, Ty::VOID.pointer());
        let vtable = self.b.load(slot);
        let mut classes = self.linked.dispatches[&method].clone();
        classes.sort_by_key(|class| (class.callee, class.shift));
        let groups: Vec<&[Dispatch]> =
            classes.chunk_by(|a, b| (a.callee, a.shift) == (b.callee, b.shift)).collect();
        Ok(self.dispatch_virtual(&VirtualCall { method, args, this, vtable, frees }, &groups)?.pop())
    }

    pub(super) fn vtable(&mut self, source: SourceId, index: usize) -> Value {
        self.b.values.intern(Ty::VOID.pointer(), Const::Global(self.translations[source].globals[&index]))
    }

    fn dispatch_virtual(&mut self, call: &VirtualCall, groups: &[&[Dispatch]]) -> Lowered<Vec<Value>> {
        let (declarations, mut args) = (&self.b.module.declarations, call.args.to_vec());
        let method = &declarations[call.method];
        let Some((&group, rest)) = groups.split_first() else {
            if method.has_known_overrides && method.syntax == CallSyntax::Unreachable {
                self.b.fail("this virtual call reached a class that has no derivative");
                return Ok(method.returned().map(|ty| self.b.undefined(ty)).into_iter().collect());
            }
            let result = self.emit_call(Op::CallVirtual, call.method, args);
            call.frees.then(|| self.b.effect(Op::Free(Allocator::New), &[call.args[call.this]]));
            return Ok(result.into_iter().collect());
        };
        let mut is_it = self.b.bool(false);
        for class in group {
            let vtable = self.vtable(class.source, class.vtable);
            let is_this_one = self.b.compare(Comparison::Eq, call.vtable, vtable);
            is_it = self.b.binary(BinaryOp::Or, is_it, is_this_one);
        }
        let Dispatch { callee, shift, .. } = group[0];
        let call_override = |this: &mut Self| {
            let class = declarations[callee].this.expect("it is a member function").pointee();
            let object = this.b.view(args[call.this], shift, class);
            args[call.this] = object;
            let result = this.call_with(callee, args)?.zip(method.returned());
            call.frees.then(|| this.b.effect(Op::Free(Allocator::New), &[object]));
            let as_declared = |(value, ty): (Value, Ty)| {
                if ty.is_pointer() {
                    this.b.value(Op::View(0), &[value], ty)
                } else {
                    this.b.convert(value, ty)
                }
            };
            Ok(result.map(as_declared).into_iter().collect())
        };
        self.choose_list(is_it, call_override, |this| this.dispatch_virtual(call, rest))
    }

    pub(super) fn call_indirect(&mut self, expr: &'a Expr, result: Option<Value>) -> Lowered<Option<Value>> {
        let Kind::CallIndirect { target, signature, parameters, result_passing, arguments } = &*expr.kind
        else {
            unreachable!("the caller has matched it")
        };
        let pointer = self.value(target)?;
        let args: Vec<Value> = result.into_iter().chain(self.arguments(arguments, false)?).collect();
        let returned = if result.is_some() { self.types[expr.ty] } else { self.result_type(expr) };
        let targets = self.linked.targets(self.source_id, *signature);
        let parameters =
            parameters.iter().map(|&(ty, passing)| tables::parameter("", self.types[ty], passing));
        let result = tables::parameter("result", returned, *result_passing);
        let fallback = self.declare_made_up(Declaration {
            pointer: self.b.ty(pointer),
            body: Err(Missing::Target { any_known: !targets.is_empty() }),
            ..self.made_up("a function pointer", parameters.collect(), result)
        });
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

struct VirtualCall<'a> {
    method: DeclId,
    args: &'a [Value],
    /// The object's place among the arguments.
    this: usize,
    vtable: Value,
    frees: bool,
}
