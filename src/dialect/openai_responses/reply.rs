//! Reads a Responses reply, streamed or whole.

use std::mem;

use serde_json::{Map, Value};

use super::provider_tools;
use crate::dialect::reading::{
    arguments, failed, finish, has_room, index_of, openai_usage, push_delta, push_usage,
    read_annotation,
};
use crate::dialect::{Chunk, Decoder, Slot, SlotKind};
use crate::error::Failure;
use crate::json::ValueExt;

const USAGE_NAMES: [&str; 4] =
    ["input_tokens", "output_tokens", "input_tokens_details", "output_tokens_details"];
/// No part has this slot, so an annotation in it gives a source without a span.
const NO_TEXT: Slot = Slot::text(0);

#[derive(Default)]
pub struct ResponsesDecoder {
    items: Vec<Item>,
    /// Places in `items`, under each name that later events may use.
    places: Map<String, Value>,
    parts_opened: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Function,
    ProviderCall,
    Other,
}

struct Item {
    kind: Kind,
    is_announced: bool,
    is_done: bool,
    /// The open parts of a message or of reasoning.
    parts: Vec<(PartKey, Slot)>,
    /// The earlier item whose id this one has. It is held back until its content can be compared.
    repeats: Option<usize>,
    /// What it said, once it is done.
    content: Value,
}

/// Whether the part is a summary, and its index.
type PartKey = (bool, u32);

impl Decoder for ResponsesDecoder {
    fn frame<'a>(&mut self, frame: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let Some(event) = frame["type"].text().strip_prefix("response.") else { return };
        let (subject, stage) = event.split_once('.').unwrap_or((event, ""));
        let item = &frame["item"];
        match (subject, stage) {
            ("output_text" | "refusal", "delta" | "done") => {
                self.read_prose(Kind::Message, false, frame, chunks);
            }
            ("reasoning_text" | "reasoning" | "reasoning_summary_text", "delta" | "done") => {
                self.read_prose(
                    Kind::Reasoning,
                    subject == "reasoning_summary_text",
                    frame,
                    chunks,
                );
            }
            ("function_call_arguments", _) => self.read_arguments(frame, chunks),
            ("output_text", "annotation.added") => {
                read_annotation(&frame["annotation"], Some(self.annotated(frame)), chunks);
            }
            ("output_item", "added") => self.add_item(frame, chunks),
            ("output_item", "done") => {
                let kind = kind_of(item);
                let id = item["call_id"].or(&item["id"]);
                let place = self
                    .place(kind, "id", id)
                    .or_else(|| self.find(kind, frame).filter(|place| self.is_open(*place)))
                    .unwrap_or_else(|| self.add(kind, frame, item));
                self.finish_item(place, item, chunks);
            }
            ("completed" | "done" | "incomplete" | "failed" | "cancelled", "") => {
                self.read_response(&frame["response"], subject, chunks);
            }
            _ => {}
        }
    }

    fn whole<'a>(&mut self, body: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        if body["output"].is_array() {
            self.read_response(body, "completed", chunks);
        }
    }

    fn delta_fields(&self) -> &'static [&'static str] {
        &["delta"]
    }
}

