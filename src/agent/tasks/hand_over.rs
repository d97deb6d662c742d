//! Whether a call leaves its reply to become a task. Where the thread can keep none, it stays, and
//! the run waits for it or pauses.

use crate::agent::io::{HandOver, ToolCheck};
use crate::event::Pending;

impl HandOver {
    /// A call that its own user must approve or answer stays until they have.
    pub fn before_running(check: &ToolCheck) -> Option<Self> {
        if check.keeps_tasks != Some(true) {
            return None;
        }
        if check.has_task == Some(true) {
            return Some(Self::Paused);
        }
        if check.needs_approval == Some(true) {
            return check.approver.is_some().then_some(Self::Approval);
        }
        (check.background == Some(true) && check.is_question != Some(true))
            .then_some(Self::Background)
    }
}

/// The conversation stands still only for its own user.
pub fn waits_for_others(pending: &[Pending]) -> bool {
    pending.iter().any(|call| call.approver.is_some() || call.deferred.is_some())
}
