use gradsmith_analysis::{Escape, Origins, UseKind};

use crate::Sample;

/// Whether `%block` escapes in a function that has these lines.
fn escapes(lines: &str) -> bool {
    let sample = Sample::new(&format!(
        "declare @keep(pointer: double*)
         function @f(%x: double*, %holder: double**, %which: bool, %n: int) {{
           %block: double* = local
           %other: double* = local
           {lines}
         }}"
    ));
    Escape::new(&Origins::new(&sample.module, sample.function())).escapes(sample.value("block"))
}

#[test]
fn accesses_comparisons_and_merges_keep_a_block_private() {
    for lines in [
        "%at = index %block, %n\n store %at, 1.0\n accumulate %at, 1.0\n %number = load %block",
        "%same = eq %block, %x\n %is_set: bool = convert %block",
        "%either = select %which, %block, %other\n call_original @keep(%other)",
        "%last = for %i in 0..%n carrying %at = %block {\n store %at, 1.0\n yield %x\n }",
    ] {
        assert!(!escapes(lines), "{lines}");
    }
}

#[test]
fn any_other_use_is_an_escape() {
    for lines in [
        "call_original @keep(%block)",
        "store %holder, %block",
        "%address: size = convert %block",
        "push %block",
        "atomic_add %block, 1.0",
        "copy_bytes %x, %block, 8:size",
        "%seen: double volatile* = convert %block\n store %seen, 1.0",
        "%either = select %which, %block, %other\n %at = index %either, 1\n call_original @keep(%at)",
        "%last = for %i in 0..%n carrying %at = %x {\n store %holder, %at\n yield %block\n }",
    ] {
        assert!(escapes(lines), "{lines}");
    }
}

#[test]
fn what_is_given_or_returned_escapes() {
    let sample = Sample::new(
        "function @f(%x: double*) -> double* {
           %bytes: void* = allocate(malloc) 8:size
           %typed: double* = convert %bytes
           return %typed
         }",
    );
    let origins = Origins::new(&sample.module, sample.function());
    let escape = Escape::new(&origins);
    assert!(escape.escapes(sample.value("x")) && escape.escapes(sample.value("bytes")));
    assert!(escape.uses(sample.value("bytes")).is_none());
}

#[test]
fn uses_tell_their_offsets_and_whether_threads_share_them() {
    let sample = Sample::new(
        "declare @keep(n: int, pointer: double*)
         function @f(%n: int) {
           %block: [4 x double]* = local
           %first = decay %block
           %third = index %first, 2
           %any = index %first, %n
           %number = load %any
           team %thread in 2 {
             %mine: double* = local
             store %mine, 1.0
             store %third, 1.0
           }
           call_original @keep(%n, %first)
         }",
    );
    let origins = Origins::new(&sample.module, sample.function());
    let escape = Escape::new(&origins);
    let uses = |name| -> Vec<_> {
        let uses = escape.uses(sample.value(name)).expect("it is not returned");
        uses.iter().map(|own| (own.kind, own.offset, own.is_by_many_threads)).collect()
    };
    assert_eq!(
        uses("block"),
        [
            (UseKind::Load, None, false),
            (UseKind::Write, Some(16), true),
            (UseKind::Argument(1), Some(0), false)
        ]
    );
    assert_eq!(uses("mine"), [(UseKind::Write, Some(0), false)]);
}

#[test]
fn reach_grows_by_all_that_a_pointer_may_lead_into() {
    let sample = Sample::new(
        "function @f(%x: double*, %which: bool) {
           %a: double* = local
           %b: double* = local
           %a_or_b = select %which, %a, %b
           %b_or_x = select %which, %b, %x
           store %a_or_b, 1.0
           store %b_or_x, 1.0
         }",
    );
    let origins = Origins::new(&sample.module, sample.function());
    let escape = Escape::new(&origins);
    let mut reach = escape.escaped_or(|_| false);
    let names = ["x", "b_or_x", "a", "a_or_b", "b"].map(|name| sample.value(name));
    assert_eq!(names.map(|pointer| reach.may_contain(pointer)), [true, true, false, false, false]);
    reach.add(sample.value("a"));
    assert_eq!(names.map(|pointer| reach.may_contain(pointer)), [true, true, true, true, false]);
    reach.add(sample.value("a_or_b"));
    assert!(reach.may_contain(sample.value("b")));
}
