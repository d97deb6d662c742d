//! The conversation as a model is to read it: valid whatever happened in it, and in no dialect yet.

use std::borrow::Cow;

use serde_json::Value;

use super::Settings;
use crate::stored::StoredMessage;

#[derive(Debug, Default)]
pub struct Prompt<'a> {
    /// The `system` setting and any system messages, joined.
    pub system: String,
    pub entries: Vec<Entry<'a>>,
}

/// One turn, and where in the messages it comes from.
///
/// A step of an assistant message gives an assistant turn, then, if it made calls, a user turn
/// that holds a result for each of them in call order. The two share their place.
#[derive(Debug)]
pub struct Entry<'a> {
    pub message_id: &'a str,
    /// The index of the first part of the step; 0 for a user message.
    pub part: usize,
    pub turn: Turn<'a>,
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
        text: String,
        /// Images and other files that the tool shows to the model.
        files: Vec<File<'a>>,
        is_error: bool,
        /// The memo of its call.
        memo: Value,
    },
}

/// `memo` is what the decoder stored with the part. It is null unless this very model made it.
#[derive(Debug)]
pub enum AssistantItem<'a> {
    Text {
        text: Cow<'a, str>,
        memo: Value,
    },
    Reasoning {
        text: &'a str,
        memo: Value,
    },
    Call {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: Value,
        memo: Value,
    },
    /// A call that the provider ran.
    ProviderCall {
        input: Value,
        memo: Value,
    },
    File {
        file: File<'a>,
        memo: Value,
    },
    Opaque {
        memo: Value,
    },
}

#[derive(Debug)]
pub struct File<'a> {
    pub media_type: Cow<'a, str>,
    pub filename: Option<Cow<'a, str>>,
    /// A web address or a base64 data URL. The shim swaps the payload for a short stand-in, so
    /// it must be copied unaltered and never decoded.
    pub url: Cow<'a, str>,
}

impl<'a> Prompt<'a> {
    /// `open_message` is the id of the message that the run is writing. If that one ends mid-step,
    /// the step is being asked for again, and what the model wrote in it is left out.
    pub fn new(
        _messages: &'a [StoredMessage],
        _open_message: &str,
        _settings: &Settings,
        _max_tool_text_bytes: usize,
    ) -> Self {
        todo!()
    }
}
