//! Plays wire bytes to a run, and checks the requests that it makes. The fuzz targets use it too.

pub mod encode;
pub mod rules;

use std::collections::VecDeque;

use millrace::agent::{Effect, Run};
use millrace::dialect::{Dialect, Prompt, Request, Settings};
use millrace::json::{self, ValueExt};
use millrace::stored::StoredMessage;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const DIALECTS: [&str; 5] =
    ["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"];

/// Everything that a run did.
#[derive(Debug, PartialEq)]
pub struct Playback {
    pub events: Vec<Value>,
    /// The user's message, then the assistant's as the patches built it.
    pub messages: Vec<Value>,
    pub requests: Vec<Value>,
}

/// Settings for a model whose id suggests nothing, changed by a merge patch.
pub fn settings(dialect: &str, changes: Value) -> Value {
    let mut settings = json!({
        "dialect": dialect,
        "model": "model",
        "baseURL": "https://gateway.test/v1",
        "streaming": true,
        "tools": [{ "name": "look", "inputSchema": { "type": "object" } }],
    });
    json::merge(&mut settings, &changes);
    settings
}

pub fn user(text: &str) -> Value {
    json!({ "id": text, "role": "user", "parts": [{ "type": "text", "text": text }] })
}

pub fn request(settings: &Value, messages: &[Value]) -> Request {
    let (mut settings, messages): (Settings, Vec<StoredMessage>) =
        (typed(settings), typed(messages));
    settings.choose_endpoint();
    let mut prompt = Prompt::new(1_000).read(&messages, "open", &settings);
    settings.dialect().request(&mut settings, &mut prompt, &mut None)
}

pub fn body_of(settings: &Value, messages: &[Value]) -> Value {
    json::parse_as(&request(settings, messages).body.take(usize::MAX)).unwrap()
}

pub fn dialect(name: &str) -> Dialect {
    typed(name)
}

/// One step whose response is this body.
pub fn decode(dialect: &str, body: &[u8]) -> Playback {
    play(&settings(dialect, json!({})), 200, &[vec![body]])
}

/// A run with a step for each response, which is given as its reads. Every tool returns `"done"`.
pub fn play(settings: &Value, status: u16, responses: &[Vec<&[u8]>]) -> Playback {
    let config = json!({
        "entropy": "seed", "messageId": "answer",
        "maxSteps": responses.len(), "listening": "events",
    });
    let (mut run, effects) = Run::start(typed(&config), None);
    let mut effects = VecDeque::from(effects);
    let mut responses = responses.iter();
    let messages = vec![user("Hello"), json!({ "id": "answer", "role": "assistant", "parts": [] })];
    let mut playback = Playback { events: Vec::new(), messages, requests: Vec::new() };
    while let Some(effect) = effects.pop_front() {
        let input = match effect {
            Effect::Emit { event } => {
                playback.events.push(typed(&event));
                continue;
            }
            Effect::Prepare { .. } => {
                playback.take_patches(&mut run);
                json!({ "prepared": { "settings": settings, "messages": playback.messages } })
            }
            Effect::Send { mut body, .. } => {
                playback.requests.push(json::parse_as(&body.take(usize::MAX)).unwrap());
                effects.extend(run.handle(typed(&json!({ "response": { "status": status } }))));
                for read in responses.next().expect("a response for each request") {
                    effects.extend(run.read(read));
                }
                json!("bodyEnd")
            }
            Effect::CheckTool { tool_call_id, .. } => {
                json!({ "toolChecked": { "toolCallId": tool_call_id } })
            }
            Effect::RunTool { tool_call_id, .. } => {
                let outcome = json!({ "done": { "output": "done" } });
                json!({ "toolFinished": { "toolCallId": tool_call_id, "outcome": outcome } })
            }
            Effect::AfterStep { .. } => json!("proceed"),
            _ => continue,
        };
        effects.extend(run.handle(typed(&input)));
    }
    playback.take_patches(&mut run);
    playback
}

impl Playback {
    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).collect()
    }

    /// One field of each event of a kind, as a list.
    pub fn each(&self, kind: &str, field: &str) -> Value {
        self.all(kind).into_iter().map(|event| event[field].clone()).collect()
    }

    pub fn step(&self) -> &Value {
        &self.all("run.done")[0]["result"]["steps"][0]
    }

    pub fn error(&self) -> &Value {
        self.all("error").first().map_or(&Value::Null, |event| &event["error"])
    }

    /// `[name, input]` for each call of the first step that is fit to run.
    pub fn calls(&self) -> Value {
        let calls = self.step()["toolCalls"].items().iter();
        calls.map(|call| json!([call["toolName"], call["input"]])).collect()
    }

    /// The body of the request that would follow another message from the user.
    pub fn follow_up(&self, settings: &Value) -> Value {
        body_of(settings, &[&self.messages[..], &[user("Go on")]].concat())
    }

    fn take_patches(&mut self, run: &mut Run) {
        let patches: Vec<Value> = typed(&run.take_patches());
        for patch in patches.iter().filter(|patch| patch["id"] == "answer") {
            apply(&mut self.messages[1], patch["path"].items(), patch);
        }
    }
}

fn apply(target: &mut Value, path: &[Value], patch: &Value) {
    match (path, target, patch["op"].text()) {
        ([], Value::String(text), "append") => text.push_str(patch["value"].text()),
        ([], target, _) => *target = patch["value"].clone(),
        ([key], Value::Object(fields), "remove") => drop(fields.shift_remove(key.text())),
        ([key], Value::Array(items), "remove") => drop(items.remove(typed(key))),
        ([Value::String(key), rest @ ..], target, _) => apply(&mut target[key], rest, patch),
        ([key, rest @ ..], target, _) => {
            let (items, index) = (target.as_array_mut().unwrap(), typed::<usize>(key));
            if index == items.len() {
                items.push(Value::Null);
            }
            apply(&mut items[index], rest, patch);
        }
    }
}

/// Converts through JSON text, as the boundary does.
pub fn typed<T: DeserializeOwned>(value: &(impl Serialize + ?Sized)) -> T {
    json::parse_as(&json::stringify(value)).unwrap()
}
