//! The files that a request held, and what a refusal's words suggest about them.

use serde_json::Value;

use crate::dialect::{Body, has_word};
use crate::json::ValueExt;

/// The model takes no images at all, as opposed to refusing one.
const TAKES_NO_IMAGES: &str = "only supported by certain models|support image input|\
    support images|support vision|image input is not supported|not a multimodal model";
/// After a number, these show that it does not count files.
const UNITS: &str = "kb|mb|mib|gb|bytes|px|pixels|x|pages|tokens|seconds|minutes|characters";

/// A file that the host has put in the messages of a request. It crosses as plain JSON, so that
/// reading it is no part of the primary module.
#[cfg(feature = "typescript")]
#[derive(ts_rs::TS)]
#[ts(rename_all = "camelCase", optional_fields)]
pub struct OfferedFile {
    pub id: u64,
    pub name: Option<String>,
    pub is_new: bool,
    /// Both are absent if it is there as text. `trace` is how its URL ends in the messages.
    pub media_type: Option<String>,
    pub trace: Option<String>,
}

#[derive(Debug, Clone)]
pub struct SentFile {
    /// The host's name for it, which holds for the whole run.
    pub id: u64,
    pub kind: Kind,
    /// No answer follows it, so no model is known to have taken it.
    pub is_new: bool,
    /// In lower case, what an error may call it: its name, its address and its place in the body.
    names: Vec<String>,
}

/// Providers accept, refuse and count files by these kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Image,
    Document,
    Recording,
    /// It was sent as text, whatever it is.
    Text,
}

impl SentFile {
    /// Of the files that the host offered, oldest first, those that `body` holds, newest first.
    pub fn all_in(body: &Body, offered: &Value) -> Vec<Self> {
        let traces: Vec<_> = offered.items().iter().map(|file| file["trace"].filled()).collect();
        let mut places = vec![None; traces.len()];
        locate(&body.messages, &traces, &mut body.field.to_owned(), &mut places);

        let mut sent = Vec::new();
        for ((file, trace), place) in offered.items().iter().zip(traces).zip(places).rev() {
            // Compaction may have removed it.
            if trace.is_some() && place.is_none() {
                continue;
            }
            let kind = match file["mediaType"].text().split('/').next() {
                _ if trace.is_none() => Kind::Text,
                Some("image") => Kind::Image,
                Some("audio" | "video") => Kind::Recording,
                _ => Kind::Document,
            };
            // A name without an extension may be any word.
            let name = file["name"].filled().filter(|name| name.contains('.'));
            let address = trace.filter(|trace| trace.contains("://"));
            let names =
                [name, address, place.as_deref()].into_iter().flatten().map(plain).collect();
            let id = file["id"].as_u64().unwrap_or_default();
            sent.push(Self { id, kind, is_new: file["isNew"] == true, names });
        }
        sent
    }
}

/// The one file that `message` names, by its name, its address or its place.
pub fn pointed_at<'a>(files: &'a [SentFile], message: &str) -> Option<&'a SentFile> {
    let said = plain(message);
    let is_inside = |letter: Option<char>| letter.is_some_and(|it| it.is_ascii_alphanumeric());
    let is_said = |name: &String| {
        said.match_indices(name.as_str()).any(|(at, _)| {
            !is_inside(said[..at].chars().next_back())
                && !is_inside(said[at + name.len()..].chars().next())
        })
    };
    let mut named = files.iter().filter(|file| file.names.iter().any(is_said));
    named.next().filter(|_| named.next().is_none())
}

/// The files that are over a limit, if a number in `message` is one: the oldest of their kind.
pub fn over_stated_limit<'a>(files: &'a [SentFile], message: &str) -> Vec<&'a SentFile> {
    let said = message.to_ascii_lowercase();
    // Dots stay, so that neither `4.5` nor `messages.2.content` is taken for a count.
    let words: Vec<_> = said
        .split(|letter: char| !letter.is_ascii_alphanumeric() && !"._-[]/".contains(letter))
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| !word.is_empty())
        .collect();
    let has_unit = |at: usize| words.get(at + 1).is_some_and(|word| has_word(word, UNITS));
    let counts = (0..words.len()).filter(|at| !has_unit(*at));
    let counts = counts.filter_map(|at| words[at].parse::<usize>().ok());

    let of_kind = |kind: Kind| files.iter().filter(move |file| file.kind == kind);
    let kinds = [Kind::Image, Kind::Document, Kind::Recording];
    let Some(kind) = kinds.into_iter().max_by_key(|kind| of_kind(*kind).count()) else {
        return Vec::new();
    };
    let sent = of_kind(kind).count();
    let limit = counts.filter(|count| (1..sent).contains(count)).max();
    of_kind(kind).skip(limit.unwrap_or(sent)).collect()
}

/// Every image, if `message` says that the model takes none.
pub fn images_not_taken<'a>(files: &'a [SentFile], message: &str) -> Vec<&'a SentFile> {
    let takes_none = has_word(&message.to_ascii_lowercase(), TAKES_NO_IMAGES);
    files.iter().filter(|file| takes_none && file.kind == Kind::Image).collect()
}

/// Finds the block that holds each trace, as a path such as `messages.0.content.1`.
fn locate(value: &Value, traces: &[Option<&str>], path: &mut String, found: &mut [Option<String>]) {
    let length = path.len();
    let mut enter = |key: &str, inner: &Value| {
        path.push('.');
        path.push_str(key);
        locate(inner, traces, path, found);
        path.truncate(length);
    };
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| enter(&at.to_string(), item));
        }
        Value::Object(fields) => fields.iter().for_each(|(key, field)| enter(key, field)),
        Value::String(text) => {
            // The same file may be there twice, with the same trace.
            let holds = |at: &usize| {
                found[*at].is_none() && traces[*at].is_some_and(|trace| text.ends_with(trace))
            };
            if let Some(at) = (0..traces.len()).find(holds) {
                let block = path.trim_end_matches(|letter: char| !letter.is_ascii_digit());
                found[at] = Some(block.to_owned());
            }
        }
        _ => {}
    }
}

/// In lower case, and with `content[1]` as `content.1`.
fn plain(text: &str) -> String {
    let letters = text.chars().filter(|letter| *letter != ']');
    letters.map(|letter| if letter == '[' { '.' } else { letter.to_ascii_lowercase() }).collect()
}
