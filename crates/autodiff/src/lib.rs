//! Forward and reverse mode, as transforms from IR to IR. They do no I/O and never see C++.
//!
//! For each request: `instances` gives each call its own copy of the callee; `analysis` finds what is
//! active and refuses what cannot be derived; `sweep` runs the original with shadows or tangents beside it;
//! `reverse` adds the way back.

mod analysis;
mod entry;
mod instances;
mod merge;
mod partials;
mod refusal;
mod reverse;
mod special;
mod sweep;

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use gradsmith_optimize::{CallEffects, optimize};

use analysis::Facts;
use instances::Instances;

/// The derivatives of one source.
#[derive(Default)]
pub struct Derivatives {
    pub functions: Functions,
    pub entries: Vec<Entry>,
}

/// The function that answers a request.
pub struct Entry {
    pub request: Request,
    pub function: FuncId,
    /// What it keeps for the way back, in words.
    pub stores: Vec<String>,
}

pub fn differentiate(program: &Program) -> Result<Derivatives, Vec<Diagnostic>> {
    let (mut derivatives, mut errors) = (Derivatives::default(), Vec::new());
    for request in &program.requests {
        let same = |entry: &&Entry| {
            (entry.request.mode, entry.request.function, &entry.request.parameters)
                == (request.mode, request.function, &request.parameters)
        };
        let answer = match derivatives.entries.iter().find(same) {
            Some(entry) => Ok((entry.function, entry.stores.clone())),
            None => derive(program, request, &mut derivatives.functions),
        };
        match answer {
            Ok((function, stores)) => {
                derivatives.entries.push(Entry { request: request.clone(), function, stores })
            }
            Err(refusals) => errors.extend(refusals),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    merge::merge_equal_functions(&mut derivatives);
    Ok(derivatives)
}

/// What is generated for one instance: the function that runs it, and the one that goes back through it.
#[derive(Clone, Copy, Default)]
struct Generated {
    runs: Option<FuncId>,
    pullback: Option<FuncId>,
}

/// What the transforms of one request share.
#[derive(Clone, Copy)]
struct Context<'a> {
    module: &'a Module,
    request: &'a Request,
    instances: &'a Instances,
    facts: &'a Facts,
    generated: &'a SecondaryMap<FuncId, Generated>,
}

fn derive(
    program: &Program,
    request: &Request,
    out: &mut Functions,
) -> Result<(FuncId, Vec<String>), Vec<Diagnostic>> {
    let module = &program.module;
    let instances = Instances::new(program, request).map_err(|refusal| vec![refusal])?;
    let facts = analysis::analyse(module, request, &instances)?;

    // Recursion needs each function's id before any body exists.
    let mut generated = SecondaryMap::<FuncId, Generated>::new();
    let needed = instances.needing_code(module, &facts);
    for &id in &needed {
        let origin = instances.functions[id].origin;
        let mut reserve = || {
            out.push(Function {
                name: String::new(),
                origin,
                body: Block::default(),
                values: Values::default(),
            })
        };
        let goes_back = request.mode == Mode::Gradient && id != instances.root && facts.has_way_back(id);
        generated[id] = Generated { runs: Some(reserve()), pullback: goes_back.then(reserve) };
    }

    let context = Context { module, request, instances: &instances, facts: &facts, generated: &generated };
    let mut stores = Vec::new();
    for id in needed {
        let (runs, pullback) = if id == instances.root {
            (entry::build(context, &mut stores), None)
        } else {
            entry::build_callee(context, id, &mut stores)
        };
        for (id, function) in
            generated[id].runs.zip(Some(runs)).into_iter().chain(generated[id].pullback.zip(pullback))
        {
            if let Err(fault) = verify(&function) {
                panic!("after differentiation: {fault}");
            }
            out[id] = optimize(module, function, &CallEffects::default());
        }
    }
    let mut seen = rustc_hash::FxHashSet::default();
    stores.retain(|line| seen.insert(line.clone()));
    Ok((generated[instances.root].runs.expect("the root always needs code"), stores))
}

impl Derivatives {
    /// The functions that the entries use, each after those that it calls, recursion aside.
    pub fn in_use(&self) -> Vec<FuncId> {
        callees_first(&self.functions, self.entries.iter().map(|entry| entry.function))
    }
}
