//! AG-UI's events, for its `HttpAgent`. A snapshot of the messages is its only way to take any back.

mod messages;
mod subagents;

use std::mem;

use serde::Deserialize;
use serde_json::Value;

use super::wire::{
    CallMove, CallStage, Ending, Records, Wire, Withdrawal, is_call, open_record, tool_name,
    waiting_below, with_field,
};
use crate::json::{Json, ValueExt};
use messages::{Ids, PART_ACTIVITY};
use subagents::Subagents;

/// Our names for token counts, and AG-UI's.
const USAGE: [(&str, &str); 5] = [
    ("inputTokens", "inputTokens"),
    ("outputTokens", "outputTokens"),
    ("cacheReadTokens", "cachedInputTokens"),
    ("cacheWriteTokens", "cacheWriteInputTokens"),
    ("reasoningTokens", "reasoningTokens"),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    thread_id: String,
    run_id: String,
    /// What comes before the reply: a stored thread's messages, or else those that the client posted.
    stored: Option<Json>,
    posted: Option<Json>,
    /// The client is sent the history first.
    sends_history: bool,
    /// Above every number in the ids of the reply's posted messages.
    first_free_index: usize,
    /// The reasoning messages that the client has.
    reasoning_ids: Vec<String>,
}

pub struct AgUi {
    options: Options,
    is_stateless: bool,
    ids: Ids,
    /// How many of the reply's parts are among the posted messages.
    posted_parts: usize,
    open_step: Option<String>,
    /// For each text, reasoning and call that is open, the event that ends it.
    open_ends: Vec<Value>,
    subagents: Subagents,
    /// The client has a sub-agent's text that was withdrawn.
    has_stale_text: bool,
}

impl AgUi {
    pub fn new(options: Options, is_stateless: bool, shown: &Value) -> Self {
        let posted_parts = if is_stateless { shown["parts"].items().len() } else { 0 };
        let offset = options.first_free_index.saturating_sub(posted_parts);
        Self {
            options,
            is_stateless,
            ids: Ids { reply_id: shown["id"].text().to_owned(), offset },
            posted_parts,
            open_step: None,
            open_ends: Vec::new(),
            subagents: Subagents::default(),
            has_stale_text: false,
        }
    }

    fn run_event(&self, kind: &str) -> Value {
        let Options { thread_id, run_id, .. } = &self.options;
        object! { "type": kind, "threadId": thread_id.as_str(), "runId": run_id.as_str() }
    }

    fn snapshot(&self, parts: &[Value], blocked_id: &Value, out: &mut Records) {
        let list_of = |json: &Option<Json>| json.as_ref().map(Json::to_value).unwrap_or_default();
        let mut list = list_of(&self.options.posted).items().to_vec();
        for message in list_of(&self.options.stored).items() {
            if message["role"] == "assistant" {
                let ids = Ids { reply_id: message["id"].text().to_owned(), offset: 0 };
                messages::add_reply(&ids, message["parts"].items(), 0, false, &mut list);
            } else {
                list.push(messages::prompt(message));
            }
        }
        let mut reply = Vec::new();
        messages::add_reply(&self.ids, parts, self.posted_parts, self.is_stateless, &mut reply);
        let has_result =
            |id: &Value| self.is_stateless && list.iter().any(|it| it["toolCallId"] == *id);
        reply.retain(|message| message["role"] != "tool" || !has_result(&message["toolCallId"]));
        list.append(&mut reply);
        list.retain(|message| message["id"] != *blocked_id);
        // The client keeps its own reasoning through a snapshot that has none, so that is emptied.
        if !list.iter().any(|message| message["role"] == "reasoning") {
            let ids = self.options.reasoning_ids.iter();
            list.extend(
                ids.map(|id| object! { "id": id.as_str(), "role": "reasoning", "content": "" }),
            );
        }
        out.send(&object! { "type": "MESSAGES_SNAPSHOT", "messages": list });
    }

    /// The event of this stage for a text, a reasoning or a call.
    fn part_event(&self, stage: &str, index: usize, part: &Value) -> Value {
        if is_call(part) {
            let stage = if stage == "CONTENT" { "ARGS" } else { stage };
            return object! { "type": format!("TOOL_CALL_{stage}"), "toolCallId": part["toolCallId"].clone() };
        }
        let family = if part["type"] == "text" { "TEXT" } else { "REASONING" };
        object! { "type": format!("{family}_MESSAGE_{stage}"), "messageId": self.ids.of_part(index, part) }
    }

