//! Which files a model reads. Each dialect asks here, and so does the shim before it offers one.
//!
//! The shim loads the wasm part `files` before any request with a file. So a function that is called
//! only for a file, here, in a prompt or in a dialect, may be an entry point of that part.

use serde::Serialize;
use serde_json::Value;

use super::history;
use super::models::Maker;
use super::{Dialect, File, Settings};
use crate::json::ValueExt;

/// What becomes of a file in a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    /// The dialect can carry it, but the server may drop it with no error. Its text is safer.
    Doubtful,
    /// The model does not read files of its kind.
    Unsupported,
    /// Its kind is not what is wrong: the provider cannot fetch it from its address.
    Unreachable,
}

impl Settings {
    /// `url` need only begin as the file's does.
    pub fn access(&self, label: &str, url: &str) -> Access {
        let media_type = history::media_type(label, url).into();
        let file = File { media_type, filename: None, url: url.into() };
        if self.reads(&file) {
            return if self.may_drop(&file) { Access::Doubtful } else { Access::Read };
        }
        let inline = File { url: "data:;base64,A".into(), ..file };
        let is_kind_read = self.reads(&inline) || inline.media_type.starts_with("text/");
        if is_kind_read && !url.starts_with("data:") {
            Access::Unreachable
        } else {
            Access::Unsupported
        }
    }

    /// Servers that copy Anthropic's API, such as llama.cpp's, skip a document.
    fn may_drop(&self, file: &File<'_>) -> bool {
        let is_claude = self.capabilities().maker == Maker::Anthropic;
        let is_copy = self.api() == Dialect::Anthropic && !is_claude;
        is_copy && file.is_pdf() && self.compat.files != Some(true)
    }

    #[inline(never)]
    pub(super) fn reads(&self, file: &File<'_>) -> bool {
        let is_inline = file.base64().is_some();
        let is_read = match self.api() {
            Dialect::Anthropic | Dialect::OpenaiResponses => {
                file.is_reachable() && (file.is_image() || file.is_pdf())
            }
            Dialect::OpenaiChat if file.is_image() => file.is_reachable(),
            Dialect::OpenaiChat if file.is_pdf() => {
                is_inline || (file.is_reachable() && self.capabilities().maker == Maker::Mistral)
            }
            Dialect::OpenaiChat => is_inline && file.audio_format().is_some() && self.hears_audio(),
            Dialect::Gemini => {
                let is_kind_read = match file.media_type.split_once('/') {
                    Some(("image", format)) => {
                        matches!(format, "png" | "jpeg" | "webp" | "heic" | "heif")
                    }
                    Some(("audio" | "video" | "text", format)) => format != "*",
                    _ => file.is_pdf(),
                };
                is_kind_read && (file.is_reachable() || file.url.starts_with("gs://"))
            }
            Dialect::Bedrock => is_inline && (file.is_image() || file.document_format().is_some()),
            Dialect::AiSdk => false,
        };
        is_read && self.reads_files() && (is_inline || self.may_link(file))
    }

    /// An AI SDK model says for itself which addresses it takes.
    fn may_link(&self, file: &File<'_>) -> bool {
        let is_listed = |link: &Value| link.text().starts_with(&*file.url);
        self.dialect() != Dialect::AiSdk || self.sdk["links"].items().iter().any(is_listed)
    }
}
