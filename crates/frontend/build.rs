//! Builds the exporter against an installed Clang, for `src/exporter.rs` to embed.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io, panic};

const LLVM_CONFIG_VARIABLE: &str = "GRADSMITH_LLVM_CONFIG";
const TESTED_VERSION: u32 = 19;
const OLDEST_VERSION: u32 = 16;
/// Where the search for `llvm-config-N` starts; well ahead of LLVM's releases.
const NEWEST_VERSION: u32 = 40;
const IS_PACKAGED: bool = cfg!(feature = "packaged");

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=exporter");
    println!("cargo::rerun-if-changed=stand_ins");
    println!("cargo::rerun-if-env-changed={LLVM_CONFIG_VARIABLE}");

    let clang = match check_build_tools().and_then(|()| find_clang()) {
        Ok(clang) => clang,
        Err(problem) => {
            for line in [problem, how_to_install()].join("\n").lines() {
                println!("cargo::error={line}");
            }
            // Cargo fails the build on the lines above. A failing status would bury them in a dump.
            return ExitCode::SUCCESS;
        }
    };

    // The `cmake` crate reports a failed build by panicking.
    panic::set_hook(Box::new(|_| {}));
    let Ok(exporter) = panic::catch_unwind(|| build_exporter(&clang)) else {
        eprintln!("The exporter did not build against Clang {}; the cause is above.", clang.version);
        eprintln!("{}", how_to_install());
        return ExitCode::FAILURE;
    };
    if let Err(problem) = prepare_stand_ins(&exporter, &clang) {
        eprintln!("The stand-ins could not be prepared: {problem}");
        return ExitCode::FAILURE;
    }
    println!("cargo::rustc-env=GRADSMITH_EXPORTER={}", exporter.display());
    println!("cargo::rustc-env=GRADSMITH_CLANG_VERSION={}", clang.version);
    println!("cargo::rustc-env=GRADSMITH_CLANG_RESOURCE_DIR={}", clang.resource_dir);
    ExitCode::SUCCESS
}

fn how_to_install() -> String {
    let n = TESTED_VERSION;
    format!(
        "Building gradsmith needs Clang's libraries and headers ({OLDEST_VERSION} or later), \
         CMake and a C++ compiler.\n\
         Debian, Ubuntu: sudo apt-get install clang-{n} libclang-{n}-dev llvm-{n}-dev cmake g++\n\
         Fedora: sudo dnf install clang clang-devel llvm-devel cmake gcc-c++\n\
         macOS: brew install llvm cmake\n\
         To choose a Clang, set {LLVM_CONFIG_VARIABLE} to its llvm-config."
    )
}

fn check_build_tools() -> Result<(), String> {
    let cmake = env::var_os("CMAKE").unwrap_or_else(|| "cmake".into());
    which::which(&cmake).map_err(|_| format!("CMake (`{}`) was not found.", cmake.display()))?;
    let compiler = cc::Build::new()
        .cpp(true)
        .cargo_metadata(false)
        .cargo_warnings(false)
        .try_get_compiler()
        .map_err(|error| format!("No C++ compiler was found: {error}"))?;
    which::which(compiler.path())
        .map_err(|_| format!("The C++ compiler `{}` was not found.", compiler.path().display()))?;
    Ok(())
}

struct Clang {
    version: String,
    include_dir: PathBuf,
    library_dir: PathBuf,
    clang_library: PathBuf,
    llvm_library: String,
    resource_dir: String,
    has_rtti: String,
    has_assertions: String,
}

/// The first complete installation, or what is wrong with each one found.
fn find_clang() -> Result<Clang, String> {
    if let Some(chosen) = env::var_os(LLVM_CONFIG_VARIABLE).filter(|value| !value.is_empty()) {
        return inspect(Path::new(&chosen)).map_err(|problem| format!("{LLVM_CONFIG_VARIABLE}: {problem}"));
    }
    let mut problems = Vec::new();
    for llvm_config in llvm_config_names().filter_map(|name| which::which(name).ok()) {
        match inspect(&llvm_config) {
            Ok(clang) => return Ok(clang),
            Err(problem) => problems.push(problem),
        }
    }
    Err(if problems.is_empty() { "llvm-config was not found.".to_owned() } else { problems.join("\n") })
}

