// Advances a fake clock so that real time plays no part, and a seed replays.

import { vi } from "vitest";

const CRYPTO_METHODS = [
  "importKey",
  "deriveKey",
  "sign",
  "verify",
  "encrypt",
  "decrypt",
  "digest",
] as const;

/** Gives `advance(ms)`. Ids come from `below`, and the clock waits for cryptography, which runs on other threads. */
export function steadyClock(below) {
  vi.restoreAllMocks();
  vi.setSystemTime("2027-01-01");
  vi.spyOn(crypto, "getRandomValues").mockImplementation((bytes: Uint8Array) => {
    bytes.set(Array.from(bytes, () => below(256)));
    return bytes;
  });
  let line = Promise.resolve();
  let waiting = 0;
  for (const name of CRYPTO_METHODS) {
    const real = crypto.subtle[name].bind(crypto.subtle);
    vi.spyOn(crypto.subtle, name).mockImplementation((...values) => {
      waiting++;
      const result = line.then(() => real(...values));
      line = result.catch(() => {}).then(() => void waiting--);
      return result;
    });
  }
  return async function advance(ms) {
    let isDue = false;
    setTimeout(() => (isDue = true), ms);
    while (!isDue) {
      await new Promise(setImmediate);
      if (waiting > 0) await line;
      else vi.advanceTimersToNextTimer();
    }
  };
}
