//! Sorts the user's one list of compiler flags by the steps that need each.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;
use gradsmith_host::as_operand;

use crate::language::Language;
use crate::nvcc::options as nvcc;
use crate::response_file::read_words;

/// GCC has the same limit.
const MOST_RESPONSE_FILES: usize = 2000;

/// Options whose value may be the next word.
#[rustfmt::skip]
const TAKE_A_VALUE: &[&str] = &[
    "-D", "-U", "-I", "-F", "-B", "-include", "-include-pch", "-imacros", "-isystem", "-iquote", "-idirafter",
    "-iframework", "-iprefix", "-iwithprefix", "-iwithprefixbefore", "-imultilib", "-isysroot", "--sysroot",
    "-target", "-arch", "--param", "-mllvm", "-Xclang", "-Xpreprocessor", "-Xassembler", "-Xlinker",
    "-L", "-l", "-T", "-e", "-u", "-z", "-framework", "-rpath", "-MF", "-MT", "-MQ", "-MJ", "-o", "-x",
];

/// Options whose value is a path, which may be joined to them.
#[rustfmt::skip]
const TAKE_A_PATH: &[&str] = &[
    "-I", "-F", "-B", "-L", "-isystem", "-iquote", "-idirafter", "-iframework", "-isysroot", "--sysroot=",
    "--sysroot", "-include-pch", "-include", "-imacros",
];

