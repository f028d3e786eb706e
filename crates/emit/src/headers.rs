//! The parts of the runtime that only some code needs.

use std::collections::BTreeSet;

use gradsmith_ir::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Header {
    Blas,
    Borders,
    Callables,
    Checkpoints,
    Cuda,
    Eigen,
    EigenSparse,
    Endless,
    Graph,
    KeyedContainers,
    Lanes,
    Lengths,
    Messages,
    Numbers,
    Overlap,
    Patterns,
    Primitives,
    Statics,
    Team,
    TeamThreads,
    Throwing,
    Watch,
}

impl Header {
    pub fn stem(self) -> String {
        match self {
            Header::EigenSparse => "eigen_sparse".into(),
            Header::KeyedContainers => "keyed_containers".into(),
            Header::TeamThreads => "team_threads".into(),
            _ => format!("{self:?}").to_lowercase(),
        }
    }

    /// None for what each unit has, or each that is checked.
    fn of_namespace(namespace: &str) -> Option<Header> {
        Some(match namespace {
            "gradsmith" | "check" => return None,
            "borders" => Header::Borders,
            "callables" => Header::Callables,
            "keyed" => Header::KeyedContainers,
            "cuda" => Header::Cuda,
            "graph" | "long_graph" => Header::Graph,
            "lengths" => Header::Lengths,
            "messages" => Header::Messages,
            "numbers" => Header::Numbers,
            "overlap" => Header::Overlap,
            "patterns" => Header::Patterns,
            "primitive" | "routine" => Header::Primitives,
            "blas" => Header::Blas,
            "eigen" => Header::Eigen,
            "statics" => Header::Statics,
            "throwing" => Header::Throwing,
            "sparse" => Header::EigenSparse,
            _ => Header::Team,
        })
    }

    /// For what a stand-in names in the runtime.
    fn of_name(name: &str) -> Option<Header> {
        let (namespace, _) = name.trim_start_matches(':').strip_prefix("gradsmith::")?.split_once("::")?;
        Header::of_namespace(namespace).filter(|&header| header != Header::Team)
    }

    pub fn needed_by(
        module: &Module,
        request: &Request,
        function: &Function,
        functions: &Functions,
        is_on_gpu: bool,
    ) -> BTreeSet<Header> {
        let hooks = &request.recipe.hooks;
        let mut needed = BTreeSet::from_iter(is_on_gpu.then_some(Header::Cuda));
        needed.extend(matches!(function.kind, FunctionKind::PatternScout).then_some(Header::Patterns));
        needed.extend(module.starts_threads.then_some(Header::TeamThreads));
        needed.extend(hooks.finish.map(|_| Header::Watch));
        function.body.for_each_use(&mut |value| {
            let Some(&Const::Global(id)) = function.values.constant(value) else { return };
            needed.extend(match &module.globals[id].access {
                GlobalAccess::Named(name) => Header::of_name(name),
                GlobalAccess::Static { .. } => Some(Header::Statics),
                _ => None,
            });
        });
        function.body.walk(&mut |inst| {
            needed.extend(match inst.op {
                Op::Allocate(Allocator::Endless) => Some(Header::Endless),
                Op::Allocate(Allocator::Exception) => Some(Header::Throwing),
                Op::Border(_) => Some(Header::Borders),
                Op::Notes(_) => Some(Header::Checkpoints),
                Op::Lanes(_) => Some(Header::Lanes),
                Op::Team | Op::Sync(_) if !is_on_gpu => Some(Header::Team),
                Op::Gpu(_)
                | Op::Allocate(Allocator::Cuda(_) | Allocator::CudaTape(_) | Allocator::CudaShadow(_))
                | Op::Free(Allocator::Cuda(_)) => Some(Header::Cuda),
                Op::Runtime { name, .. } => Header::of_namespace(name.split("::").next().unwrap_or_default()),
                Op::Call(callee) if functions[callee].is_kernel() => Some(Header::Cuda),
                Op::CallOriginal(callee) => match &module.declarations[callee] {
                    Declaration { part, syntax: CallSyntax::Free(name), .. }
                        if part.is_some() || name.starts_with("gradsmith::") =>
                    {
                        Header::of_name(name)
                    }
                    _ => None,
                },
                _ => None,
            })
        });
        needed
    }
}
