//! What a model's id suggests about the requests that it accepts.
//!
//! An id that says nothing is taken for a current model.

use super::Settings;

pub struct Model(String);

impl Model {
    pub fn of(settings: &Settings) -> Self {
        Self(settings.model.to_ascii_lowercase())
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.0.contains(word))
    }

    /// Whether the id is that of the maker's own API, which has no `vendor/` or `:tag`.
    pub fn is_native(&self, prefixes: &[&str]) -> bool {
        !self.mentions(&["/", ":"]) && prefixes.iter().any(|prefix| self.0.starts_with(prefix))
    }

    pub fn is_mistral(&self) -> bool {
        self.mentions(&["stral", "mixtral", "pixtral", "voxtral"])
    }

    pub fn is_openai_reasoner(&self) -> bool {
        self.is_native(&["o1", "o3", "o4", "codex"])
            || self.is_native(&["gpt-"])
                && !self.mentions(&["gpt-35", "gpt-oss"])
                && self.version("gpt-") >= Some((5, 0))
    }

    /// Whether this is a model of that family from before that version.
    pub fn is_before(&self, family: &str, version: (u8, u8)) -> bool {
        self.version(family).is_some_and(|own| own < version)
    }

    /// Gemini 3 and later refuse a call that has no signature.
    pub fn is_signing_gemini(&self) -> bool {
        self.mentions(&["gemini"]) && !self.is_before("gemini", (3, 0))
    }

    /// Reads `claude-3-7-sonnet`, `claude-sonnet-4-20250514` and `gemini-2.5-pro` alike.
    fn version(&self, family: &str) -> Option<(u8, u8)> {
        let (_, rest) = self.0.split_once(family)?;
        let mut numbers = rest
            .split(['-', '.', '@', ':'])
            .map(|word| word.parse().ok())
            .skip_while(Option::is_none);
        Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
    }
}

pub fn reads_files(settings: &Settings) -> bool {
    settings.compat.files.unwrap_or_else(|| {
        let model = Model::of(settings);
        !model.is_native(&["deepseek"]) || model.mentions(&["vl", "vision", "ocr"])
    })
}
