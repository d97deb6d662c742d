//! The table of models. A new model that differs from its family is one more row.
//!
//! A family's rows go from old to new, and its last row covers every later version. That row
//! assumes the least, so that a model which is newer than this table gets a request that it takes.
//! `tests/ts/catalogs.test.ts` holds the rows against the AI SDK's catalogs.

use super::Scope::{Anywhere, Bedrock, Gemini, Groq, Mistral};
use super::id::NEWEST;
use super::{
    Capabilities, Efforts, Endpoint, Host, JsonMode, Maker, ReasoningFormat, ReasoningHistory, Row,
    Scope, Temperature, Thinking,
};

const NONE: u8 = Efforts::NONE;
const MINIMAL: u8 = Efforts::MINIMAL;
const LOW: u8 = Efforts::LOW;
const MEDIUM: u8 = Efforts::MEDIUM;
const HIGH: u8 = Efforts::HIGH;
const XHIGH: u8 = Efforts::XHIGH;
const MAX: u8 = Efforts::MAX;
/// The three efforts that most reasoning models have.
const USUAL: u8 = LOW | MEDIUM | HIGH;

const GPT: &str = "gpt|chatgpt";
const O_SERIES: &str = "o1|o3|o4|o5|o6|codex-mini-latest";
const MISTRALS: &str = "*stral|mixtral|pixtral|voxtral";
pub const AUDIO_VARIANTS: &str = "audio|omni";

