//! What a model must see again goes back to it unaltered, and to no other.

use serde_json::{Value, json};

use super::chat_calls::{delta, ending};
use super::replies::{gemini, whole_reply};
use crate::wire::rules::assert_valid;
use crate::wire::{DIALECTS, Playback, encode, play, settings};

/// Plays whole replies, and checks each request.
fn converse(settings: &Value, replies: &[Value]) -> Playback {
    let bodies: Vec<_> = replies.iter().map(Value::to_string).collect();
    let playback =
        play(settings, 200, &Vec::from_iter(bodies.iter().map(|it| vec![it.as_bytes()])));
    playback.requests.iter().for_each(|it| assert_valid(settings["dialect"].as_str().unwrap(), it));
    playback
}

/// The request that follows this stream and another message from the user.
fn after_stream(dialect: &str, model: &str, frames: Value) -> Value {
    let settings = settings(dialect, json!({ "model": model }));
    let body = encode::stream(dialect, frames.as_array().unwrap());
    play(&settings, 200, &[vec![&body]]).follow_up(&settings)
}

#[test]
fn a_conversation_moves_between_any_two_dialects() {
    for from in DIALECTS {
        let playback =
            converse(&settings(from, json!({})), &[whole_reply(from), whole_reply(from)]);
        for (to, model) in DIALECTS.into_iter().flat_map(|to| [(to, "model"), (to, "other")]) {
            let body = playback.follow_up(&settings(to, json!({ "model": model })));
            assert_valid(to, &body);
            let count = |text: &str| body.to_string().matches(text).count();
            let seals = if from == to && model == "model" { 2 } else { 0 };
            assert_eq!(
                [count("SEAL"), count("Well."), count("sky")],
                [seals, 2, 2],
                "{from} to {to}"
            );
        }
    }
}

#[test]
fn signatures_return_in_the_place_that_they_came_from() {
    for (dialect, received, sent) in [
        ("openai-chat", "/choices/0/message/reasoning_details", "/messages/1/reasoning_details"),
        ("openai-responses", "/output/0", "/input/1"),
        ("openai-responses", "/output/1/phase", "/input/2/phase"),
        ("openai-responses", "/output/2", "/input/3"),
        ("anthropic", "/content", "/messages/1/content"),
        ("gemini", "/candidates/0/content/parts/2", "/contents/1/parts/1"),
        ("bedrock", "/output/message/content", "/messages/1/content"),
    ] {
        let reply = whole_reply(dialect);
        let playback = converse(&settings(dialect, json!({})), &[reply.clone(), reply.clone()]);
        assert_eq!(playback.requests[1].pointer(sent).unwrap(), reply.pointer(received).unwrap());
    }
}

#[test]
fn chat_reasoning_returns_in_the_field_that_the_model_wants() {
    let thought = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "Hm" }] });
    let answer = |model, first| {
        let frames = json!([delta(first), delta(json!({ "content": "Yes" })), ending("stop")]);
        after_stream("openai-chat", model, frames)["messages"][1].clone()
    };
    assert_eq!(answer("kimi-k2", json!({ "reasoning_content": "Hm" }))["reasoning_content"], "Hm");
    assert_eq!(answer("qwen3", json!({ "reasoning": "Hm" }))["reasoning"], "Hm");
    assert_eq!(answer("magistral", json!({ "content": [thought] }))["content"][0], thought);
    assert_eq!(answer("deepseek-v4-pro", json!({}))["reasoning_content"], "");
    let early = answer("deepseek-reasoner", json!({ "reasoning_content": "Hm" }));
    assert_eq!(early, json!({ "role": "assistant", "content": "Yes" }));
}

#[test]
fn reasoning_details_are_merged_even_when_the_signature_follows_the_text() {
    let detail = |field: &str, text| json!([{ "type": "reasoning.text", "index": 0, field: text }]);
    let thought = delta(json!({ "reasoning": "Hm", "reasoning_details": detail("text", "Hm") }));
    let body = after_stream(
        "openai-chat",
        "model",
        json!([
            thought,
            thought,
            thought,
            delta(json!({ "content": "Yes" })),
            delta(json!({ "reasoning_details": detail("signature", "SEAL") })),
            "[DONE]",
        ]),
    );
    let merged =
        json!([{ "type": "reasoning.text", "index": 0, "text": "HmHmHm", "signature": "SEAL" }]);
    assert_eq!(
        body["messages"][1],
        json!({ "role": "assistant", "content": "Yes", "reasoning_details": merged })
    );
}

#[test]
fn gemini_through_chat_gets_its_own_signature_or_the_stand_in() {
    let signed = |signature| json!({ "google": { "thought_signature": signature } });
    for (extra, expected) in
        [(signed("SEAL"), "SEAL"), (Value::Null, "skip_thought_signature_validator")]
    {
        let call = json!({ "id": "a", "function": { "name": "look", "arguments": "{}" },
            "extra_content": extra });
        let body = after_stream(
            "openai-chat",
            "gemini-3-pro",
            json!([delta(json!({ "tool_calls": [call] })), "[DONE]"]),
        );
        assert_eq!(body["messages"][1]["tool_calls"][0]["extra_content"], signed(expected));
    }
}

