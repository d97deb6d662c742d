//! The reply as our own page would have it: the reducer's patches, applied.

use serde_json::Value;

use super::view::ClientView;
use crate::display::{Patch, PatchOp, Reducer};
use crate::event::{Event, Outcome, RunStatus};
use crate::framing::Key;
use crate::json::{self, Json, ValueExt};
use crate::message::Usage;
use crate::read_event;
use crate::stored::StoredMessage;

/// A call's notes that change with each delta of its terminal or its sub-agent.
const STREAMED_NOTES: [&str; 2] = ["shell", "subagent"];

pub struct Reply {
    pub message: Value,
    reducer: Reducer,
}

impl Reply {
    /// `message` may be null, or lack its parts, if the run begins a new one.
    pub fn new(message: Value) -> Self {
        if message["parts"].is_array() {
            let stored: Option<StoredMessage> = json::parse_as(&json::stringify(&message)).ok();
            return Self { reducer: Reducer::new(stored.as_ref()), message };
        }
        let message = object! { "id": message["id"].clone(), "parts": Value::Array(Vec::new()) };
        Self { message, reducer: Reducer::new(None) }
    }

    pub fn parts(&self) -> &[Value] {
        self.message["parts"].items()
    }

    pub fn find_call(&self, id: &str) -> Option<usize> {
        self.parts().iter().rposition(|part| part["toolCallId"] == id)
    }

    /// Tells `view` what changed. Gives the part whose text grew, if that is what the event did.
    pub fn apply(&mut self, event: &Value, view: &mut ClientView) -> Option<usize> {
        if let Some(known) = read(event) {
            self.reducer.apply(&known);
        }
        let mut extended = None;
        for patch in self.reducer.take_patches() {
            if patch.id.as_deref() == Some(self.message["id"].text()) {
                extended = self.patch(&patch, view).or(extended);
            }
        }
        if let Some(signature) = event.get("signature") {
            self.keep_signature(event, signature, view);
        }
        extended
    }

    /// Adds to a text without the reducer, which keeps no text itself. A call has none.
    pub fn extend_text(&mut self, index: usize, delta: &str) {
        let part = self.message.get_mut("parts").and_then(|parts| parts.get_mut(index));
        if let Some(Value::String(text)) = part.and_then(|part| part.get_mut("text")) {
            text.push_str(delta);
        }
    }

    fn patch(&mut self, patch: &Patch, view: &mut ClientView) -> Option<usize> {
        let value = patch.value.as_ref().map(Json::to_value).unwrap_or_default();
        let mut extended = None;
        match patch.path.as_slice() {
            // The message is made, or is dropped for having no parts.
            [] => return None,
            [_, Key::Index(index)] => match (patch.op, self.parts().get(*index)) {
                (PatchOp::Remove, _) => view.part_removed(*index),
                (_, Some(old)) => view.part_replaced(*index, old, &value),
                (_, None) => view.part_added(),
            },
            [_, Key::Index(_), _, _, Key::Field(note), ..] if STREAMED_NOTES.contains(&&**note) => {
            }
            [_, Key::Index(index), rest @ ..] => {
                view.part_changed(*index);
                extended = (patch.op == PatchOp::Append && rest.len() == 1).then_some(*index);
            }
            [_, Key::Field(name)] if &**name != "millrace" => {
                view.changed_metadata.push(name.to_string());
            }
            _ => {}
        }
        edit(&mut self.message, &patch.path, patch.op, value);
        extended
    }

    fn keep_signature(&mut self, event: &Value, signature: &Value, view: &mut ClientView) {
        let field = |name: &str| Key::Field(name.into());
        let mut path = match self.find_call(event["toolCallId"].text()) {
            Some(index) => {
                view.part_changed(index);
                vec![field("parts"), Key::Index(index), field("toolMetadata"), field("millrace")]
            }
            None if event["compaction"].is_object() => {
                vec![field("metadata"), field("millrace"), field("compaction")]
            }
            None => return,
        };
        path.push(field("signature"));
        edit(&mut self.message, &path, PatchOp::Set, signature.clone());
    }
}

fn read(event: &Value) -> Option<Event> {
    let result = &event["result"];
    match event["type"].text() {
        "run.start" => Some(Event::RunStart { message_id: event["messageId"].text().into() }),
        "run.done" => Some(Event::RunDone {
            result: Outcome {
                status: read_event::run_status(result["status"].text()).unwrap_or(RunStatus::Error),
                text: String::new(),
                output: None,
                finish_reason: read_event::finish_reason(result["finishReason"].text()),
                usage: Usage::default(),
                steps: Vec::new(),
            },
        }),
        _ => read_event::event(event),
    }
}

/// Carries out one patch. Like the page's, it creates the objects that its path lacks.
fn edit(target: &mut Value, path: &[Key], op: PatchOp, value: Value) -> Option<()> {
    let Some((key, rest)) = path.split_first() else {
        match target {
            Value::String(text) if op == PatchOp::Append => text.push_str(value.text()),
            _ => *target = value,
        }
        return Some(());
    };
    let child = match (key, op) {
        (Key::Field(name), PatchOp::Remove) if rest.is_empty() => {
            return target.as_object_mut()?.shift_remove(&**name).map(drop);
        }
        (Key::Field(name), PatchOp::Remove) => target.get_mut(&**name)?,
        (Key::Field(name), _) => {
            if !target.is_object() {
                *target = object! {};
            }
            target.as_object_mut()?.entry(&**name).or_insert(Value::Null)
        }
        (Key::Index(index), _) => {
            let items = target.as_array_mut()?;
            let is_inside = *index < items.len();
            match op {
                PatchOp::Remove if rest.is_empty() => {
                    return is_inside.then(|| drop(items.remove(*index)));
                }
                PatchOp::Insert if rest.is_empty() && is_inside => {
                    items.insert(*index, Value::Null)
                }
                PatchOp::Remove => {}
                _ if *index == items.len() => items.push(Value::Null),
                _ => {}
            }
            items.get_mut(*index)?
        }
    };
    edit(child, rest, op, value)
}
