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
    use serde_json::Value;

    use super::version_after;
    use crate::json::ValueExt;

    /// The strict mock reads ids in TypeScript, and its test has the same cases.
    const CASES: &str = include_str!("../../../tests/fixtures/model-versions.json");

    #[test]
    fn a_date_a_size_or_a_revision_is_no_version() {
        for case in serde_json::from_str::<Vec<Value>>(CASES).unwrap() {
            let version = version_after(case["id"].text(), case["family"].text());
            assert_eq!(version.map(u64::from), case["version"].as_u64(), "{case}");
        }
    }
}
