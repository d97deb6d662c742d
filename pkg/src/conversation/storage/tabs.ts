import { check } from "../../shim/error.js";
import type { Note, Release, SharedTabs, Tabs } from "./types.js";

/** How long a tab has to say that it is still running a thread, where there are no locks. */
const PING_MS = 3000;
const BETWEEN_PINGS_MS = 500;

/**
 * For a storage's `tabs`. Tabs that give the same name take turns to write, and follow each other.
 *
 * @example
 * const shared: ChatStorage = { ...storage, tabs: shareTabs("server") };
 */
export function shareTabs(name: string): SharedTabs {
  check(name && typeof name === "string", "name", "some text");
  return { name, join: (chatId, hear) => new BrowserTabs(name, chatId, hear) };
}

/** Web Locks and a `BroadcastChannel`. Either may be missing. */
class BrowserTabs implements Tabs {
  readonly #scope: string;
  readonly #channel: BroadcastChannel | undefined;
  readonly #held = new Set<string>();
  #locks: LockManager | undefined;
  #isClosed = false;

  constructor(storageName: string, chatId: string, hear: (note: Note) => void) {
    this.#scope = `millrace:${JSON.stringify([storageName, chatId])}`;
    this.#locks = globalThis.navigator?.locks;
    if (typeof BroadcastChannel !== "function") return;
    this.#channel = new BroadcastChannel(this.#scope);
    // In Node, an open channel would keep the process alive.
    (this.#channel as { unref?(): void }).unref?.();
    this.#channel.onmessage = ({ data }: MessageEvent<Note | undefined>) => {
      if (data?.type !== "ping") return data && hear(data);
      if (this.#held.has(data.threadId)) this.post({ ...data, type: "alive" });
    };
  }

  get hasLocks(): boolean {
    return !!this.#locks;
  }

  async lock(threadId: string, options: LockOptions): Promise<Release | undefined> {
    const release = await this.#request(threadId, options);
    if (!release) return undefined;
    this.#held.add(threadId);
    return () => {
      this.#held.delete(threadId);
      return release();
    };
  }

  async isRunning(threadId: string): Promise<boolean> {
    if (!this.#locks) return this.#ping(threadId);
    const release = await this.#request(threadId, { mode: "shared", ifAvailable: true });
    await release?.();
    return !release;
  }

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

  post(note: Note): void {
    if (!this.#isClosed) this.#channel?.postMessage(note);
  }

  #request(threadId: string, options: LockOptions): Promise<Release | undefined> {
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
