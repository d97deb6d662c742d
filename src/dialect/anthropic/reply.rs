//! Reads a Messages reply, streamed or whole.

use std::mem;

use serde_json::Value;

use crate::dialect::reading::{
    arguments, finish, has_room, index_of, push_citation, push_delta, push_source, push_usage,
    reported_cost, with_cached_input,
};
use crate::dialect::{Chunk, Decoder, Extent, Slot, SlotKind};
use crate::json::ValueExt;
use crate::message::Usage;

#[derive(Default)]
pub struct AnthropicDecoder {
    /// Blocks can overlap, as they do from llama.cpp.
    open: Vec<Block>,
    /// The counts as the wire has them, with the cache not yet added to the input.
    usage: Usage,
}

struct Block {
    index: u32,
    id: String,
    /// None for a block with nothing to show.
    kind: Option<SlotKind>,
    /// What is handed over at the end: citations, a signature, input, or the whole block.
    held: Value,
}

impl Decoder for AnthropicDecoder {
    fn frame<'a>(&mut self, frame: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let index = index_of(&frame["index"]);
        match frame["type"].text() {
            "content_block_delta" => self.read_delta(index, &frame["delta"], chunks),
            "content_block_start" => self.start(index, &frame["content_block"], chunks),
            "content_block_stop" => self.stop(index, chunks),
            "message_start" => self.read_message(&frame["message"], chunks),
            "message_delta" => self.read_status(&frame["delta"], &frame["usage"], chunks),
            "message_stop" => {
                self.end(chunks);
                chunks.push(Chunk::End);
            }
            _ => {}
        }
    }

    fn whole<'a>(&mut self, body: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        if body["content"].is_array() {
            self.read_message(body, chunks);
            chunks.push(Chunk::End);
        }
    }

    fn end(&mut self, chunks: &mut Vec<Chunk<'_>>) {
        for block in mem::take(&mut self.open) {
            block.hand_over(chunks);
        }
    }

    fn delta_fields(&self) -> &'static [&'static str] {
        &["text", "thinking", "partial_json"]
    }
}

impl AnthropicDecoder {
    fn read_message<'a>(&mut self, message: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        for block in message["content"].items() {
            self.start(0, block, chunks);
            self.stop(0, chunks);
        }
        self.read_status(message, &message["usage"], chunks);
    }

    fn read_status(&mut self, status: &Value, usage: &Value, chunks: &mut Vec<Chunk<'_>>) {
        self.usage.update(Usage {
            input_tokens: usage["input_tokens"].as_u64(),
            output_tokens: usage["output_tokens"].as_u64(),
            cache_read_tokens: usage["cache_read_input_tokens"].as_u64(),
            cache_write_tokens: usage["cache_creation_input_tokens"].as_u64(),
            reasoning_tokens: usage["output_tokens_details"]["thinking_tokens"].as_u64(),
            cost: reported_cost(usage),
            estimated: None,
        });
        push_usage(with_cached_input(self.usage), chunks);
        if let Some(container) = status["container"]["id"].filled() {
            chunks.push(Chunk::Opaque(object! { "container": container }));
        }
        if let Some(reason) = status["stop_reason"].filled() {
            self.end(chunks);
            chunks.push(finish(reason));
        }
    }

    fn start<'a>(&mut self, index: u32, block: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let id = block["id"].text();
        if let Some(open) = self.open.iter().find(|open| open.index == index) {
            // A call that is announced again is still one call.
            if !id.is_empty() && open.id == id {
                return;
            }
            self.stop(index, chunks);
        }
        let (kind, held) = match block["type"].text() {
            "" => return,
            "text" => {
                push_delta(Slot::text(index), &block["text"], chunks);
                let mut kept = Vec::new();
                for citation in block["citations"].items() {
                    read_citation(index, citation, &mut kept, chunks);
                }
                (Some(SlotKind::Text), kept.into())
            }
            "thinking" => {
                push_delta(Slot::reasoning(index), &block["thinking"], chunks);
                (Some(SlotKind::Reasoning), block["signature"].text().into())
            }
            kind if kind.ends_with("tool_use") => {
                start_call(index, block, chunks);
                (Some(SlotKind::Call), block["input"].clone())
            }
            _ => {
                read_result(block, chunks);
                (None, block.clone())
            }
        };
        if has_room(self.open.len(), chunks) {
            self.open.push(Block { index, id: id.to_owned(), kind, held });
        }
    }

    fn read_delta<'a>(&mut self, index: u32, delta: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let block = self.open.iter_mut().find(|block| block.index == index);
        let (kind, held) = block.map(|block| (block.kind, &mut block.held)).unzip();
        match (delta["type"].text(), kind.flatten(), held) {
            ("text_delta", ..) => push_delta(Slot::text(index), &delta["text"], chunks),
            ("thinking_delta", ..) => {
                push_delta(Slot::reasoning(index), &delta["thinking"], chunks)
            }
            ("input_json_delta", Some(SlotKind::Call), Some(input)) => {
                if delta["partial_json"].filled().is_some() {
                    input.take();
                }
                push_delta(Slot::call(index), &delta["partial_json"], chunks);
            }
            ("signature_delta", Some(SlotKind::Reasoning), Some(Value::String(signature))) => {
                signature.push_str(delta["signature"].text());
            }
            ("signature_delta", None, None) if delta["signature"].filled().is_some() => {
                let signature = delta["signature"].clone();
                chunks.push(Chunk::Memo(Slot::reasoning(index), "signature", signature));
            }
            ("citations_delta", Some(SlotKind::Text), Some(Value::Array(kept))) => {
                read_citation(index, &delta["citation"], kept, chunks);
            }
            ("compaction_delta", None, Some(block)) => {
                match block.get_mut("content") {
                    Some(Value::String(summary)) => summary.push_str(delta["content"].text()),
                    _ => block.put("content", delta["content"].clone()),
                }
                block.put("encrypted_content", delta["encrypted_content"].clone());
            }
            _ => {}
        }
    }

    fn stop(&mut self, index: u32, chunks: &mut Vec<Chunk<'_>>) {
        let Some(place) = self.open.iter().position(|block| block.index == index) else {
            // Some imitators send deltas without starting a block.
            return chunks.extend([Slot::reasoning(index), Slot::text(index)].map(Chunk::Close));
        };
        let block = self.open.remove(place);
        let kind = block.kind;
        block.hand_over(chunks);
        chunks.extend(kind.map(|kind| Chunk::Close(Slot { kind, index })));
    }
}

