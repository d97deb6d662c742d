//! Asking the model for a step and reading its reply, as often as that takes.

use std::mem;

use serde_json::Value;

use super::compaction::{self, Plan};
use super::draft::{Draft, Guard};
use super::frames::Sink;
use super::meter::Ending;
use super::reply::StepReply;
use super::response::Response;
use super::retry::Recovery;
use super::review::Next;
use super::room;
use super::terms::Setting;
use super::{Effect, History, Listening, Phase, Prepared, Run};
use crate::dialect::{Notice, Prompt, Request, Settings, Written};
use crate::error::{ErrorCode, Failure};
use crate::event::Event;
use crate::message::{FinishReason, Id};
use crate::stored::StoredMessage;

/// Some servers leave the connection open after their end marker.
const LINGER_MS: u32 = 500;

impl Run {
    pub(super) fn prepare(&mut self, is_first_attempt: bool, refresh_token: bool) {
        self.count_attempt();
        if self.stop_if_over_budget() {
            return;
        }
        self.phase = Phase::Preparing;
        let (step, fallback) = (self.step_number(), self.retries.fallback);
        let without = self.files.without.clone();
        let reads_results = self.room.reads_results;
        self.out.ask(Effect::Prepare {
            step,
            is_first_attempt,
            fallback,
            refresh_token,
            reads_results,
            without,
        });
    }

    pub(super) fn send(&mut self, prepared: Prepared, history: &mut History) {
        let Prepared { mut settings, files, can_refresh_token, mode, unwatched, .. } = prepared;
        self.retries.unwatched = unwatched;
        let (messages, mut written) = history.finish(&self.config.message_id);
        self.step.model = Some(settings.model.clone());
        (self.step.mode, self.step.can_refresh_token) = (mode, can_refresh_token);

        let setting = Setting { model: settings.model.clone(), system: settings.system.clone() };
        if let Some(terms) = self.calls.resumed_terms.take() {
            setting.changes_since(&terms).into_iter().for_each(|change| self.notify(change));
        }
        self.calls.setting = setting;

        settings.demands_tool = settings.forces_tool();
        // Forcing a call at every step would leave the model no way to answer.
        if !self.calls.is_empty() && settings.forces_tool() {
            settings.tool_choice = Value::Null;
        }
        // Before a synthesis turn loses its tools, so that it stays on the endpoint of its run.
        settings.choose_endpoint();
        self.shape_settings(&mut settings);

        let limits = self.config.limits;
        let overflow = self.step.overflow.take();
        if overflow.is_some() || self.room.is_limited() {
            written = None;
        }
        // Compaction measures the whole prompt first.
        let resumed = written.as_deref_mut().filter(|_| self.config.compaction.is_none());
        let mut prompt = self.read_prompt(messages, &settings, resumed);
        let mut known_room = None;
        if let Some(config) = self.config.compaction {
            let known = compaction::apply_stored(messages, &mut prompt);
            let is_owed = mem::take(&mut self.step.owes_compaction);
            if (is_owed || !self.step.has_compacted)
                && let Some(plan) = Plan::new(config, known, messages, &prompt, &settings, is_owed)
            {
                return self.compact(plan);
            }
            known_room = compaction::room_for_results(config, messages, &prompt, &settings);
        }
        if let Some(failure) = overflow
            && !self.room.shrink(&mut prompt, &failure.message)
        {
            return self.refused(failure);
        }
        if self.room.fit(&mut prompt, known_room) {
            room::tell_of_cut(&mut self.out);
            written = None;
        }
        self.extend_prompt(&mut prompt);
        if let Some(written) = &mut written {
            self.resume_prompt(&mut prompt, messages, &settings, written);
        }

        let request = settings.dialect().request(&mut settings, &mut prompt, &mut written);
        match files {
            Some(offered) => self.files.note_sent(&request.body, &offered, written.as_deref_mut()),
            None => self.files.forget(),
        }
        history.written = written;
        let reply = StepReply::new(&settings, self.step_number(), limits);
        self.step.draft =
            Draft::new(reply, self.structured_flow().unwrap_or_default(), self.guard());
        self.phase = Phase::Reading(Box::new(Response::new(&settings, request.sent, limits)));
        self.text_calls.expect(settings);
        let Request { url, headers, token_header, body, notices, .. } = request;
        for Notice { subject, text, code } in notices {
            self.out.ask_once(&subject, Effect::Notice { text, code });
        }
        let (reused, sections) = (body.layout.reused as u32, body.layout.ends.len() as u32);
        self.out.ask(Effect::Send { url, headers, token_header, reused, sections, body });
    }

