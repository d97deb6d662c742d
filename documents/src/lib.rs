//! Reads the text of a document, for a model that cannot read the file itself.
//!
//! A call into wasm cannot be interrupted, so a reader is a future that pauses after each small
//! piece of work. The host drives it with [`Reader::step`], and lets other tasks run in between.

#[cfg(feature = "office")]
mod office;
#[cfg(feature = "pdf")]
mod pdf;

use std::future::{Future, poll_fn};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use wasm_bindgen::prelude::*;

/// Far more than any model reads.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// What a document says.
#[derive(Default)]
struct Document {
    text: String,
    /// What it holds besides, as a list in words, such as `pictures, charts`.
    omitted: String,
}

#[derive(Debug, Clone, Copy)]
enum Problem {
    Damaged,
    Password,
    NoText,
    TooMuchText,
    Unsupported,
}

type Result<T = ()> = std::result::Result<T, Problem>;

#[wasm_bindgen]
pub struct Reader {
    work: Pin<Box<dyn Future<Output = Result<Document>>>>,
    outcome: Result<Document>,
}

#[wasm_bindgen]
impl Reader {
    #[wasm_bindgen(constructor)]
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { work: Box::pin(read(bytes)), outcome: Err(Problem::NoText) }
    }

    /// Does a little of the work, and returns whether there is more.
    pub fn step(&mut self) -> bool {
        let progress = self.work.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(outcome) = progress else { return true };
        self.outcome = outcome;
        false
    }

    /// Why there is no text, as a `cause` of the shim's.
    pub fn problem(&self) -> Option<String> {
        let cause = match self.outcome.as_ref().err()? {
            Problem::Damaged => "damaged",
            Problem::Password => "password",
            Problem::NoText => "no-text",
            Problem::TooMuchText => "too-long",
            Problem::Unsupported => "unsupported",
        };
        Some(cause.to_owned())
    }

    pub fn text(&mut self) -> String {
        self.outcome.as_mut().map(|document| mem::take(&mut document.text)).unwrap_or_default()
    }

    pub fn omitted(&self) -> String {
        self.outcome.as_ref().map(|document| document.omitted.clone()).unwrap_or_default()
    }
}

async fn read(bytes: Vec<u8>) -> Result<Document> {
    #[cfg(feature = "pdf")]
    if pdf::is_pdf(&bytes) {
        return pdf::read(bytes).await;
    }
    #[cfg(feature = "office")]
    if office::is_container(&bytes) {
        return office::read(&bytes).await;
    }
    Err(Problem::Damaged)
}

/// Ends the current step.
async fn pause() {
    let mut has_paused = false;
    poll_fn(|_| if mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

fn check_length(text_bytes: usize) -> Result {
    if text_bytes > MAX_TEXT_BYTES { Err(Problem::TooMuchText) } else { Ok(()) }
}
