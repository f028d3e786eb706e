//! Merges the types of several sources into one table.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::member_pointers::MEMBER_OFFSET;
use crate::tree::{self, Tree, Type, TypeIndex};

pub(super) struct TypeMerger<'a> {
    trees: &'a [Arc<Tree>],
    table: Types,
    merged: Vec<Vec<Option<Ty>>>,
    /// Sources with other flags may lay one class out differently. It is then two types.
    by_key_and_layout: FxHashMap<(&'a str, u64), Ty>,
    arrays: FxHashMap<(Ty, u64), Ty>,
}

impl<'a> TypeMerger<'a> {
    pub fn new(trees: &'a [Arc<Tree>]) -> TypeMerger<'a> {
        let mut table = Types::default();
        table.signed_overflow_wraps = trees.iter().any(|tree| tree.signed_overflow_wraps);
        table.any_types_may_alias = trees.iter().any(|tree| tree.any_types_may_alias);
        TypeMerger {
            trees,
            table,
            merged: trees.iter().map(|tree| vec![None; tree.types.len()]).collect(),
            by_key_and_layout: FxHashMap::default(),
            arrays: FxHashMap::default(),
        }
    }

    /// The table, and for each source the merged type for each of its own that was asked for.
    pub fn finish(self) -> (Types, Vec<Vec<Ty>>) {
        let filled = |types: Vec<Option<Ty>>| types.into_iter().map(|ty| ty.unwrap_or(Ty::VOID)).collect();
        (self.table, self.merged.into_iter().map(filled).collect())
    }

    pub fn get(&mut self, source: SourceId, index: TypeIndex) -> Ty {
        if let Some(known) = self.merged[source][index] {
            return known;
        }
        let ty = match &self.trees[source].types[index] {
            Type::Void => Ty::VOID,
            Type::Bool => Ty::BOOL,
            Type::Float => Ty::FLOAT,
            Type::Double => Ty::DOUBLE,
            Type::LongDouble(bytes) => {
                self.table.redefine(Ty::LONG_DOUBLE, TypeDef::Float { name: "long double", bytes: *bytes });
                Ty::LONG_DOUBLE
            }
            Type::MemberOffset => self.table.named_integer(MEMBER_OFFSET, 8, true),
            Type::Int { name, bytes, signed } => {
                let ty = self.table.named_integer(name, *bytes, *signed);
                self.table.redefine(ty, TypeDef::Int { name: name.clone(), bytes: *bytes, signed: *signed });
                ty
            }
            Type::Pointer { to, constant, volatile } => {
                self.get(source, *to).qualified_pointer(*constant, *volatile)
            }
            Type::Array { of, length } => {
                let (of, length) = (self.get(source, *of), *length);
                *self
                    .arrays
                    .entry((of, length))
                    .or_insert_with(|| self.table.add(TypeDef::Array { of, length }))
            }
            &Type::Other { ref name, bytes, may_hold_floats } => {
                self.table.add(TypeDef::Other { name: name.clone(), bytes, may_hold_floats })
            }
            Type::Enum { spelling, key, underlying } => self.keyed(source, index, key, true, |this| {
                TypeDef::Enum { spelling: spelling.clone(), underlying: this.get(source, *underlying) }
            }),
            Type::Function { spelling, key } => {
                self.keyed(source, index, key, spelling.is_some(), |_| TypeDef::Function(spelling.clone()))
            }
            Type::Record(record) => {
                self.keyed(source, index, &record.key, record.spelling.is_some(), |this| {
                    TypeDef::Record(this.record(source, record))
                })
            }
        };
        self.merged[source][index] = Some(ty);
        ty
    }

    fn keyed(
        &mut self,
        source: SourceId,
        index: TypeIndex,
        key: &'a Option<String>,
        is_named: bool,
        describe: impl FnOnce(&mut Self) -> TypeDef,
    ) -> Ty {
        let mut layout = DefaultHasher::new();
        hash_layout(&self.trees[source], index, &mut layout);
        let mut reserve = || self.table.add(TypeDef::Void);
        let ty = match key {
            Some(key) => *self.by_key_and_layout.entry((key, layout.finish())).or_insert_with(reserve),
            None => reserve(),
        };
        // Types refer to each other in cycles, so each has its place before it is described.
        self.merged[source][index] = Some(ty);
        let def = describe(self);
        if is_named || self.table.sources_naming(ty).next().is_none() {
            self.table.redefine(ty, def);
        }
        if is_named {
            self.table.note_named_in(ty, source);
        }
        ty
    }

    fn record(&mut self, source: SourceId, record: &tree::Record) -> Record {
        let field = |field: &tree::Field| Field {
            name: field.name.clone(),
            ty: self.get(source, field.ty),
            offset: field.offset,
            reachable: field.reachable,
        };
        Record {
            name: record.name.clone(),
            spelling: record.spelling.clone(),
            fields: record.fields.iter().map(field).collect(),
            size: record.size.max(1),
            align: record.align,
            has_float_nodes: record.has_float_nodes,
            may_hide_floats: record.may_hide_floats,
            is_standard: record.is_standard,
            is_union: record.is_union,
            is_irregular: record.is_irregular,
            is_dynamic: record.is_dynamic,
            has_mutable: record.has_mutable,
            copies_bitwise: record.copies_bitwise,
            is_plain: record.is_plain,
        }
    }
}

fn hash_layout(tree: &Tree, index: TypeIndex, hasher: &mut DefaultHasher) {
    match &tree.types[index] {
        Type::Int { bytes, .. } => bytes.hash(hasher),
        Type::Enum { underlying, .. } => hash_layout(tree, *underlying, hasher),
        Type::Array { of, length } => {
            length.hash(hasher);
            hash_layout(tree, *of, hasher);
        }
        Type::Record(record) => {
            (record.size, record.align).hash(hasher);
            for field in &record.fields {
                (&field.name, field.offset).hash(hasher);
                hash_layout(tree, field.ty, hasher);
            }
        }
        other => std::mem::discriminant(other).hash(hasher),
    }
}
