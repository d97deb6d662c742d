//! The AI SDK's UI message stream, for its `useChat`.
//!
//! The client runs `onToolCall` at each `tool-input-available`. So a page's own tool gets that
//! chunk only when the run asks for its output: never while a guardrail or a person may refuse it.

use std::mem;

use serde::Deserialize;
use serde_json::Value;

use super::wire::{
    CallMove, CallStage, Ending, Records, Wire, Withdrawal, is_call, open_record, to_hand_back,
    tool_name, waiting_below, with_field,
};
use crate::json::{self, ValueExt};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    /// The major version of the oldest client. One that meets a chunk of a later version throws.
    version: u32,
    /// Sub-agents' calls that the client shows as parts of its own, since they waited for a person.
    nested_calls: Vec<String>,
}

pub struct AiSdk {
    options: Options,
    is_stateless: bool,
    has_begun: bool,
    is_step_open: bool,
    /// The client has a marker that no part follows, and cannot be made to drop it.
    has_spare_marker: bool,
    /// The metadata that the client has.
    metadata: Value,
    /// The call that the last event refused or paused, if that is a tool of the page.
    page_call: Value,
    /// The calls for which the client holds the person's decision.
    decided: Vec<Value>,
}

impl AiSdk {
    pub fn new(options: Options, is_stateless: bool, shown: &Value) -> Self {
        let decided = shown["parts"].items().iter();
        let decided = decided.filter(|part| part["approval"]["approved"].is_boolean());
        Self {
            options,
            is_stateless,
            has_begun: false,
            is_step_open: false,
            has_spare_marker: false,
            metadata: shown["metadata"].or(&object! {}).clone(),
            page_call: Value::Null,
            decided: decided.map(|part| part["toolCallId"].clone()).collect(),
        }
    }

    fn end_step(&mut self, out: &mut Records) {
        if mem::take(&mut self.is_step_open) {
            out.send(&object! { "type": "finish-step" });
        }
    }

    /// Gives the client a call's whole input. Only if `is_announced` does `onToolCall` hear of it.
    fn send_input(&self, part: &Value, is_announced: bool, out: &mut Records) {
        if is_announced {
            let chunk = described("tool-input-available", part);
            return out.send(&with_field(chunk, "input", &part["input"]));
        }
        out.send(&described("tool-input-start", part));
        out.delta(&self.delta_start(0, part), &json::stringify(&part["input"]));
    }

    fn request_approval(&self, part: &Value, out: &mut Records) {
        let mut chunk = about("tool-approval-request", part);
        chunk.put("approvalId", part["approval"]["id"].or(&part["toolCallId"]).clone());
        out.send(&chunk);
    }

    fn deny(&self, part: &Value, was_requested: bool, out: &mut Records) {
        let approval = &part["approval"];
        if self.options.version < 6 {
            let mut chunk = about("tool-output-error", part);
            chunk.put("errorText", approval["reason"].filled().unwrap_or("Denied.").into());
            return out.send(&chunk);
        }
        if !was_requested {
            self.request_approval(part, out);
        }
        if self.options.version >= 7 && !self.decided.contains(&part["toolCallId"]) {
            out.send(&object! {
                "type": "tool-approval-response",
                "approvalId": approval["id"].or(&part["toolCallId"]).clone(),
                "approved": false,
                "reason": approval["reason"].clone(),
            });
        }
        out.send(&about("tool-output-denied", part));
    }

    /// Every version keeps a message's metadata, whereas each drops some of a call's own.
    /// The notes go as text, since the client would merge an object into its earlier one.
    fn hand_over_notes(&self, part: &Value, out: &mut Records) {
        let Some(handed) = self.is_stateless.then(|| to_hand_back(part)).flatten() else { return };
        let mut calls = object! {};
        calls.put(part["toolCallId"].text(), handed.into());
        send_metadata("millrace", &object! { "calls": calls }, out);
    }

