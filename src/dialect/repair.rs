//! Reads a refusal, to find the optional setting that it blames.

use serde_json::Value;

use super::models::{Efforts, Endpoint};
use super::repair_set::{Repair, Repairs};
use super::{Dialect, Settings};
use crate::dialect::words::{find_word, has_word};

/// How servers blame one setting. Each field is a list of words, separated by `|`.
struct Rule {
    repair: Repair,
    /// Its names in a request's body.
    fields: &'static str,
    /// Its names in a refusal, as [`clue_in`] spells them.
    names: &'static str,
    /// Words which show that the refusal is about something else.
    unless: &'static str,
}

/// A path into the tools or the history, where an app's own field may be called `temperature`.
const IN_CONTENT: &str = "tools.0|messages.0|contents.0|input.0|for function|input_schema|\
    inputschema|function_declarations|tool call validation|flagged|content policy|content management";
const EFFORT_FIELDS: &str = "reasoning_effort|reasoning|thinking|thinkingConfig|enable_thinking|\
    chat_template_kwargs|reasoningConfig";
/// How Ollama, llama.cpp, vLLM, OpenRouter, Bedrock, Gemini and others refuse any tool.
const TAKES_NO_TOOLS: &str = "does not support tools|tools param requires|enable-auto-tool-choice|\
    support tool use|does not support function calling|does not support tool calling|\
    function calling is not enabled|tool calling is not supported|tools is not supported|\
    tools are not supported|tool use is not supported";
/// Words which show that tools are refused only together with something else.
const TOOLS_UNLESS: &str = "streaming|reasoning|reasoning_effort|thinking|response_format|json|\
    mime|responses|parallel|tools.0";
/// The fields of a body that hold further settings.
const GROUPS: &str =
    "text|output_config|reasoning|generationConfig|inferenceConfig|additionalModelRequestFields";

/// Reasoning is last, as servers also name it to explain why they refuse something else.
static RULES: &[Rule] = &[
    Rule {
        repair: Repair::Include,
        fields: "include",
        names: "reasoning.encrypted_content|encrypted content is not supported|parameter: include",
        unless: IN_CONTENT,
    },
    Rule {
        repair: Repair::Replay,
        fields: "",
        names: "invalid signature|thinking block|thinking blocks|thinking.signature|\
            thinking or redacted_thinking blocks|thought signature|thought_signature|\
            encrypted content|encrypted_content|reasoning_content|reasoningcontent|\
            reasoning_details|property reasoning|of type reasoning",
        // The server wants more of it back, not less.
        unless: "content is missing|missing reasoning_content|must be passed back|must start with",
    },
    Rule {
        repair: Repair::Summary,
        fields: "summary",
        names: "reasoning.summary|reasoning summaries|reasoning summary",
        unless: IN_CONTENT,
    },
    Rule {
        repair: Repair::Temperature,
        fields: "temperature",
        names: "temperature",
        unless: IN_CONTENT,
    },
    Rule {
        repair: Repair::StreamOptions,
        fields: "stream_options",
        names: "stream_options|stream options|include_usage",
        unless: IN_CONTENT,
    },
    Rule {
        repair: Repair::CapName,
        fields: "max_tokens|max_completion_tokens",
        // Only the one that was sent.
        names: "",
        // The value is the app's, and would be refused under either name.
        unless: "too large|at most|at least|less than|greater than|range|exceed|exceeds|maximum|\
            minimum|>|<|<=",
    },
    Rule {
        repair: Repair::Cache,
        fields: "cache_control|prompt_cache_key",
        names: "cache_control|cachepoint|cache point|prompt_cache_key|prompt caching",
        unless: "",
    },
    Rule {
        repair: Repair::JsonMode,
        fields: "response_format|responseFormat|format|outputConfig|responseMimeType",
        names: "response_format|response format|json_schema|json_object|json mode|text.format|\
            output_config|output_config.format|output_format|output format|outputconfig|\
            structured output|structured outputs|response_schema|response_json_schema|\
            responsejsonschema|response_mime_type|responsemimetype|response mime type|grammar|\
            schema is too complex|schemas contains too many",
        unless: "tools.0|for function|effort",
    },
    Rule {
        repair: Repair::ForcedTool,
        fields: "tool_choice|toolConfig",
        names: "tool_choice|toolchoice|tool choice",
        // The choice names a tool that does not exist, or the server takes no tools at all.
        unless: "not found|no function|no tool|unknown tool|does not match|enable-auto-tool-choice",
    },
    Rule {
        repair: Repair::Effort,
        fields: EFFORT_FIELDS,
        names: "effort|efforts|reasoningeffort|reasoningconfig|thinkingconfig|thinkinglevel|\
            thinkingbudget|thinking level|thinking budget|budget_tokens|enable_thinking|\
            thinking.type|chat_template_kwargs",
        unless: IN_CONTENT,
    },
    Rule {
        repair: Repair::Effort,
        fields: EFFORT_FIELDS,
        names: "reasoning|thinking|output_config",
        unless: "tools.0|messages.0|contents.0|input.0|for function|flagged|reasoning_content|\
            reasoning model|reasoning models|block|blocks|signature",
    },
];

