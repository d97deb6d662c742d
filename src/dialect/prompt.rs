//! The conversation as a model is to read it: valid whatever happened in it, and in no dialect yet.

use std::borrow::Cow;

use serde_json::Value;

use super::{Facts, Position};
use crate::json;

/// By their media types, Bedrock's names for the documents that it takes.
const DOCUMENT_FORMATS: &[(&str, &str)] = &[
    ("application/pdf", "pdf"),
    ("text/plain", "txt"),
    ("text/markdown", "md"),
    ("text/csv", "csv"),
    ("text/html", "html"),
    ("application/msword", "doc"),
    ("application/vnd.ms-excel", "xls"),
    ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"),
    ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"),
];

#[derive(Debug, Default)]
pub struct Prompt<'a> {
    /// The `system` setting and any system messages, joined.
    pub system: String,
    pub entries: Vec<Entry<'a>>,
    /// Differs between two prompts whose history has been compacted differently.
    pub compaction: String,
    /// Names whatever else has changed the entries that the messages gave, short of their end.
    pub reshaping: String,
    pub max_tool_text_bytes: usize,
    /// The step at which it begins, unless it is the whole history. Of the messages before that it
    /// has only `facts`, the system text and the text that a hook has added.
    pub start: Option<Position>,
    pub facts: Facts,
}

impl Prompt<'_> {
    /// Puts text that is in no message before the entry at `index`, as the user's.
    pub fn add_unstored(&mut self, index: usize, text: String) {
        let turn = Turn::User(vec![UserItem::Text(text.into())]);
        self.entries.insert(index, Entry::unstored(turn));
    }
}

/// One turn, and where in the messages it comes from.
///
/// A step of an assistant message gives an assistant turn, then, if it made calls, a user turn
/// that holds a result for each of them in call order. The two share their place.
#[derive(Debug)]
pub struct Entry<'a> {
    pub message_id: &'a str,
    /// Of the first part of the step or of the user's message.
    pub at: Position,
    pub turn: Turn<'a>,
}

impl<'a> Entry<'a> {
    pub fn unstored(turn: Turn<'a>) -> Self {
        Self { message_id: "", at: Position::UNSTORED, turn }
    }

    /// Whether the user speaks in it, which ends the model's turn.
    pub(super) fn is_speech(&self) -> bool {
        match &self.turn {
            Turn::User(items) => items.iter().any(|item| !matches!(item, UserItem::Result { .. })),
            Turn::Assistant(_) => false,
        }
    }
}

#[derive(Debug)]
pub enum Turn<'a> {
    User(Vec<UserItem<'a>>),
    Assistant(Vec<AssistantItem<'a>>),
}

#[derive(Debug)]
pub enum UserItem<'a> {
    Text(Cow<'a, str>),
    File(File<'a>),
    Result {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        text: Cow<'a, str>,
        /// Images and other files that the tool shows to the model.
        files: Vec<File<'a>>,
        is_error: bool,
        /// The memo of its call.
        memo: Memo<'a>,
    },
}

#[derive(Debug)]
pub enum AssistantItem<'a> {
    Text {
        text: Cow<'a, str>,
        memo: Memo<'a>,
    },
    Reasoning {
        text: &'a str,
        memo: Memo<'a>,
    },
    Call {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: CallInput<'a>,
        memo: Memo<'a>,
    },
    /// A call that the provider ran.
    ProviderCall {
        input: CallInput<'a>,
        memo: Memo<'a>,
    },
    File {
        file: File<'a>,
        memo: Memo<'a>,
    },
    Opaque {
        memo: Memo<'a>,
    },
}

/// What the decoder stored with a part. It is null unless this very model made it.
pub type Memo<'a> = Cow<'a, Value>;

pub const NO_MEMO: Memo<'_> = Cow::Borrowed(&Value::Null);

/// Takes a field out of a memo, and says whether it was there.
pub(super) fn remove_field(memo: &mut Memo<'_>, field: &str) -> bool {
    memo.get(field).is_some()
        && memo.to_mut().as_object_mut().and_then(|fields| fields.shift_remove(field)).is_some()
}

/// The JSON of an object. It is parsed only when its call is written.
#[derive(Debug, Clone, Copy)]
pub struct CallInput<'a>(&'a str);

impl<'a> CallInput<'a> {
    /// Providers take only an object, so anything else becomes an empty one.
    pub(super) fn new(json: &'a str) -> Self {
        Self(if json.starts_with('{') { json } else { "{}" })
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub(super) fn to_value(self) -> Value {
        json::parse_input(self.0).unwrap_or_else(|| object! {})
    }

    /// As the core spells it, whoever stored it.
    pub(super) fn to_json(self) -> String {
        json::stringify(&self.to_value())
    }
}

#[derive(Debug)]
pub struct File<'a> {
    pub media_type: Cow<'a, str>,
    pub filename: Option<Cow<'a, str>>,
    /// A web address or a base64 data URL. The shim swaps the payload for a short stand-in, so
    /// it must be copied unaltered and never decoded.
    pub url: Cow<'a, str>,
}

impl File<'_> {
    /// The base64 payload, if this is a data URL.
    #[inline(never)]
    pub(super) fn base64(&self) -> Option<&str> {
        let (header, payload) = self.url.strip_prefix("data:")?.split_once(',')?;
        (header.ends_with(";base64") && !payload.is_empty()).then_some(payload)
    }

    /// The address, if a provider could fetch it.
    #[inline(never)]
    pub(super) fn web_url(&self) -> Option<&str> {
        (self.url.starts_with("https://") || self.url.starts_with("http://")).then_some(&self.url)
    }

    pub(super) fn is_reachable(&self) -> bool {
        self.base64().or(self.web_url()).is_some()
    }

    /// Whether this is an image of a kind that every provider reads.
    #[inline(never)]
    pub(super) fn is_image(&self) -> bool {
        match &*self.media_type {
            "image/png" | "image/jpeg" | "image/gif" | "image/webp" => true,
            "image/*" | "image" => self.web_url().is_some(),
            _ => false,
        }
    }

    pub(super) fn is_pdf(&self) -> bool {
        self.media_type == "application/pdf"
    }

    /// Chat Completions' name for it, if it is sound that can be sent there.
    #[inline(never)]
    pub(super) fn audio_format(&self) -> Option<&'static str> {
        match &*self.media_type {
            "audio/wav" | "audio/x-wav" => Some("wav"),
            "audio/mpeg" | "audio/mp3" => Some("mp3"),
            _ => None,
        }
    }

    #[inline(never)]
    pub(super) fn document_format(&self) -> Option<&'static str> {
        DOCUMENT_FORMATS.iter().find(|row| row.0 == self.media_type).map(|row| row.1)
    }

    /// What the model reads in place of a file that it cannot be given.
    #[inline(never)]
    pub(super) fn note(&self) -> String {
        let name = self.filename.as_deref().or(self.web_url()).unwrap_or("unnamed");
        format!("[File not shown, as this model cannot read it here: {name} ({})]", self.media_type)
    }
}
