//! Inlines small callees, so that their loops and locals are analysed with the caller's.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// In instructions: a callee this small is always inlined.
const SMALL: usize = 48;
/// A larger one is if all its copies together stay below this.
const ALL_COPIES: usize = 320;
/// And so is one with a single call, up to this size.
const CALLED_ONCE: usize = 1500;
/// A loop with checkpoints must stand in the requested function, with all that it calls.
const FOR_CHECKPOINTS: usize = 20_000;
/// For a matrix all copies may be this large, as a call costs it more than it does a gradient.
const FOR_MATRICES: usize = 6000;

pub(crate) struct Inliner {
    is_for_matrix: bool,
    call_sites: FxHashMap<FuncId, usize>,
    called_between_checkpoints: FxHashSet<FuncId>,
    /// For each chosen function, the only home whose functions may take it in, if it is so confined.
    chosen: FxHashMap<FuncId, Option<SourceId>>,
}

impl Inliner {
    pub fn new(functions: &Functions, reached: &[FuncId], is_for_matrix: bool) -> Inliner {
        let mut call_sites = FxHashMap::default();
        for callee in reached.iter().flat_map(|&id| functions[id].callees()) {
            *call_sites.entry(callee).or_default() += 1;
        }
        let mut called = Vec::new();
        for &id in reached {
            functions[id].body.walk(&mut |inst| {
                if inst.op.has_checkpoints() || (inst.op.is_loop() && has_checkpoints(&inst.blocks[0])) {
                    inst.walk(&mut |inner| {
                        if let Op::Call(callee) = inner.op {
                            called.push(callee);
                        }
                    });
                }
            });
        }
        let called_between_checkpoints = callees_first(functions, called).into_iter().collect();
        Inliner { is_for_matrix, call_sites, called_between_checkpoints, chosen: FxHashMap::default() }
    }

    /// Decides on a function that has been optimised.
    pub fn consider(&mut self, module: &Module, id: FuncId, function: &Function) {
        let declaration = &module.declarations[function.origin];
        let size = function.body.size();
        let calls = self.call_sites.get(&id).copied().unwrap_or(0);
        let copies = if declaration.system { 2 } else { calls };
        let is_needed = size <= FOR_CHECKPOINTS
            && (self.called_between_checkpoints.contains(&id) || has_checkpoints(&function.body));
        let all_copies = if self.is_for_matrix { FOR_MATRICES } else { ALL_COPIES };
        match declaration.part {
            // A primitive stays a call, which the library answers, wherever the sweeps can use that.
            Some(Part::Primitive(_)) if !is_needed => return,
            Some(_) => {
                self.chosen.insert(id, None);
                return;
            }
            None => {}
        }
        let is_small =
            size <= SMALL || size * copies <= all_copies || (calls == 1 && size <= CALLED_ONCE) || is_needed;
        let is_library = declaration.system;
        let calls_out = function.body.any(|inst| match inst.op {
            Op::CallOriginal(callee) => !module.declarations[callee].never_returns,
            op => op.is_call(),
        });
        // Logging and bookkeeping are better left as calls to the original.
        let parameters = declaration.all_parameters();
        let takes_floats = parameters.iter().any(|parameter| module.types.reaches_float(parameter.ty));
        let gives_back = declaration.returned().is_some()
            || parameters
                .iter()
                .any(|parameter| parameter.ty.is_pointer() && !parameter.ty.points_to_const());
        if is_small
            && (!calls_out || (takes_floats && (gives_back || is_library)))
            && !function.callees().contains(&id)
            && !declaration.is_pinned
            && !function.is_kernel()
        {
            // What does real work is derived in its own unit, and so compiled once for all its callers.
            let travels = is_needed
                || declaration.system
                || (self.is_for_matrix && size <= ALL_COPIES)
                || (size <= SMALL && !function.body.any(|inst| inst.op.is_loop()));
            self.chosen.insert(id, (!travels).then_some(declaration.home));
        }
    }

    /// All that `inline_calls` reads.
    pub fn key<'m>(&self, module: &'m Module, functions: &Functions, id: FuncId) -> Key<'m> {
        let (mut callees, mut seen) = (functions[id].callees(), FxHashSet::default());
        callees.retain(|&callee| self.takes_in(module, &functions[id], callee) && seen.insert(callee));
        let bodies: Vec<&Function> = [id].iter().chain(&callees).map(|&own| &functions[own]).collect();
        let mut key = Key::new(module, "inline", &bodies);
        key.add_entities(callees);
        key
    }

    pub fn inline_calls(&self, module: &Module, functions: &Functions, id: FuncId) -> Function {
        let (b, map) = (Builder::new(module), ValueMap::new(&functions[id]));
        Splicer { b, map, functions, inliner: self, call: None }.run()
    }

    fn takes_in(&self, module: &Module, caller: &Function, callee: FuncId) -> bool {
        let home = module.declarations[caller.origin].home;
        self.chosen.get(&callee).is_some_and(|only| only.is_none_or(|only| only == home))
    }
}

fn has_checkpoints(block: &Block) -> bool {
    block.any(|inst| inst.op.has_checkpoints())
}

struct Splicer<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    functions: &'a Functions,
    inliner: &'a Inliner,
    /// The call whose callee is being copied. That has had its own calls inlined.
    call: Option<&'a Inst>,
}

impl<'a> Rewrite<'a> for Splicer<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn position(&mut self, inst: &Inst) -> Pos {
        self.call.map_or_else(|| inst.pos.clone(), |call| inst.pos.inlined_at(self.map.old.origin, &call.pos))
    }

    fn inst(&mut self, inst: &'a Inst) {
        let is_chosen = |callee| self.inliner.takes_in(self.b.module, self.map.old, callee);
        let callee = match inst.op {
            Op::Call(callee) if self.call.is_none() && is_chosen(callee) => &self.functions[callee],
            _ => return self.copy(inst),
        };
        let args = self.get_all(&inst.args);
        let caller = std::mem::replace(&mut self.map, ValueMap::new(callee));
        self.call = Some(inst);
        for (&param, arg) in callee.body.params.iter().zip(args) {
            self.map.insert(param, arg);
        }
        let results = self.splice(&callee.body);
        (self.map, self.call) = (caller, None);
        self.set_all(&inst.results, &results);
    }
}
