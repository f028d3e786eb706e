//! A linearisation under way. Beside each active value of the original goes its *dual*: the tangent of a float, or
//! the address of the shadow for a pointer.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::editing::build_block;
use crate::linearised::{LinearPart, Provenance};
use crate::shadows::derivative_name;

pub(crate) struct Duals<'a> {
    pub context: Context<'a>,
    pub id: FuncId,
    pub b: Builder<'a>,
    pub map: ValueMap<'a>,
    pub linear: LinearPart,
    pub provenance: Provenance<'a>,
    /// The operations that have made the active floats so far, by their old results, each with its block's depth.
    pub operations: FxHashMap<Value, (&'a Inst, usize)>,
    duals: FxHashMap<Value, Value>,
}

/// Adds code around the original's instructions that changes neither its values nor their derivatives.
pub(crate) trait Observer<'a> {
    fn before(&mut self, duals: &mut Duals<'a>, inst: &'a Inst);

    fn after(&mut self, _: &mut Duals<'a>, _: &'a Inst) {}

    /// The function ends here.
    fn finish(&mut self, _: &mut Duals<'a>) {}
}

impl<'a> Rewrite<'a> for Duals<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }
}

impl<'a> Duals<'a> {
    pub fn new(context: Context<'a>, id: FuncId) -> Duals<'a> {
        let (b, map) = (Builder::new(context.module), ValueMap::new(&context.instances.functions[id]));
        let (linear, provenance, operations, duals) = Default::default();
        Duals { context, id, b, map, linear, provenance, operations, duals }
    }

    pub fn ty(&self, old: Value) -> Ty {
        self.map.old.values.ty(old)
    }

    pub fn is_active(&self, old: Value) -> bool {
        self.context.facts.is_active(self.id, old)
    }

    /// An inactive float has the tangent 0, and a pointer with no shadow stands for its own.
    pub fn dual(&mut self, old: Value) -> Value {
        match self.duals.get(&old) {
            Some(&dual) => dual,
            None if self.ty(old).is_pointer() || self.map.old.values.is_undefined(old) => self.get(old),
            None => self.b.number(self.ty(old), 0),
        }
    }

    pub fn set_dual(&mut self, old: Value, dual: Value) {
        self.b.values.suggest_name(dual, derivative_name(self.map.old.values.name(old)));
        self.duals.insert(old, dual);
    }

    /// For batching, which must be told of each tangent that goes to or comes from memory or another function.
    pub fn marked(&mut self, dual: Value) -> Value {
        let ty = self.b.ty(dual);
        if ty.is_float() && self.context.request.recipe.is_batched() {
            self.b.value(Op::TANGENT, &[dual], ty)
        } else {
            dual
        }
    }

    pub fn mark_dual(&mut self, old: Value) {
        if let Some(dual) = self.duals.get(&old).copied() {
            let marked = self.marked(dual);
            self.set_dual(old, marked);
        }
    }

    /// A new parameter or result for the dual of an old value.
    pub fn declare_dual(&mut self, old: Value) -> Value {
        let dual = self.b.values.add(self.ty(old).unqualified(), None);
        self.linear.tangents.extend(self.ty(old).is_float().then_some(dual));
        self.set_dual(old, dual);
        dual
    }

    /// That of the instruction that has just been built.
    pub fn last_id(&mut self) -> InstId {
        self.b.insts_at(self.b.depth()).last().expect("one has been built").id
    }

    /// Loads the tangent of what the original's instruction reads.
    pub fn load_tangent(&mut self, reader: &Inst, address: Value) -> Value {
        let (tangent, id) = (self.b.load(address), self.last_id());
        self.linear.tangents.insert(tangent);
        self.linear.accesses.insert(id, self.context.facts.addition(reader));
        self.marked(tangent)
    }

    /// States a linear map by its transpose, if that is what will run. The map takes the tangents of `inputs` to that
    /// of `output`. `fill` gets the adjoint of the output, and returns those of the inputs.
    pub fn give_transpose(
        &mut self,
        inputs: &[Value],
        output: Option<Value>,
        fill: impl FnOnce(&mut Builder<'a>, Option<Value>) -> Vec<Value>,
    ) {
        if !self.context.is_reverse() {
            return;
        }
        let args: Vec<Value> = inputs.iter().map(|&input| self.dual(input)).collect();
        let results = Vec::from_iter(output.map(|output| self.declare_dual(output)));
        let adjoint = output.map(|output| self.b.values.add(self.ty(output), None));
        let (module, pos) = (self.b.module, self.b.pos.clone());
        let block = build_block(module, &mut self.b.values, Vec::from_iter(adjoint), |b| {
            b.pos = pos.clone();
            fill(b, adjoint)
        });
        self.b.place(Inst { blocks: vec![block], ..module.inst(Op::GivenTranspose, args, results, pos) });
    }

    /// The same, for a map on shadows alone.
    pub fn give_transposed_effect(&mut self, fill: impl FnOnce(&mut Builder<'a>)) {
        self.give_transpose(&[], None, |b, _| {
            fill(b);
            Vec::new()
        });
    }
}
