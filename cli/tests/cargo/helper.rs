//! `gradsmith_build` in a build script.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::cuda::nvcc;
use crate::sample::{Sample, output_of};
use crate::support::{CLANG, run};

#[test]
fn the_sample_is_right_after_each_edit() {
    let sample = Sample::copy("minimise", "edited");
    assert_eq!(sample.output(), "slope (242, -60), lowest point (1.0000, 1.0000)\nbend (442, -80)");
    sample.assert_fresh();
    let written = run(Command::new("find")
        .args([".", "-type", "f", "-newer", "Cargo.lock"])
        .current_dir(&sample.folder));
    assert_eq!(written.unwrap(), "");

    sample.edit("cpp/valley.h", "kShift = 0", "kShift = 0.5");
    assert_eq!(sample.output(), "slope (241, -60), lowest point (1.5000, 2.2500)\nbend (442, -80)");
    sample.edit("cpp/square.c", "x * x", "2 * x * x");
    assert_eq!(sample.output(), "slope (482, -120), lowest point (1.5000, 2.2500)\nbend (884, -160)");
    sample.edit("Cargo.toml", "STEEPNESS=10", "STEEPNESS=1");
    assert_eq!(sample.output(), "slope (50, -12), lowest point (1.5000, 2.2500)\nbend (92, -16)");

    sample.edit("cpp/square.c", "2 * x * x", "unknown(x)");
    sample.edit("cpp/square.c", "double square", "double unknown(double);\ndouble square");
    assert!(sample.errors().contains("cpp/square.c:2:34: error: "));
    sample.edit("Cargo.toml", "std =", "numerical-fallback = true\nstd =");
    let log = sample.cargo(&["build"]).output().unwrap();
    assert!(
        log.status.success() && String::from_utf8_lossy(&log.stderr).contains("square.c:2:34: warning: ")
    );
    sample.edit("cpp/square.c", "unknown(x)", "x * x");
    sample.edit("cpp/valley.h", "double x, y;", "double y, x;");
    assert_eq!(sample.output(), "slope (25, -6), lowest point (1.5000, 2.2500)\nbend (46, -8)");
    sample.assert_fresh();

    sample.edit("Cargo.toml", "gradients =", "gradient =");
    assert!(sample.errors().contains("unknown field `gradient`"));
}

