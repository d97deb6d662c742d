import type { ThreadRecord } from "./types.js";

/** Other releases may be open in other tabs, so unknown notes are ignored. */
export type Note =
  { type: "saved"; thread: ThreadRecord } | { type: "stop" | "ping" | "alive"; threadId: string };

/** How long a tab has to say that it is still running a thread, where there are no locks. */
const PING_MS = 3000;
const BETWEEN_PINGS_MS = 500;

/** What the tabs of one chat share: a lock for each thread, and a channel. Either may be missing. */
export class Tabs {
  onNote: (note: Note) => void = () => {};
  readonly #scope: string;
  readonly #channel: BroadcastChannel | undefined;
  readonly #held = new Set<string>();
  #locks: LockManager | undefined;
  #isClosed = false;

  constructor(storageName: string | undefined, chatId: string) {
    this.#scope = `millrace:${JSON.stringify([storageName ?? "", chatId])}`;
    if (storageName === undefined) return;
    this.#locks = globalThis.navigator?.locks;
    if (typeof BroadcastChannel !== "function") return;
    this.#channel = new BroadcastChannel(this.#scope);
    // In Node, an open channel would keep the process alive.
    (this.#channel as { unref?(): void }).unref?.();
    this.#channel.onmessage = ({ data }: MessageEvent<Note | undefined>) => {
      if (data?.type !== "ping") return data && this.onNote(data);
      if (this.#held.has(data.threadId)) this.post({ type: "alive", threadId: data.threadId });
    };
  }

  get hasLocks(): boolean {
    return !!this.#locks;
  }

  get hasPeers(): boolean {
    return !!(this.#locks ?? this.#channel);
  }

  /** The thread that this tab last showed. */
  get lastThreadId(): string | undefined {
    return attempt(() => sessionStorage.getItem(this.#scope)) ?? undefined;
  }

  set lastThreadId(id: string) {
    attempt(() => sessionStorage.setItem(this.#scope, id));
  }

  post(note: Note): void {
    if (!this.#isClosed) this.#channel?.postMessage(note);
  }

  /** Resolves to the lock's release, or to `undefined` if it is taken or the wait was aborted. */
  async lock(threadId: string, options: LockOptions): Promise<(() => Promise<void>) | undefined> {
    const release = await this.#request(threadId, options);
    if (!release) return undefined;
    this.#held.add(threadId);
    return () => {
      this.#held.delete(threadId);
      return release();
    };
  }

  /** Whether no tab is running the thread. */
  async isFree(threadId: string): Promise<boolean> {
    if (!this.#locks) return !(await this.#ping(threadId));
    const release = await this.#request(threadId, { mode: "shared", ifAvailable: true });
    await release?.();
    return !!release;
  }

  /** Resolves when the run has ended or its tab has gone, or on `signal`. */
  async whenFree(threadId: string, signal: AbortSignal): Promise<void> {
    if (this.#locks) return (await this.#request(threadId, { mode: "shared", signal }))?.();
    while (!signal.aborted && (await this.#ping(threadId))) {
      await new Promise((resolve) => setTimeout(resolve, BETWEEN_PINGS_MS));
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#channel?.close();
  }

  #request(threadId: string, options: LockOptions): Promise<(() => Promise<void>) | undefined> {
    return new Promise((resolve) => {
      if (!this.#locks) return resolve(async () => {});
      const released: Promise<void> = this.#locks
        .request(`${this.#scope}:${threadId}`, options, (lock) => {
          if (!lock) return resolve(undefined);
          return new Promise<void>((release) => resolve(() => (release(), released)));
        })
        .then(
          () => {},
          () => {
            if (options.signal?.aborted) return resolve(undefined);
            // A sandboxed frame has the API, and is refused every lock.
            this.#locks = undefined;
            resolve(async () => {});
          },
        );
    });
  }

  #ping(threadId: string): Promise<boolean> {
    const channel = this.#channel;
    return new Promise((resolve) => {
      if (!channel) return resolve(false);
      const finish = (isAlive: boolean): void => {
        clearTimeout(timer);
        channel.removeEventListener("message", listen);
        resolve(isAlive);
      };
      const listen = ({ data }: MessageEvent<Note | undefined>): void => {
        if (data?.type === "alive" && data.threadId === threadId) finish(true);
      };
      const timer = setTimeout(finish, PING_MS, false);
      channel.addEventListener("message", listen);
      this.post({ type: "ping", threadId });
    });
  }
}

/** `sessionStorage` may be missing, blocked or full, and the chat does without it. */
function attempt<Value>(use: () => Value): Value | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}
