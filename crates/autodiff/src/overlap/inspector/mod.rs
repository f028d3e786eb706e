//! Builds an *inspector*: the part of a function that only computes the addresses of its watched accesses. It has no
//! effects, so it can run ahead of the function.

mod calls;
mod regions;
mod rims;

use gradsmith_analysis::Access;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::context::Context;
pub(super) use calls::rule_arguments;
use gradsmith_analysis::Accesses;
use gradsmith_analysis::Instances;

/// The instructions to visit. Calls and loops that are tried again could make them exponentially many.
const BUDGET: usize = 400_000;

/// The name of the globals in a body that has a rule. Those of parameters are small numbers.
const GLOBALS_OF_RULES: i64 = 1 << 20;

/// A pointer that others are derived from. All but `base` are of `Ty::SIZE`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Root {
    pub base: Value,
    /// Tells it from the other ways to reach the same memory. It is 0 for memory that is not listed.
    pub name: Value,
    /// From its memory to the tangents and to the adjoints, or 0.
    pub distances: [Value; 2],
    /// Of the block that defines it.
    pub depth: usize,
}

/// What the inspector has of a value. Sets of loops have a bit for each depth.
#[derive(Clone, Copy, Default)]
pub(super) struct Known {
    pub value: Option<Value>,
    pub root: Option<Root>,
    /// Accesses through this pointer are of no interest.
    pub is_ignored: bool,
    /// It may stand for an array of the function's own, and so must not be compared or read.
    may_be_own: bool,
    /// The loops in which it changes, and those in which it is not linear in the index.
    varies: u64,
    bends: u64,
}

impl Known {
    pub const IGNORED: Known =
        Known { value: None, root: None, is_ignored: true, may_be_own: false, varies: 0, bends: 0 };

    pub fn of(b: &Builder, value: Value, name: Value, distances: [Value; 2]) -> Known {
        let root = b.ty(value).is_pointer().then(|| Root { base: value, name, distances, depth: b.depth() });
        Known { value: (!b.ty(value).is_float()).then_some(value), root, ..Known::default() }
    }

    fn is_perhaps_own(&self) -> bool {
        self.is_ignored || self.may_be_own
    }

    pub fn ignored_if(self, condition: bool) -> Known {
        Known { is_ignored: self.is_ignored || condition, ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub address: Value,
    pub bytes: Value,
    pub root: Root,
    pub is_write: bool,
}

/// What the inspector does at each access.
pub(super) trait Sink {
    fn touch(&mut self, b: &mut Builder, touch: Touch);

    /// Whether the first and the last iteration are enough, where all addresses are linear in the index.
    fn wants_only_bounds(&self) -> bool {
        false
    }

    /// The open block ends here.
    fn close(&mut self, _: &mut Builder) {}
}

impl<F: FnMut(&mut Builder, Touch)> Sink for F {
    fn touch(&mut self, b: &mut Builder, touch: Touch) {
        self(b, touch)
    }
}

/// How far the inspector differs from the function.
#[derive(Clone, Copy, Default)]
pub(super) struct Gaps {
    /// It could not compute some address. It has reported the start of the array, if it had that.
    pub misses: bool,
    /// It has reported only the first element of an array that code with no definition is given.
    pub is_opaque: bool,
    /// It has reported accesses that the function may not make.
    pub overstates: bool,
}

struct Frame<'a> {
    instances: &'a Instances,
    accesses: &'a Accesses,
    values: &'a Values,
    known: FxHashMap<Value, Known>,
}

pub(super) struct Inspector<'i, 'a> {
    context: Context<'a>,
    b: &'i mut Builder<'a>,
    sink: &'i mut dyn Sink,
    gaps: Gaps,
    /// A pointer that is loaded gets a name of its own, and not that of its holder. Where an address is missed, a guess
    /// at it is reported.
    pub is_of_request: bool,
    /// The pointers that are sure to lead to an object.
    pub references: Vec<Value>,
    base_depth: usize,
    /// The kinds of scalar that may have changed by the time that the function reads them.
    written: Access,
    /// The function may not come here, so nothing that could trap may run.
    is_speculative: bool,
    /// The places so far at which it may have stopped or thrown. After one, the same holds.
    exits: usize,
    /// Every access is reported as a write, or as a read.
    reported_as: Option<bool>,
    loops: u32,
    /// The loops whose iterations must all run.
    irregular: u64,
    rims: Vec<rims::Rim>,
    touches: usize,
    /// The thread's number and the size of its team.
    team: [Known; 2],
    calls: Vec<(&'a Function, Vec<Known>)>,
    /// Stands for the function's own arrays.
    nowhere: Option<Value>,
    /// The members that have been read though they may change.
    guessed: Vec<Value>,
    budget: usize,
}

impl<'i, 'a> Inspector<'i, 'a> {
    pub fn new(context: Context<'a>, b: &'i mut Builder<'a>, sink: &'i mut dyn Sink) -> Self {
        Inspector {
            context,
            base_depth: b.depth(),
            b,
            sink,
            gaps: Gaps::default(),
            is_of_request: false,
            references: Vec::new(),
            written: Access::NONE,
            is_speculative: false,
            exits: 0,
            reported_as: None,
            loops: 0,
            irregular: 0,
            rims: Vec::new(),
            touches: 0,
            team: Default::default(),
            calls: Vec::new(),
            nowhere: None,
            guessed: Vec::new(),
            budget: BUDGET,
        }
    }

