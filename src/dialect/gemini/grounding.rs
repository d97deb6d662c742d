//! Reads the sources of a Gemini reply, and the text that each supports.

use serde_json::Value;

use crate::dialect::reading::{offset_of, push_citation, push_source};
use crate::dialect::{Chunk, Extent};
use crate::json::ValueExt;

#[derive(Default)]
pub struct Grounding {
    /// The name of each grounding chunk so far. A support's indexes count across frames.
    names: Vec<String>,
}

impl Grounding {
    #[inline(never)]
    pub fn read<'a>(&mut self, candidate: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
        let grounding = &candidate["groundingMetadata"];
        let mut names = Vec::new();
        for found in grounding["groundingChunks"].items() {
            let source = found["web"].or(&found["retrievedContext"]).or(&found["maps"]);
            let title = source["title"].or(&source["fileSearchStore"]);
            names.push(push_source(&source["uri"], title, &Value::Null, chunks).to_owned());
        }
        // A frame has either the new chunks, or all of them again.
        if names.starts_with(&self.names) {
            self.names.clear();
        }
        for name in names {
            self.names.push(name);
        }
        for support in grounding["groundingSupports"].items() {
            for index in support["groundingChunkIndices"].items() {
                if let Some(name) = self.names.get(offset_of(index)) {
                    push_citation(name, None, extent_of(&support["segment"], candidate), chunks);
                }
            }
        }

        let cited = &candidate["citationMetadata"];
        for source in cited["citationSources"].or(&cited["citations"]).items() {
            let name = push_source(&source["uri"], &source["title"], &Value::Null, chunks);
            push_citation(name, None, extent_of(source, candidate), chunks);
        }
        for page in candidate["urlContextMetadata"]["urlMetadata"].items() {
            if page["urlRetrievalStatus"].text().ends_with("SUCCESS") {
                push_source(&page["retrievedUrl"], &Value::Null, &Value::Null, chunks);
            }
        }
    }
}

/// Offsets are bytes: of one part in a whole reply, and of all the text so far in a stream.
fn extent_of(segment: &Value, candidate: &Value) -> Extent {
    let parts = candidate["content"]["parts"].items();
    let index = offset_of(&segment["partIndex"]);
    let earlier = parts.get(..index).filter(|_| index < parts.len()).unwrap_or_default();
    let answers = earlier.iter().filter(|part| part["thought"] != true);
    let before: usize = answers.map(|part| part["text"].text().len()).sum();
    let start = before + offset_of(&segment["startIndex"]);
    match segment["text"].filled() {
        Some(quote) => Extent::Quote(start, quote.to_owned()),
        None => Extent::Bytes(start, before + offset_of(&segment["endIndex"])),
    }
}
