//! Reads the events that our handler sends. A tagged derive would be far larger.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde_json::Value;

use crate::error::{ErrorCode, Failure, Fault};
use crate::event::{
    CloseReason, Compaction, Event, GuardrailKind, Pending, PendingKind, RunStatus, ShellStream,
};
use crate::json::{Json, ValueExt};
use crate::message::{FinishReason, Id, ProviderMetadata, Usage};

/// `None` for an event that lacks what it needs, or does nothing to the display.
pub fn event(event: &Value) -> Option<Event> {
    let fields = Fields(event);
    let kind = event["type"].text();
    if let Some(id) = fields.id("partId") {
        return part_event(kind, id, fields);
    }
    if let Some(id) = fields.id("toolCallId") {
        return call_event(kind, id, fields);
    }
    let step = event["step"].as_u64().unwrap_or(0) as u32;
    let part_ids = || event["partIds"].items().iter().map(|id| id.text().into()).collect();
    Some(match kind {
        "step.start" => Event::StepStart {
            step,
            structured: fields.flag("structured"),
            guarded: fields.flag("guarded"),
        },
        "step.done" => Event::StepDone {
            step,
            finish_reason: finish_reason(event["finishReason"].text()),
            usage: Usage::from_json(&event["usage"]),
            model: fields.string("model"),
            mode: fields.string("mode"),
            cut: fields.flag("cut"),
        },
        "usage" => Event::Usage { usage: Usage::from_json(&event["usage"]), model: None },
        "step.reset" => Event::StepReset { step, part_ids: part_ids() },
        "structured.synthesis_start" => Event::SynthesisStart,
        "structured.reuse" => Event::StructuredReuse { part_ids: part_ids() },
        "structured.done" => Event::StructuredDone { output: fields.json("output") },
        "guardrail.tripped" if event["kind"] == "input" => Event::GuardrailTripped {
            name: String::new(),
            kind: GuardrailKind::Input,
            reason: None,
            message_id: fields.id("messageId"),
            tool_call_id: None,
        },
        "guardrail.rewrote" if event["value"].is_array() => rewrite(None, fields),
        "compaction.done" => Event::CompactionDone {
            tokens_before: event["tokensBefore"].as_u64().unwrap_or(0),
            tokens_after: event["tokensAfter"].as_u64().unwrap_or(0),
            compaction: Compaction::from_json(&event["compaction"]),
            usage: event.get("usage").map(Usage::from_json),
            error_text: None,
        },
        "input.steered" => {
            Event::InputSteered { id: fields.id("id")?, parts: fields.list("parts")? }
        }
        "data" => Event::Data {
            name: fields.string("name")?,
            data: fields.json("data"),
            id: fields.id("id"),
            transient: fields.flag("transient"),
        },
        "metadata" => Event::Metadata { metadata: fields.json("metadata") },
        "goal.updated" => {
            Event::GoalUpdated { goal_id: fields.id("goalId")?, goal: fields.json("goal") }
        }
        "todo.updated" => Event::TodoUpdated { todos: fields.list("todos")? },
        _ => return None,
    })
}

fn part_event(kind: &str, part_id: Id, fields: Fields<'_>) -> Option<Event> {
    let (text, provider_metadata) = (fields.string("text"), fields.metadata());
    let (url, media_type) = (fields.string("url"), fields.string("mediaType"));
    Some(match kind {
        "text.delta" => Event::TextDelta { part_id, text: text? },
        "text.done" => Event::TextDone { part_id, text: text?, provider_metadata },
        "reasoning.delta" => Event::ReasoningDelta { part_id, text: text? },
        "reasoning.done" => Event::ReasoningDone { part_id, text: text?, provider_metadata },
        "source" => {
            let (title, filename) = (fields.string("title"), fields.string("filename"));
            Event::Source { part_id, url, title, filename, media_type }
        }
        "citation" => {
            let at = |name: &str| u32::try_from(fields.0[name].as_u64()?).ok();
            Event::Citation { part_id, start: at("start")?, end: at("end")? }
        }
        "file" => Event::File { part_id, media_type: media_type?, url: url?, provider_metadata },
        "custom" => Event::Custom { part_id, kind: fields.string("kind")?, provider_metadata },
        _ => return None,
    })
}

