//! Everything that would make a derivative wrong, and so is an error.

mod by_products;
pub mod checks;
mod side_channels;
mod stages;
mod text;
mod threads;
