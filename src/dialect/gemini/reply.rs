//! Reads a Gemini reply, streamed or whole.

use serde_json::Value;

use super::grounding::Grounding;
use super::partial_args::PartialArgs;
use crate::dialect::reading::{Prose, arguments, file, finish, push_usage};
use crate::dialect::{Chunk, Decoder, Slot};
use crate::error::{ErrorCode, Failure};
use crate::json::ValueExt;
use crate::message::{FinishReason, Usage, sum};

const CALL: Slot = Slot::call(0);
const PROVIDER_CALL: Slot = Slot::call(1);
const SIGNATURE: &str = "thoughtSignature";

#[derive(Default)]
pub struct GeminiDecoder {
    prose: Prose,
    /// The open run of text or reasoning has its signature.
    is_signed: bool,
    /// The arguments of a call that is still coming.
    partial: Option<PartialArgs>,
    grounding: Grounding,
}

impl Decoder for GeminiDecoder {
    fn frame<'a>(&mut self, frame: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let candidate = &frame["candidates"][0];
        for part in candidate["content"]["parts"].items() {
            self.read_part(part, chunks);
        }
        self.grounding.read(candidate, chunks);
        push_usage(read_usage(&frame["usageMetadata"]), chunks);

        let reason = candidate["finishReason"].filled();
        if let Some(reason) = reason.filter(|reason| !reason.ends_with("UNSPECIFIED")) {
            // The empty call that should close a streamed one may never come.
            if reason == "STOP" && self.partial.as_ref().is_some_and(|it| !it.is_mid_string()) {
                self.close_call(chunks);
            }
            chunks.push(finish(reason));
        } else if frame["promptFeedback"]["blockReason"].filled().is_some() {
            chunks.push(Chunk::Finish(FinishReason::ContentFilter));
        }
    }

    fn whole<'a>(&mut self, body: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        self.frame(body, chunks);
        if body["candidates"][0].is_object() {
            chunks.push(Chunk::End);
        }
    }

    fn delta_fields(&self) -> &'static [&'static str] {
        &["text"]
    }
}

impl GeminiDecoder {
    fn read_part<'a>(&mut self, part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let signature = part[SIGNATURE].filled();
        if part["functionCall"].is_object() {
            self.prose.close(chunks);
            self.read_call(&part["functionCall"], signature, chunks);
        } else if let Some(data) = part["inlineData"]["data"].filled() {
            // The drafts that an image model makes while thinking are not its answer.
            if part["thought"] != true {
                self.prose.close(chunks);
                let media_type = part["inlineData"]["mimeType"].text().into();
                let memo = signature.map(|it| object! { "thoughtSignature": it }).into();
                chunks.push(file(media_type, data, memo));
            }
        } else if part["executableCode"].or(&part["toolCall"]).is_object() {
            self.prose.close(chunks);
            read_provider_call(part, chunks);
        } else if part["codeExecutionResult"].or(&part["toolResponse"]).is_object() {
            self.prose.close(chunks);
            read_provider_result(part, chunks);
        } else {
            self.read_prose(part, signature, chunks);
        }
    }

    fn read_prose<'a>(
        &mut self,
        part: &'a Value,
        signature: Option<&str>,
        chunks: &mut Vec<Chunk<'a>>,
    ) {
        let slot = if part["thought"] == true { Slot::reasoning(0) } else { Slot::text(0) };
        // A part has room for one signature.
        if signature.is_some() && self.is_signed {
            self.prose.close(chunks);
        }
        if let Some(text) = part["text"].filled() {
            self.is_signed &= !self.prose.enter(slot, chunks);
            chunks.push(Chunk::Delta(slot, text.into()));
        }
        let Some(signature) = signature else { return };
        if self.prose.is_in(slot) {
            self.is_signed = true;
            chunks.push(Chunk::Memo(slot, SIGNATURE, signature.into()));
        } else {
            self.prose.close(chunks);
            let mut part = part.clone();
            part.put("text", "".into());
            chunks.push(Chunk::Opaque(object! { "part": part }));
        }
    }

    fn read_call<'a>(
        &mut self,
        call: &'a Value,
        signature: Option<&str>,
        chunks: &mut Vec<Chunk<'a>>,
    ) {
        let continues = call["willContinue"] == true;
        let name = call["name"].filled();
        if let Some(name) = name {
            self.close_call(chunks);
            let id = call["id"].text();
            chunks.push(Chunk::Call {
                index: CALL.index,
                id: id.into(),
                name: name.into(),
                by_provider: false,
            });
            // Only an id that Gemini gave goes back to it.
            if !id.is_empty() {
                chunks.push(Chunk::Memo(CALL, "id", id.into()));
            }
        } else if self.partial.is_none() {
            return;
        }
        chunks.extend(signature.map(|signature| Chunk::Memo(CALL, SIGNATURE, signature.into())));

        let pieces = call["partialArgs"].items();
        let whole = arguments(&call["args"]);
        let is_placeholder = whole == "{}" && (continues || name.is_none() || !pieces.is_empty());
        if !whole.is_empty() && !is_placeholder {
            self.partial = None;
            return chunks.extend([Chunk::Whole(CALL, whole), Chunk::Close(CALL)]);
        }
        let partial = self.partial.get_or_insert_with(|| {
            chunks.push(Chunk::Delta(CALL, PartialArgs::OPENING.into()));
            PartialArgs::new()
        });
        for piece in pieces {
            let Some(text) = partial.add(piece) else {
                let message = "The arguments of a call came at a path that cannot be followed.";
                self.partial = None;
                return chunks
                    .push(Chunk::Error(Failure::transient(ErrorCode::InvalidResponse, message)));
            };
            chunks.push(Chunk::Delta(CALL, text.into()));
        }
        if !continues && !partial.is_mid_string() {
            self.close_call(chunks);
        }
    }

    fn close_call(&mut self, chunks: &mut Vec<Chunk<'_>>) {
        if let Some(partial) = self.partial.take() {
            chunks.extend([Chunk::Whole(CALL, partial.finish().into()), Chunk::Close(CALL)]);
        }
    }
}

fn read_provider_call<'a>(part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let call = part["executableCode"].or(&part["toolCall"]);
    let name = call["toolType"].filled().unwrap_or("code_execution").to_ascii_lowercase().into();
    let id = call["id"].text().into();
    chunks.extend([
        Chunk::Call { index: PROVIDER_CALL.index, id, name, by_provider: true },
        Chunk::Whole(PROVIDER_CALL, arguments(part["executableCode"].or(&call["args"]))),
        Chunk::Memo(PROVIDER_CALL, "part", part.clone()),
        Chunk::Close(PROVIDER_CALL),
    ]);
}

fn read_provider_result<'a>(part: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let result = part["codeExecutionResult"].or(&part["toolResponse"]);
    chunks.push(Chunk::ProviderResult {
        id: result["id"].text().into(),
        output: part["codeExecutionResult"].or(&result["response"]).clone(),
        is_error: result["outcome"].filled().is_some_and(|outcome| outcome != "OUTCOME_OK"),
    });
    chunks.push(Chunk::Opaque(object! { "part": part.clone() }));
}

fn read_usage(usage: &Value) -> Usage {
    let count = |name: &str| usage[name].as_u64();
    Usage {
        input_tokens: sum(count("promptTokenCount"), count("toolUsePromptTokenCount")),
        output_tokens: sum(count("candidatesTokenCount"), count("thoughtsTokenCount")),
        cache_read_tokens: count("cachedContentTokenCount"),
        cache_write_tokens: None,
        reasoning_tokens: count("thoughtsTokenCount"),
        ..Usage::default()
    }
}
