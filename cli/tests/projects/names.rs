//! The user's macros and names, against those of the runtime and of generated code.

use crate::folder::Folder;

/// Only `N` means anything, so any other that is expanded is an error.
const MACROS: &str = "#define N 16
#define T ]
#define F ]
#define R ]
#define Args ]
#define min(a, b) ]
#define max(a, b) ]
#define size ]
#define value ]
#define count ]
#define i ]
#define t1 ]
#define Mode ]
#define request ]
";

const SOURCE: &str = r#"#include "clad/Differentiator/Differentiator.h"
#include <careless.h>
namespace mine {
struct Tape { double t2; };
struct Storage {};
struct Request {};
namespace lanes { const double load = 2; }
double tape = 3;
double chain(double a) { return a * a; }
template <class Any> void move(Any&&);
}
using namespace mine;
using namespace std;
using namespace clad;

double model(const double* list_, mine::Tape Tape, double gradsmith, int result_) {
  double std = 0, tape = Tape.t2, lanes = mine::lanes::load;
  for (int k = 0; k < result_; ++k) std += ::std::exp(list_[k]) * lanes;
  while (tape < 10) tape *= gradsmith;
  return std + tape * mine::tape + chain(gradsmith);
}

int main() {
  double zeros[N] = {}, slopes[N] = {}, slope = 0, bend = 0;
  gradient(model, "list_, gradsmith").execute(zeros, mine::Tape{2}, 3, N, slopes, &slope);
  hessian(model, "gradsmith").execute(zeros, mine::Tape{2}, 3, N, &bend);
  printf("%g %g %g", slopes[N - 1], slope, bend);
}
#define chain ]
#define tape ]
#define Tape ]
#define lanes ]
#define std ]
#define gradsmith ]
"#;

#[test]
fn macros_and_using_directives_do_not_reach_generated_code() {
    let folder = Folder::with(&[
        ("model.cpp", &format!("extern \"C\" int printf(const char*, ...);\n{MACROS}{SOURCE}")),
        ("system/careless.h", "#define d_gradsmith ]\n#define requested ]\n"),
    ]);
    let printed = folder.run("build -o program -- -isystem system -Wall -Wextra -DValue=]", 0);
    assert_eq!(printed.stderr, "");
    // The loop makes 2 g², so the rest is 7 g² at g = 3.
    assert_eq!(folder.output_of("program"), "2 42 14");
}
