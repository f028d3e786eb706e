//! How one function uses each of its pointers, and which of its own blocks of memory anything else can reach.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::aliasing::origins::Origins;
use crate::definitions::{Definitions, Displacement, for_each_copy};

/// A use of a pointer for more than deriving another.
#[derive(Clone, Copy, Debug)]
pub struct Use<'a> {
    pub kind: UseKind,
    pub inst: &'a Inst,
    pub pointer: Value,
    /// In bytes from the pointer's root, if that is constant.
    pub offset: Option<i64>,
    /// A team that began after the root was made runs it, so many threads have the same pointer.
    pub is_by_many_threads: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UseKind {
    Load,
    /// A store, or an accumulation.
    Write,
    /// Only the address counts, as in a comparison.
    Compare,
    Free,
    /// A choice, a branch or a loop makes it this other root.
    Merge(Value),
    /// It is this argument of a call.
    Argument(usize),
    /// It is stored, made an integer, or given to any other operation.
    Leak,
}

/// It is found in time in proportion to the function's length.
pub struct Escape<'a, 'o> {
    origins: &'o Origins<'a>,
    /// The root and the offset of each derived pointer.
    derived: FxHashMap<Value, (Value, Option<i64>)>,
    uses: FxHashMap<Value, Vec<Use<'a>>>,
    /// The roots that the function yields.
    returned: FxHashSet<Value>,
    /// The roots from which a pointer gets out of sight.
    leaked: FxHashSet<Value>,
}

impl<'a, 'o> Escape<'a, 'o> {
    pub fn new(origins: &'o Origins<'a>) -> Self {
        let (function, (derived, uses, returned, leaked)) =
            (origins.definitions.function, Default::default());
        let (mut escape, mut teams_around) =
            (Escape { origins, derived, uses, returned, leaked }, FxHashMap::default());
        let mut all = Vec::new();
        function.body.walk_with_teams(0, &mut |inst, teams| {
            if teams > 0 {
                let params = inst.blocks.iter().flat_map(|block| &block.params);
                teams_around.extend(inst.results.iter().chain(params).map(|&value| (value, teams)));
            }
            escape.derive(inst);
            for_each_use(inst, &function.values, |pointer, kind| all.push((inst, pointer, kind, teams)));
        });
        escape.returned = function.body.yields.iter().map(|&value| escape.place(value).0).collect();
        let mut leaking = Vec::from_iter(escape.returned.iter().copied());
        for (inst, pointer, kind, teams) in all {
            let (root, offset) = escape.place(pointer);
            let is_by_many_threads = teams > teams_around.get(&root).copied().unwrap_or(0);
            escape.uses.entry(root).or_default().push(Use {
                kind,
                inst,
                pointer,
                offset,
                is_by_many_threads,
            });
            let leaks = match kind {
                UseKind::Load | UseKind::Write => function.values.ty(pointer).points_to_volatile(),
                UseKind::Compare | UseKind::Free | UseKind::Merge(_) => false,
                UseKind::Argument(_) | UseKind::Leak => true,
            };
            leaking.extend(leaks.then_some(root));
        }
        let mut leaked = FxHashSet::default();
        escape.spread_back(leaking, &mut leaked);
        Escape { leaked, ..escape }
    }

    /// Whether the memory at an origin may be reached other than by loads and writes that `Origins::all` can follow.
    /// That is so for all but the function's own blocks.
    pub fn escapes(&self, origin: Value) -> bool {
        !self.origins.definitions.is_fresh(origin) || self.leaked.contains(&origin)
    }

    /// The uses of a root and of the pointers that are derived from it, in the order of the text. None if one of them
    /// is returned.
    pub fn uses(&self, root: Value) -> Option<&[Use<'a>]> {
        (!self.returned.contains(&root)).then(|| self.uses_within(root))
    }

