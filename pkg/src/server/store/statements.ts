// Each method of the store is one statement: it needs no connection of its own, works through a
// transaction pooler, and leaves no lock with a process that is paused or killed.

const IS_LAPSED = "(t.lease IS NOT NULL AND t.lease_until <= now())";
const THREAD = "t.id, t.revision, t.updated_at::float8, t.deleted, t.lease, t.data";
const NOW_MS = "floor(extract(epoch FROM now()) * 1000)::bigint";
/** Begins each word in the index, so that a search visits only its own user's entries. */
const USER_TAG = "left(encode(sha256(convert_to($1::text, 'UTF8')), 'hex'), 8)";

export const LIST = listing("true");

export const SEARCH = listing(`t.id IN (
    SELECT w.thread_id FROM unnest($5::text[]) AS p (prefix)
    JOIN millrace_words w
      ON w.user_id = $1 AND w.words @@ (quote_literal(${USER_TAG} || p.prefix) || ':*')::tsquery
    GROUP BY w.thread_id HAVING count(DISTINCT p.prefix) = cardinality($5)
    UNION ALL
    SELECT id FROM millrace_threads WHERE user_id = $1 AND NOT indexed AND NOT deleted)`);

export const FINGERPRINTS = `
  SELECT (
    SELECT coalesce(sum(hashtextextended(id, revision)), 0)::text FROM (
      SELECT id, revision FROM millrace_threads WHERE user_id = u.id AND NOT deleted
      ORDER BY updated_at DESC, id DESC LIMIT $2
    ) listed
  ) AS data
  FROM unnest($1::text[]) WITH ORDINALITY AS u (id, n) ORDER BY n`;

// Materialized, so that the order is not got by walking the index of all threads.
export const LIST_WAITING = `
  WITH t AS MATERIALIZED (
    SELECT * FROM millrace_threads WHERE approvers IS NOT NULL AND approvers @> $1::text[]
  )
  SELECT t.user_id, ${THREAD} FROM t
  WHERE (t.updated_at, t.user_id, t.id) > ($3::bigint, $4::text, $5::text)
  ORDER BY t.updated_at, t.user_id, t.id LIMIT $2`;

// The thread is the row whose `updated_at` is set.
export const READ = `
  SELECT ${THREAD}, ${IS_LAPSED} AS lapsed FROM millrace_threads t WHERE user_id = $1 AND id = $2
  UNION ALL
  SELECT id, revision, NULL, NULL, NULL, data, NULL FROM millrace_items
  WHERE user_id = $1 AND thread_id = $2 AND revision > $3`;

export const READ_NAMED = `${READ} AND id = ANY ($4::text[])`;

export const NOW = `SELECT ${NOW_MS}::float8 AS now`;

export interface WriteShape {
  isDeleted: boolean;
  hasWords: boolean;
}

/** Planning is much of a write's cost, so the statement has only the parts that this write needs. */
export function writing({ isDeleted, hasWords }: WriteShape): string {
  return `${WRITE}${hasWords ? PUT_WORDS : ""}${isDeleted ? EMPTY_THREAD : ""} SELECT FROM written`;
}

const WRITE = `
  WITH written AS (
    INSERT INTO millrace_threads AS t (user_id, id, revision, updated_at, deleted, lease, data,
      lease_until, due_at, rest_until, approvers, indexed)
    SELECT $1::text, $2::text, $3::integer, $4::bigint, $5::boolean, $6::text, $7::text,
      ${fromNow("$8")}, $14::bigint, ${fromNow("$15")}, $16::text[], $17::boolean
    WHERE ($3 = 1 OR EXISTS (SELECT FROM millrace_threads WHERE user_id = $1 AND id = $2))
      AND ($18::float8 IS NULL OR millrace_other_leases($1, $2) < $18)
    ON CONFLICT (user_id, id) DO UPDATE SET
      revision = $3, updated_at = $4, deleted = $5, lease = $6, data = $7,
      lease_until = coalesce(excluded.lease_until, t.lease_until),
      due_at = $14, rest_until = excluded.rest_until, approvers = $16, indexed = $17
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

const PUT_WORDS = `, worded AS (
    INSERT INTO millrace_words (user_id, thread_id, id, words)
    SELECT $1, $2, w.id,
      array_to_tsvector(string_to_array(${USER_TAG} || replace(w.words, ' ', ' ' || ${USER_TAG}), ' '))
    FROM written, unnest($19::text[], $20::text[]) AS w (id, words)
    ON CONFLICT (user_id, thread_id, id) DO UPDATE SET words = excluded.words
  )`;

const EMPTY_THREAD = `, ${deleting("user_id = $1 AND thread_id = $2 AND EXISTS (SELECT FROM written)")}`;

// Renewing costs as much as a chunk does, so it waits until a tenth of the lease's time has passed.
export const APPEND = `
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

