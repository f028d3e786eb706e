//! The functions that a file defines.
//!
//! tree-sitter knows no macros and lets one error swallow its neighbours, so it gets one declaration at a
//! time, without bodies, parameters and decorations.

mod declarations;
mod macros;
mod syntax;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::branches::mentions_conditionally;
use crate::{macro_names, mentions};

const LARGEST_PARSED_FILE: usize = 4 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// Function definitions and explicit instantiations at namespace scope, in any branch but a literal
    /// `#if 0`. Those that are `static`, in an anonymous namespace or in a class are left out.
    pub definitions: Vec<Definition>,
    pub has_main: bool,
    /// That stands under no conditional.
    pub has_sure_main: bool,
    /// It may define functions that are not listed: there is a syntax error outside bodies, a macro invoked
    /// at namespace scope, or an explicit instantiation of a whole class.
    pub is_doubtful: bool,
    /// The macros that it defines. A definition under such a name really has another.
    pub macros: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// Without template arguments. A constructor or destructor has its class's name; every operator and
    /// conversion function is named `operator`.
    pub name: String,
    /// The last qualifier written before the name: `Fluid` in `ns::Fluid<T>::drag`.
    pub qualifier: Option<String>,
    /// Declared inline, constexpr or consteval, or a template (but not an explicit specialisation or
    /// instantiation): a source that merely includes it need not hold its symbol.
    pub is_inline: bool,
}

pub fn read_outline(bytes: &[u8]) -> Outline {
    let mut outline = Outline {
        is_doubtful: bytes.len() > LARGEST_PARSED_FILE,
        macros: macro_names(bytes),
        ..Outline::default()
    };
    if !outline.is_doubtful {
        let mut reader = syntax::Reader::new();
        let words = words::read(bytes, &mut outline.is_doubtful);
        for mut declaration in declarations::split(&words, &mut outline.is_doubtful) {
            macros::remove(&mut declaration.words, &mut outline.is_doubtful);
            for definition in reader.read(&declaration.words, &mut outline.is_doubtful) {
                outline.has_main |=
                    declaration.is_global && definition.name == "main" && definition.qualifier.is_none();
                outline.definitions.push(definition);
            }
        }
    }
    outline.has_sure_main = outline.has_main && !mentions_conditionally(bytes, "main");
    outline.has_main = outline.has_main || outline.is_doubtful && mentions(bytes, "main");
    outline
}
