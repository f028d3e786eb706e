//! One pass's view of the disk. Each file is looked at once, and read only if its stamp is new.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, RwLock};

use gradsmith_host::Stamp;
use gradsmith_scan::{Outline, Tokens, read_outline, read_tokens};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh64::xxh64;

#[derive(Clone, Copy)]
pub struct Seen {
    pub stamp: Option<Stamp>,
    /// XXH64, as the exporter has it. None unless it is a file that can be read.
    pub hash: Option<u64>,
}

/// What is kept from one pass for the next.
#[derive(Default, Serialize, Deserialize)]
pub struct FileMemory {
    hashes: BTreeMap<OsString, (Stamp, u64)>,
    tokens: BTreeMap<u64, Arc<Tokens>>,
    outlines: BTreeMap<u64, Arc<Outline>>,
}

pub struct Files {
    earlier: FileMemory,
    started: i64,
    seen: RwLock<FxHashMap<OsString, Seen>>,
    tokens: RwLock<BTreeMap<u64, Arc<Tokens>>>,
    outlines: RwLock<BTreeMap<u64, Arc<Outline>>>,
    /// A file that was saved during the pass, whose results may therefore mix two versions of it.
    changed: OnceLock<PathBuf>,
}

impl Files {
    pub fn new(mut earlier: FileMemory) -> Self {
        Self {
            started: Stamp::now().0,
            seen: RwLock::default(),
            tokens: RwLock::new(std::mem::take(&mut earlier.tokens)),
            outlines: RwLock::new(std::mem::take(&mut earlier.outlines)),
            changed: OnceLock::new(),
            earlier,
        }
    }

    pub fn look(&self, path: impl AsRef<Path>) -> Seen {
        let path = path.as_ref();
        if let Some(&seen) = self.seen.read().unwrap().get(path.as_os_str()) {
            return seen;
        }
        let stamp = Stamp::of(path);
        let hash = match (stamp, self.earlier.hashes.get(path.as_os_str())) {
            (Some(stamp), Some(&(earlier, hash))) if stamp == earlier => Some(hash),
            (Some(stamp), _) if stamp != Stamp::default() => hash_of(path),
            _ => None,
        };
        *self.seen.write().unwrap().entry(path.into()).or_insert(Seen { stamp, hash })
    }

    /// Whether the disk still has what this pass saw there.
    pub fn is_as_seen(&self, path: impl AsRef<Path>) -> bool {
        let (path, seen) = (path.as_ref(), self.look(&path));
        let is_told_by_stamp =
            seen.hash.is_none() || seen.stamp.is_none_or(|stamp| stamp.has_settled(self.started));
        Stamp::of(path) == seen.stamp && (is_told_by_stamp || hash_of(path) == seen.hash)
    }

    /// Clang has read a file with this hash, or has found none. Returns whether this pass saw the same.
    pub fn agrees_with_clang(&self, path: &str, hash: Option<u64>) -> bool {
        let seen = self.look(path).hash;
        if seen.is_some() && seen != hash {
            self.changed.get_or_init(|| path.into());
        }
        seen == hash
    }

    /// Looks at everything again. Only the first such file is kept.
    pub fn find_changed(&self) -> Option<&PathBuf> {
        let paths: Vec<OsString> = self.seen.read().unwrap().keys().cloned().collect();
        let changed = paths.into_iter().find(|path| !self.is_as_seen(path));
        changed.map(|path| self.changed.get_or_init(|| path.into())).or(self.changed.get())
    }

    /// A folder counts, for Clang looks for no header in one that is missing.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.look(path).stamp.is_some()
    }

    /// For a file that this pass has written. It may have been seen by several paths.
    pub fn forget(&self, path: &Path) {
        self.seen.write().unwrap().retain(|other, _| Path::new(other).file_name() != path.file_name());
    }

    /// None also if the file has changed since this pass first saw it.
    pub fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let hash = self.look(path).hash?;
        fs::read(path).ok().filter(|bytes| xxh64(bytes, 0) == hash)
    }

    pub fn tokens(&self, path: &Path) -> Option<Arc<Tokens>> {
        self.digest(path, &self.tokens, read_tokens)
    }

    pub fn outline(&self, path: &Path) -> Option<Arc<Outline>> {
        self.digest(path, &self.outlines, read_outline)
    }

    fn digest<T>(
        &self,
        path: &Path,
        known: &RwLock<BTreeMap<u64, Arc<T>>>,
        read: fn(&[u8]) -> T,
    ) -> Option<Arc<T>> {
        let hash = self.look(path).hash?;
        if let Some(digest) = known.read().unwrap().get(&hash) {
            return Some(Arc::clone(digest));
        }
        let digest = Arc::new(read(&self.read(path)?));
        known.write().unwrap().insert(hash, Arc::clone(&digest));
        Some(digest)
    }

    pub fn stamps(&self) -> Vec<(OsString, Option<Stamp>)> {
        self.seen.read().unwrap().iter().map(|(path, seen)| (path.clone(), seen.stamp)).collect()
    }

    pub fn memory(&self) -> FileMemory {
        let (tokens, outlines) = (self.tokens.read().unwrap(), self.outlines.read().unwrap());
        let mut memory = FileMemory::default();
        for (path, seen) in self.seen.read().unwrap().iter() {
            let Some((stamp, hash)) = seen.stamp.zip(seen.hash) else { continue };
            if stamp.has_settled(self.started) {
                memory.hashes.insert(path.clone(), (stamp, hash));
            }
            memory.tokens.extend(tokens.get(&hash).map(|tokens| (hash, Arc::clone(tokens))));
            memory.outlines.extend(outlines.get(&hash).map(|outline| (hash, Arc::clone(outline))));
        }
        memory
    }
}

fn hash_of(path: &Path) -> Option<u64> {
    fs::read(path).ok().map(|bytes| xxh64(&bytes, 0))
}
