//! What a session has besides its messages: threads, settings, the goal, memory and workspace.

use serde_json::Value;

use super::catch_up::entries;
use super::messages::text_of;
use crate::display::Address;
use crate::json::ValueExt;
use crate::remote::writer::{Writer, with};

const MAX_QUEUE: usize = 1_000;
const MAX_VERDICTS: usize = 100;

pub struct Session {
    /// The fields of the chat's state that are set from here, as they were last set.
    shown: Value,
    /// Follow-ups that we have sent, and that the server has yet to count.
    offers: Vec<Value>,
    serial: usize,
}

impl Default for Session {
    fn default() -> Self {
        Self { shown: object! {}, offers: Vec::new(), serial: 0 }
    }
}

impl Session {
    /// Returns whether the frame was about the session.
    pub fn apply(&mut self, kind: &str, frame: &Value, out: &mut Writer) -> bool {
        match kind {
            "info" => out.notice("info", frame["message"].text()),
            "mode_changed" => self.change("mode", "mode.changed", &string(&frame["modeId"]), out),
            "model_changed" => {
                self.change("model", "model.changed", &string(&frame["modelId"]), out)
            }
            "state_changed" => {
                self.set("appState", &frame["state"], out);
                out.tell(with(object! { "type": "state.changed" }, "state", &frame["state"]));
            }
            "subagent_model_changed" => {
                let name = frame["agentType"].filled().unwrap_or("default");
                let models = with(self.record("subagentModels"), name, &string(&frame["modelId"]));
                self.set("subagentModels", &models, out);
            }
            "follow_up_queued" => self.queue(&frame["count"], out),
            "goal_evaluation" => self.goal(&frame["payload"], out),
            "task_complete_evaluation" => {
                let verdict = &frame["payload"];
                let outcome =
                    if verdict["passed"] == true { "is complete" } else { "is not complete yet" };
                out.notice(
                    "info",
                    format!("The task {outcome}. {}", verdict["reason"].text()).trim_ascii(),
                );
            }
            "om_thread_title_updated" => {
                self.thread("title_updated", &with(frame.clone(), "title", &frame["newTitle"]), out)
            }
            // The per-turn style makes a new thread only with its first message.
            "__no_thread__" => {
                self.unset("threadId", out);
                self.leave_thread(out);
            }
            "__thread__" => self.thread("changed", frame, out),
            _ => {
                if let Some(change) = kind.strip_prefix("thread_") {
                    self.thread(change, frame, out);
                } else if let Some(change) = kind.strip_prefix("workspace_") {
                    self.workspace(change, frame, out);
                } else if let Some(change) = kind.strip_prefix("om_") {
                    self.memory(change, frame, out);
                } else {
                    return false;
                }
            }
        }
        true
    }

    /// Takes from a snapshot what no other event reports. An empty map says nothing.
    pub fn snapshot(&mut self, state: &Value, out: &mut Writer) {
        self.tasks(&state["tasks"], out);
        let files: Vec<_> =
            entries(&state["modifiedFiles"]).map(|file| file.0.as_str().into()).collect();
        if !files.is_empty() {
            let mut workspace =
                with(self.record("workspace"), "modifiedFiles", &Value::Array(files));
            workspace.put("status", workspace["status"].filled().unwrap_or("ready").into());
            self.set("workspace", &workspace, out);
        }
        let progress = &state["omProgress"];
        let is_used = |field: &str| progress[field].as_u64().is_some_and(|tokens| tokens > 0);
        if self.shown["memory"].is_null()
            && (is_used("pendingTokens") || is_used("observationTokens"))
        {
            let messages = window(progress, "pendingTokens", "threshold");
            let observations = window(progress, "observationTokens", "reflectionThreshold");
            self.set(
                "memory",
                &object! { "status": "idle", "messages": messages, "observations": observations },
                out,
            );
        }
        if state["queuedFollowUps"] != 0 || self.offers.is_empty() {
            self.queue(&state["queuedFollowUps"], out);
        }
    }

