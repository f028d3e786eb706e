//! Where the pointers of one function may lead, whatever the order of its statements, and what each instruction
//! touches.

use std::collections::BTreeSet;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::places::{Place, Root, Span, Touch, TouchKind, include};
use super::summaries::{Footprint, Summaries};
use super::tallies::find_tallies;
use crate::access::Access;
use crate::definitions::{Displacement, for_each_copy};

pub struct Frame<'a> {
    summaries: &'a Summaries<'a>,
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
    pub(super) fn solve(summaries: &'a Summaries<'a>, id: FuncId) -> Frame<'a> {
        let function = &summaries.functions[id];
        let tallies = find_tallies(function).into_iter().filter(|(_, tally)| tally.commutes);
        let mut frame = Frame {
            summaries,
            function,
            additions: tallies.flat_map(|(loaded, tally)| [loaded, tally.sum]).collect(),
            definitions: function.definitions(),
            targets: FxHashMap::default(),
            links: FxHashMap::default(),
            has_changed: false,
        };
        for (index, &param) in function.body.params.iter().enumerate() {
            frame.flow([Place::start_of(Root::Parameter(index))], param);
        }
        for value in function.values.all() {
            if let Some(&Const::Global(id)) = function.values.constant(value)
                && !summaries.module.globals[id].constant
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
            // To a caller a tally is one addition. Within the function, something may come between its load and store.
            if inst.op != Op::Load || !self.additions.contains(&inst.result()) {
                accesses.extend(self.accesses(inst).into_iter().filter(|access| !access.place.is_own()));
            }
        });
        if self.summaries.module.declarations[self.function.origin].effect == Effect::Indexes {
            accesses.retain(|access| access.place.root != Root::Parameter(0));
            // Whatever else looks into the map reads its links or its size.
            let map = [Place::start_of(Root::Parameter(0)).plus(self.extent(self.function.body.params[0]))];
            let size = Access::of(Ty::SIZE, &self.summaries.module.types);
            accesses.extend(
                [Access::POINTER, size]
                    .into_iter()
                    .flat_map(|own| touching(map.clone(), TouchKind::Add, own)),
            );
        }
        let links = self.links.values().flatten();
        let links = links
            .flat_map(|(holder, held)| held.iter().filter_map(move |target| seen(holder).zip(seen(target))));
        let returned = self.function.body.yields.iter().flat_map(|&value| self.of(value));
        Footprint { accesses, links: links.collect(), returned: returned.filter_map(seen).collect() }
    }

    /// Those of the instruction itself, and of what it calls.
    pub fn accesses(&self, inst: &Inst) -> Vec<Touch> {
        let (values, types) = (&self.function.values, &self.summaries.module.types);
        let at = |touched, kind| match touched {
            Touched::Scalar(position) => {
                let address = inst.args[position];
                touching(
                    self.within(address, self.extent(address)),
                    kind,
                    Access::of(values.ty(address).pointee(), types),
                )
            }
            Touched::Within(position) => touching(self.bytes(inst, position), kind, Access::ALL),
            Touched::Nothing | Touched::Anything => Vec::new(),
        };
        let effects = inst.op.effects();
        match inst.op {
            op if op.is_call() => match self.callee(op) {
                Some(callee) => {
                    callee.accesses.iter().flat_map(|access| self.seen_here(access, inst)).collect()
                }
                None => self.assumed_accesses(inst),
            },
            Op::Store if self.additions.contains(&inst.args[1]) => at(effects.writes, TouchKind::Add),
            _ if effects.frees => at(Touched::Within(0), TouchKind::Write),
            _ if effects.reads == effects.writes => at(effects.writes, TouchKind::Write),
            _ => [at(effects.writes, TouchKind::Write), at(effects.reads, TouchKind::Read)].concat(),
        }
    }

    /// What an access of the callee's is in this function's terms.
    pub fn seen_here(&self, access: &Touch, call: &Inst) -> Vec<Touch> {
        self.resolve(&access.place, call, 0)
            .into_iter()
            .map(|place| Touch { place, ..access.clone() })
            .collect()
    }

    fn callee(&self, call: Op) -> Option<&'a Footprint> {
        Some(&self.summaries.known[&self.summaries.body(call)?])
    }

    fn of(&self, pointer: Value) -> &[Place] {
        self.targets.get(&pointer).map_or(&[], Vec::as_slice)
    }

    fn within(&self, pointer: Value, offsets: Span) -> Vec<Place> {
        self.of(pointer).iter().map(|place| place.plus(offsets)).collect()
    }

    fn extent(&self, pointer: Value) -> Span {
        Span::of_size(self.summaries.module.types.size(self.function.values.ty(pointer).pointee()))
    }

    fn bytes(&self, inst: &Inst, index: usize) -> Vec<Place> {
        let size =
            inst.op.effects().byte_count.and_then(|count| self.function.values.as_int(inst.args[count]));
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
    fn reach(&self, call: &Inst) -> Vec<(Vec<Place>, Access, bool)> {
        let (Op::CallOriginal(id) | Op::CallVirtual(id) | Op::CallIndirect(id)) = call.op else {
            return Vec::new();
        };
        let (module, values) = (self.summaries.module, &self.function.values);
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
                found.push((self.beyond(self.behind(&near)), Access::ALL, is_written));
            }
            found.push((near, Access::of(ty.pointee(), types), is_written));
        }
        found
    }

    fn assumed_accesses(&self, call: &Inst) -> Vec<Touch> {
        let module = self.summaries.module;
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
            Effect::Unknown if !has_slopes => (Some(Root::AnyGlobal), TouchKind::Write),
            Effect::Observes => (Some(Root::AnyGlobal), TouchKind::Read),
            Effect::Reads | Effect::Draws | Effect::Registers => (Some(Root::World), TouchKind::Write),
            _ => (None, TouchKind::Read),
        };
        let mut found = touching(hidden.map(Place::all_from), kind, Access::ALL);
        for (places, scalars, is_written) in self.reach(call) {
            found.extend(touching(
                places,
                if is_written { TouchKind::Write } else { TouchKind::Read },
                scalars,
            ));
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

    fn follow(&mut self, inst: &Inst, number: usize) {
        let (values, types) = (&self.function.values, &self.summaries.module.types);
        let found = match inst.op {
            Op::Local { .. } => vec![Place::start_of(Root::Local(number))],
            Op::Allocate(_) => vec![Place::start_of(Root::Heap(number))],
            Op::Reallocate => self.within(inst.args[0], Span::ALL),
            Op::Load if values.ty(inst.result()).is_pointer() => self.behind(self.of(inst.args[0])),
            Op::Store => {
                let targets = self.of(inst.args[1]).to_vec();
                return self.link(self.of(inst.args[0]).to_vec(), &targets);
            }
            Op::CopyBytes { .. } => {
                return self.link(self.bytes(inst, 0), &self.behind(&self.bytes(inst, 1)));
            }
            op if op.is_call() => self.call(inst, number),
            op => match Displacement::of(op, &inst.args, values, types) {
                Some(Displacement::Bytes(bytes)) => self.within(inst.args[0], Span::at(bytes)),
                Some(Displacement::Elements { .. }) => self.within(inst.args[0], self.elements(inst.args[0])),
                Some(Displacement::Unknown) => self.within(inst.args[0], Span::ALL),
                None => return for_each_copy(inst, |from, to| self.flow(self.of(from).to_vec(), to)),
            },
        };
        if let Some(&result) = inst.results.first() {
            self.flow(found, result);
        }
    }

    /// The offsets that indexing from there can add. It stays within an array that it has the start of.
    fn elements(&self, first: Value) -> Span {
        let (values, types) = (&self.function.values, &self.summaries.module.types);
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

fn touching(places: impl IntoIterator<Item = Place>, kind: TouchKind, scalars: Access) -> Vec<Touch> {
    places.into_iter().map(|place| Touch { place, kind, scalars, assumed_of: None }).collect()
}
