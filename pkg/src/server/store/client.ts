// Sends one statement through whichever PostgreSQL client the app has.

import { fatal } from "../../shim/error.js";
import { endOfSlice, type Pace, pacer } from "../../shim/run/pace.js";
import { PIECE, weightOf } from "../../shim/run/paced-json.js";

/** What `postgresStore` needs of a `pg` Pool, a PGlite or Neon's `neon(url)`. */
export interface PostgresClient {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] } | unknown[]>;
}

interface Pool {
  totalCount: number;
  query(statement: {
    text: string;
    values: unknown[];
    query_timeout: number;
  }): Promise<{ rows: unknown[] }>;
}

/** Less than a handler waits, so that a call that waits for a connection can still get a new one. */
const TIMEOUT_MS = 8_000;

export async function rowsOf(
  client: PostgresClient,
  text: string,
  values: unknown[] = [],
  timeoutMs: number = TIMEOUT_MS,
): Promise<unknown[]> {
  const pace = pacer();
  for (const [at, value] of values.entries()) {
    if (Array.isArray(value) && weightOf(value) > PIECE) values[at] = await literalOf(value, pace);
  }
  // After a failover the old connections go silent. A pool closes one whose statement times out,
  // and otherwise waits on it for ever.
  const answer = isPool(client)
    ? await client.query({ text, values, query_timeout: timeoutMs })
    : await client.query(text, values);
  const rows = Array.isArray(answer) ? answer : answer?.rows;
  if (!Array.isArray(rows)) {
    throw fatal("storage", "The client's `query` must resolve to the rows, or to `{rows}`.");
  }
  if (Array.isArray(rows[0])) {
    throw fatal("storage", "The client must give each row as an object. Turn its array mode off.");
  }
  return rows;
}

function isPool(client: object): client is Pool {
  return typeof (client as Pool).totalCount === "number";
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
