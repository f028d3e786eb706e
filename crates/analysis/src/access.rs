//! The kinds of scalar that an access may touch.

use gradsmith_ir::*;

/// A set of kinds of scalar. As in C++, one kind is not read as another, and bytes may be anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Access(u8);

impl Access {
    pub const NONE: Access = Access(0);
    pub const FLOATS: Access = Access(0b111);
    pub const POINTER: Access = Access(0b1000);
    pub const INTEGERS: Access = Access(0b1111_0000);
    pub const ALL: Access = Access(!0);

    pub fn of(ty: Ty, types: &Types) -> Access {
        match (ty, types.size(ty)) {
            (Ty::FLOAT, _) => Access(1),
            (Ty::DOUBLE, _) => Access(2),
            (Ty::LONG_DOUBLE, _) => Access(4),
            _ if ty.is_pointer() => Access::POINTER,
            _ if !types.is_scalar(ty) => Access::ALL,
            (Ty::BOOL, _) => Access(16),
            (_, 2) => Access(32),
            (_, 4) => Access(64),
            (_, 8) => Access(128),
            _ => Access::ALL,
        }
    }

    pub fn overlaps(self, other: Access) -> bool {
        self.0 & other.0 != 0
    }

    pub fn with(self, other: Access) -> Access {
        Access(self.0 | other.0)
    }

    pub fn without(self, other: Access) -> Access {
        Access(self.0 & !other.0)
    }

    pub fn only(self, other: Access) -> Access {
        Access(self.0 & other.0)
    }
}
