//! What an approval was asked under: its tool's description and schema, the model and the system
//! text. The call keeps these terms through its pause, and the run that resumes compares them.
//!
//! They are kept as digests, since a page may hold the call and must not read the system text.

use std::hash::Hasher;

use serde_json::Value;

use crate::json::{self, Json, ValueExt};

const MODEL_CHANGED: &str = "The model has changed since the approval was asked for.";
const SYSTEM_CHANGED: &str = "The system text has changed since the approval was asked for.";

/// The settings of the request that made a call.
#[derive(Default)]
pub struct Setting {
    pub model: String,
    pub system: Option<String>,
}

/// The terms for a call that is asked about for the first time. `tool` is its `definition`.
pub fn first(tool: &Json, setting: &Setting) -> Value {
    let salt = &tool.to_value()["salt"].to_text();
    let mut terms = object! { "salt": salt.as_str(), "round": 1_u64 };
    // A run that has made no request has only taken the call over.
    if !setting.model.is_empty() {
        for (name, digest) in setting.digests(salt) {
            terms.put(name, digest.into());
        }
    }
    with_tool(terms, tool)
}

/// The terms for asking again, because of `cause`.
pub fn renewed(earlier: &Value, tool: &Json, cause: &str, problem: Option<&str>) -> Value {
    let terms = object! {
        "salt": earlier["salt"].or(&tool.to_value()["salt"]).text(),
        "round": earlier["round"].as_u64().unwrap_or(1).saturating_add(1),
        "model": earlier["model"].filled(),
        "system": earlier["system"].filled(),
        "cause": cause,
        "problem": problem,
    };
    with_tool(terms, tool)
}

/// Whether the tool is no longer the one that was approved. A pause without terms is from an
/// earlier release or another library, and stands.
pub fn has_changed(terms: &Value, tool: &Json) -> bool {
    let now = tool_digest(&tool.to_value(), terms["salt"].text());
    terms["tool"].filled().is_some_and(|approved| approved != now)
}

impl Setting {
    /// What to tell of the differences from the request that led to these terms.
    #[inline(never)]
    pub fn changes_since(&self, terms: &Value) -> Vec<&'static str> {
        let digests = self.digests(terms["salt"].text());
        let compared = digests.iter().zip([MODEL_CHANGED, SYSTEM_CHANGED]);
        let is_changed = |name: &str, now: &str| terms[name].filled().is_some_and(|was| was != now);
        compared.filter(|((name, now), _)| is_changed(name, now)).map(|(_, text)| text).collect()
    }

    fn digests(&self, salt: &str) -> [(&'static str, String); 2] {
        let system = self.system.as_deref().unwrap_or_default();
        [("model", self.model.as_str()), ("system", system)]
            .map(|(name, text)| (name, hash(salt, text).to_string()))
    }
}

fn with_tool(mut terms: Value, tool: &Json) -> Value {
    let tool = tool.to_value();
    terms.put("tool", tool_digest(&tool, terms["salt"].text()).into());
    terms.put("isPlan", tool["isPlan"].clone());
    if tool["isEditable"] == true {
        terms.put("schema", tool["schema"].clone());
    }
    terms
}

fn tool_digest(tool: &Value, salt: &str) -> String {
    let digests = ["description", "schema", "nextMode"].map(|name| digest(&tool[name], salt));
    hash(salt, &json::stringify(&digests[..])).to_string()
}

/// The order of an object's keys does not count: some servers list them differently each time.
fn digest(value: &Value, salt: &str) -> u64 {
    let text = match value {
        Value::Object(fields) => {
            let of_field = |(name, field)| hash(salt, &format!("{} {name}", digest(field, salt)));
            format!("{{{}", fields.iter().map(of_field).fold(0, u64::wrapping_add))
        }
        Value::Array(items) => {
            json::stringify(&items.iter().map(|item| digest(item, salt)).collect::<Vec<_>>())
        }
        other => json::stringify(other),
    };
    hash(salt, &text)
}

/// SipHash-2-4, keyed by a salt that no tool is given. So a tool's server cannot write another
/// description with the same digest, as it could for a checksum.
#[expect(
    deprecated,
    reason = "its successor may change between Rust releases, and digests are stored"
)]
fn hash(salt: &str, text: &str) -> u64 {
    let keyed = |key: u64, text: &str| {
        let mut hasher = std::hash::SipHasher::new_with_keys(key, !key);
        hasher.write(text.as_bytes());
        hasher.finish()
    };
    keyed(keyed(0, salt), text)
}
