//! Spells types and globals, and declares what the source has no name for.

use std::cell::RefCell;
use std::hash::Hash;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::expression::Expr;
use crate::items::{Item, Section, placeholder};
use crate::literals::string_literal;
use crate::names::identifier;

pub(crate) struct Speller<'a> {
    /// As the source sees it.
    pub module: &'a Module,
    /// The function that is being written cannot use the host's library.
    pub is_on_gpu: std::cell::Cell<bool>,
    pub source: SourceId,
    items: &'a RefCell<Vec<Item>>,
    /// The index of the first of `items`.
    first_item: usize,
    declared: RefCell<FxHashMap<Declared, String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Declared {
    Record(Ty),
    Global(GlobalId),
    Function(DeclId),
    Member(DeclId),
    Shadow(GlobalId),
}

impl<'a> Speller<'a> {
    pub fn new(
        module: &'a Module,
        source: SourceId,
        items: &'a RefCell<Vec<Item>>,
        first_item: usize,
    ) -> Speller<'a> {
        Speller { module, is_on_gpu: false.into(), source, items, first_item, declared: RefCell::default() }
    }

    /// The items, each with what it stands for if it must be declared only once.
    pub fn into_declared(self) -> Vec<(Option<Declared>, Item)> {
        let by_name: FxHashMap<String, Declared> =
            self.declared.into_inner().into_iter().map(|(what, name)| (name, what)).collect();
        let declared = (self.first_item..).map(|index| by_name.get(&placeholder(index)).copied());
        declared.zip(self.items.take()).collect()
    }

    /// Adds an item, whose text `write` makes from its name, and returns the name.
    pub fn declare(&self, section: Section, stem: &str, write: impl FnOnce(&str) -> String) -> String {
        let name = placeholder(self.first_item + self.items.borrow().len());
        let (stem, definition) = (identifier(stem), write(&name));
        let item = Item {
            source: self.source,
            section,
            stem,
            declaration: String::new(),
            definition,
            about: None,
            headers: Default::default(),
        };
        self.items.borrow_mut().push(item);
        name
    }

    pub fn declare_once(
        &self,
        what: Declared,
        section: Section,
        stem: &str,
        write: impl FnOnce(&str) -> String,
    ) -> String {
        let known = self.declared.borrow().get(&what).cloned();
        known.unwrap_or_else(|| {
            let name = self.declare(section, stem, write);
            self.declared.borrow_mut().insert(what, name.clone());
            name
        })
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
            TypeDef::Record(Record { spelling: Some(spelling), .. }) => {
                self.relies_on_layout(ty);
                spelling.clone()
            }
            // Closures, local and private classes, and those of other sources are mere bytes to the unit.
            TypeDef::Record(Record { name, size, align, .. }) => {
                let stem = format!("{}_bytes", if name.is_empty() { "Unnamed" } else { name });
                self.declare_once(Declared::Record(ty), Section::Data, &stem, |name| {
                    format!("struct alignas({}) {name} {{ unsigned char bytes[{size}]; }};\n", align.max(&1))
                })
            }
            TypeDef::Other { name, .. } if ty.is_runtimes() => name.clone(),
            TypeDef::Other { bytes, .. } => format!("gradsmith::Unknown<{bytes}>"),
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
        if let Some(Record { spelling: Some(spelling), size, align: align @ 1.., .. }) =
            self.module.types.record(ty)
        {
            self.declare_once(Declared::Record(ty), Section::Data, "", |_| {
                format!("static_assert(gradsmith::has_layout<{spelling}, {size}, {align}>(), \"\");\n")
            });
        }
    }

    /// `ty` is that of the address.
    pub fn global(&self, id: GlobalId, ty: Ty) -> Expr {
        let (global, what, types) = (&self.module.globals[id], Declared::Global(id), &self.module.types);
        let place = match &global.access {
            GlobalAccess::Named(spelling) => spelling.clone(),
            GlobalAccess::Copied { member, initialiser } => {
                let write = |name: &str| {
                    format!("const struct {{ {member}; }} {name} = {{{}}};\n", initialiser.replace('@', name))
                };
                let copy = self.declare_once(what, Section::Data, &format!("{}_copy", global.name), write);
                let element = types.element(ty.pointee());
                if types.portable(element) != element || element.is_pointer() || !ty.points_to_const() {
                    return self.at_offset(&format!("&{copy}"), 0, ty);
                }
                format!("{copy}.value")
            }
            GlobalAccess::Linked(symbol) => {
                let write = |name: &str| linked_variable(name, symbol);
                let name = self.declare_once(what, Section::Linked, &global.name, write);
                return self.at_offset(&format!("gradsmith::linked({name})"), 0, ty);
            }
            GlobalAccess::TableEntry { symbol, offsets } => {
                let offsets: Vec<String> = offsets.iter().map(i64::to_string).collect();
                let table = self.declare(Section::Linked, symbol, |name| linked_variable(name, symbol));
                let write =
                    |name: &str| format!("GRADSMITH_TABLE_ENTRY({name}, {table}, {});\n", offsets.join(", "));
                format!("{}.function", self.declare_once(what, Section::Data, &global.name, write))
            }
            GlobalAccess::Static { symbol, is_thread_local, may_be_absent, .. } => {
                let kind = match (is_thread_local, may_be_absent) {
                    (true, _) => "THREAD_LOCAL",
                    (_, true) => "STATIC_IF_ANY",
                    _ => "STATIC",
                };
                let write = |name: &str| {
                    format!("GRADSMITH_{kind}({name}, {});\n", string_literal(symbol.as_bytes()))
                };
                let name = self.declare_once(what, Section::Linked, &global.name, write);
                return self.at_offset(&format!("gradsmith::linked({name})"), 0, ty);
            }
            GlobalAccess::Vtable { symbol, slot, offsets, .. } => {
                let write = |name: &str| {
                    format!("GRADSMITH_VTABLE({name}, {});\n", string_literal(symbol.as_bytes()))
                };
                let (name, mut hasher) = (
                    self.declare_once(what, Section::Linked, &global.name, write),
                    xxhash_rust::xxh3::Xxh3::new(),
                );
                global.vtable().hash(&mut hasher);
                let offsets: String = offsets.iter().map(|offset| format!(", {offset}")).collect();
                return Expr::atom(
                    format!("gradsmith::vtable<{:#x}{offsets}>(&{name}, {slot})", hasher.digest() >> 16),
                    ty,
                );
            }
            GlobalAccess::Unreachable => unreachable!("analysis has refused it"),
        };
        self.address_of(Expr::atom(place, ty.pointee()), ty)
    }

    /// The name of a function that is declared by its symbol, with portable types.
    pub fn linked_function(&self, id: DeclId, symbol: &str, is_variadic: bool) -> String {
        let callee = &self.module.declarations[id];
        self.declare_once(Declared::Function(id), Section::Linked, &callee.name, |name| {
            let (result, mut parameters) = self.portable_signature(callee);
            parameters.extend(is_variadic.then(|| "...".into()));
            format!(
                "{result} {name}({}) __asm__({});\n",
                parameters.join(", "),
                string_literal(symbol.as_bytes())
            )
        })
    }

    pub fn portable_signature(&self, callee: &Declaration) -> (String, Vec<String>) {
        let spell = |parameter: &Parameter| self.ty(self.module.types.portable(parameter.ty));
        (spell(&callee.result), callee.all_parameters().iter().map(spell).collect())
    }
}

fn linked_variable(name: &str, symbol: &str) -> String {
    format!("extern char {name}[] __asm__({});\n", string_literal(symbol.as_bytes()))
}
