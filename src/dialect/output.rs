//! Chooses how a request asks for structured output.

use serde_json::Value;

use super::history::add_paragraph;
use super::models::Maker;
use super::{Dialect, JsonMode, Prompt, Settings, schema};
use crate::json::stringify;

pub struct Output {
    /// The system text, which states the schema if the provider is not given it.
    pub system: String,
    /// The schema for the provider's JSON mode, or null.
    pub schema: Value,
    /// Whether to ask for JSON without a schema.
    pub any_object: bool,
}

impl Output {
    pub fn plan(settings: &Settings, prompt: &Prompt<'_>) -> Self {
        let plain = Self { system: prompt.system.clone(), schema: Value::Null, any_object: false };
        if settings.output_schema.is_null() { plain } else { plain.with_schema(settings) }
    }

    /// An entry point of the wasm part `extended`.
    #[inline(never)]
    fn with_schema(mut self, settings: &Settings) -> Self {
        let mode = mode(settings);
        if let (JsonMode::Schema, Some(schema)) = (mode, native_schema(settings)) {
            return Self { schema, ..self };
        }
        self.any_object = mode == JsonMode::Object;
        let request = format!(
            "Give your final answer as JSON that follows this JSON Schema, \
             with no other text and no code fence:\n{}",
            stringify(&settings.output_schema)
        );
        add_paragraph(&mut self.system, &request);
        self
    }
}

fn mode(settings: &Settings) -> JsonMode {
    let takes = settings.capabilities();
    let compat = &settings.compat;
    let schema = &settings.output_schema;
    let combines = takes.json_with_tools && settings.host().json_with_tools;
    if settings.has_any_tool() && !compat.json_with_tools.unwrap_or(combines) {
        return JsonMode::Prompt;
    }
    let is_plain_object = schema["type"] == "object"
        && ["anyOf", "oneOf", "allOf"].iter().all(|keyword| schema[keyword].is_null());
    compat.json_mode.unwrap_or(match (takes.json, settings.api()) {
        (_, Dialect::Bedrock) if !takes.json_on_bedrock => JsonMode::Prompt,
        (JsonMode::Object, _) if schema["type"] != "object" => JsonMode::Prompt,
        (JsonMode::Schema, _) if takes.maker == Maker::OpenAi && !is_plain_object => {
            JsonMode::Prompt
        }
        (mode, _) => mode,
    })
}

/// The schema as the provider's JSON mode takes it, if it does.
fn native_schema(settings: &Settings) -> Option<Value> {
    let schema = &settings.output_schema;
    match (settings.api(), settings.capabilities().maker) {
        (Dialect::Anthropic | Dialect::Bedrock, _) | (_, Maker::Anthropic) => {
            schema::for_claude(schema)
        }
        (Dialect::Gemini, _) | (_, Maker::Google) => Some(schema::for_gemini(schema.clone())),
        _ => Some(schema.clone()),
    }
}
