//! Turns activity into what each instruction has to do with shadows.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::flow::{Activity, copies_union};
use crate::access::Access;
use crate::aliasing::memory::{ObjectId, Origin, Typing};
use crate::aliasing::pointers::Pointers;
use crate::escape::objects::ObjectEscape;
use crate::facts::{Facts, ShadowAccess};
use crate::program::obstacles::Obstacles;
use crate::program::scope::{Scope, Site};

pub fn find(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    activity: &Activity,
    facts: &mut Facts,
) {
    let is_active =
        |node| activity.is_shadowed(node) || (scope.types[node].is_float() && activity.is_active_float(node));
    facts.activity.active = (0..scope.types.len()).map(is_active).collect();
    facts.activity.infinities = activity.infinities.clone();
    facts.activity.first_node = scope.first_node.clone();
    activity.classify(scope, pointers, escape, facts);
    facts.functions.derived.extend(needing_generated_addresses(scope));
}

impl Activity {
    /// Whether memory that has or may have no shadow is given a value with a derivative.
    fn needs_table(&self, scope: &Scope, pointers: &Pointers, escape: &ObjectEscape) -> FxHashSet<ObjectId> {
        let stores =
            scope.sites().filter(|site| site.inst.op.is_store() && self.is_active_float(scope.arg(*site, 1)));
        let mut objects: FxHashSet<ObjectId> =
            stores.flat_map(|site| pointers.objects(scope.arg(site, 0))).collect();
        for site in scope.sites().filter(|site| self.flows_through(site.inst)) {
            let outputs = movable_arrays(scope, escape, site).filter(|(_, ty)| !ty.points_to_const());
            objects.extend(outputs.flat_map(|(index, _)| pointers.objects(scope.arg(site, index))));
        }
        if objects.iter().any(|&object| escape.is_bare(object)) {
            objects.extend(0..pointers.memory.objects.len());
        }
        objects.extend(&pointers.keyed);
        objects
    }

    /// The memory behind a listed object's pointers through which derivatives pass.
    fn workspaces(&self, scope: &Scope, pointers: &Pointers) -> FxHashSet<ObjectId> {
        let is_active = |site: &Site| {
            site.inst.op != Op::Load
                && self.carrier(scope, *site).is_some_and(|node| self.is_active_float(node))
        };
        let written = scope.sites().filter(is_active).flat_map(|site| &pointers.footprint(site.inst).writes);
        let mut objects: FxHashSet<ObjectId> = written.map(|&cell| pointers.object_of(cell)).collect();
        objects.retain(|&object| matches!(pointers.memory.origin(object), Origin::BehindGiven { .. }));
        objects
    }

    fn is_forbidden(&self, scope: &Scope, pointers: &Pointers, site: Site) -> bool {
        let outside_matters =
            || pointers.footprint(site.inst).writes.iter().any(|&cell| self.is_write_useful(cell));
        let takes_varied = self.varied[self.opaque[&site.inst.id]];
        pointers.is_fenced(scope, site)
            || self.flows_through(site.inst)
            || (takes_varied && outside_matters())
            || self.overwrites_active(pointers, site.inst, Access::ALL)
    }

