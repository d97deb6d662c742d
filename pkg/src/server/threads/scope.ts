// Hosts tie work to a request. Next.js gives `headers()` and `after()` only to code that a request
// led to, and Cloudflare Workers end a request's timers and I/O with it. Both follow a promise's
// callback to where it was attached, which is how work gets back into a request's scope.

/** A scope that has not taken its task by then has ended. */
const PICK_UP_MS = 100;

/** Remembers the scope in which it was made. */
export class Scope {
  readonly #tasks = new Set<() => void>();
  #wake!: () => void;

  constructor() {
    this.#listen();
  }

  /** Runs the task in that scope or, if the host has ended that, in the caller's. */
  run<Value>(task: () => Value | Promise<Value>): Promise<Value> {
    return new Promise((resolve) => {
      const begin = (): void => {
        if (this.#tasks.delete(begin)) resolve(Promise.resolve().then(task));
      };
      setTimeout(begin, PICK_UP_MS);
      this.#tasks.add(begin);
      this.#wake();
    });
  }

  #listen(): void {
    void new Promise<void>((resolve) => (this.#wake = resolve)).then(() => {
      this.#listen();
      for (const begin of this.#tasks) begin();
    });
  }
}
