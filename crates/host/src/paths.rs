//! Paths as compilers take them: on a command line, and in an `#include`.

use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;

/// The plainest spelling of `path` that a compiler cannot take for an option or a response file.
pub fn as_operand(path: &Path) -> PathBuf {
    let plain = path.strip_prefix(".").unwrap_or(path);
    match plain.as_os_str().as_encoded_bytes().first() {
        None => path.to_owned(),
        Some(b'-' | b'@') => Path::new(".").join(plain),
        _ => plain.to_owned(),
    }
}

/// The way from `unit`, which need not exist yet, to the source at the absolute `location`.
pub fn path_to_source(unit: &Path, location: &Path) -> Result<PathBuf, Error> {
    let unit = std::path::absolute(unit).map_err(Error::io("resolve", unit))?;
    // `..` leaves the real folder, not the link that led there.
    let resolve =
        |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(unit.strip_prefix(ancestor).ok()?));
    let real_unit = unit.ancestors().skip(1).find_map(resolve);
    let relative = real_unit.and_then(|unit| pathdiff::diff_paths(location, unit.parent()?));
    relative.ok_or_else(|| unincludable(location))
}

/// An `#include` has no escapes, and before C++17 `??` starts a trigraph in it.
pub fn is_includable(path: &Path) -> bool {
    let is_special = |character: char| matches!(character, '"' | '\\') || character.is_control();
    path.to_str().is_some_and(|text| !text.contains(is_special) && !text.contains("??"))
}

pub fn unincludable(path: &Path) -> Error {
    Error::new(format!("the path {path:?} cannot be spelled in an #include"))
        .help("rename it to UTF-8 text without quotes, backslashes, control characters or `??`")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_path_never_reads_as_an_option() {
        for (path, operand) in [("./a.cpp", "a.cpp"), ("./-a.cpp", "./-a.cpp"), ("@a.cpp", "./@a.cpp")] {
            assert_eq!(as_operand(Path::new(path)).as_os_str(), operand);
        }
    }

    #[test]
    fn the_way_to_a_source_starts_from_the_units_real_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("far/away")).unwrap();
        std::os::unix::fs::symlink("far/away", root.join("out")).unwrap();
        let way = path_to_source(&root.join("out/src/a.grad.cpp"), &root.join("src/a.cpp")).unwrap();
        assert_eq!(way, Path::new("../../../src/a.cpp"));
    }

    #[test]
    fn only_some_paths_can_be_included() {
        assert!(is_includable(Path::new("../my files/modèle's.cpp")));
        for path in ["a\"b.cpp", "a\\b.cpp", "a\nb.cpp", "what??/a.cpp"] {
            assert!(!is_includable(Path::new(path)), "{path}");
        }
    }
}
