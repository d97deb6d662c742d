import { check } from "../../shim/error.js";
import type { AnyMessage, Message } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import type { Thread } from "../../shim/run/state.js";
import type { ThreadPage } from "../../shim/run/thread-protocol.js";
import { importJson } from "../../conversation/storage/transfer.js";
import { inOrder } from "../../conversation/thread/tree.js";
import type { ThreadStore } from "../store/types.js";
import { Database, RECORD_ONLY } from "./database.js";
import { checkId, checkTitle } from "./format.js";
import { listThreads, PAGE_SIZE } from "./listing.js";

export interface StoredThread extends Thread {
  /** The visible branch, as its user sees it. */
  messages: Message[];
  /** The messages of every branch, oldest first. `parentId` is `""` for a first message. */
  all: (Message & { parentId: string })[];
}

export interface UserThreads {
  /** Newest first, 50 at a time by default. Pass a page's `next` as `before` for the one after. */
  list(options?: { limit?: number; before?: string }): Promise<ThreadPage>;
  read(threadId: string): Promise<StoredThread | undefined>;
  /**
   * Stores AI SDK or Millrace messages, or the JSON of `exportThread`, as a new thread, and gives
   * its id. Their tool results are trusted, so never import what a page has posted.
   */
  import(
    messages: readonly AnyMessage[] | string,
    options?: { id?: string; title?: string; updatedAt?: number },
  ): Promise<string>;
  /** Also stops a live run. Resolves to whether there was such a thread. */
  delete(threadId: string): Promise<boolean>;
}

/**
 * One user's threads, for server code.
 *
 * @example
 * const { threads } = await threadsOf(store, userId).list();
 */
export function threadsOf(store: ThreadStore, userId: string): UserThreads {
  checkId(userId, "userId");
  const database = new Database(store);
  return {
    async list({ limit = PAGE_SIZE, before } = {}) {
      check(Number.isInteger(limit) && limit > 0, "limit", "a whole number above 0");
      return listThreads(database, userId, before, limit);
    },

    async read(id) {
      checkId(id, "threadId");
      const thread = await database.read(userId, id);
      if (!thread.exists) return undefined;
      const all = thread.nodes().flatMap(({ message, parentId }) => {
        return parentId === undefined ? [] : { ...thread.message(message.id), parentId };
      });
      const { title, head } = thread.record;
      return { id, title, updatedAt: thread.updatedAt, messages: thread.pathTo(head), all };
    },

    async import(messages, { id = randomId(), title, updatedAt = Date.now() } = {}) {
      checkId(id, "id");
      check(
        Number.isSafeInteger(updatedAt) && updatedAt >= 0,
        "updatedAt",
        "a time in milliseconds",
      );
      const imported = await importJson(
        typeof messages === "string" ? messages : JSON.stringify(messages),
      );
      title ??= imported.title;
      checkTitle(title ?? "");
      const thread = await database.read(userId, id, RECORD_ONLY);
      await database.update(thread, (change) => {
        check(thread.revision === 0, "id", `new, but the user has or had a thread "${id}"`);
        for (const { message, parentId } of inOrder(imported.tree.nodes)) {
          checkId(message.id, "A message's id");
          change.putMessage(message, { parentId });
        }
        change.updatedAt = updatedAt;
        return Object.assign(
          change.record,
          { head: imported.tree.path.at(-1)?.id },
          title && { title, namedBy: "user" },
        );
      });
      return id;
    },

    async delete(id) {
      checkId(id, "threadId");
      const thread = await database.read(userId, id, RECORD_ONLY);
      return !!(await database.update(thread, (change) =>
        thread.exists ? (change.delete(), true) : undefined,
      ));
    },
  };
}
