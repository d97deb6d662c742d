//! Keeps the JSON of a request's messages, so that the next request writes only what is new.
//!
//! A prompt is cut into passages, each of which ends where the model has spoken and the user's side
//! goes on. No dialect merges messages across such a place, so a passage can be written by itself.
//! Its JSON is used again only if all that it was written from is equal, byte for byte. So nothing
//! that changes a prompt, such as an edit, compaction or a repair, needs to know of this.

use serde_json::Value;

use super::history::is_blank;
use super::{AssistantItem, Dialect, Entry, Turn, UserItem};
use crate::json::{self, Json};

/// How much one request adds to what is kept. That work cannot be interrupted, so a longer history
/// is taken in over several requests.
const MAX_ADDED_BYTES: usize = 2 << 20;
/// What keeping a message costs apart from its text, as the bytes that take as long.
const BYTES_PER_MESSAGE: usize = 400;

type Write<'w> = &'w dyn Fn(&[Entry<'_>], bool) -> Vec<Value>;

/// The passages of the last request, in their order.
#[derive(Default)]
pub struct Written(Vec<Passage>);

#[derive(Default)]
struct Passage {
    /// Empty if it was not kept.
    source: Source,
    messages: Vec<Json>,
}

/// Makes the list of messages for one request.
pub struct Lister<'a> {
    dialect: Dialect,
    kept: Option<&'a mut Written>,
    /// The JSON for each null in the list.
    pub written: Vec<Json>,
}

impl<'a> Lister<'a> {
    /// Without `kept`, the prompt is written as one passage.
    pub fn new(dialect: Dialect, kept: Option<&'a mut Written>) -> Self {
        Self { dialect, kept, written: Vec::new() }
    }

    /// `write` gives the messages of a passage, and is told whether that ends the prompt. Unless it
    /// does, or holds a file, they may depend only on its entries and on `style`. Those of the last
    /// passage include the last that is not the assistant's, and are never null in the list.
    pub fn list(&mut self, entries: &[Entry<'_>], style: &[u8], write: Write<'_>) -> Vec<Value> {
        match self.kept.take() {
            Some(Written(passages)) => self.list_by_passage(passages, entries, style, write),
            None => write(entries, true),
        }
    }

    /// The entry point of the wasm part `written`.
    #[inline(never)]
    fn list_by_passage(
        &mut self,
        passages: &mut Vec<Passage>,
        entries: &[Entry<'_>],
        style: &[u8],
        write: Write<'_>,
    ) -> Vec<Value> {
        let mut list = Vec::new();
        let mut source = Source::default();
        let mut allowance = MAX_ADDED_BYTES;
        let mut rest = entries;
        let mut count = 0;
        while let Some((entries, after)) = split_passage(rest) {
            rest = after;
            if count == passages.len() {
                passages.push(Passage::default());
            }
            let passage = &mut passages[count];
            count += 1;
            let can_be_kept = source.describe(self.dialect, style, entries).is_some();
            if !can_be_kept || !passage.source.is_same(&source) {
                *passage = Passage::default();
                let mut messages = write(entries, false);
                let cost = source.0.len() + messages.len() * BYTES_PER_MESSAGE;
                if !can_be_kept || cost > allowance {
                    list.append(&mut messages);
                    continue;
                }
                allowance -= cost;
                passage.source.0.clone_from(&source.0);
                for message in &messages {
                    passage.messages.push(Json::of(message));
                }
            }
            for message in &passage.messages {
                self.written.push(message.clone());
                list.push(Value::Null);
            }
        }
        passages.truncate(count);
        list.append(&mut write(rest, true));
        list
    }
}

/// The first passage and what follows it, unless there is only one.
fn split_passage<'e, 'a>(entries: &'e [Entry<'a>]) -> Option<(&'e [Entry<'a>], &'e [Entry<'a>])> {
    // A turn with neither may be left out of a request, and then its neighbours merge.
    let is_always_sent = |item: &AssistantItem<'_>| match item {
        AssistantItem::Text { text, .. } => !is_blank(text),
        _ => matches!(item, AssistantItem::Call { .. }),
    };
    let last = entries.windows(2).position(|pair| match (&pair[0].turn, &pair[1].turn) {
        (Turn::Assistant(items), Turn::User(_)) => items.iter().any(is_always_sent),
        _ => false,
    })?;
    entries.split_at_checked(last + 1)
}

/// All that a passage is written from, in a form that no other passage has.
#[derive(Default)]
struct Source(Vec<u8>);

impl Source {
    /// `None` for a passage with a file. Its messages stay values, in which its place can be found.
    ///
    /// The patterns name every field, so that a new one cannot be forgotten here.
    fn describe(&mut self, dialect: Dialect, style: &[u8], entries: &[Entry<'_>]) -> Option<()> {
        self.0.clear();
        self.add_bytes(dialect as u8, style);
        for entry in entries {
            match &entry.turn {
                Turn::User(items) => {
                    self.add_bytes(b'U', &[]);
                    for item in items {
                        self.add_user_item(item)?;
                    }
                }
                Turn::Assistant(items) => {
                    self.add_bytes(b'A', &[]);
                    for item in items {
                        self.add_assistant_item(item)?;
                    }
                }
            }
        }
        Some(())
    }

    fn add_user_item(&mut self, item: &UserItem<'_>) -> Option<()> {
        match item {
            UserItem::Text(text) => self.add(b't', &[text], &Value::Null),
            UserItem::Result { id, name, text, files, is_error, memo } if files.is_empty() => {
                self.add(if *is_error { b'e' } else { b'r' }, &[id, name, text], memo);
            }
            UserItem::File(_) | UserItem::Result { .. } => return None,
        }
        Some(())
    }

    fn add_assistant_item(&mut self, item: &AssistantItem<'_>) -> Option<()> {
        match item {
            AssistantItem::Text { text, memo } => self.add(b't', &[text], memo),
            AssistantItem::Reasoning { text, memo } => self.add(b'r', &[text], memo),
            AssistantItem::Call { id, name, input, memo } => {
                self.add(b'c', &[id, name, input.text()], memo);
            }
            AssistantItem::ProviderCall { input, memo } => self.add(b'p', &[input.text()], memo),
            AssistantItem::Opaque { memo } => self.add(b'o', &[], memo),
            AssistantItem::File { .. } => return None,
        }
        Some(())
    }

    fn add(&mut self, kind: u8, texts: &[&str], memo: &Value) {
        for text in texts {
            self.add_bytes(kind, text.as_bytes());
        }
        // As text, since equal values may differ in the order of their keys.
        if !memo.is_null() || texts.is_empty() {
            self.add_bytes(kind.to_ascii_uppercase(), json::stringify(memo).as_bytes());
        }
    }

    fn add_bytes(&mut self, kind: u8, bytes: &[u8]) {
        let header = (bytes.len() as u64) << 8 | u64::from(kind);
        self.0.extend_from_slice(&header.to_le_bytes());
        self.0.extend_from_slice(bytes);
    }

    /// In wasm, `==` compares one byte at a time.
    fn is_same(&self, other: &Self) -> bool {
        let (mut own, mut others) = (&self.0[..], &other.0[..]);
        while let (Some((word, own_rest)), Some((other_word, other_rest))) =
            (own.split_first_chunk(), others.split_first_chunk())
            && u128::from_le_bytes(*word) == u128::from_le_bytes(*other_word)
        {
            (own, others) = (own_rest, other_rest);
        }
        own == others
    }
}
