//! What the text cannot say: IR that a faulty pass has edited, and ids.

use gradsmith_ir::*;

use crate::programs::root;

const POWER: &str = "
function @power(%x: double, %n: int) -> double {
  %fewer = sub %n, 1
  %rest = call @power(%x, %fewer)
  %product = mul %rest, %x
  return %product
}";

fn fault_after(edit: impl FnOnce(&mut Vec<Inst>)) -> String {
    let Parsed { module, mut functions } = parse("power.ir", POWER).unwrap();
    edit(&mut functions[root()].body.insts);
    verify_all(&module, &functions, [root()]).unwrap_err().message
}

#[test]
fn the_verifier_finds_faulty_edits() {
    assert_eq!(
        fault_after(|insts| insts[2].id = insts[0].id),
        "`mul`: an earlier instruction has the same id"
    );
    assert_eq!(
        fault_after(|insts| insts[2].results = insts[1].results.clone()),
        "`mul`: `%rest` is defined twice"
    );
    assert_eq!(fault_after(|insts| insts.swap(1, 2)), "`mul`: `%rest` is not in scope");
    assert_eq!(fault_after(|insts| insts[0].op = Op::counted(false)), "`for`: expected 3 arguments, found 2");
}

#[test]
fn a_structure_tells_apart_all_but_ids() {
    let is_like_power = |text: &str| {
        let other = text.replace("@power", "@power.1").replacen(" {", " from @power {", 1);
        let functions = parse("both.ir", &format!("{POWER}{other}")).unwrap().functions;
        let structures: Vec<Structure> =
            functions.iter().map(|(id, function)| Structure::of(id, function)).collect();
        structures[0] == structures[1]
    };
    assert!(is_like_power(POWER));
    for (old, new) in [
        ("%n, 1", "%n, 2"),
        ("mul", "add"),
        ("%rest, %x", "%x, %rest"),
        ("return %product", "return %rest"),
        ("int", "long"),
    ] {
        assert!(!is_like_power(&POWER.replace(old, new)), "{new}");
    }
}