#[rustfmt::skip]
pub static TABLE: &[Row] = &[
    // Hosts of open models come first, as their ids also name the families below.
    row(Anywhere, "gpt-oss", "", NEWEST, Capabilities { cache_points: false, ..UNKNOWN.efforts(USUAL) }),
    row(Groq, "qwen", "", 205, PLAIN),
    row(Groq, "qwen", "qwq|distill", NEWEST, PLAIN),
    row(Groq, "qwen", "", NEWEST, UNKNOWN.efforts(NONE)),
    row(Groq, "llama", "instant", 301, PLAIN.json(JsonMode::Object)),
    row(Groq, "llama|gemma|kimi|deepseek", "", NEWEST, PLAIN),
    row(Mistral, "glm", "5-2|5.2", NEWEST, MISTRAL.efforts(NONE | HIGH)),
    row(Mistral, "glm", "", NEWEST, MISTRAL.efforts(LOW | HIGH | MAX)),
    row(Bedrock, "nova-micro|nova-lite|nova-pro|nova-premier", "", NEWEST, NOVA.efforts(0)),
    row(Bedrock, "nova", "", NEWEST, NOVA),
    row(Bedrock, "llama|titan|cohere|ai21|deepseek.r1", "", NEWEST, Capabilities { cache_points: false, ..PLAIN }),
    row(Bedrock, MISTRALS, "", NEWEST, MISTRAL),

    row(Anywhere, "claude", "instant", NEWEST, CLAUDE_3),
    row(Anywhere, "claude", "", 300, CLAUDE_3),
    row(Anywhere, "claude", "", 305, Capabilities { cache_points: true, ..CLAUDE_3.cap(8_192) }),
    row(Anywhere, "claude", "", 307, CLAUDE_4.cap(128_000).json(JsonMode::Prompt)),
    row(Anywhere, "claude", "opus", 400, CLAUDE_4.cap(32_000).json(JsonMode::Prompt)),
    row(Anywhere, "claude", "", 400, CLAUDE_4.json(JsonMode::Prompt)),
    row(Anywhere, "claude", "", 401, CLAUDE_4.cap(32_000)),
    row(Anywhere, "claude", "haiku", 405, CLAUDE_4.no_json_on_bedrock()),
    row(Anywhere, "claude", "", 405, CLAUDE_4),
    row(Anywhere, "claude", "sonnet", 406, CLAUDE_4_6.no_json_on_bedrock()),
    row(Anywhere, "claude", "", 406, CLAUDE_4_6),
    row(Anywhere, "claude", "", 408, CLAUDE_4_7.no_json_on_bedrock()),
    row(Anywhere, "claude", "fable", 500, CLAUDE_4_7.efforts(USUAL | XHIGH | MAX).no_json_on_bedrock()),
    row(Anywhere, "claude", "", 500, CLAUDE_4_7),
    row(Anywhere, "claude", "haiku", 505, Capabilities { binds_thinking: true, ..CLAUDE_4_7 }),
    row(Anywhere, "claude", "opus|sonnet", 505, CLAUDE_5_1),
    row(Anywhere, "claude", "", NEWEST, CLAUDE_5_1.no_json_on_bedrock()),

    row(Anywhere, O_SERIES, "pro|codex|deep-research", NEWEST, GPT_5.efforts(USUAL).cap(100_000).responses_only()),
    row(Anywhere, O_SERIES, "", NEWEST, GPT_5.efforts(USUAL).cap(100_000)),
    row(Anywhere, GPT, "search", NEWEST, GPT_4.temperature(Temperature::Never)),
    row(Anywhere, GPT, "audio|realtime", NEWEST, GPT_4),
    row(Anywhere, GPT, "4o", 400, GPT_4),
    row(Anywhere, "gpt-35", "", NEWEST, GPT_4.cap(0).json(JsonMode::Object)),
    row(Anywhere, GPT, "", 400, GPT_4.cap(0).json(JsonMode::Object)),
    row(Anywhere, GPT, "", 499, GPT_4.cap(32_768)),
    row(Anywhere, GPT, "chat", 500, GPT_4.json(JsonMode::Prompt)),
    row(Anywhere, GPT, "chat", NEWEST, GPT_5.efforts(MEDIUM).cap(16_384)),
    row(Anywhere, GPT, "pro", 500, GPT_5.efforts(HIGH).cap(272_000).responses_only()),
    row(Anywhere, GPT, "pro", NEWEST, GPT_5.efforts(MEDIUM | HIGH | XHIGH).responses_only()),
    row(Anywhere, GPT, "codex", 500, GPT_5.efforts(USUAL).responses_only()),
    row(Anywhere, GPT, "codex-max", 501, CODEX),
    row(Anywhere, GPT, "codex", 501, CODEX.efforts(NONE | USUAL)),
    row(Anywhere, GPT, "5.3-codex", 503, CODEX),
    row(Anywhere, GPT, "codex", NEWEST, GPT_5.efforts(USUAL | XHIGH).responses_only()),
    row(Anywhere, GPT, "", 500, GPT_5),
    row(Anywhere, GPT, "", 501, GPT_5_2.efforts(NONE | USUAL)),
    row(Anywhere, GPT, "", 503, GPT_5_2),
    row(Anywhere, GPT, "", 504, GPT_5_4),
    row(Anywhere, GPT, "", 505, GPT_5_4.temperature(Temperature::WhenOff)),
    row(Anywhere, GPT, "", 506, GPT_5_6),
    row(Anywhere, GPT, "sol|luna", 600, GPT_5_6),
    row(Anywhere, GPT, "terra", 601, GPT_5_6),
    row(Anywhere, GPT, "", NEWEST, GPT_5_6.efforts(USUAL | XHIGH | MAX).temperature(Temperature::Never)),

    row(Anywhere, "gemini", "banana", NEWEST, GEMINI_IMAGE.efforts(MINIMAL | MEDIUM | HIGH)),
    row(Anywhere, "gemini", "", 200, GEMINI_2_5.efforts(0).cap(0)),
    row(Anywhere, "gemini", "pro", 205, Capabilities { budget: (128, 32_768), ..GEMINI_2_5.efforts(USUAL) }),
    row(Anywhere, "gemini", "", 205, GEMINI_2_5),
    row(Anywhere, "gemini", "pro-image", 300, Capabilities { thinking: Thinking::Budget, budget: (0, 32_768), ..GEMINI_IMAGE }),
    row(Anywhere, "gemini", "image", NEWEST, GEMINI_IMAGE.efforts(MINIMAL | HIGH)),
    row(Anywhere, "gemini", "flash", 306, GEMINI_3.efforts(MINIMAL | USUAL)),
    row(Anywhere, "gemini", "hydrogen|neon", 400, GEMINI_3.efforts(USUAL | XHIGH)),
    row(Anywhere, "gemini", "", NEWEST, GEMINI_3),
    row(Gemini, "gemma", "", 399, PLAIN),
    row(Gemini, "", "", NEWEST, GEMINI_3.efforts(MINIMAL | USUAL).cap(0)),

    row(Scope::Maker, "deepseek", "reasoner", NEWEST, Capabilities { alternate_roles: true, ..DEEPSEEK_3 }),
    row(Scope::Maker, "deepseek", "vl|vl2|ocr", NEWEST, Capabilities { files: true, ..DEEPSEEK_3 }),
    row(Scope::Maker, "deepseek", "chat|r1", NEWEST, DEEPSEEK_3),
    row(Scope::Maker, "deepseek", "", 399, DEEPSEEK_3),
    row(Scope::Maker, "deepseek", "vision", NEWEST, Capabilities { files: true, ..DEEPSEEK_4 }),
    row(Scope::Maker, "deepseek", "", NEWEST, DEEPSEEK_4),

    row(Anywhere, "mistral-large", "latest|2402|2407|2411|2512", NEWEST, MISTRAL),
    row(Anywhere, "mistral-large", "", 399, MISTRAL),
    row(Anywhere, "mistral-large", "", NEWEST, MISTRAL.efforts(USUAL)),
    row(Anywhere, "ministral|codestral|devstral|mistral-code|mixtral|pixtral|voxtral", "", NEWEST, MISTRAL),
    row(Anywhere, MISTRALS, "", NEWEST, MISTRAL.efforts(NONE | HIGH)),

    row(Bedrock, "", "", NEWEST, UNKNOWN.efforts(NONE | USUAL)),
    row(Scope::Maker, "kimi", "", NEWEST, Capabilities { thinking: Thinking::Switch, ..UNKNOWN }),
    row(Scope::Maker, "glm", "", NEWEST, Capabilities { thinking: Thinking::Switch, ..LEGACY }),
    row(Anywhere, "*gemma", "", NEWEST, Capabilities { alternate_roles: true, ..UNKNOWN }),
    row(Anywhere, "sonar|deepseek-reasoner", "", NEWEST, Capabilities { alternate_roles: true, ..LEGACY }),
    row(Anywhere, "deepseek|*glm", "", NEWEST, LEGACY),
];