    pub fn finish(self) -> Gaps {
        self.sink.close(self.b);
        self.gaps
    }

    /// Inspects the root of these instances.
    pub fn body(&mut self, instances: &'a Instances, accesses: &'a Accesses, args: &[Known]) {
        let before = self.written;
        self.written = before.with(accesses.written);
        self.function(instances, accesses, instances.root, args);
        self.written = before;
    }

    fn function(
        &mut self,
        instances: &'a Instances,
        accesses: &'a Accesses,
        id: FuncId,
        args: &[Known],
    ) -> Vec<Known> {
        let function = &instances.functions[id];
        let mut args = args.to_vec();
        let entered: Vec<_> = self.calls.iter().filter(|(own, _)| std::ptr::eq(*own, function)).collect();
        let is_recursion = !entered.is_empty();
        if self.budget == 0 || function.is_kernel() || is_recursion {
            let watches =
                |id| instances.functions[id].body.any(|inst| accesses.watched.contains_key(&inst.id));
            self.gaps.misses =
                self.gaps.misses || callees_first(&instances.functions, [id]).into_iter().any(watches);
            // One more level stands for all deeper ones, if it keeps only what the recursion passes on unchanged.
            let ([(_, outer)], true) = (&entered[..], self.is_of_request && self.budget > 0) else {
                return Vec::new();
            };
            for (arg, outer) in args.iter_mut().zip(outer) {
                arg.value = arg.value.filter(|_| arg.value == outer.value);
            }
        }
        let known = function.body.params.iter().copied().zip(args.iter().copied()).collect();
        self.calls.push((function, args));
        let results =
            self.block(&mut Frame { instances, accesses, values: &function.values, known }, &function.body);
        self.calls.pop();
        if is_recursion { Vec::new() } else { results }
    }

    fn get(&mut self, frame: &Frame, old: Value) -> Known {
        let module = self.context.module;
        let Some(constant) = frame.values.constant(old) else {
            return frame.known.get(&old).copied().unwrap_or_default();
        };
        let (value, zero) =
            (self.b.values.intern(frame.values.ty(old), constant.clone()), self.b.int(Ty::SIZE, 0));
        match *constant {
            Const::Int(_) => Known { value: Some(value), ..Known::default() },
            Const::Global(id)
                if matches!(
                    module.globals[id].access,
                    GlobalAccess::Named(_)
                        | GlobalAccess::Linked(_)
                        | GlobalAccess::Copied { .. }
                        | GlobalAccess::Static { .. }
                ) =>
            {
                let is_requests = std::ptr::eq(frame.instances, self.context.instances);
                let name = if is_requests { zero } else { self.b.int(Ty::SIZE, GLOBALS_OF_RULES) };
                let root = Root { base: value, name, distances: [zero; 2], depth: self.base_depth };
                Known { value: Some(value), root: Some(root), ..Known::default() }
            }
            _ => Known::default(),
        }
    }

    fn get_all(&mut self, frame: &Frame, old: &[Value]) -> Vec<Known> {
        old.iter().map(|&value| self.get(frame, value)).collect()
    }

