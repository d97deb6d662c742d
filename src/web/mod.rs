//! The bindings to JavaScript. Only the shim sees them.
//!
//! Effects and patches cross as one JSON string for each call, which `JSON.parse` turns into
//! objects far faster than they could be built from here.

#[cfg(feature = "agent")]
mod agent;
#[cfg(feature = "agent")]
mod http;
#[cfg(feature = "remote")]
mod remote;

use serde::Serialize;
use wasm_bindgen::prelude::*;

#[cfg(feature = "agent")]
pub use agent::AgentRun;
#[cfg(feature = "agent")]
pub use http::send;
#[cfg(feature = "remote")]
pub use remote::RemoteReader;

use crate::json;

/// Lets the shim refuse a self-hosted binary from another release.
#[wasm_bindgen]
pub fn version() -> String {
    env!("CARGO_PKG_VERSION").to_owned()
}

/// `None` for an empty list, which is what most reads give.
fn to_json<T: Serialize>(items: &[T]) -> Option<String> {
    (!items.is_empty()).then(|| json::stringify(items))
}
