//! A loop with checkpoints runs once and keeps only those. Its mirror then takes one segment of steps at a time, as the
//! runtime's schedule says (`checkpoints.h`): it goes back to a checkpoint, runs on to the segment, tapes that, and
//! reverses it.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::rerun::{fresh_copy, takes_blocks};
use super::touches::Touches;
use crate::editing::{add_like, build_block, move_block};
use crate::sweeps::Mirrors;

/// What the mirror needs of the loop.
pub(super) struct Steps {
    /// With no blocks.
    repeat: Inst,
    /// It has no checks that must run only once.
    pub body: Block,
    /// For each carried value that a residual depends on: the local by way of which it gets into a checkpoint.
    cells: Vec<Option<Value>>,
}

/// The taped run of one segment, and its mirror, for the planner.
pub(super) struct Segment {
    pub forward: Block,
    pub reverse: Block,
    /// What leads up to them.
    advance: Block,
    mark: Value,
}

fn notes(b: &mut Builder, op: NoteOp, args: &[Value], ty: Ty) -> Value {
    b.value(Op::Notes(op), args, ty)
}

impl Steps {
    /// `body` is that of `repeat` as it will run again. Returns the new locals too.
    pub fn new(
        module: &Module,
        values: &mut Values,
        repeat: &Inst,
        body: Block,
        needed: &FxHashSet<Value>,
    ) -> (Steps, Vec<Inst>) {
        let cell = |&carried: &Value| {
            let name = values.name(carried).map(|name| format!("kept_{name}").into());
            needed.contains(&carried).then(|| values.add(values.ty(carried).pointer(), name))
        };
        let cells: Vec<Option<Value>> = body.params[repeat.carried_start().1..].iter().map(cell).collect();
        let local = |&cell: &Value| {
            module.inst(Op::Local { zeroed: true }, Vec::new(), vec![cell], repeat.pos.clone())
        };
        let locals = cells.iter().flatten().map(local).collect();
        (Steps { repeat: Inst { blocks: Vec::new(), ..repeat.clone() }, body, cells }, locals)
    }

    /// What takes the loop's place in the forward sweep. `body` is a copy for it.
    pub fn first_run(
        &self,
        module: &Module,
        values: &mut Values,
        body: Block,
        noted: &FxHashSet<InstId>,
    ) -> Vec<Inst> {
        let mut repeat = self.repeat.clone();
        let block = build_block(module, values, Vec::new(), |b| {
            b.pos = repeat.pos.clone();
            let count = match repeat.op {
                Op::For { .. } => b.iteration_count(repeat.args[0], repeat.args[1]),
                _ => b.int(Ty::LONG, -1),
            };
            let count = b.convert(count, Ty::LONG);
            b.effect(Op::Notes(NoteOp::Start), &[count]);
            let [step, steps] = ["step", "steps"].map(|name| b.values.add(Ty::LONG, Some(name.into())));
            let params = [&body.params[..], &[step]].concat();
            b.open();
            let mut yields = self.noting(b, body, step, noted);
            yields.push(b.with_number(BinaryOp::Add, step, 1));
            repeat.blocks.push(b.close(params, yields));
            repeat.args.push(b.int(Ty::LONG, 0));
            repeat.results.push(steps);
            b.place(Inst { op: repeat.op.without_checkpoints(), ..repeat });
            b.effect(Op::Notes(NoteOp::Stop), &[steps]);
            Vec::new()
        });
        block.insts
    }

    /// Builds one step that stores no residual, and notes what it touches.
    fn noting(&self, b: &mut Builder, body: Block, step: Value, noted: &FxHashSet<InstId>) -> Vec<Value> {
        let (touches, begins) =
            (Touches::find(b.module, &b.values, &body, noted), notes(b, NoteOp::Begins, &[step], Ty::BOOL));
        b.when(begins, |b| {
            for (&carried, cell) in body.params[self.repeat.carried_start().1..].iter().zip(&self.cells) {
                let Some(cell) = *cell else { continue };
                b.store(cell, carried);
                b.effect(Op::Notes(NoteOp::Touch), &[cell]);
            }
        });
        let mark = takes_blocks(&body).then(|| b.value(Op::Mark, &[], Ty::VOID.pointer()));
        let module = b.module;
        let yields = move_block(b, body, &mut |b, inst| {
            touches.announce(b, inst);
            inst.id = module.new_inst_id();
        });
        mark.into_iter().for_each(|mark| b.effect(Op::Release, &[mark]));
        yields
    }

