//! Splits text at `<think>` and `</think>`, which may be cut across deltas.

use std::mem;

#[derive(Default)]
pub struct ThinkTags {
    is_thinking: bool,
    /// The end of the last delta, which may be the start of a tag.
    held: String,
}

pub struct Piece {
    pub is_thinking: bool,
    pub text: String,
}

impl ThinkTags {
    pub fn split(&mut self, delta: &str) -> Vec<Piece> {
        let text = mem::take(&mut self.held) + delta;
        let mut rest = text.as_str();
        let mut pieces = Vec::new();
        while let Some((before, after)) = rest.split_once(self.next_tag()) {
            pieces.push(self.piece(before));
            self.is_thinking = !self.is_thinking;
            rest = after;
        }
        let start = rest.rfind('<').filter(|&start| self.next_tag().starts_with(&rest[start..]));
        let (settled, held) = rest.split_at(start.unwrap_or(rest.len()));
        pieces.push(self.piece(settled));
        self.held = held.to_owned();
        pieces
    }

    /// What was held back and turned out to be no tag.
    pub fn flush(&mut self) -> Piece {
        Piece { is_thinking: self.is_thinking, text: mem::take(&mut self.held) }
    }

    fn next_tag(&self) -> &'static str {
        if self.is_thinking { "</think>" } else { "<think>" }
    }

    fn piece(&self, text: &str) -> Piece {
        Piece { is_thinking: self.is_thinking, text: text.to_owned() }
    }
}
