//! `[package.metadata.gradsmith]`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use gradsmith_cargo_task::Table;
use gradsmith_diagnostics::Error;
use gradsmith_project::{Options, Tuning};
use serde::Deserialize;

use crate::headers::as_sources;

/// A Cargo workspace.
// The crate `cargo_metadata` would bring in `cargo-platform`, which asks every user for a very recent Rust.
#[derive(Deserialize)]
pub struct Workspace {
    #[serde(rename = "workspace_root")]
    pub root: PathBuf,
    #[serde(rename = "target_directory")]
    pub target_dir: PathBuf,
    pub packages: Vec<Package>,
}

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    #[serde(rename = "manifest_path")]
    pub manifest: PathBuf,
    metadata: serde_json::Value,
}

impl Workspace {
    /// It resolves no dependencies, so it needs no network, takes no lock and writes nothing.
    pub fn of(manifest: &Path) -> Result<Self, Error> {
        let unreadable = |cause: &str| Error::new(format!("cannot read the Cargo workspace: {cause}"));
        let cargo = PathBuf::from(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        let output = Command::new(&cargo)
            .args(["metadata", "--format-version=1", "--no-deps", "--offline", "--manifest-path"])
            .arg(manifest)
            .output()
            .map_err(Error::cannot("run", &cargo))?;
        if !output.status.success() {
            return Err(unreadable(String::from_utf8_lossy(&output.stderr).trim()));
        }
        serde_json::from_slice(&output.stdout).map_err(|cause| unreadable(&cause.to_string()))
    }
}

/// That of the package with this name.
pub(crate) fn read_table(manifest: &Path, name: &str) -> Result<Table, Error> {
    let packages = Workspace::of(manifest)?.packages;
    let package = packages.iter().find(|package| package.name == name);
    package.ok_or_else(|| Error::new(format!("{} has no package `{name}`", manifest.display())))?.table()
}

impl Package {
    pub fn uses_gradsmith(&self) -> bool {
        self.metadata.get("gradsmith").is_some()
    }

    fn table(&self) -> Result<Table, Error> {
        let table = self.metadata.get("gradsmith").filter(|table| table.is_object());
        Table::deserialize(table.ok_or_else(|| self.fault("there is no such table"))?)
            .map_err(|cause| self.fault(&cause.to_string()))
    }

    fn fault(&self, problem: &str) -> Error {
        Error::new(format!("[package.metadata.gradsmith] in {}: {problem}", self.manifest.display()))
    }

    /// For a pass that runs in `working_dir`, outside any build script. Sources for headers go in `out`.
    pub fn options(&self, working_dir: &Path, out: &Path) -> Result<Options, Error> {
        let Table {
            files,
            includes,
            defines,
            flags,
            cuda_flags,
            std,
            gradients,
            header,
            exact_order,
            numerical_fallback,
        } = self.table()?;
        let locate = |path: &PathBuf| {
            let whole = self.manifest.with_file_name(path);
            whole.strip_prefix(working_dir).map_or(whole.clone(), |inside| Path::new(".").join(inside))
        };
        if files.is_empty() {
            return Err(self.fault("it has no `files`"));
        }
        let includes = includes.iter().map(|folder| format!("-I{}", locate(folder).display()));
        let defines = defines.iter().map(|definition| format!("-D{definition}"));
        Ok(Options {
            paths: as_sources(&Vec::from_iter(files.iter().map(locate)), &out.join("headers"))?,
            flags: std
                .map(|std| format!("-std={std}"))
                .into_iter()
                .chain(includes)
                .chain(defines)
                .chain(flags)
                .chain(cuda_flags)
                .collect(),
            gradients,
            header,
            numerical_fallback,
            tuning: Tuning { lanes: !exact_order, ..Tuning::default() },
            ..Options::default()
        })
    }
}
