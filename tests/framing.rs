//! Records and values are found in bytes, however those are cut.
#![cfg(not(target_arch = "wasm32"))]

pub mod wire;

use millrace::error::{ErrorCode, Failure};
use millrace::framing::{Edit, EventStreamParser, Key, PartialJson, Shape, SseParser, SseRecord};
use millrace::json::{self, JsonError};
use proptest::prelude::*;
use serde_json::{Value, json};
use wire::encode::{binary_frame, header, prelude};

const LIMIT: usize = 1_024;

fn records<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<String>, Failure> {
    let (mut parser, mut found) = (SseParser::new(LIMIT), Vec::new());
    let mut keep = |record: SseRecord<'_>| {
        let mark = if record.is_error { "error:" } else { "" };
        found.push(format!("{mark}{}", String::from_utf8_lossy(record.data)));
        Ok(())
    };
    reads.into_iter().try_for_each(|read| parser.feed(read, &mut keep))?;
    parser.finish(&mut keep)?;
    Ok(found)
}

#[track_caller]
fn assert_records(body: &str, expected: &[&str]) {
    let body = body.as_bytes();
    assert_eq!(records(body.chunks(1)).unwrap(), expected);
    for at in 0..=body.len() {
        assert_eq!(records([&body[..at], &[], &body[at..]]).unwrap(), expected, "cut at {at}");
    }
}

#[test]
fn sse_takes_all_three_line_endings() {
    assert_records("data: a\n\ndata: b\r\n\r\ndata: c\r\rdata: d\r\n\n", &["a", "b", "c", "d"]);
}

#[test]
fn sse_joins_data_lines_and_drops_one_space() {
    assert_records("data:a\r\ndata:  b\ndata:\ndata: é🫖\n\n", &["a\n b\n\né🫖"]);
}

#[test]
fn sse_ignores_a_byte_order_mark_comments_and_other_fields() {
    assert_records("\u{FEFF}data: a\n: note\nid: 1\n\nretry: 5\n\ndatum: b\n\n", &["a"]);
}

#[test]
fn sse_marks_only_records_named_error_even_empty_ones() {
    let body =
        "event: error\ndata: a\n\ndata: b\n\nevent: error\n\ndata: c\n\ndata: d\nevent:error\n\n";
    assert_records(body, &["error:a", "b", "error:", "c", "error:d"]);
}

#[test]
fn sse_keeps_a_last_record_without_its_blank_line() {
    for ending in ["", "\r", "\n", "\r\n"] {
        assert_records(&format!("data: a{ending}"), &["a"]);
    }
}

#[test]
fn sse_stops_reading_an_endless_record_at_the_limit() {
    for piece in ["xxxxxxxxxxxxxxxx", "data: xxxxxxxxx\n"] {
        let mut bytes_read = 0;
        let endless = std::iter::repeat(piece.as_bytes()).inspect(|read| bytes_read += read.len());
        assert_eq!(records(endless).unwrap_err().code, ErrorCode::Limit);
        assert!(bytes_read < 2 * LIMIT, "{bytes_read}");
    }
}

fn frames<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<String>, Failure> {
    let (mut parser, mut found) = (EventStreamParser::new(LIMIT), Vec::new());
    for read in reads {
        parser.feed(read, &mut |frame| {
            let name = frame.header(":event-type").unwrap_or_default();
            found.push(format!("{name}={}", String::from_utf8_lossy(frame.payload)));
            Ok(())
        })?;
    }
    Ok(found)
}

#[test]
fn binary_frames_are_found_at_any_cut() {
    let body = [binary_frame(&header(":event-type", "a"), b"{}"), binary_frame(&[], &[])].concat();
    for at in 0..=body.len() {
        assert_eq!(frames([&body[..at], &body[at..]]).unwrap(), ["a={}", "="]);
    }
}

#[test]
fn binary_headers_of_every_type_are_stepped_over() {
    let mut headers = vec![1, b'h', 6, 0, 2, 0xFF, 0xFF];
    for (kind, length) in [(0, 0), (1, 0), (2, 1), (3, 2), (4, 4), (5, 8), (8, 8), (9, 16)] {
        headers.extend([1, b'h', kind].into_iter().chain(vec![0xFF; length]));
    }
    headers.extend(header(":event-type", "last"));
    assert_eq!(frames([&*binary_frame(&headers, b"1")]).unwrap(), ["last=1"]);
}

#[test]
fn any_flipped_bit_fails_a_checksum() {
    let frame = binary_frame(&header(":event-type", "a"), b"{}");
    for bit in 0..frame.len() * 8 {
        let mut damaged = frame.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(frames([&*damaged]).unwrap_err().code, ErrorCode::InvalidResponse, "bit {bit}");
    }
}

#[test]
fn impossible_lengths_are_refused_from_the_prelude_alone() {
    assert_eq!(frames([&*prelude(u32::MAX, 0)]).unwrap_err().code, ErrorCode::Limit);
    for (total, headers) in [(0, 0), (15, 0), (20, 5), (20, u32::MAX)] {
        let failure = frames([&*prelude(total, headers)]).unwrap_err();
        assert_eq!(failure.code, ErrorCode::InvalidResponse);
    }
}

#[test]
fn malformed_binary_headers_are_refused() {
    for headers in
        [&[9, b'h'][..], &[1, b'h', 7, 0, 9, b'v'], &[1, b'h', 10], &[1, b'h', 7, 0, 1, 0xFF]]
    {
        let failure = frames([&*binary_frame(headers, b"")]).unwrap_err();
        assert_eq!(failure.code, ErrorCode::InvalidResponse);
    }
}

