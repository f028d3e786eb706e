//! `[package.metadata.gradsmith]`.

use std::path::{Path, PathBuf};

use cargo_metadata::MetadataCommand;
use gradsmith_project::{Options, Tuning};
use serde::Deserialize;

use crate::{Error, headers};

/// Paths start at the package's folder.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Table {
    pub files: Vec<PathBuf>,
    pub includes: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub flags: Vec<String>,
    pub cuda_flags: Vec<String>,
    pub std: Option<String>,
    pub gradients: Vec<String>,
    pub header: Option<String>,
    pub exact_order: bool,
    pub numerical_fallback: bool,
}

/// A Cargo workspace, for the `gradsmith` command.
#[doc(hidden)]
pub struct Workspace {
    pub root: PathBuf,
    pub target_dir: PathBuf,
    pub packages: Vec<Package>,
}

#[doc(hidden)]
pub struct Package {
    pub name: String,
    pub manifest: PathBuf,
    table: Option<serde_json::Value>,
}

impl Workspace {
    /// It resolves no dependencies, so it needs no network, takes no lock and writes nothing.
    pub fn of(manifest: &Path) -> Result<Self, Error> {
        let metadata = MetadataCommand::new()
            .manifest_path(manifest)
            .no_deps()
            .other_options(["--offline".into()])
            .exec()?;
        let package = |package: cargo_metadata::Package| Package {
            name: package.name.into_inner(),
            manifest: package.manifest_path.into(),
            table: package.metadata.get("gradsmith").cloned(),
        };
        Ok(Self {
            root: metadata.workspace_root.into(),
            target_dir: metadata.target_directory.into(),
            packages: metadata.packages.into_iter().map(package).collect(),
        })
    }
}

impl Package {
    pub fn uses_gradsmith(&self) -> bool {
        self.table.is_some()
    }

    pub(crate) fn table(&self) -> Result<Table, Error> {
        let fault = |problem: String| Error::Metadata { manifest: self.manifest.clone(), problem };
        let table = self.table.as_ref().filter(|table| table.is_object());
        Table::deserialize(table.ok_or_else(|| fault("there is no such table".into()))?)
            .map_err(|cause| fault(cause.to_string()))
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
            return Err(Error::Metadata {
                manifest: self.manifest.clone(),
                problem: "it has no `files`".into(),
            });
        }
        let includes = includes.iter().map(|folder| format!("-I{}", locate(folder).display()));
        let defines = defines.iter().map(|definition| format!("-D{definition}"));
        Ok(Options {
            paths: headers::as_sources(&Vec::from_iter(files.iter().map(locate)), &out.join("headers"))?,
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