#[test]
fn rust_passes_each_kind_of_parameter() {
    let sample = Sample::copy("minimise", "types");
    sample.write(
        "my include/types.hpp",
        "#pragma once\n#include <cstddef>\n#include <vector>\n\
         enum class Mode : short { off, on };\n\
         namespace a { struct alignas(16) Pair { float type, self; }; }\n\
         namespace b { struct Pair { char tag; double of[2]; a::Pair inner; const Pair* next; bool on; }; }\n\
         inline double mixed(a::Pair p, const b::Pair& q, const double (*rows)[2], std::size_t n, Mode mode,\n\
                             void (*report)(int), float in) {\n\
           (void)report;\n\
           return mode == Mode::on && q.on ? p.type * q.of[1] * rows[n][0] + q.inner.self * in * SCALE : 0;\n}\n\
         inline double first(const std::vector<double>& v) { return v[0]; }\n",
    );
    sample.write(
        "cpp/calls.cpp",
        "#include \"api.h\"\n#include \"types.hpp\"\n#include \"clad/Differentiator/Differentiator.h\"\n\
         static double cube(double x) { return x * x * x; }\n\
         extern \"C\" double from_cxx() {\n\
           std::vector<double> v{1}, d_v{0};\n first_grad(v, &d_v);\n\
           return d_v[0] + clad::differentiate(cube, \"x\").execute(2);\n}\n",
    );
    sample.write(
        "build.rs",
        r#"fn main() {
            gradsmith_build::Build::new()
                .files(["my include/types.hpp", "cpp/calls.cpp"]).include("my include").define("SCALE", "2")
                .gradient("mixed", &[]).gradient_named("by_input", "mixed", &["in"]).gradient("first", &["v"])
                .request("along=jvp of mixed(p, in)").request("vjp of mixed(in)").request("sparse_jacobian of mixed(in)")
                .header("api.h").compile("types");
        }"#,
    );
    sample.write("src/lib.rs", r#"include!(concat!(env!("OUT_DIR"), "/types.rs"));"#);
    sample.write(
        "examples/types.rs",
        r#"use types::*;
        unsafe extern "C" { safe fn from_cxx() -> f64; }
        fn main() {
            let p = Pair { r#type: 2.0, self_: 0.0 };
            let q = b_Pair { of: [0.0, 3.0], inner: Pair { r#type: 0.0, self_: 7.0 }, on: true, ..Default::default() };
            let (rows, mut d_rows) = ([[0.0, 0.0], [5.0, 0.0]], [[0.0; 2]; 2]);
            let (mut d_p, mut d_q, mut d_in) = (Pair::default(), b_Pair::default(), 0.0);
            unsafe {
                mixed_grad(p, &q, rows.as_ptr(), 1usize, 1i16, None, 4.0, &mut d_p, &mut d_q, d_rows.as_mut_ptr(), &mut d_in);
                by_input(p, &q, rows.as_ptr(), 1, 1, None, 4.0, &mut d_in);
            }
            let (v_p, mut weighted) = (Pair { r#type: 1.0, self_: 0.0 }, 0.0);
            let slope: f64 = unsafe { along(p, &q, rows.as_ptr(), 1, 1, None, 4.0, v_p, 10f32) };
            let value: f64 = unsafe { mixed_vjp(p, &q, rows.as_ptr(), 1, 1, None, 4.0, &mut weighted, 3f64) };
            let (mut pattern, mut entry) = (gradsmith_pattern::default(), 0f32);
            unsafe {
                mixed_sparse_jacobian_pattern(p, &q, rows.as_ptr(), 1, 1, None, 4.0, &mut pattern);
                let status = mixed_sparse_jacobian(p, &q, rows.as_ptr(), 1, 1, None, 4.0, &pattern, &mut entry);
                assert_eq!((status, pattern.rows, pattern.columns, 3.0 * entry), (0, 1, 1, weighted));
                pattern.free();
            }
            print!("{slope} {value} {weighted}, ");
            println!("{} {} {} {} {} {}", d_p.r#type, d_q.of[1], d_rows[1][0], d_q.inner.self_, d_in, from_cxx());
        }"#,
    );
    assert_eq!(sample.output(), "155 86 42, 15 10 6 8 28 13");
    sample.assert_fresh();

    // A new header beside the source hides the one in the include folder.
    sample.write("cpp/unrelated.txt", "");
    sample.assert_fresh();
    sample.write("cpp/types.hpp", "#error it is hidden\n");
    assert!(sample.errors().contains("it is hidden"));
}

#[test]
fn the_users_own_cc_build_keeps_its_compiler_and_flags() {
    let sample = Sample::copy("minimise", "own");
    sample.write("cpp/unrelated.cpp", "#define NAME \"hidden.h\"\n#include NAME\n");
    sample.write("cpp/hidden.h", "");
    sample.write(
        "build.rs",
        &format!(
            r#"fn main() {{
                let mut own = gradsmith_build::cc::Build::new();
                own.cpp(true).compiler("{CLANG}").std("c++17").define("STEEPNESS", "(__clang_major__ > 0 ? 1 : 10)");
                own.files(["cpp/valley.cpp", "cpp/square.c", "cpp/unrelated.cpp"]);
                gradsmith_build::Build::from(own)
                    .gradient("valley::height", &["at"]).request("hvp of valley::height(at)").compile("valley");
            }}"#
        ),
    );
    assert_eq!(sample.output(), "slope (26, -6), lowest point (1.0000, 1.0000)\nbend (46, -8)");

    let messages = run(&mut sample.cargo(&["build", "--message-format=json"])).unwrap();
    let mut messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let script = messages.rfind(|message| message["reason"] == "build-script-executed").unwrap();
    let out_dir = script["out_dir"].as_str().unwrap();
    let printed = fs::read_to_string(format!("{out_dir}/../output")).unwrap();
    let watched: Vec<&str> =
        printed.lines().filter_map(|line| line.strip_prefix("cargo::rerun-if-changed=")).collect();
    for file in ["/cpp/valley.cpp", "/cpp/valley.h", "/cpp/square.c", "/cpp/hidden.h", "/include/stdlib.h"] {
        assert!(watched.iter().any(|path| path.ends_with(file)), "{file}: {printed}");
    }
    assert!(watched.iter().all(|path| fs::exists(path).unwrap()), "{printed}");
    let ours: Vec<_> = watched.iter().filter_map(|path| path.strip_prefix(out_dir)).collect();
    assert_eq!(ours, ["/gradsmith-valley/absent"]);

    sample.write("cpp/hidden.h", "int broken = ;\n");
    assert!(sample.errors().contains("hidden.h:1:14: error: expected expression"));
}

#[test]
fn flags_in_cxx_reach_the_derivative() {
    let sample = Sample::copy("minimise", "flagged");
    sample.edit("cpp/valley.h", "kShift = 0", "kShift =\n#ifdef SHIFTED\n0.5 +\n#endif\n0");
    assert_eq!(
        output_of(sample.example().env("CXX", "g++ -DSHIFTED")),
        "slope (241, -60), lowest point (1.5000, 2.2500)\nbend (442, -80)"
    );
}

#[test]
fn flags_for_depfiles_do_not_make_each_build_run_the_script() {
    let sample = Sample::copy("minimise", "phony");
    let build =
        || sample.cargo(&["build", "--verbose"]).env("CXXFLAGS", "-MMD -MP -MT own").output().unwrap();
    assert!(build().status.success());
    let log = String::from_utf8(build().stderr).unwrap();
    assert!(log.contains("Finished") && !log.contains("Dirty"), "{log}");
}

#[test]
fn cuda_sources_are_compiled_with_nvcc() {
    let nvcc = nvcc();
    let sample = Sample::copy("minimise", "cuda");
    sample.write(
        "cpp/square.cu",
        "extern \"C\" __host__ __device__ double square(double x) { return x * x; }\n",
    );
    sample.edit("Cargo.toml", "cpp/square.c\"]", "cpp/square.cu\"]\ncuda-flags = [\"-arch=sm_80\"]");
    let home = nvcc.with_file_name("..");
    let output = output_of(sample.example().env_remove("NVCC").env("CUDA_HOME", home));
    assert_eq!(output, "slope (242, -60), lowest point (1.0000, 1.0000)\nbend (442, -80)");

    fs::rename(sample.folder.join("cpp/valley.cpp"), sample.folder.join("cpp/valley.cu")).unwrap();
    sample.write(
        "build.rs",
        r#"fn main() {
            let mut own = gradsmith_build::cc::Build::new();
            own.cuda(true).flag("-arch=sm_80").define("STEEPNESS", "1").files(["cpp/valley.cu", "cpp/square.cu"]);
            gradsmith_build::Build::from(own)
                    .gradient("valley::height", &["at"]).request("hvp of valley::height(at)").compile("valley");
        }"#,
    );
    assert_eq!(
        output_of(sample.example().env("NVCC", nvcc)),
        "slope (26, -6), lowest point (1.0000, 1.0000)\nbend (46, -8)"
    );
}

#[test]
fn a_crate_that_uses_the_cmake_crate_is_right_after_each_edit() {
    let sample = Sample::copy("with-cmake", "chain");
    assert_eq!(sample.output(), "[2.0, 4.0, -6.0]");
    sample.assert_fresh();
    sample.edit("cpp/spring.h", "kRestLength = 1", "kRestLength = 3");
    assert_eq!(sample.output(), "[-2.0, 4.0, -2.0]");
    sample.edit("cpp/CMakeLists.txt", "STIFFNESS=2", "STIFFNESS=5");
    assert_eq!(sample.output(), "[-5.0, 10.0, -5.0]");

    sample.edit("cpp/CMakeLists.txt", "(positions)", "(places)");
    assert!(
        sample.errors().contains("cpp/chain.cpp:5:8: error: `chain_energy` has no parameter named `places`")
    );
    sample.edit("cpp/chain.cpp", "positions", "places");
    assert_eq!(sample.output(), "[-5.0, 10.0, -5.0]");
    sample.assert_fresh();
}
