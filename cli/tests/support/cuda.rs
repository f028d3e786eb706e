//! The real nvcc, for the tests that need one.

use std::env;
use std::path::{Path, PathBuf};

/// The user's, or else the one that `ci/setup --tests` installs. Without one, `ci/test` skips what is named `with_nvcc`.
pub fn nvcc() -> PathBuf {
    let on_path = env::var_os("PATH").into_iter().flat_map(|list| Vec::from_iter(env::split_paths(&list)));
    let installed = env::home_dir().map(|home| home.join(".cache/gradsmith-tests/cuda"));
    let homes = env::var_os("CUDA_HOME").map(PathBuf::from).into_iter().chain(installed);
    let usual = on_path.chain(homes.map(|home| home.join("bin"))).map(|folder| folder.join("nvcc"));
    let found =
        env::var_os("NVCC").map(PathBuf::from).into_iter().chain(usual).find(|path| Path::is_file(path));
    found.expect("there is no nvcc: run `ci/setup --tests`, or pass `--skip with_nvcc`")
}
