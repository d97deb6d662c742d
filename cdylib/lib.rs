//! The wasm binary, whose exports are those of `millrace::web`.

pub use millrace::*;
