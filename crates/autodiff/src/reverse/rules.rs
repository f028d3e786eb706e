//! The reverse sweep through a call that has a rule.

use gradsmith_ir::*;

use super::Reverser;
use crate::rules::{Ruled, Slope, call_rule, clear_floats};

impl Reverser<'_, '_> {
    pub(super) fn call_with_rule(&mut self, inst: &Inst, callee: DeclId) {
        let key = inst.id;
        let Some(ruled) = self.sweep.ruled.remove(&key) else { return };
        match &ruled {
            Ruled::Slopes(slopes) => self.apply_slopes(inst, slopes),
            Ruled::Pullback { .. } => self.call_pullback(inst, callee, &ruled),
        }
        self.sweep.ruled.insert(key, ruled);
    }

    fn apply_slopes(&mut self, inst: &Inst, slopes: &[Slope]) {
        let Some(adjoint) = self.take(inst.result()) else { return };
        for &Slope { argument, slope, shadow } in slopes {
            let (slope, shadow) = (self.recalled(slope), shadow.map(|shadow| self.recalled(shadow)));
            let (add, b) = (self.sweep.context.facts.addition(inst), &mut self.sweep.b);
            let amount = b.value(Op::Chain, &[adjoint, slope], b.ty(adjoint));
            match shadow {
                Some(shadow) => {
                    let amount = b.convert(amount, b.ty(shadow).pointee());
                    b.effect(add, &[shadow, amount]);
                }
                None => self.add(inst.args[argument], amount),
            }
        }
    }

    fn call_pullback(&mut self, inst: &Inst, callee: DeclId, ruled: &Ruled) {
        let Ruled::Pullback { rule, args, shadows, made, state, saved } = ruled else { return };
        let declarations = &self.sweep.b.module.declarations;
        let mut given: Vec<Value> = args.iter().map(|&arg| self.recalled(arg)).collect();
        let made = made.map(|shadow| self.recalled(shadow));
        let takes_seed = declarations[*rule].parameters.len() > 2 * args.len() + usize::from(state.is_some());
        if takes_seed {
            let seed = made.or_else(|| self.take(*inst.results.first()?));
            let result = &declarations[callee].result;
            let ty = if result.passing == Passing::Value { result.ty } else { result.ty.pointee() };
            given.push(seed.unwrap_or_else(|| self.zeroed(ty)));
        }
        let mut by_value = Vec::new();
        for ((&arg, shadow), &old) in args.iter().zip(shadows).zip(&inst.args[usize::from(made.is_some())..])
        {
            let adjoint = shadow
                .map(|shadow| self.recalled(shadow))
                .unwrap_or_else(|| self.zeroed(self.sweep.b.ty(arg)));
            by_value.extend(self.is_active(old).then_some((old, adjoint)));
            given.push(adjoint);
        }
        let state = state.map(|(block, destructor)| (self.recalled(block), destructor));
        given.extend(state.map(|(block, _)| block));
        let saved = saved.map(|list| self.recalled(list));
        let exchange =
            |b: &mut Builder| saved.map(|list| b.runtime("overlap::exchange", false, &[list], Ty::VOID));
        exchange(&mut self.sweep.b);
        call_rule(&mut self.sweep.b, *rule, &given);
        exchange(&mut self.sweep.b);
        if let Some((block, destructor)) = state {
            self.sweep.b.effect(Op::CallOriginal(destructor), &[block]);
        }
        made.into_iter().for_each(|shadow| clear_floats(&mut self.sweep.b, shadow));
        for (old, adjoint) in by_value {
            let amount = self.sweep.b.load(adjoint);
            self.add(old, amount);
        }
    }

    /// A local that is zero here.
    fn zeroed(&mut self, ty: Ty) -> Value {
        let b = &mut self.sweep.b;
        let address = b.local(ty, None);
        b.for_each_part(&[address], &mut |b, parts| b.zero_part(parts[0]));
        address
    }
}
