import type { Failure } from "../../../generated/types.js";
import type { Thread } from "../../shim/run/state.js";
import { storageFailure } from "./failure.js";
import { newerThanThis, readThread, VERSION } from "./format.js";
import type { ChatStorage, ThreadRecord } from "./types.js";

/** The records of a chat's threads, without their messages. */
export class Catalog {
  /** Newest first. It keeps its identity until something in it changes. */
  threads: Thread[] = [];
  /** Why the list could not be read. */
  failure: Failure | undefined;
  damage: string[] = [];
  readonly #records = new Map<string, ThreadRecord>();

  constructor(
    readonly storage: ChatStorage,
    readonly chatId: string,
  ) {}

  /** As far as can be told, nothing has ever been said in this chat. */
  get isEmpty(): boolean {
    const hasDeleted = [...this.#records.values()].some(({ deleted }) => deleted);
    return this.threads.length === 0 && this.damage.length === 0 && !hasDeleted;
  }

  /** The newest thread or, with none listed, a blank one. */
  get newest(): ThreadRecord | undefined {
    return this.get(this.threads[0]?.id) ?? [...this.#records.values()].find((one) => !one.deleted);
  }

  get(id: string | undefined): ThreadRecord | undefined {
    const record = this.#records.get(id as string);
    return record?.deleted ? undefined : record;
  }

  async load(): Promise<void> {
    try {
      const records = await this.storage.list(this.chatId);
      const damaged = records.filter((record) => !this.#take(record));
      this.damage = damaged.map((one) => {
        const what = `The record of the thread "${one?.id ?? "?"}"`;
        return newerThanThis(one, what) ?? `${what} is damaged.`;
      });
      this.failure = undefined;
      this.#sort();
    } catch (error) {
      this.failure = storageFailure(error);
    }
  }

  /** In a chat with no thread, finds or stores a blank one, so that its tabs all show the same. */
  async shareBlank(id: string): Promise<ThreadRecord | undefined> {
    await this.load();
    if (this.newest) return this.newest;
    const record = { version: VERSION, id, revision: 1 };
    try {
      return (await this.storage.write(this.chatId, record, [], 0)) ? record : undefined;
    } catch {
      // The first save reports a storage that cannot be written.
      return undefined;
    }
  }

  put(record: ThreadRecord): void {
    const before = this.#records.get(record?.id);
    this.#take(record, true);
    const after = this.#records.get(record?.id);
    const fields = ["title", "updatedAt", "deleted"] as const;
    if (fields.some((name) => before?.[name] !== after?.[name])) this.#sort();
  }

  /** At the same revision, this tab's record may hold changes that are not stored yet. */
  #take(stored: ThreadRecord, isLatest = false): boolean {
    const record = readThread(stored);
    if (!record) return false;
    const known = this.#records.get(record.id);
    const isNewer = !known || record.revision + (isLatest ? 1 : 0) > known.revision;
    if (isNewer && !known?.deleted) this.#records.set(record.id, record);
    return true;
  }

  #sort(): void {
    const before = new Map(this.threads.map((thread) => [thread.id, thread]));
    const threads = [...this.#records.values()]
      .flatMap(({ id, title, updatedAt, deleted }) => {
        if (deleted || updatedAt === undefined) return [];
        const known = before.get(id);
        const isSame = known?.updatedAt === updatedAt && known.title === title;
        return isSame ? known : { id, ...(title !== undefined && { title }), updatedAt };
      })
      // The id decides a tie, so that all tabs agree.
      .sort(
        (one, other) =>
          Number(other.updatedAt) - Number(one.updatedAt) || (one.id < other.id ? -1 : 1),
      );
    const isSame = threads.every((thread, index) => thread === this.threads[index]);
    if (!isSame || threads.length !== this.threads.length) this.threads = threads;
  }
}
