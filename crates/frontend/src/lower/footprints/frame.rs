//! Where the pointers of one function may lead, whatever the order of its statements, and what each instruction
//! touches.

use std::collections::BTreeSet;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::places::{Access, Place, Root, Scalars, Span, Use, include};
use super::{Footprint, Footprints};

pub(crate) struct Frame<'a> {
    footprints: &'a Footprints<'a>,
    function: &'a Function,
    definitions: FxHashMap<Value, &'a Inst>,
    targets: FxHashMap<Value, Vec<Place>>,
    /// For each root: the places in it that are given pointers, and where those lead.
    links: FxHashMap<Root, Vec<(Place, Vec<Place>)>>,
    /// The loads and the sums of statements such as `count += 2;`.
    additions: FxHashSet<Value>,
    has_changed: bool,
}

impl<'a> Frame<'a> {
    pub(super) fn solve(footprints: &'a Footprints<'a>, id: FuncId) -> Frame<'a> {
        let function = &footprints.functions[id];
        let definitions = function.definitions();
        let mut frame = Frame {
            footprints,
            function,
            additions: find_additions(function, &definitions),
            definitions,
            targets: FxHashMap::default(),
            links: FxHashMap::default(),
            has_changed: false,
        };
        for (index, &param) in function.body.params.iter().enumerate() {
            frame.flow([Place::start_of(Root::Parameter(index))], param);
        }
        for value in function.values.all() {
            if let Some(&Const::Global(id)) = function.values.constant(value)
                && !footprints.module.globals[id].constant
            {
                frame.flow([Place::start_of(Root::Global(id))], value);
            }
        }
        loop {
            let mut number = 0;
            function.body.walk(&mut |inst| {
                frame.follow(inst, number);
                number += 1;
            });
            if !std::mem::take(&mut frame.has_changed) {
                return frame;
            }
        }
    }

    pub(super) fn footprint(&self) -> Footprint {
        let seen = |place: &Place| match place.root {
            Root::Local(_) => None,
            Root::Heap(_) => Some(Place { span: Span::ALL, ..Place::start_of(Root::Heap(0)) }),
            _ => Some(place.clone()),
        };
        let mut accesses = BTreeSet::new();
        self.function.body.walk(&mut |inst| {
            accesses.extend(self.accesses(inst).into_iter().filter(|access| !access.place.is_own()))
        });
        if self.footprints.module.declarations[self.function.origin].effect == Effect::Indexes {
            accesses.retain(|access| access.place.root != Root::Parameter(0));
            // Whatever else looks into the map reads its links or its size.
            let map = [Place::start_of(Root::Parameter(0)).plus(self.extent(self.function.body.params[0]))];
            let size = Scalars::of(Ty::SIZE, &self.footprints.module.types);
            accesses.extend(
                [Scalars::Pointers, size].into_iter().flat_map(|own| touching(map.clone(), Use::Add, own)),
            );
        }
        let links = self.links.values().flatten();
        let links = links
            .flat_map(|(holder, held)| held.iter().filter_map(move |target| seen(holder).zip(seen(target))));
        let returned = self.function.body.yields.iter().flat_map(|&value| self.of(value));
        Footprint { accesses, links: links.collect(), returned: returned.filter_map(seen).collect() }
    }

    /// Those of the instruction itself, and of what it calls.
    pub fn accesses(&self, inst: &Inst) -> Vec<Access> {
        let (values, types) = (&self.function.values, &self.footprints.module.types);
        let of_scalar = |kind| {
            let scalars = Scalars::of(values.ty(inst.args[0]).pointee(), types);
            touching(self.within(inst.args[0], self.extent(inst.args[0])), kind, scalars)
        };
        let of_bytes = |index: usize, kind| touching(self.bytes(inst, index), kind, Scalars::Any);
        match inst.op {
            Op::Load if self.additions.contains(&inst.result()) => Vec::new(),
            Op::Load => of_scalar(Use::Read),
            Op::Store if self.additions.contains(&inst.args[1]) => of_scalar(Use::Add),
            Op::Store | Op::ATOMIC_ADD => of_scalar(Use::Write),
            Op::CopyBytes { .. } | Op::Gpu(GpuOp::Copy) => {
                [of_bytes(0, Use::Write), of_bytes(1, Use::Read)].concat()
            }
            Op::FillBytes | Op::Gpu(GpuOp::Fill) | Op::Free(_) | Op::Reallocate => of_bytes(0, Use::Write),
            op if op.is_call() => match self.callee(op) {
                Some(callee) => {
                    callee.accesses.iter().flat_map(|access| self.seen_here(access, inst)).collect()
                }
                None => self.assumed_accesses(inst),
            },
            _ => Vec::new(),
        }
    }

    /// What an access of the callee's is in this function's terms.
    pub fn seen_here(&self, access: &Access, call: &Inst) -> Vec<Access> {
        self.resolve(&access.place, call, 0)
            .into_iter()
            .map(|place| Access { place, ..access.clone() })
            .collect()
    }

    fn callee(&self, call: Op) -> Option<&'a Footprint> {
        Some(&self.footprints.known[&self.footprints.body(call)?])
    }

    fn of(&self, pointer: Value) -> &[Place] {
        self.targets.get(&pointer).map_or(&[], Vec::as_slice)
    }

    fn within(&self, pointer: Value, offsets: Span) -> Vec<Place> {
        self.of(pointer).iter().map(|place| place.plus(offsets)).collect()
    }

    fn extent(&self, pointer: Value) -> Span {
        Span::of_size(self.footprints.module.types.size(self.function.values.ty(pointer).pointee()))
    }

    fn bytes(&self, inst: &Inst, index: usize) -> Vec<Place> {
        let size = inst.args.get(2).and_then(|&size| self.function.values.as_int(size));
        self.within(inst.args[index], Span::of_size(size.map_or(0, |size| size.max(0) as u64)))
    }

    /// Where the pointers that lie in these places lead.
    fn behind(&self, holders: &[Place]) -> Vec<Place> {
        let mut found = Vec::new();
        for holder in holders {
            let stored =
                self.links.get(&holder.root).into_iter().flatten().filter(|(place, _)| place.meets(holder));
            let on_entry = (!holder.is_own()).then(|| holder.behind());
            for place in stored.flat_map(|(_, held)| held).cloned().chain(on_entry) {
                include(&mut found, place);
            }
        }
        found
    }

    /// These, and all that they lead to.
    fn beyond(&self, places: Vec<Place>) -> Vec<Place> {
        let mut found: Vec<Place> = places.into_iter().map(Place::and_beyond).collect();
        while self
            .behind(&found)
            .into_iter()
            .fold(false, |grown, new| include(&mut found, new.and_beyond()) | grown)
        {}
        found
    }

    /// A place of the callee's, in this function's terms. `number` is that of the call.
    fn resolve(&self, place: &Place, call: &Inst, number: usize) -> Vec<Place> {
        let mut found = match place.root {
            Root::Parameter(index) => call.args.get(index).map_or(Vec::new(), |&arg| self.of(arg).to_vec()),
            Root::Heap(_) => vec![Place::start_of(Root::Heap(number))],
            root => vec![Place::start_of(root)],
        };
        let moved =
            |places: Vec<Place>, by: Span| places.iter().map(|place| place.plus(by)).collect::<Vec<_>>();
        for &step in &place.path {
            found = self.behind(&moved(found, step));
        }
        if place.is_deep { self.beyond(found) } else { moved(found, place.span) }
    }

    /// What the argument of a call with no body leads to, with the scalars there, and whether it may be written.
    fn reach(&self, call: &Inst) -> Vec<(Vec<Place>, Scalars, bool)> {
        let (Op::CallOriginal(id) | Op::CallVirtual(id) | Op::CallIndirect(id)) = call.op else {
            return Vec::new();
        };
        let (module, values) = (self.footprints.module, &self.function.values);
        let (callee, types) = (&module.declarations[id], &module.types);
        let (parameters, mut found) = (callee.all_parameters(), Vec::new());
        let args = &call.args[usize::from(call.op == Op::CallIndirect(id))..];
        for (index, &arg) in args.iter().enumerate().filter(|&(_, &arg)| values.ty(arg).is_pointer()) {
            let (ty, passing) =
                parameters.get(index).map_or((values.ty(arg), Passing::Value), |own| (own.ty, own.passing));
            let is_one = passing != Passing::Value || matches!(callee.effect, Effect::Atomic { .. });
            let near =
                self.within(arg, if is_one { Span::of_size(types.size(ty.pointee())) } else { Span::ALL });
            let is_written =
                !ty.points_to_const() && !matches!(callee.effect, Effect::Observes | Effect::Locks);
            if !types.is_scalar(ty.pointee()) || ty.pointee().is_pointer() {
                found.push((self.beyond(self.behind(&near)), Scalars::Any, is_written));
            }
            found.push((near, Scalars::of(ty.pointee(), types), is_written));
        }
        found
    }

    fn assumed_accesses(&self, call: &Inst) -> Vec<Access> {
        let module = self.footprints.module;
        let (Op::CallOriginal(id) | Op::CallVirtual(id) | Op::CallIndirect(id)) = call.op else {
            return Vec::new();
        };
        let effect = module.declarations[id].effect;
        // The order of output changes no number, and a fallback stands beside the calls of all known targets.
        if matches!(effect, Effect::Prints | Effect::Writes)
            || module.never_continues(call.op)
            || module.is_fallback(call.op)
        {
            return Vec::new();
        }
        let has_slopes = module.rule(call.op).is_some_and(|rule| rule != Rule::Constant);
        let (hidden, kind) = match effect {
            Effect::Unknown if !has_slopes => (Some(Root::AnyGlobal), Use::Write),
            Effect::Observes => (Some(Root::AnyGlobal), Use::Read),
            Effect::Reads | Effect::Draws => (Some(Root::World), Use::Write),
            _ => (None, Use::Read),
        };
        let mut found = touching(hidden.map(Place::all_from), kind, Scalars::Any);
        for (places, scalars, is_written) in self.reach(call) {
            found.extend(touching(places, if is_written { Use::Write } else { Use::Read }, scalars));
        }
        let is_undefined = matches!(module.declarations[id].body, Err(Missing::Definition))
            && !module.declarations[id].standard;
        found.iter_mut().for_each(|access| access.assumed_of = is_undefined.then_some(id));
        found
    }

    fn flow(&mut self, places: impl IntoIterator<Item = Place>, to: Value) {
        if self.function.values.ty(to).is_pointer() {
            let targets = self.targets.entry(to).or_default();
            places.into_iter().for_each(|place| self.has_changed |= include(targets, place));
        }
    }

    fn link(&mut self, holders: Vec<Place>, targets: &[Place]) {
        for holder in holders.into_iter().filter(|_| !targets.is_empty()) {
            let links = self.links.entry(holder.root).or_default();
            let at = links.iter().position(|(known, _)| *known == holder).unwrap_or_else(|| {
                links.push((holder, Vec::new()));
                links.len() - 1
            });
            targets.iter().for_each(|target| self.has_changed |= include(&mut links[at].1, target.clone()));
        }
    }

    fn pass(&mut self, from: &[Value], to: &[Value]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.flow(self.of(from).to_vec(), to));
    }

    fn follow(&mut self, inst: &Inst, number: usize) {
        let (values, types) = (&self.function.values, &self.footprints.module.types);
        let found = match inst.op {
            Op::Local { .. } => vec![Place::start_of(Root::Local(number))],
            Op::Allocate(_) => vec![Place::start_of(Root::Heap(number))],
            Op::Field(index) => self.within(
                inst.args[0],
                Span::at(types.field(values.ty(inst.args[0]).pointee(), index).offset as i64),
            ),
            Op::View(bytes) => self.within(inst.args[0], Span::at(bytes.into())),
            Op::Index => self.within(inst.args[0], self.elements(inst.args[0])),
            Op::VirtualBase | Op::Reallocate => self.within(inst.args[0], Span::ALL),
            Op::Decay | Op::Convert => self.of(inst.args[0]).to_vec(),
            Op::Select => [self.of(inst.args[1]), self.of(inst.args[2])].concat(),
            Op::Load if values.ty(inst.result()).is_pointer() => self.behind(self.of(inst.args[0])),
            Op::Store => {
                let targets = self.of(inst.args[1]).to_vec();
                return self.link(self.of(inst.args[0]).to_vec(), &targets);
            }
            Op::CopyBytes { .. } => {
                return self.link(self.bytes(inst, 0), &self.behind(&self.bytes(inst, 1)));
            }
            Op::If => return inst.blocks.iter().for_each(|arm| self.pass(&arm.yields, &inst.results)),
            op if op.is_call() => self.call(inst, number),
            _ => return,
        };
        if let Some(&result) = inst.results.first() {
            self.flow(found, result);
        }
    }

    /// The offsets that indexing from there can add. It stays within an array that it has the start of.
    fn elements(&self, first: Value) -> Span {
        let (values, types) = (&self.function.values, &self.footprints.module.types);
        match self.definitions.get(&first) {
            Some(Inst { op: Op::Decay, args, .. }) => {
                let (array, element) =
                    (types.size(values.ty(args[0]).pointee()), types.size(values.ty(first).pointee()));
                Span::of_size(if array < element { 0 } else { array - element + 1 })
            }
            _ => Span::ALL,
        }
    }

    /// Returns where its result may lead.
    fn call(&mut self, call: &Inst, number: usize) -> Vec<Place> {
        let Some(callee) = self.callee(call.op) else {
            let reached = self.reach(call).into_iter().flat_map(|(places, ..)| places);
            return reached.map(|place| place.plus(Span::ALL)).collect();
        };
        for (holder, target) in &callee.links {
            self.link(self.resolve(holder, call, number), &self.resolve(target, call, number));
        }
        callee.returned.iter().flat_map(|place| self.resolve(place, call, number)).collect()
    }
}

fn touching(places: impl IntoIterator<Item = Place>, kind: Use, scalars: Scalars) -> Vec<Access> {
    places.into_iter().map(|place| Access { place, kind, scalars, assumed_of: None }).collect()
}

fn find_additions(function: &Function, definitions: &FxHashMap<Value, &Inst>) -> FxHashSet<Value> {
    let (mut uses, mut found) = (FxHashMap::<Value, usize>::default(), FxHashSet::default());
    function.body.for_each_use(&mut |value| *uses.entry(value).or_default() += 1);
    let only_for_this = |value: Value| definitions.get(&value).filter(|_| uses[&value] == 1);
    function.body.walk(&mut |store| {
        let (Op::Store, &[address, sum]) = (store.op, &store.args[..]) else { return };
        if let Some(Inst { op: Op::Binary(BinaryOp::Add | BinaryOp::Sub), args, .. }) = only_for_this(sum)
            && only_for_this(args[0]).is_some_and(|load| load.op == Op::Load && load.args[0] == address)
        {
            found.extend([args[0], sum]);
        }
    });
    found
}
