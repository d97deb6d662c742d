//! Bounds on outside input.

use serde::Deserialize;

/// Fixed, because it protects the wasm stack.
pub const MAX_JSON_DEPTH: usize = 128;
/// How much of an error response is read.
pub const MAX_ERROR_BODY_BYTES: usize = 64 * 1024;
/// How much of a server's message an error quotes.
pub const MAX_ERROR_MESSAGE_BYTES: usize = 2_000;
/// Content blocks that one reply may have open at once.
pub const MAX_OPEN_BLOCKS: usize = 1_024;
/// Parts of any kind in one reply.
pub const MAX_PARTS: usize = 16_384;
/// The text, reasoning and tool input of a backend's run, unless one frame may be larger.
pub const MAX_BACKEND_TEXT_BYTES: usize = 32 << 20;
/// Citations that one reply may place. A source that is cited later is kept without that span.
pub const MAX_CITATIONS: usize = 4_096;
/// What the display keeps of one call's shell output.
pub const MAX_SHELL_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", default)]
pub struct Limits {
    /// One SSE record, binary frame or non-streamed reply. Default 32 MiB.
    pub max_frame_bytes: usize,
    /// One response body. Default 128 MiB.
    pub max_response_bytes: usize,
    /// The text, reasoning and tool input of one step. Default 16 MiB.
    pub max_reply_bytes: usize,
    /// Calls in one step. Default 128.
    pub max_tool_calls: usize,
    /// Tools running side by side. Default 16.
    pub max_concurrent_tools: usize,
    /// One tool result as the model reads it. Default 256,000.
    pub max_tool_text_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_frame_bytes: 32 << 20,
            max_response_bytes: 128 << 20,
            max_reply_bytes: 16 << 20,
            max_tool_calls: 128,
            max_concurrent_tools: 16,
            max_tool_text_bytes: 256_000,
        }
    }
}

/// Shortens `text` to at most `max` bytes, the mark that says so included.
pub fn cut(text: &mut String, max: usize) {
    if text.len() <= max {
        return;
    }
    let mark = format!("… [cut: truncated from {} bytes]", text.len());
    let mut end = max.saturating_sub(mark.len());
    while !text.is_char_boundary(end) {
        end -= 1;
    }
    text.truncate(end);
    text.push_str(&mark);
}
