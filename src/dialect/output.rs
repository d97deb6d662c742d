//! Chooses how a request asks for structured output.

use serde_json::Value;

use super::history::add_paragraph;
use super::model::Model;
use super::{Dialect, JsonMode, Prompt, Settings};
use crate::json::{ValueExt, stringify};

/// Constraints that Claude's JSON mode refuses. The reply is still validated against them.
const UNENFORCED: &[&str] = &[
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
    "propertyNames",
    "not",
];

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
        let mut output =
            Self { system: prompt.system.clone(), schema: Value::Null, any_object: false };
        if settings.output_schema.is_null() {
            return output;
        }
        let mode = mode(settings);
        if mode == JsonMode::Schema {
            let mut schema = settings.output_schema.clone();
            let needs_closing = matches!(settings.dialect(), Dialect::Anthropic | Dialect::Bedrock);
            if !needs_closing || close(&mut schema).is_some() {
                return Self { schema, ..output };
            }
        }
        output.any_object = mode == JsonMode::Object;
        let request = format!(
            "Give your final answer as JSON that follows this JSON Schema, \
             with no other text and no code fence:\n{}",
            stringify(&settings.output_schema)
        );
        add_paragraph(&mut output.system, &request);
        output
    }
}

fn mode(settings: &Settings) -> JsonMode {
    let (model, compat) = (Model::of(settings), &settings.compat);
    let combines = compat.json_with_tools.unwrap_or(!model.is_before("gemini", (3, 0)));
    if !settings.tools.is_empty() && !combines {
        return JsonMode::Prompt;
    }
    let is_object = settings.output_schema["type"] == "object";
    let is_deepseek = settings.dialect() == Dialect::OpenaiChat && model.is_native(&["deepseek"]);
    let needs_object = is_deepseek || model.is_native(&["gpt-"]) || model.is_openai_reasoner();
    compat.json_mode.unwrap_or(if needs_object && !is_object || model.is_before("claude", (4, 1)) {
        JsonMode::Prompt
    } else if is_deepseek {
        JsonMode::Object
    } else {
        JsonMode::Schema
    })
}

/// Forbids unlisted properties throughout. Fails for a map, which that would leave empty.
fn close(schema: &mut Value) -> Option<()> {
    let Value::Object(fields) = schema else { return Some(()) };
    if let Some(choices) = fields.shift_remove("oneOf") {
        fields.insert("anyOf".to_owned(), choices);
    }
    let mut hints = String::new();
    for keyword in UNENFORCED {
        if let Some(value) = fields.shift_remove(*keyword) {
            hints.push_str(&format!(" ({keyword}: {})", stringify(&value)));
        }
    }
    for (keyword, value) in fields {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().try_for_each(close)?;
            }
            ("anyOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().try_for_each(close)?;
            }
            ("items", item) => close(item)?,
            _ => {}
        }
    }
    if !hints.is_empty() {
        let description = format!("{}{hints}", schema["description"].text());
        schema.put("description", description.trim_start().into());
    }
    let kind = &schema["type"];
    if schema["properties"].is_object() {
        schema.put("additionalProperties", false.into());
    } else if kind == "object" || kind.items().iter().any(|kind| kind == "object") {
        return (schema["additionalProperties"] == false).then_some(());
    }
    Some(())
}