impl Block {
    fn hand_over(self, chunks: &mut Vec<Chunk<'_>>) {
        let Self { index, kind, held, .. } = self;
        chunks.push(match kind {
            Some(SlotKind::Text) if !held.items().is_empty() => {
                Chunk::Memo(Slot::text(index), "citations", held)
            }
            Some(SlotKind::Reasoning) if held.filled().is_some() => {
                Chunk::Memo(Slot::reasoning(index), "signature", held)
            }
            // `{}` at the start of a block only holds the place of the input.
            Some(SlotKind::Call) if !matches!(&*arguments(&held), "" | "{}") => {
                Chunk::Whole(Slot::call(index), arguments(&held).into_owned().into())
            }
            // A compaction that failed has no content, and means nothing.
            None if held["type"] != "compaction" || held["content"].filled().is_some() => {
                Chunk::Opaque(object! { "block": held })
            }
            _ => return,
        });
    }
}

fn start_call<'a>(index: u32, block: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let id = block["id"].text().into();
    let name = block["name"].text().into();
    let by_provider = block["type"] != "tool_use";
    chunks.push(Chunk::Call { index, id, name, by_provider });
    if by_provider {
        let mut header = block.clone();
        header.put("input", object! {});
        chunks.push(Chunk::Memo(Slot::call(index), "block", header));
    } else if block["caller"]["tool_id"].is_string() {
        chunks.push(Chunk::Memo(Slot::call(index), "caller", block["caller"].clone()));
    }
}

fn read_result<'a>(block: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let Some(id) = block["tool_use_id"].filled() else { return };
    let content = &block["content"];
    let mut output = content.clone();
    // The opaque copy of the block keeps these, which are large and of no use to a reader.
    for result in output.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        result.shift_remove("encrypted_content");
    }
    let is_error = block["is_error"] == true || content["type"].text().ends_with("_error");
    chunks.push(Chunk::ProviderResult { id: id.into(), output, is_error });
    for page in content.items().iter().chain([content]).filter(|page| page["url"].is_string()) {
        let title = page["title"].or(&page["content"]["title"]);
        push_source(&page["url"], title, &Value::Null, chunks);
    }
}

/// Citations of web results go back with their text. Those of documents point at places in a
/// request, which may have moved by then.
fn read_citation<'a>(
    index: u32,
    citation: &'a Value,
    kept: &mut Vec<Value>,
    chunks: &mut Vec<Chunk<'a>>,
) {
    let title = citation["title"].or(&citation["document_title"]);
    let source = push_source(&citation["url"], title, &Value::Null, chunks);
    push_citation(source, Some(Slot::text(index)), Extent::All, chunks);
    if citation["encrypted_index"].is_string() {
        kept.push(citation.clone());
    }
}