#[rustfmt::skip]
pub static HOSTS: &[Host] = &[
    Host { domain: "openrouter.ai", reasoning_format: Some(ReasoningFormat::Reasoning), ..ANY_HOST },
    Host { domain: "aliyuncs.com", reasoning_format: Some(ReasoningFormat::EnableThinking), ..ANY_HOST },
    // It reports usage unasked, and refuses fields that it does not know.
    Host { domain: "mistral.ai", stream_usage: false, ..ANY_HOST },
    Host { domain: "groq.com", json_with_tools: false, ..ANY_HOST },
];

pub const ANY_HOST: Host =
    Host { domain: "", reasoning_format: None, stream_usage: true, json_with_tools: true };

/// A model of no known family is sent what the app asks for.
pub const UNKNOWN: Capabilities = Capabilities {
    maker: Maker::Other,
    endpoint: Endpoint::Either,
    efforts: Efforts(Efforts::ALL),
    thinking: Thinking::EffortOrBudget,
    budget: (0, 0),
    temperature: Temperature::Always,
    forced_tools: true,
    max_output: 0,
    json: JsonMode::Schema,
    json_with_tools: true,
    json_on_bedrock: true,
    cache_points: true,
    binds_thinking: false,
    signs_calls: false,
    files: true,
    rich_results: false,
    legacy_max_tokens: false,
    alternate_roles: false,
    reasoning_history: ReasoningHistory::All,
};
const PLAIN: Capabilities = UNKNOWN.efforts(0);
const LEGACY: Capabilities = Capabilities { legacy_max_tokens: true, ..UNKNOWN };

const CLAUDE_4: Capabilities = Capabilities {
    maker: Maker::Anthropic,
    thinking: Thinking::Budget,
    temperature: Temperature::WithoutEffort,
    rich_results: true,
    ..UNKNOWN.efforts(NONE | USUAL).cap(64_000)
};
const CLAUDE_3: Capabilities =
    Capabilities { cache_points: false, ..CLAUDE_4.efforts(0).cap(4_096).json(JsonMode::Prompt) };
