//! Recognises frames that differ from an earlier one only in their delta.
//!
//! Nearly every frame of a stream repeats the one before it but for a few characters of text.
//! Comparing bytes is many times cheaper than parsing them, and anything that does not match is
//! simply parsed.

use std::borrow::Cow;

use crate::json::string;

/// Fields that change with every frame and that no decoder reads.
const NOISE: [&[u8]; 4] = [b"obfuscation", b"sequence_number", b"p", b"seq"];

/// A frame with holes where its delta and its noise were.
pub struct Shape {
    /// Each hole, with the bytes that come before it.
    holes: Vec<(Box<[u8]>, Hole)>,
    /// What follows the last hole, up to the closing brace and any padding before it.
    tail: Box<[u8]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Hole {
    Delta,
    String,
    Integer,
}

impl Shape {
    /// Learns from a valid JSON object that carried `delta` and nothing else.
    ///
    /// Refuses unless `delta` stands exactly once in it, under one of `fields`.
    pub fn learn(frame: &[u8], delta: &str, fields: &[&str]) -> Option<Self> {
        let frame = frame.trim_ascii_end().strip_suffix(b"}")?.trim_ascii_end();
        let mut holes = Vec::new();
        let mut at = 0;
        let mut copied = 0;
        let mut deltas = 0;
        let mut key: &[u8] = b"";
        let mut depth = 0_usize;
        while let Some(&byte) = frame.get(at) {
            let rest = &frame[at..];
            let is_noise = || depth == 1 && NOISE.contains(&key);
            let (length, hole) = match byte {
                b'"' => {
                    let (length, text) = read_string(rest)?;
                    if rest[length..].trim_ascii_start().starts_with(b":") {
                        key = &rest[1..length - 1];
                        (length, None)
                    } else if text == delta {
                        fields.iter().find(|field| field.as_bytes() == key)?;
                        deltas += 1;
                        (length, Some(Hole::Delta))
                    } else {
                        (length, is_noise().then_some(Hole::String))
                    }
                }
                b'1'..=b'9' if is_noise() => (integer_length(rest)?, Some(Hole::Integer)),
                b'{' | b'[' | b'}' | b']' => {
                    depth = if matches!(byte, b'{' | b'[') {
                        depth + 1
                    } else {
                        depth.checked_sub(1)?
                    };
                    key = b"";
                    (1, None)
                }
                _ => (1, None),
            };
            if let Some(hole) = hole {
                holes.push((frame[copied..at].into(), hole));
                copied = at + length;
            }
            at += length;
        }
        (deltas == 1).then(|| Self { holes, tail: frame[copied..].into() })
    }

    /// The delta of a frame with this shape. An empty one is left to the decoder.
    pub fn delta<'a>(&self, mut frame: &'a [u8]) -> Option<Cow<'a, str>> {
        let mut delta = None;
        for (before, hole) in &self.holes {
            frame = skip(frame, before)?;
            let length = if *hole == Hole::Integer {
                integer_length(frame)?
            } else {
                let (length, text) = read_string(frame)?;
                if *hole == Hole::Delta {
                    delta = Some(text);
                }
                length
            };
            frame = &frame[length..];
        }
        let is_closed = matches!(skip(frame, &self.tail)?.trim_ascii(), [b'}']);
        delta.filter(|delta| is_closed && !delta.is_empty())
    }
}

fn skip<'a>(bytes: &'a [u8], expected: &[u8]) -> Option<&'a [u8]> {
    let mut bytes = bytes;
    let mut expected = expected;
    // Slice equality would call wasm's `memcmp`, which goes byte by byte.
    while let (Some((word, rest)), Some((expected_word, expected_rest))) =
        (bytes.split_first_chunk(), expected.split_first_chunk())
    {
        if u64::from_ne_bytes(*word) != u64::from_ne_bytes(*expected_word) {
            return None;
        }
        bytes = rest;
        expected = expected_rest;
    }
    bytes.strip_prefix(expected)
}

fn integer_length(bytes: &[u8]) -> Option<usize> {
    let [b'1'..=b'9', ..] = bytes else { return None };
    Some(bytes.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(bytes.len()))
}

/// The length and value of the JSON string at the start of `bytes`.
fn read_string(bytes: &[u8]) -> Option<(usize, Cow<'_, str>)> {
    let (length, has_escapes) = string::measure(bytes)?;
    let inside = str::from_utf8(&bytes[1..length - 1]).ok()?;
    Some((length, string::unescape(inside, has_escapes)?))
}
