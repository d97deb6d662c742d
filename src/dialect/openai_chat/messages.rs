//! The history as a `messages` list.

use std::mem;

use serde_json::Value;

use crate::dialect::history::{add_paragraph, is_blank};
use crate::dialect::models::Maker;
use crate::dialect::transcript::{FILLER, FOREIGN_SIGNATURE, filled, labelled_result};
use crate::dialect::written::Lister;
use crate::dialect::{AssistantItem, File, Prompt, ReasoningHistory, Settings, Turn, UserItem};
use crate::json::ValueExt;

pub fn messages(
    settings: &Settings,
    prompt: &mut Prompt<'_>,
    system: &str,
    lister: &mut Lister<'_>,
) -> Vec<Value> {
    let takes = settings.capabilities();
    let compat = &settings.compat;
    let history = compat.reasoning_history.unwrap_or(takes.reasoning_history);
    let is_openai_reasoner =
        takes.maker == Maker::OpenAi && !takes.efforts.is_empty() && settings.has_makers_id();
    let is_developer = compat.developer_role.unwrap_or(is_openai_reasoner);
    prompt.retain_said(&mut |item, is_open, _| {
        let takes_reasoning = match history {
            ReasoningHistory::None => false,
            ReasoningHistory::Turn => is_open,
            ReasoningHistory::All | ReasoningHistory::Padded => true,
        };
        takes_reasoning
            || !matches!(item, AssistantItem::Reasoning { .. } | AssistantItem::Opaque { .. })
    });

    let alternates = compat.alternate_roles.unwrap_or(takes.alternate_roles);
    let pads_reasoning = history == ReasoningHistory::Padded;
    let mut messages = lister.list(prompt, &|entries, is_last| {
        let (messages, user_parts, said) = Default::default();
        let mut writer =
            Writer { settings, alternates, pads_reasoning, messages, user_parts, said };
        for entry in entries {
            match &entry.turn {
                Turn::User(items) => writer.add_user(items),
                Turn::Assistant(items) => writer.add_assistant(items),
            }
        }
        writer.finish(is_last)
    });
    if let Some(system) = filled(system) {
        let role = if is_developer { "developer" } else { "system" };
        messages.insert(0, object! { "role": role, "content": system });
    }
    messages
}

struct Writer<'a> {
    settings: &'a Settings,
    alternates: bool,
    pads_reasoning: bool,
    messages: Vec<Value>,
    /// The user message being gathered.
    user_parts: Vec<Value>,
    /// The assistant message being gathered.
    said: Said,
}

#[derive(Default)]
struct Said {
    text: String,
    calls: Vec<Value>,
    reasoning: String,
    /// The field that the reasoning came in.
    field: &'static str,
    details: Vec<Value>,
}

