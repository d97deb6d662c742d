//! Reads the parts that an AI SDK model streams, or the result of `doGenerate`.

use serde_json::Value;

use super::{OPTIONS, PROVIDER};
use crate::dialect::reading::{
    arguments, failed, file, finish, has_room, offset_of, push_citation, push_delta, push_source,
    push_usage, reported_cost,
};
use crate::dialect::{Chunk, Decoder, Extent, Slot, SlotKind};
use crate::error::{ErrorCode, Failure};
use crate::json::{self, ValueExt};
use crate::message::{FinishReason, Usage};

pub struct AiSdkDecoder {
    provider: String,
    open: Vec<Block>,
    opened: u32,
}

struct Block {
    id: String,
    slot: Slot,
    /// The last that any part of the block has brought.
    metadata: Value,
    has_text: bool,
    /// A call whose input streams as plain text, and becomes JSON only when it is whole.
    is_plain: bool,
    /// Anthropic's summary of the conversation, which comes as text but is no part of the answer.
    summary: Option<String>,
}

impl Decoder for AiSdkDecoder {
    fn frame<'a>(&mut self, part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        match part["type"].text() {
            "text-start" | "text-delta" => self.write(SlotKind::Text, part, chunks),
            "reasoning-start" | "reasoning-delta" => self.write(SlotKind::Reasoning, part, chunks),
            "text-end" => self.end_prose(SlotKind::Text, part, chunks),
            "reasoning-end" => self.end_prose(SlotKind::Reasoning, part, chunks),
            "tool-input-start" => self.start_call(&part["id"], part, chunks),
            "tool-input-delta" | "tool-input-end" => self.write_input(part, chunks),
            "stream-start" => read_warnings(&part["warnings"], chunks),
            "finish" => self.read_finish(part, chunks),
            "error" => chunks.push(Chunk::Error(failure(&part["error"]))),
            _ => self.read_content(part, chunks),
        }
    }

    fn whole<'a>(&mut self, result: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        if !result["content"].is_array() {
            return;
        }
        read_warnings(&result["warnings"], chunks);
        for part in result["content"].items() {
            match part["type"].text() {
                "text" => self.end_prose(SlotKind::Text, part, chunks),
                "reasoning" => self.end_prose(SlotKind::Reasoning, part, chunks),
                _ => self.read_content(part, chunks),
            }
        }
        self.read_finish(result, chunks);
    }

    fn delta_fields(&self) -> &'static [&'static str] {
        &["delta"]
    }
}

impl AiSdkDecoder {
    pub fn new(provider: &str) -> Self {
        Self { provider: provider.to_owned(), open: Vec::new(), opened: 0 }
    }