#[test]
fn json_may_nest_128_levels_and_no_more() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(json::parse(&nested(128)).is_ok());
    assert_eq!(json::parse(&nested(129)), Err(JsonError::TooDeep));
    assert_eq!(json::parse(&"[".repeat(100_000)), Err(JsonError::TooDeep));
    assert!(json::parse(&format!("\"{}\"", "[".repeat(200))).is_ok());

    let mut edits = 0;
    PartialJson::default().feed(&"[".repeat(100_000), &mut |_, _| edits += 1);
    assert_eq!(edits, 128);
}

#[test]
fn a_shape_matches_only_frames_that_differ_in_delta_and_noise() {
    let shape =
        Shape::learn(br#"{"i":0,"delta":"a","sequence_number":9}"#, "a", &["delta"]).unwrap();
    let delta = |frame: &str| shape.delta(frame.as_bytes()).map(|text| text.into_owned());
    assert_eq!(delta(r#"{"i":0,"delta":"b\n\"","sequence_number":10  }"#).unwrap(), "b\n\"");
    for other in [
        r#"{"i":1,"delta":"b","sequence_number":10}"#,
        r#"{"i":0,"delta":"b","sequence_number":10,"error":"x"}"#,
        r#"{"i":0,"delta":"\ud83d","sequence_number":10}"#,
        r#"{"i":0,"delta":"b","sequence_number":10"#,
    ] {
        assert_eq!(delta(other), None, "{other}");
    }
    assert!(Shape::learn(br#"{"delta":"a","echo":"a"}"#, "a", &["delta"]).is_none());
}

/// The value after each piece.
fn growth<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Vec<Option<Value>> {
    let (mut parser, mut value) = (PartialJson::default(), None);
    let feed = |piece| {
        parser.feed(piece, &mut |path, edit| {
            let target =
                path.iter().fold(value.get_or_insert(Value::Null), |parent, key| match key {
                    Key::Field(name) => &mut parent[&**name],
                    Key::Index(index) => {
                        let items = parent.as_array_mut().unwrap();
                        items.resize(items.len().max(index + 1), Value::Null);
                        &mut items[*index]
                    }
                });
            *target = match edit {
                Edit::Set(json) => json.to_value(),
                Edit::Append(text) => (target.as_str().unwrap().to_owned() + &text).into(),
            };
        });
        value.clone()
    };
    pieces.into_iter().map(feed).collect()
}

/// Whether `later` differs from `earlier` only by what was added at its very end.
fn only_grew(earlier: &Value, later: &Value) -> bool {
    let grew = |earlier: Vec<&Value>, later: Vec<&Value>| match earlier.split_last() {
        Some((last, before)) => {
            later.starts_with(before)
                && later.get(before.len()).is_some_and(|it| only_grew(last, it))
        }
        None => true,
    };
    match (earlier, later) {
        (Value::String(earlier), Value::String(later)) => later.starts_with(earlier),
        (Value::Array(earlier), Value::Array(later)) => {
            grew(earlier.iter().collect(), later.iter().collect())
        }
        (Value::Object(earlier), Value::Object(later)) => {
            earlier.keys().eq(later.keys().take(earlier.len()))
                && grew(earlier.values().collect(), later.values().collect())
        }
        _ => earlier == later,
    }
}

#[test]
fn partial_json_shows_strings_early_and_numbers_when_whole() {
    let expected = [json!({ "a": "x" }), json!({ "a": "x🚀" }), json!({ "a": "x🚀", "n": 12 })];
    assert_eq!(growth([r#"{"a":"x\ud83d"#, r#"\ude80","n":1"#, "2}"]), expected.map(Some));
}

#[test]
fn partial_json_stops_for_good_at_a_fault() {
    assert_eq!(growth(["[1,", "nope,", "2]"]), [json!([1]), json!([1]), json!([1])].map(Some));
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || prop::collection::vec(any::<char>(), 0..8).prop_map(String::from_iter);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(5, 48, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

/// JSON text, compact or indented, with or without `\u` escapes, in pieces.
fn json_in_pieces() -> impl Strategy<Value = Vec<String>> {
    (any_json(), any::<[bool; 2]>(), 1..12_usize).prop_map(|(value, [indents, escapes], size)| {
        // The space ends a number that stands alone.
        let text = if indents { format!("{value:#} ") } else { format!("{value} ") };
        let spell = |letter: char| match escapes && !letter.is_ascii() {
            true => letter
                .encode_utf16(&mut [0; 2])
                .iter()
                .map(|unit| format!("\\u{unit:04x}"))
                .collect(),
            false => letter.to_string(),
        };
        let letters: Vec<char> = text.chars().map(spell).collect::<String>().chars().collect();
        letters.chunks(size).map(String::from_iter).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1_000,
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn partial_json_ends_where_serde_json_does(pieces in json_in_pieces()) {
        let last = growth(pieces.iter().map(String::as_str)).pop().unwrap();
        prop_assert_eq!(last, Some(serde_json::from_str(&pieces.concat()).unwrap()));
    }

    #[test]
    fn partial_json_never_takes_anything_back(pieces in json_in_pieces()) {
        let stages = growth(pieces.iter().map(String::as_str));
        let values: Vec<_> = stages.into_iter().flatten().collect();
        for pair in values.windows(2) {
            prop_assert!(only_grew(&pair[0], &pair[1]), "{} became {}", pair[0], pair[1]);
        }
    }

    #[test]
    fn sse_records_do_not_depend_on_the_cuts(
        body in "(data:|event: ?error|[ :a]|\r|\n|\n\n){0,40}",
        size in 1..9_usize,
    ) {
        prop_assert_eq!(records(body.as_bytes().chunks(size)), records([body.as_bytes()]));
    }
}
