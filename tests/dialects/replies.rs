//! Replies of kinds that were never recorded: whole bodies, failures, files, odd orders.

use serde_json::{Value, json};

use super::chat_calls::{delta, ending};
use crate::wire::{DIALECTS, Playback, decode, encode};

fn read(dialect: &str, frames: Value) -> Playback {
    decode(dialect, &encode::stream(dialect, frames.as_array().unwrap()))
}

pub fn gemini(parts: Value, reason: Option<&str>) -> Value {
    json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": reason }] })
}

/// Signed reasoning, text and a call, as a reply that was not streamed. Its signature is `SEAL`.
pub fn whole_reply(dialect: &str) -> Value {
    let (input, arguments) = (json!({ "at": "sky" }), r#"{"at":"sky"}"#);
    match dialect {
        "openai-chat" => json!({
            "choices": [{ "finish_reason": "tool_calls", "delta": { "content": "" }, "message": {
                "content": "Well.", "reasoning": "Hm ",
                "reasoning_details": [{ "type": "reasoning.text", "text": "Hm ",
                    "signature": "SEAL" }],
                "tool_calls": [{ "id": "functions.look:0",
                    "function": { "name": "look", "arguments": arguments } }],
            } }],
            "usage": { "prompt_tokens": 7, "completion_tokens": 3 },
        }),
        "openai-responses" => json!({
            "status": "completed", "error": null,
            "output": [
                { "type": "reasoning", "id": "rs", "encrypted_content": "SEAL",
                  "summary": [{ "type": "summary_text", "text": "Hm " }] },
                { "type": "message", "id": "msg", "phase": "commentary",
                  "content": [{ "type": "output_text", "text": "Well." }] },
                { "type": "function_call", "id": "fc", "call_id": "a".repeat(60), "name": "look",
                    "arguments": arguments },
            ],
            "usage": { "input_tokens": 7, "output_tokens": 3 },
        }),
        "anthropic" => json!({
            "stop_reason": "tool_use",
            "content": [
                { "type": "thinking", "thinking": "Hm ", "signature": "SEAL" },
                { "type": "text", "text": "Well." },
                { "type": "tool_use", "id": "toolu", "name": "look", "input": input },
            ],
            "usage": { "input_tokens": 4, "cache_read_input_tokens": 2,
                "cache_creation_input_tokens": 1, "output_tokens": 3 },
        }),
        "gemini" => {
            let call = json!({ "functionCall": { "name": "look", "args": input },
                "thoughtSignature": "SEAL" });
            let mut reply = gemini(
                json!([{ "text": "Hm ", "thought": true }, { "text": "Well." }, call]),
                Some("STOP"),
            );
            reply["usageMetadata"] = json!({ "promptTokenCount": 7, "candidatesTokenCount": 2,
                "thoughtsTokenCount": 1 });
            reply
        }
        _ => json!({
            "stopReason": "tool_use",
            "output": { "message": { "content": [
                { "reasoningContent": { "reasoningText": { "text": "Hm ", "signature": "SEAL" } } },
                { "text": "Well." },
                { "toolUse": { "toolUseId": "use", "name": "look", "input": input } },
            ] } },
            "usage": { "inputTokens": 5, "cacheReadInputTokens": 2, "outputTokens": 3 },
        }),
    }
}

#[test]
fn whole_replies_read_alike_in_every_dialect() {
    for dialect in DIALECTS {
        let playback = decode(dialect, whole_reply(dialect).to_string().as_bytes());
        let (step, usage) = (playback.step(), &playback.step()["usage"]);
        assert_eq!(
            json!([
                step["reasoning"],
                step["finishReason"],
                usage["inputTokens"],
                usage["outputTokens"]
            ]),
            json!(["Hm ", "tool-calls", 7, 3]),
            "{dialect}",
        );
        assert_eq!(playback.each("text.delta", "text"), json!(["Well."]));
        assert_eq!(playback.calls(), json!([["look", { "at": "sky" }]]));
    }
}

#[test]
fn json_that_is_no_reply_fails() {
    for dialect in DIALECTS {
        assert_eq!(
            decode(dialect, br#"{"ok":true}"#).error()["code"],
            "invalid_response",
            "{dialect}"
        );
    }
}

#[test]
fn each_way_of_ending_is_told_apart() {
    let anthropic = |reason| json!({ "type": "message_delta", "delta": { "stop_reason": reason } });
    let bedrock = |reason| json!({ "messageStop": { "stopReason": reason } });
    let filtered = json!({ "incomplete_details": { "reason": "content_filter" } });
    for (dialect, frame, expected) in [
        ("openai-chat", ending("model_length"), "length"),
        ("openai-chat", ending("content_filter"), "content-filter"),
        ("openai-chat", ending("brand_new"), "other"),
        ("openai-chat", ending("insufficient_system_resource"), "error"),
        (
            "openai-chat",
            json!({ "choices": [{ "error": { "message": "Gone" }, "finish_reason": "stop" }] }),
            "error",
        ),
        (
            "openai-responses",
            json!({ "type": "response.incomplete", "response": filtered }),
            "content-filter",
        ),
        ("openai-responses", json!({ "type": "response.failed", "response": {} }), "error"),
        (
            "openai-responses",
            json!({ "type": "response.completed", "response": { "status": "failed" } }),
            "error",
        ),
        ("anthropic", anthropic("refusal"), "content-filter"),
        ("anthropic", anthropic("model_context_window_exceeded"), "length"),
        ("anthropic", anthropic("schema_enforcement_failed"), "error"),
        ("gemini", json!({ "promptFeedback": { "blockReason": "OTHER" } }), "content-filter"),
        ("gemini", gemini(json!([]), Some("MALFORMED_FUNCTION_CALL")), "error"),
        ("gemini", gemini(json!([{ "text": "Cut" }]), None), "error"),
        ("gemini", json!({ "error": { "code": 503, "message": "Busy" } }), "error"),
        ("bedrock", bedrock("guardrail_intervened"), "content-filter"),
        ("bedrock", bedrock("malformed_tool_use"), "error"),
        ("bedrock", json!({ "metadata": { "usage": { "inputTokens": 1 } } }), "error"),
    ] {
        let playback = read(dialect, json!([frame]));
        assert_eq!(playback.step()["finishReason"], expected, "{frame}");
        assert_eq!(playback.error().is_object(), expected == "error", "{frame}");
    }
}

#[test]
fn a_failed_finish_names_its_reason_and_runs_no_call() {
    let mut reply = whole_reply("anthropic");
    reply["stop_reason"] = "schema_enforcement_failed".into();
    let playback = decode("anthropic", reply.to_string().as_bytes());
    assert!(playback.error()["message"].to_string().contains("schema_enforcement_failed"));
    assert!(playback.all("tool.start").is_empty());
}

#[test]
fn a_bedrock_exception_is_an_error() {
    let headers = [(":message-type", "exception"), (":exception-type", "throttlingException")];
    let headers = headers.map(|(name, value)| encode::header(name, value)).concat();
    let playback = decode("bedrock", &encode::binary_frame(&headers, br#"{"message":"Slow"}"#));
    assert_eq!(
        playback.error(),
        &json!({ "code": "rate_limited", "message": "Slow", "retryable": true })
    );
}

#[test]
fn chat_closes_each_part_when_the_next_begins() {
    let playback = read(
        "openai-chat",
        json!([
            delta(json!({ "reasoning": "a" })),
            delta(json!({ "content": "b", "tool_calls": [{ "function": {} }] })),
            delta(json!({ "tool_calls": [{ "function": { "name": "look" } }] })),
            "[DONE]",
        ]),
    );
    let kinds: Vec<_> = playback.events[2..7].iter().map(|event| &event["type"]).collect();
    assert_eq!(
        kinds,
        ["reasoning.delta", "reasoning.done", "text.delta", "text.done", "tool.input.start"]
    );
}

#[test]
fn generated_images_become_files() {
    let image = json!({ "type": "image_generation_call", "id": "ig", "result": "QUJDRA==" });
    let piece = |bytes| {
        let image = json!({ "source": { "bytes": bytes } });
        json!({ "contentBlockDelta": { "delta": { "image": image } } })
    };
    for (dialect, frames) in [
        (
            "openai-chat",
            json!([delta(
                json!({ "images": [{ "image_url": { "url": "data:image/png;base64,QUJDRA==" } }] })
            )]),
        ),
        ("openai-responses", json!([{ "type": "response.output_item.done", "item": image }])),
        (
            "gemini",
            json!([gemini(
                json!([{ "inlineData": { "mimeType": "image/png", "data": "QUJDRA==" } }]),
                None
            )]),
        ),
        (
            "bedrock",
            json!([piece("QQ=="), piece("Qg=="), piece("Q0Q="), { "contentBlockStop": {} }]),
        ),
    ] {
        let urls = read(dialect, frames).each("file", "url");
        assert_eq!(urls, json!(["data:image/png;base64,QUJDRA=="]), "{dialect}");
    }
}

#[test]
fn citations_become_sources_once_each() {
    let page = json!({ "url": "https://a.test", "uri": "https://a.test", "title": "A" });
    let grounding = json!({ "groundingChunks": [{ "web": page }] });
    let located = json!({ "title": "A", "location": { "web": page } });
    let frames = [
        delta(json!({ "annotations": [{ "url_citation": page }] })),
        json!({ "type": "response.output_text.annotation.added", "annotation": page }),
        json!({ "type": "content_block_start",
            "content_block": { "type": "text", "citations": [page] } }),
        json!({ "candidates": [{ "groundingMetadata": grounding }] }),
        json!({ "contentBlockDelta": { "delta": { "citation": located } } }),
    ];
    for (dialect, frame) in DIALECTS.into_iter().zip(frames) {
        let playback = read(dialect, json!([frame, frame]));
        assert_eq!(playback.each("source", "url"), json!(["https://a.test"]), "{dialect}");
        assert_eq!(playback.each("source", "title"), json!(["A"]));
    }
}

#[test]
fn responses_takes_from_the_last_event_what_never_streamed() {
    let playback = read(
        "openai-responses",
        json!([
            { "type": "response.reasoning_summary_text.delta", "item_id": "x", "output_index": 0,
                "delta": "Hm " },
            { "type": "response.output_text.delta", "item_id": "y", "output_index": 1,
                "delta": "We" },
            { "type": "response.completed", "response": whole_reply("openai-responses") },
        ]),
    );
    assert_eq!(playback.each("reasoning.delta", "text"), json!(["Hm "]));
    assert_eq!(playback.each("text.delta", "text"), json!(["We", "ll."]));
    assert_eq!(playback.calls(), json!([["look", { "at": "sky" }]]));
}

#[test]
fn responses_calls_that_share_an_index_are_kept_apart() {
    let added = |id| {
        json!({ "type": "response.output_item.added", "output_index": 0,
        "item": { "type": "function_call", "id": id, "call_id": id, "name": id } })
    };
    let piece = |id, text| {
        json!({ "type": "response.function_call_arguments.delta",
        "output_index": 0, "item_id": id, "delta": text })
    };
    let playback = read(
        "openai-responses",
        json!([
            added("f"), added("g"), piece("f", r#"{"n":1}"#), piece("g", r#"{"n":2}"#),
                { "type": "response.completed" },
        ]),
    );
    assert_eq!(playback.calls(), json!([["f", { "n": 1 }], ["g", { "n": 2 }]]));
}

fn streamed_call(pieces: Value, reason: &str) -> Playback {
    let call = json!({ "name": "look", "partialArgs": pieces, "willContinue": true });
    read("gemini", json!([gemini(json!([{ "functionCall": call }]), Some(reason))]))
}

#[test]
fn gemini_paths_stream_as_json_text() {
    let playback = streamed_call(
        json!([
            { "jsonPath": "$.a[0].b", "stringValue": "x\"", "willContinue": true },
            { "jsonPath": "$.a[0].b", "stringValue": "y" },
            { "jsonPath": "$.a[1]", "boolValue": false },
            { "jsonPath": "$['c.d']", "nullValue": null },
        ]),
        "STOP",
    );
    let expected = json!({ "a": [{ "b": "x\"y" }, false], "c.d": null });
    let deltas = playback.all("tool.input.delta");
    assert_eq!(
        deltas.iter().filter_map(|it| it["text"].as_str()).collect::<String>(),
        expected.to_string()
    );
    assert_eq!(playback.calls(), json!([["look", expected]]));
}

#[test]
fn gemini_paths_may_come_out_of_order_but_not_cut_short() {
    let pieces =
        json!(["$.a.x", "$.b", "$.a.y"].map(|path| json!({ "jsonPath": path, "numberValue": 1 })));
    assert_eq!(
        streamed_call(pieces.clone(), "STOP").calls(),
        json!([["look", { "a": { "x": 1, "y": 1 }, "b": 1 }]])
    );
    assert_eq!(streamed_call(pieces, "MAX_TOKENS").calls(), json!([]));
    let far = streamed_call(json!([{ "jsonPath": "$.a[4000000000]", "numberValue": 1 }]), "STOP");
    assert_eq!(far.error()["code"], "invalid_response");
}

#[test]
fn blocks_that_never_close_run_into_a_limit() {
    let start = |index| {
        json!({ "type": "content_block_start", "index": index,
        "content_block": { "type": "text" } })
    };
    assert_eq!(read("anthropic", (0..2_000).map(start).collect()).error()["code"], "limit");
}