    /// The client can answer only a call that is a part. These get a step of their own, since
    /// its helpers send the answers once every call of the last step has one.
    fn show_nested_calls(&mut self, reply: &Value, out: &mut Records) {
        let calls = reply["parts"].items().iter().filter(|part| is_call(part));
        for parent in calls {
            for call in waiting_below(parent) {
                if self.options.nested_calls.iter().any(|id| call["toolCallId"] == **id) {
                    continue;
                }
                if !mem::replace(&mut self.is_step_open, true) {
                    out.send(&object! { "type": "start-step" });
                }
                let origin = object! { "parentCallId": parent["toolCallId"].clone() };
                let mut part = call.clone();
                part.put("callProviderMetadata", object! { "millrace": origin });
                let needs_approval = CallStage::of(call) == CallStage::NeedsApproval;
                let can_approve = needs_approval && self.options.version >= 6;
                self.send_input(&part, !can_approve, out);
                if can_approve {
                    self.request_approval(&part, out);
                }
            }
        }
        self.end_step(out);
    }

    fn settle_nested_call(&self, event: &Value, out: &mut Records) {
        if event["type"] == "subagent.event" {
            return self.settle_nested_call(&event["event"], out);
        }
        if !self.options.nested_calls.iter().any(|id| event["toolCallId"] == **id) {
            return;
        }
        match event["type"].text() {
            "tool.done" => send_output(event, out),
            "tool.error" => send_error(event, out),
            "tool.denied" if self.options.version >= 6 => {
                out.send(&about("tool-output-denied", event))
            }
            _ => {}
        }
    }
}

impl Wire for AiSdk {
    fn begin(&mut self, reply_id: &str, out: &mut Records) {
        if !mem::replace(&mut self.has_begun, true) {
            out.send(&object! { "type": "start", "messageId": reply_id });
        }
    }

    fn can_show(&self, part: &Value) -> bool {
        match part["type"].text() {
            "text" | "reasoning" | "step-start" | "file" | "source-url" | "source-document" => true,
            "custom" | "steering-message" | "reasoning-file" => self.options.version >= 7,
            kind => kind.starts_with("data-") || is_call(part),
        }
    }

    fn start_step(&mut self, _index: usize, out: &mut Records) {
        if !mem::take(&mut self.has_spare_marker) {
            self.end_step(out);
            self.is_step_open = true;
            out.send(&object! { "type": "start-step" });
        }
    }

    fn start_part(&mut self, index: usize, parts: &[Value], out: &mut Records) {
        let part = &parts[index];
        match is_call(part) {
            true => out.send(&described("tool-input-start", part)),
            false => out.send(&text_chunk("start", index, part)),
        }
    }

    fn delta_start(&self, index: usize, part: &Value) -> String {
        match is_call(part) {
            true => open_record(&about("tool-input-delta", part), "inputTextDelta"),
            false => open_record(&text_chunk("delta", index, part), "delta"),
        }
    }

    fn end_text(&mut self, index: usize, part: &Value, out: &mut Records) {
        let mut chunk = text_chunk("end", index, part);
        chunk.put("providerMetadata", part["providerMetadata"].clone());
        out.send(&chunk);
    }

    fn move_call(&mut self, call: &CallMove<'_>, out: &mut Records) {
        let (part, lacks_input) = (call.part(), !call.from.has_cleared_input());
        let is_servers = !call.is_replay && self.page_call != part["toolCallId"];
        self.hand_over_notes(part, out);
        match call.to {
            CallStage::Streaming | CallStage::Unchecked => {}
            CallStage::Progressing if !lacks_input => send_output(part, out),
            _ if call.from == call.to => {}
            CallStage::NeedsOutput => self.send_input(part, true, out),
            // Version 5 has no approvals. Its page answers the call with `{approved}` as the output.
            CallStage::NeedsApproval if self.options.version < 6 => {
                self.send_input(part, true, out)
            }
            CallStage::NeedsApproval => {
                if lacks_input {
                    self.send_input(part, is_servers, out);
                }
                self.request_approval(part, out);
            }
            CallStage::Decided if lacks_input => self.send_input(part, false, out),
            CallStage::Decided => {}
            CallStage::Running if lacks_input => self.send_input(part, true, out),
            CallStage::Running => {}
            CallStage::Progressing | CallStage::Succeeded => {
                if lacks_input {
                    self.send_input(part, is_servers, out);
                }
                send_output(part, out);
            }
            CallStage::Failed if lacks_input => {
                if part["callProviderMetadata"].is_object() {
                    out.send(&described("tool-input-start", part));
                }
                let mut chunk = described("tool-input-error", part);
                chunk.put("errorText", part["errorText"].text().into());
                out.send(&with_field(chunk, "input", part["input"].or(&part["rawInput"])));
            }
            CallStage::Failed => send_error(part, out),
            CallStage::Denied => {
                if lacks_input {
                    self.send_input(part, is_servers, out);
                }
                let was_requested =
                    matches!(call.from, CallStage::NeedsApproval | CallStage::Decided);
                self.deny(part, was_requested, out);
            }
        }
    }

