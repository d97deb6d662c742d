// The tables, which docs/server-threads.md describes. What one release writes, every later one reads.

import { fatal } from "../../shim/error.js";
import { type PostgresClient, rowsOf } from "./client.js";

/**
 * Version n is made by the first n of these. Add to the end, and never edit a released one.
 * JSON is kept as `text`, because `jsonb` refuses `\u0000` and half an emoji.
 */
const MIGRATIONS = [
  `CREATE TABLE millrace_threads (
    user_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    revision integer NOT NULL,
    updated_at bigint NOT NULL,
    deleted boolean NOT NULL,
    lease text COLLATE "C",
    lease_until timestamptz,
    data text NOT NULL,
    PRIMARY KEY (user_id, id)
  ) WITH (fillfactor = 70);
  CREATE INDEX millrace_threads_recent ON millrace_threads (user_id, updated_at, id)
    WHERE NOT deleted;
  CREATE INDEX millrace_threads_leased ON millrace_threads (user_id) WHERE lease IS NOT NULL;
  CREATE TABLE millrace_items (
    user_id text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    revision integer NOT NULL,
    data text,
    PRIMARY KEY (user_id, thread_id, id)
  );
  CREATE INDEX millrace_items_changed ON millrace_items (user_id, thread_id, revision);
  CREATE TABLE millrace_output (
    lease text COLLATE "C" NOT NULL,
    position integer NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now(),
    data text NOT NULL,
    PRIMARY KEY (lease, position)
  );`,
  `CREATE TABLE millrace_counters (
    key text COLLATE "C" PRIMARY KEY,
    count integer NOT NULL,
    expires_at timestamptz NOT NULL
  );
  CREATE INDEX millrace_counters_expiry ON millrace_counters (expires_at);
  ALTER TABLE millrace_threads
    ADD due_at bigint,
    ADD rest_until timestamptz,
    ADD approvers text[],
    ADD indexed boolean NOT NULL DEFAULT false;
  -- A sweep looks once at each thread that has a queue or a pause, and notes what it waits for.
  UPDATE millrace_threads SET due_at = 0
    WHERE data LIKE '%"queue":[{%' OR data LIKE '%"status":"paused"%';
  CREATE INDEX millrace_threads_due ON millrace_threads (due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX millrace_threads_idle ON millrace_threads (updated_at);
  CREATE INDEX millrace_threads_waiting ON millrace_threads USING gin (approvers)
    WHERE approvers IS NOT NULL;
  CREATE INDEX millrace_threads_unindexed ON millrace_threads (user_id)
    WHERE NOT indexed AND NOT deleted;
  ANALYZE millrace_threads (due_at, approvers, indexed);
  CREATE TABLE millrace_words (
    user_id text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    words tsvector NOT NULL,
    PRIMARY KEY (user_id, thread_id, id)
  );
  CREATE INDEX millrace_words_search ON millrace_words USING gin (words);
  CREATE TABLE millrace_jobs (
    id text COLLATE "C" PRIMARY KEY,
    kind text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    version integer NOT NULL,
    due_at timestamptz NOT NULL,
    data text NOT NULL
  );
  CREATE INDEX millrace_jobs_due ON millrace_jobs (due_at);
  -- A statement sees the tables as they were when it began, but a volatile function looks again.
  -- So this counts the lease of whoever held the lock before, which lasts until the write commits.
  CREATE FUNCTION millrace_other_leases(text, text) RETURNS bigint VOLATILE LANGUAGE plpgsql AS $body$
  BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('millrace_leases'), hashtext($1));
    RETURN (SELECT count(*) FROM millrace_threads
      WHERE user_id = $1 AND id <> $2 AND lease IS NOT NULL AND lease_until > now());
  END $body$;
  ${keptFromPublicRoles("migrations", "threads", "items", "output", "counters", "words", "jobs")}`,
];

/**
 * Supabase grants each new table to the roles that any browser can take. The policy keeps them
 * out even if the grant is made again, and leaves every other role as it was.
 */
function keptFromPublicRoles(...names: string[]): string {
  const statements = names.map(
    (name) => `
      REVOKE ALL ON millrace_${name} FROM anon, authenticated;
      ALTER TABLE millrace_${name} ENABLE ROW LEVEL SECURITY;
      CREATE POLICY server_only ON millrace_${name}
        USING (current_user NOT IN ('anon', 'authenticated'));`,
  );
  return `IF to_regrole('anon') IS NOT NULL AND to_regrole('authenticated') IS NOT NULL THEN
    ${statements.join("")}
  END IF;`;
}

const UNDEFINED_TABLE = "42P01";
/** Indexing large tables takes a while, and must not be cut off to begin again. */
const MIGRATION_TIMEOUT_MS = 600_000;

/** Brings the tables up to date. A role that may not create tables can use ones that already are. */
export async function migrate(
  client: PostgresClient,
  migrations: string[] = MIGRATIONS,
): Promise<void> {
  const version = await versionOf(client);
  if (version > migrations.length) {
    const known = `This one reads version ${migrations.length}.`;
    throw fatal("storage", `The tables have version ${version}, from a newer Millrace. ${known}`);
  }
  if (version === migrations.length) return;
  const steps = migrations.map(
    (statements, index) => `
      IF NOT EXISTS (SELECT FROM millrace_migrations WHERE version = ${index + 1}) THEN
        ${statements}
        INSERT INTO millrace_migrations (version) VALUES (${index + 1});
      END IF;`,
  );
  // One statement, so that it is one transaction on any pool, and a paused process holds no lock.
  const statement = `DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('millrace_migrations'));
    CREATE TABLE IF NOT EXISTS millrace_migrations (
      version integer PRIMARY KEY,
      applied_at timestamptz NOT NULL DEFAULT now()
    );
    ${steps.join("")}
  END $$`;
  await rowsOf(client, statement, [], MIGRATION_TIMEOUT_MS);
}

async function versionOf(client: PostgresClient): Promise<number> {
  try {
    const rows = await rowsOf(client, "SELECT max(version) AS version FROM millrace_migrations");
    return (rows[0] as { version: number | null }).version ?? 0;
  } catch (error) {
    if ((error as { code?: string } | undefined)?.code === UNDEFINED_TABLE) return 0;
    throw error;
  }
}
