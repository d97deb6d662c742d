//! Takes each frame of a response through its dialect and into the reply.

use std::borrow::Cow;

use serde_json::Value;

use super::ids::Ids;
use super::reply::StepReply;
use crate::dialect::{Chunk, Decoder, Slot};
use crate::error::{Failure, Secrets};
use crate::event::Event;
use crate::framing::{EventStreamFrame, Shape, SseRecord};
use crate::json::{self, Halves, JsonError, ValueExt, replace_lone_halves};

pub struct Frames {
    decoder: Box<dyn Decoder>,
    /// The shape of the last frame, if that held a lone delta for this slot.
    repeat: Option<(Shape, Slot)>,
    /// Whether any frame held something that the dialect knows.
    pub has_understood: bool,
    pub has_any: bool,
}

/// Where frames go.
pub struct Sink<'a> {
    pub reply: &'a mut StepReply,
    pub ids: &'a mut Ids,
    pub secrets: &'a Secrets,
    pub wants_raw: bool,
}

impl Sink<'_> {
    fn show_raw(&mut self, text: &str) {
        if self.wants_raw {
            self.reply.events.push(Event::Raw { data: self.secrets.raw_frame(text) });
        }
    }

    fn apply(&mut self, mut chunk: Chunk<'_>) -> Result<(), Failure> {
        // A tool that the provider runs can be refused, and quote the credential that it used.
        if let Chunk::ProviderResult { output: value, .. } | Chunk::Opaque(value) = &mut chunk {
            self.secrets.redact_content(value);
        }
        self.reply.apply(chunk, self.ids)
    }
}

impl Frames {
    pub fn new(decoder: Box<dyn Decoder>) -> Self {
        Self { decoder, repeat: None, has_understood: false, has_any: false }
    }

    pub fn sse(&mut self, record: SseRecord<'_>, sink: &mut Sink<'_>) -> Result<(), Failure> {
        if sink.wants_raw {
            sink.show_raw(&String::from_utf8_lossy(record.data));
        }
        if let (Some((shape, slot)), false) = (&self.repeat, record.is_error)
            && let Some(delta) = shape.delta(record.data)
        {
            return sink.apply(Chunk::Delta(*slot, delta));
        }
        self.has_any = true;
        let text = String::from_utf8_lossy(record.data);
        let text = text.trim_ascii();
        if text == "[DONE]" {
            self.end(sink)?;
            // Gateways add it to any dialect, even to a stream that was cut upstream.
            let is_whole = self.decoder.may_end_unfinished() || sink.reply.finish_reason.is_some();
            return sink.apply(if is_whole {
                Chunk::End
            } else {
                Chunk::Error(Failure::truncated())
            });
        }
        if !text.starts_with(['{', '[']) {
            // Keep-alives such as `ping`, unless the record says that it is an error.
            let error = record.is_error.then(|| Chunk::Error(Failure::from_stream(&text.into())));
            return error.map_or(Ok(()), |error| sink.apply(error));
        }
        self.repeat = None;
        let (mended, halves) = replace_lone_halves(text);
        let Some(frame) = parse(&mended, sink)? else { return Ok(()) };
        let mut chunks = Vec::new();
        self.decoder.frame(&frame, &mut chunks);
        let is_error = record.is_error || (chunks.is_empty() && is_flat_error(&frame));
        chunks.extend(error_in(&frame, is_error));
        if let ([Chunk::Delta(slot, delta)], Cow::Borrowed(_)) = (chunks.as_slice(), &mended) {
            let shape = Shape::learn(record.data, delta, self.decoder.delta_fields());
            self.repeat = shape.map(|shape| (shape, *slot));
        }
        self.apply(chunks, halves, sink)
    }

