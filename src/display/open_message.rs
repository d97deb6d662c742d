//! The assistant message being written: where its parts are, and what they have gained.

use std::mem;

use serde::Serialize;

use super::patch::{Address, Patches};
use crate::framing::PartialJson;
use crate::json::Json;
use crate::message::{ContentPart, Id};
use crate::seen::Seen;
use crate::stored::{StoredMessage, StoredPart};

#[derive(Default)]
pub struct OpenMessage {
    pub patches: Patches,
    pub id: Id,
    pub parts: Vec<Part>,
    /// The message appears with its first content, so a refused request leaves no empty bubble.
    pub exists: bool,
    /// For the same reason, a step's marker waits for the step's first part.
    pub owes_step_start: bool,
    /// The last step has begun and not ended.
    pub is_mid_step: bool,
    /// Every id that a part has had, so that looking for a new one is no search.
    ids: Seen,
    /// No part before this one has unread deltas.
    first_unread: Option<usize>,
}

pub struct Part {
    pub id: Option<Id>,
    pub kind: Kind,
    /// Deltas wait here until the state is asked for, so unseen tool input is never parsed.
    pub unread: String,
}

pub enum Kind {
    StepStart,
    Text,
    Tool {
        input: Box<PartialJson>,
        approval: Approval,
    },
    /// Structured output that is not complete. `as_text` is the part it would otherwise be.
    Output {
        value: Box<PartialJson>,
        as_text: Option<Json>,
    },
    /// A data part that a later one with the same key replaces.
    Data(String),
    /// A source that has this many spans.
    Cited(usize),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    None,
    Requested,
    Granted,
}

impl Kind {
    pub fn tool(approval: Approval) -> Self {
        Self::Tool { input: Box::default(), approval }
    }

    pub fn output() -> Self {
        Self::Output { value: Box::default(), as_text: None }
    }

    fn of(part: &StoredPart) -> Self {
        let is_unfinished = |data: &Json| data.to_value()["state"] != "complete";
        match part.kind.as_str() {
            "step-start" => Self::StepStart,
            "data-output" if part.data.as_ref().is_some_and(is_unfinished) => Self::output(),
            _ if part.tool_name().is_none() => part.data_key().map_or(Self::Other, Self::Data),
            _ => Self::tool(match part.approval() {
                approval if approval.is_null() => Approval::None,
                approval if approval["approved"] == true => Approval::Granted,
                _ => Approval::Requested,
            }),
        }
    }
}

impl OpenMessage {
    pub fn resuming(message: &StoredMessage) -> Self {
        let track = |(index, part): (usize, &StoredPart)| Part {
            id: Some(part.part_id(index)),
            kind: Kind::of(part),
            unread: String::new(),
        };
        let parts: Vec<Part> = message.parts.iter().enumerate().map(track).collect();
        let mut ids = Seen::default();
        for id in parts.iter().flat_map(|part| &part.id) {
            ids.add(id);
        }
        Self {
            id: message.id.as_str().into(),
            parts,
            ids,
            exists: true,
            is_mid_step: message.ends_mid_step(),
            ..Self::default()
        }
    }

    pub fn address(&self) -> Address {
        Address::message(&self.id)
    }

    pub fn part(&self, index: usize) -> Address {
        self.address().key("parts").index(index)
    }

    /// A field of `metadata.millrace`.
    pub fn note(&self, name: &str) -> Address {
        self.address().key("metadata").key("millrace").key(name)
    }

    /// A field of a call's `toolMetadata.millrace`.
    pub fn call_note(&self, id: &Id, name: &str) -> Option<Address> {
        Some(self.part(self.find(id)?).key("toolMetadata").key("millrace").key(name))
    }

    pub fn set_note<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) {
        self.create();
        self.patches.set(self.note(name), value);
    }

    pub fn create(&mut self) {
        if !mem::replace(&mut self.exists, true) {
            let parts = serde_json::Value::Array(Vec::new());
            let message = object! { "id": &*self.id, "role": "assistant", "status": "running", "parts": parts };
            self.patches.set(self.address(), &message);
        }
    }

    /// Searches from the end, where the parts that still change are.
    pub fn find(&self, id: &Id) -> Option<usize> {
        let has_id = |part: &Part| part.id.as_ref() == Some(id);
        let may_exist = self.parts.last().is_some_and(has_id) || self.ids.has(id);
        may_exist.then(|| self.parts.iter().rposition(has_id))?
    }

    pub fn add(&mut self, id: Option<&Id>, kind: Kind, part: &Json) -> usize {
        self.create();
        if mem::take(&mut self.owes_step_start) {
            if !matches!(self.parts.last(), Some(Part { kind: Kind::StepStart, .. })) {
                self.add(None, Kind::StepStart, &Json::of(&ContentPart::StepStart));
            }
            self.set_mid_step(true);
        }
        if let Some(id) = id {
            self.ids.add(id);
        }
        let index = self.parts.len();
        self.parts.push(Part { id: id.cloned(), kind, unread: String::new() });
        self.patches.set(self.part(index), part);
        index
    }

    pub fn remove(&mut self, index: usize) {
        self.parts.remove(index);
        self.patches.remove(self.part(index));
        self.first_unread = self.first_unread.map(|first| first.min(index));
    }

    pub fn set_mid_step(&mut self, is_mid_step: bool) {
        if mem::replace(&mut self.is_mid_step, is_mid_step) != is_mid_step {
            self.patches.set_or_remove(self.note("midStep"), is_mid_step.then_some(true));
        }
    }

    pub fn extend(&mut self, index: usize, delta: &str) {
        self.parts[index].unread.push_str(delta);
        self.first_unread = Some(self.first_unread.map_or(index, |first| first.min(index)));
    }

    pub fn has_changes(&self) -> bool {
        self.first_unread.is_some() || !self.patches.is_empty()
    }

    /// Turns the deltas that have gathered into patches.
    pub fn read_deltas(&mut self) {
        let Some(first) = self.first_unread.take() else { return };
        for index in first..self.parts.len() {
            let unread = mem::take(&mut self.parts[index].unread);
            if unread.is_empty() {
                continue;
            }
            let part = self.part(index);
            let (parser, root) = match &mut self.parts[index].kind {
                Kind::Tool { input, .. } => (input, part.key("input")),
                Kind::Output { value, .. } => (value, part.key("data").key("value")),
                _ => {
                    self.patches.append(part.key("text"), &unread);
                    continue;
                }
            };
            parser.feed(&unread, &mut |path, edit| self.patches.edit(&root, path, edit));
        }
    }
}
