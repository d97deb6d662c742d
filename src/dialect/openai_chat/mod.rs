//! OpenAI's Chat Completions, and the many servers that imitate it.

mod calls;
mod messages;
mod reply;
mod request;

pub use reply::ChatDecoder;
pub use request::body;
