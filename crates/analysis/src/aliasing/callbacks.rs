//! A call through a pointer tests for every function of its type. This finds those that the pointer cannot be,
//! which would otherwise seem to read one another's `void*` arguments.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::memory::{CONSTANT, Offset, STAND_IN, Target, place_of};
use super::points_to;
use crate::program::instances::Instances;
use crate::program::scope::{Scope, Site};

/// The comparisons of a pointer with a function that are never true.
pub fn impossible_tests(
    module: &Module,
    request: &Request,
    instances: &Instances,
) -> FxHashSet<(FuncId, Value)> {
    let scope = &Scope::new(module, request, instances);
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
