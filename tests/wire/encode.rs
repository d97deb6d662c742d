//! Frames as bytes.

use serde_json::Value;

/// The body of a stream. A string stands for itself; a Bedrock frame is `{<eventType>: payload}`.
pub fn stream(dialect: &str, frames: &[Value]) -> Vec<u8> {
    let encode = |frame: &Value| match frame {
        Value::Object(fields) if dialect == "bedrock" => {
            let events = fields.iter().map(|(name, payload)| {
                let headers = [header(":message-type", "event"), header(":event-type", name)];
                binary_frame(&headers.concat(), payload.to_string().as_bytes())
            });
            events.flatten().collect()
        }
        Value::String(text) => format!("data: {text}\n\n").into_bytes(),
        _ => format!("data: {frame}\n\n").into_bytes(),
    };
    frames.iter().flat_map(encode).collect()
}

pub fn header(name: &str, value: &str) -> Vec<u8> {
    let length = (value.len() as u16).to_be_bytes();
    [&[name.len() as u8], name.as_bytes(), &[7], &length, value.as_bytes()].concat()
}

pub fn prelude(total: u32, headers: u32) -> Vec<u8> {
    with_checksum([total.to_be_bytes(), headers.to_be_bytes()].concat())
}

pub fn binary_frame(headers: &[u8], payload: &[u8]) -> Vec<u8> {
    let total = 16 + headers.len() + payload.len();
    with_checksum([&prelude(total as u32, headers.len() as u32), headers, payload].concat())
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}
