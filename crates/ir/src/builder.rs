//! Builds a function, folding constants and sharing equal pure expressions on the way.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::*;

type Expression = (Op, Ty, Vec<Value>);

struct OpenBlock {
    insts: Vec<Inst>,
    /// The expressions that go out of scope with it.
    shared: Vec<Expression>,
    /// None if those that are made in it belong to a block around it.
    locals: Option<Vec<Inst>>,
}

impl OpenBlock {
    fn new(owns_locals: bool) -> OpenBlock {
        OpenBlock { insts: Vec::new(), shared: Vec::new(), locals: owns_locals.then(Vec::new) }
    }
}

pub struct Suspended(Vec<OpenBlock>);

pub struct Builder<'m> {
    pub module: &'m Module,
    pub values: Values,
    /// Given to each new instruction.
    pub pos: Pos,
    open: Vec<OpenBlock>,
    /// Each with the depth of the block that defines it.
    available: FxHashMap<Expression, (Value, usize)>,
    definitions: FxHashMap<Value, (Op, Vec<Value>)>,
    /// The ids of old instructions that new ones have taken over.
    inherited: FxHashSet<InstId>,
}

impl<'m> Builder<'m> {
    pub fn new(module: &'m Module) -> Builder<'m> {
        Builder {
            module,
            values: Values::default(),
            pos: Pos::default(),
            open: vec![OpenBlock::new(true)],
            available: FxHashMap::default(),
            definitions: FxHashMap::default(),
            inherited: FxHashSet::default(),
        }
    }

    pub fn finish(
        mut self,
        name: String,
        origin: DeclId,
        kind: FunctionKind,
        params: Vec<Value>,
        results: Vec<Value>,
    ) -> Function {
        let body = self.close(params, results);
        Function { name, origin, kind, body, values: self.values }
    }

    /// The function that takes the place of `old`.
    pub fn finish_like(self, old: &Function, params: Vec<Value>, results: Vec<Value>) -> Function {
        self.finish(old.name.clone(), old.origin, old.kind, params, results)
    }

    pub fn types(&self) -> &'m Types {
        &self.module.types
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.values.ty(value)
    }

    /// The operation and arguments that made a value, unless a branch, a loop or a block did.
    pub fn definition(&self, value: Value) -> Option<(Op, &[Value])> {
        self.definitions.get(&value).map(|(op, args)| (*op, args.as_slice()))
    }

    /// Starts a nested block. Instructions go there until `close`.
    pub fn open(&mut self) {
        self.open.push(OpenBlock::new(false));
    }

    /// Starts a block of such an operation. If that owns its locals, those that are made until `close` stay in it.
    pub fn open_for(&mut self, op: Op) {
        self.open.push(OpenBlock::new(op.owns_locals()));
    }

    pub fn close(&mut self, params: Vec<Value>, yields: Vec<Value>) -> Block {
        let mut block = self.open.pop().expect("a block is open");
        for expression in &block.shared {
            self.available.remove(expression);
        }
        block.insts.splice(0..0, block.locals.unwrap_or_default());
        Block { params, insts: block.insts, yields }
    }

    /// Builds a block with no parameters; `fill` returns what it yields.
    pub fn block(&mut self, fill: impl FnOnce(&mut Self) -> Vec<Value>) -> Block {
        self.open();
        let yields = fill(self);
        self.close(Vec::new(), yields)
    }

    pub fn depth(&self) -> usize {
        self.open.len() - 1
    }

    /// The instructions so far of the open block at some depth.
    pub fn insts_at(&mut self, depth: usize) -> &mut Vec<Inst> {
        &mut self.open[depth].insts
    }

    pub fn append(&mut self, inst: Inst) {
        self.open.last_mut().expect("a block is open").insts.push(inst);
    }

    /// An instruction that is neither folded nor shared.
    pub fn inst(&mut self, op: Op, args: &[Value], results: &[Ty], blocks: Vec<Block>) -> Vec<Value> {
        let results: Vec<Value> = results.iter().map(|&ty| self.values.add(ty, None)).collect();
        self.place(Inst { blocks, ..self.module.inst(op, args.to_vec(), results.clone(), self.pos.clone()) });
        results
    }

