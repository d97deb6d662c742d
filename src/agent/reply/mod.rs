//! Assembles the chunks of one reply into parts and events, without knowing the dialect.

mod calls;
mod sources;

use serde_json::Value;

use super::ids::Ids;
use super::think_tags::{Piece, ThinkTags};
use crate::dialect::{Chunk, Dialect, PREFIX_FIELD, Settings, Slot, SlotKind};
use crate::error::Failure;
use crate::event::Event;
use crate::json::{Halves, Json, SurrogateJoiner, ValueExt};
use crate::limits::{Limits, MAX_OPEN_BLOCKS, MAX_PARTS};
use crate::message::{FinishReason, Id, ProviderMetadata, TextKind, Usage};
pub use calls::ClientCall;
use calls::StreamingCall;
use sources::Sources;

/// Where text inside think tags goes. No dialect counts its blocks this high.
const THINKING: Slot = Slot::reasoning(u32::MAX);

#[derive(Default)]
pub struct StepReply {
    /// Waiting to be taken.
    pub events: Vec<Event>,
    /// Likewise.
    pub warnings: Vec<String>,
    pub usage: Usage,
    /// The estimated size of the request, unless it never left or was refused.
    pub sent_tokens: Option<u32>,
    pub finish_reason: Option<FinishReason>,
    /// The server ended it early, with a reason that is `other` to us.
    pub is_cut: bool,
    pub failure: Option<Failure>,
    /// The end marker or an error has come. Only usage counts after that.
    pub has_ended: bool,
    /// Those of the frame being read.
    pub halves: Halves,
    namespace: &'static str,
    /// The reply comes from Anthropic's API, directly or through the AI SDK.
    is_anthropic: bool,
    model: String,
    /// What the model's thinking is bound to, if it binds it.
    prefix: Option<u32>,
    step: u32,
    limits: Limits,
    /// Of text, reasoning and tool input.
    written_bytes: usize,
    call_count: usize,
    parts: Vec<Part>,
    open: Vec<(Slot, usize)>,
    sources: Sources,
    think_tags: Option<ThinkTags>,
    /// The slot of the text that `think_tags` is reading.
    tagged_slot: Option<Slot>,
}

struct Part {
    id: Id,
    kind: PartKind,
    text: String,
    memo: Value,
    joiner: SurrogateJoiner,
}

enum PartKind {
    Text,
    Reasoning,
    Call(StreamingCall),
    Other,
}

impl StepReply {
    pub fn new(settings: &Settings, step: u32, limits: Limits) -> Self {
        Self {
            namespace: settings.dialect().namespace(),
            is_anthropic: settings.api() == Dialect::Anthropic,
            model: settings.model.clone(),
            prefix: settings.prefix,
            step,
            limits,
            think_tags: ThinkTags::new(settings.compat.think_tags),
            ..Self::default()
        }
    }

    /// Fails only when the reply goes past a limit.
    pub fn apply(&mut self, chunk: Chunk<'_>, ids: &mut Ids) -> Result<(), Failure> {
        match chunk {
            Chunk::Usage(usage) => self.usage.update(usage),
            _ if self.has_ended => {}
            Chunk::Warning(text) => self.warnings.push(text),
            Chunk::Delta(slot, text) => self.delta(slot, &text, ids)?,
            Chunk::Whole(slot, text) => self.whole(slot, &text, ids)?,
            Chunk::Call { index, id, name, by_provider } => {
                self.open_call(index, &id, &name, by_provider, ids)?;
            }
            Chunk::CallAgain { index } => self.repeat_call(index, ids)?,
            Chunk::Memo(slot, field, value) => {
                if let Some(index) = self.find_or_open(slot, ids)? {
                    let memo = &mut self.parts[index].memo;
                    if memo.is_null() {
                        *memo = object! {};
                    }
                    memo.put(field, value);
                }
            }
            Chunk::Close(slot) => {
                if self.tagged_slot == Some(slot) {
                    self.flush_think_tags(ids)?;
                }
                self.close(slot);
            }
            Chunk::ProviderResult { id, output, is_error } => {
                self.provider_result(&id, &output, is_error, ids);
            }
            Chunk::Opaque(memo) => {
                let (part_id, kind) = (self.add_other(ids), format!("{}.block", self.namespace));
                let provider_metadata = self.metadata(memo);
                self.events.push(Event::Custom { part_id, kind, provider_metadata });
            }
            Chunk::Source { url, title, filename } => self.source(url, title, filename, ids),
            Chunk::Citation(citation) => self.sources.cite(citation),
            Chunk::File { media_type, url, memo } => {
                let (part_id, media_type) = (self.add_other(ids), media_type.into_owned());
                let provider_metadata = self.metadata(memo);
                self.events.push(Event::File { part_id, media_type, url, provider_metadata });
            }
            // Some servers follow the true reason with an ordinary one on their usage chunk.
            Chunk::Finish(FinishReason::Stop | FinishReason::ToolCalls)
                if self.finish_reason.is_some() => {}
            Chunk::Finish(reason) => self.finish_reason = Some(reason),
            Chunk::Cut => (self.finish_reason, self.is_cut) = (Some(FinishReason::Other), true),
            Chunk::Error(failure) => (self.failure, self.has_ended) = (Some(failure), true),
            Chunk::End => self.has_ended = true,
        }
        if self.parts.len() > MAX_PARTS {
            return Err(Failure::limit("The reply", MAX_PARTS, "parts"));
        }
        Ok(())
    }

