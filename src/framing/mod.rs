//! Finding records and values in bytes that arrive in arbitrary pieces.

#[cfg(feature = "agent")]
mod event_stream;
mod partial_json;
mod shape;
mod sse;

#[cfg(feature = "agent")]
pub use event_stream::{EventStreamFrame, EventStreamParser, crc32};
pub use partial_json::{Edit, Key, PartialJson};
pub use shape::Shape;
pub use sse::{SseParser, SseRecord};
