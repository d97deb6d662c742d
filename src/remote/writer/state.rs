//! Changes beside the reply: other messages, notices, and fields of the chat's state.

use serde_json::Value;

use super::Writer;
use crate::display::Address;
use crate::json::ValueExt;

const MAX_NOTICES: usize = 100;

impl Writer {
    pub fn add_message(&mut self, message: &Value) {
        self.set(Address::message(&message["id"].text().into()), message);
    }

    /// Shows a user's message before the reply or, once that has begun, inside it.
    pub fn add_prompt(&mut self, message: &Value) {
        if self.reducer.address().is_none() {
            return self.add_message(message);
        }
        let (id, parts) = (message["id"].clone(), message["parts"].clone());
        self.emit(object! { "type": "input.steered", "id": id, "parts": parts });
    }

    /// Keeps the latest notices, behind one that says that others were dropped.
    pub fn notice(&mut self, level: &str, text: &str) {
        let (text, list) = (self.clean(text), Address::state("notices"));
        if self.notices >= MAX_NOTICES {
            self.notices -= 1;
            self.reducer.patches().remove(list.index(0));
            self.set(
                list.index(0),
                &object! { "text": "Earlier notices were cut.", "level": "info" },
            );
        }
        self.set(list.index(self.notices), &object! { "text": text.as_str(), "level": level });
        self.notices += 1;
        self.tell(object! { "type": "notice", "text": text, "level": level });
    }

    /// Patches only what differs, so that the rest keeps its identity.
    pub fn set_changes(&mut self, at: Address, old: &Value, new: &Value) {
        match (old, new) {
            (Value::Object(old), Value::Object(new)) if !old.is_empty() => {
                for name in old.keys().filter(|name| !new.contains_key(name.as_str())) {
                    self.reducer.patches().remove(at.key(name));
                }
                for (name, value) in new {
                    match old.get(name.as_str()) {
                        Some(before) if before == value => {}
                        before => {
                            self.set_changes(at.key(name), before.unwrap_or(&Value::Null), value)
                        }
                    }
                }
            }
            (Value::Array(old), Value::Array(new)) if old.len() <= new.len() && !old.is_empty() => {
                for (index, value) in
                    new.iter().enumerate().filter(|(index, value)| old.get(*index) != Some(value))
                {
                    self.set_changes(
                        at.index(index),
                        old.get(index).unwrap_or(&Value::Null),
                        value,
                    );
                }
            }
            _ => self.set(at, new),
        }
    }
}
