//! The ways in which servers cut Chat Completions calls into fragments.

use serde_json::{Value, json};

use crate::wire::{Playback, decode, encode};

pub fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta }] })
}

pub fn ending(reason: &str) -> Value {
    json!({ "choices": [{ "delta": {}, "finish_reason": reason }] })
}

/// Each fragment is `[index, id, name, arguments]`.
fn read(fragments: Value) -> Playback {
    let frame = |it: &Value| {
        let function = json!({ "name": it[2], "arguments": it[3] });
        delta(json!({ "tool_calls": [{ "index": it[0], "id": it[1], "function": function }] }))
    };
    let frames = fragments.as_array().unwrap().iter().map(frame).chain([ending("tool_calls")]);
    decode("openai-chat", &encode::stream("openai-chat", &Vec::from_iter(frames)))
}

#[test]
fn one_call_stays_one_call() {
    let (start, end, whole) = (r#"{"a":"#, r#"{"b":1}}"#, r#"{"a":{"b":1}}"#);
    for fragments in [
        json!([[3, "x", "f", start], [3, null, null, end]]),
        json!([[0, "x", null, start], [0, null, "f", end]]),
        json!([[0, null, null, start], [0, "x", "f", ""], [0, null, null, end]]),
        json!([[0, "x", "f", start], [0, "y", null, end]]),
        json!([[0, "x", "f", start], [0, "y", "f", end]]),
        json!([
            [0, "x", "f", ""],
            [0, "x", "f", start],
            [0, "x", "f", r#"{"b":1}"#],
            [0, "x", "f", "}"]
        ]),
        json!([[0, "x", "f", r#"{"a""#], [1, null, null, r#":{"b":1}"#], [2, null, null, "}"]]),
        json!([[0, "x", "f", ""], [1, null, null, whole]]),
        json!([[0, "x", "f", { "a": { "b": 1 } }]]),
        json!([[0, "x", "f", start], [0, null, null, end], [0, "x", "f", whole]]),
        json!([[0, "x", "f", whole], [0, "x", "f", whole]]),
        json!([[0, "x", "f", "{}"], [0, "x", "f", whole]]),
        json!([[0, "x", "f", whole], [1, "", "", ""]]),
    ] {
        let playback = read(fragments.clone());
        assert_eq!(playback.calls(), json!([["f", { "a": { "b": 1 } }]]), "{fragments}");
        assert_eq!(playback.each("tool.input.start", "toolCallId"), json!(["x"]), "{fragments}");
    }
}

#[test]
fn two_calls_stay_two_calls() {
    let (one, two, start) = (r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":"#);
    for fragments in [
        json!([
            [0, "x", "f", start],
            [1, "y", "f", start],
            [0, null, null, "1}"],
            [1, null, null, "2}"]
        ]),
        json!([
            [null, "x", "f", start],
            [null, "y", "f", start],
            [null, "x", null, "1}"],
            [null, "y", null, "2}"]
        ]),
        json!([
            [0, "x", "f", start],
            [0, null, null, "1}"],
            [0, "y", "f", ""],
            [0, null, null, two]
        ]),
        json!([[0, "x", "f", one], [1, "x", "f", two]]),
        json!([[0, "x", "f", one], [0, "x", "f", two]]),
        json!([[null, null, "f", one], [null, null, "f", two]]),
        json!([[0, null, "f", ""], [0, null, null, one], [0, null, "f", ""], [0, null, null, two]]),
        json!([[0, "x", "f", one], [1, "y", null, two], [1, null, "f", null]]),
        json!([[0, "x", "f", one], [0, "y", null, ""], [0, null, "f", two]]),
    ] {
        let playback = read(fragments.clone());
        assert_eq!(playback.calls(), json!([["f", { "n": 1 }], ["f", { "n": 2 }]]), "{fragments}");
        let ids = playback.each("tool.input.start", "toolCallId");
        assert_ne!(ids[0], ids[1]);
    }
}

#[test]
fn a_call_without_a_name_is_not_lost() {
    assert_eq!(read(json!([[0, "x", null, "{}"]])).calls(), json!([["unnamed_tool", {}]]));
}

#[test]
fn a_call_cut_before_its_arguments_is_not_run() {
    let frames = [
        delta(json!({ "reasoning_details": [{ "type": "reasoning.encrypted", "data": "s" }] })),
        delta(json!({ "function_call": { "name": "f", "arguments": "" } })),
        ending("length"),
    ];
    let playback = decode("openai-chat", &encode::stream("openai-chat", &frames));
    assert_eq!(playback.each("tool.input.start", "toolName"), json!(["f"]));
    assert_eq!(playback.calls(), json!([]));
}
