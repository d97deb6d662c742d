//! The AI SDK's language model specification, versions 3 and 4.
//!
//! A request is the options of `doStream`, and a frame is one part of its stream. The provider's
//! package speaks to the provider, whose rules for a history still hold: see [`super::Settings::api`].

mod messages;
mod reply;
mod request;

pub use reply::AiSdkDecoder;
pub use request::body;

/// The field of a memo that holds the part's `providerMetadata`, under the name it goes back by.
const OPTIONS: &str = "providerOptions";
/// The field of a memo that names its provider. Two providers may serve one model id, and neither
/// reads the other's signatures.
const PROVIDER: &str = "provider";
