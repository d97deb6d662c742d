//! What the events of a run add up to: enough to close it at any point, and to give its result.

use serde_json::Value;

use super::calls::{CUT_SHORT, INTERRUPTED, NOT_RUN};
use super::with;
use crate::event::{Event, RunStatus};
use crate::json::{Json, ValueExt};
use crate::message::{Id, Usage};

pub const TEXT: &str = "text";
pub const REASONING: &str = "reasoning";

#[derive(Default)]
pub struct Ledger {
    pub message_id: String,
    pub is_open: bool,
    pub is_announced: bool,
    pub is_paused: bool,
    /// The open step.
    pub step: Option<u32>,
    pub is_guarded: bool,
    pub steps: Vec<Value>,
    pub texts: Vec<Text>,
    pub calls: Vec<Call>,
    /// Approved calls that the shim marked as started before it sent them.
    pub marked: Vec<Value>,
    /// The final reply, where the backend names one.
    pub reply: Option<String>,
    pub output: Option<Json>,
    usage: Usage,
}

pub struct Text {
    pub id: Id,
    /// `TEXT` or `REASONING`.
    pub kind: &'static str,
    pub text: String,
    /// How much of `text` the backend has sent. Less than all while it repeats itself.
    pub cursor: usize,
    /// Text that differs from what is ahead of the cursor replaces it, and is no addition.
    pub is_correctable: bool,
    pub is_open: bool,
    pub metadata: Value,
    /// 0 for what the message held before the run.
    pub step: u32,
}

pub struct Call {
    pub id: Id,
    pub name: Id,
    pub state: CallState,
    pub input: Json,
    /// The input as it has arrived so far.
    pub raw_input: String,
    /// Where in `raw_input` the call's start was last repeated.
    pub restart: usize,
    pub is_providers: bool,
    /// The part as the message held it before the run, or null.
    pub stored: Value,
    pub step: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallState {
    Streaming,
    Ready,
    /// For a person.
    Waiting,
    /// The person's output or refusal is in the message, and no event has said so.
    Answered,
    Started,
    Settled,
}

impl Ledger {
    pub fn new(message_id: &str, resumed: &Value) -> Self {
        let mut ledger =
            Self { message_id: message_id.to_owned(), is_open: true, ..Self::default() };
        for (index, part) in resumed["parts"].items().iter().enumerate() {
            let kind = part["type"].text();
            if let Some(id) = part["toolCallId"].filled() {
                let name = kind.strip_prefix("tool-").unwrap_or(part["toolName"].text());
                let call =
                    ledger.add_call(id.into(), name.into(), part["providerExecuted"] == true);
                (call.state, call.input) = (state_of(part), Json::of(&part["input"]));
                call.stored = part.clone();
            } else if let Some(kind) = [TEXT, REASONING].into_iter().find(|known| *known == kind) {
                let text = ledger.text(kind, &format!("stored-{index}").into());
                text.text = part["text"].text().to_owned();
                (text.cursor, text.is_open) = (text.text.len(), false);
                text.metadata = part["providerMetadata"].clone();
            }
        }
        ledger
    }

    pub fn find_text(&mut self, id: &str) -> Option<&mut Text> {
        self.texts.iter_mut().rfind(|text| &*text.id == id)
    }

    pub fn find_call(&mut self, id: &str) -> Option<&mut Call> {
        self.calls.iter_mut().rfind(|call| &*call.id == id)
    }

    pub fn call_state(&mut self, id: &str) -> Option<CallState> {
        self.find_call(id).map(|call| call.state)
    }

    pub fn is_waiting(&self) -> bool {
        self.calls.iter().any(|call| call.state == CallState::Waiting)
    }

    pub fn calls_in(&self, state: CallState) -> Vec<Id> {
        self.calls.iter().filter(|call| call.state == state).map(|call| call.id.clone()).collect()
    }

    pub fn record(&mut self, event: &Event) {
        if let Some(usage) = event.usage() {
            self.usage += usage;
        }
        match event {
            Event::TextDelta { part_id, text } => self.text(TEXT, part_id).extend(text),
            Event::ReasoningDelta { part_id, text } => self.text(REASONING, part_id).extend(text),
            Event::TextDone { part_id, text, .. } => self.text(TEXT, part_id).close(text),
            Event::ReasoningDone { part_id, text, .. } => self.text(REASONING, part_id).close(text),
            Event::StepStart { step, guarded, .. } => {
                (self.step, self.is_guarded) = (Some(*step), *guarded == Some(true));
            }
            Event::StepDone { finish_reason, usage, .. } => {
                self.end_step(Json::of(finish_reason), usage);
            }
            Event::StepReset { part_ids, .. } | Event::StructuredReuse { part_ids } => {
                self.texts.retain(|text| !part_ids.contains(&text.id));
                self.calls.retain(|call| !part_ids.contains(&call.id));
            }
            Event::StructuredDone { output } => self.output = Some(output.clone()),
            Event::RunDone { result } => {
                (self.is_open, self.is_paused) = (false, result.status == RunStatus::Paused);
            }
            Event::ToolInputStart { tool_call_id, tool_name, provider_executed } => {
                let is_providers = *provider_executed == Some(true);
                self.add_call(tool_call_id.clone(), tool_name.clone(), is_providers);
            }
            _ => drop(self.record_call(event)),
        }
    }

