//! OpenAI's Responses API, used without server-side state.

mod provider_tools;
mod reply;
mod request;

pub use reply::Reply;
pub use request::body;
