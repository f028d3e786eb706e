//! What the transforms need to know about a request, found over all its instances at once.

mod activity;
mod callbacks;
mod checkpoints;
mod checks;
mod divergence;
mod facts;
mod globals;
mod instances;
mod memory;
mod opaque;
mod overlaps;
mod own_cells;
mod points_to;
mod rule_globals;
mod rules;
mod side_channels;
mod stability;
mod stages;
mod text;
mod thread_checks;
mod threads;
mod timeline;
mod transfers;
mod unwinding;

use cranelift_entity::{EntityRef, SecondaryMap};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::refusal::Refusal;
pub use callbacks::impossible_tests;
pub use checkpoints::{Checkpoints, find_checkpoints};
pub use instances::Instances;
pub use overlaps::Accesses;
use rules::Snapshot;
pub use transfers::Transfer;

pub fn analyse(
    module: &Module,
    request: &Request,
    instances: &Instances,
    is_monitored: bool,
) -> Result<Facts, Vec<Diagnostic>> {
    let scope = Scope::new(module, request, instances);
    let pointers = points_to::solve(&scope);
    let activity = activity::solve(&scope, &pointers);
    let mut facts = activity.facts(&scope, &pointers);
    let threads = threads::find(&scope, &pointers, &mut facts);
    let errors = checks::refusals(&scope, &pointers, &activity, &facts, &threads);
    if !errors.is_empty() {
        return Err(errors);
    }
    let mut errors = rule_globals::check(&scope, &pointers, &activity, &mut facts);
    errors.extend(rule_globals::check_given_slopes(&scope, &pointers));
    if !errors.is_empty() {
        return Err(errors);
    }
    overlaps::find(&scope, &pointers, &activity, &mut facts);
    if is_monitored {
        overlaps::derive_watched_functions(&scope, &mut facts);
    }
    if request.recipe.stage.is_none_or(|stage| stage.is_last) {
        unwinding::watch_allocations(&scope, &pointers, &mut facts);
    }
    if request.mode == Mode::Gradient {
        stability::find(&scope, &pointers, &activity, &mut facts);
    }
    let errors = rules::plan_snapshots(&scope, &pointers, &activity, &mut facts);
    if errors.is_empty() { Ok(facts) } else { Err(errors) }
}

/// How a load or store reaches the shadow of its address. Memory with no shadow has its own address in place
/// of one, which stays recognisable through pointer arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShadowAccess {
    Direct,
    /// The memory may have no shadow, and then holds nothing active. A pointer in a caller's adjoint may be null.
    IfPresent,
    /// The memory may have no shadow and yet hold active values: a global, or a caller's workspace.
    HashMap,
}

#[derive(Default)]
pub struct Facts {
    first_node: SecondaryMap<FuncId, usize>,
    /// Floats that depend on an input and matter to the result, and pointers that need a shadow.
    active: Vec<bool>,
    shadow_accesses: FxHashMap<InstId, ShadowAccess>,
    /// For each active `realloc`, the type of its elements; for each active copy of a union, that of its numbers.
    regrown: FxHashMap<InstId, Ty>,
    /// Calls through pointers that must not be made, as their target has no derivative.
    forbidden: FxHashSet<InstId>,
    /// Loads that give the same value again in the reverse sweep.
    stable: FxHashSet<InstId>,
    /// For each other load: how many of the loops around it, from the innermost, leave its memory alone.
    steady_loops: FxHashMap<InstId, usize>,
    /// Allocations that the tape takes over, and the frees that this makes needless.
    on_tape: FxHashSet<InstId>,
    /// Allocations that the tape frees if an exception passes, and the frees that may end them before.
    watched: FxHashSet<InstId>,
    /// Stores to memory that holds now a pointer and now a number, whose shadow must be cleared in between.
    mixed: FxHashSet<InstId>,
    /// Stores of integers that a rule may look for in an adjoint, and so go to the shadow too.
    mirrored: FxHashSet<InstId>,
    /// Calls whose rule is applied.
    ruled: FxHashSet<InstId>,
    /// For each argument of those: whether what it points to, and what lies beyond, lasts until the reverse sweep.
    lasting_arguments: FxHashMap<InstId, Vec<(bool, bool)>>,
    /// For each argument of those: what to keep a copy of.
    snapshots: FxHashMap<InstId, Vec<Option<Snapshot>>>,
    /// Loads of globals that a rule, or a function that has one, may write.
    changed_by_rules: FxHashSet<InstId>,
    /// For each call of such a function: whether its body reads numbers in globals, and whether it writes any.
    touches_globals: FxHashMap<InstId, [bool; 2]>,
    /// For each that runs code with no definition: the globals that it must leave as they are.
    compared_globals: FxHashMap<InstId, Vec<GlobalId>>,
    pub overlaps: overlaps::Overlaps,
    /// Writes that a driver must undo before it runs the function again, and the listed parameters that they reach.
    journaled: FxHashSet<InstId>,
    pub written: FxHashSet<usize>,
    /// The arguments of accesses and rules that may point to an input, and whether they surely do.
    reaches_input: FxHashMap<(InstId, usize), bool>,
    /// Reads of memory that other threads may be reading too.
    contended: FxHashSet<InstId>,
    /// Those of them that no other thread of a block with one dimension makes at the same place and time.
    of_own_cell: FxHashSet<InstId>,
    /// Stores that several threads may make to one place, of what should be the same value.
    written_by_many: FxHashSet<InstId>,
    /// The barriers and locks that the reverse sweep has too.
    retraced: FxHashSet<InstId>,
    on_gpu: FxHashSet<FuncId>,
    pub warnings: Vec<Diagnostic>,
    derived: FxHashSet<FuncId>,
    with_reverse_sweep: FxHashSet<FuncId>,
}

