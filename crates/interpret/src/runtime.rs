//! The calls of the runtime that a derivative makes whatever its arguments: the survey of `overlap.h`, and the question
//! whether any lengths are known.

use crate::{Datum, Interpreter, Trap};

/// As in `overlap.h`.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    low: u64,
    high: u64,
    view: u64,
    is_written: bool,
}

impl Extent {
    fn conflicts_with(&self, other: &Extent) -> bool {
        self.low < other.high
            && other.low < self.high
            && self.view != other.view
            && (self.is_written || other.is_written)
    }
}

/// Those of a range's values, and of its tangents and adjoints.
fn extents(
    [low, high, is_written]: [u64; 3],
    is_by_name: u64,
    [name, tangent, adjoint]: [u64; 3],
) -> Vec<Extent> {
    if low == 0 || low >= high {
        return Vec::new();
    }
    let by_distance = tangent.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(adjoint);
    let view = if is_by_name != 0 || tangent | adjoint == 0 { name } else { by_distance };
    let moved = |distance: u64, view, is_written| Extent {
        low: low.wrapping_add(distance),
        high: high.wrapping_add(distance),
        view,
        is_written,
    };
    let mut extents = vec![moved(0, view, is_written != 0)];
    extents.extend((tangent != 0).then(|| moved(tangent, !view, is_written != 0)));
    extents.extend((adjoint != 0).then(|| moved(adjoint, (!view).wrapping_add(2), true)));
    extents
}

fn any_conflict(some: &[Extent], others: &[Extent]) -> Datum {
    Datum::truth(some.iter().any(|one| others.iter().any(|other| one.conflicts_with(other))))
}

impl Interpreter<'_> {
    pub(crate) fn runtime_call(&mut self, name: &str, args: &[Datum]) -> Result<Datum, Trap> {
        let word = |index: usize| args[index].address();
        let three = |first: usize| Ok([word(first)?, word(first + 1)?, word(first + 2)?]);
        Ok(match (name, args.len()) {
            ("lengths::current", 0) => Datum::pointer(0),
            ("overlap::nowhere", 0) => Datum::pointer(1 << 56),
            ("overlap::meet", 13) => any_conflict(
                &extents(three(0)?, word(3)?, three(4)?),
                &extents(three(7)?, word(3)?, three(10)?),
            ),
            ("overlap::list", 7) => {
                self.surveyed.extend(extents(three(0)?, word(3)?, three(4)?));
                Datum::Undefined
            }
            ("overlap::any_listed_meet", 0) => {
                let listed = std::mem::take(&mut self.surveyed);
                any_conflict(&listed, &listed)
            }
            _ => return Trap::unsupported(format!("a call of `{name}`")),
        })
    }
}
