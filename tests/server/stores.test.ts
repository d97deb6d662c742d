import { PGlite } from "@electric-sql/pglite";
import { checkStore, memoryStore, postgresStore } from "millrace/server";
import { afterAll, expect, test } from "vitest";
import { migrate } from "../../pkg/src/server/store/schema.js";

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
  ["the method now", () => ({ now: undefined })],
  [
    "The list goes on after a position",
    (store) => ({ list: (user, limit) => store.list(user, limit) }),
  ],
  ["A lease lapses", (store) => ({ append: (entries) => store.append(entries, 60_000) })],
])("checkStore finds a store that breaks the rule: %s", async (rule, breaking) => {
  const store = memoryStore();
  await expect(checkStore({ ...store, ...breaking(store) })).rejects.toThrow(rule);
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
