// The tables, which docs/server-threads.md describes. What one release writes, every later one reads.

import { fatal } from "../../shim/error.js";

/** What `postgresStore` needs of a `pg` Pool or a PGlite. */
export interface PostgresClient {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
}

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
  CREATE INDEX millrace_counters_expiry ON millrace_counters (expires_at);`,
];

const UNDEFINED_TABLE = "42P01";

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
  await client.query(`DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('millrace_migrations'));
    CREATE TABLE IF NOT EXISTS millrace_migrations (
      version integer PRIMARY KEY,
      applied_at timestamptz NOT NULL DEFAULT now()
    );
    ${steps.join("")}
  END $$`);
}

async function versionOf(client: PostgresClient): Promise<number> {
  try {
    const { rows } = await client.query("SELECT max(version) AS version FROM millrace_migrations");
    return (rows[0] as { version: number | null }).version ?? 0;
  } catch (error) {
    if ((error as { code?: string } | undefined)?.code === UNDEFINED_TABLE) return 0;
    throw error;
  }
}
