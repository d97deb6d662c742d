//! Finds out which files a request was refused for, by asking again without some of them.
//!
//! The files are kept newest first, and a binary search finds how many of them pass. The next one
//! is then sent alone. If it fails alone it is at fault. If it passes, the request as a whole was
//! over a limit, and it gives way with the older files of its kind.
//!
//! A refusal's words only suggest what to try first.

use serde::Serialize;

use super::sent::{Kind, SentFile, images_not_taken, over_stated_limit, pointed_at};
use crate::error::{ErrorCode, Failure};

/// After this many, what is known to pass is sent, and the next turn looks at the rest.
const MAX_TRIALS: u32 = 7;
/// Two refusals that agree this far are the same. An id of the request may follow.
const COMPARED_BYTES: usize = 80;

/// Why a file is not in a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "FileCause"))]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Refused,
    TooLong,
    /// It was refused, and its text goes in its place if it has any.
    AsText,
    /// It gave way to newer files.
    Crowded,
}

pub type LeftOut = Vec<(u64, Cause)>;

pub struct Search {
    /// The refusal that is to be explained.
    refusal: Failure,
    /// The files that have not been ruled out, newest first.
    open: Vec<SentFile>,
    /// Those that have. It counts only once a request has passed without them.
    ruled_out: LeftOut,
    /// The error named these, and then changed without them. That counts whatever follows.
    named: LeftOut,
    /// Each file that failed alone: its kind, and the error.
    refused: Vec<(Kind, Failure)>,
    /// What the words suggest and has yet to be tried, last first.
    guesses: Vec<Trial>,
    /// How many of the open files are known to pass together.
    passing: usize,
    /// How many are known to fail together, and with what.
    failing: Option<(usize, Failure)>,
    has_passed: bool,
    /// The server itself may have failed, by chance, until it has done so again after a success.
    may_be_chance: bool,
    /// Set once a document's text has itself been refused.
    text_cause: Option<Cause>,
    trials: u32,
    trial: Trial,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Trial {
    /// Without these files.
    Guess(LeftOut),
    /// Without the file that the error names.
    Pointed(u64, Cause),
    /// With this many of the newest open files.
    Newest(usize),
    /// With only the open file at this index.
    Alone(usize),
    /// The first request again.
    Control,
    /// With all the open files.
    Rest,
}

impl Search {
    /// `files` are newest first, and there is at least one.
    pub fn new(files: Vec<SentFile>, refusal: Failure) -> Self {
        let mut search = Self {
            guesses: guesses(&files, &refusal),
            failing: Some((files.len(), refusal.clone())),
            may_be_chance: refusal.retryable,
            refusal,
            open: files,
            ruled_out: Vec::new(),
            named: Vec::new(),
            refused: Vec::new(),
            passing: 0,
            has_passed: false,
            text_cause: None,
            trials: 0,
            trial: Trial::Rest,
        };
        search.choose_trial();
        search
    }

    pub fn refusal(&self) -> &Failure {
        &self.refusal
    }

    /// Whether the reply to this trial is only evidence. Otherwise, if it passes, it is the answer.
    pub fn is_probe(&self) -> bool {
        match self.trial {
            Trial::Newest(_) | Trial::Alone(_) => true,
            Trial::Rest => self.may_be_chance,
            Trial::Guess(_) | Trial::Pointed(..) | Trial::Control => false,
        }
    }

    /// What this trial goes without.
    pub fn left_out(&self) -> LeftOut {
        let mut all = self.named.clone();
        if self.trial != Trial::Control {
            all.extend(&self.ruled_out);
        }
        let open = self.open.iter().enumerate();
        let unless = |is_kept: &dyn Fn(usize) -> bool| -> LeftOut {
            let others = open.clone().filter(|(at, _)| !is_kept(*at));
            others.map(|(_, file)| (file.id, Cause::Crowded)).collect()
        };
        match &self.trial {
            Trial::Guess(files) => all.extend(files),
            Trial::Pointed(id, cause) => all.push((*id, *cause)),
            Trial::Newest(count) => all.extend(unless(&|at| at < *count)),
            Trial::Alone(index) => all.extend(unless(&|at| at == *index)),
            Trial::Control | Trial::Rest => {}
        }
        if let Some(instead) = self.text_cause.or(self.is_probe().then_some(Cause::Refused)) {
            for (_, cause) in all.iter_mut().filter(|(_, cause)| *cause == Cause::AsText) {
                *cause = instead;
            }
        }
        all
    }

