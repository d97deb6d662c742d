//! Mastra's AgentController, in both HTTP styles and both generations of events.
//!
//! One stream can carry many runs, and one of its runs spans several of ours, since ours end at
//! each prompt.

mod calls;
mod catch_up;
mod fields;
mod messages;
mod phase;
mod repeats;
mod session;

use std::mem;

use serde_json::Value;

use super::io::{BackendEvent, Effect, MastraInput, RunSetup};
use super::writer::Writer;
use super::{Arrival, Protocol, reported, token_counts};
use crate::error::Failure;
use crate::event::RunStatus;
use crate::json::{Json, ValueExt};
use messages::MastraReply;
use phase::Phase;
use repeats::Repeats;
use session::Session;

const USAGE: [&str; 5] = [
    "promptTokens",
    "completionTokens",
    "cachedInputTokens",
    "cacheCreationInputTokens",
    "reasoningTokens",
];

#[derive(Default)]
pub struct Mastra {
    session: Session,
    reply: MastraReply,
    repeats: Repeats,
    phase: Phase,
    /// A stop at a question can be followed by an empty run.
    expects_empty_run: bool,
    /// The next snapshot is the first since the stream was opened.
    needs_base: bool,
    /// The last stored message, if the thread was loaded during a run that we have yet to show.
    to_join: Option<Value>,
    sent: Option<SentPrompt>,
    /// The server's id for the user's latest message.
    prompt_id: Value,
    /// What the run will fail with.
    error: Option<Failure>,
    /// An `error` event can be empty, and then this says why.
    cause: String,
}

/// The user's message on show, until the server echoes it.
struct SentPrompt {
    id: String,
    text: String,
    reply_id: String,
    /// The server's id for the message before it.
    after: Value,
}

impl Protocol for Mastra {
    fn begin(&mut self, setup: &RunSetup, out: &mut Writer) {
        if setup.resumed.is_none() || setup.message_id != self.reply.message_id {
            self.reply = MastraReply::default();
        }
        self.reply.begin(out);
        self.error = None;
        self.cause = String::new();
        self.phase = self.phase.begun(setup.is_posted == Some(true));
        if let Some(prompt) = setup.prompt.as_ref().map(Json::to_value) {
            self.sent = Some(SentPrompt {
                id: prompt["id"].text().to_owned(),
                text: messages::text_of(&prompt),
                reply_id: setup.message_id.clone(),
                after: mem::take(&mut self.prompt_id),
            });
        }
        out.announce();
    }

    fn must_wait(&mut self, next: Option<&Arrival>, out: &mut Writer) -> bool {
        if out.run.is_open || self.phase.is_stopping() {
            if let (Some(last), true) = (self.to_join.take(), out.run.is_open) {
                self.join(&last, out);
            }
            return false;
        }
        let is_resumed = match next {
            _ if self.to_join.is_some() => true,
            Some(Arrival::Frame(frame, _)) if self.shows_a_run(frame, out) => {
                out.run.is_paused || frame["type"] == "display_state_changed"
            }
            // The run has gone with its response, so its prompt must close.
            Some(Arrival::End(_)) if self.awaits_approval(out) => true,
            _ => return false,
        };
        out.ask(Effect::Adopt { is_resumed });
        true
    }

    fn frame(&mut self, frame: &Value, out: &mut Writer) {
        let kind = frame["type"].text();
        match kind {
            _ if self.repeats.is_repeat(kind, frame) => {}
            "agent_start" => self.enter(Phase::Running, out),
            "agent_end" => self.stop(frame["reason"].text(), out),
            "display_state_changed" => self.snapshot(&frame["displayState"], out),
            "__done__" => {
                if self.error.is_some() || self.phase.is_running() {
                    self.stop("error", out);
                }
            }
            "error" => self.fail(frame, out),
            "task_updated" => self.session.tasks(&frame["tasks"], out),
            _ if self.session.apply(kind, frame, out) => {
                if let (Some(cause), true) = (frame["error"].filled(), kind.starts_with("om_")) {
                    self.cause = cause.to_owned();
                }
            }
            _ if self.phase.is_stopping() => {}
            "message_start" | "message_update" | "message_end" => self.message(frame, out),
            "usage_update" if out.run.is_open => {
                self.reply.settle_prompts(out);
                out.end_texts();
                out.begin_step();
                out.end_step(None, token_counts(&frame["usage"], USAGE));
            }
            _ => {
                self.reply.call_event(kind, frame, out);
                if kind == "tool_approval_required" && out.run.is_waiting() {
                    self.phase = Phase::Running;
                    out.finish(RunStatus::Paused);
                }
            }
        }
        if !out.run.is_open {
            out.end_texts();
        }
    }

