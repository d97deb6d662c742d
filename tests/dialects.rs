//! Requests and replies in the five dialects, where the recordings have no example.

pub mod wire;

mod dialects {
    mod chat_calls;
    mod files;
    mod history;
    mod options;
    mod replies;
    mod round_trips;
}
