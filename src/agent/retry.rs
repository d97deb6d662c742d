//! What to do when a request fails.

use super::io::{RetryConfig, Unwatched};
use crate::error::{ErrorCode, Failure};
use crate::framing::crc32;

/// A server that asks for a longer wait than this, or than `max_delay_ms`, is given up on.
const LONGEST_REQUESTED_WAIT_MS: u32 = 60_000;
/// Each later rest is twice as long, and all of them add up to nine hours.
const FIRST_REST_MS: u32 = 1_000;
const MAX_RESTS: u32 = 15;
/// A provider that asks for more is tried again after a day all the same.
const LONGEST_REQUESTED_REST_MS: u32 = 86_400_000;

pub struct Retries {
    /// As of the last request.
    pub unwatched: Option<Unwatched>,
    /// The wait that the last refusal asked for.
    requested_ms: Option<u32>,
    config: RetryConfig,
    fallback_count: usize,
    /// Which fallback is in use. It stays for the run, so that signatures keep matching.
    pub fallback: Option<usize>,
    used: u32,
    jitter: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Recovery {
    Retry { attempt: u32, delay_ms: u32 },
    Fallback(usize),
}

impl Retries {
    pub fn new(config: RetryConfig, fallback_count: usize, entropy: &str) -> Self {
        let jitter = crc32(entropy.as_bytes());
        let (unwatched, requested_ms) = (None, None);
        Self { unwatched, requested_ms, config, fallback_count, fallback: None, used: 0, jitter }
    }

    pub fn begin_step(&mut self) {
        self.used = 0;
        self.requested_ms = None;
    }

    pub fn recover(
        &mut self,
        failure: &Failure,
        retry_after_ms: Option<u32>,
        has_shown: bool,
    ) -> Option<Recovery> {
        self.requested_ms = retry_after_ms;
        if has_shown && !self.config.mid_stream {
            return None;
        }
        let longest = self.config.max_delay_ms.max(LONGEST_REQUESTED_WAIT_MS);
        if failure.retryable
            && self.used < self.config.max_retries
            && retry_after_ms.is_none_or(|wait| wait <= longest)
        {
            let delay_ms = retry_after_ms.unwrap_or_else(|| self.back_off());
            self.used += 1;
            return Some(Recovery::Retry { attempt: self.used, delay_ms });
        }
        // Another model has its own quota, but would refuse a bad request just the same.
        let next = self.fallback.map_or(0, |current| current + 1);
        let may_help = failure.retryable || failure.code == ErrorCode::QuotaExceeded;
        (may_help && next < self.fallback_count).then(|| {
            self.fallback = Some(next);
            self.used = 0;
            Recovery::Fallback(next)
        })
    }

    /// Notes on the failure that ends a run whether its work waits that out, and for how long.
    pub fn plan_rest(&self, failure: &mut Failure, is_retry_off: bool) {
        // A judge's own run has decided about its failure already.
        if let Some(work) =
            self.unwatched.filter(|_| failure.retryable && failure.rest_ms.is_none())
        {
            failure.rest_ms = Some(self.rest_ms(work, failure).filter(|_| !is_retry_off));
        }
    }

    /// An entry point of the wasm part `extended`.
    #[inline(never)]
    fn rest_ms(
        &self,
        Unwatched { rests, finished_calls }: Unwatched,
        failure: &Failure,
    ) -> Option<u32> {
        let requested_ms = self.requested_ms.or(failure.retry_after_ms).unwrap_or(0);
        // A task with no paid work loses nothing by telling its lead at once. But a rate limit is what
        // several tasks meet when they begin together, and would meet again.
        let is_worth_it = finished_calls != Some(0) || failure.code == ErrorCode::RateLimited;
        let waits = is_worth_it && rests < MAX_RESTS;
        waits.then(|| requested_ms.min(LONGEST_REQUESTED_REST_MS).max(FIRST_REST_MS << rests))
    }

    /// Doubles with each attempt, less up to a quarter so that clients do not return together.
    fn back_off(&mut self) -> u32 {
        self.jitter = crc32(&self.jitter.to_le_bytes());
        let doubled = self.config.initial_delay_ms.saturating_mul(2_u32.saturating_pow(self.used));
        let delay = doubled.min(self.config.max_delay_ms);
        delay - self.jitter % (delay / 4 + 1)
    }
}
