//! Cuts a very long block into functions, which hand their values on through arrays. A compiler's time to allocate
//! registers grows with the square of a function's length.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// In instructions.
const LONGEST_BLOCK: usize = 2500;
const PIECE: usize = 400;

pub(crate) fn cut_long_blocks(module: &Module, functions: &mut Functions, id: FuncId) {
    let old = &functions[id];
    let is_cut = |block: &Block| is_too_long(old, block);
    if !is_cut(&old.body) && !old.body.any(|inst| inst.blocks.iter().any(is_cut)) {
        return;
    }
    let (mut key, first) = (Key::new(module, "pieces", &[old]), functions.next_key());
    key.adds_functions_from(first);
    let (cut, pieces) = key.recall_or(|| {
        let mut pieces = Pieces { first, functions: Vec::new() };
        let cut = Cutter { b: Builder::new(module), map: ValueMap::new(old), pieces: &mut pieces }.run();
        (crate::checked(module, "pieces", cut), pieces.functions)
    });
    functions[id] = cut;
    pieces.into_iter().for_each(|piece| _ = functions.push(piece));
}

/// An array on the stack would not outlast its piece, and a kernel's own body is left in one.
fn is_too_long(function: &Function, block: &Block) -> bool {
    block.insts.len() > LONGEST_BLOCK
        && !block.insts.iter().any(|inst| matches!(inst.op, Op::Array(_)))
        && !(function.is_kernel() && std::ptr::eq(block, &function.body))
}

/// Few arrays serve for all types.
fn kept_as(types: &Types, ty: Ty) -> Ty {
    match types.integer(ty) {
        _ if ty.is_pointer() => Ty::VOID.pointer(),
        Some((..=64, _)) => Ty::LONG,
        _ => ty,
    }
}

/// Where each value that crosses between pieces is kept.
#[derive(Default)]
struct Frame {
    /// The element type and the length of each array.
    arrays: Vec<(Ty, u32)>,
    places: FxHashMap<Value, (usize, u32)>,
    /// What the pieces use from outside the block.
    given: Vec<Value>,
}

impl Frame {
    /// A place is used again once the last piece that needs its value is over.
    fn new(types: &Types, values: &Values, pieces: &[&[Inst]], yields: &[Value]) -> Frame {
        let (mut frame, mut last_use, mut inside) =
            (Frame::default(), FxHashMap::default(), FxHashSet::default());
        for (number, piece) in pieces.iter().enumerate() {
            for inst in *piece {
                inst.blocks
                    .iter()
                    .for_each(|block| block.for_each_definition(&mut |value| _ = inside.insert(value)));
                inst.for_each_use(&mut |value| {
                    let is_first_use = !values.is_constant(value) && last_use.insert(value, number).is_none();
                    frame.given.extend((is_first_use && !inside.contains(&value)).then_some(value));
                });
                inside.extend(&inst.results);
            }
        }
        last_use.extend(yields.iter().map(|&value| (value, pieces.len())));

        let (mut free, mut ending) = (Vec::<Vec<u32>>::new(), vec![Vec::new(); pieces.len() + 1]);
        let given = frame.given.clone();
        for number in 0..=pieces.len() {
            let made: Vec<Value> = match number.checked_sub(1) {
                None => given.clone(),
                Some(piece) => pieces[piece].iter().flat_map(|inst| &inst.results).copied().collect(),
            };
            for value in made {
                let Some(&last) = last_use.get(&value).filter(|&&last| last >= number) else { continue };
                let ty = kept_as(types, values.ty(value));
                let array = frame.arrays.iter().position(|array| array.0 == ty).unwrap_or_else(|| {
                    frame.arrays.push((ty, 0));
                    free.push(Vec::new());
                    frame.arrays.len() - 1
                });
                let index = free[array].pop().unwrap_or_else(|| {
                    frame.arrays[array].1 += 1;
                    frame.arrays[array].1 - 1
                });
                frame.places.insert(value, (array, index));
                ending[last].push((array, index));
            }
            for &(array, index) in number.checked_sub(1).map_or(&Vec::new(), |piece| &ending[piece]) {
                free[array].push(index);
            }
        }
        frame
    }

