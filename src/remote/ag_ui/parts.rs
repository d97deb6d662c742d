//! AG-UI's messages as parts of ours. Each part keeps its message's id, to be posted back.

use serde_json::Value;

use crate::call_state::CallState;
use crate::json::{self, ValueExt};
use crate::remote::history;
use crate::remote::writer::{LoggedCall, TextKind, Writer};

pub const ROLES: [&str; 7] =
    ["user", "system", "developer", "assistant", "reasoning", "tool", "activity"];

/// The name of a call that stands for an interrupt. The agent does not know of it.
pub const INTERRUPT: &str = "interrupt";

pub fn write(kind: TextKind, message_id: &str, delta: &str, out: &mut Writer) {
    let id = text_id(kind, message_id, out);
    let is_new = out.run.find_text(&id).is_none();
    out.write(kind, &id, delta);
    if is_new {
        out.set_text_metadata(&id, &object! { "agui": object! { "messageId": message_id } });
    }
}

pub fn text_id(kind: TextKind, message_id: &str, out: &Writer) -> String {
    let mut texts = out.run.texts.iter().rev();
    let known =
        texts.find(|text| text.kind == kind && text.metadata["agui"]["messageId"] == message_id);
    known.map_or_else(|| format!("{}-{message_id}", kind.name()), |text| text.id.to_string())
}

pub fn begin_call(id: &str, name: &str, message_id: &Value, out: &mut Writer) {
    if out.begin_call(id, name) {
        set_call_field(id, "messageId", message_id, out);
    } else {
        out.replay_call(id);
    }
}

pub fn end_call(id: &str, out: &mut Writer) {
    let Some(call) = out.run.find_call(id).filter(|call| call.state == CallState::Streaming) else {
        return;
    };
    let repeat = call.raw_input.get(call.restart..).filter(|text| json::parse(text).is_ok());
    let text = repeat.unwrap_or(&call.raw_input).to_owned();
    let input = if text.is_empty() { Ok(object! {}) } else { json::parse(&text) };
    let Ok(input) = input else { return out.refuse_input(id, &text) };
    out.end_input(id, &input);
    if json::stringify(&input) != text {
        set_call_field(id, "arguments", &text.into(), out);
    }
}

/// `message` is a `tool` message, or the event that stands for one.
pub fn settle(message: &Value, out: &mut Writer) {
    let (id, content) = (message["toolCallId"].text(), &message["content"]);
    end_call(id, out);
    let output = output_of(content);
    let is_settled = |call: &mut LoggedCall| call.state.is_settled() && !call.was_cut_off();
    // The event has no `error`, so our own handler says in its metadata what became of the call.
    let outcome = &message["metadata"]["millrace"];
    match (message["error"].filled(), out.run.find_call(id).is_some_and(is_settled)) {
        (_, true) => {}
        _ if outcome["state"] == "output-denied" => out.deny(id, &outcome["reason"]),
        _ if outcome["state"] == "output-error" => out.fail_call(id, content.text()),
        (Some(error), _) => out.fail_call(id, error),
        _ => out.succeed(id, &output),
    }
    set_call_field(id, "resultId", message["messageId"].or(&message["id"]), out);
    if *content != *output.to_text() {
        set_call_field(id, "content", content, out);
    }
}

/// Results are strings on the wire, and most hold JSON.
pub fn output_of(content: &Value) -> Value {
    json::parse(content.text()).unwrap_or_else(|_| content.clone())
}

pub fn set_call_field(id: &str, name: &str, value: &Value, out: &mut Writer) {
    if !value.is_null() {
        out.reducer().set_in_part(id, &["callProviderMetadata", "agui", name], value);
    }
}

pub fn set_encrypted_value(id: &str, value: &Value, out: &mut Writer) {
    set_call_field(id, "encryptedValue", value, out);
    for kind in [TextKind::Text, TextKind::Reasoning] {
        let part_id = text_id(kind, id, out);
        let own = object! { "messageId": id, "encryptedValue": value.clone() };
        out.set_text_metadata(&part_id, &object! { "agui": own });
    }
}

pub fn activity(id: &Value, kind: &Value, content: &Value) -> Value {
    // Our own handler wraps the parts that AG-UI has no message for.
    let is_content =
        ["source-", "file", "data-"].iter().any(|it| content["type"].text().starts_with(it));
    if kind == "millrace.part" && is_content {
        return content.clone();
    }
    let data = object! { "activityType": kind.clone(), "content": content.clone() };
    object! { "type": "data-activity", "id": id.clone(), "data": data }
}

/// A message of the user or the app.
pub fn prompt(message: &Value) -> Option<Value> {
    let role = match message["role"].text() {
        "user" => "user",
        "system" | "developer" => "system",
        _ => return None,
    };
    Some(history::message(&message["id"], role, &message["content"]))
}

/// Shows the messages of one reply, matching by id what is on show already.
pub fn replay(messages: &[Value], out: &mut Writer) {
    for message in messages.iter().filter(|message| message["subagentRunId"].is_null()) {
        let (id, content) = (message["id"].text(), &message["content"]);
        let kind = match message["role"].text() {
            "assistant" => TextKind::Text,
            "reasoning" => TextKind::Reasoning,
            "tool" => {
                settle(message, out);
                continue;
            }
            "activity" => {
                let part = activity(&message["id"], &message["activityType"], content);
                out.reducer().put_part(id, &part);
                continue;
            }
            _ => continue,
        };
        if has_text(message) {
            let part_id = text_id(kind, id, out);
            out.rewind(&part_id);
            write(kind, id, content.text(), out);
            out.cut_at_cursor(&part_id);
            if let Some(value) = message.get("encryptedValue") {
                set_encrypted_value(id, value, out);
            }
            out.end_text(&part_id);
        }
        for call in message["toolCalls"].items() {
            let (id, function) = (call["id"].text(), &call["function"]);
            begin_call(id, function["name"].text(), &message["id"], out);
            out.write_input(id, function["arguments"].text());
            end_call(id, out);
        }
    }
}

/// Takes back the texts and calls from the first one that is not where `messages` has it.
pub fn withdraw_differences(messages: &[Value], out: &mut Writer) {
    let mut wanted = Vec::new();
    // As in AG-UI's own client, a snapshot with no reasoning says nothing about it.
    let has_reasoning = messages.iter().any(|message| message["role"] == "reasoning");
    for message in messages {
        let kind = match message["role"].text() {
            "assistant" => TextKind::Text,
            "reasoning" => TextKind::Reasoning,
            _ => continue,
        };
        if has_text(message) {
            wanted.push(text_id(kind, message["id"].text(), out));
        }
        wanted.extend(message["toolCalls"].items().iter().map(|call| call["id"].text().to_owned()));
    }
    let mut shown = out.reducer().part_ids(0);
    shown.retain(|id| {
        out.run
            .find_call(id)
            .is_some_and(|call| &*call.name != INTERRUPT || wanted.iter().any(|it| it == &**id))
            || out
                .run
                .find_text(id)
                .is_some_and(|text| has_reasoning || text.kind == TextKind::Text)
    });
    let same =
        shown.iter().zip(&wanted).take_while(|(shown, wanted)| ***shown == ***wanted).count();
    if same < shown.len() {
        out.withdraw(shown.split_off(same));
    }
}

/// A reasoning may hold nothing but an encrypted value.
fn has_text(message: &Value) -> bool {
    message["content"].filled().is_some()
        || (message["role"] == "reasoning" && message["encryptedValue"].is_string())
}
