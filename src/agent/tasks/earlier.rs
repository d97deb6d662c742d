//! A model may repeat a call once in each turn that a result begins, which no one run would notice.
//! So a run counts on from what the turns before it did.

use serde::Deserialize;

use crate::agent::repeats::Repeats;
use crate::json::Json;
use crate::message::Id;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Earlier {
    /// A call that became a task.
    Task { tool_name: Id, input: Json },
    /// The model read how a task ended.
    Result { tool_name: Id, input: Json, output: Json },
    /// Any other call.
    Call,
    /// A person's message within a reply.
    Steer,
}

impl Earlier {
    pub fn replay(self, repeats: &mut Repeats) {
        match self {
            Self::Task { tool_name, input } => repeats.recall_task(&tool_name, &input),
            Self::Result { tool_name, input, output } => {
                repeats.task_ended(&tool_name, &input, output);
            }
            // Whether a call's tool polls is no longer known, so the call counts as progress.
            Self::Call | Self::Steer => repeats.forget(),
        }
    }
}
