//! A target's sources, and those of its libraries, each with the command that the build really runs for it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gradsmith_diagnostics::Error;
use gradsmith_sources::{Settings, Source, Sources};
use gradsmith_toolchain::{Compiler, Entry, Language, bad_database, read_entries};

use crate::files::C_HEADERS;
use crate::manifest::{Manifest, Target};

pub(crate) fn sources_of(manifest: &Manifest) -> Result<Sources, Error> {
    let mut commands = HashMap::new();
    for (file, entry) in read_entries(&manifest.database)? {
        commands.extend(entry.object().map(|object| (object, (file, entry))));
    }
    let (mut list, mut settings) = (Vec::new(), Vec::new());
    for target in manifest.linked() {
        let originals: HashMap<&Path, &PathBuf> =
            target.swapped.iter().map(|(source, unit)| (unit.as_path(), source)).collect();
        let mut compilers = HashMap::new();
        for object in &target.objects {
            // Languages that CMake exports no commands for are not ours.
            let Some((file, entry)) = commands.get(object.as_path()) else { continue };
            let Some(source) =
                describe(manifest, target, file, originals.get(file.as_path()).copied(), entry)?
            else {
                continue;
            };
            // Most sources share their flags, and nvcc is run to read them.
            let mut words = entry.words_without_object();
            words.retain(|word| !word.ends_with(C_HEADERS));
            let shared = match compilers.get(&words) {
                Some(known) => Arc::clone(known),
                None => Arc::new(Settings {
                    is_listed: true,
                    is_shared_library: manifest.is_behind_shared_library(target),
                    target: Some(target.name.clone().into()),
                    ..Settings::new(Compiler::exactly(source.language, &words, &entry.directory)?)
                }),
            };
            settings.push(Arc::clone(compilers.entry(words).or_insert(shared)));
            list.push(source);
        }
    }
    let has_no_command = |unit: &&PathBuf| {
        manifest
            .own()
            .objects
            .iter()
            .any(|object| object.file_stem() == unit.file_name() && !commands.contains_key(object))
    };
    if let Some(unit) = manifest.own().swapped.iter().map(|(_, unit)| unit).find(has_no_command) {
        return Err(bad_database(&manifest.database, &format!("has no command for {}", unit.display())));
    }
    // With this root, `__FILE__` stays as the build has it.
    Ok(Sources { list, settings, root: "/".into(), ..Sources::default() })
}

/// None for what is no source of the user's that a unit could serve.
fn describe(
    manifest: &Manifest,
    target: &Target,
    compiled: &Path,
    original: Option<&PathBuf>,
    entry: &Entry,
) -> Result<Option<Source>, Error> {
    let is_machinery = compiled.file_stem().is_some_and(|stem| {
        let stem = stem.to_string_lossy();
        stem.ends_with(".detached") || stem.starts_with("cmake_pch")
    });
    let told = entry.words.windows(2).rfind(|pair| pair[0] == "-x").and_then(|pair| match pair[1].as_str() {
        "c" => Some(Language::C),
        "c++" => Some(Language::Cxx),
        "cu" => Some(Language::Cuda),
        _ => None,
    });
    let Some(language) = told.or(Language::of(compiled)).filter(|_| !is_machinery) else { return Ok(None) };
    let path = original.map_or(compiled, PathBuf::as_path);
    let is_own = target.name == manifest.own().name;
    let is_detached = !is_own || original.is_none();
    let detached = if language == Language::Cuda { target.detached.last() } else { target.detached.first() };
    let Some(unit) = (if is_detached { detached.map(PathBuf::as_path) } else { Some(compiled) }) else {
        return Ok(None);
    };
    // A library in a cycle with this target may not have generated it yet.
    if !is_own && !path.exists() {
        return Ok(None);
    }
    let folder = path.with_file_name(".").canonicalize().map_err(Error::io("read", path))?;
    // Symbols are made from it, and several targets of one program may need the same derivative.
    let label = Path::new(&manifest.own().name).join(unit.strip_prefix(&manifest.out).unwrap_or(unit));
    Ok(Some(Source {
        path: path.to_owned(),
        location: folder.join(path.file_name().unwrap_or_default()),
        mirrored: label,
        language,
        is_detached,
        unit: Some(unit.to_owned()),
    }))
}
