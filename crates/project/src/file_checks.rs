//! The header by which a unit fails to compile after one of the files that it was made from has been edited.
//!
//! It has the compiler compare each file with a copy in the cache. The unit itself only names it, and so stays the
//! same after an edit that changes no derivative.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gradsmith_diagnostics::Error;
use gradsmith_host::{Stamp, is_includable, path_to_source, replace_if_changed};
use gradsmith_sources::{Seen, Source};
use rustc_hash::FxHashSet;

use crate::cache::{CACHE_FOLDER, Digest, digest};
use crate::pass::Pass;

/// Whoever runs gradsmith before each compile defines it, and so saves the comparison.
pub const SOURCES_ARE_CURRENT: &str = "GRADSMITH_SOURCES_ARE_CURRENT";
/// The ending of a copy. All that GCC can say of an edit is some error in that file.
pub(crate) const COPY: &str = "has_changed_so_generate_again";
const HEADER: &str = "h";
const CLOCK: &str = "clock";
const SECONDS_A_DECADE: i64 = 10 * 365 * 24 * 60 * 60;

/// GCC takes files with the same text and time for one. So it reads three of these only if their times have been
/// kept, which a checkout or a plain `cp` does not.
const CLOCK_TEXT: &str = "#pragma once
#if defined(GRADSMITH_TWO_TIMES)
#define GRADSMITH_TIMES_ARE_KEPT
#elif defined(GRADSMITH_ONE_TIME)
#define GRADSMITH_TWO_TIMES
#else
#define GRADSMITH_ONE_TIME
#endif
";

/// The lines for the unit of `source`. Without the cache they do nothing.
pub(crate) fn inclusion(source: &Source) -> String {
    let up = "../".repeat(source.mirrored.components().count() - 1);
    let header = format!("\"{up}{CACHE_FOLDER}/{:032x}.{HEADER}\"", key_of(source));
    format!("#if !defined({SOURCES_ARE_CURRENT}) && __has_include({header})\n#include {header}\n#endif\n")
}

fn key_of(source: &Source) -> Digest {
    digest(&source.mirrored)
}

/// A file and its copy, each as the header includes it.
struct Pair {
    file: String,
    copy: String,
}

impl Pair {
    /// The arrays are never used at run time, and so take no room in the object.
    fn check_for_clang(&self, number: usize) -> String {
        let Self { file, copy } = self;
        let [now, then, is_same] =
            ["now", "then", "is_same"].map(|stem| format!("gradsmith_{stem}_{number}"));
        let array = |name, path| {
            format!("constexpr unsigned char {name}[] = {{0\n#embed \"{path}\" prefix(,)\n}};\n")
        };
        format!(
            "#if __has_include(\"{copy}\") && __has_include(\"{file}\")\n{}{}\
             constexpr bool {is_same} = sizeof {now} == sizeof {then} && !__builtin_memcmp({now}, {then}, sizeof {now});\n\
             static_assert({is_same}, \"gradsmith: {file} has changed, so generate again\");\n#endif\n",
            array(&now, file),
            array(&then, copy)
        )
    }

    /// GCC imports no file that has the text and time of one that it has looked at. If it does import the copy, that
    /// ends inside a macro's arguments. By a header's `name` it looks where this compile's flags lead.
    fn check_for_gcc(&self, name: Option<&str>) -> String {
        let Self { file, copy } = self;
        let by_name = name.map(|name| format!("__has_include(\"{name}\") || ")).unwrap_or_default();
        format!(
            "#if __has_include(\"{copy}\") && ({by_name}__has_include(\"{file}\"))\n\
             gradsmith_file_has_changed_so_generate_again(\n#import \"{copy}\"\n)\n#endif\n"
        )
    }
}

impl Pass<'_> {
    /// For the unit of this source.
    pub fn write_file_checks(&self, source: usize, files: &BTreeSet<PathBuf>) -> Result<(), Error> {
        let header = self.cache.path(key_of(&self.sources.list[source]), HEADER);
        let (names, mut for_clang, mut for_gcc) = (self.include_names(source), String::new(), String::new());
        let included: FxHashSet<&Path> =
            self.scanned[source].closure[1..].iter().map(AsRef::as_ref).collect();
        for (number, file) in files.iter().enumerate() {
            let Some(pair) = self.keep_copy(file, &header)? else { continue };
            let mut endings = file.ancestors().filter_map(|folder| file.strip_prefix(folder).ok()?.to_str());
            let is_included = included.contains(file.as_path());
            for_clang += &pair.check_for_clang(number);
            for_gcc += &pair.check_for_gcc(endings.find(|ending| is_included && names.contains(*ending)));
        }
        let mut clocks = String::new();
        for number in 1..=3u8 {
            let clock = self.cache.path(number.into(), CLOCK);
            write_dated(&clock, CLOCK_TEXT.as_bytes(), Some(SECONDS_A_DECADE * i64::from(number)))?;
            _ = writeln!(clocks, "#if __has_include(\"{0}\")\n#include \"{0}\"\n#endif", name_of(&clock));
        }
        let text = format!(
            "#pragma GCC system_header\n\
             #if defined(__clang__) && defined(__has_embed) && !defined(__CUDACC__)\n{for_clang}\
             #elif defined(__GNUC__) && !defined(__clang__) && !defined(__EDG__)\n{clocks}\
             #ifdef GRADSMITH_TIMES_ARE_KEPT\n#define gradsmith_file_has_changed_so_generate_again(...)\n{for_gcc}#endif\n#endif\n"
        );
        write_dated(&header, text.as_bytes(), None)
    }

    /// The operands of the `#include` lines that the source may read.
    fn include_names(&self, source: usize) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for tokens in self.scanned[source].closure.iter().filter_map(|file| self.files.tokens(file.as_ref()))
        {
            names.extend(tokens.includes.iter().filter_map(|own| String::from_utf8(own.name.clone()).ok()));
        }
        names.retain(|name| is_includable(name.as_ref()));
        names
    }

    /// None for a file that `header` cannot name, or that is being saved.
    fn keep_copy(&self, file: &Path, header: &Path) -> Result<Option<Pair>, Error> {
        let way = path_to_source(header, file).ok().filter(|way| is_includable(way));
        let (Some(way), Seen { stamp: Some(stamp), hash: Some(hash) }) = (way, self.files.look(file)) else {
            return Ok(None);
        };
        // A unit that this pass leaves as it was keeps its own copy.
        let copy = self.cache.path(digest(&(&way, hash)), COPY);
        let seconds = stamp.modified.0;
        if Stamp::of(&copy).is_none_or(|own| (own.size, own.modified) != (stamp.size, (seconds, 0))) {
            let Some(bytes) = self.files.read(file) else { return Ok(None) };
            write_dated(&copy, &bytes, Some(seconds))?;
        }
        Ok(Some(Pair { file: way.display().to_string(), copy: name_of(&copy) }))
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

/// It touches no file that is as wanted. `seconds` are since 1970.
fn write_dated(path: &Path, bytes: &[u8], seconds: Option<i64>) -> Result<(), Error> {
    replace_if_changed(path, bytes)?;
    let is_needed = |&seconds: &i64| Stamp::of(path).is_none_or(|own| own.modified != (seconds, 0));
    let Some(seconds) = seconds.filter(is_needed) else { return Ok(()) };
    let (epoch, distance) = (SystemTime::UNIX_EPOCH, Duration::from_secs(seconds.unsigned_abs()));
    let time = if seconds < 0 { epoch - distance } else { epoch + distance };
    File::open(path).and_then(|file| file.set_modified(time)).map_err(Error::io("write", path))
}
