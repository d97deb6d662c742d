// Each method is one statement: it needs no connection of its own, works through a transaction
// pooler, and leaves no lock with a process that is paused or killed.

import { check } from "../../shim/error.js";
import { endOfSlice, type Pace, pacer } from "../../shim/run/pace.js";
import { PIECE, weightOf } from "../../shim/run/paced-json.js";
import { migrate, type PostgresClient } from "./schema.js";
import type { OutputChunk, ThreadNews, ThreadRow, ThreadStore } from "./types.js";

const SWEEP_EVERY_MS = 30_000;

const IS_LAPSED = "(t.lease IS NOT NULL AND t.lease_until <= now())";
const THREAD = "t.id, t.revision, t.updated_at::float8, t.deleted, t.lease, t.data";

const LIST = `
  SELECT ${THREAD} FROM millrace_threads t
  WHERE t.user_id = $1 AND NOT t.deleted AND (t.updated_at, t.id) < ($3::bigint, $4::text)
  ORDER BY t.updated_at DESC, t.id DESC LIMIT $2`;

// The thread is the row whose `updated_at` is set.
const READ = `
  SELECT ${THREAD}, ${IS_LAPSED} AS lapsed FROM millrace_threads t WHERE user_id = $1 AND id = $2
  UNION ALL
  SELECT id, revision, NULL, NULL, NULL, data, NULL FROM millrace_items
  WHERE user_id = $1 AND thread_id = $2 AND revision > $3`;

const READ_NAMED = `${READ} AND id = ANY ($4::text[])`;

const NOW = "SELECT floor(extract(epoch FROM now()) * 1000)::float8 AS now";

const WRITES = `
  WITH written AS (
    INSERT INTO millrace_threads AS t
      (user_id, id, revision, updated_at, deleted, lease, data, lease_until)
    SELECT $1::text, $2::text, $3::integer, $4::bigint, $5::boolean, $6::text, $7::text,
      now() + $8::float8 * interval '1 millisecond'
    WHERE $3 = 1 OR EXISTS (SELECT FROM millrace_threads WHERE user_id = $1 AND id = $2)
    ON CONFLICT (user_id, id) DO UPDATE SET
      revision = $3, updated_at = $4, deleted = $5, lease = $6, data = $7,
      lease_until = coalesce(excluded.lease_until, t.lease_until)
    WHERE t.revision = $3 - 1
    RETURNING 1
  ), put AS (
    INSERT INTO millrace_items (user_id, thread_id, id, revision, data)
    SELECT $1, $2, i.id, $3, i.data FROM written, unnest($9::text[], $10::text[]) AS i (id, data)
    ON CONFLICT (user_id, thread_id, id) DO UPDATE SET revision = $3, data = excluded.data
  ), added AS (
    INSERT INTO millrace_output (lease, position, user_id, thread_id, data)
    SELECT c.lease, c.position, $1, $2, c.data
    FROM written, unnest($11::text[], $12::integer[], $13::text[]) AS c (lease, position, data)
    ON CONFLICT DO NOTHING
  )`;

const WRITE = `${WRITES} SELECT FROM written`;

const WRITE_DELETED = `${WRITES}, emptied AS (
    DELETE FROM millrace_items
    WHERE user_id = $1 AND thread_id = $2 AND EXISTS (SELECT FROM written)
  ), silenced AS (
    DELETE FROM millrace_output
    WHERE user_id = $1 AND thread_id = $2 AND EXISTS (SELECT FROM written)
  )
  SELECT FROM written`;

