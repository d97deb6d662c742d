//! AG-UI. Its assistant, reasoning, tool and activity messages become the parts of one reply.

mod json_patch;
mod parts;

use std::mem;

use serde_json::Value;

use super::writer::{CallState, REASONING, TEXT, Writer, with};
use super::{Protocol, history, reported, token_counts};
use crate::display::Address;
use crate::error::Failure;
use crate::event::RunStatus;
use crate::json::ValueExt;
use crate::message::{Id, Usage};

const USAGE: [&str; 5] = [
    "inputTokens",
    "outputTokens",
    "cachedInputTokens",
    "cacheWriteInputTokens",
    "reasoningTokens",
];

#[derive(Default)]
pub struct AgUi {
    state: Value,
    /// By message id: `{partId, content}`.
    activities: Value,
    /// By run id, the call that shows each sub-agent.
    children: Value,
    /// By id, the calls of sub-agents: `{toolName, text}`.
    child_calls: Value,
    /// The message that is being streamed, if it is not the assistant's.
    prompt: Value,
    taken_ids: Value,
    /// The texts of a reply that was cut off, which the agent may now write anew.
    cut_texts: Vec<Id>,
    /// The start event that the last shorthand chunk stood for.
    shorthand: Value,
    /// `RUN_FINISHED`, unless another run has begun since.
    finished: Option<Value>,
    has_begun: bool,
    /// Counts the thoughts of older servers, which have no ids.
    thoughts: usize,
}

impl Protocol for AgUi {
    fn begin(&mut self, run: &Value, out: &mut Writer) {
        (self.state, self.taken_ids) = (run["state"].clone(), run["takenIds"].clone());
        (self.activities, self.children, self.child_calls) = (object! {}, object! {}, object! {});
        if run["resumed"]["status"] == "incomplete" {
            self.cut_texts = out.run.texts.iter().map(|text| text.id.clone()).collect();
        }
        for (index, part) in run["resumed"]["parts"].items().iter().enumerate() {
            if part["type"] == "data-activity" {
                let content = part["data"]["content"].clone();
                let known = object! { "partId": format!("stored-{index}"), "content": content };
                self.activities.put(part["id"].text(), known);
            }
        }
        out.announce();
    }

    fn frame(&mut self, event: &Value, out: &mut Writer) {
        if !mem::replace(&mut self.has_begun, true) {
            out.confirm_answers();
            for index in 0..out.run.calls.len() {
                out.set_call_note(&out.run.calls[index].id.clone(), "suspension", &Value::Null);
            }
        }
        let kind = event["type"].text();
        match kind.strip_suffix("_CHUNK") {
            Some(family) => self.chunk(family, event, out),
            None => {
                if kind.starts_with("RUN_") || kind == "TOOL_CALL_RESULT" {
                    self.end_shorthand(out);
                }
                self.event(kind, event, out);
            }
        }
    }

    fn end(&mut self, failure: Failure, out: &mut Writer) {
        let Some(finished) = self.finished.take() else { return out.fail(failure) };
        let outcome = &finished["outcome"];
        if outcome["type"] == "cancelled" {
            return out.finish(RunStatus::Aborted);
        }
        for interrupt in outcome["interrupts"].items() {
            pause_for(interrupt, out);
        }
        let listed = outcome["pendingToolCallIds"].as_array();
        for id in out.run.calls_in(CallState::Ready) {
            let is_clients = listed.is_none_or(|ids| ids.iter().any(|listed| listed == &*id));
            if is_clients && outcome["type"] != "interrupt" {
                out.request_output(&id);
            }
        }
        if let Some(result) = finished.get("result").filter(|result| !result.is_null()) {
            out.run.output = Some(crate::json::Json::of(result));
        }
        out.conclude();
    }
}

impl AgUi {
    /// Supplies the start and the end that the shorthand leaves out.
    fn chunk(&mut self, family: &str, chunk: &Value, out: &mut Writer) {
        let (field, content) =
            if family == "TOOL_CALL" { ("toolCallId", "ARGS") } else { ("messageId", "CONTENT") };
        let is_same = chunk[field].is_null() || chunk[field] == self.shorthand[field];
        if !is_same || self.shorthand["type"] != family {
            self.end_shorthand(out);
            self.shorthand = with(chunk.clone(), "type", &family.into());
            self.event(&format!("{family}_START"), chunk, out);
        }
        let event = with(self.shorthand.clone(), "delta", &chunk["delta"]);
        self.event(&format!("{family}_{content}"), &event, out);
    }

    fn end_shorthand(&mut self, out: &mut Writer) {
        let start = mem::take(&mut self.shorthand);
        self.event(&format!("{}_END", start["type"].text()), &start, out);
    }

