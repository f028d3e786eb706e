//! A key that is equal for functions that differ only in their ids and positions.

use rustc_hash::FxHashMap;

use crate::*;

#[derive(PartialEq, Eq, Hash)]
pub struct Structure {
    name: String,
    origin: DeclId,
    kind: FunctionKind,
    parts: Vec<Part>,
}

#[derive(PartialEq, Eq, Hash)]
enum Part {
    Op(Op),
    CallOfItself,
    Open,
    Yield,
    Close,
    Definition(Ty, Option<Name>),
    /// The number of the definition.
    Use(usize),
    Constant(Ty, Const),
}

impl Structure {
    /// `id` is the function's own, by which it would call itself.
    pub fn of(id: FuncId, function: &Function) -> Structure {
        let mut reader =
            Reader { id, values: &function.values, numbers: FxHashMap::default(), parts: Vec::new() };
        reader.block(&function.body);
        Structure {
            name: function.name.clone(),
            origin: function.origin,
            kind: function.kind,
            parts: reader.parts,
        }
    }
}

struct Reader<'a> {
    id: FuncId,
    values: &'a Values,
    numbers: FxHashMap<Value, usize>,
    parts: Vec<Part>,
}

impl Reader<'_> {
    fn block(&mut self, block: &Block) {
        self.parts.push(Part::Open);
        self.definitions(&block.params);
        for inst in &block.insts {
            self.parts.push(if inst.op == Op::Call(self.id) {
                Part::CallOfItself
            } else {
                Part::Op(inst.op)
            });
            self.uses(&inst.args);
            inst.blocks.iter().for_each(|nested| self.block(nested));
            self.definitions(&inst.results);
        }
        self.parts.push(Part::Yield);
        self.uses(&block.yields);
        self.parts.push(Part::Close);
    }

    fn definitions(&mut self, defined: &[Value]) {
        for &value in defined {
            self.numbers.insert(value, self.numbers.len());
            self.parts.push(Part::Definition(self.values.ty(value), self.values.name(value).cloned()));
        }
    }

    fn uses(&mut self, used: &[Value]) {
        self.parts.extend(used.iter().map(|&value| match self.values.constant(value) {
            Some(constant) => Part::Constant(self.values.ty(value), constant.clone()),
            None => Part::Use(self.numbers[&value]),
        }));
    }
}
