//! Ends strings, streams and the like if an exception passes. Only their own compiled code touches them, so their
//! destructor can run at any moment.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::function::Writer;

/// The positions in a block at which an object is built, and those at which the same one is ended.
#[derive(Default)]
pub(crate) struct Guards {
    start_for_end: FxHashMap<usize, usize>,
    names: FxHashMap<usize, String>,
}

impl Guards {
    pub fn find(module: &Module, block: &Block) -> Guards {
        let (mut guards, mut built) = (Guards::default(), FxHashMap::default());
        for (at, inst) in block.insts.iter().enumerate() {
            let Op::CallOriginal(callee) = inst.op else { continue };
            let callee = &module.declarations[callee];
            if callee.makes_object() || callee.syntax == CallSyntax::Constructor {
                built.insert(inst.args[0], at);
            } else if callee.syntax == CallSyntax::Destructor
                && let Some(start) = built.remove(&inst.args[0])
                && matches!(callee.body, Err(Missing::Definition))
            {
                guards.start_for_end.insert(at, start);
                guards.names.insert(start, String::new());
            }
        }
        guards
    }
}

impl<'a> Writer<'a> {
    /// Writes the instruction at this position of its block.
    pub fn guarded(&mut self, inst: &'a Inst, is_inlined: bool, at: usize, guards: &mut Guards) {
        if let Some(start) = guards.start_for_end.get(&at) {
            return self.lines.push(format!("{}.end();", guards.names[start]));
        }
        self.simple(inst, is_inlined);
        if let Some(name) = guards.names.get_mut(&at) {
            *name = self.names.declare(Some("guard"));
            let object = self.expr(inst.args[0]);
            let class = self.speller.ty(object.ty.pointee());
            self.lines.push(format!("gradsmith::Guard<{class}> {name}{{{}}};", object.text));
        }
    }
}
