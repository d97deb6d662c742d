//! What each provider demands of a history, stated apart from the code that writes it.

use std::collections::HashSet;

use millrace::json::ValueExt;
use serde_json::Value;

type Verdict = Result<(), &'static str>;

#[track_caller]
pub fn assert_valid(dialect: &str, body: &Value) {
    if let Err(rule) = check(dialect, body) {
        panic!("invalid for {dialect}: {rule}\n{body:#}");
    }
}

pub fn check(dialect: &str, body: &Value) -> Verdict {
    match dialect {
        "openai-chat" => chat(body["messages"].items()),
        "openai-responses" => responses(body["input"].items()),
        "anthropic" => anthropic(body["messages"].items()),
        "gemini" => gemini(body["contents"].items()),
        _ => bedrock(body),
    }
}

fn require(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

fn is_plain(word: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    (1..=64).contains(&word.len()) && word.chars().all(is_allowed)
}

fn has_words(text: &Value) -> bool {
    !text.text().trim().is_empty()
}

/// Calls, which must be answered in order before anything else is said.
#[derive(Default)]
struct Ledger<'a> {
    used: HashSet<&'a str>,
    waiting: Vec<&'a str>,
}

impl<'a> Ledger<'a> {
    fn call(&mut self, id: &'a Value, name: &Value, has_object: bool) -> Verdict {
        require(self.used.insert(id.text()), "call ids are unique")?;
        require(is_plain(name.text()), "tool names are plain")?;
        self.waiting.push(id.text());
        require(has_object, "input is an object")
    }

    fn result(&mut self, id: &Value) -> Verdict {
        let is_next = !self.waiting.is_empty() && self.waiting.remove(0) == id.text();
        require(is_next, "each result answers the next call")
    }

    fn settled(&self) -> Verdict {
        require(self.waiting.is_empty(), "every call has its result first")
    }
}

fn spells_object(arguments: &Value) -> bool {
    millrace::json::parse_as::<Value>(arguments.text()).is_ok_and(|input| input.is_object())
}

fn chat(messages: &[Value]) -> Verdict {
    let mut ledger = Ledger::default();
    for message in messages {
        let (content, calls) = (&message["content"], message["tool_calls"].items());
        if message["role"] == "tool" {
            ledger.result(&message["tool_call_id"])?;
            require(content.is_string(), "a tool message holds text")?;
            continue;
        }
        ledger.settled()?;
        let is_filled = has_words(content) || !content.items().is_empty();
        require(is_filled || content.is_null() && !calls.is_empty(), "no message is empty")?;
        for call in calls {
            require((1..=40).contains(&call["id"].text().len()), "call ids are short")?;
            let function = &call["function"];
            ledger.call(&call["id"], &function["name"], spells_object(&function["arguments"]))?;
        }
    }
    require(!messages.is_empty(), "there is a message").and(ledger.settled())
}

fn responses(input: &[Value]) -> Verdict {
    let mut ledger = Ledger::default();
    let is_input = |item: &Value| item["role"] == "user" || item["type"] == "function_call_output";
    for (index, item) in input.iter().enumerate() {
        match item["type"].text() {
            "function_call" => {
                require(is_plain(item["call_id"].text()), "call ids are plain")?;
                ledger.call(&item["call_id"], &item["name"], spells_object(&item["arguments"]))?;
            }
            "function_call_output" => ledger.result(&item["call_id"])?,
            "reasoning" => {
                let leads_on = input.get(index + 1).is_some_and(|next| !is_input(next));
                require(leads_on, "reasoning is followed by what it led to")?;
            }
            _ if is_input(item) => ledger.settled()?,
            _ => {}
        }
    }
    require(!input.is_empty(), "there is an item").and(ledger.settled())
}

