//! The files that a request held, and what a refusal's words suggest about them.

use std::collections::VecDeque;

use serde_json::Value;

use crate::dialect::{Body, FilePlace, has_word};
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
    /// `known` has the places in the passages that it reuses, and gains those in its own messages.
    pub fn all_in(body: &Body, offered: &Value, known: &mut Vec<FilePlace>) -> Vec<Self> {
        let traces: Vec<_> = offered.items().iter().map(|file| file["trace"].filled()).collect();
        let places = places_of(&traces, body, known);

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

/// The block that holds each trace, as a path such as `messages.0.content.1`.
fn places_of(
    traces: &[Option<&str>],
    body: &Body,
    known: &mut Vec<FilePlace>,
) -> Vec<Option<String>> {
    let leading = if body.layout.ends.is_empty() { 0 } else { body.count_leading() };
    let mut places = vec![None; traces.len()];
    // The same file may be there twice, with the same trace. Most come in the order of the offer.
    let mut waiting: VecDeque<_> =
        traces.iter().enumerate().filter_map(|(at, trace)| Some((at, (*trace)?))).collect();
    let mut place = |text: &str, message: usize, path: &str| {
        let found = waiting.iter().position(|(_, trace)| text.ends_with(trace))?;
        let (at, trace) = waiting.remove(found)?;
        places[at] = Some(format!("{}.{}{path}", body.field, leading + message));
        Some(trace)
    };
    for FilePlace { message, path, trace } in known.iter() {
        place(trace, *message, path);
    }
    let own = body.messages.items().iter().skip(leading);
    for (message, value) in (body.layout.reused_messages..).zip(own) {
        for_each_text(value, &mut String::new(), &mut |text, path| {
            let block = path.trim_end_matches(|letter: char| !letter.is_ascii_digit());
            if let Some(trace) = place(text, message, block) {
                known.push(FilePlace { message, path: block.to_owned(), trace: trace.to_owned() });
            }
        });
    }
    places
}

/// Visits each string with its path.
fn for_each_text(value: &Value, path: &mut String, visit: &mut dyn FnMut(&str, &str)) {
    if let Value::String(text) = value {
        return visit(text, path);
    }
    let length = path.len();
    let mut enter = |key: &str, inner: &Value| {
        path.push('.');
        path.push_str(key);
        for_each_text(inner, path, visit);
        path.truncate(length);
    };
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| enter(&at.to_string(), item));
        }
        Value::Object(fields) => fields.iter().for_each(|(key, field)| enter(key, field)),
        _ => {}
    }
}

/// In lower case, and with `content[1]` as `content.1`.
fn plain(text: &str) -> String {
    let letters = text.chars().filter(|letter| *letter != ']');
    letters.map(|letter| if letter == '[' { '.' } else { letter.to_ascii_lowercase() }).collect()
}
