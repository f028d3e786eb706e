//! Safe functions on slices, and exceptions. The sample's own assertions have the expected numbers.

use crate::sample::Sample;

#[test]
fn lengths_give_safe_functions_and_no_exception_enters_rust() {
    let sample = Sample::copy("slices", "sliced");
    assert_eq!(sample.output(), "all is as expected");
    sample.edit("build.rs", "const times[:n]", "const times[:count]");
    assert!(sample.errors().contains("the length `count` names `count`, which is no integer parameter"));
}
