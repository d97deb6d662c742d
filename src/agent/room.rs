//! Cuts tools' results until a request fits the model's context window. Only the request changes.
//!
//! The functions that are never inlined are in the wasm part `compaction`. The shim loads it for an
//! agent that compacts, and for a `Prepare` that says `reads_results`.

use std::borrow::Cow;
use std::fmt::Write;

use super::Effect;
use super::outbox::Outbox;
use crate::dialect::{Entry, Fact, NoticeCode, Prompt, Turn, UserItem};
use crate::limits;

const CUT_NOTICE: &str = "Tool results were cut in the request, so that it fits the model's \
    context window. The messages keep them whole.";
/// No result is cut shorter. It leaves a line beside the mark.
const LEAST_RESULT_BYTES: usize = 160;
/// What results keep once cutting them has not helped, while the cause is looked for elsewhere.
const HARMLESS_BYTES: usize = 16_000;
/// How much of a window that an error states is filled, so that the reply has room too.
const FILLED_PERCENT: u64 = 80;
/// A smaller number in an error is a status or an index, and no count of tokens.
const LEAST_STATED_TOKENS: u64 = 1_000;
const BYTES_PER_TOKEN: u64 = 4;

#[derive(Default)]
pub struct Room {
    /// Of the last request, as the host estimates it.
    pub sent_tokens: u32,
    /// The host must give results as they are, and no stand-ins.
    pub reads_results: bool,
    /// The bytes that all results may take, as the run's overflows have shown.
    learnt: Option<usize>,
    /// What they were allowed in the last request.
    allowed: Option<usize>,
    has_results: bool,
    /// In this step.
    overflows: u32,
    is_exhausted: bool,
}

impl Room {
    pub fn begin_step(&mut self) {
        self.overflows = 0;
        self.is_exhausted = false;
    }

    /// Whether results have only so much room, which takes all of them to share out.
    pub fn is_limited(&self) -> bool {
        self.learnt.is_some()
    }

    /// Whether to build the request that has overflowed again, with shorter results.
    pub fn may_help(&mut self) -> bool {
        let may_help = self.has_results && !self.is_exhausted;
        self.reads_results |= may_help;
        may_help
    }

    /// Allows the results less than they had in the request that overflowed with this `complaint`.
    /// Returns whether they had any length to lose.
    #[inline(never)]
    pub fn shrink(&mut self, prompt: &mut Prompt<'_>, complaint: &str) -> bool {
        let lengths = lengths_in(&mut prompt.entries);
        let sent = total(&lengths, usize::MAX).min(self.allowed.unwrap_or(usize::MAX));
        if sent <= total(&lengths, LEAST_RESULT_BYTES) {
            self.is_exhausted = true;
            self.learnt = self.learnt.map(|_| HARMLESS_BYTES);
            return false;
        }
        let whole = (u64::from(self.sent_tokens) * BYTES_PER_TOKEN).max(sent as u64);
        let stated = stated_sizes(complaint).map(|(window, asked)| {
            let fitting = whole.saturating_mul(window) / asked * FILLED_PERCENT / 100;
            (sent as u64).saturating_sub(whole - fitting) as usize
        });
        // The numbers may mean something else, so each further overflow cuts deeper regardless.
        let most = match (self.overflows, stated) {
            (0, Some(_)) => sent / 4 * 3,
            (0..=2, _) => sent / 2,
            _ => sent / 4,
        };
        self.overflows += 1;
        self.learnt = Some(stated.map_or(most, |stated| stated.min(most)));
        true
    }

    /// `known` is the room that a known window leaves. Returns whether anything was cut.
    pub fn fit(&mut self, prompt: &mut Prompt<'_>, known: Option<usize>) -> bool {
        self.has_results = prompt.facts.count(Fact::CallId) > 0;
        self.allowed = self.learnt.into_iter().chain(known).min();
        self.allowed.is_some_and(|bytes| cut_results(prompt, bytes))
    }
}

#[inline(never)]
pub fn tell_of_cut(out: &mut Outbox) {
    let code = Some(NoticeCode::ResultsCut);
    out.ask_once(CUT_NOTICE, Effect::Notice { text: CUT_NOTICE.to_owned(), code });
}

/// The longest are cut first. The newest step's are what the model asked for, and get at least half.
#[inline(never)]
fn cut_results(prompt: &mut Prompt<'_>, bytes: usize) -> bool {
    let newest = prompt.entries.iter().rposition(|entry| matches!(entry.turn, Turn::Assistant(_)));
    let (old, new) = prompt.entries.split_at_mut(newest.unwrap_or(0));
    let (old_lengths, new_lengths) = (lengths_in(old), lengths_in(new));
    let new_bytes = bytes.saturating_sub(total(&old_lengths, usize::MAX)).max(bytes / 2);
    let new_cap = cap_for(&new_lengths, new_bytes);
    let old_cap = cap_for(&old_lengths, bytes.saturating_sub(total(&new_lengths, new_cap)));

    let mut has_cut = false;
    for (entries, cap) in [(old, old_cap), (new, new_cap)] {
        for_each_result(entries, &mut |text| {
            if text.len() > cap {
                limits::cut(text.to_mut(), cap);
                has_cut = true;
                // Thinking that followed this result is bound to the length that it had then.
                write!(prompt.compaction, " {cap}").ok();
            }
        });
    }
    has_cut
}

/// The length to cut at. It is one of a fixed series, so that it seldom moves from one request to
/// the next, which would spoil the provider's cache.
fn cap_for(lengths: &[usize], bytes: usize) -> usize {
    let mut cap = 1 << 30;
    while cap > LEAST_RESULT_BYTES && total(lengths, cap) > bytes {
        cap -= cap / 8;
    }
    cap.max(LEAST_RESULT_BYTES)
}

fn total(lengths: &[usize], cap: usize) -> usize {
    lengths.iter().map(|length| cap.min(*length)).sum()
}

fn lengths_in(entries: &mut [Entry<'_>]) -> Vec<usize> {
    let mut lengths = Vec::new();
    for_each_result(entries, &mut |text| lengths.push(text.len()));
    lengths
}

fn for_each_result(entries: &mut [Entry<'_>], visit: &mut dyn FnMut(&mut Cow<'_, str>)) {
    for entry in entries {
        let Turn::User(items) = &mut entry.turn else { continue };
        for item in items {
            if let UserItem::Result { text, .. } = item {
                visit(text);
            }
        }
    }
}

/// The window and the size of the request, which are the two largest numbers of most such errors.
/// What follows them in brackets only breaks the size down.
fn stated_sizes(complaint: &str) -> Option<(u64, u64)> {
    let mut window = 0;
    let mut asked = 0;
    for word in complaint.split_ascii_whitespace() {
        if window > 0 && word.starts_with('(') {
            break;
        }
        let digits = word.trim_matches(|mark: char| mark.is_ascii_punctuation()).replace(',', "");
        let number = digits.parse::<u32>().map_or(0, u64::from);
        if number >= LEAST_STATED_TOKENS && number != asked {
            window = window.max(asked.min(number));
            asked = asked.max(number);
        }
    }
    (window > 0).then_some((window, asked))
}
