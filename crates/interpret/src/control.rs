//! Calls, blocks, branches and loops.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;

use crate::arithmetic::exact;
use crate::memory::Owner;
use crate::{Datum, Interpreter, Stopped, Trap};

const DEEPEST_CALL: usize = 100;

pub(crate) struct Frame<'a> {
    /// Where its callees are.
    pub functions: &'a Functions,
    pub function: &'a Function,
    data: SecondaryMap<Value, Datum>,
}

impl Frame<'_> {
    fn bind(&mut self, values: &[Value], data: impl IntoIterator<Item = Datum>) {
        values.iter().zip(data).for_each(|(&value, datum)| self.data[value] = datum);
    }
}

/// A trap learns its place as it leaves the innermost instruction.
pub(crate) enum Exit {
    Here(Trap),
    Within(Box<Stopped>),
}

impl From<Trap> for Exit {
    fn from(trap: Trap) -> Exit {
        Exit::Here(trap)
    }
}

impl From<Stopped> for Exit {
    fn from(stopped: Stopped) -> Exit {
        Exit::Within(Box::new(stopped))
    }
}

impl<'a> Interpreter<'a> {
    pub(crate) fn enter(
        &mut self,
        functions: &'a Functions,
        id: FuncId,
        args: &[Datum],
    ) -> Result<Vec<Datum>, Stopped> {
        let function = &functions[id];
        let mut frame = Frame { functions, function, data: SecondaryMap::new() };
        frame.bind(&function.body.params, args.iter().copied());
        let at = self.module.declarations[function.origin].at;
        self.block(&mut frame, &function.body).map_err(|exit| exit.placed(function, || "return".into(), at))
    }

    pub(crate) fn call_within(
        &mut self,
        functions: &'a Functions,
        id: FuncId,
        args: &[Datum],
    ) -> Result<Vec<Datum>, Exit> {
        if functions[id].is_kernel() {
            return Ok(Trap::unsupported("a launch of a kernel")?);
        } else if self.depth == DEEPEST_CALL {
            return Err(Trap::TooDeep.into());
        }
        self.depth += 1;
        let results = self.enter(functions, id, args)?;
        self.depth -= 1;
        Ok(results)
    }

    pub(crate) fn call_original(&mut self, callee: DeclId, args: &[Datum]) -> Result<Vec<Datum>, Exit> {
        let Declaration { name, body, replaced_body, .. } = &self.module.declarations[callee];
        match body.as_ref().ok().or(replaced_body.as_ref()) {
            Some(&body) => self.call_within(self.originals, body, args),
            None => Ok(Trap::unsupported(format!("a call of `{name}`, which has no body"))?),
        }
    }

    fn block(&mut self, frame: &mut Frame<'a>, block: &'a Block) -> Result<Vec<Datum>, Exit> {
        self.burn()?;
        let (mut args, mut storage) = (Vec::new(), Vec::new());
        for inst in &block.insts {
            args.clear();
            self.inst(frame, inst, &mut args).map_err(|exit| {
                exit.placed(frame.function, || mnemonic(self.module, inst.op), inst.pos.spot)
            })?;
            storage.extend(
                matches!(inst.op, Op::Local { .. } | Op::Array(_)).then(|| frame.data[inst.result()]),
            );
        }
        storage.into_iter().try_for_each(|local| self.memory.free(local.address()?, Owner::Stack))?;
        Ok(block.yields.iter().map(|&value| self.datum(frame, value)).collect::<Result<_, _>>()?)
    }

    fn inst(&mut self, frame: &mut Frame<'a>, inst: &'a Inst, args: &mut Vec<Datum>) -> Result<(), Exit> {
        self.burn()?;
        for &arg in &inst.args {
            args.push(self.datum(frame, arg)?);
        }
        inst.results.iter().try_for_each(|&result| self.check_type(frame.function.values.ty(result)))?;
        let mut results = Vec::new();
        let only = self.operation(frame, inst, args, &mut results)?;
        frame.bind(&inst.results, results.into_iter().chain([only]));
        Ok(())
    }

    fn burn(&mut self) -> Result<(), Trap> {
        self.fuel = self.fuel.checked_sub(1).ok_or(Trap::OutOfFuel)?;
        Ok(())
    }

