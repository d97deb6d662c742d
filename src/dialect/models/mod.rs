//! What each model accepts in a request. The dialects ask here, and the facts are in [`TABLE`].

mod efforts;
mod id;
mod table;

use serde::{Deserialize, Serialize};

pub use efforts::Efforts;
pub(super) use table::{ANY_HOST, AUDIO_VARIANTS, UNNAMED_CLAUDE};
pub use table::{HOSTS, TABLE};

use crate::dialect::words::has_word;

/// The ids that one set of capabilities applies to. The first row that fits an id is used.
#[derive(Debug)]
#[cfg_attr(feature = "typescript", derive(serde::Serialize))]
pub struct Row {
    pub scope: Scope,
    /// Words, separated by `|`, of which the id has one. Empty for any id.
    pub family: &'static str,
    /// The same for a second word, such as `pro`.
    pub variant: &'static str,
    /// The last version that the row covers, as `major * 100 + minor`.
    pub until: u16,
    pub takes: Capabilities,
}

/// Where a row applies.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "typescript", derive(serde::Serialize))]
pub enum Scope {
    Anywhere,
    /// The maker's own API, told by an id that has no `vendor/` or `:tag`.
    Maker,
    Groq,
    Mistral,
    Bedrock,
    Gemini,
}

#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "typescript", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub struct Capabilities {
    pub maker: Maker,
    pub endpoint: Endpoint,
    /// Includes `none` if thinking can be turned off. Empty for a model that takes no effort.
    pub efforts: Efforts,
    pub thinking: Thinking,
    /// The least and the greatest thinking budget. 0 where there is no known bound.
    pub budget: (u32, u32),
    pub temperature: Temperature,
    pub forced_tools: bool,
    /// The greatest output cap, or 0 if it is not known.
    pub max_output: u32,
    pub json: JsonMode,
    pub json_with_tools: bool,
    /// Whether Bedrock has the model's JSON mode too.
    pub json_on_bedrock: bool,
    /// Whether Bedrock takes cache points for it.
    pub cache_points: bool,
    /// A thinking block is refused once anything before it has changed.
    pub binds_thinking: bool,
    /// A call is refused without a signature.
    pub signs_calls: bool,
    pub files: bool,
    /// Whether a tool's result may hold files, and on Bedrock a status.
    pub rich_results: bool,
    pub legacy_max_tokens: bool,
    pub alternate_roles: bool,
    pub reasoning_history: ReasoningHistory,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "typescript", derive(serde::Serialize))]
pub enum Maker {
    OpenAi,
    Anthropic,
    Google,
    Mistral,
    Other,
}

/// Which requests OpenAI takes on Responses only.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "typescript", derive(serde::Serialize))]
pub enum Endpoint {
    Either,
    /// Those that have tools and ask for reasoning.
    ToolsWithEffort,
    /// Those that have tools and do not turn reasoning off, since the model reasons by default.
    ToolsUnlessOff,
    Responses,
}

/// How a model is asked to think.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "typescript", derive(serde::Serialize))]
pub enum Thinking {
    Effort,
    Budget,
    EffortOrBudget,
    /// `thinking: {type}`, which is on or off.
    Switch,
    SwitchAndEffort,
    /// Nova's `reasoningConfig`.
    Config,
}

/// When a model takes a temperature.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "typescript", derive(serde::Serialize))]
pub enum Temperature {
    Always,
    /// Unless it is asked to think.
    WithoutEffort,
    /// Only with the effort `none`.
    WhenOff,
    /// The same, for a model whose default that is.
    WhenOffAsByDefault,
    BelowHighEffort,
    Never,
}

/// How a host that imitates Chat Completions differs, whatever the model.
pub struct Host {
    pub domain: &'static str,
    pub reasoning_format: Option<ReasoningFormat>,
    pub stream_usage: bool,
    pub json_with_tools: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum ReasoningFormat {
    ReasoningEffort,
    Reasoning,
    Thinking,
    EnableThinking,
    ChatTemplateKwargs,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum ReasoningHistory {
    None,
    /// Only what came after the last user message.
    Turn,
    All,
    /// All, and an empty `reasoning_content` on messages that had none.
    Padded,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum JsonMode {
    /// The provider is given the schema.
    Schema,
    /// The provider is asked for any JSON object, and the system text states the schema.
    Object,
    /// Only the system text asks for JSON.
    Prompt,
}

/// What the model with this lower-case id takes. `is_in` says whether a request is in a scope.
pub(super) fn look_up(id: &str, is_in: impl Fn(Scope) -> bool) -> &'static Capabilities {
    let fits = |row: &&Row| {
        id::version_after(id, row.family).is_some_and(|version| version <= row.until)
            && (row.variant.is_empty() || has_word(id, row.variant))
            && is_in(row.scope)
    };
    TABLE.iter().find(fits).map_or(&table::UNKNOWN, |row| &row.takes)
}
