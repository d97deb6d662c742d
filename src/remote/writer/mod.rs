//! Makes a valid run of what a protocol reports: events in order, and nothing left open at the end.

mod calls;
mod run_log;
mod texts;

use std::mem;

use serde_json::Value;

pub use run_log::{LoggedCall, RunLog};

use super::io::{BackendEvent, Effect, ResourceEvent, RunSetup};
use crate::call_state::CallState;
use crate::display::{Patch, Reducer};
use crate::error::{ErrorCode, Failure, Secrets};
use crate::event::{Event, Outcome, RunStatus};
use crate::json::{self, Json, ValueExt};
pub use crate::message::TextKind;
use crate::message::{FinishReason, Usage};
use crate::outbox::{Listening, Outbox};
use crate::stored::StoredMessage;

/// A note on the reply, from its first whole call until the run ends. If the page dies meanwhile,
/// it says that the backend may have started the calls that have no result.
const BACKEND_RUNNING: &str = "backendRunning";

pub struct Writer {
    pub run: RunLog,
    pub secrets: Secrets,
    /// Frames wait: for the host to deal with the end of a run, or to begin one.
    pub is_blocked: bool,
    outbox: Outbox<Effect>,
    /// How many notices are on show.
    notices: usize,
}

impl Default for Writer {
    fn default() -> Self {
        Self {
            run: RunLog::default(),
            secrets: Secrets::default(),
            is_blocked: false,
            outbox: Outbox::new(Reducer::new(None), Listening::None),
            notices: 0,
        }
    }
}

impl Writer {
    pub fn listen(&mut self, listening: Listening) {
        self.outbox.listening = listening;
    }

    pub fn is_heard(&self) -> bool {
        self.outbox.is_heard()
    }

    pub fn reducer(&mut self) -> &mut Reducer {
        &mut self.outbox.reducer
    }

    /// Opens a run. Returns whether it has anything to read.
    pub fn begin(&mut self, setup: &RunSetup) -> bool {
        self.begin_message(&setup.message_id);
        let is_readable = setup.resumed.as_ref().is_none_or(|message| self.resume(message));
        self.run.marked = setup.marked.clone().unwrap_or_default();
        self.run.page_tools = setup.page_tools.clone().unwrap_or_default();
        self.notices = setup.notices.map_or(self.notices, |count| count as usize);
        self.is_blocked = setup.is_blocked == Some(true);
        if !is_readable {
            let message = "A field of the last message has the wrong type.";
            self.fail(Failure::fatal(ErrorCode::InvalidOptions, message));
        } else if setup.is_waiting == Some(true) {
            self.finish(RunStatus::Paused);
        }
        self.run.is_open
    }

    pub fn begin_message(&mut self, id: &str) {
        self.outbox.restart(None);
        self.run = RunLog::new(id);
    }

    /// Goes on with a message that is on show. Returns whether it could be read.
    #[inline(never)]
    fn resume(&mut self, message: &Json) -> bool {
        let Ok(message) = json::parse_as::<StoredMessage>(message.text()) else { return false };
        self.outbox.restart(Some(&message));
        self.run.take_over(&message);
        true
    }

    /// The message of the last run is no longer on show.
    pub fn forget_run(&mut self) {
        self.outbox.restart(None);
        self.run = RunLog::default();
    }

    /// Emits `run.start`, unless that has been done.
    pub fn announce(&mut self) {
        if self.run.is_open && !mem::replace(&mut self.run.is_announced, true) {
            let event = Event::RunStart { message_id: self.run.message_id.as_str().into() };
            self.outbox.apply(&event);
            // The host needs the id, which may be the backend's, even if nobody listens.
            self.outbox.ask(Effect::Emit { event });
        }
    }

    pub fn emit(&mut self, event: Event) {
        self.apply(&event);
        self.outbox.tell(event);
    }

    /// Shows an event without telling listeners, who get it in another form.
    pub fn apply(&mut self, event: &Event) {
        self.announce();
        self.run.record(event);
        self.outbox.apply(event);
        match event {
            Event::ToolInputDone { .. } if self.run.is_open => {
                self.reducer().set_note(BACKEND_RUNNING, &true.into());
            }
            Event::RunDone { .. } => {
                self.reducer().set_note(BACKEND_RUNNING, &Value::Null);
                // What trails a run may still change its message, but not the chat's status.
                self.reducer().end_streaming();
                self.is_blocked = true;
            }
            _ => {}
        }
    }

    /// Tells listeners of something that is on the display already, or has no place there.
    pub fn tell(&mut self, event: Event) {
        self.announce();
        self.outbox.tell(event);
    }

    pub fn tell_backend(&mut self, event: BackendEvent) {
        self.ask_if_heard(Effect::EmitBackend { event });
    }

    pub fn tell_resource(&mut self, event: ResourceEvent) {
        self.ask_if_heard(Effect::EmitResource { event });
    }

