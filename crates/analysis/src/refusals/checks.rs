//! Finds everything that would make the derivative wrong.

use gradsmith_ir::*;
use gradsmith_partials as partials;
use rustc_hash::FxHashSet;

use crate::access::Access;
use crate::activity::flow::Activity;
use crate::aliasing::memory::{CellId, Offset, Origin, STAND_IN, Target, Typing};
use crate::aliasing::opaque::hides_numbers;
use crate::aliasing::pointers::Pointers;
use crate::aliasing::points_to::touches_bytes;
use crate::escape::objects::ObjectEscape;
use crate::facts::Facts;
use crate::program::obstacles::Obstacles;
use crate::program::scope::{Scope, Site};
use crate::refusal::{self, Refusal};
use crate::threads::sharing::Threads;

pub fn refusals(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    activity: &Activity,
    facts: &Facts,
    threads: &Threads,
) -> Vec<Diagnostic> {
    let Scope { module, instances, .. } = scope;
    let checker = Checker { scope, pointers, escape, activity, facts };
    let mut doomed = FxHashSet::default();
    instances.functions.values().for_each(|function| find_doomed(module, &function.body, &mut doomed));
    let sites = scope.sites().filter(|site| !doomed.contains(&site.inst.id));
    let mut found: Vec<(FuncId, Refusal)> =
        sites.filter_map(|site| Some((site.function, checker.check(site)?))).collect();
    found.extend(super::threads::refusals(scope, escape, facts, threads));
    found.extend(super::side_channels::tests_of_error_flags(scope, facts));
    found.extend(super::side_channels::counts_of_exceptions(scope));
    found.extend(super::side_channels::changes_of_rounding(scope));
    found.extend(super::side_channels::bytes_read_back(scope, pointers, activity));
    found.extend(super::by_products::refusals(scope, pointers, activity));
    found.extend(super::text::numbers_read_back(scope, pointers, activity));
    let obstacles = Obstacles::find(module, &instances.functions, &instances.callees_first());
    for id in instances.needing_code(module, facts) {
        if let Some(obstacle) = obstacles.of(id) {
            let message = format!("cannot differentiate code that uses {}", obstacle.what);
            let refusal = Refusal::new(obstacle.pos.clone(), message, obstacle.help);
            found.push((id, refusal.unless_defined(obstacle.undefined.clone())));
        }
    }
    let mut errors: Vec<Diagnostic> =
        found.into_iter().map(|(id, refusal)| scope.diagnostic(id, refusal)).collect();
    errors.sort();
    errors.dedup_by(|a, b| {
        (&a.location.file, a.location.line) == (&b.location.file, b.location.line)
            && (a.message == b.message || a.location == b.location)
    });
    errors
}

/// The calls of undefined functions after which the derivative is sure to throw or stop, as those that make an exception.
fn find_doomed(module: &Module, block: &Block, doomed: &mut FxHashSet<InstId>) {
    if !block.insts.iter().any(|inst| module.never_continues(inst.op)) {
        return block
            .insts
            .iter()
            .flat_map(|inst| &inst.blocks)
            .for_each(|own| find_doomed(module, own, doomed));
    }
    let is_undefined =
        |op| matches!(op, Op::CallOriginal(id) if module.declarations[id].body == Err(Missing::Definition));
    block.walk(&mut |inst| doomed.extend(is_undefined(inst.op).then_some(inst.id)));
}

struct Checker<'a> {
    scope: &'a Scope<'a>,
    pointers: &'a Pointers,
    escape: &'a ObjectEscape,
    activity: &'a Activity,
    facts: &'a Facts,
}

