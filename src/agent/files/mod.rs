//! After a refusal, a file is left out only on evidence: the error names it, or the request passes
//! without it. `search` chooses the requests that gather the evidence, and this makes them.
//!
//! The functions that are never inlined are the entry points of the wasm part `files`. The shim
//! loads it before a request with files, and nothing here is called without one.

mod search;
mod sent;

use std::mem;

pub use search::Cause;
#[cfg(feature = "typescript")]
pub use sent::OfferedFile;

use super::{Effect, Run};
use crate::dialect::{Body, Written};
use crate::error::{ErrorCode, Failure};
use crate::json::Json;
use search::{LeftOut, Search, is_same};
use sent::SentFile;

#[derive(Default)]
pub struct Files {
    /// Those in the last request, newest first.
    sent: Vec<SentFile>,
    search: Option<Box<Search>>,
    /// What the search's current trial goes without, for the host.
    pub without: Option<Json>,
    /// The reply to that trial is only evidence, and is never shown.
    pub is_probe: bool,
}

impl Files {
    #[inline(never)]
    pub fn note_sent(&mut self, body: &Body, offered: &Json, written: Option<&mut Written>) {
        let mut unkept = Vec::new();
        let known = written.map_or(&mut unkept, |written| &mut written.files);
        self.sent = SentFile::all_in(body, &offered.to_value(), known);
    }

    /// For a request with no files, or one that goes to another model.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    /// Whether this failure is the outcome of a trial, as opposed to a mishap on the way to one.
    pub fn is_outcome(&self, failure: &Failure) -> bool {
        let is_like_first = |search: &Search| !failure.retryable || search.refusal().retryable;
        self.search.as_deref().is_some_and(is_like_first) && may_be_about_files(failure)
    }

    pub fn may_explain(&self, failure: &Failure) -> bool {
        !self.sent.is_empty() && !self.is_searching() && may_be_about_files(failure)
    }
}

impl Run {
    /// Begins a search, or goes on with it after its trial was refused.
    #[inline(never)]
    pub(super) fn narrow_down(&mut self, failure: Failure) {
        let Some(mut search) = self.files.search.take() else {
            let search = Search::new(self.files.sent.clone(), failure);
            return self.make_trial(Box::new(search));
        };
        if search.failed(&failure, &self.files.sent) {
            return self.make_trial(search);
        }
        self.files.forget();
        self.leave_out(search.named());
        let mut refusal = search.refusal().clone();
        if !is_same(&refusal, &failure) {
            refusal.message = format!("{} Without the files: {}", refusal.message, failure.message);
        }
        self.give_up(refusal);
    }

    /// The provider has begun to answer the trial.
    #[inline(never)]
    pub(super) fn trial_passed(&mut self) {
        let Some(mut search) = self.files.search.take() else { return };
        self.files.without = None;
        if !mem::take(&mut self.files.is_probe) {
            return self.leave_out(&search.left_out());
        }
        self.out.ask(Effect::Disconnect);
        self.discard_probe();
        search.passed();
        self.make_trial(search);
    }

    fn make_trial(&mut self, search: Box<Search>) {
        self.files.without = Some(Json::of(&search.left_out()));
        self.files.is_probe = search.is_probe();
        self.files.search = Some(search);
        self.prepare(false, false);
    }

    fn leave_out(&mut self, files: &LeftOut) {
        if !files.is_empty() {
            self.out.ask(Effect::LeaveOut { files: Json::of(files) });
        }
    }
}

/// Local servers answer 500 for a file that their model cannot take.
fn may_be_about_files(failure: &Failure) -> bool {
    use ErrorCode::{BadRequest, ContextOverflow, Forbidden, NotFound, ProviderError};
    matches!(failure.code, BadRequest | ContextOverflow | Forbidden | NotFound | ProviderError)
        || failure.status == Some(500)
}
