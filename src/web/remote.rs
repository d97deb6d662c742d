//! The reader of a backend's streams, for JavaScript.

use wasm_bindgen::prelude::*;

use super::to_json;
use crate::json;
use crate::remote::Reader;

/// Each method returns the effects of its input as a JSON array, if there are any.
#[wasm_bindgen]
pub struct RemoteReader(Reader);

#[wasm_bindgen]
impl RemoteReader {
    #[wasm_bindgen(constructor)]
    pub fn new(protocol: &str, max_frame_bytes: usize) -> RemoteReader {
        Self(Reader::new(protocol, max_frame_bytes))
    }

    pub fn handle(&mut self, name: &str, input: &str) -> Option<String> {
        to_json(&self.0.handle(name, &json::parse_input(input).unwrap_or_default()))
    }

    pub fn read(&mut self, bytes: &[u8]) -> Option<String> {
        to_json(&self.0.read(bytes))
    }

    #[wasm_bindgen(js_name = takePatches)]
    pub fn take_patches(&mut self) -> Option<String> {
        to_json(&self.0.take_patches())
    }
}
