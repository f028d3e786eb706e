use gradsmith_analysis::{Facts, Instances, ShadowAccess, analyse};
use gradsmith_ir::*;

use crate::Sample;

/// For the gradient of `@f` in its first parameter.
fn gradient_facts(sample: &Sample) -> Result<Facts, Vec<Diagnostic>> {
    let function = sample.function().origin;
    let request = Request {
        mode: Mode::Reverse,
        recipe: Recipe::default(),
        function,
        written: ArgumentList::Index(0),
        parameters: vec![0],
        name: "f_grad_0".into(),
        member: None,
        declared: Vec::new(),
        at: sample.module.declarations[function].at,
        is_by_build: false,
    };
    let (callers, of_rules) = Default::default();
    let instances = Instances { functions: sample.functions.clone(), root: sample.id, callers, of_rules };
    analyse(&sample.module, &request, &instances, false)
}

#[test]
fn a_value_is_active_if_it_is_both_varied_and_useful() {
    let sample = Sample::new(
        "function @f(%x: double, %y: double) -> double {
           %pair: [2 x double]* = local
           %first = decay %pair
           %second = index %first, 1
           %unused = mul %x, %x
           store %first, %x
           store %second, %y
           %varied = load %first
           %fixed = load %second
           %result = mul %varied, %fixed
           return %result
         }",
    );
    let facts = gradient_facts(&sample).expect("nothing is refused");
    let is_active = |name| facts.is_active(sample.id, sample.value(name));
    assert_eq!(["x", "first", "varied", "result"].map(is_active), [true; 4]);
    assert_eq!(["y", "second", "fixed", "unused"].map(is_active), [false; 4]);
}

#[test]
fn memory_that_a_global_leads_to_has_no_shadow() {
    let access = |line: &str| {
        let sample = Sample::new(&format!(
            "global @holder: double**
             function @f(%x: double) -> double {{
               %own: double* = local
               {line}
               store %own, %x
               %result = load %own
               return %result
             }}"
        ));
        gradient_facts(&sample).expect("nothing is refused").shadow_access(sample.inst(Op::Load, "own"))
    };
    assert_eq!(access(""), Some(ShadowAccess::Direct));
    assert_eq!(access("store @holder, %own"), Some(ShadowAccess::HashMap));
}

#[test]
fn the_tape_takes_over_only_a_block_that_nobody_else_knows() {
    let is_on_tape = |line: &str| {
        let sample = Sample::new(&format!(
            "declare @keep(pointer: int*)
             function @f(%x: double, %size: size) -> double {{
               %bytes: void* = allocate(malloc) %size
               %numbers: int* = convert %bytes
               {line}
               free(malloc) %bytes
               return %x
             }}"
        ));
        let allocation = sample.inst(Op::Allocate(Allocator::Malloc), "size");
        gradient_facts(&sample).expect("nothing is refused").is_on_tape(allocation)
    };
    assert!(is_on_tape("") && !is_on_tape("call_original @keep(%numbers)"));
}

#[test]
fn threads_contend_only_for_what_they_share() {
    let sample = Sample::new(
        "function @f(%x: double const*) -> double {
           %total = team %thread in 2 carrying %sum = 0.0 {
             %mine: double* = local
             %shared = load %x
             store %mine, %shared
             %again = load %mine
             %next = add %sum, %again
             yield %next
           }
           return %total
         }",
    );
    let facts = gradient_facts(&sample).expect("nothing is refused");
    let addition = |address| facts.addition(sample.inst(Op::Load, address));
    assert_eq!(["x", "mine"].map(addition), [Op::ADD_SHARED, Op::Accumulate]);
}

#[test]
fn a_derivative_may_not_pass_through_code_that_cannot_be_seen() {
    let errors = |argument: &str| {
        let sample = Sample::new(&format!(
            "declare @unseen(number: double) -> double
             function @f(%x: double, %y: double) -> double {{
               %factor = call_original @unseen({argument})
               %result = mul %x, %factor
               return %result
             }}"
        ));
        gradient_facts(&sample).err().unwrap_or_default()
    };
    assert!(errors("%y").is_empty());
    assert!(errors("%x")[0].message.contains("cannot differentiate through `unseen`"));
}
