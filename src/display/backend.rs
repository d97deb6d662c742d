//! What backends show that no event describes. Protocols change the display only through events
//! and these methods, and never make a patch themselves.

use std::mem;

use serde_json::Value;

use super::Reducer;
use super::open_message::{Approval, Kind};
use super::patch::{Address, PatchOp};
use super::tools::ToolPart;
use crate::framing::Key;
use crate::json::{Json, ValueExt};
use crate::message::Id;
use crate::stored::StoredMessage;

const MAX_NOTICES: usize = 100;

/// A change inside a value of the app's own, such as its state.
#[derive(Debug)]
pub struct ValueEdit {
    pub op: PatchOp,
    pub path: Vec<Key>,
    pub value: Value,
}

/// The reply.
impl Reducer {
    /// Turns to another reply. Patches that have not been taken stay.
    pub fn restart(&mut self, resumed: Option<&StoredMessage>) {
        self.message.read_deltas();
        self.message.patches = mem::replace(self, Self::new(resumed)).message.patches;
    }

    pub fn is_shown(&self) -> bool {
        self.message.exists
    }

    /// Gives the reply the id by which its backend knows it.
    pub fn rename(&mut self, id: &str) {
        if self.is_shown() {
            self.message.patches.set(self.message.address().key("id"), id);
        }
        self.message.id = id.into();
    }

    /// Sets a field below the reply's `metadata`, and shows the reply even if it has no parts yet.
    pub fn set_metadata(&mut self, path: &[&str], value: &Value) {
        self.message.create();
        self.message.patches.set(below(self.message.address().key("metadata"), path), value);
    }

    /// Sets a field of `metadata.millrace` if the reply is on show. Null removes the field.
    pub fn set_note(&mut self, name: &str, value: &Value) {
        if self.is_shown() {
            self.message.patches.set_or_remove(self.message.note(name), filled(value));
        }
    }

    /// From here on, nothing sets the chat's status.
    pub fn end_streaming(&mut self) {
        self.is_streaming = true;
    }

    /// For a backend that places its own step markers.
    pub fn omit_step_start(&mut self) {
        self.message.owes_step_start = false;
    }
}

/// The reply's parts. An id that no part has is passed over.
impl Reducer {
    /// The ids of the parts from `start` on.
    pub fn part_ids(&self, start: usize) -> Vec<Id> {
        self.message.parts.iter().skip(start).filter_map(|part| part.id.clone()).collect()
    }

    pub fn part_count(&self) -> usize {
        self.message.parts.len()
    }

    /// Adds a part as it is given, or replaces the one with that id.
    pub fn put_part(&mut self, id: &str, part: &Value) {
        if let Some(address) = self.part(id) {
            return self.message.patches.set(address, part);
        }
        let kind = if part["type"] == "step-start" { Kind::StepStart } else { Kind::Other };
        self.message.add(Some(&id.into()), kind, &Json::of(part));
    }

    /// Sets a field below a part, even to null.
    pub fn set_in_part(&mut self, id: &str, path: &[&str], value: &Value) {
        if let Some(part) = self.part(id) {
            // Deltas that have gathered must not be added to the value that replaces them.
            if matches!(path, ["text" | "input"]) {
                self.message.read_deltas();
            }
            self.message.patches.set(below(part, path), value);
        }
    }

    /// Sets a field of a part, unless `value` is null.
    pub fn set_field(&mut self, id: &str, field: &str, value: &Value) {
        if !value.is_null() {
            self.set_in_part(id, &[field], value);
        }
    }

    pub fn edit_part(&mut self, id: &str, path: &[&str], edits: &[ValueEdit]) {
        if let Some(part) = self.part(id) {
            self.edit(&below(part, path), edits);
        }
    }

    /// Sets a field of a call's `toolMetadata.millrace`. Null removes the field.
    pub fn set_call_note(&mut self, id: &str, name: &str, value: &Value) {
        if let Some(note) = self.message.call_note(&id.into(), name) {
            self.message.patches.set_or_remove(note, filled(value));
        }
    }

