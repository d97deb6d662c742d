//! Text and reasoning, from backends that may repeat what they have said.

use serde_json::Value;

use super::{TextKind, Writer};
use crate::event::Event;
use crate::json::Json;
use crate::message::{Id, ProviderMetadata};

impl Writer {
    /// Adds a delta, beginning its part if need be. After `rewind`, only what is new gets through.
    pub fn write(&mut self, kind: TextKind, id: &str, mut delta: &str) {
        if let Some(known) = self.run.find_text(id) {
            let ahead = known.text.get(known.cursor..).unwrap_or_default();
            if ahead.starts_with(delta) {
                known.cursor += delta.len();
                return;
            }
            let Some(rest) = delta.strip_prefix(ahead) else {
                if !known.is_correctable {
                    // What looked like a repeat was the beginning of an addition.
                    let addition = known.text[..known.cursor].to_owned() + delta;
                    known.cursor = known.text.len();
                    return self.write(kind, id, &addition);
                }
                known.text.truncate(known.cursor);
                known.text.push_str(delta);
                known.cursor = known.text.len();
                known.is_open = true;
                let whole = Value::from(known.text.as_str());
                return self.reducer().set_field(id, "text", &whole);
            };
            delta = rest;
            self.begin_step();
            let step = self.run.step.unwrap_or(0);
            if let Some(known) = self.run.find_text(id).filter(|known| known.step == 0) {
                known.step = step;
            }
        }
        self.begin_step();
        let part_id = id.into();
        let text = delta.to_owned();
        let event = match kind {
            TextKind::Text => Event::TextDelta { part_id, text },
            TextKind::Reasoning => Event::ReasoningDelta { part_id, text },
        };
        if delta.is_empty() { self.apply(&event) } else { self.emit(event) }
    }

    /// The backend is about to send this part again from its start.
    pub fn rewind(&mut self, id: &str) {
        if let Some(known) = self.run.find_text(id) {
            known.cursor = 0;
            known.is_correctable = true;
        }
    }

    /// The part's start has come again, before either a repeat of it or more of it.
    pub fn restart(&mut self, id: &str) {
        if let Some(known) = self.run.find_text(id).filter(|text| text.cursor == text.text.len()) {
            known.cursor = 0;
            known.is_correctable = false;
        }
    }

    /// Drops what the backend has not repeated since `rewind`.
    pub fn cut_at_cursor(&mut self, id: &str) {
        if let Some(known) = self.run.find_text(id).filter(|text| text.cursor < text.text.len()) {
            known.text.truncate(known.cursor);
            known.is_open = true;
        }
    }

    pub fn end_text(&mut self, id: &str) {
        let Some(open) = self.run.find_text(id).filter(|text| text.is_open) else { return };
        let part_id = open.id.clone();
        let text = open.text.clone();
        let kind = open.kind;
        let provider_metadata =
            open.metadata.is_object().then(|| ProviderMetadata(Json::of(&open.metadata)));
        self.emit(match kind {
            TextKind::Text => Event::TextDone { part_id, text, provider_metadata },
            TextKind::Reasoning => Event::ReasoningDone { part_id, text, provider_metadata },
        });
    }

    pub fn end_texts(&mut self) {
        for id in self.open_texts() {
            self.end_text(&id);
        }
    }

    pub fn set_text_metadata(&mut self, id: &str, metadata: &Value) {
        if let (Some(text), true) = (self.run.find_text(id), metadata.is_object()) {
            text.metadata = metadata.clone();
            self.reducer().set_field(id, "providerMetadata", metadata);
        }
    }

    /// Takes parts back.
    pub fn withdraw(&mut self, part_ids: Vec<Id>) {
        self.emit(Event::StepReset { step: self.run.step.unwrap_or(1), part_ids });
    }

    /// Text that a guardrail has yet to pass does not outlive its run.
    pub(super) fn withdraw_unchecked(&mut self) {
        let ids = self.open_texts();
        if self.run.is_guarded && !ids.is_empty() {
            self.withdraw(ids);
        }
    }

    fn open_texts(&self) -> Vec<Id> {
        let open = self.run.texts.iter().filter(|text| text.is_open);
        open.map(|text| text.id.clone()).collect()
    }
}