    pub fn tasks(&mut self, tasks: &Value, out: &mut Writer) {
        let todos = tasks.items().iter().map(|task| {
            object! { "id": task["id"].text(), "content": task["content"].text(), "status": task["status"].text() }
        });
        let todos = Value::Array(todos.collect());
        if tasks.is_array() && todos.items() != self.shown["todos"].items() {
            self.set("todos", &todos, out);
            let event = object! { "type": "todo.updated", "todos": todos };
            if out.run.is_open && out.reducer.address().is_some() {
                out.emit(event)
            } else {
                out.tell(event)
            }
        }
    }

    pub fn list_threads(&mut self, threads: &Value, out: &mut Writer) {
        self.set("threads", threads, out);
    }

    pub fn offer(&mut self, message: &Value) {
        self.offers.push(message.clone());
    }

    /// A follow-up that found the server idle is run without being counted.
    pub fn take_offer(&mut self, text: &str) {
        if let Some(index) = self.offers.iter().position(|offer| text_of(offer) == text) {
            self.offers.remove(index);
        }
    }

    /// Returns whether that changed anything.
    fn set(&mut self, field: &str, value: &Value, out: &mut Writer) -> bool {
        let is_new = !value.is_null() && *value != self.shown[field];
        if is_new {
            out.set_changes(Address::state(field), &self.shown[field], value);
            self.shown.put(field, value.clone());
        }
        is_new
    }

    fn change(&mut self, field: &str, event: &str, value: &Value, out: &mut Writer) {
        if self.set(field, value, out) {
            out.tell(with(object! { "type": event }, field, value));
        }
    }

    fn record(&self, field: &str) -> Value {
        self.shown[field].or(&object! {}).clone()
    }

    /// The server only counts its queue, so a message from elsewhere shows without its text.
    fn queue(&mut self, count: &Value, out: &mut Writer) {
        let Some(count) = count.as_u64().map(|count| count.min(MAX_QUEUE as u64) as usize) else {
            return;
        };
        let shown = self.shown["queue"].items();
        if shown.len() == count {
            return;
        }
        let mut queue = shown[shown.len().saturating_sub(count)..].to_vec();
        while queue.len() < count {
            self.serial += 1;
            queue.push(match self.offers.is_empty() {
                true => crate::remote::history::message(
                    &format!("queued-{}", self.serial).into(),
                    "user",
                    &Value::Null,
                ),
                false => self.offers.remove(0),
            });
        }
        self.set("queue", &Value::Array(queue), out);
        out.tell(object! { "type": "queue.updated", "count": count });
    }

    fn thread(&mut self, change: &str, frame: &Value, out: &mut Writer) {
        let id = frame["threadId"].or(&frame["thread"]["id"]);
        if change == "changed" && *id == self.shown["threadId"] {
            return;
        }
        let mut threads = self.shown["threads"].items().to_vec();
        let index = threads.iter().position(|thread| thread["id"] == *id);
        let mut thread =
            index.map_or_else(|| object! { "id": id.clone() }, |index| threads.remove(index));
        if !id.is_string() {
            return;
        }
        thread.put("title", frame["title"].or(&frame["thread"]["title"]).filled().into());
        thread.put("ownerId", string(&frame["toOwnerId"]));
        let told = object! { "type": format!("thread.{change}"), "threadId": id.clone(), "title": thread["title"].clone() };
        if change != "deleted" {
            threads.insert(index.unwrap_or(0), thread);
        }
        self.set("threads", &Value::Array(threads), out);
        let had_thread = self.shown["threadId"].is_string();
        if matches!(change, "created" | "changed") && self.set("threadId", id, out) && had_thread {
            self.leave_thread(out);
            out.ask(object! { "effect": "threadChanged" });
        }
        out.tell(told);
    }

    fn leave_thread(&mut self, out: &mut Writer) {
        self.unset("goal", out);
        self.unset("memory", out);
        self.tasks(&Value::Array(Vec::new()), out);
    }

    fn unset(&mut self, field: &str, out: &mut Writer) {
        self.shown = with(self.shown.take(), field, &Value::Null);
        out.reducer.patches().remove(Address::state(field));
    }

