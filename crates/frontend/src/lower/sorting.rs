//! `qsort` and `bsearch`, written out, so that the comparison's tests and the moves of the elements can be seen.

use gradsmith_ir::*;

use super::{Lowered, Lowerer};
use crate::tree::Sorting;

/// Rows of `width` elements each.
#[derive(Clone, Copy)]
struct Rows {
    first: Value,
    width: Value,
}

impl Rows {
    fn at(self, b: &mut Builder, row: Value) -> Value {
        let index = b.mul(row, self.width);
        b.index(self.first, index)
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn sorting(&mut self, source: &'a Sorting) -> Lowered<Option<Value>> {
        let operands = self.operands(&source.operands, source.order)?;
        self.shared.extend(source.ids.iter().copied().zip(operands.iter().copied()));
        let &[first, count, bytes, ..] = &operands[usize::from(source.searches)..] else {
            unreachable!("the exporter has counted them")
        };
        let b = &mut self.b;
        let [count, bytes] = [count, bytes].map(|number| b.convert(number, Ty::LONG));
        let each = b.types().size(b.ty(first).pointee()) as i64;
        let rest = b.with_number(BinaryOp::Rem, bytes, each);
        let is_torn = b.convert(rest, Ty::BOOL);
        b.when(is_torn, |b| b.fail("the size that is given here covers part of an element"));
        let rows = Rows { first, width: b.with_number(BinaryOp::Div, bytes, each) };
        if source.searches {
            return self.search(source, rows, count).map(Some);
        }
        let order = self.sorted_order(source, rows, count)?;
        self.permute(rows, count, order);
        Ok(None)
    }

    /// Negative, 0 or positive.
    fn compared(&mut self, source: &'a Sorting, rows: Rows, pair: [Value; 2]) -> Lowered<Value> {
        for (id, row) in source.compared.into_iter().zip(pair) {
            let address = rows.at(&mut self.b, row);
            self.shared.insert(id, self.b.convert(address, Ty::VOID.qualified_pointer(true, false)));
        }
        self.value(&source.comparison)
    }

    fn counter(&mut self, name: &str, initial: Value) -> Value {
        let address = self.b.local(Ty::LONG, Some(name.into()));
        self.b.store(address, initial);
        address
    }

    fn lesser(&mut self, one: Value, other: Value) -> Value {
        let is_less = self.b.compare(Comparison::Lt, one, other);
        self.b.select(is_less, one, other)
    }

    fn while_less(&mut self, pair: [Value; 2], body: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<()> {
        self.b.open();
        let [low, high] = pair.map(|address| self.b.load(address));
        let goes_on = self.b.compare(Comparison::Lt, low, high);
        self.choose_list(goes_on, |this| body(this).map(|()| Vec::new()), |_| Ok(Vec::new()))?;
        let block = self.b.close(Vec::new(), vec![goes_on]);
        self.b.inst(Op::LOOP, &[], &[], vec![block]);
        Ok(())
    }

    /// By merges, which keep equal elements in order, as the GNU library's do.
    fn sorted_order(&mut self, source: &'a Sorting, rows: Rows, count: Value) -> Lowered<Value> {
        let [zero, one] = [0, 1].map(|number| self.b.int(Ty::LONG, number));
        let [order, merged] = [(); 2].map(|()| self.allocate(Allocator::Malloc, Ty::LONG, count));
        self.b.count(zero, count, false, |b, index| {
            let address = b.index(order, index);
            b.store(address, index);
        });
        let (run, all) = (self.counter("run", one), self.counter("count", count));
        self.while_less([run, all], |this| {
            let length = this.b.load(run);
            let (both, start) = (this.b.add(length, length), this.counter("start", zero));
            this.while_less([start, all], |this| {
                let low = this.b.load(start);
                let [middle, high] = [length, both].map(|step| {
                    let end = this.b.add(low, step);
                    this.lesser(end, count)
                });
                this.b.store(start, high);
                this.merge(source, rows, [order, merged], [low, middle, high])
            })?;
            this.b.for_each_element(&[order, merged], count, false, &mut |b, parts| {
                b.copy_part(parts[0], parts[1])
            });
            this.b.store(run, both);
            Ok(())
        })?;
        self.b.effect(Op::Free(Allocator::Malloc), &[merged]);
        Ok(order)
    }

    fn merge(
        &mut self,
        source: &'a Sorting,
        rows: Rows,
        [order, merged]: [Value; 2],
        [low, middle, high]: [Value; 3],
    ) -> Lowered<()> {
        let cursors = [self.counter("left", low), self.counter("right", middle)];
        self.for_each_index(low, high, |this, index| {
            let [left, right] = cursors.map(|cursor| this.b.load(cursor));
            let [has_left, has_right] =
                [(left, middle), (right, high)].map(|(next, end)| this.b.compare(Comparison::Lt, next, end));
            let row = |b: &mut Builder, position| {
                let address = b.index(order, position);
                b.load(address)
            };
            let is_first = |this: &mut Self| {
                let pair = [left, right].map(|position| row(&mut this.b, position));
                let (sign, zero) = (this.compared(source, rows, pair)?, this.b.int(Ty::INT, 0));
                Ok(this.b.compare(Comparison::Le, sign, zero))
            };
            let has_both = this.b.binary(BinaryOp::And, has_left, has_right);
            let takes_left = this.choose(has_both, is_first, |_| Ok(has_left))?;
            let b = &mut this.b;
            let (position, step) = (b.select(takes_left, left, right), b.convert(takes_left, Ty::LONG));
            let (taken, address) = (row(b, position), b.index(merged, index));
            b.store(address, taken);
            let next_right = b.with_number(BinaryOp::Add, right, 1);
            let next = [b.add(left, step), b.sub(next_right, step)];
            cursors.into_iter().zip(next).for_each(|(cursor, next)| b.store(cursor, next));
            Ok(())
        })
    }

    fn permute(&mut self, rows: Rows, count: Value, order: Value) {
        let (element, length) = (self.b.ty(rows.first).pointee(), self.b.mul(count, rows.width));
        let copy = Rows { first: self.allocate(Allocator::Malloc, element, length), ..rows };
        let (b, copy_part) =
            (&mut self.b, &mut |b: &mut Builder, pair: &[Value]| b.copy_part(pair[0], pair[1]));
        b.for_each_element(&[copy.first, rows.first], length, false, copy_part);
        let zero = b.int(Ty::LONG, 0);
        b.count(zero, count, false, |b, row| {
            let address = b.index(order, row);
            let taken = b.load(address);
            let pair = [rows.at(b, row), copy.at(b, taken)];
            b.for_each_element(&pair, rows.width, false, copy_part);
        });
        [copy.first, order].into_iter().for_each(|block| b.effect(Op::Free(Allocator::Malloc), &[block]));
    }

    fn search(&mut self, source: &'a Sorting, rows: Rows, count: Value) -> Lowered<Value> {
        let [zero, none] = [0, -1].map(|number| self.b.int(Ty::LONG, number));
        let [low, high, found] =
            [("low", zero), ("high", count), ("found", none)].map(|(name, first)| self.counter(name, first));
        self.while_less([low, high], |this| {
            let [first, end] = [low, high].map(|bound| this.b.load(bound));
            let sum = this.b.add(first, end);
            let middle = this.b.with_number(BinaryOp::Div, sum, 2);
            let (sign, b) = (this.compared(source, rows, [middle; 2])?, &mut this.b);
            let (equal, next) = (b.int(Ty::INT, 0), b.with_number(BinaryOp::Add, middle, 1));
            // A hit moves both bounds, and so ends the loop.
            for (comparison, address, value) in
                [(Comparison::Le, high, middle), (Comparison::Ge, low, next), (Comparison::Eq, found, middle)]
            {
                let holds = b.compare(comparison, sign, equal);
                b.when(holds, |b| b.store(address, value));
            }
            Ok(())
        })?;
        let (b, any) = (&mut self.b, Ty::VOID.pointer());
        let row = b.load(found);
        let (is_found, null) = (b.compare(Comparison::Ge, row, zero), b.int(any, 0));
        let address = |this: &mut Self| {
            let address = rows.at(&mut this.b, row);
            Ok(this.b.convert(address, any))
        };
        self.choose(is_found, address, |_| Ok(null))
    }
}
