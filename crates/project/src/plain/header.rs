//! Keeps the header of the plain functions in the include folder.

use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;
use gradsmith_host::{has_marker, write_if_changed};
use gradsmith_requests::{DEFAULT_HEADER, PLAIN_HEADER_MARKER, header_text};

use crate::output::OutputFolder;
use crate::pass::Pass;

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
        self.put(&Path::new(BLANK_FOLDER).join(self.header_name()), |_| Ok(PLAIN_HEADER_MARKER.into()))
    }

    pub(super) fn write_header(&mut self) -> Result<(), Error> {
        let name = PathBuf::from(self.header_name());
        self.put(&name, |pass| header_text(&pass.plain.all().collect::<Vec<_>>(), &pass.header_path()))
    }

    pub(super) fn remove_header(&self) -> Result<(), Error> {
        let path = self.header_path();
        if self.cache.is_writable()
            && fs::read(&path).is_ok_and(|text| has_marker(&text, PLAIN_HEADER_MARKER))
        {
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
        write_if_changed(&path, &text(self)?, PLAIN_HEADER_MARKER)?;
        self.files.forget(&path);
        Ok(())
    }
}
