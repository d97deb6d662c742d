import type { ChatStorage, ItemRecord, ThreadRecord } from "./types.js";

type Threads = Map<string, { thread: ThreadRecord; items: Map<string, ItemRecord> }>;

/**
 * Keeps threads for as long as the returned object lives. Chats may share it.
 *
 * @example
 * const chat = createChat({ agent, storage: memoryStorage() });
 */
export function memoryStorage(): ChatStorage {
  const chats = new Map<string, Threads>();
  return {
    isTransient: true,

    async list(chatId) {
      return Array.from(chats.get(chatId)?.values() ?? [], ({ thread }) => thread);
    },

    async read(chatId, threadId, since) {
      const found = chats.get(chatId)?.get(threadId);
      if (!found) return undefined;
      const items = [...found.items.values()].filter((item) => item.revision > since);
      return { thread: found.thread, items };
    },

    async write(chatId, thread, changed, expected) {
      const threads: Threads = chats.get(chatId) ?? new Map();
      const found = threads.get(thread.id);
      if ((found?.thread.revision ?? 0) !== expected) return false;
      const items = found?.items ?? new Map<string, ItemRecord>();
      for (const item of changed) items.set(item.id, item);
      if (thread.deleted) items.clear();
      chats.set(chatId, threads.set(thread.id, { thread, items }));
      return true;
    },
  };
}
