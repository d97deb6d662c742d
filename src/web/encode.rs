//! The encoder of other projects' protocols, for JavaScript.

use wasm_bindgen::prelude::*;

use crate::encode::Encoder;

/// Takes the bytes of our handler's response, and gives those of the client's.
#[wasm_bindgen]
pub struct WireEncoder(Encoder);

#[wasm_bindgen]
impl WireEncoder {
    /// `undefined` if the setup cannot be read.
    pub fn create(setup: &str) -> Option<WireEncoder> {
        Encoder::from_setup(setup).map(Self)
    }

    pub fn encode(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.0.encode(bytes).into_bytes()
    }

    pub fn conclude(&mut self, stored: &str) -> Vec<u8> {
        self.0.conclude(stored).into_bytes()
    }

    #[wasm_bindgen(js_name = isDone)]
    pub fn is_done(&self) -> bool {
        self.0.is_done()
    }
}
