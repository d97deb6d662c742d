//! Everything that happens in a run. Events alone are enough to rebuild its messages.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::error::Failure;
use crate::json::{Json, ValueExt};
use crate::message::{FinishReason, Id, ProviderMetadata, Usage};

/// An event as the core makes it. The shim adds `seq` and `runId`.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields, rename = "CoreEvent"))]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum Event {
    #[serde(rename = "run.start")]
    RunStart { message_id: Id },
    #[serde(rename = "run.done")]
    RunDone { result: Outcome },
    #[serde(rename = "step.start")]
    StepStart {
        step: u32,
        /// The step's text is the JSON of the structured output.
        structured: Option<bool>,
        /// The step's text will be checked by a guardrail, which may withdraw it.
        guarded: Option<bool>,
    },
    #[serde(rename = "step.done")]
    StepDone {
        step: u32,
        finish_reason: FinishReason,
        usage: Usage,
        model: Option<String>,
        mode: Option<String>,
        /// A failure or a stop ended the step before the model did.
        cut: Option<bool>,
    },
    /// A request that no `step.done` or `compaction.done` counts, such as an attempt that was retried.
    #[serde(rename = "usage")]
    Usage { usage: Usage, model: Option<String> },
    #[serde(rename = "step.reset")]
    StepReset { step: u32, part_ids: Vec<Id> },

    #[serde(rename = "text.delta")]
    TextDelta { part_id: Id, text: String },
    #[serde(rename = "text.done")]
    TextDone { part_id: Id, text: String, provider_metadata: Option<ProviderMetadata> },
    #[serde(rename = "reasoning.delta")]
    ReasoningDelta { part_id: Id, text: String },
    #[serde(rename = "reasoning.done")]
    ReasoningDone { part_id: Id, text: String, provider_metadata: Option<ProviderMetadata> },

    #[serde(rename = "tool.input.start")]
    ToolInputStart { tool_call_id: Id, tool_name: Id, provider_executed: Option<bool> },
    #[serde(rename = "tool.input.delta")]
    ToolInputDelta { tool_call_id: Id, tool_name: Id, text: String },
    #[serde(rename = "tool.input.done")]
    ToolInputDone {
        tool_call_id: Id,
        tool_name: Id,
        input: Json,
        idempotency_key: Option<Id>,
        provider_metadata: Option<ProviderMetadata>,
    },
    /// The person changed the input as they approved the call.
    #[serde(rename = "tool.input.corrected")]
    ToolInputCorrected { tool_call_id: Id, tool_name: Id, input: Json },
    #[serde(rename = "tool.start")]
    ToolStart { tool_call_id: Id, tool_name: Id, input: Json },
    #[serde(rename = "tool.update")]
    ToolUpdate { tool_call_id: Id, tool_name: Id, output: Json },
    #[serde(rename = "tool.done")]
    ToolDone {
        tool_call_id: Id,
        tool_name: Id,
        output: Json,
        /// What the model reads instead of `output`.
        model_output: Option<Json>,
    },
    #[serde(rename = "tool.error")]
    ToolError {
        tool_call_id: Id,
        tool_name: Id,
        error_text: String,
        /// The input as it arrived, if it never became whole.
        raw_input: Option<String>,
        /// The tool had started, so whether it took effect is unknown.
        interrupted: Option<bool>,
        /// Set if the result is ours, because the run ended before the tool gave one.
        closed: Option<CloseReason>,
    },
    #[serde(rename = "tool.denied")]
    ToolDenied {
        tool_call_id: Id,
        tool_name: Id,
        reason: Option<String>,
        /// A guardrail denied it, and no person.
        blocked: Option<bool>,
    },
    #[serde(rename = "shell.output")]
    ShellOutput { tool_call_id: Id, tool_name: Id, stream: ShellStream, text: String },
    #[serde(rename = "approval.requested")]
    ApprovalRequested(Pending),
    #[serde(rename = "question.asked")]
    QuestionAsked(Pending),

    #[serde(rename = "subagent.start")]
    SubagentStart { tool_call_id: Id, tool_name: Id, task: String },
    #[serde(rename = "subagent.event")]
    SubagentEvent {
        tool_call_id: Id,
        #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
        event: Value,
    },
    #[serde(rename = "subagent.done")]
    SubagentDone {
        tool_call_id: Id,
        status: RunStatus,
        /// The child's transcript.
        messages: Option<Json>,
    },

    #[serde(rename = "structured.synthesis_start")]
    SynthesisStart,
    #[serde(rename = "structured.reuse")]
    StructuredReuse {
        /// The text parts that were the answer.
        part_ids: Vec<Id>,
    },
    #[serde(rename = "structured.done")]
    StructuredDone { output: Json },

    #[serde(rename = "provider.retry")]
    ProviderRetry { attempt: u32, max_retries: u32, delay_ms: u32, model: String, error: Failure },
    #[serde(rename = "provider.fallback")]
    ProviderFallback { from: String, to: String, error: Failure },
    #[serde(rename = "guardrail.tripped")]
    GuardrailTripped {
        name: String,
        kind: GuardrailKind,
        reason: Option<String>,
        message_id: Option<Id>,
        tool_call_id: Option<Id>,
    },
    #[serde(rename = "guardrail.rewrote")]
    GuardrailRewrote {
        name: String,
        kind: GuardrailKind,
        message_id: Option<Id>,
        tool_call_id: Option<Id>,
        /// The message's new parts, or the call's new input.
        value: Option<Json>,
    },
    #[serde(rename = "compaction.start")]
    CompactionStart { tokens_before: u64, context_window: u64 },
    #[serde(rename = "compaction.done")]
    CompactionDone {
        tokens_before: u64,
        tokens_after: u64,
        compaction: Option<Compaction>,
        /// What the summary cost.
        usage: Option<Usage>,
        /// Why there is no new summary.
        error_text: Option<String>,
    },
    #[serde(rename = "input.steered")]
    InputSteered { id: Id, parts: Json },

    #[serde(rename = "source")]
    Source {
        part_id: Id,
        url: Option<String>,
        title: Option<String>,
        filename: Option<String>,
        media_type: Option<String>,
    },
    /// The source with this `part_id` supports a span of its step's text, in UTF-16 code units.
    #[serde(rename = "citation")]
    Citation { part_id: Id, start: u32, end: u32 },
    #[serde(rename = "file")]
    File {
        part_id: Id,
        media_type: String,
        url: String,
        provider_metadata: Option<ProviderMetadata>,
    },
    /// A block that must go back to its provider, and has nothing to show.
    #[serde(rename = "custom")]
    Custom { part_id: Id, kind: String, provider_metadata: Option<ProviderMetadata> },
    #[serde(rename = "data")]
    Data {
        name: String,
        data: Json,
        /// The part replaces the reply's earlier one of this name and id.
        id: Option<Id>,
        /// Listeners hear of it, and it makes no part.
        transient: Option<bool>,
    },
    /// Fields that the app sets in the reply's `metadata`.
    #[serde(rename = "metadata")]
    Metadata { metadata: Json },
    #[serde(rename = "todo.updated")]
    TodoUpdated {
        #[cfg_attr(feature = "typescript", ts(as = "Vec<Todo>"))]
        todos: Json,
    },
    #[serde(rename = "goal.updated")]
    GoalUpdated {
        /// Tells this goal from one that was set before it.
        goal_id: Id,
        goal: Json,
    },
    #[serde(rename = "error")]
    Error { error: Failure },
    #[serde(rename = "raw")]
    Raw { data: Json },
}

