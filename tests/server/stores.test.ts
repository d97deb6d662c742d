import { PGlite } from "@electric-sql/pglite";
import { checkStore, memoryStore, postgresStore, threadsOf } from "millrace/server";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { migrate } from "../../pkg/src/server/store/schema.js";
import { said } from "./support.js";

const pglite = new PGlite();
afterAll(() => pglite.close());

test("memoryStore keeps the contract", () => checkStore(memoryStore()));
test("postgresStore keeps the contract on PGlite", () => checkStore(postgresStore(pglite)));

test.each([
  [
    "Another user has no such thread",
    (store) => ({
      read: (_, ...rest) => store.read("all", ...rest),
      write: (_, write) => store.write("all", write),
    }),
  ],
  [
    "A missing thread's revision is 0",
    (store) => ({ write: (...all) => store.write(...all).then(() => true) }),
  ],
  [
    "Only what changed is read",
    (store) => ({ read: (user, id, since, ids) => store.read(user, id, ids ? since : 0, ids) }),
  ],
  ["Only the named items", (store) => ({ read: (user, id, since) => store.read(user, id, since) })],
  ["lacks these methods: erase, now", () => ({ now: undefined, erase: undefined })],
  [
    "maxLeases are given",
    (store) => ({ write: (user, write) => store.write(user, { ...write, maxLeases: undefined }) }),
  ],
  [
    "A search finds nothing else",
    (store) => ({ list: (...all) => store.list(...all.slice(0, 3)) }),
  ],
  ["one gets each thread", (store) => ({ claimThreads: (limit) => store.claimThreads(limit, 0) })],
  ["Erasing leaves no thread", () => ({ erase: async () => {} })],
  [
    "The list goes on after a position",
    (store) => ({ list: (user, limit) => store.list(user, limit) }),
  ],
  ["A lease lapses", (store) => ({ append: (entries) => store.append(entries, 60_000) })],
])("checkStore finds a store that breaks the rule: %s", async (rule, breaking) => {
  const store = memoryStore();
  await expect(checkStore({ ...store, ...breaking(store) })).rejects.toThrow(rule);
});

test("a client may resolve to the rows themselves, as Neon's does, or is told what is needed", async () => {
  const rows = async (text, values) => (await pglite.query(text, values)).rows;
  await checkStore(postgresStore({ query: rows }));
  const list = (query) => postgresStore({ query }).list("u", 1);
  await expect(list(async () => ({}))).rejects.toThrow("must resolve to the rows");
  await expect(list(async () => [[2]])).rejects.toThrow("array mode");
});

test("a first statement that hangs holds up no later call", async () => {
  let calls = 0;
  const query = (...given) => (calls++ === 0 ? new Promise(() => {}) : pglite.query(...given));
  const store = postgresStore({ query });
  void store.list("u", 1);
  expect(await store.list("u", 1)).toEqual([]);
});

test("Supabase's public roles reach no table, even with a new grant, and other roles do", async () => {
  await pglite.exec(`CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE app;
    CREATE SCHEMA api; GRANT USAGE ON SCHEMA api TO PUBLIC; SET search_path = api;
    ALTER DEFAULT PRIVILEGES IN SCHEMA api GRANT ALL ON TABLES TO anon, authenticated, app`);
  onTestFinished(() => pglite.exec("RESET ROLE; RESET search_path"));
  await threadsOf(postgresStore(pglite), "u").import([said("Private")]);
  const { rows: tables } = await pglite.query(
    "SELECT tablename FROM pg_tables WHERE schemaname = 'api'",
  );
  expect(tables).toHaveLength(7);
  for (const role of ["anon", "authenticated"]) {
    for (const { tablename } of tables) {
      const read = () => pglite.query(`SELECT * FROM ${tablename}`);
      await pglite.exec(`SET ROLE ${role}`);
      await expect(read()).rejects.toThrow("permission denied");
      await pglite.exec(`RESET ROLE; GRANT ALL ON ${tablename} TO ${role}; SET ROLE ${role}`);
      expect((await read()).rows).toEqual([]);
    }
  }
  await pglite.exec("SET ROLE app");
  await checkStore(postgresStore(pglite));
});

test("output is dropped a minute after its run, and never before", async () => {
  const write = (store, id, lease, chunkLease) =>
    store.write("sweep", {
      thread: { id, revision: 1, updatedAt: 1, deleted: false, lease, data: "{}" },
      items: [],
      chunks: [0, 1].map((position) => ({ lease: chunkLease, position, data: "x" })),
      leaseMs: 0,
    });
  const store = postgresStore(pglite);
  await write(store, "1", "dead", "dead");
  await write(store, "2", undefined, "old");
  await write(store, "3", undefined, "recent");
  await pglite.query(`UPDATE millrace_output SET added_at = now() - interval '2 minutes'
    WHERE lease <> 'recent' OR position = 0`);
  await write(postgresStore(pglite), "4", undefined, "new");
  const { rows } = await pglite.query(
    "SELECT lease, count(*)::int FROM millrace_output WHERE user_id = 'sweep' GROUP BY 1 ORDER BY 1",
  );
  expect(rows).toEqual(["dead", "new", "recent"].map((lease) => ({ lease, count: 2 })));
});

test("migrations run once and in order, a failed one leaves nothing, and newer tables are refused", async () => {
  await pglite.exec("CREATE SCHEMA other; SET search_path = other");
  const [first, second] = ["CREATE TABLE a (x int);", "INSERT INTO a VALUES (1);"];
  await migrate(pglite, [first]);
  await expect(migrate(pglite, [first, second, "SELECT nonsense;"])).rejects.toThrow();
  await migrate(pglite, [first, second]);
  await migrate(pglite, [first, second]);
  expect((await pglite.query("SELECT * FROM a")).rows).toEqual([{ x: 1 }]);
  await pglite.query("INSERT INTO millrace_migrations (version) VALUES (99)");
  await expect(postgresStore(pglite).list("u", 1)).rejects.toThrow(
    "version 99, from a newer Millrace",
  );
  await pglite.exec("RESET search_path");
});
