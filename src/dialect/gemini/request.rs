//! The body of a Gemini request.

use serde_json::Value;

use crate::dialect::history::add_paragraph;
use crate::dialect::models::Capabilities;
use crate::dialect::output::Output;
use crate::dialect::schema::for_gemini;
use crate::dialect::transcript::{FOREIGN_SIGNATURE, Transcript, filled};
use crate::dialect::written::Lister;
use crate::dialect::{
    AssistantItem, File, Prompt, Reasoning, Settings, ToolChoice, Turn, UserItem,
};
use crate::json::ValueExt;

#[inline(never)]
pub fn body(settings: &Settings, prompt: &mut Prompt<'_>, lister: &mut Lister<'_>) -> Value {
    let Output { system, schema, any_object } = Output::plan(settings, prompt);
    let writer = Writer { takes: settings.capabilities(), settings };
    let contents = lister.list(prompt, &|entries, is_last| {
        let mut transcript = Transcript::new(text_part);
        for entry in entries {
            match &entry.turn {
                Turn::User(items) => transcript.add_user(writer.user_parts(items)),
                Turn::Assistant(items) => transcript.add_assistant(writer.model_parts(items)),
            }
        }
        if is_last {
            transcript.end_with_user();
        }
        transcript.into_messages("model", "parts")
    });

    let mut body = object! {
        "contents": contents,
        "generationConfig": object! {
            "maxOutputTokens": settings.max_output_tokens,
            "temperature": settings.temperature.clone(),
            "responseMimeType": (any_object || !schema.is_null()).then_some("application/json"),
            "responseJsonSchema": schema,
            "thinkingConfig": settings.reasoning.as_ref().map(|it| thinking_config(it, settings)),
        },
    };
    // A cache holds the system text and the tools, and a request may not state them again.
    let cache = settings.prompt_cache.as_ref().and_then(|cache| cache.key.as_deref());
    if let Some(name) = cache.filter(|name| name.contains("cachedContents/")) {
        body.put("cachedContent", name.into());
        return body;
    }
    let system = filled(&system).map(|text| object! { "parts": vec![text_part(text)] });
    body.put("systemInstruction", system.into());
    add_tools(&mut body, settings);
    body
}

/// The app's functions are one entry of `tools`, and each of Google's own tools is another.
fn add_tools(body: &mut Value, settings: &Settings) {
    let choice = settings.tool_choice();
    // The choice governs only functions, so `none` has to leave the other tools out.
    let provided = if choice == Some(ToolChoice::None) { &[] } else { settings.provider_tools() };
    let mut tools = Vec::new();
    if !settings.tools.is_empty() {
        let mut functions = Vec::new();
        for tool in &settings.tools {
            functions.push(object! {
                "name": tool.name.as_str(),
                "description": tool.description(),
                "parametersJsonSchema": for_gemini(tool.parameters()),
            });
        }
        tools.push(object! { "functionDeclarations": functions });
        // Gemini 3 takes both kinds only with this switch, and then not `AUTO`. Vertex has no switch.
        let is_mixed = !provided.is_empty()
            && settings.capabilities().signs_calls
            && !settings.base_url.contains("/publishers/");
        let choice = choice.filter(|choice| !is_mixed || *choice != ToolChoice::Auto);
        let config = object! {
            "functionCallingConfig": choice.map(calling_config),
            "includeServerSideToolInvocations": is_mixed.then_some(true),
        };
        body.put("toolConfig", (is_mixed || choice.is_some()).then_some(config).into());
    }
    tools.extend_from_slice(provided);
    body.put("tools", (!tools.is_empty()).then_some(tools).into());
}

fn calling_config(choice: ToolChoice<'_>) -> Value {
    let (mode, names) = match choice {
        ToolChoice::Auto => ("AUTO", None),
        ToolChoice::None => ("NONE", None),
        ToolChoice::Required => ("ANY", None),
        ToolChoice::Tool(name) => ("ANY", Some(vec![name])),
    };
    object! { "mode": mode, "allowedFunctionNames": names }
}

