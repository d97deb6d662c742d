//! The JSON of a request, less the passages that the host holds. It can be taken in pieces, since a
//! call into wasm cannot be interrupted.

use std::mem;

use serde_json::Value;

use super::written::Layout;
use crate::json::{self, ValueExt};

/// With passages, it comes in sections: what goes before them, each new one, and the rest.
#[derive(Debug, Default)]
pub struct Body {
    /// The field that holds the messages.
    pub field: &'static str,
    pub messages: Value,
    pub layout: Layout,
    taken_messages: usize,
    taken_sections: usize,
    /// The text before the messages and after them, until it is taken.
    start: String,
    end: String,
}

impl Body {
    pub(super) fn new(mut value: Value, field: &'static str, layout: Layout) -> Self {
        let mut body = Self { field, layout, ..Self::default() };
        let mut text = String::from("{");
        for (index, (key, inner)) in value.as_object_mut().into_iter().flatten().enumerate() {
            text.push_str(if index == 0 { "" } else { "," });
            json::string::quote(key, &mut text);
            text.push(':');
            if key == field && inner.is_array() {
                text.push('[');
                body.start = mem::replace(&mut text, String::from("]"));
                body.messages = inner.take();
            } else {
                json::append(inner, &mut text);
            }
        }
        text.push('}');
        body.end = text;
        body
    }

    /// How many messages go before the passages, as a system message does.
    pub fn count_leading(&self) -> usize {
        self.messages.items().len() - self.layout.listed
    }

    /// The next `bytes` or more of a section, unless it ends before. Empty once after each section.
    pub fn take(&mut self, bytes: usize) -> String {
        let count = self.messages.items().len();
        let section_end = self.layout.ends.get(self.taken_sections);
        let section_end = section_end.map(|end| self.count_leading() + end);
        let mut text = mem::take(&mut self.start);
        while text.len() < bytes {
            if section_end == Some(self.taken_messages) {
                self.taken_sections += usize::from(text.is_empty());
                break;
            }
            let Some(message) = self.messages.get_mut(self.taken_messages) else {
                text.push_str(&mem::take(&mut self.end));
                break;
            };
            json::append(&message.take(), &mut text);
            self.taken_messages += 1;
            if self.taken_messages < count {
                text.push(',');
            }
        }
        text
    }
}
