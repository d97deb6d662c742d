//! The body of a Chat Completions request.

use serde_json::Value;

use super::messages::messages;
use crate::dialect::endpoint::is_at;
use crate::dialect::model::Model;
use crate::dialect::output::Output;
use crate::dialect::{Prompt, Reasoning, ReasoningFormat, Settings, ToolChoice};
use crate::json::ValueExt;

#[inline(never)]
pub fn body(settings: &Settings, prompt: &Prompt<'_>) -> Value {
    let (model, compat) = (Model::of(settings), &settings.compat);
    let output = Output::plan(settings, prompt);
    // Mistral reports usage unasked, and refuses fields that it does not know.
    let asks_usage =
        settings.streaming && compat.stream_usage.unwrap_or(!is_at(settings, "mistral.ai"));
    let mut body = object! {
        "model": settings.model.as_str(),
        "messages": messages(settings, prompt, &output.system),
        "stream": settings.streaming,
        "stream_options": asks_usage.then(|| object! { "include_usage": true }),
        "tools": settings.declare_tools(&|tool| object! {
            "type": "function",
            "function": object! {
                "name": tool.name.as_str(),
                "description": tool.description(),
                "parameters": tool.parameters(),
                "strict": compat.strict,
            },
        }),
        "tool_choice": settings.choice_among_tools().map(tool_choice),
        "response_format": response_format(output, compat.strict),
        "temperature": settings.temperature.clone(),
        "store": compat.store,
        "prompt_cache_key": settings.prompt_cache.as_ref().and_then(|cache| cache.key.as_deref()),
    };

    // Ollama, whose ids carry a tag, ignores the newer name.
    let is_tagged = model.mentions(&[":"]) && !settings.model.starts_with("ft:");
    let needs_legacy =
        is_tagged || model.is_mistral() || model.mentions(&["deepseek", "glm", "sonar"]);
    let is_legacy = compat.legacy_max_tokens.unwrap_or(needs_legacy);
    let cap = if is_legacy { "max_tokens" } else { "max_completion_tokens" };
    body.put(cap, settings.max_output_tokens.into());

    if let Some(reasoning) = &settings.reasoning {
        let format = compat.reasoning_format.unwrap_or(reasoning_format(settings, &model));
        ask_for_reasoning(&mut body, reasoning, format);
    }
    body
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

fn reasoning_format(settings: &Settings, model: &Model) -> ReasoningFormat {
    if is_at(settings, "openrouter.ai") {
        ReasoningFormat::Reasoning
    } else if is_at(settings, "aliyuncs.com") {
        ReasoningFormat::EnableThinking
    } else if model.is_native(&["deepseek", "kimi", "glm"]) {
        ReasoningFormat::Thinking
    } else {
        ReasoningFormat::ReasoningEffort
    }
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
