//! Splits text at `<think>` and `</think>`, which may be cut across deltas.
//!
//! Some chat templates open the tag in the prompt, so the first tag of a reply may be a closing one.

use std::mem;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub struct ThinkTags {
    is_thinking: bool,
    has_seen_tag: bool,
    /// The end of the last delta, which may be the start of a tag.
    held: String,
}

pub struct Piece {
    pub is_thinking: bool,
    pub text: String,
    /// A closing tag that nothing opened follows it, so all the text up to here was thinking.
    pub ends_unopened: bool,
}

impl ThinkTags {
    pub fn split(&mut self, delta: &str) -> Vec<Piece> {
        let text = mem::take(&mut self.held) + delta;
        let mut rest = text.as_str();
        let mut pieces = Vec::new();
        let mut searched = 0;
        let mut start = None;
        while let Some(found) = rest.get(searched..).and_then(|rest| rest.find('<')) {
            let (before, from_tag) = rest.split_at(searched + found);
            if let Some(tag) = self.next_tags().iter().find(|tag| from_tag.starts_with(**tag)) {
                let ends_unopened = *tag == CLOSE && !self.is_thinking;
                pieces.push(Piece { ends_unopened, ..self.piece(before) });
                (self.is_thinking, self.has_seen_tag) = (*tag == OPEN, true);
                (rest, searched) = (&from_tag[tag.len()..], 0);
            } else if self.next_tags().iter().any(|tag| tag.starts_with(from_tag)) {
                start = Some(before.len());
                break;
            } else {
                searched = before.len() + 1;
            }
        }
        let (settled, held) = rest.split_at(start.unwrap_or(rest.len()));
        pieces.push(self.piece(settled));
        self.held = held.to_owned();
        pieces
    }

    /// What was held back and turned out to be no tag.
    pub fn flush(&mut self) -> Piece {
        let held = mem::take(&mut self.held);
        self.piece(&held)
    }

    /// The server has sent the reasoning apart, so a closing tag in the text is only text.
    pub fn rule_out_unopened(&mut self) {
        self.has_seen_tag = true;
    }

    fn next_tags(&self) -> &'static [&'static str] {
        match (self.is_thinking, self.has_seen_tag) {
            (true, _) => &[CLOSE],
            (false, true) => &[OPEN],
            (false, false) => &[OPEN, CLOSE],
        }
    }

    fn piece(&self, text: &str) -> Piece {
        Piece { is_thinking: self.is_thinking, text: text.to_owned(), ends_unopened: false }
    }
}
