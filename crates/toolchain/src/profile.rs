//! What a compiler does under the user's flags, as read from its answers.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Before the name of each feature test that the compiler has.
pub(crate) const PRESENT: &str = "gradsmith_finds";

pub type Macros = BTreeMap<String, Definition>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Definition {
    /// With their parentheses. Empty if the macro has none.
    pub parameters: String,
    pub body: String,
}

impl Definition {
    /// With its name, from a line of the preprocessor's.
    pub(crate) fn read(line: &str) -> Option<(String, Self)> {
        let text = line.strip_prefix("#define ")?;
        let (name, rest) = text.split_at(text.find(['(', ' ']).unwrap_or(text.len()));
        let (parameters, body) = rest.split_at(if rest.starts_with('(') { rest.find(')')? + 1 } else { 0 });
        Some((name.to_owned(), Self { parameters: parameters.to_owned(), body: body.trim().to_owned() }))
    }

    pub fn number(&self) -> Option<&str> {
        let digits = self.body.trim_end_matches(['L', 'l', 'U', 'u']);
        (self.parameters.is_empty() && digits.parse::<i64>().is_ok()).then_some(&self.body)
    }

    /// Whether it can be a macro's argument, and is the same text each time.
    pub fn can_be_quoted(&self) -> bool {
        let mut depth = Some(0usize);
        for character in self.body.chars() {
            depth = depth.and_then(|depth| match character {
                '(' => Some(depth + 1),
                ')' => depth.checked_sub(1),
                _ => Some(depth),
            });
        }
        let is_unsteady =
            ["_Pragma", "__COUNTER__", "__has_", "??"].iter().any(|word| self.body.contains(word));
        depth == Some(0) && !is_unsteady && !self.body.ends_with('\\')
    }
}

/// What a compiler does under the user's flags.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub is_clang: bool,
    pub target: String,
    /// The value of `-std=` in effect, such as `gnu++17`.
    pub standard: String,
    /// Where `#include <...>` looks, in order.
    pub system_dirs: Vec<SystemDir>,
    /// Those that are built in.
    pub macros: Macros,
    pub feature_tests: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SystemDir {
    Library(PathBuf),
    /// The compiler's own `stddef.h` and intrinsics, which no other compiler need understand.
    Builtin(PathBuf),
    Frameworks(PathBuf),
}

impl Profile {
    pub(crate) fn read(macros: &str, log: &str, builtin_dir: &str, users_dirs: &[&str]) -> Option<Self> {
        let mut is_built_in = false;
        let built_in = macros.lines().filter(|line| {
            is_built_in = if line.starts_with("# ") { line.contains("\"<built-in>\"") } else { is_built_in };
            is_built_in
        });
        let built_in = built_in.filter_map(Definition::read).collect();
        let present = macros.lines().filter_map(|line| line.strip_prefix("#define ")?.strip_prefix(PRESENT));
        let feature_tests = present.map(|test| test.trim().to_owned()).collect();
        let macros: HashMap<_, _> =
            macros.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' ')).collect();
        let is_defined = |name| macros.contains_key(name);
        let date = |name| macros.get(name)?.trim_end_matches('L').parse().ok();
        let dialect = if is_defined("__STRICT_ANSI__") { "c" } else { "gnu" };
        let standard = match date("__cplusplus") {
            Some(date) => format!("{dialect}++{}", standard_of(date)),
            None => format!("{dialect}{}", c_standard_of(date("__STDC_VERSION__").unwrap_or(0))),
        };

        let list =
            log.split_once("#include <...> search starts here:\n")?.1.split_once("End of search list.")?.0;
        let real = |dir: &str| PathBuf::from(dir).canonicalize().unwrap_or_else(|_| dir.into());
        let classify = |dir: &str| match dir.strip_suffix(" (framework directory)") {
            Some(dir) => SystemDir::Frameworks(real(dir)),
            None if real(dir) == real(builtin_dir) => SystemDir::Builtin(real(dir)),
            None => SystemDir::Library(real(dir)),
        };
        let is_users = |dir: &str| {
            let is_ignored =
                |given| log.contains(&format!("duplicate directory \"{given}\"\n  as it is a non-system"));
            users_dirs.iter().any(|given| real(given) == real(dir) && !is_ignored(given))
        };
        let is_clang = is_defined("__clang__");
        Some(Self {
            is_clang,
            target: log.lines().find_map(|line| line.strip_prefix("Target: "))?.to_owned(),
            standard,
            system_dirs: list.lines().map(str::trim).filter(|dir| !is_users(dir)).map(classify).collect(),
            macros: built_in,
            feature_tests,
        })
    }
}

/// A draft's `__cplusplus` lies between those of two standards. `2b` and `2c` are the names that
/// every supported Clang knows.
fn standard_of(date: u32) -> &'static str {
    match date {
        ..=199711 => "98",
        199712..=201103 => "11",
        201104..=201402 => "14",
        201403..=201703 => "17",
        201704..=202002 => "20",
        202003..=202302 => "2b",
        202303.. => "2c",
    }
}

fn c_standard_of(date: u32) -> &'static str {
    match date {
        ..=199409 => "89",
        199410..=199901 => "99",
        199902..=201112 => "11",
        201113..=201710 => "17",
        201711.. => "2x",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "Target: x86_64-linux-gnu\n#include \"...\" search starts here:\n\
                       #include <...> search starts here:\n /sdk/c++\n /gcc/include\n \
                       /sdk/Frameworks (framework directory)\nEnd of search list.\n";

    #[test]
    fn gcc_on_x86_is_read() {
        let macros = "# 0 \"<built-in>\"\n#define __x86_64__ 1\n# 0 \"<command-line>\"\n\
                      #define __cplusplus 201703L\n#define gradsmith_finds__has_builtin \n";
        let profile = Profile::read(macros, LOG, "/gcc/include", &[]);
        let expected = Profile {
            is_clang: false,
            target: "x86_64-linux-gnu".to_owned(),
            standard: "gnu++17".to_owned(),
            system_dirs: vec![
                SystemDir::Library("/sdk/c++".into()),
                SystemDir::Builtin("/gcc/include".into()),
                SystemDir::Frameworks("/sdk/Frameworks".into()),
            ],
            macros: Macros::from_iter(Definition::read("#define __x86_64__ 1")),
            feature_tests: vec!["__has_builtin".into()],
        };
        assert_eq!(profile, Some(expected));
    }

    #[test]
    fn clang_under_a_strict_draft_standard_is_read() {
        let macros = "#define __x86_64__ 1\n#define __clang__ 1\n#define __STRICT_ANSI__ 1\n\
                      #define __cplusplus 202101L\n";
        let profile = Profile::read(macros, LOG, "", &[]).unwrap();
        assert!(profile.is_clang);
        assert_eq!(profile.standard, "c++2b");
    }
}
