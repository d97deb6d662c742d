//! Turns a backend's stored conversation into messages.

use serde_json::Value;

use super::writer::Writer;
use crate::display::Patch;
use crate::json::ValueExt;

/// Folds `messages` on an empty display, and returns its patches.
///
/// `prompt` reads a message that is not the assistant's. `reply` writes those between two prompts.
pub fn patches(
    messages: &[Value],
    prompt: fn(&Value) -> Option<Value>,
    reply: &mut dyn FnMut(&[Value], &mut Writer),
) -> Vec<Patch> {
    let mut page = Writer::default();
    let mut rest = messages;
    while let [first, others @ ..] = rest {
        if let Some(message) = prompt(first) {
            page.reducer().add_message(&message);
            rest = others;
            continue;
        }
        let replies;
        (replies, rest) = rest.split_at(reply_length(rest, prompt));
        page.begin_message(first["id"].text());
        reply(replies, &mut page);
        page.conclude();
    }
    page.take_patches()
}

/// How many messages come before the next prompt.
pub fn reply_length(messages: &[Value], prompt: fn(&Value) -> Option<Value>) -> usize {
    messages.iter().position(|message| prompt(message).is_some()).unwrap_or(messages.len())
}

/// A whole message that is not the assistant's. `content` is a string, or a list of parts.
pub fn message(id: &Value, role: &str, content: &Value) -> Value {
    let parts = match content {
        Value::String(text) => vec![object! { "type": "text", "text": text.as_str() }],
        _ => content.items().iter().filter_map(part).collect(),
    };
    object! { "id": id.text(), "role": role, "status": "complete", "parts": Value::Array(parts) }
}

/// Text or a file, in the shape of Mastra or of AG-UI.
pub fn part(part: &Value) -> Option<Value> {
    if part["type"] == "text" {
        return Some(object! { "type": "text", "text": part["text"].text() });
    }
    let source = part["source"].or(part);
    let data = source["value"].or(&source["url"]).or(&source["data"]).filled()?;
    let media_type = source["mediaType"].or(&source["mimeType"]).filled();
    let media_type = media_type.unwrap_or("application/octet-stream");
    // Base64 has no colon.
    let is_url = data.bytes().take(16).any(|byte| byte == b':') || source["type"] == "url";
    let url = if is_url { data.to_owned() } else { format!("data:{media_type};base64,{data}") };
    let filename = part["filename"].filled();
    Some(object! { "type": "file", "mediaType": media_type, "url": url, "filename": filename })
}
