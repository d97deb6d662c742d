//! Shared rules for laying out turns in a request.

use serde_json::Value;

use super::history::is_blank;
use super::{AssistantItem, Entry, Facts, NO_MEMO, Prompt, Turn, UserItem};
use crate::json::ValueExt;
use crate::seen::Seen;

/// Stands in for a user turn that a provider requires and the history lacks.
pub const FILLER: &str = "Continue.";
/// Google's stand-in for the signature of a call that another model made.
pub const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

/// Turns that alternate, beginning with the user's, none of them empty.
pub struct Transcript {
    /// The user's are at even places.
    pub turns: Vec<Vec<Value>>,
    text_block: fn(&str) -> Value,
}

impl Transcript {
    pub fn new(text_block: fn(&str) -> Value) -> Self {
        Self { turns: Vec::new(), text_block }
    }

    pub fn add_user(&mut self, blocks: Vec<Value>) {
        self.add(true, blocks);
    }

    pub fn add_assistant(&mut self, blocks: Vec<Value>) {
        if self.turns.is_empty() && !blocks.is_empty() {
            self.end_with_user();
        }
        self.add(false, blocks);
    }

    pub fn ends_with_user(&self) -> bool {
        self.turns.len() % 2 == 1
    }

    pub fn end_with_user(&mut self) {
        if !self.ends_with_user() {
            self.turns.push(vec![(self.text_block)(FILLER)]);
        }
    }

    /// `{role, <field>: blocks}` for each turn.
    // Inlined, so that it is in the parts of its dialects and not in the primary module.
    #[inline(always)]
    pub fn into_messages(self, assistant_role: &str, field: &str) -> Vec<Value> {
        let mut messages = Vec::new();
        for blocks in self.turns {
            let role = if messages.len() % 2 == 0 { "user" } else { assistant_role };
            let mut message = object! { "role": role };
            message.put(field, blocks.into());
            messages.push(message);
        }
        messages
    }

    fn add(&mut self, is_user: bool, mut blocks: Vec<Value>) {
        let continues = self.ends_with_user() == is_user;
        match self.turns.last_mut() {
            _ if blocks.is_empty() => {}
            Some(last) if continues => last.append(&mut blocks),
            _ => self.turns.push(blocks),
        }
    }
}

impl Prompt<'_> {
    /// The index of the first entry after the user last spoke: the model is still in that turn.
    pub(super) fn open_turn(&self) -> usize {
        self.entries.iter().rposition(Entry::is_speech).map_or(0, |at| at + 1)
    }

    pub fn has_results(&self) -> bool {
        self.entries.iter().any(|entry| match &entry.turn {
            Turn::User(items) => items.iter().any(|item| matches!(item, UserItem::Result { .. })),
            Turn::Assistant(_) => false,
        })
    }

    /// Keeps those of the model's items that `keep` passes. It is also told whether the item's turn is
    /// being continued, so that a provider can still finish its own calls.
    pub(super) fn retain_said(
        &mut self,
        keep: &mut dyn FnMut(&mut AssistantItem<'_>, bool, &mut Facts) -> bool,
    ) {
        let open_turn = self.open_turn();
        for (index, entry) in self.entries.iter_mut().enumerate() {
            if let Turn::Assistant(items) = &mut entry.turn {
                self.facts.at = entry.at;
                items.retain_mut(|item| keep(item, index >= open_turn, &mut self.facts));
            }
        }
    }

    /// Takes out each of a provider's own calls whose turn has ended without its result. The two
    /// functions read the call's id from its memo and from that of an opaque item.
    // Inlined, so that it is in the parts of its dialects and not in the primary module.
    #[inline(always)]
    pub(super) fn drop_unanswered_calls(
        &mut self,
        id_in_call: impl Fn(&Value) -> &str,
        id_in_result: impl Fn(&Value) -> &str,
    ) {
        let open_turn = self.open_turn();
        let mut answered = Seen::default();
        for entry in self.entries[..open_turn].iter_mut().rev() {
            if entry.is_speech() {
                answered = Seen::default();
            }
            let Turn::Assistant(items) = &mut entry.turn else { continue };
            for item in items.iter() {
                if let AssistantItem::Opaque { memo } = item {
                    answered.add(id_in_result(memo));
                }
            }
            items.retain(|item| match item {
                AssistantItem::ProviderCall { memo, .. } => answered.has(id_in_call(memo)),
                _ => true,
            });
        }
    }

    /// For a model that takes no tools. It would refuse earlier calls, or never see their results.
    #[inline(never)]
    pub(super) fn tell_calls_as_text(&mut self) {
        for entry in &mut self.entries {
            match &mut entry.turn {
                Turn::Assistant(items) => {
                    for item in items {
                        if let AssistantItem::Call { name, input, .. } = item {
                            let text = format!("[Called {name} with {}]", input.to_json()).into();
                            *item = AssistantItem::Text { text, memo: NO_MEMO };
                        }
                    }
                }
                Turn::User(items) => {
                    let mut shown = Vec::new();
                    for item in items.iter_mut() {
                        if let UserItem::Result { name, text, files, is_error, .. } = item {
                            shown.append(files);
                            let text = labelled_result(visible_result(text), *is_error);
                            *item = UserItem::Text(format!("[Result of {name}]\n{text}").into());
                        }
                    }
                    for file in shown {
                        items.push(UserItem::File(file));
                    }
                }
            }
        }
    }
}

/// A result for a dialect that has no flag for errors.
pub fn labelled_result(text: &str, is_error: bool) -> String {
    let label = if is_error && !text.starts_with("Error") { "Error: " } else { "" };
    format!("{label}{text}")
}

/// A result for a dialect that refuses blank text.
pub fn visible_result(text: &str) -> &str {
    if is_blank(text) { "(no output)" } else { text }
}

/// `text`, unless there is none.
pub fn filled(text: &str) -> Option<&str> {
    (!is_blank(text)).then_some(text)
}
