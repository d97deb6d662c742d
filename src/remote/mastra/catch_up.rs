//! Makes up for what the stream did not carry, from the stored thread and from snapshots.

use std::mem;

use serde_json::Value;

use super::calls::show_call;
use super::fields::entries;
use super::messages::{self, MastraReply};
use super::phase::Phase;
use super::{Mastra, USAGE};
use crate::call_state::CallState;
use crate::event::RunStatus;
use crate::json::ValueExt;
use crate::remote::io::Effect;
use crate::remote::writer::Writer;
use crate::remote::{history, reported, token_counts};

impl Mastra {
    /// Takes what the server has stored, read after the stream was opened.
    pub(super) fn sync(&mut self, session: &Value, messages: &Value, out: &mut Writer) {
        let is_running = session["running"].as_bool();
        if is_running == Some(false) && self.phase.is_stopping() {
            self.enter(self.phase.ended(), out);
        }
        self.session.choose_mode(session["modeId"].filled(), out);
        self.session.choose_model(session["modelId"].filled(), out);
        match messages.as_array() {
            Some(stored) if out.run.is_open => self.catch_up(stored, session, out),
            Some(stored) => self.load(stored, session, out),
            None => {}
        }
        if let (Some(is_running), false) = (is_running, out.run.is_open || self.phase.is_stopping())
        {
            self.phase = if is_running { Phase::Running } else { Phase::Idle };
        }
        self.session.tasks(&session["tasks"], out);
    }

    /// Shows a thread while none of our runs is open.
    fn load(&mut self, stored: &[Value], session: &Value, out: &mut Writer) {
        let is_running = session["running"] == true;
        let last = stored.last().unwrap_or(&Value::Null);
        let mut show_reply = |messages: &[Value], page: &mut Writer| {
            let mut reply = MastraReply::default();
            reply.replay(messages, page);
            let own_last = messages.last().unwrap_or(&Value::Null);
            if own_last["id"] == last["id"] {
                reply.restore_prompts(last, is_running, page);
                if is_running && !page.run.is_waiting() {
                    page.finish(RunStatus::Paused);
                }
            }
            if let Some(error) = messages::stored_error(own_last) {
                page.fail(reported(error));
            }
        };
        let error = messages::stored_error(last).filter(|_| !is_running);
        out.ask(Effect::History {
            patches: history::patches(stored, messages::prompt, &mut show_reply),
            usage: Some(token_counts(&session["tokenUsage"], USAGE)),
            error: error.map(|error| reported(error).sanitized(&out.secrets)),
        });
        let prompt = stored.iter().rev().find_map(messages::prompt).unwrap_or_default();
        self.prompt_id = prompt["id"].clone();
        self.reply = MastraReply::default();
        out.forget_run();
        self.to_join = (is_running && !self.phase.is_stopping()).then(|| last.clone());
    }

    /// Takes up a run that was going before the stream was opened. `last` is its stored message.
    pub(super) fn join(&mut self, last: &Value, out: &mut Writer) {
        self.enter(Phase::Running, out);
        self.reply.restore_prompts(last, true, out);
        if out.run.is_waiting() {
            out.finish(RunStatus::Paused);
        }
    }

    /// Adds what the open run has missed, and ends it if the server has.
    fn catch_up(&mut self, stored: &[Value], session: &Value, out: &mut Writer) {
        let last_prompt = stored.iter().rposition(|message| messages::prompt(message).is_some());
        let by_id = stored.iter().rposition(|message| message["id"] == self.prompt_id);
        let start = by_id.or(last_prompt).map_or(0, |at| at + 1);
        if let Some(sent) = self.sent.as_ref().filter(|sent| sent.reply_id == out.run.message_id) {
            // The echo was missed too. Unless the thread has our message, the run has yet to start.
            let prompt =
                last_prompt.and_then(|at| messages::prompt(&stored[at])).unwrap_or_default();
            if sent.text != messages::text_of(&prompt) || prompt["id"] == sent.after {
                return;
            }
            self.echo(prompt, out);
        } else if by_id.is_none() && self.prompt_id.is_string() && session["running"] == true {
            return;
        }
        let rest = &stored[start..];
        let (reply, later) = rest.split_at(history::reply_length(rest, messages::prompt));
        let is_running = session["running"] == true && later.is_empty();
        self.reply.replay(reply, out);
        let last = reply.last().unwrap_or(&Value::Null);
        self.reply.restore_prompts(last, is_running, out);
        if self.error.is_none() && !is_running {
            self.error = messages::stored_error(last).map(reported);
        }
        if !later.is_empty() {
            out.ask(Effect::Reload);
        }
        self.enter(Phase::Running, out);
        match (out.run.is_waiting(), is_running) {
            (true, true) => out.finish(RunStatus::Paused),
            (true, false) => self.stop("suspended", out),
            (false, true) => {}
            (false, false) => {
                self.stop(if self.error.is_some() { "error" } else { "complete" }, out)
            }
        }
    }