    /// The instruction that takes the place of `old`. The first such keeps its id.
    pub fn replace(&mut self, old: &Inst, op: Op, args: Vec<Value>, results: Vec<Value>, blocks: Vec<Block>) {
        let id = if self.inherited.insert(old.id) { old.id } else { self.module.new_inst_id() };
        self.place(Inst { id, op, args, results, blocks, pos: self.pos.clone() });
    }

    /// Adds it to the open block, or if it is a local, to the block that owns those.
    pub fn place(&mut self, inst: Inst) {
        if let ([result], []) = (&inst.results[..], &inst.blocks[..]) {
            self.definitions.insert(*result, (inst.op, inst.args.clone()));
        }
        if matches!(inst.op, Op::Local { .. }) {
            let owner = self.open.iter_mut().rev().find_map(|block| block.locals.as_mut());
            owner.expect("a function owns its locals").push(inst)
        } else {
            self.append(inst)
        }
    }

    /// Builds at the end of an enclosing block, ahead of the open ones.
    pub fn at_depth<T>(&mut self, depth: usize, build: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.suspend(depth);
        let built = build(self);
        self.resume(inner);
        built
    }

    /// Sets aside the open blocks that are deeper than this, until `resume`.
    pub fn suspend(&mut self, depth: usize) -> Suspended {
        Suspended(self.open.split_off(depth + 1))
    }

    pub fn resume(&mut self, inner: Suspended) {
        self.open.extend(inner.0);
    }

