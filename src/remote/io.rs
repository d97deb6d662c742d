//! What goes into a reader and what comes out.

use serde::{Deserialize, Deserializer, Serialize};
use serde_with::skip_serializing_none;

use crate::display::Patch;
use crate::error::Failure;
use crate::event::Event;
use crate::json::Json;
use crate::message::Usage;
use crate::outbox::{HostEffect, Listening};

/// Something that happened, apart from bytes arriving.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields, rename = "RemoteInput"))]
#[serde(rename_all = "camelCase")]
pub enum Input {
    Begin(Box<RunSetup>),
    Listen(Listening),
    /// Credentials that go with a request, to be kept out of whatever comes back.
    Secrets(Vec<String>),
    /// A response with this status begins.
    Response(u16),
    BodyEnd,
    /// The connection failed or timed out.
    Disconnected(Failure),
    /// A command failed, which ends the run.
    Fail(Failure),
    /// Ends the run. Nothing more of it will arrive.
    Abort,
    /// The request never left, so the calls that were marked for it have not started.
    Unsent,
    /// Frames wait from `block`, or from the end of a run, until `proceed` or `begin`.
    Block,
    Proceed,
    /// Drops the frames that wait.
    Discard,
    /// Shows a warning.
    Notice(String),
    Mastra(
        #[serde(deserialize_with = "read_mastra_input")]
        #[cfg_attr(feature = "typescript", ts(as = "MastraInput"))]
        MastraInput,
    ),
}

/// A function of its own, so that the build can leave it out of an AI SDK client's download.
#[inline(never)]
fn read_mastra_input<'de, D: Deserializer<'de>>(source: D) -> Result<MastraInput, D::Error> {
    MastraInput::deserialize(source)
}

/// Opens a run.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct RunSetup {
    pub message_id: String,
    /// The assistant message that the run goes on with.
    pub resumed: Option<Json>,
    /// How many notices are on show.
    pub notices: Option<u32>,
    /// Calls are still pending, so the run ends as paused at once.
    pub is_waiting: Option<bool>,
    /// Frames wait until `proceed`.
    pub is_blocked: Option<bool>,
    /// The code for calls is in a part of the build that has yet to be linked.
    pub lacks_tools: Option<bool>,
    /// The response is one that had begun earlier, and no turn is posted.
    pub is_rejoining: Option<bool>,
    /// Approved calls that the host marked as started before it sent them.
    pub marked: Option<Vec<String>>,
    /// The ids of the other messages, which the reply must not take.
    pub taken_ids: Option<Vec<String>>,
    /// The names of tools that only the page can run.
    pub page_tools: Option<Vec<String>>,
    /// An id for the reply, should it turn out not to continue `resumed`.
    pub spare_id: Option<String>,
    /// The app's state, as it is posted.
    pub state: Option<Json>,
    /// That is the `appState` on show.
    pub is_state_shown: Option<bool>,
    /// The user's message that is on show, and is being posted.
    pub prompt: Option<Json>,
    /// A message or an answer is being posted, so the server has yet to start.
    pub is_posted: Option<bool>,
}

/// What the host has learnt from Mastra's commands. JSON is as the server sent it.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub enum MastraInput {
    /// The session's stream has been opened.
    StreamOpened,
    /// Ends the run, whose remaining frames will still arrive.
    Leave,
    /// The server has taken the user's decision about this call.
    Answered(String),
    /// The server has not, since another client decided first.
    Overruled(String),
    /// This message is being sent as a follow-up.
    FollowUp(Json),
    /// The session as the server has it, and the messages if they are to be shown.
    Sync {
        session: Json,
        messages: Option<Json>,
    },
    Goal(Json),
    Modes(Json),
    Mode(String),
    Model(String),
    Threads(Json),
    /// The current thread. The per-turn style has none until its first message.
    Thread(Option<String>),
    Renamed {
        id: String,
        title: String,
    },
    /// A title to show until the server has one. No event tells of it.
    ProvisionalTitle {
        id: String,
        title: String,
    },
    Deleted(String),
}

/// Something for the host to do.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields, rename = "RemoteEffect"))]
#[serde(tag = "effect", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Effect {
    Emit {
        event: Event,
    },
    #[serde(rename = "emit")]
    EmitBackend {
        event: BackendEvent,
    },
    #[serde(rename = "emit")]
    EmitResource {
        event: ResourceEvent,
    },
    /// An event that listeners get as the backend sent it, with the fields that we do not know.
    #[serde(rename = "emit")]
    Relay {
        event: Json,
    },
    /// There are patches to take. It is not said again until they have been, unless it is urgent.
    Changed {
        is_urgent: bool,
    },
    /// Emit `state.changed`. The patches lead from the `appState` of the last such effect to this
    /// one's, so that a small change to a large state costs its own size.
    AppState {
        patches: Vec<Patch>,
    },
    /// Close the connection.
    Disconnect,
    /// What a handler says that it allows.
    Offer {
        offer: Json,
    },
    /// The patches build the stored conversation on an empty display.
    History {
        patches: Vec<Patch>,
        /// The thread's total.
        usage: Option<Usage>,
        /// What the last reply failed with.
        error: Option<Failure>,
    },
    /// The server has a run that is not on show. Frames wait until one is begun for it.
    Adopt {
        /// It goes on with the last message.
        is_resumed: bool,
    },
    /// A call has come. Frames wait until the host has linked the code for calls, and says `proceed`.
    LoadTools,
    /// The stored thread has messages that are not on show.
    Reload,
    /// The session has moved to another thread.
    ThreadChanged,
    /// The server is still sending a run that we have left, until `stopped`.
    Stopping,
    Stopped,
}

impl HostEffect for Effect {
    fn emit(event: Event) -> Self {
        Self::Emit { event }
    }

    fn changed(is_urgent: bool) -> Self {
        Self::Changed { is_urgent }
    }
}

/// An event that only a backend has.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum BackendEvent {
    #[serde(rename = "notice")]
    Notice { text: String, level: &'static str },
    #[serde(rename = "mode.changed")]
    ModeChanged { mode: String },
    #[serde(rename = "model.changed")]
    ModelChanged { model: String },
    #[serde(rename = "state.changed")]
    StateChanged { state: Json },
    #[serde(rename = "queue.updated")]
    QueueUpdated { count: usize },
    #[serde(rename = "goal.updated")]
    GoalUpdated { goal: Json },
}

/// A change to a thread, the workspace or the memory.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct ResourceEvent {
    /// Ends in the backend's own word for the change, as in `thread.created`.
    pub r#type: String,
    pub thread_id: Option<String>,
    pub title: Option<String>,
    pub workspace: Option<Json>,
    pub memory: Option<Json>,
}