    /// The end of a per-turn response. That of a session's stream only leads to a reconnect.
    fn end(&mut self, failure: Failure, out: &mut Writer) {
        let is_answering =
            self.phase.awaits_start() && out.run.calls.iter().any(|call| call.stored.is_some());
        self.phase = self.phase.ended();
        if !is_answering {
            out.fail(self.error.take().unwrap_or(failure));
        }
    }

    fn abort(&mut self, out: &mut Writer) {
        self.leave(Phase::Idle, out);
    }

    fn as_mastra(&mut self) -> Option<&mut Mastra> {
        Some(self)
    }
}

impl Mastra {
    #[inline(never)]
    pub fn handle(&mut self, input: MastraInput, out: &mut Writer) {
        let session = &mut self.session;
        match input {
            MastraInput::StreamOpened => self.needs_base = true,
            MastraInput::Leave if self.phase.is_running() => {
                out.ask(Effect::Stopping);
                self.leave(Phase::Stopping, out);
            }
            MastraInput::Leave => self.leave(Phase::Idle, out),
            MastraInput::Answered(id) => self.reply.answered(&id, out),
            MastraInput::Overruled(id) => self.reply.overruled(&id, out),
            MastraInput::FollowUp(message) => session.follow_up(message.to_value()),
            MastraInput::Sync { session, messages } => {
                let messages = messages.as_ref().map(Json::to_value).unwrap_or_default();
                self.sync(&session.to_value(), &messages, out);
            }
            MastraInput::Goal(goal) => session.restore_goal(&goal.to_value(), out),
            MastraInput::Modes(modes) => session.list_modes(&modes.to_value(), out),
            MastraInput::Mode(id) => session.choose_mode(Some(&id), out),
            MastraInput::Model(id) => session.choose_model(Some(&id), out),
            MastraInput::Threads(threads) => session.list_threads(&threads.to_value(), out),
            MastraInput::Thread(None) => session.close_thread(out),
            MastraInput::Thread(Some(id)) => session.thread("changed", &id, None, None, out),
            MastraInput::Renamed { id, title } => {
                session.thread("title_updated", &id, Some(&title), None, out);
            }
            MastraInput::ProvisionalTitle { id, title } => session.name_thread(&id, &title, out),
            MastraInput::Deleted(id) => session.thread("deleted", &id, None, None, out),
        }
    }

    /// Whether a frame that comes while we show no run means that the server has one.
    fn shows_a_run(&mut self, frame: &Value, out: &mut Writer) -> bool {
        let id = frame["toolCallId"].text();
        match frame["type"].text() {
            "agent_start" => !self.expects_empty_run,
            "display_state_changed" => {
                self.needs_base && catch_up::has_news(&frame["displayState"], out)
            }
            "usage_update" | "agent_end" | "__done__" => self.awaits_approval(out),
            "message_start" => {
                let message = &frame["message"];
                let is_shown =
                    message["role"] == "assistant" || messages::prompt(message).is_some();
                is_shown && self.phase.is_running() && !self.reply.knows(message["id"].text())
            }
            "tool_approval_required" | "tool_suspended" => !out.run.is_waiting_for(id),
            "tool_input_start" | "tool_start" => out.run.find_call(id).is_none(),
            _ => self.awaits_approval(out) && out.run.is_waiting_for(id),
        }
    }

    fn awaits_approval(&self, out: &Writer) -> bool {
        self.phase == Phase::Running && out.run.is_paused
    }

