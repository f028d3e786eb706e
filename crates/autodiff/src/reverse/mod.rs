//! The reverse sweep: the transpose of the forward sweep's linearisation, block by block in mirror image.
//!
//! It reads recorded values and shadow addresses, and writes only shadows. It is built twice: first to learn
//! which values of the forward sweep it needs, then, once `plan` has decided how to get each, for good.

mod describe;
mod layout;
mod parallel;
mod plan;
mod recall;
mod record;
mod rerun;
mod rules;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::entry::for_each_scalar;
use crate::sweep::{Slot, Sweep, derivative_name};
use crate::{Context, Generated};
use gradsmith_partials::{self as partials, Term};
use layout::Layout;
use plan::Plan;
use recall::Recall;

/// Returns the forward sweep with its recording, and the reverse sweep, which yields the adjoints of `wanted`.
/// `seeds` pairs old values with their adjoints.
pub(crate) fn add_reverse_sweep(
    sweep: &mut Sweep,
    forward: Block,
    seeds: &[(Value, Value)],
    wanted: &[Value],
    stores: &mut Vec<String>,
) -> (Block, Block) {
    let is_root = sweep.id == sweep.context.instances.root;
    reverse_block(sweep, (&sweep.map.old.body, forward), is_root, seeds, wanted, stores)
}

/// `follows_at_once` says that the reverse sweep comes directly after the block, whose values are then still in scope.
fn reverse_block<'a>(
    sweep: &mut Sweep<'a>,
    (old, mut forward): (&'a Block, Block),
    follows_at_once: bool,
    seeds: &[(Value, Value)],
    wanted: &[Value],
    stores: &mut Vec<String>,
) -> (Block, Block) {
    let given = passed_again(sweep.context, sweep.id, &forward.params, &sweep.b.values);
    let layout = Layout::new(&forward, follows_at_once, given, sweep.b.int(Ty::INT, 0));
    let (_, needed) = Reverser::new(sweep, Recall::new(&layout, None), None).run(old, seeds, wanted);
    let plan = Plan::new(&layout, &mut sweep.b, &sweep.loads, needed);
    stores.extend(describe::describe(&plan, &layout, &sweep.b, &sweep.map.old.name));
    let (back, _) =
        Reverser::new(sweep, Recall::new(&layout, Some(&plan)), Some(stores)).run(old, seeds, wanted);
    record::insert_recording(&mut sweep.b, &mut forward, &layout, &plan);
    (forward, back)
}

/// Those arguments of a forward pass that its pullback takes too. A recursive function would otherwise store, on each
/// call, indices and pointers that its caller knows, and a kernel all its arguments in each thread.
pub(crate) fn passed_again(context: Context, id: FuncId, args: &[Value], values: &Values) -> Vec<Value> {
    let Generated { is_recursive, is_kernel, .. } = context.generated[id];
    args.iter().copied().filter(|&arg| is_kernel || (is_recursive && !values.ty(arg).is_float())).collect()
}

/// The wanted values that the blocks of a branch or loop use but do not define.
fn free_values(inst: &Inst, is_wanted: impl Fn(Value) -> bool) -> Vec<Value> {
    let (mut seen, mut free) = (FxHashSet::default(), Vec::new());
    for block in &inst.blocks {
        block.for_each_definition(&mut |value| _ = seen.insert(value));
        block.for_each_use(&mut |value| {
            free.extend((is_wanted(value) && seen.insert(value)).then_some(value))
        });
    }
    free
}

/// Adds each float of one shadow to the same float of another.
pub(crate) fn add_floats(b: &mut Builder, add: Op, to: Value, from: Value) {
    for_each_scalar(b, [to, from], Ty::is_float, |b, to, from| {
        let adjoint = b.load(from);
        b.effect(add, &[to, adjoint]);
    });
}

struct Reverser<'s, 'a> {
    sweep: &'s mut Sweep<'a>,
    recall: Recall<'s>,
    /// For each old value, the sum so far. None has been added to one that is absent.
    adjoints: FxHashMap<Value, Value>,
    /// None while we only find out what is needed.
    stores: Option<&'s mut Vec<String>>,
}

impl<'s, 'a> Reverser<'s, 'a> {
    fn new(sweep: &'s mut Sweep<'a>, recall: Recall<'s>, stores: Option<&'s mut Vec<String>>) -> Self {
        Reverser { sweep, recall, adjoints: FxHashMap::default(), stores }
    }

    fn run(mut self, block: &'a Block, seeds: &[(Value, Value)], wanted: &[Value]) -> (Block, Vec<Value>) {
        self.sweep.b.open();
        self.recall.enter(&mut self.sweep.b, 0, None);
        for &(result, seed) in seeds {
            self.add(result, seed);
        }
        self.insts(block);
        let yields = self.take_all(wanted);
        (self.sweep.b.close(Vec::new(), yields), self.recall.into_needed())
    }

