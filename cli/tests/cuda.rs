//! `.cu` sources through `gradsmith build` and the real nvcc. Kernels run on a stand-in, so no GPU is needed.

#[path = "support/cuda.rs"]
mod cuda;
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda::nvcc;
use serde_json::{Value, json};
use support::{CLANG, GCC, GRADSMITH, in_repository, run};
use tempfile::TempDir;

const MACROS: [&str; 2] = ["-DWEIGHT=fmax(1,2)", r#"-DLABEL="a, $b\\n""#];

fn gradsmith(folder: &Path) -> Command {
    let mut command = Command::new(GRADSMITH);
    command.current_dir(folder).env_remove("NVCC").env_remove("CUDA_HOME");
    command
}

fn precompiled() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("precompiled")
}

fn copy_of_fixture() -> TempDir {
    let folder = TempDir::with_prefix("with space").unwrap();
    fs::create_dir(folder.path().join("my include")).unwrap();
    for (from, to) in [
        ("cuda/host_code.cu", "host_code.cu"),
        ("cuda/softened.cpp", "softened.cpp"),
        ("cases/check.hpp", "my include/check.hpp"),
    ] {
        fs::copy(in_repository("fixtures").join(from), folder.path().join(to)).unwrap();
    }
    folder
}

/// Builds without a warning, runs the program's own checks, and returns how many files were compiled.
fn build_and_check(build: &mut Command, folder: &Path) -> u64 {
    let output = build.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    assert_eq!(run(&mut Command::new(folder.join("program"))).unwrap(), "compared 5, failed 0\n");
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["compiled"].as_u64().unwrap()
}

#[test]
fn the_host_compiler_shares_one_list_of_flags_with_nvcc() {
    let nvcc = nvcc();
    let folder = copy_of_fixture();
    let mut build = gradsmith(folder.path());
    build.env("NVCC", nvcc).env("CXX", GCC).args(["build", "--json", "-o", "program", "--", "-Imy include"]);
    build.args("-std=gnu++17 -O1 -Wall -Wextra -Werror -pedantic -fPIC -pthread -lm -Wl,-z,now".split(' '));
    build.args(["-arch", "sm_80", "-rdc=true", "--extended-lambda", "-lineinfo"]).args(MACROS);
    assert_eq!(build_and_check(&mut build, folder.path()), 2);
    assert!(folder.path().join("gradsmith-out/host_code.grad.cu").exists());
    assert_eq!(build_and_check(&mut build, folder.path()), 0);
}

#[test]
fn nvccs_own_commands_are_read_from_a_compilation_database_with_nvcc() {
    let nvcc = nvcc();
    let folder = copy_of_fixture();
    let directory = folder.path().join("build");
    fs::create_dir(&directory).unwrap();
    fs::write(directory.join("includes.rsp"), r#"-isystem="../my include""#).unwrap();
    let options = r#"--options-file includes.rsp --generate-code=arch=compute_80,code=[sm_80] -std c++17
        '-DTWO=2,LABEL="1234567"' -Xcompiler=-fPIC,-DWEIGHT=TWO -MD -MF a.d -dc ../host_code.cu -o a.o"#;
    let command = format!("{} -ccbin {CLANG} {options}", shlex::try_quote(nvcc.to_str().unwrap()).unwrap());
    let database = json!([
        {"directory": directory, "file": "../host_code.cu", "command": command},
        {"directory": directory, "file": "../softened.cpp", "command": format!("{CLANG} -c ../softened.cpp")},
    ]);
    fs::write(directory.join("compile_commands.json"), database.to_string()).unwrap();
    let mut build = gradsmith(folder.path());
    build.env_remove("CXX").args(["build", "--json", "-p", "build", "-o", "program"]);
    assert_eq!(build_and_check(&mut build, folder.path()), 2);
    assert_eq!(build_and_check(&mut build, folder.path()), 0);
}

/// nvcc builds each case for its default architecture, and the stand-in runs it.
fn check_cases(paths: &[PathBuf], nvcc: PathBuf) {
    let mut command = Command::new(in_repository("fixtures/run-cases"));
    command.env("GRADSMITH", GRADSMITH).env("NVCC", nvcc).env("CXX", GCC);
    command.env("GRADSMITH_PRECOMPILED", precompiled()).args(["--cuda", "both", "-v"]).args(paths);
    run(&mut command).unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn two_cases_pass_on_the_stand_in_and_build_with_nvcc() {
    let cases = ["shared_memory_reduction.cu", "host_launches_kernels.cu"];
    check_cases(&cases.map(|case| in_repository("fixtures/cases/cuda").join(case)), nvcc());
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn the_cases_pass_on_the_stand_in_and_build_with_nvcc() {
    let nvcc = nvcc();
    let entries = fs::read_dir(in_repository("fixtures/cases/cuda")).unwrap();
    let cases = entries.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("thrust"));
    check_cases(&Vec::from_iter(cases), nvcc);
}

#[test]
#[ignore = "compiling Thrust takes two minutes"]
fn thrust_and_the_benchmark_pass_on_the_stand_in_and_build_with_nvcc() {
    let nvcc = nvcc();
    check_cases(&["fixtures/cases/cuda/thrust", "fixtures/bench/gpu"].map(in_repository), nvcc);
}

#[test]
fn only_a_project_with_cuda_misses_nvcc() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("main.cpp"), "int main() {}\n").unwrap();
    let mut generate = gradsmith(folder.path());
    run(generate.env("NVCC", "no-such-nvcc").arg("generate")).unwrap();
    fs::write(folder.path().join("gpu.cu"), "").unwrap();
    let failure = run(&mut generate).unwrap_err();
    assert!(failure.contains("CUDA sources need nvcc") && failure.contains("CUDA_HOME"), "{failure}");
}

#[test]
fn the_stand_in_runs_kernels_and_finds_their_faults_with_nvcc() {
    let nvcc = nvcc();
    let folder = TempDir::new().unwrap();
    let program = folder.path().join("program");
    let mut compile = Command::new(in_repository("fixtures/cuda/stand_in/compile"));
    compile.env("NVCC", nvcc).env("CXX", GCC).env("GRADSMITH_PRECOMPILED", precompiled());
    compile.current_dir(in_repository("fixtures")).args(["cuda/stand_in_check.cu", "-std=c++17", "-Icases"]);
    run(compile.arg("-o").arg(&program)).unwrap();
    run(&mut Command::new(&program)).unwrap();
    let race = "ThreadSanitizer: data race";
    for (fault, report) in [
        ("race-in-warp", race),
        ("race-in-block", race),
        ("race-of-blocks", race),
        ("race-with-atomic", race),
        ("race-of-streams", race),
        ("race-with-host", race),
        ("host-memory", "a kernel touches host memory"),
        ("device-memory", "host code touches device memory"),
        ("overrun", "freed or unallocated memory"),
        ("freed", "freed or unallocated memory"),
        ("shared-overrun", "of dynamic shared memory"),
        ("deadlock", "a lane that never comes"),
    ] {
        let failure = run(Command::new(&program).arg(fault)).unwrap_err();
        assert!(failure.contains(report), "{fault}: {failure}");
    }
}
