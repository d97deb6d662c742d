//! Sub-agents' events, which AG-UI marks with a `subagentRunId`. That is made from the parent's call.

use serde_json::Value;

use super::messages::{content_of, result_id};
use crate::encode::wire::Records;
use crate::json::{self, ValueExt};

#[derive(Default)]
pub struct Subagents {
    running: Vec<Child>,
    /// An id may be used once in a response, and a takeover starts a sub-agent again.
    started: usize,
}

struct Child {
    call_id: String,
    run_id: String,
    /// The id of its message that is open.
    open_text: Option<String>,
}

impl Subagents {
    /// `event` is one of the lead's, or with `parent` one of that sub-agent's.
    /// Returns whether it withdrew text that the client has.
    pub fn hear(&mut self, event: &Value, parent: Option<&str>, out: &mut Records) -> bool {
        let call_id = event["toolCallId"].text();
        let known = self.running.iter().position(|child| child.call_id == call_id);
        match (event["type"].text(), known) {
            ("subagent.start", None) => self.start(event, parent, out),
            ("subagent.done", Some(at)) => self.running.remove(at).end(event["status"].text(), out),
            ("subagent.event", Some(at)) => {
                let (inner, run_id) = (&event["event"], self.running[at].run_id.clone());
                return self.running[at].hear(inner, out) || self.hear(inner, Some(&run_id), out);
            }
            _ => {}
        }
        false
    }

    pub fn end_texts(&mut self, out: &mut Records) {
        self.running.iter_mut().for_each(|child| child.end_text(out));
    }

    pub fn end_all(&mut self, out: &mut Records) {
        while let Some(child) = self.running.pop() {
            child.end("aborted", out);
        }
    }

    fn start(&mut self, event: &Value, parent: Option<&str>, out: &mut Records) {
        self.started += 1;
        let call_id = event["toolCallId"].text().to_owned();
        let child =
            Child { run_id: format!("{call_id}-{}", self.started), call_id, open_text: None };
        let started = object! {
            "type": "SUBAGENT_STARTED",
            "name": event["toolName"].text(),
            "description": event["task"].text(),
            "parentToolCallId": child.call_id.as_str(),
            "parentSubagentRunId": parent,
        };
        child.send(started, out);
        self.running.push(child);
    }
}

impl Child {
    fn hear(&mut self, event: &Value, out: &mut Records) -> bool {
        let call_id = event["toolCallId"].text();
        let about = |kind: &str| object! { "type": kind, "toolCallId": call_id };
        match event["type"].text() {
            "text.delta" => self.write(event, out),
            "text.done" => self.end_text(out),
            "step.reset" => return true,
            "tool.input.done" => {
                let (mut start, mut arguments) =
                    (about("TOOL_CALL_START"), about("TOOL_CALL_ARGS"));
                start.put("toolCallName", event["toolName"].clone());
                arguments.put("delta", json::stringify(&event["input"]).into());
                for record in [start, arguments, about("TOOL_CALL_END")] {
                    self.send(record, out);
                }
            }
            kind @ ("tool.done" | "tool.error" | "tool.denied") => {
                let content = match kind {
                    "tool.done" => content_of(&event["output"]),
                    _ => event["errorText"].filled().unwrap_or("The call was denied.").to_owned(),
                };
                let mut result = about("TOOL_CALL_RESULT");
                result.put("messageId", result_id(call_id).into());
                result.put("content", content.into());
                self.send(result, out);
            }
            _ => {}
        }
        false
    }

    fn write(&mut self, delta: &Value, out: &mut Records) {
        let id = format!("{}-{}", self.run_id, delta["partId"].text());
        if self.open_text.as_ref() != Some(&id) {
            self.end_text(out);
            self.send(object! { "type": "TEXT_MESSAGE_START", "messageId": id.as_str(), "role": "assistant" }, out);
        }
        let content = object! { "type": "TEXT_MESSAGE_CONTENT", "messageId": id.as_str(), "delta": delta["text"].text() };
        self.send(content, out);
        self.open_text = Some(id);
    }

    fn end_text(&mut self, out: &mut Records) {
        if let Some(id) = self.open_text.take() {
            self.send(object! { "type": "TEXT_MESSAGE_END", "messageId": id }, out);
        }
    }

    fn end(mut self, status: &str, out: &mut Records) {
        self.end_text(out);
        let finished = |kind: &str| object! { "type": "SUBAGENT_FINISHED", "outcome": object! { "type": kind } };
        let record = match status {
            "complete" => finished("success"),
            "paused" => finished("suspended"),
            _ => {
                object! { "type": "SUBAGENT_ERROR", "message": format!("The sub-agent ended as {status}.") }
            }
        };
        self.send(record, out);
    }

    fn send(&self, mut record: Value, out: &mut Records) {
        record.put("subagentRunId", self.run_id.as_str().into());
        out.send(&record);
    }
}