    /// The files that are at fault even though no request has passed.
    pub fn named(&self) -> &LeftOut {
        &self.named
    }

    /// A probe was accepted.
    pub fn passed(&mut self) {
        self.has_passed = true;
        match self.trial {
            Trial::Newest(count) => self.passing = count,
            Trial::Alone(index) => self.make_room(index),
            _ => self.passing = self.open.len(),
        }
        self.choose_trial();
    }

    /// The trial, which held `sent`, was refused. Returns whether there is another.
    pub fn failed(&mut self, failure: &Failure, sent: &[SentFile]) -> bool {
        let is_new_error = !is_same(failure, &self.refusal);
        let left_out = self.left_out();
        let stands_in = |file: &SentFile| left_out.contains(&(file.id, Cause::AsText));
        if is_new_error && sent.iter().any(stands_in) && !has_named(sent, failure) {
            self.text_cause = Some(plain_cause(failure));
            return true;
        }
        if !self.is_probe() {
            // It failed without the text too.
            self.text_cause = None;
        }
        match self.trial {
            Trial::Pointed(id, cause) if is_new_error => {
                self.named.push((id, cause));
                self.open.retain(|file| file.id != id);
                self.refusal = failure.clone();
                self.may_be_chance = failure.retryable;
                self.failing = Some((self.open.len(), failure.clone()));
                let open = sent.iter().filter(|file| !stands_in(file)).cloned();
                self.guesses = guesses(&open.collect::<Vec<_>>(), failure);
            }
            Trial::Guess(_) | Trial::Pointed(..) => {}
            Trial::Control => self.may_be_chance = false,
            Trial::Alone(index) => self.refuse(index, failure.clone()),
            Trial::Newest(count) => self.failing = Some((count, failure.clone())),
            Trial::Rest => self.failing = Some((self.open.len(), failure.clone())),
        }
        // It fails with no files, or with those that have just passed.
        if self.failing.as_ref().is_some_and(|(count, _)| *count <= self.passing) {
            return false;
        }
        self.choose_trial();
        true
    }

    fn choose_trial(&mut self) {
        self.trial = self.next_trial();
        self.trials += 1;
    }

    fn next_trial(&mut self) -> Trial {
        if self.trials < MAX_TRIALS
            && let Some(guess) = self.guesses.pop()
        {
            return guess;
        }
        if self.may_be_chance {
            return if self.has_passed { Trial::Control } else { Trial::Newest(0) };
        }
        let Some((failing, failure)) = self.failing.clone() else { return Trial::Rest };
        let suspect = failing - 1;
        let is_found = suspect == self.passing;
        // Most refusals are about something else, which a request with no files shows at once.
        let is_first_found = is_found && self.ruled_out.is_empty();
        if !self.has_passed && self.trials > 0 && !is_first_found {
            return Trial::Newest(0);
        }
        let is_known = |(kind, known): &(Kind, Failure)| {
            *kind == self.open[suspect].kind && is_same(known, &failure) && !is_about_size(known)
        };
        if is_found && (suspect == 0 || self.refused.iter().any(is_known)) {
            self.refuse(suspect, failure);
            return self.after_refusal();
        }
        if self.trials >= MAX_TRIALS {
            self.settle();
            return Trial::Rest;
        }
        if is_found { Trial::Alone(suspect) } else { Trial::Newest(self.split(failing)) }
    }

