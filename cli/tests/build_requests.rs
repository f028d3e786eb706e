//! `--gradient`: requests that no source makes. The expected numbers are worked out from the formulas.

#[path = "support/folder.rs"]
mod folder;

use std::os::unix::fs::MetadataExt;

use folder::Folder;

const STRICT: &str = "-- -Wall -Wextra -Wmissing-declarations -Werror";

impl Folder {
    /// Returns what the program prints, and how many sources were parsed and requests derived.
    #[track_caller]
    fn build_and_run(&self, requests: &str) -> (String, [u64; 2]) {
        let [parsed, derived, ..] =
            self.run(&format!("build -o program --json {requests} {STRICT}"), 0).counts();
        (self.output_of("program"), [parsed, derived])
    }

    fn identity_of(&self, name: &str) -> u64 {
        self.path(name).metadata().unwrap().ino()
    }
}

#[test]
fn a_source_calls_the_gradient_of_its_own_function_from_the_first_run_on() {
    let source = |parameters: &str, body: &str| {
        format!(
            "#include <stdio.h>\n#include \"gradients.h\"\n\
             double model({parameters});\ndouble model({parameters}) {{ return {body}; }}\n\
             static const auto gradient = model_grad;\n\
             template <class X, class Y> void print(void (*function)(X, Y, X*, Y*)) {{\n\
               X d_x = 0; Y d_y = 0; function(2, 3, &d_x, &d_y); printf(\"%g %g\", d_x, d_y);\n}}\n\
             int main() {{ print(gradient); }}\n"
        )
    };
    let folder = Folder::with(&[("main.cpp", &source("double x, double y", "x * x * y"))]);
    let (request, header) = ("--gradient 'model(x, y)'", "gradsmith-out/include/gradients.h");
    assert_eq!(folder.build_and_run(request), ("12 4".into(), [1, 1]));
    let first = folder.identity_of(header);
    assert_eq!(folder.build_and_run(request), ("12 4".into(), [0, 0]));
    assert!(folder.run(&format!("plan {request} {STRICT}"), 0).stdout.ends_with("stale: 0\n"));

    folder.write("main.cpp", &source("double x, double y", "x * y * y"));
    assert_eq!(folder.build_and_run(request), ("9 12".into(), [1, 1]));
    assert_eq!(folder.identity_of(header), first);

    folder.write("main.cpp", &source("float x, double y", "x + y * y"));
    assert!(folder.run(&format!("plan {request} {STRICT}"), 0).stdout.contains("defines model_grad"));
    assert_eq!(folder.identity_of(header), first);
    assert_eq!(folder.build_and_run(request), ("1 6".into(), [1, 1]));
    assert_eq!(folder.build_and_run(request).1, [0, 0]);
}

#[test]
fn c_calls_gradients_of_c_and_of_cxx() {
    let folder = Folder::with(&[
        (
            "types.h",
            "#pragma once\ntypedef struct { double x, y; } Point;\nstruct Spring { float k; int n; };\n",
        ),
        (
            "area.c",
            "#include \"types.h\"\nenum Sign { MINUS, PLUS };\n\
             double area(Point p, const double new[2], enum Sign sign);\n\
             static __attribute__((unused)) double cube(double x) { return x * x * x; }\n\
             double area(Point p, const double new[2], enum Sign sign) {\n\
               return (sign == PLUS ? 1 : -1) * p.x * p.y * new[1];\n}\n",
        ),
        (
            "energy.cpp",
            "#include \"types.h\"\nnamespace physics { namespace {\n\
             inline double energy(const Spring& s, double x, int) { return s.k * x * x * s.n; }\n} }\n",
        ),
        (
            "main.c",
            "#include <stdio.h>\n#include \"fit/api.h\"\n\
             int main(void) {\n\
               Point p = {2, 3}, d_p = {0, 0};\n double w[2] = {0, 5}, d_w[2] = {0, 0}, d_x = 0, slope = 0;\n\
               struct Spring s = {7, 2}, d_s = {0, 0};\n\
               area_grad(p, w, 0, &d_p, d_w);\n energy_grad(&s, 3, 0, &d_s, &d_x);\n cube_grad(2, &slope);\n\
               printf(\"%g %g %g %g %g %g\", d_p.x, d_p.y, d_w[1], d_s.k, d_x, slope);\n\
               const Point v_p = {1, 10};\n const double v_w[2] = {0, 100};\n const struct Spring v_s = {1, 0};\n\
               Point h_p = {0, 0};\n double h_w[2] = {0, 0}, h_x = 0;\n struct Spring h_s = {0, 0};\n\
               area_hvp(p, w, 1, v_p, v_w, &h_p, h_w);\n energy_hvp(&s, 3, 0, &v_s, 10, &h_s, &h_x);\n\
               printf(\", %g %g %g %g %g %g\", area_jvp(p, w, 1, v_p, v_w), h_p.x, h_p.y, h_w[1], h_s.k, h_x);\n\
               const double value = cube_vjp(2, &slope, 10);\n printf(\", %g %g\", value, slope);\n}\n",
        ),
    ]);
    let requests = "--header fit/api.h --gradient area --gradient physics::energy --gradient cube \
                    --gradient 'jvp of area' --gradient 'hvp of area' --gradient 'hvp of physics::energy' \
                    --gradient 'vjp of cube'";
    assert_eq!(folder.build_and_run(requests).0, "-15 -10 -6 18 84 12, 715 350 205 23 120 292, 8 132");
    assert_eq!(folder.build_and_run(requests).1, [0, 0]);
}

