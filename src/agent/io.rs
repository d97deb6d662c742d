//! What goes into a run and what comes out.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::cost::Cost;
use crate::dialect::{Body, NoticeCode, Repairs, Settings};
use crate::error::Failure;
use crate::event::{Event, Pending, RunStatus, ShellStream, Step};
use crate::json::Json;
use crate::limits::Limits;
use crate::message::{Id, TextKind, Usage};
use crate::outbox::{HostEffect, Listening};
use crate::stored::{StoredMessage, StoredPart};

/// What is fixed for the whole of a run.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// Random. Part ids, idempotency keys and jitter are derived from it.
    pub entropy: String,
    pub message_id: String,
    pub max_steps: u32,
    /// Steps that other processes finished in this run.
    pub earlier_steps: u32,
    pub max_cost: Option<Cost>,
    /// The `max_cost` that the run began with, under another process.
    pub first_max_cost: Option<Cost>,
    /// What the run has used under other processes.
    pub earlier_usage: Json,
    /// The resumed reply was cut off in the same work, so its steps and cost count as this run's.
    pub counts_resumed: bool,
    /// The budget of a run that this one works for is spent.
    pub is_over_budget: bool,
    /// The host prices requests, or tells the app of them.
    pub is_metered: bool,
    pub retry: RetryConfig,
    /// The agent never makes a failed request again, even hours later.
    pub is_retry_off: bool,
    /// The ids of the fallback models, in order.
    pub fallbacks: Vec<String>,
    #[cfg_attr(feature = "typescript", ts(type = "Partial<Limits>"))]
    pub limits: Limits,
    /// Call ids that the conversation already uses.
    pub call_ids: Vec<String>,
    pub listening: Listening,
    /// The resumed message still has calls that wait for an answer.
    pub is_waiting: bool,
    pub checks_input: bool,
    /// The steps whose text output guardrails see, if there are any. They see all reasoning.
    pub checks_output: Option<CheckedSteps>,
    pub holds_output: bool,
    pub reports_steps: bool,
    pub has_goals: bool,
    pub output: Option<OutputConfig>,
    pub compaction: Option<CompactionConfig>,
    /// Given if the thread has tasks.
    #[cfg_attr(feature = "typescript", ts(type = "TaskFacts", optional))]
    pub tasks: Option<Json>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", default)]
