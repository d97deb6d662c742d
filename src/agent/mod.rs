//! The agent loop, as a state machine: an [`Input`] goes in, and [`Effect`]s come out.
//!
//! A step goes through `request` (asking and reading, with retries), then `review` (guardrails and
//! structured output), then `tools`.

mod compaction;
mod draft;
mod files;
mod frames;
mod goal;
mod history;
mod ids;
mod io;
mod meter;
mod outbox;
mod repeats;
mod reply;
mod request;
mod response;
mod resume;
mod retry;
mod review;
mod room;
mod structured;
mod tasks;
mod terms;
mod text_calls;
mod think_tags;
mod tools;
mod verdict;

use std::mem;

pub use files::Cause as FileCause;
#[cfg(feature = "typescript")]
pub use files::OfferedFile;
pub use io::*;
#[cfg(feature = "typescript")]
pub use tasks::TaskFacts;
pub use tasks::{BudgetedTurn, Membership, TaskState};

use crate::display::{Patch, Reducer};
use crate::error::{ErrorCode, Failure, Secrets};
use crate::event::{Event, GuardrailKind, Outcome, RunStatus, Step};
use crate::json::Json;
use crate::message::{FinishReason, Id, TextKind, Usage};
pub use crate::outbox::Listening;
use crate::stored::StoredMessage;
use compaction::Plan;
use draft::Draft;
use files::Files;
use goal::Goal;
pub use history::History;
use ids::Ids;
use meter::{Ending, Meter};
use outbox::Outbox;
use response::Response;
use resume::Answer;
use retry::Retries;
use review::Next;
use room::Room;
use structured::Structured;
use tasks::Tasks;
use text_calls::TextCalls;
use tools::Batch;

/// One run of the loop, from a user's message to an answer, a pause or a failure.
///
/// The host holds the messages. It keeps them current with [`Run::take_patches`], and hands
/// back for each request those that have changed.
pub struct Run {
    /// The host may move it to the next run of the conversation.
    pub history: History,
    config: Config,
    phase: Phase,
    out: Outbox,
    ids: Ids,
    secrets: Secrets,
    retries: Retries,
    files: Files,
    meter: Meter,
    room: Room,
    goal: Option<Goal>,
    tasks: Tasks,
    structured: Structured,
    text_calls: TextCalls,
    step: OpenStep,
    steps: Vec<Step>,
    /// Steps that count toward `max_steps`; those spent on structured output have their own limit.
    loop_steps: u32,
    calls: Batch,
    steers: Vec<Event>,
    /// Parts of an attempt that is being made again. They stay on show until there is something
    /// to replace them, so that a retry which fails too loses nothing.
    superseded: Vec<Id>,
    answered: Option<Answer>,
}

/// What the run is waiting for.
enum Phase {
    CheckingInput,
    Preparing,
    Summarizing(Plan),
    Reading(Box<Response>),
    BackingOff,
    CheckingOutput(TextKind),
    Validating(Json),
    AskingToFinalize,
    AfterStep(Next),
    RunningTools,
    ReadingGoal,
    Judging,
    Settling(Box<Outcome>),
    Done,
}

#[derive(Default)]
struct OpenStep {
    is_open: bool,
    draft: Draft,
    /// The last failed attempt that had content.
    earlier: Option<Draft>,
    model: Option<String>,
    mode: Option<String>,
    can_refresh_token: bool,
    has_refreshed_token: bool,
    /// Set while the request is built again because it overflowed.
    overflow: Option<Failure>,
    owes_compaction: bool,
    has_overflowed: bool,
    has_compacted: bool,
    /// Whether the guardrails have ruled on the text, and on the reasoning.
    is_checked: [bool; 2],
    /// Decided already, while the guardrails have their say.
    next: Option<Next>,
}

