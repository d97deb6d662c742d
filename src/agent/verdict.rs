//! The events that tell of what guardrails made of an input, a call or an output.

use super::io::Verdict;
use super::outbox::Outbox;
use crate::event::{Event, GuardrailKind};
use crate::json::Json;
use crate::message::Id;

impl Verdict {
    /// Emits what the guardrails did, and returns whether one of them blocked.
    #[inline(never)]
    pub(super) fn announce(
        &self,
        kind: GuardrailKind,
        tool_call_id: Option<&Id>,
        out: &mut Outbox,
    ) -> bool {
        for rewrite in &self.rewrites {
            out.emit(Event::GuardrailRewrote {
                name: rewrite.name.clone(),
                kind,
                message_id: rewrite.message_id.clone(),
                tool_call_id: tool_call_id.cloned(),
                // Text that one check rewrote may yet be blocked by the next.
                value: rewrite.value.clone().filter(|_| kind != GuardrailKind::Output),
            });
        }
        for block in &self.blocks {
            out.emit(Event::GuardrailTripped {
                name: block.name.clone(),
                kind,
                reason: block.reason.clone(),
                message_id: block.message_id.clone(),
                tool_call_id: tool_call_id.cloned(),
            });
        }
        !self.blocks.is_empty()
    }

    pub(super) fn last_value(&self) -> Option<&Json> {
        self.rewrites.last()?.value.as_ref()
    }
}
