//! Who can reach each object of a request, beside the code that we see: the caller, other code, and other threads.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::aliasing::memory::{OUTSIDE, ObjectId, Origin};
use crate::aliasing::pointers::Pointers;
use crate::facts::Facts;
use crate::program::scope::{Node, Scope, Site};

/// A recursion through a team would otherwise nest without end.
const DEEPEST: usize = 4;

/// Who may hold a pointer that leads to an object, directly or through others.
#[derive(Clone, Copy)]
enum Holder {
    /// The globals, and the caller's memory that has no adjoint.
    Outside,
    /// The listed parameters.
    Inputs,
    /// Those of them that are containers with no shadow.
    Tabled,
    /// The compiled library, which links the nodes of lists and trees.
    Links,
    /// Code that we cannot see, or an exception.
    Callee,
    /// An atomic operation on an integer, which keeps no address.
    Counter,
    /// A call of an original that moves from its argument.
    Move,
}

pub struct ObjectEscape {
    origins: Vec<Origin>,
    /// For each object, a bit for each `Holder`.
    holders: Vec<u8>,
    /// What the parameters that are passed by value point to.
    copies: Vec<ObjectId>,
    /// For each instruction that some team or kernel runs: how many may be around it.
    depths: FxHashMap<InstId, usize>,
    /// For each object: how many teams are around all the code that can reach it.
    privacy: Vec<usize>,
}

impl ObjectEscape {
    pub fn find(scope: &Scope, pointers: &Pointers) -> ObjectEscape {
        let declared = scope.module.declarations[scope.request.function].all_parameters();
        let by_value = (0..declared.len()).filter(|&index| declared[index].passing == Passing::Object);
        let mut escape = ObjectEscape {
            origins: pointers.memory.objects.iter().map(|object| object.origin).collect(),
            holders: vec![0; pointers.memory.objects.len()],
            copies: by_value.flat_map(|index| pointers.objects(scope.parameter(index))).collect(),
            depths: FxHashMap::default(),
            privacy: Vec::new(),
        };
        escape.give(Holder::Outside, pointers, [OUTSIDE]);
        escape.give(Holder::Inputs, pointers, pointers.inputs.iter().copied());
        escape.give(Holder::Tabled, pointers, pointers.tabled.iter().copied());
        escape.give(Holder::Links, pointers, pointers.linked_by_library.iter().copied());
        let (counting, others): (Vec<Site>, _) = scope.sites().partition(|&site| only_counts(scope, site));
        for (holder, sites) in [(Holder::Counter, counting), (Holder::Callee, others)] {
            escape.give(
                holder,
                pointers,
                sites.into_iter().flat_map(|site| given_away(scope, pointers, site)),
            );
        }
        if scope.instances.functions.values().any(Function::is_parallel) {
            escape.depths = nesting(scope, usize::max);
            escape.depths.retain(|_, depth| *depth > 0);
            escape.privacy = privacy(scope, pointers, &nesting(scope, usize::min));
        }
        escape
    }

    /// Only an original moves from its arguments, so this is done anew once more functions are derived.
    pub fn note_moves(&mut self, scope: &Scope, pointers: &Pointers, facts: &Facts) {
        let moved = scope.sites().flat_map(|site| moved_from(scope, facts, site));
        self.give(Holder::Move, pointers, moved.flat_map(|argument| pointers.objects(argument)));
    }

    /// It has no shadow, because code that knows of none can reach it.
    pub fn is_bare(&self, object: ObjectId) -> bool {
        match self.origins[object] {
            Origin::Constant | Origin::Static => true,
            _ if self.is_held(object, &[Holder::Tabled]) => true,
            Origin::Given { .. } | Origin::BehindGiven { .. } => false,
            _ => self.is_held(object, &[Holder::Outside, Holder::Links]),
        }
    }

    /// The caller can reach it once the call is over.
    pub fn is_left_to_caller(&self, object: ObjectId) -> bool {
        self.is_held(object, &[Holder::Outside, Holder::Inputs])
    }

    /// The caller or code that we cannot see may keep its address.
    pub fn may_be_kept(&self, object: ObjectId) -> bool {
        self.origins[object] != Origin::Constant
            && self.is_held(object, &[Holder::Outside, Holder::Inputs, Holder::Callee, Holder::Move])
    }

    /// The caller or code that we cannot see may touch it, perhaps under another name.
    pub fn is_foreign(&self, object: ObjectId) -> bool {
        self.may_be_kept(object)
            || (self.origins[object] != Origin::Constant && self.is_held(object, &[Holder::Counter]))
    }

    /// It is the caller's own, who may have passed it under another name too.
    pub fn is_callers(&self, object: ObjectId) -> bool {
        match self.origins[object] {
            Origin::Outside | Origin::BehindGiven { .. } => true,
            Origin::Given { .. } => !self.copies.contains(&object),
            _ => false,
        }
    }

    /// The next run of the original would see what this one leaves there.
    pub fn outlives_run(&self, object: ObjectId) -> bool {
        match self.origins[object] {
            Origin::Constant | Origin::Heap => false,
            Origin::Local(_) => self.copies.contains(&object),
            _ => true,
        }
    }

