//! A set of strings, on the one map type that the binary already holds.

use serde_json::{Map, Value};

#[derive(Default)]
pub struct Seen(Map<String, Value>);

impl Seen {
    /// Returns whether `key` is new.
    pub fn add(&mut self, key: &str) -> bool {
        self.0.insert(key.to_owned(), Value::Null).is_none()
    }

    #[cfg(feature = "agent")]
    pub fn add_all(&mut self, other: &Self) {
        for key in other.0.keys() {
            self.add(key);
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Returns whether `key` was there.
    #[cfg(feature = "agent")]
    pub fn remove(&mut self, key: &str) -> bool {
        self.0.shift_remove(key).is_some()
    }
}
