//! Memory as one function can name it: by the way there from a parameter, a global or storage of its own.

use gradsmith_ir::*;

use crate::access::Access;

/// A place behind more pointers than this stands for all that lies beyond.
const LONGEST_PATH: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Root {
    Parameter(usize),
    Global(GlobalId),
    /// Every global that other sources can name, and all that a library keeps to itself.
    AnyGlobal,
    /// Streams, clocks and the standard generators.
    World,
    /// By the number of the instruction that makes it.
    Local(usize),
    Heap(usize),
}

/// The bytes from one offset up to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span(i64, i64);

impl Span {
    pub const FIRST: Span = Span(0, 1);
    pub const ALL: Span = Span(i64::MIN, i64::MAX);

    /// Moved on by any offset in `other`.
    pub fn plus(self, other: Span) -> Span {
        let is_bounded = self != Span::ALL && other != Span::ALL;
        let ends = self.0.checked_add(other.0).zip(self.1.checked_add(other.1 - 1)).filter(|_| is_bounded);
        ends.map_or(Span::ALL, |(start, end)| Span(start, end))
    }

    pub fn at(offset: i64) -> Span {
        Span(offset, offset + 1)
    }

    /// An array of unknown length has the size 0.
    pub fn of_size(bytes: u64) -> Span {
        if bytes == 0 { Span::ALL } else { Span(0, bytes as i64) }
    }

    fn overlaps(self, other: Span) -> bool {
        self.0 < other.1 && other.0 < self.1
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub root: Root,
    /// Where each pointer on the way lies.
    pub path: Vec<Span>,
    pub span: Span,
    /// It stands for all that its pointers lead to as well.
    pub is_deep: bool,
}

impl Place {
    pub fn start_of(root: Root) -> Place {
        Place { root, path: Vec::new(), span: Span::FIRST, is_deep: false }
    }

    pub fn all_from(root: Root) -> Place {
        Place::start_of(root).and_beyond()
    }

    pub fn and_beyond(self) -> Place {
        Place { span: Span::ALL, is_deep: true, ..self }
    }

    pub fn plus(&self, offsets: Span) -> Place {
        Place { span: self.span.plus(offsets), ..self.clone() }
    }

    pub fn is_own(&self) -> bool {
        matches!(self.root, Root::Local(_) | Root::Heap(_))
    }

    /// What the pointer that was there on entry leads to.
    pub fn behind(&self) -> Place {
        if self.is_deep {
            return self.clone();
        }
        let behind = Place { path: [&self.path[..], &[self.span]].concat(), ..Place::start_of(self.root) };
        if behind.path.len() < LONGEST_PATH { behind } else { behind.and_beyond() }
    }

    /// Whether both are the same bytes, whatever the caller passes.
    pub fn meets(&self, other: &Place) -> bool {
        let (short, long) = if self.path.len() <= other.path.len() { (self, other) } else { (other, self) };
        let ends_alike = match short.path.len() == long.path.len() {
            true => short.span.overlaps(long.span),
            false => short.is_deep,
        };
        self.root == other.root
            && short.path.iter().zip(&long.path).all(|(a, b)| a.overlaps(*b))
            && ends_alike
    }

    /// Whether a caller can make them the same.
    pub fn may_alias(&self, other: &Place) -> bool {
        let is_given = |place: &Place| matches!(place.root, Root::Parameter(_));
        let is_callers = |place: &Place| is_given(place) || matches!(place.root, Root::Global(_));
        let is_one_object = self.root == other.root && self.path == other.path;
        is_callers(self) && is_callers(other) && (is_given(self) || is_given(other)) && !is_one_object
    }
}

/// Adds a place to a set that has one entry for each object. Returns whether the set changed.
pub fn include(set: &mut Vec<Place>, new: Place) -> bool {
    let Some(old) = set.iter_mut().find(|old| old.root == new.root && old.path == new.path) else {
        set.push(new);
        return true;
    };
    let span = if old.span == new.span { new.span } else { Span::ALL };
    let joined = Place { span, is_deep: old.is_deep || new.is_deep, ..new };
    std::mem::replace(old, joined.clone()) != joined
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TouchKind {
    Read,
    Write,
    /// As `++calls;` does. Two of these give the same in either order.
    Add,
}

/// One access to a place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Touch {
    pub place: Place,
    pub kind: TouchKind,
    pub scalars: Access,
    /// The function with no definition that is only taken to make it.
    pub assumed_of: Option<DeclId>,
}

impl Touch {
    /// Whether their order would matter, if they were to the same bytes.
    pub fn may_clash(&self, other: &Touch) -> bool {
        self.scalars.overlaps(other.scalars) && (self.kind != other.kind || self.kind == TouchKind::Write)
    }

    pub fn clashes(&self, other: &Touch, module: &Module) -> bool {
        let is_exposed = |root| matches!(root, Root::Global(id) if !module.globals[id].static_local);
        let meets_any =
            |any: Root, root: Root| any == Root::AnyGlobal && (is_exposed(root) || root == Root::World);
        let (one, another) = (self.place.root, other.place.root);
        self.may_clash(other)
            && (self.place.meets(&other.place) || meets_any(one, another) || meets_any(another, one))
    }
}
