//! Keeps a long conversation within the context window, by changing only what the model is sent.
//!
//! It cuts between places, and a call shares its place with its result, so the two never part.

use std::fmt::Write;

use super::io::{CompactionConfig, Effect};
use crate::dialect::{AssistantItem, Entry, Position, Prompt, Settings, Turn, UserItem};
use crate::event::{Compaction, Event, Place};
use crate::json::{self, Json};
use crate::limits;
use crate::message::Usage;
use crate::stored::StoredMessage;

const PRUNED: &str = "[This output was removed to save space.]";
const SUMMARY_HEADING: &str = "A summary of the conversation so far:";
const SUMMARY_INSTRUCTIONS: &str = "Summarise the conversation that follows, so that an assistant \
    can carry it on from the summary alone. Keep the user's goals and constraints, decisions, \
    facts learnt from tools, names and numbers, and what remains to be done. \
    Reply with the summary only.";
/// In place of a message id, for the entry that holds the summary.
const SUMMARY_ID: &str = "\0";
const BYTES_PER_TOKEN: u64 = 4;
/// About what providers charge for an image.
const FILE_BYTES: usize = 4_000;

/// What the messages record about the context.
#[derive(Default)]
pub struct Known {
    compaction: Compaction,
    /// The size that the provider last reported.
    tokens: u64,
}

pub struct Plan {
    context_window: u64,
    tokens_before: u64,
    bytes_before: u64,
    /// With old outputs pruned, and with everything old gone.
    bytes_pruned: u64,
    bytes_recent: u64,
    compaction: Compaction,
    /// The text to summarise, if pruning is not enough.
    transcript: Option<String>,
}

/// Applies the latest compaction that the messages record.
#[inline(never)]
pub fn apply_stored(messages: &[StoredMessage], prompt: &mut Prompt<'_>) -> Known {
    let mut known = Known::default();
    for notes in messages.iter().rev().map(StoredMessage::notes) {
        if known.tokens == 0 {
            known.tokens = notes["contextTokens"].as_u64().unwrap_or(0);
        }
        if let Some(compaction) = Compaction::from_json(&notes["compaction"]) {
            known.compaction = compaction;
            break;
        }
    }
    let Compaction { pruned_before, summarized_before, summary } = &known.compaction;
    if known.compaction != Compaction::default() {
        prompt.compaction = json::stringify(&known.compaction);
    }
    if let Some(end) = find(messages, prompt, pruned_before) {
        prompt.entries[..end].iter_mut().for_each(prune);
    }
    if let (Some(end), Some(summary)) = (find(messages, prompt, summarized_before), summary) {
        let text = format!("{SUMMARY_HEADING}\n{summary}").into();
        let turn = Turn::User(vec![UserItem::Text(text)]);
        let recent = prompt.entries.split_off(end);
        prompt.entries.retain(is_added);
        prompt.entries.push(Entry { message_id: SUMMARY_ID, ..Entry::unstored(turn) });
        prompt.entries.extend(recent);
    }
    known
}

/// The bytes that tools' results may take, if the prompt is over the window and cutting them would
/// bring it under the threshold.
#[inline(never)]
pub fn room_for_results(
    config: CompactionConfig,
    messages: &[StoredMessage],
    prompt: &Prompt<'_>,
    settings: &Settings,
) -> Option<usize> {
    let fixed = fixed_size(prompt, settings);
    let tokens = (fixed + size(messages, &prompt.entries, false)) / BYTES_PER_TOKEN;
    if tokens <= config.context_window.into() {
        return None;
    }
    let others = fixed + size(messages, &prompt.entries, true);
    let room = (u64::from(config.threshold_tokens) * BYTES_PER_TOKEN).checked_sub(others)?;
    room.try_into().ok()
}

impl Plan {
    /// `None` if the prompt fits, or nothing in it is old enough to go.
    #[inline(never)]
    pub fn new(
        config: CompactionConfig,
        known: Known,
        messages: &[StoredMessage],
        prompt: &Prompt<'_>,
        settings: &Settings,
        has_overflowed: bool,
    ) -> Option<Self> {
        let entries = &prompt.entries;
        let fixed = fixed_size(prompt, settings);
        let bytes_before = fixed + size(messages, entries, false);
        let tokens_before = known.tokens.max(bytes_before / BYTES_PER_TOKEN);
        let threshold = u64::from(config.threshold_tokens);
        if tokens_before <= threshold && !has_overflowed {
            return None;
        }

        let is_stored = |entry: &Entry<'_>| !is_added(entry) && entry.message_id != SUMMARY_ID;
        let place_of = |at: usize| (entries[at].message_id, entries[at].at.part);
        let is_start = |&at: &usize| is_stored(&entries[at]) && place_of(at) != place_of(at - 1);
        let first = entries.iter().position(is_stored)?;
        let mut starts = (first + 1..entries.len()).rev().filter(is_start);
        let last = starts.clone().next().filter(|_| has_overflowed);
        let cut = starts.nth(config.keep_recent.saturating_sub(1) as usize).or(last)?;
        let (old, recent) = entries.split_at(cut);
        let place = Place { message_id: recent[0].message_id.to_owned(), part: recent[0].at.part };

        let bytes_recent = fixed + size(messages, recent, false);
        let mut plan = Self {
            context_window: config.context_window.into(),
            tokens_before,
            bytes_before,
            bytes_pruned: bytes_recent + size(messages, old, true),
            bytes_recent,
            compaction: Compaction { pruned_before: Some(place), ..known.compaction },
            transcript: None,
        };
        // After an overflow the estimate has proved too low, and there is only one more try.
        if has_overflowed || plan.tokens_for(plan.bytes_pruned) > threshold {
            plan.transcript = Some(transcript(old, threshold * BYTES_PER_TOKEN));
        }
        Some(plan)
    }

