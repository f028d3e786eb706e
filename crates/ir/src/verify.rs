//! Checks that a function is well formed:
//! - each value is defined once, and used only after that, inside the block that defines it;
//! - what flows into a block's parameters and an instruction's results agrees in number and type;
//! - operands of arithmetic, loads and stores agree in type.

use rustc_hash::FxHashSet;

use crate::*;

pub fn verify(function: &Function) -> Result<(), String> {
    let mut verifier =
        Verifier { values: &function.values, defined: FxHashSet::default(), in_scope: FxHashSet::default() };
    verifier.block(&function.body).map_err(|fault| format!("{fault}, in\n{}", print(function)))
}

struct Verifier<'a> {
    values: &'a Values,
    defined: FxHashSet<Value>,
    in_scope: FxHashSet<Value>,
}

impl Verifier<'_> {
    fn block(&mut self, block: &Block) -> Result<(), String> {
        self.define(&block.params)?;
        for inst in &block.insts {
            self.visible(&inst.args).map_err(|fault| format!("{:?}: {fault}", inst.op))?;
            inst.blocks.iter().try_for_each(|nested| self.block(nested))?;
            if !self.types_agree(inst) {
                return Err(format!("the types of {:?} do not agree", inst.op));
            }
            self.define(&inst.results)?;
        }
        self.visible(&block.yields)?;
        for value in block.params.iter().chain(block.insts.iter().flat_map(|inst| &inst.results)) {
            self.in_scope.remove(value);
        }
        Ok(())
    }

    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        self.in_scope.extend(values);
        match values.iter().find(|&&value| !self.defined.insert(value)) {
            Some(value) => Err(format!("{value} is defined twice")),
            None => Ok(()),
        }
    }

    fn visible(&self, values: &[Value]) -> Result<(), String> {
        match values.iter().find(|value| !self.in_scope.contains(value) && !self.values.is_constant(**value))
        {
            Some(&value) => Err(format!("{value} ({:?}) is not in scope", self.values.name(value))),
            None => Ok(()),
        }
    }

    fn types_agree(&self, inst: &Inst) -> bool {
        let ty = |value: Value| self.values.ty(value).unqualified();
        let alike =
            |a: &[Value], b: &[Value]| a.iter().map(|&value| ty(value)).eq(b.iter().map(|&value| ty(value)));
        let yields_agree = inst.blocks.iter().all(|block| alike(inst.yielded(block), &inst.results));
        let args = &inst.args;
        match inst.op {
            Op::Binary(BinaryOp::Shl | BinaryOp::Shr) | Op::Negate | Op::Index => {
                ty(args[0]) == ty(inst.result())
            }
            Op::Binary(_) | Op::Chain => args.iter().all(|&arg| ty(arg) == ty(inst.result())),
            Op::Compare(_) | Op::Distance => ty(args[0]) == ty(args[1]),
            Op::Select => {
                [Ty::BOOL, Ty::LANE_MASK].contains(&ty(args[0]))
                    && args[1..].iter().all(|&arg| ty(arg) == ty(inst.result()))
            }
            Op::Load => ty(args[0]) == ty(inst.result()).pointer(),
            Op::Store | Op::Accumulate | Op::ATOMIC_ADD | Op::ADD_SHARED => {
                ty(args[0]) == ty(args[1]).pointer()
            }
            Op::If => ty(args[0]) == Ty::BOOL && yields_agree,
            Op::Guard => matches!(&inst.blocks[..], [destructor] if destructor.yields.is_empty()),
            Op::For { .. } | Op::Loop { .. } | Op::Team => {
                let bounds = &args[..inst.carried_start().0];
                let bounds_agree = bounds.iter().all(|&bound| ty(bound) == ty(inst.blocks[0].params[0]));
                bounds_agree
                    && yields_agree
                    && alike(inst.initial(), &inst.results)
                    && alike(inst.carried(), &inst.results)
            }
            _ => true,
        }
    }
}
