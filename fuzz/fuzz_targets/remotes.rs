#![no_main]

use libfuzzer_sys::fuzz_target;
use millrace::remote::Reader;
use serde_json::{Value, json};

const PROTOCOLS: [&str; 5] = ["millrace", "mastra", "selectools", "ai-sdk", "ag-ui"];

fuzz_target!(|input: &[u8]| {
    let [protocol, frames @ ..] = input else { return };
    let mut reader = Reader::new(PROTOCOLS[usize::from(*protocol) % PROTOCOLS.len()], 1 << 20);
    reader.handle("listen", &json!("raw"));
    let mut effects = reader.handle("begin", &json!({ "messageId": "reply" }));
    for frame in frames.split(|byte| *byte == b'\n') {
        effects.extend(reader.read(&[b"data: ", frame, b"\n\n"].concat()));
        reader.take_patches();
    }
    effects.extend(reader.handle("end", &Value::Null));
    let ends = effects.iter().filter(|effect| effect["event"]["type"] == "run.done");
    assert_eq!(ends.count(), 1);
});
