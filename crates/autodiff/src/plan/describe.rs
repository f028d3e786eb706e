//! Says in words what a plan stores.

use std::collections::BTreeMap;

use gradsmith_ir::*;

use super::decisions::Rerun;
use super::layout::Layout;
use super::storage::{Source, Storage};
use super::undo::OVERWRITTEN;

#[derive(Default)]
struct Stored {
    bytes: u64,
    /// Each description, and how often it applies.
    counts: BTreeMap<String, usize>,
}

/// One line for each loop or function, and each way of storing.
pub(super) fn storage(
    module: &Module,
    values: &Values,
    storage: &Storage,
    layout: &Layout,
    function: &str,
) -> Vec<String> {
    let mut by_place: BTreeMap<(Option<Location>, &str), Stored> = BTreeMap::new();
    for (&value, source) in &storage.sources {
        let how = match source {
            Source::Recomputed | Source::Variable(_) | Source::Slice { .. } => continue,
            Source::Buffer { .. } => "in buffers sized before the loop",
            Source::Stack => "on a stack",
        };
        let pos = layout.blocks[storage.block_of(layout, value)].pos.as_ref();
        let stored = by_place.entry((pos.map(|pos| users_line(module, pos)), how)).or_default();
        let what = if matches!(layout.definitions.get(&value), Some((Op::Reserve, _))) {
            "the address of a copy of the array that a stencil reads".into()
        } else if storage.extents.contains_key(&value) {
            "the address of an inner loop's buffer".into()
        } else {
            what(value, layout, values)
        };
        *stored.counts.entry(what).or_default() += 1;
        stored.bytes += module.types.size(values.ty(value));
    }
    let line = |((place, how), stored): ((Option<Location>, &str), Stored)| {
        let when = place.map_or(format!("each call of `{function}`"), |Location { file, line, .. }| {
            format!("each iteration of the loop at {file}:{line}")
        });
        let items: Vec<String> = stored
            .counts
            .into_iter()
            .map(|(what, count)| if count > 1 { format!("{what} ({count} times)") } else { what })
            .collect();
        format!(
            "{} {} for {when}, {how}: {}",
            stored.bytes,
            if stored.bytes == 1 { "byte" } else { "bytes" },
            items.join(", ")
        )
    };
    by_place.into_iter().map(line).collect()
}

pub(super) fn rerun(module: &Module, pos: &Pos, kind: Rerun) -> String {
    let Location { file, line, .. } = users_line(module, pos);
    match kind {
        Rerun::Replay => {
            format!("nothing across the loop at {file}:{line}, as each iteration is reversed at once")
        }
        Rerun::Twice => {
            format!("nothing across the loop at {file}:{line}, as each iteration runs again to be reversed")
        }
        Rerun::Checkpoint => {
            format!("checkpoints of the loop at {file}:{line}, and its iterations one segment at a time")
        }
    }
}

fn users_line(module: &Module, pos: &Pos) -> Location {
    let spots = pos.calls().map(|(_, call)| call).chain([pos.spot]);
    module.location(spots.filter(|&spot| !module.is_system(spot)).last().unwrap_or(pos.spot))
}

fn what(value: Value, layout: &Layout, values: &Values) -> String {
    let ty = values.ty(value);
    match (values.name(value), layout.source_name(value, values), layout.definitions.get(&value)) {
        (Some(name), ..) if &**name == OVERWRITTEN => {
            let array =
                layout.source_name(value, values).map_or("an array".into(), |name| format!("`{name}`"));
            format!("what a store to {array} overwrites, so that its loads can be repeated")
        }
        (Some(name), ..) => format!("`{name}`"),
        (_, Some(array), Some((Op::Load, _))) => format!("a value read from `{array}`"),
        (_, Some(function), _) => format!("the result of `{function}`"),
        _ if ty == Ty::BOOL => "a condition".into(),
        _ if ty.is_pointer() => "an address".into(),
        _ if ty.is_float() => "an intermediate value".into(),
        _ => "an integer".into(),
    }
}
