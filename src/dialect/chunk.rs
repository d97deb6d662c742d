//! What a frame means, in terms that every dialect shares.

use std::borrow::Cow;

use serde_json::Value;

use crate::error::Failure;
use crate::message::{FinishReason, Usage};

/// Names an open part of the reply. Once closed, the same slot may open a new part.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    pub kind: SlotKind,
    pub index: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlotKind {
    Text,
    Reasoning,
    Call,
}

impl Slot {
    pub const fn text(index: u32) -> Self {
        Self { kind: SlotKind::Text, index }
    }

    pub const fn reasoning(index: u32) -> Self {
        Self { kind: SlotKind::Reasoning, index }
    }

    pub const fn call(index: u32) -> Self {
        Self { kind: SlotKind::Call, index }
    }
}

/// Says which text a source supports.
#[derive(Debug)]
pub struct Citation {
    /// The name of an earlier [`Chunk::Source`]: its URL, or else its file's name, or else its title.
    pub source: String,
    /// The text part that `extent` is measured in, or `None` for all the text of the reply.
    pub within: Option<Slot>,
    pub extent: Extent,
}

/// A stretch of text, as a provider measures it. An end is exclusive.
#[derive(Debug)]
pub enum Extent {
    All,
    CodePoints(usize, usize),
    Bytes(usize, usize),
    /// The text itself, which should start at this byte.
    Quote(usize, String),
}

#[derive(Debug)]
pub enum Chunk<'a> {
    /// More text, reasoning or argument JSON. Opens a text or reasoning part if need be; a call
    /// must have been announced by [`Chunk::Call`]. An empty one does nothing.
    Delta(Slot, Cow<'a, str>),
    /// All of a part's content, as some servers repeat it at the end and others send it only then.
    /// What is new in it becomes a delta. For a call it replaces arguments that disagree with it.
    Whole(Slot, Cow<'a, str>),
    /// Opens a call, closing any that holds its slot. `id` may be empty.
    Call {
        index: u32,
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        by_provider: bool,
    },
    /// A header that repeats the id and name of the open call, followed by arguments that start
    /// with `{`. That is a second, identical call only if the first one's arguments are whole.
    CallAgain {
        index: u32,
    },
    /// Sets a field that is stored with the part and comes back in the prompt as `memo`.
    /// Opens an empty text or reasoning part if need be.
    Memo(Slot, &'static str, Value),
    /// The part is complete. Parts still open when the reply ends are closed then.
    Close(Slot),
    /// The outcome of a call that the provider ran, in this reply or an earlier one of the run.
    /// An empty `id` means its latest call without one.
    ProviderResult {
        id: Cow<'a, str>,
        output: Value,
        is_error: bool,
    },
    /// A block with nothing to show, which comes back in the prompt at this place. The value is
    /// its memo, an object.
    Opaque(Value),
    /// A web page, or without `url` a document. Repeats are dropped.
    Source {
        url: Option<&'a str>,
        title: Option<&'a str>,
        filename: Option<&'a str>,
    },
    /// Repeats are dropped.
    Citation(Citation),
    /// A generated file. `memo` is an object, or null.
    File {
        media_type: Cow<'a, str>,
        url: String,
        memo: Value,
    },
    /// Something for the developer to know, such as a setting that was ignored.
    Warning(String),
    /// Running totals: each field that is present replaces the last reading.
    Usage(Usage),
    /// `Stop` and `ToolCalls` are told apart later, by whether there are calls to run.
    /// A failure is not a finish reason here, but a [`Chunk::Error`].
    Finish(FinishReason),
    /// The server stopped the reply for a reason that is unknown, or neither a limit nor an error.
    Cut,
    Error(Failure),
    /// The marker that ends a stream, such as `[DONE]`.
    End,
}