impl Event {
    /// The tokens that this event adds to the run's total.
    pub fn usage(&self) -> Option<Usage> {
        match self {
            Self::StepDone { usage, .. } | Self::Usage { usage, .. } => Some(*usage),
            Self::CompactionDone { usage, .. } => *usage,
            Self::SubagentEvent { event, .. } => child_usage(event),
            _ => None,
        }
    }

    /// The part that this event begins or changes, if the model wrote it.
    pub fn part_id(&self) -> Option<&Id> {
        match self {
            Self::TextDelta { part_id, .. }
            | Self::TextDone { part_id, .. }
            | Self::ReasoningDelta { part_id, .. }
            | Self::ReasoningDone { part_id, .. }
            | Self::Source { part_id, .. }
            | Self::File { part_id, .. }
            | Self::Custom { part_id, .. } => Some(part_id),
            Self::ToolInputStart { tool_call_id, .. } => Some(tool_call_id),
            _ => None,
        }
    }
}

/// The same for an event of a sub-agent.
pub fn child_usage(event: &Value) -> Option<Usage> {
    match event["type"].text() {
        "step.done" | "compaction.done" | "usage" => Some(Usage::from_json(&event["usage"])),
        "subagent.event" => child_usage(&event["event"]),
        _ => None,
    }
}

