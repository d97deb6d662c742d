//! Reads the version in a model's id.

use crate::dialect::words::find_word;

/// The version of an id that names none, which is taken for the newest of its family.
pub const NEWEST: u16 = u16::MAX;

/// The version that follows the family's name, as `major * 100 + minor`. `None` for another family.
///
/// It reads `claude-3-7-sonnet`, `claude-sonnet-4-20250514`, `gemini-2.5-pro` and `gpt-4o` alike.
pub fn version_after(id: &str, family: &str) -> Option<u16> {
    if family.is_empty() {
        return Some(NEWEST);
    }
    let rest = id.get(find_word(id, family)?.1..)?;
    // Later in an id, `v1` is Bedrock's revision.
    let rest = rest.strip_prefix("-v").unwrap_or(rest);
    let mut words = rest.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    while let Some(word) = words.next() {
        match word {
            [major @ b'1'..=b'9'] | [major @ b'1'..=b'9', b'o'] => {
                let minor = match (words.next(), words.next()) {
                    (Some([minor @ b'0'..=b'9']), _) => minor - b'0',
                    // Two digits before a year, or before two more, are a month.
                    (Some([b'1', ones @ b'0'..=b'9']), after) if !after.is_some_and(is_number) => {
                        10 + ones - b'0'
                    }
                    _ => 0,
                };
                return Some(u16::from(major - b'0') * 100 + u16::from(minor));
            }
            // A date or a revision: whatever number follows is no version either.
            [b'v', digits @ ..] | digits if is_number(digits) => break,
            _ => {}
        }
    }
    Some(NEWEST)
}

fn is_number(word: &[u8]) -> bool {
    !word.is_empty() && word.iter().all(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::{NEWEST, version_after};

    #[test]
    fn a_date_a_size_or_a_revision_is_no_version() {
        for (id, family, version) in [
            ("claude-3-7-sonnet-20250219", "claude", 307),
            ("claude-sonnet-4-20250514", "claude", 400),
            ("claude-opus-4-1@20250805", "claude", 401),
            ("anthropic/claude-sonnet-4.5", "claude", 405),
            ("us.anthropic.claude-opus-5-v1:0", "claude", 500),
            ("us.anthropic.claude-mythos-preview-v1:0", "claude", NEWEST),
            ("anthropic.claude-v2:1", "claude", 201),
            ("gpt-5-2025-08-07", "gpt", 500),
            ("gpt-5-08-07", "gpt", 500),
            ("gpt-5-11-2025", "gpt", 500),
            ("gpt-5.10-mini", "gpt", 510),
            ("gpt-4-0613", "gpt", 400),
            ("gpt-4o-2024-11-20", "gpt", 400),
            ("gpt-10.1", "gpt", NEWEST),
            ("gemini-flash-preview-09-2025", "gemini", NEWEST),
            ("deepseek-v4-pro", "deepseek", 400),
            ("qwen3.6-27b", "qwen", 306),
        ] {
            assert_eq!(version_after(id, family), Some(version), "{id}");
        }
        assert_eq!(version_after("olmo3", "o3"), None);
    }
}
