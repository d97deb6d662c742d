//! The body of a Messages request.

use serde_json::Value;

use super::Thinking;
use super::server_calls::keep_valid_calls;
use crate::dialect::output::Output;
use crate::dialect::transcript::{Transcript, filled, visible_result};
use crate::dialect::written::Lister;
use crate::dialect::{AssistantItem, Entry, File, Prompt, Settings, ToolChoice, Turn, UserItem};
use crate::json::ValueExt;

#[inline(never)]
pub fn body(settings: &Settings, prompt: &mut Prompt<'_>, lister: &mut Lister<'_>) -> Value {
    let Output { system, schema, .. } = Output::plan(settings, prompt);
    let thinking = Thinking::of(settings);
    // One mark keeps what all conversations share, the other this conversation so far.
    let mark = |blocks: Option<&mut Vec<Value>>| {
        let last = blocks.and_then(|blocks| blocks.last_mut());
        if let (Some(last), Some(cache)) = (last, &settings.prompt_cache) {
            last.put("cache_control", cache.control());
        }
    };
    let container = keep_valid_calls(prompt);
    let messages = lister.list(prompt, &|entries, is_last| {
        let mut transcript = transcript(entries, settings);
        if is_last {
            end(&mut transcript);
            mark(transcript.turns.iter_mut().step_by(2).next_back());
        }
        transcript.into_messages("assistant", "content")
    });
    let mut tools = settings.declare_tools(&|tool| {
        object! {
            "name": tool.name.as_str(),
            "description": tool.description(),
            "input_schema": tool.parameters(),
        }
    });
    let mut system = Value::from(filled(&system));
    if settings.prompt_cache.is_some() {
        system = system.as_str().map(|text| vec![text_block(text)]).into();
        mark(system.as_array_mut().or(tools.as_mut()));
    }

    let format = (!schema.is_null()).then(|| object! { "type": "json_schema", "schema": schema });
    let has_config = format.is_some() || thinking.effort.is_some();
    let config = object! { "effort": thinking.effort, "format": format };
    object! {
        "model": settings.model.as_str(),
        "max_tokens": thinking.max_tokens,
        "system": system,
        "messages": messages,
        "stream": settings.streaming,
        "tools": tools,
        "tool_choice": settings.choice_among_tools().map(tool_choice),
        "thinking": thinking.config,
        "output_config": has_config.then_some(config),
        "temperature": settings.temperature.clone(),
        "container": container,
    }
}

fn tool_choice(choice: ToolChoice<'_>) -> Value {
    match choice {
        ToolChoice::Auto => object! { "type": "auto" },
        ToolChoice::None => object! { "type": "none" },
        ToolChoice::Required => object! { "type": "any" },
        ToolChoice::Tool(name) => object! { "type": "tool", "name": name },
    }
}

fn transcript(entries: &[Entry<'_>], settings: &Settings) -> Transcript {
    let mut transcript = Transcript::new(text_block);
    for entry in entries {
        match &entry.turn {
            Turn::User(items) => {
                transcript.add_user(items.iter().map(|item| user_block(item, settings)).collect());
            }
            Turn::Assistant(items) => {
                let mut blocks: Vec<_> = items.iter().filter_map(assistant_block).collect();
                if !blocks.iter().any(|block| block["type"] == "tool_use") {
                    while blocks.pop_if(|it| it["type"].text().ends_with("thinking")).is_some() {}
                }
                transcript.add_assistant(blocks);
            }
        }
    }
    transcript
}

fn end(transcript: &mut Transcript) {
    if transcript.turns.is_empty() {
        transcript.end_with_user();
    } else if !transcript.ends_with_user()
        && let Some(last) = transcript.turns.last_mut().and_then(|blocks| blocks.last_mut())
        && let Some(Value::String(text)) = last.get_mut("text")
    {
        // A turn that is to be continued may not end in whitespace.
        text.truncate(text.trim_end().len());
    }
}

fn user_block(item: &UserItem<'_>, settings: &Settings) -> Value {
    match item {
        UserItem::Text(text) => text_block(text),
        UserItem::File(file) => file_block(file, settings),
        UserItem::Result { id, text, files, is_error, .. } => {
            let content = if files.is_empty() {
                Value::from(visible_result(text))
            } else {
                let files = files.iter().map(|file| file_block(file, settings));
                filled(text).map(text_block).into_iter().chain(files).collect()
            };
            object! {
                "type": "tool_result",
                "tool_use_id": &**id,
                "content": content,
                "is_error": is_error.then_some(true),
            }
        }
    }
}

fn assistant_block(item: &AssistantItem<'_>) -> Option<Value> {
    Some(match item {
        AssistantItem::Text { text, memo } => {
            let mut block = text_block(filled(text)?);
            block.put("citations", memo["citations"].clone());
            block
        }
        AssistantItem::Reasoning { text, memo } => {
            let signature = memo["signature"].filled()?;
            object! { "type": "thinking", "thinking": *text, "signature": signature }
        }
        AssistantItem::File { file, .. } => text_block(&file.note()),
        AssistantItem::Call { id, name, input, memo } => object! {
            "type": "tool_use",
            "id": &**id,
            "name": &**name,
            "input": input.to_value(),
            "caller": memo["caller"].clone(),
        },
        AssistantItem::ProviderCall { input, memo } => {
            let mut block = memo["block"].clone();
            block.put("input", input.to_value());
            block
        }
        AssistantItem::Opaque { memo } => memo["block"].clone(),
    })
}

fn file_block(file: &File<'_>, settings: &Settings) -> Value {
    if !settings.reads(file) {
        return text_block(&file.note());
    }
    let source = match file.base64() {
        Some(data) => object! { "type": "base64", "media_type": &*file.media_type, "data": data },
        None => object! { "type": "url", "url": &*file.url },
    };
    if file.is_pdf() {
        object! { "type": "document", "source": source, "title": file.filename.as_deref() }
    } else {
        object! { "type": "image", "source": source }
    }
}

fn text_block(text: &str) -> Value {
    object! { "type": "text", "text": text }
}
