//! Halves of an emoji. JSON can spell a lone UTF-16 surrogate, but a Rust string cannot hold one.

use std::borrow::Cow;
use std::char::REPLACEMENT_CHARACTER;

const ESCAPE_LENGTH: usize = r"\ud83d".len();

/// The lone halves at the edges of a frame's strings, which a neighbouring delta may complete.
#[derive(Debug, Default, Clone, Copy)]
pub struct Halves {
    leading_low: Option<u16>,
    trailing_high: Option<u16>,
}

/// Replaces each lone surrogate escape in JSON text by that of U+FFFD.
pub fn replace_lone_halves(json: &str) -> (Cow<'_, str>, Halves) {
    let bytes = json.as_bytes();
    let mut mended = Cow::Borrowed(json);
    let mut halves = Halves::default();
    let mut from = 0;
    while let Some(found) = bytes.get(from..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        let start = from + found;
        let end = start + ESCAPE_LENGTH;
        from = match (escape_at(json, start), escape_at(json, end)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => end + ESCAPE_LENGTH,
            (Some(half @ 0xD800..0xE000), _) => {
                if half < 0xDC00 && bytes.get(end) == Some(&b'"') {
                    halves.trailing_high = Some(half);
                } else if half >= 0xDC00 && bytes[..start].ends_with(b"\"") {
                    halves.leading_low = Some(half);
                }
                mended.to_mut().replace_range(start..end, r"\ufffd");
                end
            }
            _ => start + 2,
        };
    }
    (mended, halves)
}

fn escape_at(json: &str, start: usize) -> Option<u16> {
    let [b'\\', b'u', ..] = json.as_bytes().get(start..)? else { return None };
    u16::from_str_radix(json.get(start + 2..start + ESCAPE_LENGTH)?, 16).ok()
}

/// Puts an emoji together again when its halves come in consecutive deltas of one part.
#[derive(Default)]
pub struct SurrogateJoiner {
    high: Option<u16>,
}

impl SurrogateJoiner {
    /// `text` is a delta from a frame with these `halves`, each of which reads as U+FFFD in it.
    pub fn join<'a>(&mut self, mut text: &'a str, halves: Halves) -> Cow<'a, str> {
        let mut first = None;
        if let Some(high) = self.high.take() {
            first = Some(REPLACEMENT_CHARACTER);
            if let (Some(low), Some(rest)) =
                (halves.leading_low, text.strip_prefix(REPLACEMENT_CHARACTER))
            {
                first = char::decode_utf16([high, low]).find_map(Result::ok);
                text = rest;
            }
        }
        if halves.trailing_high.is_some()
            && let Some(rest) = text.strip_suffix(REPLACEMENT_CHARACTER)
        {
            self.high = halves.trailing_high;
            text = rest;
        }
        first.map_or(text.into(), |first| format!("{first}{text}").into())
    }

    /// What stands for a half whose partner never came.
    pub fn finish(&mut self) -> &'static str {
        if self.high.take().is_some() { "\u{FFFD}" } else { "" }
    }
}
