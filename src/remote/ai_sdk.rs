//! The AI SDK's UI message stream.

use std::mem;

use serde_json::Value;

use super::io::{Effect, RunSetup};
use super::writer::{TextKind, Writer, with};
use super::{Arrival, Protocol, reported};
use crate::call_state::CallState;
use crate::error::Failure;
use crate::event::{CloseReason, RunStatus};
use crate::json::{Json, ValueExt};
use crate::message::{Id, Usage};
use crate::read_event;

/// The note that says where the parts of the response in progress begin.
const RESPONSE_START: &str = "responseStart";

#[derive(Default)]
pub struct AiSdk {
    /// Until the first chunk has come.
    opening: Option<Opening>,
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
    lacks_tools: bool,
    finish_reason: Option<String>,
}

/// What decides which message a response belongs to.
struct Opening {
    resumed: Value,
    is_rejoining: bool,
    taken_ids: Vec<String>,
    spare_id: String,
}

impl Protocol for AiSdk {
    fn begin(&mut self, setup: &RunSetup, _out: &mut Writer) {
        let resumed = setup.resumed.as_ref().map(Json::to_value).unwrap_or_default();
        self.adopt(&resumed);
        self.lacks_tools = setup.lacks_tools == Some(true);
        self.opening = Some(Opening {
            resumed,
            is_rejoining: setup.is_rejoining == Some(true),
            taken_ids: setup.taken_ids.clone().unwrap_or_default(),
            spare_id: setup.spare_id.clone().unwrap_or_default(),
        });
    }

    fn must_wait(&mut self, next: Option<&Arrival>, out: &mut Writer) -> bool {
        let Some(Arrival::Frame(chunk, _)) = next.filter(|_| self.lacks_tools) else {
            return false;
        };
        let must_wait =
            chunk["type"].text().starts_with("tool-") && mem::take(&mut self.lacks_tools);
        if must_wait {
            out.ask(Effect::LoadTools);
        }
        must_wait
    }

    fn frame(&mut self, chunk: &Value, out: &mut Writer) {
        let kind = chunk["type"].text();
        if let Some(opening) = self.opening.take() {
            self.start(&opening, chunk, out);
        }
        self.merge_metadata(&chunk["messageMetadata"], out);
        match kind {
            "start-step" => {
                out.end_step(None, Usage::default());
                begin_step(out);
                out.reducer().put_part(&self.fresh_id(), &object! { "type": "step-start" });
                self.step_start = out.reducer().part_count();
            }
            "reset-step" => {
                withdraw_from(self.step_start, out);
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
                Some(("text", stage)) => self.text(TextKind::Text, stage, chunk, out),
                Some(("reasoning", stage)) => self.text(TextKind::Reasoning, stage, chunk, out),
                Some(("tool", stage)) => self.tool(stage, chunk, out),
                Some(("data", name)) => self.data(name, chunk, out),
                _ => {}
            },
        }
    }

    fn end(&mut self, failure: Failure, out: &mut Writer) {
        match self.finish_reason {
            Some(_) => self.conclude(out),
            None => {
                self.leave_if_not_joined(out);
                out.fail(failure);
            }
        }
    }

    fn abort(&mut self, out: &mut Writer) {
        self.leave_if_not_joined(out);
        out.finish(RunStatus::Aborted);
    }
}

impl AiSdk {
    /// A failure to find a stream says nothing about the last reply, which may be complete.
    fn leave_if_not_joined(&self, out: &mut Writer) {
        if self.opening.as_ref().is_some_and(|opening| opening.is_rejoining) {
            out.leave_message();
        }
    }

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
    fn start(&mut self, opening: &Opening, chunk: &Value, out: &mut Writer) {
        let Opening { resumed, is_rejoining, taken_ids, spare_id } = opening;
        let id = chunk["messageId"].filled().filter(|id| !taken_ids.iter().any(|it| it == id));
        let is_replay = *is_rejoining && chunk["type"] == "start" && resumed.is_object();
        let is_same = id.map_or(resumed["status"] != "complete", |id| resumed["id"] == id);
        if is_replay && !is_same {
            out.begin_message(id.unwrap_or(spare_id));
            self.adopt(&Value::Null);
        } else if let Some(id) = id {
            out.reducer().rename(id);
            out.run.message_id = id.to_owned();
        }
        out.announce();
        if is_replay && is_same {
            let start = resumed["metadata"]["millrace"][RESPONSE_START].as_u64().unwrap_or(0);
            withdraw_from(start as usize, out);
            self.step_start = self.step_start.min(start as usize);
        } else if !is_rejoining {
            let count = out.reducer().part_count();
            out.reducer().set_note(RESPONSE_START, &count.into());
        } else if !is_replay {
            self.go_on(out);
        }
        out.confirm_answers();
    }

