//! Notices a model that makes the same calls, and gets the same results, step after step.
//!
//! A step is progress if any of its calls is new, or has another result than the last time. Progress
//! starts every count again, so running the same failing test between different edits is no repeat.

use serde_json::Value;

use crate::dialect::Prompt;
use crate::json::Json;
use crate::message::Id;

/// How often a call has had the same result when the model is told, and when the run ends.
const WARNED_AT: u32 = 3;
const ENDED_AT: u32 = 6;
/// A longer cycle goes unnoticed.
const REMEMBERED_CALLS: usize = 256;
const WARNING: &str = "You keep making the same tool call and getting the same result. Making it \
    again will not change that. Use the result that you have, try something else, or tell the \
    user what is in the way. If you go on repeating it, you will be stopped.";

#[derive(Default)]
pub struct Repeats {
    /// The calls of the open step. One with no result is waiting, or polls.
    step: Vec<(Id, Json, Option<Json>)>,
    /// The least recently made first.
    known: Vec<KnownCall>,
    /// How often the least repeated call of the last step has had its result.
    count: u32,
}

struct KnownCall {
    name: Id,
    /// Parsed, so that the order of its keys and its spacing do not count.
    input: Value,
    result: Json,
    count: u32,
}

impl Repeats {
    pub fn note(&mut self, name: &Id, input: &Json, result: Option<Json>) {
        self.step.push((name.clone(), input.clone(), result));
    }

    /// Returns whether the run is stuck.
    pub fn end_step(&mut self) -> bool {
        self.count = if self.step.is_empty() { 0 } else { self.count_step() };
        self.count >= ENDED_AT
    }

    /// The model has been told something new.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    pub fn extend_prompt(&self, prompt: &mut Prompt<'_>) {
        if self.count >= WARNED_AT {
            prompt.add_unstored(prompt.entries.len(), WARNING.to_owned());
        }
    }

    #[inline(never)]
    fn count_step(&mut self) -> u32 {
        let mut made: Vec<KnownCall> = Vec::new();
        let mut least = u32::MAX;
        for (name, input, result) in self.step.drain(..) {
            let Some(result) = result else {
                least = 1;
                continue;
            };
            let input = input.to_value();
            let is_same = |known: &KnownCall| known.name == name && known.input == input;
            if made.iter().any(|twin| is_same(twin) && twin.result.text() == result.text()) {
                continue;
            }
            let earlier = self.known.iter().position(is_same).map(|at| self.known.remove(at));
            let repeated = earlier.filter(|earlier| earlier.result.text() == result.text());
            let count = repeated.map_or(1, |earlier| earlier.count + 1);
            least = least.min(count);
            made.push(KnownCall { name, input, result, count });
        }
        self.known.append(&mut made);
        self.known.drain(..self.known.len().saturating_sub(REMEMBERED_CALLS));
        if least == 1 {
            self.known.iter_mut().for_each(|known| known.count = 1);
        }
        least
    }
}
