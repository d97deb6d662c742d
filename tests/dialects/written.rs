//! What earlier requests wrote is used again, and that never changes a byte of a request.
//!
//! Each seed makes a conversation, sends it with each setting changed in turn, and then keeps
//! changing its messages and settings. `SEED=123` repeats one.

use std::{env, iter, mem};

use fastrand::Rng;
use millrace::agent::{Effect, History, Run};
use millrace::dialect::Body;
use millrace::json::{self, ValueExt};
use serde_json::{Value, json};

use super::history::{assistant, call, text};
use crate::wire::{DIALECTS, dialect, settings, typed, user};

const SEEDS: u64 = 30;
const CHANGES: usize = 40;
/// Between them, they have every capability that bears on how a history is written.
const MODELS: [&str; 8] = [
    "model",
    "gpt-5.5",
    "claude-sonnet-4-5",
    "claude-opus-5-5",
    "gemini-2.5-flash",
    "gemini-3-pro",
    "mistral-large",
    "deepseek-reasoner",
];
const PROVIDERS: [&str; 5] =
    ["anthropic.messages", "openai.responses", "openai.chat", "google.chat", "amazon-bedrock"];
const NO_TOOLS: u32 = 1 << 21;
const NO_REPLAY: u32 = 1 << 16;

fn all_dialects() -> impl Iterator<Item = &'static str> {
    DIALECTS.into_iter().chain(["ai-sdk"])
}

/// The body of a run's first request. With `kept`, it starts from what earlier requests left there.
fn body(config: &Value, settings: &Value, messages: &[Value], kept: Option<&mut History>) -> Body {
    let (mut run, _) = Run::start(typed(config), None);
    let is_kept = kept.is_some();
    let mut fresh = History::default();
    let history = kept.unwrap_or(&mut fresh);
    run.history = mem::take(history);
    run.history.keeps_written = is_kept;
    let prepared = json!({ "settings": settings, "messages": messages });
    let effects = run.handle(typed(&json!({ "prepared": prepared })));
    *history = run.history;
    let sent = effects.into_iter().find_map(|effect| match effect {
        Effect::Send { body, .. } => Some(body),
        _ => None,
    });
    sent.expect("a request")
}

fn config() -> Value {
    json!({ "entropy": "seed", "messageId": "open", "maxSteps": 1 })
}

fn count_reused(body: &Body) -> usize {
    body.messages.items().iter().filter(|message| message.is_null()).count()
}

struct Conversation {
    rng: Rng,
    config: Value,
    settings: Value,
    messages: Vec<Value>,
    made: usize,
}

impl Conversation {
    fn new(seed: u64, dialect: &str) -> Self {
        let mut conversation = Self {
            rng: Rng::with_seed(seed),
            config: config(),
            settings: settings(dialect, json!({})),
            messages: Vec::new(),
            made: 0,
        };
        conversation.settings["model"] = conversation.pick(&MODELS).into();
        if dialect == "ai-sdk" {
            let provider = conversation.pick(&PROVIDERS);
            conversation.settings["sdk"] = json!({ "provider": provider, "version": "v4" });
        }
        // The window is never full, so it only applies what the messages record.
        conversation.config["compaction"] =
            json!({ "contextWindow": 1_000_000, "thresholdTokens": 900_000, "keepRecent": 2 });
        (0..8).for_each(|_| conversation.add_message());
        conversation
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Few, and some of one length, so that an edit often leaves a near twin of what was written.
    fn words(&mut self) -> &'static str {
        self.pick(&[
            "One",
            "Two",
            "Onf",
            "",
            " \n",
            "Ends in a space ",
            "\"Zwölf\" 😀\n\u{1}",
            "Error",
        ])
    }

