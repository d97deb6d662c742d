//! Mastra's messages as the parts of one reply, whether they come whole or as deltas.

use serde_json::Value;

use super::fields::message_of;
use crate::event::Event;
use crate::json::ValueExt;
use crate::remote::history;
use crate::remote::writer::{TextKind, Writer};
use crate::seen::Seen;

/// What is known of the server's messages that make up the reply on show.
#[derive(Default)]
pub struct MastraReply {
    pub message_id: String,
    slots: Vec<Slot>,
    /// The part that was last set whole.
    rewound: Option<String>,
    known_messages: Seen,
    known_sources: Seen,
    /// The calls that have waited for a person.
    pub(super) prompts: Vec<(String, PromptKind)>,
    pub(super) children: Vec<Child>,
    serial: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PromptKind {
    /// The server's run waits for it.
    Approval,
    /// A question or a plan. The server's run has ended, and the answer starts another.
    Suspension,
}

/// A sub-agent, whose events give its texts and calls no ids.
pub(super) struct Child {
    pub parent: String,
    /// How much text it has sent.
    pub length: usize,
    /// The name of each of its calls, until that ends.
    pub calls: Vec<Option<String>>,
}

/// A text or reasoning part of one of the server's messages.
struct Slot {
    message: String,
    index: usize,
    kind: TextKind,
    /// Our part, once there is text to show.
    id: Option<String>,
    /// Its place among our texts, by which it is found again after a pause.
    place: usize,
}

impl MastraReply {
    pub fn begin(&mut self, out: &mut Writer) {
        self.message_id.clone_from(&out.run.message_id);
        self.rewound = None;
        for slot in self.slots.iter_mut().filter(|slot| slot.id.is_some()) {
            slot.id = out.run.texts.get(slot.place).map(|text| text.id.to_string());
        }
        for call in &out.run.calls {
            if call.is_suspended() {
                self.prompts.push((call.id.to_string(), PromptKind::Suspension));
            } else if call.approval().is_object() {
                self.prompts.push((call.id.to_string(), PromptKind::Approval));
            }
        }
    }

    pub fn knows(&self, message_id: &str) -> bool {
        self.known_messages.has(message_id)
    }

    /// Takes a whole message, of which any amount may be on show.
    pub fn upsert(&mut self, message: &Value, out: &mut Writer) {
        let id = message["id"].text();
        self.known_messages.add(id);
        for (index, part) in parts_of(message).iter().enumerate() {
            self.set_part(id, index, part, out);
        }
    }

    /// Takes the stored messages of the reply. They have other ids and places than the live ones,
    /// so their texts are matched in order.
    pub fn replay(&mut self, messages: &[Value], out: &mut Writer) {
        let known_sources = std::mem::take(&mut self.known_sources);
        let mut stored = Self { serial: self.serial, known_sources, ..Self::default() };
        for message in messages.iter().filter(|message| message["role"] == "assistant") {
            stored.upsert(message, out);
        }
        self.serial = stored.serial;
        self.known_sources = stored.known_sources;
        // The live stream goes on where it left off, or begins again with a snapshot.
        self.slots.retain(|slot| slot.id.is_some());
    }

    pub fn update(&mut self, message: &str, change: &Value, out: &mut Writer) {
        let index = change["index"].as_u64().map(|index| index as usize);
        let kind = match change["type"].text() {
            "part" => return self.set_part(message, index.unwrap_or(0), &change["part"], out),
            "text-delta" => TextKind::Text,
            "reasoning-delta" => TextKind::Reasoning,
            _ => return,
        };
        // In a replay, the server's last part is not ours.
        let behind = self.rewound.as_deref().and_then(|id| out.run.find_text(id));
        if let Some(text) = behind.filter(|text| text.kind == kind && text.cursor < text.text.len())
        {
            let id = text.id.clone();
            return out.write(kind, &id, change["delta"].text());
        }
        let at = self.slot(message, index, kind);
        self.write(at, change["delta"].text(), out);
    }

