//! Finds the tests at which an input may lie on a border between two paths, and what a scout must know to run the
//! original again at a neighbour of that input.

mod dependence;
mod flat_zeros;
mod poles;
mod shapes;
mod shifts;
mod signs;

use std::cell::LazyCell;

use gradsmith_ir::*;
use gradsmith_partials::singularities;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::activity::flow::{self, Activity};
use crate::activity::inputs::writes_memory;
use crate::aliasing::pointers::Pointers;
use crate::aliasing::points_to;
use crate::escape::objects::ObjectEscape;
use crate::program::instances::Instances;
use crate::program::obstacles::Obstacles;
use crate::program::scope::Scope;
use shapes::Shapes;
pub use shapes::{NARROW, Nearness, Window};

/// `gradsmith::borders::Kind` numbers them the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BorderKind {
    /// An inequality, or a function with a kink.
    Order,
    Equality,
    /// It asks whether something is next to 0.
    Window,
    /// The same, to end a loop.
    Convergence,
    /// Its outcome steers what it is asked next.
    Search,
    /// It is no test, but asks whether a pole or a root hides a slope.
    Pole,
}

#[derive(Default)]
pub struct Borders {
    /// The comparisons and the functions with a kink.
    pub tests: FxHashMap<InstId, Nearness>,
    /// The branches that only check the domain of a differentiated value, each with its arm that goes on.
    pub domain_checks: FxHashMap<InstId, usize>,
    /// The roots and the like of differentiated values, whose slope may be infinite.
    pub steep: FxHashSet<InstId>,
    /// The poles and roots that another operation may cancel.
    pub poles: FxHashSet<InstId>,
    /// That of the derivative.
    pub order: usize,
    /// The accesses that may reach a listed input, each with a number for that input.
    pub inputs: FxHashMap<InstId, usize>,
    /// The writes to memory of the caller's that the function also reads.
    pub overwrites: FxHashSet<InstId>,
    /// The loads from memory that nothing writes.
    pub unwritten: FxHashSet<InstId>,
    /// The numbers that depend on an input, in the instances that have tests or poles.
    pub varied: FxHashSet<(FuncId, Value)>,
    /// The instances that generated code cannot hold a copy of.
    pub opaque: FxHashSet<FuncId>,
}

pub fn has_kink(op: Op) -> bool {
    matches!(op, Op::Math(Math::Fabs | Math::Fmin | Math::Fmax | Math::Fdim | Math::Copysign))
}

fn is_test(inst: &Inst, values: &Values) -> bool {
    has_kink(inst.op) || (matches!(inst.op, Op::Compare(_)) && values.ty(inst.args[0]).is_float())
}

/// A quick look, before there are instances.
pub fn may_have_borders(functions: &Functions, root: FuncId, spec: DerivativeSpec) -> bool {
    let has_pole = |inst: &Inst, values: &Values| {
        let argument = singularities::point(inst.op).map(|point| inst.args[point.argument]);
        poles::can_hide_slopes(spec, inst.op)
            && argument.is_some_and(|own| values.ty(own).is_float() && !values.is_constant(own))
    };
    let has_test =
        |own: &Function| own.body.any(|inst| is_test(inst, &own.values) || has_pole(inst, &own.values));
    callees_first(functions, [root]).into_iter().any(|id| has_test(&functions[id]))
}

pub fn find_borders(module: &Module, request: &Request, instances: &Instances) -> Borders {
    let scope = &Scope::new(module, request, instances);
    let pointers = &points_to::solve(scope);
    let escape = &ObjectEscape::find(scope, pointers);
    let activity = &flow::solve(scope, pointers, escape);

    let (functions, order) = (&instances.functions, instances.callees_first());
    let obstacles = Obstacles::find(module, functions, &order);
    let on_gpu = on_gpu(functions, instances.root, request.recipe.venue);
    let is_opaque = |id: &FuncId| on_gpu.contains(id) || obstacles.of(*id).is_some();
    let opaque = order.iter().copied().filter(is_opaque).collect();
    let mut borders = Borders { opaque, order: request.recipe.spec.degree(), ..Borders::default() };
    let (recursive, mut copied) = (recursive_functions(functions, &order), vec![instances.root]);
    let mut seen = FxHashSet::default();
    let poles = poles::find_poles(scope, pointers, activity);
    while let Some(id) = copied.pop() {
        if !borders.opaque.contains(&id) && seen.insert(id) {
            copied.extend(functions[id].callees());
            borders.examine(scope, activity, id, recursive.contains(&id), &poles);
        }
    }
    borders.follow_memory(scope, pointers, escape);
    if is_one_choice(scope, &borders) || lean_one_way(scope, &borders) {
        borders.tests.clear();
    }
    borders
}

/// Either side of a single kink is a neighbouring piece, if the operands move at all to the first order.
fn is_one_choice(scope: &Scope, borders: &Borders) -> bool {
    let is_choice = |inst: &Inst| {
        borders.tests.get(&inst.id).is_some_and(|test| test.is_choice) && inst.op != Op::Math(Math::Copysign)
    };
    borders.tests.len() == 1
        && !scope.request.recipe.spec.is_higher_order()
        && scope.instances.functions[scope.instances.root].body.insts.iter().any(is_choice)
}

