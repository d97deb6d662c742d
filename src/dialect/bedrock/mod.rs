//! Amazon Bedrock's Converse API.

mod base64;
mod reply;
mod request;

pub use reply::BedrockDecoder;
pub use request::body;
