//! Writes our handler's streams in the protocols of other projects' clients.
//!
//! Events go through the same reducer as in our own page, and the client is sent what that does to
//! the message. So both end with the same message, and a new event needs no code here.

mod ag_ui;
mod ai_sdk;
mod reply;
mod view;
mod wire;

use std::mem;

use serde::Deserialize;
use serde_json::Value;

use crate::json::{self, Json, ValueExt, string};
use reply::Reply;
use view::ClientView;
use wire::{Ending, Records, Wire};

/// What an encoder must know before the first event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Setup {
    /// `ai-sdk` or `ag-ui`.
    protocol: String,
    /// The reply as the client has it, if the run goes on with one.
    shown: Option<Json>,
    /// The client holds the history, so it is sent the notes that it must hand back.
    is_stateless: bool,
    /// Of a stored thread's runs, the one that writes this reply or answers this message is sent.
    /// With neither, it is the first.
    reply_id: Option<String>,
    parent_id: Option<String>,
    ai_sdk: ai_sdk::Options,
    ag_ui: ag_ui::Options,
}

/// Turns one response of our handler into one of another protocol.
pub struct Encoder {
    wire: Box<dyn Wire>,
    out: Records,
    reply: Reply,
    view: ClientView,
    /// The client's view and parts, set aside while events repeat steps that it has already.
    ahead: Option<(ClientView, Vec<Value>)>,
    reply_id: Option<String>,
    parent_id: Option<String>,
    phase: Phase,
    /// A line whose end has yet to come.
    unread: Vec<u8>,
    is_in_thread_record: bool,
    last_delta: Option<RepeatedDelta>,
    /// An `error` or a guardrail's block, which waits for the run's end.
    failure: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Waiting,
    /// The events are of a run that the client did not ask for.
    Skipping,
    Writing,
    Done,
}

/// Most events differ from the one before only in their text, which is then copied unparsed.
struct RepeatedDelta {
    /// The event's JSON up to its text.
    event_start: String,
    /// The client's record up to the same.
    record_start: String,
    index: usize,
}

// The three methods that are never inlined are the entry points of the wasm part `encoders`.
impl Encoder {
    #[inline(never)]
    pub fn from_setup(setup: &str) -> Option<Self> {
        let setup: Setup = json::parse_as(setup).ok()?;
        let shown = setup.shown.as_ref().map(Json::to_value).unwrap_or_default();
        let wire: Box<dyn Wire> = match setup.protocol.as_str() {
            "ai-sdk" => Box::new(ai_sdk::AiSdk::new(setup.ai_sdk, setup.is_stateless, &shown)),
            "ag-ui" => Box::new(ag_ui::AgUi::new(setup.ag_ui, setup.is_stateless, &shown)),
            _ => return None,
        };
        let mut encoder = Self {
            wire,
            out: Records::default(),
            view: ClientView::of(&shown),
            ahead: None,
            reply: Reply::new(shown),
            reply_id: setup.reply_id,
            parent_id: setup.parent_id,
            phase: Phase::Waiting,
            unread: Vec::new(),
            is_in_thread_record: false,
            last_delta: None,
            failure: Value::Null,
        };
        encoder.wire.open(&encoder.reply.message, &mut encoder.out);
        Some(encoder)
    }

