#![no_main]

use libfuzzer_sys::fuzz_target;
use millrace::framing::{SseParser, SseRecord};

/// The records, and whether the limit ended them.
fn records(body: &[u8], size: usize) -> (Vec<(bool, Vec<u8>)>, bool) {
    let (mut parser, mut found) = (SseParser::new(256), Vec::new());
    let mut keep = |record: SseRecord<'_>| {
        found.push((record.is_error, record.data.to_vec()));
        Ok(())
    };
    let fed = body.chunks(size).try_for_each(|read| parser.feed(read, &mut keep));
    let is_refused = fed.and_then(|()| parser.finish(&mut keep)).is_err();
    (found, is_refused)
}

fuzz_target!(|input: &[u8]| {
    let [size, body @ ..] = input else { return };
    assert_eq!(records(body, usize::from(*size) + 1), records(body, usize::MAX));
});