#[test]
fn classes_headers_other_sources_and_clad_requests_go_together() {
    let folder = Folder::with(&[
        (
            "model.hpp",
            "#pragma once\n#include <vector>\ndouble square(double value);\n\
             namespace fit {\nenum class Norm { two };\ntemplate <int N> struct Weights { double of[N]; };\n\
             struct Model {\n static double loss(std::vector<double> v, const Weights<2>& w, Norm) {\n\
               v[0] = square(v[0]);\n return w.of[0] * v[0] + w.of[1] * v[1];\n }\n};\n}\n",
        ),
        (
            "square.cpp",
            "#include <memory>\n#include \"model.hpp\"\ndouble square(double x) { return x * x; }\n\
             inline void squares(const float* x, int n, float* out) { while (n--) out[n] = x[n] * x[n]; }\n\
             inline const double& grown(double& x) { return x *= x; }\n\
             inline double product(std::vector<double> v) { return v[0] *= v[1]; }\n\
             inline double owned(std::vector<std::unique_ptr<double>>, double x) { return x; }\n",
        ),
        (
            "main.cpp",
            "#include \"gradients.h\"\n#include <cstdio>\n#include \"clad/Differentiator/Differentiator.h\"\n\
             #include \"model.hpp\"\n\
             int main() {\n\
               std::vector<double> v{3, 4}, d_v(2);\n fit::Weights<2> w{{5, 6}}, d_w{};\n double a = 0, b = 0;\n\
               loss_grad(v, w, fit::Norm::two, &d_v);\n by_weights(v, w, fit::Norm::two, &d_w);\n\
               square_grad(7, &a);\n clad::gradient(square).execute(8, &b);\n\
               std::printf(\"%g %g %g %g %g %g\", d_v[0], d_v[1], d_w.of[0], d_w.of[1], a, b);\n\
               const float x[] = {2, 3}, v_x[] = {1, 10};\n float out[2], v_out[2] = {}, d_x[2] = {};\n\
               squares_jvp(x, 2, out, v_x, v_out);\n std::printf(\", %g %g\", v_out[0], v_out[1]);\n\
               squares_vjp(x, 2, out, d_x, v_out);\n std::printf(\" %g %g\", d_x[0], d_x[1]);\n\
               double c = 3, d_c = 0;\n const double value = grown_value_and_grad(c, &d_c);\n\
               std::vector<double> h_v(2);\n product_hvp(v, {1, 10}, &h_v);\n\
               std::printf(\", %g %g, %g %g %g\", value, d_c, product_jvp(v, {1, 10}), h_v[0], h_v[1]);\n}\n",
        ),
    ]);
    let requests = "--gradient 'fit::Model::loss(v)' --gradient 'by_weights=fit::Model::loss(1)' \
                    --gradient 'square(value)' --gradient 'jvp of squares' --gradient 'vjp of squares' \
                    --gradient 'value_and_grad of grown' --gradient 'jvp of product' --gradient 'hvp of product' \
                    --gradient 'owned(x)'";
    assert_eq!(folder.build_and_run(requests).0, "30 6 9 4 14 16, 4 60 16 360, 9 6, 34 10 1");
    assert_eq!(folder.build_and_run(requests).1, [0, 0]);
    assert!(folder.run(&format!("show by_weights {requests}"), 0).stdout.contains("as by_weights"));
}

#[test]
fn a_definition_that_a_macro_makes_is_found() {
    let folder = Folder::with(&[
        (
            "power.cpp",
            "#define POWER(n) double power##n(double); double power##n(double x) { return x * x; }\nPOWER(2)\n",
        ),
        (
            "main.cpp",
            "#include <stdio.h>\n#include \"gradients.h\"\n\
             int main() { double d = 0; power2_grad(4, &d); printf(\"%g\", d); }\n",
        ),
    ]);
    assert_eq!(folder.build_and_run("--gradient power2").0, "8");
}

