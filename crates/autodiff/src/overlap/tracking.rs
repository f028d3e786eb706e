//! Where a survey misses addresses, the forward sweep *tracks* the ranges that it touches, and ends with a check.
//!
//! Accesses through one pointer share a pair of bounds, which go to the runtime after the last of them. A counted loop
//! widens them once, ahead of time, for an address that is linear in its index. A pointer that a loop reads anew is
//! often the same as before, and then keeps its bounds.

use cranelift_entity::EntityRef;
use gradsmith_analysis::{Finished, LinearInIndices};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::inspector::{Inspector, Known};
use super::monitor::{distance_to_shadow, forget_old_object, monitor_flags};
use super::survey::{Survey, grow, new_bounds, report, take_bounds};
use crate::context::Context;
use crate::duals::{Duals, Observer};

/// As `gradsmith::overlap::Objects` has them.
const IS_CALL: u64 = 1 << 61;
const IS_BLIND: u64 = 1 << 63;

/// The accesses that share their bounds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Group {
    /// The pointer that they are derived from.
    base: Value,
    /// The parameter of the request that it is an offset from, which a recursion cannot tell by the pointer.
    parameter: Option<usize>,
    objects: u64,
    is_write: bool,
    /// The block in which the bounds are reported.
    block: *const Block,
    /// The pointer may change before then.
    moves: bool,
}

#[derive(Default)]
pub(crate) struct Tracking<'a> {
    /// For an access or a counted loop: the accesses whose bounds are widened before it.
    widened: FxHashMap<InstId, Vec<(&'a Inst, Group)>>,
    /// The groups that end with an instruction.
    ended: FxHashMap<InstId, Vec<Group>>,
    /// The groups whose pointer may have changed before an instruction.
    renewed: FxHashMap<InstId, Vec<Group>>,
    /// In locals: the bounds, and for a group that moves its pointer and the distance to the shadow.
    locals: FxHashMap<Group, [[Value; 2]; 2]>,
    sites: usize,
    definitions: FxHashMap<Value, &'a Inst>,
}

struct Planner<'a> {
    context: Context<'a>,
    values: &'a Values,
    definitions: Finished<'a>,
    /// For each pointer that is another with an offset: that other.
    sources: FxHashMap<Value, Value>,
    /// How many blocks are around the definition of each value, not counting the function's.
    depths: FxHashMap<Value, usize>,
    /// The open blocks, each with its current instruction and whether that may make a new object where an old one was.
    path: Vec<(&'a Block, &'a Inst, bool)>,
    widened: FxHashMap<InstId, Vec<(&'a Inst, Group)>>,
    /// For each access: the instruction around it that comes after its pointer, and the one in its group's block.
    spans: Vec<(Group, [InstId; 2])>,
}

impl<'a> Planner<'a> {
    fn depth(&self, value: Value) -> usize {
        self.depths.get(&value).copied().unwrap_or(0)
    }

    fn base(&self, mut pointer: Value) -> Value {
        while let Some(&source) = self.sources.get(&pointer) {
            pointer = source;
        }
        pointer
    }

    /// It sees through a pointer that a loop or a branch advances.
    fn find_sources(&mut self, block: &Block) {
        for inst in &block.insts {
            inst.blocks.iter().for_each(|inner| self.find_sources(inner));
            for (index, &result) in
                inst.results.iter().enumerate().filter(|(_, own)| self.values.ty(**own).is_pointer())
            {
                let common = |one, other| Some(self.base(one)).filter(|&base| base == self.base(other));
                let source = match inst.op {
                    Op::Select => common(inst.args[1], inst.args[2]),
                    Op::If => common(inst.blocks[0].yields[index], inst.blocks[1].yields[index]),
                    Op::For { .. } | Op::Loop { .. } | Op::Team => {
                        let carried = common(inst.carried()[index], inst.yielded(&inst.blocks[0])[index]);
                        self.sources.extend(carried.map(|carried| (carried, inst.initial()[index])));
                        carried
                    }
                    op if op.is_address() || op == Op::Convert => {
                        Some(inst.args[0]).filter(|&from| self.values.ty(from).is_pointer())
                    }
                    _ => None,
                };
                self.sources.extend(source.map(|source| (result, source)));
            }
        }
    }

