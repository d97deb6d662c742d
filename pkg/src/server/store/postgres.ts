import { check } from "../../shim/error.js";
import { type PostgresClient, rowsOf } from "./client.js";
import { migrate } from "./schema.js";
import * as sql from "./statements.js";
import type { Job, JobChange, OutputChunk, ThreadNews, ThreadRow, ThreadStore } from "./types.js";

const TIDY_EVERY_MS = 30_000;

interface Row {
  id: string;
  user_id: string;
  kind: string;
  version: number;
  revision: number;
  updated_at: number | null;
  deleted: boolean;
  lease: string | null;
  data: string | null;
  lapsed: boolean;
  n: number;
  count: number;
  now: number;
}

type JobVersion = Pick<Job, "id" | "version">;

/**
 * Keeps threads in PostgreSQL, in tables that it creates on first use. `client` is a `pg` Pool,
 * Neon's `neon(url)` or, for one process, a PGlite.
 *
 * @example
 * const handler = createHandler(agent, { secret, authorize, store: postgresStore(pool) });
 */
export function postgresStore(client: PostgresClient): ThreadStore {
  check(
    typeof client?.query === "function",
    "client",
    "a pg Pool, a PGlite, or something else with `query(text, values)`",
  );
  // A pool whose idle connection breaks, as at a restart of the database, would end the process.
  (client as { on?(event: string, listener: () => void): void }).on?.("error", () => {});
  let isMigrated = false;
  let tidiedAt = 0;

  async function query(text: string, ...values: unknown[]): Promise<Row[]> {
    // Calls do not share one attempt, so one that hangs holds up no other.
    if (!isMigrated) await migrate(client);
    isMigrated = true;
    return (await rowsOf(client, text, values)) as Row[];
  }

  const changeJob = batched<JobVersion & JobChange>((changes) =>
    query(sql.UPDATE_JOBS, ...columns(changes, "id", "version", "data", "delayMs")),
  );
  const removeJob = batched<JobVersion>((jobs) =>
    query(sql.REMOVE_JOBS, ...columns(jobs, "id", "version")),
  );

  function tidyIfDue(): void {
    if (Date.now() - tidiedAt <= TIDY_EVERY_MS) return;
    tidiedAt = Date.now();
    // The next one takes what a failed one leaves.
    query(sql.TIDY).catch(() => {});
  }

  return {
    async list(userId, limit, before = { updatedAt: Number.MAX_SAFE_INTEGER, id: "" }, prefixes) {
      const page = [userId, limit, before.updatedAt, before.id];
      const rows = prefixes?.length
        ? await query(sql.SEARCH, ...page, [...new Set(prefixes)])
        : await query(sql.LIST, ...page);
      return rows.map(threadOf);
    },

    async fingerprints(userIds, limit) {
      return (await query(sql.FINGERPRINTS, userIds, limit)).map(({ data }) => data as string);
    },

    async listWaiting(approver, limit, after = { updatedAt: -1, userId: "", id: "" }) {
      const approvers = approver === undefined ? [] : [approver];
      const rows = await query(
        sql.LIST_WAITING,
        approvers,
        limit,
        after.updatedAt,
        after.userId,
        after.id,
      );
      return rows.map((row) => ({ ...threadOf(row), userId: row.user_id }));
    },

    async read(userId, threadId, since, itemIds) {
      const rows = itemIds
        ? await query(sql.READ_NAMED, userId, threadId, since, itemIds)
        : await query(sql.READ, userId, threadId, since);
      const row = rows.find((one) => one.updated_at !== null);
      if (!row) return undefined;
      const items = rows
        .filter((one) => one !== row)
        .map(({ id, revision, data }) => ({ id, revision, data }));
      return { thread: threadOf(row), isLapsed: row.lapsed, items };
    },

    async write(userId, write) {
      tidyIfDue();
      const { thread, items, chunks, leaseMs, dueAt, restMs, approvers, maxLeases, words } = write;
      const { id, revision, updatedAt, deleted, lease, data } = thread;
      const values = [
        ...[userId, id, revision, updatedAt, deleted, lease, data, leaseMs],
        ...columns(items, "id", "data"),
        ...ofChunks(chunks),
        ...[dueAt, restMs, approvers, !!words, maxLeases],
      ].map((value): unknown => value ?? null);
      const hasWords = !!words?.length;
      if (hasWords)
        values.push(
          words.map((list) => list.id),
          words.map((list) => list.words.join(" ")),
        );
      return (await query(sql.writing({ isDeleted: deleted, hasWords }), ...values)).length > 0;
    },

    async append(entries, leaseMs) {
      const chunks = ofChunks(entries.flatMap((entry) => entry.chunks));
      const keys = columns(entries, "userId", "threadId", "lease");
      const revisions = entries.map((): number | undefined => undefined);
      for (const row of await query(sql.APPEND, ...keys, leaseMs, ...chunks)) {
        revisions[row.n - 1] = row.revision;
      }
      return revisions;
    },

    async poll(cursors, limit) {
      const keys = columns(cursors, "userId", "threadId", "lease", "position");
      const news = cursors.map((): ThreadNews | undefined => undefined);
      for (const { n, revision, lease, lapsed, data } of await query(sql.POLL, ...keys, limit)) {
        news[n - 1] ??= { revision, lease: lease ?? undefined, isLapsed: lapsed, output: [] };
        if (data !== null) news[n - 1]?.output.push(data);
      }
      return news;
    },

    now: async () => Number((await query(sql.NOW))[0]?.now),

    countLeases: async (userId) => (await query(sql.COUNT_LEASES, userId))[0]?.count ?? 0,

    async claimThreads(limit, restMs) {
      tidyIfDue();
      const rows = await query(sql.CLAIM_THREADS, limit, restMs);
      return rows.map((row) => ({ userId: row.user_id, threadId: row.id }));
    },

    expire: async (idleMs, limit) =>
      (await query(sql.EXPIRE, Math.ceil(idleMs), limit))[0]?.count ?? 0,

    async erase(userId) {
      await query(sql.ERASE, userId);
      // The first could not see the items of a write that it waited for.
      await query(sql.ERASE, userId);
    },

    async addJob({ id, kind, userId, data }, delayMs) {
      await query(sql.ADD_JOB, id, kind, userId, data, delayMs);
    },

    updateJob: (id, version, change) =>
      change ? changeJob({ id, version, ...change }) : removeJob({ id, version }),

    async claimJobs(kinds, limit, delayMs) {
      return (await query(sql.CLAIM_JOBS, kinds, limit, delayMs)).map(jobOf);
    },

    async readJobs(idPrefix) {
      return (await query(sql.READ_JOBS, idPrefix.replace(/[\\%_]/g, "\\$&"))).map(jobOf);
    },

    async increment(key, lifetimeMs) {
      tidyIfDue();
      const [row] = await query(sql.INCREMENT, key, lifetimeMs);
      return (row as Row).count;
    },
  };
}

