//! Bedrock encodes each piece of a binary value by itself, so the pieces cannot just be joined.

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Extends `whole` to the base64 of its own bytes followed by those of `piece`.
pub fn append(whole: &mut String, piece: &str) {
    if !whole.ends_with('=') {
        return whole.push_str(piece);
    }
    let last_group = whole.len().saturating_sub(4);
    let mut bytes = decode(whole.get(last_group..).unwrap_or_default());
    bytes.extend(decode(piece));
    if whole.is_char_boundary(last_group) {
        whole.truncate(last_group);
    }
    for group in bytes.chunks(3) {
        let bits = (0..3).fold(0, |bits, at| bits << 8 | usize::from(*group.get(at).unwrap_or(&0)));
        for at in 0..4 {
            let digit = DIGITS[bits >> (18 - 6 * at) & 63];
            whole.push(if at <= group.len() { digit.into() } else { '=' });
        }
    }
}

fn decode(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut bits = 0;
    let mut count = 0;
    for value in text.bytes().filter_map(|digit| memchr::memchr(digit, DIGITS)) {
        bits = (bits << 6 | value) & 0xFFFF;
        count += 6;
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    bytes
}
