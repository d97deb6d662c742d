import type { AgentEvent } from "./types.js";

type Step = IteratorResult<AgentEvent, undefined>;

const END: Step = { done: true, value: undefined };

/** A run's one iterator. Events wait here until they are read, and never hold the run up. */
export class EventQueue implements AsyncIterableIterator<AgentEvent> {
  #events: (AgentEvent | undefined)[] = [];
  #head = 0;
  #readers: ((step: Step | Promise<Step>) => void)[] = [];
  #isClosed = false;
  #isFinished = false;

  constructor(
    /** Rejects if the run failed. */
    private readonly outcome: () => Promise<unknown>,
    private readonly onLeave: () => void,
  ) {}

  readonly push = (event: AgentEvent): void => {
    if (this.#isClosed) return;
    const reader = this.#readers.shift();
    if (reader) reader({ done: false, value: event });
    else this.#events.push(event);
    if (event.type === "run.done") this.#close();
  };

  next(): Promise<Step> {
    const value = this.#events[this.#head];
    if (value) {
      // `shift` would be linear in a long backlog.
      this.#events[this.#head++] = undefined;
      if (this.#head === this.#events.length) this.#events.length = this.#head = 0;
      return Promise.resolve({ done: false, value });
    }
    if (!this.#isClosed) return new Promise((resolve) => this.#readers.push(resolve));
    if (this.#isFinished) return Promise.resolve(END);
    this.#isFinished = true;
    return this.outcome().then(() => END);
  }

  return(): Promise<Step> {
    this.#events = [];
    this.#isFinished = true;
    this.#close();
    this.onLeave();
    return Promise.resolve(END);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #close(): void {
    this.#isClosed = true;
    for (const reader of this.#readers.splice(0)) reader(this.next());
  }
}
