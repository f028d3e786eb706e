//! The calls that take the place of those which may throw. Each leaves an exception with the runtime, or in a variable,
//! and returns.

use gradsmith_analysis::Obstacles;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::of_runtime;

pub(super) struct Catchers<'a> {
    pub module: &'a mut Module,
    pub functions: &'a mut Functions,
    obstacles: Obstacles,
    compiled: FxHashMap<DeclId, DeclId>,
    copies: FxHashMap<FuncId, FuncId>,
    /// The originals and their copies, which have yet to be filled.
    pub pending: Vec<(FuncId, FuncId)>,
    take: DeclId,
}

/// What a call becomes.
pub(super) enum Catcher {
    /// It takes the address of the variable too.
    Copy(FuncId),
    /// The runtime has the exception afterwards.
    Compiled(Op),
}

impl<'a> Catchers<'a> {
    pub fn new(module: &'a mut Module, functions: &'a mut Functions) -> Catchers<'a> {
        let obstacles = Obstacles::find(module, functions, &callees_first(functions, functions.keys()));
        let at = module.declarations[DeclId::from_u32(0)].at;
        let take = module.declarations.push(of_runtime("take_caught", at, REQUESTER, &[], Ty::LONG));
        let (compiled, copies, pending) = Default::default();
        Catchers { module, functions, obstacles, compiled, copies, pending, take }
    }

    /// Gives the number of the exception that the last compiled call has left, or 0.
    pub fn take(&self) -> Op {
        Op::CallOriginal(self.take)
    }

    /// None for what cannot be caught: an exception from a rule, or of a class that has no name, leaves the derivative.
    pub fn of(&mut self, inst: &Inst, values: &Values) -> Option<Catcher> {
        Some(match inst.op {
            Op::Call(callee) => {
                let origin = self.functions[callee].origin;
                let has_name = self.module.declarations[origin].syntax != CallSyntax::Unreachable;
                match self.obstacles.of(callee).filter(|_| has_name) {
                    Some(obstacle) => {
                        let body = Missing::Construct { what: obstacle.what.clone(), at: obstacle.pos.spot };
                        let catcher = self.compiled(origin);
                        self.module.declarations[catcher].body = Err(body);
                        Catcher::Compiled(Op::CallOriginal(catcher))
                    }
                    None => Catcher::Copy(self.copy(callee)),
                }
            }
            op if self.module.rule(op).is_some_and(|rule| rule != Rule::Constant) => return None,
            Op::CallOriginal(callee)
                if self.module.declarations[callee].syntax == CallSyntax::Unreachable =>
            {
                return None;
            }
            Op::CallOriginal(callee) => Catcher::Compiled(Op::CallOriginal(self.compiled(callee))),
            Op::CallVirtual(callee) => Catcher::Compiled(Op::CallVirtual(self.compiled(callee))),
            Op::CallIndirect(callee) => Catcher::Compiled(Op::CallIndirect(self.compiled(callee))),
            Op::Throw { object } => Catcher::Copy(self.raise(inst, values, object)?),
            _ => return None,
        })
    }

    fn compiled(&mut self, callee: DeclId) -> DeclId {
        let declarations = &mut self.module.declarations;
        *self.compiled.entry(callee).or_insert_with(|| {
            declarations.push(Declaration { catches: true, ..declarations[callee].clone() })
        })
    }

    fn copy(&mut self, original: FuncId) -> FuncId {
        if let Some(&copy) = self.copies.get(&original) {
            return copy;
        }
        let mut declaration = self.module.declarations[self.functions[original].origin].clone();
        let exception =
            Parameter { name: "exception".into(), ty: Ty::LONG.pointer(), passing: Passing::Value };
        declaration.parameters.push(exception);
        let copy = self.add(self.functions[original].clone(), declaration);
        self.copies.insert(original, copy);
        self.pending.push((original, copy));
        copy
    }

    fn add(&mut self, function: Function, declaration: Declaration) -> FuncId {
        let (syntax, body) = (CallSyntax::Unreachable, Ok(self.functions.next_key()));
        let origin = self.module.declarations.push(Declaration { syntax, body, symbol: None, ..declaration });
        self.functions.push(Function { origin, ..function })
    }

    /// A function that throws its arguments and catches that. The exception's numbers are then stored once more, with
    /// their derivatives.
    fn raise(&mut self, throw: &Inst, values: &Values, is_object: bool) -> Option<FuncId> {
        let (types, at) = (&self.module.types, throw.pos.spot);
        let mut given: Vec<Ty> = throw.args.iter().map(|&arg| values.ty(arg)).collect();
        let (name, thrown) = match given[..] {
            [] => ("raise_again", Ty::VOID),
            [address] if is_object => ("raise_object", address.pointee()),
            [value] => ("raise_value", value),
            _ => ("raise", Ty::VOID),
        };
        let mut leads_to_numbers = |part: Ty| part.is_pointer() && types.reaches_float(part);
        if types.contains(thrown, &mut leads_to_numbers)
            && types.record(thrown).is_none_or(|own| !own.is_standard)
        {
            return None;
        }
        let source = match types.record(thrown) {
            Some(_) => types.sources_naming(thrown).next()?,
            None => REQUESTER,
        };
        let has_numbers = types.contains(thrown, &mut Ty::is_float);
        let raise = Declaration { overloaded: true, ..of_runtime(name, at, source, &given, Ty::VOID) };
        let [raise, object] = [
            Declaration { never_returns: true, catches: true, ..raise },
            of_runtime("object", at, source, &[Ty::LONG], Ty::VOID.pointer()),
        ]
        .map(|declaration| self.module.declarations.push(declaration));

        given.push(Ty::LONG.pointer());
        let mut b = Builder::new(self.module);
        b.pos = throw.pos.clone();
        let params: Vec<Value> = given.iter().map(|&ty| b.values.add(ty, None)).collect();
        let (&variable, args) = params.split_last().expect("it was just added");
        let numbers = has_numbers.then(|| {
            let numbers = b.local(thrown, None);
            if is_object {
                copy_numbers(&mut b, numbers, args[0])
            } else {
                b.store(numbers, args[0])
            }
            numbers
        });
        b.effect(Op::CallOriginal(raise), args);
        let exception = b.value(self.take(), &[], Ty::LONG);
        b.store(variable, exception);
        if let Some(numbers) = numbers {
            let object = b.value(Op::CallOriginal(object), &[exception], Ty::VOID.pointer());
            let object = b.view(object, 0, thrown);
            copy_numbers(&mut b, object, numbers);
        }
        let function = b.finish("raise".into(), raise, FunctionKind::Plain, params, Vec::new());
        Some(self.add(function, of_runtime("raise", at, source, &given, Ty::VOID)))
    }
}

fn copy_numbers(b: &mut Builder, to: Value, from: Value) {
    b.for_each_part(&[to, from], &mut |b, parts| {
        if b.ty(parts[0]).pointee().is_float() {
            b.copy_part(parts[0], parts[1]);
        }
    });
}
