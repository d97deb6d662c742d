//! The options of a call to an AI SDK model.

use serde_json::Value;

use super::OPTIONS;
use super::messages::{History, history};
use crate::dialect::output::Output;
use crate::dialect::transcript::filled;
use crate::dialect::written::Lister;
use crate::dialect::{Dialect, Prompt, PromptCache, Reasoning, Settings, ToolChoice, ToolSpec};
use crate::json::{self, ValueExt};

#[inline(never)]
pub fn body(settings: &Settings, prompt: &mut Prompt<'_>, lister: &mut Lister<'_>) -> Value {
    let Output { system, schema, any_object } = Output::plan(settings, prompt);
    let History { mut messages, container } = history(settings, prompt, lister);
    if let Some(system) = filled(&system) {
        messages.insert(0, object! { "role": "system", "content": system });
    }
    if let Some(cache) = &settings.prompt_cache {
        mark_for_caching(&mut messages, cache, settings.api());
    }
    let has_schema = !schema.is_null();
    let wants_json = any_object || has_schema;
    let reasoning = settings.reasoning.as_ref().filter(|_| !settings.is_sdk_v3());
    object! {
        "prompt": messages,
        "tools": settings.declare_tools(&declare),
        "toolChoice": settings.choice_among_tools().map(tool_choice),
        "responseFormat": wants_json.then(|| object! { "type": "json", "schema": schema }),
        "maxOutputTokens": settings.max_output_tokens,
        "temperature": settings.temperature.clone(),
        "reasoning": reasoning.map(Reasoning::effort),
        "providerOptions": provider_options(settings, container, has_schema),
    }
}

fn declare(tool: &ToolSpec) -> Value {
    let name = tool.name.as_str();
    let given = &tool.sdk;
    if tool.is_providers() {
        let args = given["args"].or(&object! {}).clone();
        return object! { "type": "provider", "id": given["id"].clone(), "name": name, "args": args };
    }
    object! {
        "type": "function",
        "name": name,
        "description": tool.description(),
        "inputSchema": tool.parameters(),
        "inputExamples": given["inputExamples"].clone(),
        "strict": given["strict"].clone(),
        "providerOptions": given[OPTIONS].clone(),
    }
}

fn tool_choice(choice: ToolChoice<'_>) -> Value {
    match choice {
        ToolChoice::Auto => object! { "type": "auto" },
        ToolChoice::None => object! { "type": "none" },
        ToolChoice::Required => object! { "type": "required" },
        ToolChoice::Tool(name) => object! { "type": "tool", "toolName": name },
    }
}

/// One mark keeps what all conversations share, the other this conversation so far.
fn mark_for_caching(messages: &mut [Value], cache: &PromptCache, api: Dialect) {
    let mark = match api {
        Dialect::Anthropic => object! { "anthropic": object! { "cacheControl": cache.control() } },
        Dialect::Bedrock => {
            let point = object! { "type": "default", "ttl": cache.ttl.as_deref() };
            object! { "bedrock": object! { "cachePoint": point } }
        }
        _ => return,
    };
    let last = messages.iter().rposition(|message| message["role"] != "assistant");
    for (index, message) in messages.iter_mut().enumerate() {
        if Some(index) == last || message["role"] == "system" {
            message.put(OPTIONS, mark.clone());
        }
    }
}

/// The app's options, over those that make the package act as our own dialect for its API does.
fn provider_options(settings: &Settings, container: Value, has_schema: bool) -> Value {
    let given = &settings.provider_options;
    let cache_key = settings.prompt_cache.as_ref().and_then(|cache| cache.key.as_deref());
    let (names, defaults): (&[&str], _) = match settings.api() {
        // Otherwise the package sends references to what OpenAI has stored. Those expire, and
        // would bring back text that a guardrail or a hook has rewritten.
        Dialect::OpenaiResponses => {
            (&["azure", "openai"], object! { "store": false, "promptCacheKey": cache_key })
        }
        Dialect::OpenaiChat => (&["openai"], object! { "promptCacheKey": cache_key }),
        Dialect::Gemini => {
            let shows_thoughts = settings.reasoning.as_ref().is_some_and(Reasoning::is_shown);
            let thinking = shows_thoughts.then(|| object! { "includeThoughts": true });
            let defaults = object! { "thinkingConfig": thinking, "cachedContent": cache_key };
            (&["googleVertex", "vertex", "google"], defaults)
        }
        Dialect::Anthropic => {
            let container = container.is_string().then(|| object! { "id": container });
            // On Vertex the package would force a call of its own, which rules out thinking.
            let mode = has_schema.then_some("outputFormat");
            (&["anthropic"], object! { "container": container, "structuredOutputMode": mode })
        }
        _ => return given.clone(),
    };
    if defaults == object! {} {
        return given.clone();
    }
    // A package reads only the first of its names that is present.
    let name = names.iter().find(|name| given[name].is_object()).or(names.last());
    let mut options = object! {};
    options.put(name.copied().unwrap_or_default(), defaults);
    if given.is_object() {
        json::merge(&mut options, given);
    }
    options
}
