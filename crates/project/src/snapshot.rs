//! What a pass saw on disk, for telling whether another is due.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gradsmith_host::Stamp;
use gradsmith_sources::{Sources, find_sources};

use crate::output::is_unit;

#[derive(Default)]
pub struct Snapshot {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) sources: Sources,
    /// Also of what was looked for in vain.
    pub stamps: Vec<(OsString, Option<Stamp>)>,
    /// A file that was saved during the pass.
    pub changed_meanwhile: Option<PathBuf>,
}

impl Snapshot {
    /// One that is no longer as the pass saw it.
    pub fn changed_file(&self) -> Option<&Path> {
        let since = || self.stamps.iter().find(|(path, stamp)| Stamp::of(path.as_ref()) != *stamp);
        self.changed_meanwhile.as_deref().or_else(|| Some(since()?.0.as_ref()))
    }

    /// The sources came from files with these stamps, and from no search.
    pub fn replace_search(&mut self, stamps: Vec<(OsString, Option<Stamp>)>) {
        self.sources = Sources::default();
        self.stamps.extend(stamps);
    }

    /// Also learns of new folders.
    pub fn is_outdated(&mut self) -> bool {
        if self.changed_file().is_some() {
            return true;
        }
        let now = find_sources(&self.paths, is_unit);
        self.sources.searched = now.searched;
        (now.list, now.problems) != (self.sources.list.clone(), self.sources.problems.clone())
    }

    /// Those that the pass looked at, and found.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let is_file = |stamp: &Option<Stamp>| stamp.is_some_and(|stamp| stamp != Stamp::default());
        self.stamps.iter().filter(move |(_, stamp)| is_file(stamp)).map(|(path, _)| path.into())
    }

    /// Those that it looked for in vain.
    pub fn absent_files(&self) -> impl Iterator<Item = PathBuf> {
        self.stamps.iter().filter(|(_, stamp)| stamp.is_none()).map(|(path, _)| path.into())
    }

    pub fn searched_folders(&self) -> Vec<PathBuf> {
        self.sources.searched.clone()
    }

    /// The real folders in which a change may matter.
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        let files = self
            .stamps
            .iter()
            .map(|(path, _)| Path::new(path))
            .chain(self.paths.iter().map(PathBuf::as_path));
        let parents: BTreeSet<&Path> = files.filter_map(Path::parent).collect();
        let nearest = |folder: &Path| {
            folder.ancestors().find_map(|folder| Path::new(".").join(folder).canonicalize().ok())
        };
        let linked =
            self.stamps.iter().filter(|(path, stamp)| stamp.is_some() && Path::new(path).is_symlink());
        let targets =
            linked.filter_map(|(path, _)| Some(Path::new(path).canonicalize().ok()?.parent()?.to_owned()));
        parents
            .into_iter()
            .chain(self.sources.searched.iter().map(PathBuf::as_path))
            .filter_map(nearest)
            .chain(targets)
            .collect()
    }
}