/// What a request held that a refusal could blame.
#[derive(Debug, Default)]
pub struct Sent {
    /// Those that the request was made with.
    repairs: Repairs,
    /// Those that would change it.
    possible: Repairs,
    /// Those that would overrule `extraBody` or `compat`.
    forbidden: Repairs,
    effort: String,
    cap_name: &'static str,
    is_responses_only: bool,
}

impl Sent {
    /// `body` is the dialect's own, before `extraBody` is merged into it.
    #[inline(never)]
    pub fn new(settings: &Settings, has_thinking: bool, body: &Value) -> Self {
        let takes = settings.capabilities();
        let compat = &settings.compat;
        let dialect = settings.dialect();
        let is_chat = dialect == Dialect::OpenaiChat;
        let has_tools = !settings.tools.is_empty();
        let effort = settings.reasoning.as_ref().map_or("", |reasoning| reasoning.effort());
        let mut possible = Repairs::default();
        let mut forbidden = Repairs::default();
        for &Rule { repair, fields, .. } in RULES {
            let is_sent = match repair {
                Repair::Cache => {
                    settings.prompt_cache.is_some() && settings.api() != Dialect::Gemini
                }
                Repair::ForcedTool => settings.forces_tool(),
                Repair::Replay => has_thinking,
                Repair::CapName if !is_chat => false,
                _ => has_field(body, fields),
            };
            let is_chosen = match repair {
                Repair::Effort => {
                    compat.reasoning_format.is_some() || compat.adaptive_thinking.is_some()
                }
                Repair::StreamOptions => compat.stream_usage.is_some(),
                Repair::CapName => compat.legacy_max_tokens.is_some(),
                Repair::JsonMode => {
                    compat.json_mode.is_some() || (has_tools && compat.json_with_tools.is_some())
                }
                Repair::Replay => is_chat && compat.reasoning_history.is_some(),
                _ => false,
            };
            possible = possible.with_if(repair, is_sent);
            let is_forbidden = (is_sent && is_chosen) || has_field(&settings.extra_body, fields);
            forbidden = forbidden.with_if(repair, is_forbidden);
        }
        let can_move = is_chat && settings.dialect.is_none();
        let can_stop_reasoning = has_tools
            && (is_chat || settings.is_rerouted)
            && takes.efforts.has(Efforts::NONE)
            && effort != "none"
            && !forbidden.has(Repair::Effort);
        possible = possible
            .with_if(Repair::Responses, can_move)
            .with_if(Repair::ResponsesForTools, can_move && has_tools)
            .with_if(Repair::ChatOnly, settings.is_rerouted && !settings.is_at_openai())
            .with_if(Repair::ToolsWithoutReasoning, can_stop_reasoning)
            .with_if(Repair::NoTools, has_tools && !settings.demands_tool);
        Self {
            repairs: settings.repairs,
            possible,
            forbidden,
            effort: effort.to_owned(),
            cap_name: settings.cap_name(),
            is_responses_only: takes.endpoint == Endpoint::Responses,
        }
    }

