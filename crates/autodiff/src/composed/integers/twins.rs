//! Rewrites a function so that it computes the real twins of its integers beside them.

use gradsmith_analysis::ActiveIntegers;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

/// The twins follow the parameters and the results. The root, which has `inputs`, returns a twin in place of an
/// integer.
pub(super) fn with_twins(
    module: &Module,
    function: &Function,
    id: FuncId,
    flow: &ActiveIntegers,
    versions: &FxHashMap<FuncId, FuncId>,
    real: Ty,
    inputs: Option<&[Value]>,
) -> Function {
    let (b, map) = (Builder::new(module), ValueMap::new(function));
    let mut twinner = Twinner { b, map, id, flow, versions, real, twins: FxHashMap::default() };
    let (body, has_twin) = (&function.body, |&value: &Value| flow.is_active(id, value));
    let mut params = twinner.declare(&body.params);
    let twinned =
        inputs.map_or_else(|| body.params.iter().copied().filter(has_twin).collect(), <[Value]>::to_vec);
    params.extend(twinned.into_iter().map(|param| twinner.declare_twin(param)));
    let mut results = twinner.splice(body);
    for (position, &result) in body.yields.iter().enumerate() {
        match inputs {
            Some(_) if module.types.is_whole_number(function.values.ty(result)) => {
                results[position] = twinner.twin(result)
            }
            None if has_twin(&result) => results.push(twinner.twin(result)),
            _ => {}
        }
    }
    twinner.b.finish_like(function, params, results)
}

struct Twinner<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    id: FuncId,
    flow: &'a ActiveIntegers<'a>,
    /// For each callee that has twins: its new version.
    versions: &'a FxHashMap<FuncId, FuncId>,
    real: Ty,
    twins: FxHashMap<Value, Value>,
}

impl<'a> Rewrite<'a> for Twinner<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        match inst.op {
            _ if !inst.blocks.is_empty() => return self.region(inst),
            Op::Call(callee) if self.versions.contains_key(&callee) => return self.call(inst, callee),
            _ => self.copy(inst),
        }
        let Some(&result) = inst.results.first() else { return };
        let ty = self.map.old.values.ty(result);
        if self.has_twin(result) {
            let twin = self.arithmetic(inst);
            self.twins.insert(result, twin);
        } else if inst.op == Op::Convert && ty.is_float() && self.has_twin(inst.args[0]) {
            let real = self.b.convert(self.twins[&inst.args[0]], ty);
            self.set(result, real);
        }
    }
}

impl<'a> Twinner<'a> {
    fn has_twin(&self, old: Value) -> bool {
        self.flow.is_active(self.id, old)
    }

    fn twin(&mut self, old: Value) -> Value {
        self.twins.get(&old).copied().unwrap_or_else(|| {
            let integer = self.get(old);
            self.b.convert(integer, self.real)
        })
    }

    fn declare_twin(&mut self, old: Value) -> Value {
        *self.twins.entry(old).or_insert(self.b.values.add(self.real, None))
    }

    /// The value of the integer, with the slopes of `real`.
    fn anchored(&mut self, integer: Value, real: Value) -> Value {
        let (value, fixed) =
            (self.b.convert(integer, self.real), self.b.value(Op::Detach, &[real], self.real));
        let zero = self.b.sub(real, fixed);
        self.b.add(value, zero)
    }

    fn arithmetic(&mut self, inst: &Inst) -> Value {
        let (own, result) = (self.get_all(&inst.args), self.get(inst.result()));
        let real = |(index, &arg): (usize, &Value)| {
            if inst.op == Op::Select && index == 0 { own[0] } else { self.twin(arg) }
        };
        let args: Vec<Value> = inst.args.iter().enumerate().map(real).collect();
        let (b, ty) = (&mut self.b, self.map.old.values.ty(inst.result()));
        let twin = if inst.op == Op::Convert { args[0] } else { b.value(inst.op, &args, self.real) };
        match inst.op {
            Op::Binary(BinaryOp::Div) => {
                let (product, fixed) = (b.mul(result, own[1]), b.value(Op::Detach, &[twin], self.real));
                let is_exact = b.compare(Comparison::Eq, product, own[0]);
                let quotient = b.select(is_exact, twin, fixed);
                self.anchored(result, quotient)
            }
            // These may wrap around.
            _ if inst.op == Op::Convert || !b.types().is_signed(ty) => self.anchored(result, twin),
            _ => twin,
        }
    }

    fn call(&mut self, inst: &'a Inst, callee: FuncId) {
        let (takes, gives) = self.flow.signature(callee);
        let (mut args, mut results) = (self.get_all(&inst.args), self.declare(&inst.results));
        args.extend(takes.iter().map(|&index| self.twin(inst.args[index])));
        results.extend(gives.iter().map(|&index| self.declare_twin(inst.results[index])));
        let op = Op::Call(self.versions[&callee]);
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, op, args, results, Vec::new());
    }

    fn region(&mut self, inst: &'a Inst) {
        let joined = if inst.op.is_loop() { inst.carried() } else { &inst.results };
        let twinned: Vec<usize> = (0..joined.len()).filter(|&index| self.has_twin(joined[index])).collect();
        let (mut args, mut blocks) = (self.get_all(&inst.args), Vec::new());
        for block in &inst.blocks {
            let mut params = self.declare(&block.params);
            for &index in twinned.iter().filter(|_| inst.op.is_loop()) {
                args.push(self.twin(inst.initial()[index]));
                params.push(self.declare_twin(inst.carried()[index]));
            }
            self.b.open_for(inst.op);
            if let Op::For { descending, .. } = inst.op
                && self.has_twin(block.params[0])
            {
                let start = self.twin(inst.args[usize::from(descending)]);
                let index = self.anchored(params[0], start);
                self.twins.insert(block.params[0], index);
            }
            let mut yields = self.splice(block);
            yields.extend(twinned.iter().map(|&index| self.twin(inst.yielded(block)[index])));
            blocks.push(self.b.close(params, yields));
        }
        let mut results = self.declare(&inst.results);
        results.extend(twinned.iter().map(|&index| self.declare_twin(inst.results[index])));
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, inst.op, args, results, blocks);
    }
}
