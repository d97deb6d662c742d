//! The one path that every event takes: to the ledger, the reducer, and whoever listens.

mod calls;
mod children;
mod ledger;
mod state;
mod texts;

use std::mem;

use serde_json::Value;

pub use calls::CUT_SHORT;
pub use ledger::{CallState, Ledger, REASONING, TEXT};

use super::read_event;
use crate::display::{Address, Patch, Reducer};
use crate::error::{ErrorCode, Failure, Secrets};
use crate::event::{Event, RunStatus};
use crate::json::{self, Json, ValueExt};
use crate::message::Usage;
use crate::stored::StoredMessage;

pub struct Writer {
    pub reducer: Reducer,
    pub run: Ledger,
    pub secrets: Secrets,
    /// Frames wait: for the shim to deal with the end of a run, or to begin one.
    pub is_blocked: bool,
    /// A frame of our own making, which is read before any other.
    pub injected: Option<Value>,
    /// How many notices are on show.
    notices: usize,
    wants_events: bool,
    wants_raw: bool,
    effects: Vec<Value>,
    /// Of earlier runs, and not collected yet.
    earlier_patches: Vec<Patch>,
    has_announced_changes: bool,
    has_announced_streaming: bool,
}

impl Default for Writer {
    fn default() -> Self {
        Self {
            reducer: Reducer::new(None),
            run: Ledger::default(),
            secrets: Secrets::default(),
            is_blocked: false,
            injected: None,
            notices: 0,
            wants_events: false,
            wants_raw: false,
            effects: Vec::new(),
            earlier_patches: Vec::new(),
            has_announced_changes: false,
            has_announced_streaming: false,
        }
    }
}

impl Writer {
    pub fn listen(&mut self, level: &str) {
        (self.wants_events, self.wants_raw) = (level != "none", level == "raw");
    }

    pub fn is_heard(&self) -> bool {
        self.wants_events
    }

    /// Opens a run on `{messageId, resumed?, isWaiting?}`. Returns whether it has anything to read.
    pub fn begin(&mut self, run: &Value) -> bool {
        let resumed = run.get("resumed").filter(|message| message.is_object());
        let stored = resumed.map(|message| json::parse_as::<StoredMessage>(&message.to_text()));
        self.earlier_patches.append(&mut self.reducer.take_patches());
        self.reducer = Reducer::new(stored.as_ref().and_then(|stored| stored.as_ref().ok()));
        self.run = Ledger::new(run["messageId"].text(), &run["resumed"]);
        self.run.marked = run["marked"].items().to_vec();
        self.notices = run["notices"].as_u64().map_or(self.notices, |count| count as usize);
        (self.is_blocked, self.has_announced_streaming) = (run["isBlocked"] == true, false);
        if let Some(Err(_)) = stored {
            let message = "A field of the last message has the wrong type.";
            self.fail(Failure::fatal(ErrorCode::InvalidOptions, message));
        } else if run["isWaiting"] == true {
            self.finish(RunStatus::Paused);
        }
        self.run.is_open
    }

    /// The message of the last run is no longer on show.
    pub fn forget_run(&mut self) {
        self.earlier_patches.append(&mut self.reducer.take_patches());
        (self.reducer, self.run) = (Reducer::new(None), Ledger::default());
    }

    /// Emits `run.start`, unless that has been done.
    pub fn announce(&mut self) {
        if self.run.is_open && !mem::replace(&mut self.run.is_announced, true) {
            self.emit(object! { "type": "run.start", "messageId": self.run.message_id.as_str() });
        }
    }

    pub fn emit(&mut self, event: Value) {
        self.announce();
        if let Some(read) = read_event::event(&event) {
            self.apply(&read);
        }
        self.tell(event);
    }

    /// Tells listeners of something that is on the display already, or has no place there.
    pub fn tell(&mut self, event: Value) {
        self.announce();
        if self.wants_events || matches!(event["type"].text(), "run.start" | "error" | "run.done") {
            self.ask(object! { "effect": "emit", "event": event });
        }
    }

    pub fn raw(&mut self, frame: &Value) {
        if self.wants_raw {
            let text =
                if frame["type"] == "[DONE]" { "[DONE]".to_owned() } else { frame.to_text() };
            let data = self.secrets.raw_frame(&text).to_value();
            self.tell(object! { "type": "raw", "data": data });
        }
    }

