//! Looks for words in model ids and in servers' messages. A list of words is separated by `|`.

/// The start and end of the first of `words` in `text`.
///
/// No letter may touch a word, except before one that begins with `*`.
#[inline(never)]
pub fn find_word(text: &str, words: &str) -> Option<(usize, usize)> {
    let text = text.as_bytes();
    let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphabetic);
    let mut first: Option<(usize, usize)> = None;
    for word in words.as_bytes().split(|byte| *byte == b'|') {
        let (word, is_suffix) = word.strip_prefix(b"*").map_or((word, false), |rest| (rest, true));
        let is_here = |&at: &usize| {
            text.get(at) == word.first()
                && text[at..].starts_with(word)
                && (is_suffix || !is_letter(at.wrapping_sub(1)))
                && !is_letter(at + word.len())
        };
        if let Some(start) = (0..text.len()).find(is_here) {
            first = first.filter(|first| first.0 <= start).or(Some((start, start + word.len())));
        }
    }
    first
}

pub fn has_word(text: &str, words: &str) -> bool {
    find_word(text, words).is_some()
}
