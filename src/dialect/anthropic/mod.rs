//! Anthropic's Messages API.

mod reply;
mod request;
mod server_calls;
mod thinking;

pub use reply::AnthropicDecoder;
pub use request::body;
pub use thinking::{Thinking, budget_for};
