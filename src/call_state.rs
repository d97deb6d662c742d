//! The lifecycle of a tool call. `pkg/src/shim/run/call-state.ts` is the same in TypeScript, and the
//! tests of both read the cases in `tests/fixtures/call-states.json`.

use serde::Serialize;
use serde_json::Value;

use crate::event::{CloseReason, Event};
use crate::json::ValueExt;
use crate::message::Id;
use crate::stored::{StoredMessage, StoredPart};

/// A part's `state` and its notes, read together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallState {
    /// The input is still arriving.
    Streaming,
    /// The input is whole, and nothing has been done with it.
    Ready,
    NeedsApproval,
    /// A question, or a tool that the page runs.
    NeedsAnswer,
    /// The user has decided, and no run has acted on that yet.
    Approved,
    Declined,
    /// A sub-agent that has done part of its work, and can go on from its transcript.
    Paused,
    /// It may have started, and has no result.
    Running,
    /// The user's output or error is in the part, and no run has taken it up yet.
    Answered,
    Succeeded,
    Failed,
    Denied,
    /// Closed with an unknown outcome. A resumed run repeats it only if its tool is idempotent.
    Interrupted,
}

impl CallState {
    /// Give `message` where it may come from another library, or from a backend that was running.
    pub fn of(part: &StoredPart, message: Option<&StoredMessage>) -> Self {
        let notes = part.notes();
        let has = |name: &str| is_set(&notes[name]);
        let approved = part.approval()["approved"].as_bool();
        let is_output = part.state().starts_with("output-");
        if is_output && part.preliminary != Some(true) {
            return match part.state() {
                "output-denied" => Self::Denied,
                _ if has("replied") => Self::Answered,
                "output-available" => Self::Succeeded,
                _ if has("interrupted") => Self::Interrupted,
                _ => Self::Failed,
            };
        }
        // Another library's message has no status, and its open calls are the page's to answer.
        let is_foreign = message.is_some_and(|message| message.status.is_none())
            && notes.is_null()
            && part.provider_executed != Some(true);
        match part.state() {
            "input-streaming" => Self::Streaming,
            "approval-requested" => Self::NeedsApproval,
            _ if approved == Some(false) => Self::Declined,
            "input-available" if has("asked") || is_foreign => Self::NeedsAnswer,
            // An open call with an output is reporting progress.
            _ if has("started") || is_output => Self::Running,
            _ if has("messages") => Self::Paused,
            _ if approved == Some(true) => Self::Approved,
            _ if message.is_some_and(|it| is_set(&it.notes()["backendRunning"])) => Self::Running,
            _ => Self::Ready,
        }
    }

    /// The call that an event moves on, and its state from then on.
    pub fn after(event: &Event) -> Option<(&Id, Self)> {
        Some(match event {
            Event::ToolInputStart { tool_call_id, .. } => (tool_call_id, Self::Streaming),
            Event::ToolInputDone { tool_call_id, .. } => (tool_call_id, Self::Ready),
            Event::ApprovalRequested(pending) => (&pending.tool_call_id, Self::NeedsApproval),
            Event::QuestionAsked(pending) => (&pending.tool_call_id, Self::NeedsAnswer),
            Event::ToolStart { tool_call_id, .. } | Event::ToolUpdate { tool_call_id, .. } => {
                (tool_call_id, Self::Running)
            }
            Event::ToolDone { tool_call_id, .. } => (tool_call_id, Self::Succeeded),
            Event::ToolError { tool_call_id, interrupted: Some(true), .. } => {
                (tool_call_id, Self::Interrupted)
            }
            Event::ToolError { tool_call_id, .. } => (tool_call_id, Self::Failed),
            Event::ToolDenied { tool_call_id, .. } => (tool_call_id, Self::Denied),
            _ => return None,
        })
    }

    /// Whether the call has no result yet.
    pub fn is_open(self) -> bool {
        self != Self::Answered && !self.is_settled()
    }

    /// Whether the call has a result, and a run has taken that up.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Denied | Self::Interrupted)
    }

    pub fn waits_for_user(self) -> bool {
        matches!(self, Self::NeedsApproval | Self::NeedsAnswer)
    }
}

impl CloseReason {
    pub fn of(part: &StoredPart) -> Option<Self> {
        let text = part.error_text.as_deref().filter(|_| part.state() == "output-error")?;
        let notes = part.notes();
        Self::named(notes["closed"].text())
            .or(is_set(&notes["interrupted"]).then_some(Self::Interrupted))
            // Format 1 stored only the sentence.
            .or_else(|| {
                let all = [Self::Cancelled, Self::NotRun, Self::CutShort, Self::Interrupted];
                all.into_iter().find(|reason| reason.text() == text)
            })
    }

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "cancelled" => Self::Cancelled,
            "not-run" => Self::NotRun,
            "cut-short" => Self::CutShort,
            "interrupted" => Self::Interrupted,
            _ => return None,
        })
    }

    /// The `errorText`, which the model reads.
    pub fn text(self) -> &'static str {
        match self {
            Self::Cancelled => "The call was cancelled before the tool ran.",
            Self::NotRun => "The tool was not run, because the run ended first.",
            Self::CutShort => "The tool was not run, because its input was cut short.",
            Self::Interrupted => {
                "The tool was interrupted before it returned. Its outcome is unknown: it may have taken effect."
            }
        }
    }

    /// The event that closes a call. `raw_input` is what had arrived of an input that was cut short.
    pub fn event(self, tool_call_id: Id, tool_name: Id, raw_input: Option<String>) -> Event {
        Event::ToolError {
            tool_call_id,
            tool_name,
            error_text: self.text().to_owned(),
            raw_input,
            interrupted: (self == Self::Interrupted).then_some(true),
            closed: Some(self),
        }
    }
}

/// Whether JavaScript takes a note for true. The handler checks a call's state there, and the run
/// acts on it here, so the two must agree even about values that we never write.
fn is_set(note: &Value) -> bool {
    !(note.is_null() || *note == false || *note == 0 || *note == "")
}