    fn end_part(&mut self, index: usize, part: &Value, out: &mut Records) {
        let end = self.part_event("END", index, part);
        if let Some(at) = self.open_ends.iter().position(|open| *open == end) {
            send_end(&self.open_ends.remove(at), out);
        }
    }

    fn end_open_parts(&mut self, out: &mut Records) {
        mem::take(&mut self.open_ends).iter().for_each(|end| send_end(end, out));
        self.subagents.end_texts(out);
    }

    fn end_step(&mut self, out: &mut Records) {
        if let Some(name) = self.open_step.take() {
            out.send(&object! { "type": "STEP_FINISHED", "stepName": name });
        }
    }

    fn hand_over_signed(&self, index: usize, part: &Value, out: &mut Records) {
        let Some(value) = self.is_stateless.then(|| messages::signed_value(part)).flatten() else {
            return;
        };
        let (subtype, id) = match is_call(part) {
            true => ("tool-call", part["toolCallId"].text().to_owned()),
            false => ("message", self.ids.of_part(index, part)),
        };
        out.send(&object! {
            "type": "REASONING_ENCRYPTED_VALUE",
            "subtype": subtype,
            "entityId": id,
            "encryptedValue": value,
        });
    }
}

impl Wire for AgUi {
    fn open(&mut self, shown: &Value, out: &mut Records) {
        out.send(&self.run_event("RUN_STARTED"));
        if self.options.sends_history {
            self.snapshot(shown["parts"].items(), &Value::Null, out);
        }
    }

    fn begin(&mut self, reply_id: &str, out: &mut Records) {
        self.ids.reply_id = reply_id.to_owned();
        // After a takeover, those of the process before are gone.
        self.subagents.end_all(out);
    }

    fn start_step(&mut self, index: usize, out: &mut Records) {
        self.end_step(out);
        let name = format!("step-{}", index + self.ids.offset);
        out.send(&object! { "type": "STEP_STARTED", "stepName": name.as_str() });
        self.open_step = Some(name);
    }

    fn start_part(&mut self, index: usize, parts: &[Value], out: &mut Records) {
        let part = &parts[index];
        let mut start = self.part_event("START", index, part);
        if is_call(part) {
            start.put("toolCallName", tool_name(part).into());
            start.put("parentMessageId", self.ids.of_call_holder(index, parts).into());
        } else if part["type"] == "text" {
            start.put("role", "assistant".into());
        } else {
            start.put("role", "reasoning".into());
            let id = self.ids.of_part(index, part);
            out.send(&object! { "type": "REASONING_START", "messageId": id.as_str() });
            if !self.options.reasoning_ids.contains(&id) {
                self.options.reasoning_ids.push(id);
            }
        }
        out.send(&start);
        self.open_ends.push(self.part_event("END", index, part));
    }

    fn delta_start(&self, index: usize, part: &Value) -> String {
        open_record(&self.part_event("CONTENT", index, part), "delta")
    }

    fn end_text(&mut self, index: usize, part: &Value, out: &mut Records) {
        self.end_part(index, part, out);
        self.hand_over_signed(index, part, out);
    }

    fn move_call(&mut self, call: &CallMove<'_>, out: &mut Records) {
        let (index, part) = (call.index, call.part());
        if !call.from.has_cleared_input() && call.to.has_cleared_input() {
            if part.get("input").is_some() && !call.has_streamed_input() {
                // A second start makes the client replace the arguments.
                if !call.streamed.is_empty() {
                    self.end_part(index, part, out);
                    self.start_part(index, call.parts, out);
                }
                out.delta(&self.delta_start(index, part), &messages::arguments(part));
            }
            self.end_part(index, part, out);
        }
        self.hand_over_signed(index, part, out);
        if let Some(result) = messages::result(part).filter(|_| call.from != call.to) {
            out.send(&object! {
                "type": "TOOL_CALL_RESULT",
                "messageId": result["id"].clone(),
                "toolCallId": result["toolCallId"].clone(),
                "content": result["content"].clone(),
                "metadata": result["metadata"].clone(),
            });
        }
    }

