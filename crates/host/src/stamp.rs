//! What tells that a file has changed, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use gradsmith_diagnostics::Error;
use serde::{Deserialize, Serialize};

/// A file can change twice within one tick of its file system's clock, which may be this coarse.
const SECONDS_TO_SETTLE: i64 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub modified: (i64, i64),
    changed: (i64, i64),
    pub size: u64,
    inode: u64,
}

impl Stamp {
    pub fn now() -> (i64, i64) {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        (since.as_secs() as i64, since.subsec_nanos().into())
    }

    pub fn is_before(self, time: (i64, i64)) -> bool {
        self.changed <= time
    }

    /// Whether any change from the second `now` on is sure to give another stamp.
    pub fn has_settled(self, now: i64) -> bool {
        self.changed.0 + SECONDS_TO_SETTLE < now
    }

    /// None if nothing is there. All folders have the same.
    pub fn of(path: &Path) -> Option<Self> {
        let stamp = |file: Metadata| Self {
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
            size: file.size(),
            inode: file.ino(),
        };
        path.metadata()
            .ok()
            .map(|metadata| if metadata.is_file() { stamp(metadata) } else { Self::default() })
    }
}

pub fn changed_meanwhile(path: &Path) -> Error {
    Error::new(format!("{} changed during the run", path.display()))
        .help("run again once nothing is writing to it")
}
