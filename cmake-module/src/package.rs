//! The CMake package that gives `add_gradients()`.

use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;
use gradsmith_host::write_if_changed;
use gradsmith_project::digest;

/// The first line of each file.
const MARKER: &str = "# A file of gradsmith's CMake package. Edits will be overwritten.\n";

/// Below an installation. `find_package` looks there if `bin` is on `PATH`.
pub const INSTALLED_FOLDER: &str = "share/cmake/Gradsmith";
const INSTALLED_EXECUTABLE: &str = "bin/gradsmith";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../cmake/", $name)))),*] };
}

/// Makes `folder` fit for `Gradsmith_DIR`, for builds that are to run `executable`.
pub fn write_package(folder: &Path, executable: &Path) -> Result<(), Error> {
    // An installation may be moved, or made for another machine.
    let is_installed = executable.ends_with(INSTALLED_EXECUTABLE)
        && executable.ancestors().nth(2).is_some_and(|prefix| prefix.join(INSTALLED_FOLDER) == folder);
    let argument = if is_installed {
        format!("\"${{CMAKE_CURRENT_LIST_DIR}}/../../../{INSTALLED_EXECUTABLE}\"")
    } else {
        bracketed(&executable.to_string_lossy())
    };
    package_files(&argument)
        .iter()
        .try_for_each(|(name, text)| write_if_changed(&folder.join(name), text, MARKER).map(drop))
}

/// A lasting folder of the user's, which no other executable shares.
pub fn usual_package_folder(executable: &Path) -> Option<PathBuf> {
    Some(dirs::data_local_dir()?.join(format!("gradsmith/cmake/{:016x}", digest(&executable) as u64)))
}

/// Each file's name and text, for a package whose builds run `executable cmake-step MANIFEST`. That is CMake code.
fn package_files(executable: &str) -> Vec<(&'static str, String)> {
    let module = embedded!["Gradsmith.cmake", "GradsmithLinks.cmake", "GradsmithSources.cmake"];
    let templates = embedded!["GradsmithConfig.cmake.in", "GradsmithConfigVersion.cmake.in"];
    let configure = |(name, text): (&'static str, &str)| {
        let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        (name.trim_end_matches(".in"), text.replace("@EXECUTABLE@", executable))
    };
    let files =
        module.map(|(name, text)| (name, text.to_owned())).into_iter().chain(templates.map(configure));
    files.map(|(name, text)| (name, format!("{MARKER}{text}"))).collect()
}

/// An argument in which CMake expands nothing.
fn bracketed(text: &str) -> String {
    let fence = "=".repeat(text.matches('=').count() + 1);
    format!("[{fence}[{text}]{fence}]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_close_its_brackets() {
        assert_eq!(bracketed("/a]=]${b}"), "[==[/a]=]${b}]==]");
    }
}
