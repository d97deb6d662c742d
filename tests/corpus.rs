//! Recorded and written streams. See `corpus/README.md`.
#![cfg(not(target_arch = "wasm32"))]

pub mod wire;

use std::path::{Path, PathBuf};
use std::{env, fs};

use millrace::dialect::Chunk;
use millrace::framing::Shape;
use millrace::json::{self, ValueExt};
use serde_json::{Value, json};
use wire::{DIALECTS, Playback, decode, play, rules, settings};

struct Case {
    name: String,
    dialect: String,
    body: Vec<u8>,
    expected: Value,
}

fn in_project(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The public recordings, where they are. `scripts/lib/corpus.mjs` has the same rule.
fn providers() -> Option<PathBuf> {
    match env::var_os("PROVIDER_CORPUS").filter(|folder| !folder.is_empty()) {
        Some(folder) => Some(in_project(folder)),
        None => Some(in_project("../shared/corpus/providers")).filter(|folder| folder.exists()),
    }
}

fn files(folder: &Path, suffixes: &[&str]) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let mut paths: Vec<_> = entries.map(|it| it.unwrap().path()).collect();
    paths.retain(|path| suffixes.iter().any(|suffix| name_of(path).ends_with(suffix)));
    paths.sort();
    assert!(!paths.is_empty(), "{folder:?} has no cases");
    paths
}

fn name_of(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    let public = providers().into_iter().flat_map(|folder| DIALECTS.map(|it| folder.join(it)));
    for folder in public.chain(["tests/corpus/quirks", "tests/corpus/llama-cpp"].map(in_project)) {
        for path in files(&folder, &[".sse", ".bin"]) {
            let body = fs::read(&path).unwrap();
            let expected = match name_of(&folder) {
                "llama-cpp" => derive_expected(llama_dialect(&path), &body),
                _ => {
                    serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap()
                }
            };
            let (name, dialect) =
                (name_of(&path).to_owned(), expected["dialect"].text().to_owned());
            cases.push(Case { name, dialect, body, expected });
        }
    }
    assert!(cases.len() >= providers().map_or(0, |_| 230) + 24 + 22, "only {} cases", cases.len());
    cases
}

fn llama_dialect(path: &Path) -> &'static str {
    let prefix = name_of(path).split('-').next().unwrap();
    DIALECTS.into_iter().find(|dialect| dialect.ends_with(prefix)).unwrap()
}

fn payloads(body: &[u8]) -> impl Iterator<Item = &str> {
    str::from_utf8(body)
        .unwrap()
        .lines()
        .filter_map(|line| line.strip_prefix("data:"))
        .map(str::trim)
}

/// The llama.cpp streams have no stated results. They are regular enough to be simply added up.
fn derive_expected(dialect: &str, body: &[u8]) -> Value {
    let frames: Vec<Value> = payloads(body).filter_map(|data| data.parse().ok()).collect();
    let join = |kind: &str, pointer: &str| -> String {
        let frames = frames.iter().filter(|frame| frame["type"].text().ends_with(kind));
        frames.filter_map(|frame| frame.pointer(pointer)?.as_str()).collect()
    };
    let last =
        |pointer: &str| frames.iter().rev().find_map(|frame| frame.pointer(pointer)?.as_u64());
    let (texts, usage) = match dialect {
        "openai-chat" => (
            [
                "delta/content",
                "delta/reasoning_content",
                "delta/tool_calls/0/function/name",
                "delta/tool_calls/0/function/arguments",
                "finish_reason",
            ]
            .map(|field| join("", &format!("/choices/0/{field}"))),
            [last("/usage/prompt_tokens"), None, last("/usage/completion_tokens")],
        ),
        "openai-responses" => (
            [
                join("output_text.delta", "/delta"),
                join("reasoning_text.delta", "/delta"),
                join("output_item.added", "/item/name"),
                join("arguments.delta", "/delta"),
                join("completed", "/response/status"),
            ],
            [last("/response/usage/input_tokens"), None, last("/response/usage/output_tokens")],
        ),
        _ => (
            [
                "/delta/text",
                "/delta/thinking",
                "/content_block/name",
                "/delta/partial_json",
                "/delta/stop_reason",
            ]
            .map(|pointer| join("", pointer)),
            [
                "/message/usage/input_tokens",
                "/message/usage/cache_read_input_tokens",
                "/usage/output_tokens",
            ]
            .map(last),
        ),
    };
    let ([text, reasoning, name, arguments, reason], [fresh, cached, output]) = (texts, usage);
    let input = arguments.parse::<Value>().ok();
    json!({
        "dialect": dialect,
        "text": text,
        "reasoning": reasoning,
        "toolCalls": Vec::from_iter(input.map(|input| json!({ "name": name, "input": input }))),
        "finish": match reason.as_str() {
            "length" | "max_tokens" => "length",
            _ if name.is_empty() => "stop",
            _ => "tool_calls",
        },
        "usage": { "input": fresh.unwrap() + cached.unwrap_or(0), "output": output.unwrap() },
    })
}

