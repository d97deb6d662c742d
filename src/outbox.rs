//! The one path that every event takes: to the reducer, and to whoever listens.

use std::mem;

use serde::Deserialize;

use crate::display::{Patch, Reducer};
use crate::event::Event;
use crate::message::Usage;
use crate::seen::Seen;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Listening {
    /// Only `error` and `run.done` are handed over.
    #[default]
    None,
    /// Every event, but of deltas in a row only the first. It is enough to follow a run's progress.
    Sparse,
    Events,
    Raw,
}

/// The two effects that the loop and the remote reader both have.
pub trait HostEffect {
    fn emit(event: Event) -> Self;
    fn changed(is_urgent: bool) -> Self;
}

pub struct Outbox<Effect> {
    pub listening: Listening,
    /// Summed here, so that the total is exactly what the events say.
    pub usage: Usage,
    pub reducer: Reducer,
    effects: Vec<Effect>,
    /// The subjects that `ask_once` has had.
    asked: Seen,
    has_announced_changes: bool,
    has_announced_streaming: bool,
    was_delta: bool,
}

impl<Effect: HostEffect> Outbox<Effect> {
    pub fn new(reducer: Reducer, listening: Listening) -> Self {
        Self {
            listening,
            usage: Usage::default(),
            reducer,
            effects: Vec::new(),
            asked: Seen::default(),
            has_announced_changes: false,
            has_announced_streaming: false,
            was_delta: false,
        }
    }

    /// Begins another run. What the last one left to collect is kept.
    #[cfg(feature = "remote")]
    pub fn restart(&mut self, resumed: Option<&crate::stored::StoredMessage>) {
        self.reducer.restart(resumed);
        self.usage = Usage::default();
        self.has_announced_streaming = false;
    }

    pub fn is_heard(&self) -> bool {
        self.listening != Listening::None
    }

    /// Whether listeners are to get the next event. Ask once for each.
    pub fn passes(&mut self, is_delta: bool) -> bool {
        let is_repeat = mem::replace(&mut self.was_delta, is_delta) && is_delta;
        self.is_heard() && !(is_repeat && self.listening == Listening::Sparse)
    }

    pub fn emit(&mut self, event: Event) {
        self.apply(&event);
        self.tell(event);
    }

    /// The display's half of `emit`.
    pub fn apply(&mut self, event: &Event) {
        self.reducer.apply(event);
        if let Some(usage) = event.usage() {
            self.usage += usage;
        }
    }

    /// The listeners' half of `emit`.
    pub fn tell(&mut self, event: Event) {
        let is_delta = matches!(
            event,
            Event::TextDelta { .. } | Event::ReasoningDelta { .. } | Event::ToolInputDelta { .. }
        );
        if self.passes(is_delta) || matches!(event, Event::Error { .. } | Event::RunDone { .. }) {
            self.effects.push(Effect::emit(event));
        }
    }

    pub fn ask(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Does nothing if the run has asked about this subject before.
    pub fn ask_once(&mut self, subject: &str, effect: Effect) {
        if self.asked.add(subject) {
            self.ask(effect);
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        let has_begun = self.reducer.is_streaming() && !self.has_announced_streaming;
        let is_urgent = has_begun || self.reducer.is_backed_up();
        if is_urgent || (self.reducer.has_changes() && !self.has_announced_changes) {
            self.has_announced_changes = true;
            self.has_announced_streaming |= has_begun;
            // First, so that a listener which reads the state finds its event in it.
            self.effects.insert(0, Effect::changed(is_urgent));
        }
        mem::take(&mut self.effects)
    }

    pub fn take_patches(&mut self) -> Vec<Patch> {
        self.has_announced_changes = false;
        self.reducer.take_patches()
    }
}