    fn old(&self) -> &'a Values {
        &self.sweep.map.old.values
    }

    fn is_active(&self, old: Value) -> bool {
        self.old().ty(old).is_float() && self.sweep.context.facts.is_active(self.sweep.id, old)
    }

    /// A value of the forward sweep, as the reverse sweep has it.
    fn recalled(&mut self, new: Value) -> Value {
        self.recall.value(&mut self.sweep.b, new)
    }

    fn primal(&mut self, old: Value) -> Value {
        let new = self.sweep.get(old);
        self.recalled(new)
    }

    fn add(&mut self, old: Value, amount: Value) {
        if self.is_active(old) && self.sweep.b.values.as_float(amount) != Some(0.0) {
            let b = &mut self.sweep.b;
            let amount = b.convert(amount, self.sweep.map.old.values.ty(old));
            let sum = self.adjoints.get(&old).map_or(amount, |&sum| b.add(sum, amount));
            self.adjoints.insert(old, sum);
        }
    }

    /// The finished adjoint of a value.
    fn take(&mut self, old: Value) -> Option<Value> {
        let adjoint = self.adjoints.remove(&old)?;
        self.sweep.b.values.suggest_name(adjoint, derivative_name(self.sweep.map.old.values.name(old)));
        Some(adjoint)
    }

    fn take_all(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter()
            .map(|&value| {
                self.take(value)
                    .unwrap_or_else(|| self.sweep.b.number(self.sweep.map.old.values.ty(value), 0))
            })
            .collect()
    }

    fn add_all(&mut self, old: &[Value], amounts: &[Value]) {
        old.iter().zip(amounts).for_each(|(&value, &amount)| self.add(value, amount));
    }

    /// New parameters or results for the adjoints of these.
    fn declare(&mut self, old: &[Value]) -> Vec<Value> {
        let values = self.old();
        old.iter()
            .map(|&value| self.sweep.b.values.add(values.ty(value), derivative_name(values.name(value))))
            .collect()
    }

    fn insts(&mut self, block: &'a Block) {
        for inst in block.insts.iter().rev() {
            if !self.sweep.is_reversed(inst) {
                continue;
            }
            self.sweep.b.pos = inst.pos.clone();
            if let Some(&overwritten) = self.sweep.overwritten.get(&inst.id) {
                let [address, before] = overwritten.map(|value| self.recalled(value));
                let stored = self.sweep.get(inst.args[1]);
                self.recall.read_back(&mut self.sweep.b, stored, address, overwritten[1]);
                self.sweep.b.store(address, before);
                if self.sweep.context.facts.shadow_access(inst).is_none() {
                    continue;
                }
            }
            match inst.op {
                Op::Sync(_) | Op::Gpu(_) => self.parallel(inst),
                Op::If => self.branch(inst),
                Op::For { .. } | Op::Loop { .. } | Op::Team => self.repeat(inst),
                Op::Call(callee) => self.call(inst, callee),
                Op::Load => self.load(inst),
                Op::Store if self.old().ty(inst.args[1]).is_pointer() => self.clear_shadow(inst.args[0]),
                Op::Store => self.store(inst),
                Op::CopyBytes { .. } => self.union_copy(inst),
                Op::FillBytes => self.clear_shadow(inst.args[0]),
                Op::CallOriginal(callee) => self.call_with_rule(inst, callee),
                Op::Reallocate => self.reallocation(inst),
                Op::CallIndirect(_) | Op::CallVirtual(_) => {} // the forward sweep has stopped the program
                _ => self.arithmetic(inst),
            }
        }
    }

    fn arithmetic(&mut self, inst: &Inst) {
        let Some(adjoint) = self.take(inst.result()) else { return };
        let (args, result, ty) =
            (self.sweep.get_all(&inst.args), self.sweep.get(inst.result()), self.old().ty(inst.result()));
        let constants: Vec<Option<f64>> = inst.args.iter().map(|&arg| self.old().as_float(arg)).collect();
        let is_square = inst.op == Op::Binary(BinaryOp::Mul) && inst.args[0] == inst.args[1];
        let adjoint = if is_square { self.sweep.b.with_number(BinaryOp::Mul, adjoint, 2) } else { adjoint };
        for (index, &arg) in inst.args.iter().enumerate().skip(usize::from(is_square)) {
            if !self.is_active(arg) || partials::is_flat(inst.op, index) {
                continue;
            }
            let recall = &mut self.recall;
            let amount = partials::slope(inst.op, index, &constants).apply(
                &mut self.sweep.b,
                adjoint,
                ty,
                &mut |b, term| {
                    let known = match term {
                        Term::Arg(index) => args[*index],
                        Term::Result => result,
                        // The `cos(x)` that `sin(x)` needs has often been computed already.
                        Term::Apply(Op::Math(math), terms) if matches!(**terms, [Term::Arg(0)]) => {
                            recall.computed(*math, args[0], result)?
                        }
                        _ => return None,
                    };
                    Some(recall.value(b, known))
                },
            );
            self.add(arg, amount);
        }
    }

    fn slot(&mut self, inst: &Inst) -> Slot {
        let Slot { address, guard } = self.sweep.slots[&inst.id];
        Slot { address: self.recalled(address), guard: guard.map(|guard| self.recalled(guard)) }
    }

    fn load(&mut self, inst: &Inst) {
        let Some(adjoint) = self.take(inst.result()) else { return };
        let Slot { address, guard } = self.slot(inst);
        let add = self.sweep.context.facts.addition(inst);
        let accumulate = |b: &mut Builder| b.effect(add, &[address, adjoint]);
        match guard {
            Some(guard) => self.sweep.b.when(guard, accumulate),
            None => accumulate(&mut self.sweep.b),
        }
    }

    fn store(&mut self, inst: &Inst) {
        let read = match inst.op {
            Op::ATOMIC_ADD => Some(SyncOp::LoadAdjoint),
            _ => self.sweep.context.facts.is_written_by_many(inst).then_some(SyncOp::TakeAdjoint),
        };
        let (Slot { address, guard }, b) = (self.slot(inst), &mut self.sweep.b);
        let zero = b.number(b.ty(address).pointee(), 0);
        let take = |b: &mut Builder| {
            if let Some(read) = read {
                return vec![b.value(Op::Sync(read), &[address], b.ty(zero))];
            }
            let adjoint = b.load(address);
            b.store(address, zero);
            vec![adjoint]
        };
        let adjoint = match guard {
            Some(guard) => {
                let (then, otherwise) = (b.block(take), b.block(|_| vec![zero]));
                b.branch(guard, then, otherwise)
            }
            None => take(b),
        };
        self.add(inst.args[1], adjoint[0]);
    }

    fn clear_shadow(&mut self, address: Value) {
        let shadow = self.sweep.dual(address);
        let shadow = self.recalled(shadow);
        self.sweep.b.zero_part(shadow);
    }

    /// Words that hold a pointer are added up too. The reverse sweep clears them before it takes them for numbers.
    fn union_copy(&mut self, inst: &Inst) {
        let ty = self.sweep.context.facts.regrown(inst).expect("it is reversed");
        let shadows = [inst.args[0], inst.args[1]].map(|address| {
            let shadow = self.sweep.dual(address);
            self.recalled(shadow)
        });
        let add = self.sweep.context.facts.addition(inst);
        let (bytes, b) = (self.old().as_int(inst.args[2]).expect("a union has a size"), &mut self.sweep.b);
        for offset in (0..bytes).step_by(b.types().size(ty) as usize) {
            let [to, from] = shadows.map(|shadow| {
                let word = b.view(shadow, offset, Ty::CHAR);
                b.convert(word, ty.pointer())
            });
            let adjoint = b.load(to);
            b.zero_part(to);
            b.effect(add, &[from, adjoint]);
        }
    }

    fn reallocation(&mut self, inst: &Inst) {
        let element = self.sweep.context.facts.regrown(inst).expect("it is reversed");
        let blocks = [inst.args[0], inst.result()].map(|block| {
            let shadow = self.sweep.dual(block);
            self.recalled(shadow)
        });
        let b = &mut self.sweep.b;
        let [old_size, new_size] = blocks.map(|block| b.value(Op::BlockSize, &[block], Ty::SIZE));
        let grew = b.compare(Comparison::Lt, old_size, new_size);
        let bytes = b.select(grew, old_size, new_size);
        let (zero, count) =
            (b.int(Ty::SIZE, 0), b.with_number(BinaryOp::Div, bytes, b.types().size(element) as i64));
        let firsts = blocks.map(|block| b.convert(block, element.pointer()));
        b.count(zero, count, false, |b, index| {
            let [old, new] = firsts.map(|first| b.index(first, index));
            add_floats(b, Op::Accumulate, old, new);
        });
    }

    fn call(&mut self, inst: &Inst, callee: FuncId) {
        let context = self.sweep.context;
        let target = &context.instances.functions[callee];
        let active = |inner: &[Value], outer: &[Value]| -> Vec<Value> {
            let is_active =
                |value: Value| target.values.ty(value).is_float() && context.facts.is_active(callee, value);
            inner.iter().zip(outer).filter(|(inner, _)| is_active(**inner)).map(|(_, &outer)| outer).collect()
        };
        let mut seeds = self.take_all(&active(&target.body.yields, &inst.results));
        let args = self.sweep.arguments[&inst.id].clone();
        let again = passed_again(context, callee, &args, &self.sweep.b.values);
        seeds.extend(again.into_iter().map(|arg| self.recalled(arg)));
        let passed = active(&target.body.params, &inst.args);
        let types: Vec<Ty> = passed.iter().map(|&arg| self.old().ty(arg)).collect();
        let pullback = context.generated[callee].pullback.expect("it is reversed");
        let amounts = self.sweep.b.inst(Op::Call(pullback), &seeds, &types, Vec::new());
        self.add_all(&passed, &amounts);
    }

    /// The active floats that the blocks of a branch or loop use but do not define.
    fn free_floats(&self, inst: &Inst) -> Vec<Value> {
        free_values(inst, |value| self.is_active(value))
    }

    /// Builds the mirror of a block. `entering` has adjoints to start from, and those of `leaving` are yielded.
    fn mirror(
        &mut self,
        op: Op,
        block: &'a Block,
        index: Option<Value>,
        entering: (&[Value], &[Value]),
        leaving: &[Value],
    ) -> Block {
        self.sweep.b.open_for(op);
        self.recall.enter(&mut self.sweep.b, self.sweep.block_numbers[&std::ptr::from_ref(block)], index);
        self.add_all(entering.0, entering.1);
        self.insts(block);
        let yields = self.take_all(leaving);
        self.sweep.b.close(Vec::new(), yields)
    }

    fn branch(&mut self, inst: &'a Inst) {
        let (condition, free) = (self.primal(inst.args[0]), self.free_floats(inst));
        let joined: Vec<usize> =
            (0..inst.results.len()).filter(|&index| self.is_active(inst.results[index])).collect();
        let pick = |values: &[Value]| -> Vec<Value> { joined.iter().map(|&index| values[index]).collect() };
        let amounts = self.take_all(&[free.clone(), pick(&inst.results)].concat());
        let blocks = inst
            .blocks
            .iter()
            .map(|arm| {
                self.mirror(Op::If, arm, None, (&[free.clone(), pick(&arm.yields)].concat(), &amounts), &free)
            })
            .collect();
        let results = self.declare(&free);
        self.add_all(&free, &results);
        self.sweep.b.append(Inst {
            id: self.sweep.b.module.new_inst_id(),
            op: Op::If,
            args: vec![condition],
            results,
            blocks,
            pos: inst.pos.clone(),
        });
    }

    fn repeat(&mut self, inst: &'a Inst) {
        let (mut args, op) = match inst.op {
            Op::For { descending, .. } => {
                (vec![self.primal(inst.args[0]), self.primal(inst.args[1])], Op::counted(!descending))
            }
            Op::Team => (vec![self.primal(inst.args[0])], Op::Team),
            _ => (
                vec![self.sweep.b.int(Ty::LONG, 0), self.recalled(self.sweep.counts[&inst.id])],
                Op::counted(false),
            ),
        };
        let (body, free) = (&inst.blocks[0], self.free_floats(inst));
        let carried: Vec<usize> =
            (0..inst.results.len()).filter(|&index| self.is_active(inst.carried()[index])).collect();
        let with_free = |values: &[Value]| -> Vec<Value> {
            free.iter().copied().chain(carried.iter().map(|&index| values[index])).collect()
        };
        args.extend(self.take_all(&with_free(&inst.results)));

        let name = if matches!(inst.op, Op::Loop { .. }) {
            Some("iteration".into())
        } else {
            self.old().name(body.params[0]).cloned()
        };
        let index = self.sweep.b.values.add(self.sweep.b.ty(args[0]), name);
        let state = with_free(inst.carried());
        let params = self.declare(&state);
        let entering = (&with_free(inst.yielded(body))[..], &params[..]);
        let key = inst.id;
        let mut block = if self.sweep.replayed.contains(&key) || self.sweep.checkpoints.loops.contains(&key) {
            self.rerun(inst, index, entering, &state)
        } else {
            self.mirror(op, body, Some(index), entering, &state)
        };
        block.params = [vec![index], params].concat();
        let results = self.declare(&state);
        self.sweep.b.append(Inst {
            id: self.sweep.b.module.new_inst_id(),
            op,
            args,
            results: results.clone(),
            blocks: vec![block],
            pos: inst.pos.clone(),
        });
        self.add_all(&with_free(inst.initial()), &results);
    }
}