    pub fn start_event(&self) -> Event {
        let Self { tokens_before, context_window, .. } = *self;
        Event::CompactionStart { tokens_before, context_window }
    }

    pub fn summary_request(&mut self) -> Option<Effect> {
        Some(Effect::Summarize { system: SUMMARY_INSTRUCTIONS, text: self.transcript.take()? })
    }

    pub fn without_summary(&self) -> Event {
        self.done(self.bytes_pruned, None, None)
    }

    /// A summary that failed leaves the old turns in place.
    #[inline(never)]
    pub fn with_summary(&mut self, text: String, usage: &Json, error: Option<String>) -> Event {
        let usage = Some(Usage::from_json(&usage.to_value()));
        if error.is_some() || text.trim_ascii().is_empty() {
            let error = error.unwrap_or_else(|| "The summary was empty.".to_owned());
            return self.done(self.bytes_pruned, usage, Some(error));
        }
        let bytes = self.bytes_recent + text.len() as u64;
        self.compaction.summarized_before = self.compaction.pruned_before.take();
        self.compaction.summary = Some(text);
        self.done(bytes, usage, None)
    }

    fn done(&self, bytes: u64, usage: Option<Usage>, error_text: Option<String>) -> Event {
        Event::CompactionDone {
            tokens_before: self.tokens_before,
            tokens_after: self.tokens_for(bytes),
            compaction: Some(self.compaction.clone()),
            usage,
            error_text,
        }
    }

    /// Scales by the ratio seen in this conversation, which may be far from four bytes a token.
    fn tokens_for(&self, bytes: u64) -> u64 {
        self.tokens_before.saturating_mul(bytes) / self.bytes_before.max(1)
    }
}

/// Context that a hook adds to each request has no id, and is never compacted away.
fn is_added(entry: &Entry<'_>) -> bool {
    entry.message_id.is_empty()
}

/// Where the entries from `place` on begin. The shim may have left out those before it.
fn find(
    messages: &[StoredMessage],
    prompt: &mut Prompt<'_>,
    place: &Option<Place>,
) -> Option<usize> {
    let place = place.as_ref()?;
    let message = messages.iter().position(|message| message.id == place.message_id);
    // An edit can take that message away, and leave those before it as they were.
    write!(prompt.reshaping, "{} ", message.unwrap_or(usize::MAX)).ok();
    let start = Position { message: message?, part: place.part };
    let is_later = |entry: &Entry<'_>| entry.at >= start && !is_added(entry);
    Some(prompt.entries.iter().position(is_later).unwrap_or(prompt.entries.len()))
}

fn prune(entry: &mut Entry<'_>) {
    let Turn::User(items) = &mut entry.turn else { return };
    for item in items {
        if let UserItem::Result { text, files, .. } = item {
            files.clear();
            if text.len() > PRUNED.len() {
                *text = PRUNED.into();
            }
        }
    }
}

fn fixed_size(prompt: &Prompt<'_>, settings: &Settings) -> u64 {
    let schemas = settings.tools.iter().map(|tool| json::stringify(&tool.input_schema).len());
    (prompt.system.len() + schemas.sum::<usize>()) as u64
}

fn size(messages: &[StoredMessage], entries: &[Entry<'_>], is_pruned: bool) -> u64 {
    let mut bytes = 0;
    for message in messages {
        let withheld: usize = message.parts.iter().map(|part| part.withheld as usize).sum();
        if withheld > 0 && entries.iter().any(|entry| entry.message_id == message.id) {
            bytes += withheld;
        }
    }
    for_each_item(entries, &mut |label, text, files| {
        bytes += match label {
            TOOL_RESULT if is_pruned => text.len().min(PRUNED.len()),
            _ => text.len() + files * FILE_BYTES,
        };
    });
    bytes as u64
}

/// The turns as plain text. The longest items are cut first, until it all fits `max_bytes`.
fn transcript(entries: &[Entry<'_>], max_bytes: u64) -> String {
    let mut lengths = Vec::new();
    for_each_item(entries, &mut |_, text, _| lengths.push(text.len() as u64));
    let mut longest = max_bytes;
    while longest > 200
        && lengths.iter().map(|length| longest.min(*length)).sum::<u64>() > max_bytes
    {
        longest = longest * 3 / 4;
    }
    let mut transcript = String::new();
    for_each_item(entries, &mut |label, text, _| {
        let mut text = text.to_owned();
        limits::cut(&mut text, longest.max(200) as usize);
        writeln!(transcript, "{label}: {text}\n").ok();
    });
    transcript
}

const TOOL_RESULT: &str = "Tool result";

/// Visits each item with a label, its text and its number of files.
fn for_each_item(entries: &[Entry<'_>], visit: &mut dyn FnMut(&str, &str, usize)) {
    for entry in entries {
        match &entry.turn {
            Turn::User(items) => items.iter().for_each(|item| match item {
                UserItem::Text(text) => visit("User", text, 0),
                UserItem::File(file) => {
                    visit("Attachment", file.filename.as_ref().unwrap_or(&file.media_type), 1);
                }
                UserItem::Result { text, files, .. } => visit(TOOL_RESULT, text, files.len()),
            }),
            Turn::Assistant(items) => items.iter().for_each(|item| match item {
                AssistantItem::Text { text, .. } => visit("Assistant", text, 0),
                AssistantItem::Call { name, input, .. } => {
                    visit("Tool call", &format!("{name} {}", input.text()), 0);
                }
                _ => {}
            }),
        }
    }
}
