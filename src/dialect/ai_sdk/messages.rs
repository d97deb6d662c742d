//! The `prompt` of a call to an AI SDK model.

use serde_json::Value;

use super::{OPTIONS, PROVIDER};
use crate::dialect::transcript::{FILLER, filled, labelled_result, visible_result};
use crate::dialect::written::Lister;
use crate::dialect::{AssistantItem, Dialect, Fact, File, Prompt, Settings, Turn, UserItem};
use crate::json::{self, ValueExt};

pub struct History {
    pub messages: Vec<Value>,
    /// The id of the container in which the open turn's code runs, or null.
    pub container: Value,
}

pub fn history(settings: &Settings, prompt: &mut Prompt<'_>, lister: &mut Lister<'_>) -> History {
    let container = keep_valid_calls(settings, prompt);
    let api = settings.api();
    let by_default = api == Dialect::OpenaiChat && settings.capabilities().alternate_roles;
    let alternates = settings.compat.alternate_roles.unwrap_or(by_default);
    let typed_tools = settings.tools.iter().filter(|tool| tool.is_providers());
    let typed_tools: Vec<_> = typed_tools.map(|tool| tool.name.as_str()).collect();
    let messages = lister.list(prompt, &|entries, is_last| {
        let mut writer =
            Writer { settings, api, alternates, typed_tools: &typed_tools, messages: Vec::new() };
        for entry in entries {
            match &entry.turn {
                Turn::User(items) => writer.add_user_turn(items),
                Turn::Assistant(items) => writer.add_assistant_turn(items),
            }
        }
        let needs_user = match writer.last_role() {
            "" => true,
            "assistant" => alternates || matches!(api, Dialect::Gemini | Dialect::Bedrock),
            _ => false,
        };
        if is_last && needs_user {
            writer.add("user", vec![text_part(FILLER)]);
        }
        writer.messages
    });
    History { messages, container }
}

/// Takes out a provider's own call that has no result, a result that has no call, and what another
/// provider left. Returns the container.
fn keep_valid_calls(settings: &Settings, prompt: &mut Prompt<'_>) -> Value {
    prompt.drop_unanswered_calls(
        |memo| memo["toolCallId"].text(),
        |memo| memo["part"]["toolCallId"].text(),
    );
    prompt.retain_said(&mut |item, is_open, facts| match item {
        AssistantItem::ProviderCall { memo, .. } | AssistantItem::Opaque { memo }
            if memo[PROVIDER] != settings.sdk_provider() =>
        {
            false
        }
        AssistantItem::ProviderCall { memo, .. } => memo["toolCallId"].filled().is_some_and(|id| {
            (is_open || !facts.has(Fact::ProviderResult, id)) && facts.add(Fact::ProviderCall, id)
        }),
        AssistantItem::Opaque { memo } => {
            // Containers expire, so only an unfinished turn names its own.
            if is_open && memo["container"].is_string() {
                facts.add_next(Fact::Container, memo["container"].clone());
            }
            let id = memo["part"]["toolCallId"].text();
            match memo["part"]["type"].text() {
                "tool-result" => {
                    facts.add(Fact::ProviderResult, id) && facts.has(Fact::ProviderCall, id)
                }
                "text" => true,
                "custom" | "reasoning-file" => !settings.is_sdk_v3(),
                _ => false,
            }
        }
        _ => true,
    });
    prompt.facts.last(Fact::Container)
}

struct Writer<'s> {
    settings: &'s Settings,
    api: Dialect,
    /// A user's turn may not follow a tool's result.
    alternates: bool,
    /// The tools that a package defines. It reads their results by their schemas.
    typed_tools: &'s [&'s str],
    messages: Vec<Value>,
}

