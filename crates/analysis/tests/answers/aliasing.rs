use gradsmith_analysis::{Aliasing, CallEffects, TypeAliasing};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::Sample;

fn may_overlap(sample: &Sample, one: &str, other: &str) -> bool {
    let effects = CallEffects::default();
    let aliasing = Aliasing::new(&sample.module, sample.function(), &effects);
    let (one, other) = (sample.value(one), sample.value(other));
    assert_eq!(aliasing.may_overlap(one, other), aliasing.may_overlap(other, one));
    aliasing.may_overlap(one, other)
}

fn defined_in_loops(sample: &Sample) -> FxHashSet<Value> {
    let mut inside = FxHashSet::default();
    for block in sample.function().body.insts.iter().flat_map(|inst| &inst.blocks) {
        block.for_each_definition(&mut |value| _ = inside.insert(value));
    }
    inside
}

#[test]
fn offsets_types_and_origins_each_tell_accesses_apart() {
    let sample = Sample::new(
        "function @f(%x: double*, %y: double*, %k: int*, %held: double**, %i: int) {
           %own: double* = local
           %second = index %x, 1
           %any = index %x, %i
           %loaded = load %held
         }",
    );
    for [one, other] in [["x", "second"], ["x", "k"], ["x", "own"]] {
        assert!(!may_overlap(&sample, one, other), "{one} {other}");
    }
    for [one, other] in [["x", "x"], ["second", "any"], ["x", "y"], ["own", "loaded"]] {
        assert!(may_overlap(&sample, one, other), "{one} {other}");
    }
}

#[test]
fn types_prove_nothing_beside_a_cast() {
    let sample = Sample::new(
        "function @f(%x: double*, %k: int*) {
           %bits: long* = convert %x
         }",
    );
    assert!(may_overlap(&sample, "x", "k"));
}

#[test]
fn origins_are_followed_through_branches_and_loops() {
    let sample = Sample::new(
        "function @f(%x: double*, %which: bool, %n: int) {
           %a: double* = local
           %b: double* = local
           %c: double* = local
           %either = if %which {
             yield %a
           } else {
             yield %b
           }
           %last = for %i in 0..%n carrying %current = %either {
             yield %x
           }
         }",
    );
    assert!(!may_overlap(&sample, "either", "x") && !may_overlap(&sample, "last", "c"));
    assert!(may_overlap(&sample, "either", "b") && may_overlap(&sample, "last", "a"));
    assert!(may_overlap(&sample, "current", "x"));
}

#[test]
fn what_is_apart_in_one_iteration_may_meet_in_the_next() {
    let sample = Sample::new(
        "function @f(%x: double*, %n: int) {
           %a: double* = local
           %b: double* = local
           %0, %1, %2 = for %i in 0..%n carrying %old = %a, %new = %b, %here = %x {
             store %new, 1.0
             %next = index %here, 1
             store %next, 1.0
             yield %new, %old, %next
           }
         }",
    );
    let (effects, inside) = (CallEffects::default(), defined_in_loops(&sample));
    let aliasing = Aliasing::new(&sample.module, sample.function(), &effects);
    for (written, read) in [("new", "old"), ("next", "here")] {
        let (store, address) = (sample.inst(Op::Store, written), sample.value(read));
        assert!(!aliasing.clobbers(store, address), "{written}");
        assert!(aliasing.clobbers_in_loop(store, address, &inside), "{written}");
    }
}

#[test]
fn a_call_clobbers_the_kinds_that_its_callee_writes() {
    let sample = Sample::new(
        "function @f(%x: double*, %k: int*) {
           call @count(%k)
         }
         function @count(%k: int*) {
           store %k, 1
         }",
    );
    let (call, callee) = (&sample.function().body.insts[0], sample.function().callees()[0]);
    let clobbered = |effects: &CallEffects| {
        let aliasing = Aliasing::new(&sample.module, sample.function(), effects);
        ["x", "k"].map(|name| aliasing.clobbers(call, sample.value(name)))
    };
    let mut effects = CallEffects::default();
    assert_eq!(clobbered(&effects), [true, true]);
    effects.summarise(&sample.module, callee, &sample.functions[callee]);
    assert_eq!(clobbered(&effects), [false, true]);
}

#[test]
fn only_the_entry_of_a_derivative_has_adjoints_apart_from_its_arguments() {
    let sample = Sample::new(
        "declare @original(x: double*, y: double*)
         function @f(%x: double*, %y: double*, %d_x: double*, %d_y: double*) from @original {
         }",
    );
    let are_apart = |is_entry, one, other| {
        Aliasing::in_derivative(&sample.module, sample.function(), is_entry)
            .are_apart(sample.value(one), sample.value(other))
    };
    assert!(are_apart(true, "d_x", "y") && !are_apart(false, "d_x", "y"));
    assert!(!are_apart(true, "x", "y") && !are_apart(true, "d_x", "d_y"));
}

#[test]
fn a_derivative_views_numbers_as_integers_only_through_their_own_origin() {
    let sample = Sample::new(
        "function @f(%x: double*, %indices: long*, %i: int) {
           %at = index %x, %i
           store %at, 1.0
           %bits: long* = convert %x
         }",
    );
    let aliasing = Aliasing::in_derivative(&sample.module, sample.function(), false);
    let clobbers = |name| aliasing.clobbers(sample.inst(Op::Store, "at"), sample.value(name));
    assert!(clobbers("bits") && !clobbers("indices"));
}

#[test]
fn a_function_under_construction_can_be_asked() {
    let (sample, effects) = (Sample::new("function @f() {\n}"), CallEffects::default());
    let mut b = Builder::new(&sample.module);
    let params = [Ty::DOUBLE.pointer(), Ty::BOOL].map(|ty| b.values.add(ty, None));
    let locals = [(); 2].map(|()| b.local(Ty::DOUBLE, None));
    let either = b.select(params[1], locals[0], locals[1]);
    let aliasing =
        Aliasing::so_far(&b, &params, TypeAliasing::new(&sample.module, sample.function(), &effects));
    assert!(aliasing.may_overlap(either, locals[1]) && !aliasing.may_overlap(either, params[0]));
}
