//! A function around the requested one, where a request means more than to run its body.

use gradsmith_ir::*;

use super::{Lowered, Lowerer};
use crate::link::Linked;
use crate::tree::FunctionIndex;

pub(super) fn is_needed(linked: &Linked, module: &Module, request: &Request) -> bool {
    linked.dispatches.get(&request.function).is_some_and(|classes| !classes.is_empty())
        || matches!(module.declarations[request.function].body, Err(Missing::Replaced(_)))
        || !copies(linked, module, request).is_empty()
}

/// The caller's adjoint of a container is no seed, so the function must work on a copy with a shadow of its own.
fn copies(linked: &Linked, module: &Module, request: &Request) -> Vec<(usize, FunctionIndex, FunctionIndex)> {
    let first = usize::from(module.declarations[request.function].this.is_some());
    let all = linked.target().into_iter().flat_map(|target| &target.copies);
    all.map(|&(index, constructor, destructor)| (first + index, constructor, destructor))
        .filter(|(index, ..)| request.parameters.contains(index))
        .collect()
}

impl Lowerer<'_> {
    pub(super) fn wrapper(mut self, request: &Request) -> Lowered<Function> {
        let (module, requested) = (self.b.module, self.origin);
        let declaration = &module.declarations[requested];
        let params: Vec<Value> = declaration
            .all_parameters()
            .iter()
            .map(|parameter| self.b.values.add(parameter.ty, Some(parameter.name.as_str().into())))
            .collect();
        let (mut args, copies) = (params.clone(), copies(self.linked, module, request));
        for &(index, constructor, _) in &copies {
            args[index] = self.variable(self.b.ty(params[index]).pointee(), None)?;
            self.call_with(self.linked.id((REQUESTER, constructor)), vec![args[index], params[index]])?;
        }
        let result = match self.linked.dispatches.get(&requested) {
            Some(classes) if !classes.is_empty() => self.call_virtual(requested, &args, false)?,
            _ => self.call_with(requested, args.clone())?,
        };
        for &(index, _, destructor) in copies.iter().rev() {
            self.call_with(self.linked.id((REQUESTER, destructor)), vec![args[index]])?;
        }
        Ok(self.b.finish(
            declaration.name.clone(),
            request.function,
            FunctionKind::Plain,
            params,
            result.into_iter().collect(),
        ))
    }
}
