//! Keeps credentials out of what a server echoes.

use serde_json::Value;

use crate::json::{self, Json};

const MARK: &str = "[redacted]";
/// Shorter values, such as a test key `k`, are redacted only where they stand as a word.
const DISTINCTIVE_LENGTH: usize = 8;

#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        if secret.is_empty() || self.0.iter().any(|known| known == secret) {
            return;
        }
        // Longest first, so that a secret containing another is replaced whole.
        let place = self.0.iter().position(|known| known.len() < secret.len());
        self.0.insert(place.unwrap_or(self.0.len()), secret.to_owned());
    }

    /// Returns whether anything was replaced.
    pub fn redact(&self, text: &mut String) -> bool {
        self.redact_from(0, text)
    }

    /// For content, where a placeholder key such as `ollama` may just as well be a word.
    pub fn redact_content(&self, value: &mut Value) {
        self.redact_strings(DISTINCTIVE_LENGTH, value);
    }

    fn redact_from(&self, least_length: usize, text: &mut String) -> bool {
        let mut changed = false;
        for secret in self.0.iter().filter(|secret| secret.len() >= least_length) {
            let mut clean = String::new();
            let mut copied = 0;
            for (start, _) in text.match_indices(secret.as_str()) {
                let end = start + secret.len();
                let in_word = text[..start].ends_with(is_word) || text[end..].starts_with(is_word);
                if secret.len() >= DISTINCTIVE_LENGTH || !in_word {
                    clean.push_str(&text[copied..start]);
                    clean.push_str(MARK);
                    copied = end;
                }
            }
            if copied > 0 {
                *text = clean + &text[copied..];
                changed = true;
            }
        }
        changed
    }

    /// A frame for a `raw` event: its JSON exactly as sent, unless it holds a secret or is no JSON.
    pub fn raw_frame(&self, text: &str) -> Json {
        let mut value = json::parse(text).unwrap_or_else(|_| text.into());
        if self.redact_strings(0, &mut value) {
            return Json::of(&value);
        }
        Json::parse(text).unwrap_or_else(|_| Json::of(&value))
    }

    fn redact_strings(&self, least_length: usize, value: &mut Value) -> bool {
        let each =
            |changed: bool, item: &mut Value| self.redact_strings(least_length, item) | changed;
        match value {
            Value::String(text) => self.redact_from(least_length, text),
            Value::Array(items) => items.iter_mut().fold(false, each),
            Value::Object(fields) => fields.values_mut().fold(false, each),
            _ => false,
        }
    }
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '\'')
}
