//! Turns what a server says about a failure into a stable code.

use serde_json::Value;

use super::{ErrorCode, Failure};
use crate::json::{self, ValueExt};

/// Few servers have a code for overflow, so most are known by their wording.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "too_many_prompt_tokens",
    "exceeds the context window",
    "exceed context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input tokens exceeded",
    "exceeds the maximum number of tokens",
    "input token count",
    "maximum context length",
    "maximum prompt length",
    "reduce the length",
    "available context size",
    "greater than the context length",
    "exceeded model token limit",
    "contextwindowexceeded",
];

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "billing_hard_limit",
    "billing_error",
    "budget_exceeded",
    "credit balance is too low",
    "insufficient credits",
    "insufficient balance",
];

/// The status that an error inside a stream would have had as a response.
const IMPLIED_STATUS: &[(&str, u16)] = &[
    ("rate_limit", 429),
    ("throttling", 429),
    ("resource_exhausted", 429),
    ("authentication", 401),
    ("invalid_api_key", 401),
    ("permission", 403),
    ("accessdenied", 403),
    ("not_found", 404),
    ("invalid_", 400),
    ("validation", 400),
    ("request_too_large", 400),
    ("content_filter", 400),
    ("content_policy", 400),
];

impl Failure {
    /// For a response whose status is not 2xx.
    pub fn from_response(status: u16, body: &str) -> Self {
        let parsed = json::parse(body).unwrap_or_default();
        // Gemini wraps the error of a streaming route in an array.
        let root = parsed[0].or(&parsed);
        let error = root["error"].or(root);
        let said = message_of(error).or_else(|| message_of(root));
        let said = said.map_or_else(|| readable(body), str::to_owned);
        let code = match status {
            400 | 413 if said.is_empty() => ErrorCode::ContextOverflow,
            _ => code_for(status, &labels_of(error), &said),
        };
        let separator = if said.is_empty() { "" } else { ": " };
        Self {
            code,
            message: format!("HTTP {status}{separator}{said}"),
            status: Some(status),
            retryable: is_retryable(code, status),
        }
    }

    /// For an error object that arrived inside a 200 response.
    pub fn from_stream(error: &Value) -> Self {
        let labels = labels_of(error);
        let mut message = message_of(error).map_or_else(|| error.to_text(), str::to_owned);
        if message.is_empty() {
            message.push_str("The server reported an error, without saying which.");
        }
        let status = ["status_code", "code", "status"]
            .iter()
            .filter_map(|key| error[key].as_u64().or_else(|| error[key].text().parse().ok()))
            .find(|status| (400..600).contains(status))
            .map(|status| status as u16)
            .or_else(|| IMPLIED_STATUS.iter().find(|row| labels.contains(row.0)).map(|row| row.1))
            .unwrap_or(500);
        let code = code_for(status, &labels, &message);
        let retryable = is_retryable(code, status);
        let code = match code {
            ErrorCode::BadRequest | ErrorCode::ServerError => ErrorCode::ProviderError,
            specific => specific,
        };
        Self { code, message, status: None, retryable }
    }

    /// For a 200 response that is something else altogether, such as an app's index page.
    pub fn not_a_reply(body: &str) -> Self {
        let kind = if body.starts_with('<') { "an HTML page" } else { "something else" };
        let said = readable(body);
        let message = format!("Expected a reply but got {kind}; check the URL. It says: {said}");
        Self { status: Some(200), ..Self::fatal(ErrorCode::InvalidResponse, message) }
    }
}

fn code_for(status: u16, labels: &str, message: &str) -> ErrorCode {
    let clues = format!("{labels} {}", message.to_ascii_lowercase());
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| clues.contains(phrase));
    match status {
        401 => ErrorCode::Unauthorized,
        _ if status == 402 || mentions(QUOTA) => ErrorCode::QuotaExceeded,
        // A rate limit on tokens is often worded like an overflow.
        429 => ErrorCode::RateLimited,
        _ if mentions(OVERFLOW) => ErrorCode::ContextOverflow,
        403 => ErrorCode::Forbidden,
        404 => ErrorCode::NotFound,
        408 => ErrorCode::Timeout,
        500.. => ErrorCode::ServerError,
        _ => ErrorCode::BadRequest,
    }
}

fn is_retryable(code: ErrorCode, status: u16) -> bool {
    !matches!(code, ErrorCode::QuotaExceeded | ErrorCode::ContextOverflow)
        && matches!(status, 408 | 409 | 429 | 500..)
}

fn message_of(error: &Value) -> Option<&str> {
    [error, &error["message"], &error["Message"], &error["detail"], &error["details"]["message"]]
        .into_iter()
        .find_map(ValueExt::filled)
}

fn labels_of(error: &Value) -> String {
    ["code", "type", "status"].map(|key| error[key].text()).join(" ").to_ascii_lowercase()
}

/// The words of a body, without any markup.
fn readable(body: &str) -> String {
    let body = body.trim();
    if !body.starts_with('<') {
        return body.to_owned();
    }
    let mut words = Vec::new();
    for (tag, text) in body.split('<').filter_map(|piece| piece.split_once('>')) {
        if !tag.starts_with("script") && !tag.starts_with("style") {
            words.extend(text.split_ascii_whitespace());
        }
    }
    if words.is_empty() { "(a page without text)".to_owned() } else { words.join(" ") }
}
