//! What the judge reads: the end of the conversation, as plain text.
//!
//! The host gives one message at a time, the newest first, so a long history costs nothing more.

use crate::agent::Effect;
use crate::json::{self, Json};
use crate::stored::{StoredMessage, StoredPart};

/// In characters: what is read in all, of one text, and of a call's input or result.
const MOST_READ: usize = 24_000;
const LONGEST_TEXT: usize = 12_000;
const LONGEST_CALL: usize = 2_000;

#[derive(Default)]
pub struct Evidence {
    /// The newest first.
    lines: Vec<String>,
    length: usize,
    message_count: u32,
}

impl Evidence {
    pub fn request(&self) -> Effect {
        Effect::ReadBack { skipped: self.message_count }
    }

    /// Takes the message before those that it has. Returns whether there is room for more.
    pub fn add_earlier(&mut self, message: &StoredMessage) -> bool {
        self.message_count += 1;
        if message.role == "system" {
            return true;
        }
        for line in message.parts.iter().rev().filter_map(|part| line_of(part, &message.role)) {
            self.length += line.chars().count();
            if self.length > MOST_READ {
                self.lines.push("[…]".to_owned());
                return false;
            }
            self.lines.push(line);
        }
        true
    }

    pub fn into_question(mut self, objective: &str) -> String {
        self.lines.reverse();
        // What a tool has fetched must not be able to end the evidence, and speak as the app.
        let conversation = self.lines.join("\n\n").replace("</conversation", "<\\/conversation");
        format!("<goal>\n{objective}\n</goal>\n\n<conversation>\n{conversation}\n</conversation>")
    }
}

fn line_of(part: &StoredPart, role: &str) -> Option<String> {
    Some(match part.kind.as_str() {
        "text" => format!("{role}: {}", shortened(part.text.as_ref()?, LONGEST_TEXT)),
        "steering-message" => format!("user: {}", shortened(&steered_text(part)?, LONGEST_TEXT)),
        "file" => {
            let name = part.filename.as_ref().or(part.media_type.as_ref())?;
            format!("{role} attached: {}", shortened(name, LONGEST_CALL))
        }
        _ => {
            let name = part.tool_name()?;
            let input = part.input.as_ref().map(Json::to_plain_text).unwrap_or_default();
            let input = shortened(&input, LONGEST_CALL);
            let result = shortened(&result_of(part), LONGEST_CALL);
            format!("tool call: {name} {input}\n{}: {result}", part.state())
        }
    })
}

fn steered_text(steer: &StoredPart) -> Option<String> {
    let parts: Vec<StoredPart> = json::parse_as(steer.parts.as_ref()?.text()).ok()?;
    Some(Vec::from_iter(parts.into_iter().filter_map(|part| part.text)).join("\n"))
}

/// The judge reads no more of a result than the model did.
fn result_of(call: &StoredPart) -> String {
    if let Some(text) = call.notes()["modelOutput"]["text"].as_str() {
        return text.to_owned();
    }
    call.output
        .as_ref()
        .map(Json::to_plain_text)
        .or_else(|| call.error_text.clone())
        .unwrap_or_default()
}

/// Leaves out the middle, since a long text often has its outcome at the end.
fn shortened(text: &str, length: usize) -> String {
    let starts = || text.char_indices().map(|(at, _)| at);
    match (starts().nth(length / 2), starts().nth_back(length / 2 - 1)) {
        (Some(end), Some(start)) if end < start => {
            format!("{} […] {}", &text[..end], &text[start..])
        }
        _ => text.to_owned(),
    }
}
