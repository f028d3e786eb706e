//! A pullback sees its arguments as they were before the call. Those that the call or later code changes are copied,
//! and refused if they cannot be.

use std::cell::LazyCell;

use gradsmith_ir::*;

use crate::access::Access;
use crate::activity::flow::Activity;
use crate::aliasing::memory::{Cell, CellId, OUTSIDE, Offset, Origin};
use crate::aliasing::pointers::{KindsTouched, Pointers};
use crate::aliasing::points_to::touched;
use crate::definitions::{Definitions, Finished};
use crate::escape::objects::ObjectEscape;
use crate::facts::{Facts, InPlace, Snapshot};
use crate::program::scope::{Scope, Site};
use crate::refusal::Refusal;
use crate::storage::stability::LastingArguments;

pub fn plan_snapshots(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    activity: &Activity,
    lasting: &LastingArguments,
    facts: &mut Facts,
) -> Vec<Diagnostic> {
    let (module, mut errors) = (scope.module, Vec::new());
    for site in scope.sites() {
        let (key, inst) = (site.inst.id, site.inst);
        let (Op::CallOriginal(callee), true) = (inst.op, facts.is_ruled(inst)) else { continue };
        let (name, parameters) =
            (&module.declarations[callee].qualified_name, module.declarations[callee].all_parameters());
        let report = |message, help: &str| {
            scope.diagnostic(site.function, Refusal::new(inst.pos.clone(), message, help))
        };
        if module.rule(inst.op) == Some(Rule::Numerical) {
            facts.warnings.push(report(
                format!("the derivative of `{name}` is taken by central differences"),
                "give gradsmith its definition, or write a custom derivative",
            ));
        }
        let (Some(Rule::Pullback { pullback: Some(pullback), .. }), Some(lasting)) =
            (module.rule(inst.op), lasting.get(&key))
        else {
            continue;
        };
        let made = usize::from(module.declarations[callee].makes_object());
        let spoiled = spoiled_by_call(scope, pointers, site, callee, pullback);
        let read = LazyCell::new(|| touched(scope, pullback, false));
        let written = LazyCell::new(|| touched(scope, pullback, true));
        let mut snapshots = vec![None; parameters.len()];
        for (index, parameter) in
            parameters.iter().enumerate().skip(made).filter(|(_, own)| own.ty.is_pointer())
        {
            let ((near_lasts, far_lasts), [near_spoiled, far_spoiled]) = (lasting[index], spoiled[index]);
            let needs_copy = near_spoiled || !near_lasts;
            if module.declarations[callee].length_of(index).is_some() {
                // A pullback may use an output as its workspace, as when it calls the function again.
                let is_written = !parameter.ty.points_to_const() && written[index - made][0] != Access::NONE;
                // Only reads of floats are all seen.
                let is_read =
                    read[index - made][0] != Access::NONE || !module.types.reaches_float(parameter.ty);
                let may_change = needs_copy || facts.overlaps.in_place.contains_key(&key);
                snapshots[index] = (is_written || (is_read && may_change))
                    .then_some(Snapshot { start: inst.args[index], bytes: None });
                continue;
            }
            snapshots[index] = match parameter.passing {
                _ if !needs_copy => None,
                Passing::Value => whole_object(scope, pointers, escape, activity, site, index),
                _ => Some(Snapshot {
                    start: inst.args[index],
                    bytes: Some(module.types.size(parameter.ty.pointee())),
                }),
            };
            let is_lost = needs_copy && snapshots[index].is_none();
            // Any other object may have a copy constructor that reads what it owns.
            let is_plain =
                module.types.record(parameter.ty.pointee()).is_some_and(|record| record.copies_bitwise);
            let far_lasts = far_lasts || (is_plain && read[index - made][1] == Access::NONE);
            let needs = format!("the pullback of `{name}` needs what `{}` points to", parameter.name);
            let (fault, help) = if far_spoiled || (is_lost && near_spoiled) {
                (
                    "the call may overwrite",
                    "make the parameter constant if it is only read; or pass a local array, or give the function an input and a separate output that the pullback does not read",
                )
            } else if is_lost || !far_lasts {
                (
                    "is overwritten or freed afterwards",
                    "pass memory that stays as it is until the requested function returns",
                )
            } else {
                continue;
            };
            let lengths = match is_lost && !module.types.contains(parameter.ty.pointee(), &mut Ty::is_pointer)
            {
                true => "state the array's length on the rule, as in `GRADSMITH_LENGTHS(\"x[:n]\")`; or ",
                false => "",
            };
            errors.push(report(format!("{needs}, which {fault}"), &format!("{lengths}{help}")));
        }
        facts.rules.snapshots.insert(key, snapshots);
    }
    facts.warnings.sort();
    facts.warnings.dedup_by(|a, b| a.location == b.location);
    errors
}

