//! What each model accepts in a request. The dialects ask here, and the facts are in [`TABLE`].

mod efforts;
mod id;
mod table;

pub use efforts::Efforts;
pub use table::{HOSTS, TABLE};

use super::endpoint::is_at;
use super::{Dialect, JsonMode, ReasoningFormat, ReasoningHistory, Settings};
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

impl Settings {
    pub fn capabilities(&self) -> &'static Capabilities {
        self.found.get_or_init(|| look_up(self))
    }

    pub(super) fn host(&self) -> &'static Host {
        HOSTS.iter().find(|host| is_at(self, host.domain)).unwrap_or(&table::ANY_HOST)
    }

    /// Whether the id is that of the maker's own API. A gateway's has a `vendor/` or a `:tag`.
    pub(super) fn has_makers_id(&self) -> bool {
        !self.model.contains(['/', ':'])
    }

    /// Chat: whether the output cap is named `max_tokens`, before any repair.
    pub(super) fn has_legacy_cap(&self) -> bool {
        // Ollama, whose ids carry a tag, ignores the newer name.
        let is_tagged = self.model.contains(':') && !self.model.starts_with("ft:");
        self.compat.legacy_max_tokens.unwrap_or(is_tagged || self.capabilities().legacy_max_tokens)
    }

    pub(super) fn reads_files(&self) -> bool {
        self.compat.files.unwrap_or(self.capabilities().files)
    }

    /// Chat: whether the model takes `input_audio`.
    pub(super) fn hears_audio(&self) -> bool {
        self.capabilities().maker == Maker::Google
            || has_word(&self.model.to_ascii_lowercase(), table::AUDIO_VARIANTS)
    }
}

#[inline(never)]
fn look_up(settings: &Settings) -> &'static Capabilities {
    let id = settings.model.to_ascii_lowercase();
    let is_bedrock = settings.dialect == Some(Dialect::Bedrock);
    // The ARN of an inference profile does not name its model, but this switch does.
    if is_bedrock && settings.compat.adaptive_thinking.is_some() && !id.contains("claude") {
        return &table::UNNAMED_CLAUDE;
    }
    let is_in = |scope| match scope {
        Scope::Anywhere => true,
        Scope::Maker => !is_bedrock && settings.has_makers_id(),
        Scope::Groq => is_at(settings, "groq.com"),
        Scope::Mistral => is_at(settings, "mistral.ai"),
        Scope::Bedrock => is_bedrock,
        Scope::Gemini => settings.dialect == Some(Dialect::Gemini),
    };
    let fits = |row: &&Row| {
        id::version_after(&id, row.family).is_some_and(|version| version <= row.until)
            && (row.variant.is_empty() || has_word(&id, row.variant))
            && is_in(row.scope)
    };
    TABLE.iter().find(fits).map_or(&table::UNKNOWN, |row| &row.takes)
}
