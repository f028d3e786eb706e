//! The text of the header that declares the plain functions, for C++ and for C.

use std::path::{Component, Path};

use gradsmith_diagnostics::Error;
use gradsmith_frontend::{Declared, Included, Pattern};
use gradsmith_host::{is_includable, path_to_source, unincludable};

use crate::function::PlainFunction;

pub const DEFAULT_HEADER: &str = "gradients.h";

/// In the one kind of comment that every C has.
pub const PLAIN_HEADER_MARKER: &str = "/* Derivatives declared by gradsmith. Edits will be overwritten. */\n";

/// For a header at `path`.
pub fn header_text(functions: &[&PlainFunction], path: &Path) -> Result<String, Error> {
    let mut functions = Vec::from_iter(functions.iter().flat_map(|function| function.with_companion()));
    functions.sort_by(|one, other| one.name.cmp(&other.name));
    let mut text = format!("{PLAIN_HEADER_MARKER}#pragma once\n");
    if functions.iter().any(PlainFunction::is_sparse) {
        text += "#include <gradsmith/plain_pattern.h>\n";
    }
    let (mut for_cxx, mut for_c) = (Vec::new(), Vec::new());
    for function in &functions {
        let needs = &function.signature.prerequisites;
        if let Some(obstacle) = &needs.obstacle {
            let head = function.head(|declared| &declared.cxx);
            text += &format!(
                "\n/* Not declared here, as {obstacle}. Move the type to a header, or write:\n   extern \"C\" {head}; */\n"
            );
            continue;
        }
        for_cxx.push(function);
        for_c.extend(needs.suits_c.then_some(function));
    }
    Ok(format!(
        "{text}\n#ifdef __cplusplus\n{}\nextern \"C\" {{\n{}}}\n\n#else\n#include <stdbool.h>\n{}\n{}#endif\n",
        prerequisites(&for_cxx, path)?,
        declarations(&for_cxx, |declared| &declared.cxx),
        prerequisites(&for_c, path)?,
        declarations(&for_c, |declared| &declared.c),
    ))
}

fn prerequisites(functions: &[&PlainFunction], header: &Path) -> Result<String, Error> {
    let needs = functions.iter().map(|function| &function.signature.prerequisites);
    let mut lines = Vec::new();
    for included in needs.clone().flat_map(|needs| &needs.includes) {
        lines.push(match included {
            Included::Library(name) => format!("#include <{name}>\n"),
            Included::File(path) => {
                let real = Path::new(path).canonicalize().map_err(Error::io("read", path.as_ref()))?;
                match path_to_source(header, &real)? {
                    way if is_includable(&way) => format!("#include \"{}\"\n", way.display()),
                    way => return Err(unincludable(&way)),
                }
            }
        });
    }
    lines.extend(needs.flat_map(|needs| &needs.declarations).map(|declaration| format!("{declaration}\n")));
    let mut seen = std::collections::HashSet::new();
    Ok(lines.into_iter().filter(|line| seen.insert(line.clone())).collect())
}

fn declarations(functions: &[&PlainFunction], in_language: fn(&Declared) -> &Pattern) -> String {
    let declare = |function: &&PlainFunction| {
        format!("/* {} */\n{};\n", function.summary("0"), function.head(in_language))
    };
    functions.iter().map(declare).collect()
}

pub fn check_header_name(name: &str) -> Result<(), Error> {
    let path = Path::new(name);
    let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    let is_among_ours = path.starts_with("gradsmith") || path.starts_with("clad");
    if name.is_empty() || name.ends_with('/') || !stays_inside || is_among_ours {
        return Err(Error::wrong_usage(format!("`{name}` cannot be the header's name")).help(
            "give a relative path without `..`, outside gradsmith/ and clad/, such as fit/gradients.h",
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_stays_in_the_include_folder() {
        assert!(check_header_name("fit/gradients.h").is_ok());
        for name in ["", "../a.h", "/a.h", "a/", "gradsmith/tape.h"] {
            assert!(check_header_name(name).is_err(), "{name}");
        }
    }
}
