//! Checks that IR is well formed, in time proportional to its size. That means:
//!
//! - Each value is defined once, and no constant is. It is used only after that, inside the block that defines it.
//! - A constant is a value of its type.
//! - No two instructions of a function share an id.
//! - Each operation has the arguments, results and blocks that `signatures.rs` lists. Qualifiers do not count.
//! - A branch's or an uncounted loop's condition is a `bool`. A counted loop's bounds have the type of its index.
//! - What flows into a block's parameters and an instruction's results agrees in number and type.
//! - Locals stand first in a function, or in a block that owns them. A guard is dismissed in its own block.
//! - A call agrees with its callee's declaration, or with the callee itself. A launch has its further arguments.

mod signatures;

use std::fmt;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::*;

/// The first thing that is wrong with a function.
#[derive(Clone, Debug)]
pub struct Malformed {
    pub message: String,
    /// The instruction at fault, or the one whose block is.
    pub at: Option<SpotId>,
    /// The function, as text.
    pub listing: String,
}

impl fmt::Display for Malformed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}, in\n{}", self.message, self.listing)
    }
}

impl std::error::Error for Malformed {}

/// All but its calls of other functions in the IR, which a pass over one function does not have at hand.
pub fn verify(module: &Module, function: &Function) -> Result<(), Malformed> {
    Verifier::run(module, None, function)
}

/// In a debug build, blames a fault on the step that has just made the function.
pub fn debug_verify(module: &Module, function: &Function, when: impl std::fmt::Display) {
    if cfg!(debug_assertions)
        && let Err(fault) = verify(module, function)
    {
        panic!("{when}: {fault}");
    }
}

/// The roots and all that they call.
pub fn verify_all(
    module: &Module,
    functions: &Functions,
    roots: impl IntoIterator<Item = FuncId>,
) -> Result<(), Malformed> {
    callees_first(functions, roots)
        .into_iter()
        .try_for_each(|id| Verifier::run(module, Some(functions), &functions[id]))
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Scope {
    #[default]
    Before,
    Inside,
    After,
}

struct Verifier<'a> {
    module: &'a Module,
    functions: Option<&'a Functions>,
    values: &'a Values,
    scopes: SecondaryMap<Value, Scope>,
    ids: FxHashSet<InstId>,
    /// The innermost instruction that is being checked.
    current: Option<&'a Inst>,
}

type Checked = Result<(), String>;

impl<'a> Verifier<'a> {
    fn run(
        module: &'a Module,
        functions: Option<&'a Functions>,
        function: &'a Function,
    ) -> Result<(), Malformed> {
        let (values, scopes, ids) = (&function.values, SecondaryMap::new(), FxHashSet::default());
        let mut verifier = Verifier { module, functions, values, scopes, ids, current: None };
        verifier.block(&function.body, true).map_err(|message| Malformed {
            message: match verifier.current {
                Some(inst) => format!("`{}`: {message}", mnemonic(module, inst.op)),
                None => message,
            },
            at: verifier.current.map(|inst| inst.pos.spot),
            listing: print_function(module, function),
        })
    }

    fn block(&mut self, block: &'a Block, mut may_be_local: bool) -> Checked {
        self.define(&block.params)?;
        let (outer, mut guards) = (self.current, FxHashSet::<Value>::default());
        for inst in &block.insts {
            self.current = Some(inst);
            match inst.op {
                Op::Local { .. } if !may_be_local => {
                    return Err("it must stand first in a function, or in a block that owns it".into());
                }
                Op::Guard => guards.extend(&inst.results),
                Op::Dismiss if !inst.args.iter().all(|guard| guards.contains(guard)) => {
                    return Err("its argument is no guard of this block".into());
                }
                _ => {}
            }
            may_be_local &= matches!(inst.op, Op::Local { .. });
            self.inst(inst)?;
        }
        self.current = outer;
        block.yields.iter().try_for_each(|&value| self.check_use(value))?;
        for &value in block.params.iter().chain(block.insts.iter().flat_map(|inst| &inst.results)) {
            self.scopes[value] = Scope::After;
        }
        Ok(())
    }

    fn inst(&mut self, inst: &'a Inst) -> Checked {
        if !self.ids.insert(inst.id) {
            return Err("an earlier instruction has the same id".into());
        }
        inst.args.iter().try_for_each(|&arg| self.check_use(arg))?;
        inst.blocks.iter().try_for_each(|nested| self.block(nested, inst.op.owns_locals()))?;
        self.signature(inst)?;
        self.define(&inst.results)
    }

    fn define(&mut self, values: &[Value]) -> Checked {
        for &value in values {
            if self.values.is_constant(value)
                || std::mem::replace(&mut self.scopes[value], Scope::Inside) != Scope::Before
            {
                return Err(format!("{} is defined twice", self.describe(value)));
            }
        }
        Ok(())
    }

    fn check_use(&self, value: Value) -> Checked {
        let (ty, types) = (self.values.ty(value), &self.module.types);
        let fits = match self.values.constant(value) {
            None if self.scopes[value] == Scope::Inside => true,
            None => return Err(format!("{} is not in scope", self.describe(value))),
            Some(&Const::Int(number)) => match types.integer(ty) {
                Some((bits, _)) => bits >= 64 || types.wrap(ty, number) == number,
                None => ty.is_pointer(),
            },
            Some(Const::Float(_)) => ty.is_float(),
            Some(Const::Digits(_)) => ty == Ty::LONG_DOUBLE,
            Some(Const::Undefined) => true,
            Some(Const::String(_) | Const::Global(_) | Const::Function(_)) => ty.is_pointer(),
        };
        if fits {
            Ok(())
        } else {
            Err(format!("a constant is no value of `{}`", print_type(self.module, ty)))
        }
    }

    fn describe(&self, value: Value) -> String {
        self.values.name(value).map_or(format!("the unnamed value {value}"), |name| format!("`%{name}`"))
    }
}