    /// Puts a call back to before its prompt or its result.
    pub fn reopen_call(&mut self, id: &str, is_streaming: bool) -> Option<()> {
        let id = id.into();
        let index = self.message.find(&id)?;
        self.message.parts[index].kind = Kind::tool(Approval::None);
        let mut part = ToolPart::find(&mut self.message, &id)?;
        part.enter(if is_streaming { "input-streaming" } else { "input-available" });
        part.remove("approval");
        part.remove("rawInput");
        Some(())
    }

    /// A command that wrote nothing still gets a terminal.
    pub fn end_shell(&mut self, id: &str, exit_code: &Value) {
        self.shells.exit(&id.into(), exit_code, &mut self.message);
    }

    pub fn set_subagent_model(&mut self, id: &str, model: &Value) {
        self.subagents.set_model(&id.into(), model, &mut self.message);
    }

    fn part(&self, id: &str) -> Option<Address> {
        Some(self.message.part(self.message.find(&id.into())?))
    }
}

/// Other messages, and fields of the chat's state.
impl Reducer {
    pub fn add_message(&mut self, message: &Value) {
        self.message.patches.set(Address::message(&message["id"].text().into()), message);
    }

    pub fn set_message_parts(&mut self, id: &str, parts: &Value) {
        self.message.patches.set(Address::message(&id.into()).key("parts"), parts);
    }

    /// Keeps the latest notices, behind one that says that others were dropped.
    /// `count` is how many are on show.
    pub fn add_notice(&mut self, count: &mut usize, level: &str, text: &str) {
        let list = Address::state("notices");
        let patches = &mut self.message.patches;
        if *count >= MAX_NOTICES {
            *count -= 1;
            patches.remove(list.index(0));
            let cut = object! { "text": "Earlier notices were cut.", "level": "info" };
            patches.set(list.index(0), &cut);
        }
        patches.set(list.index(*count), &object! { "text": text, "level": level });
        *count += 1;
    }

    /// Patches only what differs from `old`, so that the rest keeps its identity.
    pub fn set_state(&mut self, field: &str, old: &Value, new: &Value) {
        self.set_differences(Address::state(field), old, new);
    }

    pub fn remove_state(&mut self, field: &str) {
        self.message.patches.remove(Address::state(field));
    }

    pub fn edit_state(&mut self, field: &str, edits: &[ValueEdit]) {
        self.edit(&Address::state(field), edits);
    }

    fn edit(&mut self, root: &Address, edits: &[ValueEdit]) {
        for ValueEdit { op, path, value } in edits {
            self.message.patches.push(*op, root.join(path), Some(Json::of(value)));
        }
    }

    fn set_differences(&mut self, at: Address, old: &Value, new: &Value) {
        match (old, new) {
            (Value::Object(old), Value::Object(new)) if !old.is_empty() => {
                for name in old.keys().filter(|name| !new.contains_key(name.as_str())) {
                    self.message.patches.remove(at.key(name));
                }
                for (name, value) in new {
                    let before = old.get(name.as_str());
                    if before != Some(value) {
                        self.set_differences(at.key(name), before.unwrap_or(&Value::Null), value);
                    }
                }
            }
            (Value::Array(old), Value::Array(new)) if old.len() <= new.len() && !old.is_empty() => {
                for (index, value) in new.iter().enumerate() {
                    let before = old.get(index);
                    if before != Some(value) {
                        let before = before.unwrap_or(&Value::Null);
                        self.set_differences(at.index(index), before, value);
                    }
                }
            }
            _ => self.message.patches.set(at, new),
        }
    }
}

fn below(root: Address, path: &[&str]) -> Address {
    path.iter().fold(root, |address, key| address.key(key))
}

fn filled(value: &Value) -> Option<&Value> {
    Some(value).filter(|value| !value.is_null())
}