    fn classify(&self, scope: &Scope, pointers: &Pointers, escape: &ObjectEscape, facts: &mut Facts) {
        let tabled = self.needs_table(scope, pointers, escape);
        let workspaces = self.workspaces(scope, pointers);
        let may_lack_shadow = |&object: &ObjectId| {
            escape.is_bare(object)
                || pointers.keyed.contains(&object)
                || matches!(pointers.memory.origin(object), Origin::BehindGiven { .. })
        };
        for site in scope.sites() {
            let key = site.inst.id;
            match site.inst.op {
                op if (op == Op::Load || op.is_store()) && self.is_active_access(scope, pointers, site) => {
                    let address = scope.arg(site, 0);
                    let mut lacking = pointers.objects(address).filter(may_lack_shadow);
                    let access_kind = match scope.types[address].pointee().is_pointer() {
                        true if !self.shadowed[address] => continue,
                        true if pointers.objects(address).any(|object| pointers.inputs.contains(&object)) => {
                            ShadowAccess::IfPresent
                        }
                        false if lacking.clone().any(|object| tabled.contains(&object)) => {
                            ShadowAccess::HashMap
                        }
                        false if lacking.next().is_some() => ShadowAccess::IfPresent,
                        _ => ShadowAccess::Direct,
                    };
                    facts.activity.shadow_accesses.insert(key, access_kind);
                    facts.activity.mixed.extend(
                        (site.inst.op == Op::Store && is_mixed(pointers, escape, site.inst)).then_some(key),
                    );
                    facts.functions.derived.insert(site.function);
                }
                Op::Reallocate if self.shadowed[scope.result(site)] => {
                    facts.activity.regrown.extend(
                        pointers
                            .objects(scope.result(site))
                            .find_map(|object| pointers.memory.objects[object].element)
                            .map(|element| (key, element)),
                    );
                }
                Op::Store if self.mirrored.contains(&key) && self.shadowed[scope.arg(site, 0)] => {
                    facts.activity.mirrored.insert(key);
                }
                Op::CopyBytes { .. } | Op::FillBytes
                    if copies_union(scope, pointers, escape, site)
                        && (0..if site.inst.op == Op::FillBytes { 1 } else { 2 })
                            .all(|index| self.shadowed[scope.arg(site, index)]) =>
                {
                    if let [] | [_] = self.numbers_in_union(pointers, site)[..] {
                        facts.activity.shadow_accesses.insert(key, ShadowAccess::Direct);
                        facts
                            .activity
                            .regrown
                            .extend(self.numbers_in_union(pointers, site).pop().map(|ty| (key, ty)));
                    }
                }
                Op::StandIn(StandInOp::IsActive) => {
                    let asked = scope.arg(site, 0);
                    if self.is_varied(asked) || self.is_read_through(pointers, asked) {
                        facts.activity.affirmed.insert(key);
                        facts.functions.derived.insert(site.function);
                    }
                }
                Op::CallOriginal(_) if self.handled.contains(&key) => {
                    facts.activity.ruled.insert(key);
                    let is_tabled = |object: ObjectId| {
                        pointers.memory.origin(object) != Origin::Constant
                            && (tabled.contains(&object)
                                || (escape.is_bare(object) && self.object_holds_varied(pointers, object)))
                    };
                    let arrays =
                        movable_arrays(scope, escape, site).map(|(index, _)| index).filter(|&index| {
                            pointers.objects(scope.arg(site, index)).filter(may_lack_shadow).any(is_tabled)
                        });
                    let arrays: Vec<usize> = arrays.collect();
                    let is_workspace = |&index: &usize| {
                        let mut objects = pointers.objects(scope.arg(site, index));
                        !arrays.contains(&index) && objects.any(|object| workspaces.contains(&object))
                    };
                    let others = (0..site.inst.args.len()).filter(is_workspace);
                    facts.rules.workspaces.insert(key, others.collect());
                    facts.rules.tabled_arrays.insert(key, arrays);
                }
                op if scope.module.is_fallback(op) && self.is_forbidden(scope, pointers, site) => {
                    facts.activity.forbidden.insert(key);
                    let may_be_reached = |index| {
                        pointers
                            .objects(scope.arg(site, index))
                            .any(|object| pointers.memory.origin(object) != Origin::Constant)
                    };
                    facts.functions.derived.extend(
                        (self.varied[self.opaque[&key]] && may_be_reached(0)).then_some(site.function),
                    );
                    let takes_varied = (0..site.inst.args.len()).any(|index| {
                        let objects = pointers.memory.reachable(pointers.objects(scope.arg(site, index)));
                        objects.into_iter().any(|object| self.object_holds_varied(pointers, object))
                    });
                    let overwrites = self.overwrites_active(pointers, site.inst, Access::ALL);
                    facts
                        .functions
                        .derived
                        .extend(((takes_varied || overwrites) && may_be_reached(0)).then_some(site.function));
                }
                _ => {}
            }
        }
    }