    /// The response is the rest of one that was cut off.
    fn go_on(&mut self, out: &mut Writer) {
        self.cut_part = out.reducer().part_ids(self.step_start).pop();
        for id in out.run.call_ids(|call| call.was_cut_off()) {
            let stored = out.run.find_call(&id).and_then(|call| call.stored.as_ref());
            let is_whole = stored
                .is_some_and(|it| it.has_input && it.close_reason != Some(CloseReason::CutShort));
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
        let reason = (!reason.is_empty()).then(|| read_event::finish_reason(&reason));
        out.end_step(reason, Usage::default());
        out.reducer().set_note(RESPONSE_START, &Value::Null);
        let ready = out.run.call_ids(|call| {
            matches!(call.state, CallState::Ready | CallState::Approved) && !call.is_providers
        });
        ready.iter().for_each(|id| out.request_output(id));
        // A provider's call, or one that reported progress, may get its result in a later response.
        out.run
            .calls
            .retain(|call| call.state.waits_for_user() || call.state == CallState::Streaming);
        out.conclude();
    }

    fn fresh_id(&mut self) -> String {
        self.serial += 1;
        format!("part-{}", self.serial)
    }

    fn merge_metadata(&mut self, metadata: &Value, out: &mut Writer) {
        let Some(fields) = metadata.as_object() else { return };
        merge(&mut self.metadata, metadata);
        for name in fields.keys().filter(|name| *name != "millrace") {
            out.reducer().set_metadata(&[name], &self.metadata[name.as_str()]);
        }
        // Our own stateless route needs these back. No backend may set any other note.
        if metadata["millrace"]["calls"].is_object() {
            out.reducer().set_metadata(&["millrace", "calls"], &self.metadata["millrace"]["calls"]);
        }
    }

    /// A chunk that is a whole part.
    fn add(&mut self, event: &str, chunk: &Value, out: &mut Writer) {
        let id = self.fresh_id();
        out.reducer().put_part(&id, chunk);
        out.reducer().mark_streaming();
        let mut told = chunk.clone();
        told.put("type", event.into());
        told.put("partId", id.into());
        out.relay(&told);
    }

    fn data(&mut self, name: &str, chunk: &Value, out: &mut Writer) {
        if chunk["transient"] != true {
            let key = key_of(chunk["type"].text(), chunk);
            let known = self.data_parts[&key].filled().filter(|_| chunk["id"].is_string());
            let id = known.map(str::to_owned).unwrap_or_else(|| self.fresh_id());
            out.reducer().put_part(&id, chunk);
            out.reducer().mark_streaming();
            self.data_parts.put(&key, id.into());
        }
        let (id, transient) = (chunk["id"].clone(), chunk["transient"].clone());
        let event = object! { "type": "data", "name": name, "id": id, "transient": transient };
        out.relay(&with(event, "data", &chunk["data"]));
    }

    fn text(&mut self, kind: TextKind, stage: &str, chunk: &Value, out: &mut Writer) {
        let key = key_of(kind.name(), chunk);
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
            out.reducer().set_field(id, "citations", &chunk["citations"]);
        }
        if kind == TextKind::Reasoning && (is_new || stage == "end") {
            out.reducer().set_field(id, "id", &chunk["id"]);
        }
        if stage == "end" {
            self.open_texts.put(&key, "".into());
        }
    }

    #[inline(never)]
    fn tool(&mut self, stage: &str, chunk: &Value, out: &mut Writer) {
        let approval_id = chunk["approvalId"].text();
        let id = &chunk["toolCallId"].or(&self.approvals[approval_id]).text().to_owned();
        if matches!(stage, "input-start" | "input-available" | "input-error") {
            self.begin_call(id, chunk, out);
        }
        for field in ["title", "providerExecuted"] {
            out.reducer().set_field(id, field, &chunk[field]);
        }
        for (name, value) in chunk["toolMetadata"].as_object().into_iter().flatten() {
            if name != "millrace" {
                out.reducer().set_in_part(id, &["toolMetadata", name], value);
            }
        }
        let is_result = stage.starts_with("output") || stage == "input-error";
        let field = if is_result { "resultProviderMetadata" } else { "callProviderMetadata" };
        out.reducer().set_field(id, field, &chunk["providerMetadata"]);
        let Some(call) = out.run.find_call(id) else { return };
        call.is_providers |= chunk["providerExecuted"] == true;
        let is_settled = call.state.is_settled();
        match stage {
            "input-delta" => out.write_input(id, chunk["inputTextDelta"].text()),
            "input-available" => out.end_input(id, &chunk["input"]),
            "input-error" => {
                out.fail_call(id, chunk["errorText"].text());
                out.reducer().set_field(id, "input", &chunk["input"]);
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
                        out.reducer().set_in_part(id, &["approval", to], value);
                    }
                }
            }
            "approval-response" if !is_settled => {
                match chunk["approved"] == true {
                    true => out.start_call(id),
                    false => out.deny(id, &chunk["reason"]),
                }
                if let Some(reason) = chunk.get("reason") {
                    out.reducer().set_in_part(id, &["approval", "reason"], reason);
                }
            }
            "output-available" if chunk["preliminary"] == true => {
                out.report_progress(id, &chunk["output"]);
            }
            "output-available" => out.succeed(id, &chunk["output"]),
            "output-error" => out.fail_call(id, chunk["errorText"].text()),
            "output-denied" if !is_settled => out.deny(id, &Value::Null),
            _ => {}
        }
    }

    fn begin_call(&self, id: &str, chunk: &Value, out: &mut Writer) {
        begin_step(out);
        // Some providers number their calls afresh in each step.
        let mut is_in_step =
            || out.reducer().part_ids(self.step_start).iter().any(|part| &**part == id);
        if chunk["type"] != "tool-input-error" && !is_in_step() {
            out.run.calls.retain(|call| &*call.id != id || !call.state.is_settled());
        }
        if out.begin_call(id, chunk["toolName"].text()) && chunk["dynamic"] == true {
            out.reducer().set_field(id, "type", &"dynamic-tool".into());
            out.reducer().set_field(id, "toolName", &chunk["toolName"]);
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

fn withdraw_from(start: usize, out: &mut Writer) {
    let ids = out.reducer().part_ids(start);
    out.withdraw(ids);
}

/// Only `start-step` leaves a marker in the message.
fn begin_step(out: &mut Writer) {
    out.begin_step();
    out.reducer().omit_step_start();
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
