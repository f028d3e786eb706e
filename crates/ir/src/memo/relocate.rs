//! Finds and changes every id in a piece of IR. The patterns are exhaustive, for an id that is left out would mean
//! something else in another module.

use std::sync::Arc;

use crate::*;

/// What an id is a number in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    Types,
    Globals,
    Declarations,
    Spots,
    Functions,
    Instructions,
}

pub trait Relocate {
    /// Replaces each id with what `new` gives for it.
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32);
}

macro_rules! relocate_ids {
    ($($id:ident in $table:ident),*) => {$(
        impl Relocate for $id {
            fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
                *self = $id::from_u32(new(Table::$table, self.as_u32()));
            }
        }
    )*};
}

relocate_ids!(GlobalId in Globals, DeclId in Declarations, SpotId in Spots, FuncId in Functions, InstId in Instructions);

impl Relocate for Ty {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        *self = self.with_id(new(Table::Types, self.id()));
    }
}

impl Relocate for String {
    fn relocate(&mut self, _: &mut impl FnMut(Table, u32) -> u32) {}
}

impl<T: Relocate> Relocate for Option<T> {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        if let Some(inner) = self {
            inner.relocate(new);
        }
    }
}

impl<T: Relocate> Relocate for Vec<T> {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        self.iter_mut().for_each(|element| element.relocate(new));
    }
}

impl<A: Relocate, B: Relocate> Relocate for (A, B) {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        self.0.relocate(new);
        self.1.relocate(new);
    }
}

impl Relocate for Function {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        let Function { name: _, origin, kind: _, body, values } = self;
        origin.relocate(new);
        values.relocate(new);
        body.walk_mut(&mut |Inst { id, op, args: _, results: _, blocks: _, pos }| {
            id.relocate(new);
            op.relocate(new);
            pos.relocate(new);
        });
    }
}

impl Relocate for Pos {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        self.spot.relocate(new);
        let mut next = &mut self.inlined;
        while let Some(shared) = next {
            let InlinedCall { callee, call, inner } = Arc::make_mut(shared);
            callee.relocate(new);
            call.relocate(new);
            next = inner;
        }
    }
}

impl Relocate for Const {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        match self {
            Const::Global(id) => id.relocate(new),
            Const::Function(id) => id.relocate(new),
            Const::Int(_) | Const::Float(_) | Const::Digits(_) | Const::Undefined | Const::String(_) => {}
        }
    }
}

impl Relocate for Op {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        use Op::*;
        match self {
            Call(id) => id.relocate(new),
            CallOriginal(id) | CallVirtual(id) | CallIndirect(id) => id.relocate(new),
            Gpu(GpuOp::Shared { variable, is_shadow: _ }) => variable.relocate(new),
            Gpu(GpuOp::Coordinate(..) | GpuOp::Copy | GpuOp::Fill | GpuOp::AddOverThreads) => {}
            Binary(_) | Compare(_) | Negate | Not | Convert | Select | Math(_) | Chain | Detach | Graft => {}
            Index | Field(_) | Decay | View(_) | Displace | Distance => {}
            Local { .. } | Array(_) | Allocate(_) | Free(_) | Own(_) | Disown | Reallocate => {}
            Load | Store | Accumulate | CopyBytes { .. } | FillBytes => {}
            Throw { .. } | Guard | Dismiss | Fail | If | For { .. } | Loop { .. } | Team | GivenTranspose => {
            }
            Push | Pop | Reserve | Mark | Release | Regrow | BlockSize | TableSlot { .. } => {}
            Notes(_)
            | Lanes(_)
            | Batch(_)
            | Border(_)
            | StandIn(_)
            | Sync(_)
            | Redirect(_)
            | Runtime { .. } => {}
        }
    }
}

impl Relocate for TypeDef {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        match self {
            TypeDef::Enum { spelling: _, underlying: ty } | TypeDef::Array { of: ty, length: _ } => {
                ty.relocate(new)
            }
            TypeDef::Record(record) => record.fields.iter_mut().for_each(|field| field.ty.relocate(new)),
            TypeDef::Void | TypeDef::Bool | TypeDef::Int { .. } | TypeDef::Float { .. } => {}
            TypeDef::Function(_) | TypeDef::Other { .. } => {}
        }
    }
}

impl Relocate for Global {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        let Global { name: _, source: _, access: _, address, constant: _, static_local: _ } = self;
        address.relocate(new);
    }
}

impl Relocate for Declaration {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        let Declaration {
            at,
            order_conflict,
            pointer,
            this,
            parameters,
            result,
            body,
            replaced_body,
            name: _,
            qualified_name: _,
            system: _,
            standard: _,
            effect: _,
            keeps_state: _,
            lengths: _,
            part: _,
            symbol: _,
            source: _,
            home: _,
            is_pinned: _,
            syntax: _,
            overloaded: _,
            never_returns: _,
            never_throws: _,
            most_threads: _,
            has_known_overrides: _,
            has_no_address_of_its_own: _,
            catches: _,
            member_pointer: _,
        } = self;
        at.relocate(new);
        order_conflict.iter_mut().for_each(|conflict| conflict.at.relocate(new));
        pointer.relocate(new);
        this.relocate(new);
        parameters.iter_mut().chain([result]).for_each(|parameter| parameter.ty.relocate(new));
        replaced_body.relocate(new);
        match body {
            Ok(id) => id.relocate(new),
            Err(Missing::Construct { what: _, at }) => at.relocate(new),
            Err(Missing::UnusableRule { problem: _, help: _, at }) => at.relocate(new),
            Err(Missing::Replaced(rule)) => rule.relocate(new),
            Err(Missing::Definition | Missing::Choice(_) | Missing::Target { any_known: _ }) => {}
        }
    }
}

impl Relocate for Rule {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        match self {
            Rule::Constant | Rule::Numerical => {}
            Rule::Pushforward(id) => id.relocate(new),
            Rule::Pullback { forward, pullback, state } => {
                match forward {
                    RuleForward::Given(id) => id.relocate(new),
                    RuleForward::Original | RuleForward::OriginalTwice => {}
                }
                pullback.iter_mut().chain(state.iter_mut().flatten()).for_each(|id| id.relocate(new));
            }
        }
    }
}
