//! Where a parameter's object holds the libraries' containers, so that `execute` can compare their sizes with those in
//! its adjoint. `gradsmith/sizes.h` reads the table.

use gradsmith_ir::*;

/// A class's name, that of its pointer to the elements, and those of which it has its end or its extents.
const LAYOUTS: &[(&str, &str, &[&str])] = &[
    ("vector", "_M_start", &["_M_finish"]),
    ("vector", "__begin_", &["__end_"]),
    ("valarray", "_M_data", &["_M_size"]),
    ("valarray", "__begin_", &["__end_"]),
    ("span", "_M_ptr", &["_M_extent"]),
    ("span", "__data_", &["__size_"]),
    ("array_ref", "first_", &["size_"]),
    ("DenseStorage", "m_data", &["m_rows", "m_cols"]),
    ("MapBase", "m_data", &["m_rows", "m_cols"]),
];

/// A `gradsmith::Container`.
struct Container {
    form: &'static str,
    elements: u64,
    count: u64,
    columns: Option<u64>,
    element: Ty,
}

/// The initialisers of the `gradsmith::Container`s for an object of the type, or None if it holds none.
pub(crate) fn container_table(types: &Types, ty: Ty) -> Option<String> {
    // The type's own list comes first, then one for each type of element that holds containers.
    let (mut lists, mut next) = (vec![(ty, containers_in(types, ty, 0))], 0);
    while let Some((_, list)) = lists.get(next) {
        for element in list.iter().map(|container| container.element).collect::<Vec<_>>() {
            let inner = containers_in(types, element, 0);
            if !inner.is_empty() && lists.iter().all(|(known, _)| *known != element) {
                lists.push((element, inner));
            }
        }
        next += 1;
    }
    let start_of = |element: Ty| {
        let position = lists.iter().position(|(known, _)| *known == element)?;
        Some(lists[..position].iter().map(|(_, list)| list.len() + 1).sum::<usize>())
    };
    let spelling = types.record(ty).and_then(|record| record.spelling.as_deref()).unwrap_or_default();
    let is_librarys = ["std::span<", "Eigen::", "clad::"]
        .iter()
        .any(|own| spelling.trim_start_matches("::").starts_with(own));
    let mut text = String::new();
    for (position, (_, list)) in lists.iter().enumerate() {
        for &Container { form, elements, count, columns, element } in list {
            text += &format!(
                "{{Container::{form}, {elements}, {count}, {}, {}, {}, {}}}, ",
                columns.map_or(-1, |offset| offset as i64),
                types.size(element),
                start_of(element).map_or(-1, |start| start as i64),
                is_librarys && position == 0
            );
        }
        text += "{}, ";
    }
    (!lists[0].1.is_empty()).then_some(text)
}

fn containers_in(types: &Types, ty: Ty, offset: u64) -> Vec<Container> {
    if let Some((element, count)) = types.array(ty) {
        let whole = Container { form: "kInPlace", elements: offset, count, columns: None, element };
        return Vec::from_iter((!containers_in(types, element, 0).is_empty()).then_some(whole));
    }
    let Some(record) = types.record(ty).filter(|record| !record.is_union && types.reaches_float(ty)) else {
        return Vec::new();
    };
    if let Some(container) = as_container(types, record, offset) {
        return vec![container];
    }
    // A `Ref` to constants has room for a copy, which the `Ref` that is its adjoint lacks.
    let fields = record.fields.iter().filter(|field| record.name != "Ref" || field.name != "m_object");
    // Where a base has its virtual bases is not where it would have them alone.
    let is_misplaced =
        |field: &Field| field.name.is_empty() && types.record(field.ty).is_some_and(|base| base.is_irregular);
    let fields = fields.filter(|field| !is_misplaced(field));
    fields.flat_map(|field| containers_in(types, field.ty, offset + field.offset)).collect()
}

fn as_container(types: &Types, record: &Record, offset: u64) -> Option<Container> {
    LAYOUTS.iter().filter(|layout| layout.0 == record.name).find_map(|&(_, pointer, extents)| {
        let (elements, ty) = word_named(types, record, pointer).filter(|(_, ty)| ty.is_pointer())?;
        let extents: Vec<(u64, Ty)> =
            extents.iter().filter_map(|name| word_named(types, record, name)).collect();
        // One of Eigen's extents is 1 in a vector. In a matrix, another number of rows moves the elements.
        let is_matrix = pointer == "m_data"
            && (extents.len() > 1
                || !record.spelling.as_ref().is_some_and(|spelling| spelling.contains(", 1, ")));
        let &(count, count_type) = extents.first()?;
        Some(Container {
            form: match (count_type.is_pointer(), is_matrix) {
                (true, _) => "kUpToEnd",
                (false, true) => "kMatrix",
                (false, false) => "kCounted",
            },
            elements: offset + elements,
            count: offset + count,
            columns: extents.get(1).map(|(columns, _)| offset + columns),
            element: ty.pointee(),
        })
    })
}

/// The offset and the type of a pointer or a size at any depth, which may be wrapped in a class of its own.
fn word_named(types: &Types, record: &Record, name: &str) -> Option<(u64, Ty)> {
    record.fields.iter().find_map(|field| {
        let (offset, ty) = match types.record(field.ty) {
            Some(inner) if field.name == name => word_named(types, inner, &inner.fields.last()?.name)?,
            Some(inner) => word_named(types, inner, name)?,
            None => (field.name == name && types.is_scalar(field.ty) && types.size(field.ty) == 8)
                .then_some((0, field.ty))?,
        };
        Some((field.offset + offset, ty))
    })
}
