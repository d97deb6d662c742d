//! Reads one HTTP response, whatever its body turns out to be.

use std::mem;

use serde_json::Value;

use super::frames::{Frames, Sink};
use crate::dialect::{Repairs, Sent, Settings};
use crate::error::{ErrorCode, Failure, Said};
use crate::framing::{EventStreamParser, SseParser};
use crate::json::{self, ValueExt};
use crate::limits::{Limits, MAX_ERROR_BODY_BYTES};

/// How much of a stream is kept, to quote if it turns out to be no stream.
const OPENING_BYTES: usize = 512;

pub struct Response {
    /// How long the server asks us to wait before trying again.
    pub retry_after_ms: Option<u32>,
    /// The server was reached.
    pub has_head: bool,
    /// What to ask again with, if the server refused a setting that can be changed.
    pub repairs: Option<Repairs>,
    sent: Sent,
    should_retry: Option<bool>,
    is_binary: bool,
    limits: Limits,
    frames: Frames,
    body: Body,
    /// The whole body if it is not a stream, otherwise its opening.
    buffer: Vec<u8>,
    received: usize,
}

/// Told by the first byte, since proxies get `content-type` wrong.
enum Body {
    Unknown,
    Sse(SseParser),
    Binary(EventStreamParser),
    Json,
    Page,
    Refusal(u16),
}

impl Response {
    pub fn new(settings: &Settings, sent: Sent, limits: Limits) -> Self {
        let dialect = settings.dialect();
        Self {
            retry_after_ms: None,
            has_head: false,
            repairs: None,
            sent,
            should_retry: None,
            is_binary: dialect.is_binary(),
            limits,
            frames: Frames::new(dialect.decoder(settings)),
            body: Body::Unknown,
            buffer: Vec::new(),
            received: 0,
        }
    }

    pub fn head(&mut self, status: u16, retry_after_ms: Option<u32>, should_retry: Option<bool>) {
        self.has_head = true;
        if !(200..300).contains(&status) {
            self.body = Body::Refusal(status);
            self.retry_after_ms = retry_after_ms;
            self.should_retry = should_retry;
        }
    }

    /// An error means that reading must stop here.
    pub fn read(&mut self, mut bytes: &[u8], sink: &mut Sink<'_>) -> Result<(), Failure> {
        self.received = self.received.saturating_add(bytes.len());
        if self.received > self.limits.max_response_bytes {
            return Err(Failure::limit("The response", self.limits.max_response_bytes, "bytes"));
        }
        if let Body::Unknown = self.body {
            // White space, or the bytes of a byte-order mark.
            let is_filler =
                |byte: &u8| byte.is_ascii_whitespace() || b"\xEF\xBB\xBF".contains(byte);
            let Some(start) = bytes.iter().position(|byte| !is_filler(byte)) else { return Ok(()) };
            let max_frame_bytes = self.limits.max_frame_bytes;
            self.body = match bytes[start] {
                b'{' | b'[' => Body::Json,
                b'<' => Body::Page,
                _ if self.is_binary => Body::Binary(EventStreamParser::new(max_frame_bytes)),
                _ => Body::Sse(SseParser::new(max_frame_bytes)),
            };
            if !matches!(self.body, Body::Binary(_)) {
                bytes = &bytes[start..];
            }
        }
        let frames = &mut self.frames;
        match &mut self.body {
            Body::Sse(parser) => {
                if !frames.has_any {
                    keep(&mut self.buffer, bytes, OPENING_BYTES);
                }
                parser.feed(bytes, &mut |record| frames.sse(record, sink))
            }
            Body::Binary(parser) => parser.feed(bytes, &mut |frame| frames.binary(frame, sink)),
            Body::Json => match keep(&mut self.buffer, bytes, self.limits.max_frame_bytes) {
                true => Ok(()),
                false => Err(Failure::limit("The reply", self.limits.max_frame_bytes, "bytes")),
            },
            _ => match keep(&mut self.buffer, bytes, MAX_ERROR_BODY_BYTES) {
                true => Ok(()),
                false => self.end(None, sink),
            },
        }
    }

    /// The body is over, by `interruption` if there is one. Says whether the reply is complete.
    pub fn end(
        &mut self,
        interruption: Option<Failure>,
        sink: &mut Sink<'_>,
    ) -> Result<(), Failure> {
        let buffer = mem::take(&mut self.buffer);
        let text = String::from_utf8_lossy(&buffer);
        let frames = &mut self.frames;
        let last_frame = match &mut self.body {
            Body::Refusal(status) => {
                let status = *status;
                return Err(self.refusal(status, &text));
            }
            Body::Page => return Err(Failure::not_a_reply(&text)),
            Body::Json => frames.whole(&text, sink),
            Body::Sse(parser) => parser.finish(&mut |record| frames.sse(record, sink)),
            Body::Binary(_) | Body::Unknown => Ok(()),
        };
        match last_frame {
            // Unreadable, because it was cut short.
            Err(failure) if failure.retryable => {}
            other => other?,
        }
        frames.end(sink)?;

        let reply = &mut *sink.reply;
        if let Some(failure) = reply.failure.take() {
            return Err(failure);
        }
        if reply.finish_reason.is_some() || (reply.has_ended && frames.has_understood) {
            return Ok(());
        }
        let is_prose =
            matches!(self.body, Body::Sse(_)) && !frames.has_any && !looks_like_sse(&text);
        Err(match interruption {
            Some(failure) => failure,
            None if is_prose => Failure::not_a_reply(&text),
            None => Failure::truncated(),
        })
    }

    #[inline(never)]
    fn refusal(&mut self, status: u16, body: &str) -> Failure {
        let mut failure = Failure::from_response(status, body);
        if !matches!(failure.code, ErrorCode::QuotaExceeded | ErrorCode::ContextOverflow) {
            failure.retryable = self.should_retry.unwrap_or(failure.retryable);
        }
        let body = json::parse(body).unwrap_or_default();
        // llama.cpp refuses tools with a 500.
        if matches!(
            failure.code,
            ErrorCode::BadRequest | ErrorCode::NotFound | ErrorCode::ServerError
        ) {
            let complaint = format!("{} {}", Said::in_body(&body).param, failure.message);
            self.repairs = self.sent.repair(status, &complaint);
        }
        self.retry_after_ms = self.retry_after_ms.or_else(|| retry_delay_in(&body));
        failure
    }
}

/// Adds what fits, and returns whether that was everything.
fn keep(buffer: &mut Vec<u8>, bytes: &[u8], max: usize) -> bool {
    let room = max.saturating_sub(buffer.len());
    buffer.extend_from_slice(&bytes[..bytes.len().min(room)]);
    bytes.len() <= room
}

fn looks_like_sse(opening: &str) -> bool {
    [":", "data:", "event:", "id:", "retry:"]
        .iter()
        .any(|field| opening.starts_with(field) || field.starts_with(opening))
}

/// Google names the wait in the body, as in `retryDelay: "48.5s"`.
fn retry_delay_in(body: &Value) -> Option<u32> {
    let details = body[0].or(body)["error"]["details"].items();
    let delay = details.iter().find_map(|detail| detail["retryDelay"].text().strip_suffix('s'))?;
    let (seconds, fraction) = delay.split_once('.').unwrap_or((delay, ""));
    format!("{seconds}{fraction:0<3.3}").parse().ok()
}
