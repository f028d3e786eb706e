//! From text to a program with a request.

use gradsmith_ir::*;

/// The first function.
pub fn root() -> FuncId {
    FuncId::from_u32(0)
}

/// The request is on the first function, in all its parameters that hold floating-point numbers.
pub fn program(parsed: &Parsed, kind: &str, tuning: Tuning) -> Program {
    let Parsed { module, functions } = parsed.clone();
    let function = functions[root()].origin;
    let declared = module.declarations[function].all_parameters();
    let parameters: Vec<usize> =
        (0..declared.len()).filter(|&index| module.types.reaches_float(declared[index].ty)).collect();
    let spec = DerivativeSpec::named(kind).expect("it is a kind of request");
    let request = Request {
        mode: spec.sweeps()[0],
        recipe: Recipe {
            spec,
            inputs: parameters.iter().copied().map(Input::whole).collect(),
            ..Recipe::default()
        },
        function,
        written: ArgumentList::All,
        parameters,
        name: "derivative".into(),
        member: None,
        declared: Vec::new(),
        at: module.declarations[function].at,
        is_by_build: false,
    };
    Program { module: Module { tuning, ..module }, functions, request }
}

/// All switches on, each one off, and all off.
pub fn tunings() -> Vec<Tuning> {
    let without = |is_off: &dyn Fn(usize) -> bool| {
        let [replay, snapshots, rewind, recursion, extremes, lanes] =
            std::array::from_fn(|index| !is_off(index));
        Tuning { replay, snapshots, rewind, recursion, extremes, lanes }
    };
    let each = (0..6).map(|off| without(&|index| index == off));
    [Tuning::default()].into_iter().chain(each).chain([without(&|_| true)]).collect()
}

/// Printed text must parse to what prints the same.
pub fn assert_round_trip(text: &str) {
    let Parsed { module, functions } =
        parse("printed.ir", text).unwrap_or_else(|error| panic!("{error}, in\n{text}"));
    let again = print(&module, &functions, functions.keys());
    assert!(again == text, "this text\n{text}\nis printed again as\n{again}");
}

/// What a panic said.
pub fn caught<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).map_err(|panic| {
        panic
            .downcast_ref::<String>()
            .cloned()
            .or(panic.downcast_ref::<&str>().map(|&text| text.into()))
            .unwrap_or_default()
    })
}