    fn goal(&mut self, payload: &Value, out: &mut Writer) {
        let known = &self.shown["goal"];
        let is_same = known["objective"] == payload["objective"];
        let mut verdicts = if is_same { known["verdicts"].items().to_vec() } else { Vec::new() };
        let (iteration, passed) = (&payload["iteration"], payload["passed"] == true);
        let judging = payload["pending"] == true;
        if !judging {
            verdicts.retain(|verdict| verdict["iteration"] != *iteration);
            let reason = payload["reason"].or(&payload["results"][0]["reason"]).filled();
            verdicts.push(
                object! { "iteration": iteration.as_u64(), "passed": passed, "reason": reason },
            );
        }
        if verdicts.len() > MAX_VERDICTS {
            verdicts.remove(0);
        }
        let mut goal =
            object! { "judging": judging, "passed": passed, "verdicts": Value::Array(verdicts) };
        for (text, count) in [("objective", "iteration"), ("status", "maxRuns")] {
            goal.put(text, string(&payload[text]));
            goal.put(count, payload[count].as_u64().into());
        }
        if payload["objective"].is_string() {
            self.change("goal", "goal.updated", &goal, out);
        }
    }

    fn workspace(&mut self, change: &str, frame: &Value, out: &mut Writer) {
        let status = match change {
            "status_changed" => frame["status"].text(),
            "ready" | "error" => change,
            _ => return,
        };
        let known = &self.shown["workspace"];
        let error = message_of(frame["error"].or(&known["error"])).filter(|_| status == "error");
        let workspace = object! {
            "status": status,
            "id": frame["workspaceId"].or(&known["id"]).filled(),
            "name": frame["workspaceName"].or(&known["name"]).filled(),
            "error": error.map(|error| out.clean(error)),
            "modifiedFiles": known["modifiedFiles"].clone(),
        };
        self.change("workspace", &format!("workspace.{change}"), &workspace, out);
    }

    fn memory(&mut self, change: &str, frame: &Value, out: &mut Writer) {
        let mut memory = self.record("memory");
        let count = |field: &str| frame[field].as_u64().unwrap_or(0);
        let total = |field: &str| self.shown["memory"][field].as_u64().unwrap_or(0);
        let status = match change {
            "observation_start" if frame["operationType"] != "reflection" => "observing",
            "observation_start" | "reflection_start" => "reflecting",
            "buffering_start" => "buffering",
            "observation_failed" | "reflection_failed" | "buffering_failed" => "failed",
            "observation_end" | "reflection_end" | "buffering_end" => "idle",
            "status" | "activation" | "model_changed" => {
                self.shown["memory"]["status"].filled().unwrap_or("idle")
            }
            _ => return,
        };
        match change {
            "status" => {
                for name in ["messages", "observations"] {
                    memory.put(
                        name,
                        window(&frame["windows"]["active"][name], "tokens", "threshold"),
                    );
                }
            }
            "buffering_end" => memory.put("bufferedTokens", count("bufferedTokens").into()),
            "activation" => {
                memory.put("activations", (total("activations") + 1).into());
                let left = total("bufferedTokens").saturating_sub(count("observationTokens"));
                memory.put("bufferedTokens", left.into());
            }
            "model_changed" => {
                let models = memory["models"].or(&object! {}).clone();
                memory
                    .put("models", with(models, frame["role"].text(), &string(&frame["modelId"])));
            }
            _ => {}
        }
        memory.put("status", status.into());
        memory.put("text", frame["observations"].filled().into());
        memory.put("error", message_of(&frame["error"]).map(|error| out.clean(error)).into());
        if let (Value::Object(fields), true) = (&mut memory, change.ends_with("_end")) {
            fields.shift_remove("error");
        }
        self.change("memory", &format!("memory.{change}"), &memory, out);
    }
}

/// An error is a string, an object with a message, or `{}`.
pub fn message_of(error: &Value) -> Option<&str> {
    error.filled().or(error["message"].filled())
}

/// Null for anything else, which a component could not render.
fn string(value: &Value) -> Value {
    value.as_str().into()
}

fn window(counts: &Value, tokens: &str, threshold: &str) -> Value {
    match (counts[tokens].as_u64(), counts[threshold].as_u64()) {
        (Some(tokens), Some(threshold)) => object! { "tokens": tokens, "threshold": threshold },
        _ => Value::Null,
    }
}
