//! OpenMP's constructs. Each thread of a team works out its own share of a loop.

use gradsmith_ir::*;

use super::{Lowered, Lowerer};
use crate::tree::{Expr, LocalIndex, OpenMp, Stmt};

/// With a schedule that balances the load and no chunk size, each thread gets about this many chunks in turn.
const CHUNKS_PER_THREAD: i64 = 16;

impl<'a> Lowerer<'a> {
    pub(super) fn openmp(&mut self, construct: &'a OpenMp) -> Lowered<()> {
        let pos = self.b.pos.clone();
        match construct {
            OpenMp::Team { threads, condition, sums, body } => {
                let size = self.team_size(threads.as_ref(), condition.as_ref())?;
                self.team(size, sums, body)?
            }
            OpenMp::Share { count, index, chunk, is_balanced, body, last } => {
                // Where a thread's share starts says nothing of how the result moves with the count.
                let count = self.long(count)?;
                let count = self.b.value(Op::Detach, &[count], Ty::LONG);
                let chunk = chunk.as_ref().map(|chunk| self.long(chunk)).transpose()?;
                let has_last = match (chunk, is_balanced) {
                    (None, false) => self.share_blocks(count, *index, body)?,
                    _ => self.share_chunks(count, chunk, *index, body)?,
                };
                self.only_if(has_last, last)?
            }
            OpenMp::ByThread { number, body } => {
                let ([thread, threads], number) = (self.thread_and_team(), self.b.int(Ty::LONG, *number));
                let chosen = self.b.binary(BinaryOp::Rem, number, threads);
                let is_chosen = self.b.compare(Comparison::Eq, thread, chosen);
                self.only_if(is_chosen, body)?
            }
            OpenMp::Barrier => self.b.effect(Op::BARRIER, &[]),
            OpenMp::Critical { is_atomic, body } => {
                self.b.effect(Op::Sync(SyncOp::Lock { is_atomic: *is_atomic }), &[]);
                self.statements(std::slice::from_ref(body))?;
                self.b.pos = pos;
                self.b.effect(Op::Sync(SyncOp::Unlock), &[]);
            }
            OpenMp::AtomicAdd { place, amount, subtracts } => self.full_expression(|this| {
                let (amount, address) = (this.value(amount)?, this.value(place)?);
                let amount = this.b.convert(amount, this.b.ty(address).pointee());
                let amount = if *subtracts { this.b.negate(amount) } else { amount };
                this.b.effect(Op::ATOMIC_ADD, &[address, amount]);
                Ok(())
            })?,
            OpenMp::CopyArray { copy, first, length, identity } => {
                self.copy_array(*copy, first, length, identity)?
            }
            OpenMp::MergeArray { copy, original, total, part, merge } => {
                let [block, first, length] = self.array_copies[copy];
                let original = self.full_expression(|this| this.value(original))?;
                let (original, zero) = (self.b.decay(original), self.b.int(Ty::LONG, 0));
                let original = self.b.index(original, first);
                self.counted([zero, length], |this, index| {
                    let elements = [original, block].map(|array| this.b.index(array, index));
                    this.addresses.extend([*total, *part].into_iter().zip(elements));
                    this.statements(std::slice::from_ref(merge)).map(drop)
                })?
            }
        }
        Ok(())
    }

    /// `omp_get_thread_num` and `omp_get_num_threads`, where the team is at hand.
    pub(super) fn thread_query(&mut self, name: &str, ty: Ty) -> Option<Option<Value>> {
        let position = ["omp_get_thread_num", "omp_get_num_threads"].iter().position(|&own| own == name)?;
        Some(Some(self.b.convert(self.team?[position], ty)))
    }

    fn long(&mut self, expr: &'a Expr) -> Lowered<Value> {
        let value = self.full_expression(|this| this.value(expr))?;
        Ok(self.b.convert(value, Ty::LONG))
    }