    fn block(&mut self, frame: &mut Frame<'a>, block: &'a Block) -> Vec<Known> {
        for inst in &block.insts {
            self.budget = self.budget.saturating_sub(1);
            let results = self.inst(frame, inst);
            for (index, &result) in inst.results.iter().enumerate() {
                frame.known.insert(result, results.get(index).copied().unwrap_or_default());
            }
        }
        self.get_all(frame, &block.yields)
    }

    fn inst(&mut self, frame: &mut Frame<'a>, inst: &'a Inst) -> Vec<Known> {
        let (module, args) = (self.context.module, self.get_all(frame, &inst.args));
        if frame.accesses.watched.contains_key(&inst.id) {
            self.access(frame, inst, &args);
        }
        // What follows a check of the arguments may count on it.
        let may_leave = inst.op == Op::Fail
            || module.may_throw(inst, frame.values)
            || matches!(inst.op, Op::CallOriginal(id) if module.declarations[id].never_returns && module.declarations[id].never_throws);
        self.exits += usize::from(may_leave);
        match inst.op {
            Op::If => self.branch(frame, inst, args[0]),
            Op::For { .. } | Op::Loop { .. } => self.repeat(frame, inst, &args),
            // One thread does what each would.
            Op::Team => {
                let first = Known { value: Some(self.b.int(Ty::INT, 0)), ..Known::default() };
                self.repeat(frame, inst, &[&[first], &args[..]].concat())
            }
            Op::Guard => self.speculate(frame, &inst.blocks[0]),
            Op::Call(callee) => self.function(frame.instances, frame.accesses, callee, &args),
            Op::Local { .. } | Op::Allocate(_) => vec![Known::IGNORED],
            Op::Load => vec![self.load(frame, inst, args[0])],
            Op::Select => vec![self.select(&args, frame.values.ty(inst.result()))],
            Op::Sync(SyncOp::Thread) => vec![self.team[0]],
            Op::Sync(SyncOp::Threads) => vec![self.team[1]],
            Op::Gpu(_) => Vec::new(),
            op if op.is_pure() || op == Op::Sync(SyncOp::TeamSize) => vec![self.pure(frame, inst, &args)],
            _ => Vec::new(),
        }
    }

    fn may_trap(&self) -> bool {
        self.is_speculative || self.exits > 0
    }

    fn access(&mut self, frame: &Frame, inst: &Inst, args: &[Known]) {
        match inst.op {
            // A rule may call its own function.
            Op::CallOriginal(callee)
                if self.context.module.rule(inst.op).is_some() && self.reported_as.is_none() =>
            {
                self.call(callee, args)
            }
            Op::CallOriginal(callee) | Op::CallVirtual(callee) => self.opaque_call(callee, args),
            Op::CallIndirect(callee) => self.opaque_call(callee, &args[1..]),
            Op::CopyBytes { .. } | Op::FillBytes => {
                self.irregular |= args[2].varies;
                let bytes = args[2].value.map(|bytes| self.b.convert(bytes, Ty::SIZE));
                (inst.op != Op::FillBytes).then(|| self.touch(args[1], bytes, false));
                self.touch(args[0], bytes, true);
            }
            op => {
                let bytes =
                    self.b.int(Ty::SIZE, self.b.types().size(frame.values.ty(inst.args[0]).pointee()) as i64);
                // An array that is indexed has a second element, which shows a shift by one. A member may be its end.
                let is_guess = self.is_of_request
                    && args[0].value.is_none()
                    && args[0].root.is_some_and(|root| !self.guessed.contains(&root.base));
                let bytes = self.b.with_number(BinaryOp::Mul, bytes, 1 + i64::from(is_guess));
                self.touch(args[0], Some(bytes), op != Op::Load);
            }
        }
    }

