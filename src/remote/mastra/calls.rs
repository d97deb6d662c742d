//! Calls, their prompts, their terminals and their sub-agents.

use serde_json::Value;

use super::fields::message_of;
use super::messages::{Child, MastraReply, PromptKind};
use crate::call_state::CallState;
use crate::event::{Event, RunStatus, ShellStream};
use crate::json::{self, Json, ValueExt};
use crate::remote::writer::Writer;

impl MastraReply {
    pub fn call_event(&mut self, kind: &str, frame: &Value, out: &mut Writer) {
        let id = frame["toolCallId"].text();
        let name = frame["toolName"].text();
        if matches!(kind, "tool_start" | "tool_approval_required" | "tool_suspended") {
            show_call(frame, out);
        } else if kind.starts_with("tool_input_") && out.run.call_state(id).is_none() {
            out.end_texts();
            out.begin_call(id, name);
        }
        out.reducer().set_field(id, "title", &frame["title"]);
        let Some(state) = out.run.call_state(id) else { return };
        let is_open = state.is_open() && state != CallState::Declined;
        match kind {
            "tool_input_delta" => out.write_input(id, frame["argsTextDelta"].text()),
            "tool_input_end" => {
                if let Some(input) =
                    out.run.find_call(id).and_then(|call| json::parse(&call.raw_input).ok())
                {
                    out.end_input(id, &input);
                }
            }
            "tool_start" if matches!(state, CallState::Ready | CallState::Approved) => {
                out.start_call(id);
            }
            "tool_approval_required" if is_open && !state.waits_for_user() => {
                self.ask_approval(id, out);
            }
            "tool_suspended" if !state.waits_for_user() => self.suspend(frame, out),
            "tool_suspension_cancelled" if !state.is_settled() => {
                out.fail_call(
                    id,
                    frame["reason"].filled().unwrap_or("The question was withdrawn."),
                );
            }
            "tool_update" if is_open => {
                start_if_waiting(id, out);
                out.report_progress(id, &frame["partialResult"]);
            }
            "tool_end" => {
                let is_denied = frame["denied"] == true;
                if !is_denied {
                    overrule_denial(id, out);
                }
                settle(id, frame, is_denied, out);
            }
            "shell_output" => {
                let is_error = frame["stream"] == "stderr";
                let stream = if is_error { ShellStream::Stderr } else { ShellStream::Stdout };
                out.write_shell(id, stream, frame["output"].text());
            }
            "command_exit" => out.reducer().end_shell(id, &frame["exitCode"]),
            _ => {
                if let Some(stage) = kind.strip_prefix("subagent_") {
                    self.child(stage, id, frame, out);
                }
            }
        }
    }

    /// A call as a part of a message.
    pub fn invocation(&mut self, call: &Value, out: &mut Writer) {
        show_call(call, out);
        let id = call["toolCallId"].text();
        match call["state"].text() {
            "result" => settle(id, call, call["approval"]["approved"] == false, out),
            "output-error" => settle(
                id,
                &object! { "isError": true, "result": call["errorText"].clone() },
                false,
                out,
            ),
            "output-denied" => {
                settle(id, &object! { "result": call["approval"]["reason"].clone() }, true, out)
            }
            _ => {}
        }
    }

    /// The server has been told what the user decided about a call.
    pub fn answered(&mut self, id: &str, out: &mut Writer) {
        let Some(approval) = out.run.find_call(id).map(|call| call.approval().clone()) else {
            return;
        };
        match approval["approved"].as_bool() {
            Some(true) => out.start_call(id),
            Some(false) => out.deny(id, &approval["reason"]),
            None => {}
        }
    }

    /// Another client decided first, so only the stream can tell what becomes of the call.
    pub fn overruled(&mut self, id: &str, out: &mut Writer) {
        out.reopen_call(id, CallState::Ready);
        out.reducer().set_call_note(id, "started", &Value::Null);
    }

    /// The step is over. A declined call and an approved plan get no event of their own.
    pub fn settle_prompts(&mut self, out: &mut Writer) {
        out.confirm_answers();
        for (id, kind) in std::mem::take(&mut self.prompts) {
            match (out.run.call_state(&id).filter(|state| !state.is_settled()), kind) {
                (None, _) => {}
                (_, PromptKind::Suspension) => {
                    start_if_waiting(&id, out);
                    out.succeed(&id, &Value::Null);
                }
                (Some(CallState::Running), _) => self.prompts.push((id, kind)),
                _ => out.deny(&id, &Value::Null),
            }
        }
    }

    pub fn ask_approval(&mut self, id: &str, out: &mut Writer) {
        out.confirm_answers();
        // The server asks about one call at a time, so any earlier one was decided elsewhere.
        for (earlier, kind) in &self.prompts {
            if *kind == PromptKind::Approval && out.run.is_waiting_for(earlier) {
                out.reopen_call(earlier, CallState::Ready);
            }
        }
        self.prompts.push((id.to_owned(), PromptKind::Approval));
        out.request_approval(id, id);
    }

