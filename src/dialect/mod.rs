//! The wire formats of model providers.
//!
//! A dialect is two things: a function from a [`Prompt`] to a request body, and a [`Decoder`] from
//! frames to [`Chunk`]s. What a model takes is in [`models`]: `fit` applies that before a request,
//! and `repair` corrects it after a refusal. Nothing outside this module knows one dialect from another.

mod ai_sdk;
mod anthropic;
mod bedrock;
mod body;
mod chunk;
mod endpoint;
mod facts;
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
mod written;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use body::Body;
pub use chunk::{Chunk, Citation, Extent, Slot, SlotKind};
pub use facts::{Fact, Facts, Position};
pub use files::Access;
pub use fit::{Notice, NoticeCode};
pub use models::{JsonMode, ReasoningFormat, ReasoningHistory};
pub use prompt::{AssistantItem, CallInput, Entry, File, Memo, NO_MEMO, Prompt, Turn, UserItem};
pub use repair::Sent;
pub use repair_set::Repairs;
pub use replay::PREFIX_FIELD;
pub use settings::*;
pub use words::has_word;
pub use written::{FilePlace, Written};

use crate::json;
use written::{Layout, Lister};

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
    pub body: Body,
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

    /// The field of a body that holds the messages.
    fn messages_field(self) -> &'static str {
        match self {
            Self::OpenaiChat | Self::Anthropic | Self::Bedrock => "messages",
            Self::OpenaiResponses => "input",
            Self::Gemini => "contents",
            Self::AiSdk => "prompt",
        }
    }

    /// `settings` and `prompt` are left as they were sent, fitted to the model. With `written`,
    /// the body lacks the passages that the host holds. That is taken away if they cannot be used.
    pub fn request(
        self,
        settings: &mut Settings,
        prompt: &mut Prompt<'_>,
        written: &mut Option<Box<Written>>,
    ) -> Request {
        let notices = fit::fit(settings, prompt);
        let has_thinking = prompt.facts.count(Fact::Thinking) > 0;
        let mut lister = Lister { written: written.as_deref_mut(), layout: Layout::default() };
        let mut body = match self {
            Self::OpenaiChat => openai_chat::body(settings, prompt, &mut lister),
            Self::OpenaiResponses => openai_responses::body(settings, prompt, &mut lister),
            Self::Anthropic => anthropic::body(settings, prompt, &mut lister),
            Self::Gemini => gemini::body(settings, prompt, &mut lister),
            Self::Bedrock => bedrock::body(settings, prompt, &mut lister),
            Self::AiSdk => ai_sdk::body(settings, prompt, &mut lister),
        };
        let sent = Sent::new(settings, has_thinking, &body);
        let field = self.messages_field();
        let mut layout = lister.layout;
        if settings.extra_body.is_object() {
            json::merge(&mut body, &settings.extra_body);
            // The list is now the app's.
            if settings.extra_body.get(field).is_some() {
                layout = Layout::default();
                *written = None;
            }
        }
        let body = Body::new(body, field, layout);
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
