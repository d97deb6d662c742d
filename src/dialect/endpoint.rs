//! Where a request goes, and the headers that its dialect needs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::models::{Efforts, Endpoint};
use super::repair_set::Repair;
use super::{Dialect, Settings};
use crate::json::ValueExt;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

impl Settings {
    /// Moves a request that names no dialect to Responses, if Chat Completions would refuse it.
    ///
    /// A gateway may translate between the two, so there it takes a refusal to move a request.
    pub fn choose_endpoint(&mut self) {
        if self.dialect.is_some() || self.dialect() != Dialect::OpenaiChat {
            return;
        }
        let repairs = self.repairs;
        let was_refused = repairs.has(Repair::Responses)
            || (repairs.has(Repair::ResponsesForTools) && !self.tools.is_empty());
        let is_known = self.is_at_openai() && {
            let takes = self.capabilities();
            let wants_max =
                self.effort_in_force() == Some("max") && takes.efforts.has(Efforts::MAX);
            let wants_its_tools = self.provider_tools().is_empty()
                && !self.provider_tools_for(Dialect::OpenaiResponses).items().is_empty();
            takes.endpoint == Endpoint::Responses
                || wants_max
                || wants_its_tools
                || self.reasons_with_tools()
        };
        if is_known || (was_refused && !repairs.has(Repair::ChatOnly)) {
            self.dialect = Some(Dialect::OpenaiResponses);
            self.is_rerouted = true;
        }
    }

    /// Whether a request that stays on Chat has to turn reasoning off to keep its tools.
    pub(super) fn endpoint_refuses_tools(&self) -> bool {
        let was_refused = self.repairs.has(Repair::ToolsWithoutReasoning)
            && !self.tools.is_empty()
            && self.effort_in_force() != Some("none");
        self.dialect() == Dialect::OpenaiChat
            && (was_refused || (self.is_at_openai() && self.reasons_with_tools()))
            && self.capabilities().efforts.has(Efforts::NONE)
    }

    /// Whether the request is one that OpenAI's Chat Completions refuses for its tools.
    fn reasons_with_tools(&self) -> bool {
        let takes = self.capabilities();
        let reasons = match (takes.endpoint, self.effort_in_force()) {
            (Endpoint::Either | Endpoint::Responses, _) | (Endpoint::ToolsWithEffort, None) => {
                false
            }
            (_, Some("none")) => !takes.efforts.has(Efforts::NONE),
            _ => true,
        };
        reasons && !self.tools.is_empty()
    }
}

pub fn url(dialect: Dialect, settings: &Settings) -> String {
    let address = settings.base_url.split('#').next().unwrap_or_default();
    let (base, query) = address.split_once('?').unwrap_or((address, ""));
    let model = settings.model.as_str();
    let path = match dialect {
        Dialect::OpenaiChat => "chat/completions".to_owned(),
        Dialect::OpenaiResponses => "responses".to_owned(),
        Dialect::Anthropic => "messages".to_owned(),
        Dialect::Gemini => {
            // Google's own listings give ids with this prefix.
            let model = model.strip_prefix("models/").unwrap_or(model);
            let method = if settings.streaming {
                "streamGenerateContent?alt=sse"
            } else {
                "generateContent"
            };
            format!("models/{}:{method}", utf8_percent_encode(model, RESERVED))
        }
        Dialect::Bedrock => {
            let method = if settings.streaming { "converse-stream" } else { "converse" };
            format!("model/{}/{method}", utf8_percent_encode(model, RESERVED))
        }
        Dialect::AiSdk => if settings.streaming { "doStream" } else { "doGenerate" }.to_owned(),
    };
    let separator = match query {
        "" => "",
        _ if path.contains('?') => "&",
        _ => "?",
    };
    format!("{}/{path}{separator}{query}", base.trim_end_matches('/'))
}

/// The header for a token that is an API key, at the hosts that refuse one as a bearer.
pub fn token_header(dialect: Dialect, settings: &Settings) -> Option<&'static str> {
    let token = settings.token.as_deref()?;
    match dialect {
        // Google's OAuth tokens begin so. Its keys have had several forms.
        Dialect::Gemini if settings.is_at("generativelanguage.googleapis.com") => {
            (!token.starts_with("ya29.")).then_some("x-goog-api-key")
        }
        Dialect::Gemini if settings.is_at("googleapis.com") => {
            (token.starts_with("AIza") || token.starts_with("AQ.")).then_some("x-goog-api-key")
        }
        Dialect::Anthropic if settings.is_at("api.anthropic.com") => {
            token.starts_with("sk-ant-api").then_some("x-api-key")
        }
        // A token from Entra is a JWT.
        _ if settings.is_at("openai.azure.com") => (!token.starts_with("eyJ")).then_some("api-key"),
        _ => None,
    }
}

/// As few as will do, since each has to pass a CORS preflight.
pub fn headers(dialect: Dialect, settings: &Settings) -> Vec<(&'static str, &'static str)> {
    let mut headers = vec![("content-type", "application/json")];
    if dialect == Dialect::Anthropic {
        headers.push(("anthropic-version", "2023-06-01"));
        if settings.is_at("api.anthropic.com") {
            headers.push(("anthropic-dangerous-direct-browser-access", "true"));
        }
    }
    headers
}
