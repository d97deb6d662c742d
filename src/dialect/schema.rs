//! Narrows a JSON Schema to the part that one provider reads.
//!
//! The shim has already put it into draft 2020-12, with every `$ref` pointing at the root or into
//! `$defs`, and validates against the original whatever is left out here.

use serde_json::Value;

use crate::json::{ValueExt, stringify};

const CLAUDE_KEYWORDS: &[&str] = &[
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "anyOf",
    "allOf",
    "enum",
    "const",
    "$ref",
    "$defs",
    "title",
    "description",
    "default",
];
const CLAUDE_FORMATS: &[&str] =
    &["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];
const CLAUDE_MAX_OPTIONAL_FIELDS: usize = 24;
/// Following references deeper than this, or further than that, is taken for recursion.
const MAX_DEPTH: usize = 64;
const MAX_VISITS: usize = 10_000;

/// The schema for Claude's JSON mode, or `None` if that mode cannot express it.
#[inline(never)]
pub fn for_claude(schema: &Value) -> Option<Value> {
    let mut schema = schema.clone();
    rewrite(&mut schema, &close)?;
    let mut count = Count { root: &schema, visits: 0, optional: 0 };
    count.visit(&schema, 0)?;
    (count.optional <= CLAUDE_MAX_OPTIONAL_FIELDS).then_some(schema)
}

/// Gemini has no `const`, only strings and numbers in `enum`, and nothing beside a `$ref`.
#[inline(never)]
pub fn for_gemini(mut schema: Value) -> Value {
    rewrite(&mut schema, &|schema| {
        let fields = schema.as_object_mut()?;
        if fields.contains_key("$ref") {
            let reference = fields.shift_remove("$ref");
            let definitions = fields.shift_remove("$defs");
            *schema = object! { "$ref": reference, "$defs": definitions };
        } else if let Some(value) = fields.shift_remove("const") {
            match value.is_string() || value.is_number() {
                true => schema.put("enum", vec![value].into()),
                false => add_hint(schema, "const", &value),
            }
        }
        Some(())
    });
    schema
}

/// Applies `change` to the schema and to each one within it, until it fails.
fn rewrite(schema: &mut Value, change: &dyn Fn(&mut Value) -> Option<()>) -> Option<()> {
    if !schema.is_object() {
        return Some(());
    }
    change(schema)?;
    for (keyword, value) in schema.as_object_mut()? {
        match (keyword.as_str(), value) {
            ("properties" | "$defs", Value::Object(named)) => {
                named.values_mut().try_for_each(|inner| rewrite(inner, change))?;
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().try_for_each(|inner| rewrite(inner, change))?;
            }
            ("items" | "additionalProperties", inner) => rewrite(inner, change)?,
            _ => {}
        }
    }
    Some(())
}

/// Forbids unlisted properties, and moves what the mode refuses into the description.
fn close(schema: &mut Value) -> Option<()> {
    let has_choices = !schema["anyOf"].is_null();
    for (keyword, value) in std::mem::take(schema.as_object_mut()?) {
        let is_kept = CLAUDE_KEYWORDS.contains(&keyword.as_str())
            || (keyword == "format" && CLAUDE_FORMATS.contains(&value.text()));
        match keyword.as_str() {
            "oneOf" if !has_choices => schema.put("anyOf", value),
            "description" => {
                let hints = schema["description"].text();
                let gap = if hints.is_empty() { "" } else { " " };
                schema.put(&keyword, format!("{}{gap}{hints}", value.text()).into());
            }
            _ if is_kept => drop(schema.as_object_mut()?.insert(keyword, value)),
            _ => add_hint(schema, &keyword, &value),
        }
    }
    let kind = &schema["type"];
    let is_object = kind == "object" || kind.items().iter().any(|kind| kind == "object");
    let has_fields = schema["properties"].as_object().is_some_and(|fields| !fields.is_empty());
    let is_described = ["type", "anyOf", "allOf", "$ref", "enum", "const"]
        .iter()
        .any(|it| schema.get(it).is_some());
    // Closing would leave a map empty, and make the halves of an intersection refuse each other.
    let is_map = is_object && !has_fields && schema["additionalProperties"] != false;
    if is_map || !(is_described || has_fields) || schema["allOf"].items().len() > 1 {
        return None;
    }
    if has_fields {
        schema.put("additionalProperties", false.into());
    }
    Some(())
}

fn add_hint(schema: &mut Value, keyword: &str, value: &Value) {
    let description = format!("{} ({keyword}: {})", schema["description"].text(), stringify(value));
    schema.put("description", description.trim_ascii_start().into());
}

/// Counts optional fields as Claude does: a definition once for each use of it.
struct Count<'a> {
    root: &'a Value,
    visits: usize,
    optional: usize,
}

impl Count<'_> {
    /// `None` for a recursive schema.
    fn visit(&mut self, schema: &Value, depth: usize) -> Option<()> {
        self.visits += 1;
        (depth < MAX_DEPTH && self.visits < MAX_VISITS).then_some(())?;
        if let Some(reference) = schema["$ref"].as_str() {
            let root = self.root;
            self.visit(root["$defs"].get(reference.strip_prefix("#/$defs/")?)?, depth + 1)?;
        }
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            self.optional += usize::from(!schema["required"].items().iter().any(|it| it == name));
            self.visit(field, depth + 1)?;
        }
        let others = schema["anyOf"].items().iter().chain(schema["allOf"].items());
        others.chain(schema.get("items")).try_for_each(|inner| self.visit(inner, depth + 1))
    }
}
