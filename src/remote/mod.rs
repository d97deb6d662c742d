//! Reads what a backend streams, and folds it into the events and patches of a local run.
//!
//! A protocol turns frames into calls on the [`Writer`], which keeps the order of events valid.

mod ag_ui;
mod ai_sdk;
mod body;
mod history;
mod io;
mod mastra;
mod millrace;
mod selectools;
mod writer;

use std::collections::VecDeque;

use serde_json::Value;

use crate::display::Patch;
use crate::error::{ErrorCode, Failure};
use crate::event::RunStatus;
use crate::json::{self, SurrogateJoiner, replace_lone_halves};
use crate::limits::{MAX_BACKEND_TEXT_BYTES, MAX_JSON_DEPTH};
use crate::message::Usage;
use body::Body;
use io::RunSetup;
pub use io::{Effect, Input};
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
    fn begin(&mut self, setup: &RunSetup, out: &mut Writer);

    /// Whether the frames are our own events. Then the server sends `raw` events itself, and a
    /// frame may wrap a value that is at the nesting limit.
    fn carries_events(&self) -> bool {
        false
    }

    /// Whether reading must wait for the host, as to begin a run. `next` has arrived, if anything has.
    fn must_wait(&mut self, _next: Option<&Arrival>, _out: &mut Writer) -> bool {
        false
    }

    /// `[DONE]` comes as a frame of that type.
    fn frame(&mut self, frame: &Value, out: &mut Writer);

    /// The body is over. `failure` is what that means if the run is not.
    fn end(&mut self, failure: Failure, out: &mut Writer) {
        out.fail(failure);
    }

    fn abort(&mut self, out: &mut Writer) {
        out.finish(RunStatus::Aborted);
    }

    fn as_mastra(&mut self) -> Option<&mut mastra::Mastra> {
        None
    }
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

    pub fn handle(&mut self, input: Input) -> Vec<Effect> {
        let out = &mut self.out;
        match input {
            Input::Begin(setup) => {
                if out.begin(&setup) {
                    self.protocol.begin(&setup, out);
                }
            }
            Input::Listen(listening) => out.listen(listening),
            Input::Secrets(secrets) => secrets.iter().for_each(|secret| out.secrets.add(secret)),
            Input::Response(status) => self.body = Body::new(status, self.max_frame_bytes),
            Input::BodyEnd => self.end(None),
            Input::Disconnected(failure) => self.end(Some(failure)),
            Input::Fail(failure) => out.fail(failure),
            Input::Abort => self.protocol.abort(out),
            Input::Unsent => out.keep_answers(),
            Input::Block => out.is_blocked = true,
            Input::Proceed => out.is_blocked = false,
            Input::Discard => (self.backlog, self.backlog_bytes) = (VecDeque::new(), 0),
            Input::Notice(text) => out.notice("warning", &text),
            Input::Mastra(input) => {
                if let Some(mastra) = self.protocol.as_mastra() {
                    mastra.handle(input, out);
                }
            }
        }
        self.drain()
    }

    /// Names what is wrong with a whole response, leaving out any credential.
    pub fn explain(&self, status: u16, body: &str) -> Failure {
        body::explain(status, body).sanitized(&self.out.secrets)
    }

    /// A message without any credential.
    pub fn clean(&self, message: &str) -> String {
        self.out.clean(message)
    }

    /// Takes bytes of the response body, in pieces of any size.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Effect> {
        let mut records = Vec::new();
        let outcome = self.body.read(bytes, &mut records);
        self.accept(records);
        let is_flooded = self.backlog_bytes > self.max_frame_bytes.saturating_mul(2);
        let flood = || Failure::limit("What waits to be read", self.max_frame_bytes * 2, "bytes");
        if let Some(failure) =
            outcome.err().or_else(|| (is_flooded && self.out.is_blocked).then(flood))
        {
            self.out.ask(Effect::Disconnect);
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
        let max_depth = MAX_JSON_DEPTH * if self.protocol.carries_events() { 2 } else { 1 };
        for record in records {
            let (mended, halves) = replace_lone_halves(&record);
            let mut frame = match json::parse_within(&mended, max_depth) {
                Some(frame) if frame.is_object() => frame,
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

    fn drain(&mut self) -> Vec<Effect> {
        let out = &mut self.out;
        while !out.is_blocked {
            // Taking up a run may also end it, which blocks again.
            if self.protocol.must_wait(self.backlog.front(), out) || out.is_blocked {
                out.is_blocked = true;
                break;
            }
            match self.backlog.pop_front() {
                None => break,
                Some(Arrival::End(failure)) => self.protocol.end(failure, out),
                Some(Arrival::Frame(frame, size)) => {
                    self.backlog_bytes -= size;
                    if !self.protocol.carries_events() {
                        out.raw(&frame);
                    }
                    if frame.is_object() {
                        self.protocol.frame(&frame, out);
                    }
                    let max_bytes = self.max_frame_bytes.max(MAX_BACKEND_TEXT_BYTES);
                    if out.run.is_open && out.run.written_bytes > max_bytes {
                        out.ask(Effect::Disconnect);
                        out.fail(Failure::limit("The reply's text", max_bytes, "bytes"));
                    }
                }
            }
        }
        out.take_effects()
    }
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
        ..Usage::default()
    }
}
