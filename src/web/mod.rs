//! The bindings to JavaScript. Only the shim sees them.
//!
//! Effects and patches cross as one JSON string for each call, which `JSON.parse` turns into
//! objects far faster than they could be built from here.

#[cfg(feature = "agent")]
mod agent;
#[cfg(feature = "agent")]
mod encode;
#[cfg(feature = "agent")]
mod http;
#[cfg(feature = "remote")]
mod remote;
#[cfg(feature = "agent")]
mod tasks;

use serde::Serialize;
use talc::wasm::{WasmDynamicTalc, new_wasm_dynamic_allocator};
use wasm_bindgen::prelude::*;

#[cfg(feature = "agent")]
pub use agent::AgentRun;
#[cfg(feature = "agent")]
pub use encode::WireEncoder;
#[cfg(feature = "agent")]
pub use http::send;
#[cfg(feature = "remote")]
pub use remote::RemoteReader;

use crate::json;

/// Smaller and faster than the default allocator.
#[global_allocator]
static ALLOCATOR: WasmDynamicTalc = new_wasm_dynamic_allocator();

/// Lets the shim refuse a self-hosted binary from another release.
#[wasm_bindgen]
pub fn version() -> String {
    env!("CARGO_PKG_VERSION").to_owned()
}

/// `None` for an empty list, which is what most reads give.
fn to_json<T: Serialize>(items: &[T]) -> Option<String> {
    (!items.is_empty()).then(|| json::stringify(items))
}
