//! JSON Patch (RFC 6902), applied in place so that a patch costs its own size.

use std::mem;

use serde_json::Value;

use crate::display::{PatchOp, ValueEdit};
use crate::framing::Key;
use crate::json::ValueExt;
use crate::limits::MAX_JSON_DEPTH;

/// Bounds what `copy` can make of a small patch.
const MAX_NODES: usize = 1 << 20;

/// Returns what was changed. If any operation does not apply, the document is left as it was.
pub fn apply(document: &mut Value, patch: &Value) -> Option<Vec<ValueEdit>> {
    let mut patcher = Patcher { document, done: Vec::new(), undo: Vec::new(), room: MAX_NODES };
    if patch.as_array()?.iter().all(|operation| patcher.operate(operation).is_some()) {
        return Some(patcher.done);
    }
    while let Some(edit) = patcher.undo.pop() {
        perform(patcher.document, &edit);
    }
    None
}

struct Patcher<'a> {
    document: &'a mut Value,
    done: Vec<ValueEdit>,
    /// The inverse of each edit in `done`.
    undo: Vec<ValueEdit>,
    room: usize,
}

impl Patcher<'_> {
    fn operate(&mut self, operation: &Value) -> Option<()> {
        let pointer = operation["path"].as_str()?;
        let from = operation["from"].as_str();
        let kind = operation["op"].text();
        let value = match kind {
            "add" | "replace" => operation.get("value")?.clone(),
            "copy" => self.get(from?)?.clone(),
            "move" => self.remove(from?)?,
            "remove" => return self.remove(pointer).map(drop),
            "test" => return (self.get(pointer)? == operation.get("value")?).then_some(()),
            _ => return None,
        };
        let path = resolve(self.document, pointer)?;
        measure(&value, path.len(), &mut self.room)?;
        let op = match (kind, path.last()) {
            ("replace", _) => find(self.document, &path).map(|_| PatchOp::Set)?,
            (_, Some(Key::Index(_))) => PatchOp::Insert,
            _ => PatchOp::Set,
        };
        self.edit(ValueEdit { op, path, value })
    }

    fn get(&mut self, pointer: &str) -> Option<&mut Value> {
        let path = resolve(self.document, pointer)?;
        find(self.document, &path)
    }

    fn remove(&mut self, pointer: &str) -> Option<Value> {
        let path = resolve(self.document, pointer)?;
        // The document itself can only become null.
        let op = if path.is_empty() { PatchOp::Set } else { PatchOp::Remove };
        self.edit(ValueEdit { op, path, value: Value::Null })?;
        Some(self.undo.last()?.value.clone())
    }

    fn edit(&mut self, edit: ValueEdit) -> Option<()> {
        let (op, value) = perform(self.document, &edit)?;
        self.undo.push(ValueEdit { op, path: edit.path.clone(), value });
        self.done.push(edit);
        Some(())
    }
}

/// Returns the operation and the value that would undo the edit.
fn perform(document: &mut Value, edit: &ValueEdit) -> Option<(PatchOp, Value)> {
    let ValueEdit { op, path, value } = edit;
    if let (PatchOp::Set, Some(target)) = (op, find(document, path)) {
        return Some((PatchOp::Set, mem::replace(target, value.clone())));
    }
    let (last, parent) = path.split_last()?;
    match (op, find(document, parent)?, last) {
        (PatchOp::Set, Value::Object(fields), Key::Field(name)) => {
            fields.insert((**name).to_owned(), value.clone());
        }
        (PatchOp::Insert, Value::Array(items), Key::Index(at)) if *at <= items.len() => {
            items.insert(*at, value.clone());
        }
        (PatchOp::Remove, Value::Object(fields), Key::Field(name)) => {
            return Some((PatchOp::Set, fields.shift_remove(&**name)?));
        }
        (PatchOp::Remove, Value::Array(items), Key::Index(at)) if *at < items.len() => {
            return Some((PatchOp::Insert, items.remove(*at)));
        }
        _ => return None,
    }
    Some((PatchOp::Remove, Value::Null))
}

/// Reads a JSON pointer. Whether a step is an index depends on what the document holds there.
fn resolve(document: &Value, pointer: &str) -> Option<Vec<Key>> {
    let mut steps = pointer.split('/');
    steps.next().filter(|before| before.is_empty())?;
    let mut path = Vec::new();
    let mut at = document;
    for step in steps.take(MAX_JSON_DEPTH + 1) {
        if let Value::Array(items) = at {
            let index = if step == "-" { items.len() } else { step.parse().ok()? };
            at = &at[index];
            path.push(Key::Index(index));
        } else {
            let name = unescape(step)?;
            at = &at[name.as_str()];
            path.push(Key::Field(name.as_str().into()));
        }
    }
    (path.len() < MAX_JSON_DEPTH).then_some(path)
}

fn unescape(step: &str) -> Option<String> {
    let mut name = String::new();
    let mut characters = step.chars();
    while let Some(character) = characters.next() {
        name.push(match character {
            '~' if characters.next()? == '1' => '/',
            other => other,
        });
    }
    Some(name)
}

fn find<'a>(document: &'a mut Value, path: &[Key]) -> Option<&'a mut Value> {
    path.iter().try_fold(document, |at, key| match key {
        Key::Field(name) => at.get_mut(&**name),
        Key::Index(index) => at.as_array_mut()?.get_mut(*index),
    })
}

/// Fails if `value` would nest too deeply, or is larger than `room`.
fn measure(value: &Value, depth: usize, room: &mut usize) -> Option<()> {
    *room = room.checked_sub(1 + value.text().len() / 64).filter(|_| depth < MAX_JSON_DEPTH)?;
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    value.items().iter().chain(fields).try_for_each(|child| measure(child, depth + 1, room))
}
