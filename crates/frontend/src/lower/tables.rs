//! Turns what the linked functions refer to into one module.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::tasks;
use super::types::TypeMerger;
use crate::effects;
use crate::link::{Entity, Linked};
use crate::tree::{self, Mention, PositionIndex};

/// The module's entities for the indices of one source's tree.
#[derive(Default)]
pub(super) struct Translation {
    pub types: Vec<Ty>,
    pub globals: FxHashMap<usize, GlobalId>,
    first_spot: usize,
}

impl Translation {
    pub fn spot(&self, index: PositionIndex) -> SpotId {
        SpotId::from_u32((self.first_spot + index) as u32)
    }
}

pub(super) fn module(linked: &Linked) -> (Module, Vec<Translation>) {
    let mut module = Module::default();
    let mut translations: Vec<Translation> =
        linked.trees.iter().map(|tree| add_positions(&mut module, tree)).collect();
    let mut types = TypeMerger::new(&linked.trees);
    let mut static_locals = FxHashMap::default();
    let functions = linked.entities.iter().flat_map(|entity| [entity.declared, entity.defined]);
    let mentions = functions.flat_map(|function| {
        linked.function(function).mentions.iter().map(move |&mention| (function.0, mention))
    });
    let vtables = linked
        .dispatches
        .values()
        .flatten()
        .map(|dispatch| (dispatch.source, Mention::Global(dispatch.vtable)));
    for (source, mention) in mentions.chain(vtables) {
        match mention {
            Mention::Type(ty) => _ = types.get(source, ty),
            Mention::Global(index) if !translations[source].globals.contains_key(&index) => {
                let global = &linked.trees[source].globals[index];
                let mut add = || {
                    module.globals.push(Global {
                        name: global.name.clone(),
                        source: linked.with_unit(source),
                        access: global.access.clone(),
                        address: types.get(source, global.address),
                        constant: global.constant,
                        static_local: global.static_local,
                    })
                };
                // Analysis tells static locals apart, so that of an inline function must be one for all sources.
                let id = match global.symbol.as_ref().filter(|_| global.static_local) {
                    Some(symbol) => *static_locals.entry(symbol).or_insert_with(add),
                    None => add(),
                };
                translations[source].globals.insert(index, id);
            }
            _ => {}
        }
    }
    for entry in &linked.table_entries {
        module.globals.push(Global {
            name: format!("{}_address", linked.function(entry.function).name),
            source: entry.function.0,
            access: entry.access.clone(),
            address: Ty::VOID.pointer().qualified_pointer(true, false),
            constant: true,
            static_local: false,
        });
    }
    let (table, merged) = types.finish();
    module.types = table;
    module.local_alignment = linked
        .entities
        .iter()
        .map(|entity| linked.function(entity.defined).local_alignment)
        .max()
        .unwrap_or(0);
    translations.iter_mut().zip(merged).for_each(|(translation, types)| translation.types = types);
    module.declarations =
        linked.entities.iter().map(|entity| declaration(linked, entity, &translations)).collect();
    tasks::note_own_threads(&mut module);
    for (&method, dispatches) in &linked.dispatches {
        let declaration = &mut module.declarations[method];
        declaration.has_known_overrides = !dispatches.is_empty() || declaration.standard;
    }
    (module, translations)
}

fn add_positions(module: &mut Module, tree: &tree::Tree) -> Translation {
    let (first_file, first_spot) = (module.files.len(), module.spots.len());
    module.files.extend(tree.files.iter().map(|file| SourceFile {
        path: file.path.clone(),
        system: file.system,
        standard: file.standard,
    }));
    for &(file, line, column) in &tree.positions {
        module.spots.push(Spot { file: first_file + file, line, column });
    }
    Translation { first_spot, ..Translation::default() }
}

/// The types are those that callers see, and the names those that the body uses.
fn declaration(linked: &Linked, entity: &Entity, translations: &[Translation]) -> Declaration {
    let (function, defined) = (linked.function(entity.declared), linked.function(entity.defined));
    let (types, is_requested) =
        (&translations[entity.declared.0].types, std::ptr::eq(entity, &linked.entities[0]));
    let declared = |(index, declared): (usize, &tree::Parameter)| {
        let name = defined.parameters.get(index).map_or("", |own| &defined.locals[own.local].name);
        parameter(name, types[function.locals[declared.local].ty], declared.passing)
    };
    Declaration {
        name: function.name.clone(),
        qualified_name: function.qualified_name.clone(),
        at: translations[entity.defined.0].spot(defined.at),
        system: defined.system,
        standard: defined.standard_name.is_some(),
        // An attribute may stand on the caller's declaration alone.
        effect: match effects::of(defined) {
            _ if matches!(defined.part, Some(Part::Routine { .. })) => Effect::Computes,
            _ if matches!(defined.part, Some(Part::Message(_))) => Effect::Draws,
            Effect::Unknown if defined.standard_name.is_some() == function.standard_name.is_some() => {
                effects::of(function)
            }
            effect => effect,
        },
        keeps_state: false,
        replaced_body: None,
        lengths: Vec::new(),
        part: defined.part,
        order_conflict: None,
        symbol: function.symbol.clone(),
        source: linked.with_unit(entity.declared.0),
        home: if entity.stays_with_requester { REQUESTER } else { entity.defined.0 },
        is_pinned: entity.is_pinned,
        // No plain call launches a kernel, so generated code has a copy of each that it launches.
        syntax: if function.threading.is_kernel && !is_requested {
            CallSyntax::Unreachable
        } else {
            function.syntax.clone()
        },
        overloaded: function.overloaded,
        never_returns: function.never_returns,
        never_throws: function.never_throws,
        most_threads: defined.threading.most_threads,
        catches: false,
        member_pointer: function.member_pointer.clone(),
        has_known_overrides: false,
        has_no_address_of_its_own: function.has_no_address_of_its_own,
        pointer: types[function.pointer],
        this: function.this.map(|ty| types[ty]),
        parameters: function.parameters.iter().enumerate().map(declared).collect(),
        result: parameter("result", types[function.result], function.result_passing),
        body: Err(Missing::Definition),
    }
}

pub(super) fn parameter(name: &str, ty: Ty, passing: tree::Passing) -> Parameter {
    let (ty, passing) = match passing {
        tree::Passing::Value => (ty, Passing::Value),
        tree::Passing::Reference => (ty, Passing::Reference),
        tree::Passing::RvalueReference => (ty, Passing::RvalueReference),
        tree::Passing::Object => (ty.pointer(), Passing::Object),
    };
    Parameter { name: name.into(), ty, passing }
}