fn llvm_config_names() -> impl Iterator<Item = String> {
    let others = (OLDEST_VERSION..=NEWEST_VERSION).rev().filter(|&version| version != TESTED_VERSION);
    let versioned =
        [TESTED_VERSION].into_iter().chain(others).map(|version| format!("llvm-config-{version}"));
    let homebrew = ["/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"]
        .map(|prefix| format!("{prefix}/opt/llvm/bin/llvm-config"));
    versioned.chain(["llvm-config".to_owned()]).chain(homebrew)
}

fn inspect(llvm_config: &Path) -> Result<Clang, String> {
    let version = ask(llvm_config, &["--version"])?;
    let but = |problem: &str| format!("{} is LLVM {version}, but {problem}.", llvm_config.display());
    let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    if major.is_none_or(|major| major < OLDEST_VERSION) {
        return Err(but(&format!("{OLDEST_VERSION} or later is needed")));
    }

    let include_dir = PathBuf::from(ask(llvm_config, &["--includedir"])?);
    for (project, header) in [("LLVM", "llvm/Support/JSON.h"), ("Clang", "clang/AST/ASTContext.h")] {
        if !include_dir.join(header).exists() {
            return Err(but(&format!("{project}'s headers are not in {}", include_dir.display())));
        }
    }
    let library_dir = PathBuf::from(ask(llvm_config, &["--libdir"])?);
    let clang_library = find_clang_library(&library_dir)
        .ok_or_else(|| but(&format!("libclang-cpp is not in {}", library_dir.display())))?;
    let driver = Path::new(&ask(llvm_config, &["--bindir"])?).join("clang");

    Ok(Clang {
        llvm_library: ask(llvm_config, &["--link-shared", "--libfiles"]).map_err(|problem| but(&problem))?,
        resource_dir: ask(&driver, &["-print-resource-dir"]).map_err(|problem| but(&problem))?,
        has_rtti: ask(llvm_config, &["--has-rtti"])?,
        has_assertions: ask(llvm_config, &["--assertion-mode"])?,
        version,
        include_dir,
        library_dir,
        clang_library,
    })
}

/// Debian ships the unversioned `libclang-cpp.so` in a package of its own, so any suffix will do.
fn find_clang_library(library_dir: &Path) -> Option<PathBuf> {
    let entries = fs::read_dir(library_dir).ok()?.flatten();
    let libraries = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("libclang-cpp."));
    libraries.map(|entry| entry.path()).filter(|path| path.exists()).min()
}

fn ask(program: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .map_err(|error| format!("{} cannot be run: {error}", program.display()))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(format!("`{} {}` failed: {}", program.display(), arguments.join(" "), complaint.trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Lists the headers for embedding. Those for BLAS and LAPACK are exported once and for all, as they serve C too.
fn prepare_stand_ins(exporter: &Path, clang: &Clang) -> Result<(), Box<dyn Error>> {
    let (folder, out) = (fs::canonicalize("stand_ins")?, PathBuf::from(env::var("OUT_DIR")?));
    let mut paths = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    let entry =
        |path: &PathBuf| format!("({:?}, include_str!({path:?})),", path.file_name().unwrap_or_default());
    fs::write(out.join("stand_ins.rs"), format!("&[{}]", paths.iter().map(entry).collect::<String>()))?;

    let folder = format!("--stand-ins={}", folder.display());
    let flags = ["-resource-dir", &clang.resource_dir, "-xc++", "-std=c++14", "-nostdinc", "-w"];
    let tree = ask(exporter, &[&[&folder, "--", "/gradsmith/stand_ins/libraries.h"], &flags[..]].concat())?;
    Ok(fs::write(out.join("libraries.json"), tree)?)
}

fn build_exporter(clang: &Clang) -> PathBuf {
    // For another compiler, CMake would drop its cache itself, and the definitions below with it.
    _ = fs::remove_file(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("build/CMakeCache.txt"));
    cmake::Config::new("exporter")
        .profile("Release")
        .define("LLVM_INCLUDE_DIR", &clang.include_dir)
        .define("LLVM_LIBRARY_DIR", &clang.library_dir)
        .define("LLVM_LIBRARY", &clang.llvm_library)
        .define("LLVM_HAS_RTTI", &clang.has_rtti)
        .define("LLVM_HAS_ASSERTIONS", &clang.has_assertions)
        .define("CLANG_LIBRARY", &clang.clang_library)
        .define("SELF_CONTAINED", IS_PACKAGED.to_string())
        .build()
        .join("bin/gradsmith-exporter")
}