/**
 * Lets the entries that are given together share one statement. Its rows have the places, counted
 * from 1, of the entries that took effect.
 */
function batched<Entry>(
  send: (entries: Entry[]) => Promise<Row[]>,
): (entry: Entry) => Promise<boolean> {
  let batch: { entries: Entry[]; rows: Promise<Row[]> } | undefined;
  function begin(): NonNullable<typeof batch> {
    const entries: Entry[] = [];
    const rows = Promise.resolve().then(() => {
      batch = undefined;
      return send(entries);
    });
    return { entries, rows };
  }
  return async (entry) => {
    const { entries, rows } = (batch ??= begin());
    const place = entries.push(entry);
    return (await rows).some(({ n }) => n === place);
  };
}

function threadOf({ id, revision, updated_at, deleted, lease, data }: Row): ThreadRow {
  const updatedAt = Number(updated_at);
  return { id, revision, updatedAt, deleted, lease: lease ?? undefined, data: data as string };
}

function jobOf({ id, kind, user_id, version, data }: Row): Job {
  return { id, kind, userId: user_id, version, data: data as string };
}

/** One array for each field, as `unnest` takes them. */
function columns<Entry>(entries: Entry[], ...fields: (keyof Entry)[]): unknown[][] {
  return fields.map((field) => entries.map((entry) => entry[field] ?? null));
}

function ofChunks(chunks: OutputChunk[]): unknown[][] {
  return columns(chunks, "lease", "position", "data");
}