    /// Stops the program, with a message that names the current line.
    pub fn fail(&mut self, reason: &str) {
        let (file, line) = self.module.file_and_line(self.pos.spot);
        let message = self.string(format!("{file}:{line}: {reason}").as_bytes());
        self.effect(Op::Fail, &[message]);
    }

    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.inst(op, args, &[], Vec::new());
    }

    /// A call of the runtime. For `Ty::VOID` it gives nothing.
    pub fn runtime(&mut self, name: &'static str, takes_tape: bool, args: &[Value], ty: Ty) -> Option<Value> {
        let results = if ty == Ty::VOID { &[][..] } else { &[ty] };
        self.inst(Op::Runtime { name, takes_tape }, args, results, Vec::new()).pop()
    }

    pub fn value(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        if !op.is_pure() {
            return self.inst(op, args, &[ty], Vec::new())[0];
        }
        if let Some(folded) = self.fold(op, args, ty) {
            return folded;
        }
        let expression = (op, ty.unqualified(), args.to_vec());
        if let Some(&(known, _)) = self.available.get(&expression).filter(|(_, depth)| *depth <= self.depth())
        {
            return known;
        }
        // A loop that strides over the grid is counted only if its step is known before it.
        if self.depth() > 0 && self.is_of_launch(op, args) {
            return self.at_depth(0, |b| b.value(op, args, ty));
        }
        let result = self.inst(op, args, &[ty], Vec::new())[0];
        self.available.insert(expression.clone(), (result, self.depth()));
        self.open.last_mut().expect("a block is open").shared.push(expression);
        result
    }

    /// Whether it is a size of the block or the grid, or a product of such.
    pub(crate) fn is_of_launch(&self, op: Op, args: &[Value]) -> bool {
        let is_too =
            |&arg: &Value| self.definition(arg).is_some_and(|(op, args)| self.is_of_launch(op, args));
        match op {
            Op::Gpu(GpuOp::Coordinate(Coordinate::BlockDim | Coordinate::GridDim, _)) => true,
            Op::Convert | Op::Binary(BinaryOp::Mul) => {
                !self.ty(args[0]).is_float() && args.iter().all(is_too)
            }
            _ => false,
        }
    }

    pub fn int(&mut self, ty: Ty, number: i64) -> Value {
        self.values.intern(ty, Const::Int(self.module.types.wrap(ty, number)))
    }

    pub fn float(&mut self, ty: Ty, number: f64) -> Value {
        let rounded = if ty == Ty::FLOAT { f64::from(number as f32) } else { number };
        self.values.intern(ty, Const::Float(rounded.to_bits()))
    }

    pub fn bool(&mut self, truth: bool) -> Value {
        self.int(Ty::BOOL, i64::from(truth))
    }

    /// A small whole number of any scalar type.
    pub fn number(&mut self, ty: Ty, number: i64) -> Value {
        if ty.is_float() { self.float(ty, number as f64) } else { self.int(ty, number) }
    }

    pub fn undefined(&mut self, ty: Ty) -> Value {
        self.values.intern(ty, Const::Undefined)
    }

    pub fn string(&mut self, bytes: &[u8]) -> Value {
        self.values.intern(Ty::CHAR.qualified_pointer(true, false), Const::String(bytes.into()))
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.value(Op::Binary(op), &[left, right], self.ty(left))
    }

    pub fn add(&mut self, left: Value, right: Value) -> Value {
        self.binary(BinaryOp::Add, left, right)
    }

    pub fn sub(&mut self, left: Value, right: Value) -> Value {
        self.binary(BinaryOp::Sub, left, right)
    }

    pub fn mul(&mut self, left: Value, right: Value) -> Value {
        self.binary(BinaryOp::Mul, left, right)
    }

    /// `value op number`
    pub fn with_number(&mut self, op: BinaryOp, value: Value, number: i64) -> Value {
        let number = self.number(self.ty(value), number);
        self.binary(op, value, number)
    }

    pub fn compare(&mut self, comparison: Comparison, left: Value, right: Value) -> Value {
        self.value(Op::Compare(comparison), &[left, right], Ty::BOOL)
    }

    pub fn negate(&mut self, value: Value) -> Value {
        self.value(Op::Negate, &[value], self.ty(value))
    }

    pub fn not(&mut self, condition: Value) -> Value {
        self.value(Op::Not, &[condition], Ty::BOOL)
    }

    pub fn convert(&mut self, value: Value, ty: Ty) -> Value {
        self.value(Op::Convert, &[value], ty)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.value(Op::Select, &[condition, then, otherwise], self.ty(then))
    }

    pub fn index(&mut self, pointer: Value, offset: Value) -> Value {
        self.value(Op::Index, &[pointer, offset], self.ty(pointer))
    }

    pub fn field(&mut self, record: Value, index: u32) -> Value {
        let ty = self.ty(record);
        self.value(
            Op::Field(index),
            &[record],
            ty.pointer_to_part(self.types().field(ty.pointee(), index).ty),
        )
    }

    /// As constant as the pointer is.
    pub fn view(&mut self, pointer: Value, bytes: i64, ty: Ty) -> Value {
        self.value(Op::View(bytes as i32), &[pointer], self.ty(pointer).pointer_to_part(ty))
    }

    pub fn decay(&mut self, array: Value) -> Value {
        let ty = self.ty(array);
        match self.types().array(ty.pointee()) {
            Some((element, _)) => self.value(Op::Decay, &[array], ty.pointer_to_part(element)),
            None => array,
        }
    }

    pub fn local(&mut self, ty: Ty, name: Option<Name>) -> Value {
        let address = self.value(Op::Local { zeroed: false }, &[], ty.pointer());
        self.values.suggest_name(address, name);
        address
    }

    pub fn load(&mut self, address: Value) -> Value {
        self.value(Op::Load, &[address], self.ty(address).pointee())
    }

    pub fn store(&mut self, address: Value, value: Value) {
        self.effect(Op::Store, &[address, value]);
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) -> Vec<Value> {
        let types: Vec<Ty> = then.yields.iter().map(|&value| self.ty(value)).collect();
        self.inst(Op::If, &[condition], &types, vec![then, otherwise])
    }

    /// An `if` with no `else` and no results.
    pub fn when(&mut self, condition: Value, fill: impl FnOnce(&mut Self)) {
        let then = self.block(|b| {
            fill(b);
            Vec::new()
        });
        self.branch(condition, then, Block::default());
    }

    /// `destructor` runs if an exception passes before the result is dismissed.
    pub fn guard(&mut self, watched: &[Value], destructor: Block) -> Value {
        self.inst(Op::Guard, watched, &[Ty::BOOL], vec![destructor])[0]
    }

    /// How often a `For` with these bounds runs, in their type or in a wider one.
    pub fn iteration_count(&mut self, low: Value, high: Value) -> Value {
        let ty = self.ty(low);
        let (is_signed, starts_at_zero) = (self.types().is_signed(ty), self.values.as_int(low) == Some(0));
        if starts_at_zero && !is_signed {
            return high;
        }
        let runs = self.compare(Comparison::Lt, low, high);
        if !is_signed {
            let (distance, zero) = (self.sub(high, low), self.int(ty, 0));
            return self.select(runs, distance, zero);
        }
        // The bounds of a loop that does not run may be too far apart to subtract.
        let end = self.select(runs, high, low);
        let [end, low] =
            [end, low].map(|bound| if starts_at_zero { bound } else { self.convert(bound, Ty::LONG) });
        self.sub(end, low)
    }

    /// `left op right`, which wraps around where signed arithmetic would overflow.
    pub fn wrapping(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        let [left, right] = [left, right].map(|operand| self.convert(operand, Ty::SIZE));
        let result = self.binary(op, left, right);
        self.convert(result, ty)
    }

    /// A loop from `low` up to `high` that carries nothing.
    pub fn count(&mut self, low: Value, high: Value, descending: bool, fill: impl FnOnce(&mut Self, Value)) {
        let index = self.values.add(self.ty(high), None);
        self.open();
        fill(self, index);
        let body = self.close(vec![index], Vec::new());
        self.inst(Op::counted(descending), &[low, high], &[], vec![body]);
    }

    /// Calls `visit` with the addresses of each scalar, or irregular record, at the same place in several
    /// objects of one type. Arrays become loops.
    pub fn for_each_part(&mut self, objects: &[Value], visit: &mut impl FnMut(&mut Self, &[Value])) {
        let types = self.types();
        let ty = self.ty(objects[0]).pointee();
        if let Some((_, length)) = types.array(ty) {
            let firsts: Vec<Value> = objects.iter().map(|&array| self.decay(array)).collect();
            let length = self.int(Ty::LONG, length as i64);
            return self.for_each_element(&firsts, length, false, visit);
        }
        let Some(record) = types.record(ty) else { return visit(self, objects) };
        let holds_data = |field: &Field| types.contains(field.ty, &mut |part| !types.is_aggregate(part));
        let filled = (0..).zip(&record.fields).filter(|(_, field)| holds_data(field));
        if record.is_irregular || (record.is_union && filled.clone().count() > 1) {
            return visit(self, objects);
        }
        for (index, _) in filled {
            let fields: Vec<Value> = objects.iter().map(|&object| self.field(object, index)).collect();
            self.for_each_part(&fields, visit);
        }
    }

    /// `for_each_part` on `length` elements, from each of `firsts` on.
    pub fn for_each_element(
        &mut self,
        firsts: &[Value],
        length: Value,
        descending: bool,
        visit: &mut impl FnMut(&mut Self, &[Value]),
    ) {
        let zero = self.int(self.ty(length), 0);
        self.count(zero, length, descending, |b, index| {
            let elements: Vec<Value> = firsts.iter().map(|&first| b.index(first, index)).collect();
            b.for_each_part(&elements, visit);
        });
    }

    /// Copies one part, as `for_each_part` finds them.
    pub fn copy_part(&mut self, to: Value, from: Value) {
        let ty = self.ty(to).pointee();
        if self.types().is_scalar(ty) {
            let value = self.load(from);
            return self.store(to, value);
        }
        let bytes = self.int(Ty::SIZE, self.types().size(ty) as i64);
        self.effect(Op::CopyBytes { may_overlap: true }, &[to, from, bytes]);
    }

    /// Zeroes one part, as `for_each_part` finds them.
    pub fn zero_part(&mut self, address: Value) {
        let ty = self.ty(address).pointee();
        if self.types().is_scalar(ty) {
            let zero = self.number(ty, 0);
            return self.store(address, zero);
        }
        let (zero, bytes) = (self.int(Ty::INT, 0), self.int(Ty::SIZE, self.types().size(ty) as i64));
        self.effect(Op::FillBytes, &[address, zero, bytes]);
    }
}
