//! What `plan` and `watch` work on: what the arguments name, or else the packages of a Cargo workspace.

use std::path::{Path, PathBuf};
use std::{env, fs};

use gradsmith_cargo::{Package, Workspace};
use gradsmith_diagnostics::Error;
use gradsmith_project::{Options, Tuning};

use crate::arguments::{DEFAULT_OUT, Input};

#[derive(Default)]
pub struct Targets {
    /// Each with its output folder.
    pub projects: Vec<(Options, PathBuf)>,
    /// The manifests that they were read from, with their text.
    manifests: Vec<(PathBuf, Option<Vec<u8>>)>,
}

impl Targets {
    pub fn of(input: &Input, out: &Path) -> Result<Self, Error> {
        let in_workspace = input.names_nothing().then(|| Self::in_workspace(input, out)).transpose();
        let in_workspace =
            in_workspace.map_err(|error| error.help("or name the sources on the command line"))?;
        Ok(in_workspace
            .filter(|found| !found.projects.is_empty())
            .unwrap_or_else(|| Self { projects: vec![(input.options(), out.to_owned())], ..Self::default() }))
    }

    fn manifests(&self) -> impl Iterator<Item = &Path> {
        self.manifests.iter().map(|(path, _)| path.as_path())
    }

    pub fn are_outdated(&self) -> bool {
        self.manifests.iter().any(|(path, text)| fs::read(path).ok() != *text)
    }

    /// As Cargo chooses: all packages at the workspace's root, and otherwise the one around the working folder.
    fn in_workspace(input: &Input, out: &Path) -> Result<Self, Error> {
        let here = env::current_dir().unwrap_or_default();
        let Some(nearest) =
            here.ancestors().map(|folder| folder.join("Cargo.toml")).find(|path| path.is_file())
        else {
            return Ok(Self::default());
        };
        let Workspace { root, target_dir, packages } = Workspace::of(&nearest)?;
        let is_chosen = |package: &&Package| package.manifest == nearest || here == root;
        let mut targets = Self::default();
        let manifests = packages.iter().filter(is_chosen).map(|package| package.manifest.clone());
        targets
            .manifests
            .extend(manifests.chain([nearest.clone()]).map(|path| (path.clone(), fs::read(path).ok())));
        let target_dir = target_dir.strip_prefix(&here).unwrap_or(&target_dir);
        let out = if out == Path::new(DEFAULT_OUT) { &target_dir.join("gradsmith") } else { out };
        for package in packages.iter().filter(is_chosen).filter(|package| package.uses_gradsmith()) {
            let (out, given) = (out.join(&package.name), input.options());
            let own = package.options(&here, &out)?;
            let mut options = Options {
                jobs: given.jobs,
                flags: [own.flags, given.flags].concat(),
                header: own.header.or(given.header),
                numerical_fallback: own.numerical_fallback || given.numerical_fallback,
                tuning: Tuning { lanes: own.tuning.lanes && given.tuning.lanes, ..given.tuning },
                ..own
            };
            options.also_read.extend(targets.manifests().map(Path::to_owned).collect::<Vec<_>>());
            targets.projects.push((options, out));
        }
        Ok(targets)
    }
}
