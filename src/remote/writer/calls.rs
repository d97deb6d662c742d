//! Tool calls and their sub-agents, from backends that skip or repeat some of their events.
//! An id that no call has is passed over.

use std::mem;

use serde_json::Value;

use super::Writer;
use crate::call_state::CallState;
use crate::event::{CloseReason, Event, Pending, PendingKind, RunStatus, ShellStream};
use crate::json::{Json, ValueExt};
use crate::message::Id;

impl Writer {
    /// Shows a call, unless it is known. Returns whether it is new.
    pub fn begin_call(&mut self, id: &str, name: &str) -> bool {
        let is_named = !id.is_empty() && !name.is_empty();
        let is_new = is_named && self.run.is_open && self.run.find_call(id).is_none();
        if is_new {
            self.begin_step();
            let (tool_call_id, tool_name) = (id.into(), name.into());
            self.emit(Event::ToolInputStart { tool_call_id, tool_name, provider_executed: None });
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
        let Some(call) = self.run.find_call(id) else { return };
        (call.state, call.stored, call.raw_input) = (state, None, String::new());
        self.reducer().reopen_call(id, state == CallState::Streaming);
    }

    pub fn write_input(&mut self, id: &str, delta: &str) {
        if self.is_in(id, CallState::Streaming) && !delta.is_empty() {
            self.emit_about(id, &|tool_call_id, tool_name, _| Event::ToolInputDelta {
                tool_call_id,
                tool_name,
                text: delta.to_owned(),
            });
        }
    }

    pub fn end_input(&mut self, id: &str, input: &Value) {
        if self.is_in(id, CallState::Streaming) {
            self.emit_about(id, &|tool_call_id, tool_name, _| Event::ToolInputDone {
                tool_call_id,
                tool_name,
                input: Json::of(input),
                idempotency_key: None,
                provider_metadata: None,
            });
        }
    }

    pub fn request_approval(&mut self, id: &str, approval_id: &str) {
        self.ask_user(PendingKind::Approval, id, approval_id);
    }

    pub fn request_output(&mut self, id: &str) {
        self.ask_user(PendingKind::Question, id, id);
    }

    pub fn start_call(&mut self, id: &str) {
        self.emit_about(id, &|tool_call_id, tool_name, input| Event::ToolStart {
            tool_call_id,
            tool_name,
            input,
        });
    }

    pub fn report_progress(&mut self, id: &str, output: &Value) {
        self.emit_about(id, &|tool_call_id, tool_name, _| Event::ToolUpdate {
            tool_call_id,
            tool_name,
            output: Json::of(output),
        });
    }

    pub fn write_shell(&mut self, id: &str, stream: ShellStream, text: &str) {
        self.emit_about(id, &|tool_call_id, tool_name, _| Event::ShellOutput {
            tool_call_id,
            tool_name,
            stream,
            text: text.to_owned(),
        });
    }

    pub fn succeed(&mut self, id: &str, output: &Value) {
        self.emit_about(id, &|id, name, _| result(id, name, Ok(Json::of(output))));
    }

    pub fn fail_call(&mut self, id: &str, text: &str) {
        let mut text = text.to_owned();
        self.secrets.redact(&mut text);
        self.emit_about(id, &|id, name, _| result(id, name, Err(text.clone())));
    }

    /// Fails a call whose whole input cannot be read.
    pub fn refuse_input(&mut self, id: &str, raw_input: &str) {
        self.emit_about(id, &|tool_call_id, tool_name, _| Event::ToolError {
            tool_call_id,
            tool_name,
            error_text: "The call's input is not JSON.".to_owned(),
            raw_input: Some(raw_input.to_owned()),
            interrupted: None,
            closed: None,
        });
    }

    pub fn deny(&mut self, id: &str, reason: &Value) {
        self.emit_about(id, &|tool_call_id, tool_name, _| Event::ToolDenied {
            tool_call_id,
            tool_name,
            reason: reason.filled().map(str::to_owned),
            blocked: None,
        });
    }

    /// Emits the outputs and refusals that a person gave before the run.
    pub fn confirm_answers(&mut self) {
        for index in 0..self.run.calls.len() {
            let call = &self.run.calls[index];
            let (id, Some(stored)) = (call.id.clone(), &call.stored) else { continue };
            match (call.state, stored.result.clone()) {
                (CallState::Declined, _) => self.deny(&id, &stored.approval["reason"].clone()),
                (CallState::Answered, Ok(output)) => self.succeed(&id, &output.to_value()),
                (CallState::Answered, Err(text)) => self.fail_call(&id, &text),
                _ => {}
            }
        }
    }

    /// Takes the mark off the approved calls that the backend did not start.
    pub fn unmark(&mut self) {
        for id in mem::take(&mut self.run.marked) {
            self.reducer().set_call_note(&id, "started", &Value::Null);
        }
    }

    /// The request was refused or never left, so the same answers can be sent again.
    pub fn keep_answers(&mut self) {
        self.unmark();
        self.run.calls.retain(|call| call.stored.is_none());
    }

    /// Fails the calls whose input is still arriving.
    pub fn cut_inputs_short(&mut self) {
        for index in 0..self.run.calls.len() {
            let call = &self.run.calls[index];
            if call.state == CallState::Streaming {
                let raw_input = Some(call.raw_input.clone());
                self.emit(CloseReason::CutShort.event(
                    call.id.clone(),
                    call.name.clone(),
                    raw_input,
                ));
            }
        }
    }

    /// Gives every open call a result.
    pub fn close_calls(&mut self) {
        self.confirm_answers();
        self.cut_inputs_short();
        for index in 0..self.run.calls.len() {
            let call = &self.run.calls[index];
            let reason = match call.state {
                state if state.is_settled() => continue,
                CallState::Running | CallState::Paused => CloseReason::Interrupted,
                // A backend starts a call as soon as it is whole, and need not say so.
                CallState::Ready if !self.run.is_page_tool(&call.name) => CloseReason::Interrupted,
                _ => CloseReason::NotRun,
            };
            self.emit(reason.event(call.id.clone(), call.name.clone(), None));
        }
    }

    fn ask_user(&mut self, kind: PendingKind, id: &str, prompt_id: &str) {
        self.emit_about(id, &|tool_call_id, tool_name, input| {
            Pending::new(kind, prompt_id.into(), tool_call_id, tool_name, input).into_event()
        });
    }

    /// `event` is given the call's id, name and input.
    fn emit_about(&mut self, id: &str, event: &dyn Fn(Id, Id, Json) -> Event) {
        if let Some(call) = self.run.find_call(id) {
            let event = event(call.id.clone(), call.name.clone(), call.input.clone());
            self.emit(event);
        }
    }
}

/// A sub-agent's events come wrapped, as those of a local one do. `parent` is the lead's call.
impl Writer {
    pub fn begin_child(&mut self, parent: &str, name: &str, task: &str) {
        let (tool_call_id, tool_name) = (parent.into(), name.into());
        self.emit(Event::SubagentStart { tool_call_id, tool_name, task: task.to_owned() });
    }

    pub fn child_event(&mut self, parent: &str, event: Event) {
        let event = Json::of(&event).to_value();
        self.emit(Event::SubagentEvent { tool_call_id: parent.into(), event });
    }

    pub fn child_text(&mut self, parent: &str, part_id: &str, text: &str) {
        self.child_event(parent, Event::TextDelta { part_id: part_id.into(), text: text.into() });
    }

    pub fn child_result(&mut self, parent: &str, id: Id, name: Id, outcome: Result<Json, String>) {
        self.child_event(parent, result(id, name, outcome));
    }

    pub fn end_child(&mut self, parent: &str, status: RunStatus) {
        self.emit(Event::SubagentDone { tool_call_id: parent.into(), status, messages: None });
    }
}

fn result(tool_call_id: Id, tool_name: Id, outcome: Result<Json, String>) -> Event {
    match outcome {
        Ok(output) => Event::ToolDone { tool_call_id, tool_name, output, model_output: None },
        Err(error_text) => Event::ToolError {
            tool_call_id,
            tool_name,
            error_text,
            raw_input: None,
            interrupted: None,
            closed: None,
        },
    }
}
