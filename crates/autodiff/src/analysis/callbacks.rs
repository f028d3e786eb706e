//! A call through a pointer tests for every function of its type. This drops those that the pointer cannot be,
//! which would otherwise seem to read one another's `void*` arguments.

use gradsmith_ir::*;
use gradsmith_optimize::{CallEffects, optimize};
use rustc_hash::FxHashSet;

use super::memory::{CONSTANT, Offset, STAND_IN, Target};
use super::{Scope, Site, points_to};
use crate::instances::Instances;

/// Points-to analysis tells functions apart by giving each an offset in constant memory.
pub(super) fn place_of(module: &Module, id: DeclId) -> Offset {
    let symbol = &module.declarations[id].symbol;
    let first = module.declarations.iter().find(|(_, other)| symbol.is_some() && other.symbol == *symbol);
    Offset::ZERO.shifted(first.map_or(id, |(first, _)| first).as_u32().into())
}

pub(crate) fn drop_impossible_targets(module: &Module, request: &Request, instances: &mut Instances) {
    loop {
        let impossible = impossible_tests(&Scope::new(module, request, instances));
        if impossible.is_empty() {
            return;
        }
        for id in impossible.iter().map(|&(id, _)| id).collect::<FxHashSet<_>>() {
            let mut function = instances.functions[id].clone();
            let yes = function.values.intern(Ty::BOOL, Const::Int(1));
            function.body.walk_mut(&mut |inst| {
                if inst.results.first().is_some_and(|&result| impossible.contains(&(id, result))) {
                    (inst.op, inst.args) = (Op::Not, vec![yes]);
                }
            });
            instances.functions[id] = optimize(module, function, &CallEffects::default());
        }
    }
}

fn impossible_tests(scope: &Scope) -> FxHashSet<(FuncId, Value)> {
    let tested = |site: Site<'_>| match (site.inst.op, &site.inst.args[..]) {
        (Op::Compare(Comparison::Eq), &[left, right]) => {
            [(left, right), (right, left)].into_iter().find_map(|(pointer, constant)| {
                let &Const::Function(target) = scope.values(site).constant(constant)? else { return None };
                Some((site.function, site.inst.result(), pointer, place_of(scope.module, target)))
            })
        }
        _ => None,
    };
    let tests: Vec<_> = scope.sites().filter_map(tested).collect();
    if tests.is_empty() {
        return FxHashSet::default();
    }
    let pointers = points_to::solve(scope);
    let is_impossible = |&&(id, _, pointer, place): &&(FuncId, Value, Value, Offset)| {
        let is_another = |own: &Target| {
            [CONSTANT, STAND_IN].contains(&own.object) && own.offset.joined(place) != own.offset
        };
        let targets = &pointers.targets[scope.node(id, pointer)];
        !targets.is_empty() && targets.iter().all(is_another)
    };
    tests.iter().filter(is_impossible).map(|&(id, result, ..)| (id, result)).collect()
}
