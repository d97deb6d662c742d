//! Reading and building JSON that came from outside.

mod de;
mod nesting;
mod numbers;
mod reader;
mod ser;
pub(crate) mod string;
mod surrogates;

use std::rc::Rc;
use std::{fmt, mem};

use serde::de::{DeserializeOwned, Error, Visitor};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::limits::MAX_JSON_DEPTH;
pub use nesting::Nesting;
pub use numbers::first_inexact;
use reader::Reader;
pub use surrogates::{Halves, SurrogateJoiner, replace_lone_halves};

/// The struct names by which serde_json passes a number, or JSON text, through serde unchanged.
const NUMBER_TOKEN: &str = "$serde_json::private::Number";
const RAW_TOKEN: &str = "$serde_json::private::RawValue";

/// For the app's own values, which may hold outside ones that are at the limit.
const MAX_TYPED_DEPTH: usize = 4 * MAX_JSON_DEPTH;

/// Builds an object, leaving out every field whose value is `None` or null.
#[macro_export]
macro_rules! object {
    () => {
        $crate::json::empty_object()
    };
    ($($key:literal: $value:expr),+ $(,)?) => {{
        let mut object = $crate::json::empty_object();
        $($crate::json::put_into(&mut object, $key, $value);)+
        object
    }};
}

// These two stay out of line, since `object!` is used in hundreds of places.
#[doc(hidden)]
#[inline(never)]
pub fn empty_object() -> Value {
    Value::Object(Map::new())
}

#[doc(hidden)]
#[inline(never)]
pub fn put_into(object: &mut Value, key: &str, value: impl Into<Value>) {
    object.put(key, value.into());
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonError {
    Invalid,
    TooDeep,
}

/// A value does not fit its type, or JSON.
#[derive(Debug)]
pub struct Refused;

impl fmt::Display for Refused {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("refused")
    }
}

impl std::error::Error for Refused {}

/// Parses JSON within the nesting limit. Lone surrogate escapes become U+FFFD.
pub fn parse(text: &str) -> Result<Value, JsonError> {
    parse_within(&replace_lone_halves(text).0, MAX_JSON_DEPTH)
        .ok_or_else(|| if is_too_deep(text) { JsonError::TooDeep } else { JsonError::Invalid })
}

/// Parses the value that `text` begins with, whatever follows it.
pub fn parse_start(text: &str) -> Option<Value> {
    Reader::new(&replace_lone_halves(text).0, MAX_JSON_DEPTH).value()
}

/// `text` must have no lone surrogate escapes.
pub fn parse_within(text: &str, max_depth: usize) -> Option<Value> {
    let mut reader = Reader::new(text, max_depth);
    let value = reader.value()?;
    reader.end().map(|()| value)
}

/// Parses what the app sent, which may nest deeper than a frame.
pub fn parse_input(text: &str) -> Option<Value> {
    parse_within(&replace_lone_halves(text).0, MAX_TYPED_DEPTH)
}

/// Parses one of our own types. For a [`Value`], [`parse_input`] is smaller and faster.
pub fn parse_as<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    de::read(Reader::new(&replace_lone_halves(text).0, MAX_TYPED_DEPTH))
}

/// For a [`Value`] field, whose own `Deserialize` would bring in serde_json's parser.
pub fn value_field<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    let json = Json::deserialize(deserializer)?;
    parse_within(json.text(), MAX_TYPED_DEPTH).ok_or_else(|| D::Error::custom("nested too deeply"))
}

fn is_too_deep(text: &str) -> bool {
    // An engine optimises a function only between its calls, hence the chunks.
    let mut nesting = Nesting::default();
    // Counting brackets is much cheaper than tracking strings, and settles nearly every frame.
    memchr::memchr2_iter(b'[', b'{', text.as_bytes()).nth(MAX_JSON_DEPTH).is_some()
        && text.as_bytes().chunks(1 << 14).any(|chunk| nesting.feed_bytes(chunk).is_err())
}

/// JSON text for one of our own types.
///
/// # Panics
///
/// On a type that the writer lacks, such as a float. That is a bug of ours, and half-written JSON
/// would hide it.
pub fn stringify<T: Serialize + ?Sized>(value: &T) -> String {
    let mut writer = ser::Writer::default();
    let outcome = value.serialize(&mut writer);
    assert!(outcome.is_ok(), "this shape has no JSON form");
    writer.json
}

/// Adds the JSON of `value` to `json`.
pub fn append(value: &Value, json: &mut String) {
    let mut writer = ser::Writer::after(mem::take(json));
    assert!(value.serialize(&mut writer).is_ok(), "every value has a JSON form");
    *json = writer.json;
}

/// Valid JSON that the core passes along without looking inside. Cloning is free.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "unknown"))]
pub struct Json(Rc<str>);

impl Json {
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        if is_too_deep(text) {
            return Err(JsonError::TooDeep);
        }
        let mut reader = Reader::new(text, MAX_JSON_DEPTH);
        let raw = reader.raw().filter(|_| reader.end().is_some());
        raw.map(|raw| Self(raw.into())).ok_or(JsonError::Invalid)
    }

    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self(stringify(value).into())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// A string as it is, anything else as JSON text.
    pub fn to_plain_text(&self) -> String {
        match self.text().starts_with('"') {
            true => self.to_value().text().to_owned(),
            false => self.text().to_owned(),
        }
    }

    pub fn is_too_deep(&self) -> bool {
        is_too_deep(self.text())
    }

    /// The parsed value; null if it nests too deeply.
    pub fn to_value(&self) -> Value {
        parse_input(self.text()).unwrap_or_default()
    }
}

impl Default for Json {
    fn default() -> Self {
        Self("null".into())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut wrapper = serializer.serialize_struct(RAW_TOKEN, 1)?;
        wrapper.serialize_field(RAW_TOKEN, self.text())?;
        wrapper.end()
    }
}

/// Only [`parse_as`] can supply the text.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(RAW_TOKEN, JsonText)
    }
}

struct JsonText;

impl Visitor<'_> for JsonText {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON text")
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json(text.into()))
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
