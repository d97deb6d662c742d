//! The calls of a step: checking them, running them side by side, and settling each exactly once.

mod job;

use serde_json::Value;

use super::io::{Effect, HandOver, Report, ToolCheck, ToolOutcome};
use super::outbox::Outbox;
use super::repeats::{Outcome, Repeats};
use super::reply::ClientCall;
use super::tasks;
use super::terms::{self, Setting};
use crate::event::{CloseReason, Event, GuardrailKind, PendingKind, child_usage};
use crate::json::{Json, ValueExt, first_inexact};
use crate::limits::{self, MAX_JSON_DEPTH};
use crate::message::Id;
use job::State;
pub use job::{Past, ToolJob};

/// How much of malformed input is quoted back to the model.
const QUOTED_INPUT_BYTES: usize = 1_000;

pub struct Batch {
    pub repeats: Repeats,
    /// Of the last request.
    pub setting: Setting,
    /// Those of an approval that this run takes up, until its first request.
    pub resumed_terms: Option<Value>,
    max_running: usize,
    calls: Vec<ToolJob>,
    has_had_calls: bool,
}

impl Batch {
    pub fn new(max_running: usize) -> Self {
        Self {
            repeats: Repeats::default(),
            setting: Setting::default(),
            resumed_terms: None,
            max_running: max_running.max(1),
            calls: Vec::new(),
            has_had_calls: false,
        }
    }

    /// Whether the model has yet to call anything in this turn.
    pub fn is_empty(&self) -> bool {
        !self.has_had_calls
    }

    pub fn add(&mut self, call: ClientCall, out: &mut Outbox) {
        match call.input {
            Ok(input) => {
                if let Some(number) = first_inexact(input.text()) {
                    self.has_had_calls = true;
                    let text = format!(
                        "The tool was not run: {number:.100} is too large or small to be passed exactly as a \
                         number. Pass it as a string, if the tool takes one."
                    );
                    self.repeats.note(&call.name, &input, Some(Outcome::Result(Json::of(&text))));
                    return out.emit(error(&call.id, &call.name, &text));
                }
                self.restore(Some(ToolJob::new(
                    call.id,
                    call.name,
                    input,
                    call.idempotency_key,
                    Past::Nothing,
                )));
            }
            Err(raw) => {
                self.has_had_calls = true;
                let mut quoted = raw.clone();
                limits::cut(&mut quoted, QUOTED_INPUT_BYTES);
                let text = format!("The tool was not run: its input is not valid JSON: {quoted}");
                self.repeats.note(
                    &call.name,
                    &Json::of(&raw),
                    Some(Outcome::Result(Json::of(&text))),
                );
                out.emit(unfit(call.id, call.name, text, Some(raw)));
            }
        }
    }

    /// Takes over a call of an earlier run; `None` for one that is settled.
    pub fn restore(&mut self, call: Option<ToolJob>) {
        self.has_had_calls = true;
        self.calls.extend(call);
    }

    #[inline(never)]
    pub fn check(&mut self, out: &mut Outbox) {
        self.calls.retain(|call| call.state == State::Checking);
        for call in &self.calls {
            out.ask(Effect::CheckTool {
                tool_call_id: call.id.clone(),
                tool_name: call.name.clone(),
                input: call.input.clone(),
                is_approved: call.past != Past::Nothing,
                correction: call.correction.clone(),
            });
        }
    }

