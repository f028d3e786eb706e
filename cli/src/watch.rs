//! `gradsmith watch`.

use std::path::PathBuf;

use gradsmith_diagnostics::Error;
use gradsmith_project::{Generation, Options, Project, Snapshot};

use crate::arguments::Pass;
use crate::interrupt::open_project;
use crate::progress::with_progress;
use crate::terminal::Report;
use crate::watch_loop::{Watched, keep_generating};
use crate::workspace::Targets;

pub fn watch(pass: &Pass, exec: Option<&str>) -> Result<Report, Error> {
    Ok(keep_generating(&mut OpenTargets::open(pass)?, pass.json, exec))
}

struct OpenTargets<'a> {
    pass: &'a Pass,
    targets: Targets,
    projects: Vec<(Project, PathBuf)>,
}

impl<'a> OpenTargets<'a> {
    fn open(pass: &'a Pass) -> Result<Self, Error> {
        let targets = Targets::of(&pass.input, &pass.out)?;
        let open = |(options, out): &(Options, PathBuf)| {
            Ok((open_project(Options { is_watched: true, ..options.clone() })?, out.clone()))
        };
        Ok(Self { pass, projects: targets.projects.iter().map(open).collect::<Result<_, Error>>()?, targets })
    }
}

impl Watched for OpenTargets<'_> {
    /// A manifest that is wrong for now is an error of the pass, and the last good one stays in force.
    fn generate(&mut self) -> (Generation, Vec<Snapshot>) {
        let (mut all, mut snapshots) = (Generation::default(), Vec::new());
        if self.targets.are_outdated() {
            match Self::open(self.pass) {
                Ok(new) => *self = new,
                Err(error) => all.problems.push(error.into()),
            }
        }
        for (project, out) in &self.projects {
            let mut generation = with_progress(|observer| project.generate(out, None, observer));
            snapshots.push(std::mem::take(&mut generation.snapshot));
            all.append(generation);
        }
        (all, snapshots)
    }

    fn warm_up(&self) {
        self.projects.iter().for_each(|(project, _)| project.warm_up());
    }
}
