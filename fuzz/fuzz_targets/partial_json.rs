#![no_main]

use libfuzzer_sys::fuzz_target;
use millrace::framing::{Edit, Key, PartialJson};
use millrace::json;
use serde_json::Value;

fn build(letters: &[char], size: usize) -> Value {
    let (mut parser, mut value) = (PartialJson::default(), Value::Null);
    for piece in letters.chunks(size) {
        parser.feed(&String::from_iter(piece), &mut |path, edit| match (
            path.iter().fold(&mut value, child),
            edit,
        ) {
            (target, Edit::Set(json)) => *target = json.to_value(),
            (Value::String(text), Edit::Append(more)) => text.push_str(&more),
            (target, edit) => panic!("{edit:?} cannot be applied to {target}"),
        });
    }
    value
}

fn child<'a>(parent: &'a mut Value, key: &Key) -> &'a mut Value {
    match key {
        Key::Field(name) => &mut parent[&**name],
        Key::Index(index) => {
            let items = parent.as_array_mut().unwrap();
            if *index == items.len() {
                items.push(Value::Null);
            }
            &mut items[*index]
        }
    }
}

fuzz_target!(|input: &[u8]| {
    let [size, text @ ..] = input else { return };
    // The space ends a number that stands alone.
    let text = format!("{} ", String::from_utf8_lossy(text));
    let built = build(&Vec::from_iter(text.chars()), usize::from(*size) + 1);
    if let Ok(parsed) = json::parse(&text) {
        assert_eq!(built, parsed);
    }
});