    /// The parts that are the same in a stream and in a whole result.
    fn read_content<'a>(&mut self, part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let kind = part["type"].text();
        match kind {
            "tool-call" => self.end_call(part, chunks),
            "tool-result" if part["preliminary"] != true => self.read_result(part, chunks),
            "source" => drop(read_source(part, chunks)),
            "file" => chunks.push(self.read_file(part)),
            "custom" | "reasoning-file" => {
                let kept = object! {
                    "type": kind,
                    "kind": part["kind"].clone(),
                    "mediaType": part["mediaType"].clone(),
                    "data": part["data"].clone(),
                };
                chunks.push(self.opaque(kept, part));
            }
            "tool-approval-request" => {
                let message = "The provider asks for approval of a tool that it runs itself. \
                    Turn that tool's approvals off, or run it as one of the app's tools.";
                chunks.push(Chunk::Error(Failure::fatal(ErrorCode::Unsupported, message)));
            }
            _ => {}
        }
    }

    fn find(&self, kind: SlotKind, id: &Value) -> Option<usize> {
        self.open.iter().position(|block| block.slot.kind == kind && block.id == id.text())
    }

    /// The place of the block that `part` belongs to, which is opened if need be.
    fn enter(
        &mut self,
        kind: SlotKind,
        id: &Value,
        part: &Value,
        chunks: &mut Vec<Chunk<'_>>,
    ) -> Option<usize> {
        let place = self.find(kind, id).unwrap_or(self.open.len());
        if place == self.open.len() {
            has_room(place, chunks).then_some(())?;
            self.opened += 1;
            self.open.push(Block {
                id: id.text().to_owned(),
                slot: Slot { kind, index: self.opened },
                metadata: Value::Null,
                has_text: false,
                is_plain: part["inputEncoding"] == "text",
                summary: (part["providerMetadata"]["anthropic"]["type"] == "compaction")
                    .then(String::new),
            });
        }
        if part["providerMetadata"].is_object() {
            self.open[place].metadata = part["providerMetadata"].clone();
        }
        Some(place)
    }

    fn write<'a>(&mut self, kind: SlotKind, part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let Some(place) = self.enter(kind, &part["id"], part, chunks) else { return };
        let (block, text) = (&mut self.open[place], part["delta"].or(&part["text"]));
        if let Some(summary) = &mut block.summary {
            summary.push_str(text.text());
        } else if !block.is_plain {
            block.has_text |= text.filled().is_some();
            push_delta(block.slot, text, chunks);
        }
    }

    fn write_input<'a>(&mut self, part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        if self.find(SlotKind::Call, &part["id"]).is_some() {
            self.write(SlotKind::Call, part, chunks);
        }
    }

    fn end_prose<'a>(&mut self, kind: SlotKind, part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        self.write(kind, part, chunks);
        let Some(place) = self.find(kind, &part["id"]) else { return };
        for citation in part["citations"].items() {
            let (start, end) = (&citation["startIndex"], &citation["endIndex"]);
            let extent = match end {
                Value::Null => Extent::All,
                _ => Extent::CodePoints(offset_of(start), offset_of(end)),
            };
            let source = read_source(&citation["source"], chunks);
            push_citation(source, Some(self.open[place].slot), extent, chunks);
        }
        self.close(place, chunks);
    }

    fn close(&mut self, place: usize, chunks: &mut Vec<Chunk<'_>>) {
        let Block { slot, metadata, has_text, summary, .. } = self.open.remove(place);
        if let Some(summary) = summary.filter(|summary| !summary.is_empty()) {
            let kept = object! { "type": "text", "text": summary };
            return chunks.push(self.opaque(kept, &object! { "providerMetadata": metadata }));
        }
        let has_metadata = metadata.is_object();
        let keeps_memo = match slot.kind {
            SlotKind::Text => has_text && has_metadata,
            // Some models want their reasoning back unsigned, and some sign it without showing it.
            SlotKind::Reasoning => has_text || has_metadata,
            SlotKind::Call => true,
        };
        if keeps_memo {
            chunks.push(Chunk::Memo(slot, PROVIDER, self.provider.as_str().into()));
            chunks.push(Chunk::Memo(slot, OPTIONS, metadata));
        }
        chunks.push(Chunk::Close(slot));
    }

    fn start_call<'a>(&mut self, id: &'a Value, part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let is_new = self.find(SlotKind::Call, id).is_none();
        let Some(place) = self.enter(SlotKind::Call, id, part, chunks) else { return };
        if !is_new {
            return;
        }
        let (slot, name) = (self.open[place].slot, &part["toolName"]);
        let by_provider = part["providerExecuted"] == true;
        chunks.push(Chunk::Call {
            index: slot.index,
            id: id.text().into(),
            name: name.text().into(),
            by_provider,
        });
        if by_provider {
            chunks.push(Chunk::Memo(slot, "toolCallId", id.clone()));
            chunks.push(Chunk::Memo(slot, "toolName", name.clone()));
        }
    }

    fn end_call<'a>(&mut self, part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        self.start_call(&part["toolCallId"], part, chunks);
        let Some(place) = self.find(SlotKind::Call, &part["toolCallId"]) else { return };
        let (block, input) = (&self.open[place], arguments(&part["input"]));
        // A history gives a call only an object as its input.
        if block.is_plain {
            chunks.push(Chunk::Memo(block.slot, "input", json::parse(&input).unwrap_or_default()));
        }
        chunks.push(Chunk::Whole(block.slot, input));
        self.close(place, chunks);
    }

    fn read_result<'a>(&self, part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let (id, is_error) = (part["toolCallId"].text(), part["isError"] == true);
        let mut shown = part["result"].clone();
        // The opaque copy keeps these, which are large and of no use to a reader.
        for page in shown.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            page.shift_remove("encryptedContent");
        }
        chunks.push(Chunk::ProviderResult { id: id.into(), output: shown, is_error });
        let kind = match &part["result"] {
            _ if is_error => "error-json",
            Value::String(_) => "text",
            _ => "json",
        };
        let kept = object! {
            "type": "tool-result",
            "toolCallId": id,
            "toolName": part["toolName"].text(),
            "output": object! { "type": kind, "value": part["result"].clone() },
        };
        chunks.push(self.opaque(kept, part));
    }

    fn read_file<'a>(&self, part: &'a Value) -> Chunk<'a> {
        let (media_type, data) = (part["mediaType"].text().into(), &part["data"]);
        match data["url"].filled() {
            Some(url) => Chunk::File { media_type, url: url.to_owned(), memo: self.memo(part) },
            None => file(media_type, data["data"].or(data).text(), self.memo(part)),
        }
    }

    fn memo(&self, part: &Value) -> Value {
        let mut memo = object! {};
        memo.put(PROVIDER, self.provider.as_str().into());
        memo.put(OPTIONS, part["providerMetadata"].clone());
        memo
    }

    /// `kept` is what goes back in the prompt for `part`.
    fn opaque(&self, kept: Value, part: &Value) -> Chunk<'static> {
        let mut memo = self.memo(part);
        memo.put("part", kept);
        Chunk::Opaque(memo)
    }

    fn read_finish(&mut self, part: &Value, chunks: &mut Vec<Chunk<'_>>) {
        let (input, output) = (&part["usage"]["inputTokens"], &part["usage"]["outputTokens"]);
        let metadata = &part["providerMetadata"];
        let usage = Usage {
            input_tokens: input["total"].as_u64(),
            output_tokens: output["total"].as_u64(),
            cache_read_tokens: input["cacheRead"].as_u64(),
            cache_write_tokens: input["cacheWrite"].as_u64(),
            reasoning_tokens: output["reasoning"].as_u64(),
            cost: reported_cost(&part["usage"]["raw"])
                .or_else(|| reported_cost(&metadata["openrouter"]["usage"])),
            estimated: None,
        };
        push_usage(usage, chunks);
        while !self.open.is_empty() {
            self.close(0, chunks);
        }
        if let Some(container) = metadata["anthropic"]["container"]["id"].filled() {
            let mut memo = self.memo(&Value::Null);
            memo.put("container", container.into());
            chunks.push(Chunk::Opaque(memo));
        }
        chunks.push(ending(&part["finishReason"], usage.output_tokens.is_some()));
        chunks.push(Chunk::End);
    }
}

