//! Calls of the user's own functions, written so that C++ picks the overload that the original did.

use gradsmith_ir::*;

use crate::expression::{Expr, Form, Precedence, list};
use crate::literals::NULL;
use crate::spelling::Speller;

impl Speller<'_> {
    /// For a result of class type, an expression that builds it in the first argument.
    pub fn call_of_original(&self, op: Op, args: &[Expr]) -> Expr {
        let (Op::CallOriginal(id) | Op::CallVirtual(id) | Op::CallIndirect(id)) = op else {
            unreachable!("it is a call")
        };
        let call = self.plain_call(op, id, args);
        if !self.module.declarations[id].catches {
            return call;
        }
        Expr::atom(format!("gradsmith::throwing::attempt([&] {{ return {}; }})", call.text), call.ty)
    }

    fn plain_call(&self, op: Op, id: DeclId, args: &[Expr]) -> Expr {
        let callee = &self.module.declarations[id];
        if let CallSyntax::Linked { symbol, is_variadic } = &callee.syntax {
            return self.portable_call(&self.linked_function(id, symbol, *is_variadic), callee, args);
        }
        let is_unnamed =
            |pointer: Ty| matches!(self.module.types.def(pointer.pointee()), Some(TypeDef::Function(None)));
        if op == Op::CallIndirect(id) && is_unnamed(callee.pointer) {
            let (result, parameters) = self.portable_signature(callee);
            let pointer = format!(
                "gradsmith::function_cast<{result} (*)({})>({})",
                parameters.join(", "),
                args[0].text
            );
            return self.portable_call(&pointer, callee, &args[1..]);
        }
        let mut args = args.iter();
        let mut next_if = |wanted: bool| if wanted { args.next() } else { None };
        let pointer = next_if(op == Op::CallIndirect(id));
        let storage = next_if(callee.result.passing == Passing::Object);
        let object =
            next_if(callee.this.is_some()).zip(callee.this).map(|(object, ty)| self.exactly(object, ty));
        let passed = args.enumerate().map(|(index, arg)| match callee.parameters.get(index) {
            Some(parameter) => self.argument(arg, parameter, callee.overloaded),
            None => self.typed(arg.clone()),
        });
        let passed = list(&passed.collect::<Vec<_>>());

        let text = match (&callee.syntax, pointer, &object) {
            (_, Some(pointer), _) => {
                format!("{}({passed})", self.typed(pointer.clone()).operand(Precedence::Postfix))
            }
            (CallSyntax::Free(name), ..) => format!("{name}({passed})"),
            (CallSyntax::Constructor, _, Some(object)) => self.construction(object, &passed),
            (CallSyntax::Destructor, _, Some(object)) if op == Op::CallVirtual(id) => {
                format!("gradsmith::destroy({})", object.text)
            }
            (CallSyntax::Destructor, _, Some(object)) => {
                format!("gradsmith::destroy_exactly({})", object.text)
            }
            (CallSyntax::Method(name) | CallSyntax::RvalueMethod(name), _, Some(object)) => {
                let name = if op == Op::CallVirtual(id) { &callee.name } else { name };
                match callee.syntax {
                    CallSyntax::Method(_) => format!("{}({passed})", object.member(name)),
                    _ => format!("std::move({}).{name}({passed})", object.place().text),
                }
            }
            _ => unreachable!("a call of a function with no name has been refused"),
        };
        let ty = callee.result.ty;
        match (storage, callee.result.passing) {
            (Some(storage), _) => Expr::new(self.construction(storage, &text), Precedence::Prefix, Ty::VOID),
            (None, Passing::Reference) => self.address_of(Expr::atom(text, ty.pointee()), ty),
            (None, Passing::RvalueReference) => {
                Expr::atom(format!("gradsmith::address_of_rvalue({text})"), ty)
            }
            (None, _) => Expr::atom(text, ty),
        }
    }

    fn portable_call(&self, function: &str, callee: &Declaration, args: &[Expr]) -> Expr {
        let (parameters, types) = (callee.all_parameters(), &self.module.types);
        let pass = |(index, arg): (usize, &Expr)| match parameters.get(index) {
            Some(parameter) => self.coerce(arg, types.portable(parameter.ty)),
            None => self.typed(arg.clone()),
        };
        let passed: Vec<Expr> = args.iter().enumerate().map(pass).collect();
        let call = Expr::atom(format!("{function}({})", list(&passed)), types.portable(callee.result.ty));
        self.convert(&call, callee.result.ty)
    }

    fn construction(&self, storage: &Expr, arguments: &str) -> String {
        let address = self.coerce(storage, Ty::VOID.pointer());
        format!("::new (static_cast<void*>({})) {}({arguments})", address.text, self.ty(storage.ty.pointee()))
    }

    fn exactly(&self, expr: &Expr, ty: Ty) -> Expr {
        let coerced = self.coerce(expr, ty);
        if coerced.ty == ty && coerced.text != NULL {
            coerced
        } else {
            self.cast("static_cast", &coerced, ty)
        }
    }

    fn argument(&self, arg: &Expr, parameter: &Parameter, is_overloaded: bool) -> Expr {
        let ty = parameter.ty;
        // The IR has `std::nullptr_t` as `void*`.
        if parameter.passing == Passing::Value
            && (!is_overloaded || (arg.text == NULL && ty == Ty::VOID.pointer()))
        {
            return self.coerce(arg, ty);
        }
        let exact = self.exactly(arg, ty);
        match parameter.passing {
            Passing::Value if matches!(exact.form, Form::Array) && !exact.text.starts_with('"') => {
                self.cast("static_cast", &exact, ty)
            }
            Passing::Value => exact,
            Passing::Reference => exact.place(),
            Passing::RvalueReference | Passing::Object => {
                Expr::atom(format!("std::move({})", exact.place().text), ty.pointee())
            }
        }
    }
}
