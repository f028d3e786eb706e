//! A loop that looks for the largest or smallest element notes where it is, and the element is loaded afterwards.
//! Its derivative then needs that one position, and not the outcome of every comparison.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::alias::{Definitions, Finished};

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

/// A carried value that becomes `*address` if `condition` has this truth.
struct Search {
    position: usize,
    condition: Value,
    truth: bool,
    address: Value,
}

impl Tracker<'_> {
    fn searches(&self, inst: &Inst) -> Vec<Search> {
        if !matches!(inst.op, Op::For { .. }) || inst.blocks[0].any(|inner| inner.op.has_effect()) {
            return Vec::new();
        }
        let (body, values) = (&inst.blocks[0], self.old.values());
        let mut uses: FxHashMap<Value, usize> = FxHashMap::default();
        body.for_each_use(&mut |value| *uses.entry(value).or_default() += 1);
        let search = |(position, (&best, &next)): (usize, (&Value, &Value))| {
            let (Op::Select, &[condition, then, otherwise]) = self.old.definition(next)? else { return None };
            let (Op::Compare(_), compared) = self.old.definition(condition)? else { return None };
            let candidate = if otherwise == best { then } else { (then == best).then_some(otherwise)? };
            let (Op::Load, &[address]) = self.old.definition(candidate)? else { return None };
            let is_only_compared = compared.contains(&best) && uses[&best] == 2 && uses[&next] == 1;
            (values.ty(best).is_float() && is_only_compared && !values.ty(address).points_to_volatile())
                .then_some(Search { position, condition, truth: otherwise == best, address })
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
            let (address, condition) = (self.get(search.address), self.get(search.condition));
            let found = self.b.values.add(self.b.ty(address), Some("found".into()));
            let [then, otherwise] = if search.truth { [address, found] } else { [found, address] };
            yields.push(self.b.select(condition, then, otherwise));
            params.push(found);
            args.push(self.b.int(self.b.ty(address), 0));
        }
        let block = self.b.close(params, yields);
        let types: Vec<Ty> = block.params[1..].iter().map(|&param| self.b.ty(param)).collect();
        self.b.pos = inst.pos.clone();
        let mut results = self.b.inst(inst.op, &args, &types, vec![block]);
        for (search, found) in searches.iter().zip(results.split_off(inst.results.len())) {
            let (is_found, initial) = (self.b.convert(found, Ty::BOOL), args[2 + search.position]);
            let (then, otherwise) = (self.b.block(|b| vec![b.load(found)]), self.b.block(|_| vec![initial]));
            results[search.position] = self.b.branch(is_found, then, otherwise)[0];
        }
        self.set_all(&inst.results, &results);
    }
}
