//! What each protocol must be able to say, and the readings of a message that they share.

use std::mem;

use serde_json::Value;

use crate::json::{self, ValueExt, string};

/// A client's protocol. `index` is a part's place in the reply.
pub trait Wire {
    /// The response begins. `shown` is the reply as the client has it, or has no parts.
    fn open(&mut self, _shown: &Value, _out: &mut Records) {}

    /// The reply's id is known. A takeover says so again.
    fn begin(&mut self, reply_id: &str, out: &mut Records);

    /// Whether the client has a place for such a part.
    fn can_show(&self, _part: &Value) -> bool {
        true
    }

    fn start_step(&mut self, index: usize, out: &mut Records);

    /// Opens a text, a reasoning or a call.
    fn start_part(&mut self, index: usize, parts: &[Value], out: &mut Records);

    /// The record of a delta of that part, up to the delta's quoted text.
    fn delta_start(&self, index: usize, part: &Value) -> String;

    fn end_text(&mut self, index: usize, part: &Value, out: &mut Records);

    fn move_call(&mut self, call: &CallMove<'_>, out: &mut Records);

    /// Adds a part that comes whole, or replaces a data part.
    fn put_part(&mut self, index: usize, part: &Value, out: &mut Records);

    /// Takes parts back, and gives how many the client keeps. `None` if the protocol cannot.
    fn withdraw(&mut self, withdrawal: &Withdrawal<'_>, out: &mut Records) -> Option<usize>;

    /// Sets one of the app's fields in the reply's metadata.
    fn metadata(&mut self, name: &str, value: &Value, out: &mut Records);

    /// Sees each event, for what makes no part of the reply.
    fn hear(&mut self, event: &Value, reply: &Value, out: &mut Records);

    fn finish(&mut self, reply: &Value, ending: &Ending, out: &mut Records);
}

/// How far a call has come, as far as a client can tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallStage {
    Streaming,
    /// The input is whole, and has yet to pass its checks.
    Unchecked,
    NeedsApproval,
    /// The person has decided, and no run has acted on that.
    Decided,
    NeedsOutput,
    Running,
    Progressing,
    Succeeded,
    Failed,
    Denied,
}

impl CallStage {
    pub fn of(part: &Value) -> Self {
        let notes = notes_of(part);
        let has_started = notes["started"] == true || notes["messages"].is_array();
        match part["state"].text() {
            "input-streaming" => Self::Streaming,
            "approval-requested" => Self::NeedsApproval,
            "output-available" if part["preliminary"] == true => Self::Progressing,
            "output-available" => Self::Succeeded,
            "output-error" => Self::Failed,
            "output-denied" => Self::Denied,
            _ if notes["asked"] == true => Self::NeedsOutput,
            _ if has_started || part["providerExecuted"] == true => Self::Running,
            "approval-responded" => Self::Decided,
            _ => Self::Unchecked,
        }
    }

    pub fn has_cleared_input(self) -> bool {
        !matches!(self, Self::Streaming | Self::Unchecked)
    }

    pub fn is_settled(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Denied)
    }
}

/// A change of a call. Its stage may be the same, if only its progress or its notes are new.
pub struct CallMove<'a> {
    pub index: usize,
    pub parts: &'a [Value],
    pub from: CallStage,
    pub to: CallStage,
    /// The input's text that the client was sent.
    pub streamed: &'a str,
    /// The call was this far before the client heard of it.
    pub is_replay: bool,
}

impl CallMove<'_> {
    pub fn part(&self) -> &Value {
        &self.parts[self.index]
    }

    /// Whether the text that was sent is the call's input. A guardrail may have rewritten it.
    pub fn has_streamed_input(&self) -> bool {
        json::parse(self.streamed).is_ok_and(|input| input == self.part()["input"])
    }
}

pub struct Withdrawal<'a> {
    pub reply: &'a Value,
    /// The first part that the client has wrong, or has open.
    pub first: usize,
    /// The first part of the step that the client is in.
    pub step_start: usize,
    /// That step's marker has left the reply, and the client still has it.
    pub has_lost_marker: bool,
}

/// How a run ended.
#[derive(Default)]
pub struct Ending {
    pub is_aborted: bool,
    /// `{code, message}`, unless the run ended well.
    pub error: Value,
    /// The id of a message that an input guardrail blocked.
    pub blocked_id: Value,
    /// The run's result, if its end was heard.
    pub result: Value,
}

