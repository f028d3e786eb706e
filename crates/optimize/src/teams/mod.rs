//! Spares the reverse sweep of a team its atomic additions. Before a loop that all threads come to, each works out the
//! addresses that it will add to, and `gradsmith/team_loop.h` picks a way: at once, by halves, or into copies.

mod collective;
mod ranges;

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::checked;
use gradsmith_analysis::Aliasing;
use ranges::{Bounds, Footprint};

pub(crate) fn avoid_atomics(module: &Module, functions: &mut Functions, entry: FuncId) {
    let (order, mut called) = (callees_first(functions, [entry]), Vec::new());
    for &id in &order {
        functions[id].body.walk(&mut |inst| {
            called.extend(inst.is_team().then(|| inst.blocks[0].callees()).into_iter().flatten())
        });
    }
    // A team within another shares its adjoints with threads that it knows nothing of.
    let in_teams = callees_first(functions, called);
    for id in order.into_iter().filter(|id| !in_teams.contains(id)) {
        let function = &functions[id];
        if !function.body.any(|inst| inst.is_team() && inst.blocks[0].any(|inner| inner.op == Op::ADD_SHARED))
        {
            continue;
        }
        let collective = collective::find(functions, function);
        let aliasing = Aliasing::in_derivative(module, function, id == entry);
        let planned = Planner {
            b: Builder::new(module),
            map: ValueMap::new(function),
            functions,
            aliasing: &aliasing,
            collective,
            redirected: BTreeMap::new(),
        }
        .run();
        functions[id] = checked(module, "teams", planned);
    }
}

/// Additions that stand or fall together: to one array, and either all moving with the loop's index or none.
struct Group<'a> {
    root: Value,
    adds: Vec<Footprint<'a>>,
    /// No atomic addition that is left can meet these.
    may_share: bool,
    /// Nothing can read these adjoints unseen while the loop runs.
    may_copy: bool,
}

struct Planner<'a, 'f> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    functions: &'f Functions,
    aliasing: &'f Aliasing<'a>,
    collective: FxHashSet<Value>,
    /// By the old address of an addition: its old root, and the new pointer to use for that.
    redirected: BTreeMap<Value, (Value, Value)>,
}

impl<'a> Rewrite<'a> for Planner<'a, '_> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        match inst.op {
            Op::For { .. } if self.collective.contains(&inst.blocks[0].params[0]) => self.plan(inst),
            Op::ADD_SHARED if self.redirected.contains_key(&inst.args[0]) => {
                let (root, target) = self.redirected[&inst.args[0]];
                let args = [self.rebased(inst.args[0], root, target), self.get(inst.args[1])];
                self.b.effect(Op::Accumulate, &args);
            }
            _ => self.copy(inst),
        }
    }
}

