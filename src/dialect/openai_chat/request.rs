//! The body of a Chat Completions request.

use serde_json::Value;

use super::messages::{messages, text_part};
use crate::dialect::models::{Maker, Thinking};
use crate::dialect::output::Output;
use crate::dialect::schema::for_gemini;
use crate::dialect::written::Lister;
use crate::dialect::{Prompt, PromptCache, Reasoning, ReasoningFormat, Settings, ToolChoice};
use crate::json::ValueExt;

#[inline(never)]
pub fn body(settings: &Settings, prompt: &mut Prompt<'_>, lister: &mut Lister<'_>) -> Value {
    let takes = settings.capabilities();
    let compat = &settings.compat;
    let output = Output::plan(settings, prompt);
    let asks_usage =
        settings.streaming && compat.stream_usage.unwrap_or(settings.host().stream_usage);
    let mut messages = messages(settings, prompt, &output.system, lister);
    if let (Some(cache), Maker::Anthropic) = (&settings.prompt_cache, takes.maker) {
        mark_for_caching(&mut messages, cache);
    }
    let mut body = object! {
        "model": settings.model.as_str(),
        "messages": messages,
        "stream": settings.streaming,
        "stream_options": asks_usage.then(|| object! { "include_usage": true }),
        "tools": settings.declare_tools(&|tool| object! {
            "type": "function",
            "function": object! {
                "name": tool.name.as_str(),
                "description": tool.description(),
                "parameters": match takes.maker {
                    Maker::Google => for_gemini(tool.parameters()),
                    _ => tool.parameters(),
                },
                "strict": compat.strict,
            },
        }),
        "tool_choice": settings.choice_among_tools().map(tool_choice),
        "response_format": response_format(output, compat.strict),
        "temperature": settings.temperature.clone(),
        "store": compat.store,
        "prompt_cache_key": settings.prompt_cache.as_ref().and_then(|cache| cache.key.as_deref()),
    };
    body.put(settings.cap_name(), settings.max_output_tokens.into());

    if let Some(reasoning) = &settings.reasoning {
        let chosen = compat.reasoning_format.or(settings.host().reasoning_format);
        let format = chosen.unwrap_or(match takes.thinking {
            Thinking::Switch | Thinking::SwitchAndEffort => ReasoningFormat::Thinking,
            _ => ReasoningFormat::ReasoningEffort,
        });
        ask_for_reasoning(&mut body, reasoning, format);
        if chosen.is_none() && takes.thinking == Thinking::SwitchAndEffort && !reasoning.is_off() {
            ask_for_reasoning(&mut body, reasoning, ReasoningFormat::ReasoningEffort);
        }
    }
    body
}

/// Behind a gateway too, Claude caches only what is marked: the system text, and the last turn.
#[inline(never)]
fn mark_for_caching(messages: &mut [Value], cache: &PromptCache) {
    let last = messages.iter().rposition(|message| message["role"] != "assistant");
    for (index, message) in messages.iter_mut().enumerate() {
        if Some(index) != last && message["role"] != "system" {
            continue;
        }
        if let Some(text) = message["content"].filled() {
            message.put("content", vec![text_part(text)].into());
        }
        let parts = message.get_mut("content").and_then(Value::as_array_mut);
        if let Some(part) = parts.and_then(|parts| parts.last_mut()) {
            part.put("cache_control", cache.control());
        }
    }
}

fn tool_choice(choice: ToolChoice<'_>) -> Value {
    match choice {
        ToolChoice::Auto => "auto".into(),
        ToolChoice::None => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Tool(name) => {
            object! { "type": "function", "function": object! { "name": name } }
        }
    }
}

fn response_format(output: Output, strict: Option<bool>) -> Option<Value> {
    if output.schema.is_null() {
        return output.any_object.then(|| object! { "type": "json_object" });
    }
    let format = object! { "name": "output", "schema": output.schema, "strict": strict };
    Some(object! { "type": "json_schema", "json_schema": format })
}

fn ask_for_reasoning(body: &mut Value, reasoning: &Reasoning, format: ReasoningFormat) {
    let is_on = !reasoning.is_off();
    let budget = reasoning.budget_tokens.filter(|_| is_on);
    let (field, value) = match format {
        ReasoningFormat::None => return,
        ReasoningFormat::ReasoningEffort => ("reasoning_effort", reasoning.effort().into()),
        ReasoningFormat::Reasoning => {
            let effort = budget.is_none().then(|| reasoning.effort());
            ("reasoning", object! { "effort": effort, "max_tokens": budget })
        }
        ReasoningFormat::Thinking => {
            ("thinking", object! { "type": if is_on { "enabled" } else { "disabled" } })
        }
        ReasoningFormat::EnableThinking => {
            body.put("thinking_budget", budget.into());
            ("enable_thinking", is_on.into())
        }
        ReasoningFormat::ChatTemplateKwargs => {
            ("chat_template_kwargs", object! { "enable_thinking": is_on })
        }
    };
    body.put(field, value);
}
