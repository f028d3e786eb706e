//! A loop that looks for the largest or smallest element notes where it is, and loads or computes it afterwards.
//! Its derivative then needs that one position, and not the outcome of every comparison.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use gradsmith_analysis::{Definitions, Finished};

use crate::timing::time_of;

const NOWHERE: i64 = i64::MIN;
/// From this time on, a candidate that is computed is worth computing once more, in place of reversing each.
const COSTLY: f64 = 12.0;

/// None if there is no such loop.
pub(crate) fn track_positions(module: &Module, function: &Function) -> Option<Function> {
    let mut tracker = Tracker {
        b: Builder::new(module),
        map: ValueMap::new(function),
        old: Finished::new(module, function),
    };
    (module.tuning.extremes && function.body.any(|inst| !tracker.searches(inst).is_empty()))
        .then(|| tracker.run())
}

struct Tracker<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    old: Finished<'a>,
}

/// A carried value that becomes `candidate` if `condition` has this truth.
struct Search {
    position: usize,
    condition: Value,
    truth: bool,
    candidate: Value,
}

impl Tracker<'_> {
    fn searches(&self, inst: &Inst) -> Vec<Search> {
        // The body runs once more after the loop.
        let must_run_once = |inner: &Inst| {
            let is_volatile =
                inner.op == Op::Load && self.old.values().ty(inner.args[0]).points_to_volatile();
            inner.op.has_effect() || inner.is_team() || inner.op.has_checkpoints() || is_volatile
        };
        if !matches!(inst.op, Op::For { .. }) || inst.blocks[0].any(must_run_once) {
            return Vec::new();
        }
        let (body, values) = (&inst.blocks[0], self.old.values());
        let mut uses: FxHashMap<Value, usize> = FxHashMap::default();
        body.for_each_use(&mut |value| *uses.entry(value).or_default() += 1);
        let mut carried_along: FxHashSet<Value> = inst.carried().iter().copied().collect();
        for inner in &body.insts {
            let mut depends = false;
            inner.for_each_use(&mut |value| depends |= carried_along.contains(&value));
            carried_along.extend(inner.results.iter().filter(|_| depends));
        }
        let mut time = 0.0;
        body.walk(&mut |inner| time += if inner.op.is_loop() { COSTLY } else { time_of(inner, values)[0] });
        let is_costly = time >= COSTLY;
        let search = |(position, (&best, &next)): (usize, (&Value, &Value))| {
            let (Op::Select, &[condition, then, otherwise]) = self.old.definition(next)? else { return None };
            let (Op::Compare(_), compared) = self.old.definition(condition)? else { return None };
            let candidate = if otherwise == best { then } else { (then == best).then_some(otherwise)? };
            let is_loaded = matches!(self.old.definition(candidate), Some((Op::Load, _)));
            let is_only_compared = compared.contains(&best) && uses[&best] == 2 && uses[&next] == 1;
            (values.ty(best).is_float()
                && is_only_compared
                && (is_loaded || is_costly)
                && !carried_along.contains(&candidate))
            .then_some(Search { position, condition, truth: otherwise == best, candidate })
        };
        inst.carried().iter().zip(&body.yields).enumerate().filter_map(search).collect()
    }
}

impl<'a> Rewrite<'a> for Tracker<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let searches = self.searches(inst);
        if searches.is_empty() {
            return self.copy(inst);
        }
        let (mut args, body) = (self.get_all(&inst.args), &inst.blocks[0]);
        let mut params = self.declare(&body.params);
        self.b.open();
        let mut yields = self.splice(body);
        for search in &searches {
            let (index, condition) = (self.b.convert(params[0], Ty::LONG), self.get(search.condition));
            let found = self.b.values.add(Ty::LONG, Some("found".into()));
            let [then, otherwise] = if search.truth { [index, found] } else { [found, index] };
            yields.push(self.b.select(condition, then, otherwise));
            params.push(found);
            args.push(self.b.int(Ty::LONG, NOWHERE));
        }
        let block = self.b.close(params, yields);
        let types: Vec<Ty> = block.params[1..].iter().map(|&param| self.b.ty(param)).collect();
        self.b.pos = inst.pos.clone();
        let mut results = self.b.inst(inst.op, &args, &types, vec![block]);
        for (search, found) in searches.iter().zip(results.split_off(inst.results.len())) {
            let (nowhere, initial) = (self.b.int(Ty::LONG, NOWHERE), args[2 + search.position]);
            let is_found = self.b.compare(Comparison::Ne, found, nowhere);
            self.b.open();
            let index = self.b.convert(found, self.b.ty(args[0]));
            self.map.insert(body.params[0], index);
            inst.carried()
                .iter()
                .zip(&args[2..])
                .for_each(|(&carried, &initial)| self.map.insert(carried, initial));
            self.splice(body);
            let element = self.get(search.candidate);
            let (then, otherwise) =
                (self.b.close(Vec::new(), vec![element]), self.b.block(|_| vec![initial]));
            results[search.position] = self.b.branch(is_found, then, otherwise)[0];
        }
        self.set_all(&inst.results, &results);
    }
}
