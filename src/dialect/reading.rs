//! What the decoders have in common.

use std::borrow::Cow;

use serde_json::Value;

use super::{Chunk, Citation, Extent, Slot};
use crate::cost::Cost;
use crate::error::{ErrorCode, Failure};
use crate::json::{ValueExt, stringify};
use crate::limits::MAX_OPEN_BLOCKS;
use crate::message::{FinishReason, Usage, sum};

/// One table serves all dialects: no word has two meanings, and gateways let foreign ones through.
pub fn finish(reason: &str) -> Chunk<'static> {
    Chunk::Finish(match reason.to_ascii_lowercase().as_str() {
        "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "end" | "complete"
        | "completed" | "done" | "finished" | "normal" => FinishReason::Stop,
        "tool_calls" | "tool_call" | "tool-calls" | "function_call" | "tool_use" => {
            FinishReason::ToolCalls
        }
        "length"
        | "model_length"
        | "max_tokens"
        | "max_output_tokens"
        | "max_completion_tokens"
        | "max_length"
        | "token_limit"
        | "error_limit"
        | "continuation"
        | "incomplete"
        | "context_length_exceeded"
        | "model_context_window_exceeded" => FinishReason::Length,
        "content_filter"
        | "content_filtered"
        | "guardrail_intervened"
        | "refusal"
        | "sensitive"
        | "content-filter"
        | "error_toxic"
        | "safety"
        | "language"
        | "model_armor"
        | "recitation"
        | "blocklist"
        | "prohibited_content"
        | "spii"
        | "image_safety"
        | "image_prohibited_content"
        | "image_recitation" => FinishReason::ContentFilter,
        "pause_turn" => FinishReason::Pause,
        "error"
        | "network_error"
        | "insufficient_system_resource"
        | "schema_enforcement_failed"
        | "unexpected_tool_call"
        | "malformed_function_call"
        | "malformed_response"
        | "malformed_model_output"
        | "malformed_tool_use" => return failed(reason, true),
        "missing_thought_signature" | "too_many_tool_calls" => return failed(reason, false),
        // Only a reason that is known to be the model's own end shows that a reply is whole.
        _ => return Chunk::Cut,
    })
}

pub fn failed(reason: &str, retryable: bool) -> Chunk<'static> {
    let message = format!("The provider ended the reply with \"{reason}\".");
    Chunk::Error(Failure { retryable, ..Failure::fatal(ErrorCode::ProviderError, message) })
}

/// Whether a decoder may track one more block. If not, the reply fails.
pub fn has_room(open: usize, chunks: &mut Vec<Chunk<'_>>) -> bool {
    if open >= MAX_OPEN_BLOCKS {
        chunks.push(Chunk::Error(Failure::limit("A reply", MAX_OPEN_BLOCKS, "open blocks")));
    }
    open < MAX_OPEN_BLOCKS
}

pub fn push_delta<'a>(slot: Slot, text: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    if let Some(text) = text.filled() {
        chunks.push(Chunk::Delta(slot, text.into()));
    }
}

pub fn push_usage(usage: Usage, chunks: &mut Vec<Chunk<'_>>) {
    if usage != Usage::default() {
        chunks.push(Chunk::Usage(usage));
    }
}

/// Returns the name by which a citation refers to the source.
pub fn push_source<'a>(
    url: &'a Value,
    title: &'a Value,
    filename: &'a Value,
    chunks: &mut Vec<Chunk<'a>>,
) -> &'a str {
    let url = url.filled();
    let title = title.filled();
    let filename = filename.filled();
    let Some(name) = url.or(filename).or(title) else { return "" };
    chunks.push(Chunk::Source { url, title, filename });
    name
}

#[inline(never)]
pub fn push_citation(
    source: &str,
    within: Option<Slot>,
    extent: Extent,
    chunks: &mut Vec<Chunk<'_>>,
) {
    if !source.is_empty() {
        chunks.push(Chunk::Citation(Citation { source: source.to_owned(), within, extent }));
    }
}

