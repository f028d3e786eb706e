//! The header that declares the plain functions, for C++ and for C.

use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_frontend::{Declared, Included, Pattern};

use super::PlainFunction;
use crate::Error;
use crate::output::{self, OutputFolder};
use crate::pass::Pass;

pub const DEFAULT_HEADER: &str = "gradients.h";

/// In the one kind of comment that every C has.
const MARKER: &str = "/* Derivatives declared by gradsmith. Edits will be overwritten. */\n";
/// Below the include folder. It holds an empty header of the same name, for the search for signatures.
const BLANK_FOLDER: &str = "gradsmith/blank";

impl Pass<'_> {
    pub(super) fn header_name(&self) -> &str {
        self.project.options.header.as_deref().unwrap_or(DEFAULT_HEADER)
    }

    fn header_path(&self) -> PathBuf {
        self.runtime_dir.join(self.header_name())
    }

    pub fn blank_header_dir(&self) -> PathBuf {
        self.runtime_dir.join(BLANK_FOLDER)
    }

    pub(super) fn includes_header(&self, source: usize) -> bool {
        let name = Path::new(self.header_name()).file_name().unwrap_or_default().as_encoded_bytes();
        let tokens = self.scanned[source].closure.iter().filter_map(|file| self.files.tokens(file.as_ref()));
        tokens.into_iter().any(|own| own.includes.iter().any(|include| include.name.ends_with(name)))
    }

    /// Whether there is one from an earlier pass, that includes nothing of the user's or of a library.
    pub(super) fn header_stands_alone(&self) -> bool {
        let is_foreign = |line: &str| line.starts_with("#include") && !line.contains("<stdbool.h>");
        fs::read_to_string(self.header_path()).is_ok_and(|text| !text.lines().any(is_foreign))
    }

    pub(super) fn write_blank_header(&mut self) -> Result<(), Error> {
        self.put(&Path::new(BLANK_FOLDER).join(self.header_name()), |_| Ok(MARKER.into()))
    }

    pub(super) fn write_header(&mut self) -> Result<(), Error> {
        let name = PathBuf::from(self.header_name());
        self.put(&name, |pass| header_text(&pass.plain.all().collect::<Vec<_>>(), &pass.header_path()))
    }

    pub(super) fn remove_header(&self) -> Result<(), Error> {
        let path = self.header_path();
        if self.cache.is_writable() && fs::read(&path).is_ok_and(|text| output::has_marker(&text, MARKER)) {
            fs::remove_file(&path).map_err(Error::io("remove", &path))?;
            self.files.forget(&path);
        }
        Ok(())
    }

    /// A pass that is to write nothing moves its include folder aside first.
    fn put(&mut self, name: &Path, text: impl Fn(&Self) -> Result<String, Error>) -> Result<(), Error> {
        if fs::read_to_string(self.runtime_dir.join(name)).ok() == Some(text(self)?) {
            return Ok(());
        }
        if !self.cache.is_writable() {
            let aside = OutputFolder::at(self.project.scratch.path());
            aside.write_headers()?;
            self.runtime_dir = aside.include_dir();
        }
        let path = self.runtime_dir.join(name);
        output::write_if_changed(&path, &text(self)?, MARKER)?;
        self.files.forget(&path);
        Ok(())
    }
}

fn header_text(functions: &[&PlainFunction], path: &Path) -> Result<String, Error> {
    let mut functions = functions.to_vec();
    functions.sort_by_key(|function| &function.name);
    let mut text = format!("{MARKER}#pragma once\n");
    let (mut for_cxx, mut for_c) = (Vec::new(), Vec::new());
    for function in functions {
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
                match output::path_to_source(header, &real)? {
                    way if output::is_includable(&way) => format!("#include \"{}\"\n", way.display()),
                    way => return Err(output::unincludable(&way)),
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
        format!("/* {} */\n{};\n", function.summary(), function.head(in_language))
    };
    functions.iter().map(declare).collect()
}
