#![no_main]

use libfuzzer_sys::fuzz_target;
use millrace::json::{self, JsonError};
use serde_json::Value;

fuzz_target!(|text: &str| {
    let ours = json::parse(text);
    if let Ok(value) = &ours {
        assert_eq!(json::parse(&json::stringify(value)).as_ref(), Ok(value));
    }
    match (ours, serde_json::from_str::<Value>(text)) {
        (Ok(ours), Ok(theirs)) => assert_eq!(ours, theirs),
        (Err(error), Ok(_)) => assert_eq!(error, JsonError::TooDeep),
        // We mend half a surrogate pair, and allow one more level of nesting.
        (Ok(_), Err(error)) => {
            assert!(text.contains("\\u") || error.to_string().starts_with("recursion"), "{error}");
        }
        (Err(_), Err(_)) => {}
    }
});
