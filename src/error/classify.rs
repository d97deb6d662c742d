//! Turns what a server says about a failure into a stable code.

use serde_json::Value;

use super::said::Said;
use super::wording::{BAD_KEY, OVERFLOW, QUOTA, THROTTLED};
use super::{ErrorCode, Failure};
use crate::json::{self, ValueExt};

impl Failure {
    /// For a response whose status is not 2xx.
    pub fn from_response(status: u16, body: &str) -> Self {
        let mut said = Said::in_body(&json::parse(body).unwrap_or_default());
        if said.message.is_empty() {
            said.message = readable(body);
        }
        let cause = cause_of(status, &said);
        let code = match status {
            400 | 413 if said.message.is_empty() => ErrorCode::ContextOverflow,
            _ => code_for(cause, &said),
        };
        let separator = if said.message.is_empty() { "" } else { ": " };
        Self {
            code,
            message: format!("HTTP {status}{separator}{}", said.message),
            status: Some(status),
            retryable: is_retryable(code, cause),
            retry_after_ms: None,
            fault: None,
            rest_ms: None,
        }
    }

    /// For an error object that arrived inside a 200 response.
    pub fn from_stream(error: &Value) -> Self {
        let mut said = Said::in_error(error);
        if said.message.is_empty() {
            said.message = error.to_text();
        }
        if said.message.is_empty() {
            said.message.push_str("The server reported an error, without saying which.");
        }
        let cause = cause_of(said.status.unwrap_or(500), &said);
        let code = code_for(cause, &said);
        let retryable = is_retryable(code, cause);
        let code = match code {
            ErrorCode::BadRequest | ErrorCode::ServerError => ErrorCode::ProviderError,
            specific => specific,
        };
        Self { retryable, ..Self::fatal(code, said.message) }
    }

    /// For a 200 response that is something else altogether, such as an app's index page.
    pub fn not_a_reply(body: &str) -> Self {
        let kind = if body.starts_with('<') { "an HTML page" } else { "something else" };
        let said = readable(body);
        let message = format!("Expected a reply but got {kind}; check the URL. It says: {said}");
        Self { status: Some(200), ..Self::fatal(ErrorCode::InvalidResponse, message) }
    }
}

/// A gateway's 400 or 5xx only says that its provider failed. The wrapped error says how.
fn cause_of(status: u16, said: &Said) -> u16 {
    said.wrapped_status.filter(|_| matches!(status, 400 | 500..)).unwrap_or(status)
}

fn code_for(status: u16, said: &Said) -> ErrorCode {
    let clues = format!("{} {}", said.labels, said.message.to_ascii_lowercase());
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| clues.contains(phrase));
    match status {
        401 => ErrorCode::Unauthorized,
        400 | 403 if mentions(BAD_KEY) => ErrorCode::Unauthorized,
        _ if status == 402 || mentions(QUOTA) => ErrorCode::QuotaExceeded,
        429 => ErrorCode::RateLimited,
        _ if mentions(OVERFLOW) && !mentions(THROTTLED) => ErrorCode::ContextOverflow,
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