    pub fn binary(
        &mut self,
        frame: EventStreamFrame<'_>,
        sink: &mut Sink<'_>,
    ) -> Result<(), Failure> {
        self.has_any = true;
        let text = String::from_utf8_lossy(frame.payload);
        let (mended, halves) = replace_lone_halves(&text);
        let is_event = frame.header(":message-type").is_none_or(|kind| kind == "event");
        let mut payload = match is_event && !mended.is_empty() {
            true => parse(&mended, sink)?.unwrap_or_default(),
            false => json::parse(&mended).unwrap_or_else(|_| {
                let message = frame.header(":error-message").unwrap_or(&mended);
                object! { "message": Some(message).filter(|message| !message.is_empty()) }
            }),
        };
        if let Some(fields) = payload.as_object_mut() {
            fields.shift_remove("p");
        }
        let mut value = object! {};
        if is_event {
            value.put(frame.header(":event-type").unwrap_or("unknown"), payload);
        } else {
            let kind = frame.header(":exception-type").or(frame.header(":error-code"));
            value.put("exception", object! { "type": kind, "details": payload });
        }
        if sink.wants_raw {
            sink.show_raw(&json::stringify(&value));
        }
        let mut chunks = Vec::new();
        match is_event {
            true => self.decoder.frame(&value, &mut chunks),
            false => chunks.push(Chunk::Error(Failure::from_stream(&value["exception"]))),
        }
        self.apply(chunks, halves, sink)
    }

    /// A body that is one JSON value: a reply that was not streamed, or a list of frames.
    pub fn whole(&mut self, text: &str, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let Some(body) = parse(text, sink)? else { return Ok(()) };
        let mut chunks = Vec::new();
        if let Value::Array(frames) = &body {
            return frames.iter().try_for_each(|frame| {
                let data = json::stringify(frame);
                self.sse(SseRecord { data: data.as_bytes(), is_error: false }, sink)
            });
        }
        sink.show_raw(text);
        match error_in(&body, false) {
            Some(error) => chunks.push(error),
            None => self.decoder.whole(&body, &mut chunks),
        }
        // A decoder may close any body with a stop; only content or usage shows that it was a reply.
        let is_reply = |chunk: &Chunk<'_>| match chunk {
            Chunk::End | Chunk::Close(_) => false,
            Chunk::Usage(usage) => usage.total().is_some(),
            Chunk::Delta(_, text) | Chunk::Whole(_, text) => !text.is_empty(),
            _ => true,
        };
        if !chunks.iter().any(is_reply) {
            return Err(Failure::not_a_reply(text));
        }
        self.decoder.end(&mut chunks);
        chunks.push(Chunk::End);
        self.apply(chunks, Halves::default(), sink)
    }

    /// Lets the decoder hand over what it has held back.
    pub fn end(&mut self, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let mut chunks = Vec::new();
        self.decoder.end(&mut chunks);
        self.apply(chunks, Halves::default(), sink)
    }

    fn apply(
        &mut self,
        chunks: Vec<Chunk<'_>>,
        halves: Halves,
        sink: &mut Sink<'_>,
    ) -> Result<(), Failure> {
        self.has_understood |= !chunks.is_empty();
        sink.reply.halves = halves;
        let outcome = chunks.into_iter().try_for_each(|chunk| sink.apply(chunk));
        sink.reply.halves = Halves::default();
        outcome
    }
}

/// Skipping a damaged frame would lose text unseen, so it fails the reply, unless that has ended.
fn parse(text: &str, sink: &Sink<'_>) -> Result<Option<Value>, Failure> {
    match json::parse(text) {
        Ok(value) => Ok(Some(value)),
        Err(JsonError::Invalid) if sink.reply.has_ended => Ok(None),
        Err(error) => Err(Failure::unreadable(error, text)),
    }
}

/// How web frameworks and some gateways report a failure, with no `error` around it.
fn is_flat_error(frame: &Value) -> bool {
    let has_code = !frame["code"].is_null() && frame["message"].is_string();
    frame["type"].is_null() && (has_code || frame["detail"].is_string())
}

fn error_in(frame: &Value, is_named_error: bool) -> Option<Chunk<'static>> {
    let error = &frame["error"];
    let error = if error.filled().is_some() || error.as_object().is_some_and(|map| !map.is_empty())
    {
        error
    } else if is_named_error || frame["type"] == "error" || frame["object"] == "error" {
        frame
    } else {
        return None;
    };
    Some(Chunk::Error(Failure::from_stream(error)))
}
