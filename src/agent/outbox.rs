//! The one path that every event takes: to the reducer, and to whoever listens.

use std::mem;

use super::io::{Effect, Listening};
use crate::display::{Patch, Reducer};
use crate::event::Event;
use crate::message::Usage;

pub struct Outbox {
    pub listening: Listening,
    /// Summed here, so that the total is exactly what the events say.
    pub usage: Usage,
    effects: Vec<Effect>,
    reducer: Reducer,
    has_announced_changes: bool,
    has_announced_streaming: bool,
}

impl Outbox {
    pub fn new(reducer: Reducer, listening: Listening) -> Self {
        Self {
            listening,
            usage: Usage::default(),
            effects: Vec::new(),
            reducer,
            has_announced_changes: false,
            has_announced_streaming: false,
        }
    }

    pub fn emit(&mut self, event: Event) {
        self.reducer.apply(&event);
        if let Some(usage) = event.usage() {
            self.usage += usage;
        }
        let is_essential = matches!(event, Event::Error { .. } | Event::RunDone { .. });
        if is_essential || !matches!(self.listening, Listening::None) {
            self.effects.push(Effect::Emit { event });
        }
    }

    pub fn ask(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        let has_begun = self.reducer.is_streaming() && !self.has_announced_streaming;
        let is_urgent = has_begun || self.reducer.is_backed_up();
        if is_urgent || (self.reducer.has_changes() && !self.has_announced_changes) {
            self.has_announced_changes = true;
            self.has_announced_streaming |= has_begun;
            // First, so that a listener which reads the state finds its event in it.
            self.effects.insert(0, Effect::Changed { is_urgent });
        }
        mem::take(&mut self.effects)
    }

    pub fn take_patches(&mut self) -> Vec<Patch> {
        self.has_announced_changes = false;
        self.reducer.take_patches()
    }
}
