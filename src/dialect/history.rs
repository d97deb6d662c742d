//! Reads stored messages, ours or anyone's, into a [`Prompt`].

use std::borrow::Cow;
use std::mem;

use serde_json::Value;

use super::names::{CallIds, tool_name};
use super::{
    AssistantItem, CallInput, Entry, File, Memo, NO_MEMO, Position, Prompt, Settings, Turn,
    UserItem,
};
use crate::call_state::CallState;
use crate::json::{Json, ValueExt};
use crate::limits::cut;
use crate::stored::{ParsedPart, StoredMessage, StoredPart};

impl<'a> Prompt<'a> {
    /// An empty one.
    pub fn new(max_tool_text_bytes: usize) -> Self {
        Self { max_tool_text_bytes, ..Self::default() }
    }

    /// `open_message` is the id of the message that the run is writing. If that one ends mid-step,
    /// the step is being asked for again, and what the model wrote in it is left out.
    pub fn read(
        self,
        messages: &'a [StoredMessage],
        open_message: &str,
        settings: &Settings,
    ) -> Self {
        let start = self.start.unwrap_or_default();
        let mut reader = Reader {
            settings,
            call_ids: CallIds::new(settings),
            prompt: self,
            message_id: "",
            message: 0,
            step_start: 0,
            said: Vec::new(),
            results: Vec::new(),
        };
        reader.add_system(settings.system.as_deref());
        for (index, message) in messages.iter().enumerate() {
            let is_earlier = index < start.message;
            reader.message_id = &message.id;
            reader.message = index;
            match message.role.as_str() {
                "system" => {
                    for part in message.parts.iter().filter(|part| part.kind == "text") {
                        reader.add_system(part.text.as_deref());
                    }
                }
                _ if is_earlier && !message.id.is_empty() => {}
                "assistant" => {
                    reader.step_start = if index == start.message { start.part } else { 0 };
                    reader.read_assistant(message, message.id == open_message);
                }
                _ => {
                    let parts = message.parts.iter().filter(|it| !is_earlier || it.kind == "text");
                    reader.add_user(0, parts.filter_map(user_item).collect());
                }
            }
        }
        reader.prompt
    }
}

struct Reader<'a, 's> {
    settings: &'s Settings,
    call_ids: CallIds,
    prompt: Prompt<'a>,
    message_id: &'a str,
    message: usize,
    step_start: usize,
    said: Vec<AssistantItem<'a>>,
    results: Vec<UserItem<'a>>,
}

impl<'a> Reader<'a, '_> {
    fn add_system(&mut self, text: Option<&str>) {
        if let Some(text) = text.filter(|text| !is_blank(text)) {
            add_paragraph(&mut self.prompt.system, text);
        }
    }

    fn add_user(&mut self, part: usize, items: Vec<UserItem<'a>>) {
        if !items.is_empty() {
            self.add_turn(part, Turn::User(items));
        }
    }

    fn add_turn(&mut self, part: usize, turn: Turn<'a>) {
        let at = Position { message: self.message, part };
        self.prompt.entries.push(Entry { message_id: self.message_id, at, turn });
    }

    #[inline(never)]
    fn read_assistant(&mut self, message: &'a StoredMessage, is_open: bool) {
        let left_out_from =
            if is_open && message.ends_mid_step() { message.last_step() } else { usize::MAX };
        let has_steps = message.parts.iter().any(|part| part.kind == "step-start");
        for (index, part) in message.parts.iter().enumerate().skip(self.step_start) {
            match part.kind.as_str() {
                "step-start" => self.end_step(index + 1),
                "steering-message" => {
                    self.end_step(index + 1);
                    let parts = value_of(&part.parts);
                    self.add_user(index, parts.items().iter().filter_map(steering_item).collect());
                }
                _ if index >= left_out_from => {}
                kind => {
                    let answers_results =
                        kind == "data-output" || !has_steps && matches!(kind, "text" | "reasoning");
                    if answers_results && !self.results.is_empty() {
                        self.end_step(index);
                    }
                    self.read_part(part);
                }
            }
        }
        self.end_step(0);
    }

    fn end_step(&mut self, next_start: usize) {
        let start = mem::replace(&mut self.step_start, next_start);
        let mut said = mem::take(&mut self.said);
        said.retain(|item| {
            !matches!(item, AssistantItem::Text { text, memo } if memo.is_null() && is_blank(text))
        });
        if said.iter().any(|item| !matches!(item, AssistantItem::Reasoning { .. })) {
            self.add_turn(start, Turn::Assistant(said));
        }
        let results = mem::take(&mut self.results);
        self.add_user(start, results);
    }

    fn read_part(&mut self, part: &'a StoredPart) {
        if let Some(name) = part.tool_name() {
            return self.read_call(part, name);
        }
        let text = part.text.as_deref().unwrap_or_default();
        let memo = if part.provider_metadata.is_some() { self.memo(part) } else { NO_MEMO };
        let item = match part.kind.as_str() {
            "text" => {
                // Citations cut one sentence into several parts.
                if let Some(AssistantItem::Text { text: before, memo: earlier }) =
                    self.said.last_mut()
                    && earlier.is_null()
                    && memo.is_null()
                {
                    return before.to_mut().push_str(text);
                }
                AssistantItem::Text { text: text.into(), memo }
            }
            "reasoning" if !memo.is_null() => AssistantItem::Reasoning { text, memo },
            "custom" if !memo.is_null() => AssistantItem::Opaque { memo },
            "file" => AssistantItem::File { file: stored_file(part), memo },
            "data-output" => {
                let data = value_of(&part.data);
                if data["state"] != "complete" {
                    return;
                }
                let text = crate::json::stringify(&data["value"]).into();
                AssistantItem::Text { text, memo: NO_MEMO }
            }
            _ => return,
        };
        self.said.push(item);
    }

    #[inline(never)]
    fn read_call(&mut self, part: &'a StoredPart, name: &'a str) {
        let memo = self.memo(part);
        let input = part.input.as_ref().filter(|_| part.state() != "input-streaming");
        let input = CallInput::new(input.map_or("", Json::text));
        if part.provider_executed == Some(true) {
            if !memo.is_null() {
                self.said.push(AssistantItem::ProviderCall { input, memo });
            }
            return;
        }
        let facts = &mut self.prompt.facts;
        facts.at = Position { message: self.message, part: self.step_start };
        let id = self.call_ids.fit(part.tool_call_id.as_deref().unwrap_or_default(), facts);
        let name = tool_name(name, &self.settings.tools, facts);
        let (mut text, files, is_error) = outcome(part);
        if text.len() > self.prompt.max_tool_text_bytes {
            cut(text.to_mut(), self.prompt.max_tool_text_bytes);
        }
        if part.parsed().notes["corrected"] == true {
            let input = input.to_json();
            text =
                format!("[The user changed the input that you wrote, to {input}]\n{text}").into();
        }
        self.said.push(AssistantItem::Call {
            id: id.clone(),
            name: name.clone(),
            input,
            memo: memo.clone(),
        });
        self.results.push(UserItem::Result { id, name, text, files, is_error, memo });
    }

    fn memo(&self, part: &'a StoredPart) -> Memo<'a> {
        let memo = &part.parsed().metadata[self.settings.dialect().namespace()];
        if memo["model"] == self.settings.model { Cow::Borrowed(memo) } else { NO_MEMO }
    }
}

