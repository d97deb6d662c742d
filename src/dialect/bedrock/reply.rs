//! Reads a Converse reply, streamed or whole.

use std::mem;

use serde_json::Value;

use super::base64;
use crate::dialect::reading::{
    arguments, file, finish, has_room, index_of, push_citation, push_delta, push_source,
    push_usage, with_cached_input,
};
use crate::dialect::{Chunk, Decoder, Extent, Slot};
use crate::json::ValueExt;
use crate::message::Usage;

#[derive(Default)]
pub struct BedrockDecoder {
    open: Vec<Block>,
    has_stopped: bool,
}

/// What a block has gathered that is handed over only at its end.
#[derive(Default)]
struct Block {
    index: u32,
    signature: String,
    redacted: String,
    image: String,
    /// The `start` of an image or of a tool's result.
    start: Value,
    result: Vec<Value>,
}

impl Decoder for BedrockDecoder {
    fn frame<'a>(&mut self, frame: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let Some((event, payload)) = frame.as_object().and_then(|it| it.iter().next()) else {
            return;
        };
        let index = index_of(&payload["contentBlockIndex"]);
        match event.as_str() {
            "contentBlockDelta" => self.read_delta(index, &payload["delta"], chunks),
            "contentBlockStart" => self.start(index, &payload["start"], chunks),
            "contentBlockStop" => self.stop(index, chunks),
            "messageStop" => {
                self.has_stopped = true;
                self.end(chunks);
                chunks.push(finish(payload["stopReason"].text()));
            }
            "metadata" => {
                push_usage(read_usage(&payload["usage"]), chunks);
                chunks.extend(self.has_stopped.then_some(Chunk::End));
            }
            _ => {}
        }
    }

    fn whole<'a>(&mut self, body: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let Value::Array(content) = &body["output"]["message"]["content"] else { return };
        for block in content {
            self.start(0, block, chunks);
            self.read_delta(0, block, chunks);
            let cited = &block["citationsContent"];
            for piece in cited["content"].items() {
                push_delta(Slot::text(0), &piece["text"], chunks);
            }
            cited["citations"]
                .items()
                .iter()
                .for_each(|citation| read_citation(0, citation, chunks));
            self.stop(0, chunks);
        }
        push_usage(read_usage(&body["usage"]), chunks);
        chunks.extend(body["stopReason"].filled().map(finish));
        chunks.push(Chunk::End);
    }

    fn end(&mut self, chunks: &mut Vec<Chunk<'_>>) {
        for block in mem::take(&mut self.open) {
            // Half a picture or half a result is worth nothing.
            if self.has_stopped {
                block.hand_over(chunks);
            }
        }
    }

    fn delta_fields(&self) -> &'static [&'static str] {
        &["text", "input"]
    }
}

impl BedrockDecoder {
    fn block(&mut self, index: u32, chunks: &mut Vec<Chunk<'_>>) -> Option<&mut Block> {
        let place = self.open.iter().position(|block| block.index == index);
        let place = place.unwrap_or(self.open.len());
        if place == self.open.len() && has_room(place, chunks) {
            self.open.push(Block { index, ..Block::default() });
        }
        self.open.get_mut(place)
    }

    fn start<'a>(&mut self, index: u32, start: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let call = &start["toolUse"];
        if call.is_object() {
            let id = call["toolUseId"].text();
            let name = call["name"].text();
            let by_provider = call["type"] == "server_tool_use";
            chunks.push(Chunk::Call { index, id: id.into(), name: name.into(), by_provider });
            if by_provider {
                let header = object! { "toolUseId": id, "name": name, "type": "server_tool_use" };
                chunks.push(Chunk::Memo(Slot::call(index), "toolUse", header));
            }
        } else if start["toolResult"].or(&start["image"]).is_object()
            && let Some(block) = self.block(index, chunks)
        {
            block.start = start.clone();
        }
    }

    /// A block of a whole reply reads as one delta.
    fn read_delta<'a>(&mut self, index: u32, delta: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let reasoning = &delta["reasoningContent"];
        let readable = reasoning["reasoningText"].or(reasoning);
        push_delta(Slot::text(index), &delta["text"], chunks);
        push_delta(Slot::reasoning(index), &readable["text"], chunks);
        let input = arguments(&delta["toolUse"]["input"]);
        if !input.is_empty() {
            chunks.push(Chunk::Delta(Slot::call(index), input));
        }
        read_citation(index, &delta["citation"], chunks);

        let signature = readable["signature"].text();
        let redacted = reasoning["redactedContent"].text();
        let image = delta["image"]["source"]["bytes"].text();
        let result = delta["toolResult"]["content"].or(&delta["toolResult"]).items();
        if signature.len() + redacted.len() + image.len() + result.len() > 0
            && let Some(block) = self.block(index, chunks)
        {
            block.signature.push_str(signature);
            base64::append(&mut block.redacted, redacted);
            base64::append(&mut block.image, image);
            block.result.extend_from_slice(result);
        }
    }

    fn stop(&mut self, index: u32, chunks: &mut Vec<Chunk<'_>>) {
        if let Some(place) = self.open.iter().position(|block| block.index == index) {
            self.open.remove(place).hand_over(chunks);
        }
        // Text and reasoning are not announced, so any of the three may be open.
        let slots = [Slot::reasoning(index), Slot::text(index), Slot::call(index)];
        chunks.extend(slots.map(Chunk::Close));
    }
}

impl Block {
    fn hand_over(mut self, chunks: &mut Vec<Chunk<'_>>) {
        if !self.signature.is_empty() {
            chunks.push(Chunk::Memo(
                Slot::reasoning(self.index),
                "signature",
                self.signature.into(),
            ));
        }
        if !self.redacted.is_empty() {
            let block =
                object! { "reasoningContent": object! { "redactedContent": self.redacted } };
            chunks.push(Chunk::Opaque(object! { "block": block }));
        }
        if !self.image.is_empty() {
            let format = self.start["image"]["format"].filled().unwrap_or("png");
            chunks.push(file(format!("image/{format}").into(), &self.image, Value::Null));
        }
        if let Some(result) = self.start.get_mut("toolResult") {
            let output = match self.result.as_slice() {
                [only] => only["json"].or(&only["text"]).or(only).clone(),
                all => all.to_vec().into(),
            };
            let id = result["toolUseId"].text().to_owned().into();
            chunks.push(Chunk::ProviderResult {
                id,
                output,
                is_error: result["status"] == "error",
            });
            result.put("content", self.result.into());
            chunks.push(Chunk::Opaque(object! { "block": self.start }));
        }
    }
}

fn read_citation<'a>(index: u32, citation: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let url = &citation["location"]["web"]["url"];
    let source = push_source(url, &citation["title"], &Value::Null, chunks);
    push_citation(source, Some(Slot::text(index)), Extent::All, chunks);
}

fn read_usage(usage: &Value) -> Usage {
    with_cached_input(Usage {
        input_tokens: usage["inputTokens"].as_u64(),
        output_tokens: usage["outputTokens"].as_u64(),
        cache_read_tokens: usage["cacheReadInputTokens"].as_u64(),
        cache_write_tokens: usage["cacheWriteInputTokens"].as_u64(),
        ..Usage::default()
    })
}
