//! The objects that a matrix can take whole, as its columns or its rows: those that are a run of numbers, and the
//! libraries' containers of such.

use gradsmith_ir::*;

const CONTAINERS: [&str; 5] = ["vector", "valarray", "array", "Matrix", "Array"];
const VIEWS: [&str; 4] = ["span", "array_ref", "Map", "Ref"];

/// Their type, and how many there are.
pub(super) fn within(ty: Ty, types: &Types) -> Option<(Ty, Length)> {
    if let Some((number, count)) = run_of_numbers(ty, types) {
        return Some((number, Length::Fixed(count)));
    }
    let record = types.record(ty).filter(|own| CONTAINERS.contains(&&*own.name) || is_view(ty, types))?;
    let spelling = record.spelling.as_deref()?.trim_start_matches("::");
    let mut scalars = Vec::new();
    collect(ty, 0, types, &mut scalars)?;
    let pointers = scalars.iter().filter(|(_, own)| own.is_pointer());
    let (number, each) = run_of_numbers(pointers.clone().next()?.1.pointee(), types)?;
    let is_known = ["std::", "Eigen::", "clad::"].iter().any(|library| spelling.starts_with(library));
    is_known.then(|| {
        (number, Length::Held { pointers: pointers.map(|&(offset, _)| offset as u32).collect(), each })
    })
}

/// A copy of it shows the same elements.
pub(super) fn is_view(ty: Ty, types: &Types) -> bool {
    types.record(ty).is_some_and(|record| VIEWS.contains(&&*record.name))
}

/// It holds numbers of one type, side by side, and nothing else.
fn run_of_numbers(ty: Ty, types: &Types) -> Option<(Ty, u32)> {
    let (mut number, size) = (None, types.size(ty));
    let is_other = |part: Ty, number: &mut Option<Ty>| match types.record(part) {
        Some(record) => record.is_union || record.is_irregular || record.is_dynamic,
        None => types.array(part).is_none() && (!part.is_float() || *number.get_or_insert(part) != part),
    };
    if types.contains(ty, &mut |part| is_other(part, &mut number)) {
        return None;
    }
    let (number, count) = (number?, count_numbers(ty, types));
    (count * types.size(number) == size && count > 0).then_some((number, count.try_into().ok()?))
}

fn count_numbers(ty: Ty, types: &Types) -> u64 {
    match (types.array(ty), types.record(ty)) {
        (Some((element, length)), _) => length * count_numbers(element, types),
        (_, Some(record)) => record.fields.iter().map(|field| count_numbers(field.ty, types)).sum(),
        _ => 1,
    }
}

/// The offset and the type of each member that is no array. None if they cannot all be seen.
fn collect(ty: Ty, offset: u64, types: &Types, found: &mut Vec<(u64, Ty)>) -> Option<()> {
    let Some(record) = types.record(ty) else {
        found.push((offset, ty));
        return Some(());
    };
    (!record.is_union).then_some(())?;
    record.fields.iter().try_for_each(|field| collect(field.ty, offset + field.offset, types, found))
}