/// For each argument: whether the call may change what its pullback reads where that points, and beyond.
fn spoiled_by_call(
    scope: &Scope,
    pointers: &Pointers,
    site: Site,
    callee: DeclId,
    pullback: DeclId,
) -> Vec<[bool; 2]> {
    let declaration = &scope.module.declarations[callee];
    let (made, parameters) = (usize::from(declaration.makes_object()), declaration.all_parameters());
    let arguments = &pointers.rule_arguments[&site.inst.id];
    let cells = |index: usize, depth: usize| [&arguments[index].0, &arguments[index].1][depth];
    let is_writable =
        |&index: &usize| parameters[index].ty.is_pointer() && !parameters[index].ty.points_to_const();
    let writable: Vec<usize> = (made..parameters.len()).filter(is_writable).collect();
    if writable.is_empty() {
        return vec![[false; 2]; parameters.len()];
    }
    let (written, read) = (touched(scope, callee, true), touched(scope, pullback, false));
    let definitions = Finished::new(scope.module, &scope.instances.functions[site.function]);
    let root = |index: usize| definitions.root(site.inst.args[index]).0;
    let is_spoiled = |index: usize, depth: usize| {
        writable.iter().flat_map(|&other| [(other, 0), (other, 1)]).any(|(other, other_depth)| {
            // Whether distinct pointers into the caller's memory overlap is checked at run time.
            let is_same_outside = root(index) == root(other) && depth == other_depth;
            let overlap = |&one: &CellId, &two: &CellId| {
                let (object, [one, two]) =
                    (pointers.object_of(one), [one, two].map(|id| pointers.memory.cells[id]));
                object == two.target.object
                    && one.shares_bytes(&two)
                    && pointers.memory.origin(object) != Origin::Constant
                    && (object != OUTSIDE || is_same_outside)
            };
            written[other][other_depth].overlaps(read[index - made][depth])
                && cells(index, depth)
                    .iter()
                    .any(|one| cells(other, other_depth).iter().any(|two| overlap(one, two)))
        })
    };
    (0..parameters.len()).map(|index| [0, 1].map(|depth| index >= made && is_spoiled(index, depth))).collect()
}

/// None if the call cannot write numbers where another of its arguments points.
pub fn in_place(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    site: Site,
    callee: DeclId,
    pullback: DeclId,
) -> Option<InPlace> {
    let (declaration, memory) = (&scope.module.declarations[callee], &pointers.memory);
    let (made, parameters) = (usize::from(declaration.makes_object()), declaration.all_parameters());
    let arguments = &pointers.rule_arguments[&site.inst.id];
    let numbers = |index: usize| {
        let cells = arguments[index].0.iter().chain(&arguments[index].1).map(|&cell| memory.cells[cell]);
        cells.filter(|cell| cell.kinds.overlaps(Access::FLOATS))
    };
    let may_overlap = |one: usize, other: usize| {
        let meet = |one: Cell, other: Cell| {
            let objects = [one.target.object, other.target.object];
            (objects[0] == objects[1] && one.shares_bytes(&other))
                || objects.iter().all(|&object| escape.is_callers(object))
        };
        one != other && numbers(one).any(|cell| numbers(other).any(|other| meet(cell, other)))
    };
    let has_floats = |touched: &KindsTouched| touched.iter().any(|kinds| kinds.overlaps(Access::FLOATS));
    let written = LazyCell::new(|| touched(scope, callee, true));
    let is_written = |index: usize| {
        let ty = parameters[index].ty;
        index >= made && ty.is_pointer() && !ty.points_to_const() && has_floats(&written[index])
    };
    let all = made..parameters.len();
    if !all.clone().any(|one| all.clone().any(|other| may_overlap(one, other) && is_written(one))) {
        return None;
    }
    let (read, cleared) = (touched(scope, callee, false), touched(scope, pullback, true));
    let has_state = scope.module.declarations[pullback].state(&scope.module.types).is_some();
    let first_adjoint = cleared.len() - usize::from(has_state) - all.len();
    let has_body = scope.instances.of_rules.contains_key(&callee);
    let leaves_seed = all.filter(|&index| is_written(index)).any(|index| {
        !(has_floats(&cleared[first_adjoint + index - made]) || (has_body && has_floats(&read[index])))
    });
    Some(InPlace { is_written: (0..parameters.len()).map(is_written).collect(), leaves_seed })
}

/// The local or the heap block that an argument points into, if its size can be told.
fn whole_object(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    activity: &Activity,
    site: Site,
    index: usize,
) -> Option<Snapshot> {
    let definitions = Finished::new(scope.module, &scope.instances.functions[site.function]);
    let start = definitions.root(site.inst.args[index]).0;
    let node = scope.node(site.function, start);
    if definitions.is_local(start) {
        return Some(Snapshot { start, bytes: Some(scope.module.types.size(scope.types[node].pointee())) });
    }
    let starts_block = pointers.targets[node].iter().all(|target| {
        pointers.memory.origin(target.object) == Origin::Heap
            && !escape.is_bare(target.object)
            && target.offset == Offset::ZERO
    });
    (starts_block && activity.is_shadowed(node)).then_some(Snapshot { start, bytes: None })
}
