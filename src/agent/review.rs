//! What happens between the end of a reply and the end of its step.

use super::io::CheckedSteps;
use super::{Effect, Phase, Run, Verdict, tools};
use crate::error::{ErrorCode, Failure};
use crate::event::{Event, GuardrailKind, Step, ToolCall};
use crate::json::{Json, ValueExt};
use crate::message::{FinishReason, TextKind};

/// What follows a step.
pub enum Next {
    Tools,
    Step,
    Complete,
    /// A turn that restates the answer as structured output.
    Synthesis,
    /// Another attempt at structured output that missed its schema, or at a call that came as text.
    Correction,
    Output(Json),
    Blocked,
    Fail(Failure),
}

impl Run {
    pub(super) fn review(&mut self) {
        if self.config.checks_output == Some(CheckedSteps::Each)
            && self.check_output(TextKind::Text)
        {
            return;
        }
        if let Some(next) = self.judge_text_calls() {
            return self.decided(next);
        }
        let reply = &self.step.draft.reply;
        let next = match reply.finish_reason {
            Some(FinishReason::ContentFilter) => Next::Complete,
            _ if reply.is_cut => Next::Complete,
            Some(FinishReason::Length) if reply.has_client_calls() => Next::Complete,
            _ if reply.has_client_calls() && !self.structured.is_synthesis => Next::Tools,
            Some(FinishReason::Pause) if !self.structured.is_synthesis => Next::Step,
            _ if !self.steers.is_empty() && !self.structured.is_synthesis => Next::Step,
            _ if self.config.output.is_some() => return self.judge_answer(),
            _ => Next::Complete,
        };
        self.decided(next);
    }

    pub(super) fn decided(&mut self, next: Next) {
        let is_last = match next {
            Next::Tools | Next::Step => self.loop_steps >= self.config.max_steps,
            Next::Synthesis | Next::Correction => false,
            _ => true,
        };
        if (is_last && self.check_output(TextKind::Text)) || self.check_output(TextKind::Reasoning)
        {
            self.step.next = Some(next);
            return;
        }
        self.close_step(next);
    }

    #[inline(never)]
    pub(super) fn output_checked(&mut self, kind: TextKind, verdict: Verdict) {
        self.step.is_checked[kind as usize] = true;
        if verdict.announce(GuardrailKind::Output, None, &mut self.out) {
            return self.close_step(Next::Blocked);
        }
        let mut next = self.step.next.take();
        if let Some(text) = verdict.last_value() {
            self.step.draft.rewrite(kind, text.to_value().to_text());
            // The new text has yet to be validated.
            next.take_if(|next| kind == TextKind::Text && matches!(next, Next::Output(_)));
        }
        match next {
            Some(next) => self.decided(next),
            None => self.review(),
        }
    }

    /// Ends the open step, if there is one, with what has arrived.
    pub(super) fn cut_step(&mut self, reason: FinishReason) {
        if !self.step.is_open {
            return;
        }
        if matches!(self.phase, Phase::Reading(_)) {
            self.out.ask(Effect::Disconnect);
        }
        self.salvage();
        for kind in [TextKind::Text, TextKind::Reasoning] {
            if self.is_unchecked(kind) {
                // Otherwise stopping at the right moment would get text past the guardrails.
                let part_ids = self.step.draft.drop_text(kind);
                self.take_back(part_ids);
            }
        }
        self.step.draft.release(&mut self.out);
        self.record_step(reason, true, false);
    }

    fn is_unchecked(&self, kind: TextKind) -> bool {
        self.config.checks_output.is_some() && !self.step.is_checked[kind as usize]
    }

    /// Returns whether there was anything left to check.
    fn check_output(&mut self, kind: TextKind) -> bool {
        if !self.is_unchecked(kind) {
            return false;
        }
        let text = self.step.draft.text_of(kind);
        if text.is_empty() {
            return false;
        }
        self.phase = Phase::CheckingOutput(kind);
        self.out.ask(Effect::CheckOutput { kind, text });
        true
    }

    fn close_step(&mut self, next: Next) {
        let is_failed_attempt = match &next {
            Next::Correction => true,
            Next::Fail(failure) => failure.code == ErrorCode::InvalidOutput,
            _ => false,
        };
        let draft = &mut self.step.draft;
        let reason = draft.reply.finish_reason.unwrap_or(FinishReason::Other);
        let is_cut = draft.reply.is_cut || reason == FinishReason::Error;
        if matches!(next, Next::Blocked) {
            let part_ids = draft.withdraw();
            self.ids.release(&draft.reply.part_ids());
            let usage = draft.reply.usage;
            *draft = Default::default();
            draft.reply.usage = usage;
            self.take_back(part_ids);
        } else if is_failed_attempt {
            let part_ids = draft.withdraw();
            self.take_back(part_ids);
        } else {
            draft.release(&mut self.out);
        }
        self.record_step(reason, is_cut, matches!(next, Next::Tools));

        if matches!(next, Next::Fail(_) | Next::Blocked) {
            return self.go_on(next);
        }
        let result = self.steps.last().filter(|_| self.config.reports_steps).cloned();
        let has_calls = matches!(next, Next::Tools);
        self.out.ask(Effect::AfterStep { step: self.step_number() - 1, result, has_calls });
        self.phase = Phase::AfterStep(next);
    }

    fn record_step(&mut self, finish_reason: FinishReason, is_cut: bool, runs_tools: bool) {
        let draft = &self.step.draft;
        let mut tool_calls = Vec::new();
        for call in draft.reply.client_calls() {
            if let Ok(input) = &call.input {
                let (tool_call_id, tool_name) = (call.id.clone(), call.name.clone());
                tool_calls.push(ToolCall { tool_call_id, tool_name, input: input.clone() });
            }
            if runs_tools {
                self.calls.add(call, &mut self.out);
            } else if draft.has_shown {
                self.out.emit(tools::not_run(call));
            }
        }
        let usage = draft.reply.usage;
        let (text, reasoning) = (draft.text(), draft.text_of(TextKind::Reasoning));
        self.out.emit(Event::StepDone {
            step: self.step_number(),
            finish_reason,
            usage,
            model: self.step.model.take(),
            mode: self.step.mode.take(),
            cut: is_cut.then_some(true),
        });
        self.steps.push(Step { text, reasoning, finish_reason, usage, tool_calls });
        self.step.is_open = false;
    }
}
