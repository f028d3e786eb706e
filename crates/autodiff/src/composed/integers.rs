//! A derivative in an integer. Sums and products of integers mean the same for real numbers, so each gets a real
//! twin to be differentiated. Whatever else is done to such an integer has no real meaning, and is refused.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::refusal::Refusal;

/// The function with the twin of the parameter as a further one. An integer result is replaced by its twin.
pub(super) fn with_real_twin(
    module: &Module,
    function: &Function,
    parameter: usize,
) -> Result<Function, Box<Refusal>> {
    let input = function.body.params[parameter];
    let varied = dependents(module, function, input)?;
    let mut twinner = Twinner {
        b: Builder::new(module),
        map: ValueMap::new(function),
        varied,
        twins: FxHashMap::default(),
    };
    let mut params = twinner.declare(&function.body.params);
    params.push(twinner.declare_twin(input));
    let mut results = twinner.splice(&function.body);
    if module.types.integer(twinner.b.ty(results[0])).is_some() {
        results[0] = twinner.twin(function.body.yields[0]);
    }
    Ok(twinner.b.finish(function.name.clone(), function.origin, params, results))
}

/// The integers that are computed from `input`.
fn dependents(module: &Module, function: &Function, input: Value) -> Result<FxHashSet<Value>, Box<Refusal>> {
    let (mut varied, mut before, mut obstacle) = (FxHashSet::from_iter([input]), 0, None);
    let (types, ty) = (&module.types, |value| function.values.ty(value));
    while std::mem::replace(&mut before, varied.len()) != varied.len() {
        function.body.walk(&mut |inst| {
            for (block, (position, &result)) in inst
                .blocks
                .iter()
                .flat_map(|block| inst.results.iter().enumerate().map(move |own| (block, own)))
            {
                let initial = inst.initial().get(position).into_iter();
                if initial.chain([&inst.yielded(block)[position]]).any(|value| varied.contains(value)) {
                    varied.insert(result);
                    varied.extend(inst.op.is_loop().then(|| inst.carried()[position]));
                }
            }
            if !inst.args[..inst.carried_start().0].iter().any(|arg| varied.contains(arg)) {
                return;
            }
            match inst.op {
                Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) | Op::Negate | Op::Select => {
                    varied.insert(inst.result());
                }
                Op::Convert if ty(inst.result()).is_float() => {}
                Op::Convert
                    if types.is_signed(ty(inst.result()))
                        && types.size(ty(inst.result())) >= types.size(ty(inst.args[0])) =>
                {
                    varied.insert(inst.result());
                }
                Op::Compare(_) => {}
                Op::CallOriginal(callee) if module.declarations[callee].name == "printf" => {}
                _ => _ = obstacle.get_or_insert(inst.pos.clone()),
            }
        });
    }
    let refuse = |pos| {
        let message =
            "cannot differentiate in an integer that is used for more than sums, products and comparisons";
        Err(Box::new(Refusal::new(pos, message, "give the parameter a floating-point type")))
    };
    obstacle.map_or(Ok(varied), refuse)
}

struct Twinner<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    varied: FxHashSet<Value>,
    twins: FxHashMap<Value, Value>,
}

impl<'a> Rewrite<'a> for Twinner<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if !inst.blocks.is_empty() {
            return self.region(inst);
        }
        self.copy(inst);
        let Some(&result) = inst.results.first() else { return };
        let ty = self.map.old.values.ty(result);
        if self.varied.contains(&result) {
            let real = |(index, &arg): (usize, &Value)| {
                if inst.op == Op::Select && index == 0 { self.get(arg) } else { self.twin(arg) }
            };
            let args: Vec<Value> = inst.args.iter().enumerate().map(real).collect();
            let twin = self.b.value(inst.op, &args, Ty::LONG_DOUBLE);
            self.twins.insert(result, twin);
        } else if inst.op == Op::Convert && self.varied.contains(&inst.args[0]) {
            let real = self.b.convert(self.twins[&inst.args[0]], ty);
            self.set(result, real);
        }
    }
}

impl<'a> Twinner<'a> {
    fn twin(&mut self, old: Value) -> Value {
        self.twins.get(&old).copied().unwrap_or_else(|| {
            let integer = self.get(old);
            self.b.convert(integer, Ty::LONG_DOUBLE)
        })
    }

    /// A `long double` holds any 64-bit integer.
    fn declare_twin(&mut self, old: Value) -> Value {
        *self.twins.entry(old).or_insert(self.b.values.add(Ty::LONG_DOUBLE, None))
    }

    fn region(&mut self, inst: &'a Inst) {
        let twinned: Vec<usize> =
            (0..inst.results.len()).filter(|&index| self.varied.contains(&inst.results[index])).collect();
        let (mut args, mut blocks) = (self.get_all(&inst.args), Vec::new());
        for block in &inst.blocks {
            let mut params = self.declare(&block.params);
            for &index in twinned.iter().filter(|_| inst.op.is_loop()) {
                args.push(self.twin(inst.initial()[index]));
                params.push(self.declare_twin(inst.carried()[index]));
            }
            self.b.open();
            let mut yields = self.splice(block);
            yields.extend(twinned.iter().map(|&index| self.twin(inst.yielded(block)[index])));
            blocks.push(self.b.close(params, yields));
        }
        let mut results = self.declare(&inst.results);
        results.extend(twinned.iter().map(|&index| self.declare_twin(inst.results[index])));
        self.b.append(Inst { op: inst.op, args, results, blocks, pos: inst.pos.clone() });
    }
}
