#![no_main]

#[path = "../../tests/wire/mod.rs"]
pub mod wire;

use libfuzzer_sys::fuzz_target;
use millrace::json;
use serde_json::json;
use wire::{DIALECTS, encode, play, rules, settings};

/// Each line is a frame. For Bedrock that is `{<eventType>: payload}`.
fn body(dialect: &str, lines: &str) -> Vec<u8> {
    let lines = lines.lines().map(|line| line.trim_start_matches("data:"));
    let frames: Vec<_> = match dialect {
        "bedrock" => lines.filter_map(|line| json::parse(line).ok()).collect(),
        _ => lines.map(Into::into).collect(),
    };
    encode::stream(dialect, &frames)
}

fuzz_target!(|input: &[u8]| {
    let [choice, rest @ ..] = input else { return };
    let dialect = DIALECTS[usize::from(choice & 7) % DIALECTS.len()];
    let (is_raw, think_tags) = (choice & 8 != 0, choice & 64 != 0);
    let body = if is_raw { rest.to_vec() } else { body(dialect, &String::from_utf8_lossy(rest)) };

    let own = settings(dialect, json!({ "compat": { "thinkTags": think_tags } }));
    let playback = play(&own, 200, &[vec![&body]]);
    assert_eq!(playback.all("run.done").len(), 1);
    assert_eq!(play(&own, 200, &[body.chunks(61).collect()]), playback);
    for target in [dialect, DIALECTS[rest.len() % DIALECTS.len()]] {
        rules::assert_valid(target, &playback.follow_up(&settings(target, json!({}))));
    }
});
