//! A call's lifecycle, against the table that the TypeScript tests read too.
#![cfg(not(target_arch = "wasm32"))]

use millrace::call_state::CallState;
use millrace::event::CloseReason;
use millrace::json::{self, Json};
use millrace::stored::StoredMessage;
use serde_json::{Value, json};

fn table() -> Value {
    serde_json::from_str(include_str!("fixtures/call-states.json")).unwrap()
}

#[test]
fn each_case_has_its_state_and_reason() {
    for case in table()["cases"].as_array().unwrap() {
        let status = (case["isForeign"] != true).then_some("waiting");
        let metadata = json!({ "millrace": case["notes"] });
        let message = json!({ "status": status, "metadata": metadata, "parts": [case["part"]] });
        let message: StoredMessage = json::parse_as(&message.to_string()).unwrap();
        let (part, name) = (&message.parts[0], &case["name"]);
        let state = CallState::of(part, Some(&message));
        assert_eq!(Json::of(&state).to_value(), case["state"], "{name}");
        assert_eq!(Json::of(&CloseReason::of(part)).to_value(), case["closeReason"], "{name}");
        assert_eq!(state.is_open(), case["mayHaveActed"].is_boolean(), "{name}");
    }
}

#[test]
fn the_texts_of_closed_calls_are_those_of_the_table() {
    for (name, text) in table()["closeTexts"].as_object().unwrap() {
        assert_eq!(CloseReason::named(name).unwrap().text(), text);
    }
}
