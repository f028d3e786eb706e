//! In each source, `@` stands before the function in question, and `«` and `»` are the braces of live bodies.

use super::*;

/// The names, with `?` after those that need only be defined.
fn premises_in(marked: &str) -> String {
    let (mut source, mut bodies, mut start, mut function) = (String::new(), Vec::new(), 0, 0..0);
    for character in marked.chars() {
        match character {
            '@' => function = source.len()..usize::MAX,
            '«' => (start, _) = (source.len(), source.push('{')),
            '»' => {
                source.push('}');
                bodies.push(start..source.len());
                function.end = function.end.min(if function.end == 0 { 0 } else { source.len() });
            }
            _ => source.push(character),
        }
    }
    let files = [ProgramFile { bytes: source.as_bytes(), bodies, harmless_prefix: Some("HARMLESS") }];
    let premises = Dependence::new(&files, vec![Some((0, function))], |name| name == "GIVEN").premises();
    let describe = |premise: &Premise| match &premise.test {
        Test::Defined => format!("{}?", premise.name),
        Test::Compared(comparison) => format!("{} {comparison}", premise.name),
        Test::Value => premise.name.clone(),
    };
    Vec::from_iter(premises.of([0]).into_iter().map(describe)).join(" ")
}

fn check(table: &[(&str, &str)]) {
    let found = table.iter().map(|&(source, expected)| (source, premises_in(source), expected));
    let wrong: Vec<_> = found.filter(|(_, found, expected)| found != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn what_a_function_uses_is_followed() {
    check(&[
        ("@double f() « return GIVEN; »", "GIVEN"),
        ("#ifndef K\n#define K 2\n#endif\n@double f() « return K; »", "K? K"),
        ("#if V >= 7 && !defined(A)\nconstexpr int k = 8;\n#endif\n@int f() « return k; »", "A? V >= 7"),
        ("#if V > 1 + W\nint k;\n#endif\n@int f() « return k; »", "V W"),
        ("const int a = GIVEN, b = 1; int c[2] = {a}; @int f() « return c[0]; »", "GIVEN"),
        ("#ifdef A\n#define B\n#endif\n@int f() «\n#ifdef B\nreturn 1;\n#endif\n»", "A? B?"),
        ("#define B C\n@int f() «\n#if B\nreturn 1;\n#endif\n»", "B C"),
        ("#ifdef A\ntypedef float real;\n#else\nusing real = double;\n#endif\n@real f() «»", "A?"),
        ("namespace n {\n#ifdef A\nint g(int) { return 1; }\n#endif\n}\n@int f() « return n::g(1); »", "A?"),
        ("enum class E {\n#ifdef A\na,\n#endif\nb };\n@int f() « return b; »", "A?"),
        ("struct S {\n#ifdef A\nint pad;\n#endif\nint x; };\n@int f(S s) «»", "A?"),
        ("struct S { static const int k = GIVEN; @int f() const « return k; » };", "GIVEN"),
        ("struct S {\n#ifdef A\nint g(int) { }\n#endif\n};\n@int f(S s) « s.g(1); »", "A?"),
        ("#ifdef A\ntemplate <> struct n::T<int> {};\n#endif\n@int f() « T<int> t; »", "A?"),
        ("int k =\n#if A\n1;\n#else\nGIVEN;\n#endif\n@int f() « return k; »", "A GIVEN"),
        ("#ifdef A\n#define ONLY(x) x\n#else\n#define ONLY(x)\n#endif\n@int f() « ONLY(g()); »", "A?"),
        ("#ifdef A\n#define P __attribute__((packed))\n#endif\nstruct P S {};\n@int f(S) «»", "A?"),
        ("#ifdef A\nint (*g)(int);\n#endif\n@int f() « g(1); »", "A?"),
    ]);
}

#[test]
fn what_has_no_name_concerns_every_function() {
    check(&[
        ("#ifdef A\n#include \"a.h\"\n#endif\n@int f() «»", "A?"),
        ("#include GIVEN\n@int f() «»", "GIVEN"),
        ("#ifdef A\nV operator*(V, V) { }\n#endif\n@int f() «»", "A?"),
        ("#ifdef A\nusing namespace fast;\n#endif\n@int f() «»", "A?"),
        ("#ifdef A\n#pragma pack(1)\n#endif\n@int f() «»", "A?"),
        ("#define MAKE(n) int k_##n = GIVEN;\nMAKE(a)\n@int f() «»", "GIVEN"),
    ]);
}

#[test]
fn the_rest_is_left_out() {
    check(&[
        ("#ifndef F_H\n#define F_H\n@int f() «»\n#endif\n", ""),
        ("@int f() «» int main() «\n#ifdef LOUD\nputs(GIVEN);\n#endif\n f(); »", ""),
        (
            "#ifdef A\ntemplate <class T> std::vector<T> g(T x) { }\n#endif\n@int f(T x) « std::size_t n; »",
            "",
        ),
        ("#ifdef A\n#include <omp.h>\n#endif\n@int f() «\n#ifdef A\n#pragma omp simd\n#endif\n»", ""),
        ("#ifdef __cplusplus\nextern \"C\" {\n#endif\n@int f() «»\n#ifdef __cplusplus\n}\n#endif", ""),
        (
            "#if A\n#define I inline __attribute__((cold))\n#else\n#define I\n#endif\n#define J I\n@J int f() «»",
            "",
        ),
        (
            "#if A\n#define L(x) __builtin_expect(!!(x), 1)\n#else\n#define L(x) (x)\n#endif\n@int f() « L(1); »",
            "",
        ),
        ("#if defined(HARMLESS_AVX)\nint k;\n#endif\n@int f() « return k; »", ""),
        ("@int f(\n#ifdef A\n__restrict\n#endif\n) «»", ""),
        ("struct S { int x; public:\n#ifdef A\nvoid print() const { }\n#endif\n};\n@int f(S s) «»", ""),
    ]);
}
