//! The binary framing of `application/vnd.amazon.eventstream`.

use std::array;
use std::sync::LazyLock;

use crate::error::{ErrorCode, Failure};

/// The total length, the headers' length, and a checksum of those two.
const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;

pub struct EventStreamParser {
    max_frame_bytes: usize,
    buffer: Vec<u8>,
}

pub struct EventStreamFrame<'a> {
    /// Only the headers whose value is a string.
    headers: Vec<(&'a [u8], &'a str)>,
    pub payload: &'a [u8],
}

impl EventStreamFrame<'_> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0 == name.as_bytes()).map(|header| header.1)
    }
}

impl EventStreamParser {
    pub fn new(max_frame_bytes: usize) -> Self {
        Self { max_frame_bytes, buffer: Vec::new() }
    }

    pub fn feed(
        &mut self,
        bytes: &[u8],
        on_frame: &mut dyn FnMut(EventStreamFrame<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.buffer.extend_from_slice(bytes);
        let mut rest = self.buffer.as_slice();
        while rest.len() >= PRELUDE {
            let total = number_at(rest, 0) as usize;
            let headers = number_at(rest, 4) as usize;
            if crc32(&rest[..8]) != number_at(rest, 8) {
                return Err(damaged("its prelude fails the checksum"));
            }
            if total > self.max_frame_bytes {
                return Err(Failure::limit("A frame", self.max_frame_bytes, "bytes"));
            }
            if total < headers.saturating_add(PRELUDE + CHECKSUM) {
                return Err(damaged("its lengths disagree"));
            }
            let Some((frame, after)) = rest.split_at_checked(total) else { break };
            let (content, checksum) = frame.split_at(total - CHECKSUM);
            if crc32(content) != number_at(checksum, 0) {
                return Err(damaged("it fails the checksum"));
            }
            let (headers, payload) = content[PRELUDE..].split_at(headers);
            let headers = read_headers(headers).ok_or_else(|| damaged("a header is malformed"))?;
            on_frame(EventStreamFrame { headers, payload })?;
            rest = after;
        }
        let used = self.buffer.len() - rest.len();
        self.buffer.drain(..used);
        Ok(())
    }
}

fn read_headers(mut bytes: &[u8]) -> Option<Vec<(&[u8], &str)>> {
    const STRING: u8 = 7;
    let mut headers = Vec::new();
    while let Some((&name_length, rest)) = bytes.split_first() {
        let (name, rest) = rest.split_at_checked(name_length.into())?;
        let (&kind, mut rest) = rest.split_first()?;
        let length = match kind {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            9 => 16,
            6 | STRING => {
                let (length, after) = rest.split_first_chunk()?;
                rest = after;
                u16::from_be_bytes(*length).into()
            }
            _ => return None,
        };
        let (value, after) = rest.split_at_checked(length)?;
        if kind == STRING {
            headers.push((name, str::from_utf8(value).ok()?));
        }
        bytes = after;
    }
    Some(headers)
}

fn number_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

fn damaged(why: &str) -> Failure {
    Failure::transient(ErrorCode::InvalidResponse, format!("A frame is damaged: {why}."))
}

/// The CRC-32 of gzip. crc32fast's tables would add 15 KB that do not compress.
pub fn crc32(bytes: &[u8]) -> u32 {
    static TABLE: LazyLock<[u32; 256]> = LazyLock::new(|| {
        let shift = |sum: u32, _| (sum >> 1) ^ if sum & 1 == 1 { 0xEDB8_8320 } else { 0 };
        array::from_fn(|byte| (0..8).fold(byte as u32, shift))
    });
    let table = &*TABLE;
    !bytes.iter().fold(!0, |sum, byte| (sum >> 8) ^ table[usize::from(sum as u8 ^ byte)])
}
