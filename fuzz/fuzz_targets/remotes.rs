#![no_main]

use libfuzzer_sys::fuzz_target;
use millrace::event::Event;
use millrace::json;
use millrace::outbox::Listening;
use millrace::remote::{Effect, Input, Reader};

const PROTOCOLS: [&str; 5] = ["millrace", "mastra", "selectools", "ai-sdk", "ag-ui"];

fuzz_target!(|input: &[u8]| {
    let [protocol, frames @ ..] = input else { return };
    let mut reader = Reader::new(PROTOCOLS[usize::from(*protocol) % PROTOCOLS.len()], 1 << 20);
    reader.handle(Input::Listen(Listening::Raw));
    let mut effects = reader.handle(json::parse_as(r#"{"begin":{"messageId":"reply"}}"#).unwrap());
    for frame in frames.split(|byte| *byte == b'\n') {
        effects.extend(reader.read(&[b"data: ", frame, b"\n\n"].concat()));
        reader.take_patches();
    }
    effects.extend(reader.handle(Input::BodyEnd));
    let ends = effects.iter().filter(|effect| match effect {
        Effect::Emit { event } => matches!(event, Event::RunDone { .. }),
        Effect::Relay { event } => event.to_value()["type"] == "run.done",
        _ => false,
    });
    assert_eq!(ends.count(), 1);
});
