//! The other half of CMake's `add_gradients()`: the package on disk, and the step that a build runs for a target.
//!
//! The package runs `EXECUTABLE cmake-step MANIFEST`. Any program that answers that with [`Step::run`] will do.

mod files;
mod manifest;
mod sources;

use std::fs;
use std::path::{Path, PathBuf};

use self::manifest::Manifest;
use crate::cache::digest;
use crate::files::Stamp;
use crate::output::write_if_changed;
use crate::project::{MOST_PASSES, Observer};
use crate::snapshot::changed_meanwhile;
use crate::sources::Sources;
use crate::{Error, Generation, Options, Project, Tuning};

/// Makes `folder` fit for `Gradsmith_DIR`, for builds that are to run `executable`.
pub fn write_package(folder: &Path, executable: &Path) -> Result<(), Error> {
    gradsmith_cmake::package_files(&executable.to_string_lossy()).iter().try_for_each(|(name, text)| {
        write_if_changed(&folder.join(name), text, gradsmith_cmake::MARKER).map(drop)
    })
}

/// A lasting folder of the user's, which no other executable shares.
pub fn usual_package_folder(executable: &Path) -> Option<PathBuf> {
    Some(dirs::data_local_dir()?.join(format!("gradsmith/cmake/{:016x}", digest(&executable) as u64)))
}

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
            header: Some(header_of(&self.manifest)),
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
        files::write_depfile(&self.manifest, generation, stamp, products)?;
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
                let products = is_good.then(|| files::write_the_rest(&manifest, &sources, &generation));
                let products =
                    products.and_then(|done| done.map_err(|error| generation.error = Some(error)).ok());
                (generation, products)
            }
            Err(error) => (Generation { error: Some(error), ..Generation::default() }, None),
        };
        // The sources come from those two files, and from no search.
        generation.snapshot.sources = Sources::default();
        generation.snapshot.stamps.extend(stamps);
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
        let sources = sources::sources_of(&manifest)?;
        Ok((manifest, sources))
    }
}

fn header_of(manifest: &Manifest) -> String {
    format!("{}_gradients.h", manifest.own().name)
}
