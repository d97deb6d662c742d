import type { OutputChunk, ThreadContents, ThreadRow, ThreadStore } from "./types.js";

const KEEP_OUTPUT_MS = 60_000;

interface Kept {
  row: ThreadRow;
  leaseUntil: number;
  items: Map<string, ThreadContents["items"][number]>;
  /** By lease. */
  output: Map<string, { chunks: string[]; addedAt: number }>;
}

/**
 * Keeps threads in this process's memory, for tests. Handlers that are given the same one behave
 * as processes on one database do.
 *
 * @example
 * const handler = createHandler(agent, { secret, authorize, store: memoryStore() });
 */
export function memoryStore(): ThreadStore {
  const users = new Map<string, Map<string, Kept>>();
  const counters = new Map<string, { count: number; expiresAt: number }>();
  const threadsOf = (userId: string): Kept[] => [...(users.get(userId)?.values() ?? [])];
  const isLapsed = ({ row, leaseUntil }: Kept): boolean => !!row.lease && leaseUntil <= Date.now();

  return {
    async list(userId, limit, before) {
      const compare = (a: { updatedAt: number; id: string }, b: typeof a): number =>
        b.updatedAt - a.updatedAt || (a.id < b.id ? 1 : a.id > b.id ? -1 : 0);
      return threadsOf(userId)
        .map(({ row }) => ({ ...row }))
        .filter((row) => !row.deleted && (!before || compare(before, row) < 0))
        .sort(compare)
        .slice(0, limit);
    },

    async read(userId, threadId, since, itemIds) {
      const kept = users.get(userId)?.get(threadId);
      if (!kept) return undefined;
      const named = itemIds && [...new Set(itemIds)].flatMap((id) => kept.items.get(id) ?? []);
      const items = (named ?? [...kept.items.values()]).filter(({ revision }) => revision > since);
      return { thread: { ...kept.row }, isLapsed: isLapsed(kept), items };
    },

    async write(userId, { thread, items, chunks, leaseMs }) {
      const threads = users.get(userId) ?? new Map<string, Kept>();
      const before = threads.get(thread.id);
      if ((before?.row.revision ?? 0) !== thread.revision - 1) return false;
      const empty = { leaseUntil: 0, items: new Map(), output: new Map() };
      const kept: Kept = { ...empty, ...(!thread.deleted && before), row: { ...thread } };
      users.set(userId, threads.set(thread.id, kept));
      if (leaseMs !== undefined) kept.leaseUntil = Date.now() + leaseMs;
      for (const item of items) kept.items.set(item.id, { ...item, revision: thread.revision });
      add(kept, chunks);
      for (const [lease, { addedAt }] of kept.output) {
        const isOld = lease !== thread.lease && addedAt < Date.now() - KEEP_OUTPUT_MS;
        if (isOld) kept.output.delete(lease);
      }
      return true;
    },

    async append(entries, leaseMs) {
      return entries.map(({ userId, threadId, lease, chunks }) => {
        const kept = users.get(userId)?.get(threadId);
        if (kept?.row.lease !== lease) return undefined;
        kept.leaseUntil = Date.now() + leaseMs;
        add(kept, chunks);
        return kept.row.revision;
      });
    },

    async poll(cursors, limit) {
      return cursors.map(({ userId, threadId, lease = "", position }) => {
        const kept = users.get(userId)?.get(threadId);
        if (!kept) return undefined;
        const output = kept.output.get(lease)?.chunks.slice(position, position + limit) ?? [];
        const { revision } = kept.row;
        return { revision, lease: kept.row.lease, isLapsed: isLapsed(kept), output };
      });
    },

    now: async () => Date.now(),

    async countLeases(userId) {
      return threadsOf(userId).filter((kept) => kept.row.lease && !isLapsed(kept)).length;
    },

    async increment(key, lifetimeMs) {
      const now = Date.now();
      // The oldest come first, so this clears most of those that are over, at no cost if none is.
      for (const [other, { expiresAt }] of counters) {
        if (expiresAt > now) break;
        counters.delete(other);
      }
      let counter = counters.get(key);
      if (!counter || counter.expiresAt <= now) counter = { count: 0, expiresAt: now + lifetimeMs };
      counters.set(key, counter);
      return ++counter.count;
    },
  };
}

function add({ output }: Kept, chunks: OutputChunk[]): void {
  for (const { lease, position, data } of chunks) {
    const log = output.get(lease)?.chunks ?? [];
    log[position] ??= data;
    output.set(lease, { chunks: log, addedAt: Date.now() });
  }
}
