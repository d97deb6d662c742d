import type { Failure } from "../../../generated/types.js";
import { check } from "../../shim/error.js";
import type { AnyMessage, Message } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import type { Thread } from "../../shim/run/state.js";
import type { Task } from "../../shim/run/task.js";
import { isHidden } from "../../conversation/thread/actors.js";
import type { ThreadPage } from "../../conversation/thread/protocol.js";
import { importJson } from "../../conversation/storage/transfer.js";
import { inOrder } from "../../conversation/thread/nodes.js";
import { nodesOf } from "../../conversation/thread/tree.js";
import type { ThreadStore } from "../store/types.js";
import { Database, RECORD_ONLY } from "./database.js";
import { checkId } from "./format.js";
import { shownId } from "./hidden.js";
import { type ListOptions, listThreads } from "./listing.js";

export interface ThreadWithMessages<M extends AnyMessage = Message> extends Thread {
  /** The visible branch, as its user sees it. */
  messages: M[];
  /** The messages of every branch, oldest first. `parentId` is `""` for a first message. */
  all: (M & { parentId: string })[];
  /** The messages that wait for their turn. */
  queue: M[];
  /** Those of every branch, oldest first, if it has had any. */
  tasks?: Task[];
  /** `false` while a person has taken over. */
  autoReply?: false;
  /** Why the last run failed, as its user was told. */
  error?: Failure;
}

export interface UserThreads {
  /** Newest first, 50 at a time by default. Pass a page's `next` as `before` for the one after. */
  list(options?: ListOptions): Promise<ThreadPage>;
  /** Without hidden messages, which are not the user's to see. */
  read<M extends AnyMessage = Message>(
    threadId: string,
  ): Promise<ThreadWithMessages<M> | undefined>;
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
  /** Removes every row that names the user. Live runs stop, and reminders are never sent. */
  erase(): Promise<void>;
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
    list: (options) => listThreads(database, userId, options),

    async read<M extends AnyMessage>(id: string) {
      checkId(id, "threadId");
      const thread = await database.read(userId, id);
      if (!thread.exists) return undefined;
      const { tree, queue, failure, title, isHandedOff } = thread.state;
      const shown = (messages: Message[]): Message[] => messages.filter((one) => !isHidden(one));
      const all = inOrder(nodesOf(tree)).map(({ message, parentId }) => ({
        ...message,
        parentId: shownId(tree, parentId),
      }));
      return {
        id,
        title,
        updatedAt: thread.updatedAt,
        messages: shown(tree.path),
        all: shown(all),
        queue: shown(queue.map(({ message }) => message)),
        ...(thread.data.tasks && { tasks: thread.shownTasks }),
        ...(failure && { error: failure }),
        ...(isHandedOff && { autoReply: false }),
      } as ThreadWithMessages<M>;
    },

    erase: () => database.call((store) => store.erase(userId)),

    async import(messages, { id = randomId(), title, updatedAt } = {}) {
      checkId(id, "id");
      check(
        updatedAt === undefined || (Number.isSafeInteger(updatedAt) && updatedAt >= 0),
        "updatedAt",
        "a time in milliseconds",
      );
      const imported = await importJson(
        typeof messages === "string" ? messages : JSON.stringify(messages),
      );
      title ??= imported.title;
      const { tree } = imported;
      const queue = imported.queue.map((message) => ({ message, requestId: randomId() }));
      const all = [...tree.nodes.values().map((node) => node.message), ...imported.queue];
      const ids = all.map((message) => message.id);
      for (const messageId of ids) checkId(messageId, "A message's id");
      const thread = await database.read(userId, id);
      await database.update(thread, (change) => {
        check(thread.revision === 0, "id", `new, but the user has or had a thread "${id}"`);
        // Nothing that was imported is sent until the user says so.
        change.fill({ ...change.state, tree, queue, heldBy: queue[0] && "stop" }, ids);
        if (title) change.apply({ op: "rename", title });
        change.updatedAt = updatedAt ?? change.updatedAt;
        return true;
      });
      return id;
    },

    async delete(id) {
      checkId(id, "threadId");
      const thread = await database.read(userId, id, RECORD_ONLY);
      return !!(await database.update(thread, (change) =>
        thread.exists ? change.apply({ op: "delete" }) : undefined,
      ));
    },
  };
}
