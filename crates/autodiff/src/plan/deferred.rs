//! A replayed loop whose sums go only into the function's result adds them up in its mirror, and so runs once. What
//! depends on those sums is computed after the reverse sweep.
//!
//! The iterations of such a loop can be reversed in any order. The mirror takes the original's, so that the sums are
//! rounded as the original rounds them. Only a sum that goes on from one such loop to the next is added up in parts.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::liveness;
use crate::editing::{add_like, build_block};

pub(super) struct Sum {
    /// Among the values that the loop carries.
    pub position: usize,
    pub carried: Value,
    pub initial: Value,
    /// The mirror's result.
    pub total: Value,
}

/// Returns the sums of each such loop. The block's results that depend on them are then made at the end of `reverse`.
pub(super) fn defer_sums(
    module: &Module,
    values: &mut Values,
    mirror_if_replayed: &dyn Fn(&Inst) -> Option<InstId>,
    returned: &FxHashSet<Value>,
    forward: &mut Block,
    reverse: &mut Block,
) -> FxHashMap<InstId, Vec<Sum>> {
    let mut late =
        Late { mirror_if_replayed, returned, loops: FxHashSet::default(), values: FxHashSet::default() };
    let may_restart = |value: Value| module.tuning.lanes && values.ty(value) != Ty::FLOAT;
    late.choose_loops(forward, may_restart);
    late.find(forward);
    if late.values.is_empty() {
        return FxHashMap::default();
    }
    let (sums, saves, variables, results) = Default::default();
    let mut epilogue = Epilogue { late: &late, sums, saves, variables, results };
    let block = build_block(module, values, Vec::new(), |b| epilogue.block(b, forward));
    let Epilogue { sums, mut saves, variables, .. } = epilogue;

    insert_after(reverse, &mut saves);
    reverse.insts.extend(block.insts);
    reverse.yields.splice(0..0, block.yields);
    forward.yields.clear();
    forward.insts.splice(0..0, variables);
    sums
}

/// The values that depend on deferred sums.
struct Late<'l> {
    mirror_if_replayed: &'l dyn Fn(&Inst) -> Option<InstId>,
    returned: &'l FxHashSet<Value>,
    loops: FxHashSet<InstId>,
    values: FxHashSet<Value>,
}

impl Late<'_> {
    /// What another loop needs cannot wait: that loop runs in the forward sweep, or is reversed first. But it may
    /// start a sum of its own from 0, if it is deferred too and `may_restart` allows the change in rounding.
    fn choose_loops(&mut self, forward: &Block, may_restart: impl Fn(Value) -> bool) {
        let mut all = Vec::new();
        outermost_loops(forward, &mut all);
        let is_candidate = |inst: &&&Inst| (self.mirror_if_replayed)(inst).is_some() && only_sums(inst);
        let mut chosen: FxHashSet<InstId> = all.iter().filter(is_candidate).map(|inst| inst.id).collect();
        let mut count = 0;
        while !self.returned.is_empty() && std::mem::replace(&mut count, chosen.len()) != chosen.len() {
            let mut used = Vec::new();
            for inst in &all {
                let mut inside = FxHashSet::default();
                inst.blocks[0].for_each_definition(&mut |value| _ = inside.insert(value));
                inst.blocks[0]
                    .for_each_use(&mut |value| used.extend((!inside.contains(&value)).then_some(value)));
                used.extend(
                    inst.initial()
                        .iter()
                        .filter(|&&initial| !chosen.contains(&inst.id) || !may_restart(initial)),
                );
            }
            let early = liveness::sources(forward, used);
            for inst in all.iter().filter(|inst| inst.results.iter().any(|result| early.contains(result))) {
                chosen.remove(&inst.id);
            }
        }
        self.loops = chosen;
    }

    fn find(&mut self, block: &Block) {
        for inst in &block.insts {
            inst.blocks.iter().filter(|_| inst.op == Op::If).for_each(|arm| self.find(arm));
            let is_deferred = self.loops.contains(&inst.id);
            for (position, result) in
                inst.results.iter().enumerate().filter(|own| self.returned.contains(own.1))
            {
                let is_late = match inst.op {
                    Op::If => inst.blocks.iter().any(|arm| self.values.contains(&arm.yields[position])),
                    op => {
                        is_deferred || (op.is_pure() && inst.args.iter().any(|arg| self.values.contains(arg)))
                    }
                };
                self.values.extend(is_late.then_some(result));
            }
        }
    }
}

fn outermost_loops<'b>(block: &'b Block, found: &mut Vec<&'b Inst>) {
    for inst in &block.insts {
        if inst.op.is_loop() {
            found.push(inst);
        } else {
            inst.blocks.iter().for_each(|nested| outermost_loops(nested, found));
        }
    }
}

/// Whether each value that the loop carries only has terms added to it, which depend on none of them.
fn only_sums(repeat: &Inst) -> bool {
    let mut sums: FxHashMap<Value, Value> = repeat.carried().iter().map(|&sum| (sum, sum)).collect();
    let body = &repeat.blocks[0];
    follow_sums(body, &mut sums)
        && body.yields.iter().zip(repeat.carried()).all(|(next, sum)| sums.get(next) == Some(sum))
}

