//! AG-UI. Its assistant, reasoning, tool and activity messages become the parts of one reply.

mod json_patch;
mod parts;
mod shared_state;
mod subagents;

use std::mem;

use serde_json::Value;

use super::io::{Effect, RunSetup};
use super::writer::{TextKind, Writer, with};
use super::{Protocol, history, reported, token_counts};
use crate::call_state::CallState;
use crate::error::Failure;
use crate::event::{Event, RunStatus};
use crate::json::{Json, ValueExt};
use crate::message::{FinishReason, Id, Usage};
use shared_state::{Activities, AppState};
use subagents::Subagents;

const USAGE: [&str; 5] = [
    "inputTokens",
    "outputTokens",
    "cachedInputTokens",
    "cacheWriteInputTokens",
    "reasoningTokens",
];

#[derive(Default)]
pub struct AgUi {
    state: AppState,
    activities: Activities,
    subagents: Subagents,
    /// The message that is being streamed, if it is not the assistant's.
    prompt: Value,
    taken_ids: Vec<String>,
    /// The texts of a reply that was cut off, which the agent may now write anew.
    cut_texts: Vec<Id>,
    /// The start event that the last shorthand chunk stood for.
    shorthand: Value,
    /// `RUN_FINISHED`, unless another run has begun since.
    finished: Option<Value>,
    /// Those that LangGraph's adapter has told of in events, which by default is all that it does.
    graph_interrupts: Vec<Value>,
    has_begun: bool,
    /// Counts the thoughts of older servers, which have no ids.
    thoughts: usize,
}

impl Protocol for AgUi {
    fn begin(&mut self, setup: &RunSetup, out: &mut Writer) {
        let value_of = |json: &Option<Json>| json.as_ref().map(Json::to_value).unwrap_or_default();
        let resumed = value_of(&setup.resumed);
        self.state = AppState::new(value_of(&setup.state), setup.is_state_shown == Some(true));
        self.activities = Activities::of(&resumed);
        self.taken_ids = setup.taken_ids.clone().unwrap_or_default();
        if resumed["status"] == "incomplete" {
            self.cut_texts = out.run.texts.iter().map(|text| text.id.clone()).collect();
        }
        out.announce();
    }

