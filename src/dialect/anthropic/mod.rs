//! Anthropic's Messages API.

mod reply;
mod request;
mod thinking;

pub use reply::AnthropicDecoder;
pub use request::body;
pub use thinking::{Thinking, budget_for};
