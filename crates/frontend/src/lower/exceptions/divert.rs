//! Puts what follows each possible throw under a test that there was none, and runs the destructors that it passes.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Tries;
use super::catchers::{Catcher, Catchers};

/// `throwing` has the functions that an exception may leave.
pub(super) fn all(
    module: &mut Module,
    functions: &mut Functions,
    tries: &Tries,
    throwing: &FxHashSet<FuncId>,
) {
    let with_tries: Vec<FuncId> =
        functions.keys().filter(|&id| functions[id].body.any(|inst| tries.contains_key(&inst.id))).collect();
    let mut catchers = Catchers::new(module, functions);
    for id in with_tries {
        let mut function = catchers.functions[id].clone();
        let mut diverter = Diverter::new(&mut catchers, &mut function.values, throwing);
        diverter.resolve(&mut function.body, tries);
        diverter.declare_locals(&mut function.body);
        catchers.functions[id] = function;
    }
    while let Some((original, copy)) = catchers.pending.pop() {
        let origin = catchers.functions[copy].origin;
        let mut function = Function { origin, ..catchers.functions[original].clone() };
        catchers.module.renumber(&mut function.body);
        let exception = function.values.add(Ty::LONG.pointer(), Some("exception".into()));
        function.body.params.push(exception);
        let mut diverter = Diverter::new(&mut catchers, &mut function.values, throwing);
        diverter.divert(&mut function.body, exception);
        diverter.declare_locals(&mut function.body);
        catchers.functions[copy] = function;
    }
}

struct Diverter<'a, 'b> {
    catchers: &'a mut Catchers<'b>,
    values: &'a mut Values,
    throwing: &'a FxHashSet<FuncId>,
    /// Those that it has added.
    locals: Vec<Inst>,
    pos: Pos,
}

/// An instruction, and whether there may be an exception after it.
type Step = (Inst, bool);

impl<'a, 'b> Diverter<'a, 'b> {
    fn new(catchers: &'a mut Catchers<'b>, values: &'a mut Values, throwing: &'a FxHashSet<FuncId>) -> Self {
        Diverter { catchers, values, throwing, locals: Vec::new(), pos: Pos::default() }
    }

    fn declare_locals(&mut self, owner: &mut Block) {
        let end = owner.insts.partition_point(|inst| matches!(inst.op, Op::Local { .. }));
        owner.insts.splice(end..end, self.locals.drain(..));
    }

    /// The inner ones come first, as their handlers are under the outer ones.
    fn resolve(&mut self, block: &mut Block, tries: &Tries) {
        for mut inst in std::mem::take(&mut block.insts) {
            for nested in &mut inst.blocks {
                let outer = inst.op.owns_locals().then(|| std::mem::take(&mut self.locals));
                self.resolve(nested, tries);
                if let Some(outer) = outer {
                    self.declare_locals(nested);
                    self.locals = outer;
                }
            }
            let Some(found) = tries.get(&inst.id) else {
                block.insts.push(inst);
                continue;
            };
            let handlers = std::mem::take(&mut inst.blocks[1]);
            self.divert(&mut inst.blocks[0], found.exception);
            self.pos = inst.pos.clone();
            block.insts.push(inst);
            self.branch_on(found.exception, [handlers, Block::default()], &mut block.insts);
        }
    }

    fn inst(&mut self, op: Op, args: Vec<Value>, results: &[Ty]) -> Inst {
        let results = results.iter().map(|&ty| self.values.add(ty, None)).collect();
        self.catchers.module.inst(op, args, results, self.pos.clone())
    }

    /// The first block runs if what is at the address is not 0. Returns the results.
    fn branch_on(&mut self, address: Value, blocks: [Block; 2], out: &mut Vec<Inst>) -> Vec<Value> {
        let ty = self.values.ty(address).pointee();
        let (load, zero) = (self.inst(Op::Load, vec![address], &[ty]), self.values.intern(ty, Const::Int(0)));
        let test = self.inst(Op::Compare(Comparison::Ne), vec![load.result(), zero], &[Ty::BOOL]);
        let types: Vec<Ty> = blocks[1].yields.iter().map(|&value| self.values.ty(value)).collect();
        let branch = Inst { blocks: blocks.into(), ..self.inst(Op::If, vec![test.result()], &types) };
        let results = branch.results.clone();
        out.extend([load, test, branch]);
        results
    }

    /// Returns whether an exception may leave the block.
    fn divert(&mut self, block: &mut Block, exception: Value) -> bool {
        let mut steps = Vec::new();
        for inst in std::mem::take(&mut block.insts) {
            self.catch(inst, exception, &mut steps);
        }
        let throws = steps.iter().any(|&(_, throws)| throws);
        let flags = self.flag_guards(&steps);
        let rest = self.nest(&mut steps.into_iter(), std::mem::take(&mut block.yields), exception, &flags);
        (block.insts, block.yields) = (rest.insts, rest.yields);
        throws
    }

