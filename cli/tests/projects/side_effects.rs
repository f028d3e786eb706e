//! Effects that a derivative cannot reproduce are errors at their line.

use crate::folder::{Folder, assert_in_order};

#[track_caller]
fn assert_refused(file: &str, preamble: &str, bodies: &[(&str, &str)], flags: &str) {
    let functions = bodies.iter().enumerate();
    let source: String =
        functions.map(|(n, (body, _))| format!("double f{n}(double x) {{ {body} }}\n")).collect();
    let requests: String = (0..bodies.len()).map(|n| format!("--gradient f{n} ")).collect();
    let folder =
        Folder::with(&[("preamble.h", preamble), (file, &format!("#include \"preamble.h\"\n{source}"))]);
    let stderr = folder.run(&format!("generate {requests} -- {flags}"), 1).stderr;
    for (n, (_, cause)) in bodies.iter().enumerate() {
        let start = format!("{file}:{}:", n + 2);
        let error = stderr.lines().find(|line| line.starts_with(&start) && line.contains("error"));
        assert_in_order(error.unwrap_or(&stderr), &[&start, "error", cause]);
    }
}

#[test]
fn in_c() {
    let preamble = "#include <fenv.h>\n#include <math.h>\nstatic void square(double** p) { **p *= **p; }\n";
    let bodies = [
        ("{ __attribute__((cleanup(square))) double* p = &x; } return x;", "`cleanup`"),
        ("int k = 0; double a[4] = {[0 ... 3] = x * ++k}; return a[3];", "a range's initialiser"),
        ("int k = 1; typedef double Row[++k]; return x * k;", "the length of this array"),
        ("int k = 1; double (*rows)[++k]; return x * k;", "the length of this array"),
        ("double size = lgamma(x); return size * signgam;", "`signgam`"),
        ("fesetround(FE_UPWARD); return x * rint(x);", "rounding mode"),
        ("double _Complex z = {1, x}; return __imag__ z;", "`{real, imaginary}`"),
    ];
    assert_refused("a.c", preamble, &bodies, "");
}

#[test]
fn in_cxx() {
    let preamble = "#include <bit>\n\
        struct Doubler { double& x; bool go; ~Doubler() { x *= 2; } operator bool() const { return go; } };\n\
        struct Holder { const Doubler& held; operator bool() const { return held; } };\n";
    let bodies = [
        ("return std::bit_cast<double>(std::bit_cast<unsigned long>(x) & ~(1ul << 63));", "a bit cast"),
        ("for (int n = 0; Doubler d{x, n < 3}; x *= x) ++n; return x;", "the condition of a `for`"),
        ("for (; const Doubler& d = Doubler{x, x < 9}; x *= x); return x;", "the condition of a `for`"),
        ("for (; Holder h{Doubler{x, x < 9}}; x *= x); return x;", "the condition of a `for`"),
        ("switch (x > 0) { { case 1: Holder h{Doubler{x, true}}; } x *= x; } return x;", "`case`"),
    ];
    assert_refused("a.cpp", preamble, &bodies, "-std=c++20");
}