/// Equal as JSON values, where `1.0` is `1`.
fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, a)| right.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => left == right,
    }
}

fn differences(playback: &Playback, expected: &Value) -> Vec<String> {
    let mut differences = Vec::new();
    let mut compare = |field: &str, actual: Value, expected: &Value| {
        if !expected.is_null() && !is_same(&actual, expected) {
            differences.push(format!(
                "{field} is {:.300}, not {:.300}",
                actual.to_text(),
                expected.to_text()
            ));
        }
    };
    let step = playback.step();
    for field in ["text", "reasoning"] {
        compare(field, step[field].clone(), &expected[field]);
        let deltas = playback.each(&format!("{field}.delta"), "text");
        compare(
            "deltas",
            deltas.items().iter().map(Value::text).collect::<String>().into(),
            &expected[field],
        );
    }
    compare("finish", step["finishReason"].text().replace('-', "_").into(), &expected["finish"]);
    compare("error", playback.error().is_object().into(), &(expected["error"] == true).into());
    for (counter, count) in expected["usage"].as_object().into_iter().flatten() {
        compare(counter, step["usage"][format!("{counter}Tokens")].clone(), count);
    }
    let calls = step["toolCalls"].items().iter().enumerate().map(|(index, call)| {
        let mut found = json!({ "name": call["toolName"], "input": call["input"] });
        if expected["toolCalls"][index]["id"].is_string() {
            found["id"] = call["toolCallId"].clone();
        }
        found
    });
    compare("toolCalls", calls.collect(), &expected["toolCalls"]);
    let executed = playback.each("tool.input.start", "providerExecuted");
    let executed = executed.items().iter().filter(|flag| **flag == true).count();
    compare("providerToolCalls", executed.into(), &expected["providerToolCalls"]);
    differences
}

