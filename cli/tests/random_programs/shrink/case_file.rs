//! A program as an acceptance case, which checks itself against finite differences.

use std::fs;

use crate::configuration::Configuration;
use crate::program::Program;
use crate::support::in_repository;

const ARGUMENTS: &str = "at[0], at[1], at.data() + 2, data.data(), n";

pub fn case_file(program: &Program, configuration: Configuration) -> String {
    let read = |name| fs::read_to_string(in_repository("fixtures/random").join(name)).unwrap();
    let flags = configuration.toolchain.flags.join(" ");
    let listed: Vec<&str> =
        program.listed().map(|parameter| ["i == 0", "i == 1", "i >= 2"][parameter]).collect();
    read("case.cpp.in")
        .replace("@ORIGIN@", &format!("Shrunk from a random program that failed in {configuration}."))
        .replace("@FLAGS@\n", &if flags.is_empty() { flags } else { format!("// flags: {flags}\n") })
        .replace("@PROGRAM@", with_what_it_names(&program.text, &read("prelude.hpp")).trim())
        .replace("@LISTED@", &listed.join(" || "))
        .replace("@GRADIENT@", &program.gradient_call(ARGUMENTS, "adjoints.data()"))
        .replace("@FORWARD@", &program.forward_call(ARGUMENTS))
        .replace("@INPUT@", &program.forward_input.to_string())
}

/// Puts before the text the prelude's includes and `using`, and the definitions that it needs.
fn with_what_it_names(text: &str, prelude: &str) -> String {
    let mut text = text.to_owned();
    // A paragraph that starts with a space is the rest of a class.
    let prelude = prelude.replace("\n\n ", "\n ");
    for paragraph in prelude.rsplit("\n\n") {
        let Some(head) = paragraph.lines().find(|line| !line.starts_with("//")) else { continue };
        let is_needed = match head.split([' ', '(']).collect::<Vec<_>>()[..] {
            ["struct" | "class", name, ..] | ["inline", _, name, ..] => text.contains(name),
            _ => true,
        };
        if is_needed {
            text = format!("{}\n\n{text}", paragraph.trim_end());
        }
    }
    text
}