    pub(super) fn snapshot(&mut self, state: &Value, out: &mut Writer) {
        self.session.snapshot(state, out);
        if !mem::take(&mut self.needs_base) || !out.run.is_open || self.phase.is_stopping() {
            return;
        }
        let reply = &mut self.reply;
        let message = &state["currentMessage"];
        if state["isRunning"] == true
            && message["role"] == "assistant"
            && !self.phase.awaits_start()
        {
            reply.upsert(message, out);
            for (id, buffer) in entries(&state["toolInputBuffers"]) {
                out.begin_call(id, buffer["toolName"].text());
                let shown = out.run.find_call(id).map_or(0, |call| call.raw_input.len());
                out.write_input(id, buffer["text"].text().get(shown..).unwrap_or_default());
            }
            for (id, child) in
                entries(&state["activeSubagents"]).filter(|(_, child)| child["status"] == "running")
            {
                reply.child("snapshot", id, child, out);
            }
        }
        for (prompt, is_suspension) in prompts_in(state) {
            show_call(prompt, out);
            if is_unasked(prompt, out) {
                match is_suspension {
                    true => reply.suspend(prompt, out),
                    false => reply.ask_approval(prompt["toolCallId"].text(), out),
                }
            }
        }
        if out.run.is_waiting() {
            self.phase = if state["isRunning"] == true { Phase::Running } else { Phase::Idle };
            out.finish(RunStatus::Paused);
        }
    }
}

impl MastraReply {
    /// Asks again what a stored message says that its calls wait for.
    fn restore_prompts(&mut self, message: &Value, is_running: bool, out: &mut Writer) {
        let notes = &message["content"]["metadata"];
        for (_, call) in
            entries(&notes["suspendedTools"]).chain(entries(&notes["pendingToolApprovals"]))
        {
            // 1.52 stores a parked question as an approval.
            let is_suspension = call["type"] == "suspension"
                || (!is_running && matches!(call["toolName"].text(), "ask_user" | "submit_plan"));
            match (is_unasked(call, out), is_suspension, is_running) {
                (true, true, false) => self.suspend(call, out),
                (true, false, true) if !out.run.is_waiting() => {
                    self.ask_approval(call["toolCallId"].text(), out)
                }
                _ => {}
            }
        }
    }
}

/// Whether a snapshot holds a prompt that is not on show.
pub fn has_news(state: &Value, out: &mut Writer) -> bool {
    prompts_in(state).any(|(prompt, _)| out.run.call_state(prompt["toolCallId"].text()).is_none())
}

/// Each with whether it is a suspension.
fn prompts_in(state: &Value) -> impl Iterator<Item = (&Value, bool)> {
    let approval = Some(&state["pendingApproval"]).filter(|approval| approval.is_object());
    let approvals =
        approval.into_iter().chain(entries(&state["pendingApprovals"]).map(|entry| entry.1));
    approvals
        .map(|approval| (approval, false))
        .chain(entries(&state["pendingSuspensions"]).map(|entry| (entry.1, true)))
}

fn is_unasked(prompt: &Value, out: &mut Writer) -> bool {
    out.run.find_call(prompt["toolCallId"].text()).is_some_and(|call| {
        matches!(call.state, CallState::Ready | CallState::Running) && call.approval().is_null()
    })
}