    fn catch(&mut self, mut inst: Inst, exception: Value, steps: &mut Vec<Step>) {
        self.pos = inst.pos.clone();
        let may_throw = match inst.op {
            // No exception leaves these.
            Op::Team | Op::Guard => false,
            Op::Call(callee) => self.throwing.contains(&callee),
            _ if inst.blocks.is_empty() => self.catchers.module.may_throw(&inst, self.values),
            _ => {
                let throws = inst.blocks.iter_mut().fold(false, |any, own| self.divert(own, exception) | any);
                // An uncounted loop has been told to end. The rest of a counted one must do nothing.
                if let (Op::For { .. }, true) = (inst.op, throws) {
                    let body = &mut inst.blocks[0];
                    let rest = Block { insts: std::mem::take(&mut body.insts), ..Block::default() };
                    self.branch_on(exception, [Block::default(), rest], &mut body.insts);
                }
                return steps.push((inst, throws));
            }
        };
        match may_throw.then(|| self.catchers.of(&inst, self.values)).flatten() {
            None => steps.push((inst, false)),
            Some(Catcher::Copy(copy)) => {
                inst.args.push(exception);
                steps.push((Inst { op: Op::Call(copy), ..inst }, true));
            }
            Some(Catcher::Compiled(op)) => {
                let take = self.inst(self.catchers.take(), Vec::new(), &[Ty::LONG]);
                let store = self.inst(Op::Store, vec![exception, take.result()], &[]);
                steps.extend([(Inst { op, ..inst }, false), (take, false), (store, true)]);
            }
        }
    }

    /// For each guard that an exception may pass: the address of a flag that says that its object lives.
    fn flag_guards(&mut self, steps: &[Step]) -> FxHashMap<Value, Value> {
        let (mut open, mut flags) = (Vec::new(), FxHashMap::default());
        for (inst, throws) in steps {
            match inst.op {
                Op::Guard => open.push(inst.result()),
                Op::Dismiss => open.retain(|&guard| guard != inst.args[0]),
                _ => {}
            }
            for guard in open.extract_if(.., |_| *throws) {
                let flag = self.inst(Op::Local { zeroed: false }, Vec::new(), &[Ty::BOOL.pointer()]);
                self.values.suggest_name(flag.result(), Some("lives".into()));
                flags.insert(guard, flag.result());
                self.locals.push(flag);
            }
        }
        flags
    }

    fn nest(
        &mut self,
        steps: &mut std::vec::IntoIter<Step>,
        mut yields: Vec<Value>,
        exception: Value,
        flags: &FxHashMap<Value, Value>,
    ) -> Block {
        let (mut insts, mut guards) = (Vec::new(), Vec::new());
        while let Some((mut inst, throws)) = steps.next() {
            self.pos = inst.pos.clone();
            let (guard, lives) = match inst.op {
                Op::Guard => (Some(inst.result()), 1),
                Op::Dismiss => (Some(inst.args[0]), 0),
                _ => (None, 0),
            };
            if let Some(&flag) = guard.and_then(|guard| flags.get(&guard)) {
                let lives = self.values.intern(Ty::BOOL, Const::Int(lives));
                insts.push(self.inst(Op::Store, vec![flag, lives], &[]));
                if inst.op == Op::Dismiss {
                    continue;
                }
                // It stays, for an exception that nothing here catches.
                let destructor = std::mem::take(&mut inst.blocks[0]);
                self.branch_on(flag, [destructor, Block::default()], &mut inst.blocks[0].insts);
                inst.args.push(flag);
                guards.push((inst.result(), self.copy_of(&inst.blocks[0])));
            }
            insts.push(inst);
            if throws && (steps.len() > 0 || !yields.is_empty()) {
                let rest = self.nest(steps, yields, exception, flags);
                // False ends a loop.
                let nothing = |&value: &Value| match self.values.ty(value) {
                    Ty::BOOL => self.values.intern(Ty::BOOL, Const::Int(0)),
                    ty => self.values.intern(ty, Const::Undefined),
                };
                let skipped = Block { yields: rest.yields.iter().map(nothing).collect(), ..Block::default() };
                yields = self.branch_on(exception, [skipped, rest], &mut insts);
            }
        }
        for (guard, destructor) in guards.into_iter().rev() {
            insts.push(self.inst(Op::Dismiss, vec![guard], &[]));
            insts.extend(destructor.insts);
        }
        Block { params: Vec::new(), insts, yields }
    }

    fn copy_of(&mut self, block: &Block) -> Block {
        let (mut copy, mut fresh) = (block.clone(), FxHashMap::default());
        block.for_each_definition(&mut |old| {
            _ = fresh.insert(old, self.values.add(self.values.ty(old), None))
        });
        copy.rename(&|value| fresh.get(&value).copied().unwrap_or(value));
        self.catchers.module.renumber(&mut copy);
        copy
    }
}