pub struct RetryConfig {
    /// Further attempts for each model. Default 2.
    pub max_retries: u32,
    /// The first wait, which doubles with each attempt. Default 500.
    pub initial_delay_ms: u32,
    /// Where the doubling stops. Default 8,000.
    pub max_delay_ms: u32,
    /// Retry even after deltas were shown. By default only a chat does, as it can take them back.
    pub mid_stream: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum CheckedSteps {
    Each,
    Last,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct OutputConfig {
    pub mode: OutputMode,
    pub max_retries: u32,
    pub reuse: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum OutputMode {
    FinalTurn,
    SinglePass,
    EveryTurn,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct CompactionConfig {
    pub context_window: u32,
    pub threshold_tokens: u32,
    pub keep_recent: u32,
}

/// Something for the host to do. Most are answered by one [`Input`].
#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(tag = "effect", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Effect {
    Emit {
        event: Event,
    },
    /// There are patches to take. It is not said again until they have been, unless it is urgent.
    Changed {
        is_urgent: bool,
    },
    /// Run the input guardrails.
    CheckInput,
    /// Save a checkpoint, then gather the settings and messages for a request.
    Prepare {
        step: u32,
        is_first_attempt: bool,
        /// Which fallback model to use instead of the main one.
        fallback: Option<usize>,
        refresh_token: bool,
        /// Tools' results may have to be cut, so the core needs them whole, and its code for that.
        reads_results: bool,
        /// The files that this request is to go without, as a trial.
        #[cfg_attr(
            feature = "typescript",
            ts(type = "[id: number, cause: FileCause][]", optional)
        )]
        without: Option<Json>,
    },
    /// The evidence is in: the rest of the run goes without these files. Tell the person.
    LeaveOut {
        #[cfg_attr(feature = "typescript", ts(type = "[id: number, cause: FileCause][]"))]
        files: Json,
    },
    Send {
        url: String,
        headers: Vec<(&'static str, &'static str)>,
        /// Where the token goes, if not in `authorization`.
        token_header: Option<&'static str>,
        /// How many of the host's passages go after the body's first section. It drops the others.
        reused: u32,
        /// How many sections come before the last. All of those but the first are new passages.
        sections: u32,
        /// Crosses by itself, to be spared a second round of escaping, and is written out only then.
        #[serde(skip)]
        #[cfg_attr(feature = "typescript", ts(skip))]
        body: Body,
    },
    /// Tell the developer, once in a run, of a setting that was left out or changed. One with a
    /// code is for the person too.
    Notice {
        text: String,
        code: Option<NoticeCode>,
    },
    /// Keep these for the model and host of the last request, and give them with later ones.
    Remember {
        repairs: Repairs,
    },
    /// The reply is complete. Read on for this long at most, for frames that trail it.
    Linger {
        ms: u32,
    },
    /// Close the connection.
    Disconnect,
    /// The request is over. Record it, unless it cost nothing, and answer at once with its cost.
    Meter {
        usage: Option<Usage>,
    },
    /// Tell the run's sub-agents and summaries to make no more requests.
    OverBudget,
    /// The run is over. End its sub-agents, pass on their last usage, and wait for the app's ledger.
    Settle,
    Wait {
        ms: u32,
    },
    Summarize {
        system: &'static str,
        text: String,
    },
    /// The model would stop. Say which goal is set.
    ReadGoal,
    /// Give as `Messages` the one that comes before the last `skipped`, if there is one. Save a
    /// checkpoint before the first.
    ReadBack {
        skipped: u32,
    },
    /// Ask the judging model.
    Judge {
        system: &'static str,
        text: String,
    },
    /// Run the output guardrails.
    CheckOutput {
        kind: TextKind,
        text: String,
    },
    Validate {
        value: Json,
    },
    /// Ask the app whether this answer needs a synthesis turn.
    AskFinalize {
        text: String,
    },
    /// Run the hook that follows a step.
    AfterStep {
        step: u32,
        result: Option<Step>,
        /// Its calls follow, for which the core needs the `extended` part.
        has_calls: bool,
    },
    /// Look the tool up, validate its input, and run its guardrails.
    CheckTool {
        tool_call_id: Id,
        tool_name: Id,
        input: Json,
        /// The call has passed before, and its input has been shown: it must not be rewritten.
        is_approved: bool,
        /// The input as the person changed it when they approved. It has passed nothing yet.
        correction: Option<Json>,
    },
    /// Save a checkpoint, then execute the call.
    RunTool {
        tool_call_id: Id,
        idempotency_key: Id,
    },
    /// Store the call as a task, and answer as for a tool.
    HandOver {
        tool_call_id: Id,
        reason: HandOver,
        /// It counts against the limit on running tasks.
        is_limited: bool,
        /// Set if the call's own tool has deferred it.
        #[cfg_attr(feature = "typescript", ts(type = "{ until?: number }", optional))]
        deferred: Option<Json>,
    },
    /// An approved plan leads to this mode.
    SwitchMode {
        mode: String,
    },
    /// Tell related runs, such as sub-agents, that this call id is taken.
    Claim {
        id: Id,
    },
}

/// Why a call leaves its reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum HandOver {
    Background,
    /// It waits for someone other than the user.
    Approval,
    /// Its tool has returned, and it or a call of its sub-agent waits for a job or an approver.
    Paused,
}

impl HostEffect for Effect {
    fn emit(event: Event) -> Self {
        Self::Emit { event }
    }

    fn changed(is_urgent: bool) -> Self {
        Self::Changed { is_urgent }
    }
}

