//! How servers word the failures that have no status of their own. All in lower case.

/// The conversation does not fit the model's context window.
pub const OVERFLOW: &[&str] = &[
    // OpenAI, and the servers and gateways that copy its words.
    "context_length_exceeded",
    "context length exceeded",
    "maximum context",
    "exceeds the context",
    "reduce the length",
    "input tokens exceed",
    // Anthropic, Ollama and Z.ai.
    "prompt is too long",
    "prompt too long",
    "exceed context limit",
    "request_too_large",
    "prompt exceeds max",
    "context_window_exceeded",
    "tokens in request more than max tokens",
    "prompt 超长",
    // Bedrock and Cohere.
    "input is too long",
    "too many input tokens",
    "too many total text bytes",
    "too many tokens",
    // Gemini.
    "exceeds the maximum number of tokens",
    "input token count",
    // xAI, Perplexity, Kimi, MiniMax, Alibaba and Poolside.
    "maximum prompt length",
    "too_many_prompt_tokens",
    "exceeded model token limit",
    "context window exceeds",
    "range of input length",
    "maximum allowed input length",
    // GitHub's Copilot and Models.
    "prompt token count",
    "tokens_limit_reached",
    // llama.cpp and LM Studio.
    "exceed_context_size",
    "available context size",
    "max context size",
    "configured context size",
    "greater than the context length",
    "exceeds context length",
    "context the overflows",
    // SGLang, Together, vLLM and Text Generation Inference.
    "model's context length",
    "exceeds the maximum allowed length",
    "maximum model length",
    "`inputs` tokens + `max_new_tokens`",
    "context length is only",
    "exceeds the max_model_len",
    // llama-cpp-python, Workers AI, and wordings that several gateways share.
    "exceed context window",
    "context window limit",
    "configured input limit",
    "input tokens exceeds maximum",
    "exceeds maximum input length",
    "context_overflow",
    "context overflow",
    // LiteLLM, and others that pass on a summary.
    "contextwindowexceeded",
    "context window exceeded",
    "exceeds model context",
    "exceeds the model context",
    "model's context window",
    "token limit exceeded",
];

/// The key is wrong, from a server that says so with a 400 or a 403.
pub const BAD_KEY: &[&str] = &[
    // Gemini.
    "api key not valid",
    "api key expired",
    "api_key_invalid",
    // xAI.
    "incorrect api key",
    // Bedrock.
    "security token included in the request is",
];

/// A limit on tokens for each minute, which is often worded like an overflow.
pub const THROTTLED: &[&str] = &["throttl", "rate limit", "rate_limit", "please wait"];

/// The money has run out, or a cap on spending has been reached.
///
/// Gemini's "exceeded your current quota" is not here, since it also says that of a minute's limit.
pub const QUOTA: &[&str] = &[
    // OpenAI.
    "insufficient_quota",
    "billing_hard_limit",
    "billing_not_active",
    "usage_limit_reached",
    // Anthropic.
    "billing_error",
    "credit balance is too low",
    "api usage limit",
    "api usage threshold",
    // Gemini, xAI and Groq.
    "spending cap",
    "spend cap",
    "spending limit",
    "spend limit",
    "spend_limit",
    "credits are depleted",
    "blocked_api_access",
    // OpenRouter and LiteLLM.
    "insufficient credits",
    "key limit exceeded",
    "budget_exceeded",
    "budget has been exceeded",
    "exceededbudget",
    // DeepSeek, Moonshot, Alibaba and others.
    "insufficient balance",
    "insufficient_balance",
    "insufficient funds",
    "exceeded_current_quota",
    "arrearage",
    "out of credits",
];
