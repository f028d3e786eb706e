//! Where in the sources an instruction comes from.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use cranelift_entity::entity_impl;

use crate::DeclId;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpotId(u32);
entity_impl!(SpotId, "spot");

/// Positions are no part of a fingerprint.
impl Hash for SpotId {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub path: String,
    /// Errors in it are reported at the line that calls it.
    pub system: bool,
    /// It is a header of the C or C++ library, the compiler or the CUDA toolkit.
    pub standard: bool,
}

/// A place in a source file.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    pub file: usize,
    pub line: u32,
    pub column: u32,
}

/// Where an instruction comes from, with the calls that were inlined to bring it here.
#[derive(Clone, Debug, Default, Hash)]
pub struct Pos {
    pub spot: SpotId,
    pub inlined: Option<Arc<InlinedCall>>,
}

#[derive(Clone, Debug, Hash)]
pub struct InlinedCall {
    pub callee: DeclId,
    pub call: SpotId,
    /// The calls inlined into the callee before, on the way to the instruction.
    pub inner: Option<Arc<InlinedCall>>,
}

impl Pos {
    pub fn at(spot: SpotId) -> Pos {
        Pos { spot, inlined: None }
    }

    /// The inlined calls that lead here, outermost first.
    pub fn calls(&self) -> impl Iterator<Item = (DeclId, SpotId)> {
        std::iter::successors(self.inlined.as_deref(), |call| call.inner.as_deref())
            .map(|call| (call.callee, call.call))
    }

    /// This position in `callee`, once that is inlined at `call`.
    pub fn inlined_at(&self, callee: DeclId, call: &Pos) -> Pos {
        let chain: Vec<_> = call.calls().chain([(callee, call.spot)]).collect();
        let inlined = chain.into_iter().rfold(self.inlined.clone(), |inner, (callee, call)| {
            Some(Arc::new(InlinedCall { callee, call, inner }))
        });
        Pos { spot: self.spot, inlined }
    }
}
