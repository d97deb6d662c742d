//! `state.shell`: what each call has written to its terminal.

use std::collections::VecDeque;

use super::patch::{Address, Patches};
use crate::event::ShellStream;
use crate::limits::MAX_SHELL_BYTES;
use crate::message::Id;

/// Small chunks let the oldest output be dropped without touching the rest.
const CHUNK_BYTES: usize = 4_096;
const MAX_CHUNKS: usize = 1_000;

#[derive(Default)]
pub struct Shells(Vec<Shell>);

struct Shell {
    id: Id,
    /// The stream and length of each chunk on show.
    chunks: VecDeque<(ShellStream, usize)>,
    bytes: usize,
}

impl Shells {
    /// Shows the call's terminal, unless it has one. Returns its place.
    pub fn open(&mut self, id: &Id, patches: &mut Patches) -> usize {
        self.0.iter().rposition(|shell| shell.id == *id).unwrap_or_else(|| {
            let chunks = Address::state("shell").key(id).key("chunks");
            patches.set(chunks, &serde_json::Value::Array(Vec::new()));
            self.0.push(Shell { id: id.clone(), chunks: VecDeque::new(), bytes: 0 });
            self.0.len() - 1
        })
    }

    /// Keeps the end of the output, and sets `truncated` once the start is gone.
    pub fn write(&mut self, id: &Id, stream: ShellStream, text: &str, patches: &mut Patches) {
        let address = Address::state("shell").key(id);
        let chunks = address.key("chunks");
        let index = self.open(id, patches);
        let shell = &mut self.0[index];

        let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_SHELL_BYTES));
        let (mut is_cut, mut rest) = (start > 0, &text[start..]);
        shell.bytes += rest.len();
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
            let count = shell.chunks.len();
            match shell.chunks.back_mut() {
                Some((last, length)) if *last == stream && *length + piece.len() <= CHUNK_BYTES => {
                    *length += piece.len();
                    patches.append(chunks.index(count - 1).key("text"), piece);
                }
                _ => {
                    let name = if stream == ShellStream::Stderr { "stderr" } else { "stdout" };
                    shell.chunks.push_back((stream, piece.len()));
                    patches.set(chunks.index(count), &object! { "stream": name, "text": piece });
                }
            }
        }
        while shell.bytes > MAX_SHELL_BYTES || shell.chunks.len() > MAX_CHUNKS {
            shell.bytes -= shell.chunks.pop_front().map_or(shell.bytes, |chunk| chunk.1);
            patches.remove(chunks.index(0));
            is_cut = true;
        }
        if is_cut {
            patches.set(address.key("truncated"), &true);
        }
    }
}
