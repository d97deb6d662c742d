//! Our messages as AG-UI's, of which one reply makes several.
//!
//! Their ids begin with the reply's, which is how `pkg/src/server/routes/ag-ui-input.ts` finds it.

use serde_json::Value;

use crate::encode::wire::{CallStage, is_call, notes_of, to_hand_back, tool_name};
use crate::json::{self, ValueExt};

/// An activity of this type holds a part that AG-UI has no message for, such as a source.
pub const PART_ACTIVITY: &str = "millrace.part";

/// Names the messages of one reply.
#[derive(Default)]
pub struct Ids {
    pub reply_id: String,
    /// Added to a part's place, to pass the ids that the client has from earlier runs.
    pub offset: usize,
}

impl Ids {
    /// An id names one role, even if a withdrawn part's place goes to a part of another kind.
    pub fn of_part(&self, index: usize, part: &Value) -> String {
        let suffix = match part["type"].text() {
            "reasoning" => "-reasoning",
            _ if part["type"] == "text" || is_call(part) => "",
            _ => "-part",
        };
        format!("{}~{}{suffix}", self.reply_id, index + self.offset)
    }

    /// Calls in a row share a message, with the text just before them.
    pub fn of_call_holder(&self, index: usize, parts: &[Value]) -> String {
        let before = parts[..index].iter().rposition(|part| !is_call(part));
        let first = match before {
            Some(at) if parts[at]["type"] == "text" => at,
            Some(at) => at + 1,
            None => 0,
        };
        self.of_part(first, &parts[first])
    }
}

/// Adds the messages of `parts`, from `first` on. Of the parts before it, only results are added.
pub fn add_reply(ids: &Ids, parts: &[Value], first: usize, is_signed: bool, list: &mut Vec<Value>) {
    let mut results = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        if is_call(part) {
            results.extend(result(part));
        } else {
            list.append(&mut results);
        }
        if index < first {
            continue;
        }
        let id = ids.of_part(index, part);
        let signed = if is_signed { signed_value(part) } else { None };
        match part["type"].text() {
            "step-start" => {}
            kind @ ("text" | "reasoning") => list.push(object! {
                "id": id,
                "role": if kind == "text" { "assistant" } else { kind },
                "content": part["text"].text(),
                "encryptedValue": signed,
            }),
            _ if is_call(part) => add_call(&ids.of_call_holder(index, parts), part, signed, list),
            _ => list.push(object! {
                "id": id,
                "role": "activity",
                "activityType": PART_ACTIVITY,
                "content": part.clone(),
            }),
        }
    }
    list.append(&mut results);
}

fn add_call(holder_id: &str, part: &Value, signed: Option<String>, list: &mut Vec<Value>) {
    if list.last().is_none_or(|last| last["id"] != holder_id) {
        list.push(object! { "id": holder_id, "role": "assistant" });
    }
    let call = object! {
        "id": part["toolCallId"].clone(),
        "type": "function",
        "function": object! { "name": tool_name(part), "arguments": arguments(part) },
        "encryptedValue": signed,
    };
    let Some(holder) = list.last_mut() else { return };
    match holder.get_mut("toolCalls") {
        Some(Value::Array(calls)) => calls.push(call),
        _ => holder.put("toolCalls", Value::Array(vec![call])),
    }
}

pub fn arguments(call: &Value) -> String {
    call.get("input").map_or_else(|| call["rawInput"].text().to_owned(), json::stringify)
}

/// The `tool` message of a call that has its result. The event that sends one has no `error`, so
/// the metadata says what became of a call that did not succeed.
pub fn result(call: &Value) -> Option<Value> {
    let stage = CallStage::of(call);
    let denial = if notes_of(call)["blocked"] == true {
        "The call was blocked."
    } else {
        "The call was declined."
    };
    let content = match stage {
        CallStage::Succeeded => content_of(&call["output"]),
        CallStage::Failed => call["errorText"].text().to_owned(),
        CallStage::Denied => call["approval"]["reason"].filled().unwrap_or(denial).to_owned(),
        _ => return None,
    };
    let mut message = object! {
        "id": result_id(call["toolCallId"].text()),
        "role": "tool",
        "toolCallId": call["toolCallId"].clone(),
        "content": content.as_str(),
    };
    if stage != CallStage::Succeeded {
        let outcome = object! { "state": call["state"].clone(), "reason": call["approval"]["reason"].clone() };
        message.put("error", content.into());
        message.put("metadata", object! { "millrace": outcome });
    }
    Some(message)
}

pub fn result_id(call_id: &str) -> String {
    format!("{call_id}-result")
}

/// A result is text, which readers parse if they can. So a string that is JSON gets its quotes.
pub fn content_of(output: &Value) -> String {
    match output.as_str() {
        Some(text) if json::parse(text).is_err() => text.to_owned(),
        _ => json::stringify(output),
    }
}

/// What the client must hand back with a part, for a stateless handler to trust it.
pub fn signed_value(part: &Value) -> Option<String> {
    match is_call(part) {
        true => to_hand_back(part),
        false => part.get("providerMetadata").map(json::stringify),
    }
}

/// A message of the user or the app.
pub fn prompt(message: &Value) -> Value {
    let parts = message["parts"].items();
    let content = if message["role"] == "user" && parts.iter().any(|part| part["type"] == "file") {
        Value::Array(parts.iter().filter_map(input_content).collect())
    } else {
        let texts: Vec<&str> = parts.iter().filter_map(|part| part["text"].as_str()).collect();
        texts.join("\n").into()
    };
    object! { "id": message["id"].clone(), "role": message["role"].clone(), "content": content }
}

fn input_content(part: &Value) -> Option<Value> {
    if part["type"] != "file" {
        return Some(object! { "type": "text", "text": part["text"].as_str()? });
    }
    let (url, media_type) = (part["url"].text(), part["mediaType"].text());
    let data = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let source = object! {
        "type": if data.is_some() { "data" } else { "url" },
        "value": data.map_or(url, |(_, base64)| base64),
        "mimeType": media_type,
    };
    let kind = ["image", "audio", "video"].into_iter().find(|kind| media_type.starts_with(kind));
    Some(object! { "type": kind.unwrap_or("document"), "source": source })
}
