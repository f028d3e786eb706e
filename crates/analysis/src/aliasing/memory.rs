//! Abstract memory: objects, the places in them that a pointer may name, and the cells that accesses touch.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::access::Access;
use crate::definitions::Displacement;

pub type ObjectId = usize;
pub type CellId = usize;

/// All the mutable memory that was there before the call and comes with no adjoint.
pub const OUTSIDE: ObjectId = 0;
/// String literals, constant globals and code.
pub const CONSTANT: ObjectId = 1;
/// What the addresses lead to that stand in for functions with no name. Only generated code may hold them.
pub const STAND_IN: ObjectId = 2;

/// The size of an access whose end is not known.
pub const UNBOUNDED: i64 = i64::MAX / 4;
/// Beyond this, an array's elements are no longer told apart.
const CELLS_PER_OBJECT: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Outside,
    Constant,
    /// What a parameter with an adjoint points to.
    Given {
        is_output: bool,
    },
    /// Whatever the pointers in that lead to. The caller may or may not have given it an adjoint.
    BehindGiven {
        is_copy: bool,
    },
    Local(FuncId),
    Heap,
    /// A static local number, which no caller can point to.
    Static,
}

pub struct Object {
    pub origin: Origin,
    /// The type of its elements; for the heap, the first that it is cast to.
    pub element: Option<Ty>,
    pub cells: Vec<CellId>,
}

/// The byte offsets `start + k * stride`, for any integer `k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Offset {
    start: i64,
    stride: i64,
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl Offset {
    pub const ZERO: Offset = Offset { start: 0, stride: 0 };
    pub const ANY: Offset = Offset { start: 0, stride: 1 };

    pub fn shifted(self, bytes: i64) -> Offset {
        if bytes.unsigned_abs() > 1 << 40 {
            Offset::ANY
        } else {
            Offset { start: self.start + bytes, ..self }.strided(0)
        }
    }

    pub fn moved(self, step: Displacement, values: &Values) -> Offset {
        match step {
            Displacement::Bytes(bytes) => self.shifted(bytes),
            Displacement::Elements { count, size } => values
                .as_int(count)
                .map_or(self.strided(size), |count| self.shifted(count.saturating_mul(size))),
            Displacement::Unknown => Offset::ANY,
        }
    }

    /// Also any multiple of `stride` further.
    pub fn strided(self, stride: i64) -> Offset {
        let stride = gcd(self.stride, stride);
        Offset { start: if stride == 0 { self.start } else { self.start.rem_euclid(stride) }, stride }
    }

    pub fn joined(self, other: Offset) -> Offset {
        self.strided(other.stride).strided(self.start - other.start)
    }

    pub fn is_multiple_of(self, size: i64) -> bool {
        size > 0 && self.start % size == 0 && self.stride % size == 0
    }

    fn overlaps(self, size: i64, other: Offset, other_size: i64) -> bool {
        let distance = other.start - self.start;
        match gcd(self.stride, other.stride) {
            0 => distance < size && -distance < other_size,
            stride => distance.rem_euclid(stride) < size || stride - distance.rem_euclid(stride) < other_size,
        }
    }
}

/// Points-to analysis tells functions apart by giving each an offset in constant memory.
pub fn place_of(module: &Module, id: DeclId) -> Offset {
    let symbol = &module.declarations[id].symbol;
    let first = module.declarations.iter().find(|(_, other)| symbol.is_some() && other.symbol == *symbol);
    Offset::ZERO.shifted(first.map_or(id, |(first, _)| first).as_u32().into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub object: ObjectId,
    pub offset: Offset,
    pub typing: Typing,
}

/// Whether memory holds the type that a pointer to it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Typing {
    Declared,
    /// It does, but at other times it holds others: the standard library builds objects in unions and raw storage.
    Reused,
    /// It may not: the pointer came through another's cast or union.
    Cast,
}

impl Target {
    pub fn start_of(object: ObjectId) -> Target {
        Target { object, offset: Offset::ZERO, typing: Typing::Declared }
    }

    pub fn anywhere_in(object: ObjectId) -> Target {
        Target { object, offset: Offset::ANY, typing: Typing::Declared }
    }
}

/// Adds a target to a set that has one entry for each object. Returns whether the set changed.
pub fn include(set: &mut Vec<Target>, new: Target) -> bool {
    let Some(old) = set.iter_mut().find(|old| old.object == new.object) else {
        set.push(new);
        return true;
    };
    let joined = Target {
        object: new.object,
        offset: old.offset.joined(new.offset),
        typing: old.typing.max(new.typing),
    };
    std::mem::replace(old, joined) != joined
}

/// What some access touches in one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub target: Target,
    pub size: i64,
    pub kinds: Access,
}

impl Cell {
    pub fn whole(object: ObjectId, kinds: Access) -> Cell {
        Cell { target: Target::anywhere_in(object), size: UNBOUNDED, kinds }
    }

