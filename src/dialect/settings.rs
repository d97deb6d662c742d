//! What the app asks of one request.

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::models::{
    self, Capabilities, Host, JsonMode, Maker, ReasoningFormat, ReasoningHistory, Scope, Thinking,
};
use super::words::has_word;
use super::{Dialect, Repairs};
use crate::json::ValueExt;

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub model: String,
    #[serde(rename = "baseURL")]
    pub base_url: String,
    pub dialect: Option<Dialect>,
    /// For an AI SDK model: its `provider`, its specification's `version`, and the `links` in the
    /// conversation that it can fetch. Otherwise null.
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    #[serde(deserialize_with = "crate::json::value_field")]
    pub sdk: Value,
    /// What the app passes to an AI SDK model, or null.
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    #[serde(deserialize_with = "crate::json::value_field")]
    pub provider_options: Value,
    /// Read only to tell what kind of credential it is.
    pub token: Option<String>,
    pub streaming: bool,
    pub system: Option<String>,
    pub tools: Vec<ToolSpec>,
    /// By dialect, a list of the provider's own tools as its API takes them. Or null.
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    #[serde(deserialize_with = "crate::json::value_field")]
    pub provider_tools: Value,
    /// Null for the provider's default; otherwise see [`Settings::tool_choice`].
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    #[serde(deserialize_with = "crate::json::value_field")]
    pub tool_choice: Value,
    pub max_output_tokens: Option<u64>,
    /// A number, or null.
    #[cfg_attr(feature = "typescript", ts(type = "number | undefined"))]
    #[serde(deserialize_with = "crate::json::value_field")]
    pub temperature: Value,
    pub reasoning: Option<Reasoning>,
    pub prompt_cache: Option<PromptCache>,
    pub compat: Compat,
    /// The JSON Schema that the reply must follow, or null.
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    #[serde(deserialize_with = "crate::json::value_field")]
    pub output_schema: Value,
    /// A JSON merge patch for the finished body, or null.
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    #[serde(deserialize_with = "crate::json::value_field")]
    pub extra_body: Value,
    /// What this host has refused before, for this model.
    pub repairs: Repairs,
    /// The app named no dialect, and Responses was chosen in place of Chat.
    #[serde(skip)]
    #[cfg_attr(feature = "typescript", ts(skip))]
    pub(super) is_rerouted: bool,
    /// The app's `toolChoice` forces a call, whatever this request is to say of it.
    #[serde(skip)]
    #[cfg_attr(feature = "typescript", ts(skip))]
    pub demands_tool: bool,
    /// For a model that binds its thinking: the checksum of what this request binds it to.
    #[serde(skip)]
    #[cfg_attr(feature = "typescript", ts(skip))]
    pub prefix: Option<u32>,
    #[serde(skip)]
    #[cfg_attr(feature = "typescript", ts(skip))]
    pub(super) found: OnceCell<&'static Capabilities>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct ToolSpec {
    pub name: String,
    pub description: Option<String>,
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    #[serde(deserialize_with = "crate::json::value_field")]
    pub input_schema: Value,
    /// The fields of an AI SDK tool that only its providers read, or null.
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    #[serde(deserialize_with = "crate::json::value_field")]
    pub sdk: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolChoice<'a> {
    Auto,
    None,
    Required,
    Tool(&'a str),
}

/// How hard the model should think. Each dialect takes whichever of the two it has a field for.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Reasoning {
    #[cfg_attr(
        feature = "typescript",
        ts(optional, type = r#""none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max""#)
    )]
    pub effort: Option<String>,
    pub budget_tokens: Option<u64>,
    /// The app asked for no thinking, of a model that cannot do without.
    #[serde(skip)]
    #[cfg_attr(feature = "typescript", ts(skip))]
    pub(super) is_hidden: bool,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(default)]
pub struct PromptCache {
    /// Anthropic and Bedrock.
    #[cfg_attr(feature = "typescript", ts(optional, type = r#""5m" | "1h""#))]
    pub ttl: Option<String>,
    /// OpenAI's `prompt_cache_key`, or the name of Gemini's `cachedContent`.
    pub key: Option<String>,
}

