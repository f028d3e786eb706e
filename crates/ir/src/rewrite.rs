//! The common part of passes that build a new function from an old one.

use cranelift_entity::SecondaryMap;

use crate::*;

/// The new value for each value of an old function.
pub struct ValueMap<'a> {
    pub old: &'a Function,
    new: SecondaryMap<Value, Option<Value>>,
}

impl<'a> ValueMap<'a> {
    pub fn new(old: &'a Function) -> ValueMap<'a> {
        ValueMap { old, new: SecondaryMap::new() }
    }

    /// None for a constant, and for a value that the pass has not come to.
    pub fn get(&self, old: Value) -> Option<Value> {
        self.new[old]
    }

    pub fn insert(&mut self, old: Value, new: Value) {
        self.new[old] = Some(new);
    }
}

/// A pass overrides `inst` for what it changes, and calls `copy` for the rest.
pub trait Rewrite<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>);

    fn inst(&mut self, inst: &'a Inst) {
        self.copy(inst);
    }

    fn position(&mut self, inst: &Inst) -> Pos {
        inst.pos.clone()
    }

    fn get(&mut self, old: Value) -> Value {
        let (b, map) = self.parts();
        match map.old.values.constant(old) {
            Some(constant) => b.values.intern(map.old.values.ty(old), constant.clone()),
            None => map.new[old]
                .unwrap_or_else(|| panic!("{old} of {} is used before it is defined", map.old.name)),
        }
    }

    fn get_all(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.get(value)).collect()
    }

    fn set(&mut self, old: Value, new: Value) {
        let (b, map) = self.parts();
        b.values.suggest_name(new, map.old.values.name(old).cloned());
        map.new[old] = Some(new);
    }

    fn set_all(&mut self, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            self.set(old, new);
        }
    }

    /// New values, for parameters or results, that stand for these.
    fn declare(&mut self, old: &[Value]) -> Vec<Value> {
        let (b, map) = self.parts();
        let new: Vec<Value> = old.iter().map(|&value| b.values.add(map.old.values.ty(value), None)).collect();
        self.set_all(old, &new);
        new
    }

    /// Rewrites a block's instructions into the open block, and returns what it yields.
    fn splice(&mut self, block: &'a Block) -> Vec<Value> {
        for inst in &block.insts {
            self.parts().0.pos = self.position(inst);
            self.inst(inst);
        }
        self.get_all(&block.yields)
    }

    /// Rewrites a block of such an operation.
    fn nested(&mut self, op: Op, block: &'a Block) -> Block {
        let params = self.declare(&block.params);
        self.parts().0.open_for(op);
        let yields = self.splice(block);
        self.parts().0.close(params, yields)
    }

    fn copy(&mut self, inst: &'a Inst) {
        let args = self.get_all(&inst.args);
        let blocks = inst.blocks.iter().map(|block| self.nested(inst.op, block)).collect();
        let pos = self.position(inst);
        let (b, map) = self.parts();
        b.pos = pos;
        let types: Vec<Ty> = inst.results.iter().map(|&result| map.old.values.ty(result)).collect();
        let results = if inst.op.is_pure() {
            vec![b.value(inst.op, &args, types[0])]
        } else {
            let results: Vec<Value> = types.iter().map(|&ty| b.values.add(ty, None)).collect();
            b.replace(inst, inst.op, args, results.clone(), blocks);
            results
        };
        self.set_all(&inst.results, &results);
    }

    /// Rewrites the whole function.
    fn run(&mut self) -> Function {
        let old = self.parts().1.old;
        let params = self.declare(&old.body.params);
        let results = self.splice(&old.body);
        let b = self.parts().0;
        std::mem::replace(b, Builder::new(b.module)).finish_like(old, params, results)
    }
}
