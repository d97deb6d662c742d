// Keeps a page's unsent operations in IndexedDB, apart by user, so that they outlive a reload.

import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import type { Failure } from "../../../../generated/types.js";
import type { Choices } from "../../../shim/run/offer.js";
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
}

interface Schema extends DBSchema {
  operations: { key: string; value: OutboxRecord & { owner: string }; indexes: { owner: string } };
}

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
    this.#lastUser(user);
  }

  /** With what was typed before the browser's first user was confirmed. */
  async read(): Promise<OutboxRecord[]> {
    if (!this.#user) return [];
    const database = await connect();
    const of = (user: string): Promise<OutboxRecord[]> =>
      database.getAllFromIndex("operations", "owner", `${this.scope} ${user}`);
    const [own, unowned] = await Promise.all([of(this.#user), of("")]);
    await Promise.all(unowned.map((record) => this.put(record)));
    return [...own, ...unowned];
  }

  /** What is typed while the server cannot say who the user is belongs to the last one confirmed. */
  async put(record: OutboxRecord): Promise<void> {
    const owner = `${this.scope} ${this.#user ?? this.#lastUser() ?? ""}`;
    await (await connect()).put("operations", { ...record, owner });
  }

  async delete(id: string): Promise<void> {
    await (await connect()).delete("operations", id);
  }

  #lastUser(user?: string): string | undefined {
    try {
      if (user) window.localStorage.setItem(this.#lastUserKey, user);
      return window.localStorage.getItem(this.#lastUserKey) ?? undefined;
    } catch {
      // It may be missing, blocked or full.
      return undefined;
    }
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
