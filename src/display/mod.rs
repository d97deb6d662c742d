//! The reducer: what each event does to the display.

#[cfg(feature = "remote")]
mod backend;
mod open_message;
mod patch;
mod shell;
mod structured;
mod subagents;
mod tools;

use std::mem;

#[cfg(feature = "remote")]
pub use backend::ValueEdit;
pub use patch::{Patch, PatchOp};

use crate::event::{Event, GuardrailKind, Outcome, RunStatus};
use crate::json::Json;
use crate::message::{
    ContentPart, FinishReason, Id, IncompleteReason, MessageStatus, ProviderMetadata, TextState,
    Usage,
};
use crate::stored::{StoredMessage, data_key};
use open_message::{Kind, OpenMessage, Part};
use patch::Address;
use shell::Shells;
use subagents::Subagents;

/// Wasm memory never shrinks, so patches must not pile up in it.
const MAX_WAITING_BYTES: usize = 1 << 20;

/// Folds the events of one run into patches.
///
/// It keeps no copy of the message, so an event costs its own size however long the message is.
#[derive(Default)]
pub struct Reducer {
    message: OpenMessage,
    shells: Shells,
    subagents: Subagents,
    usage: Usage,
    is_streaming: bool,
    is_structured_step: bool,
    is_guarded_step: bool,
    is_last_step_cut: bool,
}

impl Reducer {
    /// `resumed` is the assistant message that the run goes on with, if there is one.
    pub fn new(resumed: Option<&StoredMessage>) -> Self {
        resumed.map_or_else(Self::default, Self::resuming)
    }