    pub fn ask(&mut self, effect: Value) {
        self.effects.push(effect);
    }

    pub fn set(&mut self, at: Address, value: &Value) {
        self.reducer.patches().set(at, value);
    }

    /// Sets a field of the message's `metadata.millrace`, or with null removes it.
    pub fn set_note(&mut self, name: &str, value: &Value) {
        if let Some(message) = self.reducer.address() {
            let note = message.key("metadata").key("millrace").key(name);
            self.reducer.patches().set_or_remove(note, Some(value).filter(|v| !v.is_null()));
        }
    }

    /// A server's words, fit to be shown.
    pub fn clean(&self, text: &str) -> String {
        Failure::fatal(ErrorCode::ProviderError, text).sanitized(&self.secrets).message
    }

    /// Opens a step, unless one is open.
    pub fn begin_step(&mut self) {
        if self.run.is_open && self.run.step.is_none() {
            self.emit(object! { "type": "step.start", "step": self.run.steps.len() + 1 });
        }
    }

    /// Without a `reason`, the step's calls decide it.
    pub fn end_step(&mut self, reason: Option<&str>, usage: Usage) {
        let Some(step) = self.run.step else { return };
        let has_calls = self.run.calls.iter().any(|call| call.step == step);
        let reason = reason.unwrap_or(if has_calls { "tool-calls" } else { "stop" });
        let usage = Json::of(&usage).to_value();
        self.emit(
            object! { "type": "step.done", "step": step, "finishReason": reason, "usage": usage },
        );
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
            self.wind_up(status);
            self.report(status);
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        if !self.run.is_open {
            return;
        }
        if matches!(failure.status, Some(400..500)) && self.run.steps.is_empty() {
            self.take_back();
        }
        self.wind_up(RunStatus::Error);
        self.tell_failure(failure);
        self.report(RunStatus::Error);
    }

    pub fn tell_failure(&mut self, failure: Failure) {
        let error = Json::of(&failure.sanitized(&self.secrets)).to_value();
        self.tell(object! { "type": "error", "error": error });
    }

    /// Ends a run that had nothing to do, leaving its message as it was.
    pub fn skip(&mut self) {
        self.reducer = Reducer::new(None);
        self.run.calls.clear();
        self.report(RunStatus::Complete);
    }

    pub fn take_effects(&mut self) -> Vec<Value> {
        let is_urgent = self.reducer.is_streaming() && !self.has_announced_streaming;
        let has_changes = self.reducer.has_changes() || !self.earlier_patches.is_empty();
        if is_urgent || (has_changes && !self.has_announced_changes) {
            self.has_announced_changes = true;
            self.has_announced_streaming |= is_urgent;
            // First, so that a listener which reads the state finds its event in it.
            self.effects.insert(0, object! { "effect": "changed", "isUrgent": is_urgent });
        }
        mem::take(&mut self.effects)
    }

    pub fn take_patches(&mut self) -> Vec<Patch> {
        self.has_announced_changes = false;
        let mut patches = mem::take(&mut self.earlier_patches);
        patches.append(&mut self.reducer.take_patches());
        patches
    }

    fn apply(&mut self, event: &Event) {
        self.run.record(event);
        self.reducer.apply(event);
        if let Event::RunDone { .. } = event {
            // What trails a run may still change its message, but not the chat's status.
            self.reducer.end_streaming();
            self.is_blocked = true;
        }
    }

    /// Leaves nothing open that the run will not come back to.
    fn wind_up(&mut self, status: RunStatus) {
        self.announce();
        let is_cut = matches!(status, RunStatus::Aborted | RunStatus::Error);
        self.withdraw_unchecked();
        self.end_texts();
        if let (true, Some(step)) = (is_cut, self.run.step) {
            let reason = if status == RunStatus::Error { "error" } else { "other" };
            self.emit(object! {
                "type": "step.done", "step": step, "finishReason": reason, "usage": object! {}, "cut": true,
            });
        }
        self.end_step(None, Usage::default());
        if status != RunStatus::Paused {
            self.close_calls();
        }
    }

    fn report(&mut self, status: RunStatus) {
        self.emit(object! { "type": "run.done", "result": self.run.result(status) });
    }
}

/// Sets a field even to null, which `object!` would leave out.
pub fn with(mut object: Value, field: &str, value: &Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.insert(field.to_owned(), value.clone());
    }
    object
}