fn thinking_config(reasoning: &Reasoning, settings: &Settings) -> Value {
    let is_budget = settings.sends_budget();
    object! {
        "includeThoughts": reasoning.is_shown(),
        "thinkingLevel": (!is_budget).then(|| reasoning.effort().to_ascii_uppercase()),
        "thinkingBudget": is_budget.then(|| reasoning.budget()),
    }
}

struct Writer<'a> {
    takes: &'static Capabilities,
    settings: &'a Settings,
}

impl Writer<'_> {
    fn user_parts(&self, items: &[UserItem<'_>]) -> Vec<Value> {
        let mut parts = Vec::new();
        let mut after_results = Vec::new();
        for item in items {
            match item {
                UserItem::Text(text) => after_results.push(text_part(text)),
                UserItem::File(file) => after_results.push(self.file_or_note(file)),
                UserItem::Result { name, text, files, is_error, memo, .. } => {
                    let mut text = String::from(&**text);
                    let mut media = Vec::new();
                    for file in files {
                        let fits_inside = self.takes.rich_results
                            && file.base64().is_some()
                            && (file.is_image() || file.is_pdf());
                        match self.file_part(file) {
                            Some(part) if fits_inside => media.push(part),
                            Some(part) => after_results.push(part),
                            None => add_paragraph(&mut text, &file.note()),
                        }
                    }
                    // As a string, no key of the result can be mistaken for a reserved one.
                    let response = if *is_error {
                        object! { "error": text }
                    } else {
                        object! { "output": text }
                    };
                    let response = object! {
                        "id": memo["id"].clone(),
                        "name": &**name,
                        "response": response,
                        "parts": (!media.is_empty()).then_some(media),
                    };
                    parts.push(object! { "functionResponse": response });
                }
            }
        }
        parts.append(&mut after_results);
        parts
    }

    fn model_parts(&self, items: &[AssistantItem<'_>]) -> Vec<Value> {
        let results = items.iter().filter(|item| match item {
            AssistantItem::Opaque { memo } => {
                memo["part"]["codeExecutionResult"].or(&memo["part"]["toolResponse"]).is_object()
            }
            _ => false,
        });
        let mut unclaimed_results = results.count();
        let mut needs_signature = self.takes.signs_calls;
        let mut parts = Vec::new();
        for item in items {
            let (mut part, memo) = match item {
                AssistantItem::Text { text, memo } => (text_part(text), memo),
                AssistantItem::Reasoning { text, memo } => {
                    (object! { "text": *text, "thought": true }, memo)
                }
                AssistantItem::File { file, memo } => (self.file_or_note(file), memo),
                AssistantItem::Call { name, input, memo, .. } => {
                    let id = memo["id"].clone();
                    let args = input.to_value();
                    let call = object! { "id": id, "name": &**name, "args": args };
                    // Of calls made side by side, only the first is signed.
                    let stand_in = needs_signature.then_some(FOREIGN_SIGNATURE);
                    needs_signature = false;
                    (object! { "functionCall": call, "thoughtSignature": stand_in }, memo)
                }
                AssistantItem::ProviderCall { .. } if unclaimed_results == 0 => continue,
                AssistantItem::ProviderCall { memo, .. } => {
                    unclaimed_results -= 1;
                    (memo["part"].clone(), memo)
                }
                AssistantItem::Opaque { memo } => (memo["part"].clone(), memo),
            };
            part.put("thoughtSignature", memo["thoughtSignature"].clone());
            if part.is_object() {
                parts.push(part);
            }
        }
        let is_silent = |part: &Value| {
            part["thought"] == true || part["text"].as_str().is_some_and(|it| filled(it).is_none())
        };
        if parts.iter().all(is_silent) { Vec::new() } else { parts }
    }

    fn file_or_note(&self, file: &File<'_>) -> Value {
        self.file_part(file).unwrap_or_else(|| text_part(&file.note()))
    }

    #[inline(never)]
    fn file_part(&self, file: &File<'_>) -> Option<Value> {
        let media_type = &*file.media_type;
        self.settings.reads(file).then_some(())?;
        if let Some(data) = file.base64() {
            return Some(
                object! { "inlineData": object! { "mimeType": media_type, "data": data } },
            );
        }
        Some(object! { "fileData": object! { "mimeType": media_type, "fileUri": &*file.url } })
    }
}

fn text_part(text: &str) -> Value {
    object! { "text": text }
}
