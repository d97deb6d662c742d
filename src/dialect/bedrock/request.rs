//! The body of a Converse request.

use std::slice;

use serde_json::Value;

use crate::dialect::anthropic::Thinking;
use crate::dialect::models::{self, Maker};
use crate::dialect::output::Output;
use crate::dialect::transcript::{Transcript, filled, labelled_result, visible_result};
use crate::dialect::written::Lister;
use crate::dialect::{
    AssistantItem, Entry, Fact, Facts, File, Prompt, Settings, ToolChoice, Turn, UserItem,
};
use crate::json::{ValueExt, stringify};
use crate::seen::Seen;

#[inline(never)]
pub fn body(settings: &Settings, prompt: &mut Prompt<'_>, lister: &mut Lister<'_>) -> Value {
    let Output { system, schema, .. } = Output::plan(settings, prompt);
    let tool_config = tool_config(settings);
    let writer = Writer {
        has_tools: tool_config.is_some(),
        has_rich_results: settings.capabilities().rich_results,
        settings,
    };
    let mark = |blocks: Option<&mut Vec<Value>>| {
        if let (Some(blocks), Some(cache)) = (blocks, &settings.prompt_cache) {
            let point = object! { "type": "default", "ttl": cache.ttl.as_deref() };
            blocks.push(object! { "cachePoint": point });
        }
    };
    name_documents(settings, prompt);
    let messages = lister.list(prompt, &|entries, is_last| {
        let mut transcript = writer.transcript(entries);
        if is_last {
            transcript.end_with_user();
            mark(transcript.turns.last_mut());
        }
        transcript.into_messages("assistant", "content")
    });
    let mut system = filled(&system).map(|text| vec![text_block(text)]);
    mark(system.as_mut());
    let (inference, model_fields) = inference(settings);
    object! {
        "system": system,
        "messages": messages,
        "toolConfig": tool_config,
        "inferenceConfig": inference,
        "additionalModelRequestFields": model_fields,
        "outputConfig": (!schema.is_null()).then(|| {
            let schema = object! { "name": "output", "schema": stringify(&schema) };
            let structure = object! { "jsonSchema": schema };
            object! { "textFormat": object! { "type": "json_schema", "structure": structure } }
        }),
    }
}

fn tool_config(settings: &Settings) -> Option<Value> {
    let choice = match settings.tool_choice() {
        // There is no such choice, so the tools are left out.
        Some(ToolChoice::None) => return None,
        Some(ToolChoice::Auto) => object! { "auto": object! {} },
        Some(ToolChoice::Required) => object! { "any": object! {} },
        Some(ToolChoice::Tool(name)) => object! { "tool": object! { "name": name } },
        None => Value::Null,
    };
    let tools = settings.declare_tools(&|tool| {
        let spec = object! {
            "name": tool.name.as_str(),
            "description": tool.description(),
            "inputSchema": object! { "json": tool.parameters() },
        };
        object! { "toolSpec": spec }
    })?;
    Some(object! { "tools": tools, "toolChoice": choice })
}

/// `inferenceConfig`, and the reasoning fields, which each maker names in its own way.
fn inference(settings: &Settings) -> (Value, Option<Value>) {
    let takes = settings.capabilities();
    let mut cap = settings.max_output_tokens;
    let fields = if settings.thinks_like_claude() {
        let Thinking { config, effort, max_tokens } = Thinking::of(settings);
        // Without a cap Bedrock stops at 4,096 tokens, which is all that it gives the oldest models.
        cap = cap.or((!takes.efforts.is_empty() || !config.is_null()).then_some(max_tokens));
        let effort = effort.map(|effort| object! { "effort": effort });
        (!config.is_null()).then(|| object! { "thinking": config, "output_config": effort })
    } else {
        settings.reasoning.as_ref().and_then(|reasoning| match reasoning.effort() {
            effort if takes.maker == Maker::OpenAi => {
                Some(object! { "reasoning": object! { "effort": effort } })
            }
            "none" => None,
            effort if takes.thinking == models::Thinking::Config => {
                let config = object! { "type": "enabled", "maxReasoningEffort": effort };
                Some(object! { "reasoningConfig": config })
            }
            effort => Some(object! { "reasoning_effort": effort }),
        })
    };
    (object! { "maxTokens": cap, "temperature": settings.temperature.clone() }, fields)
}

struct Writer<'a> {
    /// Without tools, calls and results are refused, so they are told as text.
    has_tools: bool,
    /// Only some models take a status or files in a result.
    has_rich_results: bool,
    settings: &'a Settings,
}