    /// Closes every part. `is_whole` says that the model came to its own end.
    pub fn close_all(&mut self, is_whole: bool, ids: &mut Ids) {
        // Held text can only exceed the limit on open blocks, and they are all about to close.
        self.flush_think_tags(ids).ok();
        while let Some(&(slot, _)) = self.open.first() {
            self.close(slot);
        }
        self.place_citations(None);
        self.accept_empty_inputs(is_whole);
    }

    /// A provider bills for a reply that was stopped or cut, and seldom says how much. Some never do.
    pub fn estimated_usage(&self, is_complete: bool) -> Usage {
        let mut usage = self.usage;
        // Claude's code can go on calling tools without a turn of the model, which is truly free.
        let is_free = self.is_anthropic && usage.total() == Some(0) && self.has_client_calls();
        if let Some(tokens) = self.sent_tokens.filter(|_| !(is_complete && is_free)) {
            let has_finished = is_complete || self.finish_reason.is_some();
            usage.estimate(tokens.into(), self.written_bytes, has_finished);
        }
        usage
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn text_of(&self, kind: TextKind) -> String {
        self.parts_of(kind).map(|part| part.text.as_str()).collect()
    }

    pub fn part_ids(&self) -> Vec<Id> {
        self.parts.iter().map(|part| part.id.clone()).collect()
    }

    pub fn ids_of(&self, kind: TextKind) -> Vec<Id> {
        self.parts_of(kind).map(|part| part.id.clone()).collect()
    }

    fn parts_of(&self, kind: TextKind) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(move |part| match part.kind {
            PartKind::Text => kind == TextKind::Text,
            PartKind::Reasoning => kind == TextKind::Reasoning,
            _ => false,
        })
    }

    fn delta(&mut self, slot: Slot, text: &str, ids: &mut Ids) -> Result<(), Failure> {
        match &mut self.think_tags {
            Some(tags) if slot.kind == SlotKind::Text && tags.rules_out_tags(text) => {
                let held = tags.flush().text;
                let held_slot = self.tagged_slot.take().unwrap_or(slot);
                self.think_tags = None;
                if held_slot == slot {
                    return self.write(slot, &(held + text), ids);
                }
                self.write(held_slot, &held, ids)?;
                self.write(slot, text, ids)
            }
            Some(tags) if slot.kind == SlotKind::Text => {
                self.tagged_slot = Some(slot);
                let pieces = tags.split(text);
                pieces.into_iter().try_for_each(|piece| self.write_piece(slot, piece, ids))
            }
            Some(tags) if slot.kind == SlotKind::Reasoning && !text.is_empty() => {
                tags.rule_out_unopened();
                // A server that sends the reasoning apart has dealt with a leading tag itself.
                if tags.awaits_leading_tag() && self.tagged_slot.is_none() {
                    self.think_tags = None;
                }
                self.write(slot, text, ids)
            }
            _ => self.write(slot, text, ids),
        }
    }

    fn write_piece(&mut self, slot: Slot, piece: Piece, ids: &mut Ids) -> Result<(), Failure> {
        if piece.ends_unopened {
            let thinking = self.take_text_back() + &piece.text;
            return self.write(THINKING, &thinking, ids);
        }
        if piece.text.is_empty() {
            return Ok(());
        }
        let (target, other) = if piece.is_thinking { (THINKING, slot) } else { (slot, THINKING) };
        self.close(other);
        self.write(target, &piece.text, ids)
    }

    /// Withdraws the text parts, and returns what they said.
    #[inline(never)]
    fn take_text_back(&mut self) -> String {
        let (text, part_ids) = (self.text_of(TextKind::Text), self.ids_of(TextKind::Text));
        self.open.retain(|open| open.0.kind != SlotKind::Text);
        for part in self.parts.iter_mut().filter(|part| matches!(part.kind, PartKind::Text)) {
            (part.kind, part.text) = (PartKind::Other, String::new());
        }
        if !part_ids.is_empty() {
            self.events.push(Event::StepReset { step: self.step, part_ids });
        }
        text
    }

    fn flush_think_tags(&mut self, ids: &mut Ids) -> Result<(), Failure> {
        let (Some(tags), Some(slot)) = (&mut self.think_tags, self.tagged_slot.take()) else {
            return Ok(());
        };
        let piece = tags.flush();
        self.write_piece(slot, piece, ids)
    }

