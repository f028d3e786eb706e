//! What `ci/setup --tests` takes from conda-forge.

use std::env;
use std::path::PathBuf;

/// Its folder. Without that, `ci/test` skips the tests that have `with_NAME` in their names.
pub fn installed(name: &str) -> PathBuf {
    let folder = env::home_dir().unwrap_or_default().join(".cache/gradsmith-tests").join(name);
    assert!(folder.is_dir(), "there is no {name}: run `ci/setup --tests`, or pass `--skip with_{name}`");
    folder
}
