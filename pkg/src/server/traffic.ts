// A write to a socket costs the same whatever it holds, and more than the core's work on a delta. So
// a process with many replies under way sends each one's deltas in batches, as a store's are.

/** Up to this many streams are sent each event at once. */
export const FEW_STREAMS = 32;
export const MAX_BATCH_MS = 160;
const PERIOD_MS = 1_000;

/**
 * The streams that have sent something lately. A host may end a request without a word, so a stream
 * also stops counting once it has been silent for a while.
 */
let current = new Set<object>();
let previous = new Set<object>();
let periodStart = 0;

/** Notes that `stream` has sent, and gives how long it should gather events before it sends again. */
export function noteSending(stream: object): number {
  const age = Date.now() - periodStart;
  if (age < 0 || age >= PERIOD_MS) {
    previous = age < 2 * PERIOD_MS ? current : new Set();
    current = new Set();
    periodStart += age;
  }
  const count = Math.max(current.add(stream).size, previous.size);
  return count > FEW_STREAMS ? Math.min(count, MAX_BATCH_MS) : 0;
}

export function noteEnded(stream: object): void {
  current.delete(stream);
  previous.delete(stream);
}
