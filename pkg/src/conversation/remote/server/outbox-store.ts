// Keeps a page's unsent operations in IndexedDB, apart by user, so that they outlive a reload.

import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import type { Failure } from "../../../../generated/types.js";
import { randomId } from "../../../shim/random.js";
import type { Choices } from "../../../shim/run/offer.js";
import { lastUser } from "../../storage/last-user.js";
import { tabValue } from "../../storage/tab-value.js";
import { messagesIn } from "../../thread/protocol.js";
import type { ThreadRequest } from "../../thread/state.js";

/** An operation that the server has not confirmed. It never holds an action's headers or body. */
export interface OutboxRecord {
  id: string;
  threadId: string;
  request: ThreadRequest;
  choices: Choices;
  /** In milliseconds since 1970. It orders the records. */
  createdAt: number;
  /** The server did not have the thread yet. */
  isFirst?: boolean;
  /** Why the server will not take it. Only one that holds a message is kept. */
  refusal?: Failure;
  /** The refusal is the page's own: it does not know who wrote this, or whether the server has it. */
  isUnsure?: boolean;
}

/** A record that was made before the server had said who the user is. */
interface Unowned {
  /** The last user confirmed in this browser before that. */
  lastUser?: string;
  tab?: string;
}

type StoredRecord = OutboxRecord & Unowned & { owner: string };

interface Schema extends DBSchema {
  operations: { key: string; value: StoredRecord; indexes: { owner: string } };
}

const UNSURE: Failure = {
  code: "unauthorized",
  message:
    "This was written before the server could say who was signed in, and may not have been sent.",
  retryable: true,
};

let connection: Promise<IDBPDatabase<Schema>> | undefined;

export class OutboxStore {
  readonly #lastUserKey: string;
  #user: string | undefined;

  /** `scope` tells this chat from others. */
  constructor(private readonly scope: string) {
    this.#lastUserKey = `${scope}:user`;
  }

  /** Outside a browser there is no reload to outlive. */
  get isAvailable(): boolean {
    return typeof indexedDB !== "undefined";
  }

  /** Without a user, nothing is read until the next is confirmed. */
  setUser(user: string | undefined): void {
    this.#user = user;
    lastUser(this.#lastUserKey, user);
  }

  async read(): Promise<OutboxRecord[]> {
    const user = this.#user;
    if (!user) return [];
    const database = await connect();
    const of = (owner: string): Promise<StoredRecord[]> =>
      database.getAllFromIndex("operations", "owner", `${this.scope} ${owner}`);
    const [own, unowned] = await Promise.all([of(user), of("")]);
    const adopted = await Promise.all(unowned.map((record) => this.#adopt(record, user)));
    return [...own, ...adopted.flat()];
  }

  async put(record: OutboxRecord): Promise<void> {
    const unowned = !this.#user && { lastUser: lastUser(this.#lastUserKey), tab: this.#tab() };
    const stored = { ...record, ...unowned, owner: `${this.scope} ${this.#user ?? ""}` };
    await (await connect()).put("operations", stored);
  }

  async delete(id: string): Promise<void> {
    await (await connect()).delete("operations", id);
  }

  /**
   * If the user has changed since, either may have made it, so it goes to neither. Otherwise it is
   * this user's, and is sent unasked only by the tab that made it.
   */
  async #adopt(
    { lastUser: before, tab, ...record }: StoredRecord,
    user: string,
  ): Promise<OutboxRecord[]> {
    const isOfThisTab = tab !== undefined && tab === this.#tab();
    const hasText = messagesIn(record.request).length > 0;
    if ((before ?? user) !== user || !(isOfThisTab || hasText)) {
      await this.delete(record.id);
      return [];
    }
    const adopted = isOfThisTab ? record : { ...record, refusal: UNSURE, isUnsure: true };
    await this.put(adopted);
    return [adopted];
  }

  /** A random id that outlives a reload. */
  #tab(): string | undefined {
    const key = `${this.scope}:tab`;
    return tabValue(key) ?? tabValue(key, randomId());
  }
}

function connect(): Promise<IDBPDatabase<Schema>> {
  const forget = (): void => (connection = undefined);
  connection ??= openDB<Schema>("millrace-outbox", 1, {
    upgrade: (created) =>
      void created.createObjectStore("operations", { keyPath: "id" }).createIndex("owner", "owner"),
    blocking(_version, _next, event) {
      (event.target as IDBDatabase).close();
      forget();
    },
    terminated: forget,
  });
  connection.catch(forget);
  return connection;
}
