//! What earlier requests wrote is used again, and that never changes a byte of a request.
//!
//! Each seed makes a conversation, sends it with each setting changed in turn, and then keeps
//! changing its messages and settings. `SEED=123` repeats one, and `SEEDS=5000` plays more.

use std::{env, iter, mem};

use fastrand::Rng;
use millrace::agent::{Effect, History, Run};
use millrace::dialect::{Body, Prompt, Settings};
use millrace::json::{self, ValueExt};
use millrace::stored::StoredMessage;
use serde_json::{Value, json};

use super::history::{assistant, call, text};
use crate::wire::{DIALECTS, dialect, settings, typed, user};

const SEEDS: u64 = 16;
const CHANGES: usize = 80;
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

/// What the shim keeps of a conversation between its requests.
#[derive(Default)]
struct Host {
    history: History,
    keeps_written: bool,
    given: Vec<Value>,
    passages: Vec<String>,
}

/// All that a request's history has a say in.
#[derive(Debug, PartialEq)]
struct Outcome {
    body: String,
    /// The other effects, and those of a refusal.
    effects: Vec<String>,
}

/// How many of a body's messages the host had, and how many the core wrote.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
struct Work {
    reused: usize,
    written: usize,
}

impl Host {
    fn keeping() -> Self {
        Self { keeps_written: true, ..Self::default() }
    }

    /// A run's first request, which is then refused.
    fn request(&mut self, asked: &Conversation, settings: &Value) -> (Outcome, Work) {
        let mut config = asked.config.clone();
        // An answer that has yet to be made into structured output, which takes an unstored turn.
        let answer: StoredMessage = typed(&assistant(json!([text("Yes")])));
        let resumed = config["output"].is_object().then_some(&answer);
        config["hasGoals"] = asked.goal.is_object().into();
        let (mut run, _) = Run::start(typed(&config), resumed);
        self.history.keeps_written = self.keeps_written;
        run.set_history(mem::take(&mut self.history), false);
        if asked.goal.is_object() {
            run.handle(typed(&json!({ "goal": asked.goal })));
        }
        let (messages, files) = (self.changes_in(&asked.messages), offered_in(&asked.messages));
        let prepared = json!({ "settings": settings, "messages": messages, "files": files });
        let (mut outcome, mut work) =
            (Outcome { body: String::new(), effects: Vec::new() }, Work::default());
        for effect in run.handle(typed(&json!({ "prepared": prepared }))) {
            let Effect::Send { mut body, reused, sections, .. } = effect else {
                outcome.effects.push(json::stringify(&effect));
                continue;
            };
            work =
                Work { reused: body.layout.reused_messages, written: body.messages.items().len() };
            outcome.body = self.assemble(&mut body, reused as usize, sections);
        }
        run.handle(typed(&json!({ "response": { "status": 400 } })));
        run.read(json!({ "error": { "message": asked.refusal } }).to_string().as_bytes());
        outcome.effects.push(json::stringify(&run.handle(typed(&json!("bodyEnd")))));
        self.history = run.take_history();
        (outcome, work)
    }

    /// The messages and parts that differ from those given before, and always the last message.
    fn changes_in(&mut self, messages: &[Value]) -> Vec<Value> {
        // As text, since equal values may differ in the order of their keys.
        let is_same = |one: &Value, other: &Value| json::stringify(one) == json::stringify(other);
        let mut changes = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            let before = self.given.get(index).unwrap_or(&Value::Null);
            if is_same(before, message) && index < messages.len() - 1 {
                continue;
            }
            let parts = message["parts"].items();
            let pairs = parts.iter().zip(before["parts"].items());
            let kept = pairs.take_while(|(part, earlier)| is_same(part, earlier)).count();
            let mut change = message.clone();
            change["parts"] = parts[kept..].into();
            change["index"] = index.into();
            change["keptParts"] = kept.into();
            changes.push(change);
        }
        self.given = messages.to_vec();
        changes
    }

    fn assemble(&mut self, body: &mut Body, reused: usize, sections: u32) -> String {
        let piece_bytes = self.given.len() * 10;
        let mut take_section = || -> String {
            iter::repeat_with(|| body.take(piece_bytes)).take_while(|it| !it.is_empty()).collect()
        };
        assert!(reused <= self.passages.len());
        self.passages.truncate(reused);
        let start = take_section();
        self.passages.extend((1..sections).map(|_| take_section()));
        [start, self.passages.concat(), take_section()].concat()
    }
}