impl Run {
    /// `resumed` is the assistant message to go on with, if the run does not begin a new one.
    pub fn start(mut config: Config, resumed: Option<&StoredMessage>) -> (Self, Vec<Effect>) {
        let mut run = Self {
            history: History::default(),
            phase: Phase::CheckingInput,
            out: Outbox::new(Reducer::new(resumed), config.listening),
            ids: Ids::new(&config.entropy, mem::take(&mut config.call_ids)),
            secrets: Secrets::default(),
            retries: Retries::new(config.retry, config.fallbacks.len(), &config.entropy),
            files: Files::default(),
            meter: Meter::default(),
            room: Room::default(),
            goal: None,
            tasks: Tasks::default(),
            structured: Structured::default(),
            text_calls: TextCalls::default(),
            step: OpenStep::default(),
            steps: Vec::new(),
            loop_steps: config.earlier_steps,
            calls: Batch::new(config.limits.max_concurrent_tools),
            steers: Vec::new(),
            superseded: Vec::new(),
            answered: None,
            config,
        };
        run.out.emit(Event::RunStart { message_id: run.config.message_id.as_str().into() });
        if let Some(facts) = run.config.tasks.take() {
            run.tasks_given(&facts);
        }
        if run.config.is_waiting {
            run.finish(RunStatus::Paused);
        } else {
            if let Some(message) = resumed {
                run.restore(message);
            }
            match run.config.checks_input {
                true => run.out.ask(Effect::CheckInput),
                false => run.begin(),
            }
        }
        let effects = run.take_effects();
        (run, effects)
    }

    pub fn handle(&mut self, input: Input) -> Vec<Effect> {
        match (input, &mut self.phase) {
            (_, Phase::Done) => {}
            (Input::Listen(listening), _) => self.out.listening = listening,
            (Input::ToolReported { tool_call_id, report }, _) => {
                self.meter.has_helpers |= matches!(report, Report::ChildStart(_));
                self.calls.reported(&tool_call_id, report, &mut self.out);
            }
            (Input::Summarized { usage, .. } | Input::Judged { usage, .. }, Phase::Settling(_)) => {
                self.count(Usage::from_json(&usage.to_value()), None);
            }
            (Input::Settled, Phase::Settling(_)) => {
                if let Phase::Settling(result) = mem::replace(&mut self.phase, Phase::Done) {
                    self.conclude(*result);
                }
            }
            (_, Phase::Settling(_)) => {}
            (Input::Priced(cost), _) => self.priced(&cost),
            (Input::OverBudget, _) => self.config.is_over_budget = true,
            (Input::InputChecked { verdict, is_last_blocked }, Phase::CheckingInput) => {
                verdict.announce(GuardrailKind::Input, None, &mut self.out);
                if is_last_blocked { self.finish(RunStatus::Blocked) } else { self.begin() }
            }
            (Input::Messages(messages), Phase::Preparing) => self.history.put(messages),
            (Input::Parts(parts), Phase::Preparing) => self.history.add_parts(parts),
            (Input::Prepared(mut prepared), Phase::Preparing) => {
                let mut history = mem::take(&mut self.history);
                history.put(mem::take(&mut prepared.messages));
                self.send(*prepared, &mut history);
                self.history = history;
            }
            (Input::Summarized { text, usage, error_text }, Phase::Summarizing(plan)) => {
                let done = plan.with_summary(text, &usage, error_text);
                self.compacted(done);
            }
            (
                Input::Response { status, retry_after_ms, should_retry },
                Phase::Reading(response),
            ) => {
                response.head(status, retry_after_ms, should_retry);
                if !(200..300).contains(&status) {
                    self.step.draft.reply.sent_tokens = None;
                }
            }
            (Input::BodyEnd, Phase::Reading(_)) => self.end_body(None),
            (Input::Disconnected(failure), Phase::Reading(response)) => {
                if !response.has_head && failure.code == ErrorCode::Network {
                    self.step.draft.reply.sent_tokens = None;
                }
                self.end_body(Some(failure));
            }
            (Input::Proceed, Phase::BackingOff) => self.prepare(false, false),
            (Input::OutputChecked(verdict), &mut Phase::CheckingOutput(kind)) => {
                self.output_checked(kind, verdict);
            }
            (Input::Valid, Phase::Validating(output)) => {
                let output = output.clone();
                self.decided(Next::Output(output));
            }
            (Input::Transformed(output), Phase::Validating(_)) => {
                self.decided(Next::Output(output))
            }
            (Input::Invalid(problem), Phase::Validating(_)) => self.missed_schema(problem),
            (Input::Finalize(wanted), Phase::AskingToFinalize) => self.finalize(wanted),
            (Input::Proceed, Phase::AfterStep(next)) => {
                let next = mem::replace(next, Next::Complete);
                self.go_on(next);
            }
            (Input::Goal(goal), _) => self.goal_given(&goal),
            (Input::Messages(messages), Phase::Judging) => self.evidence_given(&messages),
            (Input::Judged { text, usage, failure }, Phase::Judging) => {
                self.count(Usage::from_json(&usage.to_value()), None);
                self.goal_judged(&text, failure);
            }
            (Input::ToolChecked(check), Phase::RunningTools) => {
                self.calls.checked(check, &mut self.out);
                self.run_tools();
            }
            (Input::ToolFinished(result), Phase::RunningTools) => {
                self.calls.finished(&result.tool_call_id, result.outcome, &mut self.out);
                match result.failure {
                    Some(failure) => self.fail(failure),
                    None if result.is_stopping == Some(true) => {}
                    None => self.run_tools(),
                }
            }
            (Input::Data { name, data, id, transient }, _) => {
                self.out.emit(Event::Data { name, data, id, transient });
            }
            (Input::Source { url, title, filename, media_type, start, end }, _) => {
                let part_id = self.ids.fresh("source");
                let cited = part_id.clone();
                self.out.emit(Event::Source { part_id, url, title, filename, media_type });
                if let (Some(start), Some(end)) = (start, end) {
                    self.out.emit(Event::Citation { part_id: cited, start, end });
                }
            }
            (Input::Metadata(metadata), _) => self.out.emit(Event::Metadata { metadata }),
            (Input::Sent(tokens), Phase::Reading(_)) => {
                self.step.draft.reply.sent_tokens = Some(tokens);
                self.room.sent_tokens = tokens;
            }
            (Input::Steer { id, parts }, _) => self.steers.push(Event::InputSteered { id, parts }),
            (Input::Tasks(facts), _) => self.tasks_given(&facts),
            (Input::SteerBlocked(block), _) => {
                let verdict = Verdict { rewrites: Vec::new(), blocks: vec![block] };
                verdict.announce(GuardrailKind::Input, None, &mut self.out);
            }
            (Input::Secrets(secrets), _) => secrets.iter().for_each(|new| self.secrets.add(new)),
            (Input::Reserve(id), _) => drop(self.ids.reserve(&id)),
            (Input::Abort, _) => self.end_request(Ending::Aborted),
            (Input::Fail(failure), _) => self.end_request(Ending::Fatal(failure)),
            _ => {}
        }
        self.share_budget();
        self.take_effects()
    }

