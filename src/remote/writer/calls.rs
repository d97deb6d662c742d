//! Tool calls, from backends that skip or repeat some of their events.

use std::mem;

use serde_json::Value;

use super::{CallState, Writer, with};
use crate::json::ValueExt;

pub const INTERRUPTED: &str = "The tool was interrupted before it returned. Its outcome is unknown: it may have taken effect.";
pub const NOT_RUN: &str = "The tool was not run, because the run ended first.";
pub const CUT_SHORT: &str = "The tool was not run, because its input was cut short.";

impl Writer {
    /// Emits an event about a known call, adding its id and name to `fields`.
    pub fn call_event(&mut self, kind: &str, id: &str, mut fields: Value) {
        let Some(call) = self.run.find_call(id) else { return };
        let mut event = object! { "type": kind, "toolCallId": id, "toolName": &*call.name };
        if matches!(kind, "tool.start" | "approval.requested" | "question.asked") {
            event = with(event, "input", &call.input.to_value());
        }
        if let (Value::Object(event), Value::Object(fields)) = (&mut event, &mut fields) {
            event.append(fields);
        }
        self.emit(event);
    }

    /// Shows a call, unless it is known. Returns whether it is new.
    pub fn begin_call(&mut self, id: &str, name: &str) -> bool {
        let is_named = !id.is_empty() && !name.is_empty();
        let is_new = is_named && self.run.is_open && self.run.find_call(id).is_none();
        if is_new {
            self.begin_step();
            self.emit(object! { "type": "tool.input.start", "toolCallId": id, "toolName": name });
        }
        is_new
    }

    /// The backend sends a known call again from its start.
    pub fn replay_call(&mut self, id: &str) {
        let Some(call) = self.run.find_call(id) else { return };
        call.restart = call.raw_input.len();
        if call.was_cut_off() {
            self.reopen_call(id, CallState::Streaming);
        }
    }

    /// Puts a call back to before its prompt or its result.
    pub fn reopen_call(&mut self, id: &str, state: CallState) {
        let (Some(part), Some(call)) = (self.reducer.part(id), self.run.find_call(id)) else {
            return;
        };
        (call.state, call.stored, call.raw_input) = (state, Value::Null, String::new());
        for field in ["approval", "errorText", "rawInput"] {
            self.reducer.patches().remove(part.key(field));
        }
        self.reducer.forget_approval(id);
        self.set_call_note(id, "interrupted", &Value::Null);
        let name =
            if state == CallState::Streaming { "input-streaming" } else { "input-available" };
        self.set_field(id, "state", &name.into());
    }

    pub fn write_input(&mut self, id: &str, delta: &str) {
        if self.run.call_state(id) == Some(CallState::Streaming) && !delta.is_empty() {
            self.call_event("tool.input.delta", id, object! { "text": delta });
        }
    }

    pub fn end_input(&mut self, id: &str, input: &Value) {
        if self.run.call_state(id) == Some(CallState::Streaming) {
            self.call_event("tool.input.done", id, with(object! {}, "input", input));
        }
    }

    pub fn succeed(&mut self, id: &str, output: &Value) {
        self.call_event("tool.done", id, with(object! {}, "output", output));
    }

    pub fn fail_call(&mut self, id: &str, text: &str) {
        let mut text = text.to_owned();
        self.secrets.redact(&mut text);
        self.call_event("tool.error", id, object! { "errorText": text });
    }

    pub fn request_approval(&mut self, id: &str, approval_id: &str) {
        let fields = object! { "kind": "approval", "id": approval_id };
        self.call_event("approval.requested", id, fields);
    }

    pub fn request_output(&mut self, id: &str) {
        self.call_event("question.asked", id, object! { "kind": "question", "id": id });
    }

    /// Sets a field of a call's `toolMetadata.millrace`, or with null removes it.
    pub fn set_call_note(&mut self, id: &str, name: &str, value: &Value) {
        if let Some(part) = self.reducer.part(id) {
            let note = part.key("toolMetadata").key("millrace").key(name);
            self.reducer.patches().set_or_remove(note, Some(value).filter(|v| !v.is_null()));
        }
    }

    /// Emits the outputs and refusals that a person gave before the run.
    pub fn confirm_answers(&mut self) {
        for id in self.run.calls_in(CallState::Answered) {
            let Some(part) = self.run.find_call(&id).map(|call| call.stored.clone()) else {
                continue;
            };
            match part["state"].text() {
                "output-available" => self.succeed(&id, &part["output"]),
                "output-error" => self.fail_call(&id, part["errorText"].text()),
                _ => {
                    let reason = part["approval"]["reason"].clone();
                    self.call_event("tool.denied", &id, object! { "reason": reason });
                }
            }
        }
    }

    /// Takes the mark off the approved calls that the backend did not start.
    pub fn unmark(&mut self) {
        for id in mem::take(&mut self.run.marked) {
            self.set_call_note(id.text(), "started", &Value::Null);
        }
    }

    /// The request was refused or never left, so the same answers can be sent again.
    pub fn take_back(&mut self) {
        self.unmark();
        self.run.calls.retain(|call| call.stored.is_null());
    }

    /// Fails the calls whose input is still arriving.
    pub fn cut_inputs_short(&mut self) {
        for id in self.run.calls_in(CallState::Streaming) {
            let raw_input = self.run.find_call(&id).map(|call| call.raw_input.clone());
            let fields = object! { "errorText": CUT_SHORT, "rawInput": raw_input };
            self.call_event("tool.error", &id, fields);
        }
    }

    /// Gives every open call a result.
    pub fn close_calls(&mut self) {
        self.confirm_answers();
        self.cut_inputs_short();
        for index in 0..self.run.calls.len() {
            let call = &self.run.calls[index];
            let fields = match call.state {
                CallState::Settled => continue,
                CallState::Started => object! { "errorText": INTERRUPTED, "interrupted": true },
                _ => object! { "errorText": NOT_RUN },
            };
            self.call_event("tool.error", &call.id.clone(), fields);
        }
    }
}