    fn frame(&mut self, event: &Value, out: &mut Writer) {
        if !mem::replace(&mut self.has_begun, true) {
            out.confirm_answers();
            for id in out.run.call_ids(|call| call.is_suspended()) {
                out.reducer().set_call_note(&id, "suspension", &Value::Null);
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
        // An empty list names none, and leaves it to us to find them.
        let listed = outcome["pendingToolCallIds"].items();
        let is_interrupt = outcome["type"] == "interrupt";
        let interrupts =
            if is_interrupt { outcome["interrupts"].items() } else { &self.graph_interrupts };
        if !is_interrupt && interrupts.is_empty() {
            self.subagents.hand_over_calls(listed, out);
            let is_ready = |state| matches!(state, CallState::Ready | CallState::Approved);
            for id in out.run.call_ids(|_| true) {
                let is_pages = listed.is_empty() || listed.iter().any(|listed| listed == &*id);
                if is_pages && out.run.call_state(&id).is_some_and(is_ready) {
                    out.request_output(&id);
                }
            }
        }
        for interrupt in interrupts {
            pause_for(interrupt, out);
        }
        if !interrupts.is_empty() {
            // A tool that was interrupted goes on with the answer, so its call stays open.
            out.run.calls.retain(|call| call.state != CallState::Ready);
        }
        if let Some(result) = finished.get("result").filter(|result| !result.is_null()) {
            out.run.output = Some(Json::of(result));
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
        if self.subagents.apply(kind, event, out) {
            return;
        }
        let (message_id, call_id) = (event["messageId"].text(), event["toolCallId"].text());
        match kind {
            "RUN_STARTED" => self.finished = None,
            "RUN_FINISHED" | "RUN_ERROR" => {
                let mut usage = Usage::default();
                event["usage"].items().iter().for_each(|item| usage += token_counts(item, USAGE));
                if kind == "RUN_FINISHED" {
                    out.run.call_ids(|_| true).iter().for_each(|id| parts::end_call(id, out));
                }
                out.end_texts();
                if usage != Usage::default() {
                    out.begin_step();
                }
                if kind == "RUN_FINISHED" {
                    out.end_step(None, usage);
                    return self.finished = Some(event.clone());
                }
                if usage != Usage::default() {
                    out.end_step(Some(FinishReason::Error), usage);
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
            "STATE_SNAPSHOT" => self.state.replace(event.get("snapshot"), out),
            "STATE_DELTA" => self.state.patch(&event["delta"], out),
            "MESSAGES_SNAPSHOT" if event["messages"].is_array() => {
                snapshot(event["messages"].items(), out)
            }
            "ACTIVITY_SNAPSHOT" | "ACTIVITY_DELTA" => drop(self.activities.apply(event, out)),
            "SUBAGENT_STARTED" => self.subagents.begin(event, out),
            "CUSTOM" | "RAW" => {
                if event["name"] == "on_interrupt" {
                    let place = out.reducer().part_count() + self.graph_interrupts.len();
                    let fallback_id = format!("{}-{place}", out.run.message_id);
                    self.graph_interrupts.push(graph_interrupt(event, fallback_id));
                }
                let name = event["name"].or(&event["source"]).filled().unwrap_or("raw");
                let (name, data) = (name.to_owned(), Json::of(event["value"].or(&event["event"])));
                out.tell(Event::Data { name, data, id: None, transient: Some(true) });
            }
            _ => {
                if let Some(stage) = kind.strip_prefix("TEXT_MESSAGE_") {
                    self.text(TextKind::Text, stage, message_id, event, out);
                } else if let Some(stage) = kind.strip_prefix("REASONING_MESSAGE_") {
                    self.text(TextKind::Reasoning, stage, message_id, event, out);
                } else if let Some(stage) = kind.strip_prefix("THINKING_TEXT_MESSAGE_") {
                    self.thoughts += usize::from(stage == "START");
                    let id = format!("{}-{}", out.run.message_id, self.thoughts);
                    self.text(TextKind::Reasoning, stage, &id, event, out);
                }
            }
        }
    }

    fn text(&mut self, kind: TextKind, stage: &str, id: &str, event: &Value, out: &mut Writer) {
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
                let is_known = self.taken_ids.iter().any(|taken| taken == id);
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
                if kind == TextKind::Reasoning {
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
    let patches = history::patches(earlier, parts::prompt, &mut parts::replay);
    // A snapshot of the reply alone says nothing about what came before it.
    if !earlier.is_empty() {
        out.ask(Effect::History { patches, usage: None, error: None });
    }
    parts::withdraw_differences(reply, out);
    parts::replay(reply, out);
}

/// LangGraph's `interrupt(value)`, as its adapter would put it in an outcome.
fn graph_interrupt(event: &Value, fallback_id: String) -> Value {
    let value = parts::output_of(&event["value"]);
    let message = value["message"].or(&value["question"]).or(&value).to_text();
    object! {
        "id": event["rawEvent"]["id"].filled().map_or(fallback_id, str::to_owned),
        "message": message,
        "toolCallId": value["toolCallId"].or(&value["tool_call_id"]).clone(),
        "metadata": object! { "langgraph": object! { "raw": value.clone() } },
    }
}

/// An interrupt about a call asks for its approval. Any other becomes a question of its own.
fn pause_for(interrupt: &Value, out: &mut Writer) {
    let (id, mut call_id) = (interrupt["id"].text(), interrupt["toolCallId"].text());
    if out.run.call_state(call_id).is_some_and(|state| !state.is_settled()) {
        out.request_approval(call_id, id);
    } else {
        call_id = id;
        out.begin_call(id, parts::INTERRUPT);
        out.end_input(
            id,
            &object! { "question": interrupt["message"].or(&interrupt["reason"]).clone() },
        );
        parts::set_call_field(id, "isInterrupt", &true.into(), out);
        out.request_output(id);
    }
    let schema = interrupt["responseSchema"].clone();
    let suspension = object! { "id": id, "payload": interrupt.clone(), "schema": schema };
    out.reducer().set_call_note(call_id, "suspension", &suspension);
}