    #[inline(never)]
    fn resuming(message: &StoredMessage) -> Self {
        Self {
            message: OpenMessage::resuming(message),
            shells: Shells::resuming(message),
            subagents: Subagents::resuming(message),
            usage: Usage::from_json(&message.notes()["usage"]),
            ..Self::default()
        }
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::TextDelta { part_id, text } if self.is_structured_step => {
                self.output_delta(part_id, text);
            }
            Event::TextDelta { part_id, text } => self.text_delta(part_id, text, text_part),
            Event::ReasoningDelta { part_id, text } => {
                self.text_delta(part_id, text, reasoning_part);
            }
            Event::TextDone { part_id, text, provider_metadata } => {
                let part = text_part(text, TextState::Done, provider_metadata);
                self.restate_output(part_id, text);
                self.text_done(part_id, part);
            }
            Event::ReasoningDone { part_id, text, provider_metadata } => {
                self.text_done(part_id, reasoning_part(text, TextState::Done, provider_metadata));
            }
            Event::RunStart { message_id } => self.run_start(message_id),
            Event::RunDone { result } => self.run_done(result),
            Event::StepStart { structured, guarded, .. } => {
                self.is_structured_step = *structured == Some(true);
                self.is_guarded_step = *guarded == Some(true);
                self.message.owes_step_start = !self.message.is_mid_step;
            }
            Event::StepDone { finish_reason, usage, model, mode, cut, .. } => {
                self.message.owes_step_start = false;
                self.is_last_step_cut = *cut == Some(true) || *finish_reason == FinishReason::Other;
                if *cut != Some(true) {
                    self.step_done(*finish_reason, usage);
                }
                // Also for a step that was cut, which resumes in the mode that it began in.
                for (name, value) in [("model", model), ("mode", mode)] {
                    if let (Some(value), true) = (value, self.message.exists) {
                        self.message.set_note(name, value.as_str());
                    }
                }
            }
            Event::StepReset { part_ids, .. } => self.withdraw(part_ids),
            Event::Source { part_id, url, title, filename, media_type } => {
                let source_id = part_id.clone();
                let title = title.clone();
                self.add(
                    part_id,
                    match url.clone() {
                        Some(url) => ContentPart::SourceUrl {
                            source_id,
                            url,
                            title,
                            provider_metadata: None,
                        },
                        None => ContentPart::SourceDocument {
                            source_id,
                            media_type: media_type.as_deref().unwrap_or("text/plain").to_owned(),
                            title: title.or_else(|| filename.clone()).unwrap_or_default(),
                            filename: filename.clone(),
                            provider_metadata: None,
                        },
                    },
                );
            }
            Event::Citation { part_id, start, end } => self.add_span(part_id, *start, *end),
            Event::File { part_id, media_type, url, provider_metadata } => {
                self.add(
                    part_id,
                    ContentPart::File {
                        media_type: media_type.clone(),
                        url: url.clone(),
                        filename: None,
                        provider_metadata: provider_metadata.clone(),
                    },
                );
            }
            Event::Custom { part_id, kind, provider_metadata } => {
                let kind = kind.clone();
                let provider_metadata = provider_metadata.clone();
                self.add(part_id, ContentPart::Custom { kind, provider_metadata });
            }
            Event::Data { transient: Some(true), .. } => {}
            Event::Data { name, data, id, .. } => self.put_data(name, id.as_deref(), data),
            Event::Metadata { metadata } => self.merge_metadata(metadata),
            Event::InputSteered { id, parts } => {
                self.add_with(object! { "type": "steering-message", "id": &**id }, "parts", parts);
            }
            Event::GuardrailTripped {
                kind: GuardrailKind::Input, message_id: Some(id), ..
            } => self.message.patches.remove(Address::message(id)),
            Event::GuardrailRewrote { message_id: Some(id), value: Some(parts), .. } => {
                self.message.patches.set(Address::message(id).key("parts"), parts);
            }
            Event::GoalUpdated { goal_id, goal } => {
                self.message.set_note("goalId", &**goal_id);
                self.message.set_note("goal", goal);
            }
            Event::TodoUpdated { todos } => self.message.set_note("todos", todos),
            Event::CompactionDone { compaction: Some(compaction), tokens_after, .. } => {
                self.message.set_note("compaction", compaction);
                self.message.set_note("contextTokens", tokens_after);
            }
            Event::SynthesisStart => self.output_pending(),
            Event::StructuredReuse { part_ids } => self.withdraw(part_ids),
            Event::StructuredDone { output } => self.output_done(output),
            Event::ShellOutput { tool_call_id, stream, text, .. } => {
                self.shells.write(tool_call_id, *stream, text, &mut self.message);
            }
            Event::SubagentStart { .. }
            | Event::SubagentEvent { .. }
            | Event::SubagentDone { .. } => _ = self.subagents.apply(event, &mut self.message),
            // A reply with no calls must not reach their code, whose part may not be linked.
            Event::Error { .. } => {}
            _ => _ = tools::apply(event, &mut self.message),
        }
        if let Some(usage) = event.usage() {
            self.usage += usage;
            if self.message.exists && self.usage != Usage::default() {
                self.message.set_note("usage", &self.usage);
            }
        }
        if !self.is_streaming && (event.part_id().is_some() || shows_progress(event)) {
            self.mark_streaming();
        }
    }

    /// Sets the chat's status, the first time that it is called.
    pub fn mark_streaming(&mut self) {
        if !mem::replace(&mut self.is_streaming, true) {
            self.message.patches.set(Address::state("status"), "streaming");
        }
    }

    /// Whether the reply has begun to show.
    pub fn is_streaming(&self) -> bool {
        self.is_streaming
    }

    pub fn has_changes(&self) -> bool {
        self.message.has_changes()
    }

    /// Whether so much has gathered that it should be taken even if nobody is looking.
    pub fn is_backed_up(&self) -> bool {
        self.message.patches.bytes > MAX_WAITING_BYTES
    }

    /// Everything that changed since the last call.
    /// Sets or removes a note on a call that is only for its checkpoint, so no event tells of it.
    #[cfg(feature = "agent")]
    pub fn note_call(&mut self, id: &Id, name: &str, is_set: bool) {
        match tools::ToolPart::find(&mut self.message, id) {
            Some(mut part) if is_set => part.set_note(name, &true),
            Some(mut part) => part.remove_note(name),
            None => {}
        }
    }

    pub fn take_patches(&mut self) -> Vec<Patch> {
        self.message.read_deltas();
        self.message.patches.take()
    }

    fn run_start(&mut self, message_id: &Id) {
        let message = &mut self.message;
        if message.exists {
            message.patches.set(message.address().key("status"), &MessageStatus::Running);
            message.patches.remove(message.note("reason"));
        } else {
            message.id = message_id.clone();
        }
    }

    fn step_done(&mut self, reason: FinishReason, usage: &Usage) {
        if matches!(reason, FinishReason::ToolCalls | FinishReason::Pause) {
            self.output_was_text();
        }
        let message = &mut self.message;
        message.set_note("finishReason", &reason);
        message.set_mid_step(false);
        if let Some(tokens) = usage.total() {
            message.set_note("contextTokens", &tokens);
        }
    }

    fn run_done(&mut self, result: &Outcome) {
        self.output_failed();
        self.subagents.stop_all(result.status, &mut self.message);
        let message = &mut self.message;
        if let Some(Part { kind: Kind::StepStart, .. }) = message.parts.last() {
            message.remove(message.parts.len() - 1);
            message.set_mid_step(false);
        }
        // Only the message can tell the reader why nothing more came.
        if result.status == RunStatus::MaxCost {
            message.create();
        }
        if !message.exists {
            return;
        }
        let is_kept = matches!(result.status, RunStatus::Complete | RunStatus::MaxCost);
        if message.parts.is_empty() && !is_kept {
            return message.patches.remove(message.address());
        }
        let reason = match (result.status, result.finish_reason) {
            (RunStatus::Complete, FinishReason::Length) => Some(IncompleteReason::Length),
            (RunStatus::Complete, FinishReason::ContentFilter) => {
                Some(IncompleteReason::ContentFilter)
            }
            (RunStatus::Complete, _) if self.is_last_step_cut => {
                Some(IncompleteReason::Interrupted)
            }
            (RunStatus::Complete | RunStatus::Paused, _) => None,
            (RunStatus::Aborted, _) => Some(IncompleteReason::Aborted),
            (RunStatus::MaxSteps, _) => Some(IncompleteReason::MaxSteps),
            (RunStatus::MaxCost, _) => Some(IncompleteReason::MaxCost),
            (RunStatus::Repeating, _) => Some(IncompleteReason::Repeating),
            (RunStatus::Blocked, _) => Some(IncompleteReason::Blocked),
            (RunStatus::Error, _) => Some(IncompleteReason::Error),
        };
        let status = match (reason, result.status) {
            (Some(reason), _) => {
                message.set_note("reason", &reason);
                MessageStatus::Incomplete
            }
            (None, RunStatus::Paused) => MessageStatus::Waiting,
            (None, _) => MessageStatus::Complete,
        };
        message.patches.set(message.address().key("status"), &status);
    }

    fn text_delta(&mut self, id: &Id, text: &str, part: MakePart) {
        let index = self.message.find(id).unwrap_or_else(|| {
            let index =
                self.message.add(Some(id), Kind::Text, &part("", TextState::Streaming, &None));
            self.mark_unchecked(index);
            index
        });
        self.message.extend(index, text);
    }

    /// Tells storage to leave out a part that a guardrail has yet to pass.
    /// The mark goes when the finished part replaces it.
    fn mark_unchecked(&mut self, index: usize) {
        if self.is_guarded_step {
            self.message.patches.set(self.message.part(index).key("unchecked"), &true);
        }
    }

    fn text_done(&mut self, id: &Id, part: Json) {
        let Some(index) = self.message.find(id) else {
            self.message.add(Some(id), Kind::Other, &part);
            return;
        };
        if let Kind::Output { as_text, .. } = &mut self.message.parts[index].kind {
            *as_text = Some(part);
            return;
        }
        // The whole text replaces the deltas, which a guardrail may have overruled.
        self.message.parts[index].unread = String::new();
        self.message.patches.set(self.message.part(index), &part);
    }

    fn withdraw(&mut self, part_ids: &[Id]) {
        // A thread keeps withdrawn text as a version if the retry fails, so it must get all of it.
        self.message.read_deltas();
        for id in part_ids.iter().rev() {
            if let Some(index) = self.message.find(id) {
                self.message.remove(index);
            }
        }
    }

    fn add(&mut self, id: &Id, part: ContentPart) {
        self.message.add(Some(id), Kind::Other, &Json::of(&part));
    }

    /// Spans are kept in `providerMetadata`, where the AI SDK's validator leaves them.
    #[inline(never)]
    fn add_span(&mut self, source: &Id, start: u32, end: u32) {
        let Some(index) = self.message.find(source) else { return };
        let spans = self.message.part(index).key("providerMetadata").key("millrace").key("spans");
        let span = object! { "start": u64::from(start), "end": u64::from(end) };
        match &mut self.message.parts[index].kind {
            Kind::Cited(count) => {
                self.message.patches.set(spans.index(*count), &span);
                *count += 1;
            }
            kind @ Kind::Other => {
                self.message.patches.set(spans, &serde_json::Value::Array(vec![span]));
                *kind = Kind::Cited(1);
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn put_data(&mut self, name: &str, id: Option<&str>, data: &Json) {
        let key = id.map(|id| data_key(name, id));
        let earlier = key.as_ref().and_then(|key| {
            let has_key = |part: &Part| matches!(&part.kind, Kind::Data(own) if own == key);
            self.message.parts.iter().rposition(has_key)
        });
        if let Some(index) = earlier {
            return self.message.patches.set(self.message.part(index).key("data"), data);
        }
        self.add_with(object! { "type": format!("data-{name}"), "id": id }, "data", data);
        if let (Some(key), Some(part)) = (key, self.message.parts.last_mut()) {
            part.kind = Kind::Data(key);
        }
    }

    #[inline(never)]
    fn merge_metadata(&mut self, metadata: &Json) {
        self.message.create();
        let address = self.message.address().key("metadata");
        for (name, value) in metadata.to_value().as_object().into_iter().flatten() {
            if name != "millrace" {
                self.message.patches.set(address.key(name), value);
            }
        }
    }

    fn add_with(&mut self, part: serde_json::Value, field: &str, value: &Json) {
        // What the app adds belongs to no step, and must not begin one.
        let owed = mem::take(&mut self.message.owes_step_start);
        let index = self.message.add(None, Kind::Other, &Json::of(&part));
        self.message.patches.set(self.message.part(index).key(field), value);
        self.message.owes_step_start = owed;
    }
}

fn shows_progress(event: &Event) -> bool {
    matches!(event, Event::ToolStart { .. } | Event::Data { .. } | Event::SynthesisStart)
}

type MakePart = fn(&str, TextState, &Option<ProviderMetadata>) -> Json;

fn text_part(text: &str, state: TextState, metadata: &Option<ProviderMetadata>) -> Json {
    let text = text.to_owned();
    let state = Some(state);
    Json::of(&ContentPart::Text { text, state, provider_metadata: metadata.clone() })
}

fn reasoning_part(text: &str, state: TextState, metadata: &Option<ProviderMetadata>) -> Json {
    let text = text.to_owned();
    let state = Some(state);
    Json::of(&ContentPart::Reasoning { text, state, provider_metadata: metadata.clone() })
}