// Renewing costs as much as a chunk does, so it waits until a tenth of the lease's time has passed.
const APPEND = `
  WITH held AS (
    SELECT t.user_id, t.id, t.lease, t.lease_until, t.revision, e.n::integer
    FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY AS e (user_id, id, lease, n)
    JOIN millrace_threads t ON t.user_id = e.user_id AND t.id = e.id AND t.lease = e.lease
  ), renewed AS (
    UPDATE millrace_threads t SET lease_until = now() + $4::float8 * interval '1 millisecond'
    FROM held
    WHERE t.user_id = held.user_id AND t.id = held.id AND t.lease = held.lease
      AND held.lease_until NOT BETWEEN now() + $4 * interval '0.9 milliseconds'
        AND now() + $4 * interval '1 millisecond'
  ), added AS (
    INSERT INTO millrace_output (lease, position, user_id, thread_id, data)
    SELECT lease, c.position, held.user_id, held.id, c.data
    FROM held JOIN unnest($5::text[], $6::integer[], $7::text[]) AS c (lease, position, data)
      USING (lease)
    ON CONFLICT DO NOTHING
  )
  SELECT n, revision FROM held`;

const POLL = `
  SELECT c.n::integer, t.revision, t.lease, ${IS_LAPSED} AS lapsed, o.position, o.data
  FROM unnest($1::text[], $2::text[], $3::text[], $4::integer[])
    WITH ORDINALITY AS c (user_id, id, lease, position, n)
  JOIN millrace_threads t ON t.user_id = c.user_id AND t.id = c.id
  LEFT JOIN LATERAL (
    SELECT position, data FROM millrace_output
    WHERE lease = c.lease AND position >= c.position AND user_id = c.user_id AND thread_id = c.id
    ORDER BY position LIMIT $5
  ) o ON true
  ORDER BY c.n, o.position`;

const COUNT_LEASES = `
  SELECT count(*)::integer FROM millrace_threads
  WHERE user_id = $1 AND lease IS NOT NULL AND lease_until > now()`;

const INCREMENT = `
  INSERT INTO millrace_counters AS c (key, count, expires_at)
  VALUES ($1, 1, now() + $2::float8 * interval '1 millisecond')
  ON CONFLICT (key) DO UPDATE SET
    count = CASE WHEN c.expires_at > now() THEN c.count + 1 ELSE 1 END,
    expires_at = CASE WHEN c.expires_at > now() THEN c.expires_at ELSE excluded.expires_at END
  RETURNING count`;

const SWEEP = `
  WITH expired AS (DELETE FROM millrace_counters WHERE expires_at <= now())
  DELETE FROM millrace_output WHERE lease IN (
    SELECT lease FROM millrace_output o GROUP BY lease, user_id, thread_id
    HAVING max(added_at) < now() - interval '1 minute' AND NOT EXISTS (
      SELECT FROM millrace_threads t
      WHERE t.user_id = o.user_id AND t.id = o.thread_id AND t.lease = o.lease))`;