    fn write(&mut self, slot: Slot, text: &str, ids: &mut Ids) -> Result<(), Failure> {
        if text.is_empty() {
            return Ok(());
        }
        self.written_bytes = self.written_bytes.saturating_add(text.len());
        if self.written_bytes > self.limits.max_reply_bytes {
            return Err(Failure::limit("The reply's text", self.limits.max_reply_bytes, "bytes"));
        }
        let Some(index) = self.find_or_open(slot, ids)? else { return Ok(()) };
        let part = &mut self.parts[index];
        if let PartKind::Call(call) = &mut part.kind {
            call.nesting.feed(text).map_err(|_| Failure::too_deep())?;
        }
        let text = part.joiner.join(text, self.halves);
        self.events.extend(part.extend(&text));
        Ok(())
    }

    fn whole(&mut self, slot: Slot, text: &str, ids: &mut Ids) -> Result<(), Failure> {
        let Some(index) = self.find(slot) else {
            let was_split = slot.kind == SlotKind::Text && self.tagged_slot == Some(slot);
            return if was_split { Ok(()) } else { self.delta(slot, text, ids) };
        };
        let part = &mut self.parts[index];
        if self.tagged_slot == Some(slot) || text.is_empty() {
            return Ok(());
        }
        if let Some(rest) = text.strip_prefix(part.text.as_str()) {
            part.joiner.finish();
            return self.delta(slot, rest, ids);
        }
        if slot.kind == SlotKind::Call {
            text.clone_into(&mut part.text);
        }
        Ok(())
    }

    fn find(&self, slot: Slot) -> Option<usize> {
        self.open.iter().rev().find(|open| open.0 == slot).map(|open| open.1)
    }

    /// `None` for a call that was never announced.
    fn find_or_open(&mut self, slot: Slot, ids: &mut Ids) -> Result<Option<usize>, Failure> {
        let kind = match (self.find(slot), slot.kind) {
            (found @ Some(_), _) | (found, SlotKind::Call) => return Ok(found),
            (None, SlotKind::Text) => PartKind::Text,
            (None, SlotKind::Reasoning) => PartKind::Reasoning,
        };
        self.open(slot, ids.fresh("part"), kind).map(Some)
    }

    fn open(&mut self, slot: Slot, id: Id, kind: PartKind) -> Result<usize, Failure> {
        if self.open.len() == MAX_OPEN_BLOCKS {
            return Err(Failure::limit("The reply", MAX_OPEN_BLOCKS, "open blocks"));
        }
        self.open.push((slot, self.parts.len()));
        self.parts.push(Part::new(id, kind));
        Ok(self.parts.len() - 1)
    }

    fn add_other(&mut self, ids: &mut Ids) -> Id {
        let id = ids.fresh("part");
        self.parts.push(Part::new(id.clone(), PartKind::Other));
        id
    }

    fn close(&mut self, slot: Slot) {
        self.place_citations(Some(slot));
        let Some(place) = self.open.iter().rposition(|open| open.0 == slot) else { return };
        let index = self.open.remove(place).1;
        let part = &mut self.parts[index];
        let lone_half = part.joiner.finish();
        self.events.extend(part.extend(lone_half));
        if slot.kind == SlotKind::Call {
            return self.close_call(index);
        }
        let (part_id, text, memo) = (part.id.clone(), part.text.clone(), part.memo.take());
        let provider_metadata = self.metadata(memo);
        self.events.push(match slot.kind {
            SlotKind::Text => Event::TextDone { part_id, text, provider_metadata },
            _ => Event::ReasoningDone { part_id, text, provider_metadata },
        });
    }

    /// Tags a memo with its model, which is the only one that may be sent it.
    fn metadata(&self, mut memo: Value) -> Option<ProviderMetadata> {
        memo.is_object().then(|| {
            memo.put("model", self.model.as_str().into());
            memo.put(PREFIX_FIELD, self.prefix.map(u64::from).into());
            let mut metadata = object! {};
            metadata.put(self.namespace, memo);
            ProviderMetadata(Json::of(&metadata))
        })
    }
}

impl Part {
    fn new(id: Id, kind: PartKind) -> Self {
        Self { id, kind, text: String::new(), memo: Value::Null, joiner: Default::default() }
    }

    fn extend(&mut self, delta: &str) -> Option<Event> {
        if delta.is_empty() {
            return None;
        }
        self.text.push_str(delta);
        let (id, text) = (self.id.clone(), delta.to_owned());
        Some(match &self.kind {
            PartKind::Call(call) => {
                Event::ToolInputDelta { tool_call_id: id, tool_name: call.name.clone(), text }
            }
            PartKind::Reasoning => Event::ReasoningDelta { part_id: id, text },
            _ => Event::TextDelta { part_id: id, text },
        })
    }
}
