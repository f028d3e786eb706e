//! The language of a file.

use std::path::Path;

const HEADER_EXTENSIONS: &[&str] =
    &["h", "hh", "hpp", "hxx", "hp", "HPP", "H", "h++", "tcc", "inl", "ipp", "tpp", "cu", "cuh"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    C,
    Cxx,
    Cuda,
}

impl Language {
    /// As the `-x` of GCC and Clang takes it. Of CUDA they compile the host's half.
    pub fn name(self) -> &'static str {
        if self == Self::C { "c" } else { "c++" }
    }

    /// The environment variable that chooses its compiler.
    pub(crate) fn variable(self) -> &'static str {
        match self {
            Self::C => "CC",
            Self::Cxx => "CXX",
            Self::Cuda => "NVCC",
        }
    }

    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "cpp" | "cc" | "cxx" | "cp" | "CPP" | "C" | "c++" => Some(Self::Cxx),
            "cu" => Some(Self::Cuda),
            "c" => Some(Self::C),
            _ => None,
        }
    }
}

/// By its extension.
pub fn is_source(path: &Path) -> bool {
    Language::of(path).is_some()
}

/// By its extension.
pub fn is_header(path: &Path) -> bool {
    Language::of(path).is_none()
        && HEADER_EXTENSIONS.iter().any(|known| path.extension() == Some(known.as_ref()))
}
