//! The body of a Responses request.

use serde_json::Value;

use crate::dialect::output::Output;
use crate::dialect::repair_set::Repair;
use crate::dialect::transcript::{FILLER, filled, labelled_result};
use crate::dialect::written::Lister;
use crate::dialect::{AssistantItem, Entry, File, Prompt, Settings, ToolChoice, Turn, UserItem};
use crate::json::ValueExt;

#[inline(never)]
pub fn body(settings: &Settings, prompt: &mut Prompt<'_>, lister: &mut Lister<'_>) -> Value {
    let Output { system, schema, any_object } = Output::plan(settings, prompt);
    let store = settings.compat.store.unwrap_or(false);
    // Left unsaid it is on, and then most schemas are refused.
    let strict = settings.compat.strict.unwrap_or(false);
    let format = if schema.is_null() {
        any_object.then(|| object! { "type": "json_object" })
    } else {
        Some(
            object! { "type": "json_schema", "name": "output", "schema": schema, "strict": strict },
        )
    };
    // Models that do not reason refuse the request for encrypted reasoning.
    let may_reason = settings.reasoning.is_some() || !settings.capabilities().efforts.is_empty();
    let includes = may_reason && !settings.repairs.has(Repair::Include);
    let summarizes = !settings.repairs.has(Repair::Summary);
    let input = lister.list(prompt, &|entries, _| input(settings, entries, store));
    object! {
        "model": settings.model.as_str(),
        "instructions": filled(&system),
        "input": input,
        "stream": settings.streaming,
        "store": store,
        "include": includes.then(|| vec!["reasoning.encrypted_content"]),
        "tools": settings.declare_tools(&|tool| object! {
            "type": "function",
            "name": tool.name.as_str(),
            "description": tool.description(),
            "parameters": tool.parameters(),
            "strict": strict,
        }),
        "tool_choice": settings.choice_among_tools().map(tool_choice),
        "text": format.map(|format| object! { "format": format }),
        "reasoning": settings.reasoning.as_ref().map(|reasoning| object! {
            "effort": reasoning.effort(),
            "summary": (summarizes && reasoning.is_shown()).then_some("auto"),
        }),
        "max_output_tokens": settings.max_output_tokens,
        "temperature": settings.temperature.clone(),
        "prompt_cache_key": settings.prompt_cache.as_ref().and_then(|cache| cache.key.as_deref()),
    }
}

fn tool_choice(choice: ToolChoice<'_>) -> Value {
    match choice {
        ToolChoice::Auto => "auto".into(),
        ToolChoice::None => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Tool(name) => object! { "type": "function", "name": name },
    }
}

fn input(settings: &Settings, entries: &[Entry<'_>], is_stored: bool) -> Vec<Value> {
    let mut input = Vec::new();
    for entry in entries {
        match &entry.turn {
            Turn::User(items) => add_user(items, settings, &mut input),
            Turn::Assistant(items) => add_assistant(items, is_stored, &mut input),
        }
    }
    if input.is_empty() {
        add_user(&[UserItem::Text(FILLER.into())], settings, &mut input);
    }
    input
}

fn add_user(items: &[UserItem<'_>], settings: &Settings, input: &mut Vec<Value>) {
    let mut content = Vec::new();
    for item in items {
        match item {
            UserItem::Text(text) => content.push(text_part(text)),
            UserItem::File(file) => content.push(file_part(file, settings)),
            UserItem::Result { id, text, files, is_error, .. } => {
                let text = labelled_result(text, *is_error);
                let output = if files.is_empty() {
                    Value::from(text)
                } else {
                    let files = files.iter().map(|file| file_part(file, settings));
                    filled(&text).map(text_part).into_iter().chain(files).collect()
                };
                input.push(
                    object! { "type": "function_call_output", "call_id": &**id, "output": output },
                );
            }
        }
    }
    if !content.is_empty() {
        input.push(object! { "role": "user", "content": content });
    }
}

/// Reasoning is refused without the item that it led to, and an item's id without that reasoning.
fn add_assistant(items: &[AssistantItem<'_>], is_stored: bool, input: &mut Vec<Value>) {
    let mut waiting = Vec::new();
    let mut has_reasoned = false;
    for item in items {
        if let AssistantItem::Reasoning { memo, .. } | AssistantItem::Opaque { memo } = item
            && memo["item"]["type"] == "reasoning"
        {
            let reasoning = &memo["item"];
            let stands_alone =
                reasoning["encrypted_content"].is_string() || reasoning["content"].is_array();
            if stands_alone || is_stored {
                waiting.push(reasoning.clone());
            }
            continue;
        }
        // A message that was cut off never got its id, so nothing ties it to encrypted reasoning.
        if matches!(item, AssistantItem::Text { memo, .. } if memo.is_null()) {
            waiting.retain(|reasoning| reasoning["encrypted_content"].is_null());
        }
        let Some(written) = assistant_item(item, has_reasoned || !waiting.is_empty()) else {
            if !matches!(item, AssistantItem::Reasoning { .. }) {
                waiting.clear();
            }
            continue;
        };
        has_reasoned |= !waiting.is_empty();
        input.append(&mut waiting);
        // The parts of one message go back as that one message.
        if let Some(last) = input.last_mut()
            && written["id"].is_string()
            && last["id"].as_str() == written["id"].as_str()
            && let Some(Value::Array(content)) = last.get_mut("content")
        {
            content.extend_from_slice(written["content"].items());
        } else {
            input.push(written);
        }
    }
}

fn assistant_item(item: &AssistantItem<'_>, with_id: bool) -> Option<Value> {
    let id_in = |memo: &Value| memo["id"].filled().filter(|_| with_id).map(str::to_owned);
    Some(match item {
        AssistantItem::Text { text, memo } => {
            let text = filled(text)?;
            let mut message = object! { "type": "message", "role": "assistant", "content": text };
            message.put("phase", memo["phase"].clone());
            if let Some(id) = id_in(memo) {
                let annotations = Value::Array(Vec::new());
                let part =
                    object! { "type": "output_text", "text": text, "annotations": annotations };
                message.put("content", vec![part].into());
                message.put("id", id.into());
                message.put("status", "completed".into());
            }
            message
        }
        AssistantItem::Call { id, name, input, memo } => object! {
            "type": "function_call",
            "id": id_in(memo),
            "call_id": &**id,
            "name": &**name,
            "namespace": memo["namespace"].clone(),
            "arguments": input.to_json(),
        },
        AssistantItem::File { file, memo } => match (memo.get("item"), file.base64()) {
            (Some(item), Some(data)) => {
                let mut item = item.clone();
                item.put("result", data.into());
                item
            }
            _ => object! { "type": "message", "role": "assistant", "content": file.note() },
        },
        AssistantItem::ProviderCall { memo, .. } | AssistantItem::Opaque { memo } => {
            memo.get("item").filter(|item| item["type"].is_string())?.clone()
        }
        AssistantItem::Reasoning { .. } => return None,
    })
}

fn text_part(text: &str) -> Value {
    object! { "type": "input_text", "text": text }
}

#[inline(never)]
fn file_part(file: &File<'_>, settings: &Settings) -> Value {
    let url = &*file.url;
    if !settings.reads(file) {
        text_part(&file.note())
    } else if file.is_image() {
        object! { "type": "input_image", "image_url": url, "detail": "auto" }
    } else if file.base64().is_some() {
        let name = file.filename.as_deref().unwrap_or("document.pdf");
        object! { "type": "input_file", "filename": name, "file_data": url }
    } else {
        object! { "type": "input_file", "file_url": url }
    }
}
