//! What a source's functions take for granted of macros that come from the compiler and its flags.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;
use gradsmith_frontend::{ExportInputs, Rejection, TextLayout, Tree};
use gradsmith_ir::{Diagnostic, Location};
use gradsmith_scan::{Ambient, Cause, Dependence, Premise, Premises, ProgramFile, Test};
use gradsmith_toolchain::{Definition, Language, Toolchain};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::pass::Pass;

/// Eigen's text is not searched, as all its other choices give the same values.
const EIGEN_SETTINGS: [&str; 3] =
    ["EIGEN_DEFAULT_TO_ROW_MAJOR", "EIGEN_INITIALIZE_MATRICES_BY_ZERO", "EIGEN_NO_AUTOMATIC_RESIZING"];

/// Eigen is parsed without its vector code, so the macros that start with this are not as the compiler has them.
const EIGEN_VECTORIZE: &str = "EIGEN_VECTORIZE";
/// It tests one of them, only to give Eigen the cost of a division.
const CERES_JET: &str = "ceres/jet.h";

/// nvcc's own macro, and those by which its libraries and Eigen pass that on.
const GPU_TESTS: [&str; 6] = [
    "__CUDA_ARCH__",
    "NV_IF_TARGET",
    "NV_IF_ELSE_TARGET",
    "NV_DISPATCH_TARGET",
    "EIGEN_CUDA_ARCH",
    "EIGEN_GPU_COMPILE_PHASE",
];

/// What a tree was made from, beyond its flags.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Basis {
    /// The source and its headers, but for the implementation's and Eigen's. Each is in its real folder.
    pub files: Vec<PathBuf>,
    pub defines_main: bool,
    premises: Premises,
    has_eigen: bool,
    /// Of the macros in the premises.
    origins: BTreeMap<String, Origin>,
    /// By function: why the compiler may build another than Clang has parsed.
    pub doubts: BTreeMap<usize, Diagnostic>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// A header of the implementation's has defined it by the end of the source.
    Implementation,
    /// As the compiler has it at the start of the source.
    Initial(Option<Definition>),
}

impl Basis {
    /// Those of the functions with these indexes.
    pub fn premises(&self, functions: impl IntoIterator<Item = usize>) -> BTreeSet<(Premise, &Origin)> {
        let found = self.premises.of(functions).into_iter().map(as_macro);
        let all = found.chain(eigen_premises().filter(|_| self.has_eigen));
        all.map(|premise| (premise.clone(), &self.origins[&premise.name])).collect()
    }
}

fn eigen_premises() -> impl Iterator<Item = Premise> {
    EIGEN_SETTINGS.into_iter().map(|name| Premise {
        name: name.to_owned(),
        test: Test::Defined,
        is_defined_in_files: true,
    })
}

/// The macro that tells of a word which is none that a unit could look at.
fn telltale(word: &str) -> Option<&'static str> {
    match word {
        "char" => Some("__CHAR_UNSIGNED__"),
        _ => (word.starts_with("__has_") && !word.starts_with("__has_include")).then_some("__clang__"),
    }
}

fn as_macro(premise: &Premise) -> Premise {
    let instead = |name: &str| Premise { name: name.into(), test: Test::Defined, is_defined_in_files: true };
    telltale(&premise.name).map_or_else(|| premise.clone(), instead)
}

/// One run of the exporter.
pub(crate) struct Reading<'a> {
    pub inputs: &'a ExportInputs,
    pub layout: &'a TextLayout,
    /// What Clang said under the compiler's macros, if it then had to keep its own.
    pub rejection: Option<&'a Rejection>,
}

