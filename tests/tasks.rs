//! What a run decides about its thread's tasks.

#![cfg(all(feature = "agent", not(target_arch = "wasm32")))]

use std::collections::VecDeque;

use millrace::agent::{Effect, Run};
use millrace::json::{self, ValueExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// A host whose every request costs 1, and whose one tool begins a task.
#[derive(Default)]
struct Host {
    /// The input of the model's call at each step. It then answers with text.
    calls: Vec<Value>,
    polls: bool,
    /// By the count of tasks begun, facts that the run is given as that one begins.
    news: Vec<(usize, Value)>,
    requests: Vec<String>,
    begun: usize,
    judgings: usize,
    notices: Vec<String>,
    events: Vec<Value>,
}

impl Host {
    fn calling(calls: impl IntoIterator<Item = Value>) -> Self {
        Self { calls: calls.into_iter().collect(), ..Self::default() }
    }

    fn play(mut self, changes: Value) -> Self {
        let mut config = json!({
            "entropy": "seed", "messageId": "answer", "maxSteps": 20,
            "listening": "events", "isMetered": true,
        });
        json::merge(&mut config, &changes);
        let (mut run, effects) = Run::start(typed(&config), None);
        let mut effects = VecDeque::from(effects);
        while let Some(mut effect) = effects.pop_front() {
            if let Effect::Send { body, .. } = &mut effect {
                effects.extend(run.handle(typed(&json!({ "response": { "status": 200 } }))));
                effects.extend(run.read(self.reply().as_bytes()));
                self.requests.push(body.take(usize::MAX));
            }
            for input in self.answer(effect) {
                effects.extend(run.handle(typed(&input)));
            }
        }
        self
    }

    fn reply(&self) -> String {
        let step = self.requests.len();
        let delta = match self.calls.get(step) {
            Some(input) => {
                let function = json!({ "name": "job", "arguments": json::stringify(input) });
                json!({ "tool_calls": [{ "index": 0, "id": format!("c{step}"), "function": function }] })
            }
            None => json!({ "content": "Done" }),
        };
        let chunk = json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }] });
        format!("data: {}\n\ndata: [DONE]\n\n", json::stringify(&chunk))
    }

    fn answer(&mut self, effect: Effect) -> Vec<Value> {
        let input = match effect {
            Effect::Prepare { .. } => {
                let settings = json!({
                    "dialect": "openai-chat", "model": "model", "streaming": true,
                    "baseURL": "https://gateway.test/v1",
                });
                let parts = json!([{ "type": "text", "text": "Go" }]);
                let messages = json!([{ "id": "ask", "role": "user", "parts": parts }]);
                json!({ "prepared": { "settings": settings, "messages": messages } })
            }
            Effect::Send { .. } => json!("bodyEnd"),
            Effect::Meter { .. } => json!({ "priced": 1 }),
            Effect::AfterStep { .. } => json!("proceed"),
            Effect::Settle => json!("settled"),
            Effect::CheckTool { tool_call_id: id, .. } => {
                json!({ "toolChecked": { "toolCallId": id, "beginsTask": true, "polls": self.polls } })
            }
            Effect::RunTool { tool_call_id: id, .. } => {
                self.begun += 1;
                let news = self.news.iter().filter(|(count, _)| *count == self.begun);
                let outcome = json!({ "toolCallId": id, "outcome": { "begun": [] } });
                let news = news.map(|(_, facts)| json!({ "tasks": facts }));
                return news.chain([json!({ "toolFinished": outcome })]).collect();
            }
            Effect::ReadGoal => json!({ "goal": { "id": "g", "objective": "Win", "maxRuns": 3 } }),
            Effect::Judge { .. } => {
                self.judgings += 1;
                json!({ "judged": { "text": r#"{"decision":"done"}"#, "usage": {} } })
            }
            Effect::Notice { text, .. } => {
                self.notices.push(text);
                return Vec::new();
            }
            Effect::Emit { event } => {
                self.events.push(typed(&event));
                return Vec::new();
            }
            _ => return Vec::new(),
        };
        vec![input]
    }

    fn all(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).collect()
    }

    /// How the run ended, and after how many requests.
    fn ending(&self) -> (&str, usize) {
        (self.all("run.done")[0]["result"]["status"].text(), self.requests.len())
    }
}

fn typed<T: DeserializeOwned>(value: &(impl Serialize + ?Sized)) -> T {
    json::parse_as(&json::stringify(value)).unwrap()
}

fn different_calls() -> Host {
    Host::calling((0..10).map(|at| json!({ "at": at })))
}

fn same_calls() -> Host {
    Host::calling(vec![json!({}); 10])
}

fn budget(readings: &[(&str, Value)]) -> Value {
    let reading = |(spender, usage): &(&str, Value)| json!({ "spender": spender, "usage": usage });
    json!({ "budget": { "own": "me", "readings": Vec::from_iter(readings.iter().map(reading)) } })
}

fn cost(cost: f64) -> Value {
    json!({ "inputTokens": 1, "cost": cost })
}

fn result(id: usize, output: Value, wakes: bool) -> Value {
    json!({ "deliveries": [{
        "toolCallId": format!("result{id}"), "toolName": "await_task", "input": {},
        "output": { "taskId": format!("c{id}"), "status": "done", "output": output },
        "wakes": wakes, "taskToolName": "job", "taskInput": {},
    }] })
}

#[test]
fn what_others_have_used_counts_against_the_budget() {
    let tasks = budget(&[("task", cost(2.0)), ("lead", cost(1.0))]);
    let host = different_calls().play(json!({ "maxCost": 5, "tasks": tasks }));
    assert_eq!(host.ending(), ("max-cost", 2));
}

#[test]
fn each_spender_counts_once_at_its_latest_and_the_run_counts_itself() {
    let readings =
        [("lead", cost(1.0)), ("lead", cost(3.0)), ("lead", json!({})), ("me", cost(4.0))];
    let host = different_calls().play(json!({ "maxCost": 5, "tasks": budget(&readings) }));
    assert_eq!(host.ending(), ("max-cost", 2));
}

#[test]
fn costs_add_exactly() {
    // As floats, these come to less than 0.8.
    let tasks = budget(&[("one", cost(0.1)), ("other", cost(0.7))]);
    let host = different_calls().play(json!({ "maxCost": 0.8, "tasks": tasks }));
    assert_eq!(host.ending(), ("max-cost", 0));
}

#[test]
fn later_readings_replace_earlier_ones_in_the_middle_of_a_run() {
    let news = vec![(1, budget(&[("task", cost(2.0))])), (2, budget(&[("task", cost(3.0))]))];
    let host = Host { news, ..different_calls() }.play(json!({ "maxCost": 6 }));
    assert_eq!(host.ending(), ("max-cost", 3));
}

#[test]
fn an_unknown_cost_of_another_ends_the_run_with_a_notice() {
    let tasks = budget(&[("lead", json!({ "inputTokens": 2 })), ("lead", cost(1.0))]);
    let host = different_calls().play(json!({ "maxCost": 5, "tasks": tasks }));
    assert_eq!(host.ending(), ("max-cost", 0));
    assert!(host.notices[0].contains("cannot be checked"));
}

#[test]
fn the_model_is_told_that_its_task_has_begun() {
    let host = Host::calling([json!({})]).play(json!({}));
    let done = host.all("tool.done")[0];
    assert_eq!(done["output"], json!({ "taskId": "c0", "status": "running" }));
    assert!(done["modelOutput"]["text"].text().starts_with("The task c0 has begun."));
}

#[test]
fn the_same_task_begins_three_times_and_the_run_ends_like_any_that_repeats() {
    let host = same_calls().play(json!({}));
    assert_eq!((host.ending(), host.begun), (("repeating", 6), 3));
    assert!(host.all("tool.error")[0]["errorText"].text().contains("3 tasks already"));
    let first_warned = host.requests.iter().position(|body| body.contains("You keep making"));
    assert_eq!(first_warned, Some(3));
}

#[test]
fn different_calls_and_polls_are_no_repeats() {
    for host in [different_calls(), Host { polls: true, ..same_calls() }] {
        let host = host.play(json!({}));
        assert_eq!((host.ending(), host.begun), (("complete", 11), 10));
    }
}

#[test]
fn tasks_are_repeats_only_while_their_results_are_the_same() {
    let begun = |output: fn(usize) -> Value| {
        let news = (1..=10).map(|count| (count, result(count, output(count), true))).collect();
        Host { news, ..same_calls() }.play(json!({})).begun
    };
    assert_eq!(begun(|_| json!("same")), 3);
    assert_eq!(begun(|count| json!(count)), 10);
}

#[test]
fn a_result_is_delivered_once_though_other_facts_follow() {
    let news = vec![(1, json!({ "openCount": 1 }))];
    let host = Host { news, ..Host::calling([json!({})]) };
    let host = host.play(json!({ "tasks": result(9, json!(42), true) }));
    let names = Vec::from_iter(host.all("tool.done").iter().map(|done| done["toolName"].text()));
    assert_eq!(names, ["await_task", "job"]);
}

#[test]
fn a_goal_is_judged_only_once_no_task_is_open() {
    for (open_count, judgings) in [(1, 0), (0, 1)] {
        let config = json!({ "hasGoals": true, "tasks": { "openCount": open_count } });
        let host = Host::default().play(config);
        assert_eq!((host.ending(), host.judgings), (("complete", 1), judgings));
    }
}
