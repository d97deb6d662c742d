//! Decides which call each `tool_calls` fragment belongs to.
//!
//! By the book, `index` does that. In practice it can be missing or reused, ids can be blank or
//! change with every fragment, and the name can come late, in pieces, or again and again.

use serde_json::Value;

use crate::dialect::reading::{arguments, has_room};
use crate::dialect::{Chunk, Slot, ToolSpec};
use crate::json::{self, Nesting, ValueExt};

#[derive(Default)]
pub struct Calls {
    calls: Vec<PartialCall>,
    /// The names of the request's tools, which tell a whole name from a piece of one.
    tools: Vec<String>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    /// Until then, more of the name may come.
    is_announced: bool,
    has_arguments: bool,
    /// Some arguments came without a name. Such fragments may bypass the decoder.
    has_bare_fragments: bool,
    /// The last fragment repeated the name, with no arguments.
    follows_header: bool,
    /// The arguments that came before the name or along with it.
    known: String,
    nesting: Nesting,
    extra_content: Value,
}

struct Fragment<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
}

impl Calls {
    pub fn new(tools: &[ToolSpec]) -> Self {
        Self { calls: Vec::new(), tools: tools.iter().map(|tool| tool.name.clone()).collect() }
    }

    /// `is_whole` says that the fragment is a call of its own.
    pub fn read<'a>(&mut self, wire: &'a Value, is_whole: bool, chunks: &mut Vec<Chunk<'a>>) {
        let function = wire["function"].or(wire);
        let text = arguments(&function["arguments"]);
        let fragment = Fragment {
            index: wire["index"].as_u64(),
            id: wire["id"].text(),
            name: function["name"].text(),
            arguments: &text,
        };
        let place = self.owner(&fragment).filter(|_| !is_whole).unwrap_or(self.calls.len());
        if place == self.calls.len() && has_room(place, chunks) {
            self.calls.push(PartialCall { index: fragment.index, ..PartialCall::default() });
        }
        let Some(call) = self.calls.get_mut(place) else { return };
        let slot = Slot::call(place as u32);
        if call.id.is_empty() {
            call.id = fragment.id.to_owned();
        }
        if wire["extra_content"].is_object() {
            call.extra_content = wire["extra_content"].clone();
        }

        if !call.is_announced {
            call.remember(&text);
            if let Some(name) = longer_name(&self.tools, &call.name, fragment.name) {
                call.name = name;
            }
            let is_declared = self.tools.contains(&call.name);
            let may_grow =
                self.tools.iter().any(|it| *it != call.name && it.starts_with(&call.name));
            let is_named = match (is_declared, may_grow) {
                (true, false) => true,
                (false, true) => is_whole,
                _ => is_whole || call.has_arguments,
            };
            if is_named && !call.name.is_empty() {
                self.announce_through(place, chunks);
            }
            return;
        } else if fragment.name.is_empty() {
            if call.follows_header && fragment.opens_object() {
                call.repeat(slot, chunks);
            }
            call.follows_header &= text.is_empty();
            call.has_bare_fragments |= !text.is_empty();
            call.has_arguments |= !text.is_empty();
            chunks.push(Chunk::Delta(slot, text));
        } else if call.is_copied_by(&fragment) {
            // An empty object closes the call, and does not take its arguments back.
            if text.trim_ascii() != "{}" {
                chunks.push(Chunk::Whole(slot, text));
            }
        } else {
            if fragment.opens_object() {
                call.repeat(slot, chunks);
            }
            call.follows_header = text.is_empty();
            call.remember(&text);
            // The second chunk keeps frames like this one from bypassing the decoder.
            chunks.extend([Chunk::Delta(slot, text), Chunk::Delta(slot, "".into())]);
        }
        call.hand_over_extra(slot, chunks);
    }

    /// A call whose name never came is still shown, and the model is told that it failed.
    pub fn finish(&mut self, chunks: &mut Vec<Chunk<'_>>) {
        for call in &mut self.calls {
            if call.name.is_empty() && (call.has_arguments || !call.id.is_empty()) {
                "unnamed_tool".clone_into(&mut call.name);
            }
        }
        self.announce_through(usize::MAX, chunks);
    }

    /// Earlier calls that have a name go first, to keep their order.
    fn announce_through(&mut self, last: usize, chunks: &mut Vec<Chunk<'_>>) {
        for (place, call) in self.calls.iter_mut().enumerate() {
            let is_piece = || {
                !self.tools.contains(&call.name)
                    && self.tools.iter().any(|it| it.starts_with(&call.name))
            };
            let is_due = place == last || (place < last && (last == usize::MAX || !is_piece()));
            if !call.is_announced && !call.name.is_empty() && is_due {
                call.announce(Slot::call(place as u32), chunks);
            }
        }
    }

    /// The call that this fragment continues, if any.
    fn owner(&self, fragment: &Fragment<'_>) -> Option<usize> {
        let has_id = |call: &PartialCall| !fragment.id.is_empty() && call.id == fragment.id;
        let has_index =
            |call: &PartialCall| fragment.index.is_none() || call.index == fragment.index;
        let latest = |test: &dyn Fn(&PartialCall) -> bool| self.calls.iter().rposition(test);
        let place = latest(&|call| has_id(call) && has_index(call)).or_else(|| latest(&has_index));
        let Some(place) = place else {
            // Under a new index, only the middle of some arguments is not a new call.
            if !fragment.name.is_empty() {
                return None;
            }
            let last = self.calls.last()?;
            let continues = !fragment.arguments.is_empty()
                && (!fragment.opens_object() || !last.has_arguments && fragment.id.is_empty());
            return latest(&has_id).or(continues.then(|| self.calls.len() - 1));
        };
        let call = self.calls.get(place)?;
        let is_other_id = !fragment.id.is_empty() && !call.id.is_empty() && !has_id(call);
        let continues = if fragment.name.is_empty() || call.name.is_empty() {
            true
        } else if fragment.name != call.name {
            !call.is_announced
                && !is_other_id
                && longer_name(&self.tools, &call.name, fragment.name).is_some()
        } else {
            let is_middle = !fragment.arguments.is_empty() && !fragment.opens_object();
            !is_other_id || is_middle || fragment.index.is_some() && call.is_unfinished()
        };
        continues.then_some(place)
    }
}

