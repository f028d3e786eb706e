//! What the functions of one request share: types, globals, declarations and positions.

use std::cell::Cell;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;

use crate::{
    Block, CallSyntax, Const, DeclId, Declaration, Effect, Functions, Global, GlobalId, Inst, InstId,
    Location, Memo, Missing, Op, Pos, Record, Request, Rule, SourceFile, Spot, SpotId, Types, Value, Values,
};

/// One of the sources that a request reaches, each of which can name other things.
pub type SourceId = usize;
/// The source that makes the request.
pub const REQUESTER: SourceId = 0;

/// The passes that only gain speed. Each can be switched off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// Reverse each iteration of a loop at once, with nothing stored across the loop.
    pub replay: bool,
    /// Copy an array that a stencil reads, in place of storing each read.
    pub snapshots: bool,
    /// Save what a store overwrites, in place of each of the many loads of it.
    pub rewind: bool,
    /// Pass a recursion's small objects as scalars, and its indices to its pullback.
    pub recursion: bool,
    /// Find the position of a maximum, in place of storing each comparison.
    pub extremes: bool,
    /// Run several iterations at once. It reorders sums, and rounds `exp`, `log` and the like in its own way.
    pub lanes: bool,
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning { replay: true, snapshots: true, rewind: true, recursion: true, extremes: true, lanes: true }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub tuning: Tuning,
    /// The most that any local asks for with `alignas`, or 0. All get it, as the passes do not keep them apart.
    pub local_alignment: u64,
    /// Its teams stand for `std::thread` and `std::async`, and not for OpenMP's regions.
    pub starts_threads: bool,
    pub types: Types,
    pub files: Vec<SourceFile>,
    pub spots: PrimaryMap<SpotId, Spot>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub declarations: PrimaryMap<DeclId, Declaration>,
    pub next_inst: Cell<u32>,
    /// What it shares with the modules of other requests, if there are any.
    pub memo: Option<Arc<Memo>>,
}

impl Module {
    /// One that no instruction of the module's functions has.
    pub fn new_inst_id(&self) -> InstId {
        InstId::from_u32(self.next_inst.replace(self.next_inst.get() + 1))
    }

    /// A new instruction with no blocks, for a pass that edits a function in place.
    pub fn inst(&self, op: Op, args: Vec<Value>, results: Vec<Value>, pos: Pos) -> Inst {
        Inst { id: self.new_inst_id(), op, args, results, blocks: Vec::new(), pos }
    }

    /// Gives a copy ids of its own, so that one side table can serve several functions.
    pub fn renumber(&self, copy: &mut Block) {
        copy.walk_mut(&mut |inst| inst.id = self.new_inst_id());
    }

    /// For spelling, without the positions: a type that the source cannot name has no name.
    pub fn seen_from(&self, source: SourceId) -> Module {
        Module {
            local_alignment: self.local_alignment,
            starts_threads: self.starts_threads,
            types: self.types.seen_from(source),
            globals: self.globals.clone(),
            declarations: self.declarations.clone(),
            next_inst: self.next_inst.clone(),
            ..Module::default()
        }
    }

    pub fn location(&self, spot: SpotId) -> Location {
        let Spot { file, line, column } = self.spots[spot];
        Location { file: self.files[file].path.clone(), line, column }
    }

    /// Without the file's folder, so that it is the same in every checkout.
    pub fn file_and_line(&self, spot: SpotId) -> (&str, u32) {
        let Spot { file, line, .. } = self.spots[spot];
        (self.files[file].path.rsplit('/').next().unwrap_or_default(), line)
    }

    pub fn message_step(&self, op: Op) -> Option<crate::MessageStep> {
        let Op::CallOriginal(callee) = op else { return None };
        self.declarations[callee].message_step()
    }

    pub fn rule(&self, op: Op) -> Option<Rule> {
        match op {
            Op::CallOriginal(callee) => match self.declarations[callee].body {
                Err(Missing::Replaced(rule)) => Some(rule),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether it is the call that is left when a pointer or a class is none of the known ones.
    pub fn is_fallback(&self, op: Op) -> bool {
        matches!(op, Op::CallIndirect(_))
            || matches!(op, Op::CallVirtual(callee) if self.declarations[callee].has_known_overrides)
    }

    /// Whether it stands for the address of a function, and cannot be called.
    pub fn is_stand_in(&self, constant: &Const) -> bool {
        let Const::Function(id) = *constant else { return false };
        match &self.declarations[id] {
            Declaration { this: Some(_), member_pointer, .. } => member_pointer.is_none(),
            Declaration { syntax, .. } => *syntax == CallSyntax::Unreachable,
        }
    }

    pub fn never_continues(&self, op: Op) -> bool {
        self.always_throws_or_stops(op)
            && !matches!(op, Op::CallOriginal(id) if self.declarations[id].catches)
    }

    pub fn always_throws_or_stops(&self, op: Op) -> bool {
        matches!(op, Op::Throw { .. } | Op::Fail)
            || matches!(op, Op::CallOriginal(callee) if self.declarations[callee].never_returns)
    }

    /// Running out of memory does not count, or every container would. Nor does what a callee with a body throws.
    pub fn may_throw(&self, inst: &Inst, values: &Values) -> bool {
        let is_about_memory = |class: &Record| {
            class.is_standard && ["bad_alloc", "bad_array_new_length", "length_error"].contains(&&*class.name)
        };
        let object = |&arg: &Value| {
            values.ty(arg).is_pointer().then(|| self.types.record(values.ty(arg).pointee())).flatten()
        };
        match inst.op {
            Op::Throw { object: true } => object(&inst.args[0]).is_none_or(|class| !is_about_memory(class)),
            Op::Throw { .. } => true,
            Op::CallOriginal(id) | Op::CallVirtual(id) | Op::CallIndirect(id)
                if self.declarations[id].catches =>
            {
                false
            }
            Op::CallOriginal(callee) => match &self.declarations[callee] {
                Declaration { never_throws: true, .. }
                | Declaration { effect: Effect::RunsOutOfMemory, .. } => false,
                Declaration { standard: false, .. } | Declaration { never_returns: true, .. } => true,
                _ => inst.args.iter().any(|arg| object(arg).is_some()),
            },
            Op::CallVirtual(callee) => !self.declarations[callee].never_throws,
            Op::CallIndirect(_) => true,
            _ => false,
        }
    }

    pub fn is_standard(&self, spot: SpotId) -> bool {
        self.files[self.spots[spot].file].standard
    }

    pub fn is_system(&self, spot: SpotId) -> bool {
        self.files[self.spots[spot].file].system
    }
}

/// One request and all that it reaches, lowered.
#[derive(Clone)]
pub struct Program {
    pub module: Module,
    pub functions: Functions,
    pub request: Request,
}