const CLAUDE_4_6: Capabilities = Capabilities {
    thinking: Thinking::EffortOrBudget,
    ..CLAUDE_4.efforts(NONE | USUAL | MAX).cap(128_000)
};
const CLAUDE_4_7: Capabilities = Capabilities {
    thinking: Thinking::Effort,
    temperature: Temperature::Never,
    ..CLAUDE_4_6.efforts(NONE | USUAL | XHIGH | MAX)
};
const CLAUDE_5_1: Capabilities = Capabilities {
    forced_tools: false,
    binds_thinking: true,
    ..CLAUDE_4_7.efforts(USUAL | XHIGH | MAX)
};
pub const UNNAMED_CLAUDE: Capabilities = CLAUDE_4_6.efforts(NONE | USUAL | XHIGH | MAX);

const GPT_4: Capabilities = Capabilities {
    maker: Maker::OpenAi,
    thinking: Thinking::Effort,
    cache_points: false,
    ..PLAIN.cap(16_384)
};
const GPT_5: Capabilities =
    GPT_4.efforts(MINIMAL | USUAL).temperature(Temperature::Never).cap(128_000);
const GPT_5_2: Capabilities =
    GPT_5.efforts(NONE | USUAL | XHIGH).temperature(Temperature::WhenOffAsByDefault);
const GPT_5_4: Capabilities = Capabilities { endpoint: Endpoint::ToolsWithEffort, ..GPT_5_2 };
const GPT_5_6: Capabilities = Capabilities {
    endpoint: Endpoint::ToolsUnlessOff,
    ..GPT_5.efforts(NONE | USUAL | XHIGH | MAX).temperature(Temperature::WhenOff)
};
const CODEX: Capabilities = GPT_5_2.temperature(Temperature::WhenOff).responses_only();

const GEMINI_2_5: Capabilities = Capabilities {
    maker: Maker::Google,
    thinking: Thinking::Budget,
    budget: (0, 24_576),
    json_with_tools: false,
    ..UNKNOWN.efforts(NONE | MINIMAL | USUAL).cap(65_536)
};
const GEMINI_3: Capabilities = Capabilities {
    thinking: Thinking::EffortOrBudget,
    json_with_tools: true,
    signs_calls: true,
    rich_results: true,
    ..GEMINI_2_5.efforts(USUAL)
};
const GEMINI_IMAGE: Capabilities =
    Capabilities { json_with_tools: false, ..GEMINI_3.efforts(NONE | MINIMAL | USUAL) };

const DEEPSEEK_3: Capabilities = Capabilities {
    thinking: Thinking::Switch,
    json: JsonMode::Object,
    files: false,
    reasoning_history: ReasoningHistory::Turn,
    ..LEGACY
};
const DEEPSEEK_4: Capabilities = Capabilities {
    thinking: Thinking::SwitchAndEffort,
    reasoning_history: ReasoningHistory::Padded,
    ..DEEPSEEK_3.efforts(NONE | LOW | HIGH | MAX)
};

const MISTRAL: Capabilities = Capabilities {
    maker: Maker::Mistral,
    cache_points: false,
    alternate_roles: true,
    ..LEGACY.efforts(0)
};

const NOVA: Capabilities = Capabilities {
    thinking: Thinking::Config,
    temperature: Temperature::BelowHighEffort,
    rich_results: true,
    ..UNKNOWN.efforts(NONE | USUAL)
};

const fn row(
    scope: Scope,
    family: &'static str,
    variant: &'static str,
    until: u16,
    takes: Capabilities,
) -> Row {
    Row { scope, family, variant, until, takes }
}

impl Capabilities {
    const fn efforts(self, bits: u8) -> Self {
        Self { efforts: Efforts(bits), ..self }
    }

    const fn temperature(self, temperature: Temperature) -> Self {
        Self { temperature, ..self }
    }

    const fn cap(self, max_output: u32) -> Self {
        Self { max_output, ..self }
    }

    const fn json(self, json: JsonMode) -> Self {
        Self { json, ..self }
    }

    const fn no_json_on_bedrock(self) -> Self {
        Self { json_on_bedrock: false, ..self }
    }

    const fn responses_only(self) -> Self {
        Self { endpoint: Endpoint::Responses, ..self }
    }
}