    fn put_part(&mut self, index: usize, part: &Value, out: &mut Records) {
        out.send(&object! {
            "type": "ACTIVITY_SNAPSHOT",
            "messageId": self.ids.of_part(index, part),
            "activityType": PART_ACTIVITY,
            "content": part.clone(),
        });
    }

    fn withdraw(&mut self, withdrawal: &Withdrawal<'_>, out: &mut Records) -> Option<usize> {
        self.end_open_parts(out);
        self.posted_parts = self.posted_parts.min(withdrawal.first);
        self.snapshot(&withdrawal.reply["parts"].items()[..withdrawal.first], &Value::Null, out);
        Some(withdrawal.first)
    }

    /// AG-UI has no message that stands for the whole reply, so the run's end carries it.
    fn metadata(&mut self, _name: &str, _value: &Value, _out: &mut Records) {}

    fn hear(&mut self, event: &Value, _reply: &Value, out: &mut Records) {
        if event["type"] == "data" && event["transient"] == true {
            let custom = object! { "type": "CUSTOM", "name": event["name"].clone() };
            out.send(&with_field(custom, "value", &event["data"]));
        }
        self.has_stale_text |= self.subagents.hear(event, None, out);
    }

    fn finish(&mut self, reply: &Value, ending: &Ending, out: &mut Records) {
        let parts = reply["parts"].items();
        self.end_open_parts(out);
        self.subagents.end_all(out);
        self.end_step(out);
        if self.has_stale_text || ending.blocked_id.is_string() {
            self.snapshot(parts, &ending.blocked_id, out);
        }
        let mut end = if ending.error.is_object() {
            let error = &ending.error;
            object! { "type": "RUN_ERROR", "message": error["message"].clone(), "code": error["code"].clone() }
        } else {
            let mut finished = self.run_event("RUN_FINISHED");
            finished.put("result", ending.result["output"].clone());
            let cancelled = object! { "type": "cancelled" };
            finished.put("outcome", if ending.is_aborted { cancelled } else { outcome(parts) });
            finished
        };
        let mut usage = object! {};
        for (ours, theirs) in USAGE {
            usage.put(theirs, ending.result["usage"][ours].clone());
        }
        if usage != object! {} {
            end.put("usage", Value::Array(vec![usage]));
        }
        end.put("metadata", reply["metadata"].clone());
        out.send(&end);
    }
}

fn send_end(end: &Value, out: &mut Records) {
    out.send(end);
    if end["type"] == "REASONING_MESSAGE_END" {
        out.send(&object! { "type": "REASONING_END", "messageId": end["messageId"].clone() });
    }
}

/// An approval is an interrupt, and so is a sub-agent's question. The lead's is a call with no result.
fn outcome(parts: &[Value]) -> Value {
    let mut interrupts = Vec::new();
    let mut unanswered = Vec::new();
    for call in parts.iter().filter(|part| is_call(part)) {
        match CallStage::of(call) {
            CallStage::NeedsApproval => interrupts.push(interrupt(call)),
            CallStage::NeedsOutput => unanswered.push(call["toolCallId"].clone()),
            _ => interrupts.extend(waiting_below(call).into_iter().map(interrupt)),
        }
    }
    if !interrupts.is_empty() {
        return object! { "type": "interrupt", "interrupts": interrupts };
    }
    object! { "type": "success", "pendingToolCallIds": (!unanswered.is_empty()).then_some(unanswered) }
}

fn interrupt(call: &Value) -> Value {
    let mut interrupt = object! {
        "id": call["toolCallId"].clone(),
        "toolCallId": call["toolCallId"].clone(),
        "reason": "input_required",
        "message": call["input"]["question"].as_str(),
        "metadata": object! { "toolName": tool_name(call), "input": call["input"].clone() },
    };
    if CallStage::of(call) == CallStage::NeedsApproval {
        let properties = object! {
            "approved": object! { "type": "boolean" },
            "reason": object! { "type": "string" },
        };
        let schema =
            object! { "type": "object", "properties": properties, "required": vec!["approved"] };
        interrupt.put("reason", "tool_call".into());
        interrupt.put("message", format!("Allow {}?", tool_name(call)).into());
        interrupt.put("responseSchema", schema);
    }
    interrupt
}
