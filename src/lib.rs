//! The core of the `millrace` npm package.
//!
//! Nothing here does I/O, reads a clock or draws random numbers, except `web`, which binds the
//! core to JavaScript. Start at [`agent::Run`].

#[macro_use]
pub mod json;

#[cfg(feature = "agent")]
pub mod agent;
pub mod call_state;
pub mod cost;
#[cfg(feature = "agent")]
pub mod dialect;
pub mod display;
#[cfg(feature = "agent")]
pub mod encode;
pub mod error;
pub mod event;
pub mod framing;
pub mod limits;
pub mod message;
pub mod outbox;
pub mod read_event;
#[cfg(feature = "remote")]
pub mod remote;
mod seen;
pub mod stored;
#[cfg(target_arch = "wasm32")]
pub mod web;
