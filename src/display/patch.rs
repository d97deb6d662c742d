//! Changes to the display state, which JavaScript holds.

use std::mem;

use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::framing::{Edit, Key};
use crate::json::Json;
use crate::message::Id;

#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
pub struct Patch {
    pub op: PatchOp,
    /// The message that `path` starts from. Without one, it starts from the state itself.
    pub id: Option<Id>,
    pub path: Vec<Key>,
    pub value: Option<Json>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum PatchOp {
    /// Creates missing objects along the path, and adds a message that is not there yet.
    Set,
    /// Extends a string.
    Append,
    /// Puts an element into an array, before the one at that index.
    Insert,
    /// Deletes a field, an element or a message.
    Remove,
}

/// A place in the display state.
#[derive(Debug, Clone)]
pub struct Address {
    id: Option<Id>,
    path: Vec<Key>,
}

impl Address {
    pub fn state(field: &str) -> Self {
        Self { id: None, path: Vec::new() }.key(field)
    }

    pub fn message(id: &Id) -> Self {
        Self { id: Some(id.clone()), path: Vec::new() }
    }

    pub fn key(&self, key: &str) -> Self {
        self.join(&[Key::Field(key.into())])
    }

    pub fn index(&self, index: usize) -> Self {
        self.join(&[Key::Index(index)])
    }

    #[inline(never)]
    pub fn join(&self, keys: &[Key]) -> Self {
        Self { id: self.id.clone(), path: [&self.path, keys].concat() }
    }
}

/// Patches that have not been collected yet.
#[derive(Default)]
pub struct Patches {
    list: Vec<Patch>,
    /// Roughly the memory that they hold.
    pub bytes: usize,
}

impl Patches {
    pub fn set<T: Serialize + ?Sized>(&mut self, at: Address, value: &T) {
        self.push(PatchOp::Set, at, Some(Json::of(value)));
    }

    /// Sets the value, or removes the field if there is none.
    pub fn set_or_remove<T: Serialize>(&mut self, at: Address, value: Option<T>) {
        match value {
            Some(value) => self.set(at, &value),
            None => self.remove(at),
        }
    }

    pub fn append(&mut self, at: Address, text: &str) {
        self.push(PatchOp::Append, at, Some(Json::of(text)));
    }

    pub fn remove(&mut self, at: Address) {
        self.push(PatchOp::Remove, at, None);
    }

    /// Records an edit of the partial JSON value at `root`.
    pub fn edit(&mut self, root: &Address, path: &[Key], edit: Edit) {
        match edit {
            Edit::Set(value) => self.push(PatchOp::Set, root.join(path), Some(value)),
            Edit::Append(text) => self.append(root.join(path), &text),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn take(&mut self) -> Vec<Patch> {
        mem::take(self).list
    }

    #[inline(never)]
    pub fn push(&mut self, op: PatchOp, at: Address, value: Option<Json>) {
        self.bytes += 256 + value.as_ref().map_or(0, |value| value.text().len());
        self.list.push(Patch { op, id: at.id, path: at.path, value });
    }
}
