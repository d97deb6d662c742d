//! The bindings, in a real browser.
#![cfg(target_arch = "wasm32")]

use js_sys::JSON;
use millrace::web::{AgentRun, send};
use serde_json::{Value, json};
use wasm_bindgen_futures::JsFuture;
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_browser);

fn list(json: Option<String>) -> Vec<Value> {
    json.map_or_else(Vec::new, |json| serde_json::from_str(&json).unwrap())
}

/// A run that has sent its request.
fn reading(listening: &str) -> AgentRun {
    let config = json!({ "entropy": "e", "messageId": "m", "maxSteps": 1, "listening": listening });
    let mut run = AgentRun::new(JSON::parse(&config.to_string()).unwrap(), None).unwrap();
    run.start();
    let settings = json!({ "model": "test", "baseURL": "/v1", "streaming": true });
    let messages =
        json!([{ "id": "u", "role": "user", "parts": [{ "type": "text", "text": "Hi" }] }]);
    let prepared = json!({ "prepared": { "settings": settings, "messages": messages } });
    assert_eq!(list(run.handle(&prepared.to_string()))[0]["url"], "/v1/chat/completions");
    assert!(run.take_body(false).contains(r#""content":"Hi""#));
    run
}

fn delta(text: &str) -> Vec<u8> {
    format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": text } }] })).into_bytes()
}

#[wasm_bindgen_test]
fn nothing_crosses_for_a_delta_until_someone_asks() {
    let mut run = reading("none");
    run.read(&delta("One"));
    run.take_patches();
    assert_eq!(list(run.read(&delta(" two"))), [json!({ "effect": "changed", "isUrgent": false })]);
    assert_eq!(run.read(&delta(" thrée")), None);

    let append =
        json!({ "op": "append", "id": "m", "path": ["parts", 1, "text"], "value": " two thrée" });
    assert_eq!(list(run.take_patches()), [append]);
    assert_eq!(run.take_patches(), None);
}

#[wasm_bindgen_test]
fn a_listener_gets_an_event_for_each_delta() {
    let effects = list(reading("events").read(&[delta("One"), delta("Two")].concat()));
    let texts: Vec<_> =
        effects.iter().filter_map(|effect| effect["event"]["text"].as_str()).collect();
    assert_eq!(texts, ["One", "Two"]);
}

#[wasm_bindgen_test]
fn a_lone_delta_crosses_without_json() {
    let mut run = reading("events");
    run.read(&delta("One"));
    assert_eq!(run.read(&delta(" [\"two\"]")).unwrap(), "part_e_1  [\"two\"]");
}

#[wasm_bindgen_test]
fn a_malformed_input_fails_the_run_without_a_trap() {
    let effects = list(reading("none").handle(r#"{"response": {"status": "teapot"}}"#));
    assert!(effects.iter().any(|effect| effect["event"]["error"]["code"] == "invalid_options"));
}

#[wasm_bindgen_test]
async fn send_gives_the_response_or_the_reason_for_none() {
    let response = send("data:text/plain,body".into(), Default::default()).await.unwrap();
    assert_eq!(JsFuture::from(response.text().unwrap()).await.unwrap(), "body");
    assert!(send("unknown:scheme".into(), Default::default()).await.is_err());
}
