//! The wire formats of model providers.
//!
//! A dialect is two things: a function from a [`Prompt`] to a request body, and a [`Decoder`] from
//! frames to [`Chunk`]s. What a model takes is in [`models`]: `fit` applies that before a request,
//! and `repair` corrects it after a refusal. Nothing outside this module knows one dialect from another.

mod ai_sdk;
mod anthropic;
mod bedrock;
mod chunk;
mod endpoint;
mod files;
mod fit;
mod gemini;
mod history;
pub mod models;
mod names;
mod openai_chat;
mod openai_responses;
mod output;
mod prompt;
mod reading;
mod repair;
mod repair_set;
mod replay;
mod schema;
mod settings;
mod transcript;
mod words;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use chunk::{Chunk, Citation, Extent, Slot, SlotKind};
pub use files::Access;
pub use fit::{Notice, NoticeCode};
pub use models::{JsonMode, ReasoningFormat, ReasoningHistory};
pub use prompt::{AssistantItem, Entry, File, Prompt, Turn, UserItem};
pub use repair::Sent;
pub use repair_set::Repairs;
pub use replay::PREFIX_FIELD;
pub use settings::*;
pub use words::has_word;

use crate::json;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Bedrock,
    /// Chosen by giving an AI SDK model, and never by name.
    AiSdk,
}

/// An HTTP `POST`, without credentials.
#[derive(Debug)]
pub struct Request {
    pub url: String,
    pub headers: Vec<(&'static str, &'static str)>,
    /// The header in which the host wants the token, if not as a bearer.
    pub token_header: Option<&'static str>,
    pub body: Value,
    /// One for each setting that was left out or changed.
    pub notices: Vec<Notice>,
    pub sent: Sent,
}

/// Reads one response. Errors of the common `{error}` form are found by the caller.
pub trait Decoder {
    /// One frame of a stream. A Bedrock frame comes as `{<eventType>: payload}`.
    fn frame<'a>(&mut self, frame: &'a Value, chunks: &mut Vec<Chunk<'a>>);

    /// A reply that was not streamed.
    fn whole<'a>(&mut self, body: &'a Value, chunks: &mut Vec<Chunk<'a>>);

    /// The body has ended, cleanly or not.
    fn end(&mut self, _chunks: &mut Vec<Chunk<'_>>) {}

    /// Whether `[DONE]` completes a reply that gave no finish reason.
    fn may_end_unfinished(&self) -> bool {
        false
    }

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
            Self::AiSdk => "aiSdk",
        }
    }

    /// Whether streams come as AWS event stream frames rather than SSE.
    pub fn is_binary(self) -> bool {
        self == Self::Bedrock
    }

    /// `settings` and `prompt` are left as they were sent, fitted to the model.
    pub fn request(self, settings: &mut Settings, prompt: &mut Prompt<'_>) -> Request {
        let notices = fit::fit(settings, prompt);
        let mut body = match self {
            Self::OpenaiChat => openai_chat::body(settings, prompt),
            Self::OpenaiResponses => openai_responses::body(settings, prompt),
            Self::Anthropic => anthropic::body(settings, prompt),
            Self::Gemini => gemini::body(settings, prompt),
            Self::Bedrock => bedrock::body(settings, prompt),
            Self::AiSdk => ai_sdk::body(settings, prompt),
        };
        let sent = Sent::new(settings, prompt, &body);
        if settings.extra_body.is_object() {
            json::merge(&mut body, &settings.extra_body);
        }
        let url = endpoint::url(self, settings);
        let headers = endpoint::headers(self, settings);
        let token_header = endpoint::token_header(self, settings);
        Request { url, headers, token_header, body, notices, sent }
    }

    pub fn decoder(self, settings: &Settings) -> Box<dyn Decoder> {
        match self {
            Self::OpenaiChat => Box::new(openai_chat::ChatDecoder::new(&settings.tools)),
            Self::OpenaiResponses => Box::<openai_responses::ResponsesDecoder>::default(),
            Self::Anthropic => Box::<anthropic::AnthropicDecoder>::default(),
            Self::Gemini => Box::<gemini::GeminiDecoder>::default(),
            Self::Bedrock => Box::<bedrock::BedrockDecoder>::default(),
            Self::AiSdk => Box::new(ai_sdk::AiSdkDecoder::new(settings.sdk_provider())),
        }
    }
}
