//! Amazon Bedrock's Converse API.

mod base64;
mod reply;
mod request;

pub use reply::Reply;
pub use request::body;