impl Facts {
    pub fn is_active(&self, function: FuncId, value: Value) -> bool {
        self.active[self.first_node[function] + value.index()]
    }

    /// None if the access has no derivative.
    pub fn shadow_access(&self, inst: &Inst) -> Option<ShadowAccess> {
        self.shadow_accesses.get(&inst.id).copied()
    }

    pub fn regrown(&self, inst: &Inst) -> Option<Ty> {
        self.regrown.get(&inst.id).copied()
    }

    pub fn is_forbidden(&self, inst: &Inst) -> bool {
        self.forbidden.contains(&inst.id)
    }

    pub fn is_journaled(&self, inst: &Inst) -> bool {
        self.journaled.contains(&inst.id)
    }

    pub fn reaches_input(&self, inst: &Inst, argument: usize) -> Option<bool> {
        self.reaches_input.get(&(inst.id, argument)).copied()
    }

    pub fn is_mixed(&self, inst: &Inst) -> bool {
        self.mixed.contains(&inst.id)
    }

    pub fn is_mirrored(&self, inst: &Inst) -> bool {
        self.mirrored.contains(&inst.id)
    }

    pub fn is_ruled(&self, inst: &Inst) -> bool {
        self.ruled.contains(&inst.id)
    }

    pub fn snapshot(&self, inst: &Inst, argument: usize) -> Option<Snapshot> {
        self.snapshots.get(&inst.id)?[argument]
    }

    pub fn compared_globals(&self, inst: &Inst) -> &[GlobalId] {
        self.compared_globals.get(&inst.id).map_or(&[], Vec::as_slice)
    }

    pub fn is_stable(&self, inst: &Inst) -> bool {
        self.stable.contains(&inst.id)
    }

    pub fn steady_loops(&self, inst: &Inst) -> usize {
        self.steady_loops.get(&inst.id).copied().unwrap_or(0)
    }

    pub fn is_on_tape(&self, inst: &Inst) -> bool {
        self.on_tape.contains(&inst.id)
    }

    /// What adds to the adjoint of the memory that the instruction reads.
    pub fn addition(&self, inst: &Inst) -> Op {
        match inst.id {
            key if self.of_own_cell.contains(&key) => {
                Op::Runtime { name: "cuda::add_to_own", takes_tape: false }
            }
            key if self.contended.contains(&key) => Op::ADD_SHARED,
            _ => Op::Accumulate,
        }
    }

    pub fn is_written_by_many(&self, inst: &Inst) -> bool {
        self.written_by_many.contains(&inst.id)
    }

    pub fn is_on_gpu(&self, function: FuncId) -> bool {
        self.on_gpu.contains(&function)
    }

    pub fn is_watched(&self, inst: &Inst) -> bool {
        self.watched.contains(&inst.id)
    }

    /// Whether a call of the original will not do.
    pub fn is_derived(&self, function: FuncId) -> bool {
        self.derived.contains(&function)
    }

    pub fn has_reverse_sweep(&self, function: FuncId) -> bool {
        self.with_reverse_sweep.contains(&function)
    }

    /// Whether the instruction itself has a part in the reverse sweep.
    pub fn is_reversed(&self, function: FuncId, values: &Values, inst: &Inst) -> bool {
        let is_active_float = |&value: &Value| values.ty(value).is_float() && self.is_active(function, value);
        match inst.op {
            op if op.synchronises() => self.retraced.contains(&inst.id),
            Op::Store | Op::ATOMIC_ADD => {
                (values.ty(inst.args[1]).is_float() && self.shadow_access(inst).is_some())
                    || self.is_mixed(inst)
            }
            Op::CallOriginal(_) => self.is_ruled(inst),
            Op::Reallocate | Op::CopyBytes { .. } | Op::FillBytes => self.regrown(inst).is_some(),
            Op::Call(callee) => self.has_reverse_sweep(callee),
            Op::For { .. } | Op::Loop { .. } | Op::Team => inst.carried().iter().any(is_active_float),
            _ => inst.results.iter().any(is_active_float),
        }
    }
}

