//! The CMake package that gives `add_gradients()`, as text. It does no I/O.

/// The first line of each file.
pub const MARKER: &str = "# A file of gradsmith's CMake package. Edits will be overwritten.\n";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../cmake/", $name)))),*] };
}

/// Each file's name and text, for a package whose builds run `executable cmake-step MANIFEST`.
pub fn package_files(executable: &str) -> Vec<(&'static str, String)> {
    let module = embedded!["Gradsmith.cmake", "GradsmithLinks.cmake", "GradsmithSources.cmake"];
    let templates = embedded!["GradsmithConfig.cmake.in", "GradsmithConfigVersion.cmake.in"];
    let configure = |(name, text): (&'static str, &str)| {
        let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        (name.trim_end_matches(".in"), text.replace("@EXECUTABLE@", &bracketed(executable)))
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