    /// Also those of all that it is merged into. None if the block escapes, as there may then be others.
    pub fn uses_through_merges(&self, block: Value) -> Option<Vec<Use<'a>>> {
        (!self.escapes(block)).then(|| {
            let roots = self.spread_forward(vec![block], &mut FxHashSet::default());
            roots.into_iter().flat_map(|root| self.uses_within(root)).copied().collect()
        })
    }

    /// A set that starts with all the memory that escapes, and the blocks that pass the test.
    pub fn escaped_or(&self, test: impl Fn(&Inst) -> bool) -> Reach<'a, 'o, '_> {
        let origins = self.origins;
        let is_origin = |&root: &Value| origins.merged_from(root).is_none() && !origins.points_nowhere(root);
        let is_member = |&origin: &Value| self.escapes(origin) || origins.block(origin).is_some_and(&test);
        let members = self.uses.keys().copied().filter(is_origin).filter(is_member).collect();
        let mut reach =
            Reach { escape: self, sources: FxHashSet::default(), leading_there: FxHashSet::default() };
        self.spread_forward(members, &mut reach.leading_there);
        reach
    }

    fn uses_within(&self, root: Value) -> &[Use<'a>] {
        self.uses.get(&root).map_or(&[], Vec::as_slice)
    }

    fn place(&self, pointer: Value) -> (Value, Option<i64>) {
        self.derived.get(&pointer).copied().unwrap_or((pointer, Some(0)))
    }

    fn derive(&mut self, inst: &Inst) {
        let (values, types) = (self.origins.definitions.values(), self.origins.definitions.types);
        if let Some(step) = Displacement::of(inst.op, &inst.args, values, types)
            && values.ty(inst.result()).is_pointer()
        {
            let (root, offset) = self.place(inst.args[0]);
            let offset = offset.zip(step.constant(values)).map(|(offset, step)| offset.wrapping_add(step));
            self.derived.insert(inst.result(), (root, offset));
        }
    }

    /// Adds these roots, and those that they are merged from. Returns the ones that are new.
    fn spread_back(&self, roots: Vec<Value>, found: &mut FxHashSet<Value>) -> Vec<Value> {
        let sources =
            |root| self.origins.merged_from(root).into_iter().flatten().map(|&from| self.place(from).0);
        spread(roots, found, |root| sources(root).filter(|&from| !self.origins.points_nowhere(from)))
    }

    /// Adds these roots, and those that they are merged into. Returns the ones that are new.
    fn spread_forward(&self, roots: Vec<Value>, found: &mut FxHashSet<Value>) -> Vec<Value> {
        spread(roots, found, |root| {
            self.uses_within(root).iter().filter_map(|own| match own.kind {
                UseKind::Merge(into) => Some(into),
                _ => None,
            })
        })
    }
}

/// A growing set of a function's memory. All the additions to it together take linear time.
pub struct Reach<'a, 'o, 'e> {
    escape: &'e Escape<'a, 'o>,
    /// The roots that the added pointers come from.
    sources: FxHashSet<Value>,
    leading_there: FxHashSet<Value>,
}

impl Reach<'_, '_, '_> {
    /// Adds all that the pointer may lead into.
    pub fn add(&mut self, pointer: Value) {
        let sources = self.escape.spread_back(vec![self.escape.place(pointer).0], &mut self.sources);
        self.escape.spread_forward(sources, &mut self.leading_there);
    }

    pub fn may_contain(&self, pointer: Value) -> bool {
        let root = self.escape.place(pointer).0;
        self.leading_there.contains(&root) || self.escape.origins.points_nowhere(root)
    }
}

fn spread<I: Iterator<Item = Value>>(
    mut pending: Vec<Value>,
    found: &mut FxHashSet<Value>,
    next: impl Fn(Value) -> I,
) -> Vec<Value> {
    let mut new = Vec::new();
    while let Some(root) = pending.pop() {
        if found.insert(root) {
            new.push(root);
            pending.extend(next(root));
        }
    }
    new
}

/// Visits the pointers that the instruction itself uses. Any use that cannot be accounted for is a leak.
fn for_each_use(inst: &Inst, values: &Values, mut visit: impl FnMut(Value, UseKind)) {
    let mut visit = |value: Value, kind| {
        if values.ty(value).is_pointer() {
            visit(value, kind);
        }
    };
    if matches!(inst.op, Op::Select | Op::If) || inst.op.is_loop() {
        return for_each_copy(inst, |from, to| visit(from, UseKind::Merge(to)));
    }
    let effects = inst.op.effects();
    // The tape and the other threads remember where such an access was.
    let accessed = effects.scalar_address().filter(|_| !effects.uses_tape && !matches!(inst.op, Op::Sync(_)));
    for (position, &arg) in inst.args.iter().enumerate() {
        let kind = match (inst.op, position) {
            (Op::Index | Op::Field(_) | Op::Decay | Op::View(_), 0) => continue,
            (Op::Convert, _) if values.ty(inst.result()).is_pointer() => continue,
            (Op::Convert, _) if values.ty(inst.result()) == Ty::BOOL => UseKind::Compare,
            (Op::Compare(_) | Op::Distance, _) => UseKind::Compare,
            _ if accessed == Some(position) && effects.writes == Touched::Nothing => UseKind::Load,
            _ if accessed == Some(position) && inst.results.is_empty() => UseKind::Write,
            (_, 0) if effects.frees && effects.reads == Touched::Nothing => UseKind::Free,
            (op, _) if op.is_call() => UseKind::Argument(position),
            _ => UseKind::Leak,
        };
        visit(arg, kind);
    }
    inst.blocks.iter().flat_map(|block| &block.yields).for_each(|&value| visit(value, UseKind::Leak));
}
