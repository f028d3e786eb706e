use gradsmith_analysis::{Footprints, Root, TouchKind};

use crate::Sample;

fn touches(text: &str) -> Vec<(Root, TouchKind)> {
    let sample = Sample::new(text);
    let mut footprints = Footprints::new(&sample.module, &sample.functions);
    footprints.of(sample.id).accesses.iter().map(|touch| (touch.place.root, touch.kind)).collect()
}

#[test]
fn a_callee_touches_what_its_caller_passes_and_locals_do_not_show() {
    let found = touches(
        "function @f(%x: double*, %y: double*) {
           %own: double* = local
           call @copy(%own, %y)
           call @copy(%x, %own)
         }
         function @copy(%to: double*, %from: double*) {
           %number = load %from
           store %to, %number
         }",
    );
    assert_eq!(found, [(Root::Parameter(0), TouchKind::Write), (Root::Parameter(1), TouchKind::Read)]);
}

#[test]
fn only_a_tally_that_commutes_is_an_addition() {
    let kinds = |operands: &str| -> Vec<TouchKind> {
        let text = format!(
            "function @f(%count: int*) {{
               %old = load %count
               %new = sub {operands}
               store %count, %new
             }}"
        );
        touches(&text).into_iter().map(|(_, kind)| kind).collect()
    };
    assert_eq!(kinds("%old, 1"), [TouchKind::Add]);
    assert_eq!(kinds("1, %old"), [TouchKind::Read, TouchKind::Write]);
}
