//! Server-sent events, as in the HTML standard's "event stream interpretation".
//!
//! Beyond the standard, `data:` lines that are each whole JSON need no blank line between them.

use std::mem;

use memchr::memchr2;

use crate::error::Failure;
use crate::json::Nesting;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Splits bytes into records, in time linear in the input however it is cut.
pub struct SseParser {
    max_record_bytes: usize,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    data: Vec<u8>,
    has_data: bool,
    is_error: bool,
    /// Whether a name that came after some data was `error`. It may be the next record's.
    later_name: Option<bool>,
    /// Of the first `scanned` bytes of `data`, which is scanned only if no blank line follows it.
    nesting: Nesting,
    scanned: usize,
    /// This server has been seen to put no blank line between records.
    is_unspaced: bool,
    /// The record is JSON with no `data:` before it, as servers write when they fail mid-stream.
    is_bare: bool,
    /// The last read ended in CR, so an LF now would belong to that line ending.
    after_carriage_return: bool,
}

pub struct SseRecord<'a> {
    pub data: &'a [u8],
    /// The record is named `error`. No other name matters: servers repeat it in the JSON.
    pub is_error: bool,
}

type OnRecord<'a> = dyn FnMut(SseRecord<'_>) -> Result<(), Failure> + 'a;

impl SseParser {
    pub fn new(max_record_bytes: usize) -> Self {
        Self {
            max_record_bytes,
            line: Vec::new(),
            data: Vec::new(),
            has_data: false,
            is_error: false,
            later_name: None,
            nesting: Nesting::default(),
            scanned: 0,
            is_unspaced: false,
            is_bare: false,
            after_carriage_return: false,
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8], on_record: &mut OnRecord<'_>) -> Result<(), Failure> {
        if !bytes.is_empty() && mem::take(&mut self.after_carriage_return) && bytes[0] == b'\n' {
            bytes = &bytes[1..];
        }
        while let Some(end) = memchr2(b'\n', b'\r', bytes) {
            let (line, rest) = bytes.split_at(end);
            self.check_size(line.len())?;
            self.after_carriage_return = matches!(rest, [b'\r']);
            bytes = if let [b'\r', b'\n', after @ ..] = rest { after } else { &rest[1..] };

            if !self.line.is_empty() {
                let mut joined = mem::take(&mut self.line);
                joined.extend_from_slice(line);
                self.read_line(&joined, on_record)?;
            } else if let (false, [b'd', b'a', b't', b'a', b':', data @ ..], [b'\n', after @ ..]) =
                (self.has_data, line, bytes)
            {
                // The usual record is one line, which needs no copy.
                bytes = after;
                on_record(SseRecord {
                    data: unpad(data),
                    is_error: mem::take(&mut self.is_error),
                })?;
            } else {
                self.read_line(line, on_record)?;
            }
        }
        if !bytes.is_empty() {
            self.check_size(bytes.len())?;
            self.line.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// Hands over a last record that lacks its blank line, which `EventSource` would discard.
    pub fn finish(&mut self, on_record: &mut OnRecord<'_>) -> Result<(), Failure> {
        self.feed(b"\n\n\n", on_record)
    }

    fn read_line(&mut self, line: &[u8], on_record: &mut OnRecord<'_>) -> Result<(), Failure> {
        let line = if let [0xEF, ..] = line {
            line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line)
        } else {
            line
        };
        match line {
            [] => self.dispatch(on_record)?,
            [b'd', b'a', b't', b'a', b':', data @ ..] => {
                let data = unpad(data);
                if self.is_bare {
                    self.dispatch(on_record)?;
                } else if self.has_data && matches!(data, [b'{' | b'[', ..]) && self.is_whole() {
                    let next_is_error = self.later_name.take() == Some(true);
                    self.dispatch(on_record)?;
                    self.is_error = next_is_error;
                    self.is_unspaced = true;
                }
                self.add_data(data);
                // Waiting for the next line would show every delta late.
                if self.is_unspaced
                    && (!matches!(self.data[..], [b'{' | b'[', ..]) || self.is_whole())
                {
                    self.dispatch(on_record)?;
                }
            }
            [b'e', b'v', b'e', b'n', b't', b':', name @ ..] => {
                let is_error = unpad(name) == b"error";
                match self.has_data {
                    true => self.later_name = Some(is_error),
                    false => self.is_error = is_error,
                }
            }
            // Older llama.cpp names the field itself `error`.
            [b'e', b'r', b'r', b'o', b'r', b':', data @ ..] if !self.has_data => {
                self.is_error = true;
                self.add_data(unpad(data));
            }
            _ if self.is_bare || (line[0] == b'{' && !self.has_data) => {
                self.is_bare = true;
                self.add_data(line);
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the data so far is one whole JSON object or list, or `[DONE]`.
    #[inline(never)]
    fn is_whole(&mut self) -> bool {
        let unscanned = self.data.get(self.scanned..).unwrap_or_default();
        self.scanned = self.data.len();
        self.nesting.feed_bytes(unscanned).is_ok()
            && self.nesting.is_closed()
            && matches!(self.data.trim_ascii_end(), [b'{' | b'[', .., b'}' | b']'])
    }

    fn add_data(&mut self, line: &[u8]) {
        if mem::replace(&mut self.has_data, true) {
            self.data.push(b'\n');
        }
        self.data.extend_from_slice(line);
    }

    fn dispatch(&mut self, on_record: &mut OnRecord<'_>) -> Result<(), Failure> {
        let is_error = self.later_name.take().unwrap_or(mem::take(&mut self.is_error));
        (self.is_bare, self.nesting, self.scanned) = Default::default();
        if mem::take(&mut self.has_data) || is_error {
            on_record(SseRecord { data: &self.data, is_error })?;
            self.data.clear();
        }
        Ok(())
    }

    fn check_size(&self, more: usize) -> Result<(), Failure> {
        if self.data.len() + self.line.len() + more > self.max_record_bytes {
            return Err(Failure::limit("A frame", self.max_record_bytes, "bytes"));
        }
        Ok(())
    }
}

fn unpad(value: &[u8]) -> &[u8] {
    if let [b' ', rest @ ..] = value { rest } else { value }
}
