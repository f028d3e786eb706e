//! Requests share the work on a large callee, and their units are those that each would get alone.

use crate::folder::Folder;
use crate::sample::units;

/// Long enough to be cut into pieces. It names a class with no spelling, a global and a callee.
fn model() -> String {
    let step =
        |n| format!("  s.u = std::sin(s.u * t + x[{}]) + kShift;\n  s.v += s.u * s.v / {};\n", n % 4, n + 2);
    format!(
        "#include <cmath>\n\
         extern double kShift;\n\
         void note(int);\n\
         template <class S> inline void relax(S& s, int n) {{ if (n > 0) {{ s.v *= s.u; relax(s, n - 1); }} }}\n\
         inline double model(const double* x, double t, int n) {{\n\
           struct {{ double u, v; }} s{{t, 1}}, other{{1, t}};\n\
           {}\
           for (int i = 0; i < n; ++i) s.v += x[i] * x[i] * s.u;\n\
           other.u = s.v;\n\
           relax(other, n);\n\
           note(n);\n\
           return other.v;\n\
         }}\n",
        (0..400).map(step).collect::<String>()
    )
}

/// Each numbers the model's types and callees in its own way, or makes another of its parameters active.
const USERS: [(&str, &str); 6] = [
    ("return model(x, t, 3);", "gradient(f, \"x, t\")"),
    ("return std::cos(model(x, t * t, 2));", "gradient(f, \"x, t\")"),
    (
        "struct { float a[2]; short b; } w{{1, 2}, 1}; return twice(w.a[w.b] * model(x, t, w.b));",
        "gradient(f, \"x, t\")",
    ),
    ("return t * model(x, 2, 3);", "gradient(f, \"x, t\")"),
    ("return model(x, t, 3);", "gradient(f, \"t\")"),
    ("return model(x, t, 3);", "differentiate(f, \"t\")"),
];

#[test]
fn shared_work_gives_the_units_of_lone_requests() {
    let folder = Folder::with(&[("model.h", &model())]);
    let mut sources = Vec::new();
    for (number, (body, request)) in USERS.into_iter().enumerate() {
        let text = format!(
            "#include \"clad/Differentiator/Differentiator.h\"\n\
             #include \"model.h\"\n\
             static double twice(double v) {{ return v > 9 ? twice(v / 2) : 2 * v; }}\n\
             static double f(const double* x, double t) {{ {body} }}\n\
             void ask{number}() {{ clad::{request}; }}\n"
        );
        sources.push(format!("user{number}.cpp"));
        folder.write(&sources[number], &text);
    }
    let generate = |sources: &str, out: &str| {
        folder.run(&format!("generate {sources} --out {out}"), 0);
        units(&folder, out)
    };
    let together = generate(&format!("-j 1 {}", sources.join(" ")), "together");
    assert_eq!(together.len(), USERS.len());
    assert!(
        together == generate(&format!("-j 6 {}", sources.join(" ")), "at-once"),
        "threads change the units"
    );
    for source in &sources {
        let (name, alone) = generate(source, &format!("only-{source}")).pop_first().expect("it has a unit");
        assert!(together[&name] == alone, "the other requests change the unit of {source}");
    }
}
