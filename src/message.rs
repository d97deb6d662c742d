//! The message parts that the reducer writes, and the accounting that goes with them.
//!
//! Parts have the shapes of the AI SDK's `UIMessage`, so its components can render them.

use std::ops::AddAssign;
use std::rc::Rc;

use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::cost::Cost;
use crate::json::Json;

/// An id or name. Every delta carries one, so cloning must be free.
pub type Id = Rc<str>;

/// What a provider needs to see again, such as a signature, under that provider's name.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(
    feature = "typescript",
    derive(ts_rs::TS),
    ts(type = "Record<string, Record<string, JsonValue | undefined>>")
)]
pub struct ProviderMetadata(pub Json);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum MessageStatus {
    Running,
    Waiting,
    Complete,
    Incomplete,
}

/// Why a message is `incomplete`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum IncompleteReason {
    Aborted,
    Error,
    Length,
    ContentFilter,
    MaxSteps,
    MaxCost,
    Repeating,
    Blocked,
    /// The page was closed or crashed.
    Interrupted,
}

/// The parts whose `type` is fixed. Tool and data parts carry a name in theirs.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum ContentPart {
    StepStart,
    Text {
        text: String,
        state: Option<TextState>,
        provider_metadata: Option<ProviderMetadata>,
    },
    Reasoning {
        text: String,
        state: Option<TextState>,
        provider_metadata: Option<ProviderMetadata>,
    },
    SourceUrl {
        source_id: Id,
        url: String,
        title: Option<String>,
        provider_metadata: Option<ProviderMetadata>,
    },
    SourceDocument {
        source_id: Id,
        media_type: String,
        title: String,
        filename: Option<String>,
        provider_metadata: Option<ProviderMetadata>,
    },
    File {
        media_type: String,
        url: String,
        filename: Option<String>,
        provider_metadata: Option<ProviderMetadata>,
    },
    /// Something that only its provider understands. It has nothing to show.
    Custom {
        #[cfg_attr(feature = "typescript", ts(type = "`${string}.${string}`"))]
        kind: String,
        provider_metadata: Option<ProviderMetadata>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum TextKind {
    Text,
    Reasoning,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum TextState {
    Streaming,
    Done,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum FinishReason {
    Stop,
    Length,
    ToolCalls,
    ContentFilter,
    Pause,
    Error,
    Other,
}

/// Token counts. One that the provider did not report is absent.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Cache reads and writes included.
    pub input_tokens: Option<u64>,
    /// Reasoning included.
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
    /// From `price`, or else as a gateway reports it. A sum has none if any of its terms has none.
    pub cost: Option<Cost>,
    /// The provider did not report a count, so it is worked out from lengths.
    pub estimated: Option<bool>,
}

impl Usage {
    /// Reads our own serialised form.
    pub fn from_json(usage: &Value) -> Self {
        Self {
            input_tokens: usage["inputTokens"].as_u64(),
            output_tokens: usage["outputTokens"].as_u64(),
            cache_read_tokens: usage["cacheReadTokens"].as_u64(),
            cache_write_tokens: usage["cacheWriteTokens"].as_u64(),
            reasoning_tokens: usage["reasoningTokens"].as_u64(),
            cost: Cost::from_json(&usage["cost"]),
            estimated: usage["estimated"].as_bool(),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Fills in what the provider has not reported. Some servers report zeros instead. An output
    /// that is below the estimate is an early reading, unless the reply had come to its end.
    pub fn estimate(&mut self, input_tokens: u64, output_bytes: usize, has_finished: bool) {
        let reported = *self;
        let output_tokens = (output_bytes as u64).div_ceil(4);
        let has_input = self.input_tokens.is_some_and(|count| count > 0);
        if !has_input {
            self.input_tokens = Some(input_tokens);
        }
        let is_final = has_finished && (has_input || self.output_tokens != Some(0));
        if self.output_tokens.is_none_or(|count| count < output_tokens && !is_final) {
            self.output_tokens = Some(output_tokens);
        }
        if *self != reported {
            self.estimated = Some(true);
            // A cost that came with an early reading would be too low.
            self.cost = self.cost.filter(|_| has_finished);
        }
    }

    /// Takes a later reading of the same running totals.
    pub fn update(&mut self, later: Self) {
        self.cost = later.cost.or(self.cost);
        self.combine(later, |known, later| later.or(known));
    }

    /// What the request and its reply together take of the context window.
    pub fn total(&self) -> Option<u64> {
        sum(self.input_tokens, self.output_tokens)
    }

    fn combine(&mut self, other: Self, pick: fn(Option<u64>, Option<u64>) -> Option<u64>) {
        self.input_tokens = pick(self.input_tokens, other.input_tokens);
        self.output_tokens = pick(self.output_tokens, other.output_tokens);
        self.cache_read_tokens = pick(self.cache_read_tokens, other.cache_read_tokens);
        self.cache_write_tokens = pick(self.cache_write_tokens, other.cache_write_tokens);
        self.reasoning_tokens = pick(self.reasoning_tokens, other.reasoning_tokens);
        self.estimated = self.estimated.or(other.estimated);
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        if self.is_empty() {
            *self = other;
        } else if !other.is_empty() {
            self.cost = Cost::sum(self.cost, other.cost);
            self.combine(other, sum);
        }
    }
}

/// Adds two counts; absent only if both are.
pub fn sum(first: Option<u64>, second: Option<u64>) -> Option<u64> {
    first.or(second).map(|_| first.unwrap_or(0).saturating_add(second.unwrap_or(0)))
}
