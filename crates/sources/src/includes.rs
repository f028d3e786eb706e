//! Follows `#include` lines without a preprocessor, and so through every branch. The compiler's own folders
//! are left out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};

use gradsmith_scan::Include;
use gradsmith_toolchain::Flags;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::files::Files;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reached {
    /// In its real folder.
    pub path: Arc<OsStr>,
    pub is_system: bool,
}

impl AsRef<Path> for Reached {
    fn as_ref(&self) -> &Path {
        Path::new(&self.path)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct SearchPath {
    quoted: Vec<PathBuf>,
    /// Each with whether it holds system headers.
    angled: Vec<(PathBuf, bool)>,
}

impl SearchPath {
    pub fn of(flags: &Flags) -> Self {
        let dirs = |option| flags.paths(option).map(PathBuf::from);
        let environment = |name| {
            std::env::var_os(name).into_iter().flat_map(|list| Vec::from_iter(std::env::split_paths(&list)))
        };
        let users = dirs("-I").chain(environment("CPATH")).map(|dir| (dir, false));
        let systems = dirs("-isystem").chain(environment("CPLUS_INCLUDE_PATH")).chain(dirs("-idirafter"));
        Self {
            quoted: dirs("-iquote").collect(),
            angled: users.chain(systems.map(|dir| (dir, true))).collect(),
        }
    }
}

/// Serves all sources with one search path.
pub struct Includes {
    search: SearchPath,
    direct: RwLock<FxHashMap<Reached, Arc<[Reached]>>>,
}

impl Includes {
    pub(crate) fn new(search: SearchPath) -> Self {
        Self { search, direct: RwLock::default() }
    }

    /// For `#include_next`, all that it may be.
    pub fn resolve(&self, files: &Files, include: &Include, from: &Reached) -> Vec<Reached> {
        let beside = from.as_ref().parent().into_iter().map(|folder| (folder, from.is_system));
        let quoted = beside.chain(self.search.quoted.iter().map(|dir| (dir.as_path(), false)));
        let angled = self.search.angled.iter().map(|(dir, is_system)| (dir.as_path(), *is_system));
        let found = quoted.filter(|_| !include.is_angled).chain(angled).filter_map(|(dir, is_system)| {
            let path = dir.join(OsStr::from_bytes(&include.name));
            files.look(&path).hash?;
            let real = path.with_file_name(".").canonicalize().ok()?.join(path.file_name()?);
            Some(Reached { path: real.as_os_str().into(), is_system })
        });
        found.take(if include.is_next { usize::MAX } else { 1 }).collect()
    }

    /// These files, and all that they include.
    pub fn closure(&self, files: &Files, mut reached: Vec<Reached>) -> Vec<Reached> {
        let mut seen: FxHashSet<Reached> = reached.iter().cloned().collect();
        let mut next = 0;
        while let Some(file) = reached.get(next) {
            next += 1;
            let direct = self.direct(files, file);
            reached.extend(direct.iter().filter(|&other| seen.insert(other.clone())).cloned());
        }
        reached
    }

    fn direct(&self, files: &Files, file: &Reached) -> Arc<[Reached]> {
        if let Some(known) = self.direct.read().unwrap().get(file) {
            return Arc::clone(known);
        }
        let tokens = files.tokens(file.as_ref()).unwrap_or_default();
        let direct: Arc<[Reached]> =
            tokens.includes.iter().flat_map(|include| self.resolve(files, include, file)).collect();
        self.direct.write().unwrap().insert(file.clone(), Arc::clone(&direct));
        direct
    }
}
