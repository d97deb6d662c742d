//! One call of a step: what is known of it, and each way in which it starts, waits or ends.

use serde_json::Value;

use super::error;
use crate::agent::io::{Effect, HandOver, ToolCheck};
use crate::agent::outbox::Outbox;
use crate::agent::repeats::Outcome;
use crate::agent::{tasks, terms};
use crate::event::{CloseReason, Event, GuardrailKind, Pending, PendingKind};
use crate::json::{Json, ValueExt};
use crate::message::Id;

pub struct ToolJob {
    pub id: Id,
    pub name: Id,
    pub input: Json,
    pub idempotency_key: Id,
    pub past: Past,
    /// What its approval was asked under, or null.
    pub terms: Value,
    /// The input as the person changed it when they approved.
    pub correction: Option<Json>,
    /// What an earlier run had noted: its tool was saving its own progress, or it was leaving.
    pub was_resumable: bool,
    pub was_leaving: bool,
    /// By which a repeat is known.
    pub(super) result: Option<Outcome>,
    pub(super) polls: bool,
    pub(super) state: State,
    pub(super) is_sequential: bool,
    pub(super) keeps_checkpoints: bool,
    /// The thread can keep it as a task.
    pub(super) may_leave: bool,
    /// Set if it is to leave before its tool runs.
    pub(super) hand_over: Option<HandOver>,
    pub(super) has_subagent: bool,
    /// Set if it submits a plan that leads to another mode.
    pub(super) next_mode: Option<String>,
}

/// What became of a call in an earlier run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Past {
    Nothing,
    Approved,
    /// A sub-agent that has done part of its work, and can go on from there.
    Paused,
    /// It started, and nothing more is known.
    Started,
    /// It started, and has already been marked as interrupted.
    Interrupted,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Checking,
    Ready,
    Running,
    Waiting,
    Settled,
}

impl ToolJob {
    pub fn new(id: Id, name: Id, input: Json, idempotency_key: Id, past: Past) -> Self {
        Self {
            id,
            name,
            input,
            idempotency_key,
            past,
            terms: Value::Null,
            correction: None,
            was_resumable: false,
            was_leaving: false,
            result: None,
            polls: false,
            state: State::Checking,
            is_sequential: false,
            keeps_checkpoints: false,
            may_leave: false,
            hand_over: None,
            has_subagent: false,
            next_mode: None,
        }
    }

    pub(super) fn succeed(&mut self, output: Json, model_output: Option<Json>, out: &mut Outbox) {
        self.state = State::Settled;
        let (tool_call_id, tool_name) = (self.id.clone(), self.name.clone());
        out.emit(Event::ToolDone { tool_call_id, tool_name, output, model_output });
    }

    pub(super) fn fail(&mut self, text: &str, out: &mut Outbox) {
        self.state = State::Settled;
        self.result = Some(Outcome::Result(Json::of(text)));
        out.emit(error(&self.id, &self.name, text));
    }

    pub(super) fn interrupt(&mut self, text: &str, out: &mut Outbox) {
        let is_news = self.past != Past::Interrupted || self.state == State::Running;
        self.state = State::Settled;
        self.result = Some(Outcome::Result(Json::of(text)));
        if is_news {
            out.emit(Event::ToolError {
                tool_call_id: self.id.clone(),
                tool_name: self.name.clone(),
                error_text: text.to_owned(),
                raw_input: None,
                interrupted: Some(true),
                closed: Some(CloseReason::Interrupted),
            });
        }
    }

    pub(super) fn wait(&mut self, kind: PendingKind, approver: Option<Id>, out: &mut Outbox) {
        self.state = State::Waiting;
        let terms = Some(&self.terms).filter(|it| kind == PendingKind::Approval && it.is_object());
        // Asking again is another question, which an interface must not take for the first.
        let id = match terms.and_then(|terms| terms["round"].as_u64()) {
            Some(round @ 2..) => format!("{}#{round}", self.id).into(),
            _ => self.id.clone(),
        };
        let (tool_name, input) = (self.name.clone(), self.input.clone());
        let (tool_call_id, terms) = (self.id.clone(), terms.map(Json::of));
        let pending = Pending::new(kind, id, tool_call_id, tool_name, input);
        out.emit(Pending { terms, approver, ..pending }.into_event());
    }