    /// Other threads can reach the object while the instruction runs.
    pub fn is_shared(&self, object: ObjectId, inst: &Inst) -> bool {
        self.depths.get(&inst.id).is_some_and(|&depth| self.privacy[object] < depth)
    }

    /// Some team or kernel runs the instruction.
    pub fn is_run_by_many(&self, inst: &Inst) -> bool {
        self.depths.contains_key(&inst.id)
    }

    fn is_held(&self, object: ObjectId, by: &[Holder]) -> bool {
        by.iter().any(|&holder| self.holders[object] & 1 << holder as u8 != 0)
    }

    /// The holder has these objects and all that they lead to, and no others.
    fn give(&mut self, holder: Holder, pointers: &Pointers, objects: impl IntoIterator<Item = ObjectId>) {
        let bit = 1 << holder as u8;
        self.holders.iter_mut().for_each(|holders| *holders &= !bit);
        pointers.memory.reachable(objects).into_iter().for_each(|object| self.holders[object] |= bit);
    }
}

/// The objects that the instruction shows to code that we cannot see.
fn given_away(scope: &Scope, pointers: &Pointers, site: Site) -> Vec<ObjectId> {
    let (inst, mut objects) = (site.inst, Vec::new());
    let footprint = pointers.footprint(inst);
    if let (Op::CallOriginal(callee), Some(_)) = (inst.op, scope.module.rule(inst.op)) {
        let callee = &scope.module.declarations[callee];
        let may_be_kept = |index| !callee.borrows() && callee.length_of(index).is_none();
        objects = pointers.through_arguments(inst, &footprint.writes, may_be_kept);
    } else if inst.op.is_call() {
        objects.extend(footprint.reads.iter().map(|&cell| pointers.object_of(cell)));
    }
    // An exception may take them along.
    if scope.module.always_throws_or_stops(inst.op) {
        objects.extend((0..inst.args.len()).flat_map(|index| pointers.objects(scope.arg(site, index))));
    }
    objects
}

/// An atomic operation on an integer, as on a `shared_ptr`'s counts, keeps no address.
fn only_counts(scope: &Scope, site: Site) -> bool {
    let Op::CallOriginal(callee) = site.inst.op else { return false };
    matches!(scope.module.declarations[callee].effect, Effect::Atomic { .. })
        && (0..site.inst.args.len()).all(|index| {
            scope.module.types.integer(scope.types[scope.arg(site, index)].innermost()).is_some()
        })
}

/// The arguments that a call of the original leaves empty, and whose memory it frees, though its body shows neither.
pub fn moved_from(scope: &Scope, facts: &Facts, site: Site) -> Vec<Node> {
    let Op::Call(callee) = site.inst.op else { return Vec::new() };
    let declaration = &scope.module.declarations[scope.instances.functions[callee].origin];
    if facts.is_derived(callee) || declaration.syntax == CallSyntax::Unreachable {
        return Vec::new();
    }
    declaration.moved_objects(&scope.module.types).map(|(index, _)| scope.arg(site, index)).collect()
}

/// The number of teams and kernels around each instruction, chosen among the ways to reach it.
fn nesting(scope: &Scope, choose: fn(usize, usize) -> usize) -> FxHashMap<InstId, usize> {
    let (mut around, mut found) = (SecondaryMap::<FuncId, Option<usize>>::new(), FxHashMap::default());
    let mut pending = vec![(scope.instances.root, 0)];
    while let Some((id, depth)) = pending.pop() {
        let depth = around[id].map_or(depth, |known| choose(known, depth)).min(DEEPEST);
        if around[id].replace(depth) == Some(depth) {
            continue;
        }
        let function = &scope.instances.functions[id];
        function.body.walk_with_teams(depth + usize::from(function.is_kernel()), &mut |inst, depth| {
            found.insert(inst.id, depth);
            if let Op::Call(callee) = inst.op {
                pending.push((callee, depth));
            }
        });
    }
    found
}

fn privacy(scope: &Scope, pointers: &Pointers, least: &FxHashMap<InstId, usize>) -> Vec<usize> {
    let (memory, root) = (&pointers.memory, scope.instances.root);
    // Each thread of a kernel has its own copy of what is passed by value.
    let is_copy = |origin| origin == Origin::Given { is_output: false } || origin == Origin::Local(root);
    let is_kernel = scope.instances.functions[root].is_kernel();
    let mut privacy: Vec<usize> =
        memory.objects.iter().map(|object| usize::from(is_kernel && is_copy(object.origin))).collect();
    pointers.block_shared.values().for_each(|&object| privacy[object] = 0);
    pointers.allocated.iter().for_each(|(key, &object)| privacy[object] = least[key].min(DEEPEST - 1));
    for depth in (0..DEEPEST).rev() {
        let holders = (0..privacy.len()).filter(|&object| privacy[object] <= depth);
        for object in memory.reachable(holders.collect::<Vec<_>>()) {
            privacy[object] = privacy[object].min(depth);
        }
    }
    privacy
}