impl ResponsesDecoder {
    /// An item that is announced again is still one item.
    fn add_item<'a>(&mut self, frame: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let item = &frame["item"];
        let index = &frame["output_index"];
        let kind = kind_of(item);
        let known = self.place(kind, "id", item["call_id"].or(&item["id"]));
        let has_index = index.is_null() || self.place(kind, "index", index) == known;
        let earlier = known.filter(|_| has_index || self.place(kind, "id", &item["id"]) == known);
        if let Some(place) = earlier.filter(|place| has_index && self.is_open(*place)) {
            return self.announce(place, item, chunks);
        }
        let place = self.add(kind, frame, item);
        if let Some(item) = self.items.last_mut() {
            item.repeats = earlier;
        }
        self.announce(place, item, chunks);
    }

    fn add(&mut self, kind: Kind, frame: &Value, item: &Value) -> usize {
        let place = self.items.len();
        let (parts, repeats, content) = Default::default();
        self.items.push(Item {
            kind,
            is_announced: false,
            is_done: false,
            parts,
            repeats,
            content,
        });
        let names = [
            ("id", item["id"].or(&frame["item_id"])),
            ("id", &item["call_id"]),
            ("index", &frame["output_index"]),
            ("latest", &Value::Bool(true)),
        ];
        for (by, name) in names {
            if let Some(key) = key(kind, by, name) {
                self.places.insert(key, (place as u64).into());
            }
        }
        place
    }

    fn place(&self, kind: Kind, by: &str, name: &Value) -> Option<usize> {
        self.places.get(&key(kind, by, name)?)?.as_u64().map(|place| place as usize)
    }

    /// Copilot changes an item's id with every event, and llama.cpp sends no index.
    fn find(&self, kind: Kind, frame: &Value) -> Option<usize> {
        self.place(kind, "id", &frame["item_id"]).or_else(|| match &frame["output_index"] {
            Value::Null => self.place(kind, "latest", &Value::Bool(true)),
            index => self.place(kind, "index", index),
        })
    }

    fn is_open(&self, place: usize) -> bool {
        self.items.get(place).is_some_and(|item| !item.is_done)
    }

    fn is_held_back(&self, place: usize) -> bool {
        self.items.get(place).is_some_and(|item| item.repeats.is_some())
    }

    fn read_prose<'a>(
        &mut self,
        kind: Kind,
        is_summary: bool,
        frame: &'a Value,
        chunks: &mut Vec<Chunk<'a>>,
    ) {
        let delta = frame["delta"].filled();
        let Some(text) = delta.or(text_of(frame)) else { return };
        let place = match self.find(kind, frame) {
            Some(place) if self.is_open(place) && self.is_held_back(place) => return,
            Some(place) if self.is_open(place) => place,
            Some(_) if delta.is_none() => return,
            _ => self.add(kind, frame, &Value::Null),
        };
        let index = index_of(&frame[if is_summary { "summary_index" } else { "content_index" }]);
        if let Some(slot) = self.part(place, (is_summary, index), chunks) {
            let chunk = if delta.is_some() { Chunk::Delta } else { Chunk::Whole };
            chunks.push(chunk(slot, text.into()));
        }
    }

    fn part(&mut self, place: usize, key: PartKey, chunks: &mut Vec<Chunk<'_>>) -> Option<Slot> {
        let item = self.items.get_mut(place)?;
        if let Some((_, slot)) = item.parts.iter().find(|part| part.0 == key) {
            return Some(*slot);
        }
        has_room(item.parts.len(), chunks).then_some(())?;
        let kind = if item.kind == Kind::Message { SlotKind::Text } else { SlotKind::Reasoning };
        self.parts_opened += 1;
        let slot = Slot { kind, index: self.parts_opened };
        item.parts.push((key, slot));
        Some(slot)
    }

    /// The text that a frame's annotation is about. If that has yet to begin, the finished item
    /// will repeat the annotation.
    fn annotated(&self, frame: &Value) -> Slot {
        let key = (false, index_of(&frame["content_index"]));
        let item = self.find(Kind::Message, frame).and_then(|place| self.items.get(place));
        let part = item.and_then(|item| item.parts.iter().find(|part| part.0 == key));
        part.map_or(NO_TEXT, |part| part.1)
    }

    fn read_arguments<'a>(&mut self, frame: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let Some(place) = self.find(Kind::Function, frame) else { return };
        if self.items.get(place).is_some_and(|item| item.is_announced && !item.is_done) {
            push_delta(Slot::call(place as u32), &frame["delta"], chunks);
            push_arguments(Slot::call(place as u32), &frame["arguments"], chunks);
        }
    }

    fn announce<'a>(&mut self, place: usize, wire: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let Some(item) = self.items.get_mut(place).filter(|item| !item.is_announced) else {
            return;
        };
        if item.repeats.is_some() {
            return;
        }
        let index = place as u32;
        match (item.kind, wire["name"].filled()) {
            (Kind::ProviderCall, _) => provider_tools::announce(index, wire, chunks),
            (Kind::Function, Some(name)) => {
                let id = wire["call_id"].or(&wire["id"]).text().into();
                chunks.push(Chunk::Call { index, id, name: name.into(), by_provider: false });
            }
            _ => return,
        }
        item.is_announced = true;
    }

    fn finish_item<'a>(&mut self, place: usize, wire: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let Some(item) = self.items.get(place).filter(|item| !item.is_done) else { return };
        let content = content_of(wire);
        let earlier = item.repeats.and_then(|earlier| self.items.get(earlier));
        let is_repeat =
            earlier.is_some_and(|earlier| !earlier.is_done || earlier.content == content);
        if !is_repeat {
            self.items[place].repeats = None;
            self.announce(place, wire, chunks);
        }
        let item = &mut self.items[place];
        item.is_done = true;
        item.content = content;
        if is_repeat {
            return;
        }
        match item.kind {
            Kind::Message => {
                let slots = self.complete_parts(place, wire["content"].items(), chunks);
                let mut texts = slots.iter().copied();
                for part in wire["content"].items() {
                    let slot = text_of(part).and_then(|_| texts.next()).or(Some(NO_TEXT));
                    part["annotations"]
                        .items()
                        .iter()
                        .for_each(|it| read_annotation(it, slot, chunks));
                }
                for slot in slots {
                    push_memos(slot, wire, ["id", "phase"], chunks);
                    chunks.push(Chunk::Close(slot));
                }
            }
            Kind::Reasoning => self.finish_reasoning(place, wire, chunks),
            Kind::Function if item.is_announced => {
                let slot = Slot::call(place as u32);
                push_arguments(slot, &wire["arguments"], chunks);
                push_memos(slot, wire, ["id", "namespace"], chunks);
                if wire["status"] != "incomplete" {
                    chunks.push(Chunk::Close(slot));
                }
            }
            Kind::Function => {}
            Kind::ProviderCall => provider_tools::finish_call(place as u32, wire, chunks),
            Kind::Other => provider_tools::finish_other(wire, chunks),
        }
    }

    fn finish_reasoning<'a>(&mut self, place: usize, wire: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let summary = wire["summary"].items();
        let content = wire["content"].items();
        let slots =
            self.complete_parts(place, if summary.is_empty() { content } else { summary }, chunks);
        let item = object! {
            "type": "reasoning",
            "id": wire["id"].filled(),
            "summary": summary.to_vec(),
            "content": (!content.is_empty()).then(|| content.to_vec()),
            "encrypted_content": wire["encrypted_content"].filled(),
        };
        chunks.push(match slots.last() {
            Some(slot) => Chunk::Memo(*slot, "item", item),
            None => Chunk::Opaque(object! { "item": item }),
        });
        chunks.extend(slots.into_iter().map(Chunk::Close));
    }

    /// Gives each part its final text. If the parts are not those that streamed, the stream stands.
    fn complete_parts<'a>(
        &mut self,
        place: usize,
        parts: &'a [Value],
        chunks: &mut Vec<Chunk<'a>>,
    ) -> Vec<Slot> {
        let texts = parts.iter().filter_map(text_of);
        let count = texts.clone().count();
        if self.items.get(place).is_some_and(|item| item.parts.is_empty()) {
            (0..count as u32)
                .try_for_each(|index| self.part(place, (false, index), chunks).map(drop));
        }
        let open = self.items.get_mut(place).map(|item| mem::take(&mut item.parts));
        let slots: Vec<_> = open.into_iter().flatten().map(|part| part.1).collect();
        if slots.len() == count {
            chunks.extend(
                slots.iter().zip(texts).map(|(slot, text)| Chunk::Whole(*slot, text.into())),
            );
        }
        slots
    }

    fn read_response<'a>(&mut self, response: &'a Value, event: &str, chunks: &mut Vec<Chunk<'a>>) {
        // Ids and indexes may differ from those that streamed, so items match by kind and order.
        let streamed = self.items.len();
        let mut cursors = [(); Kind::Other as usize + 1].map(|()| 0..streamed);
        for wire in response["output"].items() {
            let kind = kind_of(wire);
            if let Some(key) = key(kind, "listed", wire["id"].or(&wire["call_id"]))
                && self.places.insert(key, wire.clone()).as_ref() == Some(wire)
            {
                continue;
            }
            let is_same_kind = |place: &usize| {
                self.items.get(*place).is_some_and(|it| it.kind == kind && it.repeats.is_none())
            };
            let nth = cursors.get_mut(kind as usize).and_then(|cursor| cursor.find(is_same_kind));
            let by_call_id =
                self.place(kind, "id", &wire["call_id"]).filter(|place| *place < streamed);
            let place = by_call_id.or(nth).unwrap_or_else(|| self.add(kind, &Value::Null, wire));
            self.finish_item(place, wire, chunks);
        }
        push_usage(openai_usage(&response["usage"], USAGE_NAMES), chunks);

        let status = match event {
            "completed" | "done" => response["status"].filled().unwrap_or("completed"),
            _ => event,
        };
        chunks.push(match status {
            _ if response["error"].is_object() => {
                Chunk::Error(Failure::from_stream(&response["error"]))
            }
            // Whatever the reason, the reply must not pass for a whole one.
            "incomplete" => match response["incomplete_details"]["reason"].text() {
                "content_filter" => finish("content_filter"),
                _ => finish("max_output_tokens"),
            },
            "failed" => failed(status, true),
            "cancelled" | "queued" | "in_progress" => failed(status, false),
            _ => finish("stop"),
        });
        chunks.push(Chunk::End);
    }
}

fn key(kind: Kind, by: &str, name: &Value) -> Option<String> {
    (!name.is_null() && name != "").then(|| format!("{}{by}{}", kind as u8, name.to_text()))
}

/// What tells two items with one id apart.
fn content_of(item: &Value) -> Value {
    ["name", "arguments", "content", "summary"].map(|field| item[field].clone()).to_vec().into()
}

fn kind_of(item: &Value) -> Kind {
    match item["type"].text() {
        "message" => Kind::Message,
        "reasoning" => Kind::Reasoning,
        "function_call" => Kind::Function,
        kind if kind.ends_with("_call") => Kind::ProviderCall,
        _ => Kind::Other,
    }
}

fn push_arguments<'a>(slot: Slot, value: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let text = arguments(value);
    if !text.is_empty() {
        chunks.push(Chunk::Whole(slot, text));
    }
}

fn push_memos(slot: Slot, item: &Value, fields: [&'static str; 2], chunks: &mut Vec<Chunk<'_>>) {
    for field in fields {
        if let Some(value) = item[field].filled() {
            chunks.push(Chunk::Memo(slot, field, value.into()));
        }
    }
}

fn text_of(part: &Value) -> Option<&str> {
    part["text"].or(&part["refusal"]).filled()
}
