//! Any messages make a valid request.

use serde_json::{Value, json};

use crate::wire::rules::{assert_valid, check};
use crate::wire::{DIALECTS, body_of, settings, user};

pub fn assistant(parts: Value) -> Value {
    json!({ "id": "reply", "role": "assistant", "parts": parts })
}

pub fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// A finished call, changed by a merge patch.
pub fn call(id: &str, changes: Value) -> Value {
    let mut part = json!({
        "type": "tool-look", "toolCallId": id, "state": "output-available",
        "input": { "at": "sky" }, "output": "blue",
    });
    millrace::json::merge(&mut part, &changes);
    part
}

/// The body of a request, once it is known to be valid.
#[track_caller]
pub fn body(dialect: &str, changes: Value, messages: &[Value]) -> Value {
    let body = body_of(&settings(dialect, changes), messages);
    assert_valid(dialect, &body);
    body
}

fn chat_outline(changes: Value, messages: &[Value]) -> Value {
    let body = body("openai-chat", changes, messages);
    body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["role"], it["content"]]))
        .collect()
}

#[test]
fn a_tool_round_has_each_dialects_own_form() {
    let messages = [user("Hi"), assistant(json!([text("Well."), call("a", json!({}))]))];
    let (input, arguments) = (json!({ "at": "sky" }), r#"{"at":"sky"}"#);
    let expected = [
        (
            "messages",
            json!([
                { "role": "user", "content": "Hi" },
                { "role": "assistant", "content": "Well.", "tool_calls": [
                    { "id": "a", "type": "function",
                        "function": { "name": "look", "arguments": arguments } },
                ] },
                { "role": "tool", "tool_call_id": "a", "content": "blue" },
            ]),
        ),
        (
            "input",
            json!([
                { "role": "user", "content": [{ "type": "input_text", "text": "Hi" }] },
                { "type": "message", "role": "assistant", "content": "Well." },
                { "type": "function_call", "call_id": "a", "name": "look", "arguments": arguments },
                { "type": "function_call_output", "call_id": "a", "output": "blue" },
            ]),
        ),
        (
            "messages",
            json!([
                { "role": "user", "content": [text("Hi")] },
                { "role": "assistant", "content": [
                    text("Well."),
                        { "type": "tool_use", "id": "a", "name": "look", "input": input },
                ] },
                { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "a",
                    "content": "blue" }] },
            ]),
        ),
        (
            "contents",
            json!([
                { "role": "user", "parts": [{ "text": "Hi" }] },
                { "role": "model", "parts": [{ "text": "Well." }, {
                    "functionCall": { "name": "look", "args": input },
                    "thoughtSignature": "skip_thought_signature_validator",
                }] },
                { "role": "user", "parts": [
                    { "functionResponse": { "name": "look", "response": { "output": "blue" } } },
                ] },
            ]),
        ),
        (
            "messages",
            json!([
                { "role": "user", "content": [{ "text": "Hi" }] },
                { "role": "assistant", "content": [
                    { "text": "Well." },
                        { "toolUse": { "toolUseId": "a", "name": "look", "input": input } },
                ] },
                { "role": "user", "content": [
                    { "toolResult": { "toolUseId": "a", "content": [{ "text": "blue" }] } },
                ] },
            ]),
        ),
    ];
    for (dialect, (field, history)) in DIALECTS.into_iter().zip(expected) {
        assert_eq!(body(dialect, json!({}), &messages)[field], history, "{dialect}");
    }
}

#[test]
fn the_rules_notice_a_missing_result() {
    let messages = [user("Hi"), assistant(json!([call("a", json!({}))])), user("More")];
    for dialect in DIALECTS {
        let mut body = body(dialect, json!({}), &messages);
        let (list, index) = match dialect {
            "openai-chat" => ("/messages", 2),
            "openai-responses" => ("/input", 2),
            "gemini" => ("/contents/2/parts", 0),
            _ => ("/messages/2/content", 0),
        };
        body.pointer_mut(list).unwrap().as_array_mut().unwrap().remove(index);
        assert!(check(dialect, &body).is_err(), "{dialect}");
    }
}

