//! One sweep over a program: its first derivative, in forward or reverse mode.

use cranelift_entity::SecondaryMap;
use gradsmith_analysis::{CallEffects, Facts, Instances, analyse, find_checkpoints};
use gradsmith_ir::*;
use gradsmith_optimize::optimize;
use rustc_hash::FxHashSet;

use crate::context::{Context, Generated, OverlapCheck};
use crate::derivative::Derivative;
use crate::duals::Observer;
use crate::linearise::linearise;
use crate::linearised::Linearised;
use crate::overlap::{ComparedGlobals, Monitor, Tracking, survey};
use crate::plan::plan;
use crate::transpose::transpose;
use crate::{entry, instances, merge, sharing};

/// What a function goes through, in order. Forward mode ends with the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transform {
    Linearise,
    Transpose,
    Plan,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub is_monitored: bool,
    /// Leaves the functions as this transform gives them, to be looked at or interpreted.
    pub stop_after: Option<Transform>,
}

pub(crate) fn sweep(program: &Program, options: Options) -> Result<Derivative, Vec<Diagnostic>> {
    let instances = instances::instantiate(program, &program.request)?;
    let check = if options.is_monitored { OverlapCheck::Monitored } else { OverlapCheck::None };
    sweep_instances(program, &instances, check, options.stop_after)
}

fn sweep_instances(
    program: &Program,
    instances: &Instances,
    overlap_check: OverlapCheck,
    stop_after: Option<Transform>,
) -> Result<Derivative, Vec<Diagnostic>> {
    let Program { module, request, .. } = program;
    let facts = analyse(module, request, instances, overlap_check != OverlapCheck::None)?;
    let needed = instances.needing_code(module, &facts);
    let (generated, mut derivative) = reserve(program, instances, &facts, &needed);
    let context = Context { module, request, instances, facts: &facts, generated: &generated, overlap_check };
    let (survey, needs_tracking) = survey::of_request(context);
    if needs_tracking && overlap_check == OverlapCheck::None {
        return sweep_instances(program, instances, OverlapCheck::Tracked, stop_after);
    }

    for id in needed {
        let Generated { runs, pullback, .. } = generated[id];
        let role = derivative.roles[runs.expect("it is needed")];
        let mut make = || finished(context, id, role, stop_after, &mut derivative.warnings);
        let (functions, stores) = match sharing::key(context, id).filter(|_| stop_after.is_none()) {
            Some(key) => key.recall_or(make),
            None => make(),
        };
        derivative.stores.extend(stores);
        for (id, function) in runs.into_iter().chain(pullback).zip(functions) {
            derivative.functions[id] = function;
        }
    }
    let mut seen = FxHashSet::default();
    derivative.stores.retain(|line| seen.insert(line.clone()));
    merge::merge_equal_functions(&mut derivative.functions, derivative.entry);
    Ok(Derivative { survey, ..derivative })
}

/// The functions of `derive`, named and optimised, and what they store.
fn finished(
    context: Context,
    id: FuncId,
    role: Role,
    stop_after: Option<Transform>,
    warnings: &mut Vec<Diagnostic>,
) -> (Vec<Function>, Vec<String>) {
    let mut stores = Vec::new();
    let (mut runs, mut pullback) = derive(context, id, stop_after, warnings, &mut stores);
    let is_whole = stop_after != Some(Transform::Linearise) || !context.is_reverse();
    if id == context.instances.root && is_whole {
        runs = entry::around(context, &runs);
    } else {
        runs.name += suffix(role);
        pullback.iter_mut().for_each(|pullback| pullback.name += suffix(Role::Pullback));
    }
    let pullback = pullback.filter(|_| context.generated[id].pullback.is_some());
    let tidied = |function: Function| {
        debug_verify(context.module, &function, "after differentiation");
        if stop_after.is_some() {
            function
        } else {
            optimize(context.module, function, &CallEffects::default())
        }
    };
    ([runs].into_iter().chain(pullback).map(tidied).collect(), stores)
}

/// The function that runs an instance, and for a callee in reverse mode its pullback.
fn derive(
    context: Context,
    id: FuncId,
    stop_after: Option<Transform>,
    warnings: &mut Vec<Diagnostic>,
    stores: &mut Vec<String>,
) -> (Function, Option<Function>) {
    let Context { module, request, instances, facts, .. } = context;
    let Linearised { mut function, mut linear, provenance } = linearise(context, id, observers(context, id));
    if !context.is_reverse() || stop_after == Some(Transform::Linearise) {
        return (function, None);
    }

    let is_root = id == instances.root;
    if is_root && !request.recipe.spec.returns_value {
        function.body.yields =
            linear.results.iter().map(|&position| function.body.yields[position]).collect();
        linear.results = (0..linear.results.len()).collect();
    }
    let mut sweeps = transpose(module, function, &linear, is_root);
    if stop_after != Some(Transform::Transpose) {
        let mut checkpoints = find_checkpoints(module, request, instances, facts, id);
        warnings.append(&mut checkpoints.warnings);
        stores.extend(plan(context, id, &provenance, &checkpoints, &mut sweeps));
    }
    sweeps.into_functions()
}

fn observers<'a>(context: Context<'a>, id: FuncId) -> Vec<Box<dyn Observer<'a> + 'a>> {
    let mut observers: Vec<Box<dyn Observer>> = Vec::new();
    match context.overlap_check {
        OverlapCheck::None => {}
        OverlapCheck::Tracked => observers.push(Box::new(Tracking::plan(context, id))),
        OverlapCheck::Monitored => observers.push(Box::new(Monitor)),
    }
    observers.push(Box::new(ComparedGlobals::default()));
    observers
}

/// Recursion needs each function's id before any body exists.
fn reserve(
    Program { module, request, .. }: &Program,
    instances: &Instances,
    facts: &Facts,
    needed: &[FuncId],
) -> (SecondaryMap<FuncId, Generated>, Derivative) {
    let (mut functions, mut roles, mut generated) =
        (Functions::new(), SecondaryMap::new(), SecondaryMap::<_, Generated>::new());
    for &id in needed {
        let instance = &instances.functions[id];
        let mut reserve = |role| {
            let reserved = functions.push(Builder::new(module).finish_like(instance, Vec::new(), Vec::new()));
            roles[reserved] = role;
            reserved
        };
        let role = match (request.mode, id == instances.root) {
            (Mode::Reverse, true) => Role::Gradient,
            (Mode::Forward, true) => Role::Derivative,
            _ if !facts.is_derived(id) => Role::Copy,
            (Mode::Reverse, false) => Role::ForwardPass,
            (Mode::Forward, false) => Role::Pushforward,
        };
        generated[id] = Generated {
            runs: Some(reserve(role)),
            pullback: (role == Role::ForwardPass && facts.has_reverse_sweep(id))
                .then(|| reserve(Role::Pullback)),
            is_recursive: module.tuning.recursion && instance.callees().contains(&id),
        };
    }
    let entry = generated[instances.root].runs.expect("the root always needs code");
    let (warnings, written) = (facts.warnings.clone(), facts.written.clone());
    (
        generated,
        Derivative {
            functions,
            roles,
            entry,
            stores: Vec::new(),
            warnings,
            written,
            survey: None,
            scouts: None,
            pattern: None,
        },
    )
}

fn suffix(role: Role) -> &'static str {
    match role {
        Role::Gradient | Role::Derivative => "",
        Role::ForwardPass => "_forward",
        Role::Pullback => "_pullback",
        Role::Pushforward => "_pushforward",
        Role::Copy => "_copy",
        Role::Scout => "_scout",
    }
}
