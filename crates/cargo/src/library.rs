//! The steps that make a build script's library.

use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_cargo_task::{Choices, Library, Objects};
use gradsmith_diagnostics::Error;
use gradsmith_host::changed_meanwhile;
use gradsmith_project::{Generation, Options, Project, Tuning};
use gradsmith_toolchain::is_source;

use crate::bindings;
use crate::directives::{Directives, Failure};
use crate::headers::as_sources;
use crate::jobs::Jobs;
use crate::objects::{Compilers, language_flags};

pub(crate) fn build(library: &Library, directives: &mut Directives) -> Result<Objects, Failure> {
    let Library { name, out_dir, choices, .. } = library;
    let folder = out_dir.join(format!("gradsmith-{name}"));
    fs::create_dir_all(&folder).map_err(Error::cannot("create", &folder))?;
    let sources = as_sources(&choices.files, &folder.join("headers"))?;
    let compilers = Compilers::new(library, &sources)?;
    let generation = directives.check(generate(choices, &sources, &compilers, &folder)?)?;

    let (objects, read) =
        compilers.compile(&inputs(&sources, &generation), &generation.include_dir, &folder, directives)?;
    // A unit that was compiled with a newer source than it was made from has the wrong derivatives.
    if let Some(path) = generation.snapshot.changed_file() {
        return Err(changed_meanwhile(path).into());
    }
    bindings::write(&generation.plain_functions, &out_dir.join(format!("{name}.rs")), directives)?;
    directives.rerun_if_created(generation.snapshot.absent_files(), &folder.join("absent"), out_dir)?;
    directives
        .rerun_if_changed(generation.snapshot.files().chain(read).chain(choices.manifest.clone()), out_dir);
    Ok(objects)
}

fn generate(
    choices: &Choices,
    sources: &[PathBuf],
    compilers: &Compilers,
    folder: &Path,
) -> Result<Generation, Error> {
    // A `cc::Build` may also hold assembly.
    let paths: Vec<PathBuf> = sources.iter().filter(|path| is_source(path)).cloned().collect();
    let command = |path: &PathBuf| {
        let mut words = compilers.for_file(path).words.clone();
        words.extend(language_flags(path).iter().map(|&flag| flag.to_owned()));
        (path.clone(), words)
    };
    let jobs = Jobs::take_up_to(paths.len().max(choices.gradients.len()));
    let project = Project::open(Options {
        commands: paths.iter().map(command).collect(),
        paths,
        gradients: choices.gradients.clone(),
        header: choices.header.clone(),
        numerical_fallback: choices.numerical_fallback,
        tuning: Tuning { lanes: !choices.exact_order, ..Tuning::default() },
        jobs: Some(jobs.count()),
        scratch_parent: Some(folder.to_owned()),
        is_for_rust: true,
        ..Options::default()
    })?;
    Ok(project.generate(&folder.join("generated"), None, &|_| {}))
}

/// Each source, or the unit that takes its place, and then the units that go beside their sources.
fn inputs<'a>(sources: &'a [PathBuf], generation: &'a Generation) -> Vec<&'a Path> {
    let (beside, in_place): (Vec<_>, Vec<_>) = generation.units.iter().partition(|unit| unit.is_detached);
    let is_replaced = |source: &Path| {
        in_place.iter().any(|unit| Path::new(".").join(&unit.source) == Path::new(".").join(source))
    };
    let units = in_place.iter().chain(&beside).map(|unit| unit.path.as_path());
    sources.iter().map(PathBuf::as_path).filter(|source| !is_replaced(source)).chain(units).collect()
}
