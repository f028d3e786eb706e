//! Many programs as one C++ source, so that they share the time of parsing the headers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::program::Program;

const ARGUMENTS: &str = "call.a, call.b, call.x, call.data, call.n";

/// By their numbers in the batch.
pub type Numbered<'a> = BTreeMap<usize, &'a Program>;

pub struct Source {
    pub path: PathBuf,
    /// The number of the program that starts on each line. None for the end of the last.
    starts: BTreeMap<usize, Option<usize>>,
}

impl Source {
    /// To be compiled after `oracle.hpp` and the prelude.
    pub fn for_oracle(folder: &Path, programs: &Numbered) -> Self {
        Self::write(folder.join("duals.cpp"), "", programs, |program, number| {
            format!(
                "real call(real a, real b, real* x, const real* data, int n) {{ return f(a, b, x, data, n); }}
void run(const char* path) {{ oracle::predict(path, {{{}, &carry, call}}); }}\n",
                program.request(number)
            )
        })
    }

    pub fn with_requests(folder: &Path, programs: &Numbered) -> Self {
        let head = r#"#include "clad/Differentiator/Differentiator.h"
#include "harness.hpp"
using real = double;
#include "prelude.hpp"
"#;
        Self::write(folder.join("requests.cpp"), head, programs, |program, number| {
            format!(
                "double original(harness::Call& call) {{ return f({ARGUMENTS}); }}
void reverse(harness::Call& call) {{ {} }}
double forward(harness::Call& call) {{ return {}; }}
void run(const char* path) {{ harness::check(path, {{{}, &carry, original, reverse, forward}}); }}\n",
                program.gradient_call(ARGUMENTS, "call.adjoints"),
                program.forward_call(ARGUMENTS),
                program.request(number)
            )
        })
    }

    fn write(
        path: PathBuf,
        head: &str,
        programs: &Numbered,
        run: impl Fn(&Program, usize) -> String,
    ) -> Self {
        let (mut text, mut starts, mut calls) = (head.to_owned(), BTreeMap::new(), String::new());
        let mut line = head.lines().count() + 1;
        for (&number, program) in programs {
            let part = format!("namespace program{number} {{\n{}{}}}\n", program.text, run(program, number));
            starts.insert(line, Some(number));
            line += part.lines().count();
            text += &part;
            calls += &format!("  program{number}::run(arguments[1]);\n");
        }
        starts.insert(line, None);
        fs::write(&path, format!("{text}int main(int, char** arguments) {{\n{calls}}}\n")).unwrap();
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
