//! Finds numbers that a JavaScript number cannot hold.

/// 2^53. Every integer up to it is exact.
const GREATEST_EXACT: &[u8] = b"9007199254740992";
/// A number with no more digits than this, before its trailing zeros, prints as it was written.
const FAITHFUL_DIGITS: usize = 15;
/// The greatest and the least finite number, each as a power of ten and the digits after `0.`.
const GREATEST: (i64, &[u8]) = (309, b"17976931348623157");
const LEAST: (i64, &[u8]) = (-323, b"4");

/// The first number in this JSON whose whole part `JSON.parse` may round, or that it would turn
/// into infinity or zero.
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
            b'0'..=b'9' => {
                let mut has_exponent = false;
                while let Some(next @ (b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')) =
                    bytes.get(at)
                {
                    has_exponent |= next.is_ascii_alphabetic();
                    at += 1;
                }
                if (has_exponent || at - start > FAITHFUL_DIGITS) && is_lost(bytes.get(start..at)?)
                {
                    return json.get(start..at);
                }
            }
            _ => {}
        }
    }
    None
}

fn is_lost(number: &[u8]) -> bool {
    let (mantissa, exponent) = split(number, |byte| byte.is_ascii_alphabetic());
    let (whole, fraction) = split(mantissa, |byte| byte == b'.');
    let is_long = whole.len() > GREATEST_EXACT.len()
        || (whole.len() == GREATEST_EXACT.len() && whole > GREATEST_EXACT);
    if is_long && whole.iter().skip(FAITHFUL_DIGITS).any(|digit| *digit != b'0') {
        return true;
    }
    let digits = [whole, fraction].concat();
    let Some(first) = digits.iter().position(|digit| *digit != b'0') else { return false };
    let size = exponent.iter().filter(|byte| byte.is_ascii_digit());
    let size = size.fold(0, |size, digit| (size * 10 + i64::from(digit - b'0')).min(1 << 40));
    let exponent = if exponent.first() == Some(&b'-') { -size } else { size };
    let magnitude = (whole.len() as i64 - first as i64 + exponent, &digits[first..]);
    magnitude > GREATEST || magnitude < LEAST
}

/// What comes before and after the first mark.
fn split(bytes: &[u8], is_mark: fn(u8) -> bool) -> (&[u8], &[u8]) {
    let mut pieces = bytes.splitn(2, |byte| is_mark(*byte));
    (pieces.next().unwrap_or_default(), pieces.next().unwrap_or_default())
}
