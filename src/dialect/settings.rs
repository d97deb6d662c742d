//! What the app asks of one request.

use serde::Deserialize;
use serde_json::Value;

use super::Dialect;

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub model: String,
    #[serde(rename = "baseURL")]
    pub base_url: String,
    pub dialect: Option<Dialect>,
    pub streaming: bool,
    pub system: Option<String>,
    pub tools: Vec<ToolSpec>,
    /// Null for the provider's default; otherwise see [`Settings::tool_choice`].
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    pub tool_choice: Value,
    pub max_output_tokens: Option<u64>,
    /// A number, or null.
    #[cfg_attr(feature = "typescript", ts(type = "number | undefined"))]
    pub temperature: Value,
    pub reasoning: Option<Reasoning>,
    pub prompt_cache: Option<PromptCache>,
    pub compat: Compat,
    /// The JSON Schema that the reply must follow, or null.
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    pub output_schema: Value,
    /// A JSON merge patch for the finished body, or null.
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    pub extra_body: Value,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct ToolSpec {
    pub name: String,
    pub description: Option<String>,
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    pub input_schema: Value,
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
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Compat {
    /// Read `<think>…</think>` in the text as reasoning.
    pub think_tags: Option<bool>,
}

impl Settings {
    pub fn dialect(&self) -> Dialect {
        self.dialect.unwrap_or_else(|| Dialect::for_model(&self.model))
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
