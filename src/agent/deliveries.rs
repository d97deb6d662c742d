//! When the model is given the results of tasks, which are calls that earlier steps left running.
//!
//! A result enters the reply as a call that the run makes for the model. So it has a tool's
//! standing and not the user's, and the messages themselves show that it has been delivered.

use std::mem;

use super::Run;
use super::io::Delivery;
use crate::event::Event;

impl Run {
    /// Whether a result has come that is worth another step, where the run would end.
    pub(super) fn has_news_of_tasks(&self) -> bool {
        self.loop_steps < self.config.max_steps
            && self.config.deliveries.iter().any(|delivery| delivery.wakes)
    }

    /// Call it between steps.
    #[inline(never)]
    pub(super) fn deliver_results(&mut self) {
        // The step that was cut is about to be replaced, and would take the results with it.
        if !self.superseded.is_empty() {
            return;
        }
        for delivery in mem::take(&mut self.config.deliveries) {
            let Delivery { tool_call_id, tool_name, input, output, model_output, .. } = delivery;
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