    /// An approved call runs as it was shown, or not at all. Returns whether it is asked about again.
    pub(super) fn ask_again_if_changed(
        &mut self,
        check: &ToolCheck,
        tool: &Json,
        out: &mut Outbox,
    ) -> bool {
        let problem = check.error_text.as_deref();
        let correction = self.correction.take();
        if problem.is_some() && correction.is_none() {
            return false;
        }
        if let (Some(input), None) = (correction, problem) {
            self.input = input.clone();
            let (tool_call_id, tool_name) = (self.id.clone(), self.name.clone());
            out.emit(Event::ToolInputCorrected { tool_call_id, tool_name, input });
        }
        let verdict = check.verdict.as_ref();
        if verdict.is_some_and(|verdict| !verdict.blocks.is_empty()) {
            return false;
        }
        let cause = if problem.is_some() {
            "invalid"
        } else if let Some((verdict, Some(input))) = verdict.map(|it| (it, it.last_value())) {
            verdict.announce(GuardrailKind::Tool, Some(&self.id), out);
            self.input = input.clone();
            "rewritten"
        } else if terms::has_changed(&self.terms, tool) {
            "changed"
        } else {
            return false;
        };
        self.terms = terms::renewed(&self.terms, tool, cause, problem);
        self.past = Past::Nothing;
        self.wait(PendingKind::Approval, check.approver.clone(), out);
        true
    }

    /// A call that a person has decided on is news, whatever came of it.
    pub(super) fn may_be_repeat(&self) -> bool {
        !self.polls && self.past == Past::Nothing
    }

    pub(super) fn has_started(&self) -> bool {
        self.state == State::Running || matches!(self.past, Past::Started | Past::Interrupted)
    }

    /// Whether a call that was cut off can be taken up with nothing done twice.
    pub(super) fn can_go_on(&self, check: &ToolCheck) -> bool {
        let is_saved = match self.hand_over {
            Some(HandOver::Paused) => true,
            Some(_) => self.was_leaving,
            None => self.keeps_checkpoints && self.was_resumable,
        };
        (is_saved || check.idempotent == Some(true)) && check.error_text.is_none()
    }

    pub(super) fn start(&mut self, out: &mut Outbox) {
        self.state = State::Running;
        let (tool_call_id, tool_name) = (self.id.clone(), self.name.clone());
        out.emit(Event::ToolStart { tool_call_id, tool_name, input: self.input.clone() });
        if let Some(reason) = self.hand_over {
            return self.leave(reason, None, out);
        }
        self.note_resumable(true, out);
        let tool_call_id = self.id.clone();
        out.ask(Effect::RunTool { tool_call_id, idempotency_key: self.idempotency_key.clone() });
    }

    pub(super) fn leave(&self, reason: HandOver, deferred: Option<Json>, out: &mut Outbox) {
        // An approved refund must not wait for hours of research.
        let is_limited = reason == HandOver::Background || self.has_subagent;
        out.ask(Effect::HandOver { tool_call_id: self.id.clone(), reason, is_limited, deferred });
    }

    /// The model's share of an approved plan's result names its mode. A handler signs that share,
    /// so a page cannot use it to choose a mode.
    pub(super) fn follow_plan(
        &mut self,
        output: &Json,
        model_output: Option<Json>,
        out: &mut Outbox,
    ) -> Option<Json> {
        let Some(mode) = self.next_mode.take() else { return model_output };
        let plain = || object! { "text": output.to_plain_text() };
        let mut for_model = model_output.as_ref().map_or_else(plain, Json::to_value);
        for_model.put("nextMode", mode.as_str().into());
        out.ask(Effect::SwitchMode { mode });
        Some(Json::of(&for_model))
    }

    pub(super) fn note_resumable(&self, is_set: bool, out: &mut Outbox) {
        if self.keeps_checkpoints {
            out.reducer.note_call(&self.id, "resumable", is_set);
        }
    }

    /// Its own approval is pending if that could not be saved, and then its tool has not run.
    pub(super) fn is_unstarted(&self, pending: &[Pending]) -> bool {
        pending.iter().any(|pending| pending.tool_call_id == self.id && pending.deferred.is_none())
    }

    pub(super) fn leaves_to_wait(&self, pending: &[Pending]) -> bool {
        self.may_leave && tasks::waits_for_others(pending) && !self.is_unstarted(pending)
    }
}
