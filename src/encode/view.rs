//! What the client has of the reply, and what it must be sent to catch up.

use std::mem;

use serde_json::Value;

use super::wire::{CallMove, CallStage, Records, Wire, Withdrawal, is_call, is_text};
use crate::json::ValueExt;

/// The client has text that is no longer in the reply, and its protocol cannot take that back.
pub struct OutOfStep;

#[derive(Default)]
pub struct ClientView {
    /// One for each of the reply's first parts.
    parts: Vec<ShownPart>,
    /// No part before this one has changed since it was sent.
    first_changed: Option<usize>,
    /// The first part that the client has, and should not have as it is.
    first_wrong: Option<usize>,
    has_lost_marker: bool,
    /// Parts from here on belong to a cut step, which the run is about to replace.
    first_held: Option<usize>,
    is_final: bool,
    /// What is withdrawn next comes back in another form, so it does no harm if it stays.
    pub is_withdrawal_cosmetic: bool,
    /// The app's fields of the metadata that have changed.
    pub changed_metadata: Vec<String>,
}

struct ShownPart {
    kind: Shown,
    has_changed: bool,
}

enum Shown {
    Marker,
    Text {
        length: usize,
        is_open: bool,
    },
    Call {
        stage: CallStage,
        streamed: String,
    },
    Whole,
    /// The client has no place for it.
    Omitted,
}

impl ClientView {
    /// For a client that has this message.
    pub fn of(message: &Value) -> Self {
        let shown = message["parts"].items().iter().map(|part| match part["type"].text() {
            "step-start" => Shown::Marker,
            _ if is_text(part) => Shown::Text { length: part["text"].text().len(), is_open: false },
            _ if is_call(part) => {
                Shown::Call { stage: stage_in_client(part), streamed: String::new() }
            }
            _ => Shown::Whole,
        });
        let parts = shown.map(|kind| ShownPart { kind, has_changed: false }).collect();
        Self { parts, ..Self::default() }
    }

    pub fn part_changed(&mut self, index: usize) {
        if let Some(part) = self.parts.get_mut(index) {
            part.has_changed = true;
            lower(&mut self.first_changed, index);
        }
    }

    pub fn part_replaced(&mut self, index: usize, old: &Value, new: &Value) {
        if index < self.parts.len() && !grows_into(old, new) {
            lower(&mut self.first_wrong, index);
        }
        self.part_changed(index);
    }

    pub fn part_removed(&mut self, index: usize) {
        self.first_held = None;
        if index >= self.parts.len() {
            return;
        }
        self.first_changed = self.first_changed.map(|first| first.min(index));
        let removed = self.parts.remove(index).kind;
        self.has_lost_marker |= matches!(removed, Shown::Marker);
        if !matches!(removed, Shown::Omitted) {
            lower(&mut self.first_wrong, index);
        }
    }

    pub fn part_added(&mut self) {
        self.first_held = None;
    }

    /// The reply is now `new`, from a checkpoint. The client keeps what the two begin with alike.
    pub fn compare(&mut self, old: &[Value], new: &[Value], wire: &dyn Wire) {
        let mut shown = mem::take(&mut self.parts).into_iter().zip(old).peekable();
        for part in new {
            let Some((next, before)) = shown.peek() else { break };
            let is_closed = matches!(next.kind, Shown::Text { is_open: false, .. });
            if grows_into(before, part) && !(is_closed && before["text"] != part["text"]) {
                let has_changed = *before != part;
                self.parts.extend(shown.next().map(|(kept, _)| ShownPart { has_changed, ..kept }));
            } else if !wire.can_show(part) {
                self.parts.push(ShownPart { kind: Shown::Omitted, has_changed: false });
            } else {
                break;
            }
        }
        self.first_changed = Some(0);
        for (left_over, _) in shown {
            self.has_lost_marker |= matches!(left_over.kind, Shown::Marker);
            lower(&mut self.first_wrong, self.parts.len());
        }
    }

    /// A client that joins after a takeover is not shown text only to lose it again.
    pub fn hold_cut_step(&mut self, message: &Value) {
        let is_cut = message["metadata"]["millrace"]["midStep"] == true;
        let marker = message["parts"].items().iter().rposition(|part| part["type"] == "step-start");
        self.first_held = marker.filter(|_| is_cut);
    }

    /// The reply will not change again, so no part need wait.
    pub fn release(&mut self) {
        self.is_final = true;
        lower(&mut self.first_changed, 0);
    }

    /// Counts a delta as sent. `false` if the client does not have that part open.
    pub fn extend(&mut self, index: usize, delta: &str) -> bool {
        match self.parts.get_mut(index).map(|part| &mut part.kind) {
            Some(Shown::Text { length, is_open: true }) => *length += delta.len(),
            Some(Shown::Call { stage: CallStage::Streaming, streamed }) => streamed.push_str(delta),
            _ => return false,
        }
        true
    }