    fn is_linear(&self, address: Value, index: Value) -> bool {
        let is_outside = |value| self.depth(value) + 1 < self.path.len();
        LinearInIndices::new(&self.definitions, &[index], is_outside).indices_in(address).is_some()
    }

    fn block(&mut self, block: &'a Block) {
        let overlaps = &self.context.facts.overlaps;
        self.depths.extend(block.params.iter().map(|&param| (param, self.path.len())));
        for inst in &block.insts {
            self.depths.extend(inst.results.iter().map(|&result| (result, self.path.len())));
            let may_reuse =
                |inner: &Inst| matches!(inner.op, Op::Call(_)) || overlaps.reused.contains(&inner.id);
            let reuses = !overlaps.reused.is_empty() && inst.blocks.iter().any(|inner| inner.any(may_reuse));
            self.path.push((block, inst, reuses));
            if (inst.op == Op::Load || inst.op.is_store()) && overlaps.accesses.watched.contains_key(&inst.id)
            {
                self.access(inst);
            }
            inst.blocks.iter().for_each(|inner| self.block(inner));
            self.path.pop();
        }
    }

    fn access(&mut self, inst: &'a Inst) {
        let (facts, base, depth) = (self.context.facts, self.base(inst.args[0]), self.path.len() - 1);
        // The runtime must hear of an access before it hears of a new object in the same place.
        let free = (0..depth).find(|&level| !self.path[level].2).unwrap_or(depth);
        let around = (free..self.depth(base)).find(|&level| self.path[level].1.op.is_loop());
        let level = around.unwrap_or(free.max(self.depth(base)));
        let objects = facts.overlaps.objects[&inst.id][0]
            | if facts.shadow_access(inst).is_none() { IS_BLIND } else { 0 };
        let (block, last, _) = self.path[level];
        let parameter = facts.overlaps.parameters.get(&inst.id).copied();
        let group =
            Group { base, parameter, objects, is_write: inst.op != Op::Load, block, moves: around.is_some() };
        self.spans.push((group, [self.path[self.depth(base)].1, last].map(|inst| inst.id)));
        let is_linear = |around: &&Inst| {
            matches!(around.op, Op::For { .. }) && self.is_linear(inst.args[0], around.blocks[0].params[0])
        };
        let ahead = (level < depth).then(|| self.path[depth - 1].1).filter(is_linear);
        self.widened.entry(ahead.unwrap_or(inst).id).or_default().push((inst, group));
    }
}

impl<'a> Tracking<'a> {
    pub fn plan(context: Context<'a>, id: FuncId) -> Tracking<'a> {
        let function = &context.instances.functions[id];
        let (sources, depths, path, widened, spans) = Default::default();
        let (values, definitions) = (&function.values, Finished::new(context.module, function));
        let mut planner = Planner { context, values, definitions, sources, depths, path, widened, spans };
        planner.find_sources(&function.body);
        planner.block(&function.body);
        // A site only picks a place in a cache, so it does no harm if two functions share one.
        let mut tracking = Tracking {
            widened: planner.widened,
            definitions: planner.definitions.insts,
            sites: 16 * id.index(),
            ..Tracking::default()
        };
        let mut seen = FxHashSet::default();
        for &(group, [first, _]) in
            planner.spans.iter().filter(|(group, _)| seen.insert(*group) && group.moves)
        {
            tracking.renewed.entry(first).or_default().push(group);
        }
        for &(group, [_, last]) in planner.spans.iter().rev().filter(|(group, _)| seen.remove(group)) {
            tracking.ended.entry(last).or_default().push(group);
        }
        tracking
    }
}

impl<'a> Tracking<'a> {
    fn next_site(&mut self) -> usize {
        self.sites += 1;
        self.sites
    }

