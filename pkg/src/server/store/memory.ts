import type {
  Job,
  ListPosition,
  OutputChunk,
  ThreadContents,
  ThreadRow,
  ThreadStore,
  WaitingPosition,
} from "./types.js";

const KEEP_OUTPUT_MS = 60_000;

interface Kept {
  userId: string;
  row: ThreadRow;
  leaseUntil: number;
  restUntil: number;
  dueAt: number | undefined;
  approvers: string[] | undefined;
  /** Whether the last write had `words`. */
  isIndexed: boolean;
  words: Map<string, string[]>;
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

  const jobs = new Map<string, { job: Job; dueAt: number }>();
  /** The threads that have a lease or a `dueAt`. */
  const active = new Set<Kept>();
  const allThreads = (): Kept[] => [...users.keys()].flatMap(threadsOf);
  const leasesOf = (userId: string): Kept[] =>
    threadsOf(userId).filter((kept) => kept.row.lease && !isLapsed(kept));

  function list(
    userId: string,
    limit: number,
    before?: ListPosition,
    prefixes?: string[],
  ): ThreadRow[] {
    return threadsOf(userId)
      .filter((kept) => !kept.row.deleted && (!prefixes || isFound(kept, prefixes)))
      .map(({ row }) => ({ ...row }))
      .filter((row) => !before || newestFirst(before, row) < 0)
      .sort(newestFirst)
      .slice(0, limit);
  }

  function remove(kept: Kept): void {
    const threads = users.get(kept.userId);
    threads?.delete(kept.row.id);
    if (threads?.size === 0) users.delete(kept.userId);
    active.delete(kept);
  }

  return {
    list: async (...given) => list(...given),

    async fingerprints(userIds, limit) {
      return userIds.map((userId) =>
        JSON.stringify(list(userId, limit).map(({ id, revision }) => [id, revision])),
      );
    },

    async listWaiting(approver, limit, after) {
      return allThreads()
        .filter(
          ({ approvers }) => approvers && (approver === undefined || approvers.includes(approver)),
        )
        .map(({ userId, row }) => ({ ...row, userId }))
        .filter((row) => !after || oldestFirst(after, row) < 0)
        .sort(oldestFirst)
        .slice(0, limit);
    },

    async read(userId, threadId, since, itemIds) {
      const kept = users.get(userId)?.get(threadId);
      if (!kept) return undefined;
      const named = itemIds && [...new Set(itemIds)].flatMap((id) => kept.items.get(id) ?? []);
      const items = (named ?? [...kept.items.values()]).filter(({ revision }) => revision > since);
      return { thread: { ...kept.row }, isLapsed: isLapsed(kept), items };
    },

    async write(userId, write) {
      const {
        thread,
        items,
        chunks,
        leaseMs,
        maxLeases,
        dueAt,
        approvers,
        words,
        restMs = 0,
      } = write;
      const threads = users.get(userId) ?? new Map<string, Kept>();
      const before = threads.get(thread.id);
      if ((before?.row.revision ?? 0) !== thread.revision - 1) return false;
      const isOther = (kept: Kept): boolean => kept !== before;
      if (maxLeases !== undefined && leasesOf(userId).filter(isOther).length >= maxLeases)
        return false;
      const empty = { leaseUntil: 0, items: new Map(), output: new Map(), words: new Map() };
      const kept: Kept = {
        ...empty,
        ...(!thread.deleted && before),
        userId,
        row: { ...thread },
        restUntil: Date.now() + restMs,
        dueAt,
        approvers,
        isIndexed: !!words,
      };
      users.set(userId, threads.set(thread.id, kept));
      if (before) active.delete(before);
      if (thread.lease || dueAt !== undefined) active.add(kept);
      for (const list of words ?? []) kept.words.set(list.id, list.words);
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

    countLeases: async (userId) => leasesOf(userId).length,

    async claimThreads(limit, restMs) {
      const now = Date.now();
      const due = [...active]
        .filter(
          (kept) => kept.restUntil <= now && (isLapsed(kept) || (kept.dueAt ?? Infinity) <= now),
        )
        .slice(0, limit);
      for (const kept of due) kept.restUntil = now + restMs;
      return due.map(({ userId, row }) => ({ userId, threadId: row.id }));
    },

    async expire(idleMs, limit) {
      const idle = allThreads()
        .filter((kept) => !active.has(kept) && kept.row.updatedAt <= Date.now() - idleMs)
        .slice(0, limit);
      idle.forEach(remove);
      return idle.length;
    },

    async erase(userId) {
      threadsOf(userId).forEach(remove);
      for (const [id, { job }] of jobs) if (job.userId === userId) jobs.delete(id);
    },

    async addJob(job, delayMs) {
      if (!jobs.has(job.id))
        jobs.set(job.id, { job: { ...job, version: 0 }, dueAt: Date.now() + delayMs });
    },

    async updateJob(id, version, change) {
      const job = jobs.get(id)?.job;
      if (job?.version !== version) return false;
      if (!change) return jobs.delete(id);
      const { data = job.data, delayMs } = change;
      jobs.set(id, { job: { ...job, data, version: version + 1 }, dueAt: Date.now() + delayMs });
      return true;
    },

    async readJobs(idPrefix) {
      return [...jobs.values()]
        .filter(({ job }) => job.id.startsWith(idPrefix))
        .map(({ job }) => ({ ...job }));
    },

    async claimJobs(kinds, limit, delayMs) {
      const now = Date.now();
      const due = [...jobs.values()]
        .filter(({ job, dueAt }) => dueAt <= now && kinds.includes(job.kind))
        .sort((a, b) => a.dueAt - b.dueAt)
        .slice(0, limit);
      for (const entry of due) {
        entry.job.version++;
        entry.dueAt = now + delayMs;
      }
      return due.map(({ job }) => ({ ...job }));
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

function isFound({ isIndexed, words }: Kept, prefixes: string[]): boolean {
  const all = [...words.values()].flat();
  return !isIndexed || prefixes.every((prefix) => all.some((word) => word.startsWith(prefix)));
}

function newestFirst(a: ListPosition, b: ListPosition): number {
  return b.updatedAt - a.updatedAt || compare(b.id, a.id);
}

function oldestFirst(a: WaitingPosition, b: WaitingPosition): number {
  return a.updatedAt - b.updatedAt || compare(a.userId, b.userId) || compare(a.id, b.id);
}

function compare(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}
