//! Prepares the instances that have teams, kernels or transfers for the analysis.

use gradsmith_ir::*;

pub(crate) fn prepare(program: &Program, function: &mut Function) {
    if function.is_parallel() {
        let (b, map) = (Builder::new(&program.module), ValueMap::new(function));
        *function = Preparer { b, map, keeps_locals: program.request.mode == Mode::Reverse }.run();
    }
}

struct Preparer<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    /// A thread's locals must last until the reverse sweep.
    keeps_locals: bool,
}

impl<'a> Rewrite<'a> for Preparer<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        match inst.op {
            Op::Local { zeroed } if self.keeps_locals && self.b.depth() > 0 => {
                let ty = self.map.old.values.ty(inst.result());
                let bytes = self.b.int(Ty::SIZE, self.b.types().size(ty.pointee()) as i64);
                let allocator = if zeroed { Allocator::Shadow } else { Allocator::Tape };
                let block = self.b.value(Op::Allocate(allocator), &[bytes], Ty::VOID.pointer());
                let local = self.b.convert(block, ty);
                self.set(inst.result(), local);
            }
            Op::Gpu(GpuOp::Copy | GpuOp::Fill) => {
                let args = self.get_all(&inst.args);
                let model = model(&mut self.b, inst.op, &args);
                self.b.inst(inst.op, &args, &[], vec![model]);
            }
            _ => self.copy(inst),
        }
    }
}

/// Loads and stores that never run, and tell the analysis what a `cudaMemcpy` or a `cudaMemset` does.
fn model(b: &mut Builder, op: Op, args: &[Value]) -> Block {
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