/// Something that happened. One that the run is not waiting for is ignored.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Input {
    /// Earlier messages may be blocked while the one to be answered passes.
    InputChecked {
        verdict: Verdict,
        is_last_blocked: bool,
    },
    /// Credentials that go with a request, to be kept out of whatever comes back.
    Secrets(Vec<String>),
    /// A piece of a long history, which comes ahead of `Prepared` so that no one call takes long.
    /// Also the answer to `ReadBack`.
    Messages(
        #[cfg_attr(feature = "typescript", ts(type = "readonly unknown[]"))] Vec<StoredMessage>,
    ),
    /// More parts of the last of those messages.
    Parts(#[cfg_attr(feature = "typescript", ts(type = "readonly unknown[]"))] Vec<StoredPart>),
    Prepared(Box<Prepared>),
    Response {
        status: u16,
        retry_after_ms: Option<u32>,
        should_retry: Option<bool>,
    },
    BodyEnd,
    /// The connection failed or timed out.
    Disconnected(Failure),
    /// The cost of the request, or null.
    Priced(Json),
    OverBudget,
    Settled,
    /// A wait, or the hook after a step, is over.
    Proceed,
    Summarized {
        text: String,
        usage: Json,
        error_text: Option<String>,
    },
    /// The goal that is set, or null: `{id, objective, maxRuns}`, and as `earlier` its last update.
    Goal(Json),
    /// The judge's answer, which is empty if there was none.
    Judged {
        text: String,
        usage: Json,
        failure: Option<Failure>,
    },
    OutputChecked(Verdict),
    /// The output fits its schema, which left it as it was.
    Valid,
    /// It fits, and the schema has made this of it.
    Transformed(Json),
    Invalid(String),
    Finalize(bool),
    ToolChecked(ToolCheck),
    ToolFinished(ToolResult),
    ToolReported {
        tool_call_id: Id,
        report: Report,
    },
    Data {
        name: String,
        data: Json,
        id: Option<Id>,
        transient: Option<bool>,
    },
    /// The app cites a source.
    Source {
        url: Option<String>,
        title: Option<String>,
        filename: Option<String>,
        media_type: Option<String>,
        /// The span that it supports. Both are given, or neither.
        start: Option<u32>,
        end: Option<u32>,
    },
    Metadata(Json),
    /// The request has left, and holds about this many tokens.
    Sent(u32),
    Steer {
        id: Id,
        parts: Json,
    },
    Tasks(#[cfg_attr(feature = "typescript", ts(type = "TaskFacts"))] Json),
    /// An input guardrail refused a steer. The run goes on.
    SteerBlocked(Ruling),
    /// A related run has taken this call id.
    Reserve(String),
    Listen(Listening),
    Abort,
    /// The app's own code failed.
    Fail(Failure),
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Prepared {
    pub settings: Settings,
    /// Those that have not come ahead.
    #[cfg_attr(feature = "typescript", ts(type = "readonly unknown[]"))]
    pub messages: Vec<StoredMessage>,
    /// The files that are in the messages, oldest first.
    #[cfg_attr(feature = "typescript", ts(type = "OfferedFile[]", optional))]
    pub files: Option<Json>,
    pub can_refresh_token: bool,
    pub mode: Option<String>,
    pub unwatched: Option<Unwatched>,
}

/// The facts about work that has nobody to press Retry: a task, or a turn that is owed to a result
/// or to server code.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Unwatched {
    /// How often in a row it has rested.
    pub rests: u32,
    /// For a task, how many calls its sub-agents have finished.
    pub finished_calls: Option<u32>,
}

/// What a list of guardrails made of something.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(default)]
pub struct Verdict {
    pub rewrites: Vec<Ruling>,
    /// Several only where several messages were checked.
    pub blocks: Vec<Ruling>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Ruling {
    pub name: String,
    pub reason: Option<String>,
    pub message_id: Option<Id>,
    pub value: Option<Json>,
}

/// The facts about a call, from which the run decides what to do with it.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct ToolCheck {
    pub tool_call_id: Id,
    /// The tool is unknown, or refuses the input.
    pub error_text: Option<String>,
    pub verdict: Option<Verdict>,
    pub needs_approval: Option<bool>,
    /// The role that must approve the call. An approval by anyone else has not counted.
    pub approver: Option<Id>,
    pub is_question: Option<bool>,
    pub sequential: Option<bool>,
    pub idempotent: Option<bool>,
    pub polls: Option<bool>,
    pub background: Option<bool>,
    /// Its tool saves its own progress, as a sub-agent does.
    pub keeps_checkpoints: Option<bool>,
    /// The thread can keep tasks.
    pub keeps_tasks: Option<bool>,
    /// It submits a plan, which is carried out in this mode.
    pub next_mode: Option<String>,
    /// Its task was stored before its run was cut off.
    pub has_task: Option<bool>,
    /// Given for a call that needs approval, or has had it: `{description, schema, salt}`,
    /// `isEditable`, and for a plan `isPlan` and `nextMode`.
    pub definition: Option<Json>,
    /// The terms under which the person said that the tool may always run.
    pub granted: Option<Json>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub tool_call_id: Id,
    pub outcome: ToolOutcome,
    /// A hook around the tool failed, which ends the run.
    pub failure: Option<Failure>,
    /// The run is about to be aborted, so nothing more should begin.
    pub is_stopping: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ToolOutcome {
    Done {
        output: Json,
        model_output: Option<Json>,
    },
    /// It has become a task, in which these calls wait.
    Begun(Vec<Pending>),
    Error(String),
    /// It ran out of time, and may or may not have taken effect.
    Interrupted(String),
    /// It waits for a person: a sub-agent's call, or its own if its approval could not be saved.
    Paused(Vec<Pending>),
}

/// What a tool says while it runs.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub enum Report {
    Update(Json),
    Shell { stream: ShellStream, text: String },
    Todos(Json),
    ChildStart(String),
    ChildEvent(Json),
    ChildDone { status: RunStatus, messages: Json, pending: Vec<Pending> },
}