impl Ending {
    /// `failure` is the run's last `error`, or the last block of a guardrail.
    pub fn of_run(result: &Value, failure: &Value) -> Self {
        let status = result["status"].text();
        let blocked_id =
            if status == "blocked" { failure["messageId"].clone() } else { Value::Null };
        let error = match status {
            "blocked" if failure["kind"] == "input" => {
                error("blocked", failure["reason"].filled().unwrap_or("The message was blocked."))
            }
            "error" if failure["message"].is_string() => {
                error(failure["code"].text(), failure["message"].text())
            }
            _ => error_for(status),
        };
        Self { is_aborted: status == "aborted", error, blocked_id, result: result.clone() }
    }

    pub fn of_stored(reply: &Value, error: &Value) -> Self {
        let reason = reply["metadata"]["millrace"]["reason"].text();
        let error = error.or(&error_for(reason)).clone();
        Self { is_aborted: reason == "aborted", error, ..Self::default() }
    }

    pub fn out_of_step() -> Self {
        let message = "Part of this reply was withdrawn, which this version of the client cannot show. Load the chat again.";
        Self { error: error("unsupported", message), ..Self::default() }
    }
}

fn error_for(reason: &str) -> Value {
    match reason {
        "blocked" => error("blocked", "The reply was blocked."),
        "max-cost" => error("limit", "The reply was ended at its limit of cost."),
        "error" | "interrupted" => error("server_error", "The reply failed before its end."),
        _ => Value::Null,
    }
}

fn error(code: &str, message: &str) -> Value {
    object! { "code": code, "message": message }
}

/// Server-sent events. JSON has no raw line breaks, so no text can end its record.
#[derive(Default)]
pub struct Records(String);

impl Records {
    pub fn send(&mut self, record: &Value) {
        self.send_text(&json::stringify(record));
    }

    pub fn send_text(&mut self, data: &str) {
        self.0.extend(["data: ", data, "\n\n"]);
    }

    pub fn delta(&mut self, start: &str, text: &str) {
        let mut quoted = String::new();
        string::quote(text, &mut quoted);
        self.quoted_delta(start, &quoted);
    }

    pub fn quoted_delta(&mut self, start: &str, quoted: &str) {
        self.0.extend(["data: ", start, quoted, "}\n\n"]);
    }

    pub fn heartbeat(&mut self) {
        self.0.push_str(": heartbeat\n\n");
    }

    pub fn take(&mut self) -> String {
        mem::take(&mut self.0)
    }
}

/// The JSON of `record`, left open for the value of one more field.
pub fn open_record(record: &Value, field: &str) -> String {
    let mut start = json::stringify(record);
    start.pop();
    start.extend([",\"", field, "\":"]);
    start
}

/// Sets a field even to null, which `object!` would leave out.
pub fn with_field(mut record: Value, name: &str, value: &Value) -> Value {
    if let Some(fields) = record.as_object_mut() {
        fields.insert(name.to_owned(), value.clone());
    }
    record
}

pub fn is_call(part: &Value) -> bool {
    part["toolCallId"].is_string()
}

pub fn is_text(part: &Value) -> bool {
    part["type"] == "text" || part["type"] == "reasoning"
}

pub fn tool_name(part: &Value) -> &str {
    part["type"].text().strip_prefix("tool-").unwrap_or(part["toolName"].text())
}

pub fn notes_of(call: &Value) -> &Value {
    &call["toolMetadata"]["millrace"]
}

/// For a call that a stateless handler has signed, the JSON that the client must hand back: the
/// part without what the client has anyway, or what is only for show.
pub fn to_hand_back(call: &Value) -> Option<String> {
    notes_of(call).get("signature")?;
    let mut notes = without(notes_of(call), &["shell", "subagent"]);
    if CallStage::of(call).is_settled() {
        notes = without(&notes, &["messages"]);
    }
    let mut kept =
        without(call, &["type", "toolCallId", "input", "output", "errorText", "toolMetadata"]);
    kept.put("toolMetadata", object! { "millrace": notes });
    Some(json::stringify(&kept))
}

fn without(object: &Value, names: &[&str]) -> Value {
    let mut rest = object! {};
    for (name, value) in object.as_object().into_iter().flatten() {
        if !names.contains(&name.as_str()) {
            rest.put(name, value.clone());
        }
    }
    rest
}

/// The calls below this one, in paused sub-agents, that wait for a person.
pub fn waiting_below(call: &Value) -> Vec<&Value> {
    let transcript = notes_of(call)["messages"].items();
    let child = transcript.last().filter(|_| !CallStage::of(call).is_settled());
    let parts = child.map_or(&[][..], |message| message["parts"].items());
    let mut waiting = Vec::new();
    for part in parts.iter().filter(|part| is_call(part)) {
        match CallStage::of(part) {
            CallStage::NeedsApproval | CallStage::NeedsOutput => waiting.push(part),
            _ => waiting.extend(waiting_below(part)),
        }
    }
    waiting
}
