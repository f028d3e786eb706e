//! Copies the original for a scout. Each access goes through the runtime, which moves the inputs, keeps writes from the
//! caller, and ends the run where it would crash or go on for ever. A call that would be seen is left out.

use cranelift_entity::EntityRef;
use gradsmith_analysis::{BorderKind, Borders};
use gradsmith_ir::*;
use gradsmith_optimize::remove_dead_code;
use gradsmith_partials::singularities;
use rustc_hash::{FxHashMap, FxHashSet};

use super::pieces::place_of_pole;
use super::sides::Added;
use crate::editing::declare_like;

/// Numbers that are passed by value are told from the inputs in memory.
const FIRST_ARGUMENT: usize = 1000;

/// `copied` ends with the root. One more function follows their scouts, for the runtime to call.
pub(super) fn build(
    program: &mut Program,
    instances: &Functions,
    copied: &[FuncId],
    borders: &Borders,
    added: &Added,
) -> Functions {
    let (module, request) = (&mut program.module, &program.request);
    let beside = Declaration { home: REQUESTER, ..module.declarations[request.function].clone() };
    let (origin, module) = (module.declarations.push(beside), &*module);
    let (mut functions, root) =
        (copy(module, request, instances, copied, borders, added), FuncId::new(copied.len() - 1));
    functions.push(start(module, request, &functions[root], root, origin));
    functions
}

/// The same for functions that have no border, and without the last.
pub(crate) fn copy_unseen(
    module: &Module,
    request: &Request,
    functions: &Functions,
    copied: &[FuncId],
) -> Functions {
    copy(module, request, functions, copied, &Borders::default(), &Added::default())
}

fn copy(
    module: &Module,
    request: &Request,
    instances: &Functions,
    copied: &[FuncId],
    borders: &Borders,
    added: &Added,
) -> Functions {
    let ids: FxHashMap<FuncId, FuncId> = copied.iter().copied().zip((0..).map(FuncId::new)).collect();
    let mut functions = Functions::new();
    for &id in copied {
        let (old, mut b) = (&instances[id], Builder::new(module));
        let (run, mut used) = (b.values.add(Ty::VOID.pointer(), Some("scout".into())), FxHashSet::default());
        old.body.for_each_use(&mut |value| _ = used.insert(value));
        let (map, locals) = (ValueMap::new(old), Vec::new());
        functions.push(
            Copier { b, map, run, request, instances, ids: &ids, borders, added, used, locals }.function(),
        );
    }
    functions
}

/// It takes the scout, two settings for the runtime, and the original's arguments.
fn start(module: &Module, request: &Request, root: &Function, id: FuncId, origin: DeclId) -> Function {
    let mut b = Builder::new(module);
    b.pos = Pos::at(request.at);
    let mut params = declare_like(&mut b, root, &root.body.params);
    let mut args = params.clone();
    for &index in &request.parameters {
        let (argument, input) = (args[index + 1], b.int(Ty::INT, (FIRST_ARGUMENT + index) as i64));
        if b.ty(argument).is_float() {
            let moved = b.runtime("borders::argument", false, &[params[0], argument, input], b.ty(argument));
            args[index + 1] = moved.expect("it is a number");
        }
    }
    let types: Vec<Ty> = root.body.yields.iter().map(|&result| root.values.ty(result)).collect();
    let result = match b.inst(Op::Call(id), &args, &types, Vec::new())[..] {
        [result, ..] if !b.ty(result).is_pointer() => b.convert(result, Ty::DOUBLE),
        _ => b.number(Ty::DOUBLE, 0),
    };
    params.splice(1..1, [Ty::INT, Ty::BOOL].map(|ty| b.values.add(ty, None)));
    b.finish(format!("{}_scout", request.name), origin, FunctionKind::Scout, params, vec![result])
}

struct Copier<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    run: Value,
    request: &'a Request,
    instances: &'a Functions,
    ids: &'a FxHashMap<FuncId, FuncId>,
    borders: &'a Borders,
    added: &'a Added,
    used: FxHashSet<Value>,
    locals: Vec<Value>,
}