    fn file(&mut self) -> Value {
        let (media_type, url) = self.pick(&[
            ("image/png", "data:image/png;base64,AAAA"),
            ("image/png", "https://files.test/a.png"),
            ("application/pdf", "data:application/pdf;base64,BBBB"),
            ("text/csv", "data:text/csv;base64,CCCC"),
        ]);
        let filename = self.pick(&[None, Some("a.pdf"), Some("b.pdf")]);
        json!({ "type": "file", "mediaType": media_type, "url": url, "filename": filename })
    }

    /// What any dialect's decoder might have stored, for the model in use.
    fn metadata(&mut self, mut memo: Value) -> Value {
        memo["model"] = self.settings["model"].clone();
        memo["provider"] = self.settings["sdk"]["provider"].clone();
        let words = self.words();
        for (field, value) in [
            ("signature", json!(words)),
            ("thoughtSignature", json!(words)),
            ("field", json!(self.pick(&["reasoning", "reasoning_content", "content"]))),
            ("id", json!(self.pick(&["item1", "item2"]))),
            ("prefix", json!(1)),
            ("providerOptions", self.pick(&[json!({ "a": 1, "b": 2 }), json!({ "b": 2, "a": 1 })])),
            ("citations", json!([{ "url": words }])),
            ("caller", json!({ "tool_id": "server1" })),
            ("container", json!(words)),
        ] {
            if self.rng.bool() {
                memo[field] = value;
            }
        }
        json!({ dialect(self.settings["dialect"].text()).namespace(): memo })
    }

    fn call(&mut self) -> Value {
        let (words, file) = (self.words(), self.file());
        let changes = self.pick(&[
            json!({ "output": words }),
            json!({ "output": { "found": words.repeat(20) } }),
            json!({ "input": { "at": words } }),
            json!({ "input": words }),
            json!({ "state": "output-error", "errorText": words }),
            json!({ "state": "approval-requested" }),
            json!({ "type": "tool-look.up" }),
            json!({ "toolMetadata": { "millrace": { "corrected": true } } }),
            json!({ "toolMetadata": { "millrace": { "modelOutput": { "files": [file] } } } }),
        ]);
        let own_id = format!("call{}", self.rng.u8(..));
        let mut part =
            call(self.pick(&[&own_id, &own_id, "twin", "", "a:b", "c00000001"]), changes);
        if self.rng.bool() {
            part["callProviderMetadata"] = self.metadata(json!({}));
        }
        part
    }

    fn provider_call(&mut self) -> Value {
        let id = self.pick(&["server1", "server2"]);
        let metadata = self.metadata(json!({
            "block": { "type": "server_tool_use", "id": id },
            "item": { "type": "web_search_call", "id": id },
            "part": { "executableCode": {} },
            "toolUse": { "toolUseId": id },
            "toolCallId": id,
        }));
        let input = json!({ "query": self.words() });
        call(
            id,
            json!({ "providerExecuted": true, "input": input, "callProviderMetadata": metadata }),
        )
    }

    fn opaque_part(&mut self) -> Value {
        let id = self.pick(&["server1", "server2"]);
        let memo = self.pick(&[
            json!({
                "block": {
                    "type": "web_search_tool_result", "tool_use_id": id,
                    "toolResult": { "toolUseId": id },
                },
                "part": { "type": "tool-result", "toolCallId": id, "codeExecutionResult": {} },
            }),
            json!({
                "block": { "type": "redacted_thinking" },
                "item": { "type": "reasoning", "id": id },
                "part": { "type": "custom" },
                "reasoning_details": [{ "type": "reasoning.encrypted" }],
            }),
            json!({}),
        ]);
        json!({ "type": "custom", "providerMetadata": self.metadata(memo) })
    }

    fn assistant_part(&mut self) -> Value {
        let words = self.words();
        let encrypted = self.pick(&[Some(words), None]);
        let reasoning = json!({ "item": { "type": "reasoning", "encrypted_content": encrypted } });
        match self.rng.u8(..18) {
            0..3 => text(words),
            3 => {
                json!({ "type": "text", "text": words, "providerMetadata": self.metadata(json!({})) })
            }
            4..6 => {
                let metadata = self.metadata(reasoning);
                json!({ "type": "reasoning", "text": words, "providerMetadata": metadata })
            }
            6..10 => self.call(),
            10..13 => json!({ "type": "step-start" }),
            13 => self.provider_call(),
            14..16 => self.opaque_part(),
            16 => json!({ "type": "steering-message", "parts": [text(words)] }),
            _ => self.user_part(),
        }
    }