    fn event(&mut self, kind: &str, event: &Value, out: &mut Writer) {
        let child = self.children[event["subagentRunId"].text()].clone();
        if let Some(child) = child.filled()
            && !kind.starts_with("STATE_")
            && self.child_event(child, kind, event, out)
        {
            return;
        }
        let (message_id, call_id) = (event["messageId"].text(), event["toolCallId"].text());
        match kind {
            "RUN_STARTED" => self.finished = None,
            "RUN_FINISHED" | "RUN_ERROR" => {
                let mut usage = Usage::default();
                event["usage"].items().iter().for_each(|item| usage += token_counts(item, USAGE));
                out.run
                    .calls_in(CallState::Streaming)
                    .iter()
                    .filter(|_| kind != "RUN_ERROR")
                    .for_each(|id| parts::end_call(id, out));
                out.end_texts();
                if usage != Usage::default() {
                    out.begin_step();
                }
                if kind == "RUN_FINISHED" {
                    out.end_step(None, usage);
                    return self.finished = Some(event.clone());
                }
                if usage != Usage::default() {
                    out.end_step(Some("error"), usage);
                }
                out.fail(reported(event["message"].text()));
            }
            "STEP_STARTED" => {
                out.end_step(None, Usage::default());
                out.begin_step();
            }
            "TOOL_CALL_START" => {
                parts::begin_call(
                    call_id,
                    event["toolCallName"].text(),
                    &event["parentMessageId"],
                    out,
                );
            }
            "TOOL_CALL_ARGS" => out.write_input(call_id, event["delta"].text()),
            "TOOL_CALL_END" => parts::end_call(call_id, out),
            "TOOL_CALL_RESULT" => parts::settle(event, out),
            "REASONING_ENCRYPTED_VALUE" => {
                parts::set_encrypted_value(event["entityId"].text(), &event["encryptedValue"], out);
            }
            "STATE_SNAPSHOT" => self.set_state(event.get("snapshot").cloned(), out),
            "STATE_DELTA" => self.set_state(json_patch::apply(&self.state, &event["delta"]), out),
            "MESSAGES_SNAPSHOT" if event["messages"].is_array() => {
                snapshot(event["messages"].items(), out)
            }
            "ACTIVITY_SNAPSHOT" | "ACTIVITY_DELTA" => drop(self.activity(event, out)),
            "SUBAGENT_STARTED" => {
                let id = event["parentToolCallId"].or(&event["subagentRunId"]);
                self.children.put(event["subagentRunId"].text(), id.clone());
                out.begin_child(id.text(), event["name"].text(), event["description"].text());
            }
            "CUSTOM" | "RAW" => {
                let name = event["name"].or(&event["source"]).filled().unwrap_or("raw");
                let told = object! { "type": "data", "name": name, "transient": true };
                out.tell(with(told, "data", event["value"].or(&event["event"])));
            }
            _ => {
                if let Some(stage) = kind.strip_prefix("TEXT_MESSAGE_") {
                    self.text(TEXT, stage, message_id, event, out);
                } else if let Some(stage) = kind.strip_prefix("REASONING_MESSAGE_") {
                    self.text(REASONING, stage, message_id, event, out);
                } else if let Some(stage) = kind.strip_prefix("THINKING_TEXT_MESSAGE_") {
                    self.thoughts += usize::from(stage == "START");
                    let id = format!("{}-{}", out.run.message_id, self.thoughts);
                    self.text(REASONING, stage, &id, event, out);
                }
            }
        }
    }

    fn text(&mut self, kind: &str, stage: &str, id: &str, event: &Value, out: &mut Writer) {
        let is_prompt = self.prompt["id"] == id;
        match stage {
            "START" if parts::prompt(event).is_some() => {
                self.prompt = object! { "id": id, "role": event["role"].clone() };
            }
            "CONTENT" if is_prompt => {
                let text = format!("{}{}", self.prompt["content"].text(), event["delta"].text());
                self.prompt.put("content", text.into());
            }
            "END" if is_prompt => {
                let is_known = self.taken_ids.items().iter().any(|taken| taken == id);
                if let (Some(message), false) =
                    (parts::prompt(&mem::take(&mut self.prompt)), is_known)
                {
                    out.add_prompt(&message);
                }
            }
            "START" => {
                let part_id = parts::text_id(kind, id, out);
                match self.cut_texts.iter().position(|cut| **cut == part_id) {
                    Some(index) => out.rewind(&self.cut_texts.remove(index)),
                    // Some agents go on under the same id after a call.
                    None => out.restart(&part_id),
                }
                if kind == REASONING {
                    // It may hold nothing but an encrypted value.
                    parts::write(kind, id, "", out);
                }
            }
            "CONTENT" if event["delta"].filled().is_some() => {
                parts::write(kind, id, event["delta"].text(), out)
            }
            "END" => out.end_text(&parts::text_id(kind, id, out)),
            _ => {}
        }
    }