    /// Takes bytes of our handler's response, in pieces of any size, and gives the client's.
    #[inline(never)]
    pub fn encode(&mut self, mut bytes: &[u8]) -> String {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let (line, rest) = (&bytes[..end], &bytes[end + 1..]);
            if self.unread.is_empty() {
                self.line(line, rest);
            } else {
                let mut whole = mem::take(&mut self.unread);
                whole.extend_from_slice(line);
                self.line(&whole, rest);
            }
            bytes = rest;
        }
        self.unread.extend_from_slice(bytes);
        self.out.take()
    }

    /// Ends a response whose run's end was not among the events. `stored` is the JSON of
    /// `{message?, error?}`: the reply as the store has it, or why there is none.
    #[inline(never)]
    pub fn conclude(&mut self, stored: &str) -> String {
        let stored = json::parse_input(stored).unwrap_or_default();
        if !self.is_done() {
            if stored["message"].is_object() {
                self.go_on_with(stored["message"].clone());
            }
            self.finish(&Ending::of_stored(&self.reply.message, &stored["error"]));
        }
        self.out.take()
    }

    /// Whether the client has been sent its last record.
    pub fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    fn line(&mut self, line: &[u8], following: &[u8]) {
        let line = str::from_utf8(line).unwrap_or_default();
        match line.strip_prefix("data: ") {
            _ if self.is_done() => {}
            Some(_) if self.is_in_thread_record => {}
            Some(data) if self.repeat_delta(data).is_some() => {}
            Some(data) => self.data(data, following),
            None if line.starts_with(':') => self.out.heartbeat(),
            None => self.is_in_thread_record = line == "event: thread",
        }
    }

    fn data(&mut self, data: &str, following: &[u8]) {
        self.last_delta = None;
        let Some(event) = json::parse_input(data) else { return };
        match (event["type"].text(), self.phase) {
            ("", _) => self.header(&event),
            ("run.start", Phase::Waiting) => {
                self.reply.message.put("id", event["messageId"].clone());
                self.begin();
                self.event(&event, data, following);
            }
            (_, Phase::Writing) => self.event(&event, data, following),
            _ => {}
        }
    }

    /// A stored run's output begins with a header, and has another after each takeover.
    fn header(&mut self, header: &Value) {
        let names = |id: &Option<String>, field: &str| id.as_deref() == Some(header[field].text());
        let is_wanted = match (&self.reply_id, &self.parent_id) {
            (None, None) => true,
            (reply, parent) => names(reply, "messageId") || names(parent, "parentId"),
        };
        if !is_wanted {
            self.phase =
                if self.phase == Phase::Writing { Phase::Waiting } else { Phase::Skipping };
            return;
        }
        self.reply_id = Some(header["messageId"].text().to_owned());
        self.parent_id = None;
        let blank = object! { "id": header["messageId"].clone() };
        self.go_on_with(header["resumed"].or(&blank).clone());
        self.catch_up(false);
        self.view.hold_cut_step(&self.reply.message);
        self.sync();
    }

    fn go_on_with(&mut self, message: Value) {
        let earlier = mem::replace(&mut self.reply, Reply::new(message));
        if self.ahead.is_none() {
            self.ahead = Some((mem::take(&mut self.view), earlier.parts().to_vec()));
        }
        self.begin();
        let metadata = self.reply.message["metadata"].as_object();
        for (name, value) in metadata.into_iter().flatten().filter(|(name, _)| *name != "millrace")
        {
            self.wire.metadata(name, value, &mut self.out);
        }
    }

    /// A client can be corrected only in its last step, so it waits until the reply has got there.
    fn catch_up(&mut self, is_final: bool) {
        let parts = self.reply.parts();
        let is_there = |shown: &[Value]| {
            let marker = shown.iter().rposition(|part| part["type"] == "step-start");
            is_final || marker.is_none_or(|marker| parts.len() > marker)
        };
        if let Some((view, shown)) = self.ahead.take_if(|(_, shown)| is_there(shown)) {
            let changed_metadata = mem::take(&mut self.view.changed_metadata);
            self.view = view;
            self.view.changed_metadata = changed_metadata;
            self.view.compare(&shown, self.reply.parts(), &*self.wire);
        }
    }

    fn begin(&mut self) {
        self.phase = Phase::Writing;
        self.wire.begin(self.reply.message["id"].text(), &mut self.out);
    }

    fn event(&mut self, event: &Value, data: &str, following: &[u8]) {
        let kind = event["type"].text();
        match kind {
            "error" => self.failure = event["error"].clone(),
            "guardrail.tripped" if event["kind"] != "tool" => self.failure = event.clone(),
            "structured.reuse" => self.view.is_withdrawal_cosmetic = true,
            // The client parses the input, so the reducer need not.
            "tool.input.delta" => {
                if let Some(index) = self.reply.find_call(event["toolCallId"].text()) {
                    self.input_delta(index, event["text"].text(), data);
                }
                return;
            }
            _ => {}
        }
        let extended = self.reply.apply(event, &mut self.view);
        if kind == "run.done" {
            return self.finish(&Ending::of_run(&event["result"], &self.failure));
        }
        self.wire.hear(event, &self.reply.message, &mut self.out);
        // A source cannot be changed once it is sent, so it waits for the spans that came with it.
        if !following.trim_ascii_start().starts_with(br#"data: {"type":"citation""#) {
            self.sync();
        }
        if let Some(index) = extended {
            self.learn_delta(index, data, "\"partId\"");
        }
    }

    fn input_delta(&mut self, index: usize, text: &str, data: &str) {
        if self.view.extend(index, text) {
            let start = self.wire.delta_start(index, &self.reply.parts()[index]);
            self.out.delta(&start, text);
            self.learn_delta(index, data, "\"toolCallId\"");
        }
    }

    fn learn_delta(&mut self, index: usize, data: &str, id_field: &str) {
        const TEXT_FIELD: &str = "\"text\":";
        let Some(at) = data.find(TEXT_FIELD) else { return };
        let event_start = &data[..at + TEXT_FIELD.len()];
        if event_start.contains(".delta\"") && event_start.contains(id_field) {
            self.last_delta = self.reply.parts().get(index).map(|part| RepeatedDelta {
                event_start: event_start.to_owned(),
                record_start: self.wire.delta_start(index, part),
                index,
            });
        }
    }

    fn repeat_delta(&mut self, data: &str) -> Option<()> {
        let delta = self.last_delta.as_ref()?;
        let rest = data.strip_prefix(&delta.event_start)?;
        let (length, has_escapes) = string::measure(rest.as_bytes())?;
        let text = string::unescape(&rest[1..length - 1], has_escapes)?;
        self.view.extend(delta.index, &text).then_some(())?;
        self.reply.extend_text(delta.index, &text);
        self.out.quoted_delta(&delta.record_start, &rest[..length]);
        Some(())
    }

    fn sync(&mut self) {
        self.catch_up(false);
        if self.ahead.is_some() {
            return;
        }
        if self.view.send(&self.reply.message, &mut *self.wire, &mut self.out).is_err() {
            self.wire.finish(&self.reply.message, &Ending::out_of_step(), &mut self.out);
            self.phase = Phase::Done;
        }
    }

    fn finish(&mut self, ending: &Ending) {
        self.catch_up(true);
        self.view.release();
        self.sync();
        if !self.is_done() {
            self.wire.finish(&self.reply.message, ending, &mut self.out);
            self.phase = Phase::Done;
        }
    }
}
