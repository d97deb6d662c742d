//! The text and tools of each sub-agent. They are kept in `state.subagents`, and in the parent's
//! call so that they are stored with the message. Text that a guardrail has yet to pass is left
//! out of the call.

use std::mem;

use serde_json::Value;

use super::open_message::OpenMessage;
use super::patch::Address;
use super::tools::ToolPart;
use crate::event::{Event, RunStatus};
use crate::json::{Json, ValueExt};
use crate::message::Id;
use crate::stored::StoredMessage;

#[derive(Default)]
pub struct Subagents(Vec<Child>);

struct Child {
    id: Id,
    tool_name: String,
    task: String,
    /// `None` while it runs.
    status: Option<Value>,
    texts: Vec<Text>,
    model: Value,
    tools: Vec<Value>,
    is_guarded_step: bool,
}

struct Text {
    part_id: String,
    text: String,
    /// A guardrail of the child has yet to pass it.
    is_unchecked: bool,
}

impl Subagents {
    pub fn resuming(message: &StoredMessage) -> Self {
        let children = message.parts.iter().filter_map(|part| {
            let notes = part.notes();
            let id = part.tool_call_id.as_deref().filter(|_| notes["subagent"].is_object())?;
            Some(Child::from_view(id.into(), &notes["subagent"]))
        });
        Self(children.collect())
    }

    #[inline(never)]
    pub fn apply(&mut self, event: &Event, message: &mut OpenMessage) -> Option<()> {
        match event {
            Event::SubagentStart { tool_call_id, tool_name, task } => {
                if self.find(tool_call_id).is_none() {
                    let view = object! { "toolName": &**tool_name, "task": task.as_str() };
                    self.0.push(Child::from_view(tool_call_id.clone(), &view));
                }
                let child = self.find(tool_call_id)?;
                child.status = None;
                child.show(message);
            }
            Event::SubagentEvent { tool_call_id, event } => {
                self.find(tool_call_id)?.fold(event, message);
            }
            Event::SubagentDone { tool_call_id, status, messages } => {
                self.find(tool_call_id)?.stop(*status, message);
                let mut part = ToolPart::find(message, tool_call_id)?;
                if let Some(messages) = messages {
                    part.set_note("messages", messages);
                }
                if *status == RunStatus::Paused {
                    // Nothing is in flight, so after a reload the call can safely go on.
                    part.remove_note("started");
                    if messages.is_some() {
                        part.drop_progress();
                    }
                }
            }
            _ => {}
        }
        Some(())
    }

    pub fn stop_all(&mut self, status: RunStatus, message: &mut OpenMessage) {
        for child in &mut self.0 {
            let was_paused = child.status.as_ref().is_some_and(|status| status == "paused");
            if child.status.is_none() || (was_paused && status != RunStatus::Paused) {
                child.stop(RunStatus::Aborted, message);
            }
        }
    }

    #[cfg(feature = "remote")]
    pub fn set_model(&mut self, id: &Id, model: &Value, message: &mut OpenMessage) {
        if let (Some(child), true) = (self.find(id), model.is_string()) {
            child.model = model.clone();
            child.show(message);
        }
    }

    fn find(&mut self, id: &Id) -> Option<&mut Child> {
        self.0.iter_mut().find(|child| child.id == *id)
    }
}

impl Child {
    fn from_view(id: Id, view: &Value) -> Self {
        Self {
            id,
            tool_name: view["toolName"].text().to_owned(),
            task: view["task"].text().to_owned(),
            // One that was running when its process died must still be stopped.
            status: Some(view["status"].clone()).filter(|status| status != "running"),
            texts: Vec::from_iter(view["text"].filled().map(|text| Text {
                part_id: String::new(),
                text: text.to_owned(),
                is_unchecked: false,
            })),
            model: view["model"].clone(),
            is_guarded_step: false,
            tools: view["tools"].items().to_vec(),
        }
    }

    fn view(&self, has_unchecked: bool) -> Value {
        object! {
            "toolName": self.tool_name.as_str(),
            "task": self.task.as_str(),
            "status": self.status.clone().unwrap_or_else(|| "running".into()),
            "text": self.text(has_unchecked),
            "model": self.model.clone(),
            "tools": Value::Array(self.tools.clone()),
        }
    }

