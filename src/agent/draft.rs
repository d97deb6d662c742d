//! One attempt at a step: its reply, and which of its events may be seen yet.

use std::mem;

use super::outbox::Outbox;
use super::reply::StepReply;
use crate::event::Event;
use crate::message::Id;

#[derive(Default)]
pub struct Draft {
    pub reply: StepReply,
    pub has_shown: bool,
    flow: Flow,
    held: Vec<Event>,
    /// What a guardrail made of the text.
    rewritten: Option<String>,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Open,
    /// Deltas flow, but `text.done` and citations wait for the guardrails.
    Guarded,
    /// The first text and all that follows it waits for the guardrails, which keeps the order.
    Held,
    WithoutText,
    Silent,
}

impl Draft {
    pub fn new(reply: StepReply, flow: Flow) -> Self {
        Self { reply, flow, ..Self::default() }
    }

    pub fn text(&self) -> String {
        self.rewritten.clone().unwrap_or_else(|| self.reply.text())
    }

    /// Whether any of the events that wait in the reply is content.
    pub fn has_news(&self) -> bool {
        self.reply.events.iter().any(|event| !matches!(event, Event::Raw { .. }))
    }

    pub fn forward(&mut self, out: &mut Outbox) {
        for event in self.reply.events.drain(..) {
            let is_done = matches!(event, Event::TextDone { .. } | Event::Citation { .. });
            let is_text = is_about_text(&event);
            // A reply resets only its text, when that turns out to have been thinking.
            let is_reset = matches!(event, Event::StepReset { .. });
            if is_reset && self.flow == Flow::Guarded {
                self.held.clear();
            }
            match self.flow {
                _ if matches!(event, Event::Raw { .. }) => out.emit(event),
                Flow::Silent => {}
                Flow::WithoutText if is_text || is_reset => {}
                // The text that it takes back has only been held, and need never be shown.
                Flow::Held if is_reset => self.held.retain(|held| !is_about_text(held)),
                Flow::Guarded if is_done => self.held.push(event),
                Flow::Held if is_text || !self.held.is_empty() => self.held.push(event),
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
        let first = self.reply.text_ids().into_iter().next();
        let (Flow::WithoutText, Some(part_id)) = (self.flow, first) else { return };
        let text = self.text();
        self.flow = Flow::Held;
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

    /// Puts `new_text` in the first text part, and empties the others. Citations no longer fit.
    pub fn rewrite(&mut self, new_text: String) {
        let first = self.reply.text_ids().into_iter().next();
        let (mut delta, is_held) = (Some(new_text.clone()), self.flow == Flow::Held);
        self.held.retain_mut(|event| match event {
            Event::TextDelta { part_id, text } if Some(&*part_id) == first.as_ref() => {
                delta.take().map(|delta| *text = delta).is_some()
            }
            Event::TextDone { part_id, text, .. } if Some(&*part_id) == first.as_ref() => {
                text.clone_from(&new_text);
                true
            }
            Event::TextDelta { .. } | Event::Citation { .. } => false,
            Event::TextDone { text, .. } => {
                text.clear();
                !is_held
            }
            _ => true,
        });
        self.rewritten = Some(new_text);
    }

    /// Forgets the text, and returns the parts of it that were shown.
    pub fn drop_text(&mut self) -> Vec<Id> {
        self.held.retain(|event| !is_about_text(event));
        self.rewritten = Some(String::new());
        if self.flow == Flow::Guarded { self.reply.text_ids() } else { Vec::new() }
    }

    /// Forgets what waits, and returns the parts that must be taken back.
    pub fn withdraw(&mut self) -> Vec<Id> {
        self.held.clear();
        if mem::take(&mut self.has_shown) { self.reply.part_ids() } else { Vec::new() }
    }
}

fn is_about_text(event: &Event) -> bool {
    matches!(event, Event::TextDelta { .. } | Event::TextDone { .. } | Event::Citation { .. })
}