/// A value of some instance.
type Node = usize;

#[derive(Clone, Copy)]
struct Site<'a> {
    function: FuncId,
    inst: &'a Inst,
}

enum Step<'a> {
    /// A value passes unchanged: into or out of a call, a branch or a loop.
    Pass {
        from: Node,
        to: Node,
    },
    Run(Site<'a>),
}

/// All instances as one list of steps, each callee's in the place of its first call.
struct Scope<'a> {
    module: &'a Module,
    request: &'a Request,
    instances: &'a Instances,
    first_node: SecondaryMap<FuncId, usize>,
    types: Vec<Ty>,
    /// The pointer that each `void*` was cast from.
    cast_from: FxHashMap<Node, Node>,
    steps: Vec<Step<'a>>,
}

impl<'a> Scope<'a> {
    fn new(module: &'a Module, request: &'a Request, instances: &'a Instances) -> Scope<'a> {
        let mut scope = Scope {
            module,
            request,
            instances,
            first_node: SecondaryMap::new(),
            types: Vec::new(),
            cast_from: FxHashMap::default(),
            steps: Vec::new(),
        };
        for (id, function) in &instances.functions {
            scope.first_node[id] = scope.types.len();
            scope.types.extend(function.values.all().map(|value| function.values.ty(value)));
        }
        scope.add_block(instances.root, &instances.functions[instances.root].body, &mut FxHashSet::default());
        scope
    }

    fn node(&self, function: FuncId, value: Value) -> Node {
        self.first_node[function] + value.index()
    }

    fn arg(&self, site: Site, index: usize) -> Node {
        self.node(site.function, site.inst.args[index])
    }

    fn result(&self, site: Site) -> Node {
        self.node(site.function, site.inst.result())
    }

    fn values(&self, site: Site) -> &'a Values {
        &self.instances.functions[site.function].values
    }

    fn diagnostic(&self, function: FuncId, refusal: Refusal) -> Diagnostic {
        refusal.diagnostic(self.module, self.request, &self.instances.chain(function))
    }

    fn sites(&self) -> impl Iterator<Item = Site<'a>> {
        self.steps.iter().filter_map(|step| match step {
            Step::Run(site) => Some(*site),
            Step::Pass { .. } => None,
        })
    }

    fn pass(&mut self, (source, from): (FuncId, &[Value]), (target, to): (FuncId, &[Value])) {
        for (&from, &to) in from.iter().zip(to) {
            self.steps.push(Step::Pass { from: self.node(source, from), to: self.node(target, to) });
        }
    }

    fn add_block(&mut self, id: FuncId, block: &'a Block, added: &mut FxHashSet<FuncId>) {
        for inst in &block.insts {
            self.steps.push(Step::Run(Site { function: id, inst }));
            match inst.op {
                Op::Call(callee) => {
                    let body = &self.instances.functions[callee].body;
                    self.pass((id, &inst.args), (callee, &body.params));
                    if added.insert(callee) {
                        self.add_block(callee, body, added);
                    }
                    self.pass((callee, &body.yields), (id, &inst.results));
                }
                Op::Convert
                    if self.types[self.node(id, inst.result())].unqualified() == Ty::VOID.pointer() =>
                {
                    let from = self.node(id, inst.args[0]);
                    self.cast_from.extend(
                        self.types[from].is_pointer().then_some((self.node(id, inst.result()), from)),
                    );
                }
                Op::Select => {
                    inst.args[1..].chunks(1).for_each(|choice| self.pass((id, choice), (id, &inst.results)))
                }
                Op::If => {
                    for arm in &inst.blocks {
                        self.add_block(id, arm, added);
                        self.pass((id, &arm.yields), (id, &inst.results));
                    }
                }
                Op::For { .. } | Op::Loop { .. } | Op::Team => {
                    self.pass((id, inst.initial()), (id, inst.carried()));
                    self.add_block(id, &inst.blocks[0], added);
                    self.pass((id, inst.yielded(&inst.blocks[0])), (id, inst.carried()));
                    self.pass((id, inst.carried()), (id, &inst.results));
                }
                _ => inst.blocks.iter().for_each(|model| self.add_block(id, model, added)),
            }
        }
    }
}
