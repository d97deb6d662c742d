//! Works out from an assistant message where its run left off.

use super::Run;
use super::ids::ProviderCall;
use super::tools::{self, Past, ToolJob};
use crate::call_state::CallState;
use crate::event::{CloseReason, Event};
use crate::json::{Json, ValueExt};
use crate::message::{FinishReason, Id};
use crate::stored::{StoredMessage, StoredPart};

/// What a resumed message already ends with.
pub struct Answer {
    pub text: String,
    pub finish_reason: FinishReason,
    pub output: Option<Json>,
    /// Its run ended there, rather than being cut off on the way to structured output.
    pub is_final: bool,
}

impl Run {
    #[inline(never)]
    pub(super) fn restore(&mut self, message: &StoredMessage) {
        if self.config.counts_resumed {
            self.count_earlier_work(message);
        }
        let start = message.last_step();
        let (earlier, last_step) = message.parts.split_at(start);
        if message.ends_mid_step() {
            let parts = (start..).zip(last_step).filter(|(_, part)| part.is_from_model());
            self.superseded = parts.map(|(index, part)| part.part_id(index)).collect();
            self.ids.release(&self.superseded);
            if earlier.iter().any(|part| part.tool_name().is_some()) {
                self.calls.restore(None);
            }
            return;
        }
        for (index, part) in message.parts.iter().enumerate() {
            self.restore_call(part, index >= start);
        }
        let notes = message.notes();
        let reason = match notes["finishReason"].text() {
            "pause" => return,
            "length" => FinishReason::Length,
            "content-filter" => FinishReason::ContentFilter,
            _ => FinishReason::Stop,
        };
        let is_client_call =
            |part: &StoredPart| part.tool_name().is_some() && part.provider_executed != Some(true);
        // The parts since the model was last given something to answer.
        let tail = last_step.rsplit(|part| part.kind == "steering-message").next().unwrap_or(&[]);
        let outputs = tail.iter().filter(|part| part.kind == "data-output");
        let output = outputs
            .filter_map(|part| Some(part.data.as_ref()?.to_value()))
            .find(|data| data["state"] == "complete")
            .map(|data| Json::of(&data["value"]));
        let texts = tail.iter().filter(|part| part.kind == "text");
        let text: String = texts.filter_map(|part| part.text.as_deref()).collect();
        let is_final = message.status.as_deref() == Some("complete");
        let has_spoken = !text.is_empty() || (is_final && tail.len() == last_step.len());
        if output.is_some() || (has_spoken && !tail.iter().any(is_client_call)) {
            self.answered = Some(Answer { text, finish_reason: reason, output, is_final });
        }
    }

    /// For `max_steps` and `max_cost`. After a pause, a person has let the work begin anew.
    fn count_earlier_work(&mut self, message: &StoredMessage) {
        if !matches!(message.status.as_deref(), Some("running" | "incomplete")) {
            return;
        }
        let begun = message.parts.iter().filter(|part| part.kind == "step-start").count() as u32;
        // A step that was cut short is made again, and counts then.
        self.config.earlier_steps = begun.saturating_sub(message.ends_mid_step().into());
        self.loop_steps = self.config.earlier_steps;
        // A reply may lack its cost, which a handler keeps from pages.
        let usage = &message.notes()["usage"];
        if self.config.earlier_usage.to_value().is_null() && usage["cost"].is_number() {
            self.config.earlier_usage = Json::of(usage);
        }
    }

    fn restore_call(&mut self, part: &StoredPart, is_in_last_step: bool) {
        let (Some(name), Some(id)) = (part.tool_name(), &part.tool_call_id) else { return };
        let (id, name): (Id, Id) = (id.as_str().into(), name.into());
        let state = CallState::of(part, None);
        if part.provider_executed == Some(true) {
            if state.is_open() {
                self.ids.provider_calls.push(ProviderCall { wire_id: id.to_string(), id, name });
            }
            return;
        }
        self.calls.restore(None);
        let (notes, approval) = (part.notes(), part.approval());
        if notes["terms"].is_object() && matches!(state, CallState::Approved | CallState::Declined)
        {
            self.calls.resumed_terms = Some(notes["terms"].clone());
        }
        let past = match state {
            // The model has read the results of earlier steps, so those stand.
            CallState::Interrupted if is_in_last_step => Past::Interrupted,
            // The answer is in the message already; the events have yet to say so.
            CallState::Answered if part.state() == "output-error" => {
                let text = part.error_text.as_deref().unwrap_or_default();
                return self.out.emit(tools::error(&id, &name, text));
            }
            CallState::Answered => {
                let output = part.output.clone().unwrap_or_default();
                let (tool_call_id, tool_name, model_output) = (id, name, None);
                return self.out.emit(Event::ToolDone {
                    tool_call_id,
                    tool_name,
                    output,
                    model_output,
                });
            }
            _ if state.is_settled() => return,
            CallState::Streaming => {
                return self.out.emit(CloseReason::CutShort.event(id, name, None));
            }
            CallState::Declined => {
                let reason = approval["reason"].filled().map(str::to_owned);
                return self.out.emit(Event::ToolDenied {
                    tool_call_id: id,
                    tool_name: name,
                    reason,
                    blocked: None,
                });
            }
            CallState::Running => Past::Started,
            CallState::Paused => Past::Paused,
            CallState::Approved => Past::Approved,
            _ => Past::Nothing,
        };
        let key = notes["idempotencyKey"].filled().map_or_else(|| self.ids.fresh("key"), Id::from);
        let input = part.input.clone().unwrap_or_default();
        let mut call = ToolJob::new(id, name, input, key, past);
        call.was_resumable = notes["resumable"] == true;
        call.was_leaving = notes["task"] == true && notes["deferred"].is_null();
        if past == Past::Approved {
            let correction = notes.get("correction").filter(|it| **it != call.input.to_value());
            call.correction = correction.map(Json::of);
            call.terms = notes["terms"].clone();
        }
        self.calls.restore(Some(call));
    }
}