    pub fn send(
        &mut self,
        reply: &Value,
        wire: &mut dyn Wire,
        out: &mut Records,
    ) -> Result<(), OutOfStep> {
        let parts = reply["parts"].items();
        if let Some(first) = self.first_wrong.take() {
            self.withdraw(first, reply, wire, out)?;
        }
        for index in self.first_changed.take().unwrap_or(usize::MAX)..self.parts.len() {
            let shown = &mut self.parts[index];
            let must_close = self.is_final && matches!(shown.kind, Shown::Text { .. });
            if mem::take(&mut shown.has_changed) || must_close {
                self.update(index, parts, false, wire, out);
            }
        }
        while self.is_ready(self.parts.len(), parts) {
            self.add(parts, wire, out);
        }
        for name in mem::take(&mut self.changed_metadata) {
            wire.metadata(&name, &reply["metadata"][&name], out);
        }
        Ok(())
    }

    fn withdraw(
        &mut self,
        first: usize,
        reply: &Value,
        wire: &mut dyn Wire,
        out: &mut Records,
    ) -> Result<(), OutOfStep> {
        let has_lost_marker = mem::take(&mut self.has_lost_marker);
        let marker = self.parts.iter().rposition(|part| matches!(part.kind, Shown::Marker));
        let step_start = marker.map_or(0, |index| index + 1);
        let first_open = self.parts.iter().position(|part| match part.kind {
            Shown::Text { is_open, .. } => is_open,
            Shown::Call { stage, .. } => !stage.has_cleared_input(),
            _ => false,
        });
        let withdrawal = Withdrawal {
            reply,
            first: first_open.map_or(first, |open| open.min(first)),
            step_start: if has_lost_marker { step_start.max(first) } else { step_start },
            has_lost_marker,
        };
        let is_cosmetic = mem::take(&mut self.is_withdrawal_cosmetic);
        match wire.withdraw(&withdrawal, out) {
            Some(kept) => self.parts.truncate(kept),
            None if is_cosmetic => {}
            None => return Err(OutOfStep),
        }
        Ok(())
    }

    /// A part waits while it may still change in a way that no protocol can send.
    fn is_ready(&self, index: usize, parts: &[Value]) -> bool {
        let Some(part) = parts.get(index) else { return false };
        match part["type"].text() {
            _ if self.is_final => true,
            _ if self.first_held.is_some_and(|first| index >= first) => false,
            "step-start" => self.is_ready(index + 1, parts),
            "data-output" => !matches!(part["data"]["state"].text(), "pending" | "streaming"),
            _ => true,
        }
    }

    fn add(&mut self, parts: &[Value], wire: &mut dyn Wire, out: &mut Records) {
        let index = self.parts.len();
        let part = &parts[index];
        let kind = if part["type"] == "step-start" {
            wire.start_step(index, out);
            Shown::Marker
        } else if is_text(part) {
            wire.start_part(index, parts, out);
            Shown::Text { length: 0, is_open: true }
        } else if is_call(part) {
            wire.start_part(index, parts, out);
            Shown::Call { stage: CallStage::Streaming, streamed: String::new() }
        } else if wire.can_show(part) {
            wire.put_part(index, part, out);
            Shown::Whole
        } else {
            Shown::Omitted
        };
        let is_streamed = matches!(kind, Shown::Text { .. } | Shown::Call { .. });
        self.parts.push(ShownPart { kind, has_changed: false });
        if is_streamed {
            self.update(index, parts, true, wire, out);
        }
    }

    fn update(
        &mut self,
        index: usize,
        parts: &[Value],
        is_replay: bool,
        wire: &mut dyn Wire,
        out: &mut Records,
    ) {
        let part = &parts[index];
        match &mut self.parts[index].kind {
            Shown::Text { length, is_open } if *is_open => {
                let text = part["text"].text();
                if let Some(rest) = text.get(*length..).filter(|rest| !rest.is_empty()) {
                    out.delta(&wire.delta_start(index, part), rest);
                }
                *length = text.len();
                *is_open = part["state"] == "streaming" && !self.is_final;
                if !*is_open {
                    wire.end_text(index, part, out);
                }
            }
            Shown::Call { stage, streamed } => {
                let to = CallStage::of(part);
                let from = mem::replace(stage, to);
                wire.move_call(&CallMove { index, parts, from, to, streamed, is_replay }, out);
            }
            Shown::Whole if part["type"].text().starts_with("data-") && part["id"].is_string() => {
                wire.put_part(index, part, out);
            }
            _ => {}
        }
    }
}

/// A client's copy of a call has none of our notes. If it has the input, it was told of the call.
fn stage_in_client(call: &Value) -> CallStage {
    match CallStage::of(call) {
        CallStage::Unchecked => CallStage::NeedsOutput,
        stage => stage,
    }
}

/// Whether `new` is the same part as `old`, or a later state of it.
fn grows_into(old: &Value, new: &Value) -> bool {
    let is_same = old["type"] == new["type"] && old["toolCallId"] == new["toolCallId"];
    is_same && new["text"].text().starts_with(old["text"].text())
}

fn lower(first: &mut Option<usize>, index: usize) {
    *first = Some(first.map_or(index, |known| known.min(index)));
}
