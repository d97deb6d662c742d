//! The AI SDK's UI message stream.

use std::mem;

use serde_json::Value;

use super::writer::{CUT_SHORT, CallState, REASONING, TEXT, Writer, with};
use super::{Protocol, reported};
use crate::error::Failure;
use crate::event::RunStatus;
use crate::json::ValueExt;
use crate::message::{Id, Usage};

/// The note that says where the parts of the response in progress begin.
const RESPONSE_START: &str = "responseStart";

#[derive(Default)]
pub struct AiSdk {
    /// The input that began the run.
    run: Value,
    metadata: Value,
    /// The part id of each open text, by its kind and its id on the wire, which steps reuse.
    open_texts: Value,
    /// The last part before a cut, which a delta with no start continues.
    cut_part: Option<Id>,
    /// The call of each approval.
    approvals: Value,
    /// The part id of each data part, by its type and id.
    data_parts: Value,
    /// Where the parts of the current step begin.
    step_start: usize,
    serial: usize,
    has_begun: bool,
    finish_reason: Option<String>,
}

impl Protocol for AiSdk {
    fn begin(&mut self, run: &Value, _out: &mut Writer) {
        self.run = run.clone();
        self.adopt(&run["resumed"]);
    }

    fn frame(&mut self, chunk: &Value, out: &mut Writer) {
        let kind = chunk["type"].text();
        if !mem::replace(&mut self.has_begun, true) {
            self.start(chunk, out);
        }
        self.merge_metadata(&chunk["messageMetadata"], out);
        match kind {
            "start-step" => {
                out.end_step(None, Usage::default());
                begin_step(out);
                out.reducer.put_part(&self.fresh_id(), &object! { "type": "step-start" });
                self.step_start = out.reducer.part_count();
            }
            "reset-step" => {
                out.withdraw("step.reset", &out.reducer.part_ids(self.step_start));
                self.open_texts = object! {};
            }
            "finish" => self.finish_reason = Some(chunk["finishReason"].text().to_owned()),
            "[DONE]" => self.conclude(out),
            "abort" => out.finish(RunStatus::Aborted),
            "error" => out.fail(reported(chunk["errorText"].text())),
            _ if !has_its_fields(chunk) => {}
            "source-url" | "source-document" => self.add("source", chunk, out),
            "file" | "reasoning-file" => self.add("file", chunk, out),
            "custom" => self.add("custom", chunk, out),
            "steering-message" => self.add("input.steered", chunk, out),
            _ => match kind.split_once('-') {
                Some(("text", stage)) => self.text(TEXT, stage, chunk, out),
                Some(("reasoning", stage)) => self.text(REASONING, stage, chunk, out),
                Some(("tool", stage)) => self.tool(stage, chunk, out),
                Some(("data", name)) => self.data(name, chunk, out),
                _ => {}
            },
        }
    }

    fn end(&mut self, failure: Failure, out: &mut Writer) {
        match self.finish_reason {
            Some(_) => self.conclude(out),
            None => out.fail(failure),
        }
    }
}

impl AiSdk {
    /// Takes over what the message holds already.
    fn adopt(&mut self, message: &Value) {
        self.metadata = message["metadata"].clone();
        (self.open_texts, self.approvals, self.data_parts) = (object! {}, object! {}, object! {});
        self.step_start = 0;
        for (index, part) in message["parts"].items().iter().enumerate() {
            self.approvals.put(part["approval"]["id"].text(), part["toolCallId"].clone());
            self.data_parts
                .put(&key_of(part["type"].text(), part), format!("stored-{index}").into());
            if part["type"] == "step-start" {
                self.step_start = index + 1;
            }
        }
    }

    /// Decides, from the first chunk, which message the response belongs to.
    fn start(&mut self, chunk: &Value, out: &mut Writer) {
        let run = mem::take(&mut self.run);
        let resumed = &run["resumed"];
        let id = chunk["messageId"]
            .filled()
            .filter(|id| !run["takenIds"].items().iter().any(|taken| taken == id));
        let is_replay =
            run["isRejoining"] == true && chunk["type"] == "start" && resumed.is_object();
        let is_same = id.map_or(resumed["status"] != "complete", |id| resumed["id"] == id);
        if is_replay && !is_same {
            out.begin(&object! { "messageId": id.unwrap_or(run["spareId"].text()) });
            self.adopt(&Value::Null);
        } else if let Some(id) = id {
            out.reducer.rename(id);
            out.run.message_id = id.to_owned();
        }
        out.announce();
        if is_replay && is_same {
            let start = resumed["metadata"]["millrace"][RESPONSE_START].as_u64().unwrap_or(0);
            out.withdraw("step.reset", &out.reducer.part_ids(start as usize));
            self.step_start = self.step_start.min(start as usize);
        } else if run["isRejoining"] != true {
            out.set_note(RESPONSE_START, &out.reducer.part_count().into());
        } else if !is_replay {
            self.go_on(out);
        }
        out.confirm_answers();
    }