    fn user_part(&mut self) -> Value {
        if self.rng.u8(..6) == 0 { self.file() } else { text(self.words()) }
    }

    fn part_for(&mut self, role: &str) -> Value {
        if role == "assistant" { self.assistant_part() } else { self.user_part() }
    }

    fn add_message(&mut self) {
        let usual = if self.messages.len().is_multiple_of(2) { "user" } else { "assistant" };
        let role = self.pick(&[usual, usual, usual, usual, usual, "user", "assistant", "system"]);
        let count = self.rng.usize(1..if role == "assistant" { 8 } else { 3 });
        let parts: Vec<_> = iter::repeat_with(|| self.part_for(role)).take(count).collect();
        self.made += 1;
        self.messages
            .push(json!({ "id": format!("m{}", self.made), "role": role, "parts": parts }));
    }

    fn change(&mut self) {
        if self.messages.len() < 2 {
            return self.add_message();
        }
        let (any, last) = (self.rng.usize(..self.messages.len()), self.messages.len() - 1);
        match self.rng.u8(..16) {
            0..3 => self.add_message(),
            3..5 => self.edit(last, |parts, _, new| parts.push(new)),
            5..7 => self.edit(any, |parts, at, new| parts[at] = new),
            7 => self.reword(any),
            8 if self.rng.bool() => self.messages.truncate(any + 1),
            8 => drop(self.messages.remove(any)),
            9 => self.record_compaction(any),
            10 => {
                self.config["limits"] = json!({ "maxToolTextBytes": self.pick(&[50, 60, 1_000]) })
            }
            _ => self.change_setting(),
        }
    }

    fn edit(&mut self, index: usize, edit: fn(&mut Vec<Value>, usize, Value)) {
        let new = self.part_for(&self.messages[index]["role"].to_text());
        let parts = self.messages[index]["parts"].as_array_mut().unwrap();
        let at = self.rng.usize(..parts.len());
        edit(parts, at, new);
    }