/// Switches for servers that imitate a dialect. Each defaults to what the model id suggests.
#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Compat {
    /// Read `<think>…</think>` as reasoning anywhere in the text, or nowhere. By default, it is
    /// reasoning if the reply opens with it.
    pub think_tags: Option<bool>,
    /// Run a call that comes as the text of a reply. By default, the model is asked again.
    pub text_tool_calls: Option<bool>,
    /// Chat: name the output cap `max_tokens` rather than `max_completion_tokens`.
    pub legacy_max_tokens: Option<bool>,
    /// Chat: give the system text the role `developer`.
    pub developer_role: Option<bool>,
    /// Chat: ask for usage through `stream_options`.
    pub stream_usage: Option<bool>,
    /// Chat: merge neighbouring turns of one role, and keep user turns away from tool results.
    pub alternate_roles: Option<bool>,
    /// Chat: the field that carries the `reasoning` setting.
    pub reasoning_format: Option<ReasoningFormat>,
    /// Chat: which of its earlier reasoning the model gets back.
    pub reasoning_history: Option<ReasoningHistory>,
    /// Chat and Responses: the value of `store`.
    pub store: Option<bool>,
    /// Chat and Responses: the value of `strict` on tools and on the output schema.
    pub strict: Option<bool>,
    /// Claude: ask for thinking by effort rather than by a token budget.
    pub adaptive_thinking: Option<bool>,
    /// Send call ids of exactly nine letters or digits.
    pub short_call_ids: Option<bool>,
    /// Whether the model reads files. If not, each becomes a note.
    pub files: Option<bool>,
    /// How structured output is asked for.
    pub json_mode: Option<JsonMode>,
    /// Whether the JSON mode may be used in a request that has tools.
    pub json_with_tools: Option<bool>,
}

impl ToolSpec {
    /// The input schema. Providers insist that it says it describes an object.
    pub(super) fn parameters(&self) -> Value {
        let mut schema = if self.input_schema.is_object() {
            self.input_schema.clone()
        } else {
            object! {}
        };
        if schema["type"].is_null() {
            schema.put("type", "object".into());
        }
        if schema["properties"].is_null() {
            schema.put("properties", object! {});
        }
        schema
    }

    /// Whether a provider's package has defined it.
    pub(super) fn is_providers(&self) -> bool {
        self.sdk["id"].is_string()
    }

    pub(super) fn is_run_by_provider(&self) -> bool {
        self.sdk["isProviderExecuted"] == true
    }

    pub(super) fn description(&self) -> Option<&str> {
        self.description.as_deref().filter(|text| !text.is_empty())
    }
}

impl PromptCache {
    /// Claude's mark for the end of what is to be cached.
    pub(super) fn control(&self) -> Value {
        object! { "type": "ephemeral", "ttl": self.ttl.as_deref() }
    }
}

impl Reasoning {
    pub(super) fn off() -> Self {
        Self { effort: Some("none".to_owned()), ..Self::default() }
    }

    /// Whether to ask for the thoughts, or a summary of them.
    pub(super) fn is_shown(&self) -> bool {
        !self.is_off() && !self.is_hidden
    }

    pub(super) fn is_off(&self) -> bool {
        self.effort() == "none"
    }

    /// The effort, or the one nearest to the budget.
    pub(super) fn effort(&self) -> &str {
        self.effort.as_deref().unwrap_or(match self.budget_tokens {
            Some(0) => "none",
            Some(..4_096) => "low",
            Some(..16_000) | None => "medium",
            Some(_) => "high",
        })
    }

    /// The budget, or one that suits the effort.
    pub(super) fn budget(&self) -> u64 {
        self.budget_tokens.unwrap_or(match self.effort() {
            "none" => 0,
            "minimal" => 1_024,
            "low" => 2_048,
            "medium" => 8_192,
            "high" => 16_000,
            _ => 24_000,
        })
    }
}

impl Settings {
    pub fn dialect(&self) -> Dialect {
        self.dialect.unwrap_or_else(|| Dialect::for_model(&self.model))
    }

    /// The dialect whose rules the request has to keep. An AI SDK model's provider names it.
    #[inline(never)]
    pub fn api(&self) -> Dialect {
        let names = |words| has_word(self.sdk_provider(), words);
        match self.dialect() {
            Dialect::AiSdk if names("anthropic") => Dialect::Anthropic,
            Dialect::AiSdk if names("responses") => Dialect::OpenaiResponses,
            Dialect::AiSdk if names("amazon-bedrock") => Dialect::Bedrock,
            Dialect::AiSdk if names("google") => Dialect::Gemini,
            Dialect::AiSdk => Dialect::OpenaiChat,
            own => own,
        }
    }

    /// Empty unless the model is the AI SDK's.
    pub(super) fn sdk_provider(&self) -> &str {
        self.sdk["provider"].text()
    }

    pub(super) fn is_sdk_v3(&self) -> bool {
        self.sdk["version"] == "v3"
    }

    /// The list of the provider's own tools for a dialect, or null.
    pub(super) fn provider_tools_for(&self, dialect: Dialect) -> &Value {
        &self.provider_tools[match dialect {
            Dialect::OpenaiChat => "openai-chat",
            Dialect::OpenaiResponses => "openai-responses",
            Dialect::Anthropic => "anthropic",
            Dialect::Gemini => "gemini",
            Dialect::Bedrock => "bedrock",
            Dialect::AiSdk => "ai-sdk",
        }]
    }

    /// Those that this request declares.
    #[inline(never)]
    pub(super) fn provider_tools(&self) -> &[Value] {
        self.provider_tools_for(self.dialect()).items()
    }

