//! Reads what a backend streams, and folds it into the events and patches of a local run.
//!
//! A protocol turns frames into calls on the [`Writer`], which keeps the order of events valid.

mod ag_ui;
mod ai_sdk;
mod body;
mod history;
mod mastra;
mod millrace;
mod read_event;
mod selectools;
mod writer;

use std::collections::VecDeque;

use serde_json::Value;

use crate::display::Patch;
use crate::error::{ErrorCode, Failure};
use crate::event::RunStatus;
use crate::framing::{SurrogateJoiner, replace_lone_halves};
use crate::json::{self, ValueExt};
use crate::message::Usage;
use body::Body;
use writer::Writer;

/// Reads one run or, where a response outlasts its runs, one connection.
pub struct Reader {
    protocol: Box<dyn Protocol>,
    out: Writer,
    body: Body,
    max_frame_bytes: usize,
    joiner: SurrogateJoiner,
    /// What has arrived while the reader is blocked.
    backlog: VecDeque<Arrival>,
    backlog_bytes: usize,
}

enum Arrival {
    Frame(Value, usize),
    End(Failure),
}

trait Protocol {
    /// A run has begun. `run` is the input of that name.
    fn begin(&mut self, run: &Value, out: &mut Writer);

    /// Whether `frame` must wait until the shim has begun a run for it.
    fn needs_run(&mut self, _frame: &Value, _out: &mut Writer) -> bool {
        false
    }

    /// `[DONE]` comes as a frame of that type.
    fn frame(&mut self, frame: &Value, out: &mut Writer);

    /// The body is over. `failure` is what that means if the run is not.
    fn end(&mut self, failure: Failure, out: &mut Writer) {
        out.fail(failure);
    }

    /// An input that only this protocol knows.
    fn input(&mut self, _name: &str, _input: &Value, _out: &mut Writer) {}
}

impl Reader {
    pub fn new(protocol: &str, max_frame_bytes: usize) -> Self {
        Self {
            protocol: match protocol {
                "ai-sdk" => Box::<ai_sdk::AiSdk>::default(),
                "ag-ui" => Box::<ag_ui::AgUi>::default(),
                "mastra" | "mastra-turn" => Box::<mastra::Mastra>::default(),
                "selectools" => Box::<selectools::Selectools>::default(),
                _ => Box::<millrace::Millrace>::default(),
            },
            out: Writer::default(),
            body: Body::new(200, max_frame_bytes),
            max_frame_bytes,
            joiner: SurrogateJoiner::default(),
            backlog: VecDeque::new(),
            backlog_bytes: 0,
        }
    }

    /// Takes an input from the shim. `Inputs` in pkg/src/remote/core.ts lists them.
    pub fn handle(&mut self, name: &str, input: &Value) -> Vec<Value> {
        let out = &mut self.out;
        match name {
            "listen" => out.listen(input.text()),
            "secrets" => input.items().iter().for_each(|secret| out.secrets.add(secret.text())),
            "begin" if out.begin(input) => self.protocol.begin(input, out),
            "head" => self.body = Body::new(status_of(input), self.max_frame_bytes),
            "end" => self.end(input.is_object().then(|| read_event::failure(input))),
            "fail" => out.fail(read_event::failure(input)),
            "skip" => out.skip(),
            "unsent" => out.take_back(),
            "block" => out.is_blocked = true,
            "proceed" => out.is_blocked = false,
            "forget" => (self.backlog, self.backlog_bytes) = (VecDeque::new(), 0),
            "explain" => {
                let failure = body::explain(status_of(&input["status"]), input["body"].text());
                let failure = input
                    .get("failure")
                    .map_or(failure, read_event::failure)
                    .sanitized(&out.secrets);
                return vec![json::Json::of(&failure).to_value()];
            }
            _ => {
                self.protocol.input(name, input, out);
                if name == "abort" {
                    out.finish(RunStatus::Aborted);
                }
            }
        }
        self.drain()
    }

    /// Takes bytes of the response body, in pieces of any size.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Value> {
        let mut records = Vec::new();
        let outcome = self.body.read(bytes, &mut records);
        self.accept(records);
        let is_flooded = self.backlog_bytes > self.max_frame_bytes.saturating_mul(2);
        let flood = || Failure::limit("What waits to be read", self.max_frame_bytes * 2, "bytes");
        if let Some(failure) =
            outcome.err().or_else(|| (is_flooded && self.out.is_blocked).then(flood))
        {
            self.out.ask(object! { "effect": "disconnect" });
            self.backlog.push_back(Arrival::End(failure));
        }
        self.drain()
    }

    /// Everything that changed on the display since the last call.
    pub fn take_patches(&mut self) -> Vec<Patch> {
        self.out.take_patches()
    }

    fn end(&mut self, interruption: Option<Failure>) {
        let mut records = Vec::new();
        let failure = self.body.end(interruption, &mut records);
        self.accept(records);
        self.backlog.push_back(Arrival::End(failure));
    }

    fn accept(&mut self, records: Vec<String>) {
        for record in records {
            let (mended, halves) = replace_lone_halves(&record);
            let mut frame = match json::parse(&mended) {
                Ok(frame) if frame.is_object() => frame,
                _ if record.trim_ascii() == "[DONE]" => object! { "type": "[DONE]" },
                // Only `raw` events show what cannot be read.
                _ => Value::from(&*mended),
            };
            for field in ["delta", "inputTextDelta"] {
                if let Some(Value::String(delta)) = frame.get_mut(field) {
                    *delta = self.joiner.join(delta, halves).into_owned();
                }
            }
            self.backlog_bytes += record.len();
            self.backlog.push_back(Arrival::Frame(frame, record.len()));
        }
    }

    fn drain(&mut self) -> Vec<Value> {
        let out = &mut self.out;
        if let Some(frame) = out.injected.take() {
            self.backlog.push_front(Arrival::Frame(frame, 0));
        }
        while !out.is_blocked
            && let Some(arrival) = self.backlog.pop_front()
        {
            match &arrival {
                Arrival::End(failure) => self.protocol.end(failure.clone(), out),
                Arrival::Frame(frame, _) if self.protocol.needs_run(frame, out) => {
                    out.is_blocked = true;
                    self.backlog.push_front(arrival);
                }
                Arrival::Frame(frame, size) => {
                    self.backlog_bytes -= size;
                    if *size > 0 {
                        out.raw(frame);
                    }
                    if frame.is_object() {
                        self.protocol.frame(frame, out);
                    }
                }
            }
        }
        out.take_effects()
    }
}

fn status_of(status: &Value) -> u16 {
    status.as_u64().unwrap_or(200) as u16
}

/// For a failure that a backend reports inside its stream. Sending again would not be safe.
fn reported(message: &str) -> Failure {
    let message =
        if message.is_empty() { "The backend failed without saying why." } else { message };
    Failure::fatal(ErrorCode::ProviderError, message)
}

/// Reads token counts under a backend's names for input, output, cache reads, cache writes and reasoning.
fn token_counts(usage: &Value, names: [&str; 5]) -> Usage {
    let count = |index: usize| usage[names[index]].as_u64();
    Usage {
        input_tokens: count(0),
        output_tokens: count(1),
        cache_read_tokens: count(2),
        cache_write_tokens: count(3),
        reasoning_tokens: count(4),
        estimated: None,
    }
}
