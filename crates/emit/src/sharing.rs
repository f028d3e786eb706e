//! Writes a function so that other requests can take over its text: apart from the request's other items, with
//! placeholders that are then changed to the request's.

use std::cell::RefCell;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::code::Linkage;
use crate::function::{FunctionText, write_function};
use crate::items::{Item, filled};
use crate::spelling::{Declared, Speller};

#[derive(Clone)]
struct Written {
    text: FunctionText,
    /// The function and its callees, each after the index in its placeholder.
    functions: Vec<(usize, FuncId)>,
    /// What it has declared. Their indices start at `first_item`.
    items: Vec<(Option<Declared>, Item)>,
    first_item: usize,
}

impl Relocate for Written {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        self.functions.iter_mut().for_each(|(_, id)| id.relocate(new));
        for declared in self.items.iter_mut().filter_map(|(declared, _)| declared.as_mut()) {
            match declared {
                Declared::Record(ty) => ty.relocate(new),
                Declared::Global(id) | Declared::Shadow(id) => id.relocate(new),
                Declared::Function(id) | Declared::Member(id) => id.relocate(new),
            }
        }
    }
}

/// As `write_function`, for one that is not the entry. `module` is the whole of which the speller has a view.
pub(crate) fn write_callee(
    module: &Module,
    speller: &Speller,
    linkage: &Linkage,
    id: FuncId,
) -> FunctionText {
    let function = &linkage.functions[id];
    // The text of a kernel or a launch depends on the bodies of its callees.
    if !linkage.on_gpu.is_empty() {
        return write_function(speller, linkage, id, false);
    }
    let mut key = Key::new(module, "emit", &[function]);
    key.add_entities([id]);
    key.add((speller.source, linkage.recursive.contains(&id), &linkage.friends));
    for callee in key.callees() {
        let Function { body, values, .. } = &linkage.functions[callee];
        key.add(linkage.needs_tape(callee));
        for list in [&body.params, &body.yields] {
            key.add_entities(list.iter().map(|&value| values.ty(value)));
        }
    }
    let written = key.recall_or(|| {
        let (items, first_item) = (RefCell::default(), linkage.indices.len());
        let apart = Speller::new(speller.module, speller.source, &items, first_item);
        let text = write_function(&apart, linkage, id, false);
        let functions =
            function.callees().into_iter().chain([id]).map(|id| (linkage.indices[&id], id)).collect();
        Written { text, functions, items: apart.into_declared(), first_item }
    });
    adopt(written, speller, linkage)
}

fn adopt(written: Written, speller: &Speller, linkage: &Linkage) -> FunctionText {
    let mut names: FxHashMap<usize, String> =
        written.functions.into_iter().map(|(index, id)| (index, linkage.names[&id].clone())).collect();
    for (index, (declared, item)) in (written.first_item..).zip(written.items) {
        let write =
            |own: &str| filled(&item.definition, |other| if other == index { own } else { &names[&other] });
        let name = match declared {
            Some(what) => speller.declare_once(what, item.section, &item.stem, write),
            None => speller.declare(item.section, &item.stem, write),
        };
        names.insert(index, name);
    }
    let [signature, definition] =
        [&written.text.signature, &written.text.definition].map(|text| filled(text, |index| &names[&index]));
    FunctionText { signature, definition, ..written.text }
}
