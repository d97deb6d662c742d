//! JSON strings, which are most of every stream and request.

use std::borrow::Cow;

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// How many bytes come before the first quote, backslash or control character.
pub fn plain_length(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((word, after)) = rest.split_first_chunk() {
        let word = u64::from_le_bytes(*word);
        // Subtracting sets the top bit of the first byte that is below the amount.
        let borrows = word.wrapping_sub(ONES * 0x20)
            | (word ^ (ONES * b'"' as u64)).wrapping_sub(ONES)
            | (word ^ (ONES * b'\\' as u64)).wrapping_sub(ONES);
        let found = borrows & !word & (ONES * 0x80);
        if found != 0 {
            return bytes.len() - rest.len() + found.trailing_zeros() as usize / 8;
        }
        rest = after;
    }
    while let [b' '..=b'!' | b'#'..=b'[' | b']'.., after @ ..] = rest {
        rest = after;
    }
    bytes.len() - rest.len()
}

/// The length of the string at the start of `bytes`, with its quotes, and whether it has escapes.
pub fn measure(bytes: &[u8]) -> Option<(usize, bool)> {
    let [b'"', rest @ ..] = bytes else { return None };
    let mut rest = rest;
    let mut has_escapes = false;
    loop {
        rest = match &rest[plain_length(rest)..] {
            [b'"', after @ ..] => return Some((bytes.len() - after.len(), has_escapes)),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', after @ ..] => after,
            [b'\\', b'u', after @ ..] => code_unit(after).map(|_| &after[4..])?,
            _ => return None,
        };
        has_escapes = true;
    }
}

/// The value of the inside of a string that [`measure`] has passed, unless it has a lone surrogate.
pub fn unescape(mut rest: &str, has_escapes: bool) -> Option<Cow<'_, str>> {
    if !has_escapes {
        return Some(Cow::Borrowed(rest));
    }
    let mut text = String::with_capacity(rest.len());
    loop {
        let (plain, escaped) = rest.split_at_checked(plain_length(rest.as_bytes()))?;
        text.push_str(plain);
        let (character, length) = match escaped.as_bytes() {
            [_, b'u', digits @ ..] => unicode_escape(digits)?,
            [_, b'b', ..] => ('\x08', 2),
            [_, b'f', ..] => ('\x0C', 2),
            [_, b'n', ..] => ('\n', 2),
            [_, b'r', ..] => ('\r', 2),
            [_, b't', ..] => ('\t', 2),
            [_, byte, ..] => (char::from(*byte), 2),
            _ => return Some(Cow::Owned(text)),
        };
        text.push(character);
        rest = escaped.get(length..)?;
    }
}

/// Appends `text` as a string, with its quotes.
pub fn quote(mut text: &str, json: &mut String) {
    json.reserve(text.len() + 2);
    json.push('"');
    loop {
        let (plain, rest) = text.split_at(plain_length(text.as_bytes()));
        json.push_str(plain);
        let Some(&byte) = rest.as_bytes().first() else { return json.push('"') };
        json.push('\\');
        match byte {
            b'"' | b'\\' => json.push(char::from(byte)),
            0x08 => json.push('b'),
            0x0C => json.push('f'),
            b'\n' => json.push('n'),
            b'\r' => json.push('r'),
            b'\t' => json.push('t'),
            _ => json.push_str(&format!("u{byte:04x}")),
        }
        text = &rest[1..];
    }
}

/// The character that `digits` begin after a `\u`, and the length of its whole escape.
fn unicode_escape(digits: &[u8]) -> Option<(char, usize)> {
    let first = code_unit(digits)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, 6));
    }
    let [_, _, _, _, b'\\', b'u', digits @ ..] = digits else { return None };
    Some((char::decode_utf16([first, code_unit(digits)?]).next()?.ok()?, 12))
}

fn code_unit(digits: &[u8]) -> Option<u16> {
    let add = |unit: u16, digit: &u8| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16);
    digits.get(..4)?.iter().try_fold(0, add)
}
