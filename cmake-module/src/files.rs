//! The files that the build expects of a step, whatever was derived.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use gradsmith_diagnostics::Error;
use gradsmith_emit::UNIT_MARKER;
use gradsmith_host::{replace_if_changed, write_by_rename};
use gradsmith_project::{Digest, Generation, OutputFolder, digest, headers_line, runtime_digest, write_unit};
use gradsmith_sources::{Source, Sources};
use gradsmith_toolchain::{Flags, Language, depfile_text, words_as_text};

use crate::manifest::Manifest;

/// The target's C sources have no units, and read this file instead.
pub(crate) const C_HEADERS: &str = "gradsmith_c_headers.h";

/// Returns the paths of them all.
pub(crate) fn write_the_rest(
    manifest: &Manifest,
    sources: &Sources,
    generation: &Generation,
) -> Result<Vec<PathBuf>, Error> {
    let _turn = OutputFolder::at(&manifest.out).lock()?;
    let is_idle = |unit: &Path| generation.units.iter().all(|written| written.path != unit);
    let mut paths = vec![manifest.out.join("runtime.digest")];
    replace_if_changed(&paths[0], format!("{:032x}\n", runtime_digest()).as_bytes())?;
    let found = || sources.list.iter().zip(generation.headers_found.iter().copied());
    let is_own_c = |source: &Source| {
        source.language == Language::C && source.unit.as_ref() == manifest.own().detached.first()
    };
    let of_c: Vec<Digest> = found().filter(|(source, _)| is_own_c(source)).map(|(_, found)| found).collect();
    paths.push(manifest.out.join(C_HEADERS));
    replace_if_changed(&paths[1], headers_line(digest(&of_c)).as_bytes())?;
    let by_unit: HashMap<_, _> = found().map(|(source, found)| (source.unit.as_ref(), found)).collect();
    for (source, unit) in &manifest.own().swapped {
        if is_idle(unit) {
            let headers = by_unit.get(&Some(unit)).copied().map(headers_line).unwrap_or_default();
            write_unit(unit, source, &format!("{UNIT_MARKER}#include \"{}\"\n{headers}", source.display()))?;
        }
        paths.push(unit.clone());
    }
    for target in &manifest.targets {
        for unit in &target.detached {
            let flags_path = PathBuf::from(format!("{}.flags", unit.display()));
            let is_needless = is_idle(unit) || target.name == manifest.own().name;
            replace_if_changed(
                &flags_path,
                if is_needless { "\n".into() } else { flags_text(unit, sources) }.as_bytes(),
            )?;
            if is_idle(unit) {
                replace_if_changed(unit, UNIT_MARKER.as_bytes())?;
            }
            paths.extend([unit.clone(), flags_path]);
        }
    }
    Ok(paths)
}

/// A response file that follows the target's own flags. It has the include folders of all the unit's sources, and
/// of their other flags those that they share.
fn flags_text(unit: &Path, sources: &Sources) -> String {
    let members = sources.list.iter().zip(&sources.settings);
    let members =
        members.filter(|(source, _)| source.unit.as_deref() == Some(unit) && source.language != Language::C);
    let all: Vec<&Flags> = members.map(|(_, settings)| &settings.compiler.flags).collect();
    let is_folder = |words: &[String]| ["-I", "-isystem"].iter().any(|option| words[0].starts_with(option));
    let is_shared = |words: &[String]| all.iter().all(|flags| flags.each_for_parse().any(|own| own == words));
    // The unit names nothing of the user's, is linked into the target, and is at least C++14.
    let is_unwanted = |option: &str| {
        ["-include", "-imacros", "-fPI", "-fpi"].iter().any(|start| option.starts_with(start))
            || (option.contains("std=") && ["98", "03", "0x", "11"].iter().any(|year| option.ends_with(year)))
    };
    let mut seen = BTreeSet::new();
    let flags = all.iter().flat_map(|flags| flags.each_for_parse()).filter(|&words| seen.insert(words));
    if Language::of(unit) == Some(Language::Cuda) {
        let line = |words: &[String]| {
            let folder = words.concat().trim_start_matches("-isystem").trim_start_matches("-I").to_owned();
            format!("-isystem \"{folder}\"\n")
        };
        return flags.filter(|words| is_folder(words)).map(line).collect();
    }
    let kept = flags.filter(|words| is_folder(words) || (!is_unwanted(&words[0]) && is_shared(words)));
    // Warnings would be of macros that both targets define.
    words_as_text(kept.flatten().map(String::as_str).chain(["-w"]))
}

/// `products` are what `write_the_rest` returned.
pub(crate) fn write_depfile(
    manifest: &Manifest,
    generation: &Generation,
    stamp: &Path,
    products: Vec<PathBuf>,
) -> Result<(), Error> {
    let is_in = |folder: &Path| {
        let spellings = [folder.to_owned(), folder.canonicalize().unwrap_or_else(|_| folder.to_owned())];
        move |path: &Path| spellings.iter().any(|folder| path.starts_with(folder))
    };
    let (is_ours, is_built) = (is_in(&manifest.out), is_in(&manifest.database.with_file_name("")));
    let mut inputs = BTreeSet::new();
    for (path, stamp) in &generation.snapshot.stamps {
        // A folder changes when a file appears in it. Those of the build change with every build.
        let Some(input) = Path::new(path).ancestors().find(|path| path.exists()).map(plainly) else {
            continue;
        };
        if !is_ours(&input) && ((stamp.is_some() && input.is_file()) || !is_built(&input)) {
            inputs.insert(input);
        }
    }
    inputs.extend(OutputFolder::at(&manifest.out).headers().map(|(path, _)| path));
    if manifest.are_byproducts_untracked {
        inputs.extend(products);
        inputs.extend(
            manifest.choices.gradients.first().map(|_| generation.include_dir.join(manifest.header())),
        );
    }
    let path = PathBuf::from(format!("{}.d", manifest.out.display()));
    write_by_rename(&path, &depfile_text(stamp, inputs)).map_err(Error::io("write", &path))
}

/// Build tools would cancel a `..` against the name before it, even if that is a link.
fn plainly(path: &Path) -> PathBuf {
    let is_roundabout = path.is_relative() || path.components().any(|part| part == Component::ParentDir);
    is_roundabout.then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| path.components().collect())
}
