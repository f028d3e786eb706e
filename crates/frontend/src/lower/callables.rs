//! The call of a `std::function` that was filled outside the differentiated code. What it has captured is constant.

use gradsmith_ir::*;

use super::{Lowered, Lowerer, tables};
use crate::tree;

/// From the start of libstdc++'s `std::function`, where the callable is.
const MANAGER: i64 = 16;

impl Lowerer<'_> {
    /// The argument at `functor` is the address of the `std::function`.
    pub(super) fn dispatch_stored(
        &mut self,
        candidates: &[(SourceId, usize)],
        args: &[Value],
        functor: usize,
        returned: Option<Ty>,
    ) -> Lowered<Vec<Value>> {
        let Some((&(source, place), rest)) = candidates.split_first() else {
            self.b.fail("this `std::function` holds a callable that has no derivative; build it inside the differentiated code, or give the callable a class with a name");
            return Ok(returned.map(|ty| self.b.undefined(ty)).into_iter().collect());
        };
        let (callable, text) =
            (&self.linked.trees[source].stored_callables[place], Ty::CHAR.qualified_pointer(true, false));
        let manager = self.b.view(args[functor], MANAGER, Ty::VOID.pointer());
        let manager = self.b.load(manager);
        let mut asked = vec![self.b.convert(manager, text)];
        asked.extend(callable.names.iter().map(|name| self.b.string(name.as_bytes())));
        let is_it = self.call_of_callables(&callable.test, source, &asked, Ty::BOOL);
        let invoke = |this: &mut Self| {
            let (mut args, own) = (args.to_vec(), this.b.convert(args[functor], text));
            args[functor] = this.call_of_callables("storage", source, &[own], Ty::VOID.pointer());
            Ok(this.call_with(this.linked.id((source, callable.invoker)), args)?.into_iter().collect())
        };
        self.choose_list(is_it, invoke, |this| this.dispatch_stored(rest, args, functor, returned))
    }

    fn call_of_callables(&mut self, name: &str, source: SourceId, args: &[Value], result: Ty) -> Value {
        let parameter = |ty| tables::parameter("", ty, tree::Passing::Value);
        let parameters = args.iter().map(|&arg| parameter(self.b.ty(arg))).collect();
        let (callee, _) = self.declare_made_up(Declaration {
            source,
            system: true,
            standard: true,
            never_throws: true,
            effect: Effect::Computes,
            syntax: CallSyntax::Free(format!("gradsmith::callables::{name}")),
            body: Err(Missing::Replaced(Rule::Constant)),
            part: Some(Part::Routine { owns: false }),
            ..self.made_up(name, parameters, parameter(result))
        });
        self.b.value(Op::CallOriginal(callee), args, result)
    }
}
