//! Why a run failed.

mod classify;
mod said;
mod secrets;
mod wording;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use said::Said;
pub use secrets::Secrets;

use crate::json::JsonError;
use crate::limits::{MAX_ERROR_MESSAGE_BYTES, MAX_JSON_DEPTH, cut};

/// A failure as plain JSON.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub code: ErrorCode,
    pub message: String,
    /// The HTTP status, if the server refused the request.
    pub status: Option<u16>,
    /// Whether the same request may succeed later.
    pub retryable: bool,
    /// How long a backend that refused the request asks the client to wait.
    pub retry_after_ms: Option<u32>,
    /// Set by a handler where the code alone would blame the person or their connection.
    pub fault: Option<Fault>,
    /// For work that nobody watches: how long it rests before it is tried again, or null if it is not.
    #[cfg_attr(feature = "typescript", ts(type = "number | null", optional))]
    pub rest_ms: Option<Option<u32>>,
}

/// Whose trouble a failure is, when it is not that of the person who is chatting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The app's key, model or request was refused.
    App,
    /// The server could not reach the model.
    Provider,
}

/// Stable names for what can go wrong. New ones may be added.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    InvalidOptions,
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    RateLimited,
    QuotaExceeded,
    ContextOverflow,
    ServerError,
    ProviderError,
    Network,
    Timeout,
    Truncated,
    InvalidResponse,
    Limit,
    InvalidOutput,
    Callback,
    Unsupported,
    Storage,
    Wasm,
}

impl Failure {
    pub fn fatal(code: ErrorCode, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            status: None,
            retryable: false,
            retry_after_ms: None,
            fault: None,
            rest_ms: None,
        }
    }

    pub fn transient(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { retryable: true, ..Self::fatal(code, message) }
    }

    pub fn limit(subject: &str, max: usize, unit: &str) -> Self {
        Self::fatal(ErrorCode::Limit, format!("{subject} is over the limit of {max} {unit}."))
    }

    pub fn truncated() -> Self {
        Self::transient(ErrorCode::Truncated, "The stream ended before the reply was complete.")
    }

    /// For a frame that should have been JSON.
    pub fn unreadable(error: JsonError, text: &str) -> Self {
        match error {
            JsonError::TooDeep => Self::too_deep(),
            JsonError::Invalid => Self::transient(
                ErrorCode::InvalidResponse,
                format!("The server sent malformed JSON: {text}"),
            ),
        }
    }

    pub fn too_deep() -> Self {
        Self::limit("JSON nesting", MAX_JSON_DEPTH, "levels")
    }

    /// Fit to be shown: without credentials, and of bounded length.
    pub fn sanitized(mut self, secrets: &Secrets) -> Self {
        // Redacting comes first, since a cut could leave half a secret unrecognisable.
        secrets.redact(&mut self.message);
        cut(&mut self.message, MAX_ERROR_MESSAGE_BYTES);
        self
    }
}