    pub fn result(&self, status: RunStatus) -> Value {
        let last = self.steps.last().unwrap_or(&Value::Null);
        let reason = last["finishReason"].as_str().unwrap_or(match status {
            RunStatus::Paused => "tool-calls",
            RunStatus::Error => "error",
            _ => "other",
        });
        object! {
            "status": Json::of(&status).to_value(),
            "text": self.reply.as_deref().unwrap_or(last["text"].text()),
            "output": self.output.as_ref().map(Json::to_value),
            "finishReason": reason,
            "usage": Json::of(&self.usage).to_value(),
            "steps": Value::Array(self.steps.clone()),
        }
    }

    fn record_call(&mut self, event: &Event) -> Option<()> {
        let (id, state) = match event {
            Event::ToolInputDelta { tool_call_id, text, .. } => {
                self.find_call(tool_call_id)?.raw_input.push_str(text);
                return None;
            }
            Event::ToolInputDone { tool_call_id, input, .. } => {
                self.find_call(tool_call_id)?.input = input.clone();
                (tool_call_id, CallState::Ready)
            }
            Event::ApprovalRequested(pending) | Event::QuestionAsked(pending) => {
                (&pending.tool_call_id, CallState::Waiting)
            }
            Event::ToolStart { tool_call_id, .. } | Event::ToolUpdate { tool_call_id, .. } => {
                (tool_call_id, CallState::Started)
            }
            Event::ToolDone { tool_call_id, .. }
            | Event::ToolError { tool_call_id, .. }
            | Event::ToolDenied { tool_call_id, .. } => (tool_call_id, CallState::Settled),
            _ => return None,
        };
        let call = self.find_call(id)?;
        call.state = state;
        if call.was_cut_off() {
            call.stored = Value::Null;
        }
        None
    }

    fn text(&mut self, kind: &'static str, id: &Id) -> &mut Text {
        let index = self.texts.iter().rposition(|text| text.id == *id).unwrap_or_else(|| {
            self.texts.push(Text {
                id: id.clone(),
                kind,
                text: String::new(),
                cursor: 0,
                is_correctable: false,
                is_open: true,
                metadata: Value::Null,
                step: self.step.unwrap_or(0),
            });
            self.texts.len() - 1
        });
        &mut self.texts[index]
    }

    fn add_call(&mut self, id: Id, name: Id, is_providers: bool) -> &mut Call {
        let index = self.calls.len();
        self.calls.push(Call {
            id,
            name,
            state: CallState::Streaming,
            input: Json::default(),
            raw_input: String::new(),
            restart: 0,
            is_providers,
            stored: Value::Null,
            step: self.step.unwrap_or(0),
        });
        &mut self.calls[index]
    }

    fn end_step(&mut self, reason: Json, usage: &Usage) {
        let Some(step) = self.step.take() else { return };
        let joined = |kind: &str| -> String {
            let texts = self.texts.iter().filter(|text| text.step == step && text.kind == kind);
            texts.map(|text| text.text.as_str()).collect()
        };
        let calls = self.calls.iter().filter(|call| {
            call.step == step && !call.is_providers && call.state != CallState::Streaming
        });
        let calls = calls.map(|call| {
            let named = object! { "toolCallId": &*call.id, "toolName": &*call.name };
            with(named, "input", &call.input.to_value())
        });
        self.steps.push(object! {
            "text": joined(TEXT),
            "reasoning": joined(REASONING),
            "finishReason": reason.to_value(),
            "usage": Json::of(usage).to_value(),
            "toolCalls": Value::Array(calls.collect()),
        });
    }
}

impl Call {
    /// Whether its only result is the one that we gave it when an earlier run ended.
    pub fn was_cut_off(&self) -> bool {
        [INTERRUPTED, NOT_RUN, CUT_SHORT].contains(&self.stored["errorText"].text())
    }
}

impl Text {
    fn extend(&mut self, delta: &str) {
        self.text.push_str(delta);
        (self.cursor, self.is_open) = (self.text.len(), true);
    }

    fn close(&mut self, whole: &str) {
        if self.text != whole {
            (self.text, self.cursor) = (whole.to_owned(), whole.len());
        }
        self.is_open = false;
    }
}

fn state_of(part: &Value) -> CallState {
    let notes = &part["toolMetadata"]["millrace"];
    match part["state"].text() {
        "input-streaming" => CallState::Streaming,
        "approval-requested" => CallState::Waiting,
        "input-available" if notes["asked"] == true => CallState::Waiting,
        "approval-responded" if part["approval"]["approved"] == false => CallState::Answered,
        _ if notes["replied"] == true => CallState::Answered,
        _ if part["preliminary"] == true => CallState::Started,
        "output-available" | "output-error" | "output-denied" => CallState::Settled,
        _ if notes["started"] == true => CallState::Started,
        _ => CallState::Ready,
    }
}
