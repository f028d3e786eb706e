//! What a compiler accepts under a real build's flags, gradsmith takes too.

#[path = "support/build.rs"]
mod build;
#[path = "support/cases.rs"]
mod cases;
#[path = "support/cuda.rs"]
mod cuda;
#[path = "support/folder.rs"]
mod folder;
mod support;
#[path = "support/tools.rs"]
mod tools;

use std::process::Command;

use build::build_and_run;
use folder::Folder;
use support::{CLANG, GCC, in_repository, run};

const MAIN: &str = "#include <stdio.h>\n#include \"gradients.h\"\n\
                    int main(void) { double slope = 0; model_grad(3, &slope); printf(\"%g\", slope); }\n";

fn slope_at_3(model: &str, compiler: &str, flags: &str) -> String {
    let folder = Folder::with(&[("model.cpp", model), ("main.c", MAIN)]);
    folder::run(
        folder.gradsmith(&format!("build -o program --gradient model -- {flags}")).env("CXX", compiler),
        0,
    );
    folder.output_of("program")
}

#[test]
fn a_warning_that_is_an_error_only_to_clang_is_none() {
    let model = "struct Pair { double a, b; };\n\
                 double model(double x) { int n = 2; Pair p{n, x}; register double y = x; return p.a * p.b * y; }";
    assert_eq!(slope_at_3(model, GCC, "-std=c++17"), "12");
    assert_eq!(slope_at_3(model, CLANG, "-std=c++17 -Wno-c++11-narrowing -Wno-register"), "12");
}

/// The source itself is clean under these.
#[test]
fn no_warning_comes_from_the_runtime_or_from_generated_code() {
    let for_gcc = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wfloat-equal -Wold-style-cast \
                   -Wuseless-cast -Wcast-qual -Wcast-align=strict -Wdouble-promotion -Wduplicated-branches -Wlogical-op \
                   -Wnull-dereference -Wundef -Weffc++ -Wzero-as-null-pointer-constant -Wredundant-decls -Wformat=2 \
                   -Wmissing-declarations -Wunused-macros -flto";
    let for_clang =
        "-Weverything -Wno-c++98-compat -Wno-c++98-compat-pedantic -Wno-unsafe-buffer-usage -ffast-math";
    for (compiler, flags) in [(GCC, for_gcc), (CLANG, for_clang)] {
        let flags =
            Vec::from_iter(["-std=c++17", "-O2", "-Werror"].into_iter().chain(flags.split_whitespace()));
        let (source, folder) = (in_repository("fixtures/warnings/strict.cpp"), tempfile::tempdir().unwrap());
        build_and_run(&source, folder.path(), compiler, &flags).unwrap_or_else(|failure| panic!("{failure}"));
    }
}

fn check_library(cases: &str, compiler: &str, flags: &[String]) {
    let mut command = cases::run_cases(compiler);
    command.arg(in_repository("fixtures/cases").join(cases));
    command.arg(format!("--flags={}", shlex::try_join(flags.iter().map(String::as_str)).unwrap()));
    run(&mut command).unwrap_or_else(|failure| panic!("{failure}"));
}

fn libcxx() -> Vec<String> {
    let folder = tools::installed("libcxx").display().to_string();
    let flags = ["-stdlib=libc++", "-nostdinc++", "-isystem@/include/c++/v1", "-L@/lib", "-Wl,-rpath,@/lib"];
    flags.map(|flag| flag.replace('@', &folder)).into()
}

const CONTAINERS: &str = "library/containers_of_any_library.cpp";

#[test]
fn containers_in_debug_mode() {
    check_library(CONTAINERS, GCC, &["-D_GLIBCXX_DEBUG".into()]);
}

#[test]
fn containers_with_libcxx() {
    check_library(CONTAINERS, CLANG, &libcxx());
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn a_host_function_with_cuda13() {
    let folder = Folder::with(&[
        ("model.cu", "__host__ __device__ double model(double x) { return x * x + rsqrt(x + 1); }\n"),
        ("main.c", MAIN),
    ]);
    let mut build = folder.gradsmith("build -o program --gradient model -- -arch=sm_80");
    folder::run(build.env("NVCC", tools::installed("cuda13").join("bin/nvcc")), 0);
    assert_eq!(folder.output_of("program"), "5.9375");
}

#[test]
fn a_gradient_keeps_its_kernels_launch_bounds_with_nvcc() {
    let kernel = format!(
        "#include \"clad/Differentiator/Differentiator.h\"\n\
         __global__ void __launch_bounds__(1024) chained(double* out, const double* in) {{\n\
           const int i = blockIdx.x * blockDim.x + threadIdx.x;\n double v = in[i];\n{} out[i] = v;\n}}\n\
         void request() {{ clad::gradient(chained, \"out, in\"); }}\n",
        "v = v * v + in[i];\n".repeat(40)
    );
    let folder = Folder::with(&[("model.cu", &kernel)]);
    folder::run(folder.gradsmith("generate --out out -- -arch=sm_80").env("NVCC", cuda::nvcc()), 0);
    let mut compile = Command::new(cuda::nvcc());
    compile
        .args("-arch=sm_80 -Iout/include -cubin -Xptxas -v out/model.grad.cu".split(' '))
        .current_dir(&folder.0);
    let log = folder::run(&mut compile, 0).stderr;
    let counts = Vec::from_iter(
        log.split("Used ").skip(1).map(|rest| rest.split(' ').next().unwrap().parse::<u32>().unwrap()),
    );
    // A multiprocessor has 65,536 registers.
    assert!(counts.len() >= 2 && counts.iter().all(|&count| count <= 64), "{log}");
}