interface Row {
  id: string;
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

/**
 * Keeps threads in PostgreSQL, in tables that it creates on first use. `client` is a `pg` Pool or,
 * for one process, a PGlite.
 *
 * @example
 * const handler = createHandler(agent, { secret, authorize, store: postgresStore(pool) });
 */
export function postgresStore(client: PostgresClient): ThreadStore {
  check(typeof client?.query === "function", "client", "a pg Pool or a PGlite");
  // A pool whose idle connection breaks, as at a restart of the database, would end the process.
  (client as { on?(event: string, listener: () => void): void }).on?.("error", () => {});
  let migrating: Promise<void> | undefined;
  let sweptAt = 0;

  async function query(text: string, ...values: unknown[]): Promise<Row[]> {
    await (migrating ??= migrate(client).catch((error: unknown) => {
      migrating = undefined;
      throw error;
    }));
    const pace = pacer();
    for (const [at, value] of values.entries()) {
      if (Array.isArray(value) && weightOf(value) > PIECE)
        values[at] = await literalOf(value, pace);
    }
    return (await client.query(text, values)).rows as Row[];
  }

  function sweepIfDue(): void {
    if (Date.now() - sweptAt <= SWEEP_EVERY_MS) return;
    sweptAt = Date.now();
    // The next sweep takes what a failed one leaves.
    query(SWEEP).catch(() => {});
  }

  return {
    async list(userId, limit, { updatedAt, id } = { updatedAt: Number.MAX_SAFE_INTEGER, id: "" }) {
      return (await query(LIST, userId, limit, updatedAt, id)).map(threadOf);
    },

    async read(userId, threadId, since, itemIds) {
      const rows = itemIds
        ? await query(READ_NAMED, userId, threadId, since, itemIds)
        : await query(READ, userId, threadId, since);
      const row = rows.find((one) => one.updated_at !== null);
      if (!row) return undefined;
      const items = rows
        .filter((one) => one !== row)
        .map(({ id, revision, data }) => ({ id, revision, data }));
      return { thread: threadOf(row), isLapsed: row.lapsed, items };
    },

    async write(userId, { thread, items, chunks, leaseMs = null }) {
      sweepIfDue();
      const { id, revision, updatedAt, deleted, lease = null, data } = thread;
      const row = [userId, id, revision, updatedAt, deleted, lease, data, leaseMs];
      const rows = await query(
        deleted ? WRITE_DELETED : WRITE,
        ...row,
        ...columns(items, "id", "data"),
        ...ofChunks(chunks),
      );
      return rows.length > 0;
    },

    async append(entries, leaseMs) {
      const chunks = ofChunks(entries.flatMap((entry) => entry.chunks));
      const keys = columns(entries, "userId", "threadId", "lease");
      const revisions = entries.map((): number | undefined => undefined);
      for (const row of await query(APPEND, ...keys, leaseMs, ...chunks)) {
        revisions[row.n - 1] = row.revision;
      }
      return revisions;
    },

    async poll(cursors, limit) {
      const keys = columns(cursors, "userId", "threadId", "lease", "position");
      const news = cursors.map((): ThreadNews | undefined => undefined);
      for (const { n, revision, lease, lapsed, data } of await query(POLL, ...keys, limit)) {
        news[n - 1] ??= { revision, lease: lease ?? undefined, isLapsed: lapsed, output: [] };
        if (data !== null) news[n - 1]?.output.push(data);
      }
      return news;
    },

    now: async () => Number((await query(NOW))[0]?.now),

    countLeases: async (userId) => (await query(COUNT_LEASES, userId))[0]?.count ?? 0,

    async increment(key, lifetimeMs) {
      sweepIfDue();
      const [row] = await query(INCREMENT, key, lifetimeMs);
      return (row as Row).count;
    },
  };
}

/** An array as PostgreSQL reads it. A driver would escape all of a large one in one task. */
async function literalOf(values: unknown[], pace: Pace): Promise<string> {
  const pieces: string[] = [];
  for (const value of values) {
    pieces.push(pieces.length > 0 ? "," : "{", value === null ? "NULL" : '"');
    if (value === null) continue;
    const text = String(value);
    for (let start = 0, end; start < text.length; start = end) {
      end = endOfSlice(text, start + PIECE);
      // Unlike `replace`, these give a flat string, which is quick to copy.
      pieces.push(text.slice(start, end).split("\\").join("\\\\").split('"').join('\\"'));
      await pace();
    }
    pieces.push('"');
  }
  return [...pieces, "}"].join("");
}

function threadOf({ id, revision, updated_at, deleted, lease, data }: Row): ThreadRow {
  const updatedAt = Number(updated_at);
  return { id, revision, updatedAt, deleted, lease: lease ?? undefined, data: data as string };
}

/** One array for each field, as `unnest` takes them. */
function columns<Entry>(entries: Entry[], ...fields: (keyof Entry)[]): unknown[][] {
  return fields.map((field) => entries.map((entry) => entry[field] ?? null));
}

function ofChunks(chunks: OutputChunk[]): unknown[][] {
  return columns(chunks, "lease", "position", "data");
}
