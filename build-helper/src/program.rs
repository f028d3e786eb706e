//! Finds the `gradsmith` command, or builds it, and hands it tasks.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::{env, io};

use gradsmith_cargo_task::{Reply, Task};
use serde::de::DeserializeOwned;

use crate::{Error, cargo};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
const CHOSEN: &str = "GRADSMITH_EXECUTABLE";

/// Does `finish` with the answer, and then passes the directives on to Cargo.
pub(crate) fn ask<Answer: DeserializeOwned, Finished>(
    task: &Task,
    finish: impl FnOnce(Answer) -> Result<Finished, Error>,
) -> Result<Finished, Error> {
    let program = program()?;
    let output = run_task(program, task).map_err(Error::io("run", program))?;
    let Reply { directives, answer } =
        serde_json::from_slice(&output.stdout).map_err(|_| Error::failure_of(program, &output))?;
    let finished = answer.map_err(Error::Diagnostics).and_then(finish);
    directives.iter().for_each(|directive| println!("{directive}"));
    finished
}

fn run_task(program: &Path, task: &Task) -> io::Result<Output> {
    let (mut command, text) = (Command::new(program), serde_json::to_vec(task)?);
    command.arg("cargo-task").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    // If it has ended already, its output tells why.
    _ = child.stdin.take().expect("it is piped").write_all(&text);
    child.wait_with_output()
}

fn program() -> Result<&'static Path, Error> {
    static FOUND: OnceLock<PathBuf> = OnceLock::new();
    if let Some(found) = FOUND.get() {
        return Ok(found);
    }
    println!("cargo::rerun-if-env-changed={CHOSEN}");
    let found = match installed()? {
        Some(installed) => {
            cargo::rerun_if_changed(&installed);
            installed
        }
        None => build_from_checkout()?,
    };
    Ok(FOUND.get_or_init(|| found))
}

fn installed() -> Result<Option<PathBuf>, Error> {
    let has_our_version = |program: &PathBuf| {
        let said = Command::new(program).arg("--version").output();
        said.is_ok_and(|said| said.stdout.trim_ascii_end() == format!("gradsmith {VERSION}").as_bytes())
    };
    if let Some(chosen) = env::var_os(CHOSEN).filter(|chosen| !chosen.is_empty()).map(PathBuf::from) {
        return if has_our_version(&chosen) { Ok(Some(chosen)) } else { Err(Error::OtherVersion(chosen)) };
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    // A package has this crate in `share/gradsmith/`.
    let packaged =
        Path::new(env!("CARGO_MANIFEST_DIR")).parent().filter(|folder| folder.ends_with("share/gradsmith"));
    let folders =
        packaged.map(|folder| folder.join("../../bin")).into_iter().chain(env::split_paths(&folders));
    Ok(folders.map(|folder| folder.join("gradsmith")).find(has_our_version))
}

/// The crates of one workspace share the result. Cargo's lock on the folder makes them take turns.
fn build_from_checkout() -> Result<PathBuf, Error> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(".");
    if !checkout.join("cli/Cargo.toml").exists() {
        return Err(Error::NotInstalled);
    }
    let (cargo, host, folder) =
        (cargo::path_in("CARGO")?, cargo::path_in("HOST")?, Path::new(env!("OUT_DIR")));
    let mut command = Command::new(&cargo);
    command
        .args(["build", "--locked", "--release", "--quiet", "--package", "gradsmith", "--target"])
        .arg(&host);
    command.arg("--target-dir").arg(folder).current_dir(&checkout);
    let is_cross = cargo::path_in("TARGET")? != host;
    for (name, _) in env::vars_os().filter(|(name, _)| is_for_users_crate(&name.to_string_lossy(), is_cross))
    {
        command.env_remove(name);
    }
    let output = command.output().map_err(Error::io("run", &cargo))?;
    if !output.status.success() {
        return Err(Error::NotBuilt(String::from_utf8_lossy(&output.stderr).trim_end().to_owned()));
    }
    for part in ["Cargo.lock", "cli/src", "cmake-module", "crates"] {
        cargo::rerun_if_changed(&checkout.join(part));
    }
    Ok(folder.join(host).join("release/gradsmith"))
}

fn is_for_users_crate(variable: &str, is_cross: bool) -> bool {
    ["CARGO_CFG_", "CARGO_FEATURE_"].iter().any(|prefix| variable.starts_with(prefix))
        || ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CFLAGS", "CXXFLAGS"]
            .contains(&variable)
        || (is_cross && ["AR", "CC", "CXX", "LDFLAGS", "CMAKE_TOOLCHAIN_FILE"].contains(&variable))
}
