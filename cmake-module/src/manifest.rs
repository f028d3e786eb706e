//! What `add_gradients()` says of one target in one configuration: lines of a word and a value.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;

#[derive(Default)]
pub(crate) struct Manifest {
    pub database: PathBuf,
    pub out: PathBuf,
    pub choices: Choices,
    /// The step's own, then each that it may link and that has gradients too.
    pub targets: Vec<Target>,
    /// The build tool does not notice that one is missing.
    pub are_byproducts_untracked: bool,
    links: Vec<(String, String)>,
    shared: Vec<String>,
}

/// The arguments of `add_gradients()`.
#[derive(Default, PartialEq)]
pub(crate) struct Choices {
    pub gradients: Vec<String>,
    pub exact_order: bool,
    pub numerical_fallback: bool,
}

#[derive(Default)]
pub(crate) struct Target {
    pub name: String,
    /// They tell its commands from those of other targets and configurations.
    pub objects: Vec<PathBuf>,
    /// Each source that it compiles a unit in place of, with that unit.
    pub swapped: Vec<(PathBuf, PathBuf)>,
    /// The step's units for this target's other sources: one in C++, and maybe one in CUDA.
    pub detached: Vec<PathBuf>,
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = fs::read_to_string(path).map_err(Error::io("read", path))?;
        Self::parse(&text).ok_or_else(|| {
            Error::new(format!(
                "{} was written by the CMake package of another version of gradsmith",
                path.display()
            ))
            .help(r#"configure again with -DGradsmith_DIR="$(gradsmith cmake-dir)""#)
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let mut manifest = Self::default();
        for line in text.strip_prefix("format 1\n")?.lines() {
            let target = manifest.targets.last_mut();
            match line.split_once(' ')? {
                ("database", path) => manifest.database = path.into(),
                ("out", path) => manifest.out = path.into(),
                ("gradient", request) => manifest.choices.gradients.push(request.into()),
                ("switch", "EXACT_ORDER") => manifest.choices.exact_order = true,
                ("switch", "NUMERICAL_FALLBACK") => manifest.choices.numerical_fallback = true,
                ("byproducts", "untracked") => manifest.are_byproducts_untracked = true,
                ("link", pair) => {
                    manifest.links.push(pair.split_once(' ').map(|(a, b)| (a.into(), b.into()))?)
                }
                ("shared", name) => manifest.shared.push(name.into()),
                ("target", name) => manifest.targets.push(Target { name: name.into(), ..Target::default() }),
                ("object", path) => target?.objects.push(path.into()),
                ("source", path) => target?.swapped.push((path.into(), PathBuf::new())),
                ("unit", path) => target?.swapped.last_mut()?.1 = path.into(),
                ("detached", path) => target?.detached.push(path.into()),
                _ => return None,
            }
        }
        (!manifest.targets.is_empty()).then_some(manifest)
    }

    pub fn own(&self) -> &Target {
        &self.targets[0]
    }

    /// The one that declares the plain functions.
    pub fn header(&self) -> String {
        format!("{}_gradients.h", self.own().name)
    }

    /// The step's own target, and those that it links in this configuration.
    pub fn linked(&self) -> impl Iterator<Item = &Target> {
        let reached = self.reached(|_| true);
        self.targets.iter().filter(move |target| reached.contains(&target.name))
    }

    /// Whether its code gets to the step's own target only as part of a shared library.
    pub fn is_behind_shared_library(&self, target: &Target) -> bool {
        !self.reached(|library| !self.shared.contains(library)).contains(&target.name)
    }

    fn reached(&self, may_enter: impl Fn(&String) -> bool) -> BTreeSet<&String> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![&self.own().name]);
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                let links = self.links.iter().filter(|(from, to)| from == name && may_enter(to));
                pending.extend(links.map(|(_, to)| to));
            }
        }
        reached
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_links_of_this_configuration_count() {
        let text = "format 1\ntarget fit\ntarget fast\ntarget exact\nlink fit glue\nlink glue exact\nlink exact fit\n";
        let manifest = Manifest::parse(text).unwrap();
        assert_eq!(Vec::from_iter(manifest.linked().map(|target| &target.name)), ["fit", "exact"]);
        assert!(Manifest::parse(&text.replace("format 1", "format 2")).is_none());
    }

    #[test]
    fn a_damaged_manifest_is_refused_or_has_its_own_target() {
        let text = b"format 1\nout o\ntarget a\nsource s\nunit u\nobject o\ntarget b\ndetached d\nlink a b\nshared b\n";
        gradsmith_fuzz::each_round(|random| {
            if let Some(manifest) =
                Manifest::parse(&String::from_utf8_lossy(&gradsmith_fuzz::damaged(random, text)))
            {
                assert!(manifest.linked().count() > 0 && !manifest.is_behind_shared_library(manifest.own()));
            }
        });
    }
}
