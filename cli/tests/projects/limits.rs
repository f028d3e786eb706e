//! Past a limit, a refusal at the user's line, with little memory and time. Within it, a derivative.

use crate::folder::{Folder, assert_in_order, run};
use crate::random::{Random, setting};
use crate::sample::{SLOPE_PRINTER, through};

#[track_caller]
fn refusal(source: &str, functions: &[&str]) -> String {
    let folder = Folder::with(&[("a.cpp", source)]);
    let mut command = folder.gradsmith("generate -j 1");
    command.args(functions.iter().map(|name| format!("--gradient={name}")));
    // Half of the memory is stacks that are never touched.
    let stderr = run(&mut through(&["prlimit", "--as=3000000000", "--cpu=120"], &command), 1).stderr;
    assert!(stderr.len() < 5000 && !stderr.contains("internal error"), "{stderr}");
    stderr
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[test]
fn a_function_that_is_too_deep_or_too_large_is_refused() {
    let source = format!(
        "double sum(double x) {{ return x{}; }}\n\
         double branches(double x, int n) {{ {} return x; }}\n\
         double loops(double x, int n) {{ {} x *= x; return x; }}\n\
         double large(double x) {{ {} return x; }}\n",
        " + x".repeat(20_000),
        "if (n--) x *= x; else ".repeat(1001) + ";",
        "while (n--) ".repeat(101),
        "x = x * x + x * x + x * x + x * x;".repeat(81_000),
    );
    assert_in_order(
        &refusal(&source, &["sum", "branches", "loops", "large"]),
        &[
            "a.cpp:1:",
            "nested more than 20,000 operators deep",
            "a.cpp:2:",
            "branches that are nested more than 1,000 deep",
            "a.cpp:3:",
            "loops that are nested more than 100 deep",
            "a.cpp:4:8: ",
            "a function of more than 2,000,000 ",
        ],
    );
}

#[test]
fn nesting_that_clang_cannot_read_is_refused() {
    for nest in ["- ".repeat(1_000_000), "if (1) ".repeat(100_000)] {
        let stderr = refusal(&format!("double f(double x) {{\n  {nest}x;\n  return x;\n}}\n"), &["f"]);
        assert_in_order(&stderr, &["a.cpp:2:", "error: this is nested too deeply", "help: "]);
    }
}

#[test]
fn a_graph_that_is_too_deep_or_too_large_is_refused() {
    let chain = lines(1000, |n| format!("double f{}(double x) {{ return f{n}(x); }}", n + 1));
    assert_in_order(
        &refusal(&format!("double f0(double);\n{chain}"), &["f1000"]),
        &["a.cpp:1001:8: error: ", "a chain of calls through more than 1000 functions"],
    );
    let declarations = lines(20_000, |n| format!("void f{n}();"));
    let calls = lines(20_000, |n| format!("f{n}();"));
    assert_in_order(
        &refusal(&format!("{declarations}double f(double x) {{ {calls} return x; }}"), &["f"]),
        &["a.cpp:20001:8: error: this request reaches more than 20000 functions"],
    );
}

#[test]
fn a_class_with_too_many_members_is_refused() {
    let classes = lines(26, |n| format!("struct S{} {{ S{n} a, b; }};", n + 1));
    let source = format!(
        "struct S0 {{ double v; }};\n{classes}S26 *one, *other;\ndouble f(double x) {{ *one = *other; return x; }}"
    );
    assert_in_order(&refusal(&source, &["f"]), &["a.cpp:29:8: error: ", "more than 50000 members"]);
}

#[test]
fn clangs_own_limit_on_brackets_holds_for_neither_source_nor_unit() {
    let exits = lines(260, |n| format!("if (calls == {n}) return x; calls += 2;"));
    let horner = format!("{}x{}", "(x * ".repeat(299), ")".repeat(299));
    let source =
        format!("int calls = 1;\ndouble model(double x) {{\n{exits}return {horner};\n}}\n{SLOPE_PRINTER}");
    let folder = Folder::with(&[("a.cpp", &source)]);
    run(folder.gradsmith("build -o program --gradient model").env("CXX", "clang++-19"), 0);
    assert_eq!(folder.output_of("program"), "300");
}

#[test]
fn any_list_of_parameters_is_served_or_refused_at_its_line() {
    let random = Random::new(setting("GRADSMITH_TEST_SEED", 0));
    let names = ["x", "y", "a", "a", "s", "0", "1", " x ", "", "-1", "99999999999999999999", "é"];
    let selectors =
        [".v", ".w", "[0]", "[1:2]", "[2:1]", "[", "]", ":", ".", "[4294967296]", "\\000", "\\377"];
    let item = |_| {
        let selectors = (0..random.below(5).saturating_sub(2)).map(|_| *random.pick(&selectors));
        [*random.pick(&names)].into_iter().chain(selectors).collect::<String>()
    };
    let list = |_| (0..random.between(1, 2)).map(item).collect::<Vec<_>>().join(",");
    let lists: Vec<String> = (0..setting("GRADSMITH_TEST_ROUNDS", 150)).map(list).collect();
    let modes = ["gradient", "differentiate", "hessian"];
    let requests = lines(lists.len(), |n| format!("clad::{}(f, \"{}\");", modes[n % 3], lists[n]));
    let source = format!(
        "#include \"clad/Differentiator/Differentiator.h\"\nstruct S {{ double v, w[3]; }};\n\
         double f(double x, double y, double* a, S s) {{ return x * y * a[1] * s.v; }}\nint main() {{\n{requests}}}\n"
    );
    let stderr = Folder::with(&[("a.cpp", &source)]).run("generate", 1).stderr;
    assert!(!stderr.contains("internal error"), "{stderr}");
    for (number, list) in lists.iter().enumerate() {
        let is_refused = stderr.contains(&format!("a.cpp:{}:", number + 5));
        let items: Vec<&str> = list.split(',').map(str::trim).collect();
        let is_malformed = |item: &&str| {
            item.is_empty() || item.contains(['é', '\\', '9', '-']) || item.ends_with(['[', ':', '.'])
        };
        if matches!(items[..], ["x" | "y" | "0" | "1" | "a[0]"]) {
            assert!(!is_refused, "{list}");
        } else if items.iter().any(is_malformed) || matches!(items[..], [first, second] if first == second) {
            assert!(is_refused, "{list}");
        }
    }
}