impl<'a> Planner<'a, '_> {
    fn rebased(&mut self, address: Value, root: Value, target: Value) -> Value {
        if address == root {
            return target;
        }
        let inst = self.aliasing.origins.definitions.insts[&address];
        let mut args = self.get_all(&inst.args);
        args[0] = self.rebased(inst.args[0], root, target);
        self.b.value(inst.op, &args, self.map.old.values.ty(address))
    }

    fn may_meet(&self, adjoint: Value, other: Value) -> bool {
        !self.aliasing.are_apart(adjoint, other)
    }

    /// Whether a function that the block calls has such an operation.
    fn calls(&self, body: &Block, does: impl Fn(Op) -> bool) -> bool {
        callees_first(self.functions, body.callees())
            .into_iter()
            .any(|id| self.functions[id].body.any(|inst| does(inst.op)))
    }

    /// Also the accesses that read adjoints and might do so where the groups add.
    fn groups(&self, bounds: &Bounds<'a, '_>, body: &'a Block) -> (Vec<Group<'a>>, Vec<Footprint<'a>>) {
        let values = &self.map.old.values;
        let reads_adjoint =
            |op| matches!(op, Op::Store | Op::Sync(SyncOp::LoadAdjoint | SyncOp::TakeAdjoint));
        let (mut grouped, mut atomic, mut reads) = (BTreeMap::new(), Vec::new(), Vec::new());
        body.walk(&mut |inst| {
            if inst.op == Op::ADD_SHARED {
                match bounds.footprint(inst.args[0]) {
                    Some(own) => {
                        let key = (own.root, own.moves, values.ty(inst.args[1]).id());
                        grouped.entry(key).or_insert_with(Vec::new).push(own)
                    }
                    None => atomic.push(inst.args[0]),
                }
            } else if reads_adjoint(inst.op) && values.ty(inst.args[0]).pointee().is_float() {
                reads.push(inst.args[0]);
            }
        });
        let (calls_add, calls_read) =
            (self.calls(body, |op| op == Op::ADD_SHARED), self.calls(body, reads_adjoint));
        let group = |((root, ..), adds): ((Value, bool, u32), _)| {
            let is_unseen = |&read: &Value| self.may_meet(root, read) && bounds.footprint(read).is_none();
            Group {
                root,
                adds,
                may_share: !calls_add && !atomic.iter().any(|&other| self.may_meet(root, other)),
                may_copy: !calls_read && !reads.iter().any(is_unseen),
            }
        };
        let mut groups: Vec<Group> = grouped.into_iter().map(group).collect();
        // A group that stays atomic is in the way of its neighbours too.
        while let Some(at) = groups.iter().position(|group| !group.may_share && !group.may_copy) {
            let lost = groups.remove(at).root;
            groups.iter_mut().for_each(|group| group.may_share &= !self.may_meet(group.root, lost));
        }
        reads.retain(|&read| groups.iter().any(|group| group.may_copy && self.may_meet(group.root, read)));
        (groups, reads.into_iter().filter_map(|read| bounds.footprint(read)).collect())
    }

    fn plan(&mut self, inst: &'a Inst) {
        let bounds = Bounds::new(&self.aliasing.origins.definitions, inst);
        let (groups, reads) = self.groups(&bounds, &inst.blocks[0]);
        if groups.is_empty() {
            return self.copy(inst);
        }
        let args = self.get_all(&inst.args);
        let (ty, zero) = (self.b.ty(args[0]), self.b.int(Ty::INT, 0));
        let ends = [args[0], args[1]].map(|end| self.b.convert(end, Ty::LONG));
        let count = self.b.int(Ty::INT, groups.len() as i64);
        let halves = self.step("team::start_loop", &[ends[0], ends[1], count], Ty::INT, "halves");

        let half = self.b.values.add(Ty::INT, Some("half".into()));
        self.b.open();
        let name = self.map.old.values.name(inst.blocks[0].params[0]).map_or("iterations", AsRef::as_ref);
        let iterations = self.step("team::half", &[half], Ty::RANGE, name);
        let mut ranges = bounds.given(iterations);
        for (number, group) in (0..).zip(&groups) {
            for add in &group.adds {
                let [root, bytes] = ranges.of_footprint(self, add);
                let own =
                    [self.b.int(Ty::INT, number), self.b.bool(group.may_share), self.b.bool(group.may_copy)];
                self.b.runtime(
                    "team::will_add",
                    true,
                    &[half, root, bytes, own[0], own[1], own[2]],
                    Ty::VOID,
                );
            }
        }
        for read in &reads {
            let place = ranges.of_footprint(self, read);
            self.b.runtime("team::will_read", true, &place, Ty::VOID);
        }
        let notes = self.b.close(vec![half], Vec::new());
        self.b.inst(Op::counted(false), &[zero, halves], &[], vec![notes]);

        let rounds = self.step("team::agree", &[], Ty::INT, "rounds");
        for (number, group) in (0..).zip(&groups) {
            let root = self.get(group.root);
            let target = self.b.value(Op::Redirect(number), &[root], self.b.ty(root));
            self.b
                .values
                .suggest_name(target, self.b.values.name(root).map(|name| format!("own_{name}").into()));
            self.redirected.extend(group.adds.iter().map(|add| (add.address, (group.root, target))));
        }
        let round = self.b.values.add(Ty::INT, Some("round".into()));
        let types: Vec<Ty> = args[2..].iter().map(|&value| self.b.ty(value)).collect();
        let state: Vec<Value> =
            args[2..].iter().map(|&value| self.b.values.add(self.b.ty(value), None)).collect();
        self.b.open();
        let descending = self.b.bool(matches!(inst.op, Op::For { descending: true, .. }));
        let part = [("team::low", "low"), ("team::high", "high")].map(|(end, name)| {
            let end = self.step(end, &[round, descending], Ty::LONG, name);
            self.b.convert(end, ty)
        });
        let body = self.nested(inst.op, &inst.blocks[0]);
        let yields = self.b.inst(inst.op, &[&part[..], &state].concat(), &types, vec![body]);
        self.b.runtime("team::end_round", true, &[round], Ty::VOID);
        let block = self.b.close([vec![round], state].concat(), yields);
        let results =
            self.b.inst(Op::counted(false), &[&[zero, rounds], &args[2..]].concat(), &types, vec![block]);
        self.set_all(&inst.results, &results);
        self.redirected.clear();
    }

    fn step(&mut self, function: &'static str, args: &[Value], ty: Ty, name: &str) -> Value {
        let result = self.b.runtime(function, true, args, ty).expect("it has a type");
        self.b.values.suggest_name(result, Some(name.into()));
        result
    }
}
