//! The reader of a backend's streams, for JavaScript.

use wasm_bindgen::prelude::*;

use super::to_json;
use crate::error::{ErrorCode, Failure};
use crate::json;
use crate::remote::{Input, Reader};

/// `handle` and `read` return the effects of their input as a JSON array, if there are any.
#[wasm_bindgen]
pub struct RemoteReader(Reader);

#[wasm_bindgen]
impl RemoteReader {
    #[wasm_bindgen(constructor)]
    pub fn new(protocol: &str, max_frame_bytes: usize) -> RemoteReader {
        Self(Reader::new(protocol, max_frame_bytes))
    }

    pub fn handle(&mut self, input: &str) -> Option<String> {
        let input = json::parse_as(input).unwrap_or_else(|error| {
            let message = format!("An option or message has the wrong type: {error}");
            Input::Fail(Failure::fatal(ErrorCode::InvalidOptions, message))
        });
        to_json(&self.0.handle(input))
    }

    /// The JSON of a `Failure`.
    pub fn explain(&self, status: u16, body: &str) -> String {
        json::stringify(&self.0.explain(status, body))
    }

    pub fn clean(&self, message: &str) -> String {
        self.0.clean(message)
    }

    pub fn read(&mut self, bytes: &[u8]) -> Option<String> {
        to_json(&self.0.read(bytes))
    }

    #[wasm_bindgen(js_name = takePatches)]
    pub fn take_patches(&mut self) -> Option<String> {
        to_json(&self.0.take_patches())
    }
}
