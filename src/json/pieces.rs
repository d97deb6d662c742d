//! Writes a large value a piece at a time, since a call into wasm cannot be interrupted.

use serde_json::Value;

use super::{string, stringify};

/// What is left to write, last first: some text, and the value that follows it.
#[derive(Default)]
pub struct Pieces(Vec<(String, Option<Value>)>);

impl Pieces {
    pub fn new(value: Value) -> Self {
        Self(vec![(String::new(), Some(value))])
    }

    /// The next `bytes` or more of the JSON, unless it ends before. Empty once all has been taken.
    #[inline(never)]
    pub fn take(&mut self, bytes: usize) -> String {
        let mut json = String::new();
        while json.len() < bytes
            && let Some((text, value)) = self.0.pop()
        {
            json.push_str(&text);
            match value {
                Some(Value::Array(mut items)) if !items.is_empty() => {
                    self.0.push(("]".into(), None));
                    while let Some(item) = items.pop() {
                        self.0.push((if items.is_empty() { "[" } else { "," }.into(), Some(item)));
                    }
                }
                Some(Value::Object(mut fields)) if !fields.is_empty() => {
                    self.0.push(("}".into(), None));
                    let mut left = fields.len();
                    for (key, field) in fields.iter_mut().rev() {
                        left -= 1;
                        let mut text = String::from(if left == 0 { "{" } else { "," });
                        string::quote(key, &mut text);
                        text.push(':');
                        self.0.push((text, Some(field.take())));
                    }
                }
                Some(value) => json.push_str(&stringify(&value)),
                None => {}
            }
        }
        json
    }
}
