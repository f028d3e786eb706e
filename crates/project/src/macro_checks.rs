//! The lines by which a unit fails to compile under other macros than its derivatives were made with.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use gradsmith_scan::{Premise, Test};
use gradsmith_toolchain::{Definition, Language};

use crate::pass::Pass;
use crate::premises::Origin;
use crate::schedule::Outcome;

const TEXT_MACROS: &str =
    "#define GRADSMITH_QUOTE(...) #__VA_ARGS__\n#define GRADSMITH_TEXT(...) GRADSMITH_QUOTE(__VA_ARGS__)\n";

#[derive(Default)]
pub(crate) struct MacroChecks<'a> {
    /// What is asked of each macro, and its definition before the source.
    initial: BTreeMap<String, (BTreeSet<Test>, Option<&'a Definition>)>,
    /// Whether the implementation's headers define it. Clang has read those under its own macros.
    finally_defined: BTreeMap<String, bool>,
}

impl Pass<'_> {
    /// For the unit of the source `own`, given the functions that it answers for in each source.
    pub fn macro_checks<'a>(
        &self,
        own: usize,
        reached: &BTreeMap<usize, BTreeSet<usize>>,
        outcome: &'a Outcome,
    ) -> MacroChecks<'a> {
        let mut checks = MacroChecks::default();
        // nvcc compiles a unit several times, each under other macros of its own.
        let has_nvcc = |source: usize| self.settings[source].compiler.language == Language::Cuda;
        for (&source, functions) in reached {
            for (premise, origin) in outcome.trees[&source].basis.premises(functions.iter().copied()) {
                let Premise { name, test, is_defined_in_files } = premise;
                let is_reserved = name.starts_with('_');
                if (is_reserved && (has_nvcc(own) || has_nvcc(source)))
                    || !self.have_alike(own, source, &name)
                {
                    continue;
                }
                let is_public = !is_reserved || name.starts_with("__cpp_lib_");
                let is_compared = matches!(test, Test::Compared(_));
                if source == own && !is_compared && is_public && !is_defined_in_files && !has_nvcc(own) {
                    match origin {
                        Origin::Implementation => checks.finally_defined.insert(name.clone(), true),
                        Origin::Initial(None) => checks.finally_defined.insert(name.clone(), false),
                        Origin::Initial(Some(_)) => None,
                    };
                }
                if let Origin::Initial(definition) = origin {
                    let entry = checks.initial.entry(name).or_insert((BTreeSet::new(), definition.as_ref()));
                    entry.0.insert(test);
                }
            }
        }
        checks
    }

    /// Sources that were given one macro alike are taken to be compiled alike. The other may have no unit.
    fn have_alike(&self, own: usize, other: usize, name: &str) -> bool {
        let both = [own, other].map(|source| &self.settings[source]);
        let [given, others] = both.map(|settings| settings.compiler.effective.about_macro(name));
        let [toolchain, others_toolchain] = both.map(|settings| settings.toolchain.get().map(Arc::as_ptr));
        let is_unforced =
            both.iter().all(|settings| settings.compiler.effective.forced_headers().count() == 0);
        let is_compilers = name.starts_with('_') || matches!(name, "linux" | "unix" | "i386");
        Arc::ptr_eq(both[0], both[1])
            || (given == others && is_unforced && (toolchain == others_toolchain || !is_compilers))
    }
}

impl MacroChecks<'_> {
    /// A definition that holds the project's folder `root` would tie the unit to one checkout.
    pub fn before_source(&self, root: &Path) -> String {
        let holds_root = |body: &str| root.parent().is_some() && body.contains(&*root.to_string_lossy());
        let (mut text, mut comparisons) = (String::new(), String::new());
        for (name, (tests, definition)) in &self.initial {
            let number = definition.map_or(Some("0"), Definition::number);
            let changes = |test: &Test| match test {
                Test::Compared(comparison) => {
                    Some(format!("({name} {comparison}) != ({} {comparison})", number?))
                }
                _ => None,
            };
            let changes: Option<Vec<String>> =
                tests.iter().filter(|test| **test != Test::Defined).map(changes).collect();
            let condition = match (definition, changes.as_deref()) {
                (None, Some(changes)) if !tests.contains(&Test::Defined) => {
                    format!("defined({name}) && ({})", changes.join(" || "))
                }
                (None, _) if self.finally_defined.contains_key(name) => continue,
                (None, _) => format!("defined({name})"),
                (Some(_), changes) => {
                    [&[format!("!defined({name})")], changes.unwrap_or_default()].concat().join(" || ")
                }
            };
            _ = writeln!(text, "#if {condition}\n#error {}\n#endif", complaint(name));
            let is_fit =
                |own: &&Definition| changes.is_none() && own.can_be_quoted() && !holds_root(&own.body);
            if let Some(Definition { parameters, body }) = definition.filter(is_fit) {
                let arguments = parameters.replace("...", "_");
                let [now, then] =
                    [name, "GRADSMITH_THEN"].map(|name| format!("GRADSMITH_TEXT({name}{arguments})"));
                _ = writeln!(
                    comparisons,
                    "#define GRADSMITH_THEN{parameters} {body}\n\
                     static_assert(__builtin_strcmp({now}, {then}) == 0, {});\n\
                     #undef GRADSMITH_THEN",
                    complaint(name)
                );
            }
        }
        if comparisons.is_empty() { text } else { text + TEXT_MACROS + &comparisons }
    }

    pub fn after_source(&self) -> String {
        let check = |(name, &is_defined): (&String, &bool)| {
            format!(
                "#if{}def {name}\n#error {}\n#endif\n",
                if is_defined { "n" } else { "" },
                complaint(name)
            )
        };
        self.finally_defined.iter().map(check).collect()
    }
}

fn complaint(name: &str) -> String {
    format!("\"gradsmith: {name} has changed; generate with these flags and this compiler\"")
}