    /// The response is the rest of one that was cut off.
    fn go_on(&mut self, out: &mut Writer) {
        self.cut_part = out.reducer.part_ids(self.step_start).pop();
        for id in out.run.calls_in(CallState::Settled) {
            let Some(call) = out.run.find_call(&id).filter(|call| call.was_cut_off()) else {
                continue;
            };
            let is_whole = call.stored["errorText"] != CUT_SHORT;
            out.reopen_call(&id, if is_whole { CallState::Ready } else { CallState::Streaming });
        }
    }

    fn conclude(&mut self, out: &mut Writer) {
        if !out.run.is_open {
            return;
        }
        let reason = self.finish_reason.take().unwrap_or_default();
        if reason == "error" {
            return out.fail(reported(""));
        }
        out.end_texts();
        let reason = if reason == "interrupted" { "other" } else { &reason };
        out.end_step(Some(reason).filter(|reason| !reason.is_empty()), Usage::default());
        out.set_note(RESPONSE_START, &Value::Null);
        for id in out.run.calls_in(CallState::Ready) {
            if out.run.find_call(&id).is_some_and(|call| !call.is_providers) {
                out.request_output(&id);
            }
        }
        // A provider's call, or one that reported progress, may get its result in a later response.
        out.run
            .calls
            .retain(|call| matches!(call.state, CallState::Waiting | CallState::Streaming));
        out.conclude();
    }

    fn fresh_id(&mut self) -> String {
        self.serial += 1;
        format!("part-{}", self.serial)
    }

    fn merge_metadata(&mut self, metadata: &Value, out: &mut Writer) {
        let Some(fields) = metadata.as_object() else { return };
        merge(&mut self.metadata, metadata);
        let address = out.reducer.show().key("metadata");
        for name in fields.keys().filter(|name| *name != "millrace") {
            out.set(address.key(name), &self.metadata[name.as_str()]);
        }
    }

    /// A chunk that is a whole part.
    fn add(&mut self, event: &str, chunk: &Value, out: &mut Writer) {
        let id = self.fresh_id();
        out.reducer.put_part(&id, chunk);
        out.reducer.mark_streaming();
        let mut told = chunk.clone();
        told.put("type", event.into());
        told.put("partId", id.into());
        out.tell(told);
    }

    fn data(&mut self, name: &str, chunk: &Value, out: &mut Writer) {
        if chunk["transient"] != true {
            let key = key_of(chunk["type"].text(), chunk);
            let known = self.data_parts[&key].filled().filter(|_| chunk["id"].is_string());
            let id = known.map(str::to_owned).unwrap_or_else(|| self.fresh_id());
            out.reducer.put_part(&id, chunk);
            out.reducer.mark_streaming();
            self.data_parts.put(&key, id.into());
        }
        let (id, transient) = (chunk["id"].clone(), chunk["transient"].clone());
        let event = object! { "type": "data", "name": name, "id": id, "transient": transient };
        out.tell(with(event, "data", &chunk["data"]));
    }

    fn text(&mut self, kind: &str, stage: &str, chunk: &Value, out: &mut Writer) {
        let key = key_of(kind, chunk);
        let is_new = self.open_texts[&key].filled().is_none();
        let is_readable = match stage {
            "start" => true,
            "delta" => chunk["delta"].is_string(),
            _ => stage == "end" && !is_new,
        };
        if !is_readable {
            return;
        }
        if is_new {
            let is_alike = |id: &Id| out.run.find_text(id).is_some_and(|text| text.kind == kind);
            let cut_part = self.cut_part.take().filter(|_| stage == "delta").filter(is_alike);
            let id = cut_part.map_or_else(|| self.fresh_id(), |id| id.as_ref().to_owned());
            self.open_texts.put(&key, id.into());
        }
        let id = self.open_texts[&key].text();
        begin_step(out);
        if stage == "start" {
            out.restart(id);
        }
        out.write(kind, id, chunk["delta"].text());
        out.set_text_metadata(id, &chunk["providerMetadata"]);
        if stage == "end" {
            out.end_text(id);
            out.set_field(id, "citations", &chunk["citations"]);
        }
        if kind == REASONING && (is_new || stage == "end") {
            out.set_field(id, "id", &chunk["id"]);
        }
        if stage == "end" {
            self.open_texts.put(&key, "".into());
        }
    }