    fn touch(&mut self, pointer: Known, bytes: Option<Value>, is_write: bool) {
        if pointer.is_ignored || pointer.value.is_some_and(|value| self.b.values.as_int(value) == Some(0)) {
            return;
        }
        self.gaps.misses |= pointer.value.and(pointer.root).and(bytes).is_none();
        self.gaps.overstates |= self.is_speculative;
        let Some(root) = pointer.root else { return };
        self.touches += 1;
        self.irregular |= pointer.bends;
        let (address, bytes) =
            (pointer.value.unwrap_or(root.base), bytes.unwrap_or_else(|| self.b.int(Ty::SIZE, 1)));
        self.sink
            .touch(self.b, Touch { address, bytes, root, is_write: self.reported_as.unwrap_or(is_write) });
    }

    fn pure(&mut self, frame: &Frame, inst: &Inst, args: &[Known]) -> Known {
        let ty = frame.values.ty(inst.result());
        let is_derived =
            ty.is_pointer() && (inst.op.is_address() || frame.values.ty(inst.args[0]).is_pointer());
        let mut known = if is_derived { Known { value: None, ..args[0] } } else { Known::default() };
        let Some(values) = args
            .iter()
            .map(|arg| arg.value.filter(|_| is_derived || !arg.may_be_own))
            .collect::<Option<Vec<Value>>>()
        else {
            return known;
        };
        let traps = match inst.op {
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => {
                self.b.values.as_int(values[1]).is_none_or(|divisor| divisor <= 0)
            }
            _ => false,
        };
        // A length may be a square root. Other arithmetic on floats might round differently.
        if (ty.is_float() && !matches!(inst.op, Op::Convert | Op::Math(Math::Sqrt)))
            || (traps && self.may_trap())
        {
            return known;
        }
        known.value = Some(self.b.value(inst.op, &values, ty));
        known.varies = args.iter().fold(0, |all, arg| all | arg.varies);
        let is_wide = |ty: Ty| !ty.is_float() && self.b.types().size(ty) >= 4;
        known.bends = args.iter().fold(0, |all, arg| all | arg.bends)
            | match inst.op {
                Op::Binary(BinaryOp::Mul) => args[0].varies & args[1].varies,
                Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Negate | Op::Convert if is_wide(ty) => 0,
                op if op.is_address() => 0,
                _ => known.varies,
            };
        known
    }

    fn load(&mut self, frame: &Frame, inst: &Inst, holder: Known) -> Known {
        let (ty, types) = (frame.values.ty(inst.result()), self.b.types());
        let unknown = Known::default().ignored_if(holder.is_ignored && holder.root.is_some());
        let (Some(address), Some(root)) = (holder.value, holder.root) else { return unknown };
        let is_fixed =
            !self.written.overlaps(Access::of(ty, types)) && !self.b.ty(address).points_to_volatile();
        // A member that changes may still show an overlap by the value that it starts with.
        let is_guess = !is_fixed && self.is_of_request && ty.is_pointer() && self.is_always_there(address);
        if ty.is_float()
            || !(is_fixed || is_guess)
            || holder.may_be_own
            || (self.may_trap() && !self.is_always_there(address))
        {
            return unknown;
        }
        let value = self.b.load(address);
        self.guessed.extend(is_guess.then_some(value));
        let mut known =
            Known { value: is_fixed.then_some(value), root: None, bends: holder.varies, ..holder };
        if ty.is_pointer() {
            let is_requests = std::ptr::eq(frame.instances, self.context.instances);
            let has_shadow = !is_requests || self.context.facts.shadow_access(inst).is_some();
            let b = &mut *self.b;
            let (zero, place) = (b.int(Ty::SIZE, 0), b.convert(address, Ty::SIZE));
            let distances = root.distances.map(|distance| match has_shadow && distance != zero {
                true => b
                    .runtime("overlap::distance_behind", false, &[address, distance], Ty::SIZE)
                    .expect("it gives one"),
                false => zero,
            });
            let is_listed = b.convert(root.name, Ty::BOOL);
            let name = if self.is_of_request { b.select(is_listed, place, zero) } else { root.name };
            known.root = Some(Root { base: value, name, distances, depth: b.depth() });
        }
        known
    }

    /// Whether it is a member of a global, or of an object that the requested function takes by reference.
    fn is_always_there(&self, mut address: Value) -> bool {
        while let Some((Op::Field(_) | Op::View(_) | Op::Decay, &[object])) = self.b.definition(address) {
            address = object;
        }
        matches!(self.b.values.constant(address), Some(Const::Global(_)))
            || self.references.contains(&address)
    }
}
