//! JSON Patch (RFC 6902).

use std::mem;

use serde_json::Value;

use crate::json::ValueExt;
use crate::limits::MAX_JSON_DEPTH;

/// Bounds what `copy` can make of a small patch.
const MAX_NODES: usize = 1 << 20;

/// The patched document, or `None` if any operation does not apply.
pub fn apply(document: &Value, patch: &Value) -> Option<Value> {
    let mut document = document.clone();
    let mut room = MAX_NODES;
    for operation in patch.as_array()? {
        let (path, from) = (operation["path"].as_str()?, operation["from"].as_str());
        let value = match operation["op"].text() {
            "add" => operation.get("value")?.clone(),
            "copy" => find(&mut document, from?)?.clone(),
            "move" => remove(&mut document, from?)?,
            "replace" => {
                let value = operation.get("value")?;
                measure(value, depth_of(path), &mut room)?;
                *find(&mut document, path)? = value.clone();
                continue;
            }
            "remove" => {
                remove(&mut document, path)?;
                continue;
            }
            "test" if find(&mut document, path)? == operation.get("value")? => continue,
            _ => return None,
        };
        measure(&value, depth_of(path), &mut room)?;
        add(&mut document, path, value)?;
    }
    Some(document)
}

fn depth_of(path: &str) -> usize {
    path.bytes().filter(|byte| *byte == b'/').count()
}

/// Fails if `value` would nest too deeply, or is larger than `room`.
fn measure(value: &Value, depth: usize, room: &mut usize) -> Option<()> {
    *room = room.checked_sub(1 + value.text().len() / 64).filter(|_| depth < MAX_JSON_DEPTH)?;
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    value.items().iter().chain(fields).try_for_each(|child| measure(child, depth + 1, room))
}

fn find<'a>(document: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    if path.is_empty() {
        return Some(document);
    }
    match parent(document, path)? {
        (Value::Array(items), key) => items.get_mut(index_of(&key)?),
        (parent, key) => parent.get_mut(key.as_str()),
    }
}

fn parent<'a>(document: &'a mut Value, path: &str) -> Option<(&'a mut Value, String)> {
    let slash =
        path.bytes().rposition(|byte| byte == b'/').filter(|_| depth_of(path) < MAX_JSON_DEPTH)?;
    let mut key = String::new();
    let mut characters = path.get(slash + 1..)?.chars();
    while let Some(character) = characters.next() {
        key.push(match character {
            '~' if characters.next()? == '1' => '/',
            other => other,
        });
    }
    Some((find(document, path.get(..slash)?)?, key))
}

fn index_of(key: &str) -> Option<usize> {
    key.parse().ok()
}

fn add(document: &mut Value, path: &str, value: Value) -> Option<()> {
    if path.is_empty() {
        *document = value;
        return Some(());
    }
    match parent(document, path)? {
        (Value::Object(fields), key) => drop(fields.insert(key, value)),
        (Value::Array(items), key) if key == "-" => items.push(value),
        (Value::Array(items), key) => {
            items.insert(index_of(&key).filter(|at| *at <= items.len())?, value)
        }
        _ => return None,
    }
    Some(())
}

fn remove(document: &mut Value, path: &str) -> Option<Value> {
    if path.is_empty() {
        return Some(mem::take(document));
    }
    match parent(document, path)? {
        (Value::Object(fields), key) => fields.shift_remove(key.as_str()),
        (Value::Array(items), key) => {
            Some(items.remove(index_of(&key).filter(|at| *at < items.len())?))
        }
        _ => None,
    }
}
