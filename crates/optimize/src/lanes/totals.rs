//! Keeps in a variable what a loop adds to one place in memory, and adds it there once.

use gradsmith_analysis::{Aliasing, Definitions, Finished};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::early::{early, is_known_early};

/// More would not stay in registers.
const MOST_TOTALS: usize = 24;

/// For each store in a loop that puts back what it has loaded and added to: that amount, and whether it is taken away.
type Additions = FxHashMap<InstId, (Value, bool)>;

/// Makes those stores additions to memory, which commute. None if there is none.
pub(super) fn spell_additions(module: &Module, function: &Function) -> Option<Function> {
    let (old, uses, mut additions) =
        (Finished::new(module, function), function.body.count_uses(), Additions::default());
    function.body.walk(&mut |inst| {
        if inst.op.is_loop() {
            find_additions(&inst.blocks[0], &old, &|value| uses[value] == 1, &mut additions);
        }
    });
    // The passes take it that no other type sees what is added to.
    let is_viewed = |inst: &Inst| {
        let size = |address| module.types.size(function.values.ty(address).pointee());
        let is_cast = |address| matches!(old.definition(address), Some((Op::Convert | Op::View(_), _)));
        let mut addresses =
            std::iter::successors(inst.args.first().copied(), |&own| old.base(own).map(|base| base.0));
        inst.op == Op::Load && size(inst.args[0]) == 1 && addresses.any(is_cast)
    };
    (!additions.is_empty() && !module.types.any_types_may_alias && !function.body.any(is_viewed))
        .then(|| Speller { b: Builder::new(module), map: ValueMap::new(function), additions }.run())
}

fn find_additions(
    block: &Block,
    old: &Finished,
    is_used_once: &impl Fn(Value) -> bool,
    found: &mut Additions,
) {
    let mut loaded = FxHashMap::default();
    for inst in &block.insts {
        if inst.op == Op::Load && !old.values().ty(inst.args[0]).points_to_volatile() {
            loaded.insert(inst.args[0], inst.result());
        } else if inst.op == Op::If {
            inst.blocks.iter().for_each(|arm| find_additions(arm, old, is_used_once, found));
        } else if inst.op == Op::Store
            && old.values().ty(inst.args[1]).is_float()
            && let Some(&before) = loaded.get(&inst.args[0])
            && let Some((Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[left, right])) =
                old.definition(inst.args[1])
            && (left == before || (right == before && op == BinaryOp::Add))
            && is_used_once(before)
            && is_used_once(inst.args[1])
        {
            found.insert(inst.id, (if left == before { right } else { left }, op == BinaryOp::Sub));
        }
        if inst.op.has_effect() || !inst.blocks.is_empty() {
            loaded.clear();
        }
    }
}

struct Speller<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    additions: Additions,
}

impl<'a> Rewrite<'a> for Speller<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let Some(&(amount, is_taken)) = self.additions.get(&inst.id) else { return self.copy(inst) };
        let [address, amount] = [inst.args[0], amount].map(|old| self.get(old));
        let amount = if is_taken { self.b.negate(amount) } else { amount };
        self.b.effect(Op::Accumulate, &[address, amount]);
    }
}

/// The totals are locals, which are yet to be promoted. None if there is none.
pub(super) fn keep_totals<'a>(module: &'a Module, aliasing: &'a Aliasing<'a>) -> Option<Function> {
    let map = ValueMap::new(aliasing.origins.definitions.function);
    let mut keeper = Keeper { b: Builder::new(module), map, aliasing, totals: FxHashMap::default() };
    keeper.map.old.body.any(|inst| !keeper.fixed_additions(inst).0.is_empty()).then(|| keeper.run())
}

struct Keeper<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    aliasing: &'a Aliasing<'a>,
    /// For each addition that has one.
    totals: FxHashMap<InstId, Value>,
}

impl<'a> Keeper<'a> {
    /// The additions of a loop to places that it does not otherwise touch, and the values that it defines.
    fn fixed_additions(&self, repeat: &'a Inst) -> (Vec<&'a Inst>, FxHashSet<Value>) {
        let (old, mut inside) = (&self.aliasing.origins.definitions, FxHashSet::default());
        let (Op::For { hints, .. } | Op::Loop { hints }) = repeat.op else { return (Vec::new(), inside) };
        let (mut additions, mut others, mut is_hidden) = (Vec::new(), Vec::new(), false);
        repeat.blocks[0].for_each_definition(&mut |value| _ = inside.insert(value));
        repeat.blocks[0].walk(&mut |inst| {
            let effects = inst.op.effects();
            match inst.op {
                Op::Accumulate if self.totals.contains_key(&inst.id) => {}
                Op::Accumulate => {
                    additions.extend(is_known_early(old, inst.args[0], &inside, None).then_some(inst))
                }
                Op::Load | Op::Store => others.push(inst),
                op => {
                    let touches = effects.reads != Touched::Nothing || effects.writes != Touched::Nothing;
                    is_hidden |= touches || effects.frees || op == Op::Team;
                }
            }
        });
        additions.truncate(if is_hidden { 0 } else { 4 * MOST_TOTALS });
        additions.retain(|addition| {
            let is_met = |other: &&Inst| {
                (!hints.is_separate || other.op == Op::Store)
                    && self.aliasing.clobbers_in_loop(addition, other.args[0], &inside)
            };
            !old.values().ty(addition.args[0]).points_to_volatile() && !others.iter().any(is_met)
        });
        (additions, inside)
    }
}

impl<'a> Rewrite<'a> for Keeper<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if let Some(&total) = self.totals.get(&inst.id) {
            let amount = self.get(inst.args[1]);
            return self.b.effect(Op::Accumulate, &[total, amount]);
        }
        let ((additions, inside), old) = (self.fixed_additions(inst), &self.aliasing.origins.definitions);
        let mut places: Vec<(Value, Value)> = Vec::new();
        let is_sure = |address: Value| {
            let adds = |own: &Inst| own.op == Op::Accumulate && own.args[0] == address;
            matches!(inst.op, Op::For { .. }) && inst.blocks[0].insts.iter().any(adds)
        };
        for addition in additions {
            let address = addition.args[0];
            if places.len() < MOST_TOTALS && places.iter().all(|place| place.0 != address) {
                let ty = old.values().ty(address).pointee();
                let (total, zero) = (self.b.local(ty, Some("total".into())), self.b.number(ty, 0));
                self.b.store(total, zero);
                places.push((address, total));
            }
            self.totals
                .extend(places.iter().find(|place| place.0 == address).map(|place| (addition.id, place.1)));
        }
        self.copy(inst);
        // If nothing was added, the place may not exist.
        for (address, total) in places {
            let sum = self.b.load(total);
            let is_any = if is_sure(address) {
                let [low, high] = [0, 1].map(|bound| self.get(inst.args[bound]));
                self.b.compare(Comparison::Lt, low, high)
            } else {
                self.b.convert(sum, Ty::BOOL)
            };
            self.b.open();
            let address = early(self, old, &inside, address, None);
            self.b.effect(Op::Accumulate, &[address, sum]);
            let then = self.b.close(Vec::new(), Vec::new());
            self.b.branch(is_any, then, Block::default());
        }
    }
}