    fn only_if(&mut self, condition: Value, body: &'a Stmt) -> Lowered<()> {
        self.b.open();
        self.statements(std::slice::from_ref(body))?;
        let then = self.b.close(Vec::new(), Vec::new());
        self.b.branch(condition, then, Block::default());
        Ok(())
    }

    fn counted(
        &mut self,
        bounds: [Value; 2],
        fill: impl FnOnce(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let (index, pos) = (self.b.values.add(self.b.ty(bounds[0]), None), self.b.pos.clone());
        self.b.open();
        fill(self, index)?;
        let body = self.b.close(vec![index], Vec::new());
        self.b.pos = pos;
        self.b.inst(Op::counted(false), &bounds, &[], vec![body]);
        Ok(())
    }

    fn team_size(&mut self, threads: Option<&'a Expr>, condition: Option<&'a Expr>) -> Lowered<Value> {
        let [any, one] = [0, 1].map(|number| self.b.int(Ty::LONG, number));
        let mut wanted = threads.map_or(Ok(any), |threads| self.long(threads))?;
        if let Some(condition) = condition {
            let condition = self.full_expression(|this| this.value(condition))?;
            let condition = self.b.convert(condition, Ty::BOOL);
            wanted = self.b.select(condition, wanted, one);
        }
        // What a derivative reports to is made for one thread.
        let wanted = if self.hooks.finish.is_some() { one } else { wanted };
        let size = self.b.value(Op::Sync(SyncOp::TeamSize), &[wanted], Ty::INT);
        self.b.values.suggest_name(size, Some("threads".into()));
        Ok(size)
    }

    fn team(&mut self, size: Value, sums: &'a [(Expr, LocalIndex)], body: &'a Stmt) -> Lowered<()> {
        let totals = sums.iter().map(|(total, _)| self.value(total)).collect::<Lowered<Vec<Value>>>()?;
        let (mut args, pos) = (vec![size], self.b.pos.clone());
        let mut params = vec![self.b.values.add(Ty::INT, Some("thread".into()))];
        for &total in &totals {
            args.push(self.b.load(total));
            params.push(self.b.values.add(self.b.ty(total).pointee(), self.b.values.name(total).cloned()));
        }
        self.b.open_for(Op::Team);
        let outer = self.team.replace([params[0], size]);
        self.statements(std::slice::from_ref(body))?;
        self.team = outer;
        let mut yields = Vec::new();
        for (&(_, part), &before) in sums.iter().zip(&params[1..]) {
            let part = self.local(part)?;
            let part = self.b.load(part);
            yields.push(self.b.add(before, part));
        }
        let types: Vec<Ty> = yields.iter().map(|&sum| self.b.ty(sum)).collect();
        let block = self.b.close(params, yields);
        self.b.pos = pos;
        let results = self.b.inst(Op::Team, &args, &types, vec![block]);
        totals.into_iter().zip(results).for_each(|(total, sum)| self.b.store(total, sum));
        Ok(())
    }

    fn thread_and_team(&mut self) -> [Value; 2] {
        let ask =
            |b: &mut Builder| [SyncOp::Thread, SyncOp::Threads].map(|op| b.value(Op::Sync(op), &[], Ty::INT));
        self.team.unwrap_or_else(|| ask(&mut self.b)).map(|number| self.b.convert(number, Ty::LONG))
    }

    fn least(&mut self, one: Value, other: Value) -> Value {
        let is_less = self.b.compare(Comparison::Lt, one, other);
        self.b.select(is_less, one, other)
    }

    fn iterations(&mut self, bounds: [Value; 2], index: LocalIndex, body: &'a Stmt) -> Lowered<()> {
        let address = self.local(index)?;
        // In the counter's own width, so that an index stays a sum of multiples.
        let bounds = bounds.map(|bound| self.b.convert(bound, self.b.ty(address).pointee()));
        self.counted(bounds, |this, iteration| {
            this.b.values.suggest_name(iteration, Some("iteration".into()));
            this.b.store(address, iteration);
            this.whole_iteration(body)
        })
    }

    /// As GCC's and Clang's runtimes do it: the first threads have one iteration more. Returns whether this one has the
    /// last.
    fn share_blocks(&mut self, count: Value, index: LocalIndex, body: &'a Stmt) -> Lowered<Value> {
        let [thread, threads] = self.thread_and_team();
        let [each, spare] = [BinaryOp::Div, BinaryOp::Rem].map(|op| self.b.binary(op, count, threads));
        let next = self.b.with_number(BinaryOp::Add, thread, 1);
        let [first, end] = [(thread, "first"), (next, "end")].map(|(thread, name)| {
            let (evenly, further) = (self.b.mul(thread, each), self.least(thread, spare));
            let start = self.b.add(evenly, further);
            self.b.values.suggest_name(start, Some(name.into()));
            start
        });
        self.iterations([first, end], index, body)?;
        let (has_any, ends) =
            (self.b.compare(Comparison::Lt, first, end), self.b.compare(Comparison::Eq, end, count));
        Ok(self.b.binary(BinaryOp::And, has_any, ends))
    }

    /// The threads take chunks in turn, which is also one of the ways that a dynamic schedule may go.
    fn share_chunks(
        &mut self,
        count: Value,
        chunk: Option<Value>,
        index: LocalIndex,
        body: &'a Stmt,
    ) -> Lowered<Value> {
        let [thread, threads] = self.thread_and_team();
        let b = &mut self.b;
        let chunk = chunk.unwrap_or_else(|| {
            let parts = b.with_number(BinaryOp::Mul, threads, CHUNKS_PER_THREAD);
            let each = b.binary(BinaryOp::Div, count, parts);
            b.with_number(BinaryOp::Add, each, 1)
        });
        let rounded_up = |b: &mut Builder, total: Value, size: Value| {
            let slack = b.with_number(BinaryOp::Sub, size, 1);
            let total = b.add(total, slack);
            b.binary(BinaryOp::Div, total, size)
        };
        let chunks = rounded_up(b, count, chunk);
        let from_own = b.sub(chunks, thread);
        let bounds = [b.int(Ty::LONG, 0), rounded_up(b, from_own, threads)];
        self.counted(bounds, |this, round| {
            this.b.values.suggest_name(round, Some("chunk".into()));
            let earlier = this.b.mul(round, threads);
            let number = this.b.add(earlier, thread);
            let first = this.b.mul(number, chunk);
            let end = this.b.add(first, chunk);
            let end = this.least(end, count);
            this.iterations([first, end], index, body)
        })?;
        let last = self.b.with_number(BinaryOp::Sub, chunks, 1);
        let owner = self.b.binary(BinaryOp::Rem, last, threads);
        let (is_owner, has_any) =
            (self.b.compare(Comparison::Eq, owner, thread), self.b.convert(count, Ty::BOOL));
        Ok(self.b.binary(BinaryOp::And, is_owner, has_any))
    }

    fn copy_array(
        &mut self,
        copy: LocalIndex,
        first: &'a Expr,
        length: &'a Expr,
        identity: &'a Expr,
    ) -> Lowered<()> {
        let (first, length) = (self.long(first)?, self.long(length)?);
        let identity = self.full_expression(|this| this.value(identity))?;
        let ty = self.types[self.source.locals[copy].ty];
        let element = if ty.is_pointer() { ty.pointee() } else { self.b.types().element(ty) };
        let (block, identity) =
            (self.allocate(Allocator::Tape, element, length), self.b.convert(identity, element));
        self.b.for_each_element(&[block], length, false, &mut |b, parts| b.store(parts[0], identity));
        self.array_copies.insert(copy, [block, first, length]);
        let before = self.b.negate(first);
        let start = self.b.index(block, before);
        if ty.is_pointer() {
            let pointer = self.local(copy)?;
            self.b.store(pointer, start);
        } else {
            let array = self.b.convert(start, ty.pointer());
            self.addresses.insert(copy, array);
        }
        Ok(())
    }
}
