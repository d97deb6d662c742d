import type { Message } from "../message.js";
import type { Draft } from "../run/input.js";
import type { RequestOptions } from "./types.js";

export interface Queued {
  draft: Draft;
  options?: RequestOptions;
  /** Resolves the `sendMessage` that queued it. */
  resolve(run?: Promise<void>): void;
}

/** Messages that wait for their turn. */
export class Queue {
  /** After a stop or an error, nothing is sent until the user says so. */
  isHeld = false;
  #entries: Queued[] = [];

  constructor(private readonly onChange: (messages: Message[]) => void) {}

  add(draft: Draft, options?: RequestOptions): Promise<void> {
    draft.whole?.then(
      (message) => {
        draft.message = message;
        if (this.#entries.some((entry) => entry.draft === draft)) this.#publish();
      },
      // The message's own run reports a file that could not be read.
      () => {},
    );
    return new Promise((resolve) => {
      this.#entries.push({ draft, options, resolve });
      this.#publish();
    });
  }

  /** Removes that message, or the first. */
  take(id?: string): Queued | undefined {
    const entry = this.#entries.find(({ draft }) => id === undefined || draft.message.id === id);
    if (!entry) return undefined;
    this.#entries = this.#entries.filter((other) => other !== entry);
    if (this.#entries.length === 0) this.isHeld = false;
    this.#publish();
    return entry;
  }

  hold(): void {
    this.isHeld = this.#entries.length > 0;
  }

  /** Lets every waiting `sendMessage` return, when its run may never come. */
  abandon(): void {
    for (const entry of this.#entries) entry.resolve();
  }

  #publish(): void {
    this.onChange(this.#entries.map((entry) => entry.draft.message));
  }
}