    /// Changes one value, wherever it is in the message.
    fn reword(&mut self, index: usize) {
        let (old, new) = self.pick(&[
            ("One", "Onf"),
            ("sky", "sea"),
            ("tool-look", "tool-peek"),
            ("\"call", "\"llac"),
            (r#""a":1,"b":2"#, r#""b":2,"a":1"#),
            (r#""output-available""#, r#""output-error","errorText":"blue""#),
            (r#""type":"reasoning","text""#, r#""type":"text","text""#),
        ]);
        let changed = self.messages[index].to_string().replacen(old, new, 1);
        self.messages[index] = json::parse(&changed).unwrap();
    }

    fn record_compaction(&mut self, index: usize) {
        let place = json!({ "messageId": self.messages[index]["id"], "part": 0 });
        let summarized = json!({ "summarizedBefore": place, "summary": self.words() });
        let compaction = self.pick(&[json!({ "prunedBefore": place }), summarized]);
        let metadata = json!({ "millrace": { "compaction": compaction } });
        self.messages.last_mut().unwrap()["metadata"] = metadata;
    }

    fn change_setting(&mut self) {
        let patch = self.pick(&setting_patches());
        json::merge(&mut self.settings, &patch);
    }
}

/// Each value of each setting that bears on a history, as a merge patch.
fn setting_patches() -> Vec<Value> {
    let switch = json!([true, false, null]);
    let typed_tool = json!({ "name": "look", "sdk": { "id": "package.look" } });
    let choices = [
        ("model", json!(MODELS)),
        ("dialect", all_dialects().collect()),
        ("sdk.provider", json!(PROVIDERS)),
        ("sdk.version", json!(["v3", "v4"])),
        ("system", json!(["Be brief.", null])),
        ("promptCache", json!([{}, { "ttl": "1h" }, null])),
        ("tools", json!([[], [{ "name": "look" }], [typed_tool]])),
        ("toolChoice", json!(["auto", "none"])),
        ("repairs", json!([0, NO_TOOLS, NO_REPLAY])),
        ("compat.alternateRoles", switch.clone()),
        ("compat.store", switch.clone()),
        ("compat.files", switch.clone()),
        ("compat.shortCallIds", switch),
        ("compat.reasoningHistory", json!(["none", "turn", "all", "padded"])),
    ];
    let patch = |path: &str, value: &Value| {
        path.rsplit('.').fold(value.clone(), |inner, key| json!({ key: inner }))
    };
    choices.iter().flat_map(|(path, all)| all.items().iter().map(|it| patch(path, it))).collect()
}

#[test]
fn a_request_has_the_bytes_that_it_would_have_if_nothing_were_kept() {
    let chosen = env::var("SEED").ok().map(|seed| seed.parse().unwrap());
    let (mut messages_sent, mut messages_reused) = (0, 0);
    for seed in chosen.map_or(0..SEEDS, |seed| seed..seed + 1) {
        for dialect in all_dialects() {
            let mut conversation = Conversation::new(seed, dialect);
            let mut history = History::default();
            let mut requests = 0;
            let mut check = |Conversation { config, messages, .. }: &Conversation,
                             settings: &Value| {
                requests += 1;
                let mut reused = body(config, settings, messages, Some(&mut history));
                let mut fresh = body(config, settings, messages, None);
                assert_eq!(count_reused(&fresh), 0);
                messages_sent += reused.messages.items().len();
                messages_reused += count_reused(&reused);
                let pieces = iter::repeat_with(|| reused.take(requests * 10));
                assert_eq!(
                    pieces.take_while(|piece| !piece.is_empty()).collect::<String>(),
                    fresh.take(usize::MAX),
                    "SEED={seed}, starting with {dialect}, request {requests}"
                );
            };
            for patch in setting_patches() {
                let mut settings = conversation.settings.clone();
                json::merge(&mut settings, &patch);
                check(&conversation, &settings);
            }
            for _ in 0..CHANGES {
                conversation.change();
                check(&conversation, &conversation.settings);
            }
        }
    }
    assert!(chosen.is_some() || messages_reused > messages_sent / 4);
}

fn talk(rounds: usize, words: &str) -> Vec<Value> {
    let reply = |round| assistant(json!([call(&format!("call{round}"), json!({})), text(words)]));
    (0..rounds).flat_map(|round| [user("Hi"), reply(round)]).chain([user("More")]).collect()
}

/// One request keeps only so much, so a later one can have more only by using what is there.
#[test]
fn a_long_history_is_taken_in_over_several_requests() {
    let messages = talk(50, &"word ".repeat(20_000));
    for dialect in all_dialects() {
        let (settings, mut history) = (settings(dialect, json!({})), History::default());
        let mut count_new = || {
            let body = body(&config(), &settings, &messages, Some(&mut history));
            body.messages.items().len() - count_reused(&body)
        };
        let counts = [count_new(), count_new(), count_new()];
        assert!(counts[0] > counts[1] && counts[1] > 1 && counts[2] == 1, "{dialect}: {counts:?}");
    }
}

#[test]
fn extra_body_may_replace_the_messages() {
    for messages in [json!([null, 1]), json!("none"), Value::Null] {
        let mut settings = settings("openai-chat", json!({}));
        settings["extraBody"] = json!({ "messages": messages });
        let mut body = body(&config(), &settings, &talk(3, "Yes"), Some(&mut History::default()));
        assert_eq!(json::parse(&body.take(usize::MAX)).unwrap()["messages"], messages);
    }
}
