//! Calls, their prompts, their terminals and their sub-agents.

use serde_json::Value;

use super::messages::Reply;
use super::session::message_of;
use crate::display::Address;
use crate::json::{self, ValueExt};
use crate::remote::writer::{CallState, Writer, with};

impl Reply {
    pub fn call_event(&mut self, kind: &str, frame: &Value, out: &mut Writer) {
        let (id, name) = (frame["toolCallId"].text(), frame["toolName"].text());
        if matches!(kind, "tool_start" | "tool_approval_required" | "tool_suspended") {
            show_call(frame, out);
        } else if kind.starts_with("tool_input_") && out.run.call_state(id).is_none() {
            out.end_texts();
            out.begin_call(id, name);
        }
        out.set_field(id, "title", &frame["title"]);
        let Some(state) = out.run.call_state(id) else { return };
        let is_open = !matches!(state, CallState::Settled | CallState::Answered);
        match kind {
            "tool_input_delta" => out.write_input(id, frame["argsTextDelta"].text()),
            "tool_input_end" => {
                if let Some(input) =
                    out.run.find_call(id).and_then(|call| json::parse(&call.raw_input).ok())
                {
                    out.end_input(id, &input);
                }
            }
            "tool_start" if state == CallState::Ready => {
                out.call_event("tool.start", id, object! {})
            }
            "tool_approval_required" if is_open && state != CallState::Waiting => {
                self.gate(id, out)
            }
            "tool_suspended" if state != CallState::Waiting => self.suspend(frame, out),
            "tool_suspension_cancelled" if state != CallState::Settled => {
                out.fail_call(
                    id,
                    frame["reason"].filled().unwrap_or("The question was withdrawn."),
                );
            }
            "tool_update" if is_open => {
                start_if_waiting(id, out);
                out.call_event(
                    "tool.update",
                    id,
                    with(object! {}, "output", &frame["partialResult"]),
                );
            }
            "tool_end" => settle(id, frame, frame["denied"] == true, out),
            "shell_output" => {
                let fields =
                    object! { "stream": frame["stream"].clone(), "text": frame["output"].text() };
                out.call_event("shell.output", id, fields);
            }
            "command_exit" => {
                // A command that wrote nothing still has a terminal.
                out.reducer.open_shell(id);
                if frame["exitCode"].is_number() {
                    out.set(Address::state("shell").key(id).key("exitCode"), &frame["exitCode"]);
                }
            }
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
        match out.run.find_call(id).map(|call| call.stored["approval"].clone()) {
            Some(approval) if approval["approved"] == true => {
                out.call_event("tool.start", id, object! {})
            }
            Some(approval) if approval["approved"] == false => {
                out.call_event("tool.denied", id, object! { "reason": approval["reason"].clone() });
            }
            _ => {}
        }
    }

    /// The step is over. A declined call and an approved plan get no event of their own.
    pub fn settle_prompts(&mut self, out: &mut Writer) {
        out.confirm_answers();
        for (id, is_suspension) in std::mem::take(&mut self.prompts) {
            match (out.run.call_state(&id), is_suspension) {
                (None | Some(CallState::Settled), _) => {}
                (_, true) => {
                    start_if_waiting(&id, out);
                    out.succeed(&id, &Value::Null);
                }
                (Some(CallState::Started), false) => self.prompts.push((id, false)),
                (_, false) => out.call_event("tool.denied", &id, object! {}),
            }
        }
    }

    pub fn gate(&mut self, id: &str, out: &mut Writer) {
        out.confirm_answers();
        // Gates open one at a time, so any earlier one was decided elsewhere.
        for (earlier, is_suspension) in &self.prompts {
            if !is_suspension && out.run.call_state(earlier) == Some(CallState::Waiting) {
                out.reopen_call(earlier, CallState::Ready);
            }
        }
        self.prompts.push((id.to_owned(), false));
        out.request_approval(id, id);
    }

    /// A plan asks for approval, and any other suspension for an answer.
    pub fn suspend(&mut self, frame: &Value, out: &mut Writer) {
        let (id, payload) =
            (frame["toolCallId"].text(), frame["suspendPayload"].or(&frame["args"]));
        let Some(call) = out.run.find_call(id) else { return };
        let (mut input, is_plan) = (call.input.to_value(), &*call.name == "submit_plan");
        for field in ["question", "options", "title", "plan"] {
            input.put(field, payload[field].clone());
        }
        input.put(
            "multiSelect",
            (payload["selectionMode"] == "multi_select").then_some(true).into(),
        );
        call.input = json::Json::of(&input);
        out.set_field(id, "input", &input);
        self.prompts.retain(|prompt| prompt.0 != id);
        self.prompts.push((id.to_owned(), true));
        if is_plan {
            out.request_approval(id, id)
        } else {
            out.request_output(id)
        }
        let schema = json::parse(frame["resumeSchema"].text()).ok();
        let note =
            object! { "id": frame["runId"].clone(), "payload": payload.clone(), "schema": schema };
        out.set_call_note(id, "suspension", &note);
    }

    pub fn child(&mut self, stage: &str, id: &str, frame: &Value, out: &mut Writer) {
        let mut child = self.children[id].clone();
        if child.is_null() {
            child = object! {};
            out.begin_child(id, frame["agentType"].text(), frame["task"].text());
            out.reducer.set_subagent_model(id, &frame["modelId"]);
        }
        let (mut calls, name) = (child["calls"].items().to_vec(), &frame["subToolName"]);
        let length = child["length"].as_u64().unwrap_or(0) as usize;
        let text = match stage {
            "text_delta" => frame["textDelta"].text(),
            "snapshot" => frame["textDelta"].text().get(length..).unwrap_or_default(),
            "end" if length == 0 => frame["result"].text(),
            _ => "",
        };
        if !text.is_empty() {
            out.child_text(id, &format!("{id}-text-{}", calls.len()), text);
            child.put("length", (length + text.len()).into());
        }
        // The inner calls have no ids, so an end belongs to the first open call of its name.
        let about = |kind: &str, index: usize| {
            object! { "type": kind, "toolCallId": format!("{id}-{index}"), "toolName": name.clone() }
        };
        match (stage, calls.iter().position(|open| open.as_str() == Some(name.text()))) {
            ("tool_start", _) => {
                out.child_event(
                    id,
                    with(about("tool.start", calls.len()), "input", &frame["subToolArgs"]),
                );
                calls.push(name.clone());
            }
            ("tool_end", Some(index)) => {
                calls[index] = Value::Null;
                let result = &frame["subToolResult"];
                out.child_event(
                    id,
                    match frame["isError"] == true {
                        true => with(
                            about("tool.error", index),
                            "errorText",
                            &error_text(result).into(),
                        ),
                        false => with(about("tool.done", index), "output", result),
                    },
                );
            }
            ("end", _) => {
                out.end_child(id, if frame["isError"] == true { "error" } else { "complete" })
            }
            _ => {}
        }
        child.put("calls", Value::Array(calls));
        self.children.put(id, child);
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

fn settle(id: &str, end: &Value, is_denied: bool, out: &mut Writer) {
    let result = &end["result"];
    if out
        .run
        .find_call(id)
        .is_none_or(|call| call.state == CallState::Settled && !call.was_cut_off())
    {
        return;
    }
    let is_refused =
        out.run.find_call(id).is_some_and(|call| call.stored["approval"]["approved"] == false);
    if is_refused {
        return out.confirm_answers();
    }
    if is_denied {
        return out.call_event("tool.denied", id, object! { "reason": result.filled() });
    }
    start_if_waiting(id, out);
    match end["isError"] == true {
        true => out.fail_call(id, &error_text(result)),
        false => out.succeed(id, result),
    }
}

/// It was decided elsewhere.
fn start_if_waiting(id: &str, out: &mut Writer) {
    if out.run.call_state(id) == Some(CallState::Waiting) {
        out.call_event("tool.start", id, object! {});
    }
}

fn error_text(result: &Value) -> String {
    let said = message_of(result).or_else(|| message_of(&result["cause"]));
    said.map_or_else(|| result.to_text(), str::to_owned)
}
