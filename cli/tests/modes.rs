//! What the cases cannot show of the modes: `gradsmith check`, and the errors for bad requests and arguments.

#[path = "support/folder.rs"]
mod folder;

use std::process::Command;

use folder::{Folder, assert_in_order};

const HEADER: &str = "#include \"clad/Differentiator/Differentiator.h\"\n";

/// Its rule is wrong by `SLIP` in `y`.
const WITH_RULE: &str = r#"#include <vector>
double mix(double x, double y) { return x * std::sin(y); }
namespace clad { namespace custom_derivatives {
void mix_pullback(double x, double y, double d, double* dx, double* dy) { *dx += d * std::sin(y); *dy += SLIP * d * x * std::cos(y); }
} }
struct Pair { double a, b; };
double total(const double* p, double* out, Pair q) { std::printf("ran\n"); out[0] = p[0] * q.b; return mix(p[0], p[2]) + q.a; }
struct Model { double k; double f(const std::vector<double>& v) { return (k *= v[0]) * v[1]; } };
double bowl(double x, const double* y) { return x * x * std::exp(y[1]); }
void both(double x, double* _clad_out_r) { _clad_out_r[0] = x * x; _clad_out_r[1] = std::sin(x); }
double kink(double x) { return std::fabs(x); }
int main() {
  double p[3] = {0.5, 1, 2}, dp[3] = {}, out = 0, seed = 2, h[4] = {}, r[2], d = 0;
  Pair dq{};
  clad::gradient(total).execute(p, &out, {1, 3}, dp, &seed, &dq);
  Model model{2}, d_model{};
  std::vector<double> v{1, 3}, dv(2);
  clad::gradient(&Model::f).execute(model, v, &d_model, &dv);
  clad::hessian(bowl, "x, y[1]").execute(0.7, p, h);
  clad::differentiate<2>(bowl, "y[1]").execute(0.7, p);
  clad::matrix<double> dr(2, 1);
  clad::jacobian(both).execute(0.7, r, &dr);
  clad::gradient(kink).execute(0, &d);
  clad::differentiate(kink);
  return model.k != 2;
}
"#;

#[test]
fn check_finds_a_wrong_rule_and_says_what_it_could_not_check() {
    let folder = Folder::with(&[("my model.cpp", &format!("{HEADER}{WITH_RULE}"))]);
    let printed = folder.run("check -- -DSLIP=1.01 -std=c++14 -Wall -Wextra -Werror", 1);
    assert_in_order(
        &printed.stdout,
        &[
            "my model.cpp:16: wrong: the slope in p[2] is -0.21015415",
            "finite differences give -0.20807341",
            ":19: right in 3 components",
            ":20: right in 4 components",
            ":21: right in 1 component",
            ":23: right in 2 components",
            ":24: not checked: the slope in x: the function is not smooth here",
            ":25: not checked: the program did not call",
            "4 right, 1 wrong, 2 not checked",
        ],
    );
    assert_eq!(printed.stderr, "ran\n", "the original's effects happen once");
    assert_in_order(&folder.run("check -- -DSLIP=1", 0).stdout, &[":16: right in 5", "5 right, 0 wrong"]);
    assert!(!folder.has("gradsmith-out"));
}

#[test]
fn bad_requests_are_refused_at_their_lines() {
    let requests = [
        ("clad::hessian(f)", "`a` is an array, and no elements are chosen"),
        ("clad::hessian(f, \"a[2:1]\")", "is no element, range or field"),
        ("clad::differentiate(f, \"a[0:1]\")", "takes exactly one parameter"),
        ("clad::differentiate(f, \"x.y\")", "names a field that does not exist"),
        ("clad::differentiate<2, clad::vector_mode>(f)", "gives only first derivatives"),
        ("clad::differentiate<clad::enable_tbr>(f, 1)", "is an option of reverse mode"),
        ("clad::gradient<clad::vector_mode>(f)", "is an option of `clad::differentiate`"),
        ("clad::jacobian<clad::diagonal_only>(f)", "is an option of `clad::hessian`"),
        ("clad::hessian<clad::enable_va, clad::disable_va>(f)", "both enable and disable"),
        ("clad::gradient(reinterpret_cast<float (*)(float)>(f))", "is not one function that is known"),
        ("clad::gradient(g, \"a[:s]\")", "names `s`, which is no integer parameter"),
        (
            "clad::hessian(f, \"a[:count]\")",
            "names `count`, which is no integer parameter of `f` and no constant",
        ),
        ("gradsmith::jacobian(g, \"a[:n +]\", \"r[:1]\")", "lacks a number or a name"),
        ("gradsmith::jacobian(g, \"a[:1 - 2]\", \"r[:1]\")", "is negative"),
        ("gradsmith::jacobian(g, \"s[:n]\", \"r[:1]\")", "is no pointer, and so takes no length"),
        ("gradsmith::jacobian(g, \"s\", \"a[:n]\")", "cannot be an output"),
        ("gradsmith::sparse_jacobian(g, \"a[:n]\")", "no outputs are listed"),
        ("clad::differentiate<clad::immediate_mode>(f, 1)", "on a free function that takes numbers by value"),
    ];
    let lines: String = requests.iter().map(|(request, _)| format!("  {request};\n")).collect();
    let source = format!(
        "{HEADER}double f(const double* a, double x) {{ return a[0] * x; }}\n\
         void g(const double* a, int n, double s, double* r) {{ r[0] = a[n] * s; }}\n\
         int main() {{\n{lines}}}\n"
    );
    let errors = Folder::with(&[("bad.cpp", &source)]).run("generate", 1).stderr;
    let expected = (5..).zip(requests.map(|(_, message)| message));
    for (line, message) in expected {
        let is_it = |error: &str| error.contains(&format!("bad.cpp:{line}:")) && error.contains(message);
        assert!(errors.lines().any(is_it), "no {message:?} at line {line} in\n{errors}");
    }
}