    /// The types of the numbers with derivatives that a copy may move or overwrite.
    fn numbers_in_union(&self, pointers: &Pointers, site: Site) -> Vec<Ty> {
        let (memory, footprint) = (&pointers.memory, pointers.footprint(site.inst));
        let cells = footprint
            .reads
            .iter()
            .chain(&footprint.writes)
            .flat_map(|&cell| memory.overlapping(cell, Access::FLOATS));
        let kinds: Vec<Access> =
            cells.filter(|&cell| self.holds_varied(cell)).map(|cell| memory.cells[cell].kinds).collect();
        let is_used = |&ty: &Ty| kinds.contains(&Access::of(ty, &Types::default()));
        let exact: Vec<Ty> = [Ty::FLOAT, Ty::DOUBLE, Ty::LONG_DOUBLE].into_iter().filter(is_used).collect();
        // A union that is only passed on shows no type of its own, so all count.
        if exact.is_empty() && !kinds.is_empty() { floats_in_use(pointers) } else { exact }
    }
}

/// The arrays of a call whose rule can be given temporary shadows, with their parameters' types. An address that the
/// call gives back could lead into one, and other threads would not see it.
fn movable_arrays<'a>(
    scope: &Scope<'a>,
    escape: &ObjectEscape,
    site: Site,
) -> impl Iterator<Item = (usize, Ty)> + use<'a> {
    let (module, mut arrays) = (scope.module, Vec::new());
    if let Op::CallOriginal(callee) = site.inst.op
        && let callee = &module.declarations[callee]
        && !callee.lengths.is_empty()
    {
        let parameters = callee.all_parameters();
        let gives_address = callee.returned().is_some_and(Ty::is_pointer)
            || (callee.makes_object()
                && module.types.contains(parameters[0].ty.pointee(), &mut Ty::is_pointer));
        if !gives_address && scope.request.recipe.venue == Venue::Host && !escape.is_run_by_many(site.inst) {
            arrays.extend(callee.lengths.iter().map(|own| (own.parameter, parameters[own.parameter].ty)));
        }
    }
    arrays.into_iter().filter(move |&(_, ty)| module.types.reaches_float(ty))
}

fn floats_in_use(pointers: &Pointers) -> Vec<Ty> {
    let is_used =
        |&ty: &Ty| pointers.memory.cells.iter().any(|cell| cell.kinds == Access::of(ty, &Types::default()));
    [Ty::FLOAT, Ty::DOUBLE, Ty::LONG_DOUBLE].into_iter().filter(is_used).collect()
}

fn is_mixed(pointers: &Pointers, escape: &ObjectEscape, store: &Inst) -> bool {
    let memory = &pointers.memory;
    pointers.footprint(store).writes.iter().map(|&cell| &memory.cells[cell]).any(|cell| {
        let other_kind = if cell.kinds == Access::POINTER { Access::FLOATS } else { Access::POINTER };
        let object = &memory.objects[cell.target.object];
        let mut others = object.cells.iter().map(|&other| &memory.cells[other]);
        matches!(object.origin, Origin::Local(_) | Origin::Heap)
            && !escape.is_bare(cell.target.object)
            && others.any(|other| {
                cell.target.typing.max(other.target.typing) == Typing::Reused
                    && other.kinds.overlaps(other_kind)
                    && cell.shares_bytes(other)
            })
    })
}

/// The originals would not know the addresses that stand in for unnamed functions, and for virtual tables that the
/// compiler has left out.
fn needing_generated_addresses(scope: &Scope) -> Vec<FuncId> {
    let vtable = |constant: Option<&Const>| match constant {
        Some(Const::Global(id)) => scope.module.globals[*id].vtable(),
        _ => None,
    };
    let stores = scope.sites().filter(|site| site.inst.op == Op::Store);
    let installed: FxHashSet<_> =
        stores.filter_map(|site| vtable(scope.values(site).constant(site.inst.args[1]))).collect();
    let needs_one = |&id: &FuncId| {
        let (function, mut found) = (&scope.instances.functions[id], false);
        function.body.for_each_use(&mut |value| {
            let constant = function.values.constant(value);
            found |= constant.is_some_and(|constant| scope.module.is_stand_in(constant))
                || vtable(constant).is_some_and(|table| installed.contains(&table));
        });
        found
    };
    let order = scope.instances.callees_first();
    let needing: Vec<FuncId> = order.iter().copied().filter(needs_one).collect();
    if needing.is_empty() {
        return needing;
    }
    // One that cannot be copied has to do with the real addresses.
    let obstacles = Obstacles::find(scope.module, &scope.instances.functions, &order);
    needing.into_iter().filter(|&id| obstacles.of(id).is_none()).collect()
}
