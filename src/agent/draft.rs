//! One attempt at a step: its reply, and which of its events may be seen yet.

use std::mem;

use super::outbox::Outbox;
use super::reply::StepReply;
use crate::event::Event;
use crate::message::{Id, ProviderMetadata, TextKind};

/// Past this many, deltas are joined as they wait, since they all leave in one call.
const MAX_HELD_EVENTS: usize = 4_096;

#[derive(Default)]
pub struct Draft {
    pub reply: StepReply,
    pub has_shown: bool,
    flow: Flow,
    guard: Guard,
    held: Vec<Event>,
    /// What a guardrail made of the text, and of the reasoning.
    rewritten: [Option<String>; 2],
}

/// What structured output lets through.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Open,
    WithoutText,
    Silent,
}

/// What waits for the output guardrails.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    #[default]
    None,
    /// Deltas flow, and only the events that finish a part wait.
    Streamed,
    /// The first text or reasoning and all that follows it waits, which keeps the order.
    Held,
}

impl Draft {
    pub fn new(reply: StepReply, flow: Flow, guard: Guard) -> Self {
        Self { reply, flow, guard, ..Self::default() }
    }

    pub fn text(&self) -> String {
        self.text_of(TextKind::Text)
    }

    pub fn text_of(&self, kind: TextKind) -> String {
        self.rewritten[kind as usize].clone().unwrap_or_else(|| self.reply.text_of(kind))
    }

    /// Whether any of the events that wait in the reply is content.
    pub fn has_news(&self) -> bool {
        self.reply.events.iter().any(|event| !matches!(event, Event::Raw { .. }))
    }

    pub fn forward(&mut self, out: &mut Outbox) {
        for mut event in self.reply.events.drain(..) {
            if matches!(event, Event::Raw { .. }) {
                out.emit(event);
                continue;
            }
            // A reply resets only its text, when that turns out to have been thinking.
            let is_reset = matches!(event, Event::StepReset { .. });
            if is_reset {
                self.held.retain(|held| kind_in(held) != Some(TextKind::Text));
            }
            let kind = kind_in(&event);
            let is_delta = delta_in(&mut event).is_some();
            match (self.flow, self.guard) {
                (Flow::Silent, _) => {}
                (Flow::WithoutText, _) if is_reset || kind == Some(TextKind::Text) => {}
                // The text that it takes back has only been held, and need never be shown.
                (_, Guard::Held) if is_reset => {}
                (_, Guard::Held) if kind.is_some() || !self.held.is_empty() => {
                    hold(&mut self.held, event);
                }
                (_, Guard::Streamed) if kind.is_some() && !is_delta => {
                    self.held.push(event);
                }
                _ => {
                    self.has_shown = true;
                    out.emit(event);
                }
            }
        }
    }

    /// Text that was hidden as structured output turns out to be the answer. It waits for the
    /// guardrails like any other.
    pub fn reveal_text(&mut self) {
        let first = self.reply.ids_of(TextKind::Text).into_iter().next();
        let (Flow::WithoutText, Some(part_id)) = (self.flow, first) else { return };
        let text = self.text();
        self.held.push(Event::TextDelta { part_id: part_id.clone(), text: text.clone() });
        self.held.push(Event::TextDone { part_id, text, provider_metadata: None });
    }

    /// Lets through what has waited.
    pub fn release(&mut self, out: &mut Outbox) {
        for event in mem::take(&mut self.held) {
            self.has_shown = true;
            out.emit(event);
        }
    }

    /// Puts `new_text` in the first part of its kind, and empties the others. Citations no longer
    /// fit, and a provider's record of the reasoning may repeat what was taken out.
    pub fn rewrite(&mut self, kind: TextKind, new_text: String) {
        let first = self.reply.ids_of(kind).into_iter().next();
        let mut delta = Some(new_text.clone());
        let is_streamed = self.guard == Guard::Streamed;
        self.held.retain_mut(|event| {
            if kind_in(event) != Some(kind) {
                return true;
            }
            let is_first = event.part_id() == first.as_ref();
            if let Event::ReasoningDone { provider_metadata, .. } = event {
                provider_metadata.take_if(|metadata| !names_only_its_field(metadata));
            }
            match event {
                Event::TextDelta { text, .. } | Event::ReasoningDelta { text, .. } if is_first => {
                    delta.take().map(|delta| *text = delta).is_some()
                }
                Event::TextDone { text, .. } | Event::ReasoningDone { text, .. } => {
                    *text = if is_first { new_text.clone() } else { String::new() };
                    is_first || is_streamed
                }
                _ => false,
            }
        });
        self.rewritten[kind as usize] = Some(new_text);
    }

    /// Forgets the text of this kind, and returns the parts of it that were shown.
    pub fn drop_text(&mut self, kind: TextKind) -> Vec<Id> {
        self.held.retain(|event| kind_in(event) != Some(kind));
        self.rewritten[kind as usize] = Some(String::new());
        let has_flowed = match self.flow {
            Flow::Open => true,
            Flow::WithoutText => kind == TextKind::Reasoning,
            Flow::Silent => false,
        };
        match has_flowed && self.guard == Guard::Streamed {
            true => self.reply.ids_of(kind),
            false => Vec::new(),
        }
    }

    /// Forgets what waits, and returns the parts that must be taken back.
    pub fn withdraw(&mut self) -> Vec<Id> {
        self.held.clear();
        if mem::take(&mut self.has_shown) { self.reply.part_ids() } else { Vec::new() }
    }
}

fn hold(held: &mut Vec<Event>, mut event: Event) {
    if held.len() > MAX_HELD_EVENTS
        && let Some((last_id, last_text)) = held.last_mut().and_then(delta_in)
        && let Some((id, text)) = delta_in(&mut event)
        && id == last_id
    {
        return last_text.push_str(text);
    }
    held.push(event);
}

fn delta_in(event: &mut Event) -> Option<(&Id, &mut String)> {
    match event {
        Event::TextDelta { part_id: id, text }
        | Event::ReasoningDelta { part_id: id, text }
        | Event::ToolInputDelta { tool_call_id: id, text, .. } => Some((id, text)),
        _ => None,
    }
}

/// The kind of text that an event holds, or depends on.
fn kind_in(event: &Event) -> Option<TextKind> {
    match event {
        Event::TextDelta { .. } | Event::TextDone { .. } | Event::Citation { .. } => {
            Some(TextKind::Text)
        }
        // Without text it is only a signature, which must keep its place among the parts.
        Event::ReasoningDelta { text, .. } | Event::ReasoningDone { text, .. } => {
            (!text.is_empty()).then_some(TextKind::Reasoning)
        }
        // OpenRouter repeats the reasoning in a block of its own.
        Event::Custom { provider_metadata: Some(metadata), .. } => {
            metadata.0.text().contains("\"reasoning_details\":").then_some(TextKind::Reasoning)
        }
        _ => None,
    }
}

/// Chat Completions signs nothing, and some of its models refuse a call without its reasoning.
fn names_only_its_field(metadata: &ProviderMetadata) -> bool {
    metadata.0.text().contains("{\"field\":")
}
