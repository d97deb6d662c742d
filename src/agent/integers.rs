//! Finds integers in a tool's input that a JavaScript number cannot hold.

/// 2^53. Every integer up to it is exact.
const GREATEST_EXACT: &[u8] = b"9007199254740992";
/// A number with no more digits than this, before its trailing zeros, prints as it was written.
const FAITHFUL_DIGITS: usize = 15;

/// The first number in this JSON whose whole part `JSON.parse` may round.
pub fn first_inexact(json: &str) -> Option<&str> {
    let bytes = json.as_bytes();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => loop {
                at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                if bytes.get(at - 1) == Some(&b'"') {
                    break;
                }
                at += 1;
            },
            // The digits of a fraction are skipped with its point.
            b'.' | b'0'..=b'9' => {
                while bytes.get(at).is_some_and(u8::is_ascii_digit) {
                    at += 1;
                }
                if byte != b'.' && at - start > FAITHFUL_DIGITS && is_inexact(bytes.get(start..at)?)
                {
                    return json.get(start..at);
                }
            }
            _ => {}
        }
    }
    None
}

fn is_inexact(digits: &[u8]) -> bool {
    (digits.len() > GREATEST_EXACT.len() || digits > GREATEST_EXACT)
        && digits.iter().skip(FAITHFUL_DIGITS).any(|digit| *digit != b'0')
}