/// The text and files that answer a call, and whether they report an error.
fn outcome(part: &StoredPart) -> (Cow<'_, str>, Vec<File<'static>>, bool) {
    let ParsedPart { notes, output, .. } = part.parsed();
    let error = match part.state() {
        "output-available" if part.preliminary != Some(true) => {
            let shown = &notes["modelOutput"];
            if shown.is_object() {
                let files = shown["files"].items().iter().map(file_from_json).collect();
                return (shown["text"].text().into(), files, false);
            }
            let json = part.output.as_ref().map_or("null", Json::text);
            return (output.as_str().unwrap_or(json).into(), Vec::new(), false);
        }
        "output-error" => {
            let text = part.error_text.as_deref().filter(|text| !is_blank(text));
            text.unwrap_or("The tool failed.").into()
        }
        "output-denied" => {
            let denial = match notes["blocked"] == true {
                true => "A guardrail blocked this call, and the tool was not run.",
                false => "The user declined this call.",
            };
            match part.approval()["reason"].filled() {
                Some(reason) => format!("{denial} Reason: {reason}").into(),
                None => denial.into(),
            }
        }
        _ if matches!(CallState::of(part, None), CallState::Running | CallState::Paused) => {
            "The call was interrupted, and its outcome is unknown.".into()
        }
        _ => "The call was not run.".into(),
    };
    (error, Vec::new(), true)
}

fn user_item(part: &StoredPart) -> Option<UserItem<'_>> {
    match part.kind.as_str() {
        "text" => {
            part.text.as_deref().filter(|text| !is_blank(text)).map(Cow::from).map(UserItem::Text)
        }
        "file" => Some(UserItem::File(stored_file(part))),
        _ => None,
    }
}

fn steering_item(part: &Value) -> Option<UserItem<'static>> {
    let text = part["text"].text();
    match part["type"].text() {
        "text" if !is_blank(text) => Some(UserItem::Text(text.to_owned().into())),
        "file" => Some(UserItem::File(file_from_json(part))),
        _ => None,
    }
}

#[inline(never)]
fn stored_file(part: &StoredPart) -> File<'_> {
    let url = part.url.as_deref().unwrap_or_default();
    File {
        media_type: media_type(part.media_type.as_deref().unwrap_or_default(), url).into(),
        filename: part.filename.as_deref().filter(|name| !name.is_empty()).map(Cow::from),
        url: url.into(),
    }
}

#[inline(never)]
fn file_from_json(file: &Value) -> File<'static> {
    let url = file["url"].text();
    File {
        media_type: media_type(file["mediaType"].text(), url).into(),
        filename: file["filename"].filled().map(|name| name.to_owned().into()),
        url: url.to_owned().into(),
    }
}

/// The bare type in its registered spelling. A data URL may know better than a vague label.
pub(super) fn media_type(label: &str, url: &str) -> String {
    let is_vague = !label.contains('/') || label.ends_with('*');
    let label = url.strip_prefix("data:").filter(|_| is_vague).unwrap_or(label);
    let bare = label.split([';', ',']).next().unwrap_or_default().trim().to_ascii_lowercase();
    if bare == "image/jpg" { "image/jpeg".to_owned() } else { bare }
}

fn value_of(json: &Option<Json>) -> Value {
    json.as_ref().map(Json::to_value).unwrap_or_default()
}

pub fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

pub fn add_paragraph(text: &mut String, paragraph: &str) {
    if !text.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(paragraph);
}