impl Writer<'_> {
    fn add_user(&mut self, items: &[UserItem<'_>]) {
        self.write_assistant();
        for item in items {
            match item {
                UserItem::Text(text) => self.user_parts.push(text_part(text)),
                UserItem::File(file) => {
                    let part = self.file_part(file);
                    self.user_parts.push(part.unwrap_or_else(|| text_part(&file.note())));
                }
                UserItem::Result { id, name, text, files, is_error, .. } => {
                    let mut content = labelled_result(text, *is_error);
                    // A tool message holds only text, so its files follow in a user message.
                    for file in files {
                        match self.file_part(file) {
                            Some(part) => {
                                let label = format!("A file from the result of {name}:");
                                self.user_parts.extend([text_part(&label), part]);
                            }
                            None => add_paragraph(&mut content, &file.note()),
                        }
                    }
                    self.messages.push(
                        object! { "role": "tool", "tool_call_id": &**id, "content": content },
                    );
                }
            }
        }
        if !self.alternates {
            self.write_user();
        }
    }

    fn add_assistant(&mut self, items: &[AssistantItem<'_>]) {
        let has_content = items.iter().any(|item| match item {
            AssistantItem::Text { text, .. } => !is_blank(text),
            _ => matches!(item, AssistantItem::Call { .. } | AssistantItem::File { .. }),
        });
        if !has_content {
            return;
        }
        if self.alternates && self.lacks_user() {
            self.user_parts.push(text_part(FILLER));
        }
        self.write_user();
        let said = &mut self.said;
        for item in items {
            match item {
                AssistantItem::Text { text, .. } => add_paragraph(&mut said.text, text),
                AssistantItem::File { file, .. } => add_paragraph(&mut said.text, &file.note()),
                AssistantItem::Call { id, name, input, memo } => said.calls.push(object! {
                    "id": &**id,
                    "type": "function",
                    "function": object! { "name": &**name, "arguments": input.to_json() },
                    "extra_content": memo["extra_content"].clone(),
                }),
                AssistantItem::Reasoning { text, memo } => {
                    let fields = ["reasoning_content", "reasoning", "content"];
                    if let Some(field) = fields.into_iter().find(|field| memo["field"] == *field) {
                        said.reasoning.push_str(text);
                        said.field = field;
                    }
                }
                AssistantItem::Opaque { memo } => {
                    let details = memo["reasoning_details"].items().iter();
                    said.details.extend(details.filter(|detail| !is_unsigned(detail)).cloned());
                }
                _ => {}
            }
        }
        if !self.alternates {
            self.write_assistant();
        }
    }

    fn finish(mut self, is_last: bool) -> Vec<Value> {
        let ends_with_assistant = self.write_assistant();
        if self.lacks_user() || is_last && self.alternates && ends_with_assistant {
            self.user_parts.push(text_part(FILLER));
        }
        self.write_user();
        self.messages
    }

    fn last_role(&self) -> &str {
        self.messages.last().map_or("", |message| message["role"].text())
    }

    fn lacks_user(&self) -> bool {
        self.user_parts.is_empty() && self.messages.is_empty()
    }

    fn write_user(&mut self) {
        let parts = mem::take(&mut self.user_parts);
        if parts.is_empty() {
            return;
        }
        if self.alternates && self.last_role() == "tool" {
            self.said.text.push_str("I have the results.");
            self.write_assistant();
        }
        // Some servers take only a string.
        let content = if parts.iter().all(|part| part["type"] == "text") {
            let mut text = String::new();
            parts.iter().for_each(|part| add_paragraph(&mut text, part["text"].text()));
            Value::from(text)
        } else {
            parts.into()
        };
        self.messages.push(object! { "role": "user", "content": content });
    }

    /// Returns whether there was anything to write.
    fn write_assistant(&mut self) -> bool {
        let Said { text, mut calls, reasoning, field, details } = mem::take(&mut self.said);
        if text.is_empty() && calls.is_empty() {
            return false;
        }
        let mut message = object! { "role": "assistant", "content": text.as_str() };
        if self.pads_reasoning {
            message.put("reasoning_content", "".into());
        }
        if !details.is_empty() {
            message.put("reasoning_details", details.into());
        } else if field == "content" {
            let mut parts =
                vec![object! { "type": "thinking", "thinking": vec![text_part(&reasoning)] }];
            parts.extend(filled(&text).map(text_part));
            message.put("content", parts.into());
        } else if !reasoning.is_empty() {
            message.put(field, reasoning.into());
        }
        if let Some(first) = calls.first_mut() {
            let is_signed = !first["extra_content"].or(&message["reasoning_details"]).is_null();
            if self.settings.capabilities().signs_calls && !is_signed {
                let google = object! { "thought_signature": FOREIGN_SIGNATURE };
                first.put("extra_content", object! { "google": google });
            }
            message.put("tool_calls", calls.into());
        }
        // Gateways turn an empty string into an empty block, which Claude refuses.
        if let Some(content) = message.get_mut("content").filter(|content| **content == "") {
            content.take();
        }
        self.messages.push(message);
        true
    }

    #[inline(never)]
    fn file_part(&self, file: &File<'_>) -> Option<Value> {
        if !self.settings.reads(file) {
            return None;
        }
        let url = &*file.url;
        if file.is_image() {
            return Some(object! { "type": "image_url", "image_url": object! { "url": url } });
        }
        if file.is_pdf() && self.settings.capabilities().maker == Maker::Mistral {
            return Some(object! { "type": "document_url", "document_url": url });
        }
        if file.is_pdf() {
            let name = file.filename.as_deref().unwrap_or("document.pdf");
            let file = object! { "filename": name, "file_data": url };
            return Some(object! { "type": "file", "file": file });
        }
        let audio = object! { "data": file.base64()?, "format": file.audio_format()? };
        Some(object! { "type": "input_audio", "input_audio": audio })
    }
}

pub fn text_part(text: &str) -> Value {
    object! { "type": "text", "text": text }
}

/// Claude's thinking is refused without its signature, through a gateway too.
fn is_unsigned(detail: &Value) -> bool {
    detail["type"] == "reasoning.text"
        && detail["format"].text().starts_with("anthropic")
        && detail["signature"].filled().is_none()
}
