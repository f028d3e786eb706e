//! Ways to build on IR that exists, which the transforms share.

use gradsmith_ir::*;

/// Builds a block over the values of a function that exists. The locals that it makes stand first in it.
/// `fill` returns what it yields.
pub(crate) fn build_block<'m>(
    module: &'m Module,
    values: &mut Values,
    params: Vec<Value>,
    fill: impl FnOnce(&mut Builder<'m>) -> Vec<Value>,
) -> Block {
    let mut b = Builder::new(module);
    b.values = std::mem::take(values);
    let yields = fill(&mut b);
    let block = b.close(params, yields);
    *values = b.values;
    block
}

/// Moves the block's instructions to the open one, and returns what it yields. `edit` sees each just before it is
/// placed, and may build ahead of it. Values and ids stay as they are.
pub(crate) fn move_block<'m>(
    b: &mut Builder<'m>,
    block: Block,
    edit: &mut impl FnMut(&mut Builder<'m>, &mut Inst),
) -> Vec<Value> {
    for mut inst in block.insts {
        b.pos = inst.pos.clone();
        edit(b, &mut inst);
        for nested in &mut inst.blocks {
            let params = std::mem::take(&mut nested.params);
            b.open_for(inst.op);
            let yields = move_block(b, std::mem::take(nested), edit);
            *nested = b.close(params, yields);
        }
        b.place(inst);
    }
    block.yields
}

/// Copies a function's body to the open block, and returns its results.
pub(crate) fn inline<'a>(b: &mut Builder<'a>, function: &'a Function, args: &[Value]) -> Vec<Value> {
    struct Copier<'b, 'a>(&'b mut Builder<'a>, ValueMap<'a>);

    impl<'a> Rewrite<'a> for Copier<'_, 'a> {
        fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
            (self.0, &mut self.1)
        }
    }

    let mut copier = Copier(b, ValueMap::new(function));
    copier.set_all(&function.body.params, args);
    copier.splice(&function.body)
}

/// A new value with the type and name of another of the same function.
pub(crate) fn add_like(values: &mut Values, like: Value) -> Value {
    values.add(values.ty(like), values.name(like).cloned())
}

/// New parameters like these of another function.
pub(crate) fn declare_like(b: &mut Builder, function: &Function, params: &[Value]) -> Vec<Value> {
    let declare =
        |&param: &Value| b.values.add(function.values.ty(param), function.values.name(param).cloned());
    params.iter().map(declare).collect()
}

/// Takes out of a list the values that `is_taken` picks by position, and returns them.
pub(crate) fn take_at(values: &mut Vec<Value>, is_taken: impl Fn(usize) -> bool) -> Vec<Value> {
    let mut positions = 0..;
    values.extract_if(.., |_| positions.next().is_some_and(&is_taken)).collect()
}
