//! Our JSON reader and writer, against serde_json's.
#![cfg(not(target_arch = "wasm32"))]

use millrace::agent::Input;
use millrace::json::{self, Json, JsonError};
use millrace::stored::StoredMessage;
use proptest::prelude::*;
use serde_json::Value;

fn any_text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop_oneof![any::<char>(), prop::char::range('\0', '~')], 0..40)
        .prop_map(String::from_iter)
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any_text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((any_text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// Short runs of JSON's own tokens, of which some are valid and most nearly so.
fn near_json() -> impl Strategy<Value = String> {
    let tokens = r#"{ } [ ] [ ] , , : " "a" "a": \ \u00e9 "\ud83d\ude00" "\u12" "\x" "\/" 0 1 - + . e E null true fals"#;
    let tokens: Vec<_> = tokens.split(' ').chain([" ", "\n", "\u{1}"]).collect();
    prop::collection::vec(prop::sample::select(tokens), 0..7).prop_map(|tokens| tokens.concat())
}

proptest! {
    #[test]
    fn writes_and_reads_what_serde_json_does(value in any_value()) {
        prop_assert_eq!(json::stringify(&value), value.to_string());
        let mut list = String::from("[1,");
        json::append(&value, &mut list);
        prop_assert_eq!(list, format!("[1,{value}"));
        for text in [value.to_string(), format!("{value:#}")] {
            prop_assert_eq!(&json::parse(&text).unwrap(), &value);
            prop_assert_eq!(&json::parse_as::<Value>(&text).unwrap(), &value);
            prop_assert_eq!(json::stringify(&[Json::parse(&text).unwrap()]), format!("[{text}]"));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(50_000))]

    #[test]
    fn accepts_only_what_serde_json_does(text in near_json()) {
        let expected = serde_json::from_str::<Value>(&text).ok();
        prop_assert_eq!(Json::parse(&text).is_ok(), expected.is_some());
        prop_assert_eq!(json::parse(&text).ok(), expected);
    }
}

#[test]
fn nesting_is_bounded_or_costs_no_stack() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(json::parse(&nested(128)).is_ok());
    assert_eq!(json::parse(&nested(129)), Err(JsonError::TooDeep));

    let deep = nested(1_000_000);
    assert!(json::parse_as::<Value>(&deep).is_err());
    let settings = format!(r#"{{"prepared": {{"settings": {{"extraBody": {deep}}}}}}}"#);
    assert!(json::parse_as::<Input>(&settings).unwrap_err().contains("extraBody"));
    let message = format!(r#"{{"unknown": {deep}, "parts": [{{"input": {deep}}}]}}"#);
    let message: StoredMessage = json::parse_as(&message).unwrap();
    assert_eq!(message.parts[0].input.as_ref().unwrap().text(), deep);
}

#[test]
fn the_private_names_of_serde_json_are_ordinary_keys() {
    let text = r#"{"$serde_json::private::Number":"1"}"#;
    assert_eq!(json::stringify(&json::parse(text).unwrap()), text);
}

#[test]
fn a_wrong_type_is_named() {
    let problem = |text| json::parse_as::<Input>(text).unwrap_err();
    assert_eq!(
        problem(r#"{"prepared": {"messages": [{"parts": [{"text": 1}]}]}}"#),
        "expected a string at `text`"
    );
    assert_eq!(
        problem(r#"{"response": {"status": 70000}}"#),
        "expected a whole number in range at `status`"
    );
    assert_eq!(
        problem(r#"{"prepared": {"settings": {"dialect": "latin"}}}"#),
        "expected a known name at `dialect`"
    );
}

#[test]
#[should_panic(expected = "no JSON form")]
fn a_float_is_not_written() {
    json::stringify(&[0.5]);
}

#[test]
#[should_panic(expected = "no JSON form")]
fn a_key_that_is_no_string_is_not_written() {
    json::stringify(&std::collections::BTreeMap::from([(1, 2)]));
}
