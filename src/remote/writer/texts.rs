//! Text and reasoning, from backends that may repeat what they have said.

use serde_json::Value;

use super::{TEXT, Writer};
use crate::event::Event;
use crate::message::Id;

impl Writer {
    /// Adds a delta, beginning its part if need be. After `rewind`, only what is new gets through.
    pub fn write(&mut self, kind: &str, id: &str, mut delta: &str) {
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
                (known.cursor, known.is_open) = (known.text.len(), true);
                let whole = Value::from(known.text.as_str());
                self.reducer.flush();
                return self.set_field(id, "text", &whole);
            };
            delta = rest;
            self.begin_step();
            let step = self.run.step.unwrap_or(0);
            if let Some(known) = self.run.find_text(id).filter(|known| known.step == 0) {
                known.step = step;
            }
        }
        self.begin_step();
        let (part_id, text) = (id.into(), delta.to_owned());
        self.apply(&match kind {
            TEXT => Event::TextDelta { part_id, text },
            _ => Event::ReasoningDelta { part_id, text },
        });
        if self.wants_events && !delta.is_empty() {
            self.tell(object! { "type": format!("{kind}.delta"), "partId": id, "text": delta });
        }
    }

    /// The backend is about to send this part again from its start.
    pub fn rewind(&mut self, id: &str) {
        if let Some(known) = self.run.find_text(id) {
            (known.cursor, known.is_correctable) = (0, true);
        }
    }

    /// The part's start has come again, before either a repeat of it or more of it.
    pub fn restart(&mut self, id: &str) {
        if let Some(known) = self.run.find_text(id).filter(|text| text.cursor == text.text.len()) {
            (known.cursor, known.is_correctable) = (0, false);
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
        if let Some(text) = self.run.find_text(id).filter(|text| text.is_open) {
            let done = object! {
                "type": format!("{}.done", text.kind),
                "partId": id,
                "text": text.text.as_str(),
                "providerMetadata": text.metadata.clone(),
            };
            self.emit(done);
        }
    }

    pub fn end_texts(&mut self) {
        for id in self.open_texts(|_| true) {
            self.end_text(&id);
        }
    }

    pub fn set_text_metadata(&mut self, id: &str, metadata: &Value) {
        if let (Some(text), true) = (self.run.find_text(id), metadata.is_object()) {
            text.metadata = metadata.clone();
            self.set_field(id, "providerMetadata", metadata);
        }
    }

    /// Sets a field of a part, unless `value` is null.
    pub fn set_field(&mut self, id: &str, field: &str, value: &Value) {
        if let (Some(part), false) = (self.reducer.part(id), value.is_null()) {
            self.set(part.key(field), value);
        }
    }

    /// Takes parts back, telling listeners by an event of this type.
    pub fn withdraw(&mut self, kind: &str, ids: &[Id]) {
        let ids = Value::Array(ids.iter().map(|id| Value::from(&**id)).collect());
        let step = (kind == "step.reset").then(|| self.run.step.unwrap_or(1));
        self.emit(object! { "type": kind, "step": step, "partIds": ids });
    }

    /// Text that a guardrail has yet to pass does not outlive its run.
    pub(super) fn withdraw_unchecked(&mut self) {
        let ids = self.open_texts(|kind| kind == TEXT);
        if self.run.is_guarded && !ids.is_empty() {
            self.withdraw("step.reset", &ids);
        }
    }

    fn open_texts(&self, is_wanted: fn(&str) -> bool) -> Vec<Id> {
        let open = self.run.texts.iter().filter(|text| text.is_open && is_wanted(text.kind));
        open.map(|text| text.id.clone()).collect()
    }
}
