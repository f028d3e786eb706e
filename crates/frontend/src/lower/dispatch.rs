//! Calls through pointers and virtual calls become tests against each known target, which is then called directly.

use gradsmith_ir::*;

use super::{Lowered, Lowerer, tables};
use crate::link::{Dispatch, TableEntry, Target};
use crate::tree::{self, Expr, Kind};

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
        let Kind::CallIndirect { target, receiver, signature, parameters, result_passing, arguments, order } =
            &*expr.kind
        else {
            unreachable!("the caller has matched it")
        };
        let object = receiver.as_ref().map(|receiver| self.value(&receiver.object)).transpose()?;
        let pointer = self.value(target)?;
        let words = if object.is_some() { self.words_of(pointer) } else { vec![pointer] };
        let args: Vec<Value> =
            result.into_iter().chain(object).chain(self.operands(arguments, *order)?).collect();
        let returned = if result.is_some() { self.types[expr.ty] } else { self.result_type(expr) };
        // What only a table holds is called through the same member, or else through a variable.
        let member = self.member_read_by(target);
        let is_in_reach = |entry: &TableEntry| member.is_none() || entry.member.as_deref() == member;
        let all = self.linked.targets(self.source_id, *signature).iter();
        let alike =
            all.filter(|own| self.b.module.declarations[own.callee].this.is_some() == object.is_some());
        let targets: Vec<&Target> =
            alike.filter(|own| own.has_address || own.entries.iter().any(is_in_reach)).collect();
        // Untyped, the object may hold anything, so a call of an unknown member stops the program.
        let this = object.map(|_| tables::parameter("", Ty::VOID.pointer(), tree::Passing::Value));
        let parameters =
            parameters.iter().map(|&(ty, passing)| tables::parameter("", self.types[ty], passing));
        let parameters = this.into_iter().chain(parameters).collect();
        let stored = &self.linked.stored[&(self.source_id, *signature)];
        let fallback = self.declare_made_up(Declaration {
            pointer: self.b.ty(words[0]),
            body: Err(Missing::Target { any_known: !targets.is_empty() }),
            ..self.made_up(
                "a function pointer",
                parameters,
                tables::parameter("result", returned, *result_passing),
            )
        });
        if !stored.is_empty() {
            return Ok(self.dispatch_stored(stored, &args, result.iter().len(), fallback.1)?.pop());
        }
        let Some(receiver) = receiver else {
            return Ok(self.dispatch(pointer, &targets, &args, fallback)?.pop());
        };
        let (candidates, this) =
            (self.candidates(self.types[receiver.object.ty], &targets), result.iter().len());
        Ok(self.dispatch_member((&words, receiver.shift), &candidates, (&args, this), fallback)?.pop())
    }

    /// The name of the member, if the pointer is read from a constant struct.
    fn member_read_by(&self, pointer: &Expr) -> Option<&'a str> {
        match &*pointer.kind {
            Kind::Same(inner) | Kind::Load(inner) | Kind::Deref(inner) | Kind::AddressOf(inner)
                if !matches!(&*pointer.kind, Kind::Deref(_))
                    || self.b.types().is_function(self.types[pointer.ty]) =>
            {
                self.member_read_by(inner)
            }
            Kind::Field { object, index } => {
                let Kind::Deref(table) = &*object.kind else { return None };
                let field = self.b.module.types.field(self.types[object.ty], *index);
                self.types[table.ty].points_to_const().then_some(field.name.as_str())
            }
            _ => None,
        }
    }

    fn leads_to(&mut self, pointer: Value, target: &Target) -> Value {
        let (module, mut addresses) = (self.b.module, Vec::new());
        if target.has_address {
            addresses.push(self.b.values.intern(self.b.ty(pointer), Const::Function(target.callee)));
        }
        let has_no_name = module.is_stand_in(&Const::Function(target.callee));
        for (id, global) in &module.globals {
            if has_no_name && target.entries.iter().any(|entry| entry.access == global.access) {
                let entry = self.b.values.intern(global.address, Const::Global(id));
                let address = self.b.load(entry);
                addresses.push(self.b.convert(address, self.b.ty(pointer)));
            }
        }
        let none = self.b.bool(false);
        addresses.into_iter().fold(none, |any, address| {
            let is_this_one = self.b.compare(Comparison::Eq, pointer, address);
            self.b.binary(BinaryOp::Or, any, is_this_one)
        })
    }

    /// What stands for a function with no name is not equal to its real address.
    pub(super) fn may_be_stand_in(&self, pointer: Value) -> bool {
        let (module, ty) = (self.b.module, self.b.ty(pointer));
        let stands_in = |(id, own): (DeclId, &Declaration)| {
            module.is_stand_in(&Const::Function(id))
                && !own.has_no_address_of_its_own
                && own.pointer.unqualified() == ty.unqualified()
        };
        ty.is_pointer()
            && module.types.is_function(ty.pointee())
            && self.b.values.as_int(pointer).is_none()
            && module.declarations.iter().any(stands_in)
    }

    fn dispatch(
        &mut self,
        pointer: Value,
        targets: &[&Target],
        args: &[Value],
        fallback: (DeclId, Option<Ty>),
    ) -> Lowered<Vec<Value>> {
        let Some((&first, rest)) = targets.split_first() else {
            let args = [&[pointer], args].concat();
            return Ok(self.b.inst(Op::CallIndirect(fallback.0), &args, fallback.1.as_slice(), Vec::new()));
        };
        let is_it = self.leads_to(pointer, first);
        self.choose_list(
            is_it,
            |this| Ok(this.call_with(first.callee, args.to_vec())?.into_iter().collect()),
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