    /// Hands listeners an event as the backend sent it.
    pub fn relay(&mut self, event: &Value) {
        self.announce();
        // The shim shows the person a notice that has a code, whether or not anyone listens.
        let is_for_person = event["type"] == "notice" && event["code"].is_string();
        if self.outbox.passes(event["type"].text().ends_with(".delta")) || is_for_person {
            self.ask(Effect::Relay { event: Json::of(event) });
        }
    }

    pub fn raw(&mut self, frame: &Value) {
        if self.outbox.listening == Listening::Raw {
            let text =
                if frame["type"] == "[DONE]" { "[DONE]".to_owned() } else { frame.to_text() };
            self.tell(Event::Raw { data: self.secrets.raw_frame(&text) });
        }
    }

    pub fn ask(&mut self, effect: Effect) {
        self.outbox.ask(effect);
    }

    /// A server's words, fit to be shown.
    pub fn clean(&self, text: &str) -> String {
        Failure::fatal(ErrorCode::ProviderError, text).sanitized(&self.secrets).message
    }

    pub fn notice(&mut self, level: &'static str, text: &str) {
        let text = self.clean(text);
        self.show_notice(level, &text);
        self.tell_backend(BackendEvent::Notice { text, level });
    }

    /// For a notice that listeners have heard already.
    pub fn show_notice(&mut self, level: &str, text: &str) {
        self.outbox.reducer.add_notice(&mut self.notices, level, text);
    }

    /// Shows a user's message before the reply or, once that has begun, inside it.
    pub fn add_prompt(&mut self, message: &Value) {
        if !self.reducer().is_shown() {
            return self.reducer().add_message(message);
        }
        let id = message["id"].text().into();
        let parts = Json::of(&message["parts"]);
        self.emit(Event::InputSteered { id, parts });
    }

    /// Opens a step, unless one is open.
    pub fn begin_step(&mut self) {
        if self.run.is_open && self.run.step.is_none() {
            let step = self.run.steps.len() as u32 + 1;
            self.emit(Event::StepStart { step, structured: None, guarded: None });
        }
    }

    /// Without a `reason`, the step's calls decide it.
    pub fn end_step(&mut self, reason: Option<FinishReason>, usage: Usage) {
        let has_calls = self.run.calls.iter().any(|call| Some(call.step) == self.run.step);
        let usual = if has_calls { FinishReason::ToolCalls } else { FinishReason::Stop };
        self.step_done(reason.unwrap_or(usual), usage, None);
    }

    /// Ends the run as complete, or as paused if a call waits for a person.
    pub fn conclude(&mut self) {
        if self.run.is_open {
            self.cut_inputs_short();
        }
        self.finish(if self.run.is_waiting() { RunStatus::Paused } else { RunStatus::Complete });
    }

    pub fn finish(&mut self, status: RunStatus) {
        if self.run.is_open {
            self.close_all(status);
            self.emit(Event::RunDone { result: self.outcome(status) });
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        if !self.run.is_open {
            return;
        }
        if matches!(failure.status, Some(400..500)) && self.run.steps.is_empty() {
            self.keep_answers();
        }
        self.close_all(RunStatus::Error);
        self.tell_failure(failure);
        self.emit(Event::RunDone { result: self.outcome(RunStatus::Error) });
    }

    pub fn tell_failure(&mut self, failure: Failure) {
        self.tell(Event::Error { error: failure.sanitized(&self.secrets) });
    }

    /// Nothing has come for the resumed message, so the run's end leaves it as it was.
    pub fn leave_message(&mut self) {
        self.outbox.restart(None);
        self.run.calls.clear();
    }

    pub fn outcome(&self, status: RunStatus) -> Outcome {
        self.run.outcome(status, self.outbox.usage)
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.outbox.take_effects()
    }

    pub fn take_patches(&mut self) -> Vec<Patch> {
        self.outbox.take_patches()
    }

    fn ask_if_heard(&mut self, effect: Effect) {
        self.announce();
        if self.is_heard() {
            self.ask(effect);
        }
    }

    fn step_done(&mut self, finish_reason: FinishReason, usage: Usage, cut: Option<bool>) {
        if let Some(step) = self.run.step {
            self.emit(Event::StepDone { step, finish_reason, usage, model: None, mode: None, cut });
        }
    }

    /// Leaves nothing open that the run will not come back to.
    fn close_all(&mut self, status: RunStatus) {
        self.announce();
        self.withdraw_unchecked();
        self.end_texts();
        match status {
            RunStatus::Error => self.step_done(FinishReason::Error, Usage::default(), Some(true)),
            RunStatus::Aborted => self.step_done(FinishReason::Other, Usage::default(), Some(true)),
            _ => self.end_step(None, Usage::default()),
        }
        if status != RunStatus::Paused {
            self.close_calls();
        }
    }

    fn is_in(&mut self, id: &str, state: CallState) -> bool {
        self.run.call_state(id) == Some(state)
    }
}

/// Sets a field even to null, which `object!` would leave out.
pub fn with(mut object: Value, field: &str, value: &Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.insert(field.to_owned(), value.clone());
    }
    object
}