/// Whether each test holds an input itself against a constant, and all break ties as if it had risen, or all as if it
/// had fallen. They are then those of a neighbour already, as in a sum of absolute values.
fn lean_one_way(scope: &Scope, borders: &Borders) -> bool {
    let mut leanings = FxHashSet::default();
    for (id, function) in &scope.instances.functions {
        let definitions = LazyCell::new(|| function.definitions());
        let is_input = |value: Value| match definitions.get(&value) {
            Some(inst) => borders.unwritten.contains(&inst.id),
            None => id == scope.instances.root && function.body.params.contains(&value),
        };
        function.body.walk(&mut |inst| {
            let Some(test) = borders.tests.get(&inst.id) else { return };
            let mut varied =
                (0..inst.args.len()).filter(|&side| borders.varied.contains(&(id, inst.args[side])));
            let side = varied.next().filter(|&side| varied.next().is_none() && is_input(inst.args[side]));
            let leaning = inst.op.breaks_tie_upwards().zip(side).filter(|_| test.kind == BorderKind::Order);
            leanings.insert(leaning.map(|(rises, side)| rises == (side == 0)));
        });
    }
    leanings.len() == 1 && !leanings.contains(&None)
}

impl Borders {
    /// Whether the instruction may put a question to the runtime.
    pub fn asks(&self, inst: &Inst) -> bool {
        self.tests.contains_key(&inst.id) || self.poles.contains(&inst.id)
    }

    fn examine(
        &mut self,
        scope: &Scope,
        activity: &Activity,
        id: FuncId,
        is_recursive: bool,
        poles: &FxHashSet<InstId>,
    ) {
        let function = &scope.instances.functions[id];
        let is_varied = |value: Value| activity.is_varied(scope.node(id, value));
        let is_varied_test =
            |inst: &Inst| is_test(inst, &function.values) && inst.args.iter().any(|&arg| is_varied(arg));
        function.body.walk(&mut |inst| {
            use Math::*;
            if matches!(inst.op, Op::Math(Sqrt | Cbrt | Pow | Hypot | Hypot3 | Asin | Acos | Acosh))
                && is_varied(inst.result())
            {
                self.steep.insert(inst.id);
            }
        });
        if !function.body.any(|inst| is_varied_test(inst) || poles.contains(&inst.id)) {
            return;
        }
        self.varied.extend(function.values.all().filter(|&value| is_varied(value)).map(|value| (id, value)));
        let shapes = Shapes::new(scope, id, &is_varied, is_recursive);
        let mut visit = |inst: &Inst, loops: &[&Inst]| {
            if poles.contains(&inst.id) {
                self.poles.insert(inst.id);
            } else if inst.op == Op::If {
                self.domain_checks.extend(shapes.domain_check(inst).map(|arm| (inst.id, arm)));
            } else if has_kink(inst.op) && is_varied_test(inst) {
                let is_active = activity.is_active_float(scope.node(id, inst.result()));
                if shapes.matters(inst.result()) && (is_active || inst.op == Op::Math(Math::Copysign)) {
                    self.tests.insert(inst.id, shapes.of_kink(inst, loops));
                }
            } else if is_varied_test(inst) {
                self.tests.extend(shapes.of_comparison(inst, loops).map(|nearness| (inst.id, nearness)));
            }
        };
        walk_in_loops(&function.body, &mut Vec::new(), &mut visit);
    }

    fn follow_memory(&mut self, scope: &Scope, pointers: &Pointers, escape: &ObjectEscape) {
        let reads = scope.sites().flat_map(|site| &pointers.footprint(site.inst).reads);
        let read: FxHashSet<_> = reads.copied().collect();
        let writes = scope.sites().flat_map(|site| &pointers.footprint(site.inst).writes);
        let written: FxHashSet<_> = writes.map(|&cell| pointers.object_of(cell)).collect();
        let mut is_ambiguous = false;
        for site in scope.sites() {
            if site.inst.op == Op::Load
                && pointers.objects(scope.arg(site, 0)).all(|own| !written.contains(&own))
            {
                self.unwritten.insert(site.inst.id);
            }
            if site.inst.op == Op::Load || site.inst.op.is_store() {
                let objects = pointers.objects(scope.arg(site, 0));
                let mut inputs =
                    objects.filter_map(|own| pointers.inputs.iter().position(|&input| input == own));
                if let Some(first) = inputs.next() {
                    is_ambiguous |= inputs.any(|other| other != first);
                    self.inputs.insert(site.inst.id, first);
                }
            }
            let is_read_from_caller = |&cell: &usize| {
                escape.outlives_run(pointers.object_of(cell))
                    && pointers
                        .memory
                        .overlapping(cell, crate::Access::ALL)
                        .any(|other| read.contains(&other))
            };
            if writes_memory(site.inst)
                && pointers.footprint(site.inst).writes.iter().any(is_read_from_caller)
            {
                self.overwrites.insert(site.inst.id);
            }
        }
        // A number must move the same way, whichever load reads it.
        self.inputs.values_mut().filter(|_| is_ambiguous).for_each(|input| *input = 0);
    }
}

/// A destructor that runs for an exception is left out: no derivative follows it.
fn walk_in_loops<'a>(
    block: &'a Block,
    loops: &mut Vec<&'a Inst>,
    visit: &mut impl FnMut(&'a Inst, &[&'a Inst]),
) {
    for inst in block.insts.iter().filter(|inst| inst.op != Op::Guard) {
        visit(inst, loops);
        loops.extend(inst.op.is_loop().then_some(inst));
        inst.blocks.iter().for_each(|nested| walk_in_loops(nested, loops, visit));
        loops.pop_if(|_| inst.op.is_loop());
    }
}