    fn address(&self, b: &mut Builder, arrays: &[Value], old: Value) -> Option<Value> {
        let &(array, index) = self.places.get(&old)?;
        let index = b.int(Ty::LONG, index.into());
        Some(b.index(arrays[array], index))
    }

    fn copy<'a>(&self, cutter: &mut Cutter<'a, '_>, arrays: &[Value], piece: &'a [Inst]) {
        for inst in piece {
            inst.for_each_use(&mut |value| self.fetch(cutter, arrays, value));
            cutter.copy(inst);
            inst.results.iter().for_each(|&result| self.put(cutter, arrays, result));
        }
    }

    fn put(&self, cutter: &mut Cutter, arrays: &[Value], old: Value) {
        if let Some(address) = self.address(&mut cutter.b, arrays, old) {
            let value = cutter.get(old);
            let value = cutter.b.convert(value, cutter.b.ty(address).pointee());
            cutter.b.store(address, value);
        }
    }

    fn fetch(&self, cutter: &mut Cutter, arrays: &[Value], old: Value) {
        if cutter.map.get(old).is_none()
            && let Some(address) = self.address(&mut cutter.b, arrays, old)
        {
            let value = cutter.b.load(address);
            let value = cutter.b.convert(value, cutter.map.old.values.ty(old));
            cutter.set(old, value);
        }
    }
}

/// The new functions, and the id that the first will get.
struct Pieces {
    first: FuncId,
    functions: Vec<Function>,
}

struct Cutter<'a, 'f> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    pieces: &'f mut Pieces,
}

impl<'a> Rewrite<'a> for Cutter<'a, '_> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn splice(&mut self, block: &'a Block) -> Vec<Value> {
        let is_local = |inst: &&Inst| matches!(inst.op, Op::Local { .. });
        let whole = if is_too_long(self.map.old, block) {
            block.insts.iter().take_while(is_local).count()
        } else {
            block.insts.len()
        };
        block.insts[..whole].iter().for_each(|inst| self.copy(inst));
        if whole < block.insts.len() {
            self.call_pieces(&block.insts[whole..], &block.yields);
        }
        self.get_all(&block.yields)
    }
}

impl<'a> Cutter<'a, '_> {
    fn call_pieces(&mut self, insts: &'a [Inst], yields: &[Value]) {
        let (module, old) = (self.b.module, self.map.old);
        let guards: FxHashSet<Value> =
            insts.iter().filter(|inst| inst.op == Op::Guard).map(Inst::result).collect();
        // A guard would end with its piece.
        let stays = |inst: &Inst| inst.results.iter().chain(&inst.args).any(|value| guards.contains(value));
        let runs = insts.chunk_by(|one, next| stays(one) == stays(next));
        let pieces: Vec<&[Inst]> = runs.flat_map(|run| run.chunks(PIECE)).collect();
        let frame = Frame::new(&module.types, &old.values, &pieces, yields);
        let array = |&(ty, length): &(Ty, u32)| self.b.value(Op::Array(length), &[], ty.pointer());
        let arrays: Vec<Value> = frame.arrays.iter().map(array).collect();
        arrays.iter().for_each(|&array| self.b.values.suggest_name(array, Some("kept".into())));
        frame.given.iter().for_each(|&value| frame.put(self, &arrays, value));
        for piece in pieces {
            if stays(&piece[0]) {
                frame.copy(self, &arrays, piece);
                continue;
            }
            let mut inner = Cutter { b: Builder::new(module), map: ValueMap::new(old), pieces: self.pieces };
            let param = |array: &(Ty, u32)| inner.b.values.add(array.0.pointer(), Some("kept".into()));
            let params: Vec<Value> = frame.arrays.iter().map(param).collect();
            frame.copy(&mut inner, &params, piece);
            let name = format!("{}_piece", old.name);
            let function = inner.b.finish(name, old.origin, FunctionKind::Piece, params, Vec::new());
            let id = FuncId::from_u32(self.pieces.first.as_u32() + self.pieces.functions.len() as u32);
            self.pieces.functions.push(crate::checked(module, "pieces", function));
            self.b.effect(Op::Call(id), &arrays);
        }
        yields.iter().for_each(|&value| frame.fetch(self, &arrays, value));
    }
}