/// The provider's own word says more than the unified one, which has no pause, for one.
fn ending(reason: &Value, has_usage: bool) -> Chunk<'static> {
    let raw = reason["raw"].text();
    match (reason["unified"].text(), finish(raw)) {
        ("interrupted", _) => Chunk::Error(Failure::truncated()),
        // Older packages have no word for a stream that was cut, and give their initial reason.
        ("other", _) if raw.is_empty() && !has_usage => Chunk::Error(Failure::truncated()),
        (_, known @ (Chunk::Error(_) | Chunk::Finish(FinishReason::Pause))) | ("other", known) => {
            known
        }
        ("error", _) => failed(if raw.is_empty() { "error" } else { raw }, true),
        ("tool-calls", _) => Chunk::Finish(FinishReason::ToolCalls),
        (unified, _) => finish(unified),
    }
}

/// Returns the name by which a citation refers to the source.
fn read_source<'a>(source: &'a Value, chunks: &mut Vec<Chunk<'a>>) -> &'a str {
    push_source(&source["url"], &source["title"], &source["filename"], chunks)
}

fn read_warnings(warnings: &Value, chunks: &mut Vec<Chunk<'_>>) {
    for warning in warnings.items() {
        let subject = warning["feature"].or(&warning["setting"]).text();
        let details = warning["details"].or(&warning["message"]).text();
        let text = match warning["type"].text() {
            "unsupported" => format!("`{subject}` is not supported. {details}"),
            "compatibility" => format!("`{subject}` is used in a compatibility mode. {details}"),
            "deprecated" => format!("`{subject}` is deprecated. {details}"),
            _ if details.is_empty() => warning.to_text(),
            _ => details.to_owned(),
        };
        chunks.push(Chunk::Warning(text.trim_end().to_owned()));
    }
}

/// For an error with no response behind it. The shim plays any other as that response.
fn failure(error: &Value) -> Failure {
    let mut failure = Failure::from_stream(error);
    let (code, retryable) = match error["name"].text() {
        "AI_LoadAPIKeyError" => (ErrorCode::Unauthorized, false),
        "AI_LoadSettingError" | "AI_InvalidArgumentError" => (ErrorCode::InvalidOptions, false),
        "AI_InvalidPromptError" => (ErrorCode::BadRequest, false),
        "AI_UnsupportedFunctionalityError" => (ErrorCode::Unsupported, false),
        "AI_NoSuchModelError" => (ErrorCode::NotFound, false),
        "AI_JSONParseError"
        | "AI_TypeValidationError"
        | "AI_InvalidResponseDataError"
        | "AI_EmptyResponseBodyError" => (ErrorCode::InvalidResponse, true),
        _ if matches!(failure.code, ErrorCode::QuotaExceeded | ErrorCode::ContextOverflow) => {
            return failure;
        }
        _ => (failure.code, error["isRetryable"].as_bool().unwrap_or(failure.retryable)),
    };
    failure.code = code;
    failure.retryable = retryable;
    failure
}
