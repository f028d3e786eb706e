//! What the linker asks of its caller, which knows the project's sources.

use std::sync::Arc;

use crate::tree::{self, FunctionIndex, Tree};

/// A use of a function that its own source does not define, or defines weakly.
pub struct Reference<'a> {
    pub symbol: &'a str,
    /// A class's name for its constructors and destructor, and `operator` for any operator.
    pub name: &'a str,
    /// The innermost class or namespace.
    pub scope: Option<&'a str>,
    /// A derivative probably passes through it.
    pub is_promising: bool,
    pub is_weak: bool,
}

pub trait Finder {
    fn definition(&mut self, reference: &Reference) -> Found;
    /// Of `linked` and any others, the sources that may override the function, with their overrides exported.
    fn overriders(&mut self, reference: &Reference, linked: &[usize]) -> Vec<(usize, Arc<Tree>)>;
}

pub enum Found {
    Nothing,
    Definition {
        key: usize,
        tree: Arc<Tree>,
        function: FunctionIndex,
        has_rivals: bool,
    },
    /// The names of the sources that define it.
    Several(Vec<String>),
}

pub(super) fn reference<'a>(
    function: &'a tree::Function,
    symbol: &'a str,
    is_promising: bool,
) -> Reference<'a> {
    let scopes = function.qualified_name.strip_suffix(&function.name).unwrap_or_default();
    Reference {
        symbol,
        name: plain_name(&function.name),
        scope: innermost_scope(scopes),
        is_promising,
        is_weak: function.is_weak,
    }
}

pub(super) fn plain_name(name: &str) -> &str {
    let is_word = |character: char| character.is_alphanumeric() || matches!(character, '_' | '$');
    name.trim_start_matches('~').split(|character| !is_word(character)).next().unwrap_or_default()
}

/// `Grid` in `ns::Grid<a::b>::`.
fn innermost_scope(scopes: &str) -> Option<&str> {
    let mut scopes = scopes.strip_suffix("::")?;
    let mut depth = 0;
    while scopes.ends_with('>') || depth > 0 {
        let at = scopes.rfind(['<', '>'])?;
        depth += if scopes[at..].starts_with('>') { 1 } else { -1 };
        scopes = &scopes[..at];
    }
    scopes.rsplit("::").next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_reduced_to_what_the_scan_lists() {
        let names = ["~Grid", "Grid<T>", "operator+=", "operator double", "operators"];
        assert_eq!(names.map(plain_name), ["Grid", "Grid", "operator", "operator", "operators"]);
        let scopes = ["", "ns::", "ns::Grid<a::b<int>, 2>::"];
        assert_eq!(scopes.map(innermost_scope), [None, Some("ns"), Some("Grid")]);
    }
}
