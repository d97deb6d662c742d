//! What a session has besides its messages: threads, settings, the goal, memory and workspace.

use serde_json::Value;

use super::fields::{entries, message_of};
use super::messages::text_of;
use crate::event::Event;
use crate::json::{Json, ValueExt};
use crate::remote::history;
use crate::remote::io::{BackendEvent, Effect, ResourceEvent};
use crate::remote::writer::{Writer, with};

const MAX_QUEUE: usize = 1_000;
const MAX_VERDICTS: usize = 100;

pub struct Session {
    /// The fields of the chat's state that are set from here, as they were last set.
    shown: Value,
    /// Follow-ups that we have sent, and that the server has yet to count.
    follow_ups: Vec<Value>,
    serial: usize,
}

impl Default for Session {
    fn default() -> Self {
        Self { shown: object! {}, follow_ups: Vec::new(), serial: 0 }
    }
}

impl Session {
    /// Returns whether the frame was about the session.
    pub fn apply(&mut self, kind: &str, frame: &Value, out: &mut Writer) -> bool {
        let thread_id = frame["threadId"].or(&frame["thread"]["id"]).text();
        match kind {
            "info" => out.notice("info", frame["message"].text()),
            "mode_changed" => self.choose_mode(frame["modeId"].as_str(), out),
            "model_changed" => self.choose_model(frame["modelId"].as_str(), out),
            "state_changed" => {
                self.set("appState", &frame["state"], out);
                out.tell_backend(BackendEvent::StateChanged { state: Json::of(&frame["state"]) });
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
                self.thread("title_updated", thread_id, frame["newTitle"].filled(), None, out);
            }
            "__thread__" => self.thread("changed", thread_id, None, None, out),
            _ => {
                if let Some(change) = kind.strip_prefix("thread_") {
                    let title = frame["title"].or(&frame["thread"]["title"]).filled();
                    self.thread(change, thread_id, title, frame["toOwnerId"].as_str(), out);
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
        if state["queuedFollowUps"] != 0 || self.follow_ups.is_empty() {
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
            let event = Event::TodoUpdated { todos: Json::of(&todos) };
            if out.run.is_open && out.reducer().is_shown() {
                out.emit(event)
            } else {
                out.tell(event)
            }
        }
    }

    /// A thread that the server has not named keeps the title that it has here.
    pub fn list_threads(&mut self, threads: &Value, out: &mut Writer) {
        let mut threads = threads.items().to_vec();
        for thread in threads.iter_mut().filter(|thread| thread["title"].is_null()) {
            let known = self.shown["threads"].items().iter().find(|it| it["id"] == thread["id"]);
            thread.put("title", known.map(|known| known["title"].clone()).into());
        }
        self.set("threads", &Value::Array(threads), out);
    }

    pub fn name_thread(&mut self, id: &str, title: &str, out: &mut Writer) {
        let mut threads = self.shown["threads"].items().to_vec();
        if let Some(thread) = threads.iter_mut().find(|thread| thread["id"] == id) {
            thread.put("title", title.into());
        }
        self.set("threads", &Value::Array(threads), out);
    }

    pub fn list_modes(&mut self, modes: &Value, out: &mut Writer) {
        let modes = modes.items().iter().filter_map(|mode| {
            let name = mode["name"].filled();
            let description = mode["description"].filled();
            Some(object! { "id": mode["id"].filled()?, "name": name, "description": description })
        });
        self.set("modes", &Value::Array(modes.collect()), out);
    }

    pub fn choose_mode(&mut self, id: Option<&str>, out: &mut Writer) {
        if let (true, Some(id)) = (self.set("mode", &id.into(), out), id) {
            out.tell_backend(BackendEvent::ModeChanged { mode: id.to_owned() });
        }
    }

    pub fn choose_model(&mut self, id: Option<&str>, out: &mut Writer) {
        if let (true, Some(id)) = (self.set("model", &id.into(), out), id) {
            out.tell_backend(BackendEvent::ModelChanged { model: id.to_owned() });
        }
    }

    /// The stored goal has no verdicts, so those that we have seen stay.
    pub fn restore_goal(&mut self, stored: &Value, out: &mut Writer) {
        let known = &self.shown["goal"];
        let is_same = known["objective"] == stored["objective"];
        let mut goal = match is_same {
            true => known.clone(),
            false => object! { "judging": false, "verdicts": Value::Array(Vec::new()) },
        };
        goal.put("passed", (stored["status"] == "done").into());
        self.show_goal(goal, stored, &stored["runsUsed"], out);
    }

    pub fn follow_up(&mut self, message: Value) {
        self.follow_ups.push(message);
    }

    /// A follow-up that found the server idle is run without being counted.
    pub fn take_follow_up(&mut self, text: &str) {
        if let Some(index) = self.follow_ups.iter().position(|sent| text_of(sent) == text) {
            self.follow_ups.remove(index);
        }
    }

    /// Returns whether that changed anything.
    fn set(&mut self, field: &str, value: &Value, out: &mut Writer) -> bool {
        let is_new = !value.is_null() && *value != self.shown[field];
        if is_new {
            out.reducer().set_state(field, &self.shown[field], value);
            self.shown.put(field, value.clone());
        }
        is_new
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
            queue.push(match self.follow_ups.is_empty() {
                true => history::message(
                    &format!("queued-{}", self.serial).into(),
                    "user",
                    &Value::Null,
                ),
                false => self.follow_ups.remove(0),
            });
        }
        self.set("queue", &Value::Array(queue), out);
        out.tell_backend(BackendEvent::QueueUpdated { count });
    }

    /// `change` is the server's word for what happened to the thread.
    pub fn thread(
        &mut self,
        change: &str,
        id: &str,
        title: Option<&str>,
        owner_id: Option<&str>,
        out: &mut Writer,
    ) {
        if id.is_empty() || (change == "changed" && self.shown["threadId"] == id) {
            return;
        }
        let mut threads = self.shown["threads"].items().to_vec();
        let index = threads.iter().position(|thread| thread["id"] == id);
        let mut thread = index.map_or_else(|| object! { "id": id }, |index| threads.remove(index));
        thread.put("title", title.into());
        thread.put("ownerId", owner_id.into());
        let title = thread["title"].as_str().map(str::to_owned);
        if change != "deleted" {
            threads.insert(index.unwrap_or(0), thread);
        }
        self.set("threads", &Value::Array(threads), out);
        let had_thread = self.shown["threadId"].is_string();
        let is_current = matches!(change, "created" | "changed");
        if is_current && self.set("threadId", &id.into(), out) && had_thread {
            self.leave_thread(out);
            out.ask(Effect::ThreadChanged);
        }
        let (r#type, thread_id) = (format!("thread.{change}"), Some(id.to_owned()));
        out.tell_resource(ResourceEvent { r#type, thread_id, title, ..Default::default() });
    }

    pub fn close_thread(&mut self, out: &mut Writer) {
        self.unset("threadId", out);
        self.leave_thread(out);
    }

    fn leave_thread(&mut self, out: &mut Writer) {
        self.unset("goal", out);
        self.unset("memory", out);
        self.tasks(&Value::Array(Vec::new()), out);
    }

    fn unset(&mut self, field: &str, out: &mut Writer) {
        self.shown = with(self.shown.take(), field, &Value::Null);
        out.reducer().remove_state(field);
    }

    fn goal(&mut self, payload: &Value, out: &mut Writer) {
        let known = &self.shown["goal"];
        let is_same = known["objective"] == payload["objective"];
        let mut verdicts = if is_same { known["verdicts"].items().to_vec() } else { Vec::new() };
        let iteration = &payload["iteration"];
        let passed = payload["passed"] == true;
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
        let goal =
            object! { "judging": judging, "passed": passed, "verdicts": Value::Array(verdicts) };
        self.show_goal(goal, payload, iteration, out);
    }

    fn show_goal(&mut self, mut goal: Value, from: &Value, iteration: &Value, out: &mut Writer) {
        goal.put("objective", string(&from["objective"]));
        goal.put("iteration", iteration.as_u64().into());
        goal.put("status", string(&from["status"]));
        goal.put("maxRuns", from["maxRuns"].as_u64().into());
        if from["objective"].is_string() && self.set("goal", &goal, out) {
            out.tell_backend(BackendEvent::GoalUpdated { goal: Json::of(&goal) });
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
        if self.set("workspace", &workspace, out) {
            let (r#type, workspace) = (format!("workspace.{change}"), Some(Json::of(&workspace)));
            out.tell_resource(ResourceEvent { r#type, workspace, ..Default::default() });
        }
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
        if self.set("memory", &memory, out) {
            let (r#type, memory) = (format!("memory.{change}"), Some(Json::of(&memory)));
            out.tell_resource(ResourceEvent { r#type, memory, ..Default::default() });
        }
    }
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