impl<'a> Rewrite<'a> for Copier<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if self.added.history.contains(&inst.id) {
            return self.copy(inst);
        }
        if matches!(inst.op, Op::Guard | Op::Dismiss) {
            return;
        }
        let args = self.get_all(&inst.args);
        let ty = inst.results.first().map_or(Ty::VOID, |&result| self.map.old.values.ty(result));
        let result = match inst.op {
            op if self.b.module.always_throws_or_stops(op) => self.runtime("borders::thrown", &[], Ty::VOID),
            Op::SIDE => {
                let exact = self.get(self.added.exactness[&inst.id]);
                let key = self.b.value(Op::Border(BorderOp::Place), &args[BorderOp::PLACES..], Ty::SIZE);
                if self.b.values.as_int(args[2]) == Some(BorderKind::Pole as i64) {
                    self.runtime("borders::hold", &[exact, key], ty)
                } else {
                    self.runtime(
                        "borders::test",
                        &[args[0], args[1], exact, key, args[2], args[3], args[4]],
                        ty,
                    )
                }
            }
            Op::SPOIL => Some(self.held(args[0], args[2]).unwrap_or(args[0])),
            Op::Graft => Some(args[0]),
            Op::Binary(BinaryOp::Div | BinaryOp::Rem)
                if !ty.is_float() && !self.b.values.is_constant(args[1]) =>
            {
                let is_safe = self.b.convert(args[1], Ty::BOOL);
                self.runtime("borders::require", &[is_safe], Ty::VOID);
                Some(self.b.value(inst.op, &args, ty))
            }
            Op::Math(math) if self.borders.steep.contains(&inst.id) => Some(self.steep(math, &args, ty)),
            Op::Gpu(_) | Op::Allocate(Allocator::Cuda(_)) => self.give_up("it uses the GPU"),
            op if op.is_pure() => return self.copy(inst),

            Op::Local { .. } if self.is_history(inst.result()) => return self.copy(inst),
            Op::Local { .. } => {
                let bytes = self.b.int(Ty::SIZE, self.b.types().size(ty.pointee()) as i64);
                let block = self.runtime("borders::allocate", &[bytes], Ty::VOID.pointer());
                self.locals.extend(block.filter(|_| self.b.depth() == 0));
                block.map(|block| self.b.convert(block, ty))
            }
            Op::Allocate(_) => self.runtime("borders::allocate", &args[..1], ty),
            Op::Free(_) => self.runtime("borders::release", &args[..1], Ty::VOID),
            Op::Reallocate => self.runtime("borders::reallocate", &args, ty),
            Op::Load => self.load(inst, args[0]),
            Op::Store => self.store(inst, args[0], args[1]),
            Op::ATOMIC_ADD => {
                let before = self.load(inst, args[0]);
                let sum = self.b.add(before.expect("it is a number"), args[1]);
                self.store(inst, args[0], sum);
                before
            }
            Op::CopyBytes { .. } => self.runtime("borders::copy", &args, Ty::VOID),
            Op::FillBytes => self.runtime("borders::fill", &args, Ty::VOID),

            Op::If => match self.borders.domain_checks.get(&inst.id) {
                // A neighbour is asked for its path, even if it lies just outside.
                Some(&arm) => {
                    let results = self.splice(&inst.blocks[arm]);
                    return self.set_all(&inst.results, &results);
                }
                None => return self.copy(inst),
            },
            Op::For { .. } | Op::Loop { .. } => return self.repeat(inst, args),
            Op::Team => {
                let (body, first) = (&inst.blocks[0], self.b.int(Ty::INT, 0));
                self.set_all(&body.params, &[&[first], &args[1..]].concat());
                let sums = self.splice(body);
                return self.set_all(&inst.results, &sums);
            }
            Op::Sync(op) => (ty != Ty::VOID).then(|| self.b.int(ty, (op != SyncOp::Thread).into())),

            Op::Call(callee) if self.ids.contains_key(&callee) => {
                let results = self.declare(&inst.results);
                let args = [&[self.run], &args[..]].concat();
                return self.b.replace(inst, Op::Call(self.ids[&callee]), args, results, Vec::new());
            }
            Op::Call(callee) if self.instances[callee].is_kernel() => self.give_up("it uses the GPU"),
            Op::Call(callee) => self.skip(inst, self.instances[callee].origin),
            Op::CallOriginal(callee) => self.call(inst, callee, &args),
            Op::CallVirtual(callee) | Op::CallIndirect(callee) => self.skip(inst, callee),
            Op::Runtime { name, .. } if name.starts_with("cuda::") => self.give_up("it uses the GPU"),
            Op::Runtime { name, .. } if name.starts_with("overlap::") => None,
            Op::Runtime { .. } | Op::TableSlot { .. } => return self.copy(inst),
            Op::StandIn(StandInOp::Annex(_)) if self.b.module.starts_threads => {
                self.give_up("it starts threads")
            }
            Op::StandIn(StandInOp::Annex(_)) => self.give_up("it uses a sparse solver or a nested gradient"),
            Op::Regrow => self.give_up("it calls `realloc`"),
            _ => None,
        };
        for (index, &old) in inst.results.iter().enumerate() {
            let ty = self.map.old.values.ty(old);
            let new = result.filter(|_| index == 0).unwrap_or_else(|| self.b.number(ty, 0));
            self.set(old, new);
        }
    }
}

