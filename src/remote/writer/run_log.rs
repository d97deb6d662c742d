//! What the events of a run add up to: enough to close it at any point, and to give its result.

use serde_json::Value;

use crate::call_state::CallState;
use crate::event::{CloseReason, Event, Outcome, RunStatus, Step, ToolCall};
use crate::json::Json;
use crate::message::{FinishReason, Id, TextKind, Usage};
use crate::stored::{StoredMessage, StoredPart};

#[derive(Default)]
pub struct RunLog {
    pub message_id: String,
    pub is_open: bool,
    pub is_announced: bool,
    pub is_paused: bool,
    /// The open step.
    pub step: Option<u32>,
    pub is_guarded: bool,
    pub steps: Vec<Step>,
    pub texts: Vec<LoggedText>,
    pub calls: Vec<LoggedCall>,
    /// Approved calls that the host marked as started before it sent them.
    pub marked: Vec<String>,
    /// The names of tools that only the page can run.
    pub page_tools: Vec<String>,
    /// The final reply, where the backend names one.
    pub reply: Option<String>,
    pub output: Option<Json>,
    /// Of the text, reasoning and tool input that the run has streamed.
    pub written_bytes: usize,
}

pub struct LoggedText {
    pub id: Id,
    pub kind: TextKind,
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

pub struct LoggedCall {
    pub id: Id,
    pub name: Id,
    pub state: CallState,
    pub input: Json,
    /// The input as it has arrived so far.
    pub raw_input: String,
    /// Where in `raw_input` the call's start was last repeated.
    pub restart: usize,
    pub is_providers: bool,
    /// What the message held before the run, unless the call is new.
    pub stored: Option<StoredCall>,
    pub step: u32,
}

pub struct StoredCall {
    pub approval: Value,
    /// The user's answer.
    pub result: Result<Json, String>,
    /// Set if its only result is the one that we gave it when an earlier run ended.
    pub close_reason: Option<CloseReason>,
    pub has_input: bool,
    /// The backend parked the call, and ended its run.
    pub is_suspended: bool,
}

impl RunLog {
    pub fn new(message_id: &str) -> Self {
        Self { message_id: message_id.to_owned(), is_open: true, ..Self::default() }
    }

    /// Logs the texts and calls that a resumed message holds already.
    pub fn take_over(&mut self, message: &StoredMessage) {
        for (index, part) in message.parts.iter().enumerate() {
            let id = part.part_id(index);
            if let Some(name) = part.tool_name() {
                let call = self.add_call(id, name.into(), part.provider_executed == Some(true));
                call.state = CallState::of(part, None);
                call.input = part.input.clone().unwrap_or_default();
                call.stored = Some(StoredCall::of(part));
            } else if let Some(kind) = TextKind::named(&part.kind) {
                let text = self.text(kind, &id);
                text.close(part.text.as_deref().unwrap_or_default());
                text.metadata = part.provider_metadata.as_ref().map(Json::to_value).into();
            }
        }
    }

    pub fn find_text(&mut self, id: &str) -> Option<&mut LoggedText> {
        self.texts.iter_mut().rfind(|text| &*text.id == id)
    }

    pub fn find_call(&mut self, id: &str) -> Option<&mut LoggedCall> {
        self.calls.iter_mut().rfind(|call| &*call.id == id)
    }

    pub fn call_state(&mut self, id: &str) -> Option<CallState> {
        self.find_call(id).map(|call| call.state)
    }

    pub fn is_waiting(&self) -> bool {
        self.calls.iter().any(|call| call.state.waits_for_user())
    }

    pub fn is_waiting_for(&mut self, id: &str) -> bool {
        self.call_state(id).is_some_and(CallState::waits_for_user)
    }

    pub fn is_page_tool(&self, name: &str) -> bool {
        self.page_tools.iter().any(|tool| tool == name)
    }

    pub fn call_ids(&self, is_wanted: fn(&LoggedCall) -> bool) -> Vec<Id> {
        self.calls.iter().filter(|call| is_wanted(call)).map(|call| call.id.clone()).collect()
    }