    fn check_type(&self, ty: Ty) -> Result<(), Trap> {
        if ty.lane().is_some() || self.module.types.size(ty) <= 8 {
            return Ok(());
        }
        Trap::unsupported(format!("a value of type `{}`", print_type(self.module, ty)))
    }

    fn datum(&mut self, frame: &Frame, value: Value) -> Result<Datum, Trap> {
        let values = &frame.function.values;
        let Some(constant) = values.constant(value) else { return Ok(frame.data[value]) };
        self.check_type(values.ty(value))?;
        let (size, text) = match constant {
            &Const::Int(number) => return Ok(Datum::Int(number)),
            &Const::Float(bits) => return Ok(Datum::Float(f64::from_bits(bits))),
            Const::Undefined | Const::Digits(_) => return Ok(Datum::unset(values.ty(value))),
            _ if self.addresses.contains_key(constant) => {
                return Ok(Datum::pointer(self.addresses[constant]));
            }
            Const::String(text) => (text.len() as u64 + 1, &text[..]),
            Const::Function(_) => (0, &[][..]),
            // The IR does not know what a global holds at the start. Most variables hold zero.
            &Const::Global(id) => match &self.module.globals[id] {
                Global { constant: true, name, .. } => {
                    return Trap::unsupported(format!("a use of the constant `{name}`"));
                }
                global => (self.module.types.size(global.address.pointee()), &[][..]),
            },
        };
        let address = self.memory.allocate(size, Owner::Caller, true)?;
        self.memory.write(address, &text.iter().copied().map(Some).collect::<Vec<_>>())?;
        self.addresses.insert(constant.clone(), address);
        Ok(Datum::pointer(address))
    }

    pub(crate) fn branch(
        &mut self,
        frame: &mut Frame<'a>,
        inst: &'a Inst,
        condition: Datum,
    ) -> Result<Vec<Datum>, Exit> {
        self.block(frame, &inst.blocks[usize::from(condition.integer()? == 0)])
    }

    pub(crate) fn counted_loop(
        &mut self,
        frame: &mut Frame<'a>,
        inst: &'a Inst,
        args: &[Datum],
        descending: bool,
    ) -> Result<Vec<Datum>, Exit> {
        let (body, ty) = (&inst.blocks[0], frame.function.values.ty(inst.args[0]));
        let [low, high] =
            [args[0].integer()?, args[1].integer()?].map(|bound| exact(&self.module.types, ty, bound));
        let mut carried = args[2..].to_vec();
        for step in 0..high - low {
            let index = if descending { high - 1 - step } else { low + step };
            frame.bind(&body.params, [Datum::Int(index as i64)].into_iter().chain(carried));
            carried = self.block(frame, body)?;
        }
        Ok(carried)
    }

    pub(crate) fn team(
        &mut self,
        frame: &mut Frame<'a>,
        body: &'a Block,
        args: &[Datum],
    ) -> Result<Vec<Datum>, Exit> {
        let (threads, mut sums) = (args[0].integer()?, args[1..].to_vec());
        for thread in 0..threads {
            frame.bind(&body.params, [Datum::Int(thread)].into_iter().chain(sums));
            self.tapes.path.push(thread as usize);
            self.tapes.team_sizes.push(threads as usize);
            let yields = self.block(frame, body);
            self.tapes.path.pop();
            self.tapes.team_sizes.pop();
            sums = yields?;
        }
        Ok(sums)
    }

    pub(crate) fn uncounted_loop(
        &mut self,
        frame: &mut Frame<'a>,
        body: &'a Block,
        initial: &[Datum],
    ) -> Result<Vec<Datum>, Exit> {
        let mut carried = initial.to_vec();
        loop {
            frame.bind(&body.params, carried);
            carried = self.block(frame, body)?;
            if carried.remove(0).integer()? == 0 {
                return Ok(carried);
            }
        }
    }
}

impl Exit {
    fn placed(self, function: &Function, operation: impl FnOnce() -> String, at: SpotId) -> Stopped {
        match self {
            Exit::Here(trap) => Stopped { trap, function: function.name.clone(), operation: operation(), at },
            Exit::Within(stopped) => *stopped,
        }
    }
}
