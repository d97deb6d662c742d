//! What each call has written to its terminal. It is kept in `state.shell`, and in the call's part
//! so that it is stored with the message.

use std::collections::VecDeque;

use serde_json::Value;

use super::open_message::OpenMessage;
use super::patch::Address;
use crate::event::ShellStream;
use crate::json::ValueExt;
use crate::limits::MAX_SHELL_BYTES;
use crate::message::Id;
use crate::stored::StoredMessage;

/// Small chunks let the oldest output be dropped without touching the rest.
const CHUNK_BYTES: usize = 4_096;
const MAX_CHUNKS: usize = 1_000;

#[derive(Default)]
pub struct Shells(Vec<Shell>);

struct Shell {
    id: Id,
    /// Whether it is from `stderr`, and the length, of each chunk on show.
    chunks: VecDeque<(bool, usize)>,
    bytes: usize,
}

impl Shells {
    pub fn resuming(message: &StoredMessage) -> Self {
        let shells = message.parts.iter().filter_map(|part| {
            let notes = part.notes();
            let chunks = notes["shell"]["chunks"].as_array()?.iter();
            let chunks = chunks.map(|it| (it["stream"] == "stderr", it["text"].text().len()));
            let bytes = chunks.clone().map(|chunk| chunk.1).sum();
            let id = part.tool_call_id.as_deref()?.into();
            Some(Shell { id, chunks: Vec::from_iter(chunks).into(), bytes })
        });
        Self(shells.collect())
    }

    /// Keeps the end of the output, and sets `truncated` once the start is gone.
    #[inline(never)]
    pub fn write(&mut self, id: &Id, stream: ShellStream, text: &str, message: &mut OpenMessage) {
        let (shell, places) = self.open(id, message);
        let patches = &mut message.patches;
        let chunk = |place: &Address, index: usize| place.key("chunks").index(index);
        let is_error = stream == ShellStream::Stderr;

        let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_SHELL_BYTES));
        let mut is_cut = start > 0;
        let mut rest = &text[start..];
        shell.bytes += rest.len();
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
            let count = shell.chunks.len();
            match shell.chunks.back_mut() {
                Some((last, length))
                    if *last == is_error && *length + piece.len() <= CHUNK_BYTES =>
                {
                    *length += piece.len();
                    places
                        .iter()
                        .for_each(|at| patches.append(chunk(at, count - 1).key("text"), piece));
                }
                _ => {
                    shell.chunks.push_back((is_error, piece.len()));
                    let name = if is_error { "stderr" } else { "stdout" };
                    let new = object! { "stream": name, "text": piece };
                    places.iter().for_each(|at| patches.set(chunk(at, count), &new));
                }
            }
        }
        while shell.bytes > MAX_SHELL_BYTES || shell.chunks.len() > MAX_CHUNKS {
            shell.bytes -= shell.chunks.pop_front().map_or(shell.bytes, |chunk| chunk.1);
            places.iter().for_each(|at| patches.remove(chunk(at, 0)));
            is_cut = true;
        }
        if is_cut {
            places.iter().for_each(|at| patches.set(at.key("truncated"), &true));
        }
    }

    #[cfg(feature = "remote")]
    pub fn exit(&mut self, id: &Id, code: &Value, message: &mut OpenMessage) {
        for place in self.open(id, message).1.iter().filter(|_| code.is_number()) {
            message.patches.set(place.key("exitCode"), code);
        }
    }

    /// Shows the call's terminal, unless it has one. Returns it, and the places where it is kept.
    fn open(&mut self, id: &Id, message: &mut OpenMessage) -> (&mut Shell, Vec<Address>) {
        let mut places = vec![Address::state("shell").key(id)];
        places.extend(message.call_note(id, "shell"));
        let index = self.0.iter().rposition(|shell| shell.id == *id).unwrap_or_else(|| {
            let empty = object! { "chunks": Value::Array(Vec::new()) };
            places.iter().for_each(|place| message.patches.set(place.clone(), &empty));
            self.0.push(Shell { id: id.clone(), chunks: VecDeque::new(), bytes: 0 });
            self.0.len() - 1
        });
        (&mut self.0[index], places)
    }
}
