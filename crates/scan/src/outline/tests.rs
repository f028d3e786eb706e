//! Outlines of the shapes that real code has.

use super::*;

/// The names, with `+` after inline ones, then `!` for `main` and `?` for doubt.
fn describe(source: &str) -> String {
    let outline = read_outline(source.as_bytes());
    let names = outline.definitions.iter().map(|Definition { name, qualifier, is_inline }| {
        let qualifier = qualifier.as_ref().map(|qualifier| format!("{qualifier}::")).unwrap_or_default();
        format!("{qualifier}{name}{}", if *is_inline { "+" } else { "" })
    });
    let marks = [outline.has_main.then_some("!"), outline.is_doubtful.then_some("?")];
    names.chain(marks.into_iter().flatten().map(String::from)).collect::<Vec<_>>().join(" ")
}

fn check(table: &[(&str, &str)]) {
    let found = table.iter().map(|&(source, expected)| (source, describe(source), expected));
    let wrong: Vec<_> = found.filter(|(_, found, expected)| found != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn scopes() {
    check(&[
        ("double f(double); int x = 1, y[] = {1}; Foo z(1, 2); int main() { @ oops( }", "main !"),
        ("namespace a::b { inline namespace c { int main() {} } } extern \"C\" void g() {}", "main g"),
        ("static void f() {} namespace { void g() {} } struct A { void h() {} Q_OBJECT } a;", ""),
        ("#ifdef __cplusplus\nextern \"C\" {\n#endif\nvoid f() {}\n#ifdef __cplusplus\n}\n#endif", "f"),
        ("#if 0\nvoid f() {\n#elif A\nvoid g() {}\n#else\nvoid h() {}\n#endif", "g h"),
        ("#if A\nvoid f(int) {\n#else\nvoid g(long) {\n#endif\n}\nvoid h() {}", "f g h"),
        ("#if A\nstatic\n#endif\nvoid f() {}", "f"),
        ("using namespace std; namespace a = b; typedef struct {} A; enum class E : int { x };", ""),
        (
            "static_assert(a, \"b\"); auto l = [](int) { return 1; }; const char *s = \"a\" \"b\"; char c = 'c';",
            "",
        ),
    ]);
}

#[test]
fn names() {
    check(&[
        ("template <class T> T ns::Fluid<T>::drag(T v) const {}", "Fluid::drag+"),
        (
            "A::A() : x{1}, y(2) {} A::~A() noexcept {} B::B(const B &) = default; B::~B() = default;",
            "A::A A::A B::B B::B",
        ),
        ("A &A::operator=(A &&) = default; void f(int) = delete;", "A::operator"),
        (
            "A::operator double() const {} bool operator<(A, A) {} int A::operator()(int) {}",
            "A::operator operator A::operator",
        ),
        ("void *operator new(size_t) {} template <class T> A<T>::~A() {}", "operator A::A+"),
        ("const double *f() {} A &g() {} auto h() -> int {} std::vector<int> i() {} ::A j() {}", "f g h i j"),
        ("double (*f(int n))(double) {} Real (*g(int))(Real) {} double (h)(double x) {}", "f g h"),
        ("void f() try {} catch (...) {} A::A() try : x(1) {} catch (E &e) {} void g() {}", "f A::A g"),
        ("double f(a, b) double a; double *b; {} int g(c) int (*c)(); {} void h(void) {}", "f g h"),
        ("int new(int class) {} void *delete(int this) {} int template(int try) {}", "new delete template"),
        ("struct point *f(void) {} unsigned long g() {} decltype(x) h() {}", "f g h"),
    ]);
}

#[test]
fn templates_and_inlining() {
    check(&[
        (
            "inline int f() {} constexpr int g() {} consteval int h() {} __forceinline__ int i() {}",
            "f+ g+ h+ i+",
        ),
        ("template <> int f<int>(int) {} template <> inline int A<int>::g() {}", "f A::g+"),
        (
            "template double f<double>(double); extern template int g(int); template int A<int>::h();",
            "f A::h",
        ),
        ("template <class T> template <class U> void A<T>::f(U) {} template <class T> struct B {};", "A::f+"),
        ("template <class T> requires requires(T t) { t; } void f(T) {}", "f+"),
        ("template class ns::Fluid<double>;", "ns::Fluid ?"),
    ]);
}

#[test]
fn decorations() {
    check(&[
        (
            "API double f(double *RESTRICT x) {} API Real g() {} API ns::T *A::h() {} int CALL i() {}",
            "f g A::h i",
        ),
        ("__host__ __device__ double f() {} __global__ void __launch_bounds__(8) g() {}", "f g"),
        ("[[nodiscard]] __attribute__((cold)) int f() {} class API A : public B {};", "f"),
        ("template <class T> HOST_DEVICE inline T f(T) {} API static int g() {}", "f+"),
        ("double f() NOEXCEPT {} double A::g() const NOEXCEPT {}", "f A::g"),
    ]);
}

#[test]
fn doubts() {
    check(&[
        ("DEFINE_MODEL(f)\nvoid g() {}", "g ?"),
        ("DEFINE_MODEL(f);", "?"),
        ("NAME(x) { } void g() {}", "g ?"),
        ("double PREFIX(f)(double x) {} void g() {}", "g ?"),
        ("EXPORT(double) f(double x) {}", "f ?"),
        ("void f() {} LONE", "f ?"),
        ("LONE;", "?"),
        ("LONE\nDEFINE_MODEL(f);", "?"),
        ("LONE\nvoid f() {}", "f ?"),
        ("LONE\ntemplate <class T> void f(T) {}", "f+ ?"),
        ("LONE namespace a { void f() {} }", "f ?"),
        ("int @ = ; void f() {} } void g() {}", "f g ?"),
        ("void f() { if (x) { } void g() {}", "f g ?"),
        ("main(argc) int argc; {}", "main ! ?"),
        ("namespace { extern \"C\" void f() {} }", "?"),
    ]);
}

#[test]
fn huge_and_deep_files_are_bounded() {
    assert_eq!(describe(&format!("int main() {{}}{}", " ".repeat(LARGEST_PARSED_FILE))), "! ?");
    for piece in ["(", "{", "namespace a {", "namespace ", "a<", "a ", "a < b , ( * ) @ ;"] {
        assert_eq!(describe(&piece.repeat(50_000)), "?", "{piece}");
    }
}