impl Pass<'_> {
    /// Also marks the functions of the tree that are others on the GPU.
    pub fn basis_of(
        &self,
        source: usize,
        toolchain: &Toolchain,
        Reading { inputs, layout, rejection }: Reading,
        tree: &mut Tree,
    ) -> Result<Basis, Error> {
        let settings = &self.settings[source];
        let by_place = inputs.program_files.iter().filter_map(|path| Some((in_real_folder(path)?, path)));
        let (files, names): (Vec<PathBuf>, Vec<&String>) = BTreeMap::from_iter(by_place).into_iter().unzip();
        // One that has been saved since is read in the next pass.
        let texts =
            Vec::from_iter(names.iter().map(|path| self.files.read(path.as_ref()).unwrap_or_default()));
        let number_of = |path: &String| files.binary_search(&in_real_folder(path)?).ok();
        let numbers: Vec<Option<usize>> = layout.files.iter().map(number_of).collect();
        let place = |&(file, start, end): &(usize, usize, usize)| Some((numbers[file]?, start..end));

        let mut program = Vec::from_iter(texts.iter().zip(&names).map(|(bytes, name)| ProgramFile {
            bytes,
            bodies: Vec::new(),
            harmless_prefix: Path::new(name).ends_with(CERES_JET).then_some(EIGEN_VECTORIZE),
        }));
        layout.bodies.iter().filter_map(place).for_each(|(file, body)| program[file].bodies.push(body));
        let functions = layout.functions.iter().map(|span| place(span.as_ref()?)).collect();
        let given: FxHashSet<String> = settings.compiler.effective.macro_names().collect();
        let is_given = |name: &str| given.contains(name) || toolchain.profile.macros.contains_key(name);
        let dependence = Dependence::new(&program, functions, |name| {
            is_given(name)
                || GPU_TESTS.contains(&name)
                || telltale(name).is_some()
                || layout.differences.iter().any(|(other, _)| other == name)
        });

        let locate = |cause: &Cause| location(names[cause.file], &texts[cause.file], cause.offset);
        if settings.compiler.language == Language::Cuda {
            for cause in dependence.causes(|premise| GPU_TESTS.contains(&&*premise.name), Ambient::IfTesting)
            {
                tree.mark_as_differing_on_gpu(cause.function, locate(&cause));
            }
        }
        let differences: FxHashMap<&str, bool> =
            layout.differences.iter().map(|(name, is_in_both)| (name.as_str(), *is_in_both)).collect();
        let differs = |Premise { name, test, .. }: &Premise| {
            differences.get(name.as_str()).is_some_and(|is_in_both| !is_in_both || *test != Test::Defined)
        };
        let doubts = rejection.into_iter().flat_map(|rejection| {
            let doubt = move |cause: Cause| (cause.function, doubt(cause.premise, locate(&cause), rejection));
            dependence.causes(differs, Ambient::Always).into_iter().map(doubt)
        });

        let has_eigen = inputs.read.iter().any(|(path, _)| path.ends_with("Eigen/src/Core/util/Macros.h"));
        let is_unseen = |premise: &Premise| premise.name.starts_with(EIGEN_VECTORIZE);
        let vector_tests = (has_eigen && !given.contains("EIGEN_DONT_VECTORIZE"))
            .then(|| dependence.causes(is_unseen, Ambient::Always))
            .into_iter()
            .flatten()
            .map(|cause| (cause.function, vector_doubt(cause.premise, locate(&cause))));

        let mut basis = Basis {
            doubts: vector_tests.chain(doubts).collect(),
            premises: dependence.premises(),
            has_eigen,
            defines_main: layout.defines_main,
            files,
            origins: BTreeMap::new(),
        };
        let premises = basis.premises.of(0..layout.functions.len()).into_iter().map(as_macro);
        let premises = Vec::from_iter(premises.chain(eigen_premises().filter(|_| basis.has_eigen)));
        if !premises.is_empty() {
            let initial = settings.initial_macros(toolchain, &self.runtime_dir)?;
            let implementations: FxHashSet<&String> = layout.implementations_macros.iter().collect();
            let is_forced = settings.compiler.effective.forced_headers().count() > 0;
            let origin = |name: &String| match initial.get(name) {
                _ if implementations.contains(name) && !given.contains(name) => Origin::Implementation,
                // If the driver has kept a flag from us, the unit must not pass for one that was made with it.
                Some(_) if !is_forced && !is_given(name) => Origin::Initial(None),
                definition => Origin::Initial(definition.cloned()),
            };
            basis.origins = premises.into_iter().map(|own| (own.name.clone(), origin(&own.name))).collect();
        }
        Ok(basis)
    }
}

fn doubt(premise: &Premise, location: Location, rejection: &Rejection) -> Diagnostic {
    let first = rejection.errors.first().map_or_else(|| rejection.printed.clone(), ToString::to_string);
    Diagnostic {
        location,
        message: format!(
            "this depends on `{}`, and Clang cannot parse the source as your compiler sees it",
            premise.name
        ),
        notes: Vec::new(),
        help: format!(
            "move the code that only your compiler accepts to another source; Clang says:\n{first}"
        ),
        remedy: None,
    }
}

fn vector_doubt(premise: &Premise, location: Location) -> Diagnostic {
    Diagnostic {
        location,
        message: format!("this depends on `{}`, and gradsmith reads Eigen without its vector code", premise.name),
        notes: Vec::new(),
        help: "test the compiler's own macro, such as `__AVX__`, or compile this source with `-DEIGEN_DONT_VECTORIZE`".into(),
        remedy: None,
    }
}

fn in_real_folder(path: &str) -> Option<PathBuf> {
    let path = Path::new(path);
    Some(path.with_file_name(".").canonicalize().ok()?.join(path.file_name()?))
}

fn location(file: &str, text: &[u8], offset: usize) -> Location {
    let ends_line =
        |&at: &usize| text[at] == b'\n' || (text[at] == b'\r' && text.get(at + 1) != Some(&b'\n'));
    let (line, start) = (0..offset).filter(ends_line).fold((1, 0), |(line, _), at| (line + 1, at + 1));
    Location { file: file.to_owned(), line, column: (offset - start + 1) as u32 }
}
