//! The `data-output` part, which holds `{state, value}`.

use super::Reducer;
use super::open_message::Kind;
use crate::json::Json;
use crate::message::Id;

impl Reducer {
    pub(super) fn output_delta(&mut self, id: &Id, text: &str) {
        let index = self.message.find(id).unwrap_or_else(|| {
            let index = self.message.add(Some(id), Kind::output(), &output_part("streaming"));
            self.mark_unchecked(index);
            index
        });
        self.message.extend(index, text);
    }

    /// Reads the value anew from the finished text, which a guardrail may have rewritten.
    pub(super) fn restate_output(&mut self, id: &Id, text: &str) {
        let Some(index) = self.message.find(id).filter(|_| self.is_guarded_step) else { return };
        let part = &mut self.message.parts[index];
        if let Kind::Output { .. } = part.kind {
            part.kind = Kind::output();
            part.unread = String::new();
            self.message.patches.set(self.message.part(index), &output_part("streaming"));
            self.message.extend(index, text);
        }
    }

    pub(super) fn output_pending(&mut self) {
        self.replace_unfinished("pending");
    }

    pub(super) fn output_done(&mut self, output: &Json) {
        let index = self.replace_unfinished("complete");
        self.message.parts[index].kind = Kind::Other;
        self.message.patches.set(self.message.part(index).key("data").key("value"), output);
    }

    /// The step went on to call tools, so what it wrote was not the answer.
    pub(super) fn output_was_text(&mut self) {
        for index in self.unfinished_outputs() {
            let part = &mut self.message.parts[index];
            if let Kind::Output { as_text: Some(text), .. } = &part.kind {
                let text = text.clone();
                part.kind = Kind::Other;
                part.unread = String::new();
                self.message.patches.set(self.message.part(index), &text);
            }
        }
    }

    /// Leaves nothing spinning when the run ends without its output.
    pub(super) fn output_failed(&mut self) {
        for index in self.unfinished_outputs() {
            let part = self.message.part(index);
            self.message.patches.set(part.key("data").key("state"), "error");
            self.message.patches.remove(part.key("unchecked"));
        }
    }

    fn replace_unfinished(&mut self, state: &str) -> usize {
        for index in self.unfinished_outputs().into_iter().rev() {
            self.message.remove(index);
        }
        self.message.add(None, Kind::output(), &output_part(state))
    }

    fn unfinished_outputs(&self) -> Vec<usize> {
        let parts = &self.message.parts;
        (0..parts.len()).filter(|&index| matches!(parts[index].kind, Kind::Output { .. })).collect()
    }
}

fn output_part(state: &str) -> Json {
    Json::of(&object! { "type": "data-output", "data": object! { "state": state } })
}