/// An annotation in either of OpenAI's dialects. One for a file has only an `index`.
pub fn read_annotation<'a>(
    annotation: &'a Value,
    within: Option<Slot>,
    chunks: &mut Vec<Chunk<'a>>,
) {
    let source =
        push_source(&annotation["url"], &annotation["title"], &annotation["filename"], chunks);
    let at = |field: &str| offset_of(annotation[field].or(&annotation["index"]));
    push_citation(source, within, Extent::CodePoints(at("start_index"), at("end_index")), chunks);
}

/// Absent means 0. The cap leaves room to add two, on any target.
pub fn offset_of(value: &Value) -> usize {
    value.as_u64().unwrap_or(0).min(1 << 30) as usize
}

pub fn file<'a>(media_type: Cow<'a, str>, base64: &str, memo: Value) -> Chunk<'a> {
    Chunk::File { url: format!("data:{media_type};base64,{base64}"), media_type, memo }
}

/// Arguments as JSON text, whether they came as that or as an object.
pub fn arguments(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null | Value::String(_) => value.text().into(),
        _ => stringify(value).into(),
    }
}

pub fn index_of(value: &Value) -> u32 {
    value.as_u64().unwrap_or(0) as u32
}

/// Usage in either of OpenAI's dialects, which differ only in these four names.
pub fn openai_usage(usage: &Value, [input, output, of_input, of_output]: [&str; 4]) -> Usage {
    let input_tokens = usage[input].as_u64();
    let mut output_tokens = usage[output].as_u64();
    let reasoning_tokens =
        usage[of_output]["reasoning_tokens"].or(&usage["reasoning_tokens"]).as_u64();
    // xAI counts reasoning beside the output, which only the total gives away.
    let with_reasoning = sum(output_tokens, reasoning_tokens);
    if usage["total_tokens"].as_u64() == sum(input_tokens, with_reasoning) {
        output_tokens = with_reasoning;
    }
    let cached = usage[of_input]["cached_tokens"]
        .or(&usage["prompt_cache_hit_tokens"])
        .or(&usage["cached_tokens"])
        .or(&usage["num_cached_tokens"]);
    let written = usage[of_input]["cache_write_tokens"].or(&usage["cache_creation_input_tokens"]);
    Usage {
        input_tokens,
        output_tokens,
        cache_read_tokens: cached.as_u64(),
        cache_write_tokens: written.as_u64(),
        reasoning_tokens,
        cost: reported_cost(usage),
        estimated: None,
    }
}

/// What a gateway says that it charged. With the app's own key, OpenRouter's `cost` is only its fee.
pub fn reported_cost(usage: &Value) -> Option<Cost> {
    let cost = Cost::from_json(usage["cost"]["total_cost"].or(&usage["cost"]));
    match usage["is_byok"] == true {
        true => Cost::sum(cost, Cost::from_json(&usage["cost_details"]["upstream_inference_cost"])),
        false => cost,
    }
}

/// For providers whose input count leaves out what the cache read and wrote.
// Inlined, so that it is in the parts of its dialects and not in the primary module.
#[inline(always)]
pub fn with_cached_input(usage: Usage) -> Usage {
    let cached = sum(usage.cache_read_tokens, usage.cache_write_tokens);
    Usage { input_tokens: sum(usage.input_tokens, cached), ..usage }
}

/// The one run of text or reasoning that is open, for dialects that do not mark their ends.
#[derive(Default)]
pub struct Prose(Option<Slot>);

impl Prose {
    pub fn is_in(&self, slot: Slot) -> bool {
        self.0 == Some(slot)
    }

    /// Returns whether this begins a new part.
    pub fn enter(&mut self, slot: Slot, chunks: &mut Vec<Chunk<'_>>) -> bool {
        let is_new = !self.is_in(slot);
        if is_new {
            self.close(chunks);
            self.0 = Some(slot);
        }
        is_new
    }

    pub fn close(&mut self, chunks: &mut Vec<Chunk<'_>>) {
        if let Some(slot) = self.0.take() {
            chunks.push(Chunk::Close(slot));
        }
    }
}
