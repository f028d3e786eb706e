use gradsmith_analysis::{Finished, Linear, LinearInIndices};

use crate::Sample;

const SAMPLE: &str = "
    function @f(%x: double*, %n: int, %i: int, %j: int) {
      %row = mul %i, %n
      %cell = add %row, %j
      %address = index %x, %cell
      %product = mul %i, %j
      %square = mul %row, %i
      %half = div %i, 2
      %narrow: char = convert %i
      %wrapped: int = convert %narrow
      %twice = mul %i, 2
      %next = add %twice, 1
      %odd = index %x, %next
    }";

#[test]
fn a_value_is_linear_in_each_index_or_in_none() {
    let sample = Sample::new(SAMPLE);
    let definitions = Finished::new(&sample.module, sample.function());
    let is_invariant =
        |value| sample.function().values.is_constant(value) || sample.function().body.params.contains(&value);
    let mut linear =
        LinearInIndices::new(&definitions, &["i", "j"].map(|name| sample.value(name)), is_invariant);
    for (name, indices) in [
        ("n", Some(0)),
        ("row", Some(0b01)),
        ("address", Some(0b11)),
        ("product", Some(0b11)),
        ("square", None),
        ("half", None),
        ("wrapped", None),
    ] {
        assert_eq!(linear.indices_in(sample.value(name)), indices, "{name}");
    }
}

#[test]
fn an_address_is_a_root_and_a_sum_of_bytes() {
    let sample = Sample::new(SAMPLE);
    let found = Linear::of_address(&Finished::new(&sample.module, sample.function()), sample.value("odd"));
    assert_eq!(found, (sample.value("x"), Linear { terms: [(sample.value("i"), 16)].into(), constant: 8 }));
}