    /// What a value that is linear in the index of the loop is in one iteration.
    fn in_iteration(
        &mut self,
        duals: &mut Duals<'a>,
        old: Value,
        inner: &FxHashSet<Value>,
        index: (Value, Value),
    ) -> Value {
        if old == index.0 {
            return index.1;
        }
        if !inner.contains(&old) {
            return duals.get(old);
        }
        let inst = self.definitions[&old];
        let args: Vec<Value> =
            inst.args.iter().map(|&arg| self.in_iteration(duals, arg, inner, index)).collect();
        duals.b.value(inst.op, &args, duals.ty(old))
    }

    fn locals(&mut self, duals: &mut Duals<'a>, group: Group) -> [[Value; 2]; 2] {
        let b = &mut duals.b;
        *self.locals.entry(group).or_insert_with(|| [new_bounds(b), new_bounds(b)])
    }

    /// The group's pointer as it is now, and the distance to its shadow.
    fn pointer_of(&mut self, duals: &mut Duals<'a>, group: Group) -> [Value; 2] {
        let (base, zero) = (duals.get(group.base), duals.b.int(Ty::SIZE, 0));
        let distance =
            if group.objects & IS_BLIND == 0 { distance_to_shadow(duals, group.base) } else { zero };
        let base = group.parameter.map_or(base, |index| duals.b.int(Ty::SIZE, index as i64 + 1));
        [duals.b.convert(base, Ty::SIZE), distance]
    }

    fn report_group(&mut self, duals: &mut Duals<'a>, group: Group) {
        let ([bounds, held], site) = (self.locals(duals, group), self.next_site());
        let [base, distance] =
            if group.moves { held.map(|local| duals.b.load(local)) } else { self.pointer_of(duals, group) };
        let b = &mut duals.b;
        let (bounds, objects) = (take_bounds(b, bounds), b.int(Ty::SIZE, group.objects as i64));
        report(b, site, base, bounds, distance, objects, group.is_write);
    }

    fn renew(&mut self, duals: &mut Duals<'a>, group: Group) {
        let ([_, held], now) = (self.locals(duals, group), self.pointer_of(duals, group));
        let [one, other] = [0, 1].map(|index| {
            let before = duals.b.load(held[index]);
            duals.b.compare(Comparison::Ne, before, now[index])
        });
        let has_changed = duals.b.binary(BinaryOp::Or, one, other);
        duals.b.open();
        self.report_group(duals, group);
        let reporting = duals.b.close(Vec::new(), Vec::new());
        duals.b.branch(has_changed, reporting, Block::default());
        held.into_iter().zip(now).for_each(|(local, value)| duals.b.store(local, value));
    }

    fn widen(&mut self, duals: &mut Duals<'a>, group: Group, address: Value) {
        let ([bounds, _], b) = (self.locals(duals, group), &mut duals.b);
        let bytes = b.int(Ty::SIZE, b.types().size(b.ty(address).pointee()) as i64);
        grow(b, bounds, [address; 2], bytes);
    }

    fn track(&mut self, duals: &mut Duals<'a>, inst: &'a Inst) {
        for group in self.renewed.get(&inst.id).cloned().unwrap_or_default() {
            self.renew(duals, group);
        }
        let Some(accesses) = self.widened.get(&inst.id).cloned() else {
            return self.track_bulk(duals, inst);
        };
        let Some(body) = inst.blocks.first() else {
            let address = duals.get(inst.args[0]);
            return self.widen(duals, accesses[0].1, address);
        };
        let inner = body.insts.iter().flat_map(|own| own.results.iter().copied()).collect();
        let [low, high] = [0, 1].map(|end| duals.get(inst.args[end]));
        let runs = duals.b.compare(Comparison::Lt, low, high);
        duals.b.open();
        for index in [low, duals.b.with_number(BinaryOp::Sub, high, 1)] {
            for &(access, group) in &accesses {
                let address = self.in_iteration(duals, access.args[0], &inner, (body.params[0], index));
                self.widen(duals, group, address);
            }
        }
        let widening = duals.b.close(Vec::new(), Vec::new());
        duals.b.branch(runs, widening, Block::default());
    }

