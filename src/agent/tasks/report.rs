//! What the model reads of a task, and what the reply keeps of that.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::event::Pending;
use crate::json::{Json, ValueExt};
use crate::limits::{Limits, cut};
use crate::message::Id;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum TaskStatus {
    #[default]
    Queued,
    Running,
    Waiting,
    Done,
    Failed,
    Cancelled,
}

impl TaskStatus {
    /// Whoever cancelled a task knows that, so it is worth no step or turn of its own.
    pub fn is_news(self) -> bool {
        self != Self::Cancelled
    }
}

/// A task as it is now.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct TaskState {
    pub id: Id,
    pub status: TaskStatus,
    pub tool_name: Id,
    pub input: Json,
    /// Its approver has changed `input`. The reply still has the call as the model wrote it.
    pub is_corrected: bool,
    pub output: Option<Json>,
    /// What its tool gives the model in place of `output`.
    pub model_output: Option<Json>,
    pub error_text: Option<String>,
    pub is_interrupted: bool,
    /// It is behind a handler, where only the model reads why a task failed.
    pub is_served: bool,
    /// The agent's `max_tool_text_bytes`, if it has its own.
    pub max_text_bytes: Option<usize>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskReport {
    pub output: Json,
    pub model_output: Json,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Output<'a> {
    task_id: &'a str,
    status: TaskStatus,
    output: Option<&'a Json>,
    error_text: Option<&'a str>,
}

impl TaskState {
    #[inline(never)]
    pub fn report(&self) -> TaskReport {
        let Self { id, status, tool_name, .. } = self;
        let mut output = Output { task_id: id, status: *status, output: None, error_text: None };
        let mut for_model = object! {};
        let error_text = self.error_text.as_deref().unwrap_or_default();
        let later = "You will be given its result when it ends.";
        let mut news = match status {
            TaskStatus::Queued => format!("is queued. {later}"),
            TaskStatus::Running => format!("is running. {later}"),
            TaskStatus::Waiting => format!("is waiting. {later}"),
            TaskStatus::Done => format!("is done. Its result:\n{}", self.result_text()),
            TaskStatus::Failed if self.is_interrupted => format!("has no result. {error_text}"),
            TaskStatus::Failed => format!("failed. {error_text}"),
            TaskStatus::Cancelled => format!("was cancelled. {error_text}"),
        };
        match status {
            TaskStatus::Done => {
                output.output = self.output.as_ref();
                for_model = self.model_output.as_ref().map_or(for_model, Json::to_value);
            }
            TaskStatus::Failed | TaskStatus::Cancelled if self.is_served => {
                for_model.put("isPrivate", true.into());
            }
            TaskStatus::Failed | TaskStatus::Cancelled => output.error_text = Some(error_text),
            _ => {}
        }
        if self.is_corrected {
            news.push_str("\nIts input was changed by the person who approved it, to: ");
            news.push_str(self.input.text());
        }
        let mut text = format!("The task {id} ({tool_name}) {news}");
        // The output is kept whole beside this, and the model never reads more.
        cut(&mut text, self.max_text_bytes.unwrap_or(Limits::default().max_tool_text_bytes));
        for_model.put("text", text.into());
        TaskReport { output: Json::of(&output), model_output: Json::of(&for_model) }
    }

    fn result_text(&self) -> String {
        let own = self.model_output.as_ref().map(Json::to_value).unwrap_or_default();
        if let Some(text) = own["text"].as_str() {
            return text.to_owned();
        }
        self.output.clone().unwrap_or_default().to_plain_text()
    }
}

/// The output that stands in the reply for a call that has become a task, and what the model reads.
#[inline(never)]
pub fn receipt(id: &Id, pending: &[Pending]) -> (Json, Json) {
    let doing = match pending.first().and_then(|call| call.approver.as_ref()) {
        Some(role) => format!("waits for the approval of: {role}. The user cannot give that"),
        None => "has begun".to_owned(),
    };
    let text = format!(
        "The task {id} {doing}. You will be given its result when it ends, so do not repeat the \
         call. Go on, or end your turn."
    );
    let status = if pending.is_empty() { "running" } else { "waiting" };
    (Json::of(&object! { "taskId": &**id, "status": status }), Json::of(&object! { "text": text }))
}