    /// The repairs to ask again with, if this refusal blames something that may be changed.
    #[inline(never)]
    pub fn repair(&self, status: u16, complaint: &str) -> Option<Repairs> {
        let clue = clue_in(complaint);
        // What comes before the complaint is the model's name, which may hold any word.
        if let Some((start, _)) = find_word(&clue, TAKES_NO_TOOLS)
            && !has_word(clue.get(start..).unwrap_or_default(), TOOLS_UNLESS)
            && self.can(Repair::NoTools)
        {
            return Some(self.repairs.with(Repair::NoTools));
        }
        if matches!(status, 404 | 405) && self.can(Repair::ChatOnly) {
            let keeps_tools = self.repairs.has(Repair::ResponsesForTools)
                && self.can(Repair::ToolsWithoutReasoning);
            let repairs = self.repairs.with(Repair::ChatOnly);
            return Some(repairs.with_if(Repair::ToolsWithoutReasoning, keeps_tools));
        }
        // OpenAI answers 404 for a model that only Responses has.
        if matches!(status, 400 | 404 | 422) && self.blames_endpoint(&clue) {
            let choices: &[Repair] = match has_word(&clue, "tools") {
                true => &[Repair::ResponsesForTools, Repair::ToolsWithoutReasoning],
                false => &[Repair::Responses],
            };
            let repair = choices.iter().find(|repair| self.can(**repair))?;
            return Some(self.repairs.with(*repair));
        }
        let repair = self.blamed(&clue).filter(|_| matches!(status, 400 | 422))?;
        let offered =
            if repair == Repair::Effort { self.efforts_offered(&clue) } else { Efforts(0) };
        self.can(repair).then(|| self.repairs.with(repair).with_efforts(offered))
    }

    fn can(&self, repair: Repair) -> bool {
        self.possible.has(repair) && !self.forbidden.has(repair) && !self.repairs.has(repair)
    }

    fn blames_endpoint(&self, clue: &str) -> bool {
        let names_chat = has_word(clue, "chat/completions|chat completions|chatcompletion");
        let names_responses = has_word(clue, "*/responses|responses api|responses endpoint");
        let is_on_chat = self.possible.has(Repair::Responses)
            || names_chat && !self.possible.has(Repair::ChatOnly);
        let is_refused = has_word(clue, "not a chat model|operation is unsupported") || names_chat;
        is_on_chat && (names_responses || (self.is_responses_only && is_refused))
    }

    /// The setting of the request that the refusal names, whoever put it there.
    fn blamed(&self, clue: &str) -> Option<Repair> {
        let is_blamed = |&&Rule { repair, names, unless, .. }: &&Rule| {
            let names = if repair == Repair::CapName { self.cap_name } else { names };
            (self.possible.has(repair) || self.forbidden.has(repair))
                && has_word(clue, names)
                && !has_word(clue, unless)
        };
        RULES.iter().find(is_blamed).map(|rule| rule.repair)
    }

    /// Servers often list the efforts that they do take. If not, the setting is left out.
    fn efforts_offered(&self, clue: &str) -> Efforts {
        let leads =
            "supported values|supported levels|valid|allowed|one of|should be|must be|expected";
        let list = find_word(clue, leads).and_then(|found| clue.get(found.1..)).unwrap_or_default();
        Efforts::matching(&|name| name != self.effort && has_word(list, name))
    }
}

/// Whether an `extraBody` says anything about reasoning.
pub fn sets_effort(extra_body: &Value) -> bool {
    has_field(extra_body, EFFORT_FIELDS)
}

fn has_field(body: &Value, fields: &str) -> bool {
    let is_among = |key: &str, list: &str| {
        list.as_bytes().split(|it| *it == b'|').any(|it| it == key.as_bytes())
    };
    body.as_object().into_iter().flatten().any(|(key, value)| {
        is_among(key, fields)
            || (value.is_object() && is_among(key, GROUPS) && has_field(value, fields))
    })
}

/// A refusal in one spelling: lower case, no quotes, and `tools[12]` as `tools.00`.
fn clue_in(complaint: &str) -> String {
    let mut clue = String::new();
    for letter in complaint.chars() {
        match letter {
            '`' | '\'' | '"' | '\\' | ']' => {}
            '[' => clue.push('.'),
            '0'..='9' => clue.push('0'),
            _ => clue.push(letter.to_ascii_lowercase()),
        }
    }
    // Pydantic goes on to quote the whole request, and LiteLLM to list its fallbacks.
    if let Some((start, _)) = find_word(&clue, "*, input:|received model group") {
        clue.truncate(start);
    }
    clue
}
