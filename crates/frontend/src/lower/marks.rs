//! Follows the `non_differentiable` marks that only another source of the request sees. A marked number is read and
//! assigned with no derivative; any other use of it is refused.

use gradsmith_ir::*;

use super::{Lowered, Lowerer};
use crate::tree::{Expr, Kind};

impl<'a> Lowerer<'a> {
    /// `access` evaluates the place, and is told whether a number there has no derivative.
    pub(super) fn minding_marks<T>(
        &mut self,
        place: &'a Expr,
        access: impl FnOnce(&mut Self, bool) -> Lowered<T>,
    ) -> Lowered<T> {
        let marked = self.types[place.ty].is_float().then(|| self.marked_part(place)).flatten();
        let outer = std::mem::replace(&mut self.minded, marked);
        let result = access(self, marked.is_some());
        self.minded = outer;
        result
    }

    pub(super) fn detached_if(&mut self, is_marked: bool, value: Value) -> Value {
        let ty = self.b.ty(value);
        if is_marked && ty.is_float() { self.b.value(Op::Detach, &[value], ty) } else { value }
    }

    pub(super) fn require_minded(&self, place: &Expr) -> Lowered<()> {
        if self.is_marked(place) && !self.minded.is_some_and(|minded| std::ptr::eq(minded, place)) {
            return self.unsupported(Missing::UNSEEN_MARK);
        }
        Ok(())
    }

    /// The positions of the parameters that have no derivative.
    pub(super) fn marked_parameters(&self) -> Lowered<Vec<usize>> {
        let is_number = |&index: &usize| {
            self.source
                .parameters
                .get(index)
                .is_some_and(|own| self.types[self.source.locals[own.local].ty].is_float())
        };
        let marks = self.linked.missed_marks_within(self.origin);
        let positions: Option<Vec<usize>> = marks.map(|position| position.filter(is_number)).collect();
        positions.map_or_else(|| self.unsupported(Missing::UNSEEN_MARK), Ok)
    }

    fn is_marked(&self, place: &Expr) -> bool {
        match &*place.kind {
            Kind::Global(index) => self.linked.misses_mark_of_global(self.source_id, *index),
            Kind::Field { object, index } => {
                self.linked.misses_mark_of_field(self.source_id, object.ty, *index)
            }
            _ => false,
        }
    }

    /// The marked global or field from which members and elements lead to the place.
    fn marked_part(&self, place: &'a Expr) -> Option<&'a Expr> {
        match &*place.kind {
            _ if self.is_marked(place) => Some(place),
            Kind::Same(inner) | Kind::Deref(inner) | Kind::Decay(inner) | Kind::Load(inner) => {
                self.marked_part(inner)
            }
            Kind::Field { object: inner, .. } | Kind::Binary { left: inner, .. } => self.marked_part(inner),
            _ => None,
        }
    }
}