fn call_event(kind: &str, tool_call_id: Id, fields: Fields<'_>) -> Option<Event> {
    let event = fields.0;
    let tool_name: Id = event["toolName"].text().into();
    Some(match kind {
        "tool.input.start" => {
            let provider_executed = fields.flag("providerExecuted");
            Event::ToolInputStart { tool_call_id, tool_name, provider_executed }
        }
        "tool.input.delta" => {
            Event::ToolInputDelta { tool_call_id, tool_name, text: fields.string("text")? }
        }
        "tool.input.done" => Event::ToolInputDone {
            tool_call_id,
            tool_name,
            input: fields.json("input"),
            idempotency_key: fields.id("idempotencyKey"),
            provider_metadata: fields.metadata(),
        },
        "tool.input.corrected" => {
            Event::ToolInputCorrected { tool_call_id, tool_name, input: fields.json("input") }
        }
        "tool.start" => Event::ToolStart { tool_call_id, tool_name, input: fields.json("input") },
        "tool.update" => {
            Event::ToolUpdate { tool_call_id, tool_name, output: fields.json("output") }
        }
        "tool.done" => Event::ToolDone {
            tool_call_id,
            tool_name,
            output: fields.json("output"),
            model_output: event.get("modelOutput").map(Json::of),
        },
        "tool.error" => Event::ToolError {
            tool_call_id,
            tool_name,
            error_text: event["errorText"].text().to_owned(),
            raw_input: fields.string("rawInput"),
            interrupted: fields.flag("interrupted"),
            closed: CloseReason::named(event["closed"].text()),
        },
        "tool.denied" => Event::ToolDenied {
            tool_call_id,
            tool_name,
            reason: fields.string("reason"),
            blocked: fields.flag("blocked"),
        },
        "shell.output" => {
            let is_error = event["stream"] == "stderr";
            let stream = if is_error { ShellStream::Stderr } else { ShellStream::Stdout };
            Event::ShellOutput { tool_call_id, tool_name, stream, text: fields.string("text")? }
        }
        "approval.requested" | "question.asked" => {
            let is_question = kind == "question.asked";
            let kind = if is_question { PendingKind::Question } else { PendingKind::Approval };
            let id = fields.id("id").unwrap_or_else(|| tool_call_id.clone());
            Pending {
                terms: event.get("terms").map(Json::of),
                approver: fields.id("approver"),
                deferred: event["deferred"].is_object().then(|| fields.json("deferred")),
                ..Pending::new(kind, id, tool_call_id, tool_name, fields.json("input"))
            }
            .into_event()
        }
        "subagent.start" => {
            Event::SubagentStart { tool_call_id, tool_name, task: event["task"].text().to_owned() }
        }
        "subagent.event" => Event::SubagentEvent { tool_call_id, event: event["event"].clone() },
        "subagent.done" => Event::SubagentDone {
            tool_call_id,
            status: run_status(event["status"].text())?,
            messages: fields.list("messages"),
        },
        "guardrail.rewrote" => rewrite(Some(tool_call_id), fields),
        _ => return None,
    })
}

fn rewrite(tool_call_id: Option<Id>, fields: Fields<'_>) -> Event {
    let (message_id, kind) = match tool_call_id {
        Some(_) => (None, GuardrailKind::Tool),
        None => (fields.id("messageId"), GuardrailKind::Input),
    };
    let value = fields.0.get("value").map(Json::of);
    Event::GuardrailRewrote { name: String::new(), kind, message_id, tool_call_id, value }
}

pub fn failure(error: &Value) -> Failure {
    Failure {
        code: error_code(error["code"].text()).unwrap_or(ErrorCode::ProviderError),
        message: error["message"].text().to_owned(),
        status: error["status"].as_u64().map(|status| status as u16),
        retryable: error["retryable"] == true,
        retry_after_ms: error["retryAfterMs"].as_u64().map(|wait| wait as u32),
        fault: Fault::deserialize(StrDeserializer::<Error>::new(error["fault"].text())).ok(),
        rest_ms: None,
    }
}

pub fn error_code(name: &str) -> Option<ErrorCode> {
    ErrorCode::deserialize(StrDeserializer::<Error>::new(name)).ok()
}

pub fn run_status(name: &str) -> Option<RunStatus> {
    RunStatus::deserialize(StrDeserializer::<Error>::new(name)).ok()
}

pub fn finish_reason(name: &str) -> FinishReason {
    match name {
        "stop" => FinishReason::Stop,
        "length" => FinishReason::Length,
        "tool-calls" => FinishReason::ToolCalls,
        "content-filter" => FinishReason::ContentFilter,
        "pause" => FinishReason::Pause,
        "error" => FinishReason::Error,
        _ => FinishReason::Other,
    }
}

#[derive(Clone, Copy)]
struct Fields<'a>(&'a Value);

impl Fields<'_> {
    fn id(self, name: &str) -> Option<Id> {
        self.0[name].filled().map(Id::from)
    }

    fn string(self, name: &str) -> Option<String> {
        self.0[name].as_str().map(str::to_owned)
    }

    fn flag(self, name: &str) -> Option<bool> {
        self.0[name].as_bool()
    }

    fn json(self, name: &str) -> Json {
        Json::of(&self.0[name])
    }

    fn list(self, name: &str) -> Option<Json> {
        self.0[name].is_array().then(|| self.json(name))
    }

    fn metadata(self) -> Option<ProviderMetadata> {
        let metadata = &self.0["providerMetadata"];
        metadata.is_object().then(|| ProviderMetadata(Json::of(metadata)))
    }
}