    fn read_prompt<'a>(
        &self,
        messages: &'a [StoredMessage],
        settings: &Settings,
        written: Option<&mut Written>,
    ) -> Prompt<'a> {
        let mut prompt = Prompt::new(self.config.limits.max_tool_text_bytes);
        if let Some(written) = written {
            written.resume(&mut prompt);
        }
        prompt.read(messages, &self.config.message_id, settings)
    }

    /// Adds what the model is to read though it is in no message.
    fn extend_prompt(&self, prompt: &mut Prompt<'_>) {
        if let Some(goal) = &self.goal {
            goal.extend_prompt(prompt);
        }
        self.calls.repeats.extend_prompt(prompt);
        self.structured.extend_prompt(prompt);
        self.text_calls.extend_prompt(prompt);
    }

    /// Makes `prompt` begin after the last passage that holds. An entry point of the part `written`.
    #[inline(never)]
    fn resume_prompt<'a>(
        &self,
        prompt: &mut Prompt<'a>,
        messages: &'a [StoredMessage],
        settings: &Settings,
        written: &mut Written,
    ) {
        while !written.leads_to(prompt, settings) {
            *prompt = self.read_prompt(messages, settings, Some(written));
            if self.config.compaction.is_some() {
                compaction::apply_stored(messages, prompt);
            }
            self.extend_prompt(prompt);
        }
    }

    pub(super) fn read_body(&mut self, bytes: &[u8]) {
        let had_ended = self.step.draft.reply.has_ended;
        match self.with_response(|response, sink| response.read(bytes, sink)) {
            Some(Ok(())) if self.step.draft.reply.has_ended && !had_ended => {
                self.out.ask(Effect::Linger { ms: LINGER_MS });
            }
            // What trails a complete reply cannot spoil it.
            Some(Err(_)) if self.step.draft.reply.has_ended => self.end_body(None),
            Some(Err(failure)) => self.end_request(Ending::Failed(failure)),
            _ => {}
        }
    }

    pub(super) fn end_body(&mut self, interruption: Option<Failure>) {
        match self.with_response(|response, sink| response.end(interruption, sink)) {
            Some(Ok(())) => self.end_request(Ending::Complete),
            Some(Err(failure)) => self.end_request(Ending::Failed(failure)),
            None => {}
        }
    }

    /// Settles on the attempt to keep, when none succeeded, and closes its parts.
    pub(super) fn salvage(&mut self) {
        if self.step.draft.reply.is_empty()
            && let Some(mut earlier) = self.step.earlier.take()
        {
            if earlier.has_shown {
                self.superseded.clear();
            }
            earlier.reply.usage = self.step.draft.reply.usage;
            self.step.draft = earlier;
        }
        self.step.draft.reply.close_all(false, &mut self.ids);
        self.forward();
    }

    pub(super) fn take_back(&mut self, part_ids: Vec<Id>) {
        if !part_ids.is_empty() {
            self.out.emit(Event::StepReset { step: self.step_number(), part_ids });
        }
    }

    pub(super) fn compacted(&mut self, done: Event) {
        self.out.emit(done);
        self.prepare(false, false);
    }

    #[inline(never)]
    fn compact(&mut self, mut plan: Plan) {
        self.step.has_compacted = true;
        self.meter.has_helpers = true;
        self.out.emit(plan.start_event());
        match plan.summary_request() {
            Some(effect) => {
                self.out.ask(effect);
                self.phase = Phase::Summarizing(plan);
            }
            None => self.compacted(plan.without_summary()),
        }
    }

    fn guard(&self) -> Guard {
        match self.config.checks_output {
            None => Guard::None,
            Some(_) if self.config.holds_output => Guard::Held,
            Some(_) => Guard::Streamed,
        }
    }

    fn with_response<T>(
        &mut self,
        act: impl FnOnce(&mut Response, &mut Sink<'_>) -> T,
    ) -> Option<T> {
        let (Phase::Reading(response), None) = (&mut self.phase, &self.meter.ending) else {
            return None;
        };
        let (secrets, wants_raw) = (&self.secrets, matches!(self.out.listening, Listening::Raw));
        let outcome = act(
            response,
            &mut Sink { reply: &mut self.step.draft.reply, ids: &mut self.ids, secrets, wants_raw },
        );
        if !self.step.draft.reply.is_empty() {
            if self.files.is_probe {
                self.end_request(Ending::Probed);
                return None;
            }
            self.accepted();
        }
        self.forward();
        Some(outcome)
    }

    /// The request has been accepted. Returns whether that was all that it was made for.
    pub(super) fn accepted(&mut self) -> bool {
        let is_probe = self.files.is_probe;
        if self.files.is_searching() {
            self.trial_passed();
        }
        is_probe
    }

    pub(super) fn discard_probe(&mut self) {
        self.set_attempt_aside();
        self.step.earlier = None;
    }

    fn forward(&mut self) {
        if !self.superseded.is_empty() && self.step.draft.has_news() {
            self.withdraw_superseded();
        }
        self.step.draft.forward(&mut self.out);
        for mut text in mem::take(&mut self.step.draft.reply.warnings) {
            self.secrets.redact(&mut text);
            self.out.ask_once(&text.clone(), Effect::Notice { text, code: None });
        }
    }

    fn withdraw_superseded(&mut self) {
        self.step.earlier = None;
        let part_ids = mem::take(&mut self.superseded);
        self.take_back(part_ids);
    }

    pub(super) fn reply_complete(&mut self) {
        if self.accepted() {
            return;
        }
        if let Err(failure) = self.adopt_text_calls() {
            return self.recover(failure);
        }
        self.out.ask(Effect::Disconnect);
        self.withdraw_superseded();
        let reply = &mut self.step.draft.reply;
        let reason = match reply.finish_reason.unwrap_or(FinishReason::Stop) {
            FinishReason::Stop | FinishReason::ToolCalls if reply.has_client_calls() => {
                FinishReason::ToolCalls
            }
            FinishReason::ToolCalls => FinishReason::Stop,
            reason => reason,
        };
        reply.finish_reason = Some(reason);
        let is_whole =
            matches!(reason, FinishReason::Stop | FinishReason::ToolCalls | FinishReason::Pause);
        reply.close_all(is_whole, &mut self.ids);
        self.forward();
        self.review();
    }

    pub(super) fn recover(&mut self, failure: Failure) {
        let Phase::Reading(response) = &self.phase else { return };
        let (retry_after_ms, repairs) = (response.retry_after_ms, response.repairs);
        self.out.ask(Effect::Disconnect);
        // A repair is no retry. Each can be made only once, which is what ends this.
        if let Some(repairs) = repairs {
            self.out.ask(Effect::Remember { repairs });
            return self.prepare(false, false);
        }
        let error = failure.sanitized(&self.secrets);
        if self.files.is_outcome(&error) {
            return self.narrow_down(error);
        }
        let step = &mut self.step;

        if error.code == ErrorCode::Unauthorized
            && error.status.is_some()
            && step.can_refresh_token
            && !mem::replace(&mut step.has_refreshed_token, true)
        {
            return self.prepare(false, true);
        }
        if error.code == ErrorCode::ContextOverflow && step.draft.reply.is_empty() {
            step.owes_compaction =
                self.config.compaction.is_some() && !mem::replace(&mut step.has_overflowed, true);
            if step.owes_compaction || self.room.may_help() {
                step.overflow = Some(error);
                return self.prepare(false, false);
            }
        }
        let model = step.model.clone().unwrap_or_default();
        match self.retries.recover(&error, retry_after_ms, step.draft.has_shown) {
            Some(Recovery::Retry { attempt, delay_ms }) => {
                self.set_attempt_aside();
                let max_retries = self.config.retry.max_retries;
                self.out.emit(Event::ProviderRetry {
                    attempt,
                    max_retries,
                    delay_ms,
                    model,
                    error,
                });
                self.out.ask(Effect::Wait { ms: delay_ms });
                self.phase = Phase::BackingOff;
            }
            Some(Recovery::Fallback(index)) => {
                self.set_attempt_aside();
                self.step.has_refreshed_token = false;
                self.files.forget();
                let to = self.config.fallbacks[index].clone();
                self.out.emit(Event::ProviderFallback { from: model, to, error });
                self.prepare(false, false);
            }
            None => self.refused(error),
        }
    }

    /// Nothing else has helped. If no attempt got as far as a word, a file may be the cause.
    fn refused(&mut self, failure: Failure) {
        let is_unanswered = self.step.draft.reply.is_empty() && self.step.earlier.is_none();
        match is_unanswered && self.files.may_explain(&failure) {
            true => self.narrow_down(failure),
            false => self.give_up(failure),
        }
    }

    fn set_attempt_aside(&mut self) {
        self.count_attempt();
        let draft = mem::take(&mut self.step.draft);
        if draft.reply.is_empty() {
            return;
        }
        let part_ids = draft.reply.part_ids();
        self.ids.release(&part_ids);
        if draft.has_shown {
            self.superseded = part_ids;
        }
        self.step.earlier = Some(draft);
    }

    pub(super) fn give_up(&mut self, failure: Failure) {
        self.salvage();
        self.step.draft.reply.finish_reason = Some(FinishReason::Error);
        self.decided(Next::Fail(failure));
    }
}
