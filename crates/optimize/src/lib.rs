//! Passes that keep a function's meaning. They run before differentiation, to leave it SSA values and
//! counted loops instead of memory and calls, and again after it, to tidy up.

mod by_value;
mod bytes;
mod dead_code;
mod ends;
mod exits;
mod extremes;
mod fixed_loads;
mod gpu;
mod headers;
mod hoist;
mod inline;
mod lanes;
mod lengths;
mod loops;
mod nests;
mod passes;
mod pieces;
mod promote;
mod settled;
mod simplify;
mod sizes;
mod sums;
mod teams;
mod timing;
mod unread;
mod unroll;
mod unused;
mod zero_adjoints;

use std::hash::{BuildHasher, Hash, Hasher};

pub use dead_code::{remove_dead_code, remove_dead_code_in};
use gradsmith_analysis::{CallEffects, Obstacles, statics_of};
use gradsmith_ir::*;
pub use passes::{PASSES, Pass};
pub use timing::{USUAL_LENGTH, time_of};

/// Each round uncovers work for the next, such as a reference that turns out to name a local.
const MAX_ROUNDS: usize = 16;

/// Optimises every function that the request reaches, inlining small callees.
pub fn optimize_program(program: &mut Program) {
    let Program { module, functions, request } = program;
    let order = callees_first(functions, module.declarations[request.function].body.clone());
    check_calls(module, "before optimising", functions, order.last().copied());
    let matrix = request.recipe.spec.matrix();
    let mut inliner = inline::Inliner::new(functions, &order, matrix.is_some());
    let mut effects = CallEffects::default();
    let mut obstacles = Obstacles::default();
    for &id in &order {
        let mut key = inliner.key(module, functions, id);
        add_effects(&mut key, &effects);
        key.add(matrix.is_some());
        functions[id] = key.recall_or(|| {
            let inlined = inliner.inline_calls(module, functions, id);
            prepare_for_differentiation(module, inlined, &effects, matrix.is_some())
        });
        effects.summarise(module, id, &functions[id]);
        obstacles.examine(module, functions, id);
        // Where no derivative passes, the original is the surer way to a static variable.
        if obstacles.of(id).is_none() && statics_of(module, &functions[id]).is_empty() {
            inliner.consider(module, id, &functions[id]);
        }
    }
    let Some(&root) = order.last() else { return };
    let mut reached = callees_first(functions, [root]);
    // Another thread may be looking at what a callee would work on a copy of.
    if reached.iter().any(|&id| functions[id].is_parallel()) {
        return;
    }
    for id in reached.clone().into_iter().filter(|&id| obstacles.of(id).is_none()) {
        by_value::pass_scalars(program, id, &mut reached, &effects);
    }
}

/// A matrix is made best from straight-line code, and its pattern must see each comparison of a maximum.
fn prepare_for_differentiation(
    module: &Module,
    mut function: Function,
    effects: &CallEffects,
    is_for_matrix: bool,
) -> Function {
    if let Some(changed) = nests::flatten_nests(module, &function, nests::USUAL) {
        function = checked(module, "nests", changed);
    }
    function = run_rounds(module, function, effects);
    if let Some(changed) = sizes::find_sizes(module, &function) {
        function = run_rounds(module, changed, effects);
    }
    if let Some(changed) = settled::settle_pointers(module, &function, effects) {
        function = run_rounds(module, changed, effects);
    }
    if let Some(changed) = exits::count_ahead(module, &function, effects) {
        function = run_rounds(module, changed, effects);
    }
    let limits = if is_for_matrix { unroll::FOR_MATRICES } else { unroll::FOR_GRADIENTS };
    while let Some(changed) = unroll::unroll_short_loops(module, &function, limits) {
        function = run_rounds(module, changed, effects);
    }
    if !is_for_matrix && let Some(changed) = extremes::track_positions(module, &function) {
        function = run_rounds(module, changed, effects);
    }
    if let Some(changed) = fixed_loads::hoist_fixed_loads(module, &function, effects) {
        function = run_rounds(module, changed, effects);
    }
    if let Some(changed) = headers::hoist_headers(module, &function, effects) {
        function = run_rounds(module, changed, effects);
    }
    function
}

/// The last passes, whose results are not for differentiating again.
pub fn prepare_for_compiler(module: &Module, functions: &mut Functions, entry: FuncId, recipe: &Recipe) {
    let venue = recipe.venue;
    check_calls(module, "in the derivative", functions, Some(entry));
    if recipe.is_immediate {
        return;
    }
    if module.tuning.recursion {
        unused::trim_recursive_functions(functions, entry);
    }
    if recipe.spec.matrix().is_none() {
        lengths::check_lengths(module, functions, entry, &on_gpu(functions, entry, venue));
    }
    teams::avoid_atomics(module, functions, entry);
    gpu::finish_kernels(module, functions, entry, venue);
    let on_gpu = on_gpu(functions, entry, venue);
    lanes::use_lanes(module, functions, entry, &on_gpu);
    for id in callees_first(functions, [entry]) {
        pieces::cut_long_blocks(module, functions, id);
    }
    for id in callees_first(functions, [entry]).into_iter().filter(|id| !on_gpu.contains(id)) {
        sums::keep_order_of_sums(&mut functions[id]);
        ends::keep_ends_of_loops(&mut functions[id]);
    }
    check_calls(module, "after the last passes", functions, Some(entry));
}

pub fn optimize(module: &Module, function: Function, effects: &CallEffects) -> Function {
    let mut key = Key::new(module, "optimize", &[&function]);
    add_effects(&mut key, effects);
    key.recall_or(|| run_rounds(module, function, effects))
}

fn add_effects(key: &mut Key, effects: &CallEffects) {
    key.callees().into_iter().for_each(|callee| key.add(effects.of(callee)));
}

fn run_rounds(module: &Module, mut function: Function, effects: &CallEffects) -> Function {
    let mut before = None;
    for _ in 0..MAX_ROUNDS {
        function = checked(module, "promote", promote::promote(module, &function));
        function = checked(module, "simplify", simplify::simplify(module, &function, effects));
        function = checked(module, "loops", loops::find_counted_loops(module, &function, effects));
        function = checked(module, "hoist", hoist::hoist_invariants(module, function));
        function = checked(module, "unread", unread::remove_unread_stores(module, function));
        let after = Some(shape(&function));
        if std::mem::replace(&mut before, after) == after {
            break;
        }
    }
    function
}

fn checked(module: &Module, pass: &str, mut function: Function) -> Function {
    remove_dead_code(&mut function);
    debug_verify(module, &function, format_args!("after {pass}"));
    function
}

fn check_calls(module: &Module, when: &str, functions: &Functions, root: Option<FuncId>) {
    if cfg!(debug_assertions)
        && let Err(fault) = verify_all(module, functions, root)
    {
        panic!("{when}: {fault}");
    }
}

fn shape(function: &Function) -> u64 {
    let mut hasher = rustc_hash::FxBuildHasher.build_hasher();
    function.body.walk(&mut |inst| (inst.op, inst.args.len(), inst.results.len()).hash(&mut hasher));
    hasher.finish()
}
