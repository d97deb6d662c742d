import { type DBSchema, type IDBPDatabase, type IDBPTransaction, openDB } from "idb";
import { check } from "../../shim/error.js";
import { shareTabs } from "./tabs.js";
import type { ChatStorage, ItemRecord, ThreadRecord } from "./types.js";

interface Schema extends DBSchema {
  threads: { key: [chatId: string, threadId: string]; value: ThreadRecord };
  items: {
    key: [chatId: string, threadId: string, id: string];
    value: { chatId: string; threadId: string; item: ItemRecord };
    indexes: { revision: [chatId: string, threadId: string, revision: number] };
  };
}

const SCHEMA_VERSION = 1;
/** An `open` that waits behind another tab's blocked upgrade or deletion gets no event at all. */
const BLOCKED_MS = 5000;
const ASKED_KEY = "millrace:asked-to-persist";

/**
 * Keeps threads in the browser's IndexedDB. Nothing is opened until a chat starts.
 *
 * @example
 * const chat = createChat({ agent, id: userId, storage: indexedDBStorage() });
 */
export function indexedDBStorage({
  name = "millrace",
  persist = true,
}: {
  name?: string;
  /** Asks the browser not to evict the site's data, once a chat is saved. Firefox prompts for that. */
  persist?: boolean;
} = {}): ChatStorage {
  check(name && typeof name === "string", "name", "the name of a database");
  const begin = transactions(name);
  let isToAsk = persist;
  return {
    tabs: shareTabs(name),

    list: (chatId) =>
      begin("readonly", (transaction) =>
        transaction.objectStore("threads").getAll(startingWith(chatId)),
      ),

    read: (chatId, threadId, since) =>
      begin("readonly", async (transaction) => {
        const store = transaction.objectStore("items");
        const newer = IDBKeyRange.bound([chatId, threadId, since], [chatId, threadId, []], true);
        const [thread, rows] = await Promise.all([
          transaction.objectStore("threads").get([chatId, threadId]),
          // The index lacks a row that is too damaged to have a revision.
          since > 0
            ? store.index("revision").getAll(newer)
            : store.getAll(startingWith(chatId, threadId)),
          transaction.done,
        ]);
        return thread === undefined ? undefined : { thread, items: rows.map((row) => row?.item) };
      }),

    write: (chatId, thread, items, expected) =>
      begin(
        "readwrite",
        async (transaction) => {
          const threadId = thread.id;
          const threads = transaction.objectStore("threads");
          const store = transaction.objectStore("items");
          async function put(): Promise<boolean> {
            const found = await threads.get([chatId, threadId]);
            if ((found?.revision ?? 0) !== expected) return false;
            const requests: Promise<unknown>[] = [];
            try {
              requests.push(threads.put(thread, [chatId, threadId]));
              for (const item of items) {
                requests.push(store.put({ chatId, threadId, item }, [chatId, threadId, item.id]));
              }
              if (thread.deleted) requests.push(store.delete(startingWith(chatId, threadId)));
            } catch (error) {
              // A `put` that throws leaves the transaction free to commit what came before it.
              void Promise.allSettled(requests);
              transaction.abort();
              throw error;
            }
            await Promise.all(requests);
            return true;
          }
          const [isWritten] = await Promise.all([put(), transaction.done]);
          if (isToAsk && items.length > 0) {
            isToAsk = false;
            // A refusal changes nothing here, and a prompt may never be answered.
            askToPersist().catch(() => {});
          }
          return isWritten;
        },
        // Waiting for the disk is too dear for each delta. A run's last write flushes those too.
        { durability: thread.run ? "default" : "strict" },
      ),
  };
}

/** Once in a tab's life, so that a reload does not bring back a prompt that was dismissed. */
async function askToPersist(): Promise<void> {
  if (sessionStorage.getItem(ASKED_KEY)) return;
  sessionStorage.setItem(ASKED_KEY, "true");
  await navigator.storage.persist();
}

/** Arrays sort after every string. */
function startingWith(...prefix: string[]): IDBKeyRange {
  return IDBKeyRange.bound(prefix, [...prefix, []]);
}

type Begin = <Mode extends "readonly" | "readwrite", Value>(
  mode: Mode,
  use: (transaction: IDBPTransaction<Schema, ["threads", "items"], Mode>) => Promise<Value>,
  options?: IDBTransactionOptions,
) => Promise<Value>;

/** Shares one connection, and opens another after it is lost. */
function transactions(name: string): Begin {
  let connection: Promise<IDBPDatabase<Schema>> | undefined;
  const forget = (): void => (connection = undefined);

  async function open(): Promise<IDBPDatabase<Schema>> {
    if (typeof indexedDB === "undefined") throw new Error("There is no IndexedDB here.");
    const database = await openDB<Schema>(name, SCHEMA_VERSION, {
      upgrade(created) {
        created.createObjectStore("threads");
        created
          .createObjectStore("items")
          .createIndex("revision", ["chatId", "threadId", "item.revision"]);
      },
      blocking() {
        database.close();
        forget();
      },
      terminated: forget,
    });
    return database;
  }

  const connect = (): Promise<IDBPDatabase<Schema>> =>
    (connection ??= new Promise((resolve, reject) => {
      const blocked = new Error(`The database "${name}" is blocked by another tab.`);
      const timer = setTimeout(reject, BLOCKED_MS, blocked);
      open()
        .then(
          (database) => {
            // Until now, calls have failed at once if the wait was too long.
            connection = Promise.resolve(database);
            resolve(database);
          },
          (error: Error) => {
            forget();
            const newer = `The database "${name}" belongs to a newer version of Millrace.`;
            reject(error.name === "VersionError" ? new Error(newer) : error);
          },
        )
        .finally(() => clearTimeout(timer));
    }));

  return async (mode, use, options) => {
    for (let isRetry = false; ; isRetry = true) {
      const database = await connect();
      try {
        return await use(database.transaction(["threads", "items"], mode, options));
      } catch (error) {
        // Safari can end a connection in the background, with no `close` event. A write that is
        // made again is safe, since it checks the revision.
        const isLost = /^(InvalidState|Unknown)Error$/.test((error as Error)?.name);
        if (isLost) database.close();
        if (isLost && (await connection) === database) forget();
        if (!isLost || isRetry) throw error;
      }
    }
  };
}