impl Checker<'_> {
    fn check(&self, site: Site) -> Option<Refusal> {
        let Checker { scope, pointers, activity, facts, .. } = *self;
        if let Some(refusal) = super::stages::check(scope, pointers, activity, facts, site) {
            return Some(refusal);
        }
        let inst = site.inst;
        let refuse = |message: &str, help: &str| Some(Refusal::new(inst.pos.clone(), message, help));
        match inst.op {
            op if op.is_call()
                && pointers
                    .footprint(inst)
                    .reads
                    .iter()
                    .any(|&cell| pointers.object_of(cell) == STAND_IN) =>
            {
                refuse(
                    "cannot pass the address of a lambda or a private function, or what holds one, to a function that is not differentiated",
                    "give gradsmith that function's definition, or pass a named, public function",
                )
            }
            Op::CallVirtual(_) if scope.module.is_fallback(inst.op) => None,
            Op::CallOriginal(callee) if self.sends_numbers_as_integers(site, callee) => {
                Some(refusal::without_body(scope.module, callee, inst.pos.clone(), false))
            }
            Op::CallOriginal(callee) if scope.module.rule(inst.op).is_some() => self.check_rule(site, callee),
            Op::CopyBytes { .. } | Op::FillBytes
                if facts.shadow_access(inst).is_some() && !self.may_copy_pun(site) =>
            {
                None
            }
            Op::CallOriginal(callee) | Op::CallVirtual(callee) => {
                let returns_shadowed = !inst.results.is_empty() && activity.is_shadowed(scope.result(site));
                let is_in_the_way = activity.flows_through(inst)
                    || activity.overwrites_active(pointers, inst, Access::ALL)
                    || returns_shadowed
                    || (activity.is_given_varied(inst) && hides_numbers(&scope.module.declarations[callee]));
                is_in_the_way.then(|| {
                    refusal::without_body(
                        scope.module,
                        callee,
                        inst.pos.clone(),
                        inst.op == Op::CallVirtual(callee),
                    )
                })
            }
            Op::CallIndirect(signature) if facts.is_forbidden(inst) => {
                let is_hopeless = matches!(
                    scope.module.declarations[signature].body,
                    Err(Missing::Target { any_known: false })
                );
                let may_be_set = !scope.module.is_standard(inst.pos.spot)
                    || pointers.objects(scope.arg(site, 0)).next().is_some();
                (is_hopeless && may_be_set && facts.is_derived(site.function))
                    .then(|| refusal::without_body(scope.module, signature, inst.pos.clone(), false))
            }
            _ if touches_bytes(inst) => {
                let reads_varied = pointers
                    .footprint(inst)
                    .reads
                    .iter()
                    .any(|&cell| activity.holds_varied(cell) || self.points_to_varied(cell));
                if !reads_varied && !activity.overwrites_active(pointers, inst, Access::ALL) {
                    return None;
                }
                refuse(
                    "cannot differentiate values that are copied or overwritten as raw bytes",
                    "copy between objects of one type that holds no union, clear them only to zero, or assign each value",
                )
            }
            Op::Math(math) if activity.is_active_float(scope.result(site)) => {
                let index = (0..inst.args.len()).find(|&index| {
                    !partials::is_known(math, index) && activity.is_varied(scope.arg(site, index))
                })?;
                refuse(
                    &format!(
                        "no derivative is known for `{}` in its argument {}",
                        math.spelling(),
                        index + 1
                    ),
                    "keep that argument independent of the parameters, or compute the function in another way",
                )
            }
            Op::Reallocate if !self.can_follow_reallocation(site) => refuse(
                "cannot differentiate `realloc` of a block that is untyped, or that lives on outside the differentiated code",
                "allocate and free the block inside the differentiated code, and cast it to its element type",
            ),
            op if op == Op::Load || op.is_store() => self.check_access(site),
            _ => None,
        }
    }

    fn check_rule(&self, site: Site, callee: DeclId) -> Option<Refusal> {
        let Checker { scope, pointers, escape, activity, facts } = *self;
        let (inst, name) = (site.inst, &scope.module.declarations[callee].qualified_name);
        let returns_shadowed = !inst.results.is_empty() && activity.is_shadowed(scope.result(site));
        let (problem, help) = if !facts.is_ruled(inst) {
            let makes_object = scope.module.declarations[callee].result.passing == Passing::Object;
            (returns_shadowed
                || (makes_object && activity.overwrites_active(pointers, inst, Access::POINTER)))
            .then_some((
                "returns an address that is mixed up with those of differentiated values",
                "copy the values that it leads to",
            ))?
        } else {
            super::stages::needing_own_shadows(pointers, facts, inst)
                .into_iter()
                .any(|object| escape.is_bare(object) && activity.object_holds_varied(pointers, object))
                .then_some((
                    "is given differentiated values in memory that has no adjoint",
                    "copy them into a local first; or state the array's length on the rule, as in `GRADSMITH_LENGTHS(\"x[:n]\")`, unless the call is in parallel code or returns an address",
                ))?
        };
        Some(Refusal::new(
            inst.pos.clone(),
            format!("`{name}`, which has a rule or an annotation, {problem}"),
            help,
        ))
    }

    /// A message of integers passes as it is, unless a cast has made those of differentiated values.
    fn sends_numbers_as_integers(&self, site: Site, callee: DeclId) -> bool {
        let Checker { scope, pointers, activity, .. } = *self;
        let (callee, memory) = (&scope.module.declarations[callee], &pointers.memory);
        let is_at_number = |target: &Target| {
            let object = &memory.objects[target.object];
            // Only an equal offset counts in a struct, where an array seems to cover the members beside it.
            let is_there = |cell: CellId| {
                object.element.is_some_and(Ty::is_float)
                    || (target.offset != Offset::ANY && target.offset == memory.cells[cell].target.offset)
            };
            object.cells.iter().any(|&cell| is_there(cell) && activity.holds_varied(cell))
        };
        let mut args = (0..site.inst.args.len()).map(|index| scope.arg(site, index));
        callee.qualified_name.starts_with("MPI_")
            && callee.body == Err(Missing::Replaced(Rule::Constant))
            && callee.part.is_none()
            && args.any(|arg| pointers.targets[arg].iter().any(is_at_number))
    }

    fn can_follow_reallocation(&self, site: Site) -> bool {
        let Checker { scope, pointers, escape, activity, facts } = *self;
        let mut objects = pointers.objects(scope.result(site));
        let is_own = |object| pointers.memory.origin(object) == Origin::Heap && !escape.is_bare(object);
        let matters = activity.is_shadowed(scope.result(site))
            || objects.clone().any(|object| activity.object_holds_varied(pointers, object));
        !matters
            || (objects.all(is_own)
                && (facts.regrown(site.inst).is_some() || !activity.is_shadowed(scope.result(site))))
    }

    fn points_to_varied(&self, cell: CellId) -> bool {
        let memory = &self.pointers.memory;
        let is_real = |object| !matches!(memory.origin(object), Origin::Outside | Origin::BehindGiven { .. });
        memory.pointers_in(cell).iter().any(|target| {
            is_real(target.object) && self.activity.object_holds_varied(self.pointers, target.object)
        })
    }

    /// Whether the cell's bytes are also used as another kind of scalar, which carries a derivative.
    fn is_punned(&self, id: CellId) -> bool {
        let memory = &self.pointers.memory;
        let cell = &memory.cells[id];
        let object = &memory.objects[cell.target.object];
        let other_kind_is_input = matches!(object.origin, Origin::Given { .. })
            && object.element.is_some_and(|element| {
                element.is_float() && !cell.kinds.overlaps(Access::of(element, &self.scope.module.types))
            });
        other_kind_is_input
            || object.cells.iter().any(|&other_id| {
                let other = &memory.cells[other_id];
                let typing = cell.target.typing.max(other.target.typing);
                let is_callers = matches!(object.origin, Origin::Given { .. })
                    && !self.escape.is_bare(cell.target.object)
                    && cell.kinds.with(other.kinds).overlaps(Access::POINTER);
                let conflicts = (typing == Typing::Cast || (typing == Typing::Reused && is_callers))
                    && !cell.kinds.overlaps(other.kinds)
                    && cell.shares_bytes(other);
                conflicts
                    && (self.activity.holds_varied(other_id)
                        || (!cell.kinds.overlaps(Access::FLOATS) && self.points_to_varied(other_id)))
            })
    }

    /// Whether a union that is copied whole has a number at one end, and something else at the other.
    fn may_copy_pun(&self, site: Site) -> bool {
        let Checker { scope, pointers, activity, .. } = *self;
        let (memory, footprint) = (&pointers.memory, pointers.footprint(site.inst));
        let union = scope.module.types.record(scope.types[scope.arg(site, 0)].pointee());
        let near = || {
            footprint
                .reads
                .iter()
                .chain(&footprint.writes)
                .flat_map(|&cell| memory.overlapping(cell, Access::ALL))
        };
        !union.is_some_and(|union| union.is_standard)
            && near().any(|cell| activity.holds_varied(cell))
            && near().any(|cell| !memory.cells[cell].kinds.overlaps(Access::FLOATS))
    }

    /// Casts are the only way to have arrays of several types in dynamic shared memory. Numbers could lose their
    /// derivatives there only by being moved as integers.
    fn is_carved_up(&self, site: Site, cell: CellId) -> bool {
        let (pointers, inst) = (self.pointers, site.inst);
        let is_there = |&cell: &CellId| pointers.block_shared.get(&None) == Some(&pointers.object_of(cell));
        let is_moved = |load: &Inst| {
            load.op == Op::Load
                && load.result() == inst.args[1]
                && pointers.footprint(load).reads.iter().any(is_there)
        };
        let stores_integer = inst.op == Op::Store && !self.scope.types[self.scope.arg(site, 1)].is_float();
        is_there(&cell)
            && !(stores_integer && self.scope.instances.functions[site.function].body.any(is_moved))
    }

    fn check_access(&self, site: Site) -> Option<Refusal> {
        let Checker { scope, pointers, escape, activity, facts } = *self;
        let (inst, address) = (site.inst, scope.arg(site, 0));
        let footprint = pointers.footprint(inst);
        let refusal = |message, help| Refusal::new(inst.pos.clone(), message, help);
        let is_punned = |&cell: &CellId| self.is_punned(cell) && !self.is_carved_up(site, cell);
        if footprint.reads.iter().chain(&footprint.writes).any(is_punned) {
            return Some(refusal(
                "cannot differentiate a value whose bytes are also used as another type",
                "use arithmetic or a function such as `std::fabs`, `std::copysign` or `std::ldexp` in place of the cast or union; if one allocation holds a struct and then an array of numbers, give the array its own",
            ));
        }
        let origins = || pointers.objects(address).map(|object| pointers.memory.origin(object));
        if !scope.types[address].pointee().is_pointer() {
            let overwrites_copy = inst.op.is_store()
                && facts.shadow_access(inst).is_some()
                && origins().any(|origin| origin == Origin::BehindGiven { is_copy: true });
            return overwrites_copy.then(|| refusal(
                "cannot differentiate a write to the elements of a container that the requested function takes by value",
                "take the container by constant reference, and copy it into a local",
            ));
        }
        if inst.op == Op::Load {
            let loses_shadow = activity.is_shadowed(scope.result(site))
                && footprint.reads.iter().any(|&cell| {
                    escape.is_bare(pointers.object_of(cell))
                        && pointers
                            .memory
                            .pointers_in(cell)
                            .iter()
                            .any(|target| !escape.is_bare(target.object))
                });
            return loses_shadow.then(|| refusal(
                "cannot differentiate through a pointer that may lead to a parameter by way of a global, an integer or a function with no definition",
                "pass the pointer as an argument instead",
            ));
        }
        if pointers.objects(scope.arg(site, 1)).any(|object| object == STAND_IN)
            && pointers.objects(address).any(|object| escape.is_left_to_caller(object))
        {
            return Some(refusal(
                "cannot keep the address of a lambda or a private function, or what holds one, beyond the differentiated code",
                "keep it in a local, or use a named, public function",
            ));
        }
        let is_callers = pointers.objects(address).any(|object| {
            let origin = pointers.memory.origin(object);
            !escape.is_bare(object)
                && matches!(origin, Origin::Given { is_output: true } | Origin::BehindGiven { .. })
        });
        let stores_varied =
            pointers.objects(scope.arg(site, 1)).any(|object| activity.object_holds_varied(pointers, object));
        (is_callers && (facts.shadow_access(inst).is_some() || stores_varied)).then(|| refusal(
            "cannot differentiate a change to the pointers inside a parameter, such as resizing a container",
            "size the container and its adjoint before the call, and only assign its elements; or ask for a gradient, and pass a standard container or one of Eigen's by reference",
        ).unless_tabled())
    }
}