    /// One bad file is likely to be the only one. After two, and none of their kind that passed, the
    /// model may well take none.
    fn after_refusal(&mut self) -> Trial {
        let [next, _, ..] = &self.open[self.passing..] else { return Trial::Rest };
        if self.refused.len() < 2 || !self.is_kind_suspect(next.kind) {
            return Trial::Rest;
        }
        if self.trials < MAX_TRIALS {
            return Trial::Newest(self.passing + 1);
        }
        self.settle();
        Trial::Rest
    }

    /// How many files to try next: more than are known to pass, and fewer than `failing`.
    fn split(&self, failing: usize) -> usize {
        if self.is_kind_suspect(self.open[self.passing].kind) {
            return self.passing + 1;
        }
        // The fault is likeliest in the new files. Failing that, as many may fit as did before.
        let new = self.open.iter().filter(|file| file.is_new).count();
        let likely = [new, self.open.len() - new];
        let is_news = |count: &usize| (self.passing + 1..failing).contains(count);
        likely.into_iter().find(is_news).unwrap_or(self.passing.midpoint(failing))
    }

    /// Whether files of this kind have failed alone, and none has passed.
    fn is_kind_suspect(&self, kind: Kind) -> bool {
        self.refused.iter().any(|(refused, _)| *refused == kind)
            && self.open[..self.passing].iter().all(|file| file.kind != kind)
    }

    fn refuse(&mut self, index: usize, failure: Failure) {
        let file = self.open.remove(index);
        self.ruled_out.push((file.id, cause_for(&file, &failure)));
        self.refused.push((file.kind, failure));
        self.failing = None;
    }

    /// The file at `index` is fine, but does not fit beside the newer ones.
    fn make_room(&mut self, index: usize) {
        let kind = self.open[index].kind;
        for file in self.open.split_off(index) {
            match file.kind == kind {
                true => self.ruled_out.push((file.id, Cause::Crowded)),
                false => self.open.push(file),
            }
        }
        self.failing = None;
    }

    /// Rules out every file that is not known to pass.
    fn settle(&mut self) {
        for file in self.open.split_off(self.passing) {
            let is_refused = self.is_kind_suspect(file.kind);
            let cause = if is_refused { cause_for(&file, &self.refusal) } else { Cause::Crowded };
            self.ruled_out.push((file.id, cause));
        }
        self.failing = None;
    }
}

/// Last first. A limit comes before the file that is named, which may be only the one too many.
fn guesses(files: &[SentFile], refusal: &Failure) -> Vec<Trial> {
    let message = &refusal.message;
    let images = images_not_taken(files, message);
    let pointed = pointed_at(files, message).filter(|_| images.is_empty());
    let pointed = pointed.map(|file| Trial::Pointed(file.id, cause_for(file, refusal)));
    let mut trials: Vec<_> = pointed.into_iter().collect();
    let over_limit = if refusal.retryable { Vec::new() } else { over_stated_limit(files, message) };
    for (files, cause) in [(over_limit, Cause::Crowded), (images, Cause::Refused)] {
        if !files.is_empty() {
            trials.push(Trial::Guess(files.iter().map(|file| (file.id, cause)).collect()));
        }
    }
    trials
}

fn has_named(files: &[SentFile], failure: &Failure) -> bool {
    pointed_at(files, &failure.message).is_some_and(|file| file.kind != Kind::Text)
}

fn cause_for(file: &SentFile, failure: &Failure) -> Cause {
    if file.kind == Kind::Document { Cause::AsText } else { plain_cause(failure) }
}

fn plain_cause(failure: &Failure) -> Cause {
    if is_about_size(failure) { Cause::TooLong } else { Cause::Refused }
}

fn is_about_size(failure: &Failure) -> bool {
    failure.code == ErrorCode::ContextOverflow || failure.status == Some(413)
}

pub fn is_same(one: &Failure, other: &Failure) -> bool {
    one.message.bytes().take(COMPARED_BYTES).eq(other.message.bytes().take(COMPARED_BYTES))
}
