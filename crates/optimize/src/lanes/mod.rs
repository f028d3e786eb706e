//! Runs several iterations of an innermost loop at once, as lanes. Compilers will not do that by themselves where it
//! reorders a sum, or where adjoints overlap as in a stencil.
//!
//! The lanes take as many iterations as they can, and the loop itself the rest. If a check at run time finds that
//! memory overlaps, that is all of them.

mod analyse;
mod blocks;
mod build;
mod early;
mod flatten;
mod gangs;
mod totals;
mod witnesses;
mod writes;

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::{checked, promote, zero_adjoints};
use analyse::Shape;
use gradsmith_analysis::Aliasing;

pub(crate) fn use_lanes(module: &Module, functions: &mut Functions, entry: FuncId, on_gpu: &[FuncId]) {
    let order = callees_first(functions, [entry]);
    let recursive = recursive_functions(functions, &order);
    for id in order.into_iter().filter(|id| module.tuning.lanes && !on_gpu.contains(id)) {
        let function = &functions[id];
        if !function.body.any(|inst| matches!(inst.op, Op::For { .. })) {
            continue;
        }
        let is_entry = id == entry;
        // Gangs take room on the stack, of which a recursion may have little to spare.
        let has_room = !recursive.contains(&id);
        let mut key = Key::new(module, "lanes", &[function]);
        key.add((is_entry, has_room));
        functions[id] = key.recall_or(|| widen_loops(module, function.clone(), is_entry, has_room));
    }
}

fn widen_loops(module: &Module, mut function: Function, is_entry: bool, has_room: bool) -> Function {
    if let Some(changed) = blocks::take_blocks_early(module, &function) {
        function = checked(module, "blocks", changed);
    }
    if let Some(changed) = totals::spell_additions(module, &function) {
        function = checked(module, "additions", changed);
    }
    if let Some(changed) = totals::keep_totals(module, &Aliasing::in_derivative(module, &function, is_entry))
    {
        function = checked(module, "totals", promote::promote(module, &changed));
    }
    // Compilers see to those whose lanes would not pay.
    let is_even = |shape: &Shape| shape.streams.iter().all(|stream| matches!(stream.step, 0 | 1));
    let regular = regular_loops(module, &function, is_entry, |shape| shape.pays || is_even(shape));
    let aliasing = Aliasing::in_derivative(module, &function, is_entry);
    if let Some(changed) = gangs::form_gangs(module, &aliasing, &regular, has_room) {
        function = checked(module, "gangs", changed);
    }
    if let Some(changed) = zero_adjoints::test_ahead_of_loops(module, &function) {
        function = checked(module, "zero adjoints", changed);
    }
    let regular = regular_loops(module, &function, is_entry, |shape| shape.pays);
    flatten::flatten_loops(module, &mut function, |index| regular.contains(&index));
    let aliasing = Aliasing::in_derivative(module, &function, is_entry);
    checked(
        module,
        "lanes",
        Widener { b: Builder::new(module), map: ValueMap::new(&function), aliasing }.run(),
    )
}

/// The indices of the innermost loops that go through their arrays evenly, and pass the test.
fn regular_loops(
    module: &Module,
    function: &Function,
    is_entry: bool,
    test: impl Fn(&Shape) -> bool,
) -> FxHashSet<Value> {
    let mut trial = function.clone();
    flatten::flatten_loops(module, &mut trial, |_| true);
    let (aliasing, mut chosen) = (Aliasing::in_derivative(module, &trial, is_entry), FxHashSet::default());
    trial.body.walk(&mut |inst| {
        let passes = analyse::analyse(inst, &aliasing).is_some_and(|shape| test(&shape));
        chosen.extend(passes.then(|| inst.blocks[0].params[0]));
    });
    chosen
}

struct Widener<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    aliasing: Aliasing<'a>,
}

impl<'a> Rewrite<'a> for Widener<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let Some(shape) = analyse::analyse(inst, &self.aliasing) else { return self.copy(inst) };
        let (mut args, mut op) = (self.get_all(&inst.args), inst.op);
        if shape.checks.is_empty() {
            // The order does not matter, and compilers do better upwards.
            op = Op::For { descending: false, hints: op.hints() };
        }
        if shape.pays {
            self.start_in_lanes(inst, &shape, &mut args);
        }
        let rest = self.nested(op, &inst.blocks[0]);
        let results = self.declare(&inst.results);
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, op, args, results, vec![rest]);
    }
}

impl<'a> Widener<'a> {
    /// Leaves in `args` the bounds and sums for the iterations that remain.
    fn start_in_lanes(&mut self, inst: &'a Inst, shape: &analyse::Shape<'a>, args: &mut [Value]) {
        let iterations = self.b.iteration_count(args[0], args[1]);
        let iterations = self.b.convert(iterations, Ty::LONG);
        let share = if shape.may_leave_lanes_out { LaneOp::Most } else { LaneOp::Whole };
        let (whole, zero) =
            (self.b.value(Op::Lanes(share), &[iterations], Ty::LONG), self.b.int(Ty::LONG, 0));
        self.b.values.suggest_name(whole, Some("in_lanes".into()));
        let any = self.b.convert(whole, Ty::BOOL);

        self.b.open();
        let yields = self.in_lanes(inst, shape, args, [iterations, whole]);
        let then = self.b.close(Vec::new(), yields);
        let otherwise = self.b.block(|_| [&[zero], &args[2..]].concat());
        let results = self.b.branch(any, then, otherwise);
        self.b.values.suggest_name(results[0], Some("done".into()));
        let done = self.b.convert(results[0], self.b.ty(args[0]));
        args[0] = self.b.add(args[0], done);
        args[2..].copy_from_slice(&results[1..]);
    }
}
