//! The JSON of a request. It can be taken in pieces, since a call into wasm cannot be interrupted.

use std::{mem, vec};

use serde_json::Value;

use crate::json::{self, Json};

#[derive(Debug, Default)]
pub struct Body {
    /// The field that holds the messages.
    pub field: &'static str,
    /// Their list, in which a null stands for the next of `written`. One with a file is never null.
    pub messages: Value,
    written: vec::IntoIter<Json>,
    taken_messages: usize,
    /// The text before the messages and after them, until it is taken.
    start: String,
    end: String,
}

impl Body {
    pub(super) fn new(mut value: Value, field: &'static str, written: Vec<Json>) -> Self {
        let mut body = Self { field, written: written.into_iter(), ..Self::default() };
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

    /// The next `bytes` or more of the JSON, unless it ends before. Empty once all has been taken.
    pub fn take(&mut self, bytes: usize) -> String {
        let mut text = mem::take(&mut self.start);
        while text.len() < bytes {
            let Some(message) = self.messages.get_mut(self.taken_messages) else {
                text.push_str(&mem::take(&mut self.end));
                break;
            };
            if self.taken_messages > 0 {
                text.push(',');
            }
            self.taken_messages += 1;
            if message.is_null()
                && let Some(written) = self.written.next()
            {
                text.push_str(written.text());
            } else {
                json::append(&message.take(), &mut text);
            }
        }
        text
    }
}
