//! Follows each guide of the manual as a reader would, and checks the links of all the docs.
//!
//! A block of code whose first line is a comment with a file's name is saved as that file. In a `console` block, each
//! `$` line is run, and must print the lines below it; `...` stands for any text.
//!
//! With `GRADSMITH_TEST_INSTALLED` set, the `gradsmith` on `PATH` is used, with no help in finding its CMake package.

#[path = "support/folder.rs"]
mod folder;
#[allow(dead_code, reason = "the guides choose the compilers")]
mod support;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use folder::Folder;
use support::{GRADSMITH, in_repository, run};

fn shell(folder: &Folder, line: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", line]).current_dir(&folder.0);
    // For a test machine, where one may be root, and has few cores and no network.
    command.envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")));
    command.env("OMPI_MCA_rmaps_base_oversubscribe", "1").env("OMPI_MCA_btl", "self,vader");
    command.env("OMPI_MCA_oob_tcp_if_include", "lo");
    if env::var_os("GRADSMITH_TEST_INSTALLED").is_none() {
        let own = Path::new(GRADSMITH).parent().unwrap().to_owned();
        let path = env::join_paths([own].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())));
        let package = folder.run("cmake-dir --out .package", 0).stdout;
        command.env("PATH", path.unwrap()).env("Gradsmith_DIR", package.trim_end());
    }
    command
}

fn matches(printed: &str, expected: &str) -> bool {
    let mut parts = Vec::from_iter(expected.split("...")).into_iter();
    let Some(mut rest) = printed.strip_prefix(parts.next().unwrap()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts.all(|part| rest.split_once(part).map(|(_, after)| rest = after).is_some()) && rest.ends_with(last)
}

fn follow(page: &str) {
    let (text, folder) = (fs::read_to_string(in_repository(page)).unwrap(), Folder::with(&[]));
    let mut commands = 0;
    for (language, block) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        let first = block.lines().next().unwrap_or_default();
        let name = first.strip_prefix("// ").or(first.strip_prefix("# "));
        if language == "console" {
            for step in format!("\n{block}").split("\n$ ").skip(1) {
                let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
                let printed =
                    folder::run(&mut shell(&folder, line), i32::from(expected.contains("error: "))).stdout;
                assert!(
                    matches(printed.trim_end(), expected.trim_end()),
                    "{page}: `{line}` printed:\n{printed}"
                );
                commands += 1;
            }
        } else if let Some(name) = name.filter(|name| name.contains('.') && !name.contains(' ')) {
            folder.write(name, block);
        }
    }
    assert!(commands >= 2, "{page} has no example to run");
}

macro_rules! guides {
    ($($name:ident: $page:literal,)*) => {$(
        #[test]
        fn $name() {
            follow($page);
        }
    )*};
}

guides! {
    readme: "README.md",
    a_first_gradient: "docs/getting-started.md",
    fitting_a_model: "docs/fitting.md",
    least_squares: "docs/ceres.md",
    constrained_optimisation: "docs/ipopt.md",
    eigen_and_blas: "docs/eigen-and-blas.md",
    a_long_simulation: "docs/simulation.md",
    from_rust: "docs/rust.md",
    moving_from_clad: "docs/moving-from-clad.md",
    about_an_error: "docs/errors.md",
}

fn anchors(page: &str) -> BTreeSet<String> {
    let headings =
        page.lines().filter_map(|line| line.strip_prefix('#')).map(|line| line.trim_matches(['#', ' ']));
    let is_kept = |one: char| one.is_alphanumeric() || " -_".contains(one);
    headings
        .map(|heading| heading.to_lowercase().replace(|one| !is_kept(one), "").replace(' ', "-"))
        .collect()
}

#[test]
fn each_link_leads_somewhere() {
    let mut list = Command::new("git");
    let pages =
        run(list.args(["ls-files", "-co", "--exclude-standard", "*.md"]).current_dir(in_repository("")))
            .unwrap();
    let mut broken = Vec::new();
    for page in pages.lines().map(in_repository) {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        for (link, _) in prose.split("](").skip(1).filter_map(|rest| rest.split_once(')')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || fs::read_to_string(&target).is_ok_and(|text| anchors(&text).contains(anchor));
            if !link.contains("://") && !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
