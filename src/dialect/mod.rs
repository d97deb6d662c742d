//! The wire formats of model providers.
//!
//! A dialect is two things: a function from a [`Prompt`] to a request body, and a [`Decoder`] from
//! frames to [`Chunk`]s. Nothing outside this module knows one dialect from another.

mod chunk;
mod prompt;
mod settings;

use serde::Deserialize;
use serde_json::Value;

pub use chunk::{Chunk, Slot, SlotKind};
pub use prompt::{AssistantItem, Entry, File, Prompt, Turn, UserItem};
pub use settings::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Bedrock,
}

/// An HTTP `POST`, without credentials.
#[derive(Debug)]
pub struct Request {
    pub url: String,
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: Value,
}

/// Reads one response. Errors of the common `{error}` form are found by the caller.
pub trait Decoder {
    /// One frame of a stream. A Bedrock frame comes as `{<eventType>: payload}`.
    fn frame<'a>(&mut self, frame: &'a Value, chunks: &mut Vec<Chunk<'a>>);

    /// A reply that was not streamed.
    fn whole<'a>(&mut self, body: &'a Value, chunks: &mut Vec<Chunk<'a>>);

    /// The body has ended, cleanly or not.
    fn end(&mut self, _chunks: &mut Vec<Chunk<'_>>) {}

    /// The fields whose string becomes a [`Chunk::Delta`] unchanged and unremembered.
    ///
    /// After a frame that gave only such a delta, frames that differ from it only in that string
    /// bypass the decoder. See [`crate::framing::Shape`].
    fn delta_fields(&self) -> &'static [&'static str];
}

impl Dialect {
    pub fn for_model(model: &str) -> Self {
        if model.starts_with("claude") { Self::Anthropic } else { Self::OpenaiChat }
    }

    /// The key under which parts keep this dialect's data in `providerMetadata`.
    pub fn namespace(self) -> &'static str {
        match self {
            Self::OpenaiChat => "openaiCompatible",
            Self::OpenaiResponses => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "google",
            Self::Bedrock => "bedrock",
        }
    }

    /// Whether streams come as AWS event stream frames rather than SSE.
    pub fn is_binary(self) -> bool {
        self == Self::Bedrock
    }

    pub fn request(self, _settings: &Settings, _prompt: &Prompt<'_>) -> Request {
        todo!()
    }

    pub fn decoder(self) -> Box<dyn Decoder> {
        todo!()
    }
}