impl<'a> Copier<'a> {
    fn function(mut self) -> Function {
        let old = self.map.old;
        self.b.pos = Pos::at(self.b.module.declarations[old.origin].at);
        let params = [vec![self.run], self.declare(&old.body.params)].concat();
        self.runtime("borders::enter", &[], Ty::VOID);
        let results = self.splice(&old.body);
        for block in std::mem::take(&mut self.locals) {
            self.runtime("borders::release", &[block], Ty::VOID);
        }
        self.runtime("borders::leave", &[], Ty::VOID);
        let mut function =
            self.b.finish(format!("{}_scout", old.name), old.origin, old.kind, params, results);
        remove_dead_code(&mut function);
        function
    }

    fn runtime(&mut self, name: &'static str, args: &[Value], ty: Ty) -> Option<Value> {
        self.b.runtime(name, false, &[&[self.run], args].concat(), ty)
    }

    fn is_history(&self, local: Value) -> bool {
        let is_noted =
            |inst: &Inst| inst.args.first() == Some(&local) && self.added.history.contains(&inst.id);
        self.map.old.values.ty(local).pointee().is_float() && self.map.old.body.any(is_noted)
    }

    fn input(&mut self, access: &Inst) -> Option<Value> {
        self.borders.inputs.get(&access.id).map(|&input| self.b.int(Ty::INT, input as i64))
    }

    fn load(&mut self, access: &Inst, address: Value) -> Option<Value> {
        let ty = self.b.ty(address).pointee();
        if ty.is_pointer() {
            let word = self.b.convert(address, Ty::SIZE.pointer());
            return self.load(access, word).map(|bits| self.b.convert(bits, ty));
        }
        match self.input(access).filter(|_| ty.is_float()) {
            Some(input) => self.runtime("borders::load_input", &[address, input], ty),
            None => self.runtime("borders::load", &[address], ty),
        }
    }

    fn store(&mut self, access: &Inst, address: Value, value: Value) -> Option<Value> {
        if self.b.values.is_undefined(value) {
            return None;
        }
        // As an integer, it need not agree with its place in what is constant.
        if self.b.ty(value).is_pointer() {
            let (word, bits) = (self.b.convert(address, Ty::SIZE.pointer()), self.b.convert(value, Ty::SIZE));
            return self.store(access, word, bits);
        }
        if !self.b.ty(value).is_float() {
            return self.runtime("borders::store", &[address, value], Ty::VOID);
        }
        let input = self.input(access).unwrap_or_else(|| self.b.int(Ty::INT, -1));
        self.runtime("borders::store_number", &[address, value, input], Ty::VOID)
    }

    fn steep(&mut self, math: Math, args: &[Value], ty: Ty) -> Value {
        let result = self.b.value(Op::Math(math), args, ty);
        let is_whole =
            |&power: &Value| self.b.values.as_float(power).is_some_and(|power| power.fract() == 0.0);
        let (tested, pole) = match math {
            Math::Pow if args.last().is_some_and(is_whole) => return result,
            Math::Asin | Math::Acos | Math::Acosh => (self.b.value(Op::Math(Math::Fabs), &args[..1], ty), 1),
            _ => (result, 0),
        };
        let pole = self.b.number(ty, pole);
        let is_there = self.b.compare(Comparison::Eq, tested, pole);
        self.runtime("borders::singular", &[is_there], Ty::VOID);
        result
    }

    /// The same operation, with its argument at its pole if the runtime holds it there.
    fn held(&mut self, result: Value, is_held: Value) -> Option<Value> {
        let (op, args) = self.b.definition(result)?;
        let (mut args, point) = (args.to_vec(), singularities::point(op)?);
        let place = place_of_pole(&mut self.b, point, args[point.argument]);
        args[point.argument] = self.b.select(is_held, place, args[point.argument]);
        Some(self.b.value(op, &args, self.b.ty(result)))
    }