impl Writer<'_> {
    fn last_role(&self) -> &str {
        self.messages.last().map_or("", |message| message["role"].text())
    }

    /// Neighbours of one role become one message, as several providers demand.
    fn add(&mut self, role: &str, mut parts: Vec<Value>) {
        if parts.is_empty() {
            return;
        }
        match (self.last_role(), role) {
            ("", "assistant") => self.add("user", vec![text_part(FILLER)]),
            ("tool", "user") if self.alternates => self.add("assistant", vec![text_part("Done.")]),
            _ => {}
        }
        let last = self.messages.last_mut().filter(|message| message["role"] == role);
        match last.and_then(|message| message.get_mut("content")) {
            Some(Value::Array(content)) => content.append(&mut parts),
            _ => self.messages.push(object! { "role": role, "content": parts }),
        }
    }

    fn add_user_turn(&mut self, items: &[UserItem<'_>]) {
        let mut results = Vec::new();
        let mut said = Vec::new();
        for item in items {
            match item {
                UserItem::Text(text) => said.push(text_part(text)),
                UserItem::File(file) => said.push(self.file_or_note(file)),
                UserItem::Result { id, name, text, files, is_error, memo } => {
                    let mut files: Vec<_> = files.iter().map(|it| self.file_or_note(it)).collect();
                    if !self.has_rich_results() {
                        said.append(&mut files);
                    }
                    results.push(object! {
                        "type": "tool-result",
                        "toolCallId": &**id,
                        "toolName": &**name,
                        "output": self.output(name, text, files, *is_error),
                        "providerOptions": self.options(memo),
                    });
                }
            }
        }
        self.add("tool", results);
        self.add("user", said);
    }

    /// Packages for Chat Completions write the files of a result out as JSON text.
    fn has_rich_results(&self) -> bool {
        self.api != Dialect::OpenaiChat && self.settings.capabilities().rich_results
    }

    fn output(&self, tool_name: &str, text: &str, files: Vec<Value>, is_error: bool) -> Value {
        if is_error {
            // Few packages pass the flag on, so the text has to say it.
            let value = labelled_result(text, self.api != Dialect::Anthropic);
            return object! { "type": "error-text", "value": value };
        }
        if !files.is_empty() {
            let mut content: Vec<_> = filled(text).map(text_part).into_iter().collect();
            for file in files {
                content.push(if self.settings.is_sdk_v3() { v3_result_part(file) } else { file });
            }
            return object! { "type": "content", "value": content };
        }
        match self.typed_tools.contains(&tool_name).then(|| json::parse(text)) {
            Some(Ok(value)) if value.is_object() || value.is_array() => {
                object! { "type": "json", "value": value }
            }
            _ => object! { "type": "text", "value": visible_result(text) },
        }
    }

    fn add_assistant_turn(&mut self, items: &[AssistantItem<'_>]) {
        let mut parts: Vec<_> = items.iter().filter_map(|item| self.assistant_part(item)).collect();
        // Reasoning that nothing follows is refused.
        if !parts.iter().any(|part| part["type"] == "tool-call") {
            while parts.pop_if(|part| part["type"] == "reasoning").is_some() {}
        }
        self.add("assistant", parts);
    }

    fn assistant_part(&self, item: &AssistantItem<'_>) -> Option<Value> {
        let (mut part, memo) = match item {
            AssistantItem::Text { text, memo } => (text_part(filled(text)?), memo),
            AssistantItem::Reasoning { text, memo } => {
                let must_be_signed = self.settings.thinks_like_claude();
                if !self.is_own(memo) || (must_be_signed && memo[OPTIONS].is_null()) {
                    return None;
                }
                (object! { "type": "reasoning", "text": *text }, memo)
            }
            AssistantItem::File { file, memo } => {
                let is_taken = self.api == Dialect::Gemini && self.is_own(memo);
                let part = self.file_part(file).filter(|_| is_taken);
                (part.unwrap_or_else(|| text_part(&file.note())), memo)
            }
            AssistantItem::Call { id, name, input, memo } => {
                let written = Some(&memo["input"]).filter(|it| self.is_own(memo) && !it.is_null());
                (call_part(id, name, written.map_or_else(|| input.to_value(), Value::clone)), memo)
            }
            AssistantItem::ProviderCall { input, memo } => {
                let (id, name) = (memo["toolCallId"].text(), memo["toolName"].text());
                let mut part = call_part(id, name, input.to_value());
                part.put("providerExecuted", true.into());
                (part, memo)
            }
            AssistantItem::Opaque { memo } => (memo["part"].clone(), memo),
        };
        part.put(OPTIONS, self.options(memo));
        Some(part)
    }

    fn is_own(&self, memo: &Value) -> bool {
        memo[PROVIDER] == self.settings.sdk_provider()
    }

    fn options(&self, memo: &Value) -> Value {
        if self.is_own(memo) { memo[OPTIONS].clone() } else { Value::Null }
    }

    fn file_or_note(&self, file: &File<'_>) -> Value {
        self.file_part(file).unwrap_or_else(|| text_part(&file.note()))
    }

    /// The shim turns the `url` of a file's data into the `URL` that the specification wants.
    fn file_part(&self, file: &File<'_>) -> Option<Value> {
        self.settings.reads(file).then_some(())?;
        let data = match file.base64() {
            Some(data) if self.settings.is_sdk_v3() => data.into(),
            Some(data) => object! { "type": "data", "data": data },
            None => object! { "type": "url", "url": &*file.url },
        };
        Some(object! {
            "type": "file",
            "mediaType": if file.audio_format() == Some("wav") { "audio/wav" } else { &*file.media_type },
            "filename": file.filename.as_deref(),
            "data": data,
        })
    }
}

fn text_part(text: &str) -> Value {
    object! { "type": "text", "text": text }
}

fn call_part(id: &str, name: &str, input: Value) -> Value {
    object! { "type": "tool-call", "toolCallId": id, "toolName": name, "input": input }
}

/// Version 3 has parts of their own for the files in a result.
fn v3_result_part(mut part: Value) -> Value {
    if part["type"] != "file" {
        return part;
    }
    let is_image = part["mediaType"].text().starts_with("image");
    if let Some(url) = part["data"]["url"].as_str() {
        return object! { "type": if is_image { "image-url" } else { "file-url" }, "url": url };
    }
    part.put("type", if is_image { "image-data" } else { "file-data" }.into());
    part
}
