//! Splits text at `<think>` and `</think>`, which may be cut across deltas.
//!
//! By default only a tag that opens the reply counts, since a later one may be the subject of the
//! text. Some chat templates open the tag in the prompt, so where the app asks for every
//! tag, the first of a reply may be a closing one.

use std::mem;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// How much white space may come before a tag that opens the reply. It is held back meanwhile.
const MAX_INDENT: usize = 64;

#[derive(Default)]
pub struct ThinkTags {
    is_leading_only: bool,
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
    /// The reader for a value of `compat.thinkTags`, if it needs one.
    pub fn new(setting: Option<bool>) -> Option<Self> {
        let is_leading_only = setting.is_none();
        (setting != Some(false)).then(|| Self { is_leading_only, ..Self::default() })
    }

    /// Whether `delta` shows that the reply has no tag that counts. `flush` has the text before it.
    pub fn rules_out_tags(&self, delta: &str) -> bool {
        if !self.awaits_leading_tag() {
            return false;
        }
        let text = [&self.held, delta].concat();
        let start = text.trim_ascii_start();
        let may_be_tag = start.starts_with(OPEN) || OPEN.starts_with(start);
        !may_be_tag || text.len() - start.len() > MAX_INDENT
    }

    pub fn split(&mut self, delta: &str) -> Vec<Piece> {
        let text = mem::take(&mut self.held) + delta;
        let mut rest = text.as_str();
        if self.awaits_leading_tag() {
            rest = rest.trim_ascii_start();
            if !rest.starts_with(OPEN) {
                self.held = text;
                return Vec::new();
            }
        }
        let mut pieces = Vec::new();
        let mut searched = 0;
        let mut start = None;
        while let Some(found) = rest.get(searched..).and_then(|rest| rest.find('<')) {
            let (before, from_tag) = rest.split_at(searched + found);
            if let Some(tag) = self.next_tags().iter().find(|tag| from_tag.starts_with(**tag)) {
                let ends_unopened = *tag == CLOSE && !self.is_thinking;
                pieces.push(Piece { ends_unopened, ..self.piece(before) });
                self.is_thinking = *tag == OPEN;
                self.has_seen_tag = true;
                rest = &from_tag[tag.len()..];
                searched = 0;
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
        self.has_seen_tag |= !self.is_leading_only;
    }

    pub fn awaits_leading_tag(&self) -> bool {
        self.is_leading_only && !self.has_seen_tag
    }

    fn next_tags(&self) -> &'static [&'static str] {
        match (self.is_thinking, self.has_seen_tag) {
            (true, _) => &[CLOSE],
            (false, true) if self.is_leading_only => &[],
            (false, true) => &[OPEN],
            (false, false) => &[OPEN, CLOSE],
        }
    }

    fn piece(&self, text: &str) -> Piece {
        Piece { is_thinking: self.is_thinking, text: text.to_owned(), ends_unopened: false }
    }
}
