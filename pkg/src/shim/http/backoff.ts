const FIRST_DELAY_MS = 250;

/**
 * Exponential back-off, for the `attempt` that has failed, counted from 0. The jitter keeps clients
 * that lost the same server from all coming back at once.
 */
export function backoffMs(attempt: number, longestMs: number): number {
  const delay = Math.min(FIRST_DELAY_MS * 2 ** attempt, longestMs);
  return delay * (0.75 + Math.random() / 4);
}
