//! Transposes a linearised function. The linear instructions are taken out, which leaves the forward sweep. In
//! mirror image, and with each one's inputs and outputs exchanged, they are the reverse sweep.
//!
//! It knows the few linear operations and nothing else: no slopes, no analysis, and no way to store but the stack.

mod linearity;
mod residuals;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::editing::{add_like, build_block, take_at};
use crate::linearised::LinearPart;
use crate::sweeps::{Mirrors, Sweeps};
use linearity::Linearity;

pub(crate) fn transpose(
    module: &Module,
    mut forward: Function,
    linear: &LinearPart,
    is_joined: bool,
) -> Sweeps {
    let (linearity, mut mirrors) = (Linearity::of(&forward.body, linear), Mirrors::default());
    let Function { body, values, .. } = &mut forward;
    let outputs = take_at(&mut body.yields, |position| linear.results.contains(&position));
    let inputs: Vec<Value> = body.params.extract_if(.., |&mut param| linearity.is_tangent(param)).collect();
    let seeds: Vec<Value> =
        outputs.iter().map(|&output| values.add(values.ty(output), Some("d_result".into()))).collect();

    let reverse = build_block(module, values, [&seeds[..], &linear.passed_again].concat(), |b| {
        let mut transposer = Transposer {
            b,
            linear,
            linearity: &linearity,
            mirrors: &mut mirrors,
            adjoints: FxHashMap::default(),
        };
        transposer.add_all(&outputs, &seeds);
        transposer.block(body);
        transposer.take_all(&inputs)
    });
    let mut sweeps = Sweeps { forward, reverse, is_joined, mirrors, popped: FxHashMap::default() };
    residuals::pass_on_stack(module, &mut sweeps);
    sweeps
}

struct Transposer<'t, 'm> {
    b: &'t mut Builder<'m>,
    linear: &'t LinearPart,
    linearity: &'t Linearity,
    mirrors: &'t mut Mirrors,
    /// For each tangent, the sum so far. Nothing has been added to one that is absent.
    adjoints: FxHashMap<Value, Value>,
}

impl Transposer<'_, '_> {
    /// Builds the mirror of a block in the open one, and leaves the block without its linear instructions.
    fn block(&mut self, block: &mut Block) {
        for mut inst in std::mem::take(&mut block.insts).into_iter().rev() {
            self.b.pos = inst.pos.clone();
            if let Some(last) = self.b.insts_at(self.b.depth()).last().filter(|_| !inst.op.is_pure()) {
                self.mirrors.reached_after.insert(inst.id, last.id);
            }
            let stays = match inst.op {
                _ if !self.linearity.is_linear(&inst) => true,
                Op::Guard => self.guard(&mut inst),
                Op::If | Op::For { .. } | Op::Loop { .. } | Op::Team => self.region(&mut inst),
                Op::Call(_) => self.call(&mut inst),
                Op::GivenTranspose => self.given(&mut inst),
                op if op.is_pure() => self.arithmetic(&inst),
                _ => self.access(&inst),
            };
            block.insts.extend(stays.then_some(inst));
        }
        block.insts.reverse();
    }

    fn arithmetic(&mut self, inst: &Inst) -> bool {
        let Some(adjoint) = self.take(inst.result()) else { return false };
        let (args, ty) = (&inst.args, self.b.ty(adjoint));
        for (position, &tangent) in
            args.iter().enumerate().filter(|&(_, &arg)| self.linearity.is_tangent(arg))
        {
            let b = &mut *self.b;
            let amount = match (inst.op, position) {
                (Op::Binary(BinaryOp::Add), _) | (Op::Binary(BinaryOp::Sub), 0) => adjoint,
                (Op::Binary(BinaryOp::Sub) | Op::Negate, _) => b.negate(adjoint),
                (Op::Convert, _) => b.convert(adjoint, b.ty(tangent)),
                (Op::Binary(BinaryOp::Mul) | Op::Chain, 0) => b.value(inst.op, &[adjoint, args[1]], ty),
                (Op::Select, 1 | 2) => {
                    let zero = b.number(ty, 0);
                    let [then, otherwise] = if position == 1 { [adjoint, zero] } else { [zero, adjoint] };
                    b.select(args[0], then, otherwise)
                }
                (op, _) => unreachable!("{op:?} is not linear in its argument {position}"),
            };
            self.add(tangent, amount);
        }
        false
    }

    /// A load becomes an addition to memory. A store takes what has been added there, and clears it.
    fn access(&mut self, inst: &Inst) -> bool {
        let (address, transposed) = (inst.args[0], self.linear.accesses[&inst.id]);
        if inst.op == Op::Load {
            if let Some(adjoint) = self.take(inst.result()) {
                self.b.effect(transposed, &[address, adjoint]);
            }
        } else {
            let adjoint = self.b.value(transposed, &[address], self.b.ty(address).pointee());
            (transposed == Op::Load).then(|| self.b.zero_part(address));
            self.add(inst.args[1], adjoint);
        }
        false
    }

