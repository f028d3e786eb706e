//! Forward and reverse mode, as transforms from IR to IR. They do no I/O and never see C++.
//!
//! For each request: `instances` gives each call its own copy of the callee; `analysis` finds what is
//! active and refuses what cannot be derived; `sweep` runs the original with shadows or tangents beside it;
//! `reverse` adds the reverse sweep. `composed` repeats all this for higher derivatives, and `overlap` for arrays
//! that may overlap.

mod composed;
mod demand;
mod entry;
mod instances;
mod merge;
mod notes;
mod overlap;
mod parallel;
mod replay;
mod reports;
mod reverse;
mod rewind;
mod rules;
mod snapshots;
mod sweep;

use cranelift_entity::SecondaryMap;
use gradsmith_analysis::CallEffects;
use gradsmith_ir::*;
use gradsmith_optimize::optimize;
use rustc_hash::FxHashSet;

use gradsmith_analysis::{Facts, Instances, analyse};
pub use overlap::differentiate;

/// The functions that answer one request.
pub struct Derivative {
    pub functions: Functions,
    pub roles: SecondaryMap<FuncId, Role>,
    pub entry: FuncId,
    /// What it keeps for the reverse sweep, in words.
    pub stores: Vec<String>,
    pub warnings: Vec<Diagnostic>,
    /// For a Hessian or Jacobian: the listed parameters that the function writes through.
    written: FxHashSet<usize>,
    /// If an overlap among the caller's arrays could spoil it: what tells whether there may be one.
    survey: Option<Function>,
}

/// What is generated for one instance: the function that runs it, and the one that goes back through it.
#[derive(Clone, Copy, Default)]
struct Generated {
    runs: Option<FuncId>,
    pullback: Option<FuncId>,
    is_recursive: bool,
    is_kernel: bool,
}

/// What the transforms of one request share.
#[derive(Clone, Copy)]
struct Context<'a> {
    module: &'a Module,
    request: &'a Request,
    instances: &'a Instances,
    facts: &'a Facts,
    generated: &'a SecondaryMap<FuncId, Generated>,
    /// The forward sweep reports its accesses to the caller's numbers.
    is_monitored: bool,
    /// Or else it finds their bounds.
    is_tracked: bool,
}

fn sweep_once(program: &Program, is_monitored: bool) -> Result<Derivative, Vec<Diagnostic>> {
    sweep_with_checks(program, is_monitored, false)
}

fn sweep_with_checks(
    program: &Program,
    is_monitored: bool,
    is_tracked: bool,
) -> Result<Derivative, Vec<Diagnostic>> {
    let Program { module, request, .. } = program;
    let (mut out, mut roles) = (Functions::new(), SecondaryMap::new());
    let instances = instances::instantiate(program, request)?;
    let facts = analyse(module, request, &instances, is_monitored || is_tracked)?;

    // Recursion needs each function's id before any body exists.
    let mut generated = SecondaryMap::<FuncId, Generated>::new();
    let needed = instances.needing_code(module, &facts);
    for &id in &needed {
        let Function { origin, kind, .. } = instances.functions[id];
        let mut reserve = |role| {
            let placeholder = Function {
                name: String::new(),
                origin,
                kind,
                body: Block::default(),
                values: Values::default(),
            };
            let id = out.push(placeholder);
            roles[id] = role;
            id
        };
        let role = match (request.mode, id == instances.root) {
            (Mode::Gradient, true) => Role::Gradient,
            (Mode::Differentiate, true) => Role::Derivative,
            _ if !facts.is_derived(id) => Role::Copy,
            (Mode::Gradient, false) => Role::ForwardPass,
            (Mode::Differentiate, false) => Role::Pushforward,
        };
        let is_reversed = role == Role::ForwardPass && facts.has_reverse_sweep(id);
        generated[id] = Generated {
            runs: Some(reserve(role)),
            pullback: is_reversed.then(|| reserve(Role::Pullback)),
            is_recursive: module.tuning.recursion && instances.functions[id].callees().contains(&id),
            is_kernel: instances.functions[id].is_kernel(),
        };
    }

    let context = Context {
        module,
        request,
        instances: &instances,
        facts: &facts,
        generated: &generated,
        is_monitored,
        is_tracked,
    };
    let (survey, needs_tracking) = overlap::survey::of_request(context);
    if needs_tracking && !is_tracked {
        return sweep_with_checks(program, false, true);
    }
    let (mut stores, mut warnings) = (Vec::new(), facts.warnings.clone());
    for id in needed {
        let mut sweep = sweep::Sweep::new(context, id);
        warnings.append(&mut sweep.checkpoints.warnings);
        let (runs, mut pullback) = if id == instances.root {
            (entry::build(sweep, &mut stores), None)
        } else {
            entry::build_callee(sweep, &mut stores)
        };
        if let Some(pullback) = &mut pullback {
            pullback.body.params.extend(reverse::passed_again(context, id, &runs.body.params, &runs.values));
        }
        for (id, function) in
            generated[id].runs.zip(Some(runs)).into_iter().chain(generated[id].pullback.zip(pullback))
        {
            if let Err(fault) = verify(&function) {
                panic!("after differentiation: {fault}");
            }
            out[id] = optimize(module, function, &CallEffects::default());
        }
    }
    let mut seen = FxHashSet::default();
    stores.retain(|line| seen.insert(line.clone()));
    let entry = generated[instances.root].runs.expect("the root always needs code");
    merge::merge_equal_functions(&mut out, entry);
    Ok(Derivative { functions: out, roles, entry, stores, warnings, written: facts.written, survey })
}