export const POLL = `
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

export const COUNT_LEASES = `
  SELECT count(*)::integer FROM millrace_threads
  WHERE user_id = $1 AND lease IS NOT NULL AND lease_until > now()`;

export const INCREMENT = `
  INSERT INTO millrace_counters AS c (key, count, expires_at)
  VALUES ($1, 1, now() + $2::float8 * interval '1 millisecond')
  ON CONFLICT (key) DO UPDATE SET
    count = CASE WHEN c.expires_at > now() THEN c.count + 1 ELSE 1 END,
    expires_at = CASE WHEN c.expires_at > now() THEN c.expires_at ELSE excluded.expires_at END
  RETURNING count`;

export const TIDY = `
  WITH expired AS (DELETE FROM millrace_counters WHERE expires_at <= now())
  DELETE FROM millrace_output WHERE lease IN (
    SELECT lease FROM millrace_output o GROUP BY lease, user_id, thread_id
    HAVING max(added_at) < now() - interval '1 minute' AND NOT EXISTS (
      SELECT FROM millrace_threads t
      WHERE t.user_id = o.user_id AND t.id = o.thread_id AND t.lease = o.lease))`;

const IS_AWAKE = "(rest_until IS NULL OR rest_until <= now())";

// Each half is ordered as its index is, which holds only the threads that have a lease or a time.
export const CLAIM_THREADS = `
  WITH lapsed AS (
    SELECT user_id, id FROM millrace_threads t WHERE ${IS_LAPSED} AND ${IS_AWAKE}
    ORDER BY user_id LIMIT $1 FOR UPDATE SKIP LOCKED
  ), due AS (
    SELECT user_id, id FROM millrace_threads WHERE due_at <= ${NOW_MS} AND ${IS_AWAKE}
    ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED
  )
  UPDATE millrace_threads SET rest_until = ${fromNow("$2")}
  WHERE (user_id, id) IN (TABLE lapsed UNION ALL TABLE due LIMIT $1)
  RETURNING user_id, id`;

export const EXPIRE = `
  WITH idle AS (
    DELETE FROM millrace_threads WHERE (user_id, id) IN (
      SELECT user_id, id FROM millrace_threads
      WHERE updated_at <= ${NOW_MS} - $1::bigint AND lease IS NULL AND due_at IS NULL
      ORDER BY updated_at LIMIT $2 FOR UPDATE SKIP LOCKED)
    RETURNING user_id, id
  ), ${deleting("(user_id, thread_id) IN (TABLE idle)")}
  SELECT count(*)::integer FROM idle`;

export const ERASE = `
  WITH ${deleting("user_id = $1")},
  jobs AS (DELETE FROM millrace_jobs WHERE user_id = $1)
  DELETE FROM millrace_threads WHERE user_id = $1`;

export const ADD_JOB = `
  INSERT INTO millrace_jobs (id, kind, user_id, version, data, due_at)
  VALUES ($1, $2, $3, 0, $4, ${fromNow("$5")}) ON CONFLICT DO NOTHING`;

export const UPDATE_JOBS = `
  UPDATE millrace_jobs j
  SET version = j.version + 1, data = coalesce(c.data, j.data), due_at = ${fromNow("c.delay")}
  FROM unnest($1::text[], $2::integer[], $3::text[], $4::float8[])
    WITH ORDINALITY AS c (id, version, data, delay, n)
  WHERE j.id = ANY ($1) AND j.id = c.id AND j.version = c.version RETURNING c.n::integer`;

export const REMOVE_JOBS = `
  DELETE FROM millrace_jobs j
  USING unnest($1::text[], $2::integer[]) WITH ORDINALITY AS c (id, version, n)
  WHERE j.id = ANY ($1) AND j.id = c.id AND j.version = c.version RETURNING c.n::integer`;

export const READ_JOBS = `
  SELECT id, kind, user_id, version, data FROM millrace_jobs WHERE id LIKE $1 || '%'`;

export const CLAIM_JOBS = `
  WITH due AS MATERIALIZED (
    SELECT id, due_at FROM millrace_jobs WHERE due_at <= now() AND kind = ANY ($1::text[])
    ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED
  ), claimed AS (
    UPDATE millrace_jobs j SET version = version + 1, due_at = ${fromNow("$3")}
    FROM due WHERE j.id = due.id RETURNING j.id, kind, user_id, version, data, due.due_at
  )
  SELECT id, kind, user_id, version, data FROM claimed ORDER BY due_at`;

function listing(condition: string): string {
  return `
  SELECT ${THREAD} FROM millrace_threads t
  WHERE t.user_id = $1 AND NOT t.deleted AND (t.updated_at, t.id) < ($3::bigint, $4::text)
    AND ${condition}
  ORDER BY t.updated_at DESC, t.id DESC LIMIT $2`;
}

/** The parts of a `WITH` that delete what threads hold. */
function deleting(condition: string): string {
  return ["items", "words", "output"]
    .map((name) => `${name} AS (DELETE FROM millrace_${name} WHERE ${condition})`)
    .join(", ");
}

function fromNow(milliseconds: string): string {
  return `now() + ${milliseconds}::float8 * interval '1 millisecond'`;
}
