//! The messages that requests are built from. They outlast a request, and may outlast a run, so
//! that the host gives only what has changed.

use std::mem;

use super::Run;
use crate::dialect::{Position, Written};
use crate::seen::Seen;
use crate::stored::{StoredMessage, StoredPart};

#[derive(Default)]
pub struct History {
    messages: Vec<StoredMessage>,
    /// Just past the message that was given last.
    end: usize,
    /// The first position that differs from the last request's, short of new messages.
    changed: Position,
    pub(super) written: Option<Box<Written>>,
    /// Whether the host keeps the next request's passages. That pays only if another follows it.
    pub keeps_written: bool,
    /// Between two runs, the ids that the conversation's calls have taken.
    call_ids: Seen,
}

impl Run {
    /// For the next run of the conversation, once this one has ended.
    pub fn take_history(&mut self) -> History {
        self.history.call_ids = self.ids.take_calls();
        mem::take(&mut self.history)
    }

    /// With `has_all_calls`, every call of the last run's conversation is still there, and the
    /// config need name only the others. An entry point of the wasm part `written`.
    #[inline(never)]
    pub fn set_history(&mut self, history: History, has_all_calls: bool) {
        self.history = history;
        if has_all_calls {
            self.ids.inherit(mem::take(&mut self.history.call_ids));
        }
    }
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
            let is_same = held.id == message.id && held.role == message.role;
            let kept_parts = if is_same { message.kept_parts } else { 0 };
            let is_cut = !is_same || kept_parts < held.parts.len();
            held.parts.truncate(message.kept_parts);
            let added = mem::replace(&mut message.parts, mem::take(&mut held.parts));
            *held = message;
            if is_cut {
                self.note_change(kept_parts);
            }
            self.add_parts(added);
        }
    }

    /// Adds to the message that was given last.
    pub(super) fn add_parts(&mut self, mut parts: Vec<StoredPart>) {
        if let Some(last) = self.messages[..self.end].last_mut().filter(|_| !parts.is_empty()) {
            let kept_parts = last.parts.len();
            last.parts.append(&mut parts);
            self.note_change(kept_parts);
        }
    }

    /// The message that was given last has changed, but for its first `kept_parts`.
    fn note_change(&mut self, kept_parts: usize) {
        let message = self.end - 1;
        let StoredMessage { role, parts, .. } = &self.messages[message];
        // Only the mark of a step keeps what is before it apart from what follows.
        let has_steps = parts.iter().take(kept_parts).any(|part| part.kind == "step-start");
        let part = if role == "assistant" && has_steps { kept_parts } else { 0 };
        self.changed = self.changed.min(Position { message, part });
    }

    /// The messages of the request, which end with the one that was given last, and what still
    /// holds of earlier requests. That is lost unless it is put back.
    pub(super) fn finish(
        &mut self,
        open_message: &str,
    ) -> (&[StoredMessage], Option<Box<Written>>) {
        let end = Position { message: mem::take(&mut self.end), part: 0 };
        self.messages.truncate(end.message);
        let changed = mem::replace(&mut self.changed, Position::UNSTORED).min(end);
        let earlier = self.written.take();
        let written = match self.keeps_written {
            true => Some(Written::after(earlier, &self.messages, open_message, changed)),
            false => None,
        };
        (&self.messages, written)
    }
}