    fn set_part(&mut self, message: &str, index: usize, part: &Value, out: &mut Writer) {
        let (kind, text) = match part["type"].text() {
            "text" => (TextKind::Text, part["text"].text()),
            "reasoning" => (TextKind::Reasoning, part["reasoning"].or(&part["text"]).text()),
            "tool-invocation" => return self.invocation(&part["toolInvocation"], out),
            "source" | "source-url" | "source-document" => {
                return self.source(part["source"].or(part), out);
            }
            "file" => {
                if let Some(file) = history::part(part) {
                    out.reducer().put_part(&format!("{message}-{index}"), &file);
                }
                return;
            }
            _ => return,
        };
        let at = self.slot(message, Some(index), kind);
        if self.slots[at].id.is_none() && !text.is_empty() {
            self.claim(at, text, out);
        }
        self.rewound.clone_from(&self.slots[at].id);
        if let Some(id) = &self.rewound {
            out.rewind(id);
        }
        self.write(at, text, out);
    }

    fn source(&mut self, source: &Value, out: &mut Writer) {
        let field = |name: &str| source[name].filled().map(str::to_owned);
        let Some(id) = source["id"].or(&source["sourceId"]).or(&source["url"]).filled() else {
            return;
        };
        if self.known_sources.add(id) {
            let url = field("url");
            let title = field("title");
            let filename = field("filename");
            let media_type = field("mediaType");
            out.emit(Event::Source { part_id: id.into(), url, title, filename, media_type });
        }
    }

    /// Without an `index`, the message's last part of that kind.
    fn slot(&mut self, message: &str, index: Option<usize>, kind: TextKind) -> usize {
        let found = self.slots.iter().rposition(|slot| {
            slot.message == message
                && slot.kind == kind
                && index.is_none_or(|index| index == slot.index)
        });
        found.unwrap_or_else(|| {
            let message = message.to_owned();
            let index = index.unwrap_or(usize::MAX);
            self.slots.push(Slot { message, index, kind, id: None, place: 0 });
            self.slots.len() - 1
        })
    }

    /// Pairs a slot with a text that is on show from another source, if the two agree.
    fn claim(&mut self, at: usize, text: &str, out: &Writer) {
        let claimed = self.slots.iter().filter(|slot| slot.id.is_some());
        let start = claimed.map(|slot| slot.place + 1).max().unwrap_or(0);
        let slot = &mut self.slots[at];
        let found = out.run.texts.iter().enumerate().skip(start).find(|(_, shown)| {
            shown.kind == slot.kind
                && (text.starts_with(&shown.text) || shown.text.starts_with(text))
        });
        if let Some((place, shown)) = found {
            slot.id = Some(shown.id.to_string());
            slot.place = place;
        }
    }

    fn write(&mut self, at: usize, text: &str, out: &mut Writer) {
        let slot = &mut self.slots[at];
        if text.is_empty() {
            return;
        }
        if slot.id.is_none() {
            out.end_texts();
            self.serial += 1;
            slot.id = Some(format!("part-{}", self.serial));
            slot.place = out.run.texts.len();
        }
        out.write(slot.kind, slot.id.as_deref().unwrap_or_default(), text);
    }
}

/// The kit's history has its parts at the top.
fn parts_of(message: &Value) -> &[Value] {
    message["content"]["parts"].or(&message["parts"]).items()
}

/// What a stored message says that its run failed with. 1.52 has it in the metadata, and later
/// servers in a part.
pub fn stored_error(message: &Value) -> Option<&str> {
    let notes = &message["content"]["metadata"];
    let is_content =
        |part: &&Value| matches!(part["type"].text(), "text" | "tool-invocation" | "error");
    match parts_of(message).iter().rfind(is_content) {
        Some(part) if part["type"] == "error" => {
            Some(message_of(&part["error"]).unwrap_or_default())
        }
        _ => (notes["stopReason"] == "error").then(|| notes["errorMessage"].text()),
    }
}

/// The user's turn in a message. Other signals are context for the model.
pub fn prompt(message: &Value) -> Option<Value> {
    let content = &message["content"];
    if let Some(echo) = parts_of(message).iter().find(|part| part["type"] == "data-user-message") {
        return Some(history::message(&message["id"], "user", &echo["data"]["contents"]));
    }
    let signal = content["metadata"]["signal"]["type"].text();
    let is_users = message["role"] == "user" || matches!(signal, "user" | "user-message");
    is_users
        .then(|| history::message(&message["id"], "user", content["parts"].or(&message["parts"])))
}

pub fn text_of(message: &Value) -> String {
    message["parts"].items().iter().map(|part| part["text"].text()).collect()
}