    fn tool(&mut self, stage: &str, chunk: &Value, out: &mut Writer) {
        let approval_id = chunk["approvalId"].text();
        let id = &chunk["toolCallId"].or(&self.approvals[approval_id]).text().to_owned();
        if matches!(stage, "input-start" | "input-available" | "input-error") {
            self.begin_call(id, chunk, out);
        }
        let Some(part) = out.reducer.part(id) else { return };
        for field in ["title", "providerExecuted"] {
            out.set_field(id, field, &chunk[field]);
        }
        for (name, value) in chunk["toolMetadata"].as_object().into_iter().flatten() {
            if name != "millrace" {
                out.set(part.key("toolMetadata").key(name), value);
            }
        }
        let is_result = stage.starts_with("output") || stage == "input-error";
        let field = if is_result { "resultProviderMetadata" } else { "callProviderMetadata" };
        out.set_field(id, field, &chunk["providerMetadata"]);
        let Some(call) = out.run.find_call(id) else { return };
        call.is_providers |= chunk["providerExecuted"] == true;
        let is_settled = call.state == CallState::Settled;
        let approval = part.key("approval");
        match stage {
            "input-delta" => out.write_input(id, chunk["inputTextDelta"].text()),
            "input-available" => out.end_input(id, &chunk["input"]),
            "input-error" => {
                out.reducer.flush();
                out.fail_call(id, chunk["errorText"].text());
                out.set_field(id, "input", &chunk["input"]);
            }
            "approval-request" if !is_settled && !approval_id.is_empty() => {
                self.approvals.put(approval_id, id.as_str().into());
                out.request_approval(id, approval_id);
                for (from, to) in [
                    ("approvalDescriptor", "descriptor"),
                    ("inputSchemaInput", "inputSchemaInput"),
                    ("reason", "requestReason"),
                    ("isAutomatic", "isAutomatic"),
                    ("signature", "signature"),
                ] {
                    if let Some(value) = chunk.get(from) {
                        out.set(approval.key(to), value);
                    }
                }
            }
            "approval-response" if !is_settled => {
                let reason = object! { "reason": chunk["reason"].clone() };
                let event = if chunk["approved"] == true { "tool.start" } else { "tool.denied" };
                out.call_event(event, id, reason);
                if let Some(reason) = chunk.get("reason") {
                    out.set(approval.key("reason"), reason);
                }
            }
            "output-available" if chunk["preliminary"] == true => {
                out.call_event("tool.update", id, with(object! {}, "output", &chunk["output"]));
            }
            "output-available" => out.succeed(id, &chunk["output"]),
            "output-error" => out.fail_call(id, chunk["errorText"].text()),
            "output-denied" if !is_settled => out.call_event("tool.denied", id, object! {}),
            _ => {}
        }
    }

    fn begin_call(&self, id: &str, chunk: &Value, out: &mut Writer) {
        begin_step(out);
        // Some providers number their calls afresh in each step.
        let is_in_step = || out.reducer.part_ids(self.step_start).iter().any(|part| &**part == id);
        if chunk["type"] != "tool-input-error" && !is_in_step() {
            out.run.calls.retain(|call| &*call.id != id || call.state != CallState::Settled);
        }
        if out.begin_call(id, chunk["toolName"].text()) && chunk["dynamic"] == true {
            out.set_field(id, "type", &"dynamic-tool".into());
            out.set_field(id, "toolName", &chunk["toolName"]);
        }
    }
}

/// A part that lacks one would break components, and the route's validator at the next turn.
fn has_its_fields(part: &Value) -> bool {
    let fields: &[&str] = match part["type"].text() {
        "text" => &["text"],
        "file" | "reasoning-file" => &["url", "mediaType"],
        "source-url" => &["sourceId", "url"],
        "source-document" => &["sourceId", "mediaType", "title"],
        "custom" => &["kind"],
        "steering-message" if !part["parts"].is_array() => return false,
        "steering-message" => &["id"],
        kind => return !kind.is_empty(),
    };
    fields.iter().all(|field| part[*field].is_string())
        && part["parts"].items().iter().all(has_its_fields)
}

/// Only `start-step` leaves a marker in the message.
fn begin_step(out: &mut Writer) {
    out.begin_step();
    out.reducer.omit_step_start();
}

fn key_of(kind: &str, chunk: &Value) -> String {
    format!("{kind} {}", chunk["id"].text())
}

/// Objects merge, and anything else replaces. Unlike in a merge patch, null is a value.
fn merge(target: &mut Value, changes: &Value) {
    let (Value::Object(fields), Value::Object(changes)) = (&mut *target, changes) else {
        return *target = changes.clone();
    };
    for (name, change) in changes {
        match fields.get_mut(name) {
            Some(field) => merge(field, change),
            None => drop(fields.insert(name.clone(), change.clone())),
        }
    }
}
