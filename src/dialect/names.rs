//! Call ids and tool names from anywhere, rewritten to what the target accepts.
//!
//! Rewrites depend only on what came earlier, so a growing history keeps its cached prefix.

use std::borrow::Cow;

use serde_json::Value;

use super::models::Maker;
use super::{Dialect, Fact, Facts, Settings, ToolSpec};
use crate::json::ValueExt;

const MAX_LENGTH: usize = 64;
const MAX_CHAT_ID_LENGTH: usize = 40;
const SHORT_ID_LENGTH: usize = 9;

/// The form that a call's id must have.
pub struct CallIds {
    dialect: Dialect,
    are_short: bool,
}

impl CallIds {
    pub fn new(settings: &Settings) -> Self {
        let is_mistral = settings.capabilities().maker == Maker::Mistral;
        let are_short = settings.compat.short_call_ids.unwrap_or(is_mistral);
        Self { dialect: settings.api(), are_short }
    }

    pub fn fit<'a>(&self, id: &'a str, facts: &mut Facts) -> Cow<'a, str> {
        let fits = if self.are_short {
            id.len() == SHORT_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else if self.dialect == Dialect::OpenaiChat {
            // Kimi needs its own `functions.name:0` back.
            (1..=MAX_CHAT_ID_LENGTH).contains(&id.len())
        } else {
            (1..=MAX_LENGTH).contains(&id.len()) && id.chars().all(is_plain)
        };
        let mut id = Cow::Borrowed(if fits { id } else { "" });
        while id.is_empty() || !facts.add(Fact::CallId, &id) {
            id = format!("c{:08}", facts.add_next(Fact::Serial, Value::Null)).into();
        }
        id
    }
}

pub fn tool_name<'a>(name: &'a str, tools: &[ToolSpec], facts: &mut Facts) -> Cow<'a, str> {
    if let Some(known) = facts.get(Fact::StoredName, name).map(Value::text) {
        return if known == name { name.into() } else { known.to_owned().into() };
    }
    let mut stem = String::new();
    if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        stem.push('_');
    }
    stem.extend(name.chars().map(|letter| if is_plain(letter) { letter } else { '_' }));
    stem.truncate(MAX_LENGTH);
    if stem != name {
        facts.add(Fact::OddName, name);
    }
    // A declared tool keeps its name, since that is what the model has to call.
    let is_declared = |name: &str| tools.iter().any(|tool| tool.name == name);
    let keeps_name = is_declared(name);
    let mut fitted = if keeps_name { name.to_owned() } else { stem.clone() };
    while !keeps_name && (is_declared(&fitted) || facts.has(Fact::SentName, &fitted)) {
        fitted = format!("{stem:.53}_{}", facts.add_next(Fact::Serial, Value::Null));
    }
    facts.add(Fact::SentName, &fitted);
    facts.add_value(Fact::StoredName, name, fitted.as_str().into());
    fitted.into()
}

fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}