    /// A counted loop over some of the steps, whose body `fill` builds from this one. Returns its id and its results.
    fn over(
        &self,
        b: &mut Builder,
        body: Block,
        args: Vec<Value>,
        fill: impl FnOnce(&mut Builder, Block, Value) -> Vec<Value>,
    ) -> (InstId, Vec<Value>) {
        let (repeat, step) = (&self.repeat, b.values.add(Ty::LONG, Some("step".into())));
        let (_, own_params, own_yields) = repeat.carried_start();
        let carried = body.params[own_params..].to_vec();
        b.open();
        if let Op::For { descending, .. } = repeat.op {
            let [low, high] = [0, 1].map(|bound| b.convert(repeat.args[bound], Ty::LONG));
            let further = b.with_number(BinaryOp::Add, step, i64::from(descending));
            let index =
                if descending { b.wrapping(BinaryOp::Sub, high, further) } else { b.add(low, further) };
            b.place(b.module.inst(Op::Convert, vec![index], vec![body.params[0]], repeat.pos.clone()));
        }
        let yields = fill(b, body, step).split_off(own_yields);
        let results: Vec<Value> = carried.iter().map(|&own| add_like(&mut b.values, own)).collect();
        let made = b.module.inst(Op::counted(false), args, results.clone(), repeat.pos.clone());
        let (id, blocks) = (made.id, vec![b.close([vec![step], carried].concat(), yields)]);
        b.place(Inst { blocks, ..made });
        (id, results)
    }

    /// Makes the mirror a loop over segments, with no body yet.
    pub fn segment(
        self,
        module: &Module,
        values: &mut Values,
        mirrors: &mut Mirrors,
        mirror: &mut Inst,
        [noted, left_out]: [&FxHashSet<InstId>; 2],
    ) -> Segment {
        let (copy, mut state) = (fresh_copy(values, &self.body, left_out, &[]), Vec::new());
        let mut mark = None;
        let advance = build_block(module, values, Vec::new(), |b| {
            b.pos = mirror.pos.clone();
            mark = Some(b.value(Op::Mark, &[], Ty::VOID.pointer()));
            let [start, first, end] =
                [(NoteOp::Rewind, "start"), (NoteOp::First, "first"), (NoteOp::End, "end")].map(
                    |(op, name)| {
                        let step = notes(b, op, &[], Ty::LONG);
                        b.values.suggest_name(step, Some(name.into()));
                        step
                    },
                );
            let carried = copy.params[self.repeat.carried_start().1..].iter().zip(&self.cells);
            let kept = carried.map(|(&own, cell)| match *cell {
                Some(cell) => b.load(cell),
                None => b.undefined(b.ty(own)),
            });
            let args = [start, first].into_iter().chain(kept).collect();
            let (_, results) = self.over(b, copy, args, |b, body, step| self.noting(b, body, step, noted));
            state = [vec![first, end], results].concat();
            Vec::new()
        });
        let mut taped = None;
        let forward = build_block(module, values, Vec::new(), |b| {
            let place = |b: &mut Builder, body, _| move_block(b, body, &mut |_, _| {});
            taped = Some(self.over(b, self.body.clone(), state.clone(), place).0);
            Vec::new()
        });

        let [adjoints, totals] =
            [(); 2].map(|()| Vec::from_iter(mirror.results.iter().map(|&own| add_like(values, own))));
        let mut inner = module.inst(
            Op::counted(true),
            [&state[..2], &adjoints].concat(),
            totals.clone(),
            mirror.pos.clone(),
        );
        inner.blocks = std::mem::take(&mut mirror.blocks);
        inner.blocks[0].params[0] = values.add(Ty::LONG, Some("step".into()));
        mirrors.regions.remove(&mirror.id);
        mirrors.regions.extend(taped.map(|taped| (inner.id, taped)));
        mirror.op = Op::LOOP;
        mirror.args.drain(..2);
        mirror.blocks.push(Block { params: adjoints, ..Block::default() });
        let reverse = Block { params: Vec::new(), insts: vec![inner], yields: totals };
        Segment { forward, reverse, advance, mark: mark.expect("it has been built") }
    }
}

impl Segment {
    pub fn join(self, module: &Module, values: &mut Values, mirror: &mut Inst) {
        let Segment { forward, reverse, advance, mark } = self;
        let params = std::mem::take(&mut mirror.blocks[0].params);
        mirror.blocks[0] = build_block(module, values, params, |b| {
            b.pos = mirror.pos.clone();
            advance.insts.into_iter().chain(forward.insts).for_each(|inst| b.place(inst));
            b.effect(Op::Notes(NoteOp::Taped), &[]);
            reverse.insts.into_iter().for_each(|inst| b.place(inst));
            let again = notes(b, NoteOp::Finish, &[], Ty::BOOL);
            b.effect(Op::Release, &[mark]);
            [vec![again], reverse.yields].concat()
        });
    }
}
