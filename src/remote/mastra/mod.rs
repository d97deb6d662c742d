//! Mastra's AgentController, in both HTTP styles and both generations of events.
//!
//! One stream can carry many runs, and one of its runs spans several of ours, since ours end at
//! each prompt.

mod calls;
mod catch_up;
mod messages;
mod repeats;
mod session;

use std::mem;

use serde_json::Value;

use super::writer::{CallState, Writer};
use super::{Protocol, reported, token_counts};
use crate::error::Failure;
use crate::event::RunStatus;
use crate::json::ValueExt;
use messages::Reply;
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
    reply: Reply,
    repeats: Repeats,
    /// The server is between `agent_start` and `agent_end`.
    is_running: bool,
    /// We have stopped the server's run, so what is left of it is dropped.
    is_stopping: bool,
    /// A stop at a question can be followed by an empty run.
    expects_empty_run: bool,
    /// The next snapshot is the first since the stream was opened.
    needs_base: bool,
    /// Our run has been asked for, and the server has yet to start it.
    awaits_start: bool,
    /// The user's message on show, until the server echoes it: `{id, text, runId, after}`.
    optimistic: Value,
    /// The server's id for the user's latest message.
    prompt_id: Value,
    /// What the run will fail with.
    error: Option<String>,
    /// An `error` event can be empty, and then this says why.
    cause: String,
}

impl Protocol for Mastra {
    fn begin(&mut self, run: &Value, out: &mut Writer) {
        if run["resumed"]["id"] != *self.reply.message_id {
            self.reply = Reply::default();
        }
        self.reply.begin(out);
        (self.error, self.cause) = (None, String::new());
        self.awaits_start = run["isPosted"] == true && (!self.is_running || self.is_stopping);
        if run["optimistic"].is_object() {
            self.optimistic = run["optimistic"].clone();
            self.optimistic.put("after", mem::take(&mut self.prompt_id));
        }
        out.announce();
    }

    fn needs_run(&mut self, frame: &Value, out: &mut Writer) -> bool {
        if out.run.is_open || self.is_stopping || !self.shows_a_run(frame, out) {
            return false;
        }
        let is_resumed = out.run.is_paused
            || matches!(frame["type"].text(), "__running__" | "display_state_changed");
        out.ask(
            object! { "effect": "adopt", "trigger": if is_resumed { "resume" } else { "send" } },
        );
        true
    }

    fn frame(&mut self, frame: &Value, out: &mut Writer) {
        let kind = frame["type"].text();
        match kind {
            _ if self.repeats.is_repeat(kind, frame) => {}
            "agent_start" => self.start(out),
            "agent_end" => self.stop(frame["reason"].text(), out),
            "display_state_changed" => self.snapshot(&frame["displayState"], out),
            "__done__" => {
                if self.error.is_some() || self.is_running {
                    self.stop("error", out);
                }
            }
            "__running__" => self.rejoin(frame, out),
            "error" => self.fail(frame, out),
            "task_updated" => self.session.tasks(&frame["tasks"], out),
            _ if self.session.apply(kind, frame, out) => {
                if let (Some(cause), true) = (frame["error"].filled(), kind.starts_with("om_")) {
                    self.cause = cause.to_owned();
                }
            }
            _ if self.is_stopping => {}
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
                    self.is_running = true;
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
            self.awaits_start && out.run.calls.iter().any(|call| call.stored.is_object());
        (self.is_running, self.is_stopping) = (false, false);
        if !is_answering {
            out.fail(self.error.take().map_or(failure, |error| reported(&error)));
        }
    }

    fn input(&mut self, name: &str, input: &Value, out: &mut Writer) {
        match name {
            "abort" => {
                self.is_stopping = self.is_running && input["hasTail"] == true;
                self.expects_empty_run = !self.is_running && out.run.is_waiting();
                self.is_running = self.is_stopping;
                if self.is_stopping {
                    out.ask(object! { "effect": "stopping" });
                }
                out.run.is_paused = false;
            }
            "answered" => self.reply.answered(input.text(), out),
            "offer" => self.session.offer(input),
            "opened" => self.needs_base = true,
            "threads" => self.session.list_threads(input, out),
            "sync" => self.sync(input, out),
            "event" => self.frame(input, out),
            _ => {}
        }
    }
}

impl Mastra {
    /// Whether a frame that comes while we show no run means that the server has one.
    fn shows_a_run(&mut self, frame: &Value, out: &mut Writer) -> bool {
        let call = out.run.call_state(frame["toolCallId"].text());
        let is_at_gate = self.is_running && out.run.is_paused;
        match frame["type"].text() {
            "agent_start" => !self.expects_empty_run,
            "__running__" => true,
            "display_state_changed" => {
                self.needs_base && catch_up::has_news(&frame["displayState"], out)
            }
            "usage_update" | "agent_end" => is_at_gate,
            "message_start" => {
                let message = &frame["message"];
                let is_shown =
                    message["role"] == "assistant" || messages::prompt(message).is_some();
                is_shown && self.is_running && !self.reply.knows(message["id"].text())
            }
            "tool_approval_required" | "tool_suspended" => call != Some(CallState::Waiting),
            "tool_input_start" | "tool_start" => call.is_none(),
            _ => is_at_gate && call == Some(CallState::Waiting),
        }
    }

    fn start(&mut self, out: &mut Writer) {
        if mem::take(&mut self.is_stopping) {
            out.ask(object! { "effect": "stopped" });
        }
        (self.is_running, self.awaits_start) = (true, false);
    }

    fn stop(&mut self, reason: &str, out: &mut Writer) {
        self.is_running = false;
        if mem::take(&mut self.is_stopping) {
            return out.ask(object! { "effect": "stopped" });
        }
        if mem::take(&mut self.expects_empty_run) && reason == "aborted" {
            return self.awaits_start = true;
        }
        let error = self.error.take();
        match reason {
            "error" => {
                return out
                    .fail(error.map_or_else(|| self.unexplained(), |error| reported(&error)));
            }
            _ if !out.run.is_open => return,
            _ => error.into_iter().for_each(|error| out.notice("error", &error)),
        }
        match reason {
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
        let said = session::message_of(&frame["error"]).unwrap_or(&self.cause);
        let failure = reported(said);
        match (out.run.is_open && !self.is_stopping, self.awaits_start) {
            (true, true) => out.fail(failure),
            (true, false) => self.error = Some(failure.message),
            _ => out.notice("error", &failure.message),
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
        let is_on_show = self.reply.knows(id) && out.reducer.address().is_some();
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
    fn echo(&mut self, mut prompt: Value, out: &mut Writer) {
        if prompt["id"] == self.prompt_id || !out.run.is_open {
            return;
        }
        (self.prompt_id, self.expects_empty_run) = (prompt["id"].clone(), false);
        let text = messages::text_of(&prompt);
        self.session.take_offer(&text);
        let optimistic = mem::take(&mut self.optimistic);
        let is_ours = optimistic["runId"] == *out.run.message_id || optimistic["text"] == *text;
        if !is_ours {
            return out.add_prompt(&prompt);
        }
        let shown = crate::display::Address::message(&optimistic["id"].text().into());
        out.set(shown.key("parts"), &prompt["parts"].take());
    }
}
