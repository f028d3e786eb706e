//! Types, with the layouts that the C++ compiler gives them.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::SourceId;

/// A defined type behind any number of pointers. Making a pointer type needs no table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    base: u32,
    depth: u8,
    /// Bit `n` qualifies what `n + 1` dereferences lead to.
    constant: u8,
    volatile: u8,
}

impl Ty {
    pub const VOID: Ty = Ty::defined(0);
    pub const BOOL: Ty = Ty::defined(1);
    pub const CHAR: Ty = Ty::defined(2);
    pub const INT: Ty = Ty::defined(3);
    /// Counts and offsets.
    pub const LONG: Ty = Ty::defined(4);
    pub const SIZE: Ty = Ty::defined(5);
    pub const FLOAT: Ty = Ty::defined(6);
    pub const DOUBLE: Ty = Ty::defined(7);
    pub const LONG_DOUBLE: Ty = Ty::defined(8);
    /// As many doubles as the processor works on at once, and the result of comparing them. That is a `long` with all
    /// bits set or none in each lane, and may hold other integers too.
    pub const LANES: Ty = Ty::defined(9);
    pub const LANE_MASK: Ty = Ty::defined(10);
    /// The integers from one to another.
    pub const RANGE: Ty = Ty::defined(11);
    /// As `LANES` and `LANE_MASK`, for twice as many `float`s and `int`s.
    pub const FLOAT_LANES: Ty = Ty::defined(12);
    pub const FLOAT_MASK: Ty = Ty::defined(13);

    const fn defined(base: u32) -> Ty {
        Ty { base, depth: 0, constant: 0, volatile: 0 }
    }

    pub fn pointer(self) -> Ty {
        self.qualified_pointer(false, false)
    }

    pub fn qualified_pointer(self, constant: bool, volatile: bool) -> Ty {
        Ty {
            base: self.base,
            depth: self.depth + 1,
            constant: self.constant << 1 | u8::from(constant),
            volatile: self.volatile << 1 | u8::from(volatile),
        }
    }

    /// A pointer to `part`, which is as constant and volatile as what `self` points to.
    pub fn pointer_to_part(self, part: Ty) -> Ty {
        part.qualified_pointer(self.points_to_const(), self.points_to_volatile())
    }

    pub fn pointee(self) -> Ty {
        assert!(self.is_pointer(), "not a pointer type");
        Ty {
            base: self.base,
            depth: self.depth - 1,
            constant: self.constant >> 1,
            volatile: self.volatile >> 1,
        }
    }

    pub fn is_pointer(self) -> bool {
        self.depth > 0
    }

    pub fn is_float(self) -> bool {
        matches!(self, Ty::FLOAT | Ty::DOUBLE | Ty::LONG_DOUBLE)
    }

    /// It is a class of the runtime, with operators of its own.
    pub fn is_runtimes(self) -> bool {
        self == Ty::RANGE || self.lane().is_some()
    }

    /// What each lane holds, if it has lanes.
    pub fn lane(self) -> Option<Ty> {
        match self {
            Ty::LANES => Some(Ty::DOUBLE),
            Ty::LANE_MASK => Some(Ty::LONG),
            Ty::FLOAT_LANES => Some(Ty::FLOAT),
            Ty::FLOAT_MASK => Some(Ty::INT),
            _ => None,
        }
    }

    /// The result of comparing two of it.
    pub fn truth(self) -> Ty {
        match self {
            Ty::LANES | Ty::LANE_MASK => Ty::LANE_MASK,
            Ty::FLOAT_LANES | Ty::FLOAT_MASK => Ty::FLOAT_MASK,
            _ => Ty::BOOL,
        }
    }

    pub fn points_to_const(self) -> bool {
        self.constant & 1 != 0
    }

    pub fn points_to_volatile(self) -> bool {
        self.volatile & 1 != 0
    }

    /// Qualifiers matter only to the emitted text: types that are equal without them are interchangeable.
    pub fn unqualified(self) -> Ty {
        Ty { constant: 0, volatile: 0, ..self }
    }