/// The users' files, as the shim offers them.
fn offered_in(messages: &[Value]) -> Vec<Value> {
    let asked = messages.iter().filter(|message| message["role"] == "user");
    let files = asked.flat_map(|it| it["parts"].items()).filter(|part| part["type"] == "file");
    let offer = |(id, file): (usize, &Value)| {
        let trace = file["url"].text().rsplit(',').next();
        json!({ "id": id, "isNew": true, "mediaType": file["mediaType"], "trace": trace })
    };
    files.enumerate().map(offer).collect()
}

fn config() -> Value {
    json!({ "entropy": "seed", "messageId": "open", "maxSteps": 1 })
}

struct Conversation {
    rng: Rng,
    config: Value,
    settings: Value,
    messages: Vec<Value>,
    goal: Value,
    refusal: String,
    made: usize,
}

impl Conversation {
    fn of(seed: u64, dialect: &str, messages: Vec<Value>) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            config: config(),
            settings: settings(dialect, json!({})),
            messages,
            goal: Value::Null,
            refusal: String::new(),
            made: 0,
        }
    }

    fn new(seed: u64, dialect: &str) -> Self {
        let mut conversation = Self::of(seed, dialect, Vec::new());
        conversation.settings["model"] = conversation.pick(&MODELS).into();
        if dialect == "ai-sdk" {
            let provider = conversation.pick(&PROVIDERS);
            conversation.settings["sdk"] = json!({ "provider": provider, "version": "v4" });
        }
        conversation.change_compaction();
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
        // Only a user's files are offered, so no other may have the trace of one.
        self.made += 1;
        let url = format!("{url}{}x", self.made);
        let filename = self.pick(&[None, Some("a.pdf"), Some("b.pdf")]);
        json!({ "type": "file", "mediaType": media_type, "url": url, "filename": filename })
    }

    /// What any dialect's decoder might have stored, for the model in use.
    fn metadata(&mut self, mut memo: Value) -> Value {
        memo["model"] = self.settings["model"].clone();
        memo["provider"] = self.settings["sdk"]["provider"].clone();
        let (words, checksum) = (self.words(), self.checksum());
        for (field, value) in [
            ("signature", json!(words)),
            ("thoughtSignature", json!(words)),
            ("field", json!(self.pick(&["reasoning", "reasoning_content", "content"]))),
            ("id", json!(self.pick(&["item1", "item2"]))),
            ("prefix", self.pick(&[1.into(), checksum.clone(), checksum])),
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

    /// What a model that binds its thinking would bind it to now.
    fn checksum(&self) -> Value {
        let mut settings: Settings = typed(&self.settings);
        let mut prompt = Prompt::new(0).read(&[], "", &settings);
        settings.dialect().request(&mut settings, &mut prompt, &mut None);
        settings.prefix.into()
    }

    fn call(&mut self) -> Value {
        let (words, file) = (self.words(), self.file());
        let changes = self.pick(&[
            json!({ "output": words }),
            json!({ "output": { "found": words.repeat(40) } }),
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
        // A message that a hook adds has no id.
        let is_added = self.rng.u8(..if role == "assistant" { 100 } else { 12 }) == 0;
        let id = if is_added { String::new() } else { format!("m{}", self.made) };
        self.messages.push(json!({ "id": id, "role": role, "parts": parts }));
    }

    /// One more step of the turn that the model is in.
    fn add_step(&mut self) {
        if self.messages.last().unwrap()["role"] != "assistant" {
            self.made += 1;
            let id = format!("m{}", self.made);
            self.messages.push(json!({ "id": id, "role": "assistant", "parts": [] }));
        }
        let step = [self.assistant_part(), self.assistant_part(), self.call()];
        let last = self.messages.last_mut().unwrap();
        last["parts"].as_array_mut().unwrap().push(json!({ "type": "step-start" }));
        last["parts"].as_array_mut().unwrap().extend(step);
    }

    /// Makes it the run's own message, whose last step may have been cut off.
    fn open(&mut self, index: usize) {
        let message = &mut self.messages[index];
        self.config["messageId"] = message["id"].filled().unwrap_or("open").into();
        if self.rng.bool() {
            message["metadata"]["millrace"]["midStep"] = self.rng.bool().into();
        }
    }

    /// No message is old enough to go, so a window that is full has results cut.
    fn change_compaction(&mut self) {
        let window = |tokens: u32| json!({ "contextWindow": tokens, "thresholdTokens": tokens, "keepRecent": 1_000 });
        let (wide, narrow) = (window(1_000_000), window(self.rng.u32(300..4_000)));
        self.config["compaction"] =
            self.pick(&[Value::Null, Value::Null, wide.clone(), wide, narrow]);
    }

    /// One that blames earlier thinking, or a file by its place.
    fn change_refusal(&mut self, body: &str) {
        let body = json::parse(body).unwrap_or_default();
        let field =
            ["messages", "input", "contents", "prompt"].into_iter().find(|it| body[it].is_array());
        let field = field.unwrap_or_default();
        let message = self.rng.usize(..=body[field].items().len());
        let list = if field == "contents" { "parts" } else { "content" };
        let place = format!("Bad {field}.{message}.{list}.{}", self.rng.u8(..2));
        self.refusal = self.pick(&[&place, &place, "Invalid signature"]).to_owned();
    }

    fn change(&mut self) {
        if self.messages.len() < 2 {
            return self.add_message();
        }
        let (any, last) = (self.rng.usize(..self.messages.len()), self.messages.len() - 1);
        match self.rng.u8(..32) {
            0..3 | 16..20 => self.add_message(),
            20..26 => self.add_step(),
            26 => self.open(any),
            27 => self.open(last),
            28 => self.change_compaction(),
            29 => {
                let goal = json!({ "id": "goal", "objective": self.words(), "maxRuns": 3 });
                self.goal = self.pick(&[Value::Null, goal]);
            }
            30 | 31 => {
                let output = json!({ "mode": "final-turn", "maxRetries": 1, "reuse": false });
                self.config["output"] = self.pick(&[Value::Null, Value::Null, Value::Null, output]);
            }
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
        let place = json!({ "messageId": self.messages[index]["id"], "part": self.rng.u8(..3) });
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
        ("reasoning", json!([{ "budgetTokens": 2_000 }, null])),
        ("outputSchema", json!([{ "type": "object" }, null])),
        ("tools", json!([[], [{ "name": "look" }], [{ "name": "look_up" }], [typed_tool]])),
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
    let number = |name| env::var(name).ok().map(|value| value.parse().unwrap());
    let chosen = number("SEED");
    let mut total = Work::default();
    for seed in chosen.map_or(0..number("SEEDS").unwrap_or(SEEDS), |seed| seed..seed + 1) {
        for dialect in all_dialects() {
            let mut conversation = Conversation::new(seed, dialect);
            let mut host = Host::keeping();
            let mut requests = 0;
            let mut check = |conversation: &Conversation, settings: &Value| {
                requests += 1;
                host.keeps_written = requests % 50 > 0;
                let (outcome, work) = host.request(conversation, settings);
                let (expected, whole) = Host::default().request(conversation, settings);
                assert_eq!(outcome, expected, "SEED={seed}, from {dialect}, request {requests}");
                assert_eq!(whole, Work { reused: 0, written: work.reused + work.written });
                total.reused += work.reused;
                total.written += work.written;
                outcome.body
            };
            for patch in setting_patches() {
                let mut settings = conversation.settings.clone();
                json::merge(&mut settings, &patch);
                check(&conversation, &conversation.settings);
                check(&conversation, &settings);
            }
            for _ in 0..CHANGES {
                conversation.change();
                let body = check(&conversation, &conversation.settings);
                conversation.change_refusal(&body);
            }
        }
    }
    assert!(chosen.is_some() || total.reused > total.written / 3, "{total:?}");
}

fn step(number: usize) -> [Value; 2] {
    [json!({ "type": "step-start" }), call(&format!("call{number}"), json!({}))]
}

/// A question with a file, and an answer with a call.
fn round(number: usize) -> [Value; 2] {
    let url = format!("data:application/pdf;base64,AAAA{number}x");
    let file = json!({ "type": "file", "mediaType": "application/pdf", "url": url });
    let [start, call] = step(number);
    let parts = json!([start, call, start, text("Yes")]);
    [
        json!({ "id": format!("q{number}"), "role": "user", "parts": [file, text("Hi")] }),
        json!({ "id": format!("a{number}"), "role": "assistant", "parts": parts }),
    ]
}

fn talk(rounds: usize, dialect: &str) -> Conversation {
    Conversation::of(0, dialect, (0..rounds).flat_map(round).chain([user("More")]).collect())
}

/// How many messages a request writes after `change`, in a conversation of this many rounds.
fn count_written(rounds: usize, dialect: &str, change: fn(&mut Conversation, usize)) -> usize {
    let (mut conversation, mut host) = (talk(rounds, dialect), Host::keeping());
    let mut work = Work::default();
    for number in rounds..2 * rounds {
        change(&mut conversation, number);
        work = host.request(&conversation, &conversation.settings).1;
    }
    work.written
}

#[test]
fn what_a_request_writes_does_not_grow_with_its_history() {
    let changes: [fn(&mut Conversation, usize); 4] = [
        |talk, number| talk.messages.extend(round(number)),
        |talk, number| {
            talk.messages.extend(round(number));
            talk.settings["system"] = format!("It is {number} o'clock.").into();
            talk.settings["tools"] = json!([{ "name": format!("tool{number}") }]);
        },
        |talk, number| {
            talk.messages.extend(round(number));
            talk.goal = json!({ "id": "goal", "objective": "Grind", "maxRuns": 3 });
            talk.config["compaction"] =
                json!({ "contextWindow": 1_000_000, "thresholdTokens": 900_000, "keepRecent": 2 });
        },
        // The steps of one run.
        |talk, number| {
            if talk.messages.last().unwrap()["id"] != "open" {
                talk.messages.push(json!({ "id": "open", "role": "assistant", "parts": [] }));
            }
            talk.messages.last_mut().unwrap()["parts"].as_array_mut().unwrap().extend(step(number));
        },
    ];
    for dialect in all_dialects() {
        for (index, change) in changes.into_iter().enumerate() {
            let [few, many] = [6, 60].map(|rounds| count_written(rounds, dialect, change));
            assert!(few == many && few <= 10, "{dialect}, change {index}: {few} and {many}");
        }
    }
}

#[test]
fn an_edit_rewrites_little_of_what_is_before_it() {
    let (mut conversation, mut host) = (talk(500, "anthropic"), Host::keeping());
    host.request(&conversation, &conversation.settings);
    conversation.messages.truncate(900);
    conversation.messages.push(user("Otherwise"));
    let (_, work) = host.request(&conversation, &conversation.settings);
    assert!(work.reused > 1_700 && work.written < 100, "{work:?}");
}

/// Sends it before and after `change`, which must bear on the earliest reasoning.
fn check_reasoning_after(mut conversation: Conversation, change: fn(&mut Conversation)) {
    let mut host = Host::keeping();
    let (before, _) = host.request(&conversation, &conversation.settings);
    change(&mut conversation);
    let (after, _) = host.request(&conversation, &conversation.settings);
    assert_ne!(before.body.contains("First thought"), after.body.contains("First thought"));
    assert_eq!(after, Host::default().request(&conversation, &conversation.settings).0);
}

/// A turn of several passages, which begins with reasoning that has this memo.
fn add_long_turn(conversation: &mut Conversation, mut memo: Value) {
    memo["model"] = conversation.settings["model"].clone();
    let metadata = json!({ dialect(conversation.settings["dialect"].text()).namespace(): memo });
    let mut parts: Vec<_> = (0..100).flat_map(step).collect();
    let thought =
        json!({ "type": "reasoning", "text": "First thought", "providerMetadata": metadata });
    parts.insert(1, thought);
    conversation.messages.push(json!({ "id": "long", "role": "assistant", "parts": parts }));
    conversation.messages.push(user("More"));
}

#[test]
fn a_turn_is_written_again_when_the_message_that_ended_it_goes() {
    let mut conversation = talk(0, "openai-chat");
    conversation.settings["compat"] = json!({ "reasoningHistory": "turn" });
    add_long_turn(&mut conversation, json!({ "field": "reasoning" }));
    check_reasoning_after(conversation, |talk| drop(talk.messages.pop()));
}

#[test]
fn thinking_is_dropped_from_a_passage_when_what_it_is_bound_to_changes() {
    let mut conversation = talk(0, "anthropic");
    conversation.settings["model"] = "claude-opus-5-5".into();
    let memo = json!({ "signature": "signed", "prefix": conversation.checksum() });
    add_long_turn(&mut conversation, memo);
    check_reasoning_after(conversation, |talk| talk.settings["system"] = "Be brief.".into());
}

#[test]
fn extra_body_may_replace_the_messages() {
    let (conversation, mut host) = (talk(3, "openai-chat"), Host::keeping());
    let (usual, _) = host.request(&conversation, &conversation.settings);
    for messages in [json!([null, 1]), json!("none"), Value::Null] {
        let mut settings = conversation.settings.clone();
        settings["extraBody"] = json!({ "messages": messages });
        let (outcome, _) = host.request(&conversation, &settings);
        assert_eq!(json::parse(&outcome.body).unwrap()["messages"], messages);
        assert_eq!(host.request(&conversation, &conversation.settings).0, usual);
    }
}
