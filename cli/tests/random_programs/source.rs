//! Many programs in the same few files, so that they share the time of parsing the headers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::placement::Parts;
use crate::program::Program;

/// By their numbers in the batch.
pub type Numbered<'a> = BTreeMap<usize, &'a Program>;

/// The oracle has one type for all programs.
pub const ORACLE_HEAD: &str = r#"#include "standard.hpp"
#include "oracle.hpp"
using wide = oracle::Dual;
#include "system/vendor.hpp"
using real = oracle::Dual;
#include "prelude.hpp"
"#;

/// The request header is precompiled for the sources that open with it.
const HEAD: &str = r#"#include "clad/Differentiator/Differentiator.h"
using wide = double;
#include <vendor.hpp>
namespace in_double {
using real = double;
#include "prelude.hpp"
}
namespace in_float {
using real = float;
#include "prelude.hpp"
}
"#;

pub struct Source {
    pub path: PathBuf,
    /// The number of the program that starts on each line. None for the end of the last.
    starts: BTreeMap<usize, Option<usize>>,
}

/// The files that gradsmith is given.
pub struct Project {
    pub system_header: Source,
    pub sources: Vec<Source>,
}

impl Project {
    /// `headers` is a folder in one that `-isystem` names.
    pub fn write(folder: &Path, headers: &Path, programs: &Numbered) -> Self {
        let shares = |share: &dyn Fn(Parts, &Program, usize) -> String| -> Vec<Share> {
            let of_program = |(&number, program): (&usize, &&Program)| Share {
                number,
                namespace: format!(
                    "in_{}::program{number}",
                    if program.is_float { "float" } else { "double" }
                ),
                text: share(Parts::of(&program.text), program, number),
            };
            programs.iter().map(of_program).filter(|share| !share.text.is_empty()).collect()
        };
        let library = shares(&|parts, _, _| parts.system_header);
        let system_header = Source::write(headers.join("library.hpp"), "", &library, "");
        let head = format!("{HEAD}#include <{}/library.hpp>\n", headers.file_name().unwrap().display());

        let main = shares(&|parts, program, number| parts.main_source + &checker_glue(program, number));
        let main_head = format!("{head}#include \"harness.hpp\"\n");
        let mut sources =
            vec![Source::write(folder.join("requests.cpp"), &main_head, &main, &main_function(&main))];
        let other = shares(&|parts, _, _| parts.other_source);
        if !other.is_empty() {
            sources.push(Source::write(folder.join("other.cpp"), &head, &other, ""));
        }
        Self { system_header, sources }
    }

    pub fn blame(&self, diagnostics: &str) -> BTreeMap<usize, String> {
        self.sources.iter().chain([&self.system_header]).flat_map(|file| file.blame(diagnostics)).collect()
    }
}

/// What one program has in one file.
struct Share {
    number: usize,
    namespace: String,
    text: String,
}

fn original_glue(Program { requests, .. }: &Program) -> String {
    let (storage, original) = (requests.passing.storage(), requests.original());
    format!("using Call = points::Call<{storage}>;\nreal original(Call& call) {{ return {original}; }}\n")
}

fn oracle_glue(program: &Program, number: usize) -> String {
    format!(
        "{}void run(const char* path) {{ oracle::predict<{}>(path, {{{}, &carry, original}}); }}\n",
        original_glue(program),
        program.requests.passing.storage(),
        program.requests.for_harness(number, program.is_float)
    )
}

fn checker_glue(program: &Program, number: usize) -> String {
    let requests = &program.requests;
    format!(
        "{}void by_reverse(Call& call) {{ {} }}
real by_forward(Call& call) {{ return {}; }}
void twice(Call& call) {{ {} }}
void run(const char* path) {{ harness::check<{}>(path, {{{}, &carry, original, by_reverse, by_forward, twice}}); }}\n",
        original_glue(program),
        requests.gradient(),
        requests.forward(),
        requests.second_derivative(),
        requests.passing.storage(),
        requests.for_harness(number, program.is_float)
    )
}

fn main_function(shares: &[Share]) -> String {
    let calls: String =
        shares.iter().map(|share| format!("  {}::run(arguments[1]);\n", share.namespace)).collect();
    format!("int main(int, char** arguments) {{\n{calls}}}\n")
}

impl Source {
    /// To be compiled after `ORACLE_HEAD`.
    pub fn for_oracle(folder: &Path, programs: &Numbered) -> Self {
        let share = |(&number, program): (&usize, &&Program)| Share {
            number,
            namespace: format!("program{number}"),
            text: program.text.clone() + &oracle_glue(program, number),
        };
        let shares: Vec<Share> = programs.iter().map(share).collect();
        Self::write(folder.join("duals.cpp"), "", &shares, &main_function(&shares))
    }

    fn write(path: PathBuf, head: &str, shares: &[Share], tail: &str) -> Self {
        let (mut text, mut starts) = (head.to_owned(), BTreeMap::new());
        let mut line = head.lines().count() + 1;
        for share in shares {
            let part = format!("namespace {} {{\n{}}}\n", share.namespace, share.text);
            starts.insert(line, Some(share.number));
            line += part.lines().count();
            text += &part;
        }
        starts.insert(line, None);
        fs::write(&path, text + tail).unwrap();
        Self { path, starts }
    }

    /// The first error that concerns each program, by its own line or by a note's.
    pub fn blame(&self, diagnostics: &str) -> BTreeMap<usize, String> {
        let place = format!("{}:", self.path.file_name().unwrap().display());
        let (mut blamed, mut error) = (BTreeMap::new(), None);
        for line in diagnostics.lines() {
            if line.contains(": warning: ") {
                error = None;
            } else if let Some((_, message)) = line.split_once(": error: ") {
                error = Some(message);
            }
            let number = line.split_once(&place).and_then(|(_, rest)| {
                let line: usize = rest.split_once(':')?.0.parse().ok()?;
                *self.starts.range(..=line).next_back()?.1
            });
            if let Some((number, message)) = number.zip(error) {
                blamed.entry(number).or_insert_with(|| message.to_owned());
            }
        }
        blamed
    }
}