impl Writer<'_> {
    fn transcript(&self, entries: &[Entry<'_>]) -> Transcript {
        let mut transcript = Transcript::new(text_block);
        for entry in entries {
            match &entry.turn {
                Turn::User(items) => transcript.add_user(self.user_blocks(items)),
                Turn::Assistant(items) => transcript.add_assistant(self.assistant_blocks(items)),
            }
        }
        for blocks in &mut transcript.turns {
            let has = |field: &str| blocks.iter().any(|block| !block[field].is_null());
            // A document is refused in a message without text.
            if has("document") && !has("text") {
                blocks.push(text_block("See the attached document."));
            }
        }
        transcript
    }

    fn user_blocks(&self, items: &[UserItem<'_>]) -> Vec<Value> {
        let mut blocks = Vec::new();
        let mut after_results = Vec::new();
        for item in items {
            match item {
                UserItem::Text(text) => after_results.push(text_block(text)),
                UserItem::File(file) => after_results.push(self.file_or_note(file)),
                UserItem::Result { id, name, text, files, is_error, .. } => {
                    let is_rich = self.has_tools && self.has_rich_results;
                    let text = labelled_result(visible_result(text), *is_error && !is_rich);
                    let mut content = vec![text_block(&text)];
                    let home = if is_rich { &mut content } else { &mut after_results };
                    home.extend(files.iter().map(|file| self.file_or_note(file)));
                    blocks.push(if self.has_tools {
                        let status = (*is_error && is_rich).then_some("error");
                        let result =
                            object! { "toolUseId": &**id, "content": content, "status": status };
                        object! { "toolResult": result }
                    } else {
                        text_block(&format!("[Result of {name}]\n{text}"))
                    });
                }
            }
        }
        blocks.append(&mut after_results);
        blocks
    }

    fn assistant_blocks(&self, items: &[AssistantItem<'_>]) -> Vec<Value> {
        let mut answered = Seen::default();
        for item in items {
            if let AssistantItem::Opaque { memo } = item {
                answered.add(memo["block"]["toolResult"]["toolUseId"].text());
            }
        }
        let mut sent = Seen::default();
        let block = |item: &AssistantItem<'_>| {
            Some(match item {
                AssistantItem::Text { text, .. } => text_block(filled(text)?),
                AssistantItem::File { file, .. } => text_block(&file.note()),
                AssistantItem::Reasoning { text, memo } => {
                    let signed =
                        object! { "text": *text, "signature": memo["signature"].filled()? };
                    object! { "reasoningContent": object! { "reasoningText": signed } }
                }
                AssistantItem::Call { name, input, .. } if !self.has_tools => {
                    text_block(&format!("[Called {name} with {}]", input.to_json()))
                }
                AssistantItem::Call { id, name, input, .. } => {
                    let call =
                        object! { "toolUseId": &**id, "name": &**name, "input": input.to_value() };
                    object! { "toolUse": call }
                }
                AssistantItem::ProviderCall { input, memo } => {
                    let id = memo["toolUse"]["toolUseId"].filled()?;
                    (self.has_tools && answered.has(id) && sent.add(id)).then_some(())?;
                    let mut call = memo["toolUse"].clone();
                    call.put("input", input.to_value());
                    object! { "toolUse": call }
                }
                AssistantItem::Opaque { memo } => {
                    let block = memo.get("block").filter(|block| block.is_object())?;
                    let answers = block["toolResult"]["toolUseId"].as_str();
                    let is_due = answers.is_none_or(|id| answered.remove(id) && sent.has(id));
                    is_due.then(|| block.clone())?
                }
            })
        };
        let mut blocks: Vec<_> = items.iter().filter_map(block).collect();
        while blocks.pop_if(|block| block["reasoningContent"].is_object()).is_some() {}
        blocks
    }

    fn file_or_note(&self, file: &File<'_>) -> Value {
        self.file_block(file).unwrap_or_else(|| text_block(&file.note()))
    }

    #[inline(never)]
    fn file_block(&self, file: &File<'_>) -> Option<Value> {
        let source = object! { "bytes": file.base64().filter(|_| self.settings.reads(file))? };
        if file.is_image() {
            let format = file.media_type.strip_prefix("image/");
            return Some(object! { "image": object! { "format": format, "source": source } });
        }
        let format = file.document_format()?;
        let name = file.filename.as_deref();
        Some(object! { "document": object! { "format": format, "name": name, "source": source } })
    }
}

/// Gives each document that is sent the name by which it is sent.
fn name_documents(settings: &Settings, prompt: &mut Prompt<'_>) {
    for entry in &mut prompt.entries {
        let Turn::User(items) = &mut entry.turn else { continue };
        prompt.facts.at = entry.at;
        for item in items {
            let files = match item {
                UserItem::Text(_) => continue,
                UserItem::File(file) => slice::from_mut(file),
                UserItem::Result { files, .. } => files,
            };
            for file in files {
                if settings.reads(file) && !file.is_image() {
                    let own = file.filename.as_deref().unwrap_or_default();
                    file.filename = Some(document_name(own, &mut prompt.facts).into());
                }
            }
        }
    }
}

/// Names must be unique, and made of letters, digits, single spaces and a few marks.
#[inline(never)]
fn document_name(filename: &str, facts: &mut Facts) -> String {
    let stem = filename.rsplit_once('.').map_or(filename, |(stem, _)| stem);
    let is_refused = |it: char| !it.is_ascii_alphanumeric() && !"-()[]".contains(it);
    let words: Vec<_> = stem.split(is_refused).filter(|word| !word.is_empty()).collect();
    let mut stem = if words.is_empty() { "document".to_owned() } else { words.join(" ") };
    stem.truncate(180);
    let stem = stem.trim_end();
    let mut name = stem.to_owned();
    let mut number = facts.add_next(Fact::Document, Value::Null);
    while !facts.add(Fact::DocumentName, &name) {
        name = format!("{stem} ({number})");
        if facts.has(Fact::DocumentName, &name) {
            number = facts.add_next(Fact::Document, Value::Null);
        }
    }
    name
}

fn text_block(text: &str) -> Value {
    object! { "text": text }
}