    fn put_part(&mut self, _index: usize, part: &Value, out: &mut Records) {
        out.send(part);
    }

    fn withdraw(&mut self, withdrawal: &Withdrawal<'_>, out: &mut Records) -> Option<usize> {
        if self.options.version < 7 {
            return None;
        }
        out.send(&object! { "type": "reset-step" });
        self.has_spare_marker |= withdrawal.has_lost_marker;
        Some(withdrawal.step_start)
    }

    fn metadata(&mut self, name: &str, value: &Value, out: &mut Records) {
        if self.metadata[name] == *value {
            return;
        }
        // The client merges objects, whereas a field of ours is replaced.
        if self.metadata[name].is_object() && value.is_object() {
            send_metadata(name, &Value::Null, out);
        }
        send_metadata(name, value, out);
        self.metadata = with_field(mem::take(&mut self.metadata), name, value);
    }

    fn hear(&mut self, event: &Value, _reply: &Value, out: &mut Records) {
        self.page_call =
            if event["inPage"] == true { event["toolCallId"].clone() } else { Value::Null };
        match event["type"].text() {
            "data" if event["transient"] == true => {
                let kind = format!("data-{}", event["name"].text());
                let chunk = object! { "type": kind, "id": event["id"].clone(), "transient": true };
                out.send(&with_field(chunk, "data", &event["data"]));
            }
            "subagent.event" => self.settle_nested_call(event, out),
            _ => {}
        }
    }

    fn finish(&mut self, reply: &Value, ending: &Ending, out: &mut Records) {
        self.end_step(out);
        self.show_nested_calls(reply, out);
        let mut notes = reply["metadata"]["millrace"].or(&object! {}).clone();
        notes.put("blockedId", ending.blocked_id.clone());
        // The client merges these into the notes of the run before.
        for name in ["reason", "midStep"] {
            if notes[name].is_null() && !self.metadata["millrace"][name].is_null() {
                notes = with_field(notes, name, &Value::Null);
            }
        }
        if self.has_begun && notes != object! {} {
            send_metadata("millrace", &notes, out);
        }
        if ending.error.is_object() {
            out.send(&object! { "type": "error", "errorText": ending.error["message"].clone() });
        } else if ending.is_aborted {
            out.send(&object! { "type": "abort" });
        } else {
            let reason = ending.result["finishReason"].or(&notes["finishReason"]).text();
            let is_known = matches!(reason, "stop" | "length" | "content-filter" | "tool-calls");
            let reason = if is_known { reason } else { "other" };
            out.send(&object! { "type": "finish", "finishReason": reason });
        }
        out.send_text("[DONE]");
    }
}

fn text_chunk(stage: &str, index: usize, part: &Value) -> Value {
    object! { "type": format!("{}-{stage}", part["type"].text()), "id": index.to_string() }
}

fn about(kind: &str, call: &Value) -> Value {
    object! { "type": kind, "toolCallId": call["toolCallId"].clone() }
}

/// A chunk that may be the client's first of its call.
fn described(kind: &str, call: &Value) -> Value {
    let mut chunk = about(kind, call);
    chunk.put("toolName", tool_name(call).into());
    chunk.put("dynamic", (call["type"] == "dynamic-tool").then_some(true).into());
    chunk.put("providerExecuted", call["providerExecuted"].clone());
    // The client would file it under the result.
    if kind != "tool-input-error" {
        chunk.put("providerMetadata", call["callProviderMetadata"].clone());
    }
    chunk
}

/// `call` is a part, or the event of its result.
fn send_output(call: &Value, out: &mut Records) {
    let mut chunk = about("tool-output-available", call);
    chunk.put("preliminary", call["preliminary"].clone());
    out.send(&with_field(chunk, "output", &call["output"]));
}

fn send_error(call: &Value, out: &mut Records) {
    let mut chunk = about("tool-output-error", call);
    chunk.put("errorText", call["errorText"].text().into());
    out.send(&chunk);
}

fn send_metadata(name: &str, value: &Value, out: &mut Records) {
    let metadata = with_field(object! {}, name, value);
    out.send(&object! { "type": "message-metadata", "messageMetadata": metadata });
}
