//! Asks a compiler's driver what it hands on to the compiler proper.
//!
//! Wrapper scripts, spec and configuration files, `-Wp,` and `-x` have all had their say by then.

use std::path::Path;

use crate::compiler::Compiler;
use crate::flags::Flags;
use crate::language::Language;

/// What GCC's driver adds for its own bookkeeping, each with how many values it takes.
const GCC_INTERNALS: &[(&str, usize)] = &[
    ("-quiet", 0),
    ("-version", 0),
    ("-imultiarch", 1),
    ("-imultilib", 1),
    ("-dumpdir", 1),
    ("-dumpbase", 1),
    ("-dumpbase-ext", 1),
    ("-auxbase", 1),
    ("-auxbase-strip", 1),
];

/// The language in which it reads `source`, and the flags in effect.
///
/// A compiler that does not tell is taken at its word. If its flags are at fault, its profile says so.
pub fn consult_driver(compiler: &Compiler, source: &Path) -> (Language, Flags) {
    // nvcc tells its host compiler the language, and so does a build system whose file has another's extension.
    let is_settled = compiler.nvcc.is_some() || Language::of(source) != Some(compiler.language);
    let told = if is_settled { Some(compiler.language) } else { compiler.flags.language() };
    let ask = |language: Language, is_told: bool| {
        let mut arguments = compiler.flags.for_compile(language);
        // With this flag Clang repeats its driver's command. Its own `-cc1` line is in another dialect.
        arguments.extend(["-grecord-gcc-switches", "-###", "-c", "-o", "/dev/null"]);
        arguments.extend(is_told.then_some(["-x", language.name()]).into_iter().flatten());
        let mut command = compiler.command(&[]);
        read_log(&compiler.run(command.args(arguments).arg(source)).ok()?.1)
    };
    let mut language = told.unwrap_or(compiler.language);
    let mut answer = ask(language, told.is_some());
    if let Some(&(actual, _)) = answer.as_ref().filter(|(actual, _)| *actual != language && !is_settled) {
        // A `-std=` goes only to its own language.
        (language, answer) = (actual, ask(actual, true));
    }
    let given: Vec<String> = compiler.flags.for_compile(language).into_iter().map(str::to_owned).collect();
    let words = answer.map_or_else(|| given.clone(), |(_, words)| with_native_unexpanded(words, &given));
    (language, Flags::new(&unwrapped(words)).unwrap_or_else(|_| compiler.flags.clone()))
}

/// The language and the flags, from what `-###` prints.
fn read_log(log: &str) -> Option<(Language, Vec<String>)> {
    let commands = log.lines().filter(|line| line.starts_with(' ')).filter_map(shlex::split);
    commands.into_iter().find_map(|words| {
        if words.get(1)? == "-cc1" {
            return read_clangs(&words);
        }
        // `-wrapper` may put other words first.
        let language = |word: &String| match word.rsplit('/').next()? {
            "cc1" => Some(Language::C),
            "cc1plus" => Some(Language::Cxx),
            _ => None,
        };
        let mut words = words.into_iter();
        let (language, mut flags) = (words.by_ref().find_map(|word| language(&word))?, Vec::new());
        while let Some(word) = words.next() {
            match GCC_INTERNALS.iter().find(|(option, _)| *option == word) {
                Some(&(_, values)) => words.by_ref().take(values).for_each(drop),
                None => flags.push(word),
            }
        }
        Some((language, flags))
    })
}

fn read_clangs(words: &[String]) -> Option<(Language, Vec<String>)> {
    let value_of = |option| words.windows(2).rfind(|pair| pair[0] == option).map(|pair| &pair[1]);
    let language = if value_of("-x")? == "c" { Language::C } else { Language::Cxx };
    // Only spaces and backslashes are escaped there.
    let (mut flags, mut characters) = (vec![String::new()], value_of("-dwarf-debug-flags")?.chars());
    while let Some(character) = characters.next() {
        match character {
            ' ' => flags.push(String::new()),
            '\\' => flags.last_mut()?.extend(characters.next()),
            _ => flags.last_mut()?.push(character),
        }
    }
    // A configuration file's flags are among them already.
    flags.retain(|flag| !["-###", "--driver-mode=", "--config"].iter().any(|start| flag.starts_with(start)));
    Some((language, flags.split_off(1)))
}

/// GCC spells `-march=native` out in its own names for processors, which Clang may lack.
fn with_native_unexpanded(mut words: Vec<String>, given: &[String]) -> Vec<String> {
    let is_machine = |word: &String| word.starts_with("-m");
    if given.iter().any(|word| is_machine(word) && word.ends_with("=native") && !words.contains(word)) {
        words.retain(|word| !is_machine(word));
        words.extend(given.iter().filter(|word| is_machine(word)).cloned());
    }
    words
}

/// The preprocessor gets what is meant for it alone after the other flags.
fn unwrapped(words: Vec<String>) -> Vec<String> {
    let (mut words, mut plain, mut wrapped) = (words.into_iter(), Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        match word.strip_prefix("-Wp,") {
            Some(list) => wrapped.extend(list.split(',').map(str::to_owned)),
            None if word == "-Xpreprocessor" => wrapped.extend(words.next()),
            None => plain.push(word),
        }
    }
    [plain, wrapped].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(log: &str) -> (Language, String) {
        let (language, words) = read_log(log).unwrap();
        (language, unwrapped(words).join("|"))
    }

    #[test]
    fn gccs_own_flags_are_left_out() {
        let log = "Target: x\n /gcc/cc1plus -quiet -imultiarch x \"-DA=a \\\"b\\$\" a.c -dumpbase a.c -O2\n as -o o\n";
        assert_eq!(read(log), (Language::Cxx, "-DA=a \"b$|a.c|-O2".into()));
    }

    #[test]
    fn clangs_driver_command_is_read() {
        let log =
            r#" "clang" "-cc1" "-dwarf-debug-flags" "clang -### -Wp,-I.,-DA=\"a\\ b\" -O1" "-x" "c" "a.c""#;
        assert_eq!(read(log), (Language::C, "-O1|-I.|-DA=\"a b\"".into()));
    }
}
