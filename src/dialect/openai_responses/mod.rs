//! OpenAI's Responses API, used without server-side state.

mod provider_tools;
mod reply;
mod request;

pub use reply::ResponsesDecoder;
pub use request::body;
