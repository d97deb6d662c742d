//! Reading and building JSON that came from outside.

use std::rc::Rc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::framing::{Nesting, replace_lone_halves};
use crate::limits::MAX_JSON_DEPTH;

/// Builds an object, leaving out every field whose value is `None` or null.
#[macro_export]
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::object_from(&mut [$(($key, serde_json::Value::from($value))),*])
    };
}

#[doc(hidden)]
#[inline(never)]
pub fn object_from(fields: &mut [(&str, Value)]) -> Value {
    let mut object = Value::Object(Map::new());
    for (key, value) in fields {
        object.put(key, value.take());
    }
    object
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonError {
    Invalid,
    TooDeep,
}

/// Parses JSON within the nesting limit. Lone surrogate escapes become U+FFFD.
pub fn parse(text: &str) -> Result<Value, JsonError> {
    if is_too_deep(text) {
        return Err(JsonError::TooDeep);
    }
    parse_as(text).map_err(|_| JsonError::Invalid)
}

/// Parses a type whose own shape bounds the recursion.
pub fn parse_as<T: for<'de> Deserialize<'de>>(text: &str) -> serde_json::Result<T> {
    let (text, _) = replace_lone_halves(text);
    let mut reader = serde_json::Deserializer::from_str(&text);
    reader.disable_recursion_limit();
    let value = T::deserialize(&mut reader)?;
    reader.end()?;
    Ok(value)
}

fn is_too_deep(text: &str) -> bool {
    // Counting brackets is much cheaper than tracking strings, and settles nearly every frame.
    memchr::memchr2_iter(b'[', b'{', text.as_bytes()).nth(MAX_JSON_DEPTH).is_some()
        && Nesting::default().feed(text).is_err()
}

/// JSON text for one of our own types, all of which serialise without error.
pub fn stringify<T: Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Valid JSON that the core passes along without looking inside. Cloning is free.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "unknown"))]
pub struct Json(Rc<RawValue>);

impl Json {
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        if is_too_deep(text) {
            return Err(JsonError::TooDeep);
        }
        serde_json::from_str(text).map_err(|_| JsonError::Invalid)
    }

    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self(serde_json::value::to_raw_value(value).unwrap_or_default().into())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn is_too_deep(&self) -> bool {
        is_too_deep(self.text())
    }

    /// The parsed value; null if it nests too deeply.
    pub fn to_value(&self) -> Value {
        parse(self.text()).unwrap_or_default()
    }
}

impl Default for Json {
    fn default() -> Self {
        Self(Box::<RawValue>::default().into())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|raw| Self(raw.into()))
    }
}

/// Lenient access: servers use null, `""` and absence interchangeably.
pub trait ValueExt {
    /// The string, or `""`.
    fn text(&self) -> &str;
    /// The string, unless it is empty.
    fn filled(&self) -> Option<&str>;
    /// The elements, or none.
    fn items(&self) -> &[Value];
    /// Sets a field, unless `self` is no object or `value` is null.
    fn put(&mut self, key: &str, value: Value);
    /// A string as it is, anything else as JSON text.
    fn to_text(&self) -> String;
    /// This value, or `other` if it is null.
    fn or<'a>(&'a self, other: &'a Value) -> &'a Value;
}

impl ValueExt for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn filled(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn put(&mut self, key: &str, value: Value) {
        if let (Value::Object(fields), false) = (self, value.is_null()) {
            fields.insert(key.to_owned(), value);
        }
    }

    fn to_text(&self) -> String {
        self.as_str().map_or_else(|| stringify(self), str::to_owned)
    }

    fn or<'a>(&'a self, other: &'a Value) -> &'a Value {
        if self.is_null() { other } else { self }
    }
}

/// Applies a JSON merge patch (RFC 7396): objects merge, null deletes, the rest replaces.
pub fn merge(target: &mut Value, patch: &Value) {
    let (Value::Object(fields), Value::Object(changes)) = (&mut *target, patch) else {
        *target = patch.clone();
        return;
    };
    for (key, change) in changes {
        if change.is_null() {
            fields.shift_remove(key);
        } else if let Some(field) = fields.get_mut(key) {
            merge(field, change);
        } else {
            fields.insert(key.clone(), change.clone());
        }
    }
}