#[test]
fn gemini_signatures_on_empty_text_are_kept() {
    let seal = |signature| json!({ "text": "", "thoughtSignature": signature });
    let parts = json!([seal("ONE"), { "text": "Y" }, { "text": "es" }, seal("TWO"), seal("THREE")]);
    let body = after_stream("gemini", "model", json!([gemini(parts, Some("STOP"))]));
    let expected =
        json!([seal("ONE"), { "text": "Yes", "thoughtSignature": "TWO" }, seal("THREE")]);
    assert_eq!(body["contents"][1]["parts"], expected);
}

#[test]
fn gemini_code_is_shown_but_never_run() {
    let parts = json!([
        { "executableCode": { "language": "PYTHON", "code": "1+1" } },
        { "codeExecutionResult": { "outcome": "OUTCOME_OK", "output": "2" } },
    ]);
    let settings = settings("gemini", json!({}));
    let playback = converse(&settings, &[gemini(parts.clone(), Some("STOP"))]);
    assert!(playback.all("tool.start").is_empty());
    assert_eq!(playback.each("tool.done", "output")[0]["output"], "2");
    assert_eq!(playback.follow_up(&settings)["contents"][1]["parts"], parts);
}

#[test]
fn a_paused_turn_is_sent_back_to_be_continued() {
    let search = json!({ "type": "server_tool_use", "id": "srv", "name": "web_search",
        "input": { "q": "a" } });
    let found = json!({ "type": "web_search_tool_result", "tool_use_id": "srv", "content": [] });
    let paused = json!({ "stop_reason": "pause_turn",
        "content": [search, { "type": "text", "text": "Wait " }] });
    let settings = settings("anthropic", json!({}));

    let playback = converse(
        &settings,
        &[paused.clone(), json!({ "stop_reason": "end_turn", "content": [found] })],
    );
    let wait = json!({ "type": "text", "text": "Wait" });
    assert_eq!(playback.requests[1]["messages"][1]["content"], json!([search, wait]));
    assert_eq!(playback.each("tool.done", "toolCallId"), json!(["srv"]));
    assert_eq!(playback.follow_up(&settings)["messages"][1]["content"][2], found);

    let abandoned = converse(&settings, &[paused]).follow_up(&settings);
    assert_eq!(abandoned["messages"][1]["content"], json!([{ "type": "text", "text": "Wait " }]));
}

#[test]
fn a_server_call_goes_back_with_one_result_after_it_or_not_at_all() {
    for dialect in ["anthropic", "bedrock"] {
        let [call, result] = match dialect {
            "anthropic" => [
                json!({ "type": "server_tool_use", "id": "srv", "name": "search", "input": {} }),
                json!({ "type": "web_search_tool_result", "tool_use_id": "srv", "content": [] }),
            ],
            _ => [
                json!({ "toolUse": { "type": "server_tool_use", "toolUseId": "srv",
                    "name": "search", "input": {} } }),
                json!({ "toolResult": { "toolUseId": "srv", "content": [{ "text": "Found" }] } }),
            ],
        };
        for (blocks, mentions) in [(vec![&call, &result, &result], 2), (vec![&result, &call], 0)] {
            let reply = match dialect {
                "anthropic" => json!({ "stop_reason": "end_turn", "content": blocks }),
                _ => {
                    json!({ "stopReason": "end_turn", "output": { "message": { "content": blocks } } })
                }
            };
            let settings = settings(dialect, json!({}));
            let body = converse(&settings, &[reply]).follow_up(&settings);
            assert_valid(dialect, &body);
            assert_eq!(body.to_string().matches("\"srv\"").count(), mentions, "{body}");
        }
    }
}

#[test]
fn a_programmatic_call_keeps_its_caller_and_container_while_the_code_runs() {
    let caller = json!({ "type": "code_execution_20250825", "tool_id": "srv" });
    let reply = json!({ "stop_reason": "tool_use", "container": { "id": "box" }, "content": [
        { "type": "server_tool_use", "id": "srv", "name": "code_execution",
            "input": { "code": "look()" } },
        { "type": "tool_use", "id": "a", "name": "look", "input": {}, "caller": caller },
    ] });
    let settings = settings("anthropic", json!({}));
    let playback =
        converse(&settings, &[reply.clone(), json!({ "stop_reason": "end_turn", "content": [] })]);
    assert_eq!(playback.requests[1]["container"], "box");
    assert_eq!(playback.requests[1]["messages"][1]["content"], reply["content"]);

    let later = playback.follow_up(&settings);
    assert_valid("anthropic", &later);
    assert!(!later.to_string().contains("srv") && later.get("container").is_none(), "{later}");
}

#[test]
fn encrypted_reasoning_is_dropped_when_its_message_was_cut_off() {
    let reasoning = &whole_reply("openai-responses")["output"][0];
    let frames = json!([
        { "type": "response.output_item.done", "item": reasoning },
        { "type": "response.output_text.delta", "delta": "We" },
    ]);
    let body = after_stream("openai-responses", "model", frames);
    assert_eq!(
        body["input"][1],
        json!({ "type": "message", "role": "assistant", "content": "We" })
    );
}