/// The first pattern that matches a flag gives its role. A final `*` stands for any ending.
#[rustfmt::skip]
const ROLES: &[(Role, &[&str])] = &[
    (Role::Overridden, &[
        "-c", "-S", "-E", "-M*", "-fsyntax-only", "-o*", "-x*", "-include-pch", "-fdeps-*", "-fmodule-mapper=*",
        "-fmodules-ts",
    ]),
    (Role::Headers, &[
        "-I*", "-F*", "-include*", "-imacros*", "-isystem*", "-iquote*", "-idirafter*", "-iframework*",
        "-iprefix*", "-iwithprefix*", "-D*", "-U*", "-Wp,-D*", "-Wp,-U*", "-Wp,-I*", "-Wp,-i*",
    ]),
    (Role::Output, &["-Wp,-M*"]),
    (Role::Meaning, &["-Wp,*"]),
    (Role::Link, &[
        "-l*", "-L*", "-Wl,*", "-Xlinker", "-T*", "-e", "-u", "-z", "-s", "-framework", "-rpath", "-rdynamic",
        "-static*", "-shared*", "-pie", "-no-pie", "-nostdlib", "-nostdlib++", "-nostartfiles",
        "-nodefaultlibs", "-fuse-ld=*",
    ]),
    (Role::Output, &[
        "-W*", "-w", "-v", "-H", "-g*", "-pipe", "-pedantic*", "-save-temps*", "--save-temps*",
        "--param*", "--coverage", "-Xassembler", "-mllvm", "-flto*", "-fplugin*", "-fpass-plugin*",
        "-fprofile*", "-fdump*", "-fopt-info*", "-ftime-*", "-fdiagnostics*", "-fcolor-diagnostics",
    ]),
    (Role::Meaning, &["-*"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    /// May change what the source means: the standard, the target.
    Meaning,
    /// Names the user's own macros and headers, or their folders.
    Headers,
    /// Changes only what the compiler reports or writes.
    Output,
    /// Concerns only the linker, as do words that are no options: objects and libraries.
    Link,
    /// Chooses the step to run, its language or its output file, which is for us to do.
    Overridden,
    /// Only nvcc knows it.
    Nvcc,
}

/// An option with its value, if that is a word of its own.
#[derive(Clone, Debug)]
struct Flag {
    words: Vec<String>,
    role: Role,
}

impl Flag {
    /// The option and its value, if that is a path.
    fn path(&self) -> Option<(&'static str, &str)> {
        let option = TAKE_A_PATH.iter().find(|option| self.words[0].starts_with(**option))?;
        Some((option, self.words.get(1).map_or(&self.words[0][option.len()..], String::as_str)))
    }

    fn rebase(&mut self, directory: &Path) {
        let Some((option, value)) = self.path() else { return };
        let path = directory.join(value);
        // A forced header may also be found on the include path.
        if directory.as_os_str().is_empty() || (matches!(option, "-include" | "-imacros") && !path.exists()) {
            return;
        }
        let path = path.to_string_lossy().into_owned();
        self.words =
            if self.words.len() == 1 { vec![format!("{option}{path}")] } else { vec![option.into(), path] };
    }

    fn suits(&self, language: Language) -> bool {
        let option = &self.words[0];
        if option.starts_with("-std=") || option.starts_with("--std=") {
            option.contains("++") == (language != Language::C)
        } else {
            language != Language::C || !option.starts_with("-stdlib=")
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Flags {
    flags: Vec<Flag>,
    pub response_files: Vec<PathBuf>,
}

impl Flags {
    pub fn new(words: &[String]) -> Result<Self, Error> {
        Self::in_directory(words, Path::new(""))
    }

    /// For a command that would run in `directory`.
    pub fn in_directory(words: &[String], directory: &Path) -> Result<Self, Error> {
        let mut read = Self::default();
        let mut words =
            without_xclang_headers(read.expand_response_files(words, directory, &[])?).into_iter();
        while let Some(option) = words.next() {
            let next_word = || words.next().ok_or_else(|| without_value(&option));
            let takes_a_value = TAKE_A_VALUE.contains(&option.as_str()) || nvcc::takes_next_word(&option);
            let value = takes_a_value.then(next_word).transpose()?;
            let words: Vec<String> = [option].into_iter().chain(value).collect();
            let role = if nvcc::is_only_for_nvcc(&words) { Role::Nvcc } else { role_of(&words[0]) };
            let mut flag = Flag { words, role };
            flag.rebase(directory);
            read.flags.push(flag);
        }
        Ok(read)
    }

    pub fn followed_by(mut self, later: &Self) -> Self {
        self.flags.extend_from_slice(&later.flags);
        self.response_files.extend_from_slice(&later.response_files);
        self
    }

    /// For a command that runs in another folder than `directory`, from which the paths start.
    pub fn seen_from_elsewhere(mut self, directory: &Path) -> Self {
        self.flags.iter_mut().for_each(|flag| flag.rebase(directory));
        self
    }

    /// The values of an option that takes a path.
    pub fn paths<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter_map(Flag::path)
            .filter(move |&(option, _)| option == wanted)
            .map(|(_, value)| value)
    }

    /// Those that are read before the source.
    pub fn forced_headers(&self) -> impl Iterator<Item = &str> {
        self.paths("-include").chain(self.paths("-imacros"))
    }

    /// The one that the last `-x` chooses, if that is C or C++.
    pub fn language(&self) -> Option<Language> {
        let last = self
            .flags
            .iter()
            .rfind(|flag| flag.role == Role::Overridden && flag.words[0].starts_with("-x"))?;
        [Language::C, Language::Cxx].into_iter().find(|language| last.words.concat()[2..] == *language.name())
    }

    /// Those that `-D` and `-U` name.
    pub fn macro_names(&self) -> impl Iterator<Item = String> {
        self.macros().map(|(name, _)| name)
    }

    /// The last `-D` or `-U` of it.
    pub fn about_macro(&self, name: &str) -> Option<String> {
        self.macros().filter(|(other, _)| other == name).last().map(|(_, flag)| flag)
    }

    fn macros(&self) -> impl Iterator<Item = (String, String)> {
        self.flags.iter().map(|flag| flag.words.concat()).filter_map(|flag| {
            let name = flag.strip_prefix("-D").or(flag.strip_prefix("-U"))?.split(['=', '(', ' ']).next()?;
            Some((name.to_owned(), flag))
        })
    }

    /// The definitions of macros, as a header would have them.
    pub fn macros_as_text(&self) -> String {
        let definitions =
            self.flags.iter().filter_map(|flag| Some(flag.words.concat().strip_prefix("-D")?.to_owned()));
        definitions.map(|definition| format!("#define {}\n", definition.replacen('=', " ", 1))).collect()
    }

    pub fn without(mut self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        self.flags.retain(|flag| !is_unwanted(&flag.words[0]));
        self
    }

    /// For asking the compiler about itself. The user's folders would pass for the system's in the answer.
    pub fn for_query(&self, language: Language) -> Vec<&str> {
        self.select(&[Role::Meaning], language)
    }

    pub fn for_parse(&self, language: Language) -> Vec<&str> {
        self.select(&[Role::Meaning, Role::Headers], language)
    }

    pub fn for_compile(&self, language: Language) -> Vec<&str> {
        self.select(&[Role::Meaning, Role::Headers, Role::Output], language)
    }

    /// Most flags matter here too, such as `-fopenmp`, `-fsanitize=` and `-flto`.
    pub fn for_link(&self) -> Vec<&str> {
        self.select(&[Role::Meaning, Role::Output, Role::Link], Language::Cxx)
    }

    pub fn each_for_parse(&self) -> impl Iterator<Item = &[String]> {
        self.each(&[Role::Meaning, Role::Headers], Language::Cxx)
    }

    /// Each flag's words, for translating them.
    pub fn each_for_nvcc(&self) -> impl Iterator<Item = &[String]> {
        self.each(&[Role::Meaning, Role::Headers, Role::Output, Role::Nvcc], Language::Cuda)
    }

    pub fn each_for_nvcc_link(&self) -> impl Iterator<Item = &[String]> {
        let flags = self.each(&[Role::Meaning, Role::Output, Role::Link], Language::Cxx);
        flags.filter(|words| !words[0].trim_start_matches('-').starts_with("std="))
    }

    /// Replaces each `@file` by the words in it. `open_files` are the ones being expanded.
    fn expand_response_files(
        &mut self,
        words: &[String],
        directory: &Path,
        open_files: &[&str],
    ) -> Result<Vec<String>, Error> {
        let mut expanded: Vec<String> = Vec::new();
        for word in words {
            let is_value = expanded.last().is_some_and(|option| TAKE_A_VALUE.contains(&option.as_str()));
            let Some(file) = word.strip_prefix('@').filter(|_| !is_value) else {
                expanded.push(word.clone());
                continue;
            };
            if open_files.contains(&file) {
                return Err(Error::new(format!("the response file {file} includes itself")));
            }
            let path = directory.join(file);
            let text = fs::read_to_string(&path).map_err(Error::io("read", &path))?;
            self.response_files.push(path);
            if self.response_files.len() > MOST_RESPONSE_FILES {
                return Err(Error::new(format!(
                    "the flags name more than {MOST_RESPONSE_FILES} response files, \
                     if those are counted that name each other"
                )));
            }
            let inner =
                read_words(&text).ok_or_else(|| Error::new(format!("{file} has an unclosed quote")))?;
            expanded.extend(self.expand_response_files(
                &inner,
                directory,
                &[open_files, &[file]].concat(),
            )?);
        }
        Ok(expanded)
    }

    fn select(&self, roles: &[Role], language: Language) -> Vec<&str> {
        self.each(roles, language).flatten().map(String::as_str).collect()
    }

    fn each(&self, roles: &[Role], language: Language) -> impl Iterator<Item = &[String]> {
        let selected =
            self.flags.iter().filter(move |flag| roles.contains(&flag.role) && flag.suits(language));
        selected.map(|flag| &flag.words[..])
    }
}

/// These go before the user's flags, so that our headers hide those of an installed Clad.
pub fn runtime_flags(runtime_dir: &Path) -> [OsString; 2] {
    ["-I".into(), as_operand(runtime_dir).into()]
}

fn without_value(option: &str) -> Error {
    Error::wrong_usage(format!("the flag `{option}` needs a value"))
}

fn role_of(option: &str) -> Role {
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(prefix) => option.starts_with(prefix),
        None => option == *pattern,
    };
    ROLES.iter().find(|(_, patterns)| patterns.iter().any(matches)).map_or(Role::Link, |&(role, _)| role)
}

/// CMake names precompiled headers to Clang as `-Xclang -include -Xclang FILE`.
fn without_xclang_headers(mut words: Vec<String>) -> Vec<String> {
    let is_one =
        |words: &[String]| words[0] == "-Xclang" && words[1].starts_with("-include") && words[2] == "-Xclang";
    while let Some(at) = words.windows(3).position(is_one) {
        words.remove(at + 2);
        words.remove(at);
    }
    words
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
        assert_eq!(flags(MIXED).for_parse(Language::Cxx).join(" "), "-O2 -I inc -DN=2 -fopenmp");
    }

    #[test]
    fn the_query_gets_none_of_the_users_headers() {
        assert_eq!(
            flags("-Iinc -isystem sys -include a.h -isysroot /r").for_query(Language::Cxx),
            ["-isysroot", "/r"]
        );
    }

    #[test]
    fn linker_inputs_go_only_to_the_link_in_their_order() {
        let mixed = flags(MIXED);
        assert_eq!(mixed.for_compile(Language::Cxx).join(" "), "-O2 -I inc -DN=2 -Wall -fopenmp");
        assert_eq!(mixed.for_link().join(" "), "-O2 -Wall -lm -L lib extra.o -fopenmp -Wl,-z,now");
    }

    #[test]
    fn a_value_stays_with_its_option() {
        assert_eq!(flags("-Xlinker -O1 -D -lm").for_parse(Language::Cxx), ["-D", "-lm"]);
        assert_eq!(Flags::new(&["-I".to_owned()]).unwrap_err(), without_value("-I"));
    }

    #[test]
    fn a_commands_paths_start_from_its_directory_and_precompiled_headers_are_read_as_text() {
        let line = "-Iinc -isystem ../sys -Xclang -include-pch -Xclang a.pch -Xclang -include -Xclang a.h";
        let flags = Flags::in_directory(&shlex::split(line).unwrap(), Path::new("/build")).unwrap();
        assert_eq!(
            flags.for_parse(Language::Cxx).join(" "),
            "-I/build/inc -isystem /build/../sys -include a.h"
        );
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
        assert_eq!(Flags::new(&words).unwrap().for_parse(Language::Cxx), ["-DNAME=a b"]);
        fs::write(&file, &words[0]).unwrap();
        assert!(Flags::new(&words).unwrap_err().message().ends_with("includes itself"));
    }

    #[test]
    fn response_files_that_multiply_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        for level in 0..60 {
            fs::write(folder.path().join(level.to_string()), format!("@{0} @{0}", level + 1)).unwrap();
        }
        fs::write(folder.path().join("60"), "-O1").unwrap();
        let read = Flags::in_directory(&["@0".to_owned()], folder.path());
        assert!(read.unwrap_err().message().contains("more than 2000 response files"));
    }

    #[test]
    fn any_flags_are_sorted_without_losing_or_parting_words() {
        let pieces = [
            "-", "-I", "-D", "-o", "-x", "-std=", "c++", "-include", "-Xclang", "-arch", "=", "é", " ", " -",
        ];
        gradsmith_fuzz::each_round(|random| {
            let line = gradsmith_fuzz::text_of(random, &pieces).replace('@', "");
            let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
            let flags = match Flags::new(&words) {
                Ok(flags) => flags,
                Err(error) => return assert_eq!(error, without_value(words.last().unwrap()), "{line}"),
            };
            let kept: Vec<String> = flags.flags.iter().flat_map(|flag| flag.words.clone()).collect();
            assert_eq!(kept, without_xclang_headers(words), "{line}");
            // A step's own flags can be read again, and give that step the same.
            for language in [Language::C, Language::Cxx] {
                let own: Vec<String> = flags.for_compile(language).into_iter().map(str::to_owned).collect();
                let again = Flags::new(&own).unwrap();
                assert_eq!(again.for_compile(language), without_xclang_headers(own), "{line}");
            }
            let moved = flags.seen_from_elsewhere("/far".as_ref());
            assert!(moved.paths("-I").all(|path| path.starts_with('/')), "{line}");
        });
    }
}
