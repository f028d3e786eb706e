//! A program as an acceptance case, which checks itself against finite differences.

use std::fs;
use std::path::{Path, PathBuf};

use crate::configuration::Configuration;
use crate::placement::{self, Parts};
use crate::program::Program;
use crate::requests::Second;
use crate::support::in_repository;
use crate::vendor;

/// Writes a source in `parent`, or a folder if the program needs several files, and returns its path.
pub fn write_case(program: &Program, configuration: Configuration, parent: &Path) -> PathBuf {
    let (text, name) = (&program.text, format!("random_{}", program.seed));
    let real = if program.is_float { "float" } else { "double" };
    let prelude = format!("using real = {real};\n\n{}", paragraphs_named_in(text, &fixture("prelude.hpp")));
    if !placement::uses_system_header(text)
        && !placement::uses_other_source(text)
        && !vendor::is_called_in(text)
    {
        let body = format!("#include \"../../random/standard.hpp\"\n\n{}", in_namespace(&(prelude + text)));
        let path = parent.join(format!("{name}.cpp"));
        fs::write(&path, main_source(program, configuration, &body, "../../random")).unwrap();
        return path;
    }

    let (folder, parts) = (parent.join(name), Parts::of(text));
    _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    let write = |name, text: String| fs::write(folder.join(name), text).unwrap();
    let standard = "#include \"../../../random/standard.hpp\"";
    write("prelude.hpp", format!("#pragma once\n\n{standard}\n\n{}", in_namespace(&prelude)));
    write(
        "library.hpp",
        format!(
            "#pragma once\n\n#include \"prelude.hpp\"\n\n#pragma GCC system_header\n\nusing wide = double;\n\n{}{}",
            paragraphs_named_in(text, &fixture("system/vendor.hpp")),
            in_namespace(&parts.system_header)
        ),
    );
    let source = |part| format!("#include \"library.hpp\"\n\n{}", in_namespace(part));
    if !parts.other_source.is_empty() {
        write("other.cpp", source(&parts.other_source));
    }
    write("main.cpp", main_source(program, configuration, &source(&parts.main_source), "../../../random"));
    folder
}

/// `random` is the way from the case to `fixtures/random`.
fn main_source(program: &Program, configuration: Configuration, body: &str, random: &str) -> String {
    let (requests, flags) = (&program.requests, configuration.toolchain.flags.join(" "));
    let listed: Vec<&str> =
        requests.listed().map(|parameter| ["i == 0", "i == 1", "i >= 2"][parameter]).collect();
    fixture("case.cpp.in")
        .replace("@ORIGIN@", &format!("Shrunk from a random program that failed in {configuration}."))
        .replace("@FLAGS@\n", &if flags.is_empty() { flags } else { format!("// flags: {flags}\n") })
        .replace("@RANDOM@", random)
        .replace("@PROGRAM@", body.trim())
        .replace("@LISTED@", &listed.join(" || "))
        .replace("@CALL@", &format!("points::Call<{}>", requests.passing.storage()))
        .replace("@ORIGINAL@", &requests.original())
        .replace("@GRADIENT@", &requests.gradient())
        .replace("@FORWARD@", &requests.forward())
        .replace("@INPUT@", &requests.forward_input.to_string())
        .replace("@SECOND@\n", &second_checks(program))
}

fn second_checks(Program { requests, is_float, .. }: &Program) -> String {
    let Some(second) = requests.second else { return String::new() };
    let check = |got: &str, one: &str, other: &str| {
        if *is_float {
            // `CHECK_CURVATURE` takes steps that are too short for `float`.
            let want = format!("check::slope([&] {{ return check::slope(value, {one}); }}, {other})");
            format!("check::near({got}, {want}, 0.05, \"{got}\", __LINE__);\n")
        } else {
            format!("CHECK_CURVATURE({got}, {one}, {other}, value());\n")
        }
    };
    let mut text = format!("\n    start();\n    {}\n    auto second = call;\n", requests.second_derivative());
    if second == Second::Product {
        text += "    for (int i = 0; i < points::input_count; ++i)\n      if (is_listed(i)) ";
        text += &check("second.adjoint[i]", "point.at[i]", "step");
    }
    let inputs: Vec<String> = requests.rows().iter().map(|input| format!("point.at[{input}]")).collect();
    let entries = inputs.iter().flat_map(|row| inputs.iter().map(move |column| (row, column)));
    for (entry, (row, column)) in entries.enumerate() {
        text += &format!("    {}", check(&format!("second.hessian[{entry}]"), row, column));
    }
    text
}

/// A callee may have the name of a function of the C library.
fn in_namespace(text: &str) -> String {
    format!("namespace program {{\n\n{}\n\n}}  // namespace program\n", text.trim())
}

/// The header's `using`, and the definitions that the text needs.
fn paragraphs_named_in(text: &str, header: &str) -> String {
    let mut needed = String::new();
    // A paragraph that starts with a space is the rest of a class.
    for paragraph in header.replace("\n\n ", "\n ").rsplit("\n\n") {
        let is_head = |line: &&str| !line.starts_with("//") && !line.starts_with("template");
        let Some(head) = paragraph.lines().find(is_head) else { continue };
        let is_needed = match head.split([' ', '(']).collect::<Vec<_>>()[..] {
            ["struct" | "class", name, ..] | ["inline", _, name, ..] => {
                text.contains(name) || needed.contains(name)
            }
            _ => true,
        };
        if is_needed {
            needed = format!("{}\n\n{needed}", paragraph.trim_end());
        }
    }
    needed
}

fn fixture(name: &str) -> String {
    fs::read_to_string(in_repository("fixtures/random").join(name)).unwrap()
}
