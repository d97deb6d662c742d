import type { Thread } from "../../../shim/run/state.js";
import type { Answer, ThreadUpdate } from "../../../shim/run/thread-protocol.js";
import type { ThreadHost } from "../../thread/backend.js";
import type { Client } from "./client.js";

/** The list of threads, which comes a page at a time. */
export class Catalog {
  #next: string | undefined;
  #loading: Promise<void> | undefined;

  constructor(
    private readonly client: Client,
    private readonly host: Pick<ThreadHost, "display" | "emit">,
  ) {}

  /** Later pages that have been loaded stay. */
  takeFirstPage({ threads = [], next }: Answer): void {
    const oldest = threads.at(-1)?.updatedAt ?? 0;
    const later = next ? this.#threads.filter(({ updatedAt = 0 }) => updatedAt <= oldest) : [];
    const ids = new Set(threads.map(({ id }) => id));
    const isJoined = later.some(({ id }) => ids.has(id));
    if (!isJoined) this.#next = next;
    this.#show([...threads, ...(isJoined ? later : [])]);
  }

  /** A list that cannot be read stays as it is. */
  refresh(): Promise<void> {
    return this.client.ask({ op: "list" }).then(
      (page) => this.takeFirstPage(page),
      () => {},
    );
  }

  loadMore(): Promise<void> {
    const load = async (): Promise<void> => {
      if (!this.#next) return;
      const { threads = [], next } = await this.client.ask({ op: "list", before: this.#next });
      this.#next = next;
      this.#show([...this.#threads, ...threads]);
    };
    return (this.#loading ??= load().finally(() => (this.#loading = undefined)));
  }

  /** Follows the open thread. */
  note({ id, title, updatedAt, revision }: Pick<ThreadUpdate, keyof Thread | "revision">): void {
    if (revision > 0)
      this.#show([{ id, ...(title !== undefined && { title }), updatedAt }, ...this.#threads]);
  }

  rename(id: string, title: string): void {
    this.#show(this.#threads.map((thread) => (thread.id === id ? { ...thread, title } : thread)));
  }

  remove(id: string, elsewhere = false): void {
    this.#show(this.#threads.filter((thread) => thread.id !== id));
    this.host.emit({ type: "thread.deleted", threadId: id, ...(elsewhere && { elsewhere }) });
  }

  get #threads(): Thread[] {
    return this.host.display.read().threads;
  }

  /** Of two entries for one thread, the first counts. What is unchanged keeps its identity. */
  #show(entries: Thread[]): void {
    const before = this.#threads;
    const known = new Map(before.map((thread) => [thread.id, thread]));
    const ids = new Set<string>();
    const threads = entries
      .filter(({ id }) => ids.size < ids.add(id).size)
      .map((thread) => {
        const old = known.get(thread.id);
        return old && old.title === thread.title && old.updatedAt === thread.updatedAt
          ? old
          : thread;
      })
      .sort((a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0));
    const isSame =
      threads.length === before.length && threads.every((one, at) => one === before[at]);
    const hasMoreThreads = this.#next ? true : undefined;
    if (isSame && hasMoreThreads === this.host.display.read().hasMoreThreads) return;
    this.host.display.update({ threads: isSame ? before : threads, hasMoreThreads });
  }
}
