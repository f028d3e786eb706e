//! Tries each tool that gradsmith needs.

use std::fs;
use std::path::Path;

use gradsmith_diagnostics::Error;
use gradsmith_frontend::{CLANG_VERSION, Order};
use gradsmith_toolchain::{Compiler, Flags, Language, Scratch, Toolchain};

use crate::output::OutputFolder;

#[derive(Debug)]
pub struct Check {
    pub subject: &'static str,
    pub finding: Finding,
}

#[derive(Debug)]
pub enum Finding {
    /// Says what was found.
    Works(String),
    /// Only some projects need it.
    Lacking(Error),
    /// Every project needs it.
    Broken(Error),
}

pub fn check_installation() -> Result<Vec<Check>, Error> {
    let no_flags = Flags::new(&[])?;
    let needed = |subject, result: Result<_, _>| Check {
        subject,
        finding: result.map_or_else(Finding::Broken, Finding::Works),
    };
    let mut checks = vec![
        needed("Clang", check_exporter()),
        needed("C++ compiler", check_compiler(Language::Cxx, &no_flags)),
    ];
    if checks.iter().all(|check| matches!(check.finding, Finding::Works(_))) {
        checks.push(needed("C++ headers", check_headers(&Compiler::find(Language::Cxx, &no_flags)?)));
    }
    let c_compiler = check_compiler(Language::C, &no_flags).map_or_else(Finding::Lacking, Finding::Works);
    checks.push(Check { subject: "C compiler (for .c files)", finding: c_compiler });
    let nvcc = check_nvcc(&no_flags).map_or_else(Finding::Lacking, Finding::Works);
    checks.push(Check { subject: "nvcc (for .cu files)", finding: nvcc });
    Ok(checks)
}

fn check_exporter() -> Result<String, Error> {
    let scratch = Scratch::new()?;
    let source = scratch.path().join("check.cpp");
    write(&source, "#include <stddef.h>\n")?;
    scratch.export(&source, Order::default())?;
    Ok(format!("{CLANG_VERSION}, and the exporter runs"))
}

fn check_compiler(language: Language, flags: &Flags) -> Result<String, Error> {
    let compiler = Compiler::find(language, flags)?;
    Ok(format!("`{compiler}` is {}", compiler.version()?))
}

fn check_nvcc(flags: &Flags) -> Result<String, Error> {
    let compiler = Compiler::find(Language::Cuda, flags)?;
    check_headers(&compiler)?;
    let version = compiler.nvcc.expect("nvcc compiles CUDA").version()?;
    Ok(format!("{version}, and Clang parses its headers"))
}

/// A compiler much newer than our Clang may have a standard library that Clang cannot parse.
fn check_headers(compiler: &Compiler) -> Result<String, Error> {
    let scratch = Scratch::new()?;
    let (toolchain, folder) = (Toolchain::probe(compiler, &scratch)?, OutputFolder::at(scratch.path()));
    folder.write_headers()?;
    let source = scratch.path().join("check.cpp");
    write(&source, "#include \"clad/Differentiator/Differentiator.h\"\n")?;
    let flags = toolchain.clang_arguments(compiler, &folder.include_dir());
    scratch.export(&source, Order { flags: &flags, ..Order::default() })?;
    Ok(format!(
        "Clang parses the compiler's standard library, as {} for {}",
        toolchain.profile.standard, toolchain.profile.target
    ))
}

fn write(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(Error::io("write", path))
}
