//! Finds what a server said in an error, through the wrappers that gateways put around it.

use serde_json::Value;

use crate::json::{self, ValueExt};

/// A chain of gateways may wrap an error more than once.
const MAX_WRAPPERS: usize = 4;

/// The status that an error would have had as a response, by its code or type.
const IMPLIED_STATUS: &[(&str, u16)] = &[
    ("rate_limit", 429),
    ("throttling", 429),
    ("resource_exhausted", 429),
    ("overloaded", 529),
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

#[derive(Default)]
pub struct Said {
    pub message: String,
    /// The codes and types of the error and of those within it, in lower case.
    pub labels: String,
    /// The field of the request that it blames, if it names one apart from its message.
    pub param: String,
    /// The status that the error states or implies.
    pub status: Option<u16>,
    /// The same for the innermost error that it wraps.
    pub wrapped_status: Option<u16>,
}

impl Said {
    /// Reads the body of a response.
    pub fn in_body(body: &Value) -> Self {
        Self::within(body, MAX_WRAPPERS)
    }

    /// Reads an error object.
    pub fn in_error(error: &Value) -> Self {
        Self::read(error, error, MAX_WRAPPERS)
    }

    fn within(body: &Value, wrappers: usize) -> Self {
        // Gemini wraps the error of a streaming route in an array.
        let root = body[0].or(body);
        Self::read(root["error"].or(root), root, wrappers)
    }

    #[inline(never)]
    fn read(error: &Value, root: &Value, wrappers: usize) -> Self {
        // Google gives the cause in the first of its details.
        let reason = &error["details"][0]["reason"];
        let labels = [&error["code"], &error["type"], &error["status"], reason];
        let labels = labels.map(ValueExt::text).join(" ").to_ascii_lowercase();
        let mut said = Self {
            message: message_of(error).or_else(|| message_of(root)).unwrap_or_default(),
            param: error["param"].text().to_owned(),
            status: status_of(error, &labels),
            wrapped_status: None,
            labels,
        };
        // OpenRouter keeps the provider's answer apart, while others quote it in their message.
        let raw = &error["metadata"]["raw"];
        if !raw.is_null() && raw != "" {
            let separator = if said.message.is_empty() { "" } else { ": " };
            said.message = [&said.message, separator, &raw.to_text()].concat();
        }
        if wrappers > 0 {
            said.unwrap_quoted(wrappers - 1);
        }
        said
    }

    /// Replaces an error that the message quotes as JSON with that error's own message.
    fn unwrap_quoted(&mut self, wrappers: usize) -> Option<()> {
        let bytes = self.message.as_bytes();
        let start = bytes.iter().position(|byte| *byte == b'{')?;
        let end = bytes.iter().rposition(|byte| *byte == b'}')? + 1;
        let inner = Self::within(&json::parse(self.message.get(start..end)?).ok()?, wrappers);
        (!inner.message.is_empty()).then_some(())?;
        self.message =
            [self.message.get(..start)?, &inner.message, self.message.get(end..)?].concat();
        self.labels.push_str(&inner.labels);
        self.wrapped_status = inner.wrapped_status.or(inner.status);
        if !inner.param.is_empty() {
            self.param = inner.param;
        }
        Some(())
    }
}

fn message_of(error: &Value) -> Option<String> {
    let places = [
        error,
        &error["message"],
        &error["Message"],
        &error["detail"],
        &error["details"]["message"],
    ];
    if let Some(message) = places.into_iter().find_map(ValueExt::filled) {
        return Some(message.to_owned());
    }
    // Servers written with Pydantic list their complaints, each with a path and a copy of the input.
    let mut message = String::new();
    for complaint in error["detail"].or(&error["message"]["detail"]).items() {
        let mut separator = if message.is_empty() { "" } else { "; " };
        for step in complaint["loc"].items() {
            message.push_str(std::mem::replace(&mut separator, "."));
            message.push_str(&step.to_text());
        }
        message.push_str(": ");
        message.push_str(complaint["msg"].filled()?);
    }
    (!message.is_empty()).then_some(message)
}

fn status_of(error: &Value, labels: &str) -> Option<u16> {
    ["status_code", "statusCode", "code", "status"]
        .iter()
        .filter_map(|key| error[key].as_u64().or_else(|| error[key].text().parse().ok()))
        .find(|status| (400..600).contains(status))
        .map(|status| status as u16)
        .or_else(|| IMPLIED_STATUS.iter().find(|row| labels.contains(row.0)).map(|row| row.1))
}
