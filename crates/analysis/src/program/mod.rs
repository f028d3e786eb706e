//! What the analyses of a request run over.

pub mod instances;
pub mod obstacles;
pub mod scope;
pub mod timeline;
