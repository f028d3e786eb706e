//! Keeps the headers that sources start with precompiled, between the passes of watch mode.

mod choice;
pub(crate) mod store;
