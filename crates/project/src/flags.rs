//! Sorts the user's one list of compiler flags by the steps that need each.

use std::fs;
use std::path::Path;

use crate::Error;
use crate::sources::Language;

/// Options whose value may be the next word.
#[rustfmt::skip]
const TAKE_A_VALUE: &[&str] = &[
    "-D", "-U", "-I", "-F", "-B", "-include", "-include-pch", "-imacros", "-isystem", "-iquote", "-idirafter",
    "-iframework", "-iprefix", "-iwithprefix", "-iwithprefixbefore", "-imultilib", "-isysroot", "--sysroot",
    "-target", "-arch", "--param", "-mllvm", "-Xclang", "-Xpreprocessor", "-Xassembler", "-Xlinker",
    "-L", "-l", "-T", "-e", "-u", "-z", "-framework", "-rpath", "-MF", "-MT", "-MQ", "-MJ", "-o", "-x",
];

/// The first pattern that matches a flag gives its role. A final `*` stands for any ending.
#[rustfmt::skip]
const ROLES: &[(Role, &[&str])] = &[
    (Role::Overridden, &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-o*", "-x*"]),
    (Role::Headers, &[
        "-I*", "-F*", "-include*", "-imacros*", "-isystem*", "-iquote*", "-idirafter*", "-iframework*",
        "-iprefix*", "-iwithprefix*",
    ]),
    (Role::Link, &[
        "-l*", "-L*", "-Wl,*", "-Xlinker", "-T*", "-e", "-u", "-z", "-s", "-framework", "-rpath", "-rdynamic",
        "-static*", "-shared*", "-pie", "-no-pie", "-nostdlib", "-nostdlib++", "-nostartfiles",
        "-nodefaultlibs", "-fuse-ld=*",
    ]),
    (Role::Meaning, &["-Wp,-D*", "-Wp,-U*"]),
    (Role::Output, &[
        "-W*", "-w", "-v", "-H", "-g*", "-M*", "-pipe", "-pedantic*", "-save-temps*", "--save-temps*",
        "--param*", "--coverage", "-Xassembler", "-mllvm", "-flto*", "-fplugin*", "-fpass-plugin*",
        "-fprofile*", "-fdump*", "-fopt-info*", "-ftime-*", "-fdiagnostics*", "-fcolor-diagnostics",
    ]),
    (Role::Meaning, &["-*"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    /// May change what the source means: macros, the standard, the target.
    Meaning,
    /// Names the user's own headers, or their folders.
    Headers,
    /// Changes only what the compiler reports or writes.
    Output,
    /// Concerns only the linker, as do words that are no options: objects and libraries.
    Link,
    /// Chooses the step to run, its language or its output file, which is for us to do.
    Overridden,
}

/// An option with its value, if that is a word of its own.
#[derive(Clone, Debug)]
struct Flag {
    words: Vec<String>,
    role: Role,
}

impl Flag {
    fn suits(&self, language: Language) -> bool {
        let option = &self.words[0];
        if option.starts_with("-std=") || option.starts_with("--std=") {
            option.contains("++") == (language == Language::Cxx)
        } else {
            language == Language::Cxx || !option.starts_with("-stdlib=")
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Flags(Vec<Flag>);

impl Flags {
    pub fn new(words: &[String]) -> Result<Self, Error> {
        let mut words = expand_response_files(words, &[])?.into_iter();
        let mut flags = Vec::new();
        while let Some(option) = words.next() {
            let role = role_of(&option);
            let next_word = || words.next().ok_or_else(|| Error::FlagWithoutValue(option.clone()));
            let value = TAKE_A_VALUE.contains(&option.as_str()).then(next_word).transpose()?;
            flags.push(Flag { words: [option].into_iter().chain(value).collect(), role });
        }
        Ok(Self(flags))
    }

    pub fn followed_by(mut self, later: &Self) -> Self {
        self.0.extend_from_slice(&later.0);
        self
    }

    pub fn without(mut self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        self.0.retain(|flag| !is_unwanted(&flag.words[0]));
        self
    }

    /// For asking the compiler about itself. The user's folders would pass for the system's in the answer.
    pub fn for_query(&self) -> Vec<&str> {
        self.select(&[Role::Meaning], Language::Cxx)
    }

    pub fn for_parse(&self) -> Vec<&str> {
        self.select(&[Role::Meaning, Role::Headers], Language::Cxx)
    }

    pub fn for_compile(&self, language: Language) -> Vec<&str> {
        self.select(&[Role::Meaning, Role::Headers, Role::Output], language)
    }

    /// Most flags matter here too, such as `-fopenmp`, `-fsanitize=` and `-flto`.
    pub fn for_link(&self) -> Vec<&str> {
        self.select(&[Role::Meaning, Role::Output, Role::Link], Language::Cxx)
    }

    fn select(&self, roles: &[Role], language: Language) -> Vec<&str> {
        let selected = self.0.iter().filter(|flag| roles.contains(&flag.role) && flag.suits(language));
        selected.flat_map(|flag| &flag.words).map(String::as_str).collect()
    }
}

fn role_of(option: &str) -> Role {
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(prefix) => option.starts_with(prefix),
        None => option == *pattern,
    };
    ROLES.iter().find(|(_, patterns)| patterns.iter().any(matches)).map_or(Role::Link, |&(role, _)| role)
}

/// Replaces each `@file` by the words in it. `open_files` are the ones being expanded.
fn expand_response_files(words: &[String], open_files: &[&str]) -> Result<Vec<String>, Error> {
    let mut expanded: Vec<String> = Vec::new();
    for word in words {
        let is_value = expanded.last().is_some_and(|option| TAKE_A_VALUE.contains(&option.as_str()));
        let Some(file) = word.strip_prefix('@').filter(|_| !is_value) else {
            expanded.push(word.clone());
            continue;
        };
        if open_files.contains(&file) {
            return Err(Error::ResponseFileLoop(file.to_owned()));
        }
        let text = fs::read_to_string(file).map_err(Error::io("read", Path::new(file)))?;
        let inner = shlex::split(&text).ok_or_else(|| Error::UnclosedQuote(file.to_owned()))?;
        expanded.extend(expand_response_files(&inner, &[open_files, &[file]].concat())?);
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(line: &str) -> Flags {
        Flags::new(&shlex::split(line).unwrap()).unwrap()
    }

    const MIXED: &str = "-O2 -I inc -DN=2 -Wall -lm -L lib extra.o -fopenmp -MD -MF deps.d -Wl,-z,now";

    #[test]
    fn the_parse_gets_only_what_changes_meaning() {
        assert_eq!(flags(MIXED).for_parse().join(" "), "-O2 -I inc -DN=2 -fopenmp");
    }

    #[test]
    fn the_query_gets_none_of_the_users_headers() {
        assert_eq!(flags("-Iinc -isystem sys -include a.h -isysroot /r").for_query(), ["-isysroot", "/r"]);
    }

    #[test]
    fn linker_inputs_go_only_to_the_link_in_their_order() {
        let mixed = flags(MIXED);
        assert_eq!(
            mixed.for_compile(Language::Cxx).join(" "),
            "-O2 -I inc -DN=2 -Wall -fopenmp -MD -MF deps.d"
        );
        assert_eq!(mixed.for_link().join(" "), MIXED.replace("-I inc ", ""));
    }

    #[test]
    fn a_value_stays_with_its_option() {
        assert_eq!(flags("-Xlinker -O1 -D -lm").for_parse(), ["-D", "-lm"]);
        assert!(matches!(Flags::new(&["-I".to_owned()]), Err(Error::FlagWithoutValue(_))));
    }

    #[test]
    fn each_language_gets_its_own_standard() {
        let both = flags("-std=gnu++17 -std=c11 -stdlib=libc++");
        assert_eq!(both.for_compile(Language::C), ["-std=c11"]);
        assert_eq!(both.for_compile(Language::Cxx), ["-std=gnu++17", "-stdlib=libc++"]);
    }

    #[test]
    fn flags_cannot_redirect_the_output() {
        let pasted = flags("-c -o model.cpp -x c++ -O1");
        assert_eq!(pasted.for_compile(Language::Cxx), ["-O1"]);
        assert_eq!(pasted.for_link(), ["-O1"]);
    }

    #[test]
    fn response_files_are_read_and_may_not_include_themselves() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let words = [format!("@{}", file.path().display())];
        fs::write(&file, "-lm\n'-DNAME=a b'").unwrap();
        assert_eq!(Flags::new(&words).unwrap().for_parse(), ["-DNAME=a b"]);
        fs::write(&file, &words[0]).unwrap();
        assert!(matches!(Flags::new(&words), Err(Error::ResponseFileLoop(_))));
    }
}