/// `sums` has the carried value that each partial sum started from.
fn follow_sums(block: &Block, sums: &mut FxHashMap<Value, Value>) -> bool {
    block.insts.iter().all(|inst| {
        let of = |sums: &FxHashMap<Value, Value>, values: &[Value]| -> Vec<Option<Value>> {
            values.iter().map(|value| sums.get(value).copied()).collect()
        };
        let results = match (inst.op, &of(sums, &inst.args)[..]) {
            (Op::Binary(BinaryOp::Add | BinaryOp::Sub), &[sum, None])
            | (Op::Binary(BinaryOp::Add), &[None, sum]) => vec![sum],
            (Op::Select, &[None, then, otherwise]) if then == otherwise => vec![then],
            (Op::If, _) => {
                let follows = inst.blocks.iter().all(|arm| follow_sums(arm, sums));
                let [then, otherwise] = [0, 1].map(|arm| of(sums, &inst.blocks[arm].yields));
                if !follows || then != otherwise {
                    return false;
                }
                then
            }
            (op, _) if op.is_loop() => {
                let (initial, body) = (of(sums, inst.initial()), &inst.blocks[0]);
                sums.extend(
                    inst.carried().iter().zip(&initial).filter_map(|(&carried, &sum)| Some((carried, sum?))),
                );
                if !follow_sums(body, sums) || of(sums, inst.yielded(body)) != initial {
                    return false;
                }
                initial
            }
            (_, args) => return args.iter().all(Option::is_none),
        };
        sums.extend(inst.results.iter().zip(results).filter_map(|(&result, sum)| Some((result, sum?))));
        true
    })
}

/// Repeats the instructions that make late values. Their other operands reach it in variables.
struct Epilogue<'e> {
    late: &'e Late<'e>,
    sums: FxHashMap<InstId, Vec<Sum>>,
    /// The stores of the totals, by the mirror that they follow.
    saves: FxHashMap<InstId, Vec<Inst>>,
    /// The locals, each with a store that keeps it from seeming to be carried by a loop around the pair.
    variables: Vec<Inst>,
    results: FxHashMap<Value, Value>,
}

impl Epilogue<'_> {
    fn block(&mut self, b: &mut Builder, block: &mut Block) -> Vec<Value> {
        let yields = block.yields.clone();
        self.part(b, block, &yields)
    }

    fn part(&mut self, b: &mut Builder, block: &mut Block, wanted: &[Value]) -> Vec<Value> {
        for mut inst in std::mem::take(&mut block.insts) {
            b.pos = inst.pos.clone();
            let late: Vec<usize> =
                (0..inst.results.len()).filter(|&at| self.late.values.contains(&inst.results[at])).collect();
            let results = match inst.op {
                _ if late.is_empty() => Vec::new(),
                Op::If => {
                    let condition = self.operand(b, inst.args[0], &mut block.insts);
                    let [then, otherwise] = [0, 1].map(|arm| {
                        let wanted: Vec<Value> = late.iter().map(|&at| inst.blocks[arm].yields[at]).collect();
                        b.block(|b| self.part(b, &mut inst.blocks[arm], &wanted))
                    });
                    b.branch(condition, then, otherwise)
                }
                op if op.is_pure() => {
                    let args: Vec<Value> =
                        inst.args.iter().map(|&arg| self.operand(b, arg, &mut block.insts)).collect();
                    vec![b.value(op, &args, b.ty(inst.result()))]
                }
                _ => late.iter().map(|&position| self.sum(b, &inst, position)).collect(),
            };
            self.results.extend(late.iter().map(|&at| inst.results[at]).zip(results));
            block.insts.push(inst);
        }
        wanted.iter().map(|&value| self.operand(b, value, &mut block.insts)).collect()
    }

    fn sum(&mut self, b: &mut Builder, repeat: &Inst, position: usize) -> Value {
        let (carried, initial) = (repeat.carried()[position], repeat.initial()[position]);
        let (total, mut save) = (add_like(&mut b.values, carried), Vec::new());
        let loaded = self.operand(b, total, &mut save);
        let mirror = (self.late.mirror_if_replayed)(repeat).expect("it is replayed");
        self.saves.entry(mirror).or_default().append(&mut save);
        let earlier = self.results.get(&initial).copied();
        let initial = if earlier.is_some() { b.number(b.ty(carried), 0) } else { initial };
        self.sums.entry(repeat.id).or_default().push(Sum { position, carried, initial, total });
        earlier.map_or(loaded, |earlier| b.add(earlier, loaded))
    }

    /// `at` is where the value is in scope.
    fn operand(&mut self, b: &mut Builder, value: Value, at: &mut Vec<Inst>) -> Value {
        if let Some(known) =
            self.results.get(&value).copied().or(b.values.is_constant(value).then_some(value))
        {
            return known;
        }
        let (module, ty) = (b.module, b.ty(value));
        let (address, nothing) = (b.values.add(ty.pointer(), b.values.name(value).cloned()), b.undefined(ty));
        let store = |value| module.inst(Op::Store, vec![address, value], Vec::new(), b.pos.clone());
        self.variables.extend([
            module.inst(Op::Local { zeroed: false }, Vec::new(), vec![address], b.pos.clone()),
            store(nothing),
        ]);
        at.push(store(value));
        b.load(address)
    }
}

fn insert_after(block: &mut Block, additions: &mut FxHashMap<InstId, Vec<Inst>>) {
    for mut inst in std::mem::take(&mut block.insts) {
        inst.blocks.iter_mut().for_each(|nested| insert_after(nested, additions));
        let after = additions.remove(&inst.id).unwrap_or_default();
        block.insts.extend([inst].into_iter().chain(after));
    }
}
