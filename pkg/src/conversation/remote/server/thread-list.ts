import type { StateChannel } from "../../../shim/run/display.js";
import type { Thread } from "../../../shim/run/state.js";
import { uniqueBy } from "../../../shim/unique.js";
import { type CommandResult, listChecksum, messagesIn } from "../../thread/protocol.js";
import { firstWordsOf } from "../../thread/title.js";
import type { Client } from "./client.js";
import type { Outbox } from "./outbox.js";

/** A page whose streams are too brief to hear of changes asks this often. */
const POLL_MS = 5_000;

/** The list of threads, which comes a page at a time. */
export class ThreadList {
  /** As the server has told of them. */
  #threads: Thread[] = [];
  #next: string | undefined;
  #loading: Promise<void> | undefined;
  #askedAt = 0;

  constructor(
    private readonly client: Client,
    private readonly display: StateChannel,
    private readonly outbox: Outbox,
  ) {}

  /** Later pages that have been loaded stay. */
  takeFirstPage({ threads = [], next }: CommandResult): void {
    const oldest = threads.at(-1)?.updatedAt ?? 0;
    const later = next ? this.#threads.filter(({ updatedAt = 0 }) => updatedAt <= oldest) : [];
    const ids = new Set(threads.map(({ id }) => id));
    const isJoined = later.some(({ id }) => ids.has(id));
    if (!isJoined) this.#next = next;
    this.#take([...threads, ...(isJoined ? later : [])]);
  }

  /** A list that cannot be read stays as it is. */
  async refresh(): Promise<void> {
    this.#askedAt = Date.now();
    const { user } = this.client;
    const page = await this.client.ask({ op: "list" }).catch(() => undefined);
    if (page && user === this.client.user) this.takeFirstPage(page);
  }

  /** Whether the server's list, which has this checksum if that is known, may differ from this one. */
  isOutdated(openId: string, checksum: number | undefined): boolean {
    if (checksum === undefined) return Date.now() - this.#askedAt > POLL_MS;
    return checksum !== listChecksum(this.#threads, openId);
  }

  loadMore(): Promise<void> {
    const load = async (): Promise<void> => {
      if (!this.#next) return;
      const { threads = [], next } = await this.client.ask({ op: "list", before: this.#next });
      this.#next = next;
      this.#take([...this.#threads, ...threads]);
    };
    return (this.#loading ??= load().finally(() => (this.#loading = undefined)));
  }

  put({ id, title, updatedAt }: Thread): void {
    const known = this.#threads.find((thread) => thread.id === id);
    if (known && known.title === title && known.updatedAt === updatedAt) return;
    this.#take([{ id, ...(title !== undefined && { title }), updatedAt }, ...this.#threads]);
  }

  rename(id: string, title: string): void {
    this.#take(this.#threads.map((thread) => (thread.id === id ? { ...thread, title } : thread)));
  }

  remove(id: string): void {
    this.#take(this.#threads.filter((thread) => thread.id !== id));
  }

  /** Shows the list with the pending operations applied. What is unchanged keeps its identity. */
  publish(): void {
    let listed = this.#threads;
    for (const { record } of this.outbox.entries) {
      const { threadId: id, request, isFirst, refusal, createdAt: updatedAt } = record;
      if (refusal) continue;
      if (isFirst && !listed.some((thread) => thread.id === id)) {
        listed = [{ id, title: firstWordsOf(messagesIn(request)), updatedAt }, ...listed];
      }
      if (request.op !== "rename") continue;
      listed = listed.map((thread) =>
        thread.id === id ? { ...thread, title: request.title } : thread,
      );
    }
    const before = this.display.read().threads;
    const known = new Map(before.map((thread) => [thread.id, thread]));
    const threads = listed.map((thread) => {
      const old = known.get(thread.id);
      return old && old.title === thread.title && old.updatedAt === thread.updatedAt ? old : thread;
    });
    const isSame =
      threads.length === before.length && threads.every((one, at) => one === before[at]);
    const hasMoreThreads = this.#next ? true : undefined;
    if (isSame && hasMoreThreads === this.display.read().hasMoreThreads) return;
    this.display.update({ threads: isSame ? before : threads, hasMoreThreads });
  }

  /** Of two entries for one thread, the first counts. */
  #take(entries: Thread[]): void {
    this.#threads = uniqueBy(entries, ({ id }) => id).sort(
      (a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0),
    );
    this.publish();
  }
}