    pub fn record(&mut self, event: &Event) {
        use TextKind::{Reasoning, Text};
        if let Event::TextDelta { text, .. }
        | Event::ReasoningDelta { text, .. }
        | Event::ToolInputDelta { text, .. } = event
        {
            self.written_bytes = self.written_bytes.saturating_add(text.len());
        }
        match event {
            Event::TextDelta { part_id, text } => self.text(Text, part_id).extend(text),
            Event::ReasoningDelta { part_id, text } => self.text(Reasoning, part_id).extend(text),
            Event::TextDone { part_id, text, .. } => self.text(Text, part_id).close(text),
            Event::ReasoningDone { part_id, text, .. } => self.text(Reasoning, part_id).close(text),
            Event::StepStart { step, guarded, .. } => {
                self.step = Some(*step);
                self.is_guarded = *guarded == Some(true);
            }
            Event::StepDone { finish_reason, usage, .. } => self.end_step(*finish_reason, *usage),
            Event::StepReset { part_ids, .. } | Event::StructuredReuse { part_ids } => {
                self.texts.retain(|text| !part_ids.contains(&text.id));
                self.calls.retain(|call| !part_ids.contains(&call.id));
            }
            Event::StructuredDone { output } => self.output = Some(output.clone()),
            Event::RunDone { result } => {
                self.is_open = false;
                self.is_paused = result.status == RunStatus::Paused;
            }
            Event::ToolInputStart { tool_call_id, tool_name, provider_executed } => {
                let is_providers = *provider_executed == Some(true);
                self.add_call(tool_call_id.clone(), tool_name.clone(), is_providers);
            }
            Event::ToolInputDelta { tool_call_id, text, .. } => {
                if let Some(call) = self.find_call(tool_call_id) {
                    call.raw_input.push_str(text);
                }
            }
            _ => drop(self.record_call(event)),
        }
    }

    pub fn outcome(&self, status: RunStatus, usage: Usage) -> Outcome {
        let last = self.steps.last();
        let without_steps = match status {
            RunStatus::Paused => FinishReason::ToolCalls,
            RunStatus::Error => FinishReason::Error,
            _ => FinishReason::Other,
        };
        Outcome {
            status,
            text: self.reply.as_ref().or(last.map(|step| &step.text)).cloned().unwrap_or_default(),
            output: self.output.clone(),
            finish_reason: last.map_or(without_steps, |step| step.finish_reason),
            usage,
            steps: self.steps.clone(),
        }
    }

    fn record_call(&mut self, event: &Event) -> Option<()> {
        let (id, state) = CallState::after(event)?;
        let call = self.find_call(id)?;
        call.state = state;
        if let Event::ToolInputDone { input, .. } = event {
            call.input = input.clone();
        }
        if call.was_cut_off() {
            call.stored = None;
        }
        None
    }

    fn text(&mut self, kind: TextKind, id: &Id) -> &mut LoggedText {
        let index = self.texts.iter().rposition(|text| text.id == *id).unwrap_or_else(|| {
            self.texts.push(LoggedText {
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

    fn add_call(&mut self, id: Id, name: Id, is_providers: bool) -> &mut LoggedCall {
        let index = self.calls.len();
        self.calls.push(LoggedCall {
            id,
            name,
            state: CallState::Streaming,
            input: Json::default(),
            raw_input: String::new(),
            restart: 0,
            is_providers,
            stored: None,
            step: self.step.unwrap_or(0),
        });
        &mut self.calls[index]
    }

    fn end_step(&mut self, finish_reason: FinishReason, usage: Usage) {
        let Some(step) = self.step.take() else { return };
        let joined = |kind: TextKind| -> String {
            let texts = self.texts.iter().filter(|text| text.step == step && text.kind == kind);
            texts.map(|text| text.text.as_str()).collect()
        };
        let calls = self.calls.iter().filter(|call| {
            call.step == step && !call.is_providers && call.state != CallState::Streaming
        });
        let calls = calls.map(|call| ToolCall {
            tool_call_id: call.id.clone(),
            tool_name: call.name.clone(),
            input: call.input.clone(),
        });
        self.steps.push(Step {
            text: joined(TextKind::Text),
            reasoning: joined(TextKind::Reasoning),
            finish_reason,
            usage,
            tool_calls: calls.collect(),
        });
    }
}

impl TextKind {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Text, Self::Reasoning].into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        if self == Self::Text { "text" } else { "reasoning" }
    }
}

impl LoggedText {
    fn extend(&mut self, delta: &str) {
        self.text.push_str(delta);
        self.cursor = self.text.len();
        self.is_open = true;
    }

    fn close(&mut self, whole: &str) {
        if self.text != whole {
            self.text = whole.to_owned();
            self.cursor = whole.len();
        }
        self.is_open = false;
    }
}

impl LoggedCall {
    /// Whether its only result is the one that we gave it when an earlier run ended.
    pub fn was_cut_off(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.close_reason.is_some())
    }

    /// The approval that the message held before the run, or null.
    pub fn approval(&self) -> &Value {
        self.stored.as_ref().map_or(&Value::Null, |stored| &stored.approval)
    }

    pub fn is_suspended(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.is_suspended)
    }
}

impl StoredCall {
    fn of(part: &StoredPart) -> Self {
        let output = || Ok(part.output.clone().unwrap_or_default());
        Self {
            approval: part.approval(),
            result: part.error_text.clone().map_or_else(output, Err),
            close_reason: CloseReason::of(part),
            has_input: part.input.is_some(),
            is_suspended: part.notes()["suspension"].is_object(),
        }
    }
}
