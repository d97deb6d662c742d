//! What a prompt's earlier turns mean for its later ones.
//!
//! A prompt may begin in the middle of a history, where the last request's passages end. So a pass
//! over a prompt keeps here whatever it carries from one turn to the next, and not in a variable.

use serde_json::{Map, Value};

/// A part of a message, by their indexes.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub message: usize,
    pub part: usize,
}

impl Position {
    /// For what is in no message. It comes after any that is.
    pub const UNSTORED: Self = Self { message: usize::MAX, part: 0 };
}

/// Each kind is noted by one pass, in the order of the history.
#[derive(Debug, Clone, Copy)]
pub enum Fact {
    /// A call's id, as it is sent.
    CallId,
    /// A tool's name as it is stored. Its value is the one that is sent.
    StoredName,
    SentName,
    /// A tool's name that a provider takes only if the tool is declared.
    OddName,
    /// Counts the ids and names that had to be made up.
    Serial,
    /// Thinking that is sent back, and thinking that is not.
    Thinking,
    DroppedThinking,
    /// Whether the open turn began with thinking.
    Opening,
    /// The ids of a provider's own calls that are sent, and of the results that have come.
    ProviderCall,
    ProviderResult,
    SearchResult,
    /// Its value is the id of a container that the open turn has named.
    Container,
    DocumentName,
    /// Counts the documents, and the names that were tried for them.
    Document,
}

const KINDS: usize = Fact::Document as usize + 1;

#[derive(Debug, Default)]
pub struct Facts {
    /// Of the entry that a pass is at.
    pub at: Position,
    logs: Vec<Log>,
}

#[derive(Debug, Default)]
struct Log {
    values: Map<String, Value>,
    /// Where each was noted.
    positions: Vec<Position>,
}

impl Facts {
    /// Returns whether `key` is new.
    pub fn add(&mut self, kind: Fact, key: &str) -> bool {
        self.add_value(kind, key, Value::Null)
    }

    pub fn add_value(&mut self, kind: Fact, key: &str, value: Value) -> bool {
        if self.has(kind, key) {
            return false;
        }
        self.logs.resize_with(KINDS, Log::default);
        let log = &mut self.logs[kind as usize];
        log.values.insert(key.to_owned(), value);
        log.positions.push(self.at);
        true
    }

    /// Adds one more of a kind, and returns how many there are.
    pub fn add_next(&mut self, kind: Fact, value: Value) -> usize {
        let number = self.count(kind) + 1;
        self.add_value(kind, &number.to_string(), value);
        number
    }

    pub fn has(&self, kind: Fact, key: &str) -> bool {
        self.get(kind, key).is_some()
    }

    pub fn get(&self, kind: Fact, key: &str) -> Option<&Value> {
        self.logs.get(kind as usize)?.values.get(key)
    }

    /// The value that was noted last, or null.
    pub fn last(&self, kind: Fact) -> Value {
        let log = self.logs.get(kind as usize);
        log.and_then(|log| log.values.values().next_back()).cloned().unwrap_or_default()
    }

    pub fn count(&self, kind: Fact) -> usize {
        self.logs.get(kind as usize).map_or(0, |log| log.positions.len())
    }

    /// Forgets what was noted at `start` or later.
    pub(super) fn forget_from(&mut self, start: Position) {
        for Log { values, positions } in &mut self.logs {
            while positions.pop_if(|at| *at >= start).is_some() {
                let last = values.keys().next_back().cloned().unwrap_or_default();
                values.shift_remove(last.as_str());
            }
        }
    }
}
