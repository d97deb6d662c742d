//! AG-UI's sub-agents, whose events carry a `subagentRunId`.

use serde_json::Value;

use super::parts;
use crate::event::{Event, RunStatus};
use crate::json::{Json, ValueExt};
use crate::message::Id;
use crate::remote::writer::Writer;

#[derive(Default)]
pub struct Subagents {
    /// The run id of each sub-agent, and the call that shows it.
    runs: Vec<(String, String)>,
    /// Their calls that have no result yet.
    calls: Vec<ChildCall>,
}

struct ChildCall {
    id: Id,
    name: Id,
    arguments: String,
    parent: String,
    /// Its `TOOL_CALL_START`.
    start: Value,
}

impl Subagents {
    pub fn begin(&mut self, event: &Value, out: &mut Writer) {
        let parent = event["parentToolCallId"].or(&event["subagentRunId"]).text();
        self.runs.push((event["subagentRunId"].text().to_owned(), parent.to_owned()));
        out.begin_child(parent, event["name"].text(), event["description"].text());
    }

    /// Returns whether the event was a sub-agent's own.
    pub fn apply(&mut self, kind: &str, event: &Value, out: &mut Writer) -> bool {
        let run_id = event["subagentRunId"].filled();
        let Some((_, parent)) = self.runs.iter().rfind(|run| Some(&*run.0) == run_id) else {
            return false;
        };
        let id = event["toolCallId"].text();
        match (kind, self.calls.iter().rposition(|call| &*call.id == id)) {
            ("TEXT_MESSAGE_CONTENT", _) => {
                out.child_text(parent, event["messageId"].text(), event["delta"].text());
            }
            ("TOOL_CALL_START", known) => {
                known.map(|at| self.calls.remove(at));
                self.calls.push(ChildCall {
                    id: id.into(),
                    name: event["toolCallName"].text().into(),
                    arguments: String::new(),
                    parent: parent.clone(),
                    start: event.clone(),
                });
            }
            ("TOOL_CALL_ARGS", Some(at)) => self.calls[at].arguments += event["delta"].text(),
            ("TOOL_CALL_END", Some(at)) => {
                let call = &self.calls[at];
                let done = Event::ToolInputDone {
                    tool_call_id: call.id.clone(),
                    tool_name: call.name.clone(),
                    input: Json::of(&parts::output_of(&call.arguments.as_str().into())),
                    idempotency_key: None,
                    provider_metadata: None,
                };
                out.child_event(parent, done);
            }
            ("TOOL_CALL_RESULT", Some(at)) => {
                let call = self.calls.remove(at);
                let output = parts::output_of(&event["content"]);
                out.child_result(parent, call.id, call.name, Ok(Json::of(&output)));
            }
            ("SUBAGENT_FINISHED", _) if event["outcome"]["type"] == "suspended" => {
                out.end_child(parent, RunStatus::Paused);
            }
            ("SUBAGENT_FINISHED", _) => out.end_child(parent, RunStatus::Complete),
            ("SUBAGENT_ERROR", _) => {
                out.notice("error", event["message"].text());
                out.end_child(parent, RunStatus::Error);
            }
            _ => return ["TEXT_", "REASONING_", "STEP_"].iter().any(|it| kind.starts_with(it)),
        }
        true
    }

    /// Moves the calls that the page must answer into the reply, where a pause can hold them.
    /// `listed` are their ids. If there are none, they are the calls of the page's tools.
    pub fn hand_over_calls(&mut self, listed: &[Value], out: &mut Writer) {
        for call in self.calls.drain(..) {
            let is_listed = listed.iter().any(|id| id == &*call.id);
            if !(is_listed || (listed.is_empty() && out.run.is_page_tool(&call.name))) {
                continue;
            }
            let part_ids = vec![call.id.clone()];
            out.child_event(&call.parent, Event::StepReset { step: 1, part_ids });
            parts::begin_call(&call.id, &call.name, &call.start["parentMessageId"], out);
            parts::set_call_field(&call.id, "subagentRunId", &call.start["subagentRunId"], out);
            out.write_input(&call.id, &call.arguments);
            parts::end_call(&call.id, out);
        }
    }
}
