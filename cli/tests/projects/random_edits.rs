//! After any sequence of edits, `generate` and `watch` have what a cold run gives.
//!
//! Each sequence comes from one seed. `GRADSMITH_TEST_SEED` is the first, and `GRADSMITH_TEST_SEQUENCES` their number.

use std::collections::BTreeMap;
use std::fs;

use crate::folder::Folder;
use crate::random::{Random, setting};
use crate::sample::units;
use crate::watcher::Watcher;

const STEPS: usize = 10;
const FLAGS: &str = "src -- -Ifirst -Isecond -Iinclude @flags";

/// What an edit can change. Each has a value from 0 to 2.
#[rustfmt::skip]
const CHOICES: &[&str] = &[
    "constant", "macro", "type", "flag", "shadow", "callee", "helper", "unrelated", "home", "c", "request",
    "override", "assert", "header comment", "callee comment", "caller comment",
];

struct Tree {
    choices: BTreeMap<&'static str, usize>,
    is_broken: bool,
}

impl Tree {
    fn files(&self) -> BTreeMap<String, String> {
        let value = |name: &str| self.choices[name];
        let one_of = |name, texts: [&'static str; 3]| texts[value(name)];
        let comment = |name| "// A line.\n".repeat(value(name));
        let header = format!(
            "{}#include <config/order.h>\n#define GAIN {}.5\nconstexpr double offset = {};\n\
             struct State {{ {} }};\ndouble step(State* state);\ndouble bias(double x);\nextern \"C\" double in_c(double x);\n",
            comment("header comment"),
            value("macro"),
            value("constant"),
            one_of("type", ["double x, y;", "double y, x;", "float y; double x;"]),
        );
        let callee = format!(
            "#include <cassert>\n#include \"model.h\"\n{}static double helper(double x) {{ return x * {}; }}\n\
             double step(State* state) {{\n  {}\n  {} state->y += helper(state->x) * GAIN + FLAG * state->x;\n  return state->y * {};\n}}\n\
             int unrelated() {{ return {}; }}\n",
            comment("callee comment"),
            one_of("helper", ["x", "offset", "in_c(x)"]),
            one_of("assert", ["", "assert(state->x > 0);", "state->y *= __LINE__;"]),
            one_of(
                "callee",
                ["for (int i = 0; i < ORDER; ++i)", "if (state->x < ORDER)", "while (state->y < ORDER)"]
            ),
            if self.is_broken { "typo" } else { "offset" },
            value("unrelated"),
        );
        let caller = format!(
            "#include \"clad/Differentiator/Differentiator.h\"\n#include \"model.h\"\n{}\
             static double helper(double x) {{ return x * x * offset; }}\n\
             double model(double x) {{ State state{{}}; state.x = x; return step(&state) * helper(x) + bias(x) + in_c(x); }}\n\
             int main() {{ clad::gradient(model); {} }}\n",
            comment("caller comment"),
            one_of("request", ["", "clad::differentiate(model, 0);", "clad::gradient(bias);"]),
        );
        let c = format!(
            "double in_c(double x) {{ for (int i = 0; i < {}; ++i) x *= x; return x; }}\n",
            2 + value("c")
        );
        let weak = "__attribute__((weak)) double bias(double x) { return 2 * x; }\n";
        let strong = one_of(
            "override",
            ["", "double bias(double x) { return x * x; }\n", "static double bias(double x) { return x; }\n"],
        );
        let mut files = BTreeMap::from(
            [
                ("flags", format!("-DFLAG={}", value("flag"))),
                ("include/model.h", header),
                ("include/config/order.h", "#define ORDER 2\n".into()),
                ("src/main.cpp", caller),
                (one_of("home", ["src/step.cpp", "src/moved.cpp", "src/deep/step.cpp"]), callee),
                ("src/plain.c", c),
                ("src/weak.cpp", weak.into()),
                ("src/strong.cpp", strong.into()),
            ]
            .map(|(name, text)| (name.to_owned(), text)),
        );
        for (order, folder) in (3..).zip(["second", "first"]).take(value("shadow")) {
            files.insert(format!("{folder}/config/order.h"), format!("#define ORDER {order}\n"));
        }
        files
    }
}

/// Touches only what differs, and leaves no empty folder.
fn update(folder: &Folder, old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) {
    for name in old.keys().filter(|&name| !new.contains_key(name)) {
        fs::remove_file(folder.path(name)).unwrap();
        _ = folder.path(name).ancestors().skip(1).try_for_each(fs::remove_dir);
    }
    new.iter()
        .filter(|&(name, text)| old.get(name) != Some(text))
        .for_each(|(name, text)| folder.write(name, text));
}

#[test]
fn incremental_results_equal_cold_ones() {
    let first = setting("GRADSMITH_TEST_SEED", 0);
    (first..first + setting("GRADSMITH_TEST_SEQUENCES", 2)).for_each(check_sequence);
}

fn check_sequence(seed: u64) {
    let (random, folder) = (Random::new(seed), Folder::with(&[]));
    let mut tree =
        Tree { choices: CHOICES.iter().map(|&name| (name, random.below(3))).collect(), is_broken: false };
    update(&folder, &BTreeMap::new(), &tree.files());
    folder.run(&format!("generate --out incremental {FLAGS}"), 0);
    let watcher = Watcher::start(&folder, &format!("--out watched {FLAGS}"));
    for step in 0..STEPS {
        let (old, last_good) = (tree.files(), units(&folder, "incremental"));
        let edited: Vec<&str> = (0..random.between(1, 2)).map(|_| *random.pick(CHOICES)).collect();
        for name in &edited {
            tree.choices.entry(name).and_modify(|value| *value = (*value + random.between(1, 2)) % 3);
        }
        tree.is_broken = random.one_in(8);
        update(&folder, &old, &tree.files());

        let context =
            format!("seed {seed}, step {step}, which changed {edited:?} to give {:?}", tree.choices);
        _ = fs::remove_dir_all(folder.path("cold"));
        let [incremental, cold] = [("incremental", random.between(1, 4)), ("cold", 2)].map(|(out, jobs)| {
            folder.run(&format!("generate --out {out} -j {jobs} {FLAGS}"), tree.is_broken.into())
        });
        assert_eq!(incremental.stderr, cold.stderr, "{context}");
        if tree.is_broken {
            assert_eq!(units(&folder, "incremental"), last_good, "{context}");
        } else {
            let expected = units(&folder, "cold");
            assert!(!expected.is_empty());
            assert_eq!(units(&folder, "incremental"), expected, "{context}");
            watcher.wait_for(&context, || units(&folder, "watched") == expected);
        }
    }
}