#[test]
fn each_request_that_names_no_one_plain_function_is_an_error() {
    let folder = Folder::with(&[
        (
            "a.cpp",
            "double twice(double x) { return x; }\n\
             double over(double x) { return x; }\n\
             template <class T> T generic(T x) { return x; }\n\
             struct Body { double mass(double x) { return x; } };\n\
             namespace inner { double hidden(double x) { return x; } }\n\
             double absent(double x);\n\
             double count(int n) { return n; }\n\
             void fill(double* x) { *x = 1; }\n\
             int sign(double x) { return x > 0; }\n",
        ),
        ("b.cpp", "double twice(double x) { return x; }\nfloat over(float x) { return x; }\n"),
    ]);
    let requests = [
        ("twice", "a.cpp:1:8: error: `twice` is defined more than once"),
        ("over", "b.cpp:2:7: note: another is here"),
        ("generic", "a.cpp:3:22: error: `generic` is a template"),
        ("Body::mass", "a.cpp:4:22: error: `Body::mass` is a member function"),
        ("hidden", "write its full name: `inner::hidden`"),
        ("absent", "a.cpp:6:8: error: `absent` is declared here, but none of the sources defines it"),
        ("count", "no parameter of `count` can have a derivative"),
        ("nowhere", "the function `nowhere`, whose derivative is requested, was not found"),
        ("hvp of fill", "a.cpp:8:6: error: `fill` does not return a floating-point number"),
        ("jvp of sign", "a.cpp:9:5: error: `sign` does not return a floating-point number"),
        ("a=inner::hidden(y)", "`inner::hidden` has no parameter named `y`, in `a=inner::hidden(y)`"),
        ("b=inner::hidden(x, 0)", "the parameter `x` is listed twice"),
    ];
    let options: String = requests.iter().map(|(request, _)| format!(" --gradient '{request}'")).collect();
    let errors = folder.run(&format!("generate{options}"), 1).stderr;
    for (request, error) in requests {
        assert!(errors.contains(error), "{request}:\n{errors}");
    }
    assert!(folder.run("generate --gradient 'twice(x'", 2).stderr.contains("cannot request `twice(x`"));
}

#[test]
fn errors_in_the_defining_source_are_reported_at_their_line() {
    let folder = Folder::with(&[("a.cpp", "#include \"missing.h\"\ndouble f(Real x) { return x; }\n")]);
    let errors = || folder.run("generate --gradient f", 1).stderr;
    assert!(errors().contains("a.cpp:1:10: fatal error: 'missing.h' file not found"));
    folder.write("a.cpp", "double unknown(double);\ndouble f(double x) { return unknown(x); }\n");
    assert!(errors().starts_with("a.cpp:2:29: error:"));
}

#[test]
fn c_code_gets_dense_and_sparse_matrices() {
    let model = "enum { kExtra = 1 };\n\
        void steps(const double* x, int n, float gain, double* r) { for (int i = 0; i < n; ++i) r[i] = gain * x[i] * x[i + 1]; }\n\
        double cubes(const double* x, int n) { double sum = 0; for (int i = 0; i < n; ++i) sum += x[i] * x[i] * x[i]; return sum; }\n";
    let main = r#"#include <stdio.h>
#include <stdlib.h>
#include "gradients.h"
static void print(const double* numbers, int count) { for (int i = 0; i < count; ++i) printf(i + 1 < count ? "%g " : "%g; ", numbers[i]); }
int main(void) {
  double x[] = {1, 2, 3}, r[2], d_x[6], hessian[4] = {0}, values[4], v[] = {1, 10}, gradient[2] = {0}, h_v[2] = {0};
  float d_gain[2];
  gradsmith_pattern pattern;
  steps_jacobian(x, 2, 10, r, d_x, d_gain);
  print(d_x, 6);
  cubes_hessian(x, 2, hessian);
  print(hessian, 4);
  steps_sparse_jacobian_pattern(x, 2, 10, r, &pattern);
  int status = steps_sparse_jacobian(x, 2, 10, r, &pattern, values);
  print(values, pattern.row_starts[2]);
  printf("%g %d %d; ", d_gain[1], status, steps_sparse_jacobian(x, 1, 10, r, &pattern, values) == GRADSMITH_OTHER_SHAPE);
  free(pattern.row_starts);
  free(pattern.column_indices);
  const double value = cubes_value_grad_and_hvp(x, 2, v, gradient, h_v);
  printf("%g %g %g", value, gradient[1], h_v[1]);
  return 0;
}
"#;
    let requests = "--gradient 'jacobian of steps(x[:n + kExtra], gain -> r[:n])' --gradient 'hessian of cubes(x[:n])' \
        --gradient 'sparse_jacobian of steps(0[:n + 1] -> r[:n])' --gradient 'value_grad_and_hvp of cubes(x[:n])'";
    let want = "20 10 0 0 30 20; 6 0 0 12; 20 10 30 20; 6 0 1; 9 12 120";
    // A C source cannot be replaced by a unit.
    for name in ["model.cpp", "model.c"] {
        let folder = Folder::with(&[("main.c", main), (name, model)]);
        folder.run(&format!("build -o program {requests} -- -Wall -Wextra -Werror"), 0);
        assert_eq!(folder.output_of("program"), want, "{name}");
        let errors = folder.run("generate --gradient 'cubes(x[:m])'", 1).stderr;
        assert!(errors.contains("names `m`, which is no integer parameter"), "{errors}");
    }
}
