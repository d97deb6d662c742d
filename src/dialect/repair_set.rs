//! What a host has refused before, and so is changed in later requests to it.

use serde::{Deserialize, Serialize};

use super::models::Efforts;

/// The reason that a notice gives for a repair.
pub const REFUSED: &str = "the server refused it";

/// A change that is made to every later request to one model at one host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repair {
    /// The bits below this one hold the efforts that the server said it takes.
    Effort = 7,
    Temperature,
    Summary,
    Include,
    StreamOptions,
    CapName,
    JsonMode,
    Cache,
    ForcedTool,
    Replay,
    Responses,
    ResponsesForTools,
    /// The host turned out to have no Responses endpoint.
    ChatOnly,
    ToolsWithoutReasoning,
    /// The model, or its server, takes no tools at all.
    NoTools,
}

/// A set of repairs, as bits. The shim keeps it between runs, and merges two with a bitwise or.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(transparent)]
pub struct Repairs(u32);

impl Repairs {
    pub fn has(self, repair: Repair) -> bool {
        self.0 & 1 << repair as u32 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn efforts(self) -> Efforts {
        Efforts(self.0 as u8 & Efforts::ALL)
    }

    /// Adds the efforts that the server said it takes.
    pub(super) fn with_efforts(self, efforts: Efforts) -> Self {
        Self(self.0 | u32::from(efforts.0))
    }

    pub(super) fn with(self, repair: Repair) -> Self {
        self.with_if(repair, true)
    }

    pub(super) fn with_if(self, repair: Repair, is_added: bool) -> Self {
        Self(self.0 | u32::from(is_added) << repair as u32)
    }
}
