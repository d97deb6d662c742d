//! Finds the records in a response, or says what it is instead of a stream.

use std::mem;

use crate::error::{ErrorCode, Failure};
use crate::framing::{SseParser, SseRecord};
use crate::json::{self, ValueExt};
use crate::limits::MAX_ERROR_BODY_BYTES;
use crate::read_event;

pub struct Body {
    status: u16,
    parser: SseParser,
    /// Kept until the first record, to quote if none comes.
    opening: Vec<u8>,
    has_records: bool,
}

impl Body {
    pub fn new(status: u16, max_frame_bytes: usize) -> Self {
        let parser = SseParser::new(max_frame_bytes);
        Self { status, parser, opening: Vec::new(), has_records: false }
    }

    /// An error means that reading must stop here.
    pub fn read(&mut self, bytes: &[u8], records: &mut Vec<String>) -> Result<(), Failure> {
        if !self.has_records {
            let room = MAX_ERROR_BODY_BYTES - self.opening.len();
            self.opening.extend_from_slice(&bytes[..bytes.len().min(room)]);
            if bytes.len() > room
                && let Some(failure) = self.misfit()
            {
                return Err(failure);
            }
        }
        if !is_success(self.status) {
            return Ok(());
        }
        let outcome = self.parser.feed(bytes, &mut |record| collect(record, records));
        self.has_records |= !records.is_empty();
        outcome
    }

    /// Why the reply is incomplete, should it turn out to be.
    pub fn end(&mut self, interruption: Option<Failure>, records: &mut Vec<String>) -> Failure {
        let overflow = self.parser.finish(&mut |record| collect(record, records)).err();
        let has_records = mem::take(&mut self.has_records) || !records.is_empty();
        let misfit = if has_records { None } else { self.misfit() };
        self.opening = Vec::new();
        misfit.or(overflow).or(interruption).unwrap_or_else(Failure::truncated)
    }

    fn misfit(&self) -> Option<Failure> {
        let text = String::from_utf8_lossy(&self.opening);
        let text = text.trim_start_matches('\u{FEFF}').trim_ascii();
        let name = text.split(':').next().unwrap_or_default();
        let is_stream =
            ["data", "event", "id", "retry"].iter().any(|field| field.starts_with(name));
        (!is_stream || !is_success(self.status)).then(|| explain(self.status, text))
    }
}

/// For a whole response that is not what was asked for.
pub fn explain(status: u16, body: &str) -> Failure {
    let error = &json::parse(body).unwrap_or_default()["error"];
    // A server that wants a cookie redirects to its form, and `fetch` follows.
    if is_success(status) && body.starts_with('<') && body.contains(r#"type="password""#) {
        let message = "The server answered with its sign-in page. Sign in first, and set `credentials` if the server is on another origin.";
        return Failure::fatal(ErrorCode::Unauthorized, message);
    }
    if is_success(status) {
        return match error.is_null() {
            true => Failure::not_a_reply(body.trim_ascii()),
            false => Failure::from_stream(error),
        };
    }
    let mut failure = Failure::from_response(status, body);
    // A handler names its refusals with our own codes.
    failure.code = read_event::error_code(error["code"].text()).unwrap_or(failure.code);
    failure
}

fn is_success(status: u16) -> bool {
    (200..300).contains(&status)
}

fn collect(record: SseRecord<'_>, records: &mut Vec<String>) -> Result<(), Failure> {
    records.push(String::from_utf8_lossy(record.data).into_owned());
    Ok(())
}
