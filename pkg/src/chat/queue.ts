import type { Message } from "../message.js";
import type { Draft } from "../run/input.js";
import type { RequestOptions } from "./types.js";

export interface Queued {
  draft: Draft;
  options?: RequestOptions;
  /** Resolves the `sendMessage` that queued it. Absent if that was in another tab or visit. */
  resolve?(run?: Promise<void>): void;
}

/** Messages that wait for their turn. */
export class Queue {
  /** After a stop or an error, nothing is sent until the user says so. */
  isHeld = false;
  entries: readonly Queued[] = [];

  constructor(private readonly onChange: (messages: Message[]) => void) {}

  add(draft: Draft, options?: RequestOptions): Promise<void> {
    return new Promise((resolve) => this.set([...this.entries, { draft, options, resolve }]));
  }

  /** Removes that message, or the first. */
  take(id?: string): Queued | undefined {
    const entry = this.entries.find(({ draft }) => id === undefined || draft.message.id === id);
    if (entry) this.set(this.entries.filter((other) => other !== entry));
    return entry;
  }

  set(entries: readonly Queued[]): void {
    this.entries = entries;
    this.isHeld &&= entries.length > 0;
    this.onChange(entries.map((entry) => entry.draft.message));
  }

  clear(): void {
    this.abandon();
    if (this.entries.length > 0) this.set([]);
  }

  hold(): void {
    this.isHeld = this.entries.length > 0;
  }

  /** Lets every waiting `sendMessage` return, when its run may never come. */
  abandon(): void {
    this.hold();
    for (const entry of this.entries) entry.resolve?.();
  }
}