#[test]
fn wrong_sizes_stop_the_program_before_anything_is_written_out_of_bounds() {
    let source = r#"
#include <vector>
void three(double x, double y, double* _clad_out_r) { for (int i = 0; i < 3; ++i) _clad_out_r[i] = x * y + i; }
double f(const double* a) { return a[0] * a[1]; }
double g(const std::vector<double>& v) { return v[0] * v[2]; }
int main(int, char** argv) {
  std::vector<double> whole(3), d_whole(3), two(2);
  double r[3] = {1, 2, 3}, small[3] = {};
  clad::matrix<double> narrow(3, 1), low(2, 2);
  clad::matrix<float> single(3, 2);
  switch (*argv[1]) {
    case '0': clad::jacobian(three).execute(1, 2, r, &narrow); break;
    case '1': clad::jacobian(three).execute(1, 2, r, &low); break;
    case '2': clad::jacobian(three).execute(1, 2, r, &single); break;
    case '3': clad::jacobian(three).execute(1, 2, r); break;
    case '4': clad::hessian(f, "a[0:1]").execute(r, small); break;
    case '5': clad::differentiate<clad::vector_mode>(f).execute(r, &small[0]); break;
    case '6': gradsmith::jacobian_vector_product(f).execute(r, r); break;
    case '7': clad::gradient(g).execute(whole, &two); break;
    case '8': gradsmith::hessian_vector_product(g).execute(whole, &two, &d_whole); break;
  }
}
"#;
    let folder = Folder::with(&[("sizes.cpp", &format!("{HEADER}{source}"))]);
    folder.run("build -o sizes -- -fsanitize=address", 0);
    let messages = [
        "fewer columns than there are inputs",
        "fewer rows than the function writes",
        "numbers of the wrong type",
        "one matrix for each pointer",
        "too few numbers for `hessian`",
        "no `clad::array_ref` for the array `a`",
        "is `a` itself",
        "a container that is shorter than that of `v`",
        "a container that is shorter than that of `v`",
    ];
    for (number, message) in messages.iter().enumerate() {
        let output = Command::new(folder.path("sizes")).arg(number.to_string()).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && stderr.contains(message), "{number}: {stderr}");
        assert!(!stderr.contains("AddressSanitizer"), "{number}: {stderr}");
    }
}

#[test]
fn pragmas_bound_the_requests_and_must_be_in_place() {
    let source = format!(
        "#pragma clad OFF\n{HEADER}double f(double x) {{ return x * x; }}\n\
         auto first = clad::gradient(f);\n#include \"off.h\"\nauto second = clad::differentiate(f);\n\
         _Pragma(\"clad DEFAULT\") auto third = clad::hessian(f);\n"
    );
    let folder = Folder::with(&[("regions.cpp", &source), ("off.h", "#pragma clad OFF\n")]);
    let errors = folder.run("generate", 1).stderr;
    assert_in_order(&errors, &["regions.cpp:6:15: error: this request is not served"]);
    assert_eq!(errors.matches(": error: ").count(), 1, "{errors}");
    folder.edit("off.h", "OFF", "ON");
    folder.run("generate", 0);

    let loops = "#define MARK _Pragma(\"clad checkpoint loop\")\n\
        double g(double x) {\n\
        MARK for (int i : {1, 2}) MARK do x *= i; while (x < 1);\n\
        MARK _Pragma(\"GCC unroll 2\") while (x < 9) x *= x;\n\
        #pragma clad checkpoint\n\
        MARK return x;\n}\n";
    folder.write("off.h", loops);
    let errors = folder.run("generate", 1).stderr;
    assert_in_order(
        &errors,
        &["off.h:5:1: error: `#pragma clad` takes", "off.h:6:1: error: ", "directly before"],
    );
    assert_eq!(errors.matches(": error: ").count(), 2, "{errors}");
}
