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
    pub remedy: Option<Remedy>,
}

/// What may lift a refusal at another attempt.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Remedy {
    /// Of the function with this symbol.
    Definition(String),
    /// For the adjoints of the containers that may be resized.
    Table,
}

impl Diagnostic {
    /// The symbol of a function whose definition would mend it.
    pub fn undefined(&self) -> Option<&String> {
        match &self.remedy {
            Some(Remedy::Definition(symbol)) => Some(symbol),
            _ => None,
        }
    }
}
