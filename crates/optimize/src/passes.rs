//! Each pass by name, so that a test can run it alone.

use gradsmith_analysis::CallEffects;
use gradsmith_ir::*;

use crate::*;

pub struct Pass {
    pub name: &'static str,
    /// On a function and all that it calls. Dead code is removed afterwards, as in the pipeline.
    pub run: fn(&mut Program, FuncId),
}

macro_rules! passes {
    ($($name:literal => $run:expr,)*) => { &[$(Pass { name: $name, run: $run },)*] };
}

pub const PASSES: &[Pass] = passes! {
    "dead_code" => |program, root| on_each(program, root, |_, function, _| Some(function.clone())),
    "promote" => |program, root| on_each(program, root, |module, function, _| Some(promote::promote(module, function))),
    "simplify" => |program, root| {
        on_each(program, root, |module, function, effects| Some(simplify::simplify(module, function, effects)))
    },
    "loops" => |program, root| {
        on_each(program, root, |module, function, effects| Some(loops::find_counted_loops(module, function, effects)))
    },
    "hoist" => |program, root| {
        on_each(program, root, |module, function, _| Some(hoist::hoist_invariants(module, function.clone())))
    },
    "unread" => |program, root| {
        on_each(program, root, |module, function, _| Some(unread::remove_unread_stores(module, function.clone())))
    },
    "inline" => inline_all,
    // It keeps no level, so that small tests reach it.
    "nests" => |program, root| {
        on_each(program, root, |module, old, _| nests::flatten_nests(module, old, nests::Kept { outer: 0, inner: 0 }))
    },
    "unroll" => |program, root| on_each(program, root, |module, old, _| unroll::unroll_short_loops(module, old, unroll::FOR_MATRICES)),
    "exits" => |program, root| on_each(program, root, exits::count_ahead),
    "extremes" => |program, root| on_each(program, root, |module, old, _| extremes::track_positions(module, old)),
    "fixed_loads" => |program, root| on_each(program, root, fixed_loads::hoist_fixed_loads),
    "headers" => |program, root| on_each(program, root, headers::hoist_headers),
    "sizes" => |program, root| on_each(program, root, |module, old, _| sizes::find_sizes(module, old)),
    "settled" => |program, root| on_each(program, root, settled::settle_pointers),
    "by_value" => |program, root| {
        let mut reached = callees_first(&program.functions, [root]);
        for id in reached.clone() {
            by_value::pass_scalars(program, id, &mut reached, &CallEffects::default());
        }
    },
    "unused" => |program, root| unused::trim_recursive_functions(&mut program.functions, root),
    "lengths" => |program, root| lengths::check_lengths(&program.module, &mut program.functions, root, &[]),
    "teams" => |program, root| teams::avoid_atomics(&program.module, &mut program.functions, root),
    "gpu" => |program, root| gpu::finish_kernels(&program.module, &mut program.functions, root, Venue::Host),
    "zero_adjoints" => |program, root| {
        on_each(program, root, |module, function, _| zero_adjoints::test_ahead_of_loops(module, function))
    },
    "lanes" => |program, root| lanes::use_lanes(&program.module, &mut program.functions, root, &[]),
    "pieces" => |Program { module, functions, .. }, root| {
        callees_first(functions, [root]).into_iter().for_each(|id| pieces::cut_long_blocks(module, functions, id))
    },
    "ends" => |Program { functions, .. }, root| {
        callees_first(functions, [root]).into_iter().for_each(|id| ends::keep_ends_of_loops(&mut functions[id]))
    },
    "sums" => |Program { functions, .. }, root| {
        callees_first(functions, [root]).into_iter().for_each(|id| sums::keep_order_of_sums(&mut functions[id]))
    },
};

fn on_each(
    program: &mut Program,
    root: FuncId,
    pass: fn(&Module, &Function, &CallEffects) -> Option<Function>,
) {
    let (Program { module, functions, .. }, mut effects) = (program, CallEffects::default());
    for id in callees_first(functions, [root]) {
        if let Some(changed) = pass(module, &functions[id], &effects) {
            functions[id] = checked(module, "a pass", changed);
        }
        effects.summarise(module, id, &functions[id]);
    }
}

fn inline_all(Program { module, functions, .. }: &mut Program, root: FuncId) {
    let order = callees_first(functions, [root]);
    let mut inliner = inline::Inliner::new(functions, &order, false);
    for id in order {
        functions[id] = checked(module, "inline", inliner.inline_calls(module, functions, id));
        inliner.consider(module, id, &functions[id]);
    }
}