/// Reports the faults of all cases together.
fn check_each(check: impl Fn(&Case) -> Vec<String>) {
    let mut faults = Vec::new();
    for case in cases() {
        faults.extend(check(&case).iter().map(|fault| format!("{}: {fault}", case.name)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn differs_when_read_as(case: &Case, reads: Vec<&[u8]>) -> bool {
    play(&settings(&case.dialect, json!({})), 200, &[reads]) != decode(&case.dialect, &case.body)
}

#[test]
fn each_stream_gives_its_expected_result() {
    check_each(|case| differences(&decode(&case.dialect, &case.body), &case.expected));
}

#[test]
fn reading_byte_by_byte_changes_nothing() {
    check_each(|case| {
        let differs = differs_when_read_as(case, case.body.chunks(1).collect());
        Vec::from_iter(differs.then(|| "differs".to_owned()))
    });
}

#[test]
fn random_cuts_change_nothing() {
    check_each(|case| {
        let differs = |seed: &u64| {
            let mut random = fastrand::Rng::with_seed(*seed);
            let (mut rest, mut reads) = (case.body.as_slice(), Vec::new());
            while !rest.is_empty() {
                let length = random.usize(..=8 << (3 * seed)).min(rest.len());
                reads.extend(rest.split_off(..length));
            }
            differs_when_read_as(case, reads)
        };
        (0..4).filter(differs).map(|seed| format!("differs with seed {seed}")).collect()
    });
}

#[test]
fn the_fast_path_gives_the_events_of_the_decoder() {
    check_each(|case| {
        if case.dialect == "bedrock" {
            return Vec::new();
        }
        // An empty frame after each real one makes the run forget the shape that it has learnt.
        let spaced: String =
            payloads(&case.body).map(|it| format!("data: {it}\n\ndata: {{}}\n\n")).collect();
        Vec::from_iter(
            differs_when_read_as(case, vec![spaced.as_bytes()]).then(|| "differs".to_owned()),
        )
    });
}

#[test]
fn most_frames_can_take_the_fast_path() {
    // Our own streams are too short to say what a usual reply is made of.
    if providers().is_none() {
        return;
    }
    let cases = cases();
    for dialect in ["openai-chat", "openai-responses", "anthropic"] {
        let (mut frames, mut matched) = (0, 0);
        for case in cases.iter().filter(|case| case.dialect == dialect) {
            let mut decoder = wire::dialect(dialect).decoder(&Default::default());
            let mut shape: Option<Shape> = None;
            for data in payloads(&case.body) {
                frames += 1;
                if shape.as_ref().is_some_and(|shape| shape.delta(data.as_bytes()).is_some()) {
                    matched += 1;
                    continue;
                }
                let (frame, mut chunks) = (json::parse(data).unwrap_or_default(), Vec::new());
                decoder.frame(&frame, &mut chunks);
                shape = match chunks.as_slice() {
                    [Chunk::Delta(_, text)] => {
                        Shape::learn(data.as_bytes(), text, decoder.delta_fields())
                    }
                    _ => None,
                };
            }
        }
        assert!(matched * 3 > frames * 2, "{dialect}: {matched} of {frames}");
    }
}

#[test]
fn each_reply_can_be_sent_on_in_every_dialect() {
    check_each(|case| {
        let mut faults = Vec::new();
        for length in [case.body.len(), case.body.len() * 2 / 3, case.body.len() / 3] {
            let playback = decode(&case.dialect, &case.body[..length]);
            for dialect in DIALECTS {
                let body = playback.follow_up(&settings(dialect, json!({})));
                let broken = rules::check(dialect, &body).err();
                faults.extend(broken.map(|rule| format!("{length} bytes, to {dialect}: {rule}")));
            }
        }
        faults
    });
}

#[test]
fn recorded_signatures_go_back_to_their_model_and_to_no_other() {
    fn collect(value: &Value, found: &mut Vec<String>) {
        const SEALED: [&str; 5] =
            ["signature", "thoughtSignature", "encrypted_content", "redactedContent", "data"];
        value.items().iter().for_each(|item| collect(item, found));
        for (key, field) in value.as_object().into_iter().flatten() {
            match field.filled() {
                Some(text) if SEALED.contains(&key.as_str()) => found.push(json::stringify(text)),
                _ => collect(field, found),
            }
        }
    }
    check_each(|case| {
        let playback = decode(&case.dialect, &case.body);
        let (calls, mut sealed) = (playback.each("tool.input.start", "toolCallId"), Vec::new());
        for part in playback.messages[1]["parts"].items() {
            // The result of a call in an earlier response cannot be sent without that call.
            let answers = &part["providerMetadata"]["anthropic"]["block"]["tool_use_id"];
            if answers.is_null() || calls.items().contains(answers) {
                collect(part["providerMetadata"].or(&part["callProviderMetadata"]), &mut sealed);
            }
        }
        let [own, other] = ["model", "other"].map(|model| {
            playback.follow_up(&settings(&case.dialect, json!({ "model": model }))).to_string()
        });
        let misplaced = sealed.iter().filter(|text| !own.contains(*text) || other.contains(*text));
        misplaced.map(|text| format!("{text:.40} is misplaced")).collect()
    });
}

#[test]
fn llama_cpp_overflow_has_its_own_code() {
    for path in files(&in_project("tests/corpus/llama-cpp"), &[".response.json"]) {
        let body = fs::read(&path).unwrap();
        let playback = play(&settings(llama_dialect(&path), json!({})), 400, &[vec![&body]]);
        assert_eq!(playback.error()["code"], "context_overflow", "{path:?}");
    }
}
