import { check } from "../error.js";
import type { Catalog } from "./catalog.js";
import { follow } from "./follow.js";
import { VERSION } from "./format.js";
import type { Follower, Peers } from "./peers.js";
import type { SharedTabs, ThreadRecord } from "./types.js";

/** Other releases may be open in other tabs, so unknown notes are ignored. */
type Note =
  { type: "saved"; thread: ThreadRecord } | { type: "stop" | "ping" | "alive"; threadId: string };

/** How long a tab has to say that it is still running a thread, where there are no locks. */
const PING_MS = 3000;
const BETWEEN_PINGS_MS = 500;

/** For a storage's `tabs`. Tabs that give the same name take turns to write, and follow each other. */
export function shareTabs(name: string): SharedTabs {
  check(name && typeof name === "string", "name", "some text");
  return { name, join: (chatId) => new Tabs(name, chatId) };
}

/** What the tabs of one chat share: a lock for each thread, and a channel. Either may be missing. */
class Tabs implements Peers {
  shown: Peers["shown"];
  onSaved: Peers["onSaved"];
  readonly #scope: string;
  readonly #channel: BroadcastChannel | undefined;
  readonly #held = new Set<string>();
  #locks: LockManager | undefined;
  #isClosed = false;

  constructor(storageName: string, chatId: string) {
    this.#scope = `millrace:${JSON.stringify([storageName, chatId])}`;
    this.#locks = globalThis.navigator?.locks;
    if (typeof BroadcastChannel !== "function") return;
    this.#channel = new BroadcastChannel(this.#scope);
    // In Node, an open channel would keep the process alive.
    (this.#channel as { unref?(): void }).unref?.();
    this.#channel.onmessage = ({ data }: MessageEvent<Note | undefined>) =>
      data && this.#hear(data);
  }

  get hasLocks(): boolean {
    return !!this.#locks;
  }

  saved(thread: ThreadRecord): void {
    this.#post({ type: "saved", thread });
  }

  seize(threadId: string, signal: AbortSignal): ReturnType<Peers["lock"]> {
    this.#post({ type: "stop", threadId });
    return this.lock(threadId, { signal });
  }

  async shareBlank(catalog: Catalog, id: string): Promise<ThreadRecord | undefined> {
    const release = await this.lock("", {});
    try {
      await catalog.load();
      if (catalog.newest) return catalog.newest;
      const record = { version: VERSION, id, revision: 1 };
      return (await catalog.storage.write(catalog.chatId, record, [], 0)) ? record : undefined;
    } catch {
      // The first save reports a storage that cannot be written.
      return undefined;
    } finally {
      await release?.();
    }
  }

  async lock(threadId: string, options: LockOptions): Promise<(() => Promise<void>) | undefined> {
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

  follow(thread: Follower): void {
    follow(thread, {
      stop: () => this.#post({ type: "stop", threadId: thread.id }),
      whenFree: (signal) => this.#whenFree(thread.id, signal),
    });
  }

  async #whenFree(threadId: string, signal: AbortSignal): Promise<void> {
    if (this.#locks) return (await this.#request(threadId, { mode: "shared", signal }))?.();
    while (!signal.aborted && (await this.#ping(threadId))) {
      await new Promise((resolve) => setTimeout(resolve, BETWEEN_PINGS_MS));
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#channel?.close();
  }

  #post(note: Note): void {
    if (!this.#isClosed) this.#channel?.postMessage(note);
  }

  #hear(note: Note): void {
    if (note.type === "saved") return this.onSaved?.(note.thread);
    const { type, threadId } = note;
    if (type === "ping" && this.#held.has(threadId)) this.#post({ type: "alive", threadId });
    if (!this.shown || threadId !== this.shown.id) return;
    if (type === "stop") this.shown.host.runner.turn?.abort();
    if (type === "alive") this.shown.revive();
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
      this.#post({ type: "ping", threadId });
    });
  }
}
