//! Spells types and globals, and declares what the source has no name for.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use gradsmith_ir::*;

pub(crate) struct Speller<'a> {
    pub module: &'a Module,
    /// The classes that the unit mentions, by their ids.
    records: RefCell<BTreeMap<u32, Ty>>,
    copied_globals: RefCell<BTreeSet<GlobalId>>,
}

impl<'a> Speller<'a> {
    pub fn new(module: &'a Module) -> Speller<'a> {
        Speller { module, records: RefCell::default(), copied_globals: RefCell::default() }
    }

    pub fn ty(&self, ty: Ty) -> String {
        let types = &self.module.types;
        let Some(def) = types.def(ty) else { return format!("{}*", self.pointee(ty)) };
        match def {
            TypeDef::Void => "void".into(),
            TypeDef::Bool => "bool".into(),
            TypeDef::Int { name, .. } => name.clone(),
            TypeDef::Float { name, .. } => (*name).into(),
            TypeDef::Enum { spelling, .. } | TypeDef::Function(Some(spelling)) => spelling.clone(),
            TypeDef::Function(None) => "gradsmith::Type<void()>".into(),
            TypeDef::Array { .. } => {
                format!("gradsmith::Type<{}>", self.declarator(ty, "").replace(" [", "["))
            }
            TypeDef::Record(record) => {
                self.relies_on_layout(ty);
                record
                    .spelling
                    .clone()
                    .unwrap_or_else(|| format!("stand_in::{}", stand_in_name(ty.id(), record)))
            }
            TypeDef::Other(_) => "gradsmith::Unknown".into(),
        }
    }

    /// What a pointer points to, with its qualifiers.
    pub fn pointee(&self, pointer: Ty) -> String {
        let mut text = self.ty(pointer.pointee());
        for (present, word) in
            [(pointer.points_to_volatile(), "volatile"), (pointer.points_to_const(), "const")]
        {
            if present {
                text = if pointer.pointee().is_pointer() {
                    format!("{text} {word}")
                } else {
                    format!("{word} {text}")
                };
            }
        }
        text
    }

    /// As in `double name[3]`.
    pub fn declarator(&self, ty: Ty, name: &str) -> String {
        match self.module.types.array(ty) {
            Some((element, 0)) => self.declarator(element, &format!("{name}[]")),
            Some((element, length)) => self.declarator(element, &format!("{name}[{length}]")),
            None => format!("{} {name}", self.ty(ty)).trim_end().into(),
        }
    }

    /// The type of a parameter as the original declares it.
    pub fn parameter(&self, parameter: &Parameter) -> String {
        match parameter.passing {
            Passing::Value => self.ty(parameter.ty),
            Passing::Reference => format!("{}&", self.pointee(parameter.ty)),
            Passing::RvalueReference => format!("{}&&", self.pointee(parameter.ty)),
            Passing::Object => self.ty(parameter.ty.pointee()),
        }
    }

    pub fn relies_on_layout(&self, ty: Ty) {
        self.records.borrow_mut().extend(self.module.types.record(ty).map(|_| (ty.id(), ty)));
    }

    pub fn global(&self, id: GlobalId) -> String {
        let global = &self.module.globals[id];
        global.spelling.clone().unwrap_or_else(|| {
            self.copied_globals.borrow_mut().insert(id);
            format!("copied::{}_{}", global.name, id.as_u32())
        })
    }

    /// What must stand before the text that has been spelled so far.
    pub fn preamble(&self) -> Vec<String> {
        let mut copies = Vec::new();
        for id in self.copied_globals.take() {
            let global = &self.module.globals[id];
            let initialiser = global.initialiser.as_ref().expect("analysis has refused unreachable globals");
            let declarator =
                self.declarator(global.address.pointee(), &format!("{}_{}", global.name, id.as_u32()));
            copies.push(format!("namespace copied {{ const {declarator} = {initialiser}; }}"));
        }
        let mut lines = Vec::new();
        for (&id, &ty) in self.records.borrow().iter() {
            let record = self.module.types.record(ty).expect("only records are noted");
            let Record { size, align, .. } = record;
            lines.extend(match &record.spelling {
                Some(_) if *align == 0 => None,
                Some(spelling) => Some(format!(
                    "static_assert(gradsmith::has_layout<{spelling}, {size}, {align}>(), \"\");"
                )),
                None => Some(format!(
                    "namespace stand_in {{ struct alignas({}) {} {{ unsigned char bytes[{size}]; }}; }}",
                    align.max(&1),
                    stand_in_name(id, record)
                )),
            });
        }
        lines.extend(copies);
        lines
    }
}

/// Closures and local and private classes are mere bytes to the unit.
fn stand_in_name(id: u32, record: &Record) -> String {
    format!("{}_{id}", if record.name.is_empty() { "Unnamed" } else { &record.name })
}
