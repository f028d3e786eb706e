//! A `non_differentiable` mark holds throughout a request, though only one of its sources may see it.

use gradsmith_ir::{DeclId, SourceId};

use super::Linked;
use crate::tree::{Annotation, Type, TypeIndex};

impl Linked {
    pub(crate) fn is_annotated(&self, id: DeclId) -> bool {
        let entity = self.entity(id);
        let (function, types) = (self.function(entity.declared), &self.trees[entity.declared.0].types);
        let class = function.this.and_then(|this| match types[this] {
            Type::Pointer { to, .. } => self.class_key(entity.declared.0, to),
            _ => None,
        });
        function.is_annotated
            || self.function(entity.defined).is_annotated
            || self.annotations().any(|mark| match mark {
                Annotation::Function(symbol) => function.symbol.as_ref() == Some(symbol),
                Annotation::Type(key) => class == Some(key),
                _ => false,
            })
    }

    /// Those on the function's parameters, by position, and on its locals, that its defining source does not see.
    pub(crate) fn missed_marks_within(&self, id: DeclId) -> impl Iterator<Item = Option<usize>> {
        let defined = self.entity(id).defined;
        let symbol = self.function(defined).symbol.as_ref();
        let is_missed = move |mark: &&Annotation| !self.trees[defined.0].annotations.contains(mark);
        self.annotations().filter(is_missed).filter_map(move |mark| match mark {
            Annotation::Within(own, part) if Some(own) == symbol => Some(part.parse().ok()),
            _ => None,
        })
    }

    pub(crate) fn misses_mark_of_global(&self, source: SourceId, index: usize) -> bool {
        let symbol = self.trees[source].globals[index].symbol.as_ref();
        self.misses(source, |mark| matches!(mark, Annotation::Global(own) if Some(own) == symbol))
    }

    pub(crate) fn misses_mark_of_field(&self, source: SourceId, class: TypeIndex, index: u32) -> bool {
        let key = self.class_key(source, class);
        self.misses(source, |mark| match mark {
            Annotation::Type(own) => Some(own) == key,
            Annotation::Field(own, field) => Some(own) == key && *field == index,
            _ => false,
        })
    }

    fn misses(&self, source: SourceId, is_it: impl Fn(&Annotation) -> bool) -> bool {
        self.annotations().any(|mark| is_it(mark) && !self.trees[source].annotations.contains(mark))
    }

    fn annotations(&self) -> impl Iterator<Item = &Annotation> {
        self.trees.iter().flat_map(|tree| &tree.annotations)
    }

    fn class_key(&self, source: SourceId, class: TypeIndex) -> Option<&String> {
        match &self.trees[source].types[class] {
            Type::Record(record) => record.key.as_ref(),
            _ => None,
        }
    }
}
