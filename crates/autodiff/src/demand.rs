//! Which of the original's values a gradient has a use for. The result itself is not among them.

use gradsmith_analysis::{Definitions, Finished};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use gradsmith_analysis::Facts;
use gradsmith_partials::{self as partials, Slope, Term};

fn mentioned(term: &Term, inst: &Inst, values: &mut Vec<Value>) {
    match term {
        Term::Arg(index) => values.push(inst.args[*index]),
        Term::Result => values.push(inst.result()),
        Term::Apply(_, terms) => terms.iter().for_each(|term| mentioned(term, inst, values)),
        Term::Number(_) | Term::Precise(..) => {}
    }
}

fn in_slopes(function: &Function, id: FuncId, facts: &Facts) -> Vec<Value> {
    let is_active = |value: Value| function.values.ty(value).is_float() && facts.is_active(id, value);
    let mut values = Vec::new();
    function.body.walk(&mut |inst| {
        if inst.op.is_pure() && is_active(inst.result()) {
            let constants: Vec<Option<f64>> =
                inst.args.iter().map(|&arg| function.values.as_float(arg)).collect();
            for index in (0..inst.args.len())
                .filter(|&index| is_active(inst.args[index]) && !partials::is_flat(inst.op, index))
            {
                if let Slope::Times(term) | Slope::OnlyIf(term, _) =
                    partials::slope(inst.op, index, &constants)
                {
                    mentioned(&term, inst, &mut values);
                }
            }
        }
    });
    values
}

fn closure(mut pending: Vec<Value>, sources: impl Fn(Value) -> Vec<Value>) -> FxHashSet<Value> {
    let mut reached = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if reached.insert(value) {
            pending.extend(sources(value));
        }
    }
    reached
}

/// Those that slopes mention, and what these are sums and products of.
pub(crate) fn for_slopes(definitions: &Finished, id: FuncId, facts: &Facts) -> FxHashSet<Value> {
    closure(in_slopes(definitions.function, id, facts), |value| match definitions.definition(value) {
        Some((Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) | Op::Negate, args)) => args.to_vec(),
        _ => Vec::new(),
    })
}

/// Those that a slope, an effect, an address or the path taken depends on.
pub(crate) fn for_anything(function: &Function, id: FuncId, facts: &Facts) -> FxHashSet<Value> {
    let (mut roots, mut sources) = (in_slopes(function, id, facts), FxHashMap::default());
    function.body.walk(&mut |inst| {
        let own_args = &inst.args[..inst.carried_start().0];
        if inst.op.is_pure() {
            sources.insert(inst.result(), inst.args.clone());
            return;
        }
        roots.extend(
            own_args
                .iter()
                .chain(inst.blocks.iter().flat_map(|block| &block.yields[..inst.carried_start().2])),
        );
        for (position, &result) in inst.results.iter().enumerate().filter(|_| inst.op != Op::Guard) {
            let mut from: Vec<Value> =
                inst.blocks.iter().map(|block| inst.yielded(block)[position]).collect();
            if inst.op.is_loop() {
                from.push(inst.initial()[position]);
                sources.insert(inst.carried()[position], vec![result]);
            }
            sources.insert(result, from);
        }
    });
    closure(roots, |value| sources.get(&value).cloned().unwrap_or_default())
}