    fn given(&mut self, inst: &mut Inst) -> bool {
        let (seeds, mut block) = (self.take_all(&inst.results), inst.blocks.remove(0));
        let params = std::mem::take(&mut block.params);
        block.replace_uses(&|value| {
            params.iter().position(|&param| param == value).map_or(value, |at| seeds[at])
        });
        block.insts.into_iter().for_each(|inner| self.b.place(inner));
        self.add_all(&inst.args, &block.yields);
        false
    }

    fn call(&mut self, inst: &mut Inst) -> bool {
        let call = &self.linear.calls[&inst.id];
        let inputs = take_at(&mut inst.args, |position| call.tangents.contains(&position));
        let outputs: Vec<Value> =
            inst.results.extract_if(.., |&mut result| self.linearity.is_tangent(result)).collect();
        let args = [self.take_all(&outputs), call.passed_again.clone()].concat();
        let types: Vec<Ty> = inputs.iter().map(|&input| self.b.ty(input)).collect();
        let amounts = self.b.inst(Op::Call(call.pullback), &args, &types, Vec::new());
        self.add_all(&inputs, &amounts);
        true
    }

    /// Its destructor runs only if an exception passes, and then no reverse sweep does.
    fn guard(&mut self, inst: &mut Inst) -> bool {
        let outer = std::mem::take(&mut self.adjoints);
        self.b.open();
        self.block(&mut inst.blocks[0]);
        self.b.close(Vec::new(), Vec::new());
        self.adjoints = outer;
        true
    }

    /// The adjoints of the tangents that a branch or a loop uses from outside are passed through its mirror.
    fn region(&mut self, inst: &mut Inst) -> bool {
        let (args_start, params_start, yields_start) = inst.carried_start();
        let is_joined: Vec<bool> =
            inst.results.iter().map(|&result| self.linearity.is_tangent(result)).collect();
        let take = |values: &mut Vec<Value>, start: usize| {
            take_at(values, |at| at >= start && is_joined[at - start])
        };
        let free = self.linearity.free_tangents(inst);
        let with_free = |tangents: Vec<Value>| [free, &tangents].concat();
        let (initial, results) =
            (with_free(take(&mut inst.args, args_start)), with_free(take(&mut inst.results, 0)));
        let ends = |block: &mut Block| {
            [take(&mut block.params, params_start), take(&mut block.yields, yields_start)]
        };
        let ends: Vec<[Vec<Value>; 2]> =
            inst.blocks.iter_mut().map(ends).map(|ends| ends.map(with_free)).collect();

        let (mut mirror, index) = self.mirrors.of(self.b.module, &mut self.b.values, inst);
        let amounts = self.take_all(&results);
        for (block, [entering, leaving]) in inst.blocks.iter_mut().zip(&ends) {
            let carried = if mirror.op.is_loop() { self.declare(entering) } else { Vec::new() };
            self.b.open_for(mirror.op);
            self.add_all(leaving, if mirror.op.is_loop() { &carried } else { &amounts });
            self.block(block);
            let yields = self.take_all(entering);
            mirror.blocks.push(self.b.close([index.clone(), carried].concat(), yields));
        }
        mirror.args.extend(amounts.into_iter().filter(|_| inst.op.is_loop()));
        mirror.results = self.declare(&ends[0][0]);
        let (id, totals) = (mirror.id, mirror.results.clone());
        self.b.place(mirror);
        self.add_all(&initial, &totals);

        let is_spent = inst.op == Op::If
            && inst.results.is_empty()
            && inst.blocks.iter().all(|arm| arm.insts.is_empty());
        is_spent.then(|| self.mirrors.regions.remove(&id));
        !is_spent
    }

    fn add(&mut self, tangent: Value, amount: Value) {
        if self.linearity.is_tangent(tangent) && self.b.values.as_float(amount) != Some(0.0) {
            let sum = self.adjoints.get(&tangent).map_or(amount, |&sum| self.b.add(sum, amount));
            self.adjoints.insert(tangent, sum);
        }
    }

    fn add_all(&mut self, tangents: &[Value], amounts: &[Value]) {
        tangents.iter().zip(amounts).for_each(|(&tangent, &amount)| self.add(tangent, amount));
    }

    /// The finished adjoint, which has the tangent's name.
    fn take(&mut self, tangent: Value) -> Option<Value> {
        let adjoint = self.adjoints.remove(&tangent)?;
        self.b.values.suggest_name(adjoint, self.b.values.name(tangent).cloned());
        Some(adjoint)
    }

    fn take_all(&mut self, tangents: &[Value]) -> Vec<Value> {
        tangents
            .iter()
            .map(|&tangent| self.take(tangent).unwrap_or_else(|| self.b.number(self.b.ty(tangent), 0)))
            .collect()
    }

    /// New parameters or results for the adjoints of these.
    fn declare(&mut self, tangents: &[Value]) -> Vec<Value> {
        let values = &mut self.b.values;
        tangents.iter().map(|&tangent| add_like(values, tangent)).collect()
    }
}
