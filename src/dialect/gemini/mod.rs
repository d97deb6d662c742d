//! Google's `generateContent`, on the Gemini API and on Vertex AI.

mod grounding;
mod partial_args;
mod reply;
mod request;

pub use reply::GeminiDecoder;
pub use request::body;
