//! The sources of a reply, and the spans of its text that they support.
//!
//! Providers count in bytes, in code points or by the block. Every span leaves here in one form:
//! UTF-16 offsets into the text of the step.

use std::mem;

use serde_json::{Map, Value};

use super::{PartKind, StepReply};
use crate::agent::ids::Ids;
use crate::dialect::{Citation, Extent, Slot};
use crate::event::Event;
use crate::json::ValueExt;
use crate::limits::MAX_CITATIONS;
use crate::message::TextKind;
use crate::seen::Seen;

#[derive(Default)]
pub(super) struct Sources {
    /// The id of each source's part, by the source's name.
    ids: Map<String, Value>,
    /// A citation may come before its text, so it waits until that is whole.
    waiting: Vec<Citation>,
    count: usize,
    told: Seen,
}

impl Sources {
    pub fn cite(&mut self, citation: Citation) {
        if self.count < MAX_CITATIONS {
            self.count += 1;
            self.waiting.push(citation);
        }
    }
}

impl StepReply {
    pub(super) fn source(
        &mut self,
        url: Option<&str>,
        title: Option<&str>,
        filename: Option<&str>,
        ids: &mut Ids,
    ) {
        let name = url.or(filename).or(title).unwrap_or_default();
        if self.sources.ids.contains_key(name) {
            return;
        }
        let part_id = self.add_other(ids);
        self.sources.ids.insert(name.to_owned(), (*part_id).into());
        let is_pdf = filename.is_some_and(|name| name.ends_with(".pdf"));
        let media_type = is_pdf.then(|| "application/pdf".to_owned());
        let [url, title, filename] = [url, title, filename].map(|text| text.map(str::to_owned));
        self.events.push(Event::Source { part_id, url, title, filename, media_type });
    }

    /// Gives the spans of the text in `slot` or, without one, those of the whole reply.
    #[inline(never)]
    pub(super) fn place_citations(&mut self, slot: Option<Slot>) {
        let is_due = |citation: &Citation| citation.within == slot;
        if !self.sources.waiting.iter().any(is_due) {
            return;
        }
        let (before, text) = self.cited_text(slot);
        // The provider's offsets count the thinking, which has been taken out of the text.
        let is_shifted = self.think_tags.as_ref().is_some_and(|tags| !tags.awaits_leading_tag())
            && !self.text_of(TextKind::Reasoning).is_empty();
        for citation in mem::take(&mut self.sources.waiting) {
            if !is_due(&citation) {
                self.sources.waiting.push(citation);
            } else if let Some(id) = self.sources.ids.get(&citation.source)
                && let Some((start, end)) = span_in(&text, &citation.extent)
                && !(is_shifted && matches!(citation.extent, Extent::CodePoints(..)))
            {
                let part_id = id.text();
                let start = before + start;
                let end = before + end;
                if self.sources.told.add(&format!("{part_id} {start} {end}")) {
                    self.events.push(Event::Citation { part_id: part_id.into(), start, end });
                }
            }
        }
    }

    /// The length of the text that comes before it, and the text itself.
    fn cited_text(&self, slot: Option<Slot>) -> (u32, String) {
        let Some(slot) = slot else { return (0, self.text_of(TextKind::Text)) };
        // Nova puts citations in a block of their own, after the text that they support.
        let last = self.find(slot).unwrap_or(usize::MAX);
        let mut before = 0;
        let mut text = "";
        for (index, part) in self.parts.iter().enumerate() {
            if index <= last && matches!(part.kind, PartKind::Text) {
                before += offset(text, usize::MAX, false);
                text = &part.text;
            }
        }
        (before, text.to_owned())
    }
}

/// `None` if the extent names nothing in the text.
fn span_in(text: &str, extent: &Extent) -> Option<(u32, u32)> {
    let (start, end, counts_bytes) = match *extent {
        Extent::All => (0, usize::MAX, false),
        Extent::CodePoints(start, end) => (start, end, false),
        Extent::Bytes(start, end) => (start, end, true),
        Extent::Quote(near, ref quote) => {
            let after = text.get(near..).and_then(|rest| rest.find(quote.as_str()));
            let start = after.map(|at| near + at).or_else(|| text.find(quote.as_str()))?;
            (start, start + quote.len(), true)
        }
    };
    let span = (offset(text, start, counts_bytes), offset(text, end, counts_bytes));
    // A file is cited at a point. Gateways give 0 to 0 for a source that has no place.
    (span.0 < span.1 || start == end && span.1 > 0).then_some(span)
}

/// The UTF-16 length of the first `count` bytes or code points, never ending inside a character.
#[inline(never)]
fn offset(text: &str, mut count: usize, counts_bytes: bool) -> u32 {
    let mut units = 0;
    for character in text.chars() {
        if count == 0 {
            break;
        }
        count = count.saturating_sub(if counts_bytes { character.len_utf8() } else { 1 });
        units += character.len_utf16() as u32;
    }
    units
}