    #[inline(never)]
    pub fn checked(&mut self, mut check: ToolCheck, out: &mut Outbox) {
        let terms = check.definition.as_ref().map(|tool| terms::first(tool, &self.setting));
        let Some(call) = find(&mut self.calls, &check.tool_call_id, State::Checking) else {
            return;
        };
        call.polls = check.polls == Some(true);
        call.keeps_checkpoints = check.keeps_checkpoints == Some(true);
        call.may_leave = check.keeps_tasks == Some(true);
        call.hand_over = HandOver::before_running(&check);
        call.next_mode = check.next_mode.take();
        if let (Past::Approved, Some(tool)) = (call.past, &check.definition)
            && call.ask_again_if_changed(&check, tool, out)
        {
            return;
        }
        if call.has_started() && !call.can_go_on(&check) {
            return call.interrupt(CloseReason::Interrupted.text(), out);
        }
        if let Some(verdict) = &check.verdict {
            verdict.announce(GuardrailKind::Tool, Some(&call.id), out);
            if let Some(input) = verdict.last_value() {
                call.input = input.clone();
            }
            if let Some(block) = verdict.blocks.first() {
                call.state = State::Settled;
                let reason = block.reason.clone();
                let reason = reason.or_else(|| Some(format!("Blocked by \"{}\".", block.name)));
                call.result = Some(Outcome::Result(Json::of(&reason)));
                let (tool_call_id, tool_name) = (call.id.clone(), call.name.clone());
                return out.emit(Event::ToolDenied {
                    tool_call_id,
                    tool_name,
                    reason,
                    blocked: Some(true),
                });
            }
        }
        if let Some(text) = &check.error_text {
            call.fail(text, out);
        } else if check.needs_approval == Some(true)
            && call.hand_over.is_none()
            && (call.past == Past::Nothing || check.approver.is_some())
        {
            call.terms = terms.unwrap_or_default();
            call.wait(PendingKind::Approval, check.approver, out);
        } else if let (Some(granted), Some(tool)) = (&check.granted, &check.definition)
            && terms::has_changed(&granted.to_value(), tool)
        {
            call.terms = terms.unwrap_or_default();
            call.terms.put("cause", "changed".into());
            call.wait(PendingKind::Approval, check.approver, out);
        } else if check.is_question == Some(true) && call.hand_over.is_none() {
            call.wait(PendingKind::Question, None, out);
        } else if self.repeats.has_tasks
            && call.hand_over != Some(HandOver::Paused)
            && call.may_be_repeat()
            && let Some(text) = self.repeats.refuse_task(&call.name, &call.input)
        {
            call.fail(&text, out);
            call.result = Some(Outcome::Task);
        } else {
            (call.state, call.is_sequential) = (State::Ready, check.sequential == Some(true));
        }
    }

    /// Starts what may start, in call order. Returns whether anything is still under way.
    pub fn advance(&mut self, out: &mut Outbox) -> bool {
        let running = || self.calls.iter().filter(|call| call.state == State::Running);
        let mut count = running().count();
        let mut is_exclusive = running().any(|call| call.is_sequential);
        for call in &mut self.calls {
            let is_blocked =
                is_exclusive || count == self.max_running || (call.is_sequential && count > 0);
            match call.state {
                State::Checking => return true,
                State::Ready if is_blocked => return true,
                State::Ready => {}
                _ => continue,
            }
            is_exclusive = call.is_sequential;
            count += 1;
            call.start(out);
        }
        count > 0
    }

    /// Every call of the step has its result. Returns whether the model is stuck repeating them.
    pub fn end_step(&mut self) -> bool {
        for call in &mut self.calls {
            let result = call.result.take().filter(|_| call.may_be_repeat());
            self.repeats.note(&call.name, &call.input, result);
        }
        self.repeats.end_step()
    }

    pub fn is_waiting(&self) -> bool {
        self.calls.iter().any(|call| call.state == State::Waiting)
    }

