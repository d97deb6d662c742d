//! A tool call that the server failed to parse, and passed on as the text of the reply.

use serde_json::Value;

use super::draft::Draft;
use super::review::Next;
use super::{Effect, Run};
use crate::dialect::{
    AssistantItem, Entry, NO_MEMO, NoticeCode, Prompt, Settings, ToolChoice, ToolSpec, Turn,
    UserItem,
};
use crate::error::{ErrorCode, Failure};
use crate::json::{self, ValueExt};
use crate::message::FinishReason;

/// What chat templates put around a call: Hermes and Qwen, Nemotron, Mistral, and Llama.
const WRAPPERS: [(&str, &str); 6] = [
    ("<tool_call>", "</tool_call>"),
    ("<function_call>", "</function_call>"),
    ("<tools>", "</tools>"),
    ("<TOOLCALL>", "</TOOLCALL>"),
    ("[TOOL_CALLS]", "[/TOOL_CALLS]"),
    ("<|python_tag|>", "<|eom_id|>"),
];
const QWEN_FUNCTION: &str = "<function=";

const NOTICE: &str =
    "The model wrote a tool call as text, so it was not run. The model was asked again.";
const REQUEST: &str = "That tool call came as plain text, so it was not run. Make it again as a \
    real tool call. If you meant to show it, put it in a code block.";
const FAILURE: &str = "The model wrote a tool call as text twice, so it was not run. Check the \
    server's chat template and tool parser, or set `compat.textToolCalls` to run such calls.";

#[derive(Default)]
pub struct TextCalls {
    /// Those that the last request let the model call.
    tools: Vec<ToolSpec>,
    are_run: bool,
    /// The request asked for structured output, which may look like anything.
    wants_json: bool,
    /// The reply for which the model is being asked again. It is sent, but never stored.
    missed: Option<String>,
}

impl TextCalls {
    pub fn extend_prompt(&self, prompt: &mut Prompt<'_>) {
        let Some(missed) = &self.missed else { return };
        let said = AssistantItem::Text { text: missed.clone().into(), memo: NO_MEMO };
        for turn in [Turn::Assistant(vec![said]), Turn::User(vec![UserItem::Text(REQUEST.into())])]
        {
            prompt.entries.push(Entry::unstored(turn));
        }
    }

    /// Keeps what is needed of a request's settings, once it has been built.
    pub fn expect(&mut self, settings: Settings) {
        let may_call = settings.tool_choice() != Some(ToolChoice::None);
        self.are_run = settings.compat.text_tool_calls == Some(true);
        self.wants_json = !settings.output_schema.is_null();
        self.tools = if may_call { settings.tools } else { Vec::new() };
    }

    /// `None` if the reply is anything but calls. Empty if it is, but one of them cannot be read.
    fn find(&self, draft: &Draft) -> Option<Vec<(String, Value)>> {
        let reply = &draft.reply;
        let has_stopped = matches!(
            reply.finish_reason,
            None | Some(FinishReason::Stop | FinishReason::ToolCalls)
        );
        (has_stopped && !self.tools.is_empty() && !reply.has_client_calls()).then_some(())?;
        self.find_in_text(draft)
    }

    #[inline(never)]
    fn find_in_text(&self, draft: &Draft) -> Option<Vec<(String, Value)>> {
        let text = draft.text();
        let mut rest = text.trim_ascii();
        let mut calls = Vec::new();
        let mut is_readable = true;
        while !rest.is_empty() {
            let Some((open, close)) = WRAPPERS.iter().find(|tags| rest.starts_with(tags.0)) else {
                // With no tags to say so, only the call of a declared tool is taken for one.
                (!self.wants_json || rest.starts_with(QWEN_FUNCTION)).then_some(())?;
                // Qwen is known to forget the opening tag.
                let bare = rest.strip_suffix(WRAPPERS[0].1).unwrap_or(rest);
                self.read(bare.trim_ascii(), &mut calls)?;
                break;
            };
            let inside = rest.get(open.len()..)?;
            let (inside, after) = inside.split_once(close).unwrap_or((inside, ""));
            let inside = inside.trim_ascii();
            // Otherwise it is prose about the tag.
            (inside.starts_with(['{', '[']) || inside.starts_with(QWEN_FUNCTION)).then_some(())?;
            is_readable &= self.read(inside, &mut calls).is_some();
            rest = after.trim_ascii_start();
        }
        if is_readable { (!calls.is_empty()).then_some(calls) } else { Some(Vec::new()) }
    }

    fn read(&self, text: &str, calls: &mut Vec<(String, Value)>) -> Option<()> {
        if text.starts_with(QWEN_FUNCTION) {
            let functions = text.strip_suffix("</function>")?.split("</function>");
            for function in functions {
                calls.push(self.read_qwen(function.trim_ascii())?);
            }
            return Some(());
        }
        text.starts_with(['{', '[']).then_some(())?;
        let value = json::parse(text).ok()?;
        for call in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
            let call = call.get("function").filter(|inner| inner.is_object()).unwrap_or(call);
            let tool = self.tool(call["name"].text())?;
            let input = json::parse(&call["arguments"].or(&call["parameters"]).to_text()).ok()?;
            // A tool's definition has `parameters` too.
            (input.is_object() && call["description"].is_null()).then_some(())?;
            calls.push((tool.name.clone(), input));
        }
        Some(())
    }

    /// `<function=NAME>`, then `<parameter=KEY>VALUE</parameter>` for each argument.
    fn read_qwen(&self, text: &str) -> Option<(String, Value)> {
        let (name, mut rest) = text.strip_prefix(QWEN_FUNCTION)?.split_once(">")?;
        let tool = self.tool(name)?;
        let mut input = object! {};
        while !rest.trim_ascii().is_empty() {
            let (key, after) = rest.trim_ascii().strip_prefix("<parameter=")?.split_once(">")?;
            let (value, after) = after.split_once("</parameter>")?;
            let value = value.strip_prefix("\n").unwrap_or(value);
            let value = value.strip_suffix("\n").unwrap_or(value);
            // Nothing is quoted, so only the schema tells the string "1" from the number.
            let is_string = tool.input_schema["properties"][key]["type"] == "string";
            let parsed = json::parse(value).ok().filter(|_| !is_string);
            input.put(key, parsed.unwrap_or_else(|| value.into()));
            rest = after;
        }
        Some((tool.name.clone(), input))
    }

    fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

impl Run {
    /// Turns the text of a complete reply into the calls that it spells, if the app asks for that.
    #[inline(never)]
    pub(super) fn adopt_text_calls(&mut self) -> Result<(), Failure> {
        if !self.text_calls.are_run {
            return Ok(());
        }
        match self.text_calls.find(&self.step.draft) {
            Some(calls) if !calls.is_empty() => {
                self.step.draft.reply.replace_text(calls, &mut self.ids)
            }
            _ => Ok(()),
        }
    }

    /// What follows a reply that is a call in text: one more attempt, and then a failure.
    #[inline(never)]
    pub(super) fn judge_text_calls(&mut self) -> Option<Next> {
        let was_asked_again = self.text_calls.missed.take().is_some();
        self.text_calls.find(&self.step.draft)?;
        if was_asked_again {
            return Some(Next::Fail(Failure::fatal(ErrorCode::InvalidResponse, FAILURE)));
        }
        self.text_calls.missed = Some(self.step.draft.text());
        let code = Some(NoticeCode::ToolCallAsText);
        self.out.ask_once(NOTICE, Effect::Notice { text: NOTICE.to_owned(), code });
        Some(Next::Correction)
    }
}
