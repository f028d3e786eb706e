//! The real nvcc, for the tests that need one.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The user's, or else the one that `ci/setup --tests` installs. Without one, says that `test` is skipped.
pub fn nvcc_for(test: &str) -> Option<PathBuf> {
    let on_path = env::var_os("PATH").into_iter().flat_map(|list| Vec::from_iter(env::split_paths(&list)));
    let installed = env::home_dir().map(|home| home.join(".cache/gradsmith-tests/cuda"));
    let homes = env::var_os("CUDA_HOME").map(PathBuf::from).into_iter().chain(installed);
    let usual = on_path.chain(homes.map(|home| home.join("bin"))).map(|folder| folder.join("nvcc"));
    let found =
        env::var_os("NVCC").map(PathBuf::from).into_iter().chain(usual).find(|path| Path::is_file(path));
    if found.is_none() {
        // The harness hides what `eprintln!` prints in a test that passes.
        _ = writeln!(io::stderr(), "SKIPPED {test}: there is no nvcc; see `ci/setup --tests`");
    }
    found
}
