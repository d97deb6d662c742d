import { matches, type Snapshot } from "../shim/snapshot.js";

/** In bytes of claims. */
const MAX_SIZE = 2 ** 23;
/** About what an entry takes besides its claim. */
const ENTRY_SIZE = 256;

/**
 * The claims that a process has found to be signed. A client posts its whole history with each turn,
 * and comparing a claim takes a fraction of the time that verifying it does.
 */
export class VerifiedClaims {
  /** By user and signature, the least recently used first. */
  readonly #entries = new Map<string, { snapshot: Snapshot; size: number }>();
  #size = 0;

  has(key: string, claim: unknown): boolean {
    const entry = this.#entries.get(key);
    if (!entry || !matches(claim, entry.snapshot)) return false;
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    return true;
  }

  /** A claim is worth a snapshot only once its signature has come a second time. */
  hasSeen(key: string): boolean {
    return this.#entries.has(key);
  }

  /** `snapshot`, if there is one, is of the claim as it was when its bytes were taken. */
  add(key: string, snapshot: Snapshot, bytes: number): void {
    const size = (snapshot ? bytes : 0) + ENTRY_SIZE;
    if (size > MAX_SIZE) return;
    this.#delete(key);
    this.#entries.set(key, { snapshot, size });
    this.#size += size;
    if (this.#size <= MAX_SIZE) return;
    // Each walk starts over the places of deleted entries, so it makes room for many.
    for (const oldest of this.#entries.keys()) {
      if (this.#size <= MAX_SIZE * 0.9) break;
      this.#delete(oldest);
    }
  }

  #delete(key: string): void {
    this.#size -= this.#entries.get(key)?.size ?? 0;
    this.#entries.delete(key);
  }
}