/// The blocks of each turn, once the roles are known to alternate.
fn turns<'a>(
    messages: &'a [Value],
    role: &str,
    field: &str,
) -> Result<Vec<&'a [Value]>, &'static str> {
    require(!messages.is_empty(), "there is a message")?;
    for (message, role) in messages.iter().zip(["user", role].into_iter().cycle()) {
        require(message["role"] == role, "roles alternate, from the user")?;
        require(!message[field].items().is_empty(), "no message is empty")?;
    }
    Ok(messages.iter().map(|message| message[field].items()).collect())
}

fn anthropic(messages: &[Value]) -> Verdict {
    let mut ledger = Ledger::default();
    let mut server_calls = Vec::new();
    for (index, blocks) in turns(messages, "assistant", "content")?.into_iter().enumerate() {
        let is_user = index % 2 == 0;
        for block in blocks {
            if is_user && block["type"] != "tool_result" {
                ledger.settled()?;
                require(server_calls.is_empty(), "server calls end before the user speaks")?;
            }
            match block["type"].text() {
                "text" => require(has_words(&block["text"]), "no text is blank")?,
                "thinking" => require(block["signature"].filled().is_some(), "thinking is signed")?,
                "tool_use" => {
                    require(is_plain(block["id"].text()), "call ids are plain")?;
                    ledger.call(&block["id"], &block["name"], block["input"].is_object())?;
                }
                "tool_result" if is_user => ledger.result(&block["tool_use_id"])?,
                kind if kind.ends_with("tool_use") => server_calls.push(&block["id"]),
                _ if block["tool_use_id"].is_string() => {
                    let place = server_calls.iter().position(|id| **id == block["tool_use_id"]);
                    server_calls.remove(place.ok_or("a server result follows its call")?);
                }
                _ => {}
            }
        }
        if is_user {
            ledger.settled()?;
        }
    }
    ledger.settled()
}

fn gemini(contents: &[Value]) -> Verdict {
    require(contents.len() % 2 == 1, "the user has the last turn")?;
    let names = |parts: &[Value], field: &str| -> Vec<(Value, Value)> {
        let named = parts.iter().filter_map(|part| part.get(field));
        named.map(|it| (it["name"].clone(), it["id"].clone())).collect()
    };
    let mut waiting = Vec::new();
    for parts in turns(contents, "model", "parts")? {
        require(names(parts, "functionResponse") == waiting, "results match the calls")?;
        waiting = names(parts, "functionCall");
        for part in parts {
            let is_signed = part["thoughtSignature"].is_string();
            let is_filled = part["text"].is_null() || has_words(&part["text"]);
            require(is_filled || is_signed, "no text is blank")?;
            require(part["thought"] != true || is_signed, "thoughts are signed")?;
            if let Some(call) = part.get("functionCall") {
                require(is_plain(call["name"].text()), "tool names are plain")?;
                require(call["args"].is_object(), "input is an object")?;
            }
        }
    }
    Ok(())
}

fn bedrock(body: &Value) -> Verdict {
    let messages = body["messages"].items();
    require(messages.len() % 2 == 1, "the user has the last turn")?;
    let mut ledger = Ledger::default();
    for (index, blocks) in turns(messages, "assistant", "content")?.into_iter().enumerate() {
        let is_user = index % 2 == 0;
        for block in blocks {
            let (call, result) = (&block["toolUse"], &block["toolResult"]);
            let is_tool_block = !call.or(result).is_null();
            require(!is_tool_block || body["toolConfig"].is_object(), "tool blocks need tools")?;
            require(block["text"].is_null() || has_words(&block["text"]), "no text is blank")?;
            if call.is_object() && call["type"] != "server_tool_use" {
                require(is_plain(call["toolUseId"].text()), "call ids are plain")?;
                ledger.call(&call["toolUseId"], &call["name"], call["input"].is_object())?;
            } else if is_user && result.is_object() {
                ledger.result(&result["toolUseId"])?;
                require(has_words(&result["content"][0]["text"]), "no result is blank")?;
            } else if is_user {
                ledger.settled()?;
            }
        }
        if is_user {
            ledger.settled()?;
        }
    }
    Ok(())
}