/// A run's result, less the messages and pending calls, which the shim holds.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub status: RunStatus,
    /// The final reply.
    pub text: String,
    pub output: Option<Json>,
    /// Of the last step.
    pub finish_reason: FinishReason,
    /// Summed over every request, those of sub-agents and summaries included.
    pub usage: Usage,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum RunStatus {
    Complete,
    Paused,
    Aborted,
    MaxSteps,
    MaxCost,
    /// The model kept making the same calls, with the same results.
    Repeating,
    Blocked,
    Error,
}

/// One reply of the model. A failed or aborted step holds what had arrived.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub text: String,
    pub reasoning: String,
    pub finish_reason: FinishReason,
    pub usage: Usage,
    /// Whole calls that are the client's to run, unknown tools included.
    pub tool_calls: Vec<ToolCall>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub tool_call_id: Id,
    pub tool_name: Id,
    pub input: Json,
}

/// A call that waits for a person.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    pub kind: PendingKind,
    pub id: Id,
    pub tool_call_id: Id,
    pub tool_name: Id,
    pub input: Json,
    /// In the event of an approval: what it is asked under, which its call keeps.
    pub terms: Option<Json>,
    /// Only someone with this role may approve it.
    pub approver: Option<Id>,
    /// Its tool has called `defer()`, so it waits for a job. `until` is when it is given up.
    #[cfg_attr(feature = "typescript", ts(type = "{ until?: number }", optional))]
    pub deferred: Option<Json>,
}

impl Pending {
    /// One that the conversation's own user answers.
    pub fn new(kind: PendingKind, id: Id, tool_call_id: Id, tool_name: Id, input: Json) -> Self {
        Self {
            kind,
            id,
            tool_call_id,
            tool_name,
            input,
            terms: None,
            approver: None,
            deferred: None,
        }
    }

    pub fn into_event(self) -> Event {
        match self.kind {
            PendingKind::Approval => Event::ApprovalRequested(self),
            PendingKind::Question => Event::QuestionAsked(self),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum PendingKind {
    Approval,
    Question,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum GuardrailKind {
    Input,
    Output,
    Tool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum ShellStream {
    Stdout,
    Stderr,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Todo {
    pub id: String,
    pub content: String,
    #[cfg_attr(feature = "typescript", ts(type = r#""pending" | "in_progress" | "completed""#))]
    pub status: String,
}

/// What the model is no longer sent. The visible transcript is unaffected.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Compaction {
    /// Tool outputs before this place are left out.
    pub pruned_before: Option<Place>,
    /// Everything before this place is replaced by `summary`.
    pub summarized_before: Option<Place>,
    pub summary: Option<String>,
}

/// The start of a user message, or of one step of an assistant message.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub message_id: String,
    pub part: usize,
}

impl Compaction {
    pub fn from_json(compaction: &Value) -> Option<Self> {
        let place = |place: &Value| {
            let part = place["part"].as_u64()? as usize;
            Some(Place { message_id: place["messageId"].text().to_owned(), part })
        };
        compaction.is_object().then(|| Self {
            pruned_before: place(&compaction["prunedBefore"]),
            summarized_before: place(&compaction["summarizedBefore"]),
            summary: compaction["summary"].filled().map(str::to_owned),
        })
    }
}

/// Why a call has a result that its tool did not give. After `interrupted` the outcome is unknown.
/// After the others, the tool has not run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum CloseReason {
    Cancelled,
    NotRun,
    CutShort,
    Interrupted,
}
