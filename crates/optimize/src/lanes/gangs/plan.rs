//! Whether a loop can run in gangs, and how each of its instructions would.

use gradsmith_analysis::{Aliasing, Definitions, Finished, Linear};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::memory::Memory;
use super::search::Search;
use super::uniformity::Uniformity;
use crate::lanes::analyse::{LONGEST_BODY, has_vector_form, is_short, sums_of};
use crate::lanes::early::is_known_early;

/// The types of a gang's lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind {
    pub numbers: Ty,
    /// For truths, integers and addresses.
    pub masks: Ty,
}

impl Kind {
    /// A `float` is held as a `double` here, and rounded after each operation.
    pub const DOUBLES: Kind = Kind { numbers: Ty::LANES, masks: Ty::LANE_MASK };
    pub const FLOATS: Kind = Kind { numbers: Ty::FLOAT_LANES, masks: Ty::FLOAT_MASK };

    pub fn number(self) -> Ty {
        self.numbers.lane().expect("it has lanes")
    }

    pub fn integer(self) -> Ty {
        self.masks.lane().expect("it has lanes")
    }

    pub fn holding(self, scalar: Ty) -> Ty {
        if scalar.is_float() { self.numbers } else { self.masks }
    }

    pub fn can_hold(self, scalar: Ty, types: &Types) -> bool {
        types.is_scalar(scalar) && types.size(scalar) <= types.size(self.number())
    }

    pub fn count(self, b: &mut Builder) -> Value {
        b.value(
            Op::Lanes(if self == Kind::FLOATS { LaneOp::CountOfFloats } else { LaneOp::Count }),
            &[],
            Ty::LONG,
        )
    }

    pub fn zeros(self, b: &mut Builder, ty: Ty) -> Value {
        let zero = b.number(ty.lane().expect("it has lanes"), 0);
        b.value(Op::Lanes(LaneOp::Spread), &[zero], ty)
    }

    pub fn spread(self, b: &mut Builder, value: Value) -> Value {
        let (each, ty) = (self.as_lane(b, value), self.holding(b.ty(value)));
        b.value(Op::Lanes(LaneOp::Spread), &[each], ty)
    }

    /// The scalar as a lane holds it.
    pub fn as_lane(self, b: &mut Builder, value: Value) -> Value {
        let (from, to) = (b.ty(value), self.holding(b.ty(value)).lane().expect("it has lanes"));
        let converted = if b.values.is_undefined(value) { b.number(to, 0) } else { b.convert(value, to) };
        if from == Ty::BOOL { b.negate(converted) } else { converted }
    }

    /// 0 in the first lane, 1 in the next, and so on.
    pub fn numbered(self, b: &mut Builder) -> Value {
        b.value(Op::Lanes(LaneOp::Numbers), &[], self.masks)
    }

    /// The mask of so many lanes.
    pub fn first_lanes(self, b: &mut Builder, count: Value) -> Value {
        let (numbers, count) = (self.numbered(b), b.convert(count, self.integer()));
        let count = self.spread(b, count);
        b.value(Op::Compare(Comparison::Lt), &[numbers, count], self.masks)
    }
}

/// How a gang runs an instruction with no blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// Once, for all lanes.
    Uniform,
    Vector,
    /// For each lane in turn.
    ByLane,
    /// An integer or an address that is computed by lane wherever it is used. Or nothing needs it.
    Deferred,
    /// It touches memory or the tape.
    Access,
    /// It ends the call, which the first lane to get there does.
    End,
}

pub(super) struct Plan<'a> {
    pub inst: &'a Inst,
    pub old: &'a Finished<'a>,
    pub module: &'a Module,
    pub kind: Kind,
    pub inside: FxHashSet<Value>,
    pub uniformity: Uniformity,
    pub memory: Memory,
    pub search: Option<Search>,
    /// Conditions under which the runtime checks each access. The gangs run only if none holds.
    pub rare: Vec<Value>,
}

