//! The step that a build runs for a target.

use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;
use gradsmith_host::{Stamp, changed_meanwhile};
use gradsmith_project::{Generation, MOST_PASSES, Observer, Options, Project, Tuning};
use gradsmith_sources::Sources;

use crate::files::{write_depfile, write_the_rest};
use crate::manifest::Manifest;
use crate::sources::sources_of;

/// One target in one configuration.
pub struct Step {
    path: PathBuf,
    manifest: Manifest,
}

impl Step {
    pub fn read(manifest: &Path) -> Result<Self, Error> {
        Ok(Self { path: manifest.to_owned(), manifest: Manifest::read(manifest)? })
    }

    /// For the project that the other methods take.
    pub fn options(&self) -> Options {
        let choices = &self.manifest.choices;
        Options {
            gradients: choices.gradients.clone(),
            numerical_fallback: choices.numerical_fallback,
            tuning: Tuning { lanes: !choices.exact_order, ..Tuning::default() },
            header: Some(self.manifest.header()),
            ..Options::default()
        }
    }

    /// Brings the units up to date, and then tells the build tool so. It must stop after problems or an error.
    pub fn run(&self, project: &Project) -> Generation {
        let stamp = self.manifest.out.join("stamp");
        _ = fs::remove_file(&stamp);
        let mut passes = 0;
        loop {
            let (mut generation, products) = self.pass(project, &|_| {});
            passes += 1;
            let changed = match products {
                Some(products) => self.stamp(&generation, &stamp, products),
                None => Ok(generation.snapshot.changed_meanwhile.as_deref()),
            };
            let error = match changed {
                Ok(Some(_)) if passes < MOST_PASSES => continue,
                Ok(changed) => changed.map(changed_meanwhile),
                Err(error) => Some(error),
            };
            return Generation { error: generation.error.take().or(error), ..generation };
        }
    }

    /// The stamp vouches for every file that is older than it. So it takes its name only once those prove unchanged.
    /// Otherwise this returns one that has changed.
    fn stamp<'a>(
        &self,
        generation: &'a Generation,
        stamp: &Path,
        products: Vec<PathBuf>,
    ) -> Result<Option<&'a Path>, Error> {
        write_depfile(&self.manifest, generation, stamp, products)?;
        let draft = stamp.with_extension("draft");
        fs::write(&draft, "").map_err(Error::io("write", &draft))?;
        let changed = generation.snapshot.changed_file();
        if changed.is_none() {
            fs::rename(draft, stamp).map_err(Error::io("write", stamp))?;
        }
        Ok(changed)
    }

    /// One pass of watch mode. It leaves the stamp, so the next build makes sure.
    pub fn refresh(&self, project: &Project, observer: Observer) -> Generation {
        self.pass(project, observer).0
    }

    /// If all went well, also returns the files that the build expects.
    fn pass(&self, project: &Project, observer: Observer) -> (Generation, Option<Vec<PathBuf>>) {
        let stamp = |path: &PathBuf| (path.into(), Stamp::of(path));
        let mut stamps = Vec::from([&self.path, &self.manifest.database].map(stamp));
        let (mut generation, products) = match self.read_again() {
            Ok((manifest, sources)) => {
                // The build tool knows a generated source by this spelling.
                stamps.extend(sources.list.iter().map(|source| stamp(&source.path)));
                let mut generation = project.generate_from(sources.clone(), &manifest.out, None, observer);
                let is_good = generation.problems.is_empty() && generation.error.is_none();
                let products = is_good.then(|| write_the_rest(&manifest, &sources, &generation));
                let products =
                    products.and_then(|done| done.map_err(|error| generation.error = Some(error)).ok());
                (generation, products)
            }
            Err(error) => (Generation { error: Some(error), ..Generation::default() }, None),
        };
        generation.snapshot.replace_search(stamps);
        (generation, products)
    }

    /// CMake may have run since a watch began.
    fn read_again(&self) -> Result<(Manifest, Sources), Error> {
        let manifest = Manifest::read(&self.path)?;
        if manifest.choices != self.manifest.choices {
            return Err(Error::wrong_usage(format!(
                "the arguments of add_gradients({}) have changed",
                manifest.own().name
            ))
            .help("start the watch again"));
        }
        let sources = sources_of(&manifest)?;
        Ok((manifest, sources))
    }
}
