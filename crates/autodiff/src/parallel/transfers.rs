//! `cudaMemcpy` and `cudaMemset`. For the analysis each holds a model of itself, in loads and stores that never run.

use gradsmith_ir::*;

use crate::Context;
use crate::sweep::Sweep;
use gradsmith_analysis::Transfer;

pub(super) fn model(b: &mut Builder, op: Op, args: &[Value]) -> Block {
    let (types, is_copy) = (b.types(), op == Op::Gpu(GpuOp::Copy));
    let element = |mut pointer: Value| {
        while let (Ty::VOID, Some((Op::Convert, &[typed]))) = (b.ty(pointer).pointee(), b.definition(pointer))
            && b.ty(typed).is_pointer()
        {
            pointer = typed;
        }
        Some(types.element(b.ty(pointer).pointee()).unqualified()).filter(|&ty| ty != Ty::VOID)
    };
    let pointers = &args[..1 + usize::from(is_copy)];
    let mut elements: Vec<Ty> = pointers.iter().filter_map(|&pointer| element(pointer)).collect();
    elements.dedup();
    b.block(|b| {
        if let [element] = elements[..] {
            let firsts: Vec<Value> =
                pointers.iter().map(|&pointer| b.convert(pointer, element.pointer())).collect();
            let length = b.undefined(Ty::LONG);
            b.for_each_element(&firsts, length, false, &mut |b, parts| match *parts {
                [to, from] => b.copy_part(to, from),
                _ => b.zero_part(parts[0]),
            });
        } else {
            b.effect(if is_copy { Op::CopyBytes { may_overlap: false } } else { Op::FillBytes }, &args[..3]);
        }
        Vec::new()
    })
}

impl<'a> Sweep<'a> {
    pub(crate) fn transfer(&mut self, inst: &'a Inst) {
        let args = self.get_all(&inst.args);
        if self.is_forward_mode()
            && let Some((ty, mut places)) = self.transferred(inst)
        {
            places[1] = self.b.convert(places[1], ty);
            self.b.runtime("cuda::copy_tangents", true, &[&places, &args[2..]].concat(), Ty::VOID);
        }
        self.b.effect(inst.op, &args);
    }

    /// The type of a pointer to its numbers; the target and its shadow, then the source and its shadow. What has none stands for its own.
    pub(crate) fn transferred(&mut self, inst: &Inst) -> Option<(Ty, [Value; 4])> {
        let Context { facts, request, .. } = self.context;
        let transfer =
            Transfer::of(inst, &self.map.old.values, facts, request.mode).expect("it was checked")?;
        let (ty, [to, from]) = (transfer.number.pointer(), [inst.args[0], inst.args[1]]);
        let null = self.b.int(ty, 0);
        let source = if transfer.has_source { [self.get(from), self.dual(from)] } else { [null; 2] };
        Some((ty, [self.get(to), self.dual(to), source[0], source[1]]))
    }
}
