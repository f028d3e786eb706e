//! What the last good pass derived, for telling why something is stale.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::cache::Digest;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct History {
    /// By the requesting source and the derivative's name.
    pub requests: BTreeMap<(String, String), (Digest, OwnCode)>,
    pub nodes: BTreeSet<u128>,
}

/// By each function's source and name.
pub(crate) type OwnCode = BTreeMap<(String, String), Digest>;
