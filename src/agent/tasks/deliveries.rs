//! When the model is given the results of tasks, which are calls that earlier steps left running.
//!
//! A result enters the reply as a call that the run makes for the model. So it has a tool's
//! standing and not the user's, and the messages themselves show that it has been delivered.

use std::mem;

use serde::Deserialize;

use super::Tasks;
use super::report::{TaskReport, TaskState};
use crate::agent::Run;
use crate::event::Event;
use crate::json::{Json, ValueExt};
use crate::message::Id;

const LAST_TURN: &str = "This is your last turn until the user writes again, and later results \
    will wait for that. If any are still to come, tell the user to ask for them.";
const TURNS_USED: &str = "`maxTaskTurns` is reached. The results that are still to come will wait \
    for the next message.";

/// A task's result, as the call that fetches it.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Delivery {
    pub tool_call_id: Id,
    pub tool_name: Id,
    pub task: TaskState,
}

impl Tasks {
    pub fn has_deliveries(&self) -> bool {
        !self.deliveries.is_empty()
    }

    /// Whether a result has come that is worth another step, where the run would end.
    pub fn has_news(&self) -> bool {
        self.deliveries.iter().any(|delivery| delivery.task.status.is_news())
    }
}

impl Run {
    /// Call it between steps.
    #[inline(never)]
    pub(in crate::agent) fn deliver_results(&mut self) {
        // The step that was cut is about to be replaced, and would take the results with it.
        if !self.superseded.is_empty() {
            return;
        }
        if self.tasks.is_last_turn && self.tasks.open_count > 0 {
            self.notify(TURNS_USED);
        }
        for Delivery { tool_call_id, tool_name, task } in mem::take(&mut self.tasks.deliveries) {
            let result = task.output.clone().unwrap_or_default();
            self.calls.repeats.task_ended(&task.tool_name, &task.input, result);
            let input = Json::of(&object! { "taskId": &*task.id });
            let TaskReport { output, mut model_output } = task.report();
            if self.tasks.is_last_turn {
                model_output = with_remark(&model_output, LAST_TURN);
            }
            let model_output = Some(model_output);
            self.out.emit(Event::ToolInputStart {
                tool_call_id: tool_call_id.clone(),
                tool_name: tool_name.clone(),
                provider_executed: None,
            });
            self.out.emit(Event::ToolInputDone {
                tool_call_id: tool_call_id.clone(),
                tool_name: tool_name.clone(),
                input: input.clone(),
                idempotency_key: None,
                provider_metadata: None,
            });
            self.out.emit(Event::ToolStart {
                tool_call_id: tool_call_id.clone(),
                tool_name: tool_name.clone(),
                input,
            });
            self.out.emit(Event::ToolDone { tool_call_id, tool_name, output, model_output });
        }
    }
}

fn with_remark(model_output: &Json, remark: &str) -> Json {
    let mut model_output = model_output.to_value();
    let text = format!("{}\n\n{remark}", model_output["text"].text());
    model_output.put("text", text.into());
    Json::of(&model_output)
}
