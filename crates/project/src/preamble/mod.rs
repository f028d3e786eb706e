//! Keeps the headers that sources start with precompiled, between the passes of watch mode.

mod choice;
mod spares;
pub(crate) mod store;