impl PartialCall {
    fn announce(&mut self, slot: Slot, chunks: &mut Vec<Chunk<'_>>) {
        self.is_announced = true;
        let id = self.id.clone().into();
        let name = self.name.clone().into();
        chunks.push(Chunk::Call { index: slot.index, id, name, by_provider: false });
        chunks.push(Chunk::Delta(slot, self.known.clone().into()));
        self.hand_over_extra(slot, chunks);
    }

    fn hand_over_extra(&mut self, slot: Slot, chunks: &mut Vec<Chunk<'_>>) {
        if !self.extra_content.is_null() {
            chunks.push(Chunk::Memo(slot, "extra_content", self.extra_content.take()));
        }
    }

    /// A new object under the same header is another call, if the last object is whole.
    fn repeat(&mut self, slot: Slot, chunks: &mut Vec<Chunk<'_>>) {
        if self.has_arguments && !self.is_unfinished() {
            chunks.push(Chunk::CallAgain { index: slot.index });
            (self.known, self.nesting) = Default::default();
        }
    }

    fn remember(&mut self, arguments: &str) {
        self.has_arguments |= !arguments.is_empty();
        self.known.push_str(arguments);
        // Too much nesting is reported where the arguments are assembled.
        if self.nesting.feed(arguments).is_err() {
            self.nesting = Nesting::default();
        }
    }

    fn is_unfinished(&self) -> bool {
        self.has_arguments && !self.has_bare_fragments && !self.nesting.is_closed()
    }

    /// Some servers send a call once more in full. It must not run twice.
    fn is_copied_by(&self, fragment: &Fragment<'_>) -> bool {
        let mut nesting = Nesting::default();
        let is_whole = fragment.opens_object()
            && nesting.feed(fragment.arguments).is_ok()
            && nesting.is_closed();
        is_whole
            && !fragment.id.is_empty()
            && fragment.id == self.id
            && !self.is_unfinished()
            && (self.has_bare_fragments
                || self.known == "{}"
                || (self.has_arguments && fragment.arguments.trim_ascii() == "{}")
                || json::parse(&self.known) == json::parse(fragment.arguments))
    }
}

impl Fragment<'_> {
    fn opens_object(&self) -> bool {
        self.arguments.trim_start().starts_with('{')
    }
}

/// The name with one more piece of it. `None` if the piece repeats it, or names another call.
fn longer_name(tools: &[String], name: &str, piece: &str) -> Option<String> {
    let joined = [name, piece].concat();
    let is_declared = |name: &str| tools.iter().any(|tool| tool == name);
    if tools.iter().any(|tool| tool.starts_with(&joined)) {
        Some(joined)
    } else if piece.starts_with(name) {
        // Some servers send all of the name so far each time.
        (piece != name).then(|| piece.to_owned())
    } else {
        (!is_declared(name) && !is_declared(piece)).then_some(joined)
    }
}
