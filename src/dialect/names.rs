//! Call ids and tool names from anywhere, rewritten to what the target accepts.

use std::borrow::Cow;

use serde_json::Value;

use super::models::Maker;
use super::{Dialect, Settings};
use crate::json::ValueExt;
use crate::seen::Seen;

const MAX_LENGTH: usize = 64;
const MAX_CHAT_ID_LENGTH: usize = 40;
const SHORT_ID_LENGTH: usize = 9;

/// Rewrites depend only on what came earlier, so a growing history keeps its cached prefix.
pub struct Names {
    dialect: Dialect,
    short_ids: bool,
    ids: Seen,
    taken_names: Seen,
    renamed: Value,
    serial: u32,
}

impl Names {
    pub fn new(settings: &Settings) -> Self {
        let dialect = settings.api();
        let is_mistral = settings.capabilities().maker == Maker::Mistral;
        let mut names = Self {
            dialect,
            short_ids: settings.compat.short_call_ids.unwrap_or(is_mistral),
            ids: Seen::default(),
            taken_names: Seen::default(),
            renamed: object! {},
            serial: 0,
        };
        // A declared tool keeps its name, since that is what the model has to call.
        for tool in &settings.tools {
            names.taken_names.add(&tool.name);
            names.renamed.put(&tool.name, tool.name.as_str().into());
        }
        names
    }

    pub fn call_id<'a>(&mut self, id: &'a str) -> Cow<'a, str> {
        let fits = if self.short_ids {
            id.len() == SHORT_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else if self.dialect == Dialect::OpenaiChat {
            // Kimi needs its own `functions.name:0` back.
            (1..=MAX_CHAT_ID_LENGTH).contains(&id.len())
        } else {
            (1..=MAX_LENGTH).contains(&id.len()) && id.chars().all(is_plain)
        };
        let mut id = Cow::Borrowed(if fits { id } else { "" });
        while id.is_empty() || !self.ids.add(&id) {
            self.serial += 1;
            id = format!("c{:08}", self.serial).into();
        }
        id
    }

    pub fn tool_name<'a>(&mut self, name: &'a str) -> Cow<'a, str> {
        if let Some(known) = self.renamed[name].as_str() {
            return if known == name { name.into() } else { known.to_owned().into() };
        }
        let mut stem = String::new();
        if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
            stem.push('_');
        }
        stem.extend(name.chars().map(|letter| if is_plain(letter) { letter } else { '_' }));
        stem.truncate(MAX_LENGTH);
        let mut fitted = stem.clone();
        while !self.taken_names.add(&fitted) {
            self.serial += 1;
            fitted = format!("{stem:.53}_{}", self.serial);
        }
        self.renamed.put(name, fitted.as_str().into());
        fitted.into()
    }
}

fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}
