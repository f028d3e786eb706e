//! `gradsmith check` on products, rounding errors and high orders.

#[path = "support/folder.rs"]
mod folder;

use folder::{Folder, assert_in_order};

/// The rule of `odd` is wrong, and that of `even` is right.
const SOURCE: &str = r#"#include "clad/Differentiator/Differentiator.h"
#include <vector>
double odd(double x) { return std::sin(x); }
double even(double x) { return std::cos(x); }
namespace clad { namespace custom_derivatives {
ValueAndPushforward<double, double> odd_pushforward(double x, double v) { return {std::sin(x), 1.01 * v * std::cos(x)}; }
ValueAndPushforward<double, double> even_pushforward(double x, double v) { return {std::cos(x), -v * std::sin(x)}; }
} }
template <double (*Wave)(double)> double mixed(double x, double y) { return x * x * Wave(y); }
double fast(double x) { return std::sin(100 * x); }
double cubic(double x) { return x * x * x; }
float single(float x) { return std::exp(x / 100); }
int main() {
  double v = 2, w = -1, d_x = 0, d_y = 0, error = 0;
  gradsmith::jacobian_vector_product(mixed<even>).execute(0.7, 0.4, &v, &w);
  gradsmith::jacobian_vector_product(mixed<odd>).execute(0.7, 0.4, &v, &w);
  gradsmith::hessian_vector_product(mixed<even>).execute(0.7, 0.4, &v, &w, &d_x, &d_y);
  gradsmith::hessian_vector_product(mixed<odd>).execute(0.7, 0.4, &v, &w, &d_x, &d_y);
  clad::estimate_error(mixed<even>).execute(0.7, 0.4, &d_x, &d_y, error);
  clad::estimate_error(mixed<odd>).execute(0.7, 0.4, &d_x, &d_y, error);
  clad::differentiate<4>(mixed<odd>, "y").execute(0.7, 0.4);
  clad::differentiate<5>(mixed<even>, "y").execute(0.7, 0.4);
  clad::differentiate<6>(fast).execute(3);
  clad::differentiate<4>(cubic).execute(0.3);
  clad::differentiate<4>(single).execute(1);
}
"#;

#[test]
fn each_kind_of_request_is_compared() {
    let printed = Folder::with(&[("model.cpp", SOURCE)])
        .run("check --gradient cubic -- -std=c++14 -Wall -Wextra -Werror", 1);
    assert_in_order(
        &printed.stdout,
        &[
            ":15: right in 2 components",
            ":16: wrong: the slope in y is 0.455833",
            ":17: right in 4 components",
            ":18: wrong: the second derivative in ",
            ":19: right in 2 components",
            ":20: wrong: the slope in y is 0.455833",
            ":21: wrong: the derivative in y is 0.192723",
            ":22: right in 1 component",
            ":23: right in 1 component",
            ":24: right in 1 component",
            ":25: not checked: finite differences of this order are too coarse here",
            "cubic_grad: not checked: the build requests it",
            "6 right, 4 wrong, 2 not checked",
        ],
    );
}

#[test]
fn arrays_containers_and_outputs_are_compared() {
    let source = r#"#include "clad/Differentiator/Differentiator.h"
#include <vector>
double odd(double x) { return std::sin(x); }
namespace clad { namespace custom_derivatives {
ValueAndPushforward<double, double> odd_pushforward(double x, double v) { return {std::sin(x), SLIP * v * std::cos(x)}; }
} }
void waves(const double* x, int n, double* out) { for (int i = 1; i < n; ++i) out[i - 1] = x[i - 1] * odd(x[i]); }
double chain(const std::vector<double>& x, double k) {
  double sum = 0;
  for (std::size_t i = 1; i < x.size(); ++i) sum += k * x[i - 1] * odd(x[i]);
  return sum;
}
int main() {
  std::vector<double> x{0.5, 1, 2}, v{1, 0, -3}, d(3), out(2), v_out(2);
  double v_k = 1, d_k = 0, error = 0;
  gradsmith::jacobian_vector_product(waves, "x, out").execute(x.data(), 3, out.data(), v.data(), v_out.data());
  gradsmith::hessian_vector_product(chain).execute(x, 2, &v, &v_k, &d, &d_k);
  clad::estimate_error(chain).execute(x, 2, &d, &d_k, error);
}
"#;
    let folder = Folder::with(&[("model.cpp", source)]);
    let right = [":16: right in 10 components", ":17: right in 16 ", ":18: right in 4 ", "3 right, 0 wrong"];
    let printed = folder.run("check -- -DSLIP=1", 0).stdout;
    assert_in_order(&printed, &right);
    assert_eq!(printed.lines().count(), 4, "{printed}");
    let wrong =
        [":16: wrong: the slope of out[", ":17: wrong: the second", ":18: wrong: ", "0 right, 3 wrong"];
    assert_in_order(&folder.run("check -- -DSLIP=1.01", 1).stdout, &wrong);
}

#[test]
fn dense_and_sparse_matrices_are_compared() {
    let rules = SOURCE.split("template").next().unwrap();
    let source = format!(
        r#"{rules}template <double (*Wave)(double)> void rows(const double* x, int n, double* r) {{ for (int i = 0; i < n; ++i) r[i] = x[0] * Wave(x[i]); }}
template <double (*Wave)(double)> double sum(const double* x, int n) {{ return x[0] * x[0] * Wave(x[n - 1]); }}
int main() {{
  double x[] = {{0.3, 0.7, 1.1}}, r[3], all[9] = {{}}, v[] = {{1, 2, 3}}, d_x[3] = {{}};
  gradsmith::jacobian(rows<even>, "x[:n]", "r[:n]").execute(x, 3, r, all);
  gradsmith::jacobian(rows<odd>, "x[:n]", "r[:n]").execute(x, 3, r, all);
  auto right = gradsmith::sparse_jacobian(rows<even>, "x[:n]", "r[:n]"); right.execute(x, 3, r, right.pattern(x, 3, r), all);
  auto wrong = gradsmith::sparse_hessian(sum<odd>, "x[:n]"); wrong.execute(x, 3, wrong.pattern(x, 3), all);
  auto curved = gradsmith::sparse_hessian(sum<even>, "x[:n]"); curved.execute(x, 3, curved.pattern(x, 3), all);
  gradsmith::value_gradient_and_hessian_product(sum<even>, "x[:n]").execute(x, 3, v, d_x, all);
}}
"#
    );
    let printed = Folder::with(&[("model.cpp", &source)]).run("check -- -std=c++14 -Wall -Wextra -Werror", 1);
    assert_in_order(
        &printed.stdout,
        &[":13: right", ":14: wrong", ":15: right", ":16: wrong", ":17: right", ":18: right"],
    );
}