    /// For a call of the original, or a copy or a fill.
    fn track_bulk(&mut self, duals: &mut Duals<'a>, inst: &Inst) {
        let (context, key) = (duals.context, inst.id);
        let Some(watch) = context.facts.overlaps.accesses.watched.get(&key) else { return };
        let (objects, zero) = (&context.facts.overlaps.objects[&key], duals.b.int(Ty::SIZE, 0));
        match inst.op {
            Op::CallOriginal(callee) | Op::CallVirtual(callee) | Op::CallIndirect(callee) => {
                let (first, site) = (usize::from(matches!(inst.op, Op::CallIndirect(_))), self.next_site());
                let known = |(index, (&arg, &objects)): (usize, (&Value, &u64))| {
                    let (value, distance) = (duals.get(arg), distance_to_shadow(duals, arg));
                    let is_blind = distance == zero && !context.facts.tabled_arrays(inst).contains(&index);
                    let name = duals
                        .b
                        .int(Ty::SIZE, (objects | IS_CALL | if is_blind { IS_BLIND } else { 0 }) as i64);
                    Known::of(&duals.b, value, name, [distance, zero])
                };
                let args: Vec<Known> =
                    inst.args.iter().zip(objects).enumerate().skip(first).map(known).collect();
                Survey::track(&mut duals.b, site, watch.is_useful, |b, survey| {
                    let mut inspector = Inspector::new(context, b, survey);
                    inspector.call(callee, &args);
                    inspector.finish();
                });
            }
            Op::CopyBytes { .. } | Op::FillBytes => {
                let args = duals.get_all(&inst.args);
                for index in 0..=usize::from(watch.is_useful) {
                    let (site, b) = (self.next_site(), &mut duals.b);
                    let [low, bytes] = [args[index], args[2]].map(|value| b.convert(value, Ty::SIZE));
                    let (high, objects) =
                        (b.add(low, bytes), b.int(Ty::SIZE, (objects[index] | IS_BLIND) as i64));
                    report(b, site, low, [low, high], zero, objects, index == 0);
                }
            }
            _ => {}
        }
    }
}

impl<'a> Observer<'a> for Tracking<'a> {
    fn before(&mut self, duals: &mut Duals<'a>, inst: &'a Inst) {
        self.track(duals, inst);
    }

    fn after(&mut self, duals: &mut Duals<'a>, inst: &'a Inst) {
        forget_old_object(duals, inst);
        for group in self.ended.get(&inst.id).cloned().unwrap_or_default() {
            self.report_group(duals, group);
        }
    }

    /// It is too late to tell whether an overlap that shows only now has done harm.
    fn finish(&mut self, duals: &mut Duals<'a>) {
        let Context { module, request, instances, .. } = duals.context;
        if duals.id != instances.root {
            return;
        }
        let (declaration, flags) =
            (&module.declarations[request.function], duals.b.int(Ty::INT, monitor_flags(duals)));
        duals.b.pos = Pos::at(declaration.at);
        let overlaps = duals.b.runtime("overlap::any_tracked_meet", true, &[flags], Ty::BOOL);
        let reason = format!(
            "the derivative of `{}` may be wrong, as it has written to an array that overlaps another; pass separate arrays",
            declaration.name
        );
        duals.b.when(overlaps.expect("it gives a truth"), |b| b.fail(&reason));
    }
}