    /// The type behind all the pointers.
    pub fn innermost(self) -> Ty {
        Ty::defined(self.base)
    }

    pub fn id(self) -> u32 {
        self.base
    }

    pub(crate) fn with_id(self, base: u32) -> Ty {
        Ty { base, ..self }
    }
}

#[derive(Clone, Debug, Hash)]
pub enum TypeDef {
    Void,
    Bool,
    Int {
        name: String,
        bytes: u64,
        signed: bool,
    },
    Float {
        name: &'static str,
        bytes: u64,
    },
    Enum {
        spelling: String,
        underlying: Ty,
    },
    /// A length of 0 stands for one that is not known.
    Array {
        of: Ty,
        length: u64,
    },
    Function(Option<String>),
    Record(Record),
    /// A type that the IR has no operations on.
    Other {
        name: String,
        bytes: u64,
        may_hold_floats: bool,
    },
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Record {
    pub name: String,
    /// None for closures and for local and private classes.
    pub spelling: Option<String>,
    /// Base classes come first, and the pointer to a virtual table last.
    pub fields: Vec<Field>,
    pub size: u64,
    /// 0 for a class that is only declared.
    pub align: u64,
    /// It is a list, deque, set or map of numbers.
    pub has_float_nodes: bool,
    /// Its fields may not show all the numbers that it holds.
    pub may_hide_floats: bool,
    pub is_standard: bool,
    pub is_union: bool,
    /// It has virtual bases, so the fields do not account for every byte.
    pub is_irregular: bool,
    /// It may be the base of something larger.
    pub is_dynamic: bool,
    pub has_mutable: bool,
    pub copies_bitwise: bool,
    /// Declaring a variable of it runs no code.
    pub is_plain: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Field {
    pub name: String,
    pub ty: Ty,
    pub offset: u64,
    /// Whether code outside the class can read and assign it by name.
    pub reachable: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Types {
    defs: Vec<TypeDef>,
    /// The sources in which each spelling holds.
    named_in: BTreeSet<(u32, SourceId)>,
    /// A source is compiled with `-fwrapv`, or a flag that implies it.
    pub signed_overflow_wraps: bool,
    /// A source is compiled with `-fno-strict-aliasing`.
    pub any_types_may_alias: bool,
}

/// How the name starts of the integer that stands for an enumeration with no name. The exporter agrees.
const ENUMERATOR: &str = "gradsmith::Enumerator<";

impl Default for Types {
    fn default() -> Types {
        let int = |name: &str, bytes, signed| TypeDef::Int { name: name.into(), bytes, signed };
        Types {
            named_in: BTreeSet::new(),
            signed_overflow_wraps: false,
            any_types_may_alias: false,
            defs: vec![
                TypeDef::Void,
                TypeDef::Bool,
                int("char", 1, true),
                int("int", 4, true),
                int("long", 8, true),
                int("unsigned long", 8, false),
                TypeDef::Float { name: "float", bytes: 4 },
                TypeDef::Float { name: "double", bytes: 8 },
                TypeDef::Float { name: "long double", bytes: 16 },
                TypeDef::Other { name: "lanes::Real".into(), bytes: 32, may_hold_floats: true },
                TypeDef::Other { name: "lanes::Mask".into(), bytes: 32, may_hold_floats: false },
                TypeDef::Other { name: "team::Range".into(), bytes: 24, may_hold_floats: false },
                TypeDef::Other { name: "lanes::Floats".into(), bytes: 32, may_hold_floats: true },
                TypeDef::Other { name: "lanes::FloatMask".into(), bytes: 32, may_hold_floats: false },
            ],
        }
    }
}

impl Types {
    pub fn add(&mut self, def: TypeDef) -> Ty {
        self.defs.push(def);
        Ty::defined(self.defs.len() as u32 - 1)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Ty> + use<> {
        (0..self.defs.len() as u32).map(Ty::defined)
    }

    /// The one type of that name, which is added if it is new.
    pub fn named_integer(&mut self, name: &str, bytes: u64, signed: bool) -> Ty {
        let known =
            self.defs.iter().position(|def| matches!(def, TypeDef::Int { name: other, .. } if other == name));
        known.map_or_else(
            || self.add(TypeDef::Int { name: name.into(), bytes, signed }),
            |index| Ty::defined(index as u32),
        )
    }

    pub fn redefine(&mut self, ty: Ty, def: TypeDef) {
        self.defs[ty.base as usize] = def;
    }

    pub fn note_named_in(&mut self, ty: Ty, source: SourceId) {
        self.named_in.insert((ty.base, source));
    }

    pub fn sources_naming(&self, ty: Ty) -> impl Iterator<Item = SourceId> {
        self.named_in.range((ty.base, 0)..(ty.base + 1, 0)).map(|&(_, source)| source)
    }

    pub(crate) fn seen_from(&self, source: SourceId) -> Types {
        let mut seen = self.clone();
        for (base, def) in
            (0..).zip(&mut seen.defs).filter(|&(base, _)| !self.named_in.contains(&(base, source)))
        {
            match def {
                TypeDef::Enum { .. } => {
                    *def = self.defs[self.portable(Ty::defined(base)).base as usize].clone();
                    if let TypeDef::Int { name, .. } = def {
                        *name = format!("{ENUMERATOR}{name}>");
                    }
                }
                TypeDef::Function(spelling) => *spelling = None,
                TypeDef::Record(record) => {
                    record.spelling = None;
                    record.fields.iter_mut().for_each(|field| field.reachable = false);
                }
                _ => {}
            }
        }
        seen
    }

    /// A type that is passed as this scalar is, and that every source can name.
    pub fn portable(&self, ty: Ty) -> Ty {
        match &self.defs[ty.base as usize] {
            TypeDef::Void | TypeDef::Bool | TypeDef::Int { .. } | TypeDef::Float { .. } => ty,
            TypeDef::Enum { underlying, .. } if !ty.is_pointer() => *underlying,
            _ => Ty::VOID.pointer(),
        }
    }

    /// Whether a scalar that is spelled so may have another type to C++. A `void*` may be that of a virtual table.
    pub fn is_stand_in(&self, scalar: Ty) -> bool {
        match &self.defs[scalar.base as usize] {
            TypeDef::Int { name, .. } => name.starts_with(ENUMERATOR),
            TypeDef::Void | TypeDef::Function(None) | TypeDef::Record(Record { spelling: None, .. }) => true,
            TypeDef::Other { .. } => !scalar.innermost().is_runtimes(),
            TypeDef::Array { of, .. } => self.is_stand_in(*of),
            _ => false,
        }
    }

    /// Whether it is a record with a member that may be less aligned than the member's type.
    pub fn is_packed(&self, ty: Ty) -> bool {
        self.record(ty).is_some_and(|record| {
            let is_known =
                |field: &&Field| !matches!(self.def(self.element(field.ty)), Some(TypeDef::Other { .. }));
            record
                .fields
                .iter()
                .filter(is_known)
                .any(|field| (field.offset | record.align) % self.align(field.ty) != 0)
        })
    }

    /// None for a pointer.
    pub fn def(&self, ty: Ty) -> Option<&TypeDef> {
        (!ty.is_pointer()).then(|| &self.defs[ty.base as usize])
    }

    pub fn record(&self, ty: Ty) -> Option<&Record> {
        match self.def(ty)? {
            TypeDef::Record(record) => Some(record),
            _ => None,
        }
    }

    pub fn field(&self, record: Ty, index: u32) -> &Field {
        &self.record(record).expect("only a record has fields").fields[index as usize]
    }

    /// The element type and the length.
    pub fn array(&self, ty: Ty) -> Option<(Ty, u64)> {
        match self.def(ty)? {
            TypeDef::Array { of, length } => Some((*of, *length)),
            _ => None,
        }
    }

    /// The element type behind every array dimension.
    pub fn element(&self, ty: Ty) -> Ty {
        self.array(ty).map_or(ty, |(of, _)| self.element(of))
    }

    /// The width in bits and the signedness of an integer, enumeration or `bool`.
    pub fn integer(&self, ty: Ty) -> Option<(u32, bool)> {
        match self.def(ty)? {
            TypeDef::Bool => Some((1, false)),
            TypeDef::Int { bytes, signed, .. } => Some((8 * *bytes as u32, *signed)),
            TypeDef::Enum { underlying, .. } => self.integer(*underlying),
            _ => None,
        }
    }

    /// The values of an integer type.
    pub fn range(&self, ty: Ty) -> RangeInclusive<i128> {
        match self.integer(ty).expect("it is an integer") {
            (bits, true) => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
            (bits, false) => 0..=(1 << bits) - 1,
        }
    }

    /// An integer that is no `bool`.
    pub fn is_whole_number(&self, ty: Ty) -> bool {
        ty != Ty::BOOL && self.integer(ty).is_some()
    }

    pub fn is_signed(&self, ty: Ty) -> bool {
        self.integer(ty).is_some_and(|(_, signed)| signed)
    }

    pub fn is_scalar(&self, ty: Ty) -> bool {
        ty.is_pointer() || ty.is_float() || self.integer(ty).is_some()
    }

    pub fn is_aggregate(&self, ty: Ty) -> bool {
        matches!(self.def(ty), Some(TypeDef::Array { .. } | TypeDef::Record(_)))
    }

    pub fn is_function(&self, ty: Ty) -> bool {
        matches!(self.def(ty), Some(TypeDef::Function(_)))
    }

    pub fn size(&self, ty: Ty) -> u64 {
        match self.def(ty) {
            None => 8,
            Some(
                TypeDef::Int { bytes, .. } | TypeDef::Float { bytes, .. } | TypeDef::Other { bytes, .. },
            ) => *bytes,
            Some(TypeDef::Enum { underlying, .. }) => self.size(*underlying),
            Some(TypeDef::Array { of, length }) => self.size(*of) * length,
            Some(TypeDef::Record(record)) => record.size,
            Some(_) => 1,
        }
    }

    pub fn align(&self, ty: Ty) -> u64 {
        let element = self.element(ty);
        self.record(element).map_or(self.size(element), |record| record.align.max(1))
    }

    /// Whether `test` holds for the type or for one of its parts. Pointers are not followed.
    pub fn contains(&self, ty: Ty, test: &mut impl FnMut(Ty) -> bool) -> bool {
        test(ty)
            || match self.def(ty) {
                Some(TypeDef::Array { of, .. }) => self.contains(*of, test),
                Some(TypeDef::Record(record)) => {
                    record.fields.iter().any(|field| self.contains(field.ty, test))
                }
                _ => false,
            }
    }

    /// Whether a floating-point number may be stored in the type, or behind its pointers.
    pub fn reaches_float(&self, ty: Ty) -> bool {
        // A class that is only declared here may be defined in another source.
        let hides = |record: &Record| record.may_hide_floats || (record.align == 0 && !record.is_standard);
        self.reaches(ty, |part| {
            part.is_float()
                || matches!(self.def(part), Some(TypeDef::Other { may_hold_floats: true, .. }))
                || self.record(part).is_some_and(hides)
        })
    }

    /// Whether `test` holds for a part of the type, or of what its pointers lead to.
    pub fn reaches(&self, ty: Ty, test: impl Fn(Ty) -> bool) -> bool {
        let mut seen = vec![ty.innermost()];
        let mut next = 0;
        while let Some(&current) = seen.get(next) {
            next += 1;
            let found = self.contains(current, &mut |part| {
                if part.is_pointer() && !seen.contains(&part.innermost()) {
                    seen.push(part.innermost());
                }
                test(part)
            });
            if found {
                return true;
            }
        }
        false
    }

    /// Reduces a number to the range of an integer type, as a conversion does.
    pub fn wrap(&self, ty: Ty, number: i64) -> i64 {
        match self.integer(ty) {
            Some((1, _)) => i64::from(number != 0),
            Some((bits, true)) => number << (64 - bits) >> (64 - bits),
            Some((bits, false)) => ((number as u64) << (64 - bits) >> (64 - bits)) as i64,
            None => number,
        }
    }
}
