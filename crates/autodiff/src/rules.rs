//! Calls whose derivative is the user's rule, or central differences: what the forward sweep does for them.

use gradsmith_ir::*;

use crate::sweep::Sweep;

pub(crate) enum Ruled {
    /// For each argument that is or refers to a number: the slope in it, and the shadow that it has if it is a reference.
    Slopes(Vec<Slope>),
    Pullback {
        rule: DeclId,
        /// As they were at the call, without the object that it makes.
        args: Vec<Value>,
        /// For each of them that is a pointer.
        shadows: Vec<Option<Value>>,
        /// The shadow of the object that it makes.
        made: Option<Value>,
        /// With its destructor.
        state: Option<(Value, DeclId)>,
        /// What the call has overwritten through another argument.
        saved: Option<Value>,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Slope {
    pub argument: usize,
    pub slope: Value,
    pub shadow: Option<Value>,
}

/// Calls a rule with numbers and addresses, passed as it wants them. Returns its result, or the storage of that.
pub(crate) fn call_rule(b: &mut Builder, rule: DeclId, given: &[Value]) -> Option<Value> {
    let declaration = &b.module.declarations[rule];
    let storage = (declaration.result.passing == Passing::Object)
        .then(|| b.local(declaration.result.ty.pointee(), None));
    let mut args = Vec::from_iter(storage);
    for (parameter, &value) in declaration.parameters.iter().zip(given) {
        let depth =
            |ty: Ty| std::iter::successors(Some(ty), |ty| ty.is_pointer().then(|| ty.pointee())).count();
        let value = match depth(b.ty(value)).cmp(&depth(parameter.ty)) {
            std::cmp::Ordering::Greater => b.load(value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => {
                let address = b.local(b.ty(value), None);
                b.store(address, value);
                address
            }
        };
        args.push(b.convert(value, parameter.ty));
    }
    b.inst(Op::CallOriginal(rule), &args, declaration.returned().as_slice(), Vec::new()).pop().or(storage)
}

fn zeroed_block(b: &mut Builder, pointer: Ty) -> Value {
    let bytes = b.int(Ty::SIZE, b.types().size(pointer.pointee()) as i64);
    let block = b.value(Op::Allocate(Allocator::Shadow), &[bytes], Ty::VOID.pointer());
    b.convert(block, pointer.unqualified())
}

impl<'a> Sweep<'a> {
    pub(crate) fn call_with_rule(&mut self, inst: &'a Inst, callee: DeclId) {
        self.report_arguments(inst, callee);
        match self.b.module.rule(inst.op).expect("it has a rule") {
            Rule::Pushforward(rule) if self.is_forward_mode() => self.call_paired(inst, callee, rule, None),
            Rule::Pullback { forward, pullback, state, .. } => {
                self.record_for_pullback(inst, callee, forward, pullback, state)
            }
            rule => self.call_with_slopes(inst, callee, rule),
        }
    }

    /// Of the globals that a function with no definition must not write.
    pub(crate) fn digest_globals(&mut self, call: &Inst) -> Vec<Value> {
        let (globals, b) = (self.context.facts.compared_globals(call), &mut self.b);
        let digest = |&id: &GlobalId| {
            let ty = b.module.globals[id].address;
            let args = [
                b.values.intern(ty, Const::Global(id)),
                b.int(Ty::SIZE, b.types().size(ty.pointee()) as i64),
            ];
            b.runtime("overlap::digest", false, &args, Ty::SIZE).expect("it gives a number")
        };
        globals.iter().map(digest).collect()
    }

    pub(crate) fn require_unchanged_globals(&mut self, call: &Inst, callee: DeclId, before: Vec<Value>) {
        let (module, after) = (self.context.module, self.digest_globals(call));
        for ((&id, before), after) in self.context.facts.compared_globals(call).iter().zip(before).zip(after)
        {
            let (function, global) = (&module.declarations[callee].qualified_name, &module.globals[id].name);
            let has_changed = self.b.compare(Comparison::Ne, before, after);
            self.b.when(has_changed, |b| {
                b.fail(&format!("`{function}`, which has a rule or an annotation, has written `{global}`, whose derivative is needed afterwards; pass that as an argument"))
            });
        }
    }

    /// How many of the first arguments are the object that the call makes.
    fn made(&self, callee: DeclId) -> usize {
        usize::from(self.b.module.declarations[callee].makes_object())
    }

    /// An object or array with no shadow gets a spare one.
    fn dual_for_rule(&mut self, old: Value, passing: Passing) -> Value {
        let (value, dual) = (self.get(old), self.dual(old));
        let ty = self.b.ty(value);
        if !ty.is_pointer() {
            return dual;
        }
        let (is_given, for_tangents) = (self.b.convert(value, Ty::BOOL), self.b.bool(self.is_forward_mode()));
        let has_none = self.b.compare(Comparison::Eq, value, dual);
        let spare = self.b.block(|b| {
            if passing != Passing::Value {
                return vec![zeroed_block(b, ty)];
            }
            let endless = b.value(Op::Allocate(Allocator::Endless), &[for_tangents], Ty::VOID.pointer());
            let (endless, null) = (b.convert(endless, ty.unqualified()), b.int(ty.unqualified(), 0));
            vec![if b.types().is_scalar(ty.pointee()) && ty.pointee().is_pointer() {
                null
            } else {
                b.select(is_given, endless, null)
            }]
        });
        let own = self.b.block(|_| vec![dual]);
        self.b.branch(has_none, spare, own)[0]
    }

    fn duals_for_rule(&mut self, inst: &Inst, callee: DeclId) -> Vec<Value> {
        let parameters = self.b.module.declarations[callee].all_parameters();
        inst.args
            .iter()
            .zip(parameters)
            .map(|(&arg, parameter)| self.dual_for_rule(arg, parameter.passing))
            .collect()
    }

    /// Calls a rule that takes the arguments and their duals, and returns the result and its dual.
    fn call_paired(&mut self, inst: &'a Inst, callee: DeclId, rule: DeclId, state: Option<Value>) {
        let (args, duals, made) =
            (self.get_all(&inst.args), self.duals_for_rule(inst, callee), self.made(callee));
        let declarations = &self.b.module.declarations;
        let is_tagged = declarations[callee].syntax == CallSyntax::Constructor;
        let tag = is_tagged.then(|| self.b.local(declarations[rule].parameters[0].ty.pointee(), None));
        let given: Vec<Value> =
            tag.iter().chain(&args[made..]).chain(&duals[made..]).chain(&state).copied().collect();
        let Some(pair) = call_rule(&mut self.b, rule, &given).filter(|_| made + inst.results.len() > 0)
        else {
            return;
        };
        let parts = [self.b.field(pair, 0), self.b.field(pair, 1)];
        if let Some(&result) = inst.results.first() {
            let [value, dual] = parts.map(|part| {
                let loaded = self.b.load(part);
                self.b.convert(loaded, self.map.old.values.ty(result))
            });
            self.set(result, value);
            if self.has_dual(result) {
                self.set_dual(result, dual);
            }
            return;
        }
        for (to, from) in [args[0], duals[0]].into_iter().zip(parts) {
            self.b.for_each_part(&[to, from], &mut |b, parts| b.copy_part(parts[0], parts[1]));
        }
    }

    fn record_for_pullback(
        &mut self,
        inst: &'a Inst,
        callee: DeclId,
        forward: RuleForward,
        pullback: Option<DeclId>,
        state: Option<[DeclId; 2]>,
    ) {
        let (module, made) = (self.b.module, self.made(callee));
        let (mut args, duals) = (self.get_all(&inst.args), self.duals_for_rule(inst, callee));
        let shadowed: Vec<Value> = args
            .iter()
            .zip(&duals)
            .map(|(&arg, &dual)| if self.b.ty(arg).is_pointer() { dual } else { arg })
            .collect();
        self.take_copies(inst, &mut args);
        let saved = pullback.and_then(|pullback| self.check_in_place(inst, callee, pullback));
        let takes_state = |rule: DeclId| module.declarations[rule].state(&module.types).is_some();
        let given = if let RuleForward::Given(rule) = forward { Some(rule) } else { None };
        let state = state.map(|[constructor, destructor]| {
            let block =
                zeroed_block(&mut self.b, module.declarations[constructor].this.expect("it is a member"));
            self.b.effect(Op::CallOriginal(constructor), &[block]);
            (block, destructor)
        });
        match given {
            Some(rule) => {
                self.call_paired(inst, callee, rule, state.map(|own| own.0).filter(|_| takes_state(rule)))
            }
            None => self.copy(inst),
        }
        if let Some((block, destructor)) = state.filter(|_| !pullback.is_some_and(takes_state)) {
            self.b.effect(Op::CallOriginal(destructor), &[block]);
        }
        let returned = module.declarations[callee].returned();
        if forward == RuleForward::OriginalTwice && (made == 1 || returned.is_some_and(Ty::is_pointer)) {
            let results = self.b.inst(inst.op, &shadowed, returned.as_slice(), Vec::new());
            inst.results.iter().zip(results).for_each(|(&result, dual)| self.set_dual(result, dual));
            if made == 1 {
                clear_floats(&mut self.b, duals[0]);
            }
        }
        if let Some(rule) = pullback {
            let shadows = args
                .iter()
                .zip(&duals)
                .skip(made)
                .map(|(&arg, &dual)| self.b.ty(arg).is_pointer().then_some(dual))
                .collect();
            let (made, state) = ((made == 1).then(|| duals[0]), state.filter(|_| takes_state(rule)));
            let args = args.split_off(usize::from(made.is_some()));
            self.ruled.insert(inst.id, Ruled::Pullback { rule, args, shadows, made, state, saved });
        }
    }

    /// Points the arguments that will not stay as they are into copies.
    fn take_copies(&mut self, inst: &Inst, args: &mut [Value]) {
        for (index, arg) in args.iter_mut().enumerate() {
            let Some(snapshot) = self.context.facts.snapshot(inst, index) else { continue };
            let (start, shadow) = (self.get(snapshot.start), self.dual(snapshot.start));
            let b = &mut self.b;
            let bytes = match snapshot.bytes {
                Some(bytes) => b.int(Ty::SIZE, bytes as i64),
                None => b.value(Op::BlockSize, &[shadow], Ty::SIZE),
            };
            let copy = b.value(Op::Allocate(Allocator::Tape), &[bytes], Ty::VOID.pointer());
            // As bytes, for the object's life must not seem to be ours to end.
            let [source, within] = [start, *arg].map(|pointer| b.view(pointer, 0, Ty::CHAR));
            let is_any = b.convert(bytes, Ty::BOOL);
            b.when(is_any, |b| b.effect(Op::CopyBytes { may_overlap: false }, &[copy, source, bytes]));
            let (first, offset) =
                (b.convert(copy, Ty::CHAR.pointer()), b.value(Op::Distance, &[within, source], Ty::LONG));
            let moved = b.index(first, offset);
            *arg = b.convert(moved, b.ty(*arg));
        }
    }

    fn call_with_slopes(&mut self, inst: &'a Inst, callee: DeclId, rule: Rule) {
        let numbers: Vec<Value> = inst
            .args
            .iter()
            .map(|&arg| {
                let value = self.get(arg);
                if self.b.ty(value).is_pointer() { self.b.load(value) } else { value }
            })
            .collect();
        let (mut slopes, mut value) = (Vec::new(), None);
        let (facts, id, ty) = (self.context.facts, self.id, self.map.old.values.ty(inst.result()));
        for (argument, &arg) in inst.args.iter().enumerate().filter(|&(_, &arg)| facts.is_active(id, arg)) {
            let slope = match rule {
                Rule::Pushforward(rule) => {
                    let unit = |(index, &number): (usize, &Value)| {
                        self.b.number(self.b.ty(number), (index == argument).into())
                    };
                    let tangents: Vec<Value> = numbers.iter().enumerate().map(unit).collect();
                    let pair = call_rule(&mut self.b, rule, &[numbers.clone(), tangents].concat())
                        .expect("it returns a pair");
                    let [own, slope] = [0, 1].map(|index| {
                        let field = self.b.field(pair, index);
                        let part = self.b.load(field);
                        self.b.convert(part, ty)
                    });
                    value = Some(own);
                    slope
                }
                _ => central_difference(&mut self.b, callee, &numbers, argument),
            };
            let shadow =
                self.map.old.values.ty(arg).is_pointer().then(|| self.dual_for_rule(arg, Passing::Reference));
            slopes.push(Slope { argument, slope, shadow });
        }
        match value {
            Some(value) => self.set(inst.result(), value),
            None => self.copy(inst),
        }
        if self.has_dual(inst.result()) {
            let mut sum = self.b.number(ty, 0);
            for &Slope { argument, slope, shadow } in &slopes {
                let tangent = shadow
                    .map(|shadow| self.b.load(shadow))
                    .unwrap_or_else(|| self.dual(inst.args[argument]));
                let tangent = self.b.convert(tangent, ty);
                let term = self.b.value(Op::Chain, &[tangent, slope], ty);
                sum = self.b.add(sum, term);
            }
            self.set_dual(inst.result(), sum);
        }
        self.ruled.insert(inst.id, Ruled::Slopes(slopes));
    }
}

pub(crate) fn clear_floats(b: &mut Builder, object: Value) {
    crate::entry::for_each_scalar(b, [object; 2], Ty::is_float, |b, part, _| b.zero_part(part));
}

/// Of fourth order, with a step that balances that error against rounding.
fn central_difference(b: &mut Builder, function: DeclId, numbers: &[Value], argument: usize) -> Value {
    let (x, result) = (numbers[argument], b.module.declarations[function].result.ty);
    let ty = b.ty(x);
    let size = b.value(Op::Math(Math::Fabs), &[x], ty);
    let (is_zero, one) = (b.number(ty, 0), b.number(ty, 1));
    let is_zero = b.compare(Comparison::Eq, size, is_zero);
    let scale = b.select(is_zero, one, size);
    let relative =
        b.float(ty, if ty == Ty::FLOAT || result == Ty::FLOAT { 1.0 / 64.0 } else { 1.0 / 2048.0 });
    let step = b.mul(scale, relative);
    let [near, far] = [1, 2].map(|steps| {
        let [above, below] = [steps, -steps].map(|steps| {
            let (offset, mut moved) = (b.with_number(BinaryOp::Mul, step, steps), numbers.to_vec());
            moved[argument] = b.add(x, offset);
            call_rule(b, function, &moved).expect("it returns a number")
        });
        b.sub(above, below)
    });
    let near = b.with_number(BinaryOp::Mul, near, 8);
    let sum = b.sub(near, far);
    let width = b.with_number(BinaryOp::Mul, step, 12);
    let width = b.convert(width, result);
    b.binary(BinaryOp::Div, sum, width)
}
