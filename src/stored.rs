//! A read-only view of messages as apps keep them.
//!
//! JavaScript owns the messages and changes them through patches, so fields that are not listed
//! here are never lost.

#[cfg(feature = "agent")]
use std::cell::OnceCell;

use serde::Deserialize;
use serde_json::Value;

use crate::json::Json;
use crate::message::Id;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StoredMessage {
    pub id: String,
    pub role: String,
    pub status: Option<String>,
    pub parts: Vec<StoredPart>,
    /// Its place in a request's history, if the messages before it are not all given again.
    pub index: Option<usize>,
    /// How many parts of the message that had this place come before its own.
    pub kept_parts: usize,
    metadata: Option<Json>,
}

/// The fields of every kind of part in one struct: a tagged derive would buffer each part.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StoredPart {
    #[serde(rename = "type")]
    pub kind: String,
    id: Option<Json>,
    pub text: Option<String>,
    /// The bytes that the shim has kept back from the end of a user's very long text.
    pub withheld: u32,
    pub state: Option<String>,
    pub url: Option<String>,
    pub media_type: Option<String>,
    pub filename: Option<String>,
    pub tool_call_id: Option<String>,
    tool_name: Option<String>,
    pub input: Option<Json>,
    pub output: Option<Json>,
    pub error_text: Option<String>,
    pub provider_executed: Option<bool>,
    pub preliminary: Option<bool>,
    pub data: Option<Json>,
    /// Of a steering message.
    pub parts: Option<Json>,
    pub provider_metadata: Option<Json>,
    pub call_provider_metadata: Option<Json>,
    approval: Option<Json>,
    tool_metadata: Option<Json>,
    #[cfg(feature = "agent")]
    #[serde(skip)]
    parsed: OnceCell<Box<ParsedPart>>,
}

/// What every request reads of a part's JSON.
#[cfg(feature = "agent")]
#[derive(Debug)]
pub struct ParsedPart {
    /// The provider's, by dialect. For a call, that of the call.
    pub metadata: Value,
    pub notes: Value,
    /// Null unless it is a string.
    pub output: Value,
}

impl StoredMessage {
    /// `metadata.millrace`, or null.
    pub fn notes(&self) -> Value {
        notes_in(&self.metadata)
    }

    /// Where the parts of the last step begin.
    pub fn last_step(&self) -> usize {
        self.parts.iter().rposition(|part| part.kind == "step-start").map_or(0, |at| at + 1)
    }

    /// Whether the last step was cut off, so that going on means asking for it again.
    pub fn ends_mid_step(&self) -> bool {
        self.notes()["midStep"] == true
    }
}

impl StoredPart {
    pub fn tool_name(&self) -> Option<&str> {
        match self.kind.as_str() {
            "dynamic-tool" => self.tool_name.as_deref(),
            kind => kind.strip_prefix("tool-"),
        }
    }

    pub fn state(&self) -> &str {
        self.state.as_deref().unwrap_or_default()
    }

    /// `toolMetadata.millrace`, or null.
    pub fn notes(&self) -> Value {
        notes_in(&self.tool_metadata)
    }

    /// It is parsed once, since a part outlasts many requests.
    #[cfg(feature = "agent")]
    pub fn parsed(&self) -> &ParsedPart {
        self.parsed.get_or_init(|| {
            let metadata = match self.tool_name() {
                Some(_) => &self.call_provider_metadata,
                None => &self.provider_metadata,
            };
            let text = self.output.as_ref().filter(|json| json.text().starts_with('"'));
            Box::new(ParsedPart {
                metadata: metadata.as_ref().map(Json::to_value).unwrap_or_default(),
                notes: self.notes(),
                output: text.map(Json::to_value).unwrap_or_default(),
            })
        })
    }

    pub fn approval(&self) -> Value {
        self.approval.as_ref().map(Json::to_value).unwrap_or_default()
    }

    /// Whether the model wrote this part, rather than the user or the app.
    pub fn is_from_model(&self) -> bool {
        self.kind == "data-output"
            || !(self.kind.starts_with("data-") || self.kind == "steering-message")
    }

    /// The id by which events address this part when a run resumes its message.
    pub fn part_id(&self, index: usize) -> Id {
        match &self.tool_call_id {
            Some(id) => id.as_str().into(),
            None => format!("stored-{index}").into(),
        }
    }

    /// For a data part with an `id`: what a later one must have to replace it.
    pub fn data_key(&self) -> Option<String> {
        let name = self.kind.strip_prefix("data-")?;
        let id = self.id.as_ref()?.to_value();
        Some(data_key(name, id.as_str()?))
    }
}

pub fn data_key(name: &str, id: &str) -> String {
    format!("{name}\0{id}")
}

fn notes_in(metadata: &Option<Json>) -> Value {
    let mut metadata = metadata.as_ref().map(Json::to_value).unwrap_or_default();
    metadata.get_mut("millrace").map(Value::take).unwrap_or_default()
}