    /// Takes bytes of the response body, in pieces of any size.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Effect> {
        self.read_body(bytes);
        self.take_effects()
    }

    /// Whether a steer could still be answered. Once an answer is being made into structured
    /// output, it could not.
    pub fn accepts_steers(&self) -> bool {
        !matches!(self.phase, Phase::Settling(_) | Phase::Done) && !self.structured.has_answer
    }

    /// Everything that changed on the display since the last call.
    pub fn take_patches(&mut self) -> Vec<Patch> {
        self.out.take_patches()
    }

    fn take_effects(&mut self) -> Vec<Effect> {
        while let Some(id) = self.ids.unannounced.pop() {
            self.out.ask(Effect::Claim { id });
        }
        self.out.take_effects()
    }

    fn begin(&mut self) {
        match &self.answered {
            Some(Answer { output: output @ Some(_), .. }) => {
                self.report(RunStatus::Complete, output.clone());
            }
            Some(Answer { is_final: false, .. }) if self.config.output.is_some() => {
                self.go_on(Next::Synthesis);
            }
            Some(_) => self.go_on(Next::Complete),
            None if self.calls.is_empty() => self.begin_loop_step(),
            None => self.go_on(Next::Tools),
        }
    }

    fn go_on(&mut self, next: Next) {
        match next {
            Next::Tools => {
                self.phase = Phase::RunningTools;
                self.calls.check(&mut self.out);
                self.run_tools();
            }
            Next::Step => self.begin_loop_step(),
            Next::Complete if !self.steers.is_empty() || self.has_news_of_tasks() => {
                self.begin_loop_step();
            }
            Next::Complete if self.config.has_goals && self.has_chosen_to_stop() => {
                self.phase = Phase::ReadingGoal;
                self.out.ask(Effect::ReadGoal);
            }
            Next::Complete => self.finish(RunStatus::Complete),
            Next::Synthesis => self.begin_synthesis(),
            Next::Correction => self.begin_step(),
            Next::Output(output) => self.deliver(output),
            Next::Blocked => self.finish(RunStatus::Blocked),
            Next::Fail(failure) => self.fail(failure),
        }
    }

    fn has_news_of_tasks(&self) -> bool {
        self.loop_steps < self.config.max_steps && self.tasks.has_news()
    }

    /// Whether the model has ended its reply by itself, and the run has yet to end on that.
    fn has_chosen_to_stop(&self) -> bool {
        match (self.steps.last(), &self.answered) {
            (Some(step), _) => {
                step.finish_reason == FinishReason::Stop && !self.step.draft.reply.is_cut
            }
            (None, Some(answer)) => answer.finish_reason == FinishReason::Stop && !answer.is_final,
            (None, None) => false,
        }
    }

    #[inline(never)]
    fn run_tools(&mut self) {
        if self.calls.advance(&mut self.out) {
            return;
        }
        if self.calls.is_waiting() {
            return self.finish(RunStatus::Paused);
        }
        match self.calls.end_step() && self.steers.is_empty() {
            true => self.finish(RunStatus::Repeating),
            false => self.begin_loop_step(),
        }
    }

    fn begin_loop_step(&mut self) {
        if self.loop_steps >= self.config.max_steps {
            return self.finish(RunStatus::MaxSteps);
        }
        self.loop_steps += 1;
        self.structured.return_to_loop();
        if self.tasks.has_deliveries() {
            self.deliver_results();
        }
        self.apply_steers();
        self.begin_step();
    }

    fn begin_step(&mut self) {
        if self.stop_if_over_budget() {
            return;
        }
        self.step = OpenStep { is_open: true, ..OpenStep::default() };
        self.retries.begin_step();
        self.room.begin_step();
        self.out.emit(Event::StepStart {
            step: self.step_number(),
            structured: self.streams_output().then_some(true),
            guarded: self.config.checks_output.map(|_| true),
        });
        self.prepare(true, false);
    }

    /// Of the open step, counting from 1.
    fn step_number(&self) -> u32 {
        self.config.earlier_steps + self.steps.len() as u32 + 1
    }

    fn apply_steers(&mut self) {
        for steer in mem::take(&mut self.steers) {
            self.calls.repeats.forget();
            self.out.emit(steer);
        }
    }

    /// Tells the developer, once in a run.
    fn notify(&mut self, text: &str) {
        self.out.ask_once(text, Effect::Notice { text: text.to_owned(), code: None });
    }

    fn fail(&mut self, mut failure: Failure) {
        self.retries.plan_rest(&mut failure, self.config.is_retry_off);
        self.cut_step(FinishReason::Error);
        self.wind_up(RunStatus::Error);
        self.out.emit(Event::Error { error: failure.sanitized(&self.secrets) });
        self.report(RunStatus::Error, None);
    }

    fn finish(&mut self, status: RunStatus) {
        self.wind_up(status);
        self.report(status, None);
    }

    /// Leaves the history sendable: no call without a result, and no steer dropped.
    fn wind_up(&mut self, status: RunStatus) {
        if let Some(goal) = self.goal.as_mut().filter(|goal| goal.is_judging) {
            self.out.emit(goal.update(false));
        }
        if status != RunStatus::Paused {
            self.calls.cancel(&mut self.out);
            for call in mem::take(&mut self.ids.provider_calls) {
                let text = "The provider did not report how this call ended.";
                self.out.emit(tools::error(&call.id, &call.name, text));
            }
        }
        self.apply_steers();
    }

    fn report(&mut self, status: RunStatus, output: Option<Json>) {
        let steps = mem::take(&mut self.steps);
        // The text of a step that was not the final reply may have gone unchecked.
        let is_passed =
            self.config.checks_output.is_none() || self.step.is_checked[TextKind::Text as usize];
        let last = steps.last().map(|step| {
            (if is_passed { step.text.clone() } else { String::new() }, step.finish_reason)
        });
        let answered = self.answered.take().map(|answer| (answer.text, answer.finish_reason));
        let (text, finish_reason) = last.or(answered).unwrap_or(match status {
            RunStatus::Paused => (String::new(), FinishReason::ToolCalls),
            RunStatus::Error => (String::new(), FinishReason::Error),
            _ => (String::new(), FinishReason::Other),
        });
        let text = output.as_ref().map_or(text, |output| output.text().to_owned());
        let usage = self.out.usage;
        self.settle(Outcome { status, text, output, finish_reason, usage, steps });
    }
}