    fn text(&self, has_unchecked: bool) -> String {
        let texts = self.texts.iter().filter(|part| has_unchecked || !part.is_unchecked);
        let texts = texts.map(|part| part.text.as_str());
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    /// Where the view is kept, and whether unchecked text belongs there.
    fn places(&self, message: &OpenMessage) -> Vec<(Address, bool)> {
        let mut places = vec![(Address::state("subagents").key(&self.id), true)];
        places.extend(message.call_note(&self.id, "subagent").map(|note| (note, false)));
        places
    }

    #[inline(never)]
    fn show(&self, message: &mut OpenMessage) {
        for (place, has_unchecked) in self.places(message) {
            message.patches.set(place, &self.view(has_unchecked));
        }
    }

    fn fold(&mut self, event: &Value, message: &mut OpenMessage) {
        let state = match event["type"].text() {
            "text.delta" => return self.write(event, message),
            "text.done" => return self.finish_text(event, message),
            "step.start" => return self.is_guarded_step = event["guarded"] == true,
            "step.reset" => return self.withdraw(event["partIds"].items(), message),
            "tool.input.done" | "tool.input.corrected" | "tool.start" | "question.asked" => {
                "input-available"
            }
            "approval.requested" => "approval-requested",
            "tool.done" => "output-available",
            "tool.error" => "output-error",
            "tool.denied" => "output-denied",
            _ => return,
        };
        let known = self.tools.iter().rposition(|tool| tool["toolCallId"] == event["toolCallId"]);
        let index = known.unwrap_or_else(|| {
            self.tools.push(object! {});
            self.tools.len() - 1
        });
        let tool = &mut self.tools[index];
        for field in ["toolCallId", "toolName", "input", "output", "errorText"] {
            tool.put(field, event[field].clone());
        }
        tool.put("state", state.into());
        for (place, _) in self.places(message) {
            message.patches.set(place.key("tools").index(index), &self.tools[index]);
        }
    }

    fn write(&mut self, delta: &Value, message: &mut OpenMessage) {
        let (part_id, text) = (delta["partId"].text(), delta["text"].text());
        let mut separator = "";
        match self.texts.last_mut() {
            Some(last) if last.part_id == part_id => last.text.push_str(text),
            last => {
                separator = if last.is_some() { "\n\n" } else { "" };
                let (part_id, text) = (part_id.to_owned(), text.to_owned());
                self.texts.push(Text { part_id, text, is_unchecked: self.is_guarded_step });
            }
        }
        let is_unchecked = self.texts.last().is_some_and(|last| last.is_unchecked);
        for (place, has_unchecked) in self.places(message) {
            if has_unchecked || !is_unchecked {
                message.patches.append(place.key("text"), &[separator, text].concat());
            }
        }
    }

    /// The whole text replaces the deltas, which a guardrail may have overruled.
    fn finish_text(&mut self, done: &Value, message: &mut OpenMessage) {
        let mut text = done["text"].text();
        let mut has_changed = false;
        for part in self.texts.iter_mut().filter(|part| part.part_id == done["partId"].text()) {
            has_changed |= part.text != text || part.is_unchecked;
            part.text = mem::take(&mut text).to_owned();
            part.is_unchecked = false;
        }
        if has_changed {
            for (place, has_unchecked) in self.places(message) {
                message.patches.set(place.key("text"), self.text(has_unchecked).as_str());
            }
        }
    }

    fn withdraw(&mut self, ids: &[Value], message: &mut OpenMessage) {
        let is_withdrawn = |id: &str| ids.iter().any(|withdrawn| withdrawn == id);
        self.texts.retain(|part| !is_withdrawn(&part.part_id));
        self.tools.retain(|tool| !is_withdrawn(tool["toolCallId"].text()));
        self.show(message);
    }

    #[inline(never)]
    fn stop(&mut self, status: RunStatus, message: &mut OpenMessage) {
        self.status = Some(Json::of(&status).to_value());
        self.texts.retain(|part| !part.is_unchecked);
        // A backend's child may end without a word about its calls.
        for tool in self.tools.iter_mut().filter(|_| status != RunStatus::Paused) {
            if !tool["state"].text().starts_with("output") {
                tool.put("state", "output-error".into());
                tool.put("errorText", "The sub-agent ended before this call returned.".into());
            }
        }
        self.show(message);
    }
}
