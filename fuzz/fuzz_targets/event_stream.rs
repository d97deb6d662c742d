#![no_main]

#[path = "../../tests/wire/encode.rs"]
pub mod encode;

use libfuzzer_sys::fuzz_target;
use millrace::error::Failure;
use millrace::framing::EventStreamParser;

fn payloads(body: &[u8], size: usize) -> (Vec<Vec<u8>>, Result<(), Failure>) {
    let (mut parser, mut found) = (EventStreamParser::new(1_024), Vec::new());
    let outcome = body.chunks(size).try_for_each(|read| {
        parser.feed(read, &mut |frame| {
            found.push(frame.payload.to_vec());
            Ok(())
        })
    });
    (found, outcome)
}

fuzz_target!(|input: (u8, &[u8], &[u8], &[u8])| {
    let (size, headers, payload, trailing) = input;
    // Chance does not get past a checksum, so the first frame is given right ones.
    let body = [&encode::binary_frame(headers, payload), trailing].concat();
    let whole = payloads(&body, usize::MAX);
    assert_eq!(payloads(&body, usize::from(size) + 1), whole);
    match whole {
        (found, _) if !found.is_empty() => assert_eq!(found[0], payload),
        (_, outcome) => assert!(outcome.is_err()),
    }
});
