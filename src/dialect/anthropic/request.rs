//! The body of a Messages request.

use serde_json::Value;

use super::Thinking;
use crate::dialect::output::Output;
use crate::dialect::transcript::{Transcript, filled, visible_result};
use crate::dialect::{AssistantItem, File, Prompt, Settings, ToolChoice, Turn, UserItem};
use crate::json::ValueExt;
use crate::seen::Seen;

#[inline(never)]
pub fn body(settings: &Settings, prompt: &Prompt<'_>) -> Value {
    let Output { system, schema, .. } = Output::plan(settings, prompt);
    let thinking = Thinking::of(settings);
    let mut writer = Writer::new(settings, prompt);
    let mut transcript = writer.transcript(prompt);
    let mut tools = settings.declare_tools(&|tool| {
        object! {
            "name": tool.name.as_str(),
            "description": tool.description(),
            "input_schema": tool.parameters(),
        }
    });
    let mut system = Value::from(filled(&system));

    if let Some(cache) = &settings.prompt_cache {
        // One mark keeps what all conversations share, the other this conversation so far.
        let mark = |blocks: Option<&mut Vec<Value>>| {
            if let Some(last) = blocks.and_then(|blocks| blocks.last_mut()) {
                last.put("cache_control", cache.control());
            }
        };
        system = system.as_str().map(|text| vec![text_block(text)]).into();
        mark(system.as_array_mut().or(tools.as_mut()));
        mark(transcript.turns.iter_mut().step_by(2).next_back());
    }

    let format = (!schema.is_null()).then(|| object! { "type": "json_schema", "schema": schema });
    let has_config = format.is_some() || thinking.effort.is_some();
    let config = object! { "effort": thinking.effort, "format": format };
    object! {
        "model": settings.model.as_str(),
        "max_tokens": thinking.max_tokens,
        "system": system,
        "messages": transcript.into_messages("assistant", "content"),
        "stream": settings.streaming,
        "tools": tools,
        "tool_choice": settings.choice_among_tools().map(tool_choice),
        "thinking": thinking.config,
        "output_config": has_config.then_some(config),
        "temperature": settings.temperature.clone(),
        "container": writer.container,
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

struct Writer<'a> {
    settings: &'a Settings,
    /// The server's own calls whose result is still to come in the history.
    answered: Seen,
    /// The server's own calls that are in the request so far.
    sent: Seen,
    has_search_results: bool,
    container: Value,
}

impl<'a> Writer<'a> {
    fn new(settings: &'a Settings, prompt: &Prompt<'_>) -> Self {
        let mut answered = Seen::default();
        for entry in &prompt.entries {
            let Turn::Assistant(items) = &entry.turn else { continue };
            for item in items {
                if let AssistantItem::Opaque { memo } = item {
                    answered.add(memo["block"]["tool_use_id"].text());
                }
            }
        }
        Self {
            settings,
            answered,
            sent: Seen::default(),
            has_search_results: false,
            container: Value::Null,
        }
    }

    fn transcript(&mut self, prompt: &Prompt<'_>) -> Transcript {
        let mut transcript = Transcript::new(text_block);
        let open_turn = prompt.open_turn();
        for (index, entry) in prompt.entries.iter().enumerate() {
            match &entry.turn {
                Turn::User(items) => {
                    transcript.add_user(items.iter().map(|item| self.user_block(item)).collect());
                }
                Turn::Assistant(items) => {
                    let is_open = index >= open_turn;
                    let mut blocks: Vec<_> = items
                        .iter()
                        .filter_map(|item| self.assistant_block(item, is_open))
                        .collect();
                    if !blocks.iter().any(|block| block["type"] == "tool_use") {
                        while blocks.pop_if(|it| it["type"].text().ends_with("thinking")).is_some()
                        {
                        }
                    }
                    transcript.add_assistant(blocks);
                }
            }
        }
        if transcript.turns.is_empty() {
            transcript.end_with_user();
        } else if !transcript.ends_with_user()
            && let Some(last) = transcript.turns.last_mut().and_then(|blocks| blocks.last_mut())
            && let Some(Value::String(text)) = last.get_mut("text")
        {
            // A turn that is to be continued may not end in whitespace.
            text.truncate(text.trim_end().len());
        }
        transcript
    }

    fn user_block(&self, item: &UserItem<'_>) -> Value {
        match item {
            UserItem::Text(text) => text_block(text),
            UserItem::File(file) => self.file_block(file),
            UserItem::Result { id, text, files, is_error, .. } => {
                let content = if files.is_empty() {
                    Value::from(visible_result(text))
                } else {
                    let files = files.iter().map(|file| self.file_block(file));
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

    /// `is_open` says that the turn is being continued, so the server can still finish its calls.
    fn assistant_block(&mut self, item: &AssistantItem<'_>, is_open: bool) -> Option<Value> {
        Some(match item {
            AssistantItem::Text { text, memo } => {
                let mut block = text_block(filled(text)?);
                if self.has_search_results {
                    block.put("citations", memo["citations"].clone());
                }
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
                "input": input.clone(),
                "caller": self.has_caller(memo).then(|| memo["caller"].clone()),
            },
            AssistantItem::ProviderCall { input, memo } => {
                let mut block = memo["block"].clone();
                let id = memo["block"]["id"].filled()?;
                let is_valid = (is_open || self.answered.has(id)) && self.has_caller(&block);
                (is_valid && self.sent.add(id)).then_some(())?;
                block.put("input", input.clone());
                block
            }
            AssistantItem::Opaque { memo } => {
                // Containers expire, so only an unfinished turn names its own.
                if is_open && memo["container"].is_string() {
                    self.container = memo["container"].clone();
                }
                let block = memo.get("block").filter(|block| block["type"].is_string())?;
                if let Some(id) = block["tool_use_id"].as_str()
                    && !(self.answered.remove(id) && self.sent.has(id))
                {
                    return None;
                }
                self.has_search_results |= block["type"] == "web_search_tool_result";
                block.clone()
            }
        })
    }

    /// False for a call made by the server's code, if the call that ran that code was left out.
    fn has_caller(&self, call: &Value) -> bool {
        call["caller"]["tool_id"].as_str().is_none_or(|id| self.sent.has(id))
    }

    fn file_block(&self, file: &File<'_>) -> Value {
        if !self.settings.reads(file) {
            return text_block(&file.note());
        }
        let source = match file.base64() {
            Some(data) => {
                object! { "type": "base64", "media_type": &*file.media_type, "data": data }
            }
            None => object! { "type": "url", "url": &*file.url },
        };
        if file.is_pdf() {
            object! { "type": "document", "source": source, "title": file.filename.as_deref() }
        } else {
            object! { "type": "image", "source": source }
        }
    }
}

fn text_block(text: &str) -> Value {
    object! { "type": "text", "text": text }
}