impl<'a> Plan<'a> {
    /// None if the loop cannot run in gangs.
    pub fn of(inst: &'a Inst, aliasing: &'a Aliasing<'a>, has_room: bool) -> Option<Plan<'a>> {
        let (old, module) = (&aliasing.origins.definitions, aliasing.module());
        let (body, values) = (&inst.blocks[0], old.values());
        if is_short(inst, values) || body.size() > LONGEST_BODY {
            return None;
        }
        let search = Search::of(inst, old);
        let searched = search.as_ref().map_or(&[][..], |search| &search.members);
        sums_of(inst, values, searched)?.iter().all(|ty| ty.is_float()).then_some(())?;
        let (mut inside, mut insts, mut rare) = (FxHashSet::default(), Vec::new(), Vec::new());
        body.for_each_definition(&mut |value| _ = inside.insert(value));
        collect(body, &|value| is_known_early(old, value, &inside, None), &mut insts, &mut rare);
        let memory =
            Memory::of(inst, &insts, &inside, aliasing).filter(|own| has_room || own.scratch.is_empty())?;
        let uniformity = Uniformity::of(inst, &|address| memory.is_own(old, address));
        let mut plan =
            Plan { inst, old, module, kind: Kind::FLOATS, inside, uniformity, memory, search, rare };
        let has_floats =
            plan.inside.iter().any(|&value| plan.is_varying(value) && values.ty(value) == Ty::FLOAT);
        if !has_floats || !plan.can_run(&insts) {
            plan.kind = Kind::DOUBLES;
        }
        plan.can_run(&insts).then_some(plan)
    }

    pub fn index(&self) -> Value {
        self.inst.blocks[0].params[0]
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.old.values().ty(value)
    }

    pub fn is_varying(&self, value: Value) -> bool {
        self.uniformity.is_varying(value)
    }

    pub fn is_left_out(&self, inst: &Inst) -> bool {
        inst.op == Op::If && self.rare.contains(&inst.args[0]) && only_checks(inst)
    }

    /// The number of instructions of the body that hold all its border tests, if those have no effect that lasts. A gang
    /// that meets a border can then stop there, and leave its iterations and the rest to the plain loop. That spares it
    /// the calls of the runtime, around which compilers keep nothing in registers.
    pub fn tests_first(&self) -> Option<usize> {
        let insts = &self.inst.blocks[0].insts;
        let has = |outer: &Inst, test: &dyn Fn(&Inst) -> bool| {
            test(outer) || outer.blocks.iter().any(|own| own.any(test))
        };
        let count = 1 + insts.iter().rposition(|outer| has(outer, &|inst| inst.op == Op::SIDE))?;
        let lasts = |inst: &Inst| match inst.op {
            Op::Store | Op::Accumulate => !self.memory.is_own(self.old, inst.args[0]),
            Op::Release | Op::Border(BorderOp::Insist) => false,
            op => op.has_effect() && !matches!(op, Op::Runtime { .. }),
        };
        (self.search.is_none() && !insts[..count].iter().any(|outer| has(outer, &lasts))).then_some(count)
    }

    /// Whether the lanes' numbers follow each other in memory.
    pub fn is_contiguous(&self, address: Value) -> bool {
        let ((root, linear), ty) = (Linear::of_address(self.old, address), self.ty(address).pointee());
        let is_even = |&value: &Value| value == self.index() || !self.is_varying(value);
        ty == self.kind.number()
            && linear.terms.get(&self.index()) == Some(&(self.old.types.size(ty) as i64))
            && linear.terms.keys().chain([&root]).all(is_even)
    }

    /// None if it has none.
    pub fn form(&self, inst: &Inst) -> Option<Form> {
        let varies = inst.args.iter().any(|&arg| self.is_varying(arg));
        let is_own = |value: Value| self.ty(value).is_pointer() && self.memory.is_own(self.old, value);
        let is_separate = self.inst.op.hints().is_separate;
        Some(match inst.op {
            Op::Load | Op::Store | Op::Accumulate if self.ty(inst.args[0]).points_to_volatile() => {
                return None;
            }
            Op::Load if !self.is_varying(inst.result()) => Form::Uniform,
            Op::Store if !is_own(inst.args[0]) && !self.is_varying(inst.args[0]) => {
                return None;
            }
            Op::Load | Op::Store | Op::Accumulate | Op::Reserve => Form::Access,
            Op::Allocate(_) if is_own(inst.result()) => Form::Access,
            Op::Mark | Op::Release => Form::Uniform,
            Op::Border(BorderOp::Insist) => Form::Access,
            op if self.module.never_continues(op) && is_separate && inst.results.is_empty() => Form::End,
            op if !op.is_pure() || matches!(op, Op::Math(math) if math.may_throw()) => return None,
            _ if is_own(inst.result()) => Form::Deferred,
            _ if !varies || self.uniformity.is_iteration(inst) => Form::Uniform,
            _ if self.is_vector(inst) => Form::Vector,
            _ if self.ty(inst.result()).is_float() || self.ty(inst.result()) == Ty::BOOL => Form::ByLane,
            _ => Form::Deferred,
        })
    }

    fn is_vector(&self, inst: &Inst) -> bool {
        let (types, ty, result) = (self.old.types, self.ty(inst.args[0]), self.ty(inst.result()));
        let bits = types.size(self.kind.integer());
        match inst.op {
            Op::SIDE | Op::Graft => true,
            Op::Select => self.kind.can_hold(result, types),
            Op::Convert if types.is_whole_number(ty) && types.is_whole_number(result) => {
                let (all, own) = (types.range(result), types.range(ty));
                inst.args[0] == self.index()
                    && all.contains(own.start())
                    && all.contains(own.end())
                    && self.search.is_some()
                    && self.kind.can_hold(result, types)
            }
            Op::Convert => ty.is_float() && (result.is_float() || result == Ty::BOOL),
            Op::Compare(comparison) if !ty.is_float() && ty != Ty::BOOL => {
                let keeps_order = types.is_signed(ty) || types.size(ty) < bits;
                self.kind.can_hold(ty, types)
                    && (keeps_order || matches!(comparison, Comparison::Eq | Comparison::Ne))
            }
            // A counter. Any other integer may be garbage in a lane that is off.
            Op::Binary(BinaryOp::Add)
                if types.is_signed(ty) && types.size(ty) >= 4 && !types.signed_overflow_wraps =>
            {
                self.old.values().as_int(inst.args[1]) == Some(1)
                    && self.kind.can_hold(ty, types)
                    && !self.old.insts.contains_key(&inst.args[0])
                    && inst.args[0] != self.index()
                    && !self.uniformity.bounds.contains_key(&inst.args[0])
            }
            op => has_vector_form(op, ty),
        }
    }

    fn can_run(&self, insts: &[&Inst]) -> bool {
        let fits = |&value: &Value| self.kind.can_hold(self.ty(value), self.old.types);
        let fits_if_varying = |value: &Value| !self.is_varying(*value) || fits(value);
        let can_run = |inst: &&Inst| match inst.op {
            Op::If | Op::Loop { .. } => inst.results.iter().all(fits_if_varying),
            Op::For { .. } => {
                inst.results.iter().all(fits_if_varying)
                    && (!self.uniformity.diverges(inst) || fits(&inst.args[0]))
            }
            _ if !inst.blocks.is_empty() => false,
            _ => match self.form(inst) {
                Some(Form::Uniform | Form::Deferred | Form::End) => true,
                Some(Form::Access) if inst.op == Op::Reserve => {
                    self.kind.can_hold(self.ty(inst.result()).pointee(), self.old.types)
                        && (self.kind == Kind::DOUBLES || !self.is_varying(inst.args[0]))
                }
                Some(Form::Access) if matches!(inst.op, Op::Allocate(_)) => true,
                Some(Form::Access) => inst.args.iter().skip(1).chain(&inst.results).all(fits),
                Some(Form::Vector) if inst.op != Op::SIDE => inst.args.iter().chain(&inst.results).all(fits),
                Some(Form::Vector | Form::ByLane) => inst.results.iter().all(fits),
                None => false,
            },
        };
        self.inst.results.iter().all(fits) && insts.iter().all(can_run)
    }
}

/// Whether it is a branch that only has the runtime check something.
fn only_checks(branch: &Inst) -> bool {
    branch.results.is_empty()
        && branch.blocks[1].insts.is_empty()
        && branch.blocks[0].any(|inner| matches!(inner.op, Op::Runtime { .. }))
}

/// Lists the instructions at any depth, but for those under a rare condition.
fn collect<'a>(
    block: &'a Block,
    is_early: &impl Fn(Value) -> bool,
    insts: &mut Vec<&'a Inst>,
    rare: &mut Vec<Value>,
) {
    for inst in &block.insts {
        if inst.op == Op::If && only_checks(inst) && is_early(inst.args[0]) {
            rare.push(inst.args[0]);
        } else {
            insts.push(inst);
            inst.blocks.iter().for_each(|nested| collect(nested, is_early, insts, rare));
        }
    }
}
