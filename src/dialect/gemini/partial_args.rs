//! Vertex AI streams arguments as values at JSON paths. This turns them into JSON text.

use serde_json::Value;

use crate::json::{ValueExt, stringify};
use crate::limits::MAX_JSON_DEPTH;

#[derive(PartialEq)]
enum Step {
    Field(String),
    Index(usize),
}

/// The text serves for display while paths come in order. The value is right in any order.
pub struct PartialArgs {
    value: Value,
    /// The path of the last value written.
    path: Vec<Step>,
    in_string: bool,
}

impl PartialArgs {
    /// The text that comes before the first piece.
    pub const OPENING: &str = "{";

    pub fn new() -> Self {
        Self { value: object! {}, path: Vec::new(), in_string: false }
    }

    /// The text that this piece adds; none if its path cannot be followed.
    pub fn add(&mut self, piece: &Value) -> Option<String> {
        let path = parse_path(piece["jsonPath"].text())?;
        let given = piece["stringValue"].or(&piece["numberValue"]).or(&piece["boolValue"]);
        let target = path.iter().try_fold(&mut self.value, descend)?;
        let is_same_path = path == self.path;
        let mut text = String::new();
        match target {
            Value::String(known) if given.is_string() => known.push_str(given.text()),
            // The end of a string may come with no value.
            Value::String(_) if self.in_string && is_same_path => {}
            _ => *target = given.clone(),
        }

        if !(self.in_string && is_same_path) {
            self.write_move(&path, &mut text);
            self.in_string = given.is_string();
            text.push_str(&if self.in_string { "\"".to_owned() } else { stringify(given) });
        }
        if self.in_string {
            let quoted = stringify(given.text());
            text.push_str(quoted.get(1..quoted.len() - 1)?);
            self.in_string = piece["willContinue"] == true;
            if !self.in_string {
                text.push('"');
            }
        }
        self.path = path;
        Some(text)
    }

    pub fn is_mid_string(&self) -> bool {
        self.in_string
    }

    pub fn finish(self) -> String {
        stringify(&self.value)
    }

    /// Closes what the last path had open and the new one has not, and opens the rest.
    fn write_move(&self, path: &[Step], text: &mut String) {
        if self.in_string {
            text.push('"');
        }
        let shared = self.path.iter().zip(path).take_while(|(old, new)| old == new).count();
        let shared = shared.min(path.len() - 1);
        for step in self.path.iter().skip(shared + 1).rev() {
            text.push(if let Step::Field(_) = step { '}' } else { ']' });
        }
        if !self.path.is_empty() {
            text.push(',');
        }
        for (depth, step) in path.iter().enumerate().skip(shared) {
            if depth > shared {
                text.push(if let Step::Field(_) = step { '{' } else { '[' });
            }
            if let Step::Field(name) = step {
                text.push_str(&stringify(name.as_str()));
                text.push(':');
            }
        }
    }
}

fn descend<'a>(parent: &'a mut Value, step: &Step) -> Option<&'a mut Value> {
    match step {
        Step::Field(name) => {
            if parent.is_null() {
                *parent = object! {};
            }
            let fields = parent.as_object_mut()?;
            if !fields.contains_key(name) {
                fields.insert(name.clone(), Value::Null);
            }
            fields.get_mut(name)
        }
        Step::Index(index) => {
            if parent.is_null() {
                *parent = Value::Array(Vec::new());
            }
            let items = parent.as_array_mut()?;
            if *index == items.len() {
                items.push(Value::Null);
            }
            items.get_mut(*index)
        }
    }
}

/// Reads `$.a[0]['b.c']`. The result is never empty.
fn parse_path(path: &str) -> Option<Vec<Step>> {
    let mut rest = path.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() && steps.len() < MAX_JSON_DEPTH {
        let (step, after) = if let Some(dotted) = rest.strip_prefix('.') {
            let (name, after) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
            (Step::Field(name.to_owned()), after)
        } else if let Some(quoted) = rest.strip_prefix("['").or(rest.strip_prefix("[\"")) {
            let (name, after) =
                quoted.split_once(if rest.starts_with("['") { "']" } else { "\"]" })?;
            (Step::Field(name.to_owned()), after)
        } else {
            let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
            (Step::Index(index.parse().ok()?), after)
        };
        steps.push(step);
        rest = after;
    }
    (rest.is_empty() && !steps.is_empty()).then_some(steps)
}
