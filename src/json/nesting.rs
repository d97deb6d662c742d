//! Tracks how deeply JSON text nests, without parsing it.

use super::JsonError;
use crate::limits::MAX_JSON_DEPTH;

#[derive(Default)]
pub struct Nesting {
    depth: usize,
    has_opened: bool,
    in_string: bool,
    after_backslash: bool,
}

impl Nesting {
    pub fn feed(&mut self, text: &str) -> Result<(), JsonError> {
        self.feed_bytes(text.as_bytes())
    }

    pub fn feed_bytes(&mut self, bytes: &[u8]) -> Result<(), JsonError> {
        for &byte in bytes {
            match (self.in_string, byte) {
                (true, _) if self.after_backslash => self.after_backslash = false,
                (true, b'\\') => self.after_backslash = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'[' | b'{') if self.depth == MAX_JSON_DEPTH => {
                    return Err(JsonError::TooDeep);
                }
                (false, b'[' | b'{') => (self.depth, self.has_opened) = (self.depth + 1, true),
                (false, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether an object or array has been opened and closed again.
    pub fn is_closed(&self) -> bool {
        self.has_opened && self.depth == 0
    }
}
