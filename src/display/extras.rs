//! What backends show that no event of ours describes.

use serde_json::Value;

use super::open_message::{Approval, Kind};
use super::{Address, Patches, Reducer};
use crate::json::Json;
use crate::message::Id;

impl Reducer {
    pub fn patches(&mut self) -> &mut Patches {
        &mut self.message.patches
    }

    /// Where the message is, once it has been shown.
    pub fn address(&self) -> Option<Address> {
        self.message.exists.then(|| self.message.address())
    }

    /// Shows the message, even if it has no parts yet.
    pub fn show(&mut self) -> Address {
        self.message.create();
        self.message.address()
    }

    /// Gives the message the id by which its backend knows it.
    pub fn rename(&mut self, id: &str) {
        if let Some(message) = self.address() {
            self.message.patches.set(message.key("id"), id);
        }
        self.message.id = id.into();
    }

    pub fn part(&self, id: &str) -> Option<Address> {
        Some(self.message.part(self.message.find(&id.into())?))
    }

    /// The ids of the parts from `start` on.
    pub fn part_ids(&self, start: usize) -> Vec<Id> {
        self.message.parts.iter().skip(start).filter_map(|part| part.id.clone()).collect()
    }

    pub fn part_count(&self) -> usize {
        self.message.parts.len()
    }

    /// Adds a part as it is given, or replaces the one with that id.
    pub fn put_part(&mut self, id: &str, part: &Value) {
        if let Some(address) = self.part(id) {
            return self.message.patches.set(address, part);
        }
        let kind = if part["type"] == "step-start" { Kind::StepStart } else { Kind::Other };
        self.message.add(Some(&id.into()), kind, &Json::of(part));
    }

    /// From here on, nothing sets the chat's status.
    pub fn end_streaming(&mut self) {
        self.is_streaming = true;
    }

    /// For a backend that places its own step markers.
    pub fn omit_step_start(&mut self) {
        self.message.owes_step_start = false;
    }

    /// Turns the deltas that have gathered into patches, so that a later patch overrides them.
    pub fn flush(&mut self) {
        self.message.read_deltas();
    }

    pub fn forget_approval(&mut self, id: &str) {
        if let Some(index) = self.message.find(&id.into()) {
            self.message.parts[index].kind = Kind::tool(Approval::None);
        }
    }

    pub fn open_shell(&mut self, id: &str) {
        self.shells.open(&id.into(), &mut self.message.patches);
    }

    pub fn set_subagent_model(&mut self, id: &str, model: &Value) {
        self.subagents.set_model(&id.into(), model, &mut self.message.patches);
    }
}
