//! Reads the fields that several of Mastra's events have.

use serde_json::Value;

use crate::json::ValueExt;

/// An error is a string, an object with a message, or `{}`.
pub fn message_of(error: &Value) -> Option<&str> {
    error.filled().or(error["message"].filled())
}

pub fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}