    /// Whether the request declares any tool, the app's or the provider's.
    pub(super) fn has_any_tool(&self) -> bool {
        !self.tools.is_empty() || !self.provider_tools().is_empty()
    }

    /// The app's tools as `declare` writes them, then the provider's. Providers refuse an empty
    /// list, and two tools of one name, of which the provider's is the one to be declared.
    pub(super) fn declare_tools(&self, declare: &dyn Fn(&ToolSpec) -> Value) -> Option<Vec<Value>> {
        let provided = self.provider_tools();
        let mut tools = Vec::new();
        for tool in &self.tools {
            if !provided.iter().any(|own| own["name"].text() == tool.name) {
                tools.push(declare(tool));
            }
        }
        tools.extend_from_slice(provided);
        self.has_any_tool().then_some(tools)
    }

    /// The tool choice, which providers refuse in a request without tools.
    pub(super) fn choice_among_tools(&self) -> Option<ToolChoice<'_>> {
        self.tool_choice().filter(|_| self.has_any_tool())
    }

    pub fn forces_tool(&self) -> bool {
        matches!(self.choice_among_tools(), Some(ToolChoice::Required | ToolChoice::Tool(_)))
    }

    /// The effort that the finished body asks for, if any.
    pub(super) fn effort_in_force(&self) -> Option<&str> {
        let extra = self.extra_body["reasoning_effort"].or(&self.extra_body["reasoning"]["effort"]);
        extra.filled().or(self.reasoning.as_ref().map(Reasoning::effort))
    }

    /// Whether `reasoning` becomes Claude's `thinking`, as it does for those who copy its API.
    pub(super) fn thinks_like_claude(&self) -> bool {
        match self.api() {
            Dialect::Bedrock => self.capabilities().maker == Maker::Anthropic,
            dialect => dialect == Dialect::Anthropic,
        }
    }

    /// Chat: the name of the output cap.
    pub(super) fn cap_name(&self) -> &'static str {
        if self.has_legacy_cap() { "max_tokens" } else { "max_completion_tokens" }
    }

    pub fn tool_choice(&self) -> Option<ToolChoice<'_>> {
        match self.tool_choice.as_str() {
            Some("auto") => Some(ToolChoice::Auto),
            Some("none") => Some(ToolChoice::None),
            Some("required") => Some(ToolChoice::Required),
            _ => self.tool_choice["toolName"].as_str().map(ToolChoice::Tool),
        }
    }
}

// What follows from the model's id and the host's address.
impl Settings {
    pub fn capabilities(&self) -> &'static Capabilities {
        self.found.get_or_init(|| self.look_up())
    }

    pub(super) fn host(&self) -> &'static Host {
        models::HOSTS.iter().find(|host| self.is_at(host.domain)).unwrap_or(&models::ANY_HOST)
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
            || has_word(&self.model.to_ascii_lowercase(), models::AUDIO_VARIANTS)
    }

    /// Whether `reasoning` goes out as a number of tokens rather than as an effort.
    pub(super) fn sends_budget(&self) -> bool {
        let Some(reasoning) = &self.reasoning else { return false };
        let is_preferred = match self.capabilities().thinking {
            Thinking::Budget => true,
            Thinking::Effort => false,
            _ => reasoning.effort.is_none() && reasoning.budget_tokens > Some(0),
        };
        if self.thinks_like_claude() {
            self.compat.adaptive_thinking.map_or(is_preferred, |is_adaptive| !is_adaptive)
        } else {
            is_preferred && self.api() == Dialect::Gemini
        }
    }

    pub(super) fn is_at_openai(&self) -> bool {
        self.is_at("api.openai.com")
    }

    /// Whether requests go to this domain or to one under it.
    pub(super) fn is_at(&self, domain: &str) -> bool {
        let address = self.base_url.to_ascii_lowercase();
        let Some(rest) = address.strip_prefix("https://") else { return false };
        let host = rest.split(['/', '?', '#', ':']).next().unwrap_or_default();
        host.strip_suffix(domain).is_some_and(|below| below.is_empty() || below.ends_with('.'))
    }

    #[inline(never)]
    fn look_up(&self) -> &'static Capabilities {
        let id = self.model.to_ascii_lowercase();
        let is_bedrock = self.api() == Dialect::Bedrock;
        // The ARN of an inference profile does not name its model, but this switch does.
        if is_bedrock && self.compat.adaptive_thinking.is_some() && !id.contains("claude") {
            return &models::UNNAMED_CLAUDE;
        }
        models::look_up(&id, |scope| match scope {
            Scope::Anywhere => true,
            Scope::Maker => !is_bedrock && self.has_makers_id(),
            Scope::Groq => self.is_at("groq.com") || self.sdk_provider() == "groq.chat",
            Scope::Mistral => self.is_at("mistral.ai") || self.sdk_provider() == "mistral.chat",
            Scope::Bedrock => is_bedrock,
            Scope::Gemini => self.api() == Dialect::Gemini,
        })
    }
}
