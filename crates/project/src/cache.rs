//! The cache in the output folder. An entry that is damaged, or that another build of gradsmith wrote, is absent.

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use gradsmith_diagnostics::Error;
use gradsmith_host::{Stamp, is_draft, write_by_rename};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{Xxh3, xxh3_128_with_seed};

pub(crate) const CACHE_FOLDER: &str = ".gradsmith";
/// Entries that a pass did not use may serve again, after an undo or a change of branch.
const SPARE_ENTRIES: usize = 128;

pub type Digest = u128;

pub fn digest(value: &impl Hash) -> Digest {
    digest_with(|hasher| value.hash(hasher))
}

pub(crate) fn digest_with(feed: impl FnOnce(&mut Xxh3)) -> Digest {
    let mut hasher = Xxh3::new();
    feed(&mut hasher);
    hasher.digest128()
}

/// A version number would miss a rebuild from other code, or against another Clang.
static TOOL: LazyLock<u64> = LazyLock::new(|| {
    let executable = std::env::current_exe().ok().and_then(|path| Stamp::of(&path));
    digest(&(env!("CARGO_PKG_VERSION"), executable)) as u64
});

pub(crate) struct Cache {
    folder: PathBuf,
    /// None if the cache is only read.
    lock: Option<File>,
    used: Mutex<HashSet<PathBuf>>,
}

impl Cache {
    /// Waits until no other run is at work in `out`.
    pub fn lock(out: &Path) -> Result<Self, Error> {
        let cache = Self::read_only(out);
        let path = cache.folder.join("lock");
        fs::create_dir_all(&cache.folder).map_err(Error::io("create", &cache.folder))?;
        let lock =
            File::options().create(true).append(true).open(&path).and_then(|file| file.lock().map(|()| file));
        let lock = Some(lock.map_err(Error::io("lock", &path))?);
        cache.entries().filter(|path| is_draft(path)).for_each(|path| _ = fs::remove_file(path));
        Ok(Self { lock, ..cache })
    }

    pub fn read_only(out: &Path) -> Self {
        LazyLock::force(&TOOL);
        Self { folder: out.join(CACHE_FOLDER), lock: None, used: Mutex::default() }
    }

    pub fn is_writable(&self) -> bool {
        self.lock.is_some()
    }

    pub fn path(&self, key: Digest, kind: &str) -> PathBuf {
        let path = self.folder.join(format!("{key:032x}.{kind}"));
        self.used.lock().unwrap().insert(path.clone());
        path
    }

    pub fn load<T: DeserializeOwned>(&self, key: Digest, kind: &str) -> Option<T> {
        let bytes = fs::read(self.path(key, kind)).ok()?;
        let (checksum, payload) = bytes.split_first_chunk()?;
        (*checksum == checksum_of(key, kind, payload)).then(|| postcard::from_bytes(payload).ok())?
    }

    pub fn store(&self, key: Digest, kind: &str, value: &impl Serialize) -> Result<(), Error> {
        if self.lock.is_none() {
            return Ok(());
        }
        let (path, payload) =
            (self.path(key, kind), postcard::to_stdvec(value).expect("entries are plain data"));
        let bytes = [&checksum_of(key, kind, &payload)[..], &payload].concat();
        if fs::read(&path).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        write_by_rename(&path, &bytes).map_err(Error::io("write", &path))
    }

    /// Removes the oldest entries of these kinds that this pass has not used.
    pub fn prune(&self, kinds: &[&str]) {
        self.prune_to(SPARE_ENTRIES, kinds);
    }

    pub fn prune_to(&self, kept: usize, kinds: &[&str]) {
        let used = self.used.lock().unwrap();
        let is_ours = |path: &PathBuf| {
            path.file_stem().is_some_and(|stem| stem.len() == 32)
                && kinds.iter().any(|kind| path.extension() == Some(kind.as_ref()))
        };
        let mut spare: Vec<PathBuf> =
            self.entries().filter(|path| is_ours(path) && !used.contains(path)).collect();
        if spare.len() > kept {
            spare.sort_by_cached_key(|path| std::cmp::Reverse(Stamp::of(path).map(|stamp| stamp.modified)));
            spare[kept..].iter().for_each(|path| _ = fs::remove_file(path));
        }
    }

    fn entries(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

fn checksum_of(key: Digest, kind: &str, payload: &[u8]) -> [u8; 16] {
    (xxh3_128_with_seed(payload, *TOOL) ^ digest(&(key, kind))).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use gradsmith_fuzz::{damaged, each_round};

    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_is_absent() {
        let out = tempfile::tempdir().unwrap();
        let (cache, value) = (Cache::lock(out.path()).unwrap(), vec!["some".to_owned(), "words".repeat(9)]);
        cache.store(1, "a", &value).unwrap();
        let whole = fs::read(cache.path(1, "a")).unwrap();
        let load = |key, kind, bytes: &[u8]| {
            _ = fs::remove_file(cache.path(key, kind));
            fs::write(cache.path(key, kind), bytes).unwrap();
            cache.load::<Vec<String>>(key, kind)
        };
        assert_eq!(
            [load(1, "a", &whole), load(2, "a", &whole), load(1, "b", &whole)],
            [Some(value), None, None]
        );
        each_round(|random| {
            let bytes = damaged(random, &whole);
            assert_eq!(load(1, "a", &bytes).is_some(), bytes == whole);
        });
    }
}