    fn set_state(&mut self, state: Option<Value>, out: &mut Writer) {
        let Some(state) = state else {
            return out
                .notice("warning", "A change to the app's state did not apply, and was skipped.");
        };
        out.set_changes(Address::state("appState"), &self.state, &state);
        if out.is_heard() {
            out.tell(with(object! { "type": "state.changed" }, "state", &state));
        }
        self.state = state;
    }

    fn activity(&mut self, event: &Value, out: &mut Writer) -> Option<()> {
        let id = &event["messageId"];
        let known = &self.activities[id.filled()?];
        let content = match event.get("patch") {
            Some(patch) => json_patch::apply(known.get("content")?, patch)?,
            None if event["replace"] == false && known.is_object() => return None,
            None => event["content"].clone(),
        };
        let part_id = known["partId"].or(id).clone();
        let part = parts::activity(id, &event["activityType"], &content);
        out.reducer.put_part(part_id.text(), &part);
        out.tell(object! { "type": "data", "name": "activity", "id": id.clone(), "data": part["data"].clone() });
        self.activities.put(id.text(), object! { "partId": part_id, "content": content });
        Some(())
    }

    /// Returns whether the event was the child's own.
    fn child_event(&mut self, child: &str, kind: &str, event: &Value, out: &mut Writer) -> bool {
        let id = event["toolCallId"].text();
        let call = &self.child_calls[id];
        let about = |kind: &str| object! { "type": kind, "toolCallId": id, "toolName": call["toolName"].clone() };
        match kind {
            "TEXT_MESSAGE_CONTENT" => {
                out.child_text(child, event["messageId"].text(), event["delta"].text())
            }
            "TOOL_CALL_START" => {
                self.child_calls.put(id, object! { "toolName": event["toolCallName"].clone() })
            }
            "TOOL_CALL_ARGS" => {
                let text = format!("{}{}", call["text"].text(), event["delta"].text());
                self.child_calls.put(id, with(call.clone(), "text", &text.into()));
            }
            "TOOL_CALL_END" => {
                out.child_event(
                    child,
                    with(about("tool.input.done"), "input", &parts::output_of(&call["text"])),
                );
            }
            "TOOL_CALL_RESULT" if call.is_object() => {
                out.child_event(
                    child,
                    with(about("tool.done"), "output", &parts::output_of(&event["content"])),
                );
            }
            "SUBAGENT_FINISHED" if event["outcome"]["type"] == "suspended" => {
                out.end_child(child, "paused")
            }
            "SUBAGENT_FINISHED" => out.end_child(child, "complete"),
            "SUBAGENT_ERROR" => {
                out.notice("error", event["message"].text());
                out.end_child(child, "error");
            }
            _ => {
                return ["TEXT_", "REASONING_", "STEP_"]
                    .iter()
                    .any(|family| kind.starts_with(family));
            }
        }
        true
    }
}

/// What follows the last prompt is this run's reply. The rest replaces the history.
fn snapshot(messages: &[Value], out: &mut Writer) {
    let is_message = |message: &Value| {
        message["id"].filled().is_some() && parts::ROLES.contains(&message["role"].text())
    };
    if !messages.iter().all(is_message) {
        return out.notice("warning", "A snapshot of the messages was malformed, and was skipped.");
    }
    let last_prompt = messages.iter().rposition(|message| parts::prompt(message).is_some());
    let (earlier, reply) = messages.split_at(last_prompt.map_or(0, |at| at + 1));
    history::show(earlier, parts::prompt, &mut parts::replay, out);
    parts::withdraw_differences(reply, out);
    parts::replay(reply, out);
}

/// An interrupt about a call asks for its approval. Any other becomes a question of its own.
fn pause_for(interrupt: &Value, out: &mut Writer) {
    let (id, mut call_id) = (interrupt["id"].text(), interrupt["toolCallId"].text());
    if out.run.call_state(call_id).is_some_and(|state| state != CallState::Settled) {
        out.request_approval(call_id, id);
    } else {
        call_id = id;
        out.begin_call(id, "interrupt");
        out.end_input(
            id,
            &object! { "question": interrupt["message"].or(&interrupt["reason"]).clone() },
        );
        parts::set_call_field(id, "isInterrupt", &true.into(), out);
        out.request_output(id);
    }
    let schema = interrupt["responseSchema"].clone();
    let suspension = object! { "id": id, "payload": interrupt.clone(), "schema": schema };
    out.set_call_note(call_id, "suspension", &suspension);
}
