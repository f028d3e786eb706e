//! Branches and loops. One whose test is known is rebuilt. Of any other, each block is inspected once.

use gradsmith_ir::*;

use super::rims::Rim;
use super::{Frame, Inspector, Known, Root};

impl<'a> Inspector<'_, 'a> {
    /// The values that a branch or a loop passes on for it.
    fn pack(&mut self, known: Known, ty: Ty) -> Option<Vec<Value>> {
        let zero = self.b.int(Ty::SIZE, 0);
        if known.is_ignored {
            if !self.sink.wants_only_bounds() || !ty.is_pointer() || !ty.pointee().is_float() {
                return None;
            }
            let make = |b: &mut Builder| b.runtime("overlap::nowhere", false, &[], Ty::VOID.pointer());
            self.nowhere = self.nowhere.or_else(|| self.b.at_depth(self.base_depth, make));
            let nowhere = self.nowhere?;
            return Some(vec![self.b.convert(nowhere, ty), zero, zero, zero]);
        }
        let value = self.b.convert(known.value?, ty);
        match known.root {
            Some(Root { name, distances: [tangent, adjoint], .. }) => {
                Some(vec![value, name, tangent, adjoint])
            }
            None if ty.is_pointer() => {
                self.b.values.is_constant(value).then(|| vec![value, zero, zero, zero])
            }
            None => Some(vec![value]),
        }
    }

    fn unpack(&mut self, values: &mut impl Iterator<Item = Value>, varies: u64, may_be_own: bool) -> Known {
        let mut next = || values.next().expect("it was packed");
        let base = next();
        let root = self.b.ty(base).is_pointer().then(|| Root {
            base,
            name: next(),
            distances: [next(), next()],
            depth: self.b.depth(),
        });
        Known {
            value: Some(base),
            root,
            is_ignored: false,
            may_be_own: may_be_own && root.is_some(),
            varies,
            bends: varies,
        }
    }

    fn are_ignored(&self, one: Known, other: Known) -> bool {
        let is_null = |known: Known| known.value.is_some_and(|value| self.b.values.as_int(value) == Some(0));
        (one.is_ignored && (other.is_ignored || is_null(other))) || (other.is_ignored && is_null(one))
    }

    /// What is known of a value that is one of two, if it is not known which.
    fn either(&self, one: Known, other: Known) -> Known {
        let root = one.root.filter(|root| other.root == Some(*root) && root.depth <= self.b.depth());
        Known { root, is_ignored: self.are_ignored(one, other), ..Known::default() }
    }

    pub(super) fn select(&mut self, args: &[Known], ty: Ty) -> Known {
        let unknown = self.either(args[1], args[2]);
        let Some(condition) = args[0].value.filter(|_| !unknown.is_ignored) else { return unknown };
        let Some((then, otherwise)) = self.pack(args[1], ty).zip(self.pack(args[2], ty)) else {
            return unknown;
        };
        let chosen: Vec<Value> = then
            .into_iter()
            .zip(otherwise)
            .map(|(one, other)| self.b.select(condition, one, other))
            .collect();
        self.unpack(
            &mut chosen.into_iter(),
            args.iter().fold(0, |all, arg| all | arg.varies),
            args.iter().any(Known::is_perhaps_own),
        )
    }

    pub(super) fn speculate(&mut self, frame: &mut Frame<'a>, block: &'a Block) -> Vec<Known> {
        let before = std::mem::replace(&mut self.is_speculative, true);
        let yields = self.block(frame, block);
        self.is_speculative = before;
        yields
    }

    fn close(&mut self, params: Vec<Value>, yields: Vec<Value>) -> Block {
        self.sink.close(self.b);
        self.b.close(params, yields)
    }

    pub(super) fn branch(&mut self, frame: &mut Frame<'a>, inst: &'a Inst, condition: Known) -> Vec<Known> {
        let Some(test) = condition.value else {
            let [then, otherwise] = [0, 1].map(|arm| self.speculate(frame, &inst.blocks[arm]));
            return then.into_iter().zip(otherwise).map(|(one, other)| self.either(one, other)).collect();
        };
        let touches = self.touches;
        let mut arms = [0, 1].map(|arm| {
            self.b.open();
            let yields = self.block(frame, &inst.blocks[arm]);
            let pack = |(&known, &result): (&Known, &Value)| self.pack(known, frame.values.ty(result));
            let packed: Vec<_> = yields.iter().zip(&inst.results).map(pack).collect();
            (self.close(Vec::new(), Vec::new()), yields, packed)
        });
        if self.touches > touches && !self.widen_rims(test) {
            self.irregular |= condition.varies;
        }
        let is_known = |index: usize| {
            arms.iter().all(|(.., packed)| packed[index].is_some())
                && !self.are_ignored(arms[0].1[index], arms[1].1[index])
        };
        let is_known: Vec<bool> = (0..inst.results.len()).map(is_known).collect();
        for (block, _, packed) in &mut arms {
            block.yields = packed
                .iter()
                .zip(&is_known)
                .filter(|(_, is_known)| **is_known)
                .flat_map(|(own, _)| own.iter().flatten().copied())
                .collect();
        }
        let [(then, ones, _), (otherwise, others, _)] = arms;
        let mut results = self.b.branch(test, then, otherwise).into_iter();
        let join = |(index, (one, other)): (usize, (Known, Known))| match is_known[index] {
            true => self.unpack(
                &mut results,
                condition.varies | one.varies | other.varies,
                one.is_perhaps_own() || other.is_perhaps_own(),
            ),
            false => self.either(one, other),
        };
        ones.into_iter().zip(others).enumerate().map(join).collect()
    }

    pub(super) fn repeat(&mut self, frame: &mut Frame<'a>, inst: &'a Inst, args: &[Known]) -> Vec<Known> {
        let (bounds, initial) = args.split_at(args.len() - inst.results.len());
        let pack = |(&known, &old): (&Known, &Value)| self.pack(known, frame.values.ty(old));
        let mut carried: Vec<Option<Vec<Value>>> = initial.iter().zip(inst.carried()).map(pack).collect();
        while self.budget > 0 && bounds.iter().all(|bound| bound.value.is_some()) {
            let (gaps, count, may_have_left) = (self.gaps, carried.iter().flatten().count(), self.exits > 0);
            if let Some(results) = self.try_loop(frame, inst, args, &mut carried) {
                return results;
            }
            self.gaps = gaps;
            if carried.iter().flatten().count() == count && may_have_left == (self.exits > 0) {
                break;
            }
        }
        // It is not known how often it runs, so only what does not change is known in it.
        inst.blocks[0].params.iter().for_each(|param| _ = frame.known.remove(param));
        let missed_before = std::mem::take(&mut self.gaps.misses);
        self.speculate(frame, &inst.blocks[0]);
        // Its first iteration may show an overlap among the pointers that it swaps or advances.
        if self.gaps.misses && self.is_of_request && initial.iter().any(|known| known.root.is_some()) {
            frame.known.extend(inst.carried().iter().copied().zip(initial.iter().copied()));
            self.speculate(frame, &inst.blocks[0]);
        }
        self.gaps.misses |= missed_before;
        Vec::new()
    }

    /// Takes the `carried` values to stay known. If some do not, it drops those and gives nothing.
    fn try_loop(
        &mut self,
        frame: &mut Frame<'a>,
        inst: &'a Inst,
        args: &[Known],
        carried: &mut [Option<Vec<Value>>],
    ) -> Option<Vec<Known>> {
        let (body, bounds) = (&inst.blocks[0], &args[..args.len() - inst.results.len()]);
        let op = if inst.is_team() { Op::counted(false) } else { inst.op.without_checkpoints() };
        let (bit, outer) = (1 << self.loops.min(63), args.iter().fold(0, |all, arg| all | arg.varies));
        let initial: Vec<Value> = carried.iter().flatten().flatten().copied().collect();
        let types: Vec<Ty> = initial.iter().map(|&value| self.b.ty(value)).collect();
        let state: Vec<Value> = types.iter().map(|&ty| self.b.values.add(ty, None)).collect();
        let index = bounds.first().map(|_| self.b.values.add(frame.values.ty(body.params[0]), None));
        let may_be_own = args.iter().any(Known::is_perhaps_own);
        let (touches, exits, team) = (self.touches, self.exits, self.team);
        self.b.open();
        self.loops += 1;
        if index.is_some() {
            frame.known.insert(body.params[0], Known { value: index, varies: bit, ..Known::default() });
            if inst.is_team() {
                self.team = [frame.known[&body.params[0]], bounds[1]];
            }
        }
        // What is carried may depend on any loop around this one.
        let (mut values, all) = (state.iter().copied(), bit | (bit - 1));
        for ((&old, own), first) in inst.carried().iter().zip(&*carried).zip(&args[bounds.len()..]) {
            let guess = Known { root: first.root.filter(|_| self.is_of_request), ..Known::default() };
            frame
                .known
                .insert(old, if own.is_some() { self.unpack(&mut values, all, may_be_own) } else { guess });
        }
        let (rims, ends) = (self.rims.len(), Vec::from_iter(bounds.iter().filter_map(|bound| bound.value)));
        self.rims.extend(index.zip(ends.try_into().ok()).map(|(index, bounds)| Rim {
            index,
            bounds,
            width: 1,
        }));
        let yields = self.block(frame, body);
        let width = self.rims.drain(rims..).next().map_or(1, |rim| rim.width as i64);
        let (again, next) = yields.split_at(inst.carried_start().2);
        let mut packed: Vec<Value> = again.iter().filter_map(|test| test.value).collect();
        // An exit bears on the next iteration too, and may be all that ends an uncounted loop.
        let mut holds =
            packed.len() == again.len() && (self.exits == exits || (exits > 0 && index.is_some()));
        for ((own, &next), &old) in
            carried.iter_mut().zip(next).zip(inst.carried()).filter(|((own, _), _)| own.is_some())
        {
            match self.pack(next, frame.values.ty(old)).filter(|_| may_be_own || !next.is_perhaps_own()) {
                Some(values) => packed.extend(values),
                None => (*own, holds) = (None, false),
            }
        }
        let block = self.close(index.into_iter().chain(state).collect(), packed);
        (self.loops, self.team) = (self.loops - 1, team);
        let is_regular = self.irregular & bit == 0 && self.loops < 63;
        self.irregular &= if self.loops < 63 { !bit } else { !0 };
        if !holds {
            return None;
        }
        if self.touches > touches {
            self.irregular |= (bit - 1) & bounds.iter().chain(again).fold(0, |all, bound| all | bound.varies);
        }
        let bounds: Vec<Value> = bounds.iter().filter_map(|bound| bound.value).collect();
        if let (&[low, high], true) =
            (&bounds[..], is_regular && self.touches > touches && self.sink.wants_only_bounds())
        {
            let (runs, ends) =
                (self.b.compare(Comparison::Lt, low, high), [0, 2].map(|end| self.b.int(Ty::INT, end)));
            let count = self.b.select(runs, ends[1], ends[0]);
            self.b.count(ends[0], count, false, |b, end| {
                let mut length = b.int(b.ty(low), width);
                if width > 1 {
                    let ([first, end], rim) =
                        ([low, high].map(|bound| b.convert(bound, Ty::SIZE)), b.int(Ty::SIZE, width));
                    let all = b.sub(end, first);
                    let (is_short, all) = (b.compare(Comparison::Lt, all, rim), b.convert(all, b.ty(low)));
                    length = b.select(is_short, all, length);
                }
                let (is_last, last) = (b.convert(end, Ty::BOOL), b.sub(high, length));
                let from = b.select(is_last, last, low);
                let to = b.add(from, length);
                b.inst(op, &[&[from, to], &initial[..]].concat(), &types, vec![block]);
            });
            return Some(Vec::new());
        }
        let mut results = self.b.inst(op, &[bounds, initial].concat(), &types, vec![block]).into_iter();
        let varies = (bit - 1) & yields.iter().fold(outer, |all, own| all | own.varies);
        Some(
            carried
                .iter()
                .map(|own| {
                    if own.is_some() {
                        self.unpack(&mut results, varies, may_be_own)
                    } else {
                        Known::default()
                    }
                })
                .collect(),
        )
    }
}