    /// A plan asks for approval, and any other suspension for an answer.
    pub fn suspend(&mut self, frame: &Value, out: &mut Writer) {
        let id = frame["toolCallId"].text();
        let payload = frame["suspendPayload"].or(&frame["args"]);
        let Some(call) = out.run.find_call(id) else { return };
        let mut input = call.input.to_value();
        let is_plan = &*call.name == "submit_plan";
        for field in ["question", "options", "title", "plan"] {
            input.put(field, payload[field].clone());
        }
        input.put(
            "multiSelect",
            (payload["selectionMode"] == "multi_select").then_some(true).into(),
        );
        call.input = Json::of(&input);
        out.reducer().set_field(id, "input", &input);
        self.prompts.retain(|prompt| prompt.0 != id);
        self.prompts.push((id.to_owned(), PromptKind::Suspension));
        if is_plan {
            out.request_approval(id, id)
        } else {
            out.request_output(id)
        }
        let schema = json::parse(frame["resumeSchema"].text()).ok();
        let note =
            object! { "id": frame["runId"].clone(), "payload": payload.clone(), "schema": schema };
        out.reducer().set_call_note(id, "suspension", &note);
    }

    pub fn child(&mut self, stage: &str, id: &str, frame: &Value, out: &mut Writer) {
        let index =
            self.children.iter().position(|child| child.parent == id).unwrap_or_else(|| {
                out.begin_child(id, frame["agentType"].text(), frame["task"].text());
                out.reducer().set_subagent_model(id, &frame["modelId"]);
                self.children.push(Child { parent: id.to_owned(), length: 0, calls: Vec::new() });
                self.children.len() - 1
            });
        let Child { length, calls, .. } = &mut self.children[index];
        let text = match stage {
            "text_delta" => frame["textDelta"].text(),
            "snapshot" => frame["textDelta"].text().get(*length..).unwrap_or_default(),
            "end" if *length == 0 => frame["result"].text(),
            _ => "",
        };
        if !text.is_empty() {
            out.child_text(id, &format!("{id}-text-{}", calls.len()), text);
            *length += text.len();
        }
        let name = frame["subToolName"].text();
        let has_failed = frame["isError"] == true;
        let call_id = |index: usize| format!("{id}-{index}").into();
        // The inner calls have no ids, so an end belongs to the first open call of its name.
        match (stage, calls.iter().position(|open| open.as_deref() == Some(name))) {
            ("tool_start", _) => {
                let tool_call_id = call_id(calls.len());
                let input = Json::of(&frame["subToolArgs"]);
                out.child_event(
                    id,
                    Event::ToolStart { tool_call_id, tool_name: name.into(), input },
                );
                calls.push(Some(name.to_owned()));
            }
            ("tool_end", Some(index)) => {
                calls[index] = None;
                let result = &frame["subToolResult"];
                let outcome =
                    if has_failed { Err(error_text(result)) } else { Ok(Json::of(result)) };
                out.child_result(id, call_id(index), name.into(), outcome);
            }
            ("end", _) if has_failed => out.end_child(id, RunStatus::Error),
            ("end", _) => out.end_child(id, RunStatus::Complete),
            _ => {}
        }
    }
}

/// A call that is repeated keeps its first arguments: after a suspension they come back empty.
pub fn show_call(call: &Value, out: &mut Writer) {
    let id = call["toolCallId"].text();
    if out.run.call_state(id).is_none() {
        out.end_texts();
        out.begin_call(id, call["toolName"].text());
    }
    if call["state"] != "partial-call" {
        out.end_input(id, &call["args"]);
    }
}

/// The tool has run although it was denied here: another client's approval came first.
fn overrule_denial(id: &str, out: &mut Writer) {
    // A plan that is rejected does get a result, which holds the feedback.
    let is_denied = out.run.find_call(id).is_some_and(|call| {
        matches!(call.state, CallState::Declined | CallState::Denied) && !call.is_suspended()
    });
    if is_denied {
        out.reopen_call(id, CallState::Ready);
        out.start_call(id);
    }
}

fn settle(id: &str, end: &Value, is_denied: bool, out: &mut Writer) {
    let result = &end["result"];
    let Some(call) = out.run.find_call(id) else { return };
    if call.state.is_settled() && !call.was_cut_off() {
        return;
    }
    if call.approval()["approved"] == false {
        return out.confirm_answers();
    }
    if is_denied {
        return out.deny(id, result);
    }
    start_if_waiting(id, out);
    match end["isError"] == true {
        true => out.fail_call(id, &error_text(result)),
        false => out.succeed(id, result),
    }
}

/// It was decided elsewhere.
fn start_if_waiting(id: &str, out: &mut Writer) {
    if out.run.is_waiting_for(id) {
        out.start_call(id);
    }
}

fn error_text(result: &Value) -> String {
    let said = message_of(result).or_else(|| message_of(&result["cause"]));
    said.map_or_else(|| result.to_text(), str::to_owned)
}
