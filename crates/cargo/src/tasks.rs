//! Answers `gradsmith-build`.

use gradsmith_cargo_task::{Reply, Task};
use gradsmith_diagnostics::Error;
use serde::Serialize;

use crate::directives::{Directives, Failure};
use crate::{cmake_crate, library, manifest};

/// Both are JSON.
pub fn reply_to(task: &str) -> Result<String, Error> {
    let task = serde_json::from_str(task).map_err(|cause| {
        Error::wrong_usage(format!("the task cannot be read: {cause}"))
            .help("take gradsmith and gradsmith-build from the same commit")
    })?;
    match task {
        Task::ReadTable { manifest, package } => reply(|_| Ok(manifest::read_table(&manifest, &package)?)),
        Task::Compile(library) => reply(|directives| library::build(&library, directives)),
        Task::PrepareCmake { out_dir } => reply(|_| Ok(cmake_crate::prepare(&out_dir)?)),
        Task::CmakeErrors { out_dir } => reply(|_| Ok(cmake_crate::errors(&out_dir))),
        Task::NameCmakeInputs { out_dir, build_dir } => reply(|directives| {
            directives.rerun_if_changed(cmake_crate::inputs_of(&build_dir, &out_dir), &out_dir);
            Ok(())
        }),
    }
}

fn reply<Answer: Serialize>(
    work: impl FnOnce(&mut Directives) -> Result<Answer, Failure>,
) -> Result<String, Error> {
    let mut directives = Directives::default();
    let answer = work(&mut directives).map_err(|Failure(text)| text);
    serde_json::to_string(&Reply { directives: directives.0, answer })
        .map_err(|cause| Error::new(cause.to_string()))
}
