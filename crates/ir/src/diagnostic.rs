//! Errors as the user will see them.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    /// In bytes, from 1.
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Note {
    pub location: Location,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Diagnostic {
    pub location: Location,
    pub message: String,
    /// The chain of calls that leads here, innermost first.
    pub notes: Vec<Note>,
    /// A way out.
    pub help: String,
    /// The symbol of a function whose definition would mend it.
    pub undefined: Option<String>,
}
