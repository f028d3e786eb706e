//! Decides which values get a variable, and which are written out where they are used.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::guards;

/// In operations. A longer expression is split.
const LONGEST_EXPRESSION: usize = 9;
const DEEPEST_REPEATED_ADDRESS: usize = 4;

/// Gives each access its own copy of the address, so that it reads `x[i]` and not `*t1`.
pub(crate) fn repeat_addresses(function: &Function) -> Function {
    let mut repeater = Repeater { definitions: function.definitions(), values: function.values.clone() };
    let mut body = repeater.block(&function.body);
    // What is left of the first copies.
    loop {
        let uses = body.count_uses();
        let is_dead = |inst: &Inst| inst.op.is_address() && uses[inst.result()] == 0;
        if !body.any(is_dead) {
            return Function {
                name: function.name.clone(),
                origin: function.origin,
                kind: function.kind,
                body,
                values: repeater.values,
            };
        }
        body.insts.retain(|inst| !is_dead(inst));
        body.walk_mut(&mut |inst| {
            inst.blocks.iter_mut().for_each(|block| block.insts.retain(|inst| !is_dead(inst)))
        });
    }
}

struct Repeater<'a> {
    definitions: FxHashMap<Value, &'a Inst>,
    values: Values,
}

impl Repeater<'_> {
    fn block(&mut self, block: &Block) -> Block {
        let mut insts = Vec::new();
        for inst in &block.insts {
            let mut args = inst.args.clone();
            if matches!(inst.op, Op::Load | Op::Store | Op::Accumulate) || inst.op.is_address() {
                args[0] = self.repeated(args[0], DEEPEST_REPEATED_ADDRESS, &mut insts);
            }
            let blocks = inst.blocks.iter().map(|nested| self.block(nested)).collect();
            insts.push(Inst {
                id: inst.id,
                op: inst.op,
                args,
                results: inst.results.clone(),
                blocks,
                pos: inst.pos.clone(),
            });
        }
        Block { params: block.params.clone(), insts, yields: block.yields.clone() }
    }

    fn repeated(&mut self, address: Value, depth: usize, out: &mut Vec<Inst>) -> Value {
        let is_worth_it = |inst: &&&Inst| {
            depth > 0 && inst.op.is_address() && (inst.op == Op::Decay || self.values.name(address).is_none())
        };
        let Some(&definition) = self.definitions.get(&address).filter(is_worth_it) else { return address };
        let mut copy = definition.clone();
        copy.args[0] = self.repeated(copy.args[0], depth - 1, out);
        copy.results[0] = self.values.add(self.values.ty(address), None);
        out.push(copy);
        out[out.len() - 1].result()
    }
}

/// Positions are indices of one block's instructions; its yields come after the last.
pub(crate) struct Placement {
    /// Where each instruction is evaluated.
    evaluated_at: Vec<usize>,
    last_use: FxHashMap<Value, usize>,
}

impl Placement {
    pub fn new(block: &Block, values: &Values, uses: &SecondaryMap<Value, usize>) -> Placement {
        let (insts, end) = (&block.insts, block.insts.len());
        let users = sole_users(block, values, uses);
        let mut evaluated_at: Vec<usize> = (0..=end).collect();
        let (mut next_region, mut next_effect) = (end, end);
        for (at, inst) in insts.iter().enumerate().rev() {
            if let Some(user) = users[at] {
                let reads_memory = !inst.op.is_pure();
                if evaluated_at[user] <= next_region && (!reads_memory || evaluated_at[user] <= next_effect) {
                    evaluated_at[at] = evaluated_at[user];
                }
            }
            next_region = if inst.blocks.is_empty() { next_region } else { at };
            next_effect = if inst.op.has_effect() { at } else { next_effect };
        }
        let mut last_use = FxHashMap::default();
        let mut note = |value, at: usize| {
            _ = last_use.entry(value).and_modify(|last: &mut usize| *last = at.max(*last)).or_insert(at)
        };
        for (inst, &at) in insts.iter().zip(&evaluated_at) {
            inst.for_each_use(&mut |value| note(value, at));
        }
        guards::spans(block)
            .for_each(|(destructor, last)| destructor.for_each_use(&mut |value| note(value, last)));
        block.yields.iter().for_each(|&value| note(value, end));
        Placement { evaluated_at, last_use }
    }

    pub fn is_inlined(&self, at: usize) -> bool {
        self.evaluated_at[at] != at
    }

    pub fn is_used_from(&self, value: Value, at: usize) -> bool {
        self.last_use.get(&value).is_some_and(|&last| last >= at)
    }
}

/// For each instruction that reads better as part of its one user: that user's position.
fn sole_users(block: &Block, values: &Values, uses: &SecondaryMap<Value, usize>) -> Vec<Option<usize>> {
    let (insts, end) = (&block.insts, block.insts.len());
    let mut user_of: FxHashMap<Value, usize> = block.yields.iter().map(|&value| (value, end)).collect();
    for (at, inst) in insts.iter().enumerate() {
        if inst.is_team() {
            user_of.extend(inst.initial().iter().map(|&arg| (arg, at)));
            continue;
        }
        // The bound that a loop tests on every iteration is computed before it.
        let tested =
            if let Op::For { descending, .. } = inst.op { Some(usize::from(!descending)) } else { None };
        user_of.extend(
            inst.args
                .iter()
                .enumerate()
                .filter(|&(index, _)| Some(index) != tested)
                .map(|(_, &arg)| (arg, at)),
        );
    }
    let mut sizes: FxHashMap<Value, usize> = FxHashMap::default();
    let sole_user = |inst: &Inst| {
        let &[result] = &inst.results[..] else { return None };
        let user = user_of.get(&result).copied().filter(|_| uses[result] == 1)?;
        let is_assigned = insts.get(user).is_none_or(|user| user.op.is_loop() || user.op == Op::Accumulate);
        let size = match inst.op {
            // `static_cast<double*>(malloc(n))`, which then stays where it is.
            Op::Allocate(_) | Op::Reallocate | Op::Regrow
                if insts.get(user).is_some_and(|user| user.op == Op::Convert) =>
            {
                sizes.insert(result, usize::MAX / 8);
                return Some(user);
            }
            _ if values.name(result).is_some() && !is_assigned && inst.op != Op::Decay => return None,
            Op::Load if values.ty(inst.args[0]).points_to_volatile() => return None,
            op if op == Op::Load || op.is_pure() || (matches!(op, Op::Lanes(_)) && !op.has_effect()) => {
                usize::from(!op.is_address())
                    + inst.args.iter().filter_map(|arg| sizes.get(arg)).sum::<usize>()
            }
            _ => return None,
        };
        let limit =
            if is_assigned || inst.op.is_address() { 4 * LONGEST_EXPRESSION } else { LONGEST_EXPRESSION };
        (size <= limit).then(|| {
            sizes.insert(result, size);
            user
        })
    };
    insts.iter().map(sole_user).collect()
}
