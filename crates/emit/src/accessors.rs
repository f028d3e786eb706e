//! Reads the private members of well-known containers as a person would: `p.data()`, and not the bytes at an offset.

use gradsmith_ir::*;

use crate::expression::{Expr, Form};
use crate::names::identifier;
use crate::spelling::Speller;

/// The start of a class's spelling, the names that libraries give to a member of it, and the call that gives that
/// member. The call must read nothing else, as generated code may leave out the stores that it does not need.
const ACCESSORS: &[(&str, &[&str], &str)] = &[
    ("std::vector<", &["_M_start", "__begin_"], "data()"),
    ("std::vector<", &["_M_finish"], "end().base()"),
    ("std::array<", &["_M_elems", "__elems_"], "data()"),
    ("std::span<", &["_M_ptr", "__data_"], "data()"),
    ("::Eigen::Matrix<", &["m_data"], "data()"),
    ("::Eigen::Matrix<", &["m_rows"], "rows()"),
    ("::Eigen::Matrix<", &["m_cols"], "cols()"),
];

/// That of a plain vector. A larger one checks its iterators, or has an allocator with a state.
const VECTOR_BYTES: u64 = 24;

impl Speller<'_> {
    /// What is at `address`, or for an array the address of its first element. `ty` is the type of that.
    pub fn by_accessor(&self, address: &Expr, ty: Ty) -> Option<Expr> {
        let Form::Offset(_, offset, Some(object)) = &address.form else { return None };
        let (types, class) = (&self.module.types, object.ty.pointee());
        let spelling = types.record(class)?.spelling.as_deref()?;
        let is_odd_vector = spelling.starts_with("std::vector<bool")
            || (spelling.starts_with("std::vector<") && types.size(class) != VECTOR_BYTES);
        if is_odd_vector || self.is_on_gpu.get() || object.ty.points_to_volatile() {
            return None;
        }
        let (_, _, accessor) = ACCESSORS.iter().find(|(start, names, _)| {
            spelling.starts_with(start)
                && has_member(types, class, *offset as u64, names, address.ty.pointee())
        })?;
        let read = Expr::atom(object.member(accessor), ty);
        let gives_constants = object.ty.points_to_const() && !spelling.starts_with("std::span<");
        let loses_const = gives_constants && ty.is_pointer() && !ty.points_to_const();
        let name = read.text.split('(').next().filter(|_| !object.member("").contains(['(', '[', '*']));
        let form = name
            .map_or(Form::Plain, |name| Form::Named(identifier(&name.replace("->", "_").replace('.', "_"))));
        Some(Expr { form, ..if loses_const { self.cast("const_cast", &read, ty) } else { read } })
    }
}

/// It looks into bases and into the library's own parts, but not into the elements of an array.
fn has_member(types: &Types, class: Ty, offset: u64, names: &[&str], ty: Ty) -> bool {
    let mut fields = types.record(class).into_iter().flat_map(|record| &record.fields);
    fields.any(|field| match offset.checked_sub(field.offset) {
        Some(0) if field.ty == ty && names.contains(&field.name.as_str()) => true,
        Some(within) => has_member(types, field.ty, within, names, ty),
        None => false,
    })
}
