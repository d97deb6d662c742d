//! The messages that requests are built from. They outlast a request, and may outlast a run, so
//! that the host gives only what has changed.

use std::mem;

use crate::dialect::Written;
use crate::stored::{StoredMessage, StoredPart};

#[derive(Default)]
pub struct History {
    messages: Vec<StoredMessage>,
    /// Just past the message that was given last.
    end: usize,
    written: Written,
    /// Whether the next request uses and keeps `written`. That pays only if another follows it.
    pub keeps_written: bool,
}

impl History {
    /// Each message goes at its `index`, or else after the one before it.
    pub(super) fn put(&mut self, messages: Vec<StoredMessage>) {
        for mut message in messages {
            let index = message.index.unwrap_or(self.end).min(self.messages.len());
            self.end = index + 1;
            let Some(held) = self.messages.get_mut(index) else {
                self.messages.push(message);
                continue;
            };
            held.parts.truncate(message.kept_parts);
            held.parts.append(&mut message.parts);
            message.parts = mem::take(&mut held.parts);
            *held = message;
        }
    }

    /// Adds to the message that was given last.
    pub(super) fn add_parts(&mut self, mut parts: Vec<StoredPart>) {
        if let Some(last) = self.messages[..self.end].last_mut() {
            last.parts.append(&mut parts);
        }
    }

    /// The messages of the request, which end with the one that was given last, and what earlier
    /// requests wrote.
    pub(super) fn finish(&mut self) -> (&[StoredMessage], Option<&mut Written>) {
        self.messages.truncate(mem::take(&mut self.end));
        (&self.messages, self.keeps_written.then_some(&mut self.written))
    }
}