    fn enter(&mut self, phase: Phase, out: &mut Writer) {
        if self.phase.is_stopping() && !phase.is_stopping() {
            out.ask(Effect::Stopped);
        }
        self.phase = phase;
    }

    /// Ends our run before the server's has ended.
    fn leave(&mut self, phase: Phase, out: &mut Writer) {
        self.expects_empty_run = !self.phase.is_running() && out.run.is_waiting();
        self.enter(phase, out);
        self.outlive_error(out);
        self.to_join = None;
        out.run.is_paused = false;
        out.finish(RunStatus::Aborted);
    }

    fn stop(&mut self, reason: &str, out: &mut Writer) {
        let was_stopping = self.phase.is_stopping();
        self.enter(self.phase.ended(), out);
        if was_stopping {
            return;
        }
        if mem::take(&mut self.expects_empty_run) && reason == "aborted" {
            return self.phase = Phase::Starting;
        }
        if reason == "error" {
            return out.fail(self.error.take().unwrap_or_else(|| self.unexplained()));
        }
        self.outlive_error(out);
        match reason {
            _ if !out.run.is_open => {}
            "aborted" => out.finish(RunStatus::Aborted),
            "suspended" => out.conclude(),
            _ => {
                self.reply.settle_prompts(out);
                out.finish(RunStatus::Complete);
            }
        }
    }

    fn unexplained(&self) -> Failure {
        if self.cause.is_empty() { Failure::truncated() } else { reported(&self.cause) }
    }

    fn fail(&mut self, frame: &Value, out: &mut Writer) {
        let said = fields::message_of(&frame["error"]).unwrap_or(&self.cause);
        let mut failure = reported(said).sanitized(&out.secrets);
        failure.retryable = frame["retryable"] == true;
        if !out.run.is_open || self.phase.is_stopping() {
            return out.notice("error", &failure.message);
        }
        if self.phase.awaits_start() {
            return out.fail(failure);
        }
        // Only `agent_end` tells whether the run fails by it, and that can be long in coming.
        out.reducer().set_state("error", &Value::Null, &Json::of(&failure).to_value());
        out.tell_backend(BackendEvent::Notice { text: failure.message.clone(), level: "error" });
        self.error = Some(failure);
    }

    /// An error that the run did not fail by stays on show as a notice.
    fn outlive_error(&mut self, out: &mut Writer) {
        if let (Some(error), true) = (self.error.take(), out.run.is_open) {
            out.reducer().remove_state("error");
            out.show_notice("error", &error.message);
        }
    }

    fn message(&mut self, frame: &Value, out: &mut Writer) {
        let message = &frame["message"];
        if let Some(prompt) = messages::prompt(message) {
            return self.echo(prompt, out);
        }
        if let Some(cause) = message["content"]["metadata"]["errorMessage"].filled() {
            self.cause = cause.to_owned();
        }
        let id = message["id"].or(&frame["id"]).text();
        // What trails a run may change its reply, but there is no run to close a new one.
        let is_on_show = self.reply.knows(id) && out.reducer().is_shown();
        if !out.run.is_open && !is_on_show {
            return;
        }
        if message["role"] == "assistant" {
            self.expects_empty_run = false;
            self.reply.upsert(message, out);
        } else if frame["event"].is_object() {
            // A snapshot that comes after a delta may be ahead of the next one.
            self.needs_base = false;
            self.reply.update(id, &frame["event"], out);
        }
    }

    /// The server's copy of a user's message, which has an id of its own.
    fn echo(&mut self, prompt: Value, out: &mut Writer) {
        if prompt["id"] == self.prompt_id || !out.run.is_open {
            return;
        }
        self.prompt_id = prompt["id"].clone();
        self.expects_empty_run = false;
        let text = messages::text_of(&prompt);
        self.session.take_follow_up(&text);
        match self.sent.take() {
            Some(sent) if sent.reply_id == out.run.message_id || sent.text == text => {
                out.reducer().set_message_parts(&sent.id, &prompt["parts"]);
            }
            _ => out.add_prompt(&prompt),
        }
    }
}
