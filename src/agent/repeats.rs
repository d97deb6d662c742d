//! Notices a model that makes the same calls, and gets the same results, step after step.
//!
//! A step is progress if any of its calls is new, or has another result than the last time. Progress
//! starts every count again, so running the same failing test between different edits is no repeat.
//!
//! Beginning a task counts as one fixed result, since what the model is told names a new id each time.

use std::mem;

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

/// What a call has come to, as far as repeats go.
#[derive(Clone)]
pub enum Outcome {
    /// What the model reads.
    Result(Json),
    /// It has begun a task, or was refused one more.
    Task,
}

#[derive(Default)]
pub struct Repeats {
    /// A call has begun a task, so the wasm part `tasks` is there.
    pub has_tasks: bool,
    /// The calls of the open step. One with no result is waiting, or polls.
    step: Vec<(Id, Json, Option<Outcome>)>,
    /// The least recently made first.
    known: Vec<KnownCall>,
    /// How often the least repeated call of the last step has had its result.
    count: u32,
}

struct KnownCall {
    name: Id,
    /// Parsed, so that the order of its keys and its spacing do not count.
    input: Value,
    result: Outcome,
    /// Of the last of its tasks to end.
    task_result: Option<Json>,
    count: u32,
}

impl PartialEq for Outcome {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Result(one), Self::Result(other)) => one.text() == other.text(),
            (Self::Task, Self::Task) => true,
            _ => false,
        }
    }
}

impl Repeats {
    pub fn note(&mut self, name: &Id, input: &Json, result: Option<Outcome>) {
        self.has_tasks |= matches!(result, Some(Outcome::Task));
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

    /// A task goes on after the run is stopped, so a repeat is refused as soon as the model is warned.
    /// Gives what to tell the model.
    #[inline(never)]
    pub fn refuse_task(&self, name: &Id, input: &Json) -> Option<String> {
        let known = &self.known[self.position(name, &input.to_value())?];
        (known.result == Outcome::Task && known.count >= WARNED_AT).then(|| {
            format!(
                "The tool was not run: this same call has begun {WARNED_AT} tasks already. Wait for \
                 their results, or end your turn."
            )
        })
    }

    /// A task whose result differs from that of its twin is progress, like any call's.
    #[inline(never)]
    pub fn task_ended(&mut self, name: &Id, input: &Json, result: Json) {
        let Some(at) = self.position(name, &input.to_value()) else { return };
        let earlier = self.known[at].task_result.replace(result.clone());
        if earlier.is_some_and(|earlier| earlier.text() != result.text()) {
            self.count = 1;
            self.start_counts_again();
        }
    }

    /// Counts a task that an earlier turn began.
    pub fn recall_task(&mut self, name: &Id, input: &Json) {
        self.note(name, input, Some(Outcome::Task));
        self.count_step();
    }

    pub fn extend_prompt(&self, prompt: &mut Prompt<'_>) {
        if self.count >= WARNED_AT {
            Self::warn(prompt);
        }
    }

    #[inline(never)]
    fn warn(prompt: &mut Prompt<'_>) {
        prompt.add_unstored(prompt.entries.len(), WARNING.to_owned());
    }

    #[inline(never)]
    fn count_step(&mut self) -> u32 {
        let mut made: Vec<KnownCall> = Vec::new();
        let mut least = u32::MAX;
        for (name, input, result) in mem::take(&mut self.step) {
            let Some(result) = result else {
                least = 1;
                continue;
            };
            let input = input.to_value();
            let is_twin = |it: &KnownCall| it.name == name && it.input == input;
            if made.iter().any(|twin| is_twin(twin) && twin.result == result) {
                continue;
            }
            let earlier = self.position(&name, &input).map(|at| self.known.remove(at));
            let repeated = earlier.filter(|earlier| earlier.result == result);
            let (count, task_result) =
                repeated.map_or((1, None), |earlier| (earlier.count + 1, earlier.task_result));
            least = least.min(count);
            made.push(KnownCall { name, input, result, task_result, count });
        }
        self.known.append(&mut made);
        self.known.drain(..self.known.len().saturating_sub(REMEMBERED_CALLS));
        if least == 1 {
            self.start_counts_again();
        }
        least
    }

    #[inline(never)]
    fn position(&self, name: &Id, input: &Value) -> Option<usize> {
        self.known.iter().position(|known| known.name == *name && known.input == *input)
    }

    fn start_counts_again(&mut self) {
        self.known.iter_mut().for_each(|known| known.count = 1);
    }
}