    /// The kinds of scalar that its bytes may ever hold.
    pub fn kinds_at_any_time(&self) -> Access {
        if self.target.typing == Typing::Declared { self.kinds } else { Access::ALL }
    }

    pub fn shares_bytes(&self, other: &Cell) -> bool {
        self.target.offset.overlaps(self.size, other.target.offset, other.size)
    }
}

/// Integers of every width count as one kind here.
pub fn kind_of(scalar: Ty, types: &Types) -> Access {
    if scalar.is_float() || scalar.is_pointer() { Access::of(scalar, types) } else { Access::INTEGERS }
}

pub struct Memory {
    pub objects: Vec<Object>,
    pub cells: Vec<Cell>,
    /// The pointers that are stored in each cell.
    pub stored: Vec<Vec<Target>>,
    ids: FxHashMap<Cell, CellId>,
}

impl Default for Memory {
    fn default() -> Memory {
        let mut memory =
            Memory { objects: Vec::new(), cells: Vec::new(), stored: Vec::new(), ids: FxHashMap::default() };
        for origin in [Origin::Outside, Origin::Constant] {
            let object = memory.object(origin, None);
            memory.holds_pointers_into(object, OUTSIDE);
        }
        memory.object(Origin::Constant, None);
        memory
    }
}

impl Memory {
    pub fn object(&mut self, origin: Origin, element: Option<Ty>) -> ObjectId {
        self.objects.push(Object { origin, element, cells: Vec::new() });
        self.objects.len() - 1
    }

    pub fn origin(&self, object: ObjectId) -> Origin {
        self.objects[object].origin
    }

    pub fn holds_pointers_into(&mut self, object: ObjectId, target: ObjectId) {
        let cell = self.cell(Cell::whole(object, Access::POINTER));
        self.stored[cell].push(Target::anywhere_in(target));
    }

    pub fn cell(&mut self, mut cell: Cell) -> CellId {
        let cells = &mut self.objects[cell.target.object].cells;
        if cells.len() >= CELLS_PER_OBJECT && !self.ids.contains_key(&cell) {
            cell.target.offset = cell.target.offset.strided(cell.size.min(64));
        }
        *self.ids.entry(cell).or_insert_with(|| {
            cells.push(self.cells.len());
            self.cells.push(cell);
            self.stored.push(Vec::new());
            self.cells.len() - 1
        })
    }

    /// The cells, this one included, that may hold the same scalar of one of these kinds.
    pub fn overlapping(&self, id: CellId, kinds: Access) -> impl Iterator<Item = CellId> {
        let cell = &self.cells[id];
        let common = cell.kinds.only(kinds);
        let others = self.objects[cell.target.object].cells.iter().copied();
        others.filter(move |&other| {
            common.overlaps(self.cells[other].kinds) && cell.shares_bytes(&self.cells[other])
        })
    }

    /// The pointers that reading the cell may give.
    pub fn pointers_in(&self, id: CellId) -> Vec<Target> {
        self.overlapping(id, Access::POINTER).flat_map(|cell| self.stored[cell].iter().copied()).collect()
    }

    /// These objects, and all that the pointers in them lead to.
    pub fn reachable(&self, from: impl IntoIterator<Item = ObjectId>) -> Vec<ObjectId> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut found: Vec<ObjectId> = from.into_iter().filter(|&object| seen.insert(object)).collect();
        let mut next = 0;
        while let Some(&object) = found.get(next) {
            next += 1;
            let held = self.objects[object].cells.iter().flat_map(|&cell| &self.stored[cell]);
            found.extend(held.map(|target| target.object).filter(|&object| seen.insert(object)));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(offset: Offset) -> Vec<i64> {
        (-60..=60).map(|k| offset.start + k * offset.stride).collect()
    }

    fn samples() -> Vec<Offset> {
        let strides = [0, 4, 8, 12, 24];
        (0..7)
            .flat_map(|start| strides.map(|stride| Offset::ZERO.shifted(4 * start).strided(stride)))
            .collect()
    }

    #[test]
    fn overlap_agrees_with_listing_the_bytes() {
        for (a, b) in samples().into_iter().flat_map(|a| samples().into_iter().map(move |b| (a, b))) {
            for (a_size, b_size) in [(4, 4), (8, 4), (4, 8), (8, 8)] {
                let (firsts, seconds) = (members(a), members(b));
                let listed =
                    firsts.iter().any(|x| seconds.iter().any(|y| *x < y + b_size && *y < x + a_size));
                assert_eq!(a.overlaps(a_size, b, b_size), listed, "{a:?} {a_size} {b:?} {b_size}");
            }
        }
    }

    #[test]
    fn a_join_holds_both() {
        for (a, b) in samples().into_iter().flat_map(|a| samples().into_iter().map(move |b| (a, b))) {
            let joined = members(a.joined(b));
            assert!(
                [a.start, a.start + a.stride, b.start, b.start + b.stride]
                    .iter()
                    .all(|offset| joined.contains(offset))
            );
        }
    }
}