#[test]
fn every_state_of_a_call_has_a_result() {
    let started = json!({ "millrace": { "started": true } });
    let shown = json!({ "millrace": { "modelOutput": { "text": "short" } } });
    let unknown = "Error: The call was interrupted, and its outcome is unknown.";
    for (changes, expected) in [
        (json!({ "output": { "n": 1 } }), r#"{"n":1}"#),
        (json!({ "output": null }), "null"),
        (json!({ "toolMetadata": shown }), "short"),
        (json!({ "state": "output-error", "errorText": "Dark" }), "Error: Dark"),
        (
            json!({ "state": "output-denied", "approval": { "reason": "No" } }),
            "Error: The user declined this call. Reason: No",
        ),
        (json!({ "state": "approval-requested" }), "Error: The call was not run."),
        (json!({ "state": "input-streaming", "input": "{" }), "Error: The call was not run."),
        (json!({ "state": "input-available", "toolMetadata": started }), unknown),
        (json!({ "preliminary": true }), unknown),
    ] {
        let messages = [user("Hi"), assistant(json!([call("a", changes)]))];
        assert_eq!(chat_outline(json!({}), &messages)[2], json!(["tool", expected]));
    }
}

#[test]
fn an_error_is_flagged_where_there_is_a_flag() {
    let failed = call("a", json!({ "state": "output-error", "errorText": "Dark" }));
    let messages = [user("Hi"), assistant(json!([failed]))];
    for (dialect, model, pointer, expected) in [
        ("anthropic", "claude", "/messages/2/content/0/is_error", json!(true)),
        (
            "gemini",
            "gemini",
            "/contents/2/parts/0/functionResponse/response",
            json!({ "error": "Dark" }),
        ),
        ("bedrock", "claude", "/messages/2/content/0/toolResult/status", json!("error")),
        (
            "bedrock",
            "llama",
            "/messages/2/content/0/toolResult/content/0/text",
            json!("Error: Dark"),
        ),
    ] {
        assert_eq!(
            body(dialect, json!({ "model": model }), &messages).pointer(pointer),
            Some(&expected)
        );
    }
}

#[test]
fn a_long_result_is_cut_and_marked() {
    let messages =
        [user("Hi"), assistant(json!([call("a", json!({ "output": "é".repeat(900) }))]))];
    let outline = chat_outline(json!({}), &messages);
    let result = outline[2][1].as_str().unwrap();
    assert!(result.len() <= 1_000 && result.contains("[cut"), "{result}");
}

#[test]
fn ids_and_names_are_fitted_without_collisions() {
    let long = "x".repeat(80);
    let ids = ["a|b", "a_b", "a_b", "", "c00000001", &format!("{long}1"), &format!("{long}2"), "é"];
    let names = ["a.b", "a_b", "a b", "1st", "", &format!("{long}1"), &format!("{long}2"), "look"];
    let part = |(id, name)| call(id, json!({ "type": "dynamic-tool", "toolName": name }));
    let messages = [user("Hi"), assistant(ids.into_iter().zip(names).map(part).collect())];
    for dialect in DIALECTS {
        body(dialect, json!({}), &messages);
    }
    let mistral = body("openai-chat", json!({ "model": "mistral-large" }), &messages);
    let mut seen_names = std::collections::HashSet::new();
    for call in mistral["messages"][1]["tool_calls"].as_array().unwrap() {
        let id = call["id"].as_str().unwrap();
        assert!(id.len() == 9 && id.chars().all(|it| it.is_ascii_alphanumeric()), "{id}");
        seen_names.insert(call["function"]["name"].to_string());
    }
    assert_eq!(seen_names.len(), names.len());
}

#[test]
fn odd_histories_are_valid_everywhere() {
    let thought = json!({ "type": "reasoning", "text": "Hm", "providerMetadata": {
        "anthropic": { "model": "model", "signature": "s" },
        "bedrock": { "model": "model", "signature": "s" },
        "openai": { "model": "model", "item": { "type": "reasoning", "encrypted_content": "s" } },
    } });
    let pieces = [
        user("Hi"),
        user(" \n"),
        assistant(json!([])),
        assistant(json!([text("Yes "), { "type": "step-start" }, text(" ")])),
        assistant(json!([thought, text("\n")])),
        assistant(json!([call("a", json!({ "input": [1], "output": " " })), thought])),
        assistant(json!([call("a", json!({ "providerExecuted": true }))])),
    ];
    for dialect in DIALECTS {
        for changes in [json!({}), json!({ "tools": [] }), json!({ "model": "mistral" })] {
            body(dialect, changes.clone(), &[]);
            for mix in 0..pieces.len().pow(3) {
                let pick = |place| pieces[mix / pieces.len().pow(place) % pieces.len()].clone();
                body(dialect, changes.clone(), &[0, 1, 2].map(pick));
            }
        }
    }
}

#[test]
fn without_step_marks_text_after_a_call_is_a_new_step() {
    let parts = json!([call("a", json!({})), text("It is"), text(" "), text("blue.")]);
    assert_eq!(
        chat_outline(json!({}), &[user("Hi"), assistant(parts)]),
        json!([
            ["user", "Hi"],
            ["assistant", null],
            ["tool", "blue"],
            ["assistant", "It is blue."]
        ]),
    );
}

#[test]
fn system_messages_and_finished_output_are_sent_but_other_data_is_not() {
    let system = json!({ "id": "s", "role": "system", "parts": [text("Two")] });
    let parts = json!([
        { "type": "source-url", "url": "https://a.test" },
        { "type": "data-note", "data": "private" },
        { "type": "data-output", "data": { "state": "streaming", "value": {} } },
        { "type": "data-output", "data": { "state": "complete", "value": { "n": 1 } } },
    ]);
    assert_eq!(
        chat_outline(json!({ "system": "One" }), &[user("Hi"), system, assistant(parts)]),
        json!([["system", "One\n\nTwo"], ["user", "Hi"], ["assistant", r#"{"n":1}"#]]),
    );
}

#[test]
fn a_step_that_is_asked_for_again_keeps_only_its_steering() {
    let (step, steer) = (
        json!({ "type": "step-start" }),
        json!({ "type": "steering-message", "parts": [text("Faster")] }),
    );
    let mut open = assistant(json!([step, text("One"), step, text("Tw"), steer]));
    open["metadata"] = json!({ "millrace": { "midStep": true } });
    assert_eq!(chat_outline(json!({}), &[user("Hi"), open.clone()])[2], json!(["assistant", "Tw"]));
    open["id"] = "open".into();
    assert_eq!(
        chat_outline(json!({}), &[user("Hi"), open]),
        json!([["user", "Hi"], ["assistant", "One"], ["user", "Faster"]]),
    );
}

#[test]
fn strict_chat_servers_get_alternating_roles() {
    let messages = [assistant(json!([call("a", json!({}))])), user("One"), user("Two")];
    let outline = chat_outline(json!({ "compat": { "alternateRoles": true } }), &messages);
    let roles: Vec<_> = outline.as_array().unwrap().iter().map(|it| &it[0]).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "assistant", "user"]);
    assert_eq!(outline[4][1], "One\n\nTwo");
}

#[test]
fn bedrock_tells_calls_as_text_when_it_has_no_tools() {
    let messages = [user("Hi"), assistant(json!([call("a", json!({}))]))];
    for changes in [json!({ "tools": [] }), json!({ "toolChoice": "none" })] {
        let body = body("bedrock", changes, &messages);
        assert_eq!(
            body["messages"][1]["content"],
            json!([{ "text": r#"[Called look with {"at":"sky"}]"# }])
        );
        assert_eq!(body["messages"][2]["content"], json!([{ "text": "[Result of look]\nblue" }]));
    }
}
