//! What a derivative depends on, fed to a hasher.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use crate::*;

impl Program {
    /// Everything but positions, and how the request's list was written.
    pub fn hash_structure(&self, hasher: &mut impl Hasher) {
        let Program { module, functions, request } = self;
        (
            module.tuning,
            module.local_alignment,
            module.starts_threads,
            &module.types,
            &module.globals,
            &module.declarations,
            functions,
        )
            .hash(hasher);
        request.recipe.hash(hasher);
        (
            request.mode,
            request.function,
            &request.parameters,
            &request.name,
            &request.member,
            &request.declared,
            request.is_by_build,
        )
            .hash(hasher);
    }

    /// What the messages of run-time checks are made of.
    pub fn hash_lines(&self, hasher: &mut impl Hasher) {
        for function in self.functions.values() {
            function.body.walk(&mut |inst| self.module.file_and_line(inst.pos.spot).hash(hasher));
        }
    }
}

impl Function {
    /// Leaves out what depends on other functions. It serves to say which one changed, and proves nothing.
    pub fn hash_own_code(&self, module: &Module, hasher: &mut impl Hasher) {
        self.kind.hash(hasher);
        self.body.walk(&mut |inst| {
            match inst.op {
                op if op.is_call() => discriminant(&op).hash(hasher),
                op => op.hash(hasher),
            }
            for &arg in &inst.args {
                match self.values.constant(arg) {
                    Some(Const::Global(id)) => module.globals[*id].name.hash(hasher),
                    Some(Const::Function(id)) => module.declarations[*id].name.hash(hasher),
                    constant => (arg, constant, self.values.name(arg)).hash(hasher),
                }
            }
        });
    }
}
