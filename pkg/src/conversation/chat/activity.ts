/** The work that `settled` waits for, and the loading that actions wait for. */
export class ChatActivity {
  readonly #running = new Set<Promise<unknown>>();
  /** Actions that were called while the chat loaded, oldest first. */
  readonly #postponed: (() => void)[] = [];
  #loads = 0;

  constructor(private readonly onLoading: (isLoading: boolean) => void) {}

  readonly track = <Value>(work: Promise<Value>): Promise<Value> => {
    const tracked = work.finally(() => this.#running.delete(tracked));
    this.#running.add(tracked);
    return tracked;
  };

  readonly load = <Value>(work: Promise<Value>): Promise<Value> => {
    this.#loads++;
    const loaded = this.track(
      work.finally(() => {
        this.#loads--;
        this.onLoading(this.#loads > 0);
        // One of these may begin another load, for which the rest then wait.
        while (this.#loads === 0 && this.#postponed.length > 0) this.#postponed.shift()?.();
      }),
    );
    this.onLoading(true);
    return loaded;
  };

  /** Acts at once, unless something is loading. */
  whenLoaded<Value>(action: () => Value): Value | Promise<Value> {
    if (this.#loads + this.#postponed.length === 0) return action();
    return new Promise((resolve, reject) => {
      this.#postponed.push(() => {
        try {
          resolve(action());
        } catch (error) {
          reject(error as Error);
        }
      });
    });
  }

  async settled(): Promise<void> {
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
  }
}
