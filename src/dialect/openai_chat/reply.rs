//! Reads a Chat Completions reply, streamed or whole.

use std::mem;

use serde_json::Value;

use super::calls::Calls;
use crate::dialect::reading::{
    Prose, arguments, finish, openai_usage, push_source, push_usage, read_annotation,
};
use crate::dialect::{Chunk, Decoder, Slot, ToolSpec};
use crate::error::Failure;
use crate::json::ValueExt;

const TEXT: Slot = Slot::text(0);
const REASONING: Slot = Slot::reasoning(0);
/// Calls that the server ran open and close at once, apart from those of the client.
const EXECUTED: Slot = Slot::call(u32::MAX);
const USAGE_NAMES: [&str; 4] =
    ["prompt_tokens", "completion_tokens", "prompt_tokens_details", "completion_tokens_details"];

#[derive(Default)]
pub struct ChatDecoder {
    prose: Prose,
    calls: Calls,
    /// OpenRouter's `reasoning_details`, with fragments merged.
    details: Vec<Value>,
    has_streamed: bool,
}

impl Decoder for ChatDecoder {
    fn frame<'a>(&mut self, frame: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let choice = &frame["choices"][0];
        self.read_message(&choice["delta"], false, chunks);
        // Perplexity sends both fields, and fills `message` with the text so far as it streams.
        if chunks.is_empty() && !self.has_streamed {
            self.read_message(&choice["message"], true, chunks);
        }
        self.has_streamed |= !chunks.is_empty();

        for result in frame["search_results"].items() {
            push_source(&result["url"], &result["title"], &Value::Null, chunks);
        }
        for url in frame["citations"].items() {
            push_source(url, &Value::Null, &Value::Null, chunks);
        }
        let usage = frame["usage"].or(&frame["x_groq"]["usage"]).or(&choice["usage"]);
        push_usage(openai_usage(usage, USAGE_NAMES), chunks);

        if choice["error"].is_object() || choice["error"].filled().is_some() {
            chunks.push(Chunk::Error(Failure::from_stream(&choice["error"])));
        } else if let Some(reason) = choice["finish_reason"].filled() {
            self.end(chunks);
            chunks.push(finish(reason));
        }
    }

    fn whole<'a>(&mut self, body: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        self.frame(body, chunks);
        if body["choices"][0]["message"].is_object() {
            self.end(chunks);
            chunks.push(Chunk::End);
        }
    }

    fn end(&mut self, chunks: &mut Vec<Chunk<'_>>) {
        self.calls.finish(chunks);
        // A signature can follow the text, long after the reasoning part has closed.
        if !self.details.is_empty() {
            let details = mem::take(&mut self.details);
            chunks.push(Chunk::Opaque(object! { "reasoning_details": details }));
        }
    }

    fn may_end_unfinished(&self) -> bool {
        true
    }

    fn delta_fields(&self) -> &'static [&'static str] {
        &["content", "reasoning_content", "reasoning", "arguments"]
    }
}

impl ChatDecoder {
    pub fn new(tools: &[ToolSpec]) -> Self {
        Self { calls: Calls::new(tools), ..Self::default() }
    }

    fn read_message<'a>(
        &mut self,
        message: &'a Value,
        is_whole: bool,
        chunks: &mut Vec<Chunk<'a>>,
    ) {
        self.read_reasoning(message, chunks);

        self.add_text(&message["content"], chunks);
        for part in message["content"].items() {
            self.add_reasoning(&part["thinking"], "content", chunks);
            for thought in part["thinking"].items() {
                self.add_reasoning(&thought["text"], "content", chunks);
            }
            self.add_text(&part["text"], chunks);
        }
        self.add_text(&message["refusal"], chunks);

        for annotation in message["annotations"].items() {
            read_annotation(annotation["url_citation"].or(annotation), None, chunks);
        }
        for url in message["images"].items().iter().filter_map(|it| it["image_url"]["url"].filled())
        {
            let named = url.strip_prefix("data:").and_then(|rest| rest.split([';', ',']).next());
            let media_type = named.unwrap_or("image/*").into();
            chunks.push(Chunk::File { media_type, url: url.to_owned(), memo: Value::Null });
        }
        // Groq announces each of its own tools twice: before running it, and with the output.
        for tool in message["executed_tools"].items().iter().filter(|it| !it["output"].is_null()) {
            self.prose.close(chunks);
            read_executed_tool(tool, chunks);
        }

        let calls = message["tool_calls"].items();
        let legacy =
            Some(&message["function_call"]).filter(|it| it.is_object() && calls.is_empty());
        for call in calls.iter().chain(legacy) {
            let function = call["function"].or(call);
            let is_blank =
                [&call["id"], &function["name"], &function["arguments"], &call["extra_content"]]
                    .iter()
                    .all(|field| field.is_null() || *field == "");
            if !is_blank {
                self.prose.close(chunks);
                self.calls.read(call, is_whole, chunks);
            }
        }
    }

    /// Servers mirror one text in both plain fields. The details are sent back, not shown.
    fn read_reasoning<'a>(&mut self, message: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let details = message["reasoning_details"].items();
        let plain = ["reasoning_content", "reasoning"]
            .into_iter()
            .find(|field| message[field].filled().is_some());
        if let Some(field) = plain {
            let kept_in = if details.is_empty() { field } else { "reasoning_details" };
            self.add_reasoning(&message[field], kept_in, chunks);
        }
        for detail in details.iter().filter(|detail| detail.is_object()) {
            self.merge_detail(detail);
            // This keeps frames like this one from bypassing the decoder.
            chunks.push(Chunk::Delta(REASONING, "".into()));
        }
    }

    fn merge_detail(&mut self, detail: &Value) {
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"].as_u64() == detail["index"].as_u64()
                && last["data"].is_null()
                && last["signature"].filled().is_none()
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(detail.clone());
        };
        for (key, value) in detail.as_object().into_iter().flatten() {
            match (key.as_str(), last.get_mut(key)) {
                ("text" | "summary", Some(Value::String(text))) => text.push_str(value.text()),
                _ if value == "" => {}
                _ => last.put(key, value.clone()),
            }
        }
    }

    fn add_text<'a>(&mut self, text: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        if let Some(text) = text.filled() {
            self.prose.enter(TEXT, chunks);
            chunks.push(Chunk::Delta(TEXT, text.into()));
        }
    }

    fn add_reasoning<'a>(&mut self, text: &'a Value, field: &str, chunks: &mut Vec<Chunk<'a>>) {
        let Some(text) = text.filled() else { return };
        if self.prose.enter(REASONING, chunks) {
            chunks.push(Chunk::Memo(REASONING, "field", field.into()));
        }
        chunks.push(Chunk::Delta(REASONING, text.into()));
    }
}

fn read_executed_tool<'a>(tool: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let name = tool["type"].filled().unwrap_or("tool").into();
    chunks.push(Chunk::Call { index: EXECUTED.index, id: "".into(), name, by_provider: true });
    chunks.push(Chunk::Whole(EXECUTED, arguments(&tool["arguments"])));
    chunks.push(Chunk::Close(EXECUTED));
    let output = tool["output"].clone();
    chunks.push(Chunk::ProviderResult { id: "".into(), output, is_error: false });
    for result in tool["search_results"]["results"].items() {
        push_source(&result["url"], &result["title"], &Value::Null, chunks);
    }
}
