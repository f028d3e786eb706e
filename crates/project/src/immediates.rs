//! A source that uses a derivative in a constant expression is valid only once it has that derivative. So it is parsed
//! for those requests alone, and then again with their answers.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use gradsmith_emit::immediate_definitions;
use gradsmith_frontend::{
    Export, ExportError, Finder, Found, LowerOptions, Order, Reference, Tree, link, lower,
};

use crate::derive::derive;
use crate::pass::Pass;

/// A constant expression can call only what its own source defines.
struct NoOtherSources;

impl Finder for NoOtherSources {
    fn definition(&mut self, _: &Reference) -> Found {
        Found::Nothing
    }

    fn overriders(&mut self, _: &Reference, _: &[usize]) -> Vec<(usize, Arc<Tree>)> {
        Vec::new()
    }
}

impl Pass<'_> {
    /// If a request is refused, it gives the first parse, from which the usual steps report that.
    pub fn export_with_immediates(&self, source: &Path, order: Order) -> Result<Export, ExportError> {
        let mut first = self.project.scratch.export(source, Order { only_immediates: true, ..order })?;
        let tree = Arc::new(first.tree.take().expect("a tree was ordered"));
        let options = LowerOptions { numerical: &BTreeSet::new(), tuning: self.project.options.tuning };
        let answer = |request| {
            let program = lower(&link(0, Arc::clone(&tree), request, &mut NoOtherSources), options).ok()?;
            let written = program.request.written.clone();
            Some((derive(program, Default::default()).ok()?.code, written))
        };
        let Some(answers) = tree.requests().into_iter().map(answer).collect::<Option<Vec<_>>>() else {
            return Ok(Export { tree: Arc::into_inner(tree), ..first });
        };
        let immediates = immediate_definitions(answers.iter().map(|(code, written)| (code, written)));
        self.project.scratch.export(source, Order { immediates: &immediates, ..order })
    }
}
