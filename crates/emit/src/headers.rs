//! The parts of the runtime that only some code needs.

use std::collections::BTreeSet;

use gradsmith_ir::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Header {
    Borders,
    Cuda,
    Endless,
    Graph,
    Lanes,
    Lengths,
    Numbers,
    Overlap,
    Patterns,
    Team,
    Throwing,
    Watch,
}

impl Header {
    pub fn stem(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// None for what each unit has, or each that is checked.
    fn of_namespace(namespace: &str) -> Option<Header> {
        Some(match namespace {
            "gradsmith" | "check" => return None,
            "borders" => Header::Borders,
            "cuda" => Header::Cuda,
            "graph" | "long_graph" => Header::Graph,
            "lengths" => Header::Lengths,
            "numbers" => Header::Numbers,
            "overlap" => Header::Overlap,
            "patterns" => Header::Patterns,
            _ => Header::Team,
        })
    }

    pub fn needed_by(
        request: &Request,
        function: &Function,
        functions: &Functions,
        is_on_gpu: bool,
    ) -> BTreeSet<Header> {
        let hooks = &request.recipe.hooks;
        let mut needed = BTreeSet::from_iter(is_on_gpu.then_some(Header::Cuda));
        needed.extend(matches!(function.kind, FunctionKind::PatternScout).then_some(Header::Patterns));
        needed.extend(hooks.finish.map(|_| Header::Watch));
        function.body.walk(&mut |inst| {
            needed.extend(match inst.op {
                Op::Allocate(Allocator::Endless) => Some(Header::Endless),
                Op::Allocate(Allocator::Exception) => Some(Header::Throwing),
                Op::Border(_) => Some(Header::Borders),
                Op::Lanes(_) => Some(Header::Lanes),
                op if op.hints().one_by_one => Some(Header::Lanes),
                Op::Team | Op::Sync(_) if !is_on_gpu => Some(Header::Team),
                Op::Gpu(_)
                | Op::Allocate(Allocator::Cuda(_) | Allocator::CudaTape(_) | Allocator::CudaShadow(_))
                | Op::Free(Allocator::Cuda(_)) => Some(Header::Cuda),
                Op::Runtime { name, .. } => Header::of_namespace(name.split("::").next().unwrap_or_default()),
                Op::Call(callee) if functions[callee].is_kernel() => Some(Header::Cuda),
                _ => None,
            })
        });
        needed
    }
}