    #[inline(never)]
    pub fn reported(&mut self, id: &Id, report: Report, out: &mut Outbox) {
        let Some(call) = find(&mut self.calls, id, State::Running) else {
            // A sub-agent that outlives its call must still be paid for.
            if let Report::ChildEvent(event) = report
                && let Some(usage) = child_usage(&event.to_value()).filter(|it| !it.is_empty())
            {
                out.emit(Event::Usage { usage, model: None });
            }
            return;
        };
        call.has_subagent |= matches!(report, Report::ChildStart(_));
        let is_leaving =
            matches!(&report, Report::ChildDone { pending, .. } if call.leaves_to_wait(pending));
        let (tool_call_id, tool_name) = (call.id.clone(), call.name.clone());
        out.emit(match report {
            Report::Update(output) => Event::ToolUpdate { tool_call_id, tool_name, output },
            Report::Shell { stream, text } => {
                Event::ShellOutput { tool_call_id, tool_name, stream, text }
            }
            Report::Todos(todos) => Event::TodoUpdated { todos },
            Report::ChildStart(task) => Event::SubagentStart { tool_call_id, tool_name, task },
            Report::ChildEvent(event) => match event.to_value() {
                Value::Null => return,
                event => Event::SubagentEvent { tool_call_id, event },
            },
            Report::ChildDone { status, messages, .. } => {
                Event::SubagentDone { tool_call_id, status, messages: Some(messages) }
            }
        });
        // Until its task is stored, a crash must find the call running, and not as the lead's pause.
        if is_leaving {
            out.reducer.note_call(id, "started", true);
        }
    }

    #[inline(never)]
    pub fn finished(&mut self, id: &Id, outcome: ToolOutcome, out: &mut Outbox) {
        let Some(call) = find(&mut self.calls, id, State::Running) else { return };
        if let ToolOutcome::Paused(pending) = &outcome
            && call.leaves_to_wait(pending)
        {
            let own = pending.iter().find(|pending| pending.tool_call_id == call.id);
            let deferred = own.and_then(|pending| pending.deferred.clone());
            return call.leave(HandOver::Paused, deferred, out);
        }
        call.note_resumable(false, out);
        match outcome {
            ToolOutcome::Done { output, .. } if output.is_too_deep() => {
                call.fail(&format!("The output nests deeper than {MAX_JSON_DEPTH} levels."), out);
            }
            ToolOutcome::Done { output, model_output } => {
                let model_output = call.follow_plan(&output, model_output, out);
                call.result =
                    Some(Outcome::Result(model_output.as_ref().unwrap_or(&output).clone()));
                call.succeed(output, model_output, out);
            }
            ToolOutcome::Begun(pending) => {
                let (output, model_output) = tasks::receipt(id, &pending);
                call.result = Some(Outcome::Task);
                call.succeed(output, Some(model_output), out);
            }
            ToolOutcome::Error(text) => call.fail(&text, out),
            ToolOutcome::Interrupted(text) => call.interrupt(&text, out),
            ToolOutcome::Paused(pending) => {
                call.state = State::Waiting;
                call.past = if call.is_unstarted(&pending) { Past::Approved } else { Past::Paused };
                for pending in pending {
                    out.emit(pending.into_event());
                }
            }
        }
    }

    /// Gives every open call a result, when the run ends without one.
    pub fn cancel(&mut self, out: &mut Outbox) {
        for call in self.calls.iter_mut().filter(|call| call.state != State::Settled) {
            match call.has_started() || call.past == Past::Paused {
                true => call.interrupt(CloseReason::Interrupted.text(), out),
                false => {
                    call.state = State::Settled;
                    out.emit(CloseReason::NotRun.event(call.id.clone(), call.name.clone(), None));
                }
            }
        }
    }
}

fn find<'a>(calls: &'a mut [ToolJob], id: &Id, state: State) -> Option<&'a mut ToolJob> {
    calls.iter_mut().find(|call| call.id == *id && call.state == state)
}

/// The result for a call of a reply that was cut off.
pub fn not_run(call: ClientCall) -> Event {
    let reason = if call.input.is_ok() { CloseReason::NotRun } else { CloseReason::CutShort };
    reason.event(call.id, call.name, call.input.err())
}

pub fn error(id: &Id, name: &Id, text: &str) -> Event {
    unfit(id.clone(), name.clone(), text.to_owned(), None)
}

fn unfit(tool_call_id: Id, tool_name: Id, error_text: String, raw_input: Option<String>) -> Event {
    Event::ToolError {
        tool_call_id,
        tool_name,
        error_text,
        raw_input,
        interrupted: None,
        closed: None,
    }
}