    fn repeat(&mut self, inst: &'a Inst, args: Vec<Value>) {
        let (body, is_counted) = (&inst.blocks[0], matches!(inst.op, Op::For { .. }));
        let params = self.declare(&body.params);
        if is_counted {
            let count = self.b.iteration_count(args[0], args[1]);
            let count = self.b.convert(count, Ty::LONG);
            self.runtime("borders::spend", &[count], Ty::VOID);
        }
        self.b.open();
        if !is_counted {
            let once = self.b.int(Ty::LONG, 1);
            self.runtime("borders::spend", &[once], Ty::VOID);
        }
        let yields = self.splice(body);
        let (block, results) = (self.b.close(params, yields), self.declare(&inst.results));
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, inst.op.without_checkpoints(), args, results, vec![block]);
    }

    fn give_up(&mut self, why: &str) -> Option<Value> {
        let why = self.b.string(why.as_bytes());
        self.runtime("borders::unrepeatable", &[why], Ty::VOID)
    }

    fn obstacle(&self, callee: DeclId) -> String {
        format!("it calls `{}`, which cannot be repeated", self.b.module.declarations[callee].qualified_name)
    }

    fn call(&mut self, inst: &'a Inst, id: DeclId, args: &[Value]) -> Option<Value> {
        let (module, callee) = (self.b.module, &self.b.module.declarations[id]);
        if self.request.recipe.hooks.rounded.contains(&id) {
            return Some(args[0]);
        }
        let (rule, parameters) = (module.rule(inst.op), callee.all_parameters());
        let is_unused = inst.results.iter().all(|result| !self.used.contains(result));
        let takes_numbers = args.iter().all(|&arg| !self.b.ty(arg).is_pointer());
        // A string owns memory of the real heap.
        let is_string = callee.qualified_name.contains("string") || callee.makes_object();
        let may_write = parameters.iter().any(|own| own.ty.is_pointer() && !own.ty.points_to_const());
        let is_repeatable = match rule {
            Some(_) if callee.message_step().is_some() => return self.give_up("it uses MPI"),
            Some(_) if callee.borrows() => true,
            Some(_) => takes_numbers && !callee.keeps_state,
            None if is_string => callee.effect == Effect::Computes && !may_write && !is_unused,
            None => matches!(callee.effect, Effect::Computes | Effect::Observes) && (may_write || !is_unused),
        };
        if !is_repeatable {
            let has_slope = rule.is_some_and(|rule| rule != Rule::Constant) || callee.part.is_some();
            return if has_slope { self.give_up(&self.obstacle(id)) } else { self.skip(inst, id) };
        }
        let mut can_call = self.b.bool(true);
        for (parameter, &arg) in parameters.iter().zip(args).filter(|(own, _)| own.ty.is_pointer()) {
            // The library walks its trees through pointers that are not constant.
            let writes = !parameter.ty.points_to_const() && callee.returned() != Some(parameter.ty);
            // A routine would find the caller's numbers unmoved.
            let writes = writes || (callee.borrows() && module.types.reaches_float(parameter.ty));
            let [must_be_own, may_be_own] = [writes, !is_string].map(|truth| self.b.bool(truth));
            let pointer = self.b.convert(arg, Ty::VOID.pointer());
            let can =
                self.runtime("borders::can_hand_over", &[pointer, must_be_own, may_be_own], Ty::BOOL)?;
            can_call = self.b.binary(BinaryOp::And, can_call, can);
        }
        let called = self.b.block(|b| b.inst(inst.op, args, callee.returned().as_slice(), Vec::new()));
        self.b.open();
        let stand_in = if may_write || callee.borrows() {
            self.give_up(&self.obstacle(id))
        } else {
            self.skip(inst, id)
        };
        let stand_in = callee.returned().map(|ty| stand_in.unwrap_or_else(|| self.b.number(ty, 0)));
        let skipped = self.b.close(Vec::new(), Vec::from_iter(stand_in));
        self.b.branch(can_call, called, skipped).pop()
    }

    /// A guess serves to find which way the neighbours go. Where it leads the scout astray, the runtime sees that.
    fn skip(&mut self, inst: &Inst, id: DeclId) -> Option<Value> {
        let (number, effect) =
            (self.b.int(Ty::INT, self.call_number(id)), self.b.module.declarations[id].effect);
        self.runtime("borders::skip", &[number], Ty::VOID);
        let is_used = inst.results.iter().any(|result| self.used.contains(result));
        let may_write = inst.args.iter().any(|&arg| {
            let ty = self.map.old.values.ty(arg);
            ty.is_pointer() && !ty.points_to_const()
        });
        if effect.is_output() || effect.orders_threads() || !(is_used || may_write) {
            return None;
        }
        let what = self.b.string(self.obstacle(id).as_bytes());
        let guess = self.runtime("borders::guess", &[what], Ty::DOUBLE)?;
        let ty = self.map.old.values.ty(*inst.results.first()?);
        // As `rand` gives them.
        let scale = if ty == Ty::INT && effect == Effect::Draws { i32::MAX.into() } else { 1 };
        let guess = self.b.with_number(BinaryOp::Mul, guess, scale);
        (!ty.is_pointer()).then(|| self.b.convert(guess, ty))
    }

    /// It is the same in each request, so that they can share this code.
    fn call_number(&self, id: DeclId) -> i64 {
        let name = self.b.module.declarations[id].qualified_name.bytes();
        name.fold(i64::from(self.b.module.spots[self.b.pos.spot].line), |sum, byte| {
            (sum * 31 + i64::from(byte)) % 1_000_003
        })
    }
}
