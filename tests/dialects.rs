//! Requests and replies in the five dialects, where the recordings have no example.
#![cfg(not(target_arch = "wasm32"))]

pub mod wire;

mod dialects {
    mod chat_calls;
    mod files;
    mod history;
    mod options;
    mod replies;
    mod round_trips;
    mod written;
}
